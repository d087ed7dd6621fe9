/* What quota costs and earns, and the view by tenant. */
#include "archive/quota.h"
#include "base/decimal.h"
#include "base/text.h"
#include "receipt/quota_log.h"
#include "receipt/quota_spans.h"
#include "report/invoice.h"
#include "report/tables.h"
#include "rig.h"

#define DAY_MS (24 * HOUR_MS)
#define WHOLE_DAY ((struct report_options){.from = T0, .to = T0 + DAY_MS})
#define GPU "nvidia.com/gpu"

struct owner {
    const char *name;
    int gpus;
    const char *account, *parent, *limit, *per_hour;
};

/* Replaces `*log` with one in which these own the fleet from that time on. */
static void own_within(char **log, instant_ms time, const struct owner *owners, size_t count,
                       size_t most_bytes)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    AUTO_FREE char *old = *log;
    quota_log_changes changes = {0};

    for (const struct owner *owner = owners; owner < owners + count; owner++) {
        bool is_root = text_equal(owner->name, "cohort/fleet");
        struct quota_log_change *change =
            ARENA_ADD(&arena, &changes,
                      {0, owner->name, MODE_ENFORCE, is_root ? NULL : owner->parent ?: "cohort/fleet",
                       owner->account, .currency = "USD"});

        ARENA_ADD(&arena, &change->quota,
                  {"h100", GPU, owner->gpus * QUANTITY_UNIT, owner->limit,
                   is_root ? NULL : owner->per_hour ?: "2.10", is_root ? NULL : "0.90"});
    }
    *log = quota_log_advance(old, "fleet", &changes, time, most_bytes);
}

#define OWN(log, time, ...)                              \
    own_within(log, time, (struct owner[]){__VA_ARGS__}, \
               COUNT_OF(((struct owner[]){__VA_ARGS__})), SIZE_MAX)

/* `log` and `spans` may each be NULL. */
static void record_priced(json_t *records, const char *log, const char *spans, instant_ms time)
{
    json_auto_t *none = json_array();
    json_auto_t *config_maps =
        json_pack("[{s:{s:s*}}, {s:{s:{s:s, s:s*}}}]", "data", QUOTA_LOG_KEY, log, "metadata",
                  "annotations", "reclaimd.io/cohort", "fleet", QUOTA_SPANS_ANNOTATION, spans);
    json_auto_t *cohorts = archive_quota_cohorts(none, none, config_maps);

    json_array_append_new(records, archive_quota_record("kubernetes", time, cohorts));
}

static void record(json_t *records, const char *log, instant_ms time)
{
    record_priced(records, log, NULL, time);
}

static void toggle(char **spans, instant_ms time)
{
    AUTO_FREE char *old = *spans;

    *spans = quota_spans_toggle(old, time);
}

/* From and to that hour of the day, or with -1 for no --from. */
static bool is_whole(const json_t *records, int from, int to, const char *tenant)
{
    json_auto_t *summary =
        rig_report(records, (struct report_options){from < 0 ? TIME_UNSET : T0 + from * HOUR_MS,
                                                    T0 + to * HOUR_MS, .tenant = tenant});

    return jsonx_bool(summary, "complete", false);
}

static json_t *run(json_t *records, const char *queue, int gpus, instant_ms from, instant_ms to)
{
    AUTO_FREE char *spec = mem_printf("{'cohort':'fleet','clusterQueue':'%s'}", queue);
    AUTO_FREE char *status = mem_printf("{'runs':[{'startedAt':'%s','endedAt':'%s','usage':#%d}]}",
                                        time_format(from).text, time_format(to).text, gpus);

    return rig_add(records, "StartReceipt", spec, status);
}

static const json_t *row_of(const json_t *summary, const char *queue)
{
    JSON_EACH(row, jsonx_at(summary, "tenants"))
        if (text_equal(jsonx_string(row, "clusterQueue"), queue))
            return row;
    return NULL;
}

static int64_t sum_of(const json_t *summary, const char *queue, const char *item)
{
    int64_t sum = 0, micro;

    JSON_EACH(line, jsonx_at(summary, "bills.lines")) {
        const char *amount = jsonx_string(line, "amount");

        ck_assert(decimal_parse(amount + (*amount == '-'), &micro, NULL));
        if (text_equal(jsonx_string(line, "clusterQueue"), queue) &&
            text_equal(jsonx_string(line, "item"), item))
            sum += micro;
    }
    return sum;
}

TEST(each_flavor_has_its_own_rows_and_a_run_on_two_names_both)
{
    json_auto_t *records = json_array();

#define ON(flavor) "{'flavor':'" flavor "','resource':'" GPU "','quantity':'1'}"
#define HOUR_ON(usage, price)                                                             \
    "{'runs':[{'startedAt':@08:00:00,'endedAt':@09:00:00,'usage':[" usage "],'currency':" \
    "'USD','perHour':'" price "','billedSeconds':3600,'charge':'" price "'}]}"
    rig_add(records, "StartReceipt", "{}", HOUR_ON(ON("h100"), "3.20"));
    rig_add(records, "StartReceipt", "{}", HOUR_ON(ON("a100"), "1.80"));
    rig_add(records, "StartReceipt", "{}", HOUR_ON(ON("h100") "," ON("a100"), "5.00"));

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    AUTO_FREE char *csv = PRINTED(report_invoice(out, summary));
    AUTO_FREE char *text = PRINTED(report_text(out, summary, REPORT_ALL_PARTS));

    ck_assert_ptr_nonnull(strstr(csv, "currency,amount,flavor\n"));
    ck_assert_ptr_nonnull(strstr(csv, "Charge,3600,GPU,3600,USD,1.80,a100\n"));
    ck_assert_ptr_nonnull(strstr(csv, "Charge,3600,GPU,7200,USD,5.00,a100+h100\n"));
    ck_assert_ptr_nonnull(strstr(csv, "Charge,3600,GPU,3600,USD,3.20,h100\n"));
    ck_assert_ptr_nonnull(strstr(text, "a100+h100"));
    ck_assert_ptr_null(strstr(text, "QUOTA CHARGE"));
    assert_at(summary, "bills.accounts.0.due", "'10.00'");
    assert_at(summary, "tenants.0.used", "2.0");
    assert_at(summary, "tenants.0.owned", "null");
    assert_at(summary, "tenants.1.flavor", "'h100'");
}

/* The example of docs/receipts.md. */
TEST(quota_is_charged_used_or_not_and_credited_in_proportion_to_what_was_idle)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0 - DAY_MS, {"a", .gpus = 16}, {"b", .gpus = 16}, {"c", .gpus = 0});
    record(records, log, T0 + DAY_MS);
    run(records, "b", 8, T0, T0 + DAY_MS);
    run(records, "c", 8, T0 + HOUR_MS, T0 + 4 * HOUR_MS);

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    AUTO_FREE char *csv = PRINTED(report_invoice(out, summary));

    ck_assert_ptr_nonnull(
        strstr(csv, "a,a,,enforce,QuotaCharge,86400,GPU,1382400,USD,806.40,h100\n"));
    ck_assert_ptr_nonnull(strstr(csv, "a,a,,enforce,LentCredit,0,GPU,57600,USD,-14.40,h100\n"));
    ck_assert_ptr_nonnull(strstr(csv, "b,b,,enforce,LentCredit,0,GPU,28800,USD,-7.20,h100\n"));
    assert_at(summary, "bills.accounts.0.due", "'792.00'");
    assert_at(summary, "complete", "true");
    assert_at(row_of(summary, "b"), "owned", "384.0");
    assert_at(row_of(summary, "b"), "used", "192.0");
    assert_at(row_of(summary, "b"), "lent", "8.0");
    assert_at(row_of(summary, "c"), "borrowed", "24.0");
}

TEST(an_edit_of_quota_or_price_counts_from_its_second_and_nothing_after_the_policy)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0 + HOUR_MS, {"a", .gpus = 8});
    record(records, log, T0 + HOUR_MS);
    OWN(&log, T0 + 2 * HOUR_MS + 7 * SECOND_MS, {"a", .gpus = 8}, {"b", .gpus = 1});
    OWN(&log, T0 + 3 * HOUR_MS, {"a", .gpus = 16});
    OWN(&log, T0 + 4 * HOUR_MS, {"a", 16, .per_hour = "1"});
    own_within(&log, T0 + 5 * HOUR_MS, NULL, 0, SIZE_MAX);
    record(records, log, T0 + 6 * HOUR_MS);

    json_auto_t *summary =
        rig_report(records, (struct report_options){.from = T0, .to = T0 + 9 * DAY_MS});
    ck_assert_int_eq(sum_of(summary, "a", "QuotaCharge"), (16 + 16) * 2100000 + 16000000);
    ck_assert_int_eq(sum_of(summary, "b", "QuotaCharge"), INT64_C(2100000) * 3593 / 3600);
    assert_at(summary, "complete", "true");
}

TEST(the_items_of_quota_say_when_each_price_held)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0 - HOUR_MS, {"a", .gpus = 8});
    OWN(&log, T0 + 4 * HOUR_MS, {"a", 8, .per_hour = "1"});
    OWN(&log, T0 + 6 * HOUR_MS, {"a", 0, .per_hour = "1"});
    record(records, log, T0 + DAY_MS);

    AUTO_FREE char *items = PRINTED(json_decref(
        rig_report(records, (struct report_options){T0 + HOUR_MS, T0 + DAY_MS, .items = out})));
    assert_contains(items,
                    "T01:00:00.000Z,2027-03-01T04:00:00.000Z,a,a,,enforce,QuotaCharge,10800,");
    assert_contains(items,
                    "T04:00:00.000Z,2027-03-01T06:00:00.000Z,a,a,,enforce,QuotaCharge,7200,");
}

TEST(utilization_is_of_the_quota_that_was_billed_even_before_the_first_record)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0 - HOUR_MS, {"a", .gpus = 8}, {"b", .gpus = 4});
    OWN(&log, T0 + 12 * HOUR_MS, {"a", .gpus = 24});
    record(records, log, T0 + 18 * HOUR_MS);
    json_object_update_new(
        jsonx_first(json_array_get(records, 0), "spec.cohorts"),
        rig_json("{'resources':['" GPU "'],'queues':[{'name':'a','nominal':#24}]}"));

    json_auto_t *all = rig_report(records, WHOLE_DAY);
    json_auto_t *own = rig_report(records, (struct report_options){T0, T0 + DAY_MS, .tenant = "a"});
    assert_at(all, "utilization.nominalHours", "432");
    assert_at(all, "utilization.quotaKnownFrom", "'2027-02-28T23:00:00.000Z'");
    assert_at(own, "utilization.nominalHours", "384");
    assert_at(row_of(own, "a"), "owned", "384");
}

TEST_EACH(an_owners_credit_rests_on_the_open_runs_of_others, 2)
{
    struct report_options options = {T0, T0 + DAY_MS, T0 + DAY_MS, .tenant = round ? "a" : "c"};
    CLEANUP(report_free_at) struct report *report = report_new(&options);
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;
    json_t *loan = run(records, "b", 8, T0, T0);

    json_object_del(jsonx_first(loan, "status.runs"), "endedAt");
    rig_leave_open(loan);
    OWN(&log, T0, {"a", .gpus = 8});
    record(records, log, T0 + DAY_MS);
    report_add_receipt(report, loan);
    report_add_quota(report, json_array_get(records, 1));
    ck_assert_int_eq(report_has_open_runs(report), round);
}

TEST(an_account_earns_nothing_by_borrowing_from_itself)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"a", 8, .account = "acme"}, {"b", 0, .account = "acme"}, {"c", .gpus = 8});
    record(records, log, T0 + DAY_MS);
    run(records, "b", 10, T0, T0 + HOUR_MS);

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    assert_at(row_of(summary, "a"), "lent", "0.0");
    assert_at(row_of(summary, "b"), "borrowed", "2.0");
    ck_assert_int_eq(sum_of(summary, "c", "LentCredit"), 2 * 900000);
}

TEST(the_roots_quota_is_lent_first_and_no_owner_lends_beyond_its_limit)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"cohort/fleet", .gpus = 4}, {"a", 16, .limit = "2"}, {"b", .gpus = 6});
    record(records, log, T0 + DAY_MS);
    run(records, "c", 8, T0, T0 + HOUR_MS);

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    assert_at(row_of(summary, "cohort/fleet"), "lent", "4.0");
    assert_at(row_of(summary, "a"), "lent", "1.0");
    assert_at(row_of(summary, "b"), "lent", "3.0");
    assert_at(row_of(summary, "c"), "borrowed", "8.0");
    ck_assert_int_eq(sum_of(summary, "cohort/fleet", "QuotaCharge"), 0);
}

TEST(a_cohorts_quota_is_billed_to_its_account_and_its_queues_do_not_borrow_it)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"cohort/acme", 16, .account = "acme"},
        {"a", 0, "acme", .parent = "cohort/acme"});
    record(records, log, T0 + DAY_MS);
    run(records, "a", 8, T0, T0 + HOUR_MS);
    run(records, "c", 4, T0, T0 + HOUR_MS);

    struct report_options options = WHOLE_DAY;
    options.tenant = "acme";

    json_auto_t *summary = rig_report(records, options);
    assert_at(row_of(summary, "a"), "borrowed", "0.0");
    assert_at(summary, "bills.accounts.0.account", "'acme'");
    assert_at(summary, "bills.accounts.0.due", "'802.80'");
    assert_at(summary, "bills.accounts.1", NULL);
    ck_assert_ptr_null(row_of(summary, "c"));
}

TEST(another_tenants_unreadable_receipt_makes_a_credit_doubtful_and_goes_unnamed)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"a", .gpus = 8});
    record(records, log, T0 + DAY_MS);
    jsonx_set(run(records, "secret", 8, T0, T0 + HOUR_MS), "status.runs", json_integer(1));

    json_auto_t *summary =
        rig_report(records, (struct report_options){T0, T0 + DAY_MS, .tenant = "a"});
    AUTO_FREE char *all = json_dumps(summary, 0);
    assert_at(summary, "complete", "false");
    ck_assert_ptr_null(strstr(all, "secret"));
}

TEST(a_log_that_was_trimmed_needs_its_archived_copies_and_then_gives_the_same_bill)
{
    json_auto_t *archived = json_array(), *present = json_array();
    AUTO_FREE char *log = NULL;

    for (int hour = 0; hour < 24; hour++) {
        own_within(&log, T0 + hour * HOUR_MS,
                   (struct owner[]){{"a", .gpus = hour + 1}, {"b", .gpus = 1}}, 2, 1500);
        ck_assert_uint_le(strlen(log), 1500);
        record(archived, log, T0 + hour * HOUR_MS + MINUTE_MS);
    }
    record(present, log, T0 + DAY_MS);

    json_auto_t *whole = rig_report(archived, WHOLE_DAY), *partial = rig_report(present, WHOLE_DAY);
    assert_at(whole, "complete", "true");
    ck_assert_int_eq(sum_of(whole, "a", "QuotaCharge"), INT64_C(2100000) * 24 * 25 / 2);
    ck_assert_int_eq(sum_of(whole, "b", "QuotaCharge"), INT64_C(2100000) * 24);
    assert_at(partial, "complete", "false");
}

TEST_EACH(quota_that_no_record_vouches_for_or_that_two_logs_claim_is_a_problem, 2)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL, *rival = NULL;

    OWN(&log, T0, {"a", .gpus = 8});
    OWN(&rival, T0 + HOUR_MS, {"b", .gpus = 8});
    record(records, log, T0 + (round ? 3 * DAY_MS : 0));
    if (round)
        record(records, rival, T0 + 3 * DAY_MS);

    json_auto_t *summary = rig_report(records, (struct report_options){T0, .to = T0 + 3 * DAY_MS});
    ck_assert_ptr_nonnull(strstr(json_string_value(jsonx_first(summary, "problems")),
                                 round ? "second log" : "not recorded after"));
}

TEST_EACH(a_lost_log_fails_just_the_periods_in_which_quota_had_a_price, 3)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL, *spans = NULL;

    toggle(&spans, T0 + 2 * HOUR_MS);
    toggle(&spans, T0 + 4 * HOUR_MS);
    toggle(&spans, T0 + 6 * HOUR_MS);
    if (round == 1) /* the new log has a price, has none, or is not there yet */
        OWN(&log, T0 + 8 * HOUR_MS, {"a", .gpus = 8});
    else if (round == 2)
        OWN(&log, T0 + 8 * HOUR_MS, {"cohort/fleet", .gpus = 8});
    record_priced(records, log, spans, T0 + DAY_MS);

    ck_assert(is_whole(records, 0, 2, NULL));
    ck_assert(!is_whole(records, 0, 3, NULL));
    ck_assert(is_whole(records, 4, 6, NULL));
    ck_assert(!is_whole(records, 7, 9, NULL));
    ck_assert(!is_whole(records, 7, 9, "a"));
    ck_assert(!is_whole(records, 7, 9, "departed"));
    ck_assert(!is_whole(records, -1, 9, NULL));
    ck_assert_int_eq(is_whole(records, 8, 9, NULL), round > 0);

    jsonx_set(run(records, "stranger", 1, T0, T0 + HOUR_MS), "spec.cohort", json_string("other"));
    ck_assert(is_whole(records, 0, 9, "stranger"));
}

TEST_EACH(a_copy_of_a_lost_log_serves_only_if_it_has_seen_the_price_come_back, 2)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *lost = NULL, *log = NULL, *spans = NULL;

    OWN(&lost, T0, {"a", .gpus = 8});
    toggle(&spans, T0);
    own_within(&lost, T0 + HOUR_MS, NULL, 0, SIZE_MAX);
    toggle(&spans, T0 + HOUR_MS);
    record_priced(records, lost, spans, T0 + HOUR_MS);
    OWN(&lost, T0 + 2 * HOUR_MS, {"a", .gpus = 8});
    toggle(&spans, T0 + 2 * HOUR_MS);
    if (round)
        record_priced(records, lost, spans, T0 + 2 * HOUR_MS);
    OWN(&log, T0 + 3 * HOUR_MS, {"a", .gpus = 8});
    record_priced(records, log, spans, T0 + DAY_MS);

    ck_assert(is_whole(records, -1, 2, NULL));
    ck_assert_int_eq(is_whole(records, 0, 4, NULL), round);
}

TEST(very_many_spans_stay_small_and_still_cover_the_first)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *spans = NULL;

    for (int hour = 0; hour < 240; hour++)
        toggle(&spans, T0 + hour * HOUR_MS);
    record_priced(records, NULL, spans, T0 + 10 * DAY_MS);

    ck_assert_uint_lt(strlen(spans), 7500);
    ck_assert(!is_whole(records, 0, 1, NULL));
    ck_assert(is_whole(records, 239, 240, NULL));
}

TEST(an_excerpt_bills_its_cohort_and_does_not_replace_the_quota_of_others)
{
    json_auto_t *records = json_array();
    json_auto_t *cohorts = rig_json("[{'name':'other','resources':['" GPU "'],"
                                    "'queues':[{'name':'secret','nominal':#4}]}]");
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"a", .gpus = 8});
    record(records, log, T0 + HOUR_MS);
    json_array_extend(jsonx_at(json_array_get(records, 0), "spec.cohorts"), cohorts);
    json_array_set_new(records, 0, archive_quota_excerpt(json_array_get(records, 0), "fleet"));

    AUTO_FREE char *text = json_dumps(records, 0);
    ck_assert_ptr_null(strstr(text, "secret"));
    json_array_append_new(records, archive_quota_record("kubernetes", T0, cohorts));

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    ck_assert_int_eq(sum_of(summary, "a", "QuotaCharge"), INT64_C(2100000) * 8 * 24);
    assert_at(summary, "utilization.nominalHours", "96");
}

TEST_EACH(a_log_that_cannot_be_trusted_is_left_out_and_named, 3)
{
    static const char *const edits[] = {"{'cohort':'other'}", "{'beganAt':null}",
                                        "{'changes':[{'time':@00:00:00,'owner':'a','quota':"
                                        "[{'perHour':'2,10'}]}]}"};
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

    OWN(&log, T0, {"a", .gpus = 8});
    record(records, log, T0 + DAY_MS);
    json_object_update_new(jsonx_at(jsonx_first(json_array_get(records, 0), "spec.cohorts"), "log"),
                           rig_json(edits[round]));

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    ck_assert_ptr_nonnull(strstr(json_string_value(jsonx_first(summary, "problems")),
                                 "the quota log of cohort fleet is left out"));
    assert_at(summary, "bills.lines", "[]");
}

TEST(a_record_without_a_log_gives_the_view_and_no_bill)
{
    json_auto_t *records = json_array();
    json_auto_t *cohorts = rig_json("[{'name':'fleet','resources':['" GPU "'],"
                                    "'queues':[{'name':'a','nominal':#8}]}]");

    json_array_append_new(records, archive_quota_record("kubernetes", T0 + 2 * HOUR_MS, cohorts));
    run(records, "b", 4, T0, T0 + HOUR_MS);

    json_auto_t *summary = rig_report(records, WHOLE_DAY);
    assert_at(row_of(summary, "a"), "owned", "192.0");
    assert_at(row_of(summary, "a"), "lent", "4.0");
    assert_at(summary, "bills.lines", "[]");
}

TEST_EACH(adjacent_periods_add_up_exactly_and_all_that_is_borrowed_is_lent, 12)
{
    static const char *const queues[] = {"a", "b", "c", "d", "e"};
    static const char *const items[] = {"QuotaCharge", "LentCredit"};
    unsigned seed = (unsigned)round;
    json_auto_t *records = json_array();
    AUTO_FREE char *log = NULL;

#define BELOW(limit) (rand_r(&seed) % (limit))
    for (instant_ms time = T0; time < T0 + 3 * DAY_MS; time += BELOW(DAY_MS) + 1)
        OWN(&log, time, {"a", 200 + BELOW(9), .per_hour = "0.123457"},
            {"b", BELOW(9), .account = "x"}, {"cohort/org", BELOW(9), .limit = "5"},
            {"c", BELOW(9), .parent = "cohort/org"}, {"d", BELOW(9), "x", .parent = "cohort/org"},
            {"e", BELOW(9), "x", .limit = "3"});
    record(records, log, T0 + 3 * DAY_MS);
    for (int i = 0; i < 40; i++) {
        instant_ms start = T0 + BELOW(3 * DAY_MS);

        run(records, queues[BELOW(5)], 1 + BELOW(7), start, start + BELOW(DAY_MS / 2));
    }

    instant_ms cut = T0 + 1 + BELOW(3 * DAY_MS - 1), end = T0 + 3 * DAY_MS;
    json_auto_t *whole = rig_report(records, (struct report_options){T0, .to = end});
    json_auto_t *first = rig_report(records, (struct report_options){T0, .to = cut});
    json_auto_t *second = rig_report(records, (struct report_options){cut, .to = end});
    double lent = 0, borrowed = 0;

    JSON_EACH(row, jsonx_at(whole, "tenants")) {
        const char *queue = jsonx_string(row, "clusterQueue");

        lent += jsonx_number(row, "lent");
        borrowed += jsonx_number(row, "borrowed");
        for (size_t i = 0; i < COUNT_OF(items); i++)
            ck_assert_int_eq(sum_of(first, queue, items[i]) + sum_of(second, queue, items[i]),
                             sum_of(whole, queue, items[i]));
    }
    ck_assert_double_gt(lent, 1);
    ck_assert_double_eq_tol(lent, borrowed, 1e-4);
}

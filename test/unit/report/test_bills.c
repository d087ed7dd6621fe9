#include "base/compare.h"
#include "base/decimal.h"
#include "base/text.h"
#include "receipt/billing.h"
#include "receipt/json.h"
#include "receipt/meter.h"
#include "report/invoice.h"
#include "rig.h"

#define PRICED "'usage':#8,'currency':'USD','perHour':'15.20'"

TEST(the_worked_example_of_the_docs_gives_its_bills)
{
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{'clusterQueue':'borrower'}",
            "{'runs':[{'startedAt':@08:00:00,'endedAt':@09:25:00," PRICED
            ", 'billedSeconds':5100, 'charge':'21.533333'}, {'startedAt':@09:55:00, "
            "'endedAt':@11:55:00," PRICED ",'billedSeconds':7200,'charge':'30.40'}]}");
    rig_add(records, "ReclaimReceipt", "{'clusterQueue':'borrower','usage':#8}",
            "{'evictedAt':@09:25:00, 'lostSeconds':2100, 'billing':{'currency':'USD', "
            "'cost':'8.866666', 'credit':'8.866666'}}");
    rig_add(records, "StartReceipt", "{'clusterQueue':'owner','account':'acme'}",
            "{'quota':{'usage':#8}, 'runs':[{'startedAt':@09:25:00, 'endedAt':@09:55:00, "
            "'currency':'USD', 'perHour':'25.60', 'billedSeconds':1800, 'charge':'12.80'}], "
            "'billing':{'currency':'USD', 'lateUntil':@09:25:00, 'lateSeconds':600, "
            "'credit':'8.533333'}}");

    json_auto_t *summary =
        rig_report(records, (struct report_options){.from = T0, .to = T0 + 24 * HOUR_MS});
    AUTO_FREE char *csv = PRINTED(report_invoice(out, summary));

    assert_at(summary, "bills.accounts.0.due", "'4.266667'");
    assert_at(summary, "bills.accounts.1.due", "'43.066667'");
    assert_at(summary, "bills.totals.0.restartCost", "'8.866666'");
#define DAY "2027-03-01T00:00:00.000Z,2027-03-02T00:00:00.000Z,"
    ck_assert_str_eq(
        csv, "from,to,account,cluster_queue,class,mode,item,seconds,unit,unit_seconds,currency,"
             "amount,flavor\n" DAY "acme,owner,c,enforce,Charge,1800,GPU,14400,USD,12.80,h100\n" DAY
             "acme,owner,c,enforce,LateCredit,600,GPU,4800,USD,-8.533333,h100\n" DAY
             "borrower,borrower,c,enforce,Charge,12300,GPU,98400,USD,51.933333,h100\n" DAY
             "borrower,borrower,c,enforce,RestartCredit,2100,GPU,16800,USD,-8.866666,h100\n");
}

TEST_EACH(a_later_pods_promise_is_counted_and_credited_in_its_own_period, 2)
{
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{}",
            "{'verdict':'Kept', 'actualStart':@08:00:00, 'laterPods':{'promises':["
            "{'verdict':'Kept', 'claimedAt':@08:30:00, 'actualStart':@08:31:00}, "
            "{'verdict':'Missed', 'claimedAt':@09:00:00, 'promisedStart':@09:15:00, "
            "'actualStart':@09:25:00, 'usage':#4, 'failure':{'owner':'Node'}, 'currency':'USD', "
            "'lateUntil':@09:25:00, 'lateSeconds':600, 'credit':'4.25'}]}}");

    json_auto_t *summary =
        rig_report(records, (struct report_options){.from = T0, .to = T0 + (9 + round) * HOUR_MS});
    AUTO_FREE char *csv = PRINTED(report_invoice(out, summary));

    assert_at(summary, "total.promises.kept", "2");
    assert_at(summary, "total.promises.missed", round ? "1" : "0");
    ck_assert_int_eq(strstr(csv, "LateCredit,600,GPU,2400,USD,-4.25") != NULL, round);
    ck_assert_int_eq(json_array_size(jsonx_at(summary, "misses")), round);
}

/* Periods that end before, at and after its promotion. */
TEST_EACH(a_promoted_run_is_borrowed_and_then_owned_each_at_its_price, 3)
{
    static const char *const dues[] = {"'7.60'", "'15.20'", "'40.80'"};
    static const char *const owned[] = {"0.0", "0.0", "8.0"};
    static const duration_ms ends[] = {510 * MINUTE_MS, 9 * HOUR_MS, 24 * HOUR_MS};
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{}",
            "{'runs':[{'startedAt':@08:00:00, 'promotedAt':@09:00:00, 'endedAt':@10:00:00, "
            "'releasedAt':@10:00:00, 'meteredAt':@10:00:00, 'ownership':'Borrowed', 'usage':#8, "
            "'currency':'USD', 'perHour':'25.60', 'borrowedPerHour':'15.20', 'billedSeconds':7200, "
            "'charge':'40.80', 'readings':["
            "{'time':@08:00:00, 'charge':'0', 'quantity':'8', 'perHour':'15.20'}, "
            "{'time':@09:00:00, 'seconds':3600, 'unitSeconds':'28800', 'charge':'15.20', "
            "'quantity':'8', 'perHour':'25.60'}, "
            "{'time':@10:00:00, 'seconds':7200, 'unitSeconds':'57600', 'charge':'40.80'}]}]}");

    json_auto_t *summary = rig_report(records, (struct report_options){.to = T0 + ends[round]});
    assert_at(summary, "bills.totals.0.due", dues[round]);
    assert_at(summary, "classes.0.hours.owned", owned[round]);
    assert_at(summary, "classes.0.hours.borrowed", round ? "8.0" : "4.0");
}

/* Periods that end before, within and after its time as a saver. */
TEST_EACH(time_at_a_savers_discount_is_a_line_of_its_own, 3)
{
    static const char *const dues[] = {"'5.00'", "'13.50'", "'27.00'"};
    static const char *const discounted[] = {NULL, "'3.50'", "'7.00'"};
    static const duration_ms ends[] = {510 * MINUTE_MS, 570 * MINUTE_MS, 24 * HOUR_MS};
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{}",
            "{'runs':[{'startedAt':@08:00:00, 'endedAt':@11:00:00, 'releasedAt':@11:00:00, "
            "'meteredAt':@11:00:00, 'ownership':'Borrowed', 'usage':#8, 'currency':'USD', "
            "'perHour':'10', 'billedSeconds':10800, 'charge':'27', 'saverDiscountPercent':30, "
            "'saverPeriods':[{'from':@09:00:00, 'to':@10:00:00}], 'readings':["
            "{'time':@08:00:00, 'charge':'0', 'quantity':'8', 'perHour':'10'}, "
            "{'time':@09:00:00, 'seconds':3600, 'unitSeconds':'28800', 'charge':'10', "
            "'quantity':'8', 'perHour':'7'}, "
            "{'time':@10:00:00, 'seconds':7200, 'unitSeconds':'57600', 'charge':'17', "
            "'quantity':'8', 'perHour':'10'}, "
            "{'time':@11:00:00, 'seconds':10800, 'unitSeconds':'86400', 'charge':'27'}]}]}");

    json_auto_t *summary = rig_report(records, (struct report_options){.to = T0 + ends[round]});
    assert_at(summary, "bills.totals.0.due", dues[round]);
    ck_assert_int_eq(json_array_size(jsonx_at(summary, "bills.lines")), round ? 2 : 1);
    if (round) {
        assert_at(summary, "bills.lines.1.item", "'SaverCharge'");
        assert_at(summary, "bills.lines.1.amount", discounted[round]);
    }
}

TEST(an_open_run_is_cut_at_the_edge_and_at_the_present)
{
    json_auto_t *records = json_array();

    rig_leave_open(
        rig_add(records, "StartReceipt", "{}", "{'runs':[{'startedAt':@08:00:00," PRICED "}]}"));

    json_auto_t *edge = rig_report(records, (struct report_options){.to = T0 + 9 * HOUR_MS});
    json_auto_t *present = rig_report(
        records, (struct report_options){.to = T0 + 20 * HOUR_MS, .now = T0 + 10 * HOUR_MS});
    assert_at(edge, "bills.totals.0.due", "'15.20'");
    assert_at(present, "bills.totals.0.due", "'30.40'");
    assert_at(present, "to", "@10:00:00.000");
}

TEST(a_finished_receipt_whose_run_has_no_end_is_not_billed_for_ever)
{
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{}", "{'runs':[{'startedAt':@08:00:00," PRICED "}]}");

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    assert_at(summary, "bills.lines", "[]");
    assert_at(summary, "notes", "['Runs whose end is Unknown, and which are not counted: 1.']");
}

TEST(currencies_and_modes_are_never_added_together)
{
    json_auto_t *records = json_array();

#define RUN(currency)                                                  \
    "{'startedAt':@08:00:00,'endedAt':@09:00:00,'currency':'" currency \
    "','perHour':'2','billedSeconds':3600,'charge':'2'}"
    rig_add(records, "StartReceipt", "{}",
            "{'runs':[" RUN("USD") "," RUN("EUR") "],'billing':{'currency':'USD','charge':'2'}}");
    rig_add(records, "StartReceipt", "{'mode':'observe'}", "{'runs':[" RUN("USD") "]}");

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    ck_assert_uint_eq(json_array_size(jsonx_at(summary, "bills.totals")), 3);
    JSON_EACH(total, jsonx_at(summary, "bills.totals"))
        assert_at(total, "due", "'2.00'");
    assert_at(summary, "complete", "true");
}

TEST(a_sum_beyond_64_bits_stays_exact)
{
    json_auto_t *records = json_array();

    for (int i = 0; i < 3; i++)
        rig_add(records, "StartReceipt", "{}",
                "{'runs':[{'startedAt':@08:00:00, 'endedAt':@09:00:00, "
                "'perHour':'9000000000000.000001', 'charge':'9000000000000.000001'}]}");

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    assert_at(summary, "bills.totals.0.due", "'27000000000000.000003'");
}

TEST(money_that_cannot_be_read_or_does_not_add_up_is_named_and_the_rest_is_billed)
{
    json_auto_t *records = json_array();

    rig_add(
        records, "StartReceipt", "{}",
        "{'runs':[{'startedAt':@08:00:00, 'endedAt':@09:00:00, 'perHour':'2', 'charge':'=1+1'}]}");
    rig_add(records, "StartReceipt", "{}",
            "{'runs':[" RUN("USD") "],'billing':{'currency':'USD','charge':'7'}}");

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    const json_t *problems = jsonx_at(summary, "problems");
    assert_at(summary, "complete", "false");
    assert_contains(json_string_value(json_array_get(problems, 0)),
                    "ns/r: a run's charge is left out");
    assert_contains(json_string_value(json_array_get(problems, 1)),
                    "do not add up to its charge of 7");
    assert_at(summary, "bills.totals.0.due", "'2.00'");
}

/* Random jobs, billed by the code that reclaimd bills with. */

#define JOBS 25
#define CUTS 6
#define SPAN_MS (3 * HOUR_MS)

struct world {
    struct arena arena;
    unsigned seed;
    LIST(instant_ms) moments; /* at which something happened */
    struct start_receipt starts[JOBS];
    LIST(struct reclaim_receipt) recalls;
};

static void world_clear(struct world *world)
{
    arena_clear(&world->arena);
}

static int64_t below(struct world *world, int64_t limit)
{
    return rand_r(&world->seed) % limit;
}

static instant_ms later(struct world *world, instant_ms time)
{
    return *ARENA_ADD(&world->arena, &world->moments, time + below(world, SPAN_MS / 6));
}

/* Its pods come and go, and the last outlasts its end. */
static void invent_readings(struct world *world, struct receipt_run *run)
{
    instant_ms time = run->metered_at = run->started_at;

    for (int64_t left = 1 + below(world, 4); left; left--, time = later(world, time) + 1) {
        int64_t pods = 1 + below(world, 8);

        meter_append(&run->readings, time, pods * QUANTITY_UNIT,
                     money_read(run->per_hour) * pods / 8, &world->arena);
        run->ended_at = time;
    }
    meter_append(&run->readings, time, 0, 0, &world->arena);
    run->released_at = time;
}

static void invent_job(struct world *world, struct start_receipt *start)
{
    static const struct policy_class terms = {
        .promises = true,
        .promise = {.late_credit_percent = 133, .late_credit_limit = TIME_NEVER},
        .yields = true,
        .yield = {.restart_paid_by = POLICY_PAYER_PROVIDER}};
    struct arena *arena = &world->arena;
    const char *price = arena_strdup(arena, decimal_format(1 + below(world, 99999999)).text);
    instant_ms time = later(world, T0);

    start->subject =
        (struct receipt_subject){.cluster_queue = below(world, 2) ? "a" : "b", .terms = &terms};
    start->billing.currency = below(world, 2) ? "USD" : "EUR";
    start->billing.promised_per_hour = price;
    start->promised_start = time;
    start->actual_start = time = later(world, time);
    billing_end_wait(start, time, arena);
    bool is_metered = below(world, 3) == 0;
    for (int64_t left = is_metered ? 1 : 1 + below(world, 3); left; left--) {
        bool drill = below(world, 4) == 0;
        struct receipt_run *run = ARENA_ADD(arena, &start->runs,
                                            {.started_at = time,
                                             .ended_at = later(world, time),
                                             .currency = start->billing.currency,
                                             .per_hour = price});
        if (is_metered)
            invent_readings(world, run);

        struct reclaim_receipt recall = {.subject = start->subject,
                                         .cause = drill ? CAUSE_DRILL : CAUSE_BOOKING,
                                         .evicted_at = run->ended_at};

        run->free_until = drill ? run->started_at + billing_free_drill_ms(start->subject.terms) : 0;
        billing_end_run(start, run, arena);
        billing_settle(&recall, run, arena);
        recall.subject.terms = NULL;
        ARENA_ADD(arena, &world->recalls, recall);
        time = later(world, run->ended_at);
    }
    start->subject.terms = NULL;
}

static void record(json_t *records, const char *kind, const struct receipt_schema *schema,
                   const void *receipt)
{
    json_t *json = rig_add(records, kind, "{}", "{}");

    json_object_update_new(json, receipt_to_json(schema, receipt, false));
    rig_leave_open(json);
}

/* The receipts as they stood then. */
static json_t *records_at(struct world *world, instant_ms now)
{
    json_t *records = json_array();

    for (size_t i = 0; i < JOBS; i++) {
        struct start_receipt start = world->starts[i];

        ARENA_UNSHARE(&world->arena, &start.runs);
        LIST_EACH(run, &start.runs)
            if (meter_until(run) >= now) {
                *run =
                    (struct receipt_run){.started_at = run->started_at < now ? run->started_at : 0,
                                         .currency = run->currency,
                                         .per_hour = run->per_hour,
                                         .metered_at = run->metered_at,
                                         .readings = run->readings};
                while (run->readings.count && LIST_LAST(&run->readings)->time >= now)
                    run->readings.count--;
                start.billing.charge = NULL;
            }
        if (start.billing.late_until >= now)
            start.billing.credit = NULL;
        record(records, "StartReceipt", &receipt_start_schema, &start);
    }
    LIST_EACH(recall, &world->recalls)
        if (recall->evicted_at < now)
            record(records, "ReclaimReceipt", &receipt_reclaim_schema, recall);
    return records;
}

static int64_t micro_of(const char *text)
{
    int64_t micro;

    ck_assert(text && decimal_parse(text + (*text == '-'), &micro, NULL));
    return *text == '-' ? -micro : micro;
}

static void add_to(json_t *sums, const char *queue, const char *currency, const char *item,
                   int64_t amount)
{
    AUTO_FREE char *key = mem_printf("%s %s %s", queue, currency, item);

    amount += json_integer_value(json_object_get(sums, key));
    if (amount)
        json_object_set_new(sums, key, json_integer(amount));
    else
        json_object_del(sums, key);
}

static json_t *sums_on_receipts(const struct world *world)
{
    json_t *sums = json_object();

    for (const struct start_receipt *start = world->starts; start < world->starts + JOBS; start++) {
        const char *queue = start->subject.cluster_queue, *currency = start->billing.currency;

        add_to(sums, queue, currency, "Charge", micro_of(start->billing.charge));
        add_to(sums, queue, currency, "seconds", start->billing.seconds);
        add_to(sums, queue, currency, "LateCredit", -micro_of(start->billing.credit));
    }
    LIST_EACH(recall, &world->recalls)
        add_to(sums, recall->subject.cluster_queue, recall->billing.currency, "RestartCredit",
               -micro_of(recall->billing.credit));
    return sums;
}

static void add_lines(json_t *sums, const json_t *summary)
{
    JSON_EACH(line, jsonx_at(summary, "bills.lines")) {
        const char *queue = jsonx_string(line, "clusterQueue"),
                   *currency = jsonx_string(line, "currency"), *item = jsonx_string(line, "item");

        add_to(sums, queue, currency, item, micro_of(jsonx_string(line, "amount")));
        if (text_equal(item, "Charge"))
            add_to(sums, queue, currency, "seconds",
                   micro_of(jsonx_string(line, "seconds")) / DECIMAL_UNIT);
    }
}

static int compare_times(const void *a, const void *b)
{
    ORDER_BY(*(const instant_ms *)a, *(const instant_ms *)b);
    return 0;
}

TEST_EACH(adjacent_periods_add_up_to_the_receipts_and_do_not_change_once_over, 20)
{
    CLEANUP(world_clear) struct world world = {.seed = (unsigned)round + 1};
    instant_ms edges[CUTS + 2] = {T0, T0 + 2 * SPAN_MS};

    for (size_t i = 0; i < JOBS; i++)
        invent_job(&world, &world.starts[i]);
    for (size_t i = 2; i < COUNT_OF(edges); i++)
        edges[i] = i % 2 ? T0 + below(&world, SPAN_MS / 2)
                         : world.moments.items[below(&world, (int64_t)world.moments.count)];
    qsort(edges, COUNT_OF(edges), sizeof(*edges), compare_times);

    json_auto_t *finished = records_at(&world, TIME_NEVER), *billed = json_object();
    for (size_t i = 1; i < COUNT_OF(edges); i++) {
        struct report_options period = {.from = edges[i - 1], .to = edges[i]};
        json_auto_t *open = records_at(&world, period.to);
        json_auto_t *at_once = rig_report(open, period), *afterwards = rig_report(finished, period);

        assert_at(afterwards, "problems", "[]");
        ck_assert(json_equal(jsonx_at(at_once, "bills"), jsonx_at(afterwards, "bills")));
        add_lines(billed, at_once);
    }

    json_auto_t *owed = sums_on_receipts(&world);
    ck_assert_uint_ge(json_object_size(owed), 8);
    ck_assert(json_equal(billed, owed));
}

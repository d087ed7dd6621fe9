#include "policy/parse.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/invoice.h"
#include "report/page.h"
#include "report/tables.h"
#include "report/terms.h"
#include "rig.h"

TEST(only_the_format_is_markup)
{
    AUTO_FREE char *html = PRINTED(html_print(out, "<a title=\"%s\">%s %d%% %.1f %zu</a>",
                                              "\"'><b>&\x1b\xff", "%s", -3, 1.25, (size_t)7));

    ck_assert_str_eq(html, "<a title=\"&#34;&#39;&#62;&#60;b&#62;&#38;?\?\">%s -3% 1.2 7</a>");
}

TEST(a_formula_stays_text_and_a_negative_amount_a_number)
{
    const struct csv_cell cells[] = {
        {"=1+1", false},    {" @x", false},  {"-a", false}, {"+a", false}, {"\t=a\r\n", false},
        {"a,\"b\"", false}, {"a;=b", false}, {"'a", false}, {NULL, false}, {"-1.50", true}};
    AUTO_FREE char *row = PRINTED(csv_print_row(out, cells, COUNT_OF(cells)));

    ck_assert_str_eq(row, "'=1+1,\"' @x\",'-a,'+a,?=a??,\"a,\"\"b\"\"\",\"a;'=b\",''a,,-1.50\n");
}

TEST(figures_are_spelled_without_hiding_a_miss)
{
    static const struct {
        enum report_form form;
        const char *value, *spelled;
    } cases[] = {
        {REPORT_PERCENT, "99.999", ">99.9%"},
        {REPORT_PERCENT, "100", "100%"},
        {REPORT_PERCENT, "0.001", "<0.1%"},
        {REPORT_COUNT, "1234567", "1,234,567"},
        {REPORT_COUNT, "null", "Unknown"},
        {REPORT_AMOUNT, "0.0124", "0.012"},
        {REPORT_SECONDS, "89.7", "1m30s"},
        {REPORT_CENTS, "'-999.995'", "-1,000.00"},
        {REPORT_MONEY, "'1000.123456'", "1,000.123456"},
    };
    CLEANUP(arena_clear) struct arena arena = {0};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *value = rig_json(cases[i].value);

        ck_assert_str_eq(report_spell(&arena, cases[i].form, value), cases[i].spelled);
    }
}

static void mutate(json_t *json, unsigned *seed)
{
    static const char *const values[] = {"null",
                                         "-1",
                                         "9223372036854775807",
                                         "'<i>\\u001b'",
                                         "[]",
                                         "{}",
                                         "'9223372036854.775807'",
                                         "'8Ei'",
                                         "'0001-01-01T00:00:00Z'",
                                         "'1970-01-01T00:00:00.001Z'",
                                         "'9999-12-31T23:59:59Z'"};
    const char *key;
    json_t *member;

    JSON_EACH(item, json)
        mutate(item, seed);
    json_object_foreach(json, key, member) {
        if (rand_r(seed) % 12)
            mutate(member, seed);
        else
            json_object_set_new(json, key,
                                rig_json(values[(size_t)rand_r(seed) % COUNT_OF(values)]));
    }
}

TEST_EACH(damaged_receipts_still_make_every_form_and_no_markup, 8)
{
    json_auto_t *whole = json_array();
    unsigned seed = (unsigned)round;

    rig_leave_open(rig_add(
        whole, "StartReceipt", "{'job':{'name':'j'},'account':'x'}",
        "{'verdict':'Missed', 'submittedAt':@07:00:00, 'claimedAt':@07:00:00, "
        "'promisedStart':@07:15:00, 'actualStart':@08:00:00, 'stage':'Started', 'reason':'r', "
        "'stages':[{'stage':'Placed', 'time':@07:30:00}], 'failure':{'reason':'r', 'node':'n'}, "
        "'estimates':[{'time':@07:00:00, 'reason':'r'}], 'runs':[{'startedAt':@08:00:00, "
        "'endedAt':@09:00:00, 'class':'c', 'usage':#8, 'currency':'USD', 'perHour':'2', "
        "'billedSeconds':3600, 'charge':'2'}], 'billing':{'currency':'USD', 'charge':'2', "
        "'lateSeconds':9, 'credit':'1'}}"));
    rig_add(whole, "ReclaimReceipt", "{'noticeMilliseconds':5,'usage':#8}",
            "{'noticeAt':@08:59:00, 'evictedAt':@09:00:00, 'lostSeconds':9, "
            "'resume':{'time':@10:00:00}, 'billing':{'cost':'1', 'credit':'1'}}");
    rig_add(whole, "QuotaRecord", "{'time':@08:30:00, 'cohorts':[{'resources':[], 'nominal':#8}]}",
            "{}");

    json_auto_t *records = json_array();
    for (int i = 0; i < 3 * round; i++) {
        json_auto_t *copy = json_deep_copy(whole);

        mutate(copy, &seed);
        json_array_extend(records, copy);
    }

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    AUTO_FREE char *all =
        PRINTED(report_text(out, summary, REPORT_ALL_PARTS); report_invoice(out, summary));
    AUTO_FREE char *page = PRINTED(report_page(out, summary));
    assert_contains(page, round ? "<td" : "No receipts in this period.");
    ck_assert(!strstr(page, "<i>") && !strchr(page, '\x1b') && !strchr(all, '\x1b'));
    for (const char *at = page; (at = strstr(at, "nan")); at++)
        ck_assert_msg(at[-1] == 'e', "%.40s", at - 20); /* as in "tenant" or "Maintenance" */
}

static char *terms_of(const char *class, const json_t *summary)
{
    AUTO_FREE char *text = mem_printf(
        "{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: fleet, currency: EUR, "
        "classes: [{name: c, %s}], tenants: [{clusterQueue: secret, classes: [c]}]}",
        class);
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    CLEANUP(policy_free_at) struct policy *policy = policy_parse(text, strlen(text), &verdict);

    ck_assert(policy);
    return PRINTED(report_terms(out, &(struct report_terms){.policy = policy, .summary = summary}));
}

#define PRICE "prices: [{resource: nvidia.com/gpu, flavor: h100, perHour: 3.2}], "

TEST(terms_state_what_the_class_does_and_not_what_another_would)
{
    static const struct {
        const char *class, *says, *omits;
    } cases[] = {
        {"promise: {startWithin: 15m}", "starts within **15m**", "can be recalled"},
        {"promise: {startWithin: 15m}", "a retry, has the same promise", "first start"},
        {"promise: {startWithin: 15m}", "The operator can recall it", "another borrower"},
        {PRICE "yield: {notice: 5m}", "Each pod is metered", "is free until"},
        {"promise: {startWithin: 15m}", "state no price", "is credited **"},
        {PRICE "promise: {startWithin: 1h, lateCreditPercent: 200, lateCreditLimit: 24h}",
         "**200%** of the price for the time that it is late, up to 24h.", "no price"},
        {PRICE "promise: {startWithin: 1h}",
         "**3.20 EUR** an hour for each `nvidia.com/gpu` of `h100`", "%**"},
        {"prices: [{resource: gpu, perHour: 1}, {resource: gpu, flavor: a, perHour: 2}]",
         "**1.00 EUR** an hour for each `gpu` of any other flavor", "slice of"},
        {PRICE "sharing: time-sliced", "each slice of `nvidia.com/gpu`", "starts within"},
        {"flavors: [a, b], topology: example.com/rack",
         "only on `a` or `b`.\n- All of a job's pods lie within one `example.com/rack`", "slice"},
        {"promise: {startWithin: 1h}, yield: {notice: 5m}", "within your quota is **firm**",
         "on your own quota too"},
        {"promise: {startWithin: 1h}, yield: {notice: 5m}, "
         "prices: [{resource: gpu, perHour: 3, borrowedPerHour: 2}]",
         "`gpu`, and **2.00 EUR** until the job is firm", "higher priority can recall"},
        {"yield: {notice: 5m, minRuntime: 10m}", "at least **10m**.\n- It gets **5m** of notice",
         "never borrows"},
        {PRICE "yield: {notice: 5m, saverDiscountPercent: 30}",
         "**recalled first**, and pay **30% less**", "as a test"},
        {PRICE "yield: {notice: 5m}", "**not credited**", "saver"},
        {"yield: {notice: 0s}", "**no notice**", "first runs"},
        {PRICE "yield: {notice: 5m, restartPaidBy: provider}", "is **credited**", "as a test"},
        {PRICE "yield: {notice: 5m, checkpoint: required, untested: drill}", "recalled once, early",
         "is **credited**"},
        {PRICE "yield: {notice: 5m, minRuntime: 10m, checkpoint: required, untested: deny}",
         "as a test is free for its first 16m.", "is not charged"},
        {PRICE "promise: {startWithin: 1h, lateCreditPercent: 1}",
         "failed, was cordoned or was full", "as a test"},
        {PRICE "yield: {notice: 5m, restartPaidBy: provider}",
         "or a lost node loses is **credited**", "A late start"},
        {"yield: {notice: 5m, checkpoint: required, untested: deny}", "only once it has been shown",
         "secret"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *terms = terms_of(cases[i].class, NULL);

        assert_contains(terms, cases[i].says);
        assert_contains(terms, "Unknown: no receipts were read.");
        ck_assert_msg(!strstr(terms, cases[i].omits), "%s", terms);
    }
}

TEST(terms_show_the_record_of_their_own_class)
{
    json_auto_t *records = json_array();

    rig_add(records, "StartReceipt", "{}", "{'verdict':'Kept','actualStart':@08:00:00}");
    rig_add(records, "StartReceipt", "{'mode':'observe'}",
            "{'verdict':'Missed','promisedStart':@08:00:00}");
    rig_add(records, "StartReceipt", "{'class':'d'}", "{'verdict':'Kept','actualStart':@08:00:00}");

    json_auto_t *summary = rig_report(records, (struct report_options){0});
    AUTO_FREE char *terms = terms_of("promise: {startWithin: 15m}", summary);
    assert_contains(terms, "| Promises kept | 50.0%: 1 kept, 1 missed |");
    assert_contains(terms, "were only observed: 1.");
}

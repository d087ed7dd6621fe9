/* What is made of receipts for a tenant who can read little else. */
#include "base/json.h"
#include "cli/batch.h"
#include "cli/bill.h"
#include "unit.h"

static const struct cli_batch_job runs = {0}, suspended = {.suspended = true},
                                  ended = {.ended = true};

static const struct {
    enum cli_state recorded;
    bool has_quota;
    const struct cli_batch_job *job;
    enum cli_state state;
} cases[] = {
    {CLI_RUNNING, true, &runs, CLI_RUNNING},   {CLI_RUNNING, true, NULL, CLI_DELETED},
    {CLI_RUNNING, true, &ended, CLI_FINISHED}, {CLI_UNDER_NOTICE, true, &suspended, CLI_WAITING},
    {CLI_HELD, false, &suspended, CLI_HELD},   {CLI_WAITING, false, &runs, CLI_ADMITTED},
    {CLI_WAITING, true, &runs, CLI_WAITING}, /* for nodes to be cleared */
    {CLI_FINISHED, false, NULL, CLI_FINISHED},
};

TEST_EACH(a_job_overrules_a_receipt_that_is_behind, COUNT_OF(cases))
{
    struct fleet_start_receipt start = {
        .record.runs = {&(struct receipt_run){0}, cases[round].has_quota}};
    struct cli_standing standing =
        cli_batch_correct((struct cli_standing){.state = cases[round].recorded},
                          &(struct fleet_work){.start = &start}, cases[round].job);

    ck_assert_int_eq(standing.state, cases[round].state);
}

TEST(credits_can_exceed_the_charge)
{
    struct fleet_start_receipt start = {
        .record = {.recalls = 1,
                   .billing = {.currency = "USD", .charge = "12.80", .credit = "13.000001"}}};
    struct fleet_reclaim_receipt recall = {.record.billing = {.currency = "USD", .credit = "0.50"}};
    struct fleet_work work = {.start = &start,
                              .recalls = {(struct fleet_reclaim_receipt *[]){&recall}, 1}};
    json_auto_t *bill = cli_bill(&work);

    ck_assert_str_eq(jsonx_string(bill, "total"), "-0.700001");
    ck_assert(jsonx_bool(bill, "final", false));
}

TEST(a_bill_says_what_it_leaves_out)
{
    struct receipt_run run = {.ended_at = 1, .currency = "EUR"};
    struct fleet_start_receipt start = {
        .record = {.recalls = 2, .runs = {&run, 1}, .billing = {.currency = "USD"}}};
    json_auto_t *bill = cli_bill(&(struct fleet_work){.start = &start});
    json_auto_t *lines = cli_bill_lines(bill);

    ck_assert_int_eq(jsonx_integer(bill, "missingRecalls", 0), 2);
    assert_contains(json_string_value(json_array_get(lines, 2)), "another currency");
    assert_contains(json_string_value(json_array_get(lines, 3)), "no longer in the cluster");
}

TEST(a_bill_has_a_total_for_each_currency)
{
    struct receipt_total euros = {"EUR", "4.00", 600};
    struct fleet_start_receipt start = {
        .record.billing = {.currency = "USD", .others = {&euros, 1}}};
    struct fleet_reclaim_receipt recall = {.record.billing = {.currency = "EUR", .credit = "0.50"}};
    json_auto_t *bill = cli_bill(&(struct fleet_work){
        .start = &start, .recalls = {(struct fleet_reclaim_receipt *[]){&recall}, 1}});
    json_auto_t *lines = cli_bill_lines(bill);

    assert_contains(json_string_value(json_array_get(lines, 2)), "and 3.50 EUR");
}

TEST(work_with_no_price_has_no_bill)
{
    struct fleet_start_receipt start = {0};
    struct fleet_work work = {.start = &start};

    ck_assert_ptr_null(cli_bill(&work));
}

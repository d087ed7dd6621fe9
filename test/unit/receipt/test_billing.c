#include "receipt/billing.h"
#include "unit.h"

#define ARENA CLEANUP(arena_clear) struct arena arena = {0}

static struct policy_price prices[] = {{"gpu", NULL, 2000000, 1000000},
                                       {"gpu", "h100", 3200000, 1900000},
                                       {"cpu", NULL, 1, 1},
                                       {"gold", NULL, INT64_MAX, 0}};
static const struct policy_class terms = {
    .promises = true,
    .promise = {.late_credit_percent = 100, .late_credit_limit = TIME_NEVER},
    .prices = {prices, COUNT_OF(prices)},
};

TEST(the_hourly_price_adds_up_each_resource_at_its_flavors_price)
{
    ARENA;
    struct receipt_amount usage[] = {{"h100", "gpu", 2000, 0},
                                     {"l4", "gpu", 500, 0},
                                     {"any", "cpu", 2500, 0},
                                     {"any", "memory", 9000, 0}};

    ck_assert_str_eq(billing_per_hour(&terms, &(receipt_amounts){usage, COUNT_OF(usage)}, &arena),
                     "7.400002");
}

TEST(a_figure_that_is_too_large_is_left_out_and_so_is_every_total_that_has_it)
{
    ARENA;
    struct receipt_amount gold = {"any", "gold", QUANTITY_MAX, 0};
    struct start_receipt receipt = {0};
    struct receipt_run huge = {
        .started_at = 1, .ended_at = 1 + 2 * HOUR_MS, .per_hour = "9000000000000"};
    struct receipt_run small = {.started_at = 1, .ended_at = 1 + HOUR_MS, .per_hour = "1"};

    ck_assert_ptr_null(billing_per_hour(&terms, &(receipt_amounts){&gold, 1}, &arena));
    billing_end_run(&receipt, &huge, &arena);
    billing_end_run(&receipt, &small, &arena);
    ck_assert_ptr_null(huge.charge);
    ck_assert_str_eq(small.charge, "1.00");
    ck_assert_ptr_null(receipt.billing.charge);
}

TEST(runs_in_another_currency_have_a_total_of_their_own)
{
    ARENA;
    struct start_receipt receipt = {0};
    struct receipt_run run = {
        .started_at = 1, .ended_at = 1 + HOUR_MS, .per_hour = "1", .currency = "USD"};

    billing_end_run(&receipt, &run, &arena);
    run.currency = "EUR";
    billing_end_run(&receipt, &run, &arena);
    ck_assert_str_eq(receipt.billing.charge, "1.00");
    ck_assert_str_eq(receipt.billing.currency, "USD");
    billing_end_run(&receipt, &run, &arena);
    ck_assert_uint_eq(receipt.billing.others.count, 1);
    ck_assert_str_eq(receipt.billing.others.items->currency, "EUR");
    ck_assert_str_eq(receipt.billing.others.items->charge, "2.00");
}

TEST_EACH(a_miss_is_credited_unless_the_tenant_owns_it_or_no_node_ever_took_the_job, 4)
{
    ARENA;
    struct start_receipt receipt = {
        .subject.terms = &terms,
        .promised_start = 1,
        .actual_start = round % 2 ? TIME_UNSET : 1 + 10 * MINUTE_MS,
        .failure.owner =
            (enum receipt_owner[]){OWNER_NODE, OWNER_RECLAIM, OWNER_TENANT, OWNER_NODE}[round],
        .billing.promised_per_hour = "6"};

    billing_end_wait(&receipt, 1 + 10 * MINUTE_MS, &arena);
    ck_assert_str_eq(receipt.billing.credit, round < 2 ? "1.00" : "0.00");
}

/* A class with both promise and yield: firm within its tenant's quota, and a loan above it. */
#include "capacity/supply.h"
#include "receipt/money.h"
#include "stage.h"

static const struct receipt_run *run_of(const struct world_job *job)
{
    return LIST_LAST(&job->start.runs);
}

STAGE_TEST(work_over_its_quota_borrows_and_only_that_is_recalled)
{
    int team = tenant(8, TEAM), owner = tenant(8, HASTY);

    enforce();
    struct world_job *firm = SUBMIT(team, 8), *loan = SUBMIT(team, 8, .priority = 10);

    world_run(world, S);
    ck_assert_int_eq(firm->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(run_of(firm)->ownership, OWNERSHIP_OWNED);
    ck_assert_int_eq(loan->start.verdict, VERDICT_NO_PROMISE);
    ck_assert_int_eq(run_of(loan)->ownership, OWNERSHIP_BORROWED);

    referee_crash(world, 0);
    struct world_job *claim = SUBMIT(owner, 8);
    world_run(world, 15 * S);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
    ck_assert(loan->evictions && !firm->recalls.count);
}

STAGE_TEST(firm_work_stays_firm_when_its_quota_is_taken_away)
{
    int team = tenant(8, TEAM), owner = tenant(0, HASTY);

    enforce();
    struct world_job *firm = SUBMIT(team, 8);

    world->queues[team].quotas[0].nominal = 0;
    world->queues[owner].quotas[0].nominal = 8;
    world_touch(world, &world->queues[team].stamp);
    world_touch(world, &world->queues[owner].stamp);
    referee_excuse(world);
    SUBMIT(owner, 8);
    world_run(world, 60 * S);
    ck_assert_int_eq(phase_of(firm), 0);
}

/* 8 GPUs cost 0.04 a second while they are borrowed, and then 0.08. */
STAGE_TEST_EACH(a_loan_that_comes_to_fit_is_promoted_and_billed_at_each_price_for_its_time, 2)
{
    int team = tenant(8, TEAM), owner = tenant(8, HASTY);

    enforce();
    struct world_job *first = SUBMIT(team, 8), *loan = SUBMIT(team, 8);

    world_run(world, 100 * S);
    ck_assert_str_eq(run_of(loan)->per_hour, "144.00");
    instant_ms freed_at = world->now;
    world_finish(world, first);
    world_run(world, 5 * S);
    assert_at(run_of(loan)->promoted_at, freed_at);
    ck_assert_str_eq(run_of(loan)->borrowed_per_hour, "144.00");
    ck_assert_str_eq(run_of(loan)->per_hour, "288.00");

    if (round)
        referee_crash(world, 0);
    SUBMIT(owner, 8);
    world_run(world, 44 * S);
    ck_assert_int_eq(phase_of(loan), 0);
    world_finish(world, loan);
    world_run(world, 30 * S);
    ck_assert_int_eq(run_of(loan)->billed_seconds, 151);
    ck_assert_str_eq(run_of(loan)->charge, "8.04");
}

/* The team's own idle quota is what the slow loan runs on, and the hasty owner's is under the
 * team's quick one. */
STAGE_TEST(a_loan_is_not_promoted_while_a_hastier_owner_relies_on_its_leaving)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    tenant(8, HASTY);
    enforce();
    struct world_job *first = SUBMIT(team, 8), *loan = SUBMIT(team, 8);

    world->queues[team].quotas[0].nominal = 0;
    world->queues[0].quotas[0].nominal = 8;
    world_touch(world, &world->queues[team].stamp);
    world_touch(world, &world->queues[0].stamp);
    world_finish(world, first);
    struct world_job *slow = SUBMIT(borrower, 8, .class_name = "slow");

    world->queues[team].quotas[0].nominal = 8;
    world->queues[0].quotas[0].nominal = 0;
    world_touch(world, &world->queues[team].stamp);
    world_touch(world, &world->queues[0].stamp);
    world_run(world, 30 * S);
    ck_assert(slow->run_start && !run_of(loan)->promoted_at);

    world_finish(world, slow);
    world_run(world, 5 * S);
    ck_assert(run_of(loan)->promoted_at);
}

STAGE_TEST(a_loan_that_comes_to_fit_is_not_recalled_for_its_teams_next_job)
{
    int team = tenant(8, TEAM), owner = tenant(8, HASTY);

    enforce();
    struct world_job *first = SUBMIT(team, 8), *loan = SUBMIT(team, 8), *next = SUBMIT(team, 8);

    world_finish(world, first);
    SUBMIT(owner, 8);
    world_run(world, 30 * S);
    ck_assert(run_of(loan)->promoted_at && !loan->recalls.count && !next->admitted);
}

STAGE_TEST_EACH(a_loan_that_never_fits_is_not_recalled_for_its_teams_less_urgent_job, 2)
{
    int team = tenant(4, TEAM);

    tenant(4, PATIENT);
    (round ? enforce_with_priority : enforce)();
    struct world_job *loan = SUBMIT(team, 8, .priority = 10), *small = SUBMIT(team, 2);

    world_run(world, 60 * S);
    ck_assert(loan->admitted && !loan->recalls.count && !small->admitted);

    /* A class that never borrows has bought that quota. */
    struct world_job *reserved = SUBMIT(team, 2, .class_name = "patient");
    world_run(world, 30 * S);
    ck_assert_int_eq(reserved->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(capacity_counts_what_would_be_firm_and_what_could_be_borrowed)
{
    int team = tenant(8, TEAM);
    CLEANUP(supply_report_clear) struct supply_report supply;

    tenant(4, HASTY);
    tenant(4, PATIENT);
    enforce();
    SUBMIT(team, 2);
    supply_measure(world->fleet, fleet_scope(world->fleet, world->queues[0].name),
                   &(struct supply_query){.class_name = "team", .grace = 5 * S}, world->now,
                   &supply);
    /* With its grace, a loan is too slow for the hasty owner. */
    ck_assert_int_eq(supply.rows.items[0].starts.items[0].now, 6 + 4);
    ck_assert_str_eq(supply.rows.items[0].starts.items[0].limit, "TooSlow");
}

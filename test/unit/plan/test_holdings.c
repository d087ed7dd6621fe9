/* Quota on a Cohort below the root, and CPU from the pool. */
#include "capacity/supply.h"
#include "stage.h"

static int department(int parent, int gpus)
{
    return world_add_queue(world, parent, gpus, NULL);
}

static void give_cpu(int queue, int cpus)
{
    world->counts_cpu = true;
    world->queues[queue].quotas[WORLD_CPU].nominal = cpus;
}

STAGE_TEST(a_departments_quota_is_recalled_from_outside_and_lent_only_to_quick_work)
{
    int team = world_add_queue(world, department(department(0, 8), 0), 0, HASTY),
        outside = tenant(0, BORROWER);
    enforce();
    assert_held(SUBMIT(outside, 1, .class_name = "slow"), "TooSlow");
    struct world_job *loan = SUBMIT(outside, 8);

    struct world_job *claim = SUBMIT(team, 8);
    world_run(world, 15 * S);
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_OWNER_RETURN);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(siblings_share_their_departments_quota_and_nobody_owns_the_roots)
{
    int shared = department(0, 8), hasty = world_add_queue(world, shared, 1, HASTY),
        patient = world_add_queue(world, shared, 0, PATIENT);
    world->queues[0].quotas[0].nominal = 8;
    enforce();

    ck_assert(SUBMIT(patient, 6)->run_start);
    assert_held(SUBMIT(hasty, 4), "DoesNotFit");
    ck_assert(SUBMIT(hasty, 3)->run_start);
}

STAGE_TEST(a_slow_loan_leaves_its_queues_borrowing_limit_to_what_that_may_draw)
{
    int team = world_add_queue(world, department(0, 4), 0, HASTY);
    world->queues[team].quotas[0].borrowing = 6;
    tenant(8, PATIENT);
    enforce();

    ck_assert(SUBMIT(team, 2, .class_name = "slow")->run_start);
    assert_held(SUBMIT(team, 1, .class_name = "slow"), "TooSlow");
    ck_assert(SUBMIT(team, 4)->run_start);
}

STAGE_TEST(a_backlog_outside_is_capped_and_not_held_while_a_department_takes_its_quota_back)
{
    int team = world_add_queue(world, department(0, 8), 0, PATIENT), outside = tenant(0, BORROWER);
    enforce();
    for (int i = 0; i < 8; i++)
        SUBMIT(outside, 1, .grace = i * S / 2, .class_name = "fresh");
    for (int i = 0; i < 30; i++)
        world_submit(world, (struct world_spec){.queue = outside, .gpus = 1});

    struct world_job *claim = SUBMIT(team, 8);
    world_run(world, 35 * S);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
    LIST_EACH(job, &world->jobs)
        ck_assert((*job)->first_start || !(*job)->attempt);
    ck_assert_int_eq(world->report.fences, 0);
}

STAGE_TEST(urgent_work_takes_no_quota_that_a_sibling_was_promised)
{
    int shared = department(0, 8), first = world_add_queue(world, shared, 0, PATIENT),
        second = world_add_queue(world, shared, 0, PATIENT), outside = tenant(0, BORROWER);
    enforce();
    SUBMIT(outside, 8);
    SUBMIT(first, 4);
    struct world_job *sibling = SUBMIT(second, 4), *urgent = SUBMIT(first, 8, .priority = 9);

    world_run(world, 20 * S);
    ck_assert_int_eq(sibling->start.verdict, VERDICT_KEPT);
    ck_assert(!urgent->first_start);
}

STAGE_TEST(capacity_counts_a_departments_quota_once)
{
    int shared = department(0, 8);
    world_add_queue(world, shared, 1, HASTY);
    world_add_queue(world, shared, 0, HASTY);
    tenant(8, PATIENT);
    enforce();
    world_run(world, S);

    CLEANUP(supply_report_clear) struct supply_report report;
    supply_measure(world->fleet, fleet_scope(world->fleet, world->queues[0].name),
                   &(struct supply_query){.class_name = "hasty", .flavor = world_flavors[0]},
                   world->now, &report);
    ck_assert(report.rows.items[0].within_quota == 9 * QUANTITY_UNIT);
    ck_assert_int_eq(report.rows.items[0].starts.items[0].now, 9);
}

STAGE_TEST(a_team_that_owns_only_gpus_takes_cpu_from_the_pool_and_from_the_loan_on_them)
{
    int team = tenant(8, HASTY), borrower = tenant(0, BORROWER);
    give_cpu(0, 16);
    enforce();
    SUBMIT(borrower, 8, .cpus = 2);

    struct world_job *claim = SUBMIT(team, 8, .cpus = 2);
    world_run(world, 15 * S);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(firm_work_borrows_no_cpu_that_a_promise_relies_on_and_is_promised_nothing_for_it)
{
    int team = tenant(4, HASTY), other = tenant(4, PATIENT), unpromised = tenant(0, PLAIN);
    give_cpu(other, 8);
    give_cpu(unpromised, 4);
    enforce();

    struct world_job *greedy = SUBMIT(team, 1, .cpus = 5);
    assert_held(greedy, "DoesNotFit");
    ck_assert(!greedy->start.promised_start);
    ck_assert(SUBMIT(team, 1, .cpus = 4)->run_start);
    ck_assert(SUBMIT(other, 4, .cpus = 2)->run_start);
}

STAGE_TEST(work_that_needs_a_slow_loans_cpu_recalls_it_under_no_promise)
{
    int team = tenant(4, HASTY), borrower = tenant(0, BORROWER);
    tenant(4, PATIENT);
    give_cpu(0, 8);
    enforce();
    SUBMIT(borrower, 4, .cpus = 2, .class_name = "slow");

    struct world_job *claim = SUBMIT(team, 4, .cpus = 1);
    world_run(world, 35 * S);
    ck_assert(claim->first_start && !claim->start.promised_start);
}

STAGE_TEST(a_borrowing_limit_is_kept_clear_for_a_cohorts_quota_that_a_sibling_has_for_now)
{
    int department = world_add_queue(world, 0, 8, NULL);
    int team = world_add_queue(world, department, 4, HASTY),
        sibling = world_add_queue(world, department, 0, PATIENT);

    world->queues[team].quotas[0].borrowing = 8;
    tenant(4, PATIENT);
    enforce();
    struct world_job *firm = SUBMIT(sibling, 8);

    assert_held(SUBMIT(team, 1, .class_name = "slow"), "TooSlow");
    world_finish(world, firm);
    ck_assert_int_eq(SUBMIT(team, 12)->start.verdict, VERDICT_KEPT);
}

/* As Kueue does, but for priorities. */
static void serve_the_oldest(struct world *same)
{
    LIST_EACH(job, &same->jobs)
        if ((*job)->exists && (*job)->active && !(*job)->reserved && !(*job)->finished)
            world_reserve(same, *job);
}

STAGE_TEST_EACH(room_that_was_made_for_a_claim_does_not_go_to_its_teams_older_borrower, 2)
{
    int team = tenant(2, TEAM), borrower = tenant(0, BORROWER);
    tenant(8, PATIENT);
    give_cpu(0, 3);
    world->serve = serve_the_oldest;
    enforce_with_priority();
    struct world_job *loan = SUBMIT(borrower, 1, .cpus = 2);
    SUBMIT(team, 1, .gpus = 2, .cpus = 1, .grace = round * 60 * S);
    struct world_job *older = SUBMIT(team, 1, .gpus = 4, .cpus = 2, .priority = 2);
    struct world_job *claim = SUBMIT(team, 1, .cpus = 2, .priority = 2);

    world_run(world, 100 * S);
    ck_assert_int_eq(loan->evictions, 1);
    ck_assert(claim->admitted && !older->first_start);
}

STAGE_TEST_EACH(an_urgent_borrower_gets_the_shared_quota_of_the_firm_work_that_it_displaces, 2)
{
    int team = world_add_queue(world, round ? 0 : department(0, 2), round ? 2 : 0, TEAM),
        outside = tenant(0, BORROWER);
    tenant(4, PATIENT);
    give_cpu(0, 8);
    world->serve = serve_the_oldest;
    enforce_with_priority();

    /* The other tenant has once displaced work of its own, which still waits. */
    struct world_job *last = SUBMIT(outside, 1, .gpus = 3, .priority = 1);
    struct world_job *firm = SUBMIT(team, 1, .gpus = 2, .cpus = 1);
    SUBMIT(outside, 1, .gpus = 3, .priority = 2);
    world_run(world, 20 * S);
    ck_assert_int_eq(last->evictions, 1);
    struct world_job *rival = SUBMIT(outside, 1, .gpus = 2, .priority = 2);
    struct world_job *urgent = SUBMIT(team, 1, .gpus = 3, .cpus = 1, .priority = 1);

    world_run(world, 100 * S);
    ck_assert(urgent->admitted && !urgent->recalls.count && !rival->first_start);
    ck_assert_int_eq(firm->evictions, 1);
}

STAGE_TEST_EACH(an_urgent_borrower_displaces_nothing_that_another_tenant_would_then_claim, 2)
{
    int shared = round ? 0 : department(0, 2), gpus = round ? 2 : 0;
    int team = world_add_queue(world, shared, gpus, TEAM),
        other = world_add_queue(world, shared, gpus, TEAM);
    tenant(1, PATIENT);
    give_cpu(0, round ? 1 : 8);
    enforce_with_priority();
    struct world_job *firm = SUBMIT(team, 1, .gpus = 2, .cpus = 1);
    struct world_job *waiting = SUBMIT(other, 1, .gpus = 2, .cpus = 1);
    struct world_job *urgent = SUBMIT(team, 1, .gpus = 3, .cpus = 1, .priority = 1);

    world_run(world, 60 * S);
    ck_assert(!firm->recalls.count);
    world_delete(world, waiting);
    world_run(world, 60 * S);
    ck_assert(urgent->admitted);
}

/* Priority within a tenant: the order of its waiting work, and withinClusterQueue. */
#include "stage.h"

static void assert_displaced(const struct world_job *job)
{
    ck_assert_int_eq(phase_of(job), PHASE_WARNED);
    ck_assert_int_eq(world_recall_of(job)->cause, CAUSE_PRIORITY);
    ck_assert_int_eq(world_recall_of(job)->recalled_for, ACCOUNT_OWN);
}

STAGE_TEST(an_urgent_job_has_the_quota_that_comes_free_before_older_ones)
{
    int team = tenant(8, HASTY);

    enforce();
    struct world_job *first = SUBMIT(team, 8), *low = SUBMIT(team, 8);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    world_finish(world, first);
    world_run(world, 5 * S);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
    ck_assert(!low->first_start && !low->start.promised_start);
}

/* Also if reclaimd restarts while its clock stands. */
STAGE_TEST_EACH(a_claim_that_urgent_work_overtakes_is_promised_anew_and_misses_nothing, 2)
{
    int team = tenant(8, HASTY), borrower = tenant(0, BORROWER);

    enforce();
    struct world_job *loan = SUBMIT(borrower, 8), *low = SUBMIT(team, 8);
    ck_assert(low->start.promised_start);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    world_run(world, 60 * S);
    if (round)
        referee_crash(world, 0);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(loan->evictions, 1);
    ck_assert_int_eq(low->start.verdict, VERDICT_OPEN);
    ck_assert(low->start.overtaken_at && !low->start.promised_start && !low->start.lapse);

    world_run(world, 5 * S);
    instant_ms freed_at = world->now;
    world_finish(world, urgent);
    world_run(world, 15 * S);
    assert_at(low->start.claimed_at, freed_at);
    ck_assert_int_eq(low->start.verdict, VERDICT_KEPT);
}

static void serve_the_newest(struct world *same)
{
    for (size_t i = same->jobs.count; i-- > 0;) {
        struct world_job *job = same->jobs.items[i];

        if (job->exists && job->active && !job->reserved)
            world_reserve(same, job);
    }
}

/* Kueue takes the newer one, as it would if that one's LocalQueue had used less. */
STAGE_TEST_EACH(a_queue_that_goes_by_past_use_keeps_kueues_choice, 2)
{
    int team = tenant(8, HASTY);

    enforce();
    world->serve = serve_the_newest;
    world->on_plan = NULL;
    world->on_write = NULL;
    world->after_step = NULL;
    struct world_job *first = SUBMIT(team, 8), *older = SUBMIT(team, 8), *newer = SUBMIT(team, 8);

    ((struct fleet_queue *)fleet_find(world->fleet, FLEET_QUEUE, NULL, world->queues[team].name))
        ->orders_by_usage = round;
    world_finish(world, first);
    world_run(world, 60 * S);
    ck_assert_int_eq((round ? newer : older)->start.verdict, VERDICT_KEPT);
    ck_assert(!(round ? older : newer)->first_start);
    ck_assert_int_ne(older->start.verdict, VERDICT_MISSED);
}

STAGE_TEST(an_urgent_loan_that_an_owner_recalls_then_displaces_its_teams_firm_work)
{
    int team = tenant(8, TEAM), owner = tenant(8, PATIENT);

    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8), *urgent = SUBMIT(team, 8, .priority = 10);
    struct world_job *claim = SUBMIT(owner, 8);

    world_run(world, 60 * S);
    ck_assert(claim->run_start && urgent->run_start && !low->admitted);
    ck_assert_int_eq(world_recall_of(low)->cause, CAUSE_PRIORITY);
    ck_assert_int_eq(urgent->evictions + low->evictions, 2);
}

STAGE_TEST(a_teams_least_urgent_loan_makes_way_before_its_firm_work)
{
    int team = tenant(8, TEAM);

    tenant(8, PATIENT);
    enforce_with_priority();
    struct world_job *firm = SUBMIT(team, 8, .priority = 1), *loan = SUBMIT(team, 8);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    world_run(world, 60 * S);
    ck_assert(urgent->run_start && !loan->admitted && !firm->recalls.count);
}

STAGE_TEST_EACH(an_urgent_job_that_must_borrow_displaces_its_teams_firm_work_once, 2)
{
    int team = tenant(4, TEAM);

    tenant(4, round ? HASTY : PATIENT);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10, .grace = 5 * S);

    world_run(world, 200 * S);
    if (round) {
        /* The gate would refuse it as too slow for the hasty owner. */
        ck_assert(!urgent->run_start && !low->recalls.count);
        return;
    }
    ck_assert(urgent->admitted && !urgent->recalls.count && !low->admitted);
    ck_assert_int_eq(world_recall_of(low)->cause, CAUSE_PRIORITY);
    ck_assert_int_eq(low->evictions, 1);
}

STAGE_TEST(an_urgent_borrower_takes_nothing_from_another_tenant)
{
    int team = tenant(0, BORROWER), other = tenant(0, BORROWER);

    tenant(8, PATIENT);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4), *loan = SUBMIT(other, 4);

    SUBMIT(team, 8, .priority = 10);
    world_run(world, 60 * S);
    ck_assert(!low->recalls.count && !loan->recalls.count);
}

STAGE_TEST(a_quota_cut_does_not_stop_a_clock)
{
    int team = tenant(8, HASTY), borrower = tenant(0, BORROWER);

    enforce();
    SUBMIT(team, 2, .priority = 10);
    SUBMIT(borrower, 6);
    struct world_job *low = SUBMIT(team, 6);

    world->queues[team].quotas[0].nominal = 4;
    world_touch(world, &world->queues[team].stamp);
    referee_excuse(world);
    world_run(world, 30 * S);
    ck_assert(!low->start.overtaken_at);
    ck_assert_int_eq(low->start.verdict, VERDICT_MISSED);
}

/* Firm for firm, a promise for firm, yielding on its own quota, and a loan for a loan. */
STAGE_TEST_EACH(an_urgent_job_displaces_its_own_teams_low_one_with_notice, 4)
{
    static const char *const lows[] = {"team", "team", "fast", "fast"};
    static const char *const urgents[] = {"team", "patient", "fast", "fast"};
    int team = tenant(round == 3 ? 0 : 8, TEAM), borrower = tenant(0, BORROWER);

    tenant(round == 3 ? 16 : 8, HASTY);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8, .class_name = lows[round]);
    struct world_job *loan = SUBMIT(borrower, 8);

    for (int i = 0; i < 3; i++)
        SUBMIT(borrower, 4, .priority = 0);
    struct world_job *urgent = SUBMIT(team, 8, .class_name = urgents[round], .priority = 10);
    assert_displaced(low);
    ck_assert_str_eq(urgent->start.reason, "Displacing");

    world_run(world, 60 * S);
    ck_assert(urgent->run_start && !low->admitted && !loan->recalls.count);
    ck_assert_int_eq(low->evictions, 1);
    ck_assert_int_eq(urgent->start.verdict, round < 2 ? VERDICT_KEPT : VERDICT_NO_PROMISE);

    world_finish(world, urgent);
    world_delete(world, loan);
    world_run(world, 60 * S);
    ck_assert(low->run_start || round == 3);
}

STAGE_TEST_EACH(nothing_is_displaced_unless_the_policy_and_the_class_allow_it, 5)
{
    int team = tenant(8, round == 1 ? TEAM ", withinClusterQueue: Never" : TEAM);

    round ? enforce_with_priority() : enforce();
    struct world_job *low = SUBMIT(team, 8, .class_name = round == 2 ? "patient" : NULL);

    SUBMIT(team, 8, .priority = round == 3 ? 0 : 10, .class_name = round == 4 ? "fast" : NULL);
    world_run(world, 60 * S);
    ck_assert_int_eq(phase_of(low), 0);
}

STAGE_TEST(a_tenant_can_displace_where_the_others_do_not)
{
    int team = tenant(8, TEAM ", withinClusterQueue: LowerPriority");

    enforce();
    struct world_job *low = SUBMIT(team, 8);

    SUBMIT(team, 8, .priority = 1);
    assert_displaced(low);
}

STAGE_TEST(an_urgent_job_borrows_what_is_idle_rather_than_displace)
{
    int team = tenant(8, TEAM);

    tenant(8, HASTY);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8), *urgent = SUBMIT(team, 8, .priority = 10);

    world_run(world, 5 * S);
    ck_assert(urgent->run_start && !low->recalls.count);
}

STAGE_TEST(an_urgent_job_that_is_too_slow_to_borrow_displaces)
{
    int team = tenant(8, TEAM);

    tenant(8, HASTY);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10, .grace = HOUR_MS);

    world_run(world, 30 * S);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
    ck_assert_uint_eq(low->recalls.count, 1);
    ck_assert(low->run_start); /* as a loan */
}

STAGE_TEST(the_lowest_priorities_make_way_and_no_more_than_is_needed)
{
    int team = tenant(8, TEAM);

    enforce_with_priority();
    struct world_job *tiny = SUBMIT(team, 1), *low = SUBMIT(team, 4, .priority = 1);
    struct world_job *middle = SUBMIT(team, 3, .priority = 2);
    struct world_job *urgent = SUBMIT(team, 2, .priority = 9),
                     *next = SUBMIT(team, 2, .priority = 9);

    assert_displaced(low);
    world_run(world, 30 * S);
    ck_assert(urgent->run_start && next->run_start);
    ck_assert(!tiny->evictions && !middle->recalls.count);
}

STAGE_TEST(its_promise_runs_from_when_a_firm_victim_can_be_gone)
{
    int team = tenant(8, TEAM);

    world->on_write = NULL;
    world->after_step = NULL;
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8, .grace = 10 * MINUTE_MS);
    struct world_job *urgent = SUBMIT(team, 4, .priority = 10);
    struct world_job *other = SUBMIT(team, 4, .class_name = "patient");

    world_run(world, 5 * MINUTE_MS);
    ck_assert(low->evictions && !urgent->start.promised_start && !other->start.promised_start);
    ck_assert_uint_eq(world->report.exposures.count, 0);
    world_run(world, 6 * MINUTE_MS);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(other->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(it_displaces_and_recalls_what_its_tenant_has_lent_at_once)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4), *loan = SUBMIT(borrower, 4);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    assert_displaced(low);
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_OWNER_RETURN);
    world_run(world, 15 * S);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(a_notice_is_withdrawn_when_the_urgent_job_goes)
{
    int team = tenant(8, TEAM);

    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8), *urgent = SUBMIT(team, 8, .priority = 10);

    world_delete(world, urgent);
    world_run(world, 30 * S);
    ck_assert_int_eq(phase_of(low), PHASE_WITHDRAWN);
}

/* The two newest are on different nodes. */
STAGE_TEST(a_whole_node_is_cleared_for_an_urgent_job)
{
    int team = tenant(16, TEAM), victims = 0;
    struct world_job *lows[4];

    world_add_nodes(world, 2, 8, 0, 0);
    referee.fragments = true;
    enforce_with_priority();
    for (size_t i = 0; i < COUNT_OF(lows); i++)
        lows[i] = SUBMIT(team, 1, .gpus = i % 2 ? 3 : 5, .priority = !(i % 2));
    struct world_job *urgent = SUBMIT(team, 1, .gpus = 6, .priority = 10);

    world_run(world, 30 * S);
    for (size_t i = 0; i < COUNT_OF(lows); i++)
        victims += (int)lows[i]->recalls.count;
    ck_assert(urgent->run_start);
    ck_assert_int_eq(victims, 2);
}

/* In the second round it has a node, and nobody need leave. */
STAGE_TEST_EACH(an_urgent_job_that_fits_its_quota_displaces_only_for_a_place, 2)
{
    int team = tenant(16, TEAM);

    world_add_nodes(world, 2, 8, 0, 0);
    world->prefers = WORLD_EMPTIEST;
    enforce_with_priority();
    struct world_job *peer = SUBMIT(team, 1, .gpus = 5, .priority = 10),
                     *low = SUBMIT(team, 1, .gpus = 4);
    struct world_job *urgent = SUBMIT(team, 1, .gpus = round ? 4 : 6, .priority = 10);

    world_run(world, 30 * S);
    ck_assert_int_eq(urgent->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(low->evictions, !round);
    ck_assert_uint_eq(peer->recalls.count, 0);
}

STAGE_TEST(nothing_is_displaced_for_a_job_that_no_node_could_hold)
{
    int team = tenant(8, TEAM);

    world_add_nodes(world, 2, 4, 0, 0);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8);

    SUBMIT(team, 1, .gpus = 8, .priority = 10);
    world_run(world, 30 * S);
    ck_assert_int_eq(phase_of(low), 0);
}

STAGE_TEST(a_tenant_cannot_pause_its_cohort_by_displacing_its_own_work)
{
    int team = tenant(8, TEAM);

    world_set_policy(world, "mode: enforce\nwithinClusterQueue: LowerPriority\n"
                            "maxRecalledPerHour: {nvidia.com/gpu: 4}\n" CLASSES "\n" TEAM_CLASS);
    SUBMIT(team, 8);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    world_run(world, 30 * S);
    ck_assert(urgent->run_start && !world->paused);
}

/* It cannot stay: with both firm, its tenant would have more than it owns. */
STAGE_TEST(a_displaced_job_borrows_what_a_recalled_loan_has_left_over)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    tenant(4, PATIENT);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4), *loan = SUBMIT(borrower, 8);
    struct world_job *urgent = SUBMIT(team, 8, .priority = 10);

    world_run(world, 5 * MINUTE_MS);
    ck_assert(urgent->run_start && low->run_start && !loan->admitted);
    ck_assert_int_eq(low->evictions + loan->evictions, 2);
    ck_assert_int_eq(low->start.quota.ownership, OWNERSHIP_BORROWED);
}

/* The more urgent one would displace the claim as soon as that had started, so where the other
 * tenant's loan leaves first, the claim's own victim is spared. */
STAGE_TEST_EACH(only_a_more_urgent_borrower_gets_the_room_that_its_tenants_claim_made, 4)
{
    int team = tenant(4, TEAM), borrower = tenant(0, BORROWER), is_urgent = round % 2;

    tenant(6, PATIENT);
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 2);
    struct world_job *loan =
        SUBMIT(borrower, 8, .conduct = round < 2 ? WORLD_IGNORES : WORLD_SAVES);
    struct world_job *large = SUBMIT(team, 8, .priority = 5 + is_urgent);
    struct world_job *claim = SUBMIT(team, 4, .priority = 5);

    world_run(world, 5 * MINUTE_MS);
    ck_assert_int_eq(large->admitted, is_urgent);
    ck_assert_int_eq(claim->admitted, !is_urgent);
    ck_assert(low->admitted && loan->evictions == 1 && !large->evictions);
    ck_assert_int_eq(low->evictions, round < 2);
}

static void set_complaint(struct world_job *job, const char *complaint)
{
    job->complaint = complaint;
    world_touch(world, &job->stamp);
}

STAGE_TEST(the_room_that_was_made_on_a_second_flavor_is_kept_from_another_borrower)
{
    int owner = tenant(1, PATIENT), team = tenant(0, BORROWER), other = tenant(0, BORROWER);

    world->queues[owner].quotas[1].nominal = 4;
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4, .flavor = 1), *rival = SUBMIT(other, 4, .flavor = 1);
    struct world_job *urgent = SUBMIT(team, 3, .flavor = 1, .any_flavor = true, .priority = 10);

    set_complaint(urgent, "another queue's head goes first");
    world_run(world, 15 * S);
    set_complaint(urgent, NULL);
    world_run(world, 5 * S);
    ck_assert(low->evictions == 1 && urgent->admitted && !rival->first_start);
}

/* In the second round, the victim has room on the first flavor. */
STAGE_TEST_EACH(work_that_could_use_another_flavor_stays_out_of_the_room_that_was_made, 2)
{
    int owner = tenant(round ? 4 : 1, PATIENT);
    int team = tenant(0, BORROWER), other = tenant(0, BORROWER);

    world->queues[owner].quotas[1].nominal = 4;
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 4, .flavor = 1, .any_flavor = true);
    struct world_job *rival = SUBMIT(other, 4, .flavor = 1, .any_flavor = !round);
    struct world_job *urgent = SUBMIT(team, 3, .flavor = 1, .priority = 10);

    set_complaint(urgent, "another queue's head goes first");
    world_run(world, 15 * S);
    assert_held(low, "Recalled");
    ck_assert_int_eq(world->queues[other].quotas[1].capped, 0);
    set_complaint(urgent, NULL);
    world_run(world, 5 * S);
    ck_assert(low->evictions == 1 && low->active && urgent->admitted && !rival->first_start);
    ck_assert_int_eq(world->report.fences, 0);
}

STAGE_TEST(nobody_is_warned_for_a_job_whose_strict_head_has_yet_to_take_its_room)
{
    int team = tenant(2, TEAM), owner = tenant(4, TEAM);

    world->queues[team].strict_fifo = true;
    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 2), *first = SUBMIT(owner, 4), *claim = SUBMIT(owner, 1);
    struct world_job *head = SUBMIT(team, 3, .priority = 10);

    set_complaint(SUBMIT(team, 3, .priority = 10), "it is behind the head");
    set_complaint(head, "Kueue is late");
    set_complaint(claim, "Kueue is late");
    world_finish(world, first);
    world_run(world, 3 * S);
    ck_assert_uint_eq(low->recalls.count, 0);
}

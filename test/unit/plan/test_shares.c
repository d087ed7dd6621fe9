/* fairSharing: who gets what is lent. */
#include "base/compare.h"
#include "stage.h"

#include <math.h>
#include <stdio.h>

static int red, blue;

static void share_with(const char *half_life, const char *more)
{
    world_set_policy(world, arena_printf(&world->arena,
                                         "mode: enforce\nfairSharing: {halfLife: %s}\n%s\n" CLASSES,
                                         half_life, more));
}

/* Returns the owner. */
static int lend(int gpus, const char *half_life)
{
    int owner = tenant(gpus, PATIENT);

    red = tenant(0, BORROWER);
    blue = tenant(0, BORROWER);
    if (half_life)
        share_with(half_life, "");
    return owner;
}

static struct world_job *borrow(int queue, int jobs, int gpus)
{
    struct world_job *last = NULL;

    while (jobs-- > 0)
        last = SUBMIT(queue, gpus, .gpus = 1);
    return last;
}

static int running(int queue)
{
    int gpus = 0;

    LIST_EACH(job, &world->jobs)
        if ((*job)->spec.queue == queue && (*job)->admitted && !(*job)->finished)
            gpus += world_size(*job);
    return gpus;
}

static int evictions(void)
{
    int count = 0;

    LIST_EACH(job, &world->jobs)
        count += (*job)->evictions;
    return count;
}

static int recalls(void)
{
    size_t count = 0;

    LIST_EACH(job, &world->jobs)
        count += (*job)->recalls.count;
    return (int)count;
}

static struct world_job *oldest_of(int queue)
{
    struct world_job *oldest = NULL;

    LIST_EACH(job, &world->jobs)
        if ((*job)->spec.queue == queue && (*job)->admitted && !(*job)->finished &&
            (!oldest || (*job)->admitted_at < oldest->admitted_at))
            oldest = *job;
    return oldest;
}

static void set_weight(int queue, int weight)
{
    world->queues[queue].weight = weight;
    world_touch(world, &world->queues[queue].stamp);
}

#define assert_split(reds, blues)               \
    do {                                        \
        ck_assert_int_eq(running(red), reds);   \
        ck_assert_int_eq(running(blue), blues); \
    } while (0)

STAGE_TEST_EACH(a_borrower_that_comes_second_gets_half_after_one_notice, 2)
{
    lend(16, round ? "24h" : "0s");
    borrow(red, 12, 2);

    struct world_job *first = borrow(blue, 1, 2);
    borrow(blue, 7, 2);
    ck_assert_str_eq(first->start.reason, "MakingRoom");
    ck_assert_int_eq(world->queues[red].quotas[0].capped, 0);
    world_run(world, 10 * S);
    assert_split(8, 8);
    world_run(world, 10 * MINUTE_MS);
    assert_split(8, 8);
    ck_assert_int_eq(recalls(), 4);
    ck_assert_int_eq(world->report.fences, 0);
    LIST_EACH(job, &world->jobs) {
        assert_held(*job, NULL);
        if ((*job)->recalls.count) {
            ck_assert_int_eq(world_recall_of(*job)->cause, CAUSE_FAIR_SHARE);
            ck_assert_int_eq(world_recall_of(*job)->recalled_for, ACCOUNT_OTHER);
        }
    }
}

STAGE_TEST_EACH(nothing_is_recalled_without_the_key_or_while_observing_or_paused, 3)
{
    lend(16, NULL);
    if (round == 2)
        share_with("0s", "");
    else
        world_set_policy(world, round ? "fairSharing: {halfLife: 0s}\n" CLASSES
                                      : "mode: enforce\n" CLASSES);
    borrow(red, 4, 4);
    world->paused = round == 2 ? "by the operator" : NULL;
    world_touch(world, &world->state_stamp);
    borrow(blue, 2, 4);
    world_run(world, MINUTE_MS);
    assert_split(16, 0);
    ck_assert_int_eq(recalls(), 0);
}

STAGE_TEST(weights_divide_what_is_lent_and_the_report_shows_it)
{
    lend(16, "0s");
    set_weight(blue, 3);
    borrow(red, 8, 2);
    ck_assert_double_eq(world->report.shares.items->due, 1);
    borrow(blue, 8, 2);
    ck_assert_double_eq(world->report.shares.items[1].share, 0);
    ck_assert_double_eq(world->report.shares.items[1].due, 0.75);
    world_run(world, MINUTE_MS);
    assert_split(4, 12);
    ck_assert_double_eq(world->report.shares.items[1].share, 0.75);
}

STAGE_TEST(a_tenant_with_no_weight_keeps_only_its_last_loan)
{
    lend(16, "0s");
    set_weight(red, 0);
    borrow(red, 8, 2);
    borrow(blue, 8, 2);
    world_run(world, MINUTE_MS);
    assert_split(2, 14);
}

STAGE_TEST(cohorts_share_first_and_their_tenants_then)
{
    tenant(24, PATIENT);
    int pool = world_add_queue(world, 0, 0, NULL), green = tenant(0, BORROWER);
    red = world_add_queue(world, pool, 0, BORROWER);
    blue = world_add_queue(world, pool, 0, BORROWER);
    set_weight(red, 2);
    share_with("0s", "");
    borrow(green, 12, 2);
    borrow(red, 12, 2);
    world_run(world, MINUTE_MS);
    borrow(blue, 12, 2);
    world_run(world, MINUTE_MS);
    assert_split(8, 4);
    ck_assert_int_eq(running(green), 12);
    ck_assert_double_eq_tol(world->report.shares.items[1].due, 1 / 3.0, 1e-9);
}

STAGE_TEST_EACH(a_cohort_takes_its_idle_quota_back_from_outside_and_no_more, 2)
{
    int pool = world_add_queue(world, 0, 0, NULL),
        sibling = world_add_queue(world, pool, 0, BORROWER);

    world_add_queue(world, pool, 4, PATIENT);
    tenant(12, PATIENT);
    red = tenant(0, BORROWER);
    blue = world_add_queue(world, pool, 0, BORROWER);
    world_set_policy(world, round ? "mode: enforce\nhierarchicalReclaim: true\n" CLASSES
                                  : "mode: enforce\n" CLASSES);
    borrow(red, 10, 2);

    struct world_job *last = borrow(blue, 4, 2);
    world_run(world, MINUTE_MS);
    borrow(sibling, 1, 2);
    world_run(world, 10 * MINUTE_MS);
    assert_split(round ? 12 : 16, round ? 4 : 0);
    ck_assert_int_eq(recalls(), round ? 2 : 0);
    ck_assert(!world->report.fences && !world->report.shares.count && !last->start_name);
}

STAGE_TEST(a_loan_stays_if_its_tenant_would_fall_below_the_borrower)
{
    lend(16, "0s");
    borrow(red, 1, 12);
    borrow(red, 1, 4);

    struct world_job *waiting = borrow(blue, 1, 8);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(recalls(), 0);
    ck_assert_str_eq(waiting->start.reason, "FairShare");
    ck_assert_int_eq(world->report.fences, 0);
}

STAGE_TEST(nothing_is_recalled_for_work_that_the_gate_would_refuse)
{
    tenant(16, HASTY);
    red = tenant(0, BORROWER);
    blue = tenant(0, BORROWER);
    share_with("0s", "");
    borrow(red, 4, 4);
    SUBMIT(blue, 4, .gpus = 1, .class_name = "slow");
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(recalls(), 0);
}

STAGE_TEST(slow_capacity_is_shared_too)
{
    tenant(8, HASTY);
    lend(8, "0s");
    for (int i = 0; i < 2; i++)
        SUBMIT(red, 4, .gpus = 1, .class_name = "slow");

    struct world_job *slow = SUBMIT(blue, 4, .gpus = 1, .class_name = "slow");
    world_run(world, 2 * MINUTE_MS);
    ck_assert(slow->admitted);
    ck_assert_int_eq(evictions(), 1);
}

STAGE_TEST(a_whole_node_is_cleared_for_a_pod_that_needs_one)
{
    world_add_nodes(world, 2, 8, 0, 0);
    world->scatters = referee.fragments = true;
    lend(16, "0s");
    borrow(red, 16, 1);

    struct world_job *large = SUBMIT(blue, 1, .gpus = 8);
    world_run(world, 20 * S);
    ck_assert(large->run_start);
    ck_assert_int_eq(recalls(), 8);
}

STAGE_TEST(nothing_is_recalled_for_a_pod_that_no_node_could_hold)
{
    world_add_nodes(world, 4, 4, 0, 0);
    lend(16, "0s");
    borrow(red, 8, 2);
    SUBMIT(blue, 1, .gpus = 8);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(recalls(), 0);
}

STAGE_TEST(a_strict_queue_recalls_for_nothing_behind_its_head)
{
    lend(16, "0s");
    world->queues[blue].strict_fifo = true;
    world_touch(world, &world->queues[blue].stamp);
    borrow(red, 4, 4);
    borrow(blue, 1, 12);
    borrow(blue, 1, 4);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(recalls(), 0);
}

/* The borrower may use either flavor, and its first is not lent at all. */
STAGE_TEST(a_borrower_recalls_on_whichever_flavor_it_can)
{
    int owner = lend(0, NULL);

    world->queues[owner].quotas[1].nominal = 8;
    share_with("0s", "");
    for (int i = 0; i < 2; i++)
        SUBMIT(red, 4, .flavor = 1);

    struct world_job *waiting = SUBMIT(blue, 4, .flavor = 1, .any_flavor = true);
    world_run(world, 12 * S);
    ck_assert(waiting->admitted);
}

STAGE_TEST(a_recall_for_a_queue_of_the_same_account_is_its_own)
{
    tenant(8, PATIENT);
    red = tenant(0, "account: acme, " BORROWER);
    blue = tenant(0, "account: acme, " BORROWER);
    share_with("0s", "");

    struct world_job *victim = borrow(red, 2, 4);
    borrow(blue, 1, 4);
    ck_assert_int_eq(world_recall_of(victim)->recalled_for, ACCOUNT_OWN);
}

STAGE_TEST(notice_is_withdrawn_and_caps_are_lifted_when_the_borrower_goes)
{
    lend(8, "0s");
    struct world_job *victim = borrow(red, 2, 4), *waiting = borrow(blue, 1, 4);

    ck_assert_int_eq(phase_of(victim), PHASE_WARNED);
    world_delete(world, waiting);
    world_run(world, S);
    ck_assert_int_eq(phase_of(victim), PHASE_WITHDRAWN);
    ck_assert_int_eq(world->report.fences, 0);
}

STAGE_TEST(an_owner_that_passes_through_leaves_a_notice_standing_and_is_not_capped_out)
{
    tenant(12, PATIENT);
    red = tenant(4, PATIENT);
    blue = tenant(0, BORROWER);
    share_with("0s", "");
    for (int i = 0; i < 5; i++)
        SUBMIT(red, 4, .gpus = 1, .class_name = "slow");

    struct world_job *waiting = borrow(blue, 1, 4), *claim = SUBMIT(red, 4, .gpus = 1);
    world_run(world, 40 * S);
    ck_assert(waiting->admitted);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(recalls(), 2);
}

STAGE_TEST(a_borrower_that_kueue_does_not_admit_keeps_nobody_out_and_is_tried_ever_more_rarely)
{
    lend(8, "0s");
    borrow(red, 2, 4);

    struct world_job *refused = borrow(blue, 1, 4);
    refused->complaint = "a reason of its own";
    world_touch(world, &refused->stamp);
    world_run(world, 90 * S);
    ck_assert_str_eq(refused->start.reason, "Stalled");
    assert_split(8, 0);
    ck_assert_int_eq(evictions(), 1);
    world_run(world, 24 * HOUR_MS);
    ck_assert_int_le(evictions(), 11);
}

STAGE_TEST(recalls_for_shares_wait_for_the_hourly_limit_and_pause_nothing)
{
    int owner = lend(16, NULL);

    share_with("0s", "maxRecalledPerHour: {nvidia.com/gpu: 4}");
    borrow(red, 4, 4);
    borrow(blue, 2, 4);
    world_run(world, 10 * MINUTE_MS);
    assert_split(12, 4);

    struct world_job *claim = SUBMIT(owner, 4, .gpus = 1, .lasts = MINUTE_MS);
    world_run(world, 30 * S);
    ck_assert(claim->admitted && !world->paused);
    world_run(world, HOUR_MS);
    assert_split(8, 8);
}

STAGE_TEST_EACH(an_owner_takes_from_the_highest_share, 2)
{
    int owner = lend(16, "0s");

    borrow(red, 3, 4);
    borrow(blue, 1, 4);
    SUBMIT(owner, round ? 8 : 4, .gpus = 1);
    world_run(world, MINUTE_MS);
    assert_split(round ? 4 : 8, 4);
    ck_assert_int_eq(evictions(), round + 1);
}

STAGE_TEST(an_owner_clears_the_node_of_the_highest_share)
{
    world_add_nodes(world, 3, 4, 0, 0);
    referee.fragments = true;

    int owner = lend(12, "0s");
    SUBMIT(red, 1, .gpus = 3);
    SUBMIT(red, 1, .gpus = 3);
    SUBMIT(blue, 1, .gpus = 2);
    SUBMIT(owner, 1, .gpus = 4);
    world_run(world, 20 * S);
    ck_assert_int_eq(running(owner), 4);
    ck_assert_int_eq(oldest_of(blue)->evictions, 0);
}

/* This Kueue gives freed quota to anybody. */
STAGE_TEST(what_comes_free_goes_to_the_lowest_share)
{
    lend(12, "0s");
    borrow(red, 2, 4);
    borrow(blue, 1, 4);
    borrow(red, 12, 4);
    borrow(blue, 12, 4);
    for (int i = 0; i < 8; i++) {
        world_finish(world, oldest_of(blue));
        world_run(world, 5 * S);
        assert_split(8, 4);
    }
    ck_assert_int_eq(recalls(), 0);
}

/* By another tenant's loans, or by its own's. */
STAGE_TEST_EACH(a_large_borrower_is_not_overtaken_for_ever, 2)
{
    lend(8, "0s");
    borrow(red, 2, 4);

    struct world_job *large = borrow(round ? red : blue, 1, 8);
    borrow(red, 12, 4);
    for (int i = 0; i < 6 && !large->admitted; i++) {
        world_finish(world, oldest_of(red));
        world_run(world, MINUTE_MS);
    }
    ck_assert(large->admitted);
    ck_assert_int_eq(evictions(), 0);
}

STAGE_TEST(nothing_stands_idle_for_long_behind_a_loan_that_never_ends)
{
    lend(8, "0s");
    borrow(red, 2, 4);

    struct world_job *large = borrow(blue, 1, 8);
    borrow(red, 4, 4);
    for (int i = 0; i < 2; i++) {
        world_run(world, i ? S : MINUTE_MS);
        world_finish(world, oldest_of(red));
    }
    world_run(world, MINUTE_MS);
    ck_assert_str_eq(large->start.reason, "NextToBorrow");
    assert_split(4, 0);
    world_run(world, 2 * MINUTE_MS);
    assert_split(8, 0);
    ck_assert_int_eq(world->report.fences, 0);
}

static void forget_recalls(struct world *stage UNUSED, struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (write->action == PLAN_HISTORY)
            write->history.handovers.count = 0;
}

/* The second round shows that the referee would notice. */
STAGE_TEST_EACH(past_use_counts_across_a_restart_and_a_recall_stands_for_a_half_life, 2)
{
    referee.saboteur = round ? forget_recalls : NULL;
    lend(16, "1h");
    borrow(red, 4, 4);
    world_run(world, 10 * HOUR_MS);
    referee_crash(world, MINUTE_MS);
    borrow(blue, 4, 4);
    world_run(world, MINUTE_MS);
    assert_split(4, 12);
    referee_crash(world, 0);
    set_weight(red, 4);
    world_run(world, 58 * MINUTE_MS);
    if (round) {
        assert_contains(referee.how.text, "to reverse a recall");
        referee.broken = 0;
        return;
    }
    assert_split(4, 12);
    world_run(world, 3 * MINUTE_MS);
    ck_assert_int_gt(running(red), 4);
}

STAGE_TEST(the_history_is_written_only_when_use_changes_and_goes_with_the_key)
{
    lend(16, "24h");
    world_run(world, HOUR_MS);
    ck_assert_uint_eq(world->writes, 0);
    borrow(red, 4, 4);
    world_run(world, 2 * MINUTE_MS);
    ck_assert_int_eq(world->history.uses.items->present, FLEET_WHOLE);

    uint64_t writes = world->writes;
    world_run(world, 24 * HOUR_MS);
    ck_assert_uint_eq(world->writes, writes);
    world_finish(world, oldest_of(red));
    world_run(world, S);
    ck_assert_int_lt(llabs(world->history.uses.items->past - FLEET_WHOLE / 2), FLEET_WHOLE / 500);
    enforce();
    world_run(world, S);
    ck_assert_int_eq(world->history.time, 0);
}

#define WEEK_MS (7 * 24 * HOUR_MS)
#define BACKLOG 4

/* Forgets the finished, and returns how many of a queue's jobs wait. */
static int tidy(int queue, duration_ms *longest_wait)
{
    int waiting = 0;

    for (size_t i = world->jobs.count; i-- > 0;) {
        struct world_job *job = world->jobs.items[i];
        bool open = job->start.open || (job->recalls.count && world_recall_of(job)->open);

        if (job->spec.queue != queue)
            continue;
        if (job->finished && !open && world->now > job->finished_at + MINUTE_MS)
            world_forget(world, job);
        if (job->finished || job->admitted)
            continue;
        waiting++;
        *longest_wait = GREATER(*longest_wait, world->now - (job->evicted_at ?: job->submitted_at));
    }
    return waiting;
}

/* In the second round one tenant has only the largest jobs, and another only the smallest. */
TEST_EACH(over_a_week_each_backlogged_borrower_gets_its_share, 3)
{
    static const int weights[] = {1, 1, 2};
    double used[3] = {0}, total = 0;
    duration_ms longest_wait = 0;
    int queues[3], samples = 0;
    const char *half_life = round < 2 ? "24h" : "0s";

    stage_open(1 + (uint64_t)round);
    tenant(64, PATIENT);
    for (int i = 0; i < 3; i++)
        set_weight(queues[i] = tenant(0, BORROWER), weights[i]);
    share_with(half_life, "");
    for (; world->now < WORLD_EPOCH + WEEK_MS; samples++) {
        for (int i = 0; i < 3; i++) {
            for (int waiting = tidy(queues[i], &longest_wait); waiting < BACKLOG; waiting++)
                world_submit(
                    world,
                    (struct world_spec){
                        queues[i],
                        .gpus = 1 << (round % 2 && i < 2 ? 3 * i : world_random(world, 0, 3)),
                        .lasts = world_random(world, 60, 480) * MINUTE_MS});
            used[i] += running(queues[i]);
            total += running(queues[i]);
        }
        world_run(world, 10 * MINUTE_MS);
    }
    printf("a week with halfLife %s: %.1f%%, %.1f%% and %.1f%% of %.1f%% busy; %ld evictions of "
           "%zu jobs; longest wait %.1f h\n",
           half_life, 100 * used[0] / total, 100 * used[1] / total, 100 * used[2] / total,
           100 * total / 64 / samples, referee.tally.evictions, world->ever_submitted.count,
           (double)longest_wait / HOUR_MS);
    fflush(stdout);
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq_tol(used[i] / total * 4 / weights[i], 1, 0.05);
    ck_assert_int_lt(longest_wait, 24 * HOUR_MS);
    stage_close();
}

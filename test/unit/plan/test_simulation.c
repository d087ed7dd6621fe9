/* Random fleets under the referee. These few run under the sanitizers; `make simulate` plays
 * thousands without them, by setting RECLAIMD_SEEDS to FIRST-LAST or to one seed, which is traced.
 * With DIGESTS=1 each seed prints a digest of its writes, to compare across a change.
 *
 * Promises and the need for each victim are judged only in fleets of one-GPU pods. For larger pods,
 * test_brute_force.c searches small fleets. */
#include "digest.h"
#include "scenario.h"
#include "unit.h"

#include <stdio.h>

#define USUAL_FLEETS 200
#define BATCHES 10

TEST_EACH(the_guarantees_hold_in_random_fleets, BATCHES)
{
    const char *chosen = getenv("RECLAIMD_SEEDS");
    char *rest = NULL;
    uint64_t first = chosen ? strtoull(chosen, &rest, 10) : 0;
    uint64_t last = !chosen ? USUAL_FLEETS - 1 : *rest ? strtoull(rest + 1, NULL, 10) : first;
    bool digests = *(getenv("RECLAIMD_DIGESTS") ?: "");
    struct referee_tally all = {0};
    int broken = 0;

    for (uint64_t seed = first + (uint64_t)round; seed <= last; seed += BATCHES) {
        struct referee referee = {.tally = all, .saboteur = digests ? digest_plan : NULL};

        scenario_play(seed, &referee, first == last);
        if (digests)
            printf("seed %lu: %016lx\n", seed, digest_take());
        if (referee.broken)
            printf("seed %lu: %s\n", seed, referee.how.text);
        fflush(stdout);
        broken += referee.broken != 0;
        all = referee.tally;
    }
    ck_assert_msg(!broken, "a guarantee was broken in %d fleets, which are listed above", broken);
    ck_assert(last - first < USUAL_FLEETS - 1 ||
              (all.promises > 10 && all.evictions > 10 && all.victims > 10 && all.restarts > 10 &&
               all.bills > 100 && all.requests && all.externals));
    ck_assert(last - first < USUAL_FLEETS - 1 || round % 2 == (int)(first % 2) ||
              (all.displaced && all.promoted));
    ck_assert(last - first < USUAL_FLEETS - 1 || (first + (uint64_t)round) % 5 >= 2 ||
              all.discounts);
}

static void drop(struct plan *plan, struct plan_write *write)
{
    *write = plan->writes.items[--plan->writes.count];
}

static void add(struct plan *plan, enum plan_action action, const struct fleet_object *object)
{
    ARENA_ADD(
        &plan->arena, &plan->writes,
        {.action = action, .object = object, .name = object->name, .hold.reason = "Recalled"});
}

static bool holds_for(const struct plan_write *write, const char *reason)
{
    return write->action == PLAN_HOLD && strcmp(write->hold.reason, reason) == 0;
}

static void admit_slow_loans(struct world *world __attribute__((unused)), struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (holds_for(write, "TooSlow") &&
            ((const struct fleet_workload *)write->object)->reserved_in)
            *write = (struct plan_write){
                .action = PLAN_ANSWER, .object = write->object, .name = write->name};
}

static void wait_for_checkpoints(struct world *world, struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (holds_for(write, "Recalled") &&
            world_job_named(world, write->name)->spec.conduct == WORLD_CORRUPTS)
            drop(plan, write);
}

static void trust_any_checkpoint(struct world *world, struct plan *plan)
{
    LIST_EACH(job, &world->jobs)
        if ((*job)->spec.conduct == WORLD_CORRUPTS && (*job)->admitted && (*job)->pods.count &&
            (*LIST_LAST(&(*job)->pods))->agent.answers && (*job)->recalls.count &&
            world_recall_of(*job)->phase == PHASE_WARNED)
            add(plan, PLAN_HOLD, fleet_find(world->fleet, FLEET_WORKLOAD, "work", (*job)->name));
}

static void never_withdraw_notice(struct world *world, struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (write->action == PLAN_RECLAIM_RECEIPT && write->recall->phase == PHASE_WITHDRAWN &&
            world_job_named(world, write->name)->admitted)
            drop(plan, write);
}

static void call_each_admission_a_start(struct world *world, struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (write->action == PLAN_START_RECEIPT && write->start->stage == STAGE_ADMITTED)
            ((struct start_receipt *)write->start)->actual_start = world->now;
}

static void keep_deadlines_in_memory(struct world *world __attribute__((unused)), struct plan *plan)
{
    LIST_EACH(write, &plan->writes)
        if (write->action == PLAN_TELL_POD && write->notice.id)
            write->notice.evict_at += SECOND_MS;
}

TEST_EACH(the_referee_catches_a_planner_that_breaks_a_guarantee, A_CRASH_CHANGES_NOTHING)
{
    static void (*const saboteurs[])(struct world *, struct plan *) = {
        admit_slow_loans,      wait_for_checkpoints,        trust_any_checkpoint,
        never_withdraw_notice, call_each_admission_a_start, keep_deadlines_in_memory};

    for (uint64_t seed = 0; seed < 100; seed++) {
        struct referee referee = {.saboteur = saboteurs[round]};

        scenario_play(seed, &referee, false);
        if ((int)referee.broken == round + 1)
            return;
    }
    ck_abort_msg("guarantee %d was broken in 100 fleets, and nobody noticed", round + 1);
}

/* As if each end had been noticed two seconds late. */
static void bill_until_noticed(struct world *world __attribute__((unused)), struct plan *plan)
{
    LIST_EACH(write, &plan->writes) {
        const struct receipt_run *run = write->action == PLAN_START_RECEIPT && !write->start->open
                                            ? LIST_LAST(&write->start->runs)
                                            : NULL;

        if (run && !run->per_hour && run->readings.count > 1)
            LIST_LAST(&run->readings)->unit_seconds += 2 * LIST_LAST(&run->readings)[-1].quantity;
    }
}

/* As if all its pods had run whenever any did. */
static void bill_the_whole_quota(struct world *world __attribute__((unused)), struct plan *plan)
{
    LIST_EACH(write, &plan->writes) {
        const struct receipt_run *run = write->action == PLAN_START_RECEIPT && !write->start->open
                                            ? LIST_LAST(&write->start->runs)
                                            : NULL;

        if (run && !run->per_hour && run->readings.count > 2)
            LIST_LAST(&run->readings)->unit_seconds =
                LIST_LAST(&run->readings)->seconds * run->usage.items->quantity;
    }
}

TEST_EACH(the_referee_catches_a_bill_that_is_not_what_ran, 2)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct referee referee = {.saboteur = round ? bill_the_whole_quota : bill_until_noticed};

        scenario_play(seed, &referee, false);
        if (referee.broken && strstr(referee.how.text, "is billed for"))
            return;
    }
    ck_abort_msg("bills were wrong in 100 fleets, and nobody noticed");
}

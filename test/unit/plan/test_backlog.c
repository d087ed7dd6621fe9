/* A plan that leaves out most of a backlog must be the plan that reads all of it. */
#include "base/hash.h"
#include "capacity/supply.h"
#include "stage.h"

static size_t left_out;

static struct fleet_scope *the_scope(void)
{
    return fleet_scope(world->fleet, world->queues[0].name);
}

static uint64_t writes_of(const struct plan *plan)
{
    uint64_t sum = 0;

    LIST_EACH(write, &plan->writes) {
        uint64_t hash = hash_number(hash_text(HASH_START, write->name), write->action);

        if (write->action == PLAN_HOLD)
            hash = hash_text(hash, write->hold.reason);
        if (write->action == PLAN_START_RECEIPT)
            hash = hash_number(hash_text(hash, write->start->reason),
                               (uint64_t)write->start->claimed_at);
        sum += hash_number(hash, write->urgency);
    }
    return sum;
}

static uint64_t all_notes(void)
{
    uint64_t hash = HASH_START;

    MAP_EACH(line, the_scope()->lines)
        LIST_EACH(work, &line->works) {
            const struct fleet_notes *notes = &(*work)->notes;

            hash =
                hash_number(hash_text(hash, notes->no_claim_reason), (uint64_t)notes->claim_since);
            hash = hash_number(hash, (uint64_t)notes->room_since);
        }
    return hash;
}

static void compare_with_whole(struct world *same __attribute__((unused)), struct plan *plan)
{
    CLEANUP(plan_report_clear) struct plan_report report = {0};
    CLEANUP(plan_clear) struct plan whole;
    uint64_t notes = all_notes();

    MAP_EACH(line, the_scope()->lines) {
        left_out += line->works.count > line->reach + 4;
        line->reach = line->works.count;
    }
    plan_cohort(world->fleet, the_scope(), world->now, &whole, &report);
    ck_assert_msg(writes_of(plan) == writes_of(&whole) && plan->wake_at == whole.wake_at &&
                      report.claims == world->report.claims,
                  "the plans differ after %ld ms", (long)(world->now - WORLD_EPOCH));
    ck_assert_msg(notes == all_notes(), "the notes differ after %ld ms",
                  (long)(world->now - WORLD_EPOCH));
}

static void submit_alike(int queue, const char *class_name)
{
    struct world_spec spec = {.queue = queue, .class_name = class_name, .gpus = 1};

    spec.pods = world_random(world, 1, 3);
    spec.optional_pods = !world->policy->displaces && world_chance(world, 10);
    spec.priority = world->policy->displaces ? world_random(world, 0, 2) : 0;
    for (int count = world_random(world, 1, 12); count > 0; count--) {
        spec.after = world_random(world, 0, 2) * S;
        spec.lasts = world_random(world, 3, 30) * S;
        world_submit(world, spec);
    }
}

TEST_EACH(leaving_out_the_backlog_changes_no_write_and_no_note, 20)
{
    static const char *const classes[] = {NULL, NULL, "fast", "slow"};

    stage_open((uint64_t)round);
    referee.saboteur = compare_with_whole;
    const bool ranked = round >= 12;
    const int queues[] = {tenant(6, HASTY), tenant(6, ranked ? TEAM : PATIENT),
                          tenant(0, BORROWER)};
    world->queues[queues[1]].strict_fifo = round % 3 == 0;
    ranked ? enforce_with_priority() : enforce();
    for (int burst = 0; burst < 10; burst++) {
        int queue = queues[world_random(world, 0, 2)];

        submit_alike(queue, classes[world_random(world, 0, 3)]);
        world_run(world, world_random(world, 1, 10) * S);
    }
    ck_assert_uint_gt(left_out, 0);
    stage_close();
}

STAGE_TEST(work_from_deep_in_a_backlog_is_promised_a_start_from_when_it_comes_to_fit)
{
    int owner = tenant(8, HASTY);
    struct world_job *last = NULL;

    enforce();
    struct world_job *first = SUBMIT(owner, 8);
    for (int i = 0; i < 8; i++)
        last = SUBMIT(owner, 1);
    world_run(world, 60 * S);
    ck_assert_uint_eq(the_scope()->lines->works.count, 8);
    ck_assert_uint_eq(the_scope()->lines->reach, 0);

    CLEANUP(supply_report_clear) struct supply_report supply;
    supply_measure(world->fleet, the_scope(), &(struct supply_query){.class_name = "hasty"},
                   world->now, &supply);
    ck_assert_uint_eq(supply.funnels.items[0].stages[STAGE_PENDING].workloads, 8);
    ck_assert_uint_eq(supply.funnels.items[0].stages[STAGE_PENDING].gaps.items[0].workloads, 8);

    instant_ms freed_at = world->now;
    world_finish(world, first);
    world_run(world, 10 * S);
    assert_at(last->start.claimed_at, freed_at);
    ck_assert_int_eq(last->start.verdict, VERDICT_KEPT);
}

/* A plan notes since when it has watched each job that it reads. */
static bool is_read_by_a_plan(struct fleet_work *work)
{
    CLEANUP(plan_clear) struct plan plan;

    work->notes.watched_since = TIME_UNSET;
    plan_cohort(world->fleet, the_scope(), world->now, &plan, &world->report);
    return work->notes.watched_since;
}

STAGE_TEST(work_that_waits_to_borrow_is_read_only_while_reclaimd_has_a_say_in_it)
{
    int owner = tenant(8, HASTY), borrower = tenant(0, BORROWER);

    enforce();
    SUBMIT(borrower, 8);
    world_run(world, 5 * S);
    struct world_job *waits = SUBMIT(borrower, 8);
    world_run(world, 5 * S);
    ck_assert(!is_read_by_a_plan(fleet_work(world->fleet, waits->uid)));

    SUBMIT(owner, 8);
    world_run(world, S);
    ck_assert(is_read_by_a_plan(fleet_work(world->fleet, waits->uid)));
}

STAGE_TEST(work_that_was_left_unread_is_a_claim_from_when_its_tenants_firm_work_ends)
{
    int owner = tenant(8, HASTY);

    enforce();
    struct world_job *first = SUBMIT(owner, 8);
    world_run(world, 5 * S);
    struct world_job *waits = SUBMIT(owner, 8);
    world_run(world, 60 * S);
    ck_assert(!is_read_by_a_plan(fleet_work(world->fleet, waits->uid)));

    instant_ms freed_at = world->now;
    world_finish(world, first);
    world_run(world, 10 * S);
    assert_at(waits->start.claimed_at, freed_at);
}

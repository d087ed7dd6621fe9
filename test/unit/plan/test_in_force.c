/* What goes on when nodes are out, a queue is set up wrongly, or a booking cannot be met. */
#include "fleet/feed.h"
#include "stage.h"

static void cordon(int node)
{
    world_cordon(world, node, true);
    referee_excuse(world);
}

STAGE_TEST(with_a_node_out_quick_loans_take_every_device_that_is_left_and_no_more)
{
    int owner = tenant(8, HASTY), borrower = tenant(0, BORROWER);
    world_add_nodes(world, 4, 2, 0, 0);
    enforce();
    cordon(3);
    struct world_job *first = SUBMIT(borrower, 4), *second = SUBMIT(borrower, 2),
                     *third = SUBMIT(borrower, 1);

    ck_assert_int_eq(world->report.exposures.count, 1);
    ck_assert(first->run_start && second->run_start);
    assert_held(third, "Exposure");
    world_delete(world, second);
    world_run(world, 2 * S);
    ck_assert(third->run_start);

    struct world_job *claim = SUBMIT(owner, 6);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(with_a_node_out_no_loan_is_admitted_that_would_still_be_there_when_owners_are_due)
{
    tenant(8, HASTY);
    int borrower = tenant(0, BORROWER);
    world_add_nodes(world, 4, 2, 0, 0);
    enforce();
    cordon(3);

    assert_held(SUBMIT(borrower, 1, .class_name = "slow"), "Exposure");
    assert_held(SUBMIT(borrower, 1, .class_name = "fresh"), "Exposure");
    ck_assert(SUBMIT(borrower, 1, .class_name = "slow", .limit = 5 * S)->run_start);
}

STAGE_TEST(with_a_node_out_no_loan_takes_the_devices_of_a_claim_that_waits)
{
    int owner = tenant(8, HASTY), borrower = tenant(0, BORROWER);
    world_add_nodes(world, 4, 2, 0, 0);
    enforce();
    cordon(3);
    SUBMIT(owner, 5);
    struct world_job *claim = world_submit(world, (struct world_spec){.queue = owner, .gpus = 1});

    claim->complaint = "Kueue is busy";
    world_run(world, S);
    assert_held(SUBMIT(borrower, 1), "Exposure");
}

STAGE_TEST(work_on_a_cordoned_node_keeps_no_other_device_from_being_lent)
{
    int owner = tenant(4, HASTY), borrower = tenant(0, BORROWER);
    world_add_nodes(world, 2, 2, 0, 0);
    enforce();
    SUBMIT(owner, 2);
    cordon(0);

    ck_assert(SUBMIT(borrower, 2)->run_start);
}

STAGE_TEST(with_a_node_out_a_booking_is_cleared_devices_and_not_just_quota)
{
    tenant(8, "classes: [patient], bookings: [{name: run, at: 2027-01-15T08:05:00Z, wait: 1m, "
              "resources: {nvidia.com/gpu: 2}}]");
    int borrower = tenant(0, BORROWER);
    world_add_nodes(world, 4, 2, 0, 0);
    enforce();
    cordon(3);
    struct world_job *older = SUBMIT(borrower, 4), *newer = SUBMIT(borrower, 2);

    world_run(world, 5 * MINUTE_MS);
    ck_assert_int_eq(phase_of(newer), PHASE_RELEASED);
    ck_assert_int_eq(world_recall_of(newer)->cause, CAUSE_BOOKING);
    ck_assert(!older->told_at);
    world_run(world, 2 * MINUTE_MS);
    ck_assert(newer->run_start);
}

static const struct {
    const char *keys, *flaw;
} impossible[] = {
    {"resources: {nvidia.com/gpu: 4}", "it is for 4 nvidia.com/gpu, and its queue owns 2"},
    {"flavor: l4, resources: {nvidia.com/gpu: 1}", "owns 0 of flavor l4"},
    {"flavor: a100, resources: {nvidia.com/gpu: 1}", "no flavor a100"},
    {"resources: {nvidia.com/gpu: 1, nvidia.com/gpus: 1}", "no quota of nvidia.com/gpus"},
};

STAGE_TEST_EACH(an_impossible_booking_is_named_and_costs_no_loan_its_run, COUNT_OF(impossible))
{
    tenant(2, arena_printf(&world->arena,
                           "classes: [plain], bookings: [{name: run, at: 2027-01-15T08:05:00Z, "
                           "wait: 1m, %s}]",
                           impossible[round].keys));
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 2, .grace = HOUR_MS);

    world_run(world, 5 * MINUTE_MS);
    ck_assert_int_eq(world->report.impossible_bookings.count, 1);
    assert_contains(world->report.impossible_bookings.items[0], impossible[round].flaw);
    world_run(world, 2 * MINUTE_MS);
    ck_assert(loan->run_start && !loan->recalls.count && !world->report.impossible_bookings.count);
}

static void take_check_off(int queue)
{
    world->queues[queue].ungated = true;
    world_touch(world, &world->queues[queue].stamp);
}

STAGE_TEST_EACH(a_queue_without_the_check_keeps_only_a_new_cohort_observed, 2)
{
    int owner = tenant(2, HASTY), borrower = tenant(0, BORROWER), careless = tenant(0, BORROWER);
    world->stays_enforced = round;
    enforce();
    SUBMIT(borrower, 2);

    take_check_off(careless);
    referee.fragments = !round; /* the referee takes the mode at its word */
    referee_crash(world, 0);
    struct world_job *claim = SUBMIT(owner, 2);
    world_run(world, MINUTE_MS);
    ck_assert(world->report.obstructed && world->report.problems.count == 1);
    ck_assert_int_eq(claim->start.verdict, round ? VERDICT_KEPT : VERDICT_MISSED);
}

static const struct {
    const char *keys, *class_name;
    duration_ms notice;
} unasked[] = {
    {"preexisting: {notice: 3s}\n", "slow", 3 * S},
    {"preexisting: {notice: 3s}\n", "plain", 3 * S},
    {"", "fast", 10 * S},
    {"", "plain", 0},
};

STAGE_TEST_EACH(a_loan_that_passed_no_gate_has_the_policys_notice_or_its_classs_or_none,
                COUNT_OF(unasked))
{
    int owner = tenant(2, HASTY), careless = tenant(0, "classes: [plain, fast, slow]");
    world->stays_enforced = true;
    world_set_policy(world,
                     arena_printf(&world->arena, "mode: enforce\n%s" CLASSES, unasked[round].keys));
    take_check_off(careless);
    struct world_job *loan = SUBMIT(careless, 2, .class_name = unasked[round].class_name);

    ck_assert_int_eq(loan->start.quota.decision, DECISION_UNGATED);
    ck_assert_int_eq(loan->start.runs.items->per_hour != NULL, round % 2 == 0);
    world->queues[careless].ungated = false; /* mending the queue does not vet what it let in */
    world_touch(world, &world->queues[careless].stamp);
    referee_crash(world, 0);
    struct world_job *claim = SUBMIT(owner, 2);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(world_recall_of(loan)->notice_ms, unasked[round].notice);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(a_loan_that_no_gate_would_stop_is_not_evicted_again_and_again)
{
    tenant(2, HASTY);
    int careless = tenant(0, BORROWER);
    world->stays_enforced = true;
    world_set_policy(world,
                     "mode: enforce\nonExposure: recall\npreexisting: {notice: 20s}\n" CLASSES);
    take_check_off(careless);
    struct world_job *loan = SUBMIT(careless, 2);

    world_run(world, 10 * MINUTE_MS);
    ck_assert_int_eq(loan->evictions, 1);
    assert_held(loan, "TooSlow");
}

static const struct plan_report *the_report(void *context, const char *cohort UNUSED)
{
    return context;
}

#define POLICY_DATA                                                                            \
    "data: {policy.yaml: '{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: c, " \
    "mode: enforce, classes: [{name: a}]}'}"

/* By round: not yet marked, marked, and paused as by detach. */
TEST_EACH(a_cohort_is_called_enforced_only_once_it_will_stay_so, 3)
{
    static const char *const marks[] = {"", ", reclaimd.io/enforced-at: '2027-01-15T07:00:00Z'",
                                        ", reclaimd.io/paused: detached"};
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    CLEANUP(plan_clear) struct plan plan = {0};
    AUTO_FREE char *yaml = mem_printf("metadata: {annotations: {reclaimd.io/cohort: c, "
                                      "reclaimd.io/source: policy%s}}\n" POLICY_DATA,
                                      marks[round]);
    const struct fleet_state *state = feed(fleet, FLEET_STATE, "ns/state", yaml);
    struct plan_report report = {.digest = state->digest, .enforcing = true};

    feed(fleet, FLEET_SOURCE, "ns/policy", POLICY_DATA);
    fleet_divide(fleet);
    plan_settings(fleet, the_report, &report, NOW, &plan);
    ck_assert_int_eq(plan.writes.count, 1);
    ck_assert_int_eq(plan.writes.items->action, round ? PLAN_VERDICT : PLAN_STAY_ENFORCED);
}

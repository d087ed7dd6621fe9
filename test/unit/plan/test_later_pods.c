/* A pod that running work needs after its start, when each node that is left has a small loan. */
#include "receipt/money.h"
#include "stage.h"

static struct world_job *firm, *cheap, *dear;
static int borrower;

static struct world_job *submit_small(const char *class_name)
{
    return SUBMIT(borrower, 1, .gpus = 1, .class_name = class_name);
}

/* The owner's job has the first node, and each loan one of the others. */
static void run_beside_two_loans(const char *terms)
{
    int owner = tenant(24, terms);

    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 3, 8, 0, 0);
    world->prefers = WORLD_EMPTIEST;
    referee.fragments = true;
    enforce();
    firm = SUBMIT(owner, 1, .gpus = 8);
    cheap = submit_small("fast");
    dear = submit_small("dear");
    world_run(world, MINUTE_MS);
    ck_assert(firm->run_start && cheap->run_start && dear->run_start);
}

static const struct world_pod *latest_pod(void)
{
    return firm->pods.items[firm->pods.count - 1];
}

static void lose_node(void)
{
    struct world_pod *pod = firm->pods.items[0];

    world->nodes.items[pod->node].dead = true;
    world_touch(world, &world->nodes.items[pod->node].stamp);
    referee_excuse(world);
    world_evict_pod(world, firm, pod, "DeletionByTaintManager");
}

/* Its job makes the next pod only once a new loan has taken a GPU of that node. */
static void end_pod(bool succeeded)
{
    firm->spec.refused_pods = 1;
    world_end_pod(world, firm, firm->pods.items[0], succeeded);
    firm->done = 0; /* there are more completions */
    ck_assert(submit_small("dear")->run_start);
    firm->spec.refused_pods = 0;
    world_touch(world, &firm->stamp);
}

static const struct receipt_later_promise *only_promise(void)
{
    ck_assert_int_eq(firm->start.later_pods.promises.count, 1);
    return firm->start.later_pods.promises.items;
}

static void assert_one_loan_made_way(void)
{
    int recalls = 0;

    LIST_EACH(job, &world->jobs)
        recalls += (int)(*job)->recalls.count;
    ck_assert_int_eq(recalls, 1);
    ck_assert_int_eq(world_recall_of(cheap)->cause, CAUSE_OWNER_RETURN);
    ck_assert(latest_pod()->started_at);
    ck_assert_str_eq(firm->start.reason, "Running");
}

STAGE_TEST_EACH(a_retry_a_next_completion_and_a_lost_node_each_recall_one_loan_in_time, 6)
{
    run_beside_two_loans(round < 3 ? HASTY : TEAM);
    instant_ms promised = firm->start.promised_start, started = firm->start.actual_start;

    round % 3 == 2 ? lose_node() : end_pod(round % 3);
    world_run(world, 2 * S);
    ck_assert_str_eq(firm->start.reason, "Recalling");
    ck_assert_ptr_nonnull(strstr(firm->start.message, "a later pod has no place"));

    world_run(world, MINUTE_MS);
    const struct world_pod *next = latest_pod();
    assert_one_loan_made_way();
    ck_assert_int_le(next->started_at, next->created_at + firm->class->promise.start_within);
    ck_assert(firm->start.promised_start == promised && firm->start.actual_start == started);
    ck_assert_int_eq(firm->start.verdict, VERDICT_KEPT);
    ck_assert(firm->start.later_pods.kept == 1 && !firm->start.later_pods.missed);
    ck_assert_int_eq(only_promise()->actual_start, time_whole_second(next->started_at));
}

/* A GPU costs 1 a second, and the job has the only node. */
static void run_alone(void)
{
    int owner = tenant(8, "classes: [paid]");

    world_add_nodes(world, 1, 8, 0, 0);
    world_set_policy(world, "mode: enforce\nclasses: [{name: paid, promise: {startWithin: 15s, "
                            "startAllowance: 5s, lateCreditPercent: 100}, " PRICED(3600) "}]");
    firm = SUBMIT(owner, 2, .gpus = 4);
    world_run(world, MINUTE_MS);
}

static void retry_behind_a_cordon(void)
{
    world_cordon(world, 0, true);
    referee_excuse(world);
    LIST_EACH(pod, &firm->pods)
        if ((*pod)->started_at && !(*pod)->gone) {
            world_end_pod(world, firm, *pod, false);
            break;
        }
}

STAGE_TEST_EACH(a_late_pod_is_credited_at_its_own_price_whether_or_not_its_job_waits, 3)
{
    run_alone();
    retry_behind_a_cordon();
    world_run(world, 30 * S);
    ck_assert_int_eq(only_promise()->verdict, VERDICT_MISSED);
    ck_assert_int_eq(only_promise()->failure.owner, OWNER_NODE);
    if (round == 1)
        referee_crash(world, 0);

    world_run(world, 85 * S);
    round == 2 ? world_delete(world, firm) : world_cordon(world, 0, false);
    world_run(world, MINUTE_MS);
    ck_assert_int_le(llabs(only_promise()->late_seconds - 100), 2);
    ck_assert(money_read(only_promise()->credit) == 4000000 * only_promise()->late_seconds);
    ck_assert(firm->start.later_pods.missed == 1 && firm->start.verdict == VERDICT_KEPT);
}

STAGE_TEST(a_pod_whose_job_ends_before_its_promise_misses_nothing)
{
    run_alone();
    retry_behind_a_cordon();
    world_run(world, 5 * S);
    world_delete(world, firm);
    world_run(world, MINUTE_MS);
    ck_assert(only_promise()->verdict == VERDICT_WITHDRAWN && !only_promise()->credit);
}

STAGE_TEST(a_receipt_counts_all_later_promises_and_lists_each_miss)
{
    run_alone();
    for (int i = 0; i < 55; i++) {
        retry_behind_a_cordon();
        world_run(world, i ? 5 * S : 30 * S);
        world_cordon(world, 0, false);
        world_run(world, 20 * S);
    }
    ck_assert(firm->start.later_pods.kept == 54 && firm->start.later_pods.missed == 1);
    ck_assert_int_eq(firm->start.later_pods.promises.count, 51);
    ck_assert_int_eq(firm->start.later_pods.promises.items->verdict, VERDICT_MISSED);
}

STAGE_TEST(a_pod_that_its_tenant_kept_back_is_promised_a_start_only_from_then)
{
    run_alone();
    firm->spec.obstacle = FLEET_NO_VOLUME;
    retry_behind_a_cordon();
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(firm->start.later_pods.promises.count, 0);

    firm->spec.obstacle = FLEET_NO_OBSTACLE;
    world_touch(world, &firm->pods.items[firm->pods.count - 1]->stamp);
    world_run(world, 5 * S);
    world_cordon(world, 0, false);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(only_promise()->verdict, VERDICT_KEPT);
}

STAGE_TEST(a_later_pod_passes_over_a_cheaper_loan_that_is_too_slow_for_its_promise)
{
    int owner = tenant(8, HASTY);

    tenant(8, PATIENT);
    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 2, 8, 0, 0);
    world->prefers = WORLD_EMPTIEST;
    referee.fragments = true;
    enforce();
    firm = SUBMIT(owner, 1, .gpus = 8);
    struct world_job *slow = submit_small("slow");

    ck_assert(slow->run_start);
    world_run(world, MINUTE_MS);
    end_pod(false);
    world_run(world, 15 * S);
    ck_assert(latest_pod()->started_at);
    ck_assert_int_eq(phase_of(slow), 0);
}

STAGE_TEST(a_later_pod_is_served_across_a_restart_and_without_a_promise)
{
    run_beside_two_loans(PLAIN);
    end_pod(false);
    world_run(world, 3 * S);
    referee_crash(world, 0);
    world_run(world, MINUTE_MS);
    assert_one_loan_made_way();
}

STAGE_TEST(a_pod_that_waits_for_its_own_predecessor_recalls_nobody)
{
    run_beside_two_loans(HASTY);
    world_delete_pod(world, firm->pods.items[0], 20 * S);
    firm->spec.refused_pods = -1; /* its job does not wait until the old pod is gone */
    world_run(world, 19 * S);
    ck_assert(latest_pod()->waited);
    firm->spec.refused_pods = 0;

    world_run(world, MINUTE_MS);
    ck_assert(latest_pod()->started_at);
    ck_assert(!cheap->recalls.count && !dear->recalls.count);
}

STAGE_TEST(the_later_pod_of_a_loan_recalls_nobody)
{
    int owner = tenant(16, PATIENT);

    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 2, 8, 0, 0);
    world->prefers = WORLD_EMPTIEST;
    enforce();
    firm = SUBMIT(borrower, 1, .gpus = 8);
    SUBMIT(owner, 1, .gpus = 1);
    end_pod(false);
    world_run(world, 2 * MINUTE_MS);
    ck_assert_str_eq(firm->start.reason, "Placing");
    LIST_EACH(job, &world->jobs)
        ck_assert(!(*job)->recalls.count);
}

static void drop_recalls(struct world *unused UNUSED, struct plan *plan)
{
    for (size_t i = plan->writes.count; i-- > 0;)
        if (plan->writes.items[i].action == PLAN_RECLAIM_RECEIPT)
            plan->writes.items[i] = plan->writes.items[--plan->writes.count];
}

STAGE_TEST(the_referee_catches_a_later_pod_that_is_left_waiting)
{
    run_beside_two_loans(HASTY);
    world->trouble = 1; /* or a restart would be found to plan otherwise */
    referee.saboteur = drop_recalls;
    end_pod(false);
    world_run(world, MINUTE_MS);
    ck_assert_ptr_nonnull(strstr(referee.how.text, "waits behind loans"));
    referee.broken = 0;
}

/* Where the gate sends work, under a scheduler that would spread it. */
#include "stage.h"

static int owner, other, borrower;

/* Two owners share the quota of `nodes` nodes of 8 GPUs. */
static void build(int nodes, int owner_gpus)
{
    owner = tenant(owner_gpus, PATIENT);
    other = tenant(8 * nodes - owner_gpus, PATIENT);
    borrower = tenant(0, BORROWER);
    world_add_nodes(world, nodes, 8, 0, 0);
    world->prefers = WORLD_EMPTIEST;
    world->steers = true;
    for (int i = 0; i < nodes; i++)
        world_label_node(world, i, "name", world->nodes.items[i].name);
    enforce();
}

static fleet_labels on_node(int node)
{
    fleet_labels selector = {0};

    ARENA_ADD(&world->arena, &selector, {"name", world->nodes.items[node].name});
    return selector;
}

static int node_of(const struct world_job *job)
{
    ck_assert_msg(job->run_start, "%s does not run", job->name);
    return job->pods.items[job->pods.count - 1]->node;
}

STAGE_TEST(loans_fill_the_tightest_gap_first)
{
    build(3, 24);
    SUBMIT(borrower, 1, .gpus = 4, .selector = on_node(1));
    SUBMIT(borrower, 1, .gpus = 6, .selector = on_node(2));

    ck_assert_int_eq(node_of(SUBMIT(borrower, 1, .gpus = 2)), 2);
    ck_assert_int_eq(node_of(SUBMIT(borrower, 1, .gpus = 2)), 1);
    ck_assert_int_eq(node_of(SUBMIT(borrower, 1, .gpus = 8)), 0);
}

STAGE_TEST_EACH(work_that_comes_together_is_not_given_the_same_room, 2)
{
    struct world_job *jobs[12];

    build(4, 32);
    world->slowness = round * 3 * S;
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = world_submit(world, (struct world_spec){.queue = i < 4 ? owner : borrower,
                                                          .gpus = 2,
                                                          .after = (duration_ms)i * 100});
    world_run(world, 30 * S);

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        ck_assert_uint_eq(jobs[i]->place.count, 1);
        ck_assert_str_eq(world->nodes.items[node_of(jobs[i])].name, jobs[i]->place.items->mark);
    }
}

STAGE_TEST(a_loan_with_no_place_is_not_admitted_and_blocks_no_loan_that_has_one)
{
    build(2, 16);
    struct world_job *first = SUBMIT(borrower, 1, .selector = on_node(0));
    SUBMIT(borrower, 1, .selector = on_node(1));

    struct world_job *large = SUBMIT(borrower, 1, .gpus = 8);
    assert_held(large, "NoPlace");
    ck_assert_uint_eq(large->pods.count, 0);
    ck_assert_int_eq(node_of(SUBMIT(borrower, 1, .gpus = 7, .selector = on_node(1))), 1);

    world_delete(world, first);
    world_run(world, 2 * S);
    ck_assert_int_eq(node_of(large), 0);
}

STAGE_TEST(a_loan_is_admitted_to_room_that_pods_are_leaving_but_only_one)
{
    build(2, 16);
    SUBMIT(borrower, 1, .selector = on_node(1));
    struct world_job *leaving = SUBMIT(borrower, 1, .gpus = 8, .grace = 9 * S);
    world_delete(world, leaving);

    struct world_job *next = SUBMIT(borrower, 1, .gpus = 6, .selector = on_node(0));
    struct world_job *third = SUBMIT(borrower, 1, .gpus = 6, .selector = on_node(0));
    ck_assert(next->admitted && !next->attempt);
    assert_held(third, "NoPlace");
    world_run(world, 9 * S);
    ck_assert_int_eq(node_of(next), 0);
}

STAGE_TEST(a_loan_is_admitted_where_an_autoscaler_could_add_its_node)
{
    owner = tenant(24, PLAIN);
    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 2, 8, 0, 0);
    world->steers = true;
    enforce();
    SUBMIT(borrower, 2, .gpus = 5);

    struct world_job *large = SUBMIT(borrower, 1, .gpus = 8);
    ck_assert(large->admitted && !large->run_start);
    world_add_nodes(world, 1, 8, 0, 0);
    world_run(world, S);
    ck_assert_int_eq(node_of(large), 2);
}

STAGE_TEST(a_loan_that_suits_no_node_is_left_to_the_scheduler)
{
    build(2, 16);
    ck_assert(SUBMIT(borrower, 1, .gpus = 16)->admitted);
}

STAGE_TEST(small_firm_jobs_share_a_node)
{
    build(4, 16);
    int first = node_of(SUBMIT(owner, 1));

    ck_assert_int_eq(node_of(SUBMIT(other, 1, .gpus = 2)), first);
    ck_assert_int_eq(node_of(SUBMIT(owner, 3)), first);
}

/* With 3 of its 24 GPUs in use, the owner could still ask for two whole nodes. */
STAGE_TEST(a_small_firm_job_recalls_a_loan_rather_than_open_a_node_that_could_be_asked_for)
{
    build(3, 24);
    int home = node_of(SUBMIT(owner, 1));
    struct world_job *loan = SUBMIT(borrower, 1, .gpus = 7);
    ck_assert_int_eq(node_of(loan), home);

    struct world_job *claim = SUBMIT(owner, 1, .gpus = 2);
    ck_assert(claim->reserved && !claim->admitted);
    ck_assert_str_eq(claim->start.reason, "Recalling");
    ck_assert(!claim->start.quota.decision);
    referee_crash(world, 0);
    world_run(world, 12 * S);

    ck_assert_int_eq(node_of(claim), home);
    ck_assert_int_eq(claim->attempt, 0);
    ck_assert_int_eq(loan->evictions, 1);

    struct world_job *large = SUBMIT(owner, 2, .gpus = 8);
    world_run(world, 15 * S);
    ck_assert(large->run_start);
}

/* Each owner has 7 GPUs left, so neither could ask for a node. */
STAGE_TEST(a_small_firm_job_opens_a_node_that_nobody_could_ask_for)
{
    build(2, 8);
    int home = node_of(SUBMIT(owner, 1));
    struct world_job *loan = SUBMIT(borrower, 1, .gpus = 7);

    ck_assert_int_ne(node_of(SUBMIT(other, 1)), home);
    ck_assert_uint_eq(loan->recalls.count, 0);
}

STAGE_TEST_EACH(a_small_firm_job_opens_a_node_if_it_cannot_join_in_time_or_be_steered, 3)
{
    build(3, 24);
    int home = node_of(SUBMIT(owner, 1));
    struct world_job *loan = SUBMIT(borrower, 1, .gpus = 7);

    loan->spared = round == 0;
    world->paused = round == 1 ? "by the operator" : NULL;
    world_touch(world, &loan->stamp);
    world_touch(world, &world->state_stamp);
    referee_excuse(world);
    ck_assert_int_ne(node_of(SUBMIT(owner, 1, .tolerates_all = round == 2)), home);
    ck_assert_uint_eq(loan->recalls.count, 0);
}

/* Half of the large claim's node comes free long before the small claim's place does. */
STAGE_TEST(a_cleared_place_is_kept_for_its_claim_and_the_claim_goes_there)
{
    build(2, 16);
    SUBMIT(owner, 1, .gpus = 4, .selector = on_node(0));
    struct world_job *loans[] = {
        SUBMIT(borrower, 1, .gpus = 4, .selector = on_node(0), .grace = 8 * S),
        SUBMIT(borrower, 1, .gpus = 4, .selector = on_node(1)),
        SUBMIT(borrower, 1, .gpus = 4, .selector = on_node(1), .grace = 8 * S)};

    struct world_job *small = SUBMIT(owner, 1, .gpus = 4), *large = SUBMIT(owner, 1, .gpus = 8);
    world_run(world, 25 * S);

    ck_assert_int_eq(node_of(small), 0);
    ck_assert_int_eq(node_of(large), 1);
    for (size_t i = 0; i < COUNT_OF(loans); i++)
        ck_assert_uint_eq(loans[i]->recalls.count, 1);
}

/* The earlier claim has its answer, and its pod has not been made yet. */
STAGE_TEST(a_claim_with_no_place_is_held_while_an_earlier_one_is_on_its_way_to_its_node)
{
    build(2, 16);
    struct world_job *firm = SUBMIT(owner, 1, .gpus = 4, .selector = on_node(1));
    struct world_job *earlier = SUBMIT(owner, 1, .gpus = 6, .refused_pods = 1);
    ck_assert(firm->run_start && earlier->admitted && earlier->place.count);

    struct world_job *later = SUBMIT(owner, 1, .gpus = 5);
    assert_held(later, "OwnerWaiting");
    ck_assert_uint_eq(later->pods.count, 0);
}

STAGE_TEST(a_claim_with_room_of_its_own_does_not_wait_for_an_earlier_one)
{
    build(2, 16);
    SUBMIT(owner, 1, .gpus = 4, .selector = on_node(0));
    SUBMIT(borrower, 1, .gpus = 2, .selector = on_node(1));
    struct world_job *large = SUBMIT(owner, 1, .gpus = 8);

    ck_assert_int_eq(node_of(SUBMIT(owner, 1, .gpus = 2)), 0);
    world_run(world, 12 * S);
    ck_assert_int_eq(node_of(large), 1);
}

STAGE_TEST(with_reclaimd_down_a_pod_is_replaced_on_another_node)
{
    build(2, 16);
    struct world_job *job = SUBMIT(owner, 1, .gpus = 2);
    int first = node_of(job);

    world_cordon(world, first, true);
    world_end_pod(world, job, job->pods.items[0], false);
    referee_crash(world, 5 * S);
    ck_assert_int_eq(node_of(job), !first);
}

STAGE_TEST(work_whose_nodes_kueue_has_picked_is_not_steered)
{
    world->assigns_nodes = true;
    build(2, 16);

    struct world_job *job = SUBMIT(owner, 1);
    ck_assert(job->run_start && !job->place.count && !world->report.steered.count);
}

/* Two racks of two nodes. The cheaper loans are in the rack that has no firm work. */
STAGE_TEST(a_claim_that_needs_victims_takes_them_in_the_rack_that_has_firm_work)
{
    owner = tenant(32, "classes: [racked, patient]");
    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 2, 8, 0, 0);
    world_add_nodes(world, 2, 8, 0, 1);
    world->racks = world->assigns_nodes = world->steers = referee.fragments = true;
    world_set_policy(world, "mode: enforce\n" CLASSES "\n- {name: racked, topology: rack, "
                            "promise: {startWithin: 35s, startAllowance: 5s}}");
    SUBMIT(owner, 1, .gpus = 8, .one_rack = true);
    struct world_job *beside = SUBMIT(borrower, 1, .gpus = 8, .class_name = "dear");
    SUBMIT(borrower, 1, .gpus = 8);
    SUBMIT(borrower, 1, .gpus = 8);

    struct world_job *claim = SUBMIT(owner, 1, .gpus = 8, .one_rack = true);
    world_run(world, 15 * S);
    ck_assert_int_eq(beside->evictions, 1);
    ck_assert_int_eq(world->nodes.items[node_of(claim)].rack, 0);
}

STAGE_TEST(the_last_pod_of_a_gang_gets_room_in_its_rack_though_another_is_idle)
{
    owner = tenant(40, "classes: [patient]");
    borrower = tenant(0, BORROWER);
    world_add_nodes(world, 3, 8, 0, 0);
    world->racks = referee.fragments = true;
    world_set_policy(world, "mode: enforce\n" CLASSES);
    struct world_job *loan = SUBMIT(borrower, 1, .gpus = 8);
    struct world_job *gang = SUBMIT(owner, 2, .gpus = 8, .one_rack = true, .refused_pods = 1);

    world_add_nodes(world, 2, 8, 0, 1);
    struct world_node *spare = &world->nodes.items[3 - node_of(loan) - gang->pods.items[0]->node];
    spare->cordoned = true;
    world_touch(world, &spare->stamp);
    gang->spec.refused_pods = 0;
    world_run(world, 25 * S);
    ck_assert_int_eq(loan->evictions, 1);
    ck_assert(gang->run_start);
}

static void drop_writes(struct plan *plan, bool (*drops)(const struct plan_write *write))
{
    size_t kept = 0;

    LIST_EACH(write, &plan->writes)
        if (!drops(write))
            plan->writes.items[kept++] = *write;
    plan->writes.count = kept;
}

static bool begins_a_recall(const struct plan_write *write)
{
    return write->action == PLAN_RECLAIM_RECEIPT;
}

static bool withdraws(const struct plan_write *write)
{
    return begins_a_recall(write) && write->recall->phase == PHASE_WITHDRAWN;
}

static void clear_no_node(struct world *ignored UNUSED, struct plan *plan)
{
    drop_writes(plan, begins_a_recall);
}

static void spare_nobody(struct world *ignored UNUSED, struct plan *plan)
{
    drop_writes(plan, withdraws);
}

/* There is quota to spare, so only the nodes can show either fault. */
STAGE_TEST_EACH(the_referee_catches_a_node_that_is_not_cleared_or_is_cleared_in_vain, 2)
{
    build(2, 16);
    struct world_job *loans[] = {SUBMIT(borrower, 1, .selector = on_node(0)),
                                 SUBMIT(borrower, 1, .selector = on_node(1))};

    referee.saboteur = round ? spare_nobody : clear_no_node;
    SUBMIT(owner, 1, .gpus = 8);
    if (round)
        world_delete(world, loans[loans[0]->recalls.count]);
    world_run(world, 40 * S);
    ck_assert_int_eq(referee.broken, round ? NO_NEEDLESS_HARM : LENDS_ONLY_WHAT_CAN_COME_BACK);
    referee.broken = 0;
}

#include "capacity/supply.h"
#include "stage.h"

static struct supply_report report;

static const struct supply_row *measure(struct supply_query query)
{
    supply_report_clear(&report);
    query.flavor = world_flavors[0];
    supply_measure(world->fleet, fleet_scope(world->fleet, world->queues[0].name), &query,
                   world->now, &report);
    return report.rows.items;
}

#define SHAPE(pods, units) .shapes = {&(struct supply_shape){pods, units}, 1}
#define ROW(class, ...) measure((struct supply_query){.class_name = (class), __VA_ARGS__})
#define STARTS(class, ...) (*ROW(class, __VA_ARGS__)->starts.items)

#define assert_starts(starts, jobs, why, later)        \
    do {                                               \
        struct supply_starts starts_ = (starts);       \
        ck_assert_int_eq(starts_.now, jobs);           \
        ck_assert_str_eq(starts_.limit, why);          \
        ck_assert_int_eq(starts_.after_recall, later); \
    } while (0)

STAGE_TEST(owners_that_share_a_class_add_up_and_borrowers_do_not)
{
    tenant(8, HASTY);
    tenant(6, HASTY);
    enforce();
    world_run(world, S);

    assert_starts(STARTS("hasty", SHAPE(1, 4)), 3, "Quota", 3);
    ck_assert(ROW("hasty")->within_quota == 14 * QUANTITY_UNIT);
    assert_starts(STARTS("fast", SHAPE(1, 1)), 14, "Quota", 14);

    const struct supply_row *each = ROW("fast", SHAPE(1, 1), .by_tenant = true);
    ck_assert_uint_eq(report.rows.count, 2);
    ck_assert_int_eq(each[0].starts.items->now, 14);
    ck_assert_int_eq(each[1].starts.items->now, 14);
}

STAGE_TEST(a_slow_class_gets_only_the_quota_of_owners_who_can_wait)
{
    tenant(8, "classes: [hasty]");
    tenant(5, "classes: [patient]");
    tenant(0, BORROWER);
    enforce();
    world_run(world, S);

    assert_starts(STARTS("slow", SHAPE(1, 1)), 5, "TooSlow", 5);
    assert_starts(STARTS("fast", SHAPE(1, 1)), 13, "Quota", 13);
    assert_starts(STARTS("fast", SHAPE(1, 1), .grace = S), 5, "TooSlow", 5);
}

STAGE_TEST(lent_quota_can_be_had_once_the_slowest_loan_that_is_in_time_has_left)
{
    tenant(8, "classes: [patient]");
    int borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 2, .class_name = "fast");
    SUBMIT(borrower, 3, .class_name = "slow");

    struct supply_starts starts = STARTS("patient", SHAPE(1, 1));
    assert_starts(starts, 3, "Lent", 8);
    ck_assert_int_eq(starts.within_promise, 8);
    ck_assert_int_eq(starts.by, world->now + 30 * S + 5 * S);
}

STAGE_TEST(what_comes_back_too_late_for_the_promise_is_told_apart)
{
    int owner = tenant(8, "classes: [patient]"), borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 2, .class_name = "fast");
    SUBMIT(borrower, 6, .class_name = "slow");
    world->queues[owner].terms = "classes: [hasty]";
    enforce();
    referee_excuse(world);
    world_run(world, S);

    struct supply_starts starts = STARTS("hasty", SHAPE(1, 1));
    assert_starts(starts, 0, "Lent", 8);
    ck_assert_int_eq(starts.within_promise, 2);
    ck_assert_int_eq(starts.by, world->now + 30 * S + 5 * S);
}

STAGE_TEST(a_waiting_claim_comes_first_and_is_in_the_funnel)
{
    int owner = tenant(8, HASTY), borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 6);
    SUBMIT(owner, 5);

    assert_starts(STARTS("hasty", SHAPE(1, 1)), 0, "Lent", 3);
    const struct supply_stage *pending = &report.funnels.items->stages[STAGE_PENDING];
    ck_assert_uint_eq(pending->workloads, 1);
    ck_assert_str_eq(pending->gaps.items->reason, "Recalling");
    ck_assert_int_eq(pending->gaps.items->owner, OWNER_RECLAIM);
    ck_assert(report.quotas.items->borrowed == 6 * QUANTITY_UNIT && !report.quotas.items->owned);
}

STAGE_TEST(a_pause_stops_loans_and_recalls_but_not_owned_work)
{
    tenant(8, "classes: [hasty]");
    int borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 6);
    world->paused = "by the operator";
    world_touch(world, &world->state_stamp);
    world_run(world, S);

    assert_starts(STARTS("hasty", SHAPE(1, 1)), 2, "Lent", 2);
    assert_starts(STARTS("fast", SHAPE(1, 1)), 0, "Paused", 0);
}

/* Nothing is recalled during a pause, so the gate does not keep owned work waiting for that. */
STAGE_TEST(during_a_pause_it_counts_the_owned_work_that_the_gate_admits)
{
    tenant(8, "classes: [hasty]");
    int yielder = tenant(4, "classes: [slow]");
    world_add_nodes(world, 1, 6, 0, 0);
    enforce();
    referee_excuse(world);
    world->paused = "by the operator";
    world_touch(world, &world->state_stamp);
    world_run(world, S);

    int64_t said = STARTS("slow", SHAPE(1, 4)).now;
    ck_assert(SUBMIT(yielder, 1, .gpus = 4)->admitted);
    ck_assert_int_eq(said, 1);
}

STAGE_TEST(with_no_controller_nothing_starts_in_a_gated_queue)
{
    tenant(8, HASTY);
    enforce();
    world_run(world, S);

    assert_starts(STARTS("hasty", SHAPE(1, 1), .unattended = true), 0, "NoController", 0);
}

STAGE_TEST(an_observed_cohort_starts_whatever_kueue_has_room_for)
{
    tenant(8, "classes: [hasty]");
    tenant(0, BORROWER);
    world_set_policy(world, CLASSES);
    world_run(world, S);

    assert_starts(STARTS("slow", SHAPE(1, 1)), 8, "Quota", 8);
}

STAGE_TEST(a_class_with_a_topology_counts_whole_domains_and_slow_loans_leave_it_one)
{
    world->racks = true;
    tenant(16, "classes: [racked]");
    tenant(32, "classes: [plain]");
    tenant(0, "classes: [slow]");
    for (int rack = 0; rack < 2; rack++)
        world_add_nodes(world, 3, 8, 0, rack);
    world_set_policy(world, "mode: enforce\n" CLASSES "\n"
                            "- {name: racked, topology: rack, promise: {startWithin: 15s}}");
    world_run(world, S);

    assert_starts(STARTS("plain", SHAPE(4, 8)), 1, "Quota", 1);
    assert_starts(STARTS("racked", SHAPE(4, 4)), 1, "Quota", 1);
    assert_starts(STARTS("plain", SHAPE(1, 5)), 6, "Quota", 6);
    /* Quota alone would let a slow class have 32, and so would the nodes if no rack were kept. */
    assert_starts(STARTS("slow", SHAPE(1, 5)), 4, "NoDomainLeft", 4);
}

STAGE_TEST(the_limit_tells_scattered_gpus_from_the_wrong_racks)
{
    world->racks = true;
    tenant(24, "classes: [racked]");
    for (int rack = 0; rack < 3; rack++)
        world_add_nodes(world, 1, 8, 0, rack);
    world_set_policy(world, "mode: enforce\nclasses: [{name: racked, topology: rack}]");
    world_run(world, S);

    assert_starts(STARTS("racked", SHAPE(2, 8)), 0, "Topology", 0);
    assert_starts(STARTS("racked", SHAPE(1, 5)), 3, "Fragmented", 3);
}

STAGE_TEST(asking_changes_no_answer_and_no_plan)
{
    int owner = tenant(8, HASTY), borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 6);
    SUBMIT(owner, 2);
    uint64_t writes = world->writes;
    struct supply_shape twice[] = {{1, 1}, {1, 1}};

    measure((struct supply_query){.shapes = {twice, 2}});
    LIST_EACH(row, &report.rows) {
        ck_assert_int_eq(row->starts.items[0].now, row->starts.items[1].now);
        ck_assert_int_eq(row->starts.items[0].after_recall, row->starts.items[1].after_recall);
    }
    world_touch(world, &loan->stamp);
    world_run(world, MINUTE_MS);
    ck_assert_uint_eq(world->writes, writes);
}

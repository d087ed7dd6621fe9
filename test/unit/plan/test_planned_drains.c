/* `drain --at`: who is recalled when, to whom the node is lent meanwhile, and its cordon. */
#include "fed_nodes.h"
#include "plan/nodes/pod_requests.h"

#define DRAIN(more) FLEET_PLANNED_DRAIN ": '{\"at\": \"2027-01-15T09:00:00Z\"" more "}'"
#define AT (NOW + HOUR_MS)

/* A loan has 10 s of notice, and 30 s of grace. */
TEST_EACH(a_loan_gets_its_notice_as_late_as_lets_it_be_gone_in_time, 2)
{
    duration_ms lead = 30 * SECOND_MS + (round ? 5 * MINUTE_MS : 10 * SECOND_MS);

    open_fleet();
    lend_on_each_node();
    feed_node(2, round ? DRAIN(", \"notice\": \"5m\"") : DRAIN(""), false);
    now = AT - lead - 10 * SECOND_MS;
    ck_assert_str_eq(victims(), "");
    ck_assert_int_lt(plan.wake_at, AT - lead);

    now = AT - lead - SECOND_MS;
    ck_assert_str_eq(victims(), "2");
    feed_node(2, "", false);
    ck_assert_str_eq(victims(), "");
}

TEST_EACH(firm_work_is_recalled_only_if_the_plan_has_a_notice, 2)
{
    open_fleet();
    claim("w", 1, 8, "", true);
    feed(fleet, FLEET_POD, "ns/w-0",
         "metadata: {creationTimestamp: '2027-01-15T07:59:55Z', annotations: {" FLEET_WORKLOAD_NAME
         ": w}}\nspec: {nodeName: n0}");
    feed_node(0, round ? DRAIN(", \"notice\": \"1m\"") : DRAIN(""), false);
    now = AT - MINUTE_MS;
    ck_assert_str_eq(victims(), round ? "w" : "");
}

TEST(a_plan_that_cannot_be_read_is_none)
{
    open_fleet();
    lend_on_each_node();
    feed_node(0, FLEET_PLANNED_DRAIN ": soon", false);
    feed_node(1, DRAIN(", \"notice\": \"long\""), false);
    now = AT;
    ck_assert_str_eq(victims(), "");
}

/* The node that the only waiting job would get, or -1. */
static int place(void)
{
    fleet_divide(fleet);
    plan_clear(&plan);

    const struct cohort *cohort = plan_assess(fleet, fleet_scope(fleet, "c"), now, &plan, &report);
    struct node_map *map = node_map_new(cohort, &cohort->jobs, false);
    pod_requests requests = pod_requests_of(map, cohort->jobs.items[0]);
    if (node_map_place(map, &requests))
        LIST_EACH(space, &map->all)
            if (space->taken)
                return space->node->object.name[1] - '0';
    return -1;
}

TEST(the_node_is_lent_only_to_work_that_can_leave_by_then)
{
    open_cohort(YIELDS, "");
    fleet_remove(fleet, FLEET_NODE, NULL, "n", NULL);
    feed_node(0, DRAIN(""), false);
    claim("w", 1, 8, "", false);

    now = AT - 2 * MINUTE_MS;
    ck_assert_int_eq(place(), 0);
    now = AT - MINUTE_MS;
    ck_assert_int_eq(place(), -1);
}

TEST(firm_work_goes_there_only_as_a_last_resort)
{
    open_fleet();
    feed(fleet, FLEET_CHECKS, "checks",
         "data: {checks.json: '{\"steering\": {\"enabled\": true}}'}");
    claim("w", 1, 8, "", false);
    for (int i = 0; i < 4; i++) {
        feed_node(i, DRAIN(""), false);
        ck_assert_int_eq(place(), (i + 1) % 4);
    }
}

static const struct {
    const char *annotation;
    bool cordoned;
    duration_ms after;
    int action;
} steps[] = {
    {DRAIN(""), false, -1, -1},
    {DRAIN(""), false, 0, PLAN_BEGIN_DRAIN},
    {DRAIN(""), true, 0, PLAN_BEGIN_DRAIN},
    {DRAIN(", \"begun\": true"), true, 24 * HOUR_MS, -1},
    {DRAIN(", \"begun\": true"), false, MINUTE_MS, PLAN_END_DRAIN},
    {DRAIN(""), false, 2 * HOUR_MS, PLAN_END_DRAIN},
};

TEST_EACH(the_node_is_cordoned_on_time_and_an_uncordon_ends_the_plan, COUNT_OF(steps))
{
    open_fleet();
    feed_node(0, steps[round].annotation, steps[round].cordoned);
    plan = (struct plan){.wake_at = TIME_NEVER};
    plan_drains(fleet, AT + steps[round].after, &plan);

    ck_assert_int_eq(plan.writes.count ? (int)plan.writes.items->action : -1, steps[round].action);
    ck_assert_int_eq(plan.wake_at, steps[round].after < 0 ? AT : TIME_NEVER);
}

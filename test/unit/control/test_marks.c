/* What steering and the gate's check of pod priority read from objects, and write to them. */
#include "base/json.h"
#include "control/encode.h"
#include "fleet/marks.h"
#include "plan/fed_cohort.h"

#define NODE_STATUS \
    "status: {allocatable: {" GPU ": 20, pods: 99}, conditions: [" TRUE_SINCE("Ready") "]}"
#define MARK(value) "{key: " FLEET_MARK ", effect: PreferNoSchedule, value: " value "}"
#define LONG_NAME "a-node-whose-name-is-longer-than-a-taints-value.in.some.zone.example.internal"

static void open_steered(void)
{
    open_cohort(PROMISES ", " YIELDS, "");
    feed(fleet, FLEET_CHECKS, "checks",
         "data: {checks.json: '{\"steering\": {\"enabled\": true}}'}");
}

static void close_cohort(void)
{
    plan_clear(&plan);
    plan_report_clear(&report);
    fleet_free(fleet);
}

static const struct plan_report *the_report(void *context UNUSED, const char *cohort)
{
    return text_equal(cohort, "c") ? &report : NULL;
}

/* The last operation of the one write that marks or unmarks a node; "" if there is none. */
static char *next_marking(void)
{
    struct kube_request request;

    replan();
    plan_clear(&plan);
    plan_marks(fleet, the_report, NULL, &plan);
    ck_assert_uint_le(plan.writes.count, 1);
    if (!plan.writes.count)
        return mem_strdup("");
    ck_assert(control_encode(plan.writes.items, now, &request));

    json_auto_t *patch = (json_t *)request.body;
    return json_dumps(json_array_get(patch, json_array_size(patch) - 1), JSON_COMPACT);
}

static void assert_marking(const char *part)
{
    AUTO_FREE char *text = next_marking();

    ck_assert_msg(*part ? strstr(text, part) != NULL : !*text, "it would write: %s", text);
}

TEST(a_node_with_devices_is_marked_once_and_unmarked_when_steering_ends)
{
    open_steered();
    feed(fleet, FLEET_NODE, "no-gpus", "status: {allocatable: {cpu: 4}}");
    assert_marking("\"value\":\"n\",\"effect\":\"PreferNoSchedule\"");

    feed(fleet, FLEET_NODE, "n", "spec: {taints: [{key: k}, " MARK("copied") "]}\n" NODE_STATUS);
    assert_marking("\"op\":\"remove\",\"path\":\"/spec/taints/1\"");
    feed(fleet, FLEET_NODE, "n", "spec: {taints: [" MARK("'n'") "]}\n" NODE_STATUS);
    assert_marking("");
    feed(fleet, FLEET_NODE, "n", "spec: {taints: [" MARK("'n'") "]}");
    assert_marking("");

    feed(fleet, FLEET_CHECKS, "checks", "data: {checks.json: '{}'}");
    assert_marking("\"op\":\"remove\"");
    close_cohort();
}

TEST(a_node_with_a_long_name_has_a_mark_that_fits_and_leads_back_to_it)
{
    open_steered();
    const struct fleet_node *node = feed(fleet, FLEET_NODE, LONG_NAME, NODE_STATUS),
                            *twin = feed(fleet, FLEET_NODE, LONG_NAME "2", NODE_STATUS);

    ck_assert_uint_le(strlen(node->mark), 63);
    ck_assert_ptr_eq(fleet_host_marked(fleet, node->mark)->node, node);
    ck_assert_ptr_eq(fleet_host_marked(fleet, twin->mark)->node, twin);
    close_cohort();
}

/* With 4 GPUs it is firm, and with more a loan. */
static struct fleet_workload *reserve(const char *key, int gpus, const char *pod, const char *check)
{
    AUTO_FREE char *text = mem_printf(
        "metadata: {creationTimestamp: " LONG_AGO "}\n"
        "spec: {queueName: q, podSets: [{name: main, count: 1, template: {spec: {%s containers: "
        "[{resources: {limits: {" GPU ": %d}}}]}}}]}\n"
        "status: {admissionChecks: [{name: reclaimd, %s}], admission: {clusterQueue: q, "
        "podSetAssignments: [{name: main, count: 1, flavors: {" GPU ": f}, resourceUsage: {" GPU
        ": %d}}]}}",
        pod, gpus, check, gpus);

    return feed(fleet, FLEET_WORKLOAD, key, text);
}

TEST(an_answer_names_the_workload_and_the_place_and_is_read_back)
{
    struct kube_request request;

    open_steered();
    feed(fleet, FLEET_NODE, "n", "spec: {taints: [" MARK("'n'") "]}\n" NODE_STATUS);
    reserve("ns/job", 4, "", "state: Pending");
    keep_receipts();
    ck_assert(control_encode(planned(PLAN_ANSWER), now, &request));

    json_auto_t *body = (json_t *)request.body;
    const json_t *check = json_array_get(jsonx_at(body, "status.admissionChecks"), 0);
    AUTO_FREE char *updates = json_dumps(jsonx_at(check, "podSetUpdates"), 0);
    AUTO_FREE char *answered = mem_printf("state: Ready, podSetUpdates: %s", updates);
    ck_assert(strstr(updates, FLEET_WORKLOAD_NAME));

    const fleet_place *place = &reserve("ns/job", 4, "", answered)->place;
    ck_assert_uint_eq(place->count, 1);
    ck_assert_str_eq(place->items->pod_set, "main");
    ck_assert_str_eq(place->items->mark, "n");
    close_cohort();
}

static const struct {
    const char *firm, *loan, *standard;
    bool held;
} priorities[] = {
    {"", "priorityClassName: high,", "", true},
    {"priorityClassName: low,", "", "", true},
    {"", "priorityClassName: polite,", "", false},
    {"priorityClassName: high,", "priorityClassName: high,", "", false},
    {"", "priorityClassName: low,", "", false},
    {"", "priorityClassName: high,", "globalDefault: true", false},
    {"priorityClassName: high,", "", "globalDefault: true", true},
};

TEST_EACH(a_loan_whose_pods_could_preempt_firm_work_is_held, COUNT_OF(priorities))
{
    AUTO_FREE char *top = mem_printf("value: 2000\n%s", priorities[round].standard);

    open_steered();
    feed(fleet, FLEET_PRIORITY_CLASS, "top", top);
    feed(fleet, FLEET_PRIORITY_CLASS, "high", "value: 1000");
    feed(fleet, FLEET_PRIORITY_CLASS, "polite", "value: 1000\npreemptionPolicy: Never");
    feed(fleet, FLEET_PRIORITY_CLASS, "low", "value: -1");
    reserve("ns/firm", 4, priorities[round].firm, "state: Pending");
    reserve("ns/loan", 8, priorities[round].loan, "state: Pending");
    replan();

    const struct plan_write *hold = planned(PLAN_HOLD);
    ck_assert_pstr_eq(hold ? hold->hold.reason : NULL,
                      priorities[round].held ? "WouldPreempt" : NULL);
    close_cohort();
}

/* What Kueue asks of a workload, from the objects as it writes them. */
#include "base/text.h"
#include "fleet/feed.h"
#include "plan/assess.h"
#include "plan/nodes/pod_requests.h"
#include "plan/receipts/slices.h"

#define GPU "nvidia.com/gpu"
#define QUOTA(flavor, gpus) \
    "{name: " flavor ", resources: [{name: " GPU ", nominalQuota: " #gpus "}]}"
#define ASKING(limits) "containers: [{resources: {limits: {" limits "}}}]"
#define ONE_POD(pod) "count: 1, template: {spec: {" pod "}}"
#define WITH_CPU ONE_POD(ASKING(GPU ": 8, cpu: 2"))
#define REFUSED(why)                                                                             \
    "conditions: [{type: QuotaReserved, status: 'False', message: \"couldn't assign flavors to " \
    "pod set main: " why "\"}]"
#define FIGURE "resourceRequests: [{name: main, resources: {" GPU ": 8, cpu: 2}}], "
#define LENT(flavor) "insufficient unused quota for " GPU " in flavor " flavor ", 8 more needed"

static struct fleet *fleet;
static struct plan plan;
static struct plan_report report;
static const struct cohort *cohort;

static void feed_queue(const char *flavors)
{
    AUTO_FREE char *queue = mem_printf(
        "spec: {cohortName: c, namespaceSelector: {}, resourceGroups: [{flavors: [%s]}], "
        "admissionChecksStrategy: {admissionChecks: [{name: reclaimd}]}}\n"
        "status: {conditions: [{type: Active, status: 'True'}]}",
        flavors);

    feed(fleet, FLEET_QUEUE, "q", queue);
}

static void open_queue(const char *flavors)
{
    fleet = fleet_new();
    feed(fleet, FLEET_STATE, "state",
         "metadata: {annotations: {reclaimd.io/cohort: c}}\n"
         "data: {policy.yaml: '{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: c, "
         "mode: enforce, defaultClass: r, classes: [{name: r, promise: {startWithin: 1m}}]}'}");
    feed_queue(flavors);
    feed(fleet, FLEET_LOCAL_QUEUE, "ns/q", "spec: {clusterQueue: q}");
    feed(fleet, FLEET_FLAVOR, "a", "spec: {nodeLabels: {pool: a}}");
    feed(fleet, FLEET_FLAVOR, "b", "spec: {nodeLabels: {model: b}}");
}

static void add_node(const char *name, const char *labels)
{
    AUTO_FREE char *yaml = mem_printf(
        "metadata: {labels: {pool: a, kubernetes.io/hostname: %s, %s}}\nstatus: {allocatable: {" GPU
        ": 8, pods: 99}, conditions: [{type: Ready, status: 'True'}]}",
        name, labels);

    feed(fleet, FLEET_NODE, name, yaml);
}

/* Returns it as a new plan sees it. */
static const struct job *submit(const char *name, const char *set, const char *status)
{
    AUTO_FREE char *yaml =
        mem_printf("spec: {queueName: q, podSets: [{name: main, %s}]}\nstatus: {%s}", set, status);
    const struct fleet_workload *workload = feed(fleet, FLEET_WORKLOAD, name, yaml);

    fleet_divide(fleet);
    plan_clear(&plan);
    MAP_EACH(line, fleet_scope(fleet, "c")->lines)
        line->reach = line->works.count;
    cohort = plan_assess(fleet, fleet_scope(fleet, "c"), NOW, &plan, &report);
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->workload == workload)
            return *job;
    ck_abort();
    return NULL;
}

static const struct {
    const char *resources, *verdict; /* of Kueue's configuration, and on a workload like it */
    bool is_claim;
} undeclared[] = {
    {"quotaCheckStrategy: IgnoreUndeclared", FIGURE REFUSED(LENT("a")), true},
    {"quotaCheckStrategy: IgnoreUndeclared", "", true},
    {"excludeResourcePrefixes: [cpu]", "", true},
    {"transformations: [{input: cpu, strategy: Replace}]", "", true},
    {"", "", false},
    {NULL, FIGURE REFUSED(LENT("a")), true},
    {NULL, FIGURE REFUSED("resource cpu unavailable in ClusterQueue"), false},
};

TEST_EACH(a_resource_that_its_queue_lacks_stops_a_claim_only_if_it_stops_kueue,
          COUNT_OF(undeclared))
{
    open_queue(QUOTA("a", 16));
    if (undeclared[round].resources) {
        AUTO_FREE char *yaml =
            mem_printf("data: {controller_manager_config.yaml: 'resources: {%s}'}",
                       undeclared[round].resources);

        feed(fleet, FLEET_KUEUE_CONFIG, "config", yaml);
    }
    ck_assert_int_eq(submit("ns/first", WITH_CPU, undeclared[round].verdict)->fit->is_claim,
                     undeclared[round].is_claim);
    ck_assert_int_eq(submit("ns/untried", WITH_CPU, "")->fit->is_claim, undeclared[round].is_claim);
}

static size_t plan_and_count_claims(void)
{
    fleet_divide(fleet);
    plan_clear(&plan);
    plan_cohort(fleet, fleet_scope(fleet, "c"), NOW, &plan, &report);
    return report.claims;
}

TEST(a_device_that_kueue_ignores_keeps_no_waiting_work_unread)
{
    open_queue(QUOTA("a", 4));
    feed(fleet, FLEET_STATE, "state",
         "metadata: {annotations: {reclaimd.io/cohort: c}}\n"
         "data: {policy.yaml: '{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: c, "
         "mode: enforce, resources: [" GPU ", example.com/nic], defaultClass: r, "
         "classes: [{name: r, promise: {startWithin: 1m}}]}'}");
    feed(fleet, FLEET_KUEUE_CONFIG, "config",
         "data: {controller_manager_config.yaml: 'resources: {quotaCheckStrategy: "
         "IgnoreUndeclared}'}");
    submit("ns/w", ONE_POD(ASKING(GPU ": 8, example.com/nic: 1")), "");
    ck_assert_uint_eq(plan_and_count_claims() + plan_and_count_claims(), 0);
    ck_assert(report.is_calm);

    feed_queue(QUOTA("a", 8));
    ck_assert_uint_eq(plan_and_count_claims(), 1);
}

TEST(work_whose_devices_nobody_has_counted_is_promised_nothing)
{
    open_queue(QUOTA("a", 8));

    const struct job *job =
        submit("ns/w", ONE_POD("resourceClaims: [{resourceClaimTemplateName: t}]"), "");
    ck_assert(!job->fit->is_claim && !job_is_promised(job));
}

TEST_EACH(a_flavor_without_the_selected_key_is_open_if_this_kueue_says_so, 2)
{
    static const char picky[] = ONE_POD("nodeSelector: {model: b}, " ASKING(GPU ": 8"));
    static const char *const verdicts[] = {
        REFUSED(LENT("a") ", " LENT("b")),                           /* 0.19 */
        REFUSED("flavor a doesn't match node affinity, " LENT("b")), /* 0.17 */
    };

    open_queue(QUOTA("a", 16) ", " QUOTA("b", 16));
    submit("ns/first", picky, verdicts[round]);
    ck_assert_str_eq(submit("ns/untried", picky, "")->fit->demand.flavors.items[0].flavor,
                     round ? "b" : "a");
}

#define LAYERS(count, gpus, layers)                                                         \
    "count: " #count ", topologyRequest: {podsetSliceRequiredTopologyConstraints: [" layers \
    "]}, template: {spec: {" ASKING(GPU ": " #gpus) "}}"
#define HOSTS(size) "{topology: kubernetes.io/hostname, size: " #size "}"

/* One rack has three nodes, and the other has one. */
static const struct {
    const char *set;
    bool is_claim, has_place;
} layered[] = {
    {LAYERS(8, 4, HOSTS(2)), true, true},
    {LAYERS(6, 4, HOSTS(3)), true, false},
    {LAYERS(4, 4, "{topology: rack, size: 4}, " HOSTS(2)), true, true},
    {LAYERS(8, 4, "{topology: rack, size: 4}, " HOSTS(2)), true, false},
    {LAYERS(4, 4, "{topology: aisle, size: 4}"), false, false},
};

TEST_EACH(each_layer_of_a_topology_request_must_have_its_place, COUNT_OF(layered))
{
    open_queue(QUOTA("a", 32));
    feed(fleet, FLEET_FLAVOR, "a", "spec: {nodeLabels: {pool: a}, topologyName: t}");
    feed(fleet, FLEET_TOPOLOGY, "t",
         "spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}");
    for (int i = 0; i < 4; i++)
        add_node((char[]){(char)('k' + i), 0}, i ? "rack: large" : "rack: small");

    const struct job *job = submit("ns/w", layered[round].set, "");
    ck_assert_int_eq(job->fit->is_claim, layered[round].is_claim);
    if (!job->fit->is_claim)
        return;

    struct node_map *map = node_map_new(cohort, &(job_list){&job, 1}, false);
    pod_requests requests = pod_requests_of(map, job);
    ck_assert_int_eq(node_map_place(map, &requests), layered[round].has_place);
}

TEST_EACH(slices_that_mps_makes_are_not_called_time_sliced, 2)
{
    open_queue(QUOTA("a", 8));
    add_node("n",
             round ? GPU ".replicas: '4', " GPU ".sharing-strategy: mps" : GPU ".replicas: '4'");
    submit("ns/w", WITH_CPU, "");

    receipt_amounts usage = {&(struct receipt_amount){"a", GPU, QUANTITY_UNIT, 4}, 1};
    ck_assert_str_eq(slices_describe(cohort, NULL, &usage).strategy, round ? "mps" : "time-sliced");
}

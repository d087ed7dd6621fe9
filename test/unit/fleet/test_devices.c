/* Devices from DRA, and what Kueue's configuration makes of a pod's requests. */
#include "base/text.h"
#include "feed.h"
#include "fleet/devices.h"
#include "fleet/node_index.h"
#include "fleet/shapes.h"

#define CONFIG(resources) "data: {controller_manager_config.yaml: 'resources: {" resources "}'}"
#define MAPPED CONFIG("deviceClassMappings: [{name: gpu, deviceClassNames: [whole]}]")
#define CLASS(more) \
    "spec: {selectors: [{cel: {expression: 'device.attributes[\"d\"].type == \"gpu\"'}}], " more "}"
#define GPU(name) "{name: " name ", attributes: {type: {string: gpu}}}"
#define SLICE(where, generation, devices)                                   \
    "spec: {driver: d, " where ", pool: {name: p, generation: " #generation \
    "}, devices: [" devices "]}"
#define THREE GPU("a") ", " GPU("b") ", " GPU("c") ", {name: m, attributes: {type: {string: mig}}}"
#define TEMPLATE(count)                                                                            \
    "spec: {spec: {devices: {requests: [{exactly: {deviceClassName: whole, count: " #count "}}]}}" \
    "}"
#define CLAIMING "resourceClaims: [{resourceClaimTemplateName: t}]"
#define WORKLOAD(pod) \
    "spec: {queueName: q, podSets: [{name: main, count: 2, template: {spec: {" pod "}}}]}\n"
#define ASKING(limits) "containers: [{resources: {limits: {" limits "}}}]"
#define POD(phase)                                              \
    "spec: {nodeName: n, " CLAIMING "}\nstatus: {phase: " phase \
    ", resourceClaimStatuses: [{resourceClaimName: c}]}"
#define ALLOCATED(pods)                                                                        \
    "status: {reservedFor: [" pods "], allocation: {devices: {results: [{driver: d, pool: p, " \
    "device: a}, {driver: d, pool: p, device: b}]}}}"
#define READY "status: {conditions: [{type: Ready, status: 'True'}]}"

static struct fleet *fleet;

static const struct step {
    enum fleet_kind kind;
    const char *name, *yaml;
} steps[] = {
    {FLEET_KUEUE_CONFIG, "config", MAPPED},
    {FLEET_DEVICE_CLASS, "whole", CLASS("")},
    {FLEET_DEVICE_SLICE, "s", SLICE("nodeName: n", 1, THREE)},
    {FLEET_DEVICE_TEMPLATE, "ns/t", TEMPLATE(1)},
    {FLEET_NODE, "n", READY},
    {FLEET_WORKLOAD, "ns/w", WORKLOAD(CLAIMING)},
    {FLEET_POD, "ns/p", POD("Running")},
    {FLEET_DEVICE_CLAIM, "ns/c", ALLOCATED("{name: p}")},
};

static void *put(enum fleet_kind kind, const char *name, const char *yaml)
{
    fleet = fleet ?: fleet_new();

    void *object = feed(fleet, kind, name, yaml);
    fleet_divide(fleet);
    return object;
}

static void take_away(enum fleet_kind kind, const char *ns, const char *name)
{
    fleet_remove(fleet, kind, ns, name, NULL);
    fleet_divide(fleet);
}

static void set_up(void)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        put(steps[i].kind, steps[i].name, steps[i].yaml);
}

static int units(const fleet_requests *list, const char *resource)
{
    return (int)(fleet_requested(list, resource) / QUANTITY_UNIT);
}

static int offered(const char *resource)
{
    return units(&fleet_host(fleet, "n")->node->allocatable, resource);
}

static int used(const char *resource)
{
    return units(&fleet_host(fleet, "n")->used, resource);
}

static const struct fleet_pod_set *set_of(const char *workload)
{
    return ((struct fleet_workload *)fleet_find(fleet, FLEET_WORKLOAD, "ns", workload))
        ->pod_sets.items;
}

static int charged(const char *workload, const char *resource)
{
    return units(fleet_charge_of(set_of(workload)), resource);
}

TEST_EACH(devices_are_counted_in_whatever_order_their_objects_come, 4 * COUNT_OF(steps))
{
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const struct step *step =
            &steps[((size_t)round + i * (2 * ((size_t)round / COUNT_OF(steps)) + 1)) %
                   COUNT_OF(steps)];

        put(step->kind, step->name, step->yaml);
    }
    ck_assert_int_eq(offered("gpu"), 3);
    ck_assert_int_eq(used("gpu"), 2);
    ck_assert_int_eq(charged("w", "gpu"), 1);
    ck_assert_int_eq(units(&set_of("w")->requests, "gpu"), 1);
    fleet_free(fleet);
}

TEST(a_pod_is_billed_for_the_devices_that_it_had_when_its_claim_and_template_are_gone)
{
    set_up();
    take_away(FLEET_DEVICE_CLAIM, "ns", "c");
    take_away(FLEET_DEVICE_TEMPLATE, "ns", "t");

    const struct fleet_pod *pod = put(FLEET_POD, "ns/p", POD("Succeeded"));
    ck_assert_int_eq(units(&pod->tenure.requests, "gpu"), 2);
    ck_assert_int_eq(used("gpu"), 0);
}

TEST(a_claim_that_pods_share_is_counted_once_until_the_last_has_gone)
{
    static const char sharer[] = "spec: {nodeName: n, resourceClaims: [{resourceClaimName: c}]}";

    set_up();
    put(FLEET_POD, "ns/q", sharer);
    put(FLEET_DEVICE_CLAIM, "ns/c", ALLOCATED("{name: p}, {name: q}"));
    ck_assert_int_eq(used("gpu"), 2);
    take_away(FLEET_POD, "ns", "p");
    put(FLEET_DEVICE_CLAIM, "ns/c", ALLOCATED("{name: q}"));
    ck_assert_int_eq(used("gpu"), 2);
}

TEST(only_a_pools_newest_slices_and_untainted_devices_are_offered)
{
    set_up();
    put(FLEET_DEVICE_SLICE, "next",
        SLICE("nodeName: n", 2,
              GPU("a") ", {name: b, attributes: {d/type: {string: gpu}}, taints: [{key: k, effect: "
                       "NoSchedule}]}"));
    ck_assert_int_eq(offered("gpu"), 1);
    ck_assert_int_eq(units(&fleet_host(fleet, "n")->node->unhealthy, "gpu"), 1);
    take_away(FLEET_DEVICE_SLICE, NULL, "next");
    ck_assert_int_eq(offered("gpu"), 3);
}

static const struct step off_nodes[] = {
    {FLEET_DEVICE_SLICE, "pooled", SLICE("allNodes: true", 1, GPU("z"))},
    {FLEET_DEVICE_CLASS, "whole",
     "spec: {selectors: [{cel: {expression: 'size(device.driver) > 0'}}]}"},
    {FLEET_KUEUE_CONFIG, "config",
     CONFIG("deviceClassMappings: [{name: gpu, deviceClassNames: [whole], sources: [{counter: "
            "{}}]}]")},
    {FLEET_KUEUE_CONFIG, "config", "data: {controller_manager_config.yaml: '{'}"},
};

TEST_EACH(devices_that_cannot_be_counted_on_nodes_go_by_quota_alone, COUNT_OF(off_nodes))
{
    set_up();
    put(off_nodes[round].kind, off_nodes[round].name, off_nodes[round].yaml);
    put(FLEET_NODE, "down", "spec: {}");
    put(FLEET_FLAVOR, "any", "spec: {}");

    ck_assert_int_eq(offered("gpu"), 0);
    ck_assert_int_eq(units(&set_of("w")->requests, "gpu"), 0);
    ck_assert(!fleet_node_index(fleet, "any", "gpu")->has_nodes);
    ck_assert_int_eq(fleet_charge_of(set_of("w")) != NULL,
                     off_nodes[round].kind != FLEET_KUEUE_CONFIG);
}

TEST(an_extended_resource_that_dra_serves_is_one_pool_with_its_templates)
{
    set_up();
    put(FLEET_DEVICE_CLASS, "whole", CLASS("extendedResourceName: x.io/gpu"));
    put(FLEET_WORKLOAD, "ns/e", WORKLOAD("containers: [{resources: {requests: {x.io/gpu: 2}}}]"));
    put(FLEET_WORKLOAD, "ns/limit-only", WORKLOAD(ASKING("x.io/gpu: 2")));
    put(FLEET_POD, "ns/e",
        "spec: {nodeName: n, " ASKING(
            "x.io/gpu: 1") "}\nstatus: {extendedResourceClaimStatus: {resourceClaimName: e}}");
    put(FLEET_DEVICE_CLAIM, "ns/e",
        "status: {reservedFor: [{name: e}], allocation: {devices: {results: [{driver: d, pool: p, "
        "device: c}]}}}");
    const struct fleet_node *plugin =
        put(FLEET_NODE, "plugin", "status: {allocatable: {x.io/gpu: 8}}");

    ck_assert_int_eq(charged("e", "gpu"), 2);
    ck_assert_int_eq(charged("e", "x.io/gpu"), 0);
    ck_assert_int_eq(charged("limit-only", "x.io/gpu"), 2);
    ck_assert(offered("gpu") == 3 && offered("x.io/gpu") == 3);
    ck_assert_int_eq(used("gpu"), 3);
    ck_assert_int_eq(units(&plugin->allocatable, "gpu"), 8);
    ck_assert(fleet_wrong_hosts(fleet, set_of("w"))[fleet_host(fleet, "plugin")->index]);
}

TEST(a_node_whose_devices_a_template_does_not_select_is_no_place_for_it)
{
    set_up();
    ck_assert_ptr_null(fleet_wrong_hosts(fleet, set_of("w")));
    put(FLEET_DEVICE_TEMPLATE, "ns/t",
        "spec: {spec: {devices: {requests: [{exactly: {deviceClassName: whole, selectors: [{cel: "
        "{expression: 'device.attributes[\"d\"].model == \"h100\"'}}]}}]}}}");
    ck_assert(fleet_wrong_hosts(fleet, set_of("w"))[fleet_host(fleet, "n")->index]);
}

TEST(what_kueue_said_of_one_workload_holds_for_its_like_until_their_template_is_swapped)
{
    put(FLEET_WORKLOAD, "ns/untried", WORKLOAD(CLAIMING));
    ck_assert_ptr_null(fleet_charge_of(set_of("untried")));
    put(FLEET_WORKLOAD, "ns/tried",
        WORKLOAD(
            CLAIMING) "status: {resourceRequests: [{name: main, resources: {gpu: 2, cpu: 6}}]}");
    take_away(FLEET_WORKLOAD, "ns", "tried");
    set_up();
    ck_assert_int_eq(charged("untried", "cpu"), 3);

    take_away(FLEET_DEVICE_TEMPLATE, "ns", "t");
    put(FLEET_DEVICE_TEMPLATE, "ns/t", TEMPLATE(3));
    ck_assert_int_eq(charged("untried", "gpu"), 3);
}

TEST(untried_work_is_charged_after_exclusions_and_transformations)
{
    put(FLEET_WORKLOAD, "ns/w", WORKLOAD(ASKING("rdma/ib: 1, mig: 3, cpu: 4, mem: 10, kept: 1")));
    put(FLEET_KUEUE_CONFIG, "config",
        CONFIG("excludeResourcePrefixes: [rdma/], transformations: ["
               "{input: mig, strategy: Replace, outputs: {gpu: 0.5, credits: 10, kept: -5}}, "
               "{input: cpu, outputs: {credits: -2}}, "
               "{input: mem, strategy: Replace, multiplyBy: mig, outputs: {total: 1k}}]"));

    ck_assert_uint_eq(fleet_charge_of(set_of("w"))->count, 5);
    ck_assert_int_eq(charged("w", "gpu"), 2);
    ck_assert_int_eq(charged("w", "credits"), 22);
    ck_assert_int_eq(charged("w", "cpu"), 4);
    ck_assert_int_eq(charged("w", "total"), 30000);
    ck_assert_int_eq(charged("w", "kept"), 1);
    ck_assert_int_eq(units(&set_of("w")->requests, "mig"), 3);
}

TEST(a_whole_pods_limit_is_charged_though_the_scheduler_goes_by_its_containers)
{
    put(FLEET_WORKLOAD, "ns/w",
        WORKLOAD("resources: {limits: {cpu: 16, memory: 9}}, " ASKING("cpu: 2")));

    ck_assert_int_eq(charged("w", "cpu"), 16);
    ck_assert_int_eq(units(&set_of("w")->requests, "cpu"), 2);
    ck_assert_int_eq(units(&set_of("w")->requests, "memory"), 9);
}

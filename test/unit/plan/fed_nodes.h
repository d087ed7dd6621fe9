/* A fed cohort of four nodes, with loans on them and an owner's claims. */
#pragma once

#include "fed_cohort.h"
#include "plan/decide/claims.h"
#include "plan/receipts/waiting.h"

#define HOST "kubernetes.io/hostname"
#define ZONE "topology.kubernetes.io/zone"

#define FEED(kind, name, ...)                            \
    do {                                                 \
        AUTO_FREE char *yaml_ = mem_printf(__VA_ARGS__); \
        feed(fleet, kind, name, yaml_);                  \
    } while (0)

static inline void feed_pod(const char *name, int node, int gpus, const char *metadata,
                            const char *spec)
{
    AUTO_FREE char *key = mem_printf("ns/%s", name);

    FEED(FLEET_POD, key,
         "metadata: {creationTimestamp: " LONG_AGO ", %s}\n"
         "spec: {nodeName: n%d, containers: [{resources: {limits: {" GPU ": %d}}}], %s}\n"
         "status: {containerStatuses: [{state: {running: {startedAt: " LONG_AGO "}}}]}",
         metadata, node, gpus, spec);
}

/* Its pod has the label `app: NAME`. Of loans that are alike, the last by name goes first. */
static inline void lend(const char *name, int node, int gpus, const char *spec)
{
    AUTO_FREE char *key = mem_printf("ns/%s", name);
    AUTO_FREE char *metadata =
        mem_printf("labels: {app: %s}, annotations: {" FLEET_WORKLOAD_NAME ": %s}", name, name);

    FEED(FLEET_WORKLOAD, key,
         "metadata: {creationTimestamp: " LONG_AGO "}\n"
         "spec: {queueName: b, podSets: [{name: main, count: 1, template: {spec: {containers: "
         "[{resources: {limits: {" GPU ": %d}}}]}}}]}\n"
         "status: {conditions: [" TRUE_SINCE(
             "Admitted") "], admission: {clusterQueue: b, "
                         "podSetAssignments: [{name: main, count: 1, flavors: {" GPU ": f}, "
                         "resourceUsage: {" GPU ": %d}}]}}",
         gpus, gpus);
    feed_pod(name, node, gpus, metadata, spec);
}

static inline void claim(const char *name, int pods, int gpus, const char *spec, bool admitted)
{
    AUTO_FREE char *key = mem_printf("ns/%s", name);
    AUTO_FREE char *admission = mem_printf(
        "conditions: [" TRUE_SINCE("Admitted") "], admission: {clusterQueue: q, podSetAssignments: "
                                               "[{name: main, count: %d, flavors: {" GPU
                                               ": f}, resourceUsage: {" GPU ": %d}}]}",
        pods, pods * gpus);

    FEED(FLEET_WORKLOAD, key,
         "metadata: {creationTimestamp: '2027-01-15T07:59:50Z', ownerReferences: [{kind: Job, "
         "name: %s, uid: job-%s}]}\n"
         "spec: {queueName: q, podSets: [{name: main, count: %d, template: {metadata: {labels: "
         "{app: claim}}, spec: {containers: [{resources: {limits: {" GPU ": %d}}}], %s}}}]}\n"
         "status: {%s}",
         name, name, pods, gpus, spec, admitted ? admission : "");
}

static inline void feed_node(int index, const char *annotations, bool cordoned)
{
    AUTO_FREE char *name = mem_printf("n%d", index);

    FEED(FLEET_NODE, name,
         "metadata: {labels: {" HOST ": %s, " ZONE ": %c}, annotations: {%s}}\n"
         "spec: {unschedulable: %s}\n"
         "status: {allocatable: {" GPU ": 8, pods: 99}, conditions: [" TRUE_SINCE("Ready") "]}",
         name, "aabb"[index], annotations, cordoned ? "true" : "false");
}

/* n0 and n1 are in zone a, and n2 and n3 in zone b. The owner owns them all. */
static inline void open_fleet(void)
{
    open_cohort(PROMISES, "preexisting: {notice: 10s},");
    fleet_remove(fleet, FLEET_NODE, NULL, "n", NULL);
    feed_queue("q", 32);
    feed_queue("idle", 0);
    feed_queue("b", 0);
    feed(fleet, FLEET_LOCAL_QUEUE, "ns/b", "spec: {clusterQueue: b}");
    feed(fleet, FLEET_NAMESPACE, "ns", "metadata: {labels: {team: red}}");
    for (int i = 0; i < 4; i++)
        feed_node(i, "", false);
    fleet->listed[FLEET_VOLUME_CLAIM] = fleet->listed[FLEET_VOLUME] = true;
    fleet->listed[FLEET_STORAGE_CLASS] = true;
}

/* So n0 is the cheapest to clear, then n1, and so on. */
static inline void lend_on_each_node(void)
{
    for (int i = 0; i < 4; i++)
        lend((char[]){(char)('0' + i), 'x', '\0'}, i, 1 + i, "");
}

static inline int compare_letters(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static const char *reason;

/* The first letter of each, in order. It also sets the `reason` for which the claim "w" waits. */
static inline const char *victims(void)
{
    static char letters[16];
    size_t count = 0;

    fleet_divide(fleet);
    plan_clear(&plan);

    const struct cohort *cohort = plan_assess(fleet, fleet_scope(fleet, "c"), now, &plan, &report);
    LIST_EACH(job, &cohort->jobs) {
        if ((*job)->victim)
            letters[count++] = (*job)->workload->object.name[0];
        if (text_equal((*job)->workload->object.name, "w"))
            reason = reason_name(waiting_explain(cohort, *job).reason);
    }
    letters[count] = '\0';
    qsort(letters, count, 1, compare_letters);
    return letters;
}

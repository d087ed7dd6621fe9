/* A cohort that is fed objects as Kueue writes them. Receipts are stored, and no other write. */
#pragma once

#include "base/text.h"
#include "fleet/feed.h"
#include "fleet/names.h"
#include "plan/assess.h"
#include "receipt/json.h"
#include "receipt/schema.h"

#define GPU "nvidia.com/gpu"
#define LONG_AGO "'2027-01-15T07:00:00Z'"
#define TRUE_SINCE(type) "{type: " type ", status: 'True', lastTransitionTime: " LONG_AGO "}"
#define YIELDS "yield: {notice: 10s, restartPaidBy: provider}"
#define PROMISES "promise: {startWithin: 5m}"

static struct fleet *fleet;
static struct plan plan;
static struct plan_report report;
static instant_ms now;

static inline void feed_queue(const char *name, int gpus)
{
    AUTO_FREE char *queue = mem_printf(
        "spec: {cohortName: c, namespaceSelector: {}, resourceGroups: [{flavors: [{name: f, "
        "resources: [{name: " GPU ", nominalQuota: %d}]}]}], "
        "admissionChecksStrategy: {admissionChecks: [{name: reclaimd}]}}\n"
        "status: {conditions: [{type: Active, status: 'True'}]}",
        gpus);

    feed(fleet, FLEET_QUEUE, name, queue);
}

/* The tenant owns 4 GPUs, and 16 more are idle. */
static inline void open_cohort(const char *terms, const char *more)
{
    AUTO_FREE char *state = mem_printf(
        "metadata: {annotations: {reclaimd.io/cohort: c}}\n"
        "data: {policy.yaml: '{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: c, "
        "mode: enforce, defaultClass: r, %s classes: [{name: r, %s, "
        "prices: [{resource: " GPU ", perHour: 1}]}]}'}",
        more, terms);

    now = NOW;
    fleet = fleet_new();
    feed(fleet, FLEET_STATE, "state", state);
    feed_queue("q", 4);
    feed_queue("idle", 16);
    feed(fleet, FLEET_LOCAL_QUEUE, "ns/q", "spec: {clusterQueue: q}");
    feed(fleet, FLEET_FLAVOR, "f", "spec: {}");
    feed(fleet, FLEET_NODE, "n",
         "status: {allocatable: {" GPU ": 20, pods: 99}, conditions: [" TRUE_SINCE("Ready") "]}");
}

static inline void store(enum fleet_kind kind, const char *name,
                         const struct receipt_schema *schema, const void *record)
{
    json_auto_t *json = receipt_to_json(schema, record, false);
    AUTO_FREE char *key = mem_printf("ns/%s", name);

    json_object_set_new(json, "metadata",
                        json_pack("{s:{s:s}}", "labels", RECEIPT_OPEN_LABEL, "true"));
    AUTO_FREE char *text = json_dumps(json, 0);
    feed(fleet, kind, key, text);
}

static inline void replan(void)
{
    fleet_divide(fleet);
    plan_clear(&plan);
    plan_cohort(fleet, fleet_scope(fleet, "c"), now, &plan, &report);
}

/* A plan points into the receipts, so it serves for one write. */
static inline void keep_receipts(void)
{
    for (int i = 0; i < 8; i++) {
        replan();
        LIST_EACH(write, &plan.writes) {
            if (write->action == PLAN_START_RECEIPT)
                store(FLEET_START_RECEIPT, write->name, &receipt_start_schema, write->start);
            else if (write->action == PLAN_RECLAIM_RECEIPT)
                store(FLEET_RECLAIM_RECEIPT, write->name, &receipt_reclaim_schema, write->recall);
            else
                continue;
            break;
        }
    }
    replan();
}

static inline const struct plan_write *planned(enum plan_action action)
{
    LIST_EACH(write, &plan.writes)
        if (write->action == action)
            return write;
    return NULL;
}

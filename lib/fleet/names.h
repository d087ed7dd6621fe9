/* The labels, annotations and object names that reclaimd reads and writes. */
#pragma once

#define FLEET_CHECK "reclaimd"
#define FLEET_CONTROLLER "reclaimd.io/controller"

/* The check's message on work that is bound by terms, which tells so even if its receipt is lost.
 */
#define FLEET_READY_MESSAGE "Admitted under the terms on its StartReceipt"

/* The reason of the condition DisruptionTarget on pods that reclaimd is about to evict. */
#define FLEET_DISRUPTION "RecallByReclaimd"

/* On a pod template, by the tenant. */
#define FLEET_CLASS "reclaimd.io/class"
#define FLEET_SAVE "reclaimd.io/save"
#define FLEET_CHECKPOINT_DIR "reclaimd.io/checkpoint-dir"
#define FLEET_CHECKPOINT_PATTERN "reclaimd.io/checkpoint-pattern"
#define FLEET_SIGNAL "reclaimd.io/signal"
#define FLEET_SIGNAL_TARGET "reclaimd.io/signal-target"
#define FLEET_VERIFY_COMMAND "reclaimd.io/verify-command"
#define FLEET_RECIPE "reclaimd.io/recipe"

/* On a pod: by Kueue while its TopologyAwareScheduling is on, and by the gate's answer. */
#define FLEET_WORKLOAD_NAME "kueue.x-k8s.io/workload"
#define FLEET_FIRST_SLICE "kueue.x-k8s.io/workload-slice-name" /* and on an elastic Workload */

#define FLEET_EVICT_AT "reclaimd.io/evict-at" /* on a pod */
#define FLEET_HELD "reclaimd.io/held"         /* on a Workload */
#define FLEET_SPARED "reclaimd.io/spared"     /* on a Workload, by the operator */
#define FLEET_FENCED "reclaimd.io/fenced"     /* on a ClusterQueue */
#define FLEET_STATUS "reclaimd.io/status"     /* on a policy's ConfigMap */
#define FLEET_DIGEST "reclaimd.io/digest"     /* on what reclaimd publishes */

/* A cohort's state: the ConfigMap that reclaimd owns. It has this label, the last good policy
 * under the usual key, and the rest in annotations, since a policy may fill all of `data`. */
#define FLEET_STATE_LABEL "reclaimd.io/state"
#define FLEET_STATE_COHORT "reclaimd.io/cohort"
#define FLEET_STATE_SOURCE "reclaimd.io/source"
#define FLEET_STATE_SINCE "reclaimd.io/since"
#define FLEET_STATE_ENFORCED_AT "reclaimd.io/enforced-at"
#define FLEET_STATE_ORPHANED_AT "reclaimd.io/orphaned-at"
#define FLEET_STATE_PAUSED "reclaimd.io/paused"
#define FLEET_STATE_DETACHED "reclaimd.io/detached"
#define FLEET_STATE_RESUMED_AT "reclaimd.io/resumed-at"
#define FLEET_STATE_HISTORY "reclaimd.io/past-use"
#define FLEET_STATE_RECIPES "reclaimd.io/recipes"
#define FLEET_STATE_SAVERS "savers.json"                /* a key of its data */
#define FLEET_STATE_RECALL_PREFIX "recall.reclaimd.io/" /* before a Workload's uid */
#define FLEET_STATE_DRILL_PREFIX "drill.reclaimd.io/"   /* one annotation a request, by a pilot */

#define FLEET_NVIDIA_PREFIX "nvidia.com/" /* of whole GPUs, MIG devices and slices alike */

#define FLEET_CHECKS_LABEL "reclaimd.io/node-checks" /* on the chart's ConfigMap */
#define FLEET_CHECKS_KEY "checks.json"

/* On a node: the results of its canaries, and the taint that keeps pods off it if it has failed. */
#define FLEET_PROOF_NODE "reclaimd.io/canary"
#define FLEET_PROOF_PAIR "reclaimd.io/canary-pair"
#define FLEET_TAINT "reclaimd.io/canary-failed"

#define FLEET_PLANNED_DRAIN "reclaimd.io/drain" /* on a node, by the operator */

#define FLEET_MARK "reclaimd.io/place" /* a taint: see marks.h */

/* On a canary: a label, which is "node", "listener" or "caller", and annotations. */
#define FLEET_CANARY_LABEL "reclaimd.io/canary"
#define FLEET_CANARY_NODE "reclaimd.io/node"
#define FLEET_CANARY_STAMP "reclaimd.io/stamp"
#define FLEET_CANARY_PEER "reclaimd.io/peer"

/* What reclaimd keeps of each Kubernetes object.
 *
 * Each struct begins with a `struct fleet_object`, and lives with all it points to in that object's
 * arena. An object is replaced whole when it changes, so keep no pointer to one across events.
 *
 * Kubernetes records whole seconds. Where reclaimd saw something happen itself, the time here is
 * the finer one at which it did. */
#pragma once

#include "base/arena.h"
#include "base/compare.h"
#include "fleet/kueue_message.h"
#include "fleet/pod_rules.h"
#include "policy/verdict.h"
#include "receipt/receipt.h"

#include <uthash.h>

enum fleet_kind {
    FLEET_WORKLOAD,
    FLEET_QUEUE, /* a ClusterQueue */
    FLEET_COHORT,
    FLEET_LOCAL_QUEUE,
    FLEET_FLAVOR,
    FLEET_TOPOLOGY,
    FLEET_ADMISSION_CHECK,
    FLEET_NAMESPACE,
    FLEET_NODE,
    FLEET_POD,
    FLEET_BUDGET,          /* a PodDisruptionBudget */
    FLEET_DEVICE_CLAIM,    /* a ResourceClaim */
    FLEET_DEVICE_TEMPLATE, /* a ResourceClaimTemplate; this and the next two are in devices.h */
    FLEET_DEVICE_CLASS,
    FLEET_DEVICE_SLICE, /* a ResourceSlice */
    FLEET_VOLUME_CLAIM, /* a PersistentVolumeClaim; this and the next two are in volumes.h */
    FLEET_VOLUME,
    FLEET_STORAGE_CLASS,
    FLEET_KUEUE_CONFIG, /* see kueue_config.h */
    FLEET_PRIORITY_CLASS,
    FLEET_AGENT,
    FLEET_START_RECEIPT,
    FLEET_RECLAIM_RECEIPT,
    FLEET_SOURCE, /* a policy's ConfigMap */
    FLEET_STATE,  /* a cohort's ConfigMap that reclaimd owns */
    FLEET_CHECKS, /* the chart's ConfigMap on how nodes are checked */
    FLEET_KINDS,
};

struct fleet_object {
    enum fleet_kind kind;
    bool unlisted;           /* a list is under way, and has not shown it yet */
    bool moved;              /* a receipt that is stored in reclaimd's namespace, and not in `ns` */
    bool missing, displaced; /* see `keeps_receipts` in fleet.h */
    const char *ns;          /* NULL if it has none */
    const char *name, *uid;
    const char *key; /* "NAMESPACE/NAME" */
    uint64_t version;
    instant_ms created_at; /* as recorded, so that it orders objects alike after a restart */
    instant_ms deleted_by; /* when its grace ends, if it is being deleted */
    /* The `announced_at` of the last notice that a pod or agent took or refused. Its tenant cannot
     * undo this. */
    instant_ms told_at;
    /* Of all that was decoded, for kinds that often change in other ways. Else 0. */
    uint64_t fingerprint;
    struct arena arena;
    UT_hash_handle hh;
};

struct fleet_request {
    const char *resource;
    quantity_milli quantity;
};
typedef LIST(struct fleet_request) fleet_requests;

/* Workloads */

/* Some of a pod set's pods, and the labels of the nodes that Kueue picked for them. */
struct fleet_domain {
    fleet_labels labels;
    int64_t count;
};

/* Kueue keeps each `size` pods of a set within one domain of `level`. */
struct fleet_layer {
    const char *level;
    int64_t size;
};

struct fleet_pod_set {
    const char *name;
    int64_t count;     /* admitted or else asked for, less the pods that have finished for good */
    int64_t min_count; /* with which it may start */
    int64_t assigned;  /* at its admission, however many have finished since */
    fleet_requests requests; /* of one pod, as the scheduler sees them, DRA's devices included */
    fleet_requests to_kueue; /* as Kueue sees them, if the pod has resources of its own */
    fleet_requests charged;  /* of one pod, by Kueue's own figure; empty until it has given one */
    receipt_texts claim_templates;
    bool requests_extended;    /* a container has an extended resource in `requests`, not only in
                                  `limits` */
    uint64_t defaults_key;     /* of all else that decides what Kueue adds to its requests */
    struct fleet_shape *shape; /* kept by the fleet: see shapes.h */
    struct fleet_constraints constraints;
    fleet_pod_labels labels;
    const struct fleet_pod_rules *rules; /* or NULL */
    receipt_texts volume_claims;     /* none if it is made for pods, which each have their own */
    LIST(struct fleet_layer) layers; /* widest first */
    const char *priority_class;      /* of its pods */
    const char *preferred_level;
    const char *required_level; /* a topology label whose one value must hold all its pods */
    const char *group;          /* Kueue puts the pod sets of one group in one domain */
    bool wants_topology;
    bool names_workload;   /* its template already has FLEET_WORKLOAD_NAME */
    receipt_amounts usage; /* while it has quota */
    LIST(struct fleet_domain) domains;
};

/* The nodes that an answer steers each pod set to, by their marks: see marks.h. */
struct fleet_spot {
    const char *pod_set, *mark;
};
typedef LIST(struct fleet_spot) fleet_place;

/* The state of reclaimd's admission check on a workload. */
enum fleet_answer {
    FLEET_UNASKED,
    FLEET_ASKED,
    FLEET_WAVED_THROUGH, /* Ready, while nothing was enforced */
    FLEET_READY,         /* Ready, under its class's terms */
};

/* The annotation on a workload that reclaimd deactivated. */
struct fleet_hold {
    const char *reason; /* NULL if there is no hold */
    const char *message;
    const char *until;  /* the remedy */
    instant_ms since;   /* when it was decided */
    instant_ms seen_at; /* when it took effect, if this reclaimd saw that: a write can be slow */
};

/* When it took effect, as far as this reclaimd knows. */
static inline instant_ms fleet_hold_began_at(const struct fleet_hold *hold)
{
    return GREATER(hold->since, hold->seen_at);
}

/* What a pod template's annotations ask for: see wishes.h. */
struct fleet_wishes {
    const char *class_name;
    bool classes_differ;
    const char *recipe;          /* if it declares a checkpoint */
    const char *fleeting_folder; /* a constant */
};

/* Why a Workload is over, if not because its job succeeded or failed. */
enum fleet_cut {
    FLEET_UNCUT,
    FLEET_SUPERSEDED, /* by another slice of its job */
    FLEET_ORPHANED,   /* its job was deleted */
    FLEET_ON_HOLD,    /* as a StatefulSet at zero is. It is new work if it comes back. */
};

/* What keeps a pending Workload out of Kueue's queues. */
enum fleet_bar {
    FLEET_UNBARRED,
    FLEET_ADMISSION_GATED,
    FLEET_AWAITS_REPLACEMENTS, /* of some pods of its group */
    FLEET_FAILED_CHECK,        /* another controller's admission check */
};

/* A kubelet gives a container this long after SIGTERM, however little its pod asks for. */
#define FLEET_LEAST_GRACE_MS (2 * SECOND_MS)

struct fleet_workload {
    struct fleet_object object;
    struct {
        const char *api_version, *kind, *name, *uid;
        bool is_pod_group; /* then this is only the first of its Pods */
    } job;                 /* its owner; job_name.h has the name that users know */
    const char *local_queue;
    const char *class_name;
    bool classes_differ; /* among its pod sets */
    bool declares_checkpoint;
    const char *recipe;          /* if it does */
    const char *fleeting_folder; /* why its checkpoints would not last, if they would not */
    bool spared;
    bool active;
    bool backing_off;
    bool admitted;
    bool evicted, preempted; /* since it last reserved quota */
    bool finished, failed;
    enum fleet_cut cut; /* if it is `finished` */
    enum fleet_bar bar;
    /* If its job is elastic: see elastic.h. */
    const char *first_slice; /* the name that its pods bear */
    const char *replaces;    /* that of the slice before it, or NULL */
    int64_t attempts_before; /* under earlier slices. The fleet has added them to `attempt`. */
    bool made_for_pods;      /* which exist before it is admitted */
    bool lacks_pods;         /* it is, and none is there. Kept by the fleet. */
    int64_t episode;         /* tells apart its times between FLEET_ON_HOLD; 0 for most kinds */
    enum fleet_answer answer;
    fleet_place place;
    int64_t priority;             /* with its boost */
    instant_ms requeued_at;       /* of an eviction that sends it to the back of Kueue's queue */
    int64_t attempt;              /* how often Kueue has evicted it */
    duration_ms grace;            /* the longest of its pods', and at least FLEET_LEAST_GRACE_MS */
    duration_ms execution_left;   /* from when it is admitted; TIME_NEVER without a limit */
    const char *reserved_in;      /* the ClusterQueue, while it has `status.admission` */
    struct kueue_message pending; /* while it has none */
    const char *evicted_for;      /* Kueue's reason for its latest eviction, if that is known */
    bool names_node;              /* in a pod template, so that no scheduler places the pod */
    const char *preemptor_uid;    /* of the Workload that it was `preempted` for, if Kueue says */
    bool preempted_within;        /* by work of its own queue */
    instant_ms submitted_at, admitted_at, evicted_at, finished_at;
    struct fleet_hold hold;
    LIST(struct fleet_pod_set) pod_sets;
};

/* Quota */

#define FLEET_NO_LIMIT ((quantity_milli)-1)

struct fleet_quota {
    const char *flavor, *resource;
    int group, flavor_index, resource_index; /* its place in spec.resourceGroups */
    quantity_milli nominal, borrowing_limit;
    quantity_milli lending_limit; /* the operator's, even while it is fenced */
    const char *lending_text;     /* as the operator spelled it; NULL without one */
    quantity_milli fenced_to;     /* the limit that a fence has put in its place, if one has */
    /* Likewise `borrowing_limit` is the operator's, even while fair sharing has capped it. */
    const char *borrowing_text;
    bool capped;
    quantity_milli capped_to;
};
typedef LIST(struct fleet_quota) fleet_quotas; /* in Kueue's order of preference */

/* A ClusterQueue, or a Cohort, which has only a parent and quota. */
struct fleet_queue {
    struct fleet_object object;
    const char *parent;
    fleet_quotas quotas;
    quantity_milli weight; /* in fair sharing */
    int64_t generation;
    bool has_annotations;
    bool has_fence; /* the annotation, even if the limits were changed since */
    bool admits;    /* active and not stopped */
    bool strict_fifo;
    bool orders_by_usage;       /* of its LocalQueues, before priority */
    bool prefers_own_flavor;    /* to borrowing an earlier one, if its own has room */
    bool insists_on_own_flavor; /* even if it has none */
    bool gated;                 /* it lists the check, for every flavor */
    bool reclaims;              /* by Kueue's own preemption */
    bool preempts_within;       /* its own work of lower priority */
    fleet_selector namespaces;
};

struct fleet_local_queue {
    struct fleet_object object;
    const char *cluster_queue;
    bool stopped;
};

struct fleet_flavor {
    struct fleet_object object;
    fleet_labels node_labels;
    fleet_taints taints;
    fleet_tolerations tolerations;
    const char *topology;
};

struct fleet_topology {
    struct fleet_object object;
    LIST(const char *) levels; /* node labels, widest first */
};

struct fleet_admission_check {
    struct fleet_object object;
    bool ours, active;
};

/* Nodes and pods */

struct fleet_namespace {
    struct fleet_object object;
    fleet_labels labels;
};

enum fleet_test { FLEET_TEST_NODE, FLEET_TEST_PAIR, FLEET_TESTS };

/* What a node's canaries of one kind have shown. */
struct fleet_proof {
    enum receipt_check result; /* of the latest that came to one; 0 if none has */
    instant_ms time;
    const char *reason;
    const char *stamp; /* the node's, at that time */
    /* The latest canary, even if it showed nothing. */
    const char *pod_uid, *tried_stamp, *trouble;
    instant_ms tried_at;
};

/* See planned_drains.h. */
struct fleet_planned_drain {
    instant_ms at;      /* unset if there is none */
    duration_ms notice; /* or FLEET_NO_NOTICE */
    bool begun;         /* reclaimd has cordoned the node */
};

struct fleet_node {
    struct fleet_object object;
    fleet_labels labels;
    fleet_taints taints;
    fleet_requests allocatable;
    fleet_requests unhealthy;            /* GPUs that it has, and does not offer */
    fleet_requests advertised, withheld; /* those two before the fleet added DRA's devices */
    bool ready, cordoned;
    struct fleet_planned_drain drain;
    instant_ms cordoned_at;   /* when reclaimd saw that happen, if it did */
    instant_ms unready_since; /* as recorded; unset while it is ready */
    const char *driver;
    const char *stamp; /* changes with the driver, and at each boot */
    struct fleet_proof proofs[FLEET_TESTS];
    int taint_count, own_taint; /* in spec.taints; the place of reclaimd's is -1 if it is absent */
    int own_mark;               /* likewise */
    const char *mark;           /* the value that its mark is to have */
    bool marked;                /* it has that */
};

/* A container that exits with an error this soon after its start may have had no working GPU. */
#define FLEET_LAUNCH_MS MINUTE_MS

/* A container, or a whole pod, that failed. */
struct fleet_fault {
    enum { FLEET_NO_FAULT, FLEET_REJECTED, FLEET_NOT_LAUNCHED, FLEET_CRASHED } kind;
    instant_ms time;
    const char *container, *reason, *message;
    int64_t exit_code, restarts;
    bool retrying; /* so it is the try before the latest restart that failed */
};

/* What a pod says of its node's health. Anyone can label a pod, so its namespace must be checked.
 */
struct fleet_probe {
    enum { FLEET_VALIDATOR, FLEET_PLUGIN_VALIDATOR, FLEET_CANARY } role;
    bool ready, succeeded;
    /* A canary's. */
    enum fleet_test test;
    const char *target, *stamp;
    const char *peer; /* the other node of a pair */
    bool listens;
    const char *address;
};

/* What in a pod's own spec or namespace keeps it from running, whatever room there is. */
enum fleet_obstacle {
    FLEET_NO_OBSTACLE,
    FLEET_GATED,           /* by a scheduling gate that is not Kueue's */
    FLEET_NO_VOLUME,       /* a claim that it names is missing or unbound */
    FLEET_OTHER_SCHEDULER, /* which has said nothing of it */
    FLEET_UNMOUNTED,       /* it has no sandbox yet, and needs a Secret or a ConfigMap for one */
};

/* The time for which a pod had its devices, in its node's whole seconds: from when its first
 * container started, be that an init container, until its last one finished. */
struct fleet_tenure {
    instant_ms from, until;
    duration_ms skew; /* added to both, if the node's clock gave an impossible start */
    fleet_requests requests;
};

/* How Kubernetes cut a pod short, by its condition DisruptionTarget. */
struct fleet_disruption {
    const char *reason; /* NULL if it did not */
    instant_ms time;
    bool tolerates_cordon;
};

struct fleet_pod {
    struct fleet_object object;
    const char *named;       /* by Kueue's marks, remembered even if the tenant removes them */
    const char *first_slice; /* likewise, until it proves to be of a job that is not elastic */
    const char *workload;    /* its `first_slice`, or else the one `named` */
    const char *owner_uid;   /* of what its Workload would be for, remembered likewise */
    const char *deployment;  /* the name of the one that made it, or NULL */
    const char *ray_cluster; /* likewise */
    const char *pod_set;
    const char *node;
    fleet_pod_labels labels;             /* until it has ended */
    const struct fleet_pod_rules *rules; /* while it has a node; or NULL */
    receipt_texts volume_claims;         /* until it has one */
    fleet_requests requests;
    bool ended; /* it has succeeded or failed, and holds no devices */
    bool succeeded;
    bool exited_with_zero; /* all its containers have, though a sidecar may still run */
    bool interrupted;      /* it was deleted before it had ended */
    bool unschedulable, was_unschedulable;
    enum fleet_obstacle obstacle;
    struct fleet_tenure tenure;
    struct fleet_disruption disruption;
    bool declares_checkpoint;
    struct fleet_wishes wishes; /* as they were when it was placed, once it is */
    bool of_batch_job;
    bool disrupted; /* it has the condition DisruptionTarget */
    bool tracked;   /* its only finalizer is, and has always been, that of the Job controller */
    const char *waiting_reason; /* why a container has not started */
    instant_ms placed_at, started_at, ended_at;
    instant_ms evict_at;
    int64_t grace_seconds, deletion_grace_seconds;

    int64_t gpus; /* the NVIDIA devices that it asks for, known even once it has ended */
    receipt_texts device_claims, claim_templates;
    const char *extended_claim; /* the one of those claims that serves its extended resources */
    const struct fleet_fault *fault; /* or NULL */
    const struct fleet_probe *probe; /* or NULL */

    /* Kept by the fleet. */
    fleet_requests declared;         /* its requests before DRA's devices were added */
    fleet_requests devices;          /* that its claims were seen to have */
    const struct fleet_agent *agent; /* or NULL; never one that an earlier pod of its name left */
    struct fleet_group *group;
    struct fleet_group *home; /* that has it among its `guests`, or NULL */
    struct fleet_host *host;
    struct fleet_pod *group_prev, *group_next;
    instant_ms vanished_at; /* the planner's note on one of a group's `departed` */
};

struct fleet_budget {
    struct fleet_object object;
    fleet_pod_selector selector;
    bool spent;
};

struct fleet_priority_class {
    struct fleet_object object;
    int64_t value;
    bool preempts, is_default;
};

struct fleet_device_claim {
    struct fleet_object object;
    receipt_texts devices; /* once it is allocated */
    const char *holder;    /* the first of the pods that share it, or NULL */
};

/* All but `notice` and `dismissed` is the borrower's own word. */
struct fleet_agent {
    struct fleet_object object;
    const char *pod_uid;
    struct {
        const char *id;
        instant_ms evict_at;
    } notice;
    struct receipt_checkpoint checkpoint; /* `reported_at` is when reclaimd first saw it */
    const char *answers;                  /* the notice that the checkpoint is newer than */
    instant_ms saved_at, saved_before_at; /* when the last two valid ones were first seen */
    enum receipt_source device_source;
    receipt_texts devices;
    bool started;
    bool resumed;         /* it named a checkpoint to the job, which is no evidence */
    int64_t resumed_step; /* of that one, or RECEIPT_NO_NUMBER */
    struct {
        enum receipt_outcome outcome; /* only with evidence */
        enum receipt_evidence evidence;
        int64_t step; /* or RECEIPT_NO_NUMBER */
    } resumption;
    uint64_t saved_mark; /* tells the checkpoint of `saved_at` from any other */
    struct {
        enum receipt_snapshot outcome;
        const char *notice, *reason;
    } snapshot;
    instant_ms exited_at; /* when it was first seen to wait for its dismissal */
    bool unfinished;      /* it is a sidecar, and the job may have exited in answer to a notice */
    bool dismissed;
};

/* reclaimd's own */

struct fleet_start_receipt {
    struct fleet_object object;
    struct start_receipt record;
};

struct fleet_reclaim_receipt {
    struct fleet_object object;
    struct reclaim_receipt record;
};

struct fleet_source {
    struct fleet_object object;
    const char *text;
    const char *status;
    bool enforces;
    struct policy_verdict verdict; /* owned, outside the arena */
};

/* What the latest recall of a recipe showed. */
struct fleet_recipe {
    const char *ns, *name;
    instant_ms time;
    const char *failure;      /* NULL if it resumed */
    duration_ms saves_within; /* only among the savers: the notice that it needed */
};
typedef LIST(struct fleet_recipe) fleet_recipes;

/* By namespace and name. */
int fleet_recipe_compare(const void *first, const void *second);

/* An operator's request to drill one Job. It is made before the Job is, and then gets its `uid`. */
struct fleet_drill {
    const char *pilot, *ns, *job, *uid;
};

#define FLEET_WHOLE 1000000 /* all that could be lent */

/* What a ClusterQueue or a Cohort borrows of its dominant resource, in parts of FLEET_WHOLE. */
struct fleet_use {
    const char *name;
    bool is_cohort;
    int64_t past;    /* the average until the history's `time`, weighted by the half-life */
    int64_t present; /* from then on */
};

/* Loans of one ClusterQueue were recalled for a borrower of another. */
struct fleet_handover {
    const char *from, *to;
    instant_ms time;
    quantity_milli keeps; /* the units that `to` had then, and that `from` may not take back */
};

/* What fair sharing remembers. All zeroes is nothing. */
struct fleet_history {
    instant_ms time;
    LIST(struct fleet_use) uses;
    LIST(struct fleet_handover) handovers;
};

#define FLEET_NO_NOTICE ((duration_ms)-1)

/* An operator's request to recall one run: see recall_requests.h. */
struct fleet_recall_request {
    const char *workload_uid;
    int64_t attempt;
    duration_ms notice; /* or FLEET_NO_NOTICE */
    LIST(struct fleet_drained_node {
        const char *name;
        uint64_t version; /* at which it was cordoned */
    })
    nodes; /* none unless it is for a drain */
};

struct fleet_state {
    struct fleet_object object;
    const char *cohort;
    const char *source;    /* the ConfigMap that the policy came from */
    struct policy *policy; /* owned, outside the arena; NULL once its source is gone */
    struct digest_text digest;
    instant_ms since;         /* since when it has had a policy, through all edits */
    instant_ms enforced_at;   /* since when it stays enforced, however its queues are set up */
    const char *paused;       /* why, if it is */
    bool detached;            /* and neither resumed nor enforced since */
    const char *priced_spans; /* see receipt/quota_spans.h */
    instant_ms resumed_at;
    fleet_recipes recipes, savers; /* each in fleet_recipe_compare()'s order */
    struct fleet_history history;
    LIST(struct fleet_drill) drills;
    LIST(struct fleet_recall_request) recall_requests; /* by `workload_uid` */
    instant_ms orphaned_at; /* since when its policy has had no ConfigMap */
    const char *status;     /* meanwhile */
};

struct fleet_checks {
    struct fleet_object object;
    receipt_texts validator_namespaces;
    const char *problem; /* why canaries do not run, though they are enabled */
    bool runs_canaries, taints;
    bool steers;
    int64_t most_at_once;
    duration_ms interval, timeout, retry_after, max_age;
    const char *template; /* JSON, for the control alone */
    fleet_requests requests;
    struct fleet_constraints constraints;
};

static inline bool fleet_is_receipt(enum fleet_kind kind)
{
    return kind == FLEET_START_RECEIPT || kind == FLEET_RECLAIM_RECEIPT;
}

/* A zeroed object of the kind's own struct. Until it is put into a fleet, it is the caller's. */
void *fleet_object_new(enum fleet_kind kind, const char *ns, const char *name, const char *uid);
void fleet_object_free(struct fleet_object *object);

/* Whether some borrowingLimit of it is not 0. */
bool fleet_queue_can_borrow(const struct fleet_queue *queue);

/* Whether it can borrow without passing the gate. */
static inline bool fleet_queue_borrows_unasked(const struct fleet_queue *queue)
{
    return queue && !queue->gated && fleet_queue_can_borrow(queue);
}

quantity_milli fleet_requested(const fleet_requests *requests, const char *resource);

/* A small cluster on a made-up clock, around the real planner: Kueue, a scheduler, nodes, and
 * borrowers that behave or do not. It keeps its own record of what happened, and shares no logic
 * with the planner. It needs no Check, so the benchmarks use it too. */
#pragma once

#include "plan/plan.h"

#define WORLD_FLAVORS 2
#define WORLD_CPU \
    WORLD_FLAVORS /* its quota comes after the flavors of GPU, in a group of its own */
#define WORLD_QUOTAS (WORLD_CPU + 1)
#define WORLD_QUEUES 40
#define WORLD_EPOCH INT64_C(1800000000000) /* 2027-01-15T08:00:00Z */
#define WORLD_ROUND_MS 40                  /* from a change to whatever reacts to it */
#define WORLD_NONE (-1)
#define WORLD_NAMESPACE "work"

extern const char *const world_flavors[WORLD_QUOTAS];

/* One object's resourceVersion, and whether the planner has yet to see it. */
struct world_stamp {
    uint64_t version;
    bool unseen;
};

struct world_quota {
    int nominal, lending, borrowing, fenced, capped;
};

/* A ClusterQueue, or with no `terms` a Cohort. The first is the root; parents come first. */
struct world_queue {
    char name[24];
    int parent;
    const char *terms; /* its keys under `tenants`, such as "classes: [reserved]" */
    struct world_quota quotas[WORLD_QUOTAS];
    int used[WORLD_QUOTAS];
    int weight;
    bool ungated, strict_fifo;
    struct world_stamp stamp;
};

struct world_node {
    char name[24];
    int flavor, rack, gpus, used;
    int assigned;        /* by Kueue, under `assigns_nodes` */
    fleet_labels labels; /* besides those of its flavor, rack and name */
    bool dead, cordoned;
    instant_ms cordoned_at;
    instant_ms dead_since; /* as its Node says */
    struct world_stamp stamp;
};

/* What a job does when it is given notice. */
enum world_conduct {
    WORLD_IGNORES,
    WORLD_SAVES,
    WORLD_CORRUPTS,
    WORLD_STRIPS,   /* removes the annotation whenever it is written */
    WORLD_REPLACES, /* deletes a pod, again and again, so that a new one comes */
    WORLD_LINGERS,  /* deletes its pods with the most grace that the chart allows */
    WORLD_SLIPS,    /* has left Kueue's control, so a hold deletes no pod */
    WORLD_QUITS,
    WORLD_CONDUCTS,
    WORLD_DRIVEN, /* it has an agent, and a hook of the world does all that the two do */
};

struct world_spec {
    int queue;
    const char *class_name; /* NULL for its queue's first */
    int gpus;               /* a pod */
    int pods;               /* 0 means 1 */
    int flavor;
    int priority;
    bool any_flavor; /* would do, though this Kueue gives it only that one */
    int cpus;        /* a pod, in a world that `counts_cpu` */
    bool one_rack;
    fleet_labels selector; /* its own, on the nodes' `labels` */
    bool huge_affinity;    /* which every node meets */
    int optional_pods;     /* that it asks for too, though this Kueue never gives them */
    bool tolerates_all;    /* so it follows no answer */
    bool plain_pods;
    bool tolerates_cordon;   /* so it says; this scheduler takes no notice */
    duration_ms saves_every; /* outside notice too, if it saves at all */
    const char *recipe;
    bool orphans;      /* its pods outlive its Workload and its limit */
    duration_ms after; /* from now until it is submitted */
    duration_ms grace, save_time;
    duration_ms init_time;        /* for which an init container has the pod's devices */
    int refused_pods;             /* by its namespace's ResourceQuota */
    enum fleet_obstacle obstacle; /* in the way of each pod */
    duration_ms lasts, limit;     /* 0 means for ever; `limit` is its maximum execution time */
    enum world_conduct conduct;
    bool unproven;       /* nothing shows that what it saves is whole */
    bool saves_in_grace; /* on SIGTERM, and not on notice */
    enum { WORLD_RESUMES, WORLD_RESUMES_UNSEEN, WORLD_BEGINS_AGAIN } comeback;
};

struct world_pod {
    char name[32];
    int node;
    fleet_place place; /* its job's, when it was made */
    instant_ms created_at, placed_at, started_at, deleted_by, evict_at;
    int64_t deletion_grace_seconds;
    instant_ms held_from, held_until; /* its devices, really */
    instant_ms whole_at;              /* when all its run's pods first held theirs, if they did */
    duration_ms unseen_for; /* it vanished in or just before an outage, which hid this much */
    bool gone;              /* from its node */
    bool remains;           /* as an object, though it is gone */
    bool succeeded, waited, was_cut_off;
    const char *disruption; /* why Kubernetes evicted it, if it did */
    instant_ms disrupted_at;
    bool was_cordoned;     /* its node, at that time */
    instant_ms excused_at; /* when the referee last saw a good reason for it to have no node */
    struct world_stamp stamp;
    struct {
        const char *notice, *answers;
        instant_ms told_at, evict_at, reported_at, saved_at, saved_before_at;
        int64_t step, resumed_step;
        bool invalid;
        bool saved_since_start;
        struct world_stamp stamp;
    } agent;
};

struct world_recall {
    const char *name;
    struct reclaim_receipt record;
    struct world_stamp stamp;
};

/* The operator's latest for a job. */
struct world_request {
    bool made, stored;
    int64_t attempt;
    duration_ms notice;
    int node;
    uint64_t node_version;
};

struct world_job {
    struct world_spec spec;
    const struct policy_class *class;
    char name[16], uid[16];
    struct arena arena; /* of its pods, holds and receipts */
    void *context;      /* for the world's hooks */

    /* Its Workload. */
    bool exists, active, reserved, admitted, evicted, finished, spared, suspended;
    enum fleet_answer answer;
    int64_t attempt;
    const char *complaint; /* why Kueue refuses it, if not for quota */
    bool untried;          /* Kueue has not yet said why it waits */
    bool preempted;
    instant_ms requeue_at;
    const char *evicted_for; /* Kueue's reason, if its latest eviction was for no hold or limit */
    const struct world_job *preemptor; /* or NULL */
    bool lacks_nodes;                  /* Kueue last refused it for the topology */
    LIST(int) places;                  /* a node for each pod, if Kueue has assigned them */
    bool has_rack;                     /* its Workload names `rack` as its topology assignment */
    int rack;
    fleet_place place; /* the nodes whose marks the gate's answer tolerates */
    instant_ms submitted_at, admitted_at, evicted_at, finished_at;
    duration_ms executed;
    int done; /* the pods that have succeeded before the rest */
    struct fleet_hold hold;
    struct world_stamp stamp;
    LIST(struct world_pod *) pods;

    const char *start_name; /* NULL until it has a StartReceipt */
    struct start_receipt start;
    struct world_stamp start_stamp;
    LIST(struct world_recall *) recalls, disruptions; /* the second are for evicted pods alone */
    struct world_request request;

    /* What really happened. */
    instant_ms first_start, run_start;
    instant_ms told_at;            /* of the notice that stands */
    instant_ms saved_at;           /* within that notice */
    instant_ms held_at;            /* while it ran */
    instant_ms evicted_unasked_at; /* by Kueue, most lately */
    bool ran_unasked;              /* its latest run passed no gate */
    int64_t saved_step;
    int evictions;

    /* The referee's. */
    bool fits, pools; /* the latter if it fits only with CPU from the pool */
    bool may_claim;   /* though it is not sure to fit: that depends on whom urgent work displaces */
    instant_ms claimed_at;
};

struct world {
    struct arena arena;
    uint64_t random, version;
    instant_ms now;
    const char *policy_text;
    struct policy *policy;
    struct world_queue queues[WORLD_QUEUES];
    int queue_count;
    LIST(struct world_node) nodes;
    LIST(struct world_job *) jobs, ever_submitted; /* oldest first */
    const char *paused;
    bool stays_enforced; /* its state has that mark */
    fleet_recipes recipes, savers;
    struct fleet_history history;
    struct fleet_drill drill; /* a request, if it names a job */
    struct world_stamp state_stamp;
    bool one_flavor; /* the queues list only the first */
    bool counts_cpu;
    bool racks;         /* the flavors have a topology */
    bool assigns_nodes; /* it reaches down to them, so Kueue reserves quota only with a place */

    /* The real scheduler scores CPU and memory, which pods ask for in step with their GPUs. By
     * default it thus prefers the emptiest node, and scatters. */
    enum { WORLD_ANY_NODE, WORLD_EMPTIEST, WORLD_TIGHTEST } prefers;
    bool steers;   /* set it before the policy. All nodes are marked from the start. */
    bool scatters; /* pods land on any of the preferred nodes, not the first */

    bool lags;            /* the planner hears of no pod meanwhile */
    int trouble;          /* the percentage of writes that fail, and of events that come late */
    duration_ms slowness; /* each write takes from a third of this to all of it */
    LIST(struct world_flight *) flights;

    /* For long runs. The planner waits until all else is still. While no claim or victim waits, it
     * is not woken by its own records, or by what world_mention() tells it. */
    bool thrifty;
    bool stirred; /* by something that it has not planned for */

    struct fleet *fleet;
    struct plan_report report;
    instant_ms wake_at, next_event;
    bool busy; /* something has just happened */
    uint64_t plans, writes;

    /* All optional. */
    void (*before_step)(struct world *world);
    void (*serve)(struct world *world); /* gives out quota, in place of the random order */
    void (*on_plan)(struct world *world, struct plan *plan);
    void (*on_write)(struct world *world, struct world_job *job, const struct plan_write *write);
    void (*after_step)(struct world *world);
    void *context;
};

struct world *world_new(uint64_t seed);
void world_free(struct world *world);
DEFINE_CLEANUP(struct world *, world_free)

int world_random(struct world *world, int least, int most);
bool world_chance(struct world *world, int percent);

/* Returns its place in `queues`. It owns `gpus` of the first flavor. */
int world_add_queue(struct world *world, int parent, int gpus, const char *terms);
void world_add_nodes(struct world *world, int count, int gpus, int flavor, int rack);

/* With a NULL `value` it takes the label off. */
void world_label_node(struct world *world, int index, const char *key, const char *value);

/* Puts a policy in force; `keys` are all its lines but the head and `tenants`. A flavor that has no
 * nodes gets one that holds all its quota. */
void world_set_policy(struct world *world, const char *keys);

struct world_job *world_submit(struct world *world, struct world_spec spec);
void world_delete(struct world *world, struct world_job *job);

/* Takes a job off `jobs` and frees what it holds, so that a long history costs nothing. It must
 * have finished, with its pods gone and its receipts closed. */
void world_forget(struct world *world, struct world_job *job);

/* What Kueue does. Reserving fails if the job does not fit. */
bool world_reserve(struct world *world, struct world_job *job);
void world_evict(struct world *world, struct world_job *job);
void world_finish(struct world *world, struct world_job *job);

/* A running pod exits of itself. Its object remains, and a failed one is replaced. */
void world_end_pod(struct world *world, struct world_job *job, struct world_pod *pod,
                   bool succeeded);

/* What the operator does. `node` is the one that is drained, or WORLD_NONE. */
void world_request_recall(struct world *world, struct world_job *job, duration_ms notice, int node);
void world_cordon(struct world *world, int node, bool cordoned);
void world_drain(struct world *world, int node, duration_ms notice);

/* Evictions by Kubernetes and by Kueue, with their reason. */
void world_evict_pod(struct world *world, struct world_job *job, struct world_pod *pod,
                     const char *reason);
void world_evict_for(struct world *world, struct world_job *job, const char *reason);

/* Call it after changing any object by hand. */
void world_touch(struct world *world, struct world_stamp *stamp);

/* The same, for a change that can wait until the next plan. */
void world_mention(struct world *world, struct world_stamp *stamp);

/* Lets the planner see everything and plan, out of its turn. */
void world_replan(struct world *world);

void world_run(struct world *world, duration_ms duration);

/* The planner loses its memory, and is down for this long. */
void world_crash(struct world *world, duration_ms down);

/* Whether `time` has come; if not, the world wakes then. */
bool world_reached(struct world *world, instant_ms time);

static inline int world_size(const struct world_job *job)
{
    return job->spec.pods * job->spec.gpus;
}

/* Of a flavor, or of WORLD_CPU. */
static inline int world_need(const struct world_job *job, int quota)
{
    return quota == WORLD_CPU          ? job->spec.pods * job->spec.cpus
           : quota == job->spec.flavor ? world_size(job)
                                       : 0;
}

static inline bool world_has_agent(const struct world_job *job)
{
    return job->spec.conduct == WORLD_SAVES || job->spec.conduct == WORLD_CORRUPTS ||
           job->spec.conduct == WORLD_DRIVEN;
}

/* Its latest recall, or NULL. */
static inline const struct reclaim_receipt *world_recall_of(const struct world_job *job)
{
    return job->recalls.count ? &job->recalls.items[job->recalls.count - 1]->record : NULL;
}

/* Whether this usage, by queue, is within every limit that the operator set. */
bool world_within_quota(const struct world *world, int flavor, const int usage[WORLD_QUEUES]);

/* Whether one queue or Cohort could use `more` beside that, by its own borrowing limit. */
bool world_within_limit(const struct world *world, int flavor, const int usage[WORLD_QUEUES],
                        int queue, int more);

/* For the world's own files, and the referee. */
void world_step_kueue(struct world *world);
void world_step_pods(struct world *world);
void world_delete_pod(struct world *world, struct world_pod *pod, duration_ms grace);
bool world_node_suits(const struct world_node *node, const struct world_job *job);
int world_find_rack(const struct world *world, const struct world_job *job);

/* Kueue writes in a Workload the rack that it keeps the pods to. Here the choice is left open until
 * that keeps a pod waiting. */
void world_name_rack(struct world *world, struct world_job *job);
int world_choose_node(struct world *world, const struct world_job *job,
                      const struct world_pod *pod); /* or WORLD_NONE */
bool world_can_assign(const struct world *world, const struct world_job *job);
void world_assign(struct world *world, struct world_job *job);
void world_count_places(struct world *world, const struct world_job *job, int sign);
void world_send(struct world *world, const struct plan_write *write); /* slowly */
void world_step_writes(struct world *world);
void world_drop_writes(struct world *world); /* those on their way */
struct fleet_history world_copy_history(struct fleet_history history, struct arena *arena);
void world_apply(struct world *world, const struct plan_write *write);
struct world_job *world_job_named(const struct world *world, const char *name); /* or NULL */
struct world_pod *world_pod_named(const struct world_job *job, const char *name);
void world_publish_job(struct world *world, struct world_job *job); /* what is unseen of it */
void world_publish_changes(struct world *world, int late_percent);
struct fleet *world_publish_all(struct world *world);

/* Inside the planner: one root cohort as one plan sees it. All of it lives in the plan's arena.
 *
 * plan.c runs the steps declared at the end, in order. Each fills in the fields marked with its
 * name, and reads only those of earlier steps. */
#pragma once

#include "base/compare.h"
#include "base/text.h"
#include "plan/cost.h"
#include "plan/output.h"

/* How late reclaimd's own writes may make a recall before the planner counts it as late. It comes
 * out of the promise's allowance. */
#define REACTION_MS (2 * SECOND_MS)

/* How long a claim may have room and not get it before reclaimd stops working for it. The scheduler
 * alone may wait 10 s before it tries a pod again. */
#define STALL_MS (30 * SECOND_MS)

/* A stall for which Kueue gave no reason but quota. */
#define STALL_UNEXPLAINED "Kueue did not admit it, though its quota was free"

#define REASON_RUNNING "Running"
#define REASON_LAUNCHING "Launching"
#define REASON_NO_NODES "NoNodes"
#define REASON_DRILL "Drill" /* why it was admitted */

/* Why work is held. */
#define HOLD_RECALLED "Recalled"
#define HOLD_BEHIND_CLAIM "BehindClaim"
#define HOLD_OWNER_WAITING "OwnerWaiting"
#define HOLD_SLOW_LOAN "SlowLoanLeaving"
#define HOLD_TOO_SLOW "TooSlow"
#define HOLD_NO_DOMAIN "NoDomainLeft"
#define HOLD_EXPOSURE "Exposure"
#define HOLD_PAUSED "Paused"
#define HOLD_DOES_NOT_FIT "DoesNotFit"
#define HOLD_WOULD_BORROW "WouldBorrow"
#define HOLD_UNKNOWN_CLASS "UnknownClass"
#define HOLD_WRONG_FLAVOR "WrongFlavor"
#define HOLD_WRONG_TOPOLOGY "WrongTopology"
#define HOLD_NO_CHECKPOINT "NoCheckpoint"
#define HOLD_FLEETING_FOLDER "CheckpointWouldBeLost"
#define HOLD_UNTESTED "Untested"
#define HOLD_RECIPE_FAILED "RecipeFailed"
#define HOLD_DRILL_UNDER_WAY "DrillUnderWay"

/* One resource of one flavor. */
struct slot {
    const char *flavor, *resource;
    bool decides_ownership;
    bool has_nodes; /* capacity: if it has none, they may come on demand, and quota alone counts */
    quantity_milli *ours; /* jobs: by host, what the pods of work that is present hold of it */
    bool sliced;          /* capacity: by its nodes' labels, or by the policy */
    int64_t replicas;    /* capacity: the fewest units that any of its nodes makes of a GPU, or 0 */
    size_t usable_nodes; /* capacity */
    quantity_milli missing;  /* capacity: quota with no usable device behind it */
    quantity_milli exposure; /* victims */
    bool closed;             /* victims: a claim needs all that comes free, so nothing is lent */
    instant_ms
        wanted_since;   /* victims: when the oldest claim that waits for it began; else unset */
    bool wanted_now;    /* victims: and not only by a booking whose time is far off */
    bool wanted_by_job; /* victims: and not by bookings alone */
};

struct amount {
    size_t slot;
    quantity_milli quantity;
};
typedef LIST(struct amount) amounts; /* at most one a slot */

/* What a pool has of one slot, in Kueue's terms. */
struct share {
    const struct fleet_quota *quota; /* or NULL */
    quantity_milli nominal;
    quantity_milli subtree;  /* its own quota and what its children lend it */
    quantity_milli unshared; /* of that, what its lendingLimit keeps from its parent */
    quantity_milli ceiling;  /* on its usage; FLEET_NO_LIMIT leaves that to its parent */
    quantity_milli used;     /* by work with quota, and by what later steps expect to get some */
};

/* A ClusterQueue or a cohort, in the tree that lends quota. */
struct pool {
    const char *name;
    struct pool *parent;
    struct share *shares; /* by slot */
    size_t index;
};

struct tenant {
    struct pool pool;
    const struct fleet_queue *queue; /* NULL for the stand-in of queues that are gone */
    const struct policy_tenant *entry;
    const struct policy_class *const *classes;
    size_t class_count;
    duration_ms horizon;
    quantity_milli *unfilled;  /* ownership: by slot, what is left of its nominal quota */
    quantity_milli *claimable; /* ownership: the same, before the work that can yield */
    quantity_milli *to_keep;   /* fences: by slot, what its fence must keep free */
    const struct job *fenced_for;
    bool has_claim;                 /* ownership: one that is pending */
    const struct job *blocked_head; /* ownership: under StrictFIFO */
};

/* What a workload is to Kueue. */
enum job_state {
    JOB_OUT, /* gone, finished, being evicted, or deactivated by someone else */
    JOB_PENDING,
    JOB_HELD,
    JOB_AT_GATE, /* it has quota, and no decision yet */
    JOB_ADMITTED,
};

/* What it does to devices. Pods can outlast the quota, so this is independent of the state. */
enum job_presence {
    ABSENT,
    STAYING, /* until it ends, or yields */
    LEAVING,
    STUCK, /* it should have left */
};

/* What became of a claim. */
enum claim_standing {
    CLAIM_IGNORED, /* nothing that reclaimd could do would start it */
    CLAIM_SERVED,
    CLAIM_STARVED, /* recalling all that can be recalled would not free enough quota */
    CLAIM_STALLED,
    CLAIM_NO_NODES,
};

/* Why work is held or waits, in words that name no other tenant. */
struct why {
    const char *reason, *message, *remedy;
};

struct choice {
    size_t pod_set;
    const char *flavor;
};

/* A workload with its pods and receipts; or a booking, which has none. */
struct job {
    /* jobs */
    struct fleet_work *work;
    const struct fleet_workload *workload;      /* or NULL */
    const struct start_receipt *start;          /* as stored, or NULL */
    const struct fleet_reclaim_receipt *recall; /* the one that has not released its devices yet */
    const struct policy_booking *booking;
    struct tenant *tenant;
    const struct policy_class *class; /* or NULL */
    const char *key;                  /* breaks ties */
    uint64_t lot;                     /* its first bytes, which nearly always suffice */
    LIST(const struct fleet_pod *) pods;
    enum job_state state;
    enum job_presence presence;
    bool bad_class;
    bool under_terms;
    bool class_yields;
    instant_ms save_to_record; /* a checkpoint that its run should now have on record, or unset */
    bool awaits_drill;
    bool recall_in_flight;
    bool has_saved;  /* some agent of it has reported a valid checkpoint */
    bool spared;     /* by the operator */
    size_t left_out; /* of its line, behind it: see backlog.h */

    amounts usage; /* while it is present */
    duration_ms grace;
    instant_ms since; /* when the run that is present was admitted; or else `queued_at` */
    instant_ms queued_at;
    instant_ms ends_at;    /* when its maximum execution time will have removed it, or TIME_NEVER */
    instant_ms placed_at;  /* of this run's last pod, once all are */
    instant_ms started_at; /* likewise */
    instant_ms gone_at;    /* when it will have left, if it is leaving or becomes a victim */

    /* ownership */
    amounts demand; /* while it waits */
    LIST(struct choice) flavors;
    bool owned;
    const struct slot *lacks; /* if it waits and is not owned, where its tenant has too little */
    bool claim;
    bool far_off; /* a booking whose time has not come: it keeps quota only from slow work */
    bool
        would_borrow; /* a claim that Kueue would give more, or other, quota than its tenant owns */
    struct why no_claim;
    struct why misfit; /* how the quota that it has, or would get, breaks its class */
    bool yields;

    duration_ms notice, min_runtime;

    instant_ms lent_until; /* the first booking that it need not be warned for yet, or TIME_NEVER */
    instant_ms claimed_at;
    instant_ms due; /* TIME_NEVER without a promise */

    /* victims */
    enum claim_standing standing;
    size_t row;          /* of the bound, from which a served claim counts */
    instant_ms ready_by; /* its due time, or the soonest after it that its victims can be gone */
    bool short_of_nodes;
    bool awaits_nodes; /* it is short of them, or was until just now */
    bool overtakes;
    bool in_doubt;       /* where earlier claims land decides whether it has a place */
    instant_ms nodes_at; /* when the last work that it needs off its nodes will be gone */
    bool recallable;     /* it is in `yielding` */
    bool victim;
    bool drilled; /* a victim for no other reason */
    bool pinned;  /* a victim for the sake of nodes */
    instant_ms warn_at;
    size_t turn;   /* its place in `yielding`, from 1 */
    int announced; /* 0, or 1 with a recall, or 2 with its notice given */
    struct cost cost;

    /* fences */
    bool has_room;
    bool timed; /* it has room, and is expected to take it */
    bool stalls;
    bool behind_claim;

    /* gate */
    bool judged;
    bool on_trial;      /* it passed as the one job of an untested recipe */
    struct why refusal; /* no reason if it passed */

    /* holds */
    bool reviewed;

    /* starts */
    instant_ms free_at;
};
typedef LIST(struct job *) job_list;

/* What was gathered of a line: see backlog.h. */
struct front {
    struct fleet_line *line;
    job_list jobs;
};

struct cohort {
    struct fleet *fleet;
    const struct fleet_scope *scope;
    const struct policy *policy; /* or NULL */
    instant_ms now;
    struct plan *plan;
    struct arena *arena;
    struct plan_report *report;
    bool enforcing, paused;

    LIST(struct slot) slots;
    struct pool *root;
    LIST(struct pool *) pools;   /* parents first */
    LIST(struct tenant) tenants; /* by name */
    struct tenant stray;
    duration_ms shortest_horizon;

    job_list jobs;     /* ownership puts them in the order in which they fill quota */
    job_list gathered; /* the same as they lie in memory, for passes in which order is no matter */
    job_list
        notable; /* likewise, without the many that just run, and that most steps can pass over */
    LIST(struct front) fronts;
    job_list bookings;
    job_list claims;   /* with bookings, and owned work that waits for nodes; earliest first */
    job_list yielding; /* victims: in the order in which they are spared */
    job_list victims;  /* victims: in no order; some may have been spared since they were listed */
    struct bound *bound;
    struct rooms *rooms;
    bool fences_up;
};

#define REACHED(cohort, time) plan_reached((cohort)->plan, (cohort)->now, time)
#define SAY(cohort, ...) arena_printf((cohort)->arena, __VA_ARGS__)

/* Runs the steps up to the gate, given the `fleet`, `scope`, `now`, `plan` and `report`. */
void plan_assess(struct cohort *cohort);

void setup_check(struct cohort *cohort);
void pools_build(struct cohort *cohort);
void jobs_gather(struct cohort *cohort);
void capacity_measure(struct cohort *cohort);
void ownership_fill(struct cohort *cohort);
void ownership_conclude(struct cohort *cohort);
void victims_choose(struct cohort *cohort);
void fences_plan(struct cohort *cohort);
void gate_plan(struct cohort *cohort);
void holds_plan(struct cohort *cohort);
void recalls_plan(struct cohort *cohort);
void recipes_plan(struct cohort *cohort);
void starts_plan(struct cohort *cohort);

/* The latest known state of every object, joined up and divided among root cohorts.
 *
 * The fleet owns all that it points to. It reads no clock and does no I/O. */
#pragma once

#include "fleet/objects.h"

/* What the planner noticed and has not stored in a receipt. Losing these in a restart can only make
 * a recorded time coarser, a wait begin again, or an older job go first. */
struct fleet_notes {
    const char *no_claim_reason; /* a constant; set once it was seen waiting and was no claim */
    instant_ms claim_since;
    instant_ms room_since;    /* since when Kueue could have admitted it, and has not */
    instant_ms turn_since;    /* likewise, for a borrower that others are kept out for */
    instant_ms requeued_at;   /* when it was last held so that Kueue would try it afresh */
    instant_ms refused_at;    /* since when its growth has been refused */
    instant_ms ended_at;      /* when its run was first seen to be over */
    instant_ms watched_since; /* no pod of it has vanished unseen since then */
    uint64_t metered;         /* a hash of its pods, as its receipt last accounted for them */
    instant_ms news_at;       /* when they were first seen to differ from that */
    bool had_room;            /* in the last plan, room was free or being made for it */
    bool waited_at_gate;      /* for its nodes, so its answer says nothing of the gate's speed */
};

/* A Workload's latest admission, which can be over and gone before any receipt has it. */
struct fleet_admission {
    instant_ms time; /* unset if none was seen */
    int64_t attempt, pods;
    enum receipt_end end; /* END_SUCCEEDED or END_FAILED, once Kueue has said which */
    instant_ms held_at;   /* when a hold of reclaimd's ended it, if one was seen */
};

/* A write to a workload that was sent, and whose outcome is not known yet. */
enum fleet_assumption { FLEET_ASSUME_NOTHING, FLEET_ASSUME_READY, FLEET_ASSUME_HELD };

/* The pods that name one workload; or those that name none, and have one owner. */
struct fleet_group {
    struct fleet_pod *pods;            /* by group_next */
    LIST(struct fleet_pod *) departed; /* see departed.h */
    LIST(struct fleet_work *) works;   /* those that point to it */
    LIST(struct fleet_pod *) guests;   /* its own pods that are in the group of a first slice */
    bool has_work, metered;
    bool is_elastic; /* its works are the slices of one job */
    char *key;
    size_t users; /* its pods, and the works that point to it */
    UT_hash_handle hh;
};

/* Pending workloads of one LocalQueue that ask for the same, and have no hold or receipt. */
struct fleet_line {
    char *key;
    LIST(struct fleet_work *) works; /* by when they were submitted, and then by `uid` */
    size_t reach;                    /* the planner's note of how many of them it has to read */
    const char *noted; /* and of what it noted on the rest; NULL once one has joined */
    size_t queue;      /* its place in the scope's `queues`, from 1; 0 until the planner notes it */
    UT_hash_handle hh;
};

/* In seconds. The control keeps it. */
struct fleet_stopwatch {
    double since, spent;
};

/* One workload `uid` and its receipts, which outlive the Workload. */
struct fleet_work {
    char *uid;
    struct fleet_workload *workload;   /* or NULL */
    struct fleet_start_receipt *start; /* or NULL */
    LIST(struct fleet_reclaim_receipt *) recalls;
    struct fleet_group *named, *owned; /* by its Workload's name, and by its job; or NULL */
    struct fleet_workload *slice; /* that has this `uid`; it is `workload` unless that is elastic */
    struct fleet_work *standing;  /* whose slice `workload` is, if not its own: see elastic.h */
    bool follows, has_spared_slice;
    struct fleet_notes notes;
    struct fleet_admission admission;
    enum fleet_assumption assumed;
    fleet_place assumed_place; /* of that answer; not owned */
    bool recall_in_flight;     /* likewise a new ReclaimReceipt, so that no other victim is chosen
                                  meanwhile */
    bool promotion_in_flight;  /* and a loan's promotion, so that nobody is promised its quota */
    bool withdrawal_in_flight; /* and the end of its notice: see plan/assume.h */
    struct fleet_stopwatch stopwatch;
    struct fleet_scope *scope;
    struct fleet_line *line; /* or NULL */
    instant_ms in_line_since;
    struct fleet_work *prev, *next, *single_prev, *single_next;
    UT_hash_handle hh;
};

/* A write is assumed of the work whose Workload it goes to. */
static inline enum fleet_assumption fleet_assumed(const struct fleet_work *work)
{
    return (work->standing ?: work)->assumed;
}

struct fleet_verdict {
    enum receipt_check result;
    const char *reason; /* NULL unless it has failed */
};

/* Kept up to date by the fleet: see health.h. */
struct fleet_health {
    struct fleet_verdict validator, canary, network;
};

/* A node's name with what is bound to it, even if the Node is gone. */
struct fleet_host {
    char *name;
    struct fleet_node *node;  /* or NULL */
    instant_ms unready_since; /* the Node's, which outlasts it */
    size_t pods;
    fleet_requests used; /* by all but canaries; under "pods", how many have not ended */
    LIST(const struct fleet_pod *) probes;
    LIST(const struct fleet_device_slice *) slices;
    struct fleet_health health;
    instant_ms launch_failed_at; /* when a pod with GPUs last did so here */
    uint64_t excused_pod;        /* a validator that failed while all GPUs were in use, */
    int64_t excused_restarts;    /* and the last of its tries that this excuses */
    size_t index;                /* its place in `hosts`: see fleet_number_hosts() */
    UT_hash_handle hh;
};

/* A root cohort: the unit of planning. Whatever has no cohort is in the scope named "". */
struct fleet_scope {
    char *name;
    struct fleet_state *state;          /* or NULL */
    LIST(struct fleet_queue *) queues;  /* by name */
    LIST(struct fleet_queue *) cohorts; /* its Cohort objects; a cohort need not have one */
    struct fleet_work *works;           /* by next */
    struct fleet_line *lines;
    struct fleet_work *singles; /* the work that is in no line, by single_next */
    bool dirty;                 /* it has changed since it was last planned */
    bool pressing; /* and a gate answer, a claim or a recall may be waiting on that change */
    UT_hash_handle hh;
};

struct fleet {
    struct fleet_object *objects[FLEET_KINDS];
    bool listed[FLEET_KINDS]; /* so what is not here does not exist. Whoever lists sets it. */
    struct fleet_work *works;
    struct fleet_host *hosts;
    struct fleet_scope *scopes;
    struct fleet_group *groups;
    LIST(const struct fleet_pod *) repelling; /* the placed pods that have an anti-affinity */
    LIST(const struct fleet_pod *) canaries;
    instant_ms canary_created_at;          /* the latest, even if it is gone */
    const char *own_ns;                    /* reclaimd's; set it before any pod is put */
    struct fleet_node_index *node_indexes; /* see node_index.h */
    struct arena node_index_arena;
    uint64_t node_index_epoch;               /* from 1; it changes when that arena is cleared */
    const char *kueue_ns, *kueue_config_map; /* where Kueue's configuration is looked for */
    struct fleet_shape *shapes;              /* see shapes.h */
    LIST(struct fleet_counted_class) counted_classes; /* see devices.h */
    struct arena counted_class_arena;
    /* The widest kind of change that the counts of devices do not show yet. */
    enum { FLEET_COUNTED, FLEET_NEW_TEMPLATES, FLEET_NEW_SLICES, FLEET_NEW_CLASSES } uncounted;
    LIST(const struct fleet_node *) planned_drains; /* the nodes that have one */
    bool hosts_numbered;
    bool needs_division;
    bool canaries_dirty, marks_dirty;
    bool settings_dirty;          /* a policy, a state or the AdmissionCheck has changed */
    struct receipt_outage outage; /* when no reclaimd led, just before this one */

    /* For the leader, which alone closes receipts. An open one that leaves the API server then
     * stays here, as `missing`, until it is written again or turns out to have been closed. */
    bool keeps_receipts;
    LIST(struct fleet_object *) displaced; /* has all that fleet_needs_new_place() */
    bool displaced_dirty;
    LIST(const char *) unswept; /* namespaces with receipts to move or originals to delete; owned */
};

/* Walks a hash table of the fleet. The body must not add to it or remove from it. */
#define MAP_EACH(item, head) \
    for (__typeof__ (&*(head))(item) = (head); (item); (item) = (item)->hh.next)

/* Walks the objects of one kind as its own struct, such as `source` for FLEET_SOURCE. */
#define FLEET_EACH(type, item, fleet, kind)                                                \
    for (const struct fleet_##type *(item) = (const void *)(fleet)->objects[kind]; (item); \
         (item) = (item)->object.hh.next)

struct fleet *fleet_new(void);
void fleet_free(struct fleet *fleet);
DEFINE_CLEANUP(struct fleet *, fleet_free)

/* The object, as its kind's own struct, or NULL. `name` may be NULL. */
void *fleet_find(const struct fleet *fleet, enum fleet_kind kind, const char *ns, const char *name);

/* Takes `object`. It replaces the one of the same name, unless that is newer: the answer to a
 * write may overtake the watch. */
void fleet_put(struct fleet *fleet, struct fleet_object *object);

/* Forgets an object, if it still has this `uid`, or any if that is NULL. */
void fleet_remove(struct fleet *fleet, enum fleet_kind kind, const char *ns, const char *name,
                  const char *uid);

/* Whatever is not put, or kept, between these two was deleted. */
void fleet_begin_list(struct fleet *fleet, enum fleet_kind kind);
void fleet_end_list(struct fleet *fleet, enum fleet_kind kind);

/* Brings the scopes and the counts of devices up to date. Call it before reading either. Scopes are
 * never removed. */
void fleet_divide(struct fleet *fleet);
struct fleet_scope *fleet_scope(struct fleet *fleet, const char *name);

/* The root of the tree that a cohort is in; "" for NULL or a cycle. */
const char *fleet_root_of(const struct fleet *fleet, const char *cohort);

struct fleet_work *fleet_work(const struct fleet *fleet, const char *uid);  /* or NULL */
struct fleet_host *fleet_host(const struct fleet *fleet, const char *name); /* or NULL */

/* Whether it is being deleted, and is not reclaimd's own. */
bool fleet_namespace_is_ending(const struct fleet *fleet, const char *ns);

/* Whether a receipt must be created anew: it is missing, or its namespace is ending. */
bool fleet_needs_new_place(const struct fleet *fleet, const struct fleet_object *receipt);

/* Whether Kueue has reserved quota for it, and waits for reclaimd's answer. */
bool fleet_is_at_gate(const struct fleet_work *work);

/* The ClusterQueue that the work is in, was last in or waits for, or NULL. */
const char *fleet_queue_name(const struct fleet *fleet, const struct fleet_work *work);

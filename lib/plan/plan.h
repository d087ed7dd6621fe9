/* Decides everything: (fleet, now) -> the writes that are still missing, and when to look again.
 *
 * Planning does no I/O and reads no clock. It changes nothing in the fleet but its notes, so a
 * restart is an ordinary replan. A plan points into the fleet: use it before the fleet changes. */
#pragma once

#include "fleet/fleet.h"

enum plan_action {
    PLAN_FENCE, /* sets every fence and cap of a ClusterQueue, and restores the other limits */
    PLAN_HOLD,
    PLAN_RELEASE, /* ends a hold */
    PLAN_ANSWER,  /* sets the admission check to Ready */
    PLAN_RETRACT_ANSWER,
    PLAN_TELL_POD,
    PLAN_TELL_AGENT,
    PLAN_MARK_POD,    /* gives it the condition DisruptionTarget */
    PLAN_UNTRACK_POD, /* removes the finalizer by which its Job would count it as failed */
    PLAN_DELETE_POD,
    PLAN_SUSPEND_JOB,
    PLAN_SCALE_BACK, /* gives an elastic job the size that it has quota for */
    PLAN_START_RECEIPT,
    PLAN_RECLAIM_RECEIPT,
    PLAN_PAUSE,
    PLAN_RECIPES,
    PLAN_SAVERS,
    PLAN_HISTORY, /* stores what fair sharing remembers */
    PLAN_END_REQUESTS,
    PLAN_STORE_POLICY, /* or, without a source, takes the cohort's policy out of force */
    PLAN_STAY_ENFORCED,
    PLAN_VERDICT,
    PLAN_ORPHAN, /* the state of a policy that has lost its ConfigMap bears its status */
    PLAN_ACTIVATE_CHECK,
    PLAN_START_CANARY,
    PLAN_PROOF,       /* puts a canary's result on its node */
    PLAN_TAINT,       /* adds reclaimd's taint to a node, or removes it if it is there */
    PLAN_MARK_NODE,   /* likewise its mark */
    PLAN_BEGIN_DRAIN, /* cordons a node whose planned drain is due */
    PLAN_END_DRAIN,   /* removes that plan */
};

/* Writes are sent in this order. Each has the urgency of what waits on it. */
enum plan_urgency {
    PLAN_FOR_EVICTION,
    PLAN_FOR_NOTICE,
    PLAN_FOR_GATE,
    PLAN_FOR_RECORD,
    PLAN_URGENCIES
};

/* What to tell the world once a write has succeeded. */
struct plan_event {
    const char *reason; /* a constant */
    const char *note;
    enum { PLAN_NORMAL, PLAN_WARNING, PLAN_LOG_ONLY } type;
};
typedef LIST(struct plan_event) plan_events;

struct plan_limit {
    const struct fleet_quota *quota;
    quantity_milli fenced_to;
    bool is_cap; /* of its borrowingLimit, and no fence of its lendingLimit */
};

/* With no `id`, the notice is withdrawn. */
struct plan_notice {
    const char *id;
    instant_ms notice_at, evict_at;
    bool dismisses; /* an agent that waits to leave, and leaves its notice alone */
};

/* One pod set of an elastic job. */
struct plan_size {
    size_t pod_set;
    int64_t pods;
    receipt_texts unplaced_pods; /* by name: the ones to delete */
};
typedef LIST(struct plan_size) plan_sizes;

struct plan_canary {
    const struct fleet_checks *checks;
    const struct fleet_node *node;
    const char *peer;    /* the other node of a pair */
    const char *address; /* of the pod there that listens; NULL if this one is to */
};

struct plan_exposure {
    const char *flavor, *resource;
    quantity_milli quantity;
};

/* Devices whose nodes are to be marked. */
struct plan_steered {
    const char *flavor, *resource;
};

/* A tenant under fairSharing. Both fractions are of what the cohort lends, from 0 to 1. */
struct plan_share {
    const char *queue;
    double weight;
    double share; /* past use included */
    double due;   /* by the weights of those that borrow now, or wait to */
};

/* A setting that keeps a cohort from being enforced, unless it has been already. */
struct plan_problem {
    enum { PLAN_QUEUE_RECLAIMS, PLAN_QUEUE_UNGATED, PLAN_NO_QUEUES } kind;
    const char *queue;
    const char *message;
};

/* How a cohort stands. Unlike the writes, it points only into its own arena. */
struct plan_report {
    struct arena arena;
    struct digest_text digest; /* of the policy that was planned with; empty without one */
    bool enforcing;
    bool obstructed; /* its mode is to enforce, and there are problems */
    const char *paused;
    LIST(struct plan_problem) problems;
    LIST(struct plan_exposure) exposures;
    LIST(struct plan_steered) steered;
    LIST(const char *) impossible_bookings; /* a sentence each */
    uint64_t standing;                      /* changes whenever any of the above does */
    LIST(struct plan_share) shares;         /* of the tenants that have either */
    LIST(const char *) wanted_flavors;      /* by claims that are being served */
    size_t loans, claims, late_claims, victims, holds, fences;
    bool owner_waits; /* a claim, a booking or a later pod does */
    bool is_calm;     /* so the next plan begins by reading less: see decide/backlog.h */
};

struct plan_write {
    enum plan_action action;
    enum plan_urgency urgency;
    const struct fleet_object *object; /* as decided on; NULL to create it, and for a Job */
    const char *ns, *name;
    union {
        LIST(struct plan_limit) limits;
        struct fleet_hold hold;
        struct {
            bool binding; /* PLAN_ANSWER: whether the work is admitted under terms */
            fleet_place place;
        };
        struct plan_notice notice;
        int64_t grace_seconds;
        struct {
            const struct fleet_job_kind *kind;
            const char *uid;
            plan_sizes sizes; /* PLAN_SCALE_BACK */
        } job;
        const struct start_receipt *start;
        const struct reclaim_receipt *recall;
        const char *pause_reason;
        fleet_recipes recipes;       /* or the savers */
        receipt_texts workload_uids; /* whose recall is no longer requested */
        struct fleet_history history;
        struct plan_canary canary;
        struct {
            enum fleet_test test;
            struct fleet_proof proof;
        } proof;
        struct {
            const char *cohort;
            const struct fleet_source *source;
            instant_ms since;
        } store;
        struct {
            const char *rival;                /* the ConfigMap that already has its cohort */
            const struct plan_report *report; /* of the policy in force from it, or NULL */
        } verdict;
        struct {
            instant_ms since;
            const struct plan_report *report; /* or NULL */
        } orphan;
    };
    plan_events events;
};

struct plan {
    struct arena arena;
    LIST(struct plan_write) writes;
    LIST(const struct fleet_workload *) claims; /* that its victims may be for */
    instant_ms wake_at; /* TIME_NEVER if only a change in the fleet can change the plan */
};

/* For CLEANUP too. */
void plan_clear(struct plan *plan);
void plan_report_clear(struct plan_report *report);

/* Plans one scope of a divided fleet. Overwrites `plan`, and replaces the old `report`. */
void plan_cohort(struct fleet *fleet, const struct fleet_scope *scope, instant_ms now,
                 struct plan *plan, struct plan_report *report);

/* The latest report on a cohort, or NULL. */
typedef const struct plan_report *plan_find_report(void *context, const char *cohort);

/* Plans what belongs to no cohort: which policies are in force, their verdicts, and the
 * AdmissionCheck. A verdict is planned whether or not the ConfigMap already bears it. */
void plan_settings(struct fleet *fleet, plan_find_report *find_report, void *context,
                   instant_ms now, struct plan *plan);

/* Plans the writes that give each displaced receipt a new place. */
void plan_displaced(const struct fleet *fleet, struct plan *plan);

/* Plans the nodes' marks. Call it after the cohorts, whose reports say where they steer. */
void plan_marks(struct fleet *fleet, plan_find_report *find_report, void *context,
                struct plan *plan);

/* Plans the canaries of all nodes. Call it after the cohorts, whose claims they must not delay. */
void plan_canaries(struct fleet *fleet, plan_find_report *find_report, void *context,
                   instant_ms now, struct plan *plan);

/* Adds to a plan what is due of the nodes' planned drains, whatever cohorts use those. */
void plan_drains(const struct fleet *fleet, instant_ms now, struct plan *plan);

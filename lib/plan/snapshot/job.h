/* The facts of one job, and questions about them. */
#pragma once

#include "plan/snapshot/cohort.h"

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

/* How far an elastic job is with a new slice: see growth.h. */
enum job_resizing {
    NOT_RESIZING,
    RESIZING,
    RESIZING_UP,   /* the slice is at the gate, with more pods */
    RESIZING_BACK, /* it is there with none that the job has no quota for */
};

/* A workload with its pods and receipts; or a booking, which has none. */
struct job {
    struct fleet_work *work;
    const struct fleet_workload *workload;      /* or NULL */
    const struct start_receipt *start;          /* as stored, or NULL */
    const struct fleet_reclaim_receipt *recall; /* the one that has not released its devices yet */
    const struct fleet_recall_request *request; /* the operator's, while it stands */
    const struct policy_booking *booking;
    const struct job *grows; /* if it is only the growth of this one */
    const struct tenant *tenant;
    const struct policy_class *class; /* or NULL */
    size_t index;                     /* its place in the cohort's `jobs` */
    const char *key;                  /* breaks ties */
    uint64_t uid_prefix;              /* its first bytes, which nearly always suffice */
    int64_t priority;                 /* the lowest, once its Workload is gone */
    LIST(const struct fleet_pod *) pods;
    enum job_state state;
    enum job_presence presence;
    enum job_resizing resizing;
    bool outgrown; /* its growth was refused, and it has not been scaled back */
    enum reason held_for;
    bool bad_class;   /* it names one that its tenant may not use */
    bool under_terms; /* it was admitted under those of its class */
    bool ungated; /* or by a queue that lets it borrow unasked, or would be if it were released */
    bool class_yields;
    bool class_bursts; /* it promises too: see policy_bursts() */
    bool firm; /* in such a class, its run is on record as one that no other tenant may recall */
    bool needs_attention;  /* it is on that list of the snapshot's */
    bool recall_in_flight; /* its first ReclaimReceipt has been sent, and not yet seen */
    bool exempt;           /* the operator has spared it */
    bool drill_requested; /* by the operator. It is a loan even if it fits, so it recalls nobody. */
    bool awaits_drill;
    bool has_saved;  /* some agent of it has reported a valid checkpoint */
    size_t left_out; /* of its line, behind it: see decide/backlog.h */

    amounts usage;                               /* while it is present */
    amounts reservation;                         /* while it is at the gate */
    duration_ms class_notice, class_min_runtime; /* 0 unless its class yields */
    duration_ms grace;
    instant_ms since; /* when the run that is present was admitted; or else `queued_at` */
    instant_ms queued_at;
    instant_ms ends_at;    /* when its maximum execution time will have removed it, or TIME_NEVER */
    instant_ms placed_at;  /* of this run's last pod, once all are */
    instant_ms started_at; /* likewise */
    instant_ms unplaced_since; /* see later_pods.h; `placed_at` is unset meanwhile */
    instant_ms grown_at;       /* when those of its latest growth had all started */
    instant_ms leaves_at;      /* if it is LEAVING or STUCK */

    /* What the steps make of it. Each is NULL until its step has run. */
    const struct fit *fit;           /* quota/fit.h */
    const struct terms *terms;       /* quota/fit.h */
    const struct claim *claim;       /* decide/claims.h; only if reclaimd could work for it */
    const struct victim *victim;     /* rules/eviction_rules.h; only if it must leave */
    const struct borrower *borrower; /* decide/turns.h; only if it waits under fairSharing */
    const struct decision *decision; /* only if the gate has judged it */
    bool promoted;                   /* decide/promotions.h */
};

/* The gate's decision on waiting work. Earlier stages read it when the gate asks them about the
 * next job. */
struct decision {
    struct why refusal; /* no reason if it passed */
    bool on_trial;      /* it is the one job of an untested recipe */
    bool fits_bound;    /* so the bound counts it as running, once this is committed */
    bool waits;         /* it has passed, and is not answered until its place is clear */
    fleet_place place;  /* for the answer */
};

/* The one way for a step to change a job: it hangs its result on it. */
#define JOB_ATTACH(to, field, result) ((void)(((struct job *)(to))->field = (result)))

static inline bool job_has_passed_gate(const struct job *job)
{
    return job->decision && !job->decision->refusal.reason;
}

/* Its recall's notice has been announced. */
static inline bool job_is_warned(const struct job *job)
{
    return job->recall && job->recall->record.announced_at;
}

typedef LIST(const struct fleet_pod *) pod_list;

/* Its latest run on the stored receipt, or NULL. */
static inline const struct receipt_run *job_last_run(const struct job *job)
{
    return job->start ? LIST_LAST(&job->start->runs) : NULL;
}

/* The number of the run that is present, or was last. */
static inline int64_t job_attempt(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);
    bool has_quota = job->state == JOB_ADMITTED || job->state == JOB_AT_GATE;

    return run && !has_quota ? run->attempt : job->workload ? job->workload->attempt : 0;
}

static inline const struct receipt_run *job_run(const struct job *job, int64_t attempt)
{
    for (size_t i = job->start ? job->start->runs.count : 0; i-- > 0;)
        if (job->start->runs.items[i].attempt == attempt)
            return &job->start->runs.items[i];
    return NULL;
}

static inline bool job_waits(const struct job *job)
{
    return job->state == JOB_PENDING || job->state == JOB_HELD || job->state == JOB_AT_GATE;
}

/* Its hold has been sent, and not yet answered. */
static inline bool job_hold_may_fail(const struct job *job)
{
    return job->state == JOB_HELD && job->workload->active;
}

/* It waits, and has no pod that could use its quota. */
static inline bool job_lacks_pods(const struct job *job)
{
    return job_waits(job) && job->workload && job->workload->lacks_pods && !job->workload->admitted;
}

/* It runs as a loan, in a class whose work is firm where it fits. */
static inline bool job_awaits_promotion(const struct job *job)
{
    return job->class_bursts && job->state == JOB_ADMITTED && job->under_terms && !job->firm;
}

/* Whether its own tenant's more urgent work could recall it now. */
static inline bool job_is_displaceable(const struct cohort *cohort, const struct job *job)
{
    return job->tenant->displaces && job->state == JOB_ADMITTED && job->presence == STAYING &&
           job->class_yields && (job->under_terms || cohort->policy->recalls_preexisting) &&
           !job->exempt && !cohort->paused;
}

/* When its run was admitted; for work that waits, as if that were now. */
static inline instant_ms job_run_start(const struct cohort *cohort, const struct job *job)
{
    return job_waits(job) && job->presence == ABSENT ? cohort->now : job->since;
}

static inline bool pod_is_live(const struct fleet_pod *pod)
{
    return !pod->ended;
}

static inline bool pod_awaits_node(const struct fleet_pod *pod)
{
    return pod_is_live(pod) && !pod->node && !pod->object.deleted_by;
}

static inline bool pod_is_of_set(const struct job *job, const struct fleet_pod *pod,
                                 const struct fleet_pod_set *set)
{
    return job->workload->pod_sets.count == 1 || text_equal(pod->pod_set, set->name);
}

/* Bound to a node that is gone or does not answer. */
static inline bool pod_is_cut_off(const struct fleet_pod *pod)
{
    return pod->host && !(pod->host->node && pod->host->node->ready);
}

/* Its pods stay on after a run that had a maximum execution time. */
static inline bool job_outlives_limit(const struct job *job)
{
    return job->state == JOB_OUT && job->presence == STAYING && job->start &&
           job->start->quota.limit_seconds;
}

/* Whether Kueue has admitted the run that the receipt, or a recall, numbers `attempt`. */
bool job_runs(const struct job *job, int64_t attempt);

/* Kueue keeps the gate's answer when it takes quota away without an eviction, as from a StatefulSet
 * at zero, and would admit the Workload on it again. `workload` may be NULL. */
static inline bool job_answer_is_stale(const struct cohort *cohort,
                                       const struct fleet_workload *workload)
{
    return cohort->enforcing && workload && workload->answer > FLEET_ASKED &&
           !workload->reserved_in && (!workload->finished || workload->cut == FLEET_ON_HOLD);
}

/* Whether its stored receipt has the gate's decision on the quota that it holds now. */
bool job_decided(const struct job *job);

/* When its latest run ended, as well as is known, if that is not yet on the receipt. */
instant_ms job_ended_at(const struct cohort *cohort, const struct job *job);

/* The same for the record. A run that ended unseen while reclaimd was down may have ended at once.
 */
instant_ms job_last_seen(const struct cohort *cohort, const struct job *job);

/* When its recall evicted it, if that took its Workload away before the receipt said so; or unset.
 */
instant_ms job_evicted_unseen(const struct cohort *cohort, const struct job *job);

/* The `spec` of a new receipt for it. */
struct receipt_subject job_subject(const struct cohort *cohort, const struct job *job);

/* The name of its StartReceipt, with which those of its recalls begin. */
const char *job_receipt_name(const struct cohort *cohort, const struct job *job);

const char *job_namespace(const struct job *job);

/* Its pods, and the fleet's records of those that have vanished. */
pod_list job_pod_history(const struct cohort *cohort, const struct job *job);

/* When work that has been warned, or evicted, will be gone. */
instant_ms presence_gone_at(const struct cohort *cohort, const struct job *job);

/* Whether a pod that should have left by `deadline` is past waiting for. */
bool pod_is_stuck(const struct cohort *cohort, const struct fleet_pod *pod, instant_ms deadline);

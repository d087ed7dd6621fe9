/* Inside the planner: questions about one job. */
#pragma once

#include "plan/cohort.h"

typedef LIST(const struct fleet_pod *) pod_list;

/* Its latest run on the stored receipt, or NULL. */
static inline const struct receipt_run *job_last_run(const struct job *job)
{
    return job->start ? LIST_LAST(&job->start->runs) : NULL;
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

/* What it has, or else what it waits for. */
static inline const amounts *job_amounts(const struct job *job)
{
    return job_waits(job) ? &job->demand : &job->usage;
}

/* From notice to the end of its pods' grace. */
static inline duration_ms job_lead(const struct job *job)
{
    return job->notice + job->grace;
}

static inline bool pod_is_live(const struct fleet_pod *pod)
{
    return !pod->ended;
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

/* Whether its stored receipt has the gate's decision on the quota that it holds now. */
bool job_decided(const struct job *job);

/* The soonest that notice may be given; for work that waits, as if it were admitted now. */
instant_ms job_earliest_notice(const struct cohort *cohort, const struct job *job);

/* For its `ends_at`. */
instant_ms job_find_end(const struct cohort *cohort, const struct job *job);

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
const char *job_receipt_name(const struct cohort *cohort, const struct receipt_subject *subject);

const char *job_namespace(const struct job *job);

/* Fills `departures` with the victims and the work that is leaving, soonest gone first. */
void jobs_list_departures(struct cohort *cohort, job_list *departures);

/* Inside jobs_gather, while each job's pods are at hand: adds up what they hold on each host. */
void capacity_prepare(struct cohort *cohort);
void capacity_count(struct cohort *cohort, const struct job *job);

/* Inside jobs_gather: finds its pods, how far they have got, and whether it still holds devices. */
void presence_observe(struct cohort *cohort, struct job *job);

/* Its pods, and the fleet's records of those that have vanished. */
pod_list presence_history(struct cohort *cohort, const struct job *job);

/* When a victim will be gone, given what has been announced to it. */
instant_ms presence_gone_at(const struct cohort *cohort, const struct job *job);

/* Whether a pod that should have left by `deadline` is past waiting for. */
bool presence_is_stuck(struct cohort *cohort, const struct fleet_pod *pod, instant_ms deadline);

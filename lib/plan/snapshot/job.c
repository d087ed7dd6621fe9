#include "plan/snapshot/job.h"

#include "fleet/job_name.h"

#include <inttypes.h>

bool job_runs(const struct job *job, int64_t attempt)
{
    const struct fleet_workload *workload = job->workload;

    return workload && workload->admitted && workload->reserved_in && workload->active &&
           !workload->evicted && !workload->finished && workload->attempt == attempt;
}

bool job_decided(const struct job *job)
{
    return job->start && job->workload && job->start->quota.attempt == job->workload->attempt &&
           job->start->quota.decision && job->start->quota.decision != DECISION_HELD;
}

instant_ms job_ended_at(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;
    const struct receipt_run *run = job_last_run(job);
    struct fleet_notes *notes = &job->work->notes;

    if (run && run->ended_at)
        return run->ended_at;
    if (workload && workload->hold.reason && !workload->active)
        return workload->hold.since;
    if (workload && (workload->finished_at || workload->evicted_at))
        return workload->finished_at ? workload->finished_at : workload->evicted_at;
    if (!notes->ended_at)
        notes->ended_at = cohort->now;
    return notes->ended_at;
}

static bool vanished_in_outage(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;
    const struct receipt_run *run = job_last_run(job);
    bool left_no_trace =
        !workload || (run && workload->attempt > run->attempt &&
                      (workload->attempt > run->attempt + 1 || !workload->evicted));

    return left_no_trace && job_ended_at(cohort, job) <= cohort->fleet->outage.to + REACTION_MS;
}

instant_ms job_last_seen(const struct cohort *cohort, const struct job *job)
{
    instant_ms ended_at = job_ended_at(cohort, job);

    return vanished_in_outage(cohort, job) ? LESSER(cohort->fleet->outage.from, ended_at)
                                           : ended_at;
}

instant_ms job_evicted_unseen(const struct cohort *cohort, const struct job *job)
{
    const struct reclaim_receipt *recall = job->recall ? &job->recall->record : NULL;

    if (job->workload || !recall || !recall->notice_at)
        return TIME_UNSET;
    if (job->work->admission.held_at >= recall->notice_at)
        return job->work->admission.held_at;

    /* A hold takes their Workload away, perhaps before it is seen. */
    if (!fleet_subject_is(&recall->subject, KIND_BARE_PODS))
        return TIME_UNSET;
    if (recall->phase == PHASE_CHECKPOINTED)
        return recall->checkpoint.reported_at;

    /* A leader works on for a moment after it last renews its Lease. */
    duration_ms margin = vanished_in_outage(cohort, job) ? REACTION_MS : 0;
    return recall->phase == PHASE_WARNED && recall->evict_at <= job_last_seen(cohort, job) + margin
               ? recall->evict_at
               : TIME_UNSET;
}

struct receipt_subject job_subject(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;
    struct receipt_subject subject = job->start ? job->start->subject : (struct receipt_subject){0};

    if (!job->start) {
        subject.workload_name = (job->work->slice ?: workload)->object.name;
        subject.workload_uid = job->work->uid;
        subject.first_slice = workload->first_slice;
        subject.growth_of = job->grows ? job->grows->work->uid : NULL;
    }
    if (workload)
        fleet_name_job(cohort->fleet, workload, &subject);
    if (job->tenant->queue) {
        subject.cluster_queue = job->tenant->quota.name;
        subject.cohort = cohort->scope->name;
        subject.account = job->tenant->entry ? job->tenant->entry->account : NULL;
    }
    subject.class_name = job->class ? job->class->name : NULL;
    subject.terms = job->class;
    subject.mode = cohort->enforcing ? MODE_ENFORCE : MODE_OBSERVE;
    return subject;
}

const char *job_receipt_name(const struct cohort *cohort, const struct job *job)
{
    if (job->work->start)
        return job->work->start->object.name;

    const struct fleet_workload *workload = job->work->slice ?: job->workload;
    int length = (int)strnlen(workload->object.name, 200);

    while (length && strchr(".-", workload->object.name[length - 1]))
        length--;

    const char *name = SAY(cohort, "%.*s-%.8s", length, workload->object.name, job->work->uid);
    return workload->episode ? SAY(cohort, "%s-%" PRIx64, name, (uint64_t)workload->episode) : name;
}

const char *job_namespace(const struct job *job)
{
    const struct fleet_work *work = job->work;

    if (work->workload)
        return work->workload->object.ns;
    return work->start ? work->start->object.ns : work->recalls.items[0]->object.ns;
}

/* How far a job's pods have got, and whether they hold devices. Free quota never proves free
 * devices. */
#include "plan/snapshot/later_pods.h"
#include "plan/snapshot/progress.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/snapshot.h"

/* How long a job's controller gets to begin deleting its pods. */
#define SETTLING_MS (2 * SECOND_MS)

/* A job in stages has not started whole while its first runs. If that outlasts its promise, which
 * is its tenant's affair, the pods of the next are later pods. */
static bool is_past_first_stage(const struct job *job)
{
    const struct start_receipt *start = job->start;
    bool has_begun = false;

    if (job->state != JOB_ADMITTED || job->workload->pod_sets.count < 2 || !start ||
        !(start->lapse || (start->billing.late_until && start->failure.owner == OWNER_TENANT)))
        return false;
    LIST_EACH(set, &job->workload->pod_sets)
        has_begun |= set->count < set->assigned;
    LIST_EACH(pod, &job->pods)
        has_begun |= (*pod)->tenure.from != TIME_UNSET;
    return has_begun;
}

static void observe_progress(const struct cohort *cohort, struct job *job)
{
    const struct receipt_run *run = job_last_run(job);
    const struct fleet_admission *admission = &job->work->admission;

    if (!job->workload || !job->workload->admitted)
        return;
    if (run && run->attempt == job->workload->attempt && run->started_at) {
        job->started_at = run->started_at;
        if (job->state == JOB_ADMITTED)
            job->unplaced_since = later_pods_since(cohort, job);
        job->placed_at = job->unplaced_since ? TIME_UNSET : run->started_at;
        return;
    }

    struct gang gang = progress_gang(cohort, job);
    instant_ms started_at = progress_started_at(&gang, cohort->arena);
    instant_ms placed_at =
        LESSER(progress_placed_at(&gang) ?: TIME_NEVER, started_at ?: TIME_NEVER);
    if (placed_at < TIME_NEVER && admission->attempt == job->workload->attempt) {
        job->placed_at = GREATER(placed_at, admission->time);
        job->started_at = started_at ? GREATER(started_at, job->placed_at) : TIME_UNSET;
    } else if (is_past_first_stage(job)) {
        job->unplaced_since = later_pods_since(cohort, job);
    }
}

/* Delivering notice takes a moment, which must not make the planner change its mind. */
instant_ms presence_gone_at(const struct cohort *cohort, const struct job *job)
{
    const struct reclaim_receipt *recall = &job->recall->record;
    instant_ms evicted_at = recall->evict_at;

    if (recall->phase == PHASE_PLANNED)
        evicted_at = GREATER(evicted_at, cohort->now + recall->notice_ms);
    else if (recall->phase == PHASE_CHECKPOINTED)
        evicted_at = LESSER(evicted_at, cohort->now);
    else if (recall->phase == PHASE_EVICTED)
        evicted_at = recall->evicted_at;

    instant_ms intended = LESSER(evicted_at, recall->announced_at + recall->notice_ms);
    return GREATER(intended, evicted_at - REACTION_MS) + job->grace;
}

static bool holds_devices(const struct fleet_pod *pod)
{
    return pod_is_live(pod) && pod->node;
}

/* What the pods that remain still hold of the quota that the job had. */
static void measure_remains(const struct cohort *cohort, struct job *job)
{
    const receipt_amounts *had =
        job->recall ? &job->recall->record.usage : &job->start->quota.usage;

    job->usage = (amounts){0};
    LIST_EACH(amount, had) {
        quantity_milli held = 0;

        LIST_EACH(pod, &job->pods)
            held += holds_devices(*pod) ? fleet_requested(&(*pod)->requests, amount->resource) : 0;
        amounts_add(cohort->arena, &job->usage,
                    flavor_resource_find(cohort, amount->flavor, amount->resource),
                    LESSER(held, amount->quantity));
    }
}

static void leave_by(const struct cohort *cohort, struct job *job, instant_ms deadline)
{
    job->leaves_at = deadline;
    job->presence = STUCK;
    LIST_EACH(pod, &job->pods)
        if (holds_devices(*pod) && !pod_is_stuck(cohort, *pod, deadline))
            job->presence = LEAVING;
}

static bool is_being_evicted(const struct job *job)
{
    const struct reclaim_receipt *recall = job->recall ? &job->recall->record : NULL;

    if (!recall || recall->cause == CAUSE_EXTERNAL)
        return false;
    if (job->state == JOB_ADMITTED && job->workload)
        return recall->phase == PHASE_EVICTED && recall->attempt == job->workload->attempt;

    /* A hold that is older than the notice has not ended these pods, and will not. */
    return recall->phase == PHASE_EVICTED ||
           (job->state == JOB_HELD && job->workload && recall->notice_at &&
            (job->workload->active || job->workload->hold.since >= recall->notice_at));
}

/* Pods that outlast their quota, and that nothing ends in good time, stay like any other work: they
 * can be recalled on the terms under which they were admitted. */
static void observe_remains(const struct cohort *cohort, struct job *job)
{
    instant_ms ended_at = job_ended_at(cohort, job), deleted_by = TIME_UNSET;
    instant_ms in_good_time = cohort->now + job->grace + SETTLING_MS;
    bool announced = job_is_warned(job);

    LIST_EACH(pod, &job->pods)
        if (holds_devices(*pod))
            deleted_by = GREATER(deleted_by, (*pod)->object.deleted_by ?: TIME_NEVER);
    if (announced)
        in_good_time = presence_gone_at(cohort, job);

    if (deleted_by <= in_good_time)
        leave_by(cohort, job, deleted_by);
    else if (!announced && !REACHED(cohort, ended_at + SETTLING_MS))
        leave_by(cohort, job, ended_at + job->grace);
    else
        job->presence = STAYING;
}

static bool any_holds_devices(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (holds_devices(*pod))
            return true;
    return false;
}

void presence_observe(const struct cohort *cohort, struct job *job)
{
    if (job->workload)
        job->grace = job->workload->grace;
    if (job->work->follows)
        return;
    observe_progress(cohort, job);

    if (job->state == JOB_ADMITTED && !is_being_evicted(job)) {
        job->presence = STAYING;
        return;
    }
    if (job->state == JOB_AT_GATE || !(job->recall || job_last_run(job)) || !any_holds_devices(job))
        return;

    job->grace =
        (job->recall ? job->recall->record.grace_seconds : job->start->quota.grace_seconds) *
        SECOND_MS;
    measure_remains(cohort, job);
    if (is_being_evicted(job))
        leave_by(cohort, job, presence_gone_at(cohort, job));
    else
        observe_remains(cohort, job);
}

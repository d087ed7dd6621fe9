/* Makes one job of a work's Workload, receipts and pods. */
#include "plan/snapshot/growth.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/requests.h"
#include "plan/snapshot/snapshot.h"

#include <endian.h>

/* A job that cannot be drilled, since it does not start or is spared, must not hold up its recipe.
 */
#define DRILL_PATIENCE_MS HOUR_MS

/* How long after the gate's decision work is taken to be admitted, until Kueue says when it was. */
#define ADMISSION_MS (10 * SECOND_MS)

/* How far the news of a Workload may be ahead of that of the pods for which it was made. */
#define PODS_FOLLOW_MS (10 * SECOND_MS)

/* Work that starts unasked is judged all the same, for the record, unless it began before the
 * policy did. */
static bool started_unjudged(const struct cohort *cohort, const struct job *job)
{
    return cohort->policy && job->tenant->queue && !job_decided(job) &&
           (!cohort->enforcing || !job->tenant->queue->gated) &&
           job->workload->admitted_at >= cohort->scope->state->since;
}

static enum job_state state_of(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;

    if (!workload || workload->finished)
        return JOB_OUT;
    if (fleet_assumed(job->work) == FLEET_ASSUME_HELD)
        return JOB_HELD;
    if (!workload->active)
        return workload->hold.reason ? JOB_HELD : JOB_OUT;
    if (!workload->reserved_in)
        return JOB_PENDING;
    if (workload->evicted)
        return JOB_OUT;
    if (workload->admitted)
        return started_unjudged(cohort, job) ? JOB_AT_GATE : JOB_ADMITTED;
    if (workload->lacks_pods && workload->answer <= FLEET_ASKED &&
        !REACHED(cohort, workload->submitted_at + PODS_FOLLOW_MS))
        return JOB_OUT; /* its class is not known yet */
    return workload->answer > FLEET_ASKED || fleet_assumed(job->work) == FLEET_ASSUME_READY
               ? JOB_ADMITTED
               : JOB_AT_GATE;
}

static const struct policy_class *class_in_policy(struct job *job)
{
    const struct tenant *tenant = job->tenant;
    const char *wanted = job->workload->class_name;

    for (size_t i = 0; i < tenant->class_count && !job->workload->classes_differ; i++)
        if (!wanted || text_equal(tenant->classes[i]->name, wanted))
            return tenant->classes[i];
    job->bad_class = wanted;
    return NULL;
}

/* While observing, what would have been agreed stands in for terms. */
static bool recorded_terms_bind(const struct cohort *cohort, const struct start_receipt *start)
{
    if (!cohort->enforcing)
        return start->quota.decision != DECISION_PREEXISTING;
    return start->quota.decision == DECISION_ADMITTED && start->subject.mode == MODE_ENFORCE;
}

/* Work keeps the terms under which it was admitted, and a claim those under which it was promised.
 */
static void find_terms(const struct cohort *cohort, struct job *job)
{
    const struct start_receipt *start = job->start;
    bool on_record =
        job->state == JOB_ADMITTED ? job_decided(job) : job->presence != ABSENT && start;
    bool promised = start && start->promised_start && !start->actual_start;

    job->under_terms = on_record && start
                           ? recorded_terms_bind(cohort, start)
                           : job->state == JOB_ADMITTED && job->workload->answer == FLEET_READY;
    job->ungated = on_record && start ? start->quota.decision == DECISION_UNGATED
                                      : job->state == JOB_HELD && cohort->enforcing &&
                                            fleet_queue_borrows_unasked(job->tenant->queue);
    if (start && (!job->workload || promised || (on_record && (job->under_terms || job->ungated))))
        job->class = start->subject.terms;
    else if (job->grows)
        job->class = job->grows->class;
    else if (job->workload)
        job->class = class_in_policy(job);
}

/* The gate's decision is recorded before the run is. */
static bool is_firm_on_record(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    if (job->state == JOB_ADMITTED && !(run && run->attempt == job->workload->attempt))
        run = NULL;
    if (job->state == JOB_ADMITTED && job_decided(job) &&
        job->start->quota.ownership == OWNERSHIP_OWNED)
        return true;
    return run && (run->promoted_at || run->ownership == OWNERSHIP_OWNED);
}

/* It has quota again, though a pod of the recalled run is still stuck somewhere. */
static bool has_moved_on(const struct fleet_workload *workload,
                         const struct reclaim_receipt *recall)
{
    return recall->phase == PHASE_EVICTED && workload && workload->reserved_in &&
           workload->attempt > recall->attempt && !workload->evicted;
}

/* reclaimd did not evict these pods and does not end them, so it may still have to recall them. */
static bool leaves_it_running(const struct reclaim_receipt *recall)
{
    return recall->cause == CAUSE_EXTERNAL &&
           (recall->extent == EXTENT_PODS || recall->stuck_pods.count);
}

static const struct fleet_reclaim_receipt *recall_under_way(const struct fleet_work *work)
{
    const struct fleet_reclaim_receipt *latest = NULL;

    LIST_EACH(recall, &work->recalls)
        if ((*recall)->record.phase < PHASE_RELEASED &&
            !has_moved_on(work->workload, &(*recall)->record) &&
            !leaves_it_running(&(*recall)->record) &&
            (!latest || (*recall)->record.number > latest->record.number))
            latest = *recall;
    return latest;
}

static const amounts *read_reservation(const struct cohort *cohort, struct job *job)
{
    amounts *list = job->state == JOB_ADMITTED ? &job->usage : &job->reservation;

    LIST_EACH(set, &job->workload->pod_sets)
        LIST_EACH(amount, &set->usage)
            amounts_add(cohort->arena, list,
                        flavor_resource_find(cohort, amount->flavor, amount->resource),
                        amount->quantity);
    return list;
}

static instant_ms admitted_or_submitted(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    if (job->state != JOB_ADMITTED && run && job->presence != ABSENT)
        return run->admitted_at;
    if (job->state != JOB_ADMITTED)
        return job->queued_at;
    if (run && run->attempt == job->workload->attempt)
        return run->admitted_at;
    if (job->workload->admitted_at)
        return job->workload->admitted_at;
    return job_decided(job) ? LESSER(job->start->quota.decided_at + ADMISSION_MS, cohort->now)
                            : cohort->now;
}

static instant_ms find_end(const struct cohort *cohort, const struct job *job)
{
    bool has_clock = job->state == JOB_ADMITTED || (job_waits(job) && job->presence == ABSENT);

    if (!has_clock || job->workload->execution_left >= TIME_NEVER)
        return TIME_NEVER;

    /* Kueue enforces the limit, and may be down. */
    instant_ms end = job_run_start(cohort, job) + job->workload->execution_left;
    return plan_reached(cohort->plan, cohort->now, end + REACTION_MS) ? TIME_NEVER
                                                                      : end + job->grace;
}

static bool drill_is_requested(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;

    if (!cohort->policy || !workload || !workload->recipe ||
        !policy_requires_checkpoint(job->class))
        return false;
    LIST_EACH(drill, &cohort->scope->state->drills)
        if (text_equal(workload->job.kind, "Job") && text_equal(drill->job, workload->job.name) &&
            text_equal(drill->ns, workload->object.ns) &&
            (!drill->uid || text_equal(drill->uid, workload->job.uid)))
            return true;
    return false;
}

static bool awaits_drill(const struct cohort *cohort, const struct job *job)
{
    return job->state == JOB_ADMITTED && job_decided(job) && job->under_terms &&
           text_equal(job->start->quota.reason, reason_name(REASON_DRILL)) &&
           (job->recall ||
            !REACHED(cohort, job->since + job->class_min_runtime + DRILL_PATIENCE_MS));
}

/* Growth is recalled with its job or not at all, so it borrows only if that can yield. */
static bool grows_firm_work(const struct job *job)
{
    return job->grows && (!job->grows->under_terms || job->grows->firm);
}

struct job *job_gather(struct cohort *cohort, struct fleet_work *work, const struct job *grows)
{
    struct job *job = ARENA_NEW(cohort->arena, struct job, 1);

    job->work = work;
    job->start = work->start ? &work->start->record : NULL;

    const struct fleet_workload *workload = job->workload =
        work->follows ? growth_added_part(cohort, work, grows) : growth_running_part(cohort, job);
    job->grows = workload ? grows : NULL;
    job->recall = recall_under_way(work);
    job->recall_in_flight = work->recall_in_flight;
    job->index = cohort->jobs.count;
    job->key = work->uid;
    memcpy(&job->uid_prefix, work->uid, strnlen(work->uid, sizeof(job->uid_prefix)));
    job->uid_prefix = be64toh(job->uid_prefix);
    job->queued_at = job->start ? job->start->submitted_at
                     : workload ? workload->submitted_at
                                : TIME_UNSET;
    job->priority = workload ? workload->priority : INT64_MIN;
    job->held_for = reason_named(workload ? workload->hold.reason : NULL);
    job->exempt = workload && (workload->spared || work->has_spared_slice);
    job->tenant = tenant_find(cohort, fleet_queue_name(cohort->fleet, work));
    job->state = state_of(cohort, job);
    if (job->state == JOB_ADMITTED || job->state == JOB_AT_GATE) {
        quota_take(cohort, job->tenant, read_reservation(cohort, job));
        work->notes.ended_at = TIME_UNSET;
    } else if (job->workload && job->workload->finished) {
        read_reservation(cohort, job); /* for a run that came and went before it was recorded */
    }
    pods_find(cohort, job);
    presence_observe(cohort, job);
    growth_observe(cohort, job);
    find_terms(cohort, job);
    job->class_yields = job->class && job->class->yields && !grows_firm_work(job);
    job->class_bursts =
        policy_bursts(job->class) && !job->grows; /* it is firm only as its job is */
    job->firm =
        job->class_bursts && job->under_terms &&
        (is_firm_on_record(job) || (work->promotion_in_flight && job->state == JOB_ADMITTED));
    job->class_notice = job->class_yields ? job->class->yield.notice : 0;
    job->class_min_runtime = job->class_yields ? job->class->yield.min_runtime : 0;
    LIST_EACH(pod, &job->pods)
        job->has_saved |= (*pod)->agent && (*pod)->agent->saved_at;
    job->since = admitted_or_submitted(cohort, job);
    job->ends_at = find_end(cohort, job);
    job->drill_requested = drill_is_requested(cohort, job);
    job->awaits_drill = awaits_drill(cohort, job);
    job->request = requests_find(cohort, job);
    ARENA_ADD(cohort->arena, &cohort->jobs, job);
    return job;
}

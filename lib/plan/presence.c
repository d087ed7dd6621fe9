/* A job's pods, and whether they hold devices. Free quota never proves free devices. */
#include "fleet/departed.h"
#include "plan/metering.h"
#include "plan/pools.h"
#include "plan/progress.h"

/* How long a job's controller gets to begin deleting its pods. */
#define SETTLING_MS (2 * SECOND_MS)

/* How long past its grace a pod may stay, though deleted again, before it counts as stuck. */
#define STUCK_MS (10 * SECOND_MS)

/* How late the news of a deletion is taken to be at most. */
#define LATE_NEWS_MS MINUTE_MS

static bool has_pod(const struct job *job, const struct fleet_pod *pod)
{
    LIST_EACH(known, &job->pods)
        if (*known == pod)
            return true;
    return false;
}

/* A Workload can be replaced by another of its name, and pods bear only the name. */
static bool belongs(struct cohort *cohort, const struct job *job, const struct fleet_pod *pod)
{
    const struct fleet_workload *workload = job->workload;

    if (!pod->workload && !text_equal(pod->object.ns, job_namespace(job)))
        return false;
    if (workload)
        return pod->object.created_at >= workload->object.created_at ||
               text_equal(workload->job.kind, "Pod");

    /* A group's pods come before its Workload, and so do those of the next group of its name. */
    if (text_equal(job->start->subject.job_kind, "Pod"))
        return pod->object.created_at <=
               (job_last_run(job) ? job_last_run(job)->admitted_at : job->work->admission.time);

    const struct fleet_object *successor = fleet_find(cohort->fleet, FLEET_WORKLOAD, pod->object.ns,
                                                      job->start->subject.workload_name);
    return pod->object.created_at < (successor ? successor->created_at : TIME_NEVER);
}

static void add_group(struct cohort *cohort, struct job *job, const struct fleet_group *group)
{
    for (const struct fleet_pod *pod = group ? group->pods : NULL; pod; pod = pod->group_next)
        if (belongs(cohort, job, pod))
            ARENA_ADD(cohort->arena, &job->pods, pod);
}

static void find_pods(struct cohort *cohort, struct job *job)
{
    if (job->workload || job->start) {
        add_group(cohort, job, job->work->named);
        add_group(cohort, job, job->work->owned);
    }
    if (!job->recall)
        return;
    LIST_EACH(known, &job->recall->record.pods) {
        const struct fleet_pod *pod =
            fleet_find(cohort->fleet, FLEET_POD, job_namespace(job), known->name);

        if (pod && text_equal(pod->object.uid, known->uid) && !has_pod(job, pod))
            ARENA_ADD(cohort->arena, &job->pods, pod);
    }
}

/* A pod that went without its node's last word ran until it was deleted, or last seen. */
static void note_departures(struct cohort *cohort, const struct job *job, struct fleet_group *group)
{
    const struct receipt_outage *outage = &cohort->fleet->outage;
    const struct receipt_run *run = job_last_run(job);

    if (!group || (group->metered && !group->departed.count))
        return;
    LIST_EACH(each, &group->departed) {
        struct fleet_pod *pod = *each;
        bool in_gap = job->work->notes.watched_since < outage->from &&
                      cohort->now <= outage->to + REACTION_MS;
        instant_ms deleted_at =
            GREATER(pod->object.deleted_by ?: TIME_NEVER, cohort->now - LATE_NEWS_MS);

        pod->vanished_at = pod->vanished_at ?: cohort->now;
        if (!pod->tenure.until)
            pod->tenure.until =
                time_whole_second(in_gap ? outage->from : LESSER(deleted_at, cohort->now));
    }
    if (job->start)
        fleet_prune_departed(group, run ? run->metered_at - METERING_REVISES_MS : TIME_UNSET);
}

pod_list presence_history(struct cohort *cohort, const struct job *job)
{
    const struct fleet_group *groups[] = {job->work->named, job->work->owned};
    pod_list pods = {job->pods.items, job->pods.count};

    ARENA_UNSHARE(cohort->arena, &pods);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i] && (job->workload || job->start))
            LIST_EACH(pod, &groups[i]->departed)
                if (belongs(cohort, job, *pod))
                    ARENA_ADD(cohort->arena, &pods, *pod);
    return pods;
}

static void observe_progress(struct cohort *cohort, struct job *job)
{
    const struct receipt_run *run = job_last_run(job);
    const struct fleet_admission *admission = &job->work->admission;

    if (!job->workload || !job->workload->admitted)
        return;
    if (run && run->attempt == job->workload->attempt && run->started_at) {
        job->placed_at = job->started_at = run->started_at;
        return;
    }

    struct gang gang = progress_gang(cohort, job);
    instant_ms started_at = progress_started_at(&gang, cohort->arena);
    instant_ms placed_at =
        LESSER(progress_placed_at(&gang) ?: TIME_NEVER, started_at ?: TIME_NEVER);
    if (placed_at < TIME_NEVER && admission->attempt == job->workload->attempt) {
        job->placed_at = GREATER(placed_at, admission->time);
        job->started_at = started_at ? GREATER(started_at, job->placed_at) : TIME_UNSET;
    }
}

bool presence_is_stuck(struct cohort *cohort, const struct fleet_pod *pod, instant_ms deadline)
{
    return pod_is_cut_off(pod) ||
           REACHED(cohort, GREATER(deadline, pod->object.created_at) + STUCK_MS);
}

/* Delivering notice takes a moment, which must not make the planner change its mind. */
instant_ms presence_gone_at(const struct cohort *cohort, const struct job *job)
{
    const struct reclaim_receipt *recall = job->recall ? &job->recall->record : NULL;

    if (!recall || !recall->announced_at)
        return job_earliest_notice(cohort, job) + job_lead(job);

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
static void measure_remains(struct cohort *cohort, struct job *job)
{
    const receipt_amounts *had =
        job->recall ? &job->recall->record.usage : &job->start->quota.usage;

    job->usage = (amounts){0};
    LIST_EACH(amount, had) {
        quantity_milli held = 0;

        LIST_EACH(pod, &job->pods)
            held += holds_devices(*pod) ? fleet_requested(&(*pod)->requests, amount->resource) : 0;
        amounts_add(cohort->arena, &job->usage,
                    pools_slot(cohort, amount->flavor, amount->resource),
                    LESSER(held, amount->quantity));
    }
}

static void leave_by(struct cohort *cohort, struct job *job, instant_ms deadline)
{
    job->gone_at = deadline;
    job->presence = STUCK;
    LIST_EACH(pod, &job->pods)
        if (holds_devices(*pod) && !presence_is_stuck(cohort, *pod, deadline))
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
           (job->state == JOB_HELD && recall->notice_at &&
            (job->workload->active || job->workload->hold.since >= recall->notice_at));
}

/* Pods that outlast their quota, and that nothing ends in good time, stay like any other work: they
 * can be recalled on the terms under which they were admitted. */
static void observe_remains(struct cohort *cohort, struct job *job)
{
    instant_ms ended_at = job_ended_at(cohort, job), deleted_by = TIME_UNSET;
    instant_ms in_good_time = cohort->now + job->grace + SETTLING_MS;
    bool announced = job->recall && job->recall->record.announced_at;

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

void presence_observe(struct cohort *cohort, struct job *job)
{
    struct fleet_notes *notes = &job->work->notes;

    notes->watched_since = notes->watched_since ?: cohort->now;
    find_pods(cohort, job);
    note_departures(cohort, job, job->work->named);
    note_departures(cohort, job, job->work->owned);
    observe_progress(cohort, job);
    if (job->workload)
        job->grace = job->workload->grace;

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

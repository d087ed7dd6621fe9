/* Which pods are a job's, and were. */
#include "fleet/departed.h"
#include "fleet/job_name.h"
#include "plan/snapshot/metering.h"
#include "plan/snapshot/snapshot.h"

/* How late the news of a deletion is taken to be at most. */
#define LATE_NEWS_MS MINUTE_MS

static bool has_pod(const struct job *job, const struct fleet_pod *pod)
{
    LIST_EACH(known, &job->pods)
        if (*known == pod)
            return true;
    return false;
}

/* Pods that wait behind Kueue's gate can be older than their Workload, but none is placed before.
 */
static bool precedes(const struct fleet_pod *pod, instant_ms time)
{
    return pod->object.created_at < time &&
           (pod->placed_at ? pod->placed_at < time : !pod_is_live(pod) || pod->object.deleted_by);
}

/* When it was created, or came back from being on hold. */
static instant_ms begun_at(const struct job *job)
{
    instant_ms created_at = job->workload->object.created_at;

    return job->queued_at > created_at + REACTION_MS ? time_whole_second(job->queued_at)
                                                     : created_at;
}

/* A Workload can be replaced by another of its name, and pods bear only the name. */
static bool belongs(const struct cohort *cohort, const struct job *job, const struct fleet_pod *pod)
{
    const struct fleet_workload *workload = job->workload;

    if (!pod->workload && !text_equal(pod->object.ns, job_namespace(job)))
        return false;
    if (workload)
        return !precedes(pod, begun_at(job)) || workload->first_slice ||
               text_equal(workload->job.kind, "Pod");

    /* A group's pods come before its Workload, and so do those of the next group of its name. */
    if (fleet_subject_is(&job->start->subject, KIND_BARE_PODS))
        return pod->object.created_at <=
               (job_last_run(job) ? job_last_run(job)->admitted_at : job->work->admission.time);

    const struct fleet_object *successor = fleet_find(cohort->fleet, FLEET_WORKLOAD, pod->object.ns,
                                                      job->start->subject.workload_name);
    return !successor || precedes(pod, successor->created_at);
}

static void add_group(const struct cohort *cohort, struct job *job, const struct fleet_group *group)
{
    for (const struct fleet_pod *pod = group ? group->pods : NULL; pod; pod = pod->group_next)
        if (belongs(cohort, job, pod))
            ARENA_ADD(cohort->arena, &job->pods, pod);
}

static void find_pods(const struct cohort *cohort, struct job *job)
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
static void note_departures(const struct cohort *cohort, const struct job *job,
                            struct fleet_group *group)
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

pod_list job_pod_history(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_group *groups[] = {job->work->named, job->work->owned};
    pod_list pods = {job->pods.items, job->pods.count};

    ARENA_UNSHARE(cohort->arena, &pods);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i] && (job->workload || job->start) && !job->work->follows)
            LIST_EACH(pod, &groups[i]->departed)
                if (belongs(cohort, job, *pod))
                    ARENA_ADD(cohort->arena, &pods, *pod);
    return pods;
}

void pods_find(const struct cohort *cohort, struct job *job)
{
    struct fleet_notes *notes = &job->work->notes;

    if (job->work->follows)
        return;
    notes->watched_since = notes->watched_since ?: cohort->now;
    find_pods(cohort, job);
    note_departures(cohort, job, job->work->named);
    note_departures(cohort, job, job->work->owned);
}

/* How long past its grace a pod may stay before it counts as stuck. */
#define STUCK_MS (10 * SECOND_MS)

bool pod_is_stuck(const struct cohort *cohort, const struct fleet_pod *pod, instant_ms deadline)
{
    return pod_is_cut_off(pod) ||
           REACHED(cohort, GREATER(deadline, pod->object.created_at) + STUCK_MS);
}

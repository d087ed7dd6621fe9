/* Sees that an evicted job's pods really go. */
#include "fleet/job_kinds.h"
#include "plan/recall/recall.h"
#include "plan/snapshot/job.h"

/* How long Kueue and the job's controller get to begin deleting pods before reclaimd suspends the
 * job, and again before it deletes them. */
#define SLIP_MS (2 * SECOND_MS)

/* How far the watch on Workloads may be behind that on pods. */
#define WORKLOAD_NEWS_MS (10 * SECOND_MS)

static const struct receipt_pod *find(const struct receipt_pod *pods, size_t count,
                                      const struct fleet_pod *pod)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(pods[i].uid, pod->object.uid))
            return &pods[i];
    return NULL;
}

bool eviction_lists(const struct reclaim_receipt *record, const struct fleet_pod *pod)
{
    return find(record->pods.items, record->pods.count, pod);
}

static struct receipt_pod describe(const struct fleet_pod *pod)
{
    return (struct receipt_pod){
        .name = pod->object.name, .uid = pod->object.uid, .node = pod->node};
}

void eviction_list_pods(struct recall *recall)
{
    struct reclaim_receipt *draft = &recall->draft;
    bool shared = true, runs_again = job_runs(recall->job, draft->attempt + 1);

    LIST_EACH(pod, &recall->job->pods) {
        if (!pod_is_live(*pod) || (runs_again && !(*pod)->object.deleted_by) ||
            draft->pods.count >= EVICTION_MOST_PODS || eviction_lists(draft, *pod))
            continue;
        if (shared)
            ARENA_UNSHARE(recall->cohort->arena, &draft->pods);
        shared = false;
        ARENA_ADD(recall->cohort->arena, &draft->pods, describe(*pod));
    }
}

void eviction_list_pod(struct recall *recall, const struct fleet_pod *pod)
{
    ARENA_UNSHARE(recall->cohort->arena, &recall->draft.pods);
    ARENA_ADD(recall->cohort->arena, &recall->draft.pods, describe(pod));
}

static void note_stuck(struct recall *recall, const struct fleet_pod *pod)
{
    struct reclaim_receipt *draft = &recall->draft;
    const struct cohort *cohort = recall->cohort;

    if (draft->stuck_pods.count >= EVICTION_MOST_PODS ||
        find(draft->stuck_pods.items, draft->stuck_pods.count, pod))
        return;
    if (!draft->stuck_pods.count)
        ARENA_ADD(cohort->arena, &recall->events,
                  {"PodStuck",
                   SAY(cohort, "pod %s %s node %s", pod->object.name,
                       pod_is_cut_off(pod) ? "cannot be reached on" : "will not leave", pod->node),
                   PLAN_WARNING});
    ARENA_UNSHARE(cohort->arena, &draft->stuck_pods);
    ARENA_ADD(cohort->arena, &draft->stuck_pods, describe(pod));
}

void eviction_note_cut_off(struct recall *recall)
{
    LIST_EACH(pod, &recall->job->pods)
        if (pod_is_live(*pod) && pod_is_cut_off(*pod))
            note_stuck(recall, *pod);
}

static void delete_pod(const struct cohort *cohort, const struct fleet_pod *pod,
                       int64_t grace_seconds)
{
    struct plan_write *write =
        plan_write_to(cohort->plan, PLAN_DELETE_POD, PLAN_FOR_EVICTION, &pod->object);

    write->grace_seconds = GREATER(grace_seconds, 1);
    ARENA_ADD(cohort->arena, &write->events, {"PodDeleted", NULL, PLAN_LOG_ONLY});
}

/* A Job's controller would count the deletion as a failure of the Job. If the first write fails, it
 * rests, and the deletion goes ahead. */
static void delete_uncounted(const struct cohort *cohort, const struct fleet_pod *pod,
                             int64_t grace_seconds)
{
    if (pod->tracked)
        plan_write_to(cohort->plan, PLAN_UNTRACK_POD, PLAN_FOR_EVICTION, &pod->object);
    delete_pod(cohort, pod, grace_seconds);
}

static bool has_excess_grace(const struct recall *recall, const struct fleet_pod *pod)
{
    return recall->job->terms->yields && recall->job->under_terms && pod->node &&
           pod->grace_seconds > recall->draft.grace_seconds;
}

bool eviction_cap_graces(const struct recall *recall)
{
    bool done = true;

    LIST_EACH(pod, &recall->job->pods)
        if (has_excess_grace(recall, *pod) && pod_is_live(*pod) && !(*pod)->object.deleted_by) {
            delete_uncounted(recall->cohort, *pod, recall->draft.grace_seconds);
            done = false;
        }
    return done;
}

/* Only a pod's first deletion counts, since a kubelet never shortens a grace that has begun. So one
 * with too much, such as the replacement of a capped pod, is not left to its controller. */
static void end_pod(struct recall *recall, const struct fleet_pod *pod)
{
    const struct cohort *cohort = recall->cohort;
    const struct reclaim_receipt *draft = &recall->draft;
    instant_ms deadline = draft->evicted_at + draft->grace_seconds * SECOND_MS;

    if (pod->object.deleted_by)
        return;
    if (recall->job->state == JOB_OUT && !recall->job->workload) {
        delete_pod(cohort, pod, (deadline - cohort->now) / SECOND_MS + 1);
    } else if (has_excess_grace(recall, pod) || REACHED(cohort, draft->evicted_at + 2 * SLIP_MS)) {
        delete_uncounted(cohort, pod, (deadline - cohort->now) / SECOND_MS);
    }
}

static void suspend_job(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct receipt_subject *subject = &recall->draft.subject;
    const struct fleet_job_kind *kind = fleet_job_kind(subject->job_api_version, subject->job_kind);

    if (!kind || !*kind->suspend || !REACHED(cohort, recall->draft.evicted_at + SLIP_MS))
        return;

    struct plan_write *write =
        plan_write_named(cohort->plan, PLAN_SUSPEND_JOB, PLAN_FOR_EVICTION, NULL,
                         job_namespace(recall->job), subject->job_name);
    write->job.kind = kind;
    write->job.uid = subject->job_uid;
}

bool eviction_may_run_again(const struct recall *recall)
{
    const struct job *job = recall->job;
    const struct fleet_workload *workload = job->workload;
    instant_ms first = TIME_NEVER;

    /* Not by the job's state, since a hold that is on its way may lose the race with Kueue. */
    if (!workload || workload->finished || !workload->active ||
        workload->attempt == recall->draft.attempt)
        return false;
    if (workload->reserved_in)
        return !workload->evicted;
    if (!job->tenant->queue || job->tenant->queue->gated)
        return false;
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && !eviction_lists(&recall->draft, *pod))
            first = LESSER(first, (*pod)->object.created_at);
    return first < TIME_NEVER && !REACHED(recall->cohort, first + WORKLOAD_NEWS_MS);
}

bool eviction_finish(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct job *job = recall->job;
    const struct reclaim_receipt *draft = &recall->draft;
    bool ours = draft->cause != CAUSE_EXTERNAL && cohort->enforcing;
    bool runs_again = (job_last_run(job) && job_last_run(job)->attempt > draft->attempt) ||
                      eviction_may_run_again(recall);
    bool any = false, slipped = false;

    LIST_EACH(each, &job->pods) {
        const struct fleet_pod *pod = *each;

        if (!pod_is_live(pod) || (runs_again && !eviction_lists(draft, pod)))
            continue;
        any = true;
        slipped |= !pod->object.deleted_by;
        if (ours)
            end_pod(recall, pod);
        if (pod->node &&
            pod_is_stuck(cohort, pod, draft->evicted_at + draft->grace_seconds * SECOND_MS))
            note_stuck(recall, pod);
    }
    if (ours && slipped && !runs_again && job->workload)
        suspend_job(recall);
    return !any;
}

/* Its pods on nodes can only be of the run that `record` ended. */
static bool has_not_run_since(const struct job *job, const struct reclaim_receipt *record)
{
    const struct receipt_run *run = job_last_run(job);

    return record->cause != CAUSE_EXTERNAL && job_waits(job) && job->presence != ABSENT && run &&
           run->attempt == record->attempt;
}

bool eviction_has_slipped(const struct job *job, const struct reclaim_receipt *record)
{
    return record->phase == PHASE_RELEASED && !job->recall && has_not_run_since(job, record) &&
           job->workload->attempt <= record->attempt + 1;
}

bool eviction_covers(const struct job *job, const struct reclaim_receipt *record)
{
    return (record->phase == PHASE_EVICTED && has_not_run_since(job, record)) ||
           eviction_has_slipped(job, record);
}

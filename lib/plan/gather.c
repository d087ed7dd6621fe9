/* Turns the scope's work into jobs: the state of each, and the terms that apply to it. */
#include "base/prefetch.h"
#include "plan/backlog.h"
#include "plan/jobs.h"
#include "plan/placement.h"
#include "plan/pools.h"
#include "plan/recall.h"
#include "plan/runs.h"

#include <endian.h>

/* A job that cannot be drilled, since it does not start or is spared, must not hold up its recipe.
 */
#define DRILL_PATIENCE_MS HOUR_MS

/* How long after the gate's decision work is taken to be admitted, until Kueue says when it was. */
#define ADMISSION_MS (10 * SECOND_MS)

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
    if (job->work->assumed == FLEET_ASSUME_HELD)
        return JOB_HELD;
    if (!workload->active)
        return workload->hold.reason ? JOB_HELD : JOB_OUT;
    if (!workload->reserved_in)
        return JOB_PENDING;
    if (workload->evicted)
        return JOB_OUT;
    if (workload->admitted)
        return started_unjudged(cohort, job) ? JOB_AT_GATE : JOB_ADMITTED;
    return workload->answer > FLEET_ASKED || job->work->assumed == FLEET_ASSUME_READY ? JOB_ADMITTED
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
    if (start && (!job->workload || promised || (on_record && job->under_terms)))
        job->class = start->subject.terms;
    else if (job->workload)
        job->class = class_in_policy(job);
}

/* It has quota again, though a pod of the recalled run is still stuck somewhere. */
static bool has_moved_on(const struct fleet_workload *workload,
                         const struct reclaim_receipt *recall)
{
    return recall->phase == PHASE_EVICTED && workload && workload->reserved_in &&
           workload->attempt > recall->attempt && !workload->evicted;
}

static const struct fleet_reclaim_receipt *recall_under_way(const struct fleet_work *work)
{
    const struct fleet_reclaim_receipt *latest = NULL;

    LIST_EACH(recall, &work->recalls)
        if ((*recall)->record.phase < PHASE_RELEASED &&
            !has_moved_on(work->workload, &(*recall)->record) &&
            (!latest || (*recall)->record.number > latest->record.number))
            latest = *recall;
    return latest;
}

static void read_reservation(struct cohort *cohort, struct job *job)
{
    amounts *list = job->state == JOB_ADMITTED ? &job->usage : &job->demand;

    LIST_EACH(set, &job->workload->pod_sets)
        LIST_EACH(amount, &set->usage)
            amounts_add(cohort->arena, list, pools_slot(cohort, amount->flavor, amount->resource),
                        amount->quantity);
    pools_take(job->tenant, list);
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

static bool concerns_reclaimd(const struct cohort *cohort, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    if (work->start || work->recalls.count)
        return true;
    return workload && !workload->finished &&
           (cohort->policy || workload->hold.reason || workload->answer == FLEET_ASKED);
}

/* An agent can lose or backdate its report, and that must not enlarge a credit for lost work. */
static instant_ms find_save_to_record(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    if (!job->has_saved || !job->class_yields ||
        job->class->yield.restart_paid_by != POLICY_PAYER_PROVIDER || !run || !run->started_at ||
        run->ended_at)
        return TIME_UNSET;

    instant_ms saved_at = reports_last_save(job);
    return saved_at >= GREATER(run->last_saved_at, run->started_at) + MINUTE_MS ? saved_at
                                                                                : TIME_UNSET;
}

/* It runs, its receipt says so, and no pod of it has failed or was told anything. */
static bool is_unremarkable(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    if (job->state != JOB_ADMITTED || job->work->recalls.count || !job_decided(job) || !run ||
        !run->started_at || run->ended_at || !job_runs(job, run->attempt) ||
        job->workload->hold.reason || job->start->stall.since || job->awaits_drill ||
        job->save_to_record || !text_equal(job->start->reason, REASON_RUNNING))
        return false;
    LIST_EACH(pod, &job->pods)
        if ((*pod)->evict_at || (*pod)->fault ||
            ((*pod)->agent && ((*pod)->agent->notice.id || (*pod)->agent->exited_at)))
            return false;
    return !placement_has_news(cohort, job) && !runs_have_news(job);
}

static struct job *gather(struct cohort *cohort, struct fleet_work *work)
{
    struct job *job = ARENA_NEW(cohort->arena, struct job, 1);

    job->work = work;
    job->workload = work->workload;
    job->start = work->start ? &work->start->record : NULL;
    job->recall = recall_under_way(work);
    job->recall_in_flight = work->recall_in_flight;
    job->key = work->uid;
    memcpy(&job->lot, work->uid, strnlen(work->uid, sizeof(job->lot)));
    job->lot = be64toh(job->lot);
    job->queued_at = job->start      ? job->start->submitted_at
                     : job->workload ? job->workload->submitted_at
                                     : TIME_UNSET;
    job->due = job->ready_by = TIME_NEVER;
    job->tenant = pools_tenant(cohort, fleet_queue_name(cohort->fleet, work));
    job->state = state_of(cohort, job);
    if (job->state == JOB_ADMITTED || job->state == JOB_AT_GATE) {
        read_reservation(cohort, job);
        work->notes.ended_at = TIME_UNSET;
    }
    presence_observe(cohort, job);
    capacity_count(cohort, job);
    find_terms(cohort, job);
    job->class_yields = job->class && job->class->yields;
    if (job->class_yields) {
        job->notice = job->class->yield.notice;
        job->min_runtime = job->class->yield.min_runtime;
    }
    LIST_EACH(pod, &job->pods)
        job->has_saved |= (*pod)->agent && (*pod)->agent->saved_at;
    job->since = admitted_or_submitted(cohort, job);
    job->ends_at = job_find_end(cohort, job);
    job->save_to_record = find_save_to_record(job);

    job->spared = job->workload && job->workload->spared;
    job->awaits_drill =
        job->state == JOB_ADMITTED && job_decided(job) && job->under_terms &&
        text_equal(job->start->quota.reason, REASON_DRILL) &&
        (job->recall || !REACHED(cohort, job->since + job->min_runtime + DRILL_PATIENCE_MS));
    ARENA_ADD(cohort->arena, &cohort->jobs, job);
    ARENA_ADD(cohort->arena, &cohort->gathered, job);
    if (!is_unremarkable(cohort, job))
        ARENA_ADD(cohort->arena, &cohort->notable, job);
    return job;
}

static const struct fleet_work *skip(const struct fleet_work *work, int steps)
{
    while (work && steps-- > 0)
        work = work->single_next;
    return work;
}

PREFETCHER look_ahead(const struct fleet_work *work)
{
    const struct fleet_work *near = skip(work, 2), *far = skip(near, 2);

    if (far) {
        prefetch(far->single_next, sizeof(*far));
        prefetch(far->workload, sizeof(*far->workload));
        prefetch(far->start, sizeof(*far->start));
        prefetch(far->named, 1);
        prefetch(far->owned, 1);
    }
    if (near && near->workload && near->start) {
        prefetch(near->uid, 1);
        prefetch(near->workload->pod_sets.items, 2 * sizeof(struct fleet_pod_set));
        prefetch(near->workload->reserved_in, 1);
        prefetch(near->start->record.runs.items, 1);
        prefetch(near->start->record.reason, 1);
        prefetch(near->start->record.subject.terms, sizeof(struct policy_class));
        prefetch(near->named->pods, 2 * sizeof(struct fleet_pod)); /* its arena mostly follows it */
    }
}

static void gather_front(struct cohort *cohort, struct fleet_line *line)
{
    struct front front = {.line = line};
    size_t count = backlog_front(line);

    for (size_t i = 0; i < count; i++) {
        struct job *job = gather(cohort, line->works.items[i]);

        job->left_out = i + 1 < count ? 0 : line->works.count - count;
        ARENA_ADD(cohort->arena, &front.jobs, job);
    }
    ARENA_ADD(cohort->arena, &cohort->fronts, front);
}

void jobs_gather(struct cohort *cohort)
{
    capacity_prepare(cohort);
    for (struct fleet_work *work = cohort->scope->singles; work; work = work->single_next) {
        look_ahead(work);
        if (concerns_reclaimd(cohort, work))
            gather(cohort, work);
    }
    if (cohort->policy)
        MAP_EACH(line, cohort->scope->lines)
            gather_front(cohort, line);
}

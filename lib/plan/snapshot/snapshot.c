#include "plan/snapshot/snapshot.h"

#include "base/prefetch.h"
#include "plan/snapshot/growth.h"

static bool concerns_reclaimd(const struct cohort *cohort, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    if (work->start || work->recalls.count || job_answer_is_stale(cohort, workload))
        return true;
    return workload && !workload->finished &&
           (cohort->policy || workload->hold.reason || workload->answer == FLEET_ASKED);
}

/* It is admitted, and no pod of it has failed, was told anything, or is yet to keep a promise. */
static bool just_runs(const struct job *job)
{
    if (job->state != JOB_ADMITTED || job->resizing || job->work->recalls.count || job->held_for ||
        job->awaits_drill || job->request || (job->start && receipt_awaits_later_pods(job->start)))
        return false;
    LIST_EACH(pod, &job->pods)
        if ((*pod)->evict_at || (*pod)->fault || (*pod)->disruption.reason ||
            ((*pod)->agent && ((*pod)->agent->notice.id || (*pod)->agent->exited_at)))
            return false;
    return true;
}

static const struct fleet_work *skip(const struct fleet_work *work, int steps)
{
    while (work && steps-- > 0)
        work = work->single_next;
    return work;
}

/* Each job's Workload, receipt and pods lie apart, and a large fleet fits no cache. Without this a
 * plan of 10,000 loans takes twice as long. */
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

/* `work` follows one of the `elastic` jobs, if that is still there. */
static void gather_growth(struct cohort *cohort, struct fleet_work *work, const job_list *elastic)
{
    const struct job *grows = NULL;

    LIST_EACH(job, elastic)
        grows = (*job)->work->named == work->named ? *job : grows;
    if (!work->start && !growth_added_part(cohort, work, grows))
        return;

    struct job *growth = job_gather(cohort, work, grows);
    growth->needs_attention = true;
    ARENA_ADD(cohort->arena, &cohort->need_attention, growth);
}

struct cohort *snapshot_take(struct fleet *fleet, const struct fleet_scope *scope, instant_ms now,
                             struct plan *plan, struct plan_report *report,
                             snapshot_is_current *is_current, bool is_calm)
{
    *plan = (struct plan){.wake_at = TIME_NEVER};
    plan_report_clear(report);

    struct cohort *cohort = ARENA_NEW(&plan->arena, struct cohort, 1);
    *cohort = (struct cohort){.fleet = fleet,
                              .scope = scope,
                              .policy = scope->state ? scope->state->policy : NULL,
                              .now = now,
                              .trial = ARENA_NEW(&plan->arena, struct trial, 1),
                              .plan = plan,
                              .arena = &plan->arena,
                              .report = report};
    cohort->trial->arena = cohort->arena;
    setup_check(cohort);
    quota_tree_build(cohort);

    struct device_tally *tally = devices_begin(cohort);
    LIST(struct fleet_work *) followers = {0};
    job_list elastic = {0};
    for (struct fleet_work *work = scope->singles; work; work = work->single_next) {
        look_ahead(work);
        if (!concerns_reclaimd(cohort, work))
            continue;
        if (work->follows) {
            ARENA_ADD(cohort->arena, &followers, work);
            continue;
        }
        struct job *job = job_gather(cohort, work, NULL);
        if (work->named->is_elastic)
            ARENA_ADD(cohort->arena, &elastic, job);
        devices_count(cohort, tally, job);
        job->needs_attention = !just_runs(job) || !is_current(cohort, job);
        if (job->needs_attention)
            ARENA_ADD(cohort->arena, &cohort->need_attention, job);
    }
    LIST_EACH(work, &followers)
        gather_growth(cohort, *work, &elastic);
    if (cohort->policy)
        fronts_gather(cohort, is_calm);
    devices_measure(cohort, tally);
    return cohort;
}

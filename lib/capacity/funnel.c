/* Adds up the work that is there: how far it has got, what it uses, and how long it is held. */
#include "capacity/probe.h"
#include "plan/receipts/waiting.h"
#include "plan/snapshot/job.h"
#include "plan/snapshot/quota_tree.h"

static struct supply_funnel *funnel_of(struct supply_report *report, const char *class_name)
{
    LIST_EACH(funnel, &report->funnels)
        if (text_equal(funnel->class_name, class_name))
            return funnel;
    return ARENA_ADD(&report->arena, &report->funnels, {.class_name = class_name});
}

static enum receipt_stage stage_of(const struct job *job)
{
    if (!job_runs(job, job->workload->attempt))
        return STAGE_PENDING;
    return job->started_at ? STAGE_STARTED : job->placed_at ? STAGE_PLACED : STAGE_ADMITTED;
}

static struct supply_gap *find_gap(const struct supply_stage *stage, struct why wait)
{
    LIST_EACH(gap, &stage->gaps)
        if (gap->owner == wait.owner && text_equal(gap->reason, reason_name(wait.reason)))
            return gap;
    return NULL;
}

static void count_gap(struct arena *arena, struct supply_stage *stage, struct why wait,
                      size_t workloads)
{
    struct supply_gap *gap = find_gap(stage, wait);
    if (!gap)
        gap =
            ARENA_ADD(arena, &stage->gaps,
                      {reason_name(wait.reason), wait.owner, arena_strdup(arena, wait.message), 0});
    gap->workloads += workloads;
}

static void count_stage(const struct cohort *cohort, const struct supply_query *query,
                        const struct job *job, struct supply_report *report)
{
    const char *class_name = job->class ? job->class->name : "";

    if (!supply_selects(query->tenant, job->tenant->quota.name) ||
        !supply_selects(query->class_name, class_name))
        return;

    enum receipt_stage reached = stage_of(job);
    struct supply_stage *stage = &funnel_of(report, class_name)->stages[reached];

    stage->workloads += 1 + job->left_out;
    if (reached != STAGE_STARTED)
        count_gap(&report->arena, stage, waiting_explain(cohort, job), 1 + job->left_out);
}

static void count_hold(const struct fleet_workload *workload, struct supply_report *report)
{
    if (workload->active || !workload->hold.reason || !workload->hold.since)
        return;
    report->oldest_hold = LESSER(report->oldest_hold, workload->hold.since);
    if (workload->reserved_in)
        report->oldest_eviction = LESSER(report->oldest_eviction, workload->hold.since);
}

static void count_quotas(const struct cohort *cohort, struct supply_report *report)
{
    struct supply_quota *quotas =
        ARENA_NEW(cohort->arena, struct supply_quota, cohort->flavor_resources.count);

    LIST_EACH(job, &cohort->ownership->jobs)
        if ((*job)->state == JOB_ADMITTED)
            LIST_EACH(amount, &(*job)->usage)
                *((*job)->fit->owned ? &quotas[amount->fr].owned : &quotas[amount->fr].borrowed) +=
                    amount->quantity;
    for (size_t i = 0; i < cohort->flavor_resources.count; i++) {
        const struct flavor_resource *fr = &cohort->flavor_resources.items[i];

        quotas[i].flavor = fr->flavor;
        quotas[i].resource = fr->resource;
        quotas[i].sliced = fr->sliced;
        LIST_EACH(node, &cohort->quota_nodes)
            quotas[i].nominal += (*node)->shares[i].nominal;
        if (fr->decides_ownership)
            ARENA_ADD(&report->arena, &report->quotas, quotas[i]);
    }
}

static int compare_gaps(const void *first, const void *second)
{
    const struct supply_gap *a = first, *b = second;

    ORDER_BY(b->workloads, a->workloads);
    ORDER_BY(a->owner, b->owner);
    return strcmp(a->reason, b->reason);
}

void funnel_count(const struct cohort *cohort, const struct supply_query *query,
                  struct supply_report *report)
{
    report->oldest_hold = report->oldest_eviction = TIME_NEVER;
    LIST_EACH(class, &cohort->policy->classes)
        if (supply_selects(query->class_name, (*class)->name))
            funnel_of(report, (*class)->name);
    LIST_EACH(job, &cohort->ownership->jobs)
        if ((*job)->workload && !(*job)->workload->finished) {
            count_stage(cohort, query, *job, report);
            count_hold((*job)->workload, report);
        }
    LIST_EACH(funnel, &report->funnels)
        for (size_t stage = 0; stage < COUNT_OF(funnel->stages); stage++)
            LIST_SORT(&funnel->stages[stage].gaps, compare_gaps);
    count_quotas(cohort, report);
}

/* How much of each line of pending work a plan reads: see decide/backlog.h. */
#include "fleet/shapes.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/snapshot.h"

/* How much more of a line is gathered than the last plan needed, so that a few can become claims
 * between two plans, and the second still be made only once. That pays only where there is this
 * much other work for each line. */
#define SPARE_FRONT 3
#define JOBS_FOR_SPARE 4

static void gather_front(struct cohort *cohort, struct fleet_line *line, size_t spare)
{
    struct front front = {.line = line};
    size_t count = LESSER(line->reach + spare, line->works.count);

    for (size_t i = 0; i < count; i++) {
        struct job *job = job_gather(cohort, line->works.items[i], NULL);

        line->queue = job->tenant->queue ? (size_t)(job->tenant - cohort->tenants.items) + 1 : 0;
        job->needs_attention = true;
        job->left_out = i + 1 < count ? 0 : line->works.count - count;
        ARENA_ADD(cohort->arena, &front.jobs, job);
        ARENA_ADD(cohort->arena, &cohort->need_attention, job);
    }
    ARENA_ADD(cohort->arena, &cohort->fronts, front);
}

/* By quota node and `fr`, what runs of the work that fills its tenant's quota before any claim. */
static const quantity_milli *add_up_firm_work(const struct cohort *cohort)
{
    size_t width = cohort->flavor_resources.count;
    quantity_milli *firm =
        ARENA_NEW(cohort->arena, quantity_milli, cohort->quota_nodes.count * width);

    LIST_EACH(job, &cohort->jobs)
        if ((*job)->state == JOB_ADMITTED && (!(*job)->class_yields || (*job)->firm))
            LIST_EACH(amount, &(*job)->usage)
                firm[(*job)->tenant->quota.index * width + amount->fr] += amount->quantity;
    return firm;
}

/* Whether its fewest pods need more of a device than its tenant has left, in all flavors together.
 * Kueue may ignore one that the queue does not list. */
static bool exceeds_quota(const struct cohort *cohort, const struct fleet_workload *workload,
                          const struct tenant *tenant, const quantity_milli *firm)
{
    size_t width = cohort->flavor_resources.count;

    LIST_EACH(resource, &cohort->policy->resources) {
        quantity_milli needed = 0, left = 0;
        bool is_listed = false;

        for (size_t fr = 0; fr < width; fr++) {
            const struct quota_share *share = &tenant->quota.shares[fr];

            if (!share->quota ||
                !text_equal(cohort->flavor_resources.items[fr].resource, *resource))
                continue;
            is_listed = true;
            left += GREATER(share->owned - firm[tenant->quota.index * width + fr], 0);
        }
        LIST_EACH(set, &workload->pod_sets)
            if (is_listed && fleet_charge_of(set))
                needed += set->min_count * fleet_requested(fleet_charge_of(set), *resource);
        if (needed > left)
            return true;
    }
    return false;
}

static bool only_waits_to_borrow(const struct cohort *cohort, const struct fleet_line *line,
                                 const quantity_milli *firm)
{
    if (!line->queue || line->reach || line->noted != why_of(REASON_DOES_NOT_FIT).message)
        return false;

    const struct tenant *tenant = &cohort->tenants.items[line->queue - 1];
    return !tenant->queue->strict_fifo && !tenant->displaces &&
           exceeds_quota(cohort, line->works.items[0]->workload, tenant, firm);
}

void fronts_gather(struct cohort *cohort, bool is_calm)
{
    size_t lines = HASH_COUNT(cohort->scope->lines);
    size_t spare = cohort->jobs.count >= JOBS_FOR_SPARE * lines ? SPARE_FRONT : 1;
    const quantity_milli *firm = is_calm && lines ? add_up_firm_work(cohort) : NULL;

    MAP_EACH(line, cohort->scope->lines)
        if (firm && only_waits_to_borrow(cohort, line, firm))
            cohort->unread_lines++;
        else
            gather_front(cohort, line, spare);
}

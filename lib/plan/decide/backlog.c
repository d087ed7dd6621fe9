#include "plan/decide/backlog.h"

#include "plan/decide/aside.h"
#include "plan/decide/fences.h"
#include "plan/decide/turns.h"
#include "plan/decide/victims.h"

/* What is read of a line before all of it is, which may be thousands. */
#define LONG_FRONT 16

/* A fence holds all its queue's other work, as does standing aside, and any of it may be the head
 * that blocks a claim. */
static bool needs_all(const struct cohort *cohort, const struct tenant *tenant)
{
    const struct tenant_fill *fill = tenant_fill(cohort, tenant);

    return (cohort->fences && cohort->fences->tenants[tenant->quota.index].claim) ||
           ((fill->has_claim || fill->first_aside) && tenant->queue->strict_fifo);
}

/* With less quota left, one pod set may take another flavor, and so leave room for the next. */
static bool stands_for_the_rest(const struct cohort *cohort, const struct job *job)
{
    if (job->state != JOB_PENDING || job->fit->is_claim || job->fit->displaces ||
        job->fit->takes_room || job->work->notes.room_since ||
        (job->borrower && job->borrower->turn))
        return false;
    return !job->tenant->queue ||
           !(job->fit->misfit.reason || job->fit->would_borrow ||
             job->fit->no_claim.reason == REASON_NO_VOLUME || job_may_mix_flavors(job) ||
             needs_all(cohort, job->tenant) || cohort->scope->state->drills.count);
}

bool backlog_matters(const struct cohort *cohort)
{
    bool matters = false;

    LIST_EACH(front, &cohort->fronts)
        if (front->jobs.count < front->line->works.count &&
            !stands_for_the_rest(cohort, front->jobs.items[front->jobs.count - 1])) {
            front->line->reach =
                front->jobs.count < LONG_FRONT ? LONG_FRONT : front->line->works.count;
            matters = true;
        }
    return matters;
}

static bool any_is_crowded_out(const struct cohort *cohort)
{
    MAP_EACH(line, cohort->scope->lines)
        if (line->works.items[0]->workload->pending.topics & KUEUE_CROWDED_OUT)
            return true;
    return false;
}

bool backlog_is_calm(const struct cohort *cohort)
{
    if (!cohort->policy || cohort->policy->shares_fairly || cohort->policy->reclaims_by_hierarchy ||
        cohort->scope->state->drills.count || cohort->claims->jobs.count ||
        cohort->selection->victims.count)
        return false;

    bool may_block = false;
    LIST_EACH(job, &cohort->need_attention) {
        if ((*job)->state == JOB_HELD)
            return false;
        may_block |= (*job)->state == JOB_PENDING && aside_may_stay_head(*job);
    }
    return !may_block || !any_is_crowded_out(cohort);
}

void backlog_note(const struct cohort *cohort)
{
    LIST_EACH(front, &cohort->fronts) {
        struct fleet_line *line = front->line;
        const char *reason = line->works.items[front->jobs.count - 1]->notes.no_claim_reason;

        line->reach = front->jobs.count;
        while (line->reach && stands_for_the_rest(cohort, front->jobs.items[line->reach - 1]))
            line->reach--;
        if (line->noted == reason)
            continue;
        line->noted = reason;
        for (size_t i = front->jobs.count; i < line->works.count; i++)
            line->works.items[i]->notes = (struct fleet_notes){.no_claim_reason = reason};
    }
}

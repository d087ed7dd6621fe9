#include "plan/decide/backlog.h"

#include "plan/decide/fences.h"
#include "plan/decide/turns.h"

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
            front->line->reach = front->line->works.count;
            matters = true;
        }
    return matters;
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

#include "plan/decide/aside.h"

#include "fleet/queue_order.h"
#include "plan/decide/gate.h"
#include "plan/decide/holds.h"
#include "plan/decide/stalls.h"
#include "plan/snapshot/quota_tree.h"

/* Of one queue. Each job behind the head becomes the head in turn, so all must be held. */
#define MOST_ASIDE 32

#define OUT_OF_STEP_MS (2 * SECOND_MS)
#define OUT_OF_QUEUE_MS 500

static bool is_kept_from_room(const struct cohort *cohort, const struct job *job)
{
    return job->state == JOB_PENDING && (job->workload->pending.topics & KUEUE_CROWDED_OUT) &&
           job_demand(job)->count && quota_fits(cohort, job->tenant, job_demand(job)) &&
           !gate_check(cohort, job, GATE_ALL).refusal.reason;
}

static bool any_is_kept_from_room(const struct cohort *cohort)
{
    LIST_EACH(job, &cohort->need_attention)
        if (is_kept_from_room(cohort, *job))
            return true;
    return false;
}

static bool is_in_the_way(const struct cohort *cohort, const struct tenant *tenant)
{
    const struct job *head = tenant_fill(cohort, tenant)->blocked_head;

    return head && head->fit->no_claim.reason == REASON_DOES_NOT_FIT;
}

static bool must_be_held(const struct cohort *cohort, const struct job *job)
{
    return job->state == JOB_PENDING && is_in_the_way(cohort, job->tenant) &&
           !fleet_is_queued_before(job->workload,
                                   tenant_fill(cohort, job->tenant)->blocked_head->workload);
}

/* The head goes last, or Kueue would admit what is behind it. */
static void hold_lines(const struct cohort *cohort)
{
    struct line {
        size_t held;
        bool has_more;
    } *lines = ARENA_NEW(cohort->arena, struct line, cohort->quota_nodes.count);

    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_HELD && job_is_in_line(*job)) {
            lines[(*job)->tenant->quota.index].held++;
            lines[(*job)->tenant->quota.index].has_more |= (*job)->workload->active;
        }
    LIST_EACH(job, &cohort->need_attention) {
        struct line *line = &lines[(*job)->tenant->quota.index];

        if (!must_be_held(cohort, *job) ||
            *job == tenant_fill(cohort, (*job)->tenant)->blocked_head)
            continue;
        line->has_more = true;
        if (++line->held < MOST_ASIDE)
            gate_hold(cohort, *job, why_of(REASON_STANDING_ASIDE), PLAN_FOR_GATE);
    }
    LIST_EACH(tenant, &cohort->tenants) {
        const struct job *head = tenant_fill(cohort, tenant)->blocked_head;

        if (head && must_be_held(cohort, head) && !lines[tenant->quota.index].has_more)
            gate_hold(cohort, head, why_of(REASON_STANDING_ASIDE), PLAN_FOR_GATE);
    }
}

/* Kueue remembers for each pod set which flavor it tried last. Two sets can so fall out of step for
 * ever, unless it preempts or the job leaves the queue. Once is all that this is worth: if the job
 * then has room for STALL_MS, it stalls. */
static bool is_out_of_step(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_notes *notes = &job->work->notes;
    instant_ms since = notes->room_since ?: notes->turn_since;

    return job->state == JOB_PENDING && since && job_may_mix_flavors(job) &&
           cohort->now > notes->requeued_at + 2 * STALL_MS &&
           REACHED(cohort, since + OUT_OF_STEP_MS);
}

/* Long enough for Kueue's scheduler to let go of it. */
static bool has_left_its_queue(const struct cohort *cohort, const struct job *job)
{
    instant_ms *since = &job->work->notes.requeued_at;

    if (!job_may_mix_flavors(job))
        return true;
    if (cohort->now > *since + 2 * STALL_MS)
        *since = cohort->now;
    return REACHED(cohort, *since + OUT_OF_QUEUE_MS);
}

/* A queue's holds end one at a time from its head, so that none overtakes another. */
void aside_plan(const struct cohort *cohort)
{
    bool needed = cohort->enforcing && any_is_kept_from_room(cohort);

    if (needed)
        hold_lines(cohort);
    else if (cohort->enforcing)
        LIST_EACH(job, &cohort->need_attention)
            if (is_out_of_step(cohort, *job))
                gate_hold(
                    cohort, *job,
                    why_worded(REASON_STANDING_ASIDE,
                               "it has room, and Kueue tries its pod sets on the wrong flavors",
                               "nothing is needed: it is queued again at once"),
                    PLAN_FOR_GATE);
    LIST_EACH(tenant, &cohort->tenants) {
        const struct tenant_fill *fill = tenant_fill(cohort, tenant);

        if (fill->first_aside && has_left_its_queue(cohort, fill->first_aside) &&
            !(needed && is_in_the_way(cohort, tenant) &&
              !fleet_is_queued_before(fill->first_aside->workload, fill->blocked_head->workload)))
            holds_end(cohort, fill->first_aside);
    }
}

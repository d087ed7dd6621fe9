#include "plan/decide/aside.h"

#include "fleet/queue_order.h"
#include "plan/decide/claims.h"
#include "plan/decide/gate.h"
#include "plan/decide/holds.h"
#include "plan/decide/stalls.h"
#include "plan/snapshot/quota_tree.h"

/* Each job behind the head becomes the head in turn, so all must be held. Only so many are put back
 * while the head is still blocked, so that a long line is not held anew for every borrower. */
#define MOST_PUT_BACK 32

#define OUT_OF_STEP_MS (2 * SECOND_MS)
#define OUT_OF_QUEUE_MS 500

/* The ledger already counts a claim that has room. */
static bool has_room(const struct cohort *cohort, const struct job *job)
{
    return claim_of(job)->has_room ||
           (job_demand(job)->count && quota_fits(cohort, job->tenant, job_demand(job)));
}

static bool is_kept_from_room(const struct cohort *cohort, const struct job *job)
{
    return job->state == JOB_PENDING && (job->workload->pending.topics & KUEUE_CROWDED_OUT) &&
           has_room(cohort, job) && !gate_check(cohort, job, GATE_ALL).refusal.reason;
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
    bool *has_more = ARENA_NEW(cohort->arena, bool, cohort->quota_nodes.count);

    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;
        bool follows =
            must_be_held(cohort, job) && job != tenant_fill(cohort, job->tenant)->blocked_head;

        if (follows)
            gate_hold(cohort, job, why_of(REASON_STANDING_ASIDE), PLAN_FOR_GATE);
        has_more[job->tenant->quota.index] |=
            follows || (job->state == JOB_HELD && job_is_in_line(job) && job->workload->active);
    }
    LIST_EACH(tenant, &cohort->tenants) {
        const struct job *head = tenant_fill(cohort, tenant)->blocked_head;

        if (head && must_be_held(cohort, head) && !has_more[tenant->quota.index])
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

static size_t count_ahead(const struct cohort *cohort, const struct job *job)
{
    size_t count = 0;

    LIST_EACH(other, &cohort->need_attention)
        count += (*other)->tenant == job->tenant && (*other)->state == JOB_PENDING &&
                 fleet_is_queued_before((*other)->workload, job->workload);
    return count;
}

static bool stays_aside(const struct cohort *cohort, const struct job *job, bool needed)
{
    const struct job *head = tenant_fill(cohort, job->tenant)->blocked_head;

    return cohort->enforcing && is_in_the_way(cohort, job->tenant) &&
           !fleet_is_queued_before(job->workload, head->workload) &&
           (needed || count_ahead(cohort, job) >= MOST_PUT_BACK);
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
        const struct job *first = tenant_fill(cohort, tenant)->first_aside;

        if (first && has_left_its_queue(cohort, first) && !stays_aside(cohort, first, needed))
            holds_end(cohort, first);
    }
}

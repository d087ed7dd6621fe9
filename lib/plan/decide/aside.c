#include "plan/decide/aside.h"

#include "fleet/queue_order.h"
#include "plan/decide/claims.h"
#include "plan/decide/gate.h"
#include "plan/decide/holds.h"
#include "plan/decide/stalls.h"
#include "plan/decide/turns.h"
#include "plan/quota/demand.h"
#include "plan/snapshot/quota_tree.h"

/* Each job behind the head becomes the head in turn, so all must be held. Only so many are put back
 * while the head is still blocked, so that a long line is not held anew for every borrower. */
#define MOST_PUT_BACK 32

#define OUT_OF_STEP_MS (2 * SECOND_MS)
#define OUT_OF_QUEUE_MS 500

/* A hold makes Kueue try the cohort's waiting work again, a second later. */
#define RETRY_MS (3 * SECOND_MS)

/* The ledger already counts a claim that has room. */
static bool has_room(const struct cohort *cohort, const struct job *job)
{
    return claim_of(job)->has_room ||
           (job_demand(job)->count && quota_fits(cohort, job->tenant, job_demand(job)));
}

static bool is_kept_from_room(const struct cohort *cohort, const struct job *job)
{
    return cohort->enforcing && job->state == JOB_PENDING &&
           (job->workload->pending.topics & KUEUE_CROWDED_OUT) && has_room(cohort, job) &&
           !gate_check(cohort, job, GATE_ALL).refusal.reason;
}

/* Work that is crowded out of one flavor is at once tried on the next, and then no longer says so.
 */
static bool may_be_tried_again(const struct cohort *cohort, const struct job *aside)
{
    if (!cohort->enforcing || cohort->now >= aside->workload->hold.since + RETRY_MS)
        return false;
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_PENDING && (*job)->tenant != aside->tenant &&
            has_room(cohort, *job) && demand_has_choice(*job))
            return !REACHED(cohort, aside->workload->hold.since + RETRY_MS);
    return false;
}

/* What one queue has that Kueue sets quota aside for, cycle after cycle. */
struct obstacle {
    const struct job *head; /* or NULL */
    bool has_more;          /* behind it, not yet seen to be held */
    bool wants_in;          /* some of the queue's work is a claim, or has room */
    bool shuts_out;         /* a claim of the queue has had room for a while, and is not admitted */
};

static bool is_strict(const struct tenant *tenant)
{
    return tenant->queue && tenant->queue->strict_fifo;
}

/* It may fit the free quota, and yet be kept from that by a fence or a cap. */
static bool is_blocked(const struct cohort *cohort, const struct job *job)
{
    return job->fit->no_claim.reason == REASON_DOES_NOT_FIT &&
           (!has_room(cohort, job) || (job->borrower && job->borrower->out_of_turn));
}

/* Under BestEffortFIFO, Kueue lets go of work that does not fit once it has tried every flavor.
 * With several pod sets it may never get that far. */
bool aside_may_stay_head(const struct job *job)
{
    return is_strict(job->tenant) || (job->state == JOB_PENDING && job_may_mix_flavors(job));
}

/* Kueue never gets to it, and so says nothing of it, while another job stays the head. */
static bool is_shut_out(const struct cohort *cohort, const struct job *job)
{
    instant_ms since = job->work->notes.room_since;

    return cohort->enforcing && job->state == JOB_PENDING && claim_of(job)->timed && since &&
           !is_strict(job->tenant) && REACHED(cohort, since + OUT_OF_STEP_MS);
}

/* By quota node. */
static struct obstacle *find_obstacles(const struct cohort *cohort, bool *any_is_kept)
{
    struct obstacle *all = ARENA_NEW(cohort->arena, struct obstacle, cohort->quota_nodes.count);

    LIST_EACH(job, &cohort->need_attention) {
        *any_is_kept = *any_is_kept || is_kept_from_room(cohort, *job);
        if (is_shut_out(cohort, *job))
            all[(*job)->tenant->quota.index].shuts_out = true;
    }
    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;
        const struct tenant_fill *fill = tenant_fill(cohort, job->tenant);
        struct obstacle *obstacle = &all[job->tenant->quota.index];

        if (!job_is_in_line(job) || !(*any_is_kept || fill->first_aside || obstacle->shuts_out))
            continue;
        if (!is_blocked(cohort, job))
            obstacle->wants_in |= job->fit->is_claim || has_room(cohort, job);
        else if (aside_may_stay_head(job) &&
                 !(fill->blocked_head &&
                   fleet_is_queued_before(fill->blocked_head->workload, job->workload)) &&
                 (!obstacle->head ||
                  fleet_is_queued_before(job->workload, obstacle->head->workload)))
            obstacle->head = job;
    }
    return all;
}

static bool is_in_strict_line(const struct obstacle *obstacle, const struct job *job)
{
    return obstacle->head && is_strict(job->tenant) &&
           !fleet_is_queued_before(job->workload, obstacle->head->workload);
}

/* The head goes last, or Kueue would admit what is behind it. */
static void hold_lines(const struct cohort *cohort, struct obstacle *obstacles)
{
    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;
        struct obstacle *obstacle = &obstacles[job->tenant->quota.index];
        bool follows =
            job->state == JOB_PENDING && is_in_strict_line(obstacle, job) && job != obstacle->head;

        if (follows)
            gate_hold(cohort, job, why_of(REASON_STANDING_ASIDE), PLAN_FOR_GATE);
        obstacle->has_more |= follows || (job_hold_may_fail(job) && job_is_in_line(job));
    }
    LIST_EACH(tenant, &cohort->tenants) {
        const struct obstacle *obstacle = &obstacles[tenant->quota.index];

        if (!obstacle->head || obstacle->head->state != JOB_PENDING || obstacle->has_more)
            continue;
        if (is_strict(tenant))
            gate_hold(cohort, obstacle->head, why_of(REASON_STANDING_ASIDE), PLAN_FOR_GATE);
        else if (!obstacle->wants_in)
            gate_hold(cohort, obstacle->head,
                      why_worded(REASON_STANDING_ASIDE,
                                 "it does not fit, and Kueue would keep idle quota for some of its "
                                 "pod sets",
                                 NULL),
                      PLAN_FOR_GATE);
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

static bool stays_aside(const struct cohort *cohort, const struct obstacle *obstacle,
                        const struct job *job, bool needed)
{
    if (!is_strict(job->tenant))
        return obstacle->shuts_out || (needed && !obstacle->wants_in);
    return cohort->enforcing && is_in_strict_line(obstacle, job) &&
           (needed || count_ahead(cohort, job) >= MOST_PUT_BACK);
}

/* A queue's holds end one at a time from its head, so that none overtakes another. */
void aside_plan(const struct cohort *cohort)
{
    bool needed = false;
    struct obstacle *obstacles = find_obstacles(cohort, &needed);

    if (needed)
        hold_lines(cohort, obstacles);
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
        const struct obstacle *obstacle = &obstacles[tenant->quota.index];

        if (obstacle->shuts_out && obstacle->head)
            gate_hold(cohort, obstacle->head,
                      why_worded(REASON_STANDING_ASIDE,
                                 "it does not fit, and Kueue would try nothing behind it", NULL),
                      PLAN_FOR_GATE);
        if (first && has_left_its_queue(cohort, first) &&
            !stays_aside(cohort, obstacle, first, needed || may_be_tried_again(cohort, first)))
            holds_end(cohort, first);
    }
}

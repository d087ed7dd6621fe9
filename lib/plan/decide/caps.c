#include "plan/decide/caps.h"

#include "plan/quota/demand.h"
#include "plan/snapshot/quota_tree.h"

static bool is_capped(const struct cohort *cohort, size_t fr)
{
    LIST_EACH(tenant, &cohort->tenants)
        if (tenant->quota.shares[fr].quota && tenant->quota.shares[fr].quota->capped)
            return true;
    return false;
}

static bool awaits_kueue(const struct borrower *borrower)
{
    return borrower->turn && borrower->job->state != JOB_AT_GATE;
}

/* Kueue sets quota aside for another queue's job that does not fit, as far as that queue may
 * borrow. It then moves on to the claim's next flavor, and can do the same at every later try. That
 * shows only for a moment, so a claim that has cost its tenant work does not wait for it. */
static bool may_be_passed_over(const struct cohort *cohort, const struct job *job, size_t fr)
{
    if (job->booking || !decides_ownership(cohort, fr) || !demand_has_choice(job))
        return false;
    return job->fit->takes_room ||
           (job->claim->has_room &&
            ((job->workload->pending.topics & KUEUE_CROWDED_OUT) || is_capped(cohort, fr)));
}

/* A fence keeps only its queue's nominal quota. What a claim draws beyond that, others can borrow.
 */
static void find_drawn(const struct cohort *cohort, bool *drawn)
{
    LIST_EACH(each, &cohort->claims->jobs) {
        const struct job *job = *each;

        if (!cohort->enforcing || cohort->paused || !claim_lacks_quota(job->claim))
            continue;
        LIST_EACH(draw, &job->fit->draws)
            drawn[draw->amount.fr] |= cohort->claims->claimed[draw->amount.fr].is_short ||
                                      is_capped(cohort, draw->amount.fr);
        LIST_EACH(amount, job_demand(job))
            drawn[amount->fr] |= may_be_passed_over(cohort, job, amount->fr);
    }
}

/* Kueue mostly gives free quota to the right borrower by itself, so for one that just has room
 * nobody is capped until it has chosen another. Caps then stay until that room is taken. */
static const bool *find_contests(const struct cohort *cohort, const bool *drawn)
{
    bool *awaited = NEW_BY_FR(cohort, bool), *contested = NEW_BY_FR(cohort, bool), any = false;

    LIST_EACH(each, &cohort->turns->borrowers) {
        const struct borrower *borrower = *each;
        const struct job *job = borrower->job;
        bool contests = awaits_kueue(borrower)
                            ? borrower->reason || job->state == JOB_HELD
                            : borrower->out_of_turn && (job->state == JOB_AT_GATE ||
                                                        job->held_for == REASON_OUT_OF_TURN);

        LIST_EACH(amount, job_demand(job)) {
            awaited[amount->fr] |=
                awaits_kueue(borrower) &&
                (decides_ownership(cohort, amount->fr) ||
                 !quota_has_room(cohort, job->tenant, amount->fr, amount->quantity));
            contested[amount->fr] |= contests;
        }
    }
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        any |= contested[fr] =
            drawn[fr] || (awaited[fr] && (contested[fr] || is_capped(cohort, fr)));
    return any ? contested : NULL;
}

/* A victim is soon a rival too, and a borrower whose own have yet to go would take another's room.
 * A claim may have to start beside its own tenant's loans. */
static const bool *find_rivals(const struct cohort *cohort, const bool *drawn)
{
    bool *rivals = ARENA_NEW(cohort->arena, bool, cohort->quota_nodes.count);

    LIST_EACH(borrower, &cohort->turns->borrowers)
        rivals[(*borrower)->job->tenant->quota.index] |=
            !(*borrower)->turn || (*borrower)->turn == TURN_RECALLS;
    LIST_EACH(victim, &cohort->turns->victims)
        rivals[(*victim)->job->tenant->quota.index] = true;
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_PENDING || (*job)->state == JOB_AT_GATE ||
            (*job)->held_for == REASON_OWNER_WAITING || (*job)->held_for == REASON_NO_PLACE)
            LIST_EACH(amount, job_demand(*job))
                rivals[(*job)->tenant->quota.index] |= drawn[amount->fr];
    LIST_EACH(job, &cohort->need_attention)
        if (job_waits(*job) && ((*job)->fit->is_claim || (*job)->claim))
            rivals[(*job)->tenant->quota.index] = false;
    return rivals;
}

/* A rival may borrow just enough for its own work that has a turn, and room now. */
static void let_in(const struct cohort *cohort, quantity_milli *caps)
{
    size_t mark = trial_begin(cohort->trial);

    LIST_EACH(borrower, &cohort->turns->borrowers) {
        const struct job *job = (*borrower)->job;
        const struct quota_node *node = &job->tenant->quota;

        if (!awaits_kueue(*borrower) || !(*borrower)->has_room)
            continue;
        quota_take(cohort, job->tenant, job_demand(job));
        LIST_EACH(amount, job_demand(job)) {
            quantity_milli *cap = &caps[node->index * cohort->flavor_resources.count + amount->fr];

            if (*cap != FLEET_NO_LIMIT)
                *cap = GREATER(
                    *quota_used(cohort, node, amount->fr) - node->shares[amount->fr].nominal, 0);
        }
    }
    trial_roll_back(cohort->trial, mark);
}

const quantity_milli *caps_find(const struct cohort *cohort)
{
    bool *drawn = NEW_BY_FR(cohort, bool);

    find_drawn(cohort, drawn);

    const bool *contested = find_contests(cohort, drawn);
    if (!contested)
        return NULL;

    const bool *rivals = find_rivals(cohort, drawn);
    size_t width = cohort->flavor_resources.count, count = cohort->quota_nodes.count * width;
    quantity_milli *caps = ARENA_NEW(cohort->arena, quantity_milli, count);

    for (size_t i = 0; i < count; i++)
        caps[i] = rivals[i / width] && contested[i % width] ? 0 : FLEET_NO_LIMIT;
    let_in(cohort, caps);
    for (size_t i = 0; i < count; i++) {
        const struct fleet_quota *quota =
            cohort->quota_nodes.items[i / width]->shares[i % width].quota;

        if (quota && quota->borrowing_limit != FLEET_NO_LIMIT && quota->borrowing_limit <= caps[i])
            caps[i] = FLEET_NO_LIMIT;
    }
    return caps;
}

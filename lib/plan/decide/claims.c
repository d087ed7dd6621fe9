#include "plan/decide/claims.h"

#include "plan/decide/stalls.h"
#include "plan/nodes/pod_priority.h"
#include "plan/nodes/slow_domains.h"
#include "plan/nodes/steering.h"
#include "plan/quota/bookings.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/volumes.h"

static bool wants_service(const struct cohort *cohort, const struct job *job)
{
    if (!(job->fit->owned || job->fit->displaces) || !job->tenant->queue)
        return false;
    if (job->unplaced_since && (job->terms->yields || job->recall))
        return false; /* nobody is recalled for the later pods of work that may have to go itself */
    if (job->state == JOB_ADMITTED)
        return !job->placed_at && job->presence == STAYING &&
               (job->unplaced_since || !volumes_awaited(cohort, job).reason);
    if (job->state == JOB_AT_GATE && volumes_awaited(cohort, job).reason)
        return false;
    if (job->terms->yields && (bookings_outlasted(cohort, job) || domains_spoiled_by(cohort, job)))
        return false; /* the gate would refuse it, whoever left */
    return (job->fit->is_claim || job->fit->displaces) &&
           (!job->fit->would_borrow || job->fit->awaits_own_flavor) &&
           !claim_is_untried(cohort, job);
}

static const struct claimant untried;

const struct claim *claim_of(const struct job *job)
{
    static const struct claim none = {.row = BOUND_NO_ROW, .nodes = &untried};

    return job->claim ?: &none;
}

static struct claim *own(const struct job *job)
{
    return (struct claim *)job->claim;
}

static int compare_dues(const void *first, const void *second)
{
    const struct job *a = *(const struct job *const *)first,
                     *b = *(const struct job *const *)second;

    ORDER_BY(a->claim->standing == CLAIM_STARVED, b->claim->standing == CLAIM_STARVED);
    ORDER_BY(a->claim->ready_by, b->claim->ready_by);
    ORDER_BY(a->terms->due, b->terms->due);
    ORDER_BY(!a->fit->owned, !b->fit->owned);
    ORDER_BY(a->fit->displaced.count > 0, b->fit->displaced.count > 0);
    ORDER_BY(a->terms->yields, b->terms->yields);
    ORDER_BY(a->terms->claimed_at, b->terms->claimed_at);
    return strcmp(a->key, b->key);
}

static void add(const struct cohort *cohort, struct claims *claims, const struct job *job)
{
    struct claim *claim = ARENA_NEW(cohort->arena, struct claim, 1);

    *claim = *claim_of(job);
    claim->job = job;
    claim->ready_by = job->terms->due;
    JOB_ATTACH(job, claim, claim);
    if (claim_is_stalled(cohort, job))
        claim->standing = CLAIM_STALLED;
    else
        ARENA_ADD(cohort->arena, &claims->jobs, job);
}

struct claims *claims_gather(const struct cohort *cohort)
{
    struct claims *claims = ARENA_NEW(cohort->arena, struct claims, 1);

    claims->claimed = NEW_BY_FR(cohort, struct claimed);
    claims->pod_priorities = ARENA_NEW(cohort->arena, struct pod_priorities, 1);
    LIST_EACH(job, &cohort->need_attention)
        if (wants_service(cohort, *job))
            add(cohort, claims, *job);
    LIST_EACH(booking, &cohort->ownership->bookings)
        add(cohort, claims, *booking);
    LIST_SORT(&claims->jobs, compare_dues);
    return claims;
}

static void serve(const struct cohort *cohort, struct claim *claim)
{
    struct bound_service service = bound_serve(cohort->bound, claim->job);

    claim->row = service.row;
    claim->ready_by = service.ready_by;
    claim->standing = service.row != BOUND_NO_ROW ? CLAIM_SERVED
                      : service.starved           ? CLAIM_STARVED
                                                  : CLAIM_IGNORED;
}

static void back_bookings_with_devices(const struct cohort *cohort, const struct claims *claims)
{
    bool *backed = NEW_BY_FR(cohort, bool);

    LIST_EACH(job, &claims->jobs)
        if ((*job)->booking && (*job)->claim->standing == CLAIM_SERVED)
            LIST_EACH(amount, job_demand(*job)) {
                if (!backed[amount->fr])
                    bound_discount_missing(cohort->bound, amount->fr, (*job)->claim->row);
                backed[amount->fr] = true;
            }
}

void claims_serve(const struct cohort *cohort, struct claims *claims)
{
    LIST_EACH(job, &claims->jobs)
        if (job_waits(*job) && (*job)->fit->owned)
            serve(cohort, own(*job));
        else
            own(*job)->standing = CLAIM_SERVED;
    back_bookings_with_devices(cohort, claims);
}

void claim_serve_borrower(const struct cohort *cohort, const struct job *job, bool may_borrow)
{
    if (may_borrow)
        serve(cohort, own(job));
    if (job->claim->row == BOUND_NO_ROW)
        own(job)->standing = CLAIM_IGNORED;
}

void claims_survey(const struct cohort *cohort, struct claims *claims)
{
    LIST_SORT(&claims->jobs, compare_dues);
    LIST_EACH(job, &claims->jobs)
        if ((*job)->claim->standing == CLAIM_SERVED && !(*job)->booking)
            ARENA_ADD(cohort->arena, &claims->claimants.all,
                      {*job, .ready_by = (*job)->claim->ready_by});
    claimants_survey(cohort, &claims->claimants);
    LIST_EACH(claimant, &claims->claimants.all)
        own(claimant->job)->nodes = claimant;
}

void claims_follow_nodes(const struct cohort *cohort, struct claims *claims)
{
    LIST_EACH(claimant, &claims->claimants.all) {
        struct claim *claim = own(claimant->job);

        claim->ready_by = claimant->ready_by;
        if (!claimant->has_no_place)
            continue;
        if (claim->row != BOUND_NO_ROW)
            bound_withdraw(cohort->bound, claim->job, claim->row);
        claim->row = BOUND_NO_ROW;
        claim->standing = CLAIM_NO_NODES;
    }
}

static bool is_active(const struct claim *claim)
{
    return claim->standing == CLAIM_SERVED || claim->standing == CLAIM_STARVED;
}

void claims_add_up(const struct cohort *cohort, struct claims *claims)
{
    LIST_EACH(each, &claims->jobs) {
        const struct job *job = *each;
        bool needs_all = job->fit->owned &&
                         (job->claim->standing == CLAIM_STARVED || job->claim->nodes->awaits_nodes);

        if (!is_active(job->claim))
            continue;
        LIST_EACH(amount, job_amounts(job)) {
            struct claimed *claimed = &claims->claimed[amount->fr];

            claimed->cause = cause_stronger(claimed->cause, cause_of_claim(job));
            claimed->since =
                LESSER(claimed->since ?: TIME_NEVER, job->terms->claimed_at ?: job->since);
            claimed->is_pressing |= !job->terms->far_off;
            claimed->is_closed |=
                needs_all && !job->terms->far_off && decides_ownership(cohort, amount->fr);
        }
    }
}

bool claim_lacks_quota(const struct claim *claim)
{
    return is_active(claim) && !claim->job->terms->far_off &&
           (claim->job->state == JOB_PENDING || claim->job->state == JOB_HELD);
}

static void find_room(const struct cohort *cohort, struct claims *claims, struct claim *claim)
{
    const struct job *job = claim->job;

    claim->has_room = true;
    LIST_EACH(amount, job_demand(job))
        if (!quota_has_room(cohort, job->tenant, amount->fr, amount->quantity)) {
            claim->has_room = false;
            claims->claimed[amount->fr].is_short = true;
        }
    if (claim->has_room)
        quota_take(cohort, job->tenant, job_demand(job));
}

/* Only the first in line is timed, since Kueue may just be working through the others. */
static void time_patience(const struct cohort *cohort, struct claim *claim, bool *queued)
{
    const struct job *job = claim->job;
    bool first = true;

    if (claim_lacks_quota(claim))
        LIST_EACH(amount, job_demand(job)) {
            first &= !queued[amount->fr];
            queued[amount->fr] = true;
        }
    claim->timed = first && claim->standing == CLAIM_SERVED && !claim->nodes->short_of_nodes &&
                   ((job->state == JOB_ADMITTED && job->workload->admitted) ||
                    (job->state == JOB_PENDING && claim->has_room));
    claim->stalls = claim->timed && claim_runs_out_of_patience(cohort, job);
}

/* Whether it needs nobody to leave. */
static bool is_free_to_start(const struct claim *claim)
{
    return (claim->has_room || claim->job->state != JOB_PENDING) && !claim->nodes->short_of_nodes;
}

/* Each victim is needed by some claim, so a claim that waits is served once the victims that come
 * before its turn add up to it. */
static void estimate(const struct cohort *cohort, const struct claims *claims,
                     const departure_list *departures, size_t fr)
{
    const struct departure *next = departures->items, *end = next + departures->count;
    quantity_milli missing = 0;
    instant_ms free_at = cohort->now;

    LIST_EACH(job, &claims->jobs) {
        struct claim *claim = own(*job);
        quantity_milli wanted = amounts_of(job_amounts(*job), fr);

        if (!wanted || (*job)->terms->far_off || claim->standing != CLAIM_SERVED ||
            ((*job)->state != JOB_HELD && is_free_to_start(claim)))
            continue;
        for (missing += wanted; missing > 0 && next < end && next->gone_at <= claim->ready_by;
             next++) {
            quantity_milli freed = amounts_of(&next->job->usage, fr);

            missing -= freed;
            free_at = freed ? GREATER(free_at, next->gone_at) : free_at;
        }
        claim->free_at = GREATER(claim->free_at, free_at);
    }
}

void claims_conclude(const struct cohort *cohort, struct claims *claims,
                     const departure_list *departures)
{
    bool *queued = NEW_BY_FR(cohort, bool);

    claims->steering = steering_plan(cohort, &claims->claimants, departures);
    LIST_EACH(job, &claims->jobs) {
        struct claim *claim = own(*job);

        if (claim_lacks_quota(claim))
            find_room(cohort, claims, claim);
        if (cohort->enforcing && !cohort->paused && !(*job)->booking)
            time_patience(cohort, claim, queued);
        claim->free_at = claim->standing == CLAIM_SERVED && !claim->nodes->in_doubt &&
                                 (cohort->enforcing || is_free_to_start(claim))
                             ? GREATER(cohort->now, claim->nodes->clear_at)
                             : TIME_NEVER;
    }
    for (size_t fr = 0; departures->count && fr < cohort->flavor_resources.count; fr++)
        estimate(cohort, claims, departures, fr);
}

/* Borrowers are served one at a time, in the cohort as it will be. First come those that loans were
 * recalled for, lest those go in vain, and then the rest by the tournament. Each takes room that is
 * free, or else recalls loans, or else has what comes free kept for it if it was overtaken. */
#include "plan/decide/turns.h"

#include "fleet/queue_order.h"
#include "plan/decide/fair_room.h"
#include "plan/decide/gate_checks.h"
#include "plan/decide/holds.h"
#include "plan/decide/stalls.h"
#include "plan/decide/tournament.h"
#include "plan/quota/class_fit.h"
#include "plan/quota/demand.h"
#include "plan/snapshot/quota_tree.h"

/* Borrowers for which loans are recalled at one time. */
#define MOST_RECALLING 256

/* Of one tenant's searches in one plan, so that its hopeless work leaves others their turn. */
#define MOST_FAILURES 16

struct entrant {
    struct borrower borrower;
    enum reason had; /* on its receipt */
    bool competes, on_trial;
    bool pressing; /* it may have been overtaken */
};

/* One tenant's waiting borrowers, in Kueue's order. */
struct line {
    LIST(struct entrant *) entrants;
    size_t next;
    job_list failed, stalled;
    bool waits_for_room; /* so nothing behind may take any of that */
    bool has_trial, has_receipt;
};

struct round {
    const struct cohort *cohort;
    struct turns *result;
    LIST(struct entrant *) served; /* in turn */
    struct line *lines;            /* by quota node */
    struct fair_room *room;
    struct tournament *tournament;
    size_t recalling;
};

static struct line *line_of(const struct round *round, const struct job *job)
{
    return &round->lines[job->tenant->quota.index];
}

/* A hold for a claim that is being served is soon over, and does not cost a borrower its victims.
 */
static bool stays_held(const struct cohort *cohort, const struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    LIST_EACH(amount, job_demand(job))
        if (entrant->had == REASON_MAKING_ROOM && cohort->claims->claimed[amount->fr].is_pressing)
            return false;
    return holds_await_owner(cohort, job);
}

static bool is_hindered(const struct cohort *cohort, const struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;
    const struct job *head = tenant_fill(cohort, job->tenant)->blocked_head;

    return job->presence != ABSENT || job->drill_requested || stays_held(cohort, entrant) ||
           (head && !job_waits_to_borrow(head) && job->state != JOB_AT_GATE);
}

static void enter(struct round *round, const struct job *job)
{
    const struct cohort *cohort = round->cohort;
    struct entrant *entrant = ARENA_NEW(cohort->arena, struct entrant, 1);
    struct decision decision = gate_check(cohort, job, GATE_TERMS | GATE_RECIPE);

    entrant->borrower.job = job;
    JOB_ATTACH(job, borrower, &entrant->borrower);
    entrant->borrower.stalled = claim_is_stalled(cohort, job);
    entrant->had = reason_named(job->start ? job->start->reason : NULL);
    entrant->on_trial = decision.on_trial;
    entrant->competes =
        !decision.refusal.reason && !entrant->borrower.stalled && !is_hindered(cohort, entrant);
    if (entrant->borrower.stalled)
        ARENA_ADD(cohort->arena, &line_of(round, job)->stalled, job);
    if (job->state == JOB_AT_GATE)
        quota_free(cohort, job->tenant, &job->reservation);
    ARENA_ADD(cohort->arena, &line_of(round, job)->entrants, entrant);
    ARENA_ADD(cohort->arena, &round->result->borrowers, &entrant->borrower);
}

static void grant(struct round *round, struct entrant *entrant, enum turn turn)
{
    entrant->borrower.turn = turn;
    line_of(round, entrant->borrower.job)->has_trial |= entrant->on_trial;
    ARENA_ADD(round->cohort->arena, &round->served, entrant);
    tournament_touch(round->tournament, entrant->borrower.job->tenant);
}

/* Kueue looks at nodes only where it has a topology, and otherwise admits whatever has quota. */
static bool needs_place(const struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    return job->state != JOB_AT_GATE &&
           (entrant->had == REASON_MAKING_ROOM || (job->workload->pending.topics & KUEUE_TOPOLOGY));
}

static bool had_turn(const struct entrant *entrant)
{
    return entrant->had == REASON_MAKING_ROOM || entrant->had == REASON_NEXT_TO_BORROW;
}

static bool take_room(struct round *round, struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    if (!fair_room_fits(round->room, job, needs_place(entrant)))
        return false;
    fair_room_give(round->room, job, needs_place(entrant));
    grant(round, entrant, TURN_ROOM);
    entrant->borrower.reason = had_turn(entrant) ? entrant->had : REASON_NONE;
    return true;
}

static bool recall_for(struct round *round, struct entrant *entrant)
{
    const struct cohort *cohort = round->cohort;
    const struct job *job = entrant->borrower.job;
    victim_order victims;

    if (!fair_room_recall(round->room, job, &victims))
        return false;
    fair_room_give(round->room, job, true);
    grant(round, entrant, victims.count ? TURN_RECALLS : TURN_ROOM);
    entrant->borrower.reason = victims.count ? REASON_MAKING_ROOM : REASON_NONE;
    round->recalling += victims.count > 0;
    LIST_EACH(each, &victims) {
        const struct victim *victim = *each;

        tournament_touch(round->tournament, victim->job->tenant);
        ARENA_ADD(cohort->arena, &round->result->victims, victim);
        ARENA_ADD(cohort->arena, &round->result->handovers,
                  {victim->job->tenant->quota.name, job->tenant->quota.name,
                   GREATER(victim->gone_at, cohort->now),
                   fair_room_units(round->room, job->tenant)});
    }
    return true;
}

/* Its fit if it took the flavor of `fr`; NULL if it could not, or does already. */
static const struct fit *fit_on_flavor(const struct cohort *cohort, const struct job *job,
                                       size_t fr)
{
    const struct flavor_resource *all = cohort->flavor_resources.items;
    quantity_milli *open = NEW_BY_FR(cohort, quantity_milli);
    struct fit *fit = ARENA_NEW(cohort->arena, struct fit, 1);

    LIST_EACH(other, &cohort->flavor_resources)
        open[other - all] = text_equal(other->flavor, all[fr].flavor) ? QUANTITY_MAX : 0;
    *fit = *job->fit;
    fit->demand = demand_choose(cohort, job, open, DEMAND_OWNED);
    return !fit->demand.incomplete && amounts_of(&fit->demand.amounts, fr) &&
                   !class_fit_check(cohort, job, &fit->demand.amounts).reason
               ? fit
               : NULL;
}

typedef bool attempt(struct round *round, struct entrant *entrant);

/* As Kueue does, it tries its queue's other flavors. Its demand is then for the one that served. */
static bool on_any_flavor(struct round *round, struct entrant *entrant, attempt *try)
{
    const struct cohort *cohort = round->cohort;
    const struct job *job = entrant->borrower.job;
    const struct fit *first = job->fit;

    if (try(round, entrant))
        return true;
    for (size_t fr = 0; job->state != JOB_AT_GATE && fr < cohort->flavor_resources.count; fr++) {
        if (!decides_ownership(cohort, fr) || !job->tenant->quota.shares[fr].quota ||
            amounts_of(&first->demand.amounts, fr))
            continue;
        JOB_ATTACH(job, fit, fit_on_flavor(cohort, job, fr) ?: first);
        if (job->fit != first && try(round, entrant))
            return true;
        JOB_ATTACH(job, fit, first);
    }
    return false;
}

static bool asks_alike(const struct job *a, const struct job *b)
{
    if (a->class != b->class &&
        !(a->class && b->class && text_equal(a->class->name, b->class->name)))
        return false;
    LIST_EACH(amount, job_demand(a))
        if (amounts_of(job_demand(b), amount->fr) != amount->quantity)
            return false;
    return job_demand(a)->count == job_demand(b)->count && a->grace == b->grace &&
           a->workload->pod_sets.items->count == b->workload->pod_sets.items->count;
}

static bool has_alike(const job_list *jobs, const struct job *job)
{
    LIST_EACH(other, jobs)
        if (asks_alike(*other, job))
            return true;
    return false;
}

static bool is_hopeless(const struct line *line, const struct job *job)
{
    return line->failed.count >= MOST_FAILURES || has_alike(&line->failed, job);
}

/* Work at the gate has another's room by then, and must give that back first. */
static bool may_search(const struct round *round, const struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    return job->state != JOB_AT_GATE && !is_hopeless(line_of(round, job), job) &&
           !fair_room_is_spent(round->room) && !claim_is_untried(round->cohort, job);
}

static bool is_passed_over(const struct round *round, const struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;
    const struct line *line = line_of(round, job);

    return entrant->borrower.turn || !entrant->competes || (entrant->on_trial && line->has_trial) ||
           (job->state != JOB_AT_GATE && has_alike(&line->stalled, job)) ||
           (line->waits_for_room && fair_room_is_kept(round->room, job)) ||
           (is_hopeless(line, job) && !quota_fits(round->cohort, job->tenant, job_demand(job)));
}

static void put_forward(struct round *round, const struct tenant *tenant)
{
    struct line *line = &round->lines[tenant->quota.index];

    while (line->next < line->entrants.count &&
           is_passed_over(round, line->entrants.items[line->next]))
        line->next++;
    if (line->next == line->entrants.count) {
        tournament_enter(round->tournament, tenant, NULL, false);
        return;
    }

    struct entrant *entrant = line->entrants.items[line->next];
    const struct job *job = entrant->borrower.job;
    entrant->pressing = round->cohort->shares && !fair_room_is_kept(round->room, job) &&
                        (had_turn(entrant) || fair_room_may_be_overtaken(round->room, job));
    tournament_enter(round->tournament, tenant, job, entrant->pressing);
}

static bool was_overtaken(struct round *round, struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    if (fair_room_fits(round->room, job, needs_place(entrant)))
        return had_turn(entrant);
    return !fair_room_is_kept(round->room, job) && may_search(round, entrant) &&
           fair_room_is_overtaken(round->room, job, needs_place(entrant));
}

static bool serve(struct round *round, struct entrant *entrant)
{
    return on_any_flavor(round, entrant, take_room) ||
           (may_search(round, entrant) && round->recalling < MOST_RECALLING &&
            on_any_flavor(round, entrant, recall_for));
}

static void keep_room(struct round *round, struct entrant *entrant)
{
    const struct job *job = entrant->borrower.job;

    fair_room_keep(round->room, job);
    grant(round, entrant, TURN_NEXT);
    entrant->borrower.reason = REASON_NEXT_TO_BORROW;
    line_of(round, job)->waits_for_room = true;
}

static void take_turn(struct round *round, const struct job *job)
{
    struct entrant *entrant = (struct entrant *)job->borrower;
    struct line *line = line_of(round, job);

    if (entrant->pressing && !was_overtaken(round, entrant)) {
        entrant->pressing = false;
        tournament_enter(round->tournament, job->tenant, job, false);
        return;
    }

    bool searches = may_search(round, entrant);
    if (!serve(round, entrant) && entrant->pressing)
        keep_room(round, entrant);
    if (!entrant->borrower.turn && searches)
        ARENA_ADD(round->cohort->arena, &line->failed, job);
    line->next = entrant->borrower.turn != TURN_ROOM && entrant->borrower.turn != TURN_RECALLS &&
                         job_is_in_line(job) && job->tenant->queue->strict_fifo
                     ? line->entrants.count
                     : line->next + 1;
    put_forward(round, job->tenant);
}

static int compare_in_queue(const void *first, const void *second)
{
    const struct job *a = (*(struct entrant *const *)first)->borrower.job,
                     *b = (*(struct entrant *const *)second)->borrower.job;

    return fleet_compare_in_queue(a->workload, b->workload) ?: strcmp(a->key, b->key);
}

/* What has passed the gate stays so, and a turn that cost others their work is not lost. */
static void serve_the_entitled(struct round *round)
{
    LIST_EACH(borrower, &round->result->borrowers) {
        struct entrant *entrant = (struct entrant *)*borrower;
        const struct job *job = entrant->borrower.job;

        if (job->state == JOB_AT_GATE &&
            (job_decided(job) || (had_turn(entrant) && fair_room_fits(round->room, job, false)))) {
            fair_room_give(round->room, job, had_turn(entrant));
            grant(round, entrant, TURN_ROOM);
        }
    }
    LIST_EACH(borrower, &round->result->borrowers) {
        struct entrant *entrant = (struct entrant *)*borrower;

        if (entrant->had == REASON_MAKING_ROOM && !is_passed_over(round, entrant) &&
            !on_any_flavor(round, entrant, take_room) && !on_any_flavor(round, entrant, recall_for))
            entrant->had = REASON_NONE;
    }
}

static void serve_the_rest(struct round *round)
{
    LIST_EACH(tenant, &round->cohort->tenants) {
        LIST_SORT(&round->lines[tenant->quota.index].entrants, compare_in_queue);
        put_forward(round, tenant);
    }
    for (const struct job *job; (job = tournament_winner(round->tournament));)
        take_turn(round, job);
}

static void find_out_of_turn(struct round *round)
{
    amounts awaited = {0};

    LIST_EACH(entrant, &round->served)
        LIST_EACH(amount, job_demand((*entrant)->borrower.job))
            amounts_add(round->cohort->arena, &awaited, amount->fr, 1);
    LIST_EACH(each, &round->result->borrowers) {
        struct borrower *borrower = *each;
        const struct job *job = borrower->job;

        borrower->out_of_turn = borrower->turn == TURN_RECALLS && job->state == JOB_AT_GATE;
        if (borrower->turn || !amounts_overlap(job_demand(job), &awaited))
            continue;
        borrower->out_of_turn = !fair_room_fits(round->room, job, false);
        if (!borrower->out_of_turn && job->state == JOB_AT_GATE)
            fair_room_give(round->room, job, false);
    }
}

/* By the ledger as it is now, but after the claims, for which free quota is fenced. */
static void find_room(const struct round *round)
{
    const struct cohort *cohort = round->cohort;
    size_t mark = trial_begin(cohort->trial);

    fair_room_serve_claims(cohort);
    LIST_EACH(entrant, &round->served) {
        struct borrower *borrower = &(*entrant)->borrower;
        const struct job *job = borrower->job;

        borrower->has_room = borrower->turn == TURN_ROOM && job->state != JOB_AT_GATE &&
                             quota_fits(cohort, job->tenant, job_demand(job));
        if (borrower->has_room)
            quota_take(cohort, job->tenant, job_demand(job));
    }
    trial_roll_back(cohort->trial, mark);
}

/* A borrower that Kueue does not admit must not keep others out. */
static void time_patience(const struct cohort *cohort, struct borrower *borrower,
                          bool is_in_the_way)
{
    instant_ms *since = &borrower->job->work->notes.turn_since;

    if (!is_in_the_way || !borrower->has_room || borrower->job->state != JOB_PENDING) {
        *since = TIME_UNSET;
        return;
    }
    *since = *since ?: cohort->now;
    if (REACHED(cohort, *since + STALL_MS))
        borrower->stalled_at = *since + STALL_MS;
}

static bool others_borrow(const struct cohort *cohort, const struct job *job,
                          const size_t *borrowing)
{
    LIST_EACH(amount, job_demand(job))
        if (borrowing[amount->fr] > (*quota_used(cohort, &job->tenant->quota, amount->fr) >
                                     job->tenant->quota.shares[amount->fr].nominal) &&
            !quota_has_room(cohort, job->tenant, amount->fr, amount->quantity))
            return true;
    return false;
}

/* The first of each tenant that waits on shares gets a receipt, so that its user can be told. */
static void explain(const struct round *round)
{
    const struct cohort *cohort = round->cohort;
    size_t *borrowing = NEW_BY_FR(cohort, size_t);
    bool any_out_of_turn = false;

    LIST_EACH(tenant, &cohort->tenants)
        for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
            borrowing[fr] +=
                *quota_used(cohort, &tenant->quota, fr) > tenant->quota.shares[fr].nominal;
    LIST_EACH(borrower, &round->result->borrowers)
        any_out_of_turn |= (*borrower)->out_of_turn;
    LIST_EACH(tenant, &cohort->tenants) {
        struct line *line = &round->lines[tenant->quota.index];

        LIST_EACH(entrant, &line->entrants) {
            struct borrower *borrower = &(*entrant)->borrower;
            const struct job *job = borrower->job;

            time_patience(cohort, borrower, any_out_of_turn);
            borrower->needs_receipt = borrower->reason || borrower->stalled_at;
            if (!cohort->shares || borrower->turn || !(*entrant)->competes ||
                job->state != JOB_PENDING ||
                !(borrower->out_of_turn || others_borrow(cohort, job, borrowing)))
                continue;
            borrower->reason = REASON_FAIR_SHARE;
            borrower->needs_receipt = !line->has_receipt && !claim_is_untried(cohort, job);
            line->has_receipt = true;
        }
    }
}

const struct turns *turns_plan(const struct cohort *cohort)
{
    struct round round = {cohort, .result = ARENA_NEW(cohort->arena, struct turns, 1)};
    job_list jobs = {0};

    if (cohort->enforcing && !cohort->paused &&
        (cohort->shares || cohort->policy->reclaims_by_hierarchy))
        LIST_EACH(job, &cohort->need_attention)
            if (job_waits_to_borrow(*job) && !(*job)->workload->admitted)
                ARENA_ADD(cohort->arena, &jobs, *job);
    if (!jobs.count)
        return round.result;

    size_t mark = trial_begin(cohort->trial);
    round.lines = ARENA_NEW(cohort->arena, struct line, cohort->quota_nodes.count);
    round.tournament = tournament_new(cohort);
    LIST_EACH(job, &jobs)
        enter(&round, *job);
    round.room = fair_room_open(cohort, &jobs);
    serve_the_entitled(&round);
    serve_the_rest(&round);
    find_out_of_turn(&round);
    trial_roll_back(cohort->trial, mark);

    find_room(&round);
    explain(&round);
    LIST_EACH(victim, &round.result->victims)
        JOB_ATTACH((*victim)->job, victim, *victim);
    return round.result;
}

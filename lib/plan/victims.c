/* Chooses the victims.
 *
 * All yielding work is marked, which shows how soon each claim can be served. Then each job is
 * spared if the bound and the claims' nodes allow, the one most worth sparing first. Sparing only
 * adds demand, so a job that could not be spared at its turn cannot be at the end: no victim is
 * needless. The choice is made anew at each plan, and stays put since warned work is spared last.
 */
#include "base/prefetch.h"
#include "plan/bound.h"
#include "plan/claims.h"
#include "plan/jobs.h"
#include "plan/pools.h"
#include "plan/recipes.h"
#include "plan/rooms.h"

/* What an eviction is taken to cost a job besides its unsaved work: the notice and a restart. Ages
 * are compared in steps of this too, so that size decides among work that began together. */
#define DISRUPTION_MS (5 * MINUTE_MS)

/* How long a run may take to reach its first checkpoint. */
#define YOUTH_MS (45 * MINUTE_MS)

static bool is_shielded(const struct cohort *cohort, const struct job *job)
{
    MAP_EACH(object, cohort->fleet->objects[FLEET_BUDGET]) {
        const struct fleet_budget *budget = (const struct fleet_budget *)object;

        if (!budget->spent || !text_equal(object->ns, job_namespace(job)))
            continue;
        LIST_EACH(pod, &job->pods)
            if (pod_is_live(*pod) && fleet_selects(&budget->selector, &(*pod)->labels))
                return true;
    }
    return false;
}

/* A new agent reports the checkpoint that it resumed from, which says nothing of the work since. */
static bool has_saved_in_this_run(const struct fleet_agent *agent)
{
    return agent && agent->saved_at &&
           (!agent->resumed || agent->saved_before_at ||
            agent->checkpoint.step != agent->resumed_step);
}

/* The time since its last checkpoint, but no more than it took to make that one: a job that never
 * reports, or stops reporting, gains nothing by it. */
static duration_ms time_at_risk(const struct cohort *cohort, const struct job *job)
{
    duration_ms at_risk = 0;

    LIST_EACH(pod, &job->pods) {
        const struct fleet_agent *agent = pod_is_live(*pod) ? (*pod)->agent : NULL;

        if (!has_saved_in_this_run(agent))
            continue;

        duration_ms took = agent->saved_at - GREATER(agent->saved_before_at, job->since);
        at_risk = GREATER(at_risk, GREATER(LESSER(cohort->now - agent->saved_at, took), 1));
    }
    return at_risk;
}

/* A young run may have saved nothing yet, so its age is at risk. That counts whether or not it has
 * reported, or a job would be spared for keeping silent. */
static duration_ms youth_at_risk(const struct cohort *cohort, const struct job *job)
{
    duration_ms age = cohort->now - job->since;

    if (age < DISRUPTION_MS || age >= YOUTH_MS || !job->workload ||
        !job->workload->declares_checkpoint)
        return 0;
    return age - age % DISRUPTION_MS;
}

/* The units that the claims will lack once the victims of the last plan are gone, but at least one.
 * It only orders the candidates, so the root's quota is near enough. */
static quantity_milli find_shortfall(struct cohort *cohort)
{
    quantity_milli *wanted = ARENA_NEW(cohort->arena, quantity_milli, cohort->slots.count);
    quantity_milli total = 0;

    LIST_EACH(claim, &cohort->claims)
        if ((*claim)->state == JOB_PENDING || (*claim)->state == JOB_HELD)
            LIST_EACH(amount, &(*claim)->demand)
                wanted[amount->slot] += amount->quantity;
    LIST_EACH(job, &cohort->notable)
        if ((*job)->victim)
            LIST_EACH(amount, &(*job)->usage)
                wanted[amount->slot] -= amount->quantity;
    for (size_t slot = 0; slot < cohort->slots.count; slot++) {
        const struct share *share = &cohort->root->shares[slot];

        if (cohort->slots.items[slot].decides_ownership)
            total += GREATER(share->used + wanted[slot] - share->subtree, 0);
    }
    return GREATER(total, QUANTITY_UNIT);
}

/* A job loses its time on all its units, and only those up to the shortfall are of any use. A
 * report can only add to its harm. */
static void weigh(const struct cohort *cohort, struct job *job, quantity_milli shortfall)
{
    struct cost *cost = &job->cost;
    duration_ms at_risk =
        youth_at_risk(cohort, job) + (job->has_saved ? time_at_risk(cohort, job) : 0);

    LIST_EACH(amount, &job->usage) {
        const struct slot *slot = &cohort->slots.items[amount->slot];

        if (!slot->decides_ownership)
            continue;
        cost->units += amount->quantity;
        if (job->class)
            cost->price_micro = GREATER(
                cost->price_micro, policy_price_micro(job->class, slot->resource, slot->flavor));
    }
    cost->shielded = is_shielded(cohort, job);
    cost->stage = COST_UNTOUCHED - job->announced;
    cost->owned = job->owned;
    cost->loss = (double)(at_risk + DISRUPTION_MS) * (double)GREATER(cost->units, 1);
    cost->harm = (double)(at_risk + DISRUPTION_MS) *
                 ((double)GREATER(cost->units, shortfall) / (double)shortfall);
    cost->age = (int)((cohort->now - job->since) / DISRUPTION_MS);
}

/* What decides a job's turn, copied out, since a large fleet's jobs fit no cache. */
struct turn {
    struct cost cost;
    instant_ms since;
    uint64_t lot;
    struct job *job;
};

static int compare_sparing_order(const void *first, const void *second)
{
    const struct turn *a = first, *b = second;

    ORDER_BY(cost_compare(&b->cost, &a->cost), 0);
    ORDER_BY(a->since, b->since);
    ORDER_BY(a->lot, b->lot);
    return strcmp(a->job->key, b->job->key);
}

static void mark_in_sparing_order(struct cohort *cohort)
{
    job_list *jobs = &cohort->yielding;
    LIST(struct turn) turns = {ARENA_NEW(cohort->arena, struct turn, jobs->count), 0};
    quantity_milli shortfall = find_shortfall(cohort);

    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = jobs->items[i];

        if (i + 8 < jobs->count) {
            prefetch(jobs->items[i + 8], sizeof(struct job) + 64); /* its usage follows it */
            prefetch(jobs->items[i + 4]->class,
                     2 * sizeof(struct policy_class)); /* and its prices */
        }
        weigh(cohort, job, shortfall);
        bound_mark(cohort, job);
        turns.items[turns.count++] = (struct turn){job->cost, job->since, job->lot, job};
    }
    LIST_SORT(&turns, compare_sparing_order);
    for (size_t i = 0; i < turns.count; i++) {
        jobs->items[i] = turns.items[i].job;
        jobs->items[i]->turn = i + 1;
    }
}

/* Starts from the victims of the last plan. True if there are any. */
static bool find_yielding(struct cohort *cohort)
{
    bool any = false;

    LIST_EACH(each, &cohort->gathered) {
        struct job *job = *each;

        if (job->presence != STAYING || !job->yields)
            continue;
        job->gone_at = LESSER(presence_gone_at(cohort, job), job->ends_at);
        if (cohort->paused || job->spared)
            continue;
        if (job->recall && job->recall->record.phase < PHASE_EVICTED)
            job->announced = job->recall->record.announced_at ? 2 : 1;
        else
            job->announced = job->recall_in_flight;
        job->recallable = true;
        job->drilled = recipes_drill_is_due(cohort, job);
        job->victim = job->announced || job->drilled;
        any |= job->victim;
        ARENA_ADD(cohort->arena, &cohort->yielding, job);
    }
    return any;
}

static void spare_unpinned(struct cohort *cohort, const job_list *candidates)
{
    cohort->victims.count = 0;
    LIST_EACH(job, candidates) {
        if (job + 8 < candidates->items + candidates->count)
            prefetch(job[8], sizeof(struct job) + 64); /* its usage follows it */
        if ((*job)->pinned || (*job)->drilled || !bound_spare(cohort, *job))
            ARENA_ADD(cohort->arena, &cohort->victims, *job);
    }
}

static void serve_claims(struct cohort *cohort)
{
    LIST_EACH(claim, &cohort->claims)
        if (job_waits(*claim))
            bound_serve(cohort, *claim);
        else
            (*claim)->standing = CLAIM_SERVED;
    claims_reorder(cohort);
}

static int compare_turns(const void *first, const void *second)
{
    ORDER_BY((*(struct job *const *)first)->turn, (*(struct job *const *)second)->turn);
    return 0;
}

/* Work that was spared stays spared: with more victims, the bound can only allow more. */
static void clear_nodes(struct cohort *cohort)
{
    job_list candidates = {0};

    rooms_clear(cohort);
    LIST_EACH(claim, &cohort->claims)
        if ((*claim)->standing == CLAIM_NO_NODES && job_waits(*claim))
            bound_withdraw(cohort, *claim);
    LIST_EACH(job, &cohort->gathered)
        if ((*job)->turn && ((*job)->victim || (*job)->pinned))
            bound_mark(cohort, *ARENA_ADD(cohort->arena, &candidates, *job));
    LIST_SORT(&candidates, compare_turns);
    spare_unpinned(cohort, &candidates);
    LIST_EACH(job, &cohort->victims)
        if ((*job)->pinned && !(*job)->drilled && bound_spare(cohort, *job) &&
            !rooms_suffice(cohort))
            bound_mark(cohort, *job);
}

static void make_room_on_nodes(struct cohort *cohort)
{
    if (rooms_survey(cohort)) {
        if (!rooms_suffice(cohort))
            clear_nodes(cohort);
        rivals_recall(cohort);
    }
    rivals_restrain(cohort);
    doubts_weigh(cohort);
}

/* minRuntime is sure to run from admission. It runs from the start if that makes nobody late. */
static void time_notices(struct cohort *cohort)
{
    instant_ms nodes_by = TIME_NEVER;

    LIST_EACH(claim, &cohort->claims)
        if ((*claim)->standing == CLAIM_SERVED && (*claim)->short_of_nodes)
            nodes_by = LESSER(nodes_by, (*claim)->ready_by);
    LIST_EACH(each, &cohort->victims) {
        struct job *job = *each;
        instant_ms full = job->started_at + job->min_runtime;

        if (!job->victim || job->announced == 2)
            continue;
        job->warn_at = job_earliest_notice(cohort, job);
        if (full > job->warn_at && full + job_lead(job) <= nodes_by &&
            bound_delay(cohort, job, LESSER(full + job_lead(job), job->ends_at)))
            job->warn_at = full;
    }
}

static void note_waiting(struct cohort *cohort)
{
    LIST_EACH(each, &cohort->claims) {
        const struct job *claim = *each;

        if (!claim_is_active(claim))
            continue;
        LIST_EACH(amount, job_amounts(claim)) {
            struct slot *slot = &cohort->slots.items[amount->slot];
            instant_ms since = claim->claimed_at ? claim->claimed_at : claim->since;

            slot->wanted_since = slot->wanted_since ? LESSER(slot->wanted_since, since) : since;
            slot->wanted_now |= !claim->far_off;
            slot->wanted_by_job |= !claim->booking;
            slot->closed |= slot->decides_ownership && !claim->far_off &&
                            (claim->standing == CLAIM_STARVED || claim->awaits_nodes);
        }
    }
}

static bool recalls_for_exposure(const struct cohort *cohort)
{
    LIST_EACH(slot, &cohort->slots)
        if (slot->exposure)
            return cohort->policy->on_exposure == POLICY_EXPOSURE_RECALL;
    return false;
}

void victims_choose(struct cohort *cohort)
{
    bool had_victims = find_yielding(cohort);

    claims_gather(cohort);
    bound_build(cohort);
    if (!had_victims && !cohort->claims.count && !recalls_for_exposure(cohort))
        return;

    mark_in_sparing_order(cohort);
    serve_claims(cohort);
    spare_unpinned(cohort, &cohort->yielding);
    make_room_on_nodes(cohort);
    time_notices(cohort);
    note_waiting(cohort);
}

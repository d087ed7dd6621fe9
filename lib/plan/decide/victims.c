/* All recallable work is marked, which shows how soon each claim can be served. Then each job is
 * spared if the bound and the claims' nodes allow, the one most worth sparing first. Sparing only
 * adds demand, so a job that could not be spared at its turn cannot be at the end: no victim is
 * needless. cheapest.h may then exchange new victims for cheaper ones.
 *
 * The choice is made anew at each plan, and stays put since warned work is spared last.
 */
#include "plan/decide/victims.h"

#include "plan/decide/cheapest.h"
#include "plan/decide/gate_checks.h"
#include "plan/rules/victim_order.h"
#include "plan/snapshot/quota_tree.h"

/* Of claims that the search for nodes left no place. Each costs a placement of them all. */
#define MOST_RETRIES 8

/* Recallable work. It is a victim while it is marked. */
struct candidate {
    struct victim victim; /* has a `cause` from the start only if it is never spared */
    bool marked;
    bool listed; /* in `chosen` */
    bool stands; /* it was a victim before, and is taken to free a node until that is tried */
};

struct choice {
    const struct cohort *cohort;
    struct claims *claims;
    struct candidate *by_job;        /* by its index; all zeroes for work that is not recallable */
    LIST(struct candidate *) ranked; /* most worth sparing first */
    LIST(struct candidate *) chosen; /* some may have been spared since they were listed */
    const bool *must_leave;          /* by job index, for the sake of nodes; or NULL */
    struct selection *result;
};

static void mark(const struct choice *choice, struct candidate *candidate)
{
    if (!candidate->marked)
        bound_recall(choice->cohort->bound, candidate->victim.job, candidate->victim.gone_at);
    candidate->marked = true;
}

static void choose(struct choice *choice, struct candidate *candidate)
{
    mark(choice, candidate);
    if (!candidate->listed)
        ARENA_ADD(choice->cohort->arena, &choice->chosen, candidate);
    candidate->listed = true;
}

static bool spare(const struct choice *choice, struct candidate *candidate)
{
    const struct victim *victim = &candidate->victim;

    candidate->marked =
        victim->cause || !bound_spare(choice->cohort->bound, victim->job, victim->gone_at);
    return !candidate->marked;
}

static bool frees_a_node(const struct choice *choice, const struct candidate *candidate)
{
    return candidate->stands ||
           (choice->must_leave && choice->must_leave[candidate->victim.job->index]);
}

/* Marks the victims of the last plan, and those with a cause of their own. True if there are any.
 */
static bool find_candidates(struct choice *choice)
{
    const struct cohort *cohort = choice->cohort;
    bool any = false;

    choice->by_job = ARENA_NEW(cohort->arena, struct candidate, cohort->jobs.count);
    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        if (!is_recallable(cohort, job) && !job_is_displaceable(cohort, job) &&
            !job->terms->requested)
            continue;
        struct candidate *candidate = &choice->by_job[job->index];
        *candidate = (struct candidate){
            .victim = {job, cause_of_its_own(cohort, job), .gone_at = job->terms->gone_at}};
        if (candidate->victim.cause || cost_stage_of(job) != COST_UNTOUCHED)
            mark(choice, candidate);
        any |= candidate->marked;
    }
    return any;
}

static bool recalls_for_exposure(const struct cohort *cohort)
{
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        if (bound_exposure(cohort->bound, fr))
            return cohort->policy->on_exposure == POLICY_EXPOSURE_RECALL;
    return false;
}

/* The units that the claims will lack once the marked work is gone, but at least one. It only
 * orders the candidates, so the root's quota is near enough. */
static quantity_milli find_shortfall(const struct choice *choice)
{
    const struct cohort *cohort = choice->cohort;
    quantity_milli *wanted = NEW_BY_FR(cohort, quantity_milli), total = 0;

    LIST_EACH(claim, &choice->claims->jobs)
        if ((*claim)->state == JOB_PENDING || (*claim)->state == JOB_HELD)
            LIST_EACH(amount, job_demand(*claim))
                wanted[amount->fr] += amount->quantity;
    LIST_EACH(job, &cohort->need_attention)
        if (choice->by_job[(*job)->index].marked)
            LIST_EACH(amount, &(*job)->usage)
                wanted[amount->fr] -= amount->quantity;
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        if (decides_ownership(cohort, fr))
            total += GREATER(*quota_used(cohort, cohort->root, fr) + wanted[fr] -
                                 cohort->root->shares[fr].subtree,
                             0);
    return GREATER(total, QUANTITY_UNIT);
}

static void mark_and_rank_all(struct choice *choice)
{
    quantity_milli shortfall = find_shortfall(choice);
    victim_order order = {0};

    for (size_t i = 0; i < choice->cohort->jobs.count; i++) {
        struct candidate *candidate = &choice->by_job[i];

        if (!candidate->victim.job)
            continue;
        candidate->victim.cost = cost_of(choice->cohort, candidate->victim.job, shortfall);
        mark(choice, candidate);
        ARENA_ADD(choice->cohort->arena, &order, &candidate->victim);
    }
    victim_order_sort(choice->cohort, &order);
    LIST_EACH(victim, &order)
        ARENA_ADD(choice->cohort->arena, &choice->ranked, (struct candidate *)*victim);
}

static void spare_in_order(struct choice *choice)
{
    choice->chosen.count = 0;
    LIST_EACH(candidate, &choice->ranked) {
        (*candidate)->listed = (*candidate)->marked &&
                               (frees_a_node(choice, *candidate) || !spare(choice, *candidate));
        if ((*candidate)->listed)
            ARENA_ADD(choice->cohort->arena, &choice->chosen, *candidate);
    }
}

static struct victim *victim_of(const struct choice *choice, const struct job *job)
{
    return &choice->by_job[job->index].victim;
}

/* Displaced work is never spared while a claim that counts on it is served. */
static void displace_for_served(const struct choice *choice)
{
    LIST_EACH(claim, &choice->claims->jobs)
        LIST_EACH(job, &(*claim)->fit->displaced)
            if (victim_of(choice, *job)->cause == CAUSE_PRIORITY)
                victim_of(choice, *job)->cause = 0;
    LIST_EACH(claim, &choice->claims->jobs)
        LIST_EACH(job, &(*claim)->fit->displaced) {
            struct candidate *candidate = &choice->by_job[(*job)->index];

            if ((*claim)->claim->standing != CLAIM_SERVED || !candidate->victim.job)
                continue;
            candidate->victim.cause = candidate->victim.cause ?: CAUSE_PRIORITY;
            mark(choice, candidate);
        }
}

static void serve_borrowers(struct choice *choice)
{
    const struct cohort *cohort = choice->cohort;
    bool any_refused = false;

    LIST_EACH(job, &choice->claims->jobs) {
        if ((*job)->fit->owned)
            continue;
        claim_serve_borrower(cohort, *job,
                             !gate_check(cohort, *job, GATE_TERMS | GATE_RECIPE).refusal.reason);
        any_refused |= (*job)->claim->standing != CLAIM_SERVED;
    }
    if (!any_refused)
        return;
    displace_for_served(choice);
    spare_in_order(choice);
}

/* Whether the claim's own tenant's work that must leave its nodes frees as much as `job` does. If
 * so, that is displaced instead. */
static bool displace_instead(const struct choice *choice, const struct job *claim,
                             const struct job *job)
{
    quantity_milli *freed = NEW_BY_FR(choice->cohort, quantity_milli);
    job_list others = {0};

    LIST_EACH(candidate, &choice->ranked) {
        const struct job *other = (*candidate)->victim.job;
        bool covers = true;

        if (!frees_a_node(choice, *candidate) || (*candidate)->victim.cause ||
            other->tenant != job->tenant || other->firm != job->firm ||
            other->priority >= claim->priority)
            continue;
        ARENA_ADD(choice->cohort->arena, &others, other);
        LIST_EACH(amount, &other->usage)
            freed[amount->fr] += amount->quantity;
        LIST_EACH(amount, &job->usage)
            covers &= freed[amount->fr] >=
                      LESSER(amount->quantity, amounts_of(job_demand(claim), amount->fr));
        if (!covers)
            continue;
        LIST_EACH(each, &others)
            victim_of(choice, *each)->cause = CAUSE_PRIORITY;
        return true;
    }
    return false;
}

/* Step 2 chose by quota alone. */
static void displace_from_nodes(const struct choice *choice)
{
    displace_for_served(choice);
    LIST_EACH(claim, &choice->claims->jobs)
        LIST_EACH(job, &(*claim)->fit->displaced)
            if (victim_of(choice, *job)->cause == CAUSE_PRIORITY &&
                !choice->must_leave[(*job)->index] && displace_instead(choice, *claim, *job))
                victim_of(choice, *job)->cause = 0;
}

static const departure_list *list_departures(const struct choice *choice)
{
    struct selection *result = choice->result;

    result->victims.count = 0;
    LIST_EACH(candidate, &choice->chosen)
        if ((*candidate)->marked)
            ARENA_ADD(choice->cohort->arena, &result->victims, &(*candidate)->victim);
    departures_list(choice->cohort, &result->victims, &result->departures);
    return &result->departures;
}

static bool nodes_suffice(const struct choice *choice)
{
    return claimants_fit(&choice->claims->claimants, list_departures(choice));
}

static victim_list list_ranked(const struct choice *choice)
{
    victim_list ranked = {
        ARENA_NEW(choice->cohort->arena, const struct victim *, choice->ranked.count), 0};

    LIST_EACH(candidate, &choice->ranked)
        ranked.items[ranked.count++] = &(*candidate)->victim;
    return ranked;
}

/* For a claim whose victims are not those that the search for nodes found. */
static void follow_departures(const struct choice *choice, struct claimant *claimant)
{
    claimant->clear_at = choice->cohort->now;
    LIST_EACH(departure, &choice->result->departures)
        if (departure->gone_at <= claimant->ready_by)
            claimant->clear_at = departure->gone_at;
}

/* A claim that displaces may not recall just any loan. */
static bool any_loan_would_do(const struct choice *choice)
{
    LIST_EACH(claim, &choice->claims->jobs)
        if ((*claim)->fit->displaces)
            return false;
    return true;
}

static bool is_standing(const struct choice *choice, const struct candidate *candidate)
{
    return candidate->victim.cost.stage != COST_UNTOUCHED &&
           may_recall(choice->cohort, NULL, candidate->victim.job);
}

/* The search for nodes goes claim by claim, and may not find again what it found last time: it may
 * take other victims, or leave a claim no place. So the loans that are victims already are marked
 * too. True if the claims then fit, so that each mark can be tried in turn, the new ones first. */
static bool mark_standing_victims(struct choice *choice)
{
    bool any = false;
    int retries = 0;

    if (!any_loan_would_do(choice))
        return false;
    LIST_EACH(candidate, &choice->ranked)
        if (is_standing(choice, *candidate)) {
            choose(choice, *candidate);
            any = true;
        }
    if (!any)
        return false;
    LIST_EACH(claimant, &choice->claims->claimants.all) {
        if (!claimant->has_no_place || ++retries > MOST_RETRIES)
            continue;
        claimant->has_no_place = false;
        if (nodes_suffice(choice))
            follow_departures(choice, claimant);
        else
            claimant->has_no_place = true;
    }
    return nodes_suffice(choice);
}

/* Work that was spared and frees no node stays spared: with more victims, the bound can only allow
 * more. */
static void clear_nodes(struct choice *choice)
{
    victim_list ranked = list_ranked(choice);

    choice->must_leave = node_victims_choose(&choice->claims->claimants, &ranked);
    for (size_t i = 0; i < choice->cohort->jobs.count; i++)
        if (choice->must_leave[i] && choice->by_job[i].victim.job)
            choose(choice, &choice->by_job[i]);

    bool stands = mark_standing_victims(choice);
    claims_follow_nodes(choice->cohort, choice->claims);
    displace_from_nodes(choice);
    if (stands)
        LIST_EACH(candidate, &choice->ranked)
            (*candidate)->stands = is_standing(choice, *candidate);
    spare_in_order(choice);
    LIST_EACH(candidate, &choice->chosen)
        if (frees_a_node(choice, *candidate) && spare(choice, *candidate) && !nodes_suffice(choice))
            mark(choice, *candidate);
}

static struct candidate *candidate_of(const struct choice *choice, const struct victim *victim)
{
    return &choice->by_job[victim->job->index];
}

static bool is_marked(void *choice UNUSED, const struct victim *victim)
{
    return ((const struct candidate *)victim)->marked;
}

static void mark_in_search(void *choice, const struct victim *victim)
{
    choose(choice, candidate_of(choice, victim));
}

static void unmark_in_search(void *choice, const struct victim *victim)
{
    spare(choice, candidate_of(choice, victim));
}

static bool spare_in_search(void *context, const struct victim *victim)
{
    const struct choice *choice = context;
    struct candidate *candidate = candidate_of(choice, victim);

    if (spare(choice, candidate) && choice->claims->claimants.any_short && !nodes_suffice(choice))
        mark(choice, candidate);
    return !candidate->marked;
}

static void find_cheaper_victims(struct choice *choice)
{
    const struct claimants *claimants = &choice->claims->claimants;
    struct cheapest_choice search = {choice,          is_marked,        mark_in_search,
                                     spare_in_search, unmark_in_search, choice->chosen.count + 16};
    bool any_new = false;

    LIST_EACH(candidate, &choice->chosen)
        any_new |= (*candidate)->marked && (*candidate)->victim.cost.stage == COST_UNTOUCHED;
    if (!any_new || !any_loan_would_do(choice))
        return;
    if (claimants->any_short)
        search.effort += choice->cohort->need_attention.count +
                         claimants->map->all.count * (1 + claimants->all.count);

    victim_list ranked = list_ranked(choice);
    if (!cheapest_search(choice->cohort, &ranked, &search))
        return;
    LIST_EACH(candidate, &choice->chosen)
        if ((*candidate)->marked)
            spare_in_search(choice, &(*candidate)->victim);
    list_departures(choice);
    LIST_EACH(claimant, &claimants->all)
        if (claimant->clear_at)
            follow_departures(choice, claimant);
}

static void recall_rivals(struct choice *choice)
{
    LIST_EACH(each, &choice->cohort->need_attention) {
        const struct job *job = *each;
        struct candidate *candidate = &choice->by_job[job->index];

        if (candidate->marked || !may_recall(choice->cohort, NULL, job) ||
            !node_contention_is_rival(&choice->claims->claimants, job))
            continue;
        choose(choice, candidate);
    }
}

/* minRuntime is sure to run from admission. It runs from the start if that makes nobody late. */
static void time_notices(const struct choice *choice)
{
    const struct cohort *cohort = choice->cohort;
    instant_ms nodes_by = TIME_NEVER;

    LIST_EACH(claimant, &choice->claims->claimants.all)
        if (claimant->short_of_nodes && !claimant->has_no_place)
            nodes_by = LESSER(nodes_by, claimant->ready_by);
    LIST_EACH(candidate, &choice->chosen) {
        struct victim *victim = &(*candidate)->victim;
        const struct job *job = victim->job;
        instant_ms full = job->started_at + job->terms->min_runtime;
        instant_ms later = LESSER(full + job_lead(job), job->ends_at);

        if (!(*candidate)->marked || victim->cost.stage == COST_WARNED)
            continue;
        victim->warn_at = job_earliest_notice(cohort, job);
        if (full > victim->warn_at && full + job_lead(job) <= nodes_by &&
            bound_delay(cohort->bound, job, victim->gone_at, later)) {
            victim->warn_at = full;
            victim->gone_at = later;
        }
    }
}

/* The strongest cause for which any of its quota is needed. */
static enum receipt_cause find_cause(const struct choice *choice, const struct job *job)
{
    enum receipt_cause cause = 0;

    if (!job->terms->yields)
        return CAUSE_PRIORITY;
    LIST_EACH(amount, &job->usage) {
        cause = cause_stronger(cause, choice->claims->claimed[amount->fr].cause);
        if (bound_exposure(choice->cohort->bound, amount->fr))
            cause = cause_stronger(cause, CAUSE_EXPOSURE);
    }
    return cause ?: CAUSE_OWNER_RETURN; /* it holds only a node that a claim needs */
}

const struct selection *victims_choose(const struct cohort *cohort, struct claims *claims)
{
    struct choice choice = {cohort, claims,
                            .result = ARENA_NEW(cohort->arena, struct selection, 1)};
    bool had_victims = find_candidates(&choice);

    bound_find_exposure(cohort->bound);
    if (!had_victims && !claims->jobs.count && !recalls_for_exposure(cohort)) {
        list_departures(&choice);
        return choice.result;
    }

    /* Quota. */
    mark_and_rank_all(&choice);
    claims_serve(cohort, claims);
    displace_for_served(&choice);
    spare_in_order(&choice);
    serve_borrowers(&choice);

    /* Nodes. */
    claims_survey(cohort, claims);
    if (claims->claimants.any_short && !nodes_suffice(&choice))
        clear_nodes(&choice);
    find_cheaper_victims(&choice);
    if (claims->claimants.any_short)
        recall_rivals(&choice);

    /* When, and why. */
    time_notices(&choice);
    claims_add_up(cohort, claims);
    LIST_EACH(candidate, &choice.chosen) {
        struct victim *victim = &(*candidate)->victim;

        victim->cause = victim->cause ?: find_cause(&choice, victim->job);
        JOB_ATTACH(victim->job, victim, (*candidate)->marked ? victim : NULL);
    }
    list_departures(&choice);
    return choice.result;
}

/* Rows lose work when its leaving comes within their horizon, and a claim is in all of them once
 * its due time does. */
void victims_wake(const struct cohort *cohort)
{
    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;
        const struct victim *victim = job->victim;
        instant_ms warn_at = victim ? victim->warn_at : job->since + job->terms->min_runtime;
        bool yields = job->presence == STAYING && job->terms->yields;

        if (job->fit->is_claim)
            bound_wake_before(cohort->bound, job->claim ? job->claim->ready_by : job->terms->due);
        if (yields)
            bound_wake_before(cohort->bound, job->ends_at);
        if (job->presence == LEAVING || (victim && !warn_at) || (yields && warn_at > cohort->now))
            bound_wake_before(cohort->bound, job_gone_at(job));
    }
}

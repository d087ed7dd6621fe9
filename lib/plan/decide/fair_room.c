#include "plan/decide/fair_room.h"

#include "plan/decide/gate_checks.h"
#include "plan/decide/victims.h"
#include "plan/nodes/pod_requests.h"
#include "plan/rules/hourly_limit.h"
#include "plan/rules/shares.h"
#include "plan/snapshot/quota_tree.h"

/* Tenants, loans and nodes that one plan's searches may look at. */
#define MOST_STEPS 200000

/* A loan has overtaken a borrower until it has run this many times as long as that had waited
 * before it. So nothing stands idle for a loan that never ends, and yet any that does end is waited
 * for, once the borrower has waited long enough. */
#define PATIENCE 2

struct loan {
    struct victim victim;
    bool gone;
    size_t rank; /* among its tenant's, by victim_order_sort() */
};

/* A tenant with its loans. */
struct holder {
    victim_order loans; /* the one most worth sparing first, once it is sorted */
    bool sorted;
    size_t offered; /* in the search under way */
    quantity_milli running, given;
    bool is_kept_for;
    LIST(struct shield {
        const struct tenant *against;
        quantity_milli keeps;
    })
    shields;
};

struct fair_room {
    const struct cohort *cohort;
    struct holder *holders; /* by quota node */
    LIST(const struct tenant *) lent_to;
    victim_order loans, warned;
    bool newest_first; /* `loans` are */
    instant_ms newest;
    victim_list chosen; /* for all borrowers so far */
    struct node_map *map;
    LIST(struct kept {
        const struct job *job;
        amounts amounts;
    })
    kept;
    size_t steps;
};

/* For one borrower. */
struct search {
    struct fair_room *room;
    const struct cohort *cohort;
    const struct job *job;
    pod_requests requests; /* none while nodes are left aside */
    victim_order taken;
};

static struct holder *holder_of(const struct fair_room *room, const struct tenant *tenant)
{
    return &room->holders[tenant->quota.index];
}

static quantity_milli units_of(const struct cohort *cohort, const amounts *list)
{
    quantity_milli units = 0;

    LIST_EACH(amount, list)
        units += decides_ownership(cohort, amount->fr) ? amount->quantity : 0;
    return units;
}

instant_ms job_waiting_since(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    return GREATER(job->queued_at, run ? run->ended_at : TIME_UNSET);
}

/* With -1, it is back. */
static void suppose_gone(struct fair_room *room, const struct job *job, int sign)
{
    if (job->state == JOB_ADMITTED)
        (sign > 0 ? quota_free : quota_take)(room->cohort, job->tenant, &job->usage);
    bound_forget(room->cohort->bound, job, sign);
    node_map_vacate(room->map, job, sign);
}

static void add_loan(struct fair_room *room, const struct job *job)
{
    const struct cohort *cohort = room->cohort;
    struct holder *holder = holder_of(room, job->tenant);
    struct victim *victim = &ARENA_NEW(cohort->arena, struct loan, 1)->victim;

    *victim = (struct victim){job, CAUSE_FAIR_SHARE, .gone_at = job->terms->gone_at};
    if (!holder->loans.count)
        ARENA_ADD(cohort->arena, &room->lent_to, job->tenant);
    ARENA_ADD(cohort->arena, &holder->loans, victim);
    ARENA_ADD(cohort->arena, &room->loans, victim);
    if (cost_stage_of(job) != COST_UNTOUCHED)
        ARENA_ADD(cohort->arena, &room->warned, victim);
    holder->running += units_of(cohort, &job->usage);
    room->newest = GREATER(room->newest, job->since);
}

static void raise_shields(struct fair_room *room)
{
    const struct cohort *cohort = room->cohort;

    LIST_EACH(handover, &cohort->scope->state->history.handovers)
        if (cohort->policy->half_life &&
            !REACHED(cohort, handover->time + cohort->policy->half_life))
            ARENA_ADD(cohort->arena, &holder_of(room, tenant_find(cohort, handover->to))->shields,
                      {tenant_find(cohort, handover->from), handover->keeps});
}

static void place(struct fair_room *room, const struct job *job)
{
    pod_requests requests = pod_requests_of(room->map, job);

    room->steps += room->map->all.count;
    node_map_place_whole(room->map, &requests);
}

static size_t first_host(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && (*pod)->host)
            return (*pod)->host->index;
    return SIZE_MAX;
}

/* Those that clear one node together stay together, which mostly saves a search of the nodes. */
static int compare_warned(const void *first, const void *second)
{
    const struct job *a = (*(struct victim *const *)first)->job,
                     *b = (*(struct victim *const *)second)->job;

    ORDER_BY(cost_stage_of(a), cost_stage_of(b));
    ORDER_BY(a->recall ? a->recall->record.planned_at : TIME_NEVER,
             b->recall ? b->recall->record.planned_at : TIME_NEVER);
    ORDER_BY(first_host(a), first_host(b));
    return strcmp(a->key, b->key);
}

void fair_room_serve_claims(const struct cohort *cohort)
{
    LIST_EACH(claim, &cohort->claims->jobs)
        if (claim_lacks_quota((*claim)->claim) && !(*claim)->claim->has_room)
            quota_take(cohort, (*claim)->tenant, job_demand(*claim));
}

/* Nothing is lent while a claim waits for nodes. Were that to end the notices given for borrowers,
 * few would run their course in a cohort whose owners come and go. */
static void reopen_lending(const struct cohort *cohort)
{
    bool *starved = NEW_BY_FR(cohort, bool);

    LIST_EACH(claim, &cohort->claims->jobs)
        LIST_EACH(amount, job_amounts(*claim))
            starved[amount->fr] |= (*claim)->claim->standing == CLAIM_STARVED;
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        TRIAL_KEEP(cohort->trial, cohort->claims->claimed[fr].is_closed);
        cohort->claims->claimed[fr].is_closed &= starved[fr];
    }
}

struct fair_room *fair_room_open(const struct cohort *cohort, const job_list *borrowers)
{
    struct fair_room *room = ARENA_NEW(cohort->arena, struct fair_room, 1);
    job_list placed = *borrowers;

    ARENA_UNSHARE(cohort->arena, &placed);
    LIST_EACH(claim, &cohort->claims->claimants.jobs)
        ARENA_ADD(cohort->arena, &placed, *claim);
    room->cohort = cohort;
    room->holders = ARENA_NEW(cohort->arena, struct holder, cohort->quota_nodes.count);
    room->map = node_map_new(cohort, &placed, false);

    LIST_EACH(departure, &cohort->selection->departures)
        suppose_gone(room, departure->job, +1);
    fair_room_serve_claims(cohort);
    reopen_lending(cohort);
    LIST_EACH(claim, &cohort->claims->claimants.jobs)
        place(room, *claim);
    room->steps = 0;

    LIST_EACH(job, &cohort->jobs)
        if ((*job)->state == JOB_ADMITTED && !(*job)->victim && may_recall(cohort, NULL, *job))
            add_loan(room, *job);
    LIST_SORT(&room->warned, compare_warned);
    raise_shields(room);
    return room;
}

static bool has_place(const struct search *search)
{
    if (!search->requests.count)
        return true;

    size_t mark = trial_begin(search->cohort->trial);
    bool placed = node_map_place(search->room->map, &search->requests);

    trial_roll_back(search->cohort->trial, mark);
    search->room->steps += search->room->map->all.count / 8;
    return placed;
}

static bool fits(const struct search *search)
{
    const struct job *job = search->job;

    return quota_fits(search->cohort, job->tenant, job_demand(job)) &&
           !gate_check(search->cohort, job, GATE_QUOTA | GATE_NODES).refusal.reason &&
           has_place(search);
}

static struct search begin(struct fair_room *room, const struct job *job, bool on_nodes)
{
    return (struct search){room, room->cohort, job,
                           .requests =
                               on_nodes ? pod_requests_of(room->map, job) : (pod_requests){0}};
}

bool fair_room_fits(struct fair_room *room, const struct job *job, bool on_nodes)
{
    struct search search =
        begin(room, job, on_nodes && quota_fits(room->cohort, job->tenant, job_demand(job)));

    return fits(&search);
}

static void set_gone(const struct search *search, struct victim *victim, bool gone)
{
    struct holder *holder = holder_of(search->room, victim->job->tenant);
    struct loan *loan = (struct loan *)victim;

    TRIAL_KEEP(search->cohort->trial, loan->gone);
    TRIAL_KEEP(search->cohort->trial, holder->running);
    loan->gone = gone;
    holder->running += (gone ? -1 : 1) * units_of(search->cohort, &victim->job->usage);
    suppose_gone(search->room, victim->job, gone ? +1 : -1);
}

static void take(struct search *search, struct victim *victim)
{
    set_gone(search, victim, true);
    ARENA_ADD(search->cohort->arena, &search->taken, victim);
}

static bool borrows_up_to(const struct cohort *cohort, const struct quota_node *node,
                          const struct quota_node *top, size_t fr)
{
    for (; node != top->parent; node = node->parent)
        if (*quota_used(cohort, node, fr) <= node->shares[fr].subtree)
            return false;
    return true;
}

/* Whether it has what the borrower lacks, and that is borrowed all the way up to `top`. A borrower
 * that lacks no quota is in want of nodes, or of room in the bound. */
static bool is_in_the_way(const struct search *search, const struct victim *victim,
                          const struct quota_node *top)
{
    const struct job *job = search->job, *loan = victim->job;
    bool lacks_quota = !quota_fits(search->cohort, job->tenant, job_demand(job));

    search->room->steps++;
    if (((const struct loan *)victim)->gone)
        return false;
    LIST_EACH(amount, job_demand(job))
        if (amounts_of(&loan->usage, amount->fr) &&
            (lacks_quota
                 ? !quota_has_room(search->cohort, job->tenant, amount->fr, amount->quantity)
                 : decides_ownership(search->cohort, amount->fr)) &&
            borrows_up_to(search->cohort, &loan->tenant->quota, top, amount->fr))
            return true;
    return false;
}

/* Whether taking it would reverse a recall. */
static bool is_shielded(const struct search *search, const struct job *loan)
{
    const struct holder *holder = holder_of(search->room, loan->tenant);

    LIST_EACH(shield, &holder->shields)
        if (shield->against == search->job->tenant &&
            holder->running - units_of(search->cohort, &loan->usage) < shield->keeps)
            return true;
    return false;
}

static double own_share(const struct search *search, const struct quota_node *node)
{
    return share_with(search->cohort, node, search->job->tenant, job_demand(search->job));
}

/* What is only kept for a tenant is no share of its. */
static bool is_richer(const struct search *search, const struct tenant *tenant)
{
    struct rivals rivals = shares_rivals(search->job->tenant, tenant);

    search->room->steps++;
    return tenant != search->job->tenant && !holder_of(search->room, tenant)->is_kept_for &&
           share_of(search->cohort, rivals.second) > own_share(search, rivals.first);
}

/* Of a tenant that is richer. */
static bool may_take(const struct search *search, const struct victim *victim)
{
    const struct job *loan = victim->job;
    struct rivals rivals = shares_rivals(search->job->tenant, loan->tenant);

    return is_in_the_way(search, victim, rivals.second) && !is_shielded(search, loan) &&
           share_without(search->cohort, rivals.second, loan->tenant, &loan->usage) >=
               own_share(search, rivals.first);
}

/* That order has a line for each flavor, and a loan on several stands in only one of them. */
static int compare_priorities(const void *first, const void *second)
{
    const struct loan *a = *(struct loan *const *)first, *b = *(struct loan *const *)second;

    ORDER_BY(b->victim.job->priority, a->victim.job->priority);
    ORDER_BY(a->rank, b->rank);
    return 0;
}

static const victim_order *sorted_loans(const struct search *search, struct holder *holder)
{
    if (holder->sorted)
        return &holder->loans;

    quantity_milli wanted =
        GREATER(units_of(search->cohort, job_demand(search->job)), QUANTITY_UNIT);
    LIST_EACH(victim, &holder->loans)
        (*victim)->cost = cost_of(search->cohort, (*victim)->job, wanted);
    victim_order_sort(search->cohort, &holder->loans);
    for (size_t i = 0; i < holder->loans.count; i++)
        ((struct loan *)holder->loans.items[i])->rank = i;
    LIST_SORT(&holder->loans, compare_priorities);
    holder->sorted = true;
    return &holder->loans;
}

/* The next that a tenant can be made to give up, or NULL. */
static struct victim *offer_of(const struct search *search, const struct tenant *tenant)
{
    struct holder *holder = holder_of(search->room, tenant);

    if (holder->offered == holder->loans.count || !is_richer(search, tenant))
        return NULL;
    for (const victim_order *loans = sorted_loans(search, holder); holder->offered < loans->count;
         holder->offered++) {
        struct victim *victim = loans->items[loans->count - 1 - holder->offered];

        if (may_take(search, victim))
            return victim;
    }
    return NULL;
}

static bool is_better_offer(const struct cohort *cohort, const struct victim *a,
                            const struct victim *b)
{
    int order =
        shares_compare(cohort, b->job->tenant, a->job->tenant) ?: cost_compare(&a->cost, &b->cost);

    return order ? order < 0 : a->job->since > b->job->since;
}

static bool take_from(struct search *search, const victim_order *victims)
{
    LIST_EACH(victim, victims) {
        if (((struct loan *)*victim)->gone || !is_richer(search, (*victim)->job->tenant) ||
            !may_take(search, *victim))
            continue;
        take(search, *victim);
        if (fits(search))
            return true;
    }
    return false;
}

/* Those that have been warned go first, so a choice stays put; and then the highest share's. */
static bool take_until_it_fits(struct search *search)
{
    if (fits(search) || take_from(search, &search->room->warned))
        return true;
    LIST_EACH(tenant, &search->room->lent_to)
        holder_of(search->room, *tenant)->offered = 0;
    do {
        struct victim *best = NULL;

        LIST_EACH(tenant, &search->room->lent_to) {
            struct victim *offer = offer_of(search, *tenant);

            if (offer && (!best || is_better_offer(search->cohort, offer, best)))
                best = offer;
        }
        if (!best)
            return false;
        take(search, best);
    } while (!fits(search));
    return true;
}

static int compare_sparing(const void *a, const void *b)
{
    return cost_compare(&(*(const struct victim *const *)b)->cost,
                        &(*(const struct victim *const *)a)->cost);
}

/* The loans on the nodes that cost least to clear for it. */
static victim_order find_nodes(const struct search *search)
{
    const struct cohort *cohort = search->cohort;
    struct claimants claimants = {0};
    victim_list offered = {0};
    victim_order found = {0};

    LIST_EACH(tenant, &search->room->lent_to)
        if (is_richer(search, *tenant))
            LIST_EACH(victim, sorted_loans(search, holder_of(search->room, *tenant)))
                if (may_take(search, *victim))
                    ARENA_ADD(cohort->arena, &offered, *victim);
    LIST_SORT(&offered, compare_sparing);
    ARENA_ADD(cohort->arena, &claimants.all, {search->job, .ready_by = TIME_NEVER / 2});
    claimants_survey(cohort, &claimants);
    search->room->steps += 4 * (search->room->map->all.count + offered.count);

    const bool *must_leave = node_victims_choose(&claimants, &offered);
    LIST_EACH(victim, &offered)
        if (must_leave[(*victim)->job->index])
            ARENA_ADD(cohort->arena, &found, (struct victim *)*victim);
    return found;
}

/* By the shares alone if that leaves it a place, and else beginning with the nodes. */
static bool take_enough(struct search *search)
{
    size_t mark = trial_begin(search->cohort->trial);
    bool has_quota = take_until_it_fits(search);

    if (has_quota)
        search->requests = pod_requests_of(search->room->map, search->job);
    if (has_quota && has_place(search)) {
        trial_commit(search->cohort->trial);
        return true;
    }
    trial_roll_back(search->cohort->trial, mark);
    search->taken.count = 0;
    if (!has_quota)
        return false;

    victim_order on_nodes = find_nodes(search);
    return take_from(search, &on_nodes) || take_until_it_fits(search);
}

static void spare_the_needless(struct search *search)
{
    size_t kept = 0;

    for (size_t i = search->taken.count; i-- > 0;) {
        set_gone(search, search->taken.items[i], false);
        if (!fits(search))
            set_gone(search, search->taken.items[i], true);
    }
    LIST_EACH(victim, &search->taken)
        if (((struct loan *)*victim)->gone)
            search->taken.items[kept++] = *victim;
    search->taken.count = kept;
}

/* Sparing a loan in the borrower's own cohort has raised the share that was compared. */
static bool is_fair(const struct search *search)
{
    LIST_EACH(victim, &search->taken) {
        struct rivals rivals = shares_rivals(search->job->tenant, (*victim)->job->tenant);

        if (share_of(search->cohort, rivals.second) < own_share(search, rivals.first))
            return false;
    }
    return true;
}

/* The most that Kueue would find of it. */
static quantity_milli free_of(const struct cohort *cohort, const struct tenant *tenant,
                              struct amount wanted)
{
    quantity_milli low = 0, high = wanted.quantity;

    while (low < high) {
        quantity_milli middle = high - (high - low) / 2;

        if (quota_has_room(cohort, tenant, wanted.fr, middle))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void take_kept(const struct cohort *cohort, struct kept *kept)
{
    kept->amounts = (amounts){0};
    LIST_EACH(amount, job_demand(kept->job))
        amounts_add(cohort->arena, &kept->amounts, amount->fr,
                    free_of(cohort, kept->job->tenant, *amount));
    quota_take(cohort, kept->job->tenant, &kept->amounts);
}

/* minRuntime runs from the start, since nobody is promised that it would not. */
static void time_notice(const struct cohort *cohort, struct victim *victim)
{
    const struct job *job = victim->job;

    if (job_is_warned(job))
        return;
    victim->warn_at =
        GREATER(job_earliest_notice(cohort, job), job->started_at + job->terms->min_runtime);
    victim->gone_at = LESSER(victim->warn_at + job_lead(job), job->ends_at);
}

static bool choose(struct search *search)
{
    struct fair_room *room = search->room;

    if (!take_enough(search))
        return false;
    LIST_EACH(kept, &room->kept)
        quota_free(search->cohort, kept->job->tenant, &kept->amounts);
    spare_the_needless(search);
    LIST_EACH(victim, &search->taken)
        ARENA_ADD(search->cohort->arena, &room->chosen, *victim);
    return is_fair(search) &&
           (!search->taken.count ||
            !hourly_limit_exceeded(search->cohort, &room->chosen, true, &(quantity_milli){0}));
}

bool fair_room_recall(struct fair_room *room, const struct job *job, victim_order *victims)
{
    const struct cohort *cohort = room->cohort;
    struct search search = begin(room, job, false);
    size_t mark = trial_begin(cohort->trial), chosen = room->chosen.count;

    if (!choose(&search)) {
        trial_roll_back(cohort->trial, mark);
        room->chosen.count = chosen;
        return false;
    }
    trial_commit(cohort->trial);
    quota_take(cohort, job->tenant, job_demand(job));
    LIST_EACH(kept, &room->kept)
        take_kept(cohort, kept);
    quota_free(cohort, job->tenant, job_demand(job));
    LIST_EACH(victim, &search.taken) {
        (*victim)->taken_for = job->tenant;
        time_notice(cohort, *victim);
    }
    *victims = search.taken;
    return true;
}

/* Until when a loan that was admitted at `since` counts as having overtaken it. */
static instant_ms overtakes_until(const struct job *job, instant_ms since)
{
    return since + PATIENCE * (since - job_waiting_since(job));
}

bool fair_room_may_be_overtaken(const struct fair_room *room, const struct job *job)
{
    return room->newest > job_waiting_since(job) &&
           overtakes_until(job, room->newest) > room->cohort->now;
}

static int compare_ages(const void *first, const void *second)
{
    const struct job *a = (*(struct victim *const *)first)->job,
                     *b = (*(struct victim *const *)second)->job;

    ORDER_BY(b->since, a->since);
    return strcmp(a->key, b->key);
}

/* One as large as the borrower leaves room for it at a stroke, so nothing need be kept. */
static bool has_overtaken(const struct search *search, const struct victim *victim)
{
    const struct tenant *own = search->job->tenant, *other = victim->job->tenant;

    return is_in_the_way(search, victim, shares_rivals(own, other).second) &&
           units_of(search->cohort, &victim->job->usage) <
               units_of(search->cohort, job_demand(search->job)) &&
           (own == other || shares_compare(search->cohort, own, other) < 0);
}

bool fair_room_is_overtaken(struct fair_room *room, const struct job *job, bool on_nodes)
{
    struct search search = begin(room, job, on_nodes);
    size_t mark = trial_begin(room->cohort->trial);
    bool overtaken = false;

    if (!room->newest_first)
        LIST_SORT(&room->loans, compare_ages);
    room->newest_first = true;
    LIST_EACH(victim, &room->loans) {
        instant_ms until = overtakes_until(job, (*victim)->job->since);

        if (until <= room->cohort->now)
            break;
        if (!has_overtaken(&search, *victim))
            continue;
        set_gone(&search, *victim, true);
        if (fits(&search)) {
            overtaken = !REACHED(room->cohort, until);
            break;
        }
    }
    trial_roll_back(room->cohort->trial, mark);
    return overtaken;
}

void fair_room_give(struct fair_room *room, const struct job *job, bool on_nodes)
{
    quota_take(room->cohort, job->tenant, job_demand(job));
    bound_admit(room->cohort->bound, job, BOUND_NO_ROW);
    holder_of(room, job->tenant)->given += units_of(room->cohort, job_demand(job));
    if (on_nodes)
        place(room, job);
}

void fair_room_keep(struct fair_room *room, const struct job *job)
{
    const struct cohort *cohort = room->cohort;

    /* With quota to spare, what it waits for is room in the bound. */
    if (quota_fits(cohort, job->tenant, job_demand(job)))
        bound_admit(cohort->bound, job, BOUND_NO_ROW);
    take_kept(cohort, ARENA_ADD(cohort->arena, &room->kept, {.job = job}));
    holder_of(room, job->tenant)->is_kept_for = true;
}

bool fair_room_is_kept(const struct fair_room *room, const struct job *job)
{
    LIST_EACH(kept, &room->kept)
        LIST_EACH(amount, job_demand(kept->job))
            if (decides_ownership(room->cohort, amount->fr) &&
                amounts_of(job_demand(job), amount->fr))
                return true;
    return false;
}

quantity_milli fair_room_units(const struct fair_room *room, const struct tenant *tenant)
{
    return holder_of(room, tenant)->running + holder_of(room, tenant)->given;
}

bool fair_room_is_spent(const struct fair_room *room)
{
    return room->steps > MOST_STEPS;
}

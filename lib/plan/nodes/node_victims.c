/* Finds the cheapest place for each claim, when the victims that quota asks for leave it none.
 *
 * Pod by pod, it takes the node where making room costs least, and it tries that in every domain.
 * The result need not be the best possible; decide/victims.c then spares whoever it can. */
#include "plan/nodes/claimants.h"

/* A pod that is leaving, or could be recalled. */
struct occupant {
    const struct victim *victim;
    const struct fleet_pod *pod;
    quantity_milli *uses; /* by resource */
};

/* A place that comes in time is better than any that does not. */
struct price {
    duration_ms late;
    struct cost cost;
};

/* What must leave one node so that it holds one more pod. */
struct offer {
    unsigned epoch; /* it is out of date unless this is the search's */
    bool possible;
    struct price price;
    victim_list victims;
};

struct search {
    const struct cohort *cohort;
    struct node_map *map;
    struct claimant *claimant;
    const struct pod_request *request;
    struct host {
        LIST(struct occupant) occupants; /* cheapest first */
        struct offer offer;
    } * hosts;
    LIST(const struct occupant *) barring; /* those that keep the request from some node */
    unsigned epoch;
    bool *must_leave; /* by job index */
    quantity_milli *scratch;
};

static int compare_prices(const struct price *a, const struct price *b)
{
    ORDER_BY(a->late, b->late);
    return cost_compare(&a->cost, &b->cost);
}

static void charge(const struct search *search, struct price *price, const struct victim *victim)
{
    price->late = GREATER(price->late, victim->gone_at - search->claimant->ready_by);
    cost_add(&price->cost, &victim->cost);
}

static bool may_take(const struct search *search, const struct job *job)
{
    const struct job *claim = search->claimant->job;

    return !search->must_leave[job->index] && job != claim &&
           (job->presence == LEAVING || may_recall(search->cohort, claim, job));
}

static void count_victim(const struct search *search, const struct host *host,
                         const struct victim *victim, int sign)
{
    LIST_EACH(occupant, &host->occupants)
        for (size_t i = 0; occupant->victim == victim && i < search->map->resources.count; i++)
            search->scratch[i] += sign > 0 ? occupant->uses[i] : -occupant->uses[i];
}

static bool scratch_holds_one(const struct search *search)
{
    return node_holds(search->map, search->scratch, search->request) > 0;
}

static bool lists(const victim_list *victims, const struct victim *victim)
{
    LIST_EACH(each, victims)
        if (*each == victim)
            return true;
    return false;
}

/* Work that keeps the pod from the node by a rule must leave whatever room there is, and may be on
 * another node. */
static void take_barring(const struct search *search, size_t host, victim_list *victims)
{
    LIST_EACH(occupant, &search->barring)
        if (may_take(search, (*occupant)->victim->job) &&
            neighbour_rules_barred_by(search->request->rules, (*occupant)->pod, host) &&
            !lists(victims, (*occupant)->victim))
            ARENA_ADD(search->cohort->arena, victims, (*occupant)->victim);
}

/* Beyond the first `barring` victims, takes the cheapest work that is gone by `time` until the pod
 * fits. */
static bool make_room(const struct search *search, const struct node_space *space,
                      struct host *host, size_t barring, instant_ms time)
{
    victim_list *victims = &host->offer.victims;

    memcpy(search->scratch, space->free, search->map->resources.count * sizeof(quantity_milli));
    victims->count = barring;
    LIST_EACH(victim, victims)
        count_victim(search, host, *victim, +1);
    LIST_EACH(occupant, &host->occupants) {
        const struct victim *victim = occupant->victim;

        if (scratch_holds_one(search))
            break;
        if (victim->gone_at > time || !may_take(search, victim->job) || lists(victims, victim))
            continue;
        count_victim(search, host, victim, +1);
        ARENA_ADD(search->cohort->arena, victims, victim);
    }
    return scratch_holds_one(search);
}

static instant_ms next_departure(const struct host *host, instant_ms after)
{
    instant_ms next = TIME_NEVER;

    LIST_EACH(occupant, &host->occupants)
        if (occupant->victim->gone_at > after)
            next = LESSER(next, occupant->victim->gone_at);
    return next;
}

static const struct offer *offer_of(const struct search *search, const struct node_space *space)
{
    struct host *host = &search->hosts[node_index(search->map, space)];
    struct offer *offer = &host->offer;
    instant_ms time = search->claimant->ready_by;

    if (offer->epoch == search->epoch)
        return offer;
    *offer = (struct offer){.epoch = search->epoch};
    if (!node_is_open_to(space, search->request))
        return offer;
    take_barring(search, node_index(search->map, space), &offer->victims);

    size_t barring = offer->victims.count;
    while (!(offer->possible = make_room(search, space, host, barring, time)))
        if ((time = next_departure(host, time)) == TIME_NEVER)
            return offer;

    /* A 1-GPU loan that was taken first is needless if the 4-GPU loan after it frees enough. */
    for (size_t i = offer->victims.count; i-- > 0;) {
        const struct victim *victim = offer->victims.items[i];

        count_victim(search, host, victim, -1);
        if (i >= barring && scratch_holds_one(search)) {
            offer->victims.items[i] = offer->victims.items[--offer->victims.count];
        } else {
            count_victim(search, host, victim, +1);
            charge(search, &offer->price, victim);
        }
    }
    return offer;
}

/* Other pods may still be in the way, or one that it needs beside it may be among the victims. */
static bool would_serve(const struct search *search, const struct node_space *space,
                        const struct offer *offer)
{
    if (!search->request->rules)
        return true;

    size_t mark = trial_begin(search->cohort->trial);
    LIST_EACH(victim, &offer->victims)
        node_map_vacate(search->map, (*victim)->job, +1);

    bool accepts = node_accepts(search->map, space, search->request);
    trial_roll_back(search->cohort->trial, mark);
    return accepts;
}

static void evict(struct search *search, const struct victim *victim)
{
    const struct job *job = victim->job;
    instant_ms *clear_at = &search->claimant->clear_at;

    TRIAL_KEEP(search->cohort->trial, search->must_leave[job->index]);
    search->must_leave[job->index] = true;
    TRIAL_KEEP(search->cohort->trial, *clear_at);
    *clear_at = GREATER(*clear_at, victim->gone_at);
    node_map_vacate(search->map, job, +1);
    LIST_EACH(pod, &job->pods)
        if ((*pod)->host)
            search->hosts[(*pod)->host->index].offer.epoch = 0;
}

/* Where the last pod went. No node before it costs so little, and none after it less. */
struct cursor {
    bool valid;
    size_t index;
    struct price price;
};

static bool find_cheapest(const struct search *search, const node_list *domain,
                          struct cursor *cursor)
{
    for (size_t i = cursor->index; cursor->valid && i < domain->count; i++) {
        const struct offer *offer = offer_of(search, domain->items[i]);

        if (offer->possible && compare_prices(&offer->price, &cursor->price) <= 0 &&
            would_serve(search, domain->items[i], offer)) {
            *cursor = (struct cursor){true, i, offer->price};
            return true;
        }
    }
    cursor->valid = false;
    for (size_t i = 0; i < domain->count; i++) {
        const struct offer *offer = offer_of(search, domain->items[i]);

        if (offer->possible &&
            (!cursor->valid || compare_prices(&offer->price, &cursor->price) < 0) &&
            would_serve(search, domain->items[i], offer))
            *cursor = (struct cursor){true, i, offer->price};
        if (cursor->valid && offer->possible && !offer->victims.count &&
            would_serve(search, domain->items[i], offer))
            break;
    }
    return cursor->valid;
}

static bool place_in(struct search *search, const node_list *domain, struct price *price)
{
    struct cursor cursor = {0};

    search->epoch++;
    for (int64_t pod = 0; pod < search->request->count; pod++) {
        if (!find_cheapest(search, domain, &cursor))
            return false;

        struct node_space *space = domain->items[cursor.index];
        struct offer *offer = &search->hosts[node_index(search->map, space)].offer;
        LIST_EACH(victim, &offer->victims) {
            charge(search, price, *victim);
            evict(search, *victim);
            cursor.valid &= (*victim)->job->pods.count == 1; /* or other nodes are now cheaper */
        }
        if (search->request->rules && offer->victims.count) {
            cursor.valid = false;
            search->epoch += search->barring.count > 0;
        }
        node_take(search->map, space, search->request, 1);
        offer->epoch = 0;
    }
    return true;
}

static void find_barring(struct search *search)
{
    const struct neighbour_rules *rules = search->request->rules;

    search->barring.count = 0;
    for (size_t i = 0; rules && i < search->map->all.count; i++)
        LIST_EACH(occupant, &search->hosts[i].occupants)
            if (neighbour_rules_barred_by(rules, occupant->pod, NEIGHBOUR_ANY_HOST))
                ARENA_ADD(search->cohort->arena, &search->barring, occupant);
}

static bool place_request(struct search *search, const struct pod_request *request)
{
    const node_list *best = request->domains.count == 1 ? request->domains.items : NULL;
    struct price lowest = {0};

    search->request = request;
    find_barring(search);
    for (size_t i = 0; request->domains.count > 1 && i < request->domains.count; i++) {
        size_t mark = trial_begin(search->cohort->trial);
        struct price price = {0};

        if (place_in(search, &request->domains.items[i], &price) &&
            (!best || compare_prices(&price, &lowest) < 0)) {
            best = &request->domains.items[i];
            lowest = price;
        }
        trial_roll_back(search->cohort->trial, mark);
    }
    return best && place_in(search, best, &lowest);
}

/* Staying beside firm work is not worth being late for. */
static bool place_requests(struct search *search, struct claimant *claimant)
{
    struct trial *trial = search->cohort->trial;
    size_t mark = trial_begin(trial);
    bool placed = true;

    LIST_EACH(request, &claimant->requests)
        placed = placed && place_request(search, request);
    placed &= claimant->clear_at <= claimant->ready_by || !together_binds(claimant);
    placed ? trial_commit(trial) : trial_roll_back(trial, mark);
    return placed;
}

static void place_claim(struct search *search, struct claimant *claimant)
{
    search->claimant = claimant;
    search->map->spots = &claimant->place;
    do
        claimant->has_no_place = !place_requests(search, claimant);
    while (claimant->has_no_place && together_give_up(claimant));
    search->map->spots = NULL;
    claimant->ready_by = GREATER(claimant->ready_by, claimant->clear_at);
}

static void add_occupants(struct search *search, const struct victim *victim)
{
    struct arena *arena = search->cohort->arena;

    LIST_EACH(pod, &victim->job->pods) {
        if (!pod_is_live(*pod) || !(*pod)->host)
            continue;
        quantity_milli *uses = ARENA_NEW(arena, quantity_milli, search->map->resources.count);
        node_count_pod(search->map, uses, *pod, +1);
        ARENA_ADD(arena, &search->hosts[(*pod)->host->index].occupants, {victim, *pod, uses});
    }
}

const bool *node_victims_choose(struct claimants *claimants, const victim_list *candidates)
{
    struct node_map *map = claimants->map;
    const struct cohort *cohort = map->cohort;
    struct search search = {
        .cohort = cohort,
        .map = map,
        .hosts = ARENA_NEW(cohort->arena, struct host, map->all.count),
        .must_leave = ARENA_NEW(cohort->arena, bool, cohort->jobs.count),
        .scratch = ARENA_NEW(cohort->arena, quantity_milli, map->resources.count),
    };

    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->presence == LEAVING) {
            struct victim *free_of_cost = ARENA_NEW(cohort->arena, struct victim, 1);

            *free_of_cost = (struct victim){.job = *job, .gone_at = (*job)->leaves_at};
            add_occupants(&search, free_of_cost);
        }
    for (size_t i = candidates->count; i-- > 0;)
        add_occupants(&search, candidates->items[i]);

    node_map_reset(map);
    LIST_EACH(claimant, &claimants->all)
        if (!search.must_leave[claimant->job->index])
            place_claim(&search, claimant);
    return search.must_leave;
}

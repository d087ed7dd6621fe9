/* Finds the cheapest place for each claim, when the victims that quota asks for leave it none.
 *
 * Pod by pod, it takes the node where making room costs least, and it tries that in every domain.
 * The result need not be the best possible; victims.c then spares whoever it can. */
#include "base/prefetch.h"
#include "plan/jobs.h"
#include "plan/rooms.h"

struct bill {
    duration_ms late;
    struct cost cost;
};

/* What must leave one node so that it holds one more pod. */
struct offer {
    bool known, possible;
    struct bill bill;
    job_list jobs;
};

struct clearing {
    struct cohort *cohort;
    struct rooms *rooms;
    struct job *claim;
    const struct ask *ask;
    struct offer *offers; /* by room */
    quantity_milli *scratch;
    /* What has been done for this claim, so that it can be undone. */
    job_list vacated;
    LIST(struct taking {
        struct room *room;
        const struct ask *ask;
    })
    taken;
};

static int compare_bills(const struct bill *a, const struct bill *b)
{
    ORDER_BY(a->late, b->late);
    return cost_compare(&a->cost, &b->cost);
}

static void charge(struct bill *bill, const struct job *claim, const struct job *job)
{
    bill->late = GREATER(bill->late, job->gone_at - claim->ready_by);
    cost_add(&bill->cost, &job->cost);
}

static bool may_take(const struct job *claim, const struct job *job)
{
    return !job->pinned && job != claim &&
           (job->presence == LEAVING || claim->due < TIME_NEVER || !job->owned);
}

static void count_job(const struct clearing *clearing, const struct room *room,
                      const struct job *job, int sign)
{
    LIST_EACH(occupant, &room->movable)
        for (size_t i = 0; occupant->job == job && i < clearing->rooms->resources.count; i++)
            clearing->scratch[i] += sign > 0 ? occupant->uses[i] : -occupant->uses[i];
}

static bool scratch_holds_one(const struct clearing *clearing)
{
    return room_holds(clearing->rooms, clearing->scratch, clearing->ask) > 0;
}

/* Takes the cheapest work that is gone by `time` until the pod fits. */
static bool make_room(struct clearing *clearing, const struct room *room, instant_ms time,
                      job_list *jobs)
{
    memcpy(clearing->scratch, room->free,
           clearing->rooms->resources.count * sizeof(quantity_milli));
    jobs->count = 0;
    LIST_EACH(occupant, &room->movable) {
        struct job *job = occupant->job;

        if (scratch_holds_one(clearing))
            break;
        if (job->gone_at > time || !may_take(clearing->claim, job) ||
            (jobs->count && *LIST_LAST(jobs) == job))
            continue;
        count_job(clearing, room, job, +1);
        ARENA_ADD(clearing->cohort->arena, jobs, job);
    }
    return scratch_holds_one(clearing);
}

static instant_ms next_departure(const struct room *room, instant_ms after)
{
    instant_ms next = TIME_NEVER;

    LIST_EACH(occupant, &room->movable)
        if (occupant->job->gone_at > after)
            next = LESSER(next, occupant->job->gone_at);
    return next;
}

static const struct offer *offer_of(struct clearing *clearing, const struct room *room)
{
    struct offer *offer = &clearing->offers[room - clearing->rooms->all.items];
    instant_ms time = clearing->claim->ready_by;

    if (offer->known)
        return offer;
    *offer = (struct offer){.known = true};
    while (!(offer->possible = make_room(clearing, room, time, &offer->jobs)))
        if ((time = next_departure(room, time)) == TIME_NEVER)
            return offer;

    /* What was taken first may have been made needless by what was taken after it. */
    for (size_t i = offer->jobs.count; i-- > 0;) {
        struct job *job = offer->jobs.items[i];

        count_job(clearing, room, job, -1);
        if (scratch_holds_one(clearing)) {
            offer->jobs.items[i] = offer->jobs.items[--offer->jobs.count];
        } else {
            count_job(clearing, room, job, +1);
            charge(&offer->bill, clearing->claim, job);
        }
    }
    return offer;
}

static void set_pinned(struct clearing *clearing, struct job *job, bool pinned)
{
    job->pinned = pinned;
    rooms_vacate(clearing->rooms, job, pinned ? +1 : -1);
    LIST_EACH(pod, &job->pods)
        if ((*pod)->host)
            clearing->offers[(*pod)->host->index].known = false;
}

static void take_pod(struct clearing *clearing, struct taking taking, int64_t pods)
{
    room_take(clearing->rooms, taking.room, taking.ask, pods);
    clearing->offers[taking.room - clearing->rooms->all.items].known = false;
}

static void undo_to(struct clearing *clearing, size_t vacated, size_t taken)
{
    while (clearing->vacated.count > vacated)
        set_pinned(clearing, clearing->vacated.items[--clearing->vacated.count], false);
    while (clearing->taken.count > taken)
        take_pod(clearing, clearing->taken.items[--clearing->taken.count], -1);
}

/* Where the last pod went. No room before it costs so little, and none after it less. */
struct cursor {
    bool valid;
    size_t index;
    struct bill bill;
};

PREFETCHER look_at_rooms_after(struct room *const *at)
{
    prefetch(at[6], sizeof(struct room));
    prefetch(at[4]->movable.items, at[4]->movable.count * sizeof(struct occupant));
    prefetch(at[4]->free, 1);
    LIST_EACH(occupant, &at[2]->movable) {
        prefetch(occupant->uses, 1);
        prefetch(&occupant->job->presence, 1);
        prefetch(&occupant->job->gone_at, 1);
        prefetch(&occupant->job->owned, 1);
        prefetch(&occupant->job->pinned, 1);
        prefetch(&occupant->job->cost.loss, 1);
    }
}

static bool find_cheapest(struct clearing *clearing, const room_list *domain, struct cursor *cursor)
{
    for (size_t i = cursor->index; cursor->valid && i < domain->count; i++) {
        const struct offer *offer = offer_of(clearing, domain->items[i]);

        if (offer->possible && compare_bills(&offer->bill, &cursor->bill) <= 0) {
            *cursor = (struct cursor){true, i, offer->bill};
            return true;
        }
    }
    cursor->valid = false;
    for (size_t i = 0; i < domain->count; i++) {
        if (i + 6 < domain->count &&
            !clearing->offers[domain->items[i + 2] - clearing->rooms->all.items].known)
            look_at_rooms_after(&domain->items[i]);

        const struct offer *offer = offer_of(clearing, domain->items[i]);

        if (offer->possible && (!cursor->valid || compare_bills(&offer->bill, &cursor->bill) < 0))
            *cursor = (struct cursor){true, i, offer->bill};
        if (offer->possible && !offer->jobs.count)
            break;
    }
    return cursor->valid;
}

static bool place_in(struct clearing *clearing, const room_list *domain, struct bill *bill)
{
    struct arena *arena = clearing->cohort->arena;
    struct cursor cursor = {0};

    for (int64_t pod = 0; pod < clearing->ask->count; pod++) {
        if (!find_cheapest(clearing, domain, &cursor))
            return false;

        struct room *room = domain->items[cursor.index];
        const struct offer *offer = offer_of(clearing, room);
        LIST_EACH(job, &offer->jobs) {
            charge(bill, clearing->claim, *job);
            set_pinned(clearing, *ARENA_ADD(arena, &clearing->vacated, *job), true);
            cursor.valid &= (*job)->pods.count == 1; /* or other rooms have become cheaper */
        }
        take_pod(clearing, *ARENA_ADD(arena, &clearing->taken, {room, clearing->ask}), 1);
    }
    return true;
}

static bool place_ask(struct clearing *clearing, const struct ask *ask)
{
    size_t vacated = clearing->vacated.count, taken = clearing->taken.count;
    const room_list *best = ask->domains.count == 1 ? ask->domains.items : NULL;
    struct bill lowest = {0};

    clearing->ask = ask;
    memset(clearing->offers, 0, clearing->rooms->all.count * sizeof(*clearing->offers));
    for (size_t i = 0; ask->domains.count > 1 && i < ask->domains.count; i++) {
        struct bill bill = {0};

        if (place_in(clearing, &ask->domains.items[i], &bill) &&
            (!best || compare_bills(&bill, &lowest) < 0)) {
            best = &ask->domains.items[i];
            lowest = bill;
        }
        undo_to(clearing, vacated, taken);
    }
    return best && place_in(clearing, best, &lowest);
}

static void place_claim(struct clearing *clearing, const struct claimant *claimant)
{
    struct job *claim = clearing->claim = claimant->job;

    clearing->vacated.count = clearing->taken.count = 0;
    LIST_EACH(ask, &claimant->asks)
        if (!place_ask(clearing, ask)) {
            undo_to(clearing, 0, 0);
            claim->standing = CLAIM_NO_NODES;
            return;
        }
    LIST_EACH(job, &clearing->vacated)
        claim->nodes_at = GREATER(claim->nodes_at, (*job)->gone_at);
    claim->ready_by = GREATER(claim->ready_by, claim->nodes_at);
}

/* What is spared last comes first. */
static void add_movable(struct cohort *cohort, struct job *job, size_t turn)
{
    struct rooms *rooms = cohort->rooms;

    LIST_EACH(pod, &job->pods) {
        if (!pod_is_live(*pod) || !(*pod)->host)
            continue;
        quantity_milli *uses = ARENA_NEW(cohort->arena, quantity_milli, rooms->resources.count);
        room_count_pod(rooms, uses, *pod, +1);
        struct room *room = &rooms->all.items[(*pod)->host->index];
        struct occupant *place = ARENA_ADD(cohort->arena, &room->movable, {0});
        for (; place > room->movable.items && place[-1].turn < turn; place--)
            *place = place[-1];
        *place = (struct occupant){job, uses, turn};
    }
}

PREFETCHER look_ahead(struct job *const *at)
{
    prefetch(&at[24]->pods, 1);
    prefetch(&at[24]->turn, 1);
    prefetch(at[18]->pods.items, 1);
    if (at[12]->pods.count) {
        prefetch(&at[12]->pods.items[0]->requests, 64 + 1);
        prefetch(&at[12]->pods.items[0]->host, 1);
    }
    if (at[6]->pods.count) {
        prefetch(at[6]->pods.items[0]->requests.items, 2 * 64 + 1); /* their names follow them */
        prefetch(at[6]->pods.items[0]->host, sizeof(struct fleet_host));
    }
}

void rooms_clear(struct cohort *cohort)
{
    struct rooms *rooms = cohort->rooms;
    struct clearing clearing = {
        .cohort = cohort,
        .rooms = rooms,
        .offers = ARENA_NEW(cohort->arena, struct offer, rooms->all.count),
        .scratch = ARENA_NEW(cohort->arena, quantity_milli, rooms->resources.count),
    };

    LIST_EACH(job, &cohort->notable)
        if ((*job)->presence == LEAVING)
            add_movable(cohort, *job, SIZE_MAX);
    LIST_EACH(job, &cohort->gathered) {
        if (job + 24 < cohort->gathered.items + cohort->gathered.count)
            look_ahead(job);
        if ((*job)->turn)
            add_movable(cohort, *job, (*job)->turn);
    }

    rooms_reset(rooms);
    LIST_EACH(claimant, &rooms->claimants)
        if (claimant->job->standing == CLAIM_SERVED && !claimant->job->pinned)
            place_claim(&clearing, claimant);
}

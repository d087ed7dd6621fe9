#include "plan/nodes/steering.h"

#include "fleet/marks.h"
#include "plan/nodes/pod_requests.h"
#include "plan/nodes/preference.h"

/* Each try reads every node, so a claim that needs more departures takes several at once. */
#define SINGLE_STEPS 8

struct steering {
    const struct cohort *cohort;
    struct claimants *claimants;
    struct node_map *map; /* NULL until count_arriving() */
    job_list leaving;
    pod_requests roomless;
};

static void count_leaving(struct steering *steering, int sign)
{
    LIST_EACH(job, &steering->leaving)
        node_map_vacate(steering->map, *job, sign);
}

/* Kueue frees quota before the pods have gone, so room that they still hold will do. */
static bool take_soon(struct steering *steering, const pod_requests *requests)
{
    if (node_map_place_whole(steering->map, requests))
        return true;
    if (!steering->leaving.count)
        return false;
    count_leaving(steering, +1);

    bool placed = node_map_place_whole(steering->map, requests);
    count_leaving(steering, -1);
    return placed;
}

/* Other pods are not steered, and may have nodes that come on demand. */
static pod_requests requests_for_devices(struct node_map *map, const struct job *job)
{
    pod_requests all = pod_requests_of(map, job), kept = {all.items, 0};

    LIST_EACH(request, &all)
        if (request->device)
            kept.items[kept.count++] = *request;
    return kept;
}

/* Counts admitted work that is no claim, and whose pods are still to come. Most plans have no need
 * of this, or of a map. */
static void count_arriving(struct steering *steering)
{
    const struct cohort *cohort = steering->cohort;

    if (steering->map)
        return;
    steering->map = steering->claimants->map ?: claimants_map_new(cohort, steering->claimants);

    bool *claims = ARENA_NEW(cohort->arena, bool, cohort->jobs.count);
    LIST_EACH(job, &steering->claimants->jobs)
        claims[(*job)->index] = true;
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->presence == LEAVING)
            ARENA_ADD(cohort->arena, &steering->leaving, *job);
    LIST_EACH(job, &cohort->need_attention) {
        if (!job_awaits_nodes(*job) || claims[(*job)->index])
            continue;

        pod_requests requests = requests_for_devices(steering->map, *job);
        pod_requests answered = preference_follow(steering->map, *job, requests);
        if (!take_soon(steering, &answered) && fleet_place_of((*job)->work)->count)
            take_soon(steering, &requests);
    }
}

/* The scheduler shares a request's pods among its nodes as it likes, so one of them that has room
 * for more could lose what an earlier claim has there. */
static bool may_spill(const struct node_map *map, const struct node_spot *spot)
{
    return spot->space->taken && node_holds(map, spot->space->idle, spot->request) > spot->pods;
}

/* True if all of it was free. */
static bool take_place(struct node_map *map, const spot_list *place)
{
    bool clear = true;

    LIST_EACH(spot, place)
        clear &= !may_spill(map, spot);
    LIST_EACH(spot, place) {
        clear &= node_accepts(map, spot->space, spot->request) &&
                 node_holds(map, spot->space->free, spot->request) >= spot->pods;
        node_take(map, spot->space, spot->request, spot->pods);
    }
    return clear;
}

static bool is_overdrawn(const spot_list *place)
{
    LIST_EACH(spot, place)
        if (spot->request->device && spot->space->free[spot->request->device] < 0)
            return true;
    return false;
}

/* To room that is free now, and that nobody else counts on. */
static void try_to_move(struct node_map *map, struct claimant *claimant)
{
    struct trial *trial = map->cohort->trial;
    size_t mark = trial_begin(trial);
    spot_list found = {0};

    map->spots = &found;
    bool placed = node_map_place(map, &claimant->requests);
    spot_list place = found;

    map->spots = NULL;
    trial_roll_back(trial, mark);
    if (!placed)
        return;
    mark = trial_begin(trial);
    if (!take_place(map, &place)) {
        trial_roll_back(trial, mark);
        return;
    }
    trial_commit(trial);
    claimant->place = place;
    claimant->waits = false;
}

static bool is_steered(const struct claimant *claimant)
{
    return claimant->steerable && !claimant->has_no_place && claimant->place.count;
}

/* Pods that each fill a node can be made early, if no other claim could lose one to them. */
static bool may_go_early(const struct claimants *claimants, const struct claimant *claimant)
{
    LIST_EACH(spot, &claimant->place)
        if (spot->request->device &&
            spot->request->needs[spot->request->device] < spot->space->devices)
            return false;
    return claimants->all.count == 1;
}

/* Gives each claim in turn the first room that comes free for it. False, with no `place` changed,
 * if that leaves one of them none in time. */
static bool place_soonest(struct claimants *claimants, const departure_list *departures)
{
    struct node_map *map = claimants->map;
    spot_list *places = ARENA_NEW(map->cohort->arena, spot_list, claimants->all.count);
    size_t gone = 0;
    bool placed = true;

    node_map_reset(map);
    for (size_t i = 0; placed && i < claimants->all.count; i++) {
        const struct claimant *claimant = &claimants->all.items[i];

        map->spots = &places[i];
        for (size_t tries = 0;
             placed && !claimant->has_no_place && !node_map_place_whole(map, &claimant->requests);
             tries++) {
            departure_list next = {departures->items,
                                   LESSER(gone + 1 + tries / SINGLE_STEPS, departures->count)};
            size_t before = gone;

            gone = node_map_vacate_until(map, &next, gone, claimant->ready_by);
            placed = gone > before;
        }
    }
    map->spots = NULL;
    for (size_t i = 0; placed && i < claimants->all.count; i++)
        claimants->all.items[i].place = places[i];
    return placed;
}

struct steering *steering_plan(const struct cohort *cohort, struct claimants *claimants,
                               const departure_list *departures)
{
    struct steering *steering = ARENA_NEW(cohort->arena, struct steering, 1);
    struct node_map *map = claimants->map;
    bool any_astray = false;

    *steering = (struct steering){.cohort = cohort, .claimants = claimants};
    if (!claimants->all.count)
        return steering;
    if (!claimants->any_short || !place_soonest(claimants, departures))
        claimants_note_places(claimants, departures);
    LIST_EACH(claimant, &claimants->all)
        any_astray |= claimant->requests.count && !is_steered(claimant);
    if (any_astray) {
        node_contention_weigh(claimants, departures);
        placement_risk_weigh(claimants);
    }

    node_map_reset(map);
    LIST_EACH(claimant, &claimants->all)
        claimant->waits =
            !claimant->has_no_place && !take_place(map, &claimant->place) && is_steered(claimant);
    count_arriving(steering);
    LIST_EACH(claimant, &claimants->all) {
        if (!is_steered(claimant))
            continue;
        claimant->overtakes = false;
        if (claimant->job->state == JOB_AT_GATE &&
            (claimant->waits || is_overdrawn(&claimant->place)))
            try_to_move(map, claimant);
        claimant->waits &= !may_go_early(claimants, claimant);
    }
    return steering;
}

/* With no such node, one may come on demand, or a scheduler's extender may know better. */
static bool suits_some_node(const struct node_map *map, const struct pod_request *request)
{
    LIST_EACH(domain, &request->domains)
        LIST_EACH(space, domain) {
            bool holds = true;

            for (size_t i = 0; holds && i < map->resources.count; i++)
                holds = request->needs[i] <=
                        fleet_requested(&(*space)->node->allocatable, map->resources.items[i]);
            if (holds)
                return true;
        }
    return false;
}

/* An autoscaler adds a node only for a pod that waits. */
static bool nodes_may_come(const struct node_map *map, const struct job *job,
                           const struct pod_request *request)
{
    LIST_EACH(amount, job_demand(job)) {
        const struct flavor_resource *fr = &map->cohort->flavor_resources.items[amount->fr];

        if (text_equal(fr->resource, map->resources.items[request->device]) &&
            fr->absent >= request->needs[request->device])
            return true;
    }
    return !suits_some_node(map, request);
}

/* Room only dwindles within a plan, and a whole backlog may be held for the lack of it. */
static bool is_known_to_lack_room(const struct steering *steering, const pod_requests *requests)
{
    LIST_EACH(request, requests)
        LIST_EACH(known, &steering->roomless)
            if (known->domains.items == request->domains.items && known->count <= request->count &&
                !memcmp(known->needs, request->needs,
                        steering->map->resources.count * sizeof(*known->needs)))
                return true;
    return false;
}

bool steering_lacks_room(struct steering *steering, const struct job *job)
{
    const struct cohort *cohort = steering->cohort;

    count_arriving(steering);

    pod_requests requests = requests_for_devices(steering->map, job);
    if (!is_known_to_lack_room(steering, &requests)) {
        size_t mark = trial_begin(cohort->trial);
        bool placed = take_soon(steering, &requests);

        trial_roll_back(cohort->trial, mark);
        if (placed)
            return false;
        if (requests.count == 1 && !requests.items->rules)
            ARENA_ADD(cohort->arena, &steering->roomless, *requests.items);
    }
    LIST_EACH(request, &requests)
        if (!request->shut_out && nodes_may_come(steering->map, job, request))
            return false;
    return true;
}

fleet_place steering_admit(struct steering *steering, const struct job *job,
                           const struct claimant *claimant)
{
    const struct cohort *cohort = steering->cohort;
    spot_list spots = {0};

    if (claimant->job && (!claimant->has_no_place || job->fit->owned))
        return is_steered(claimant) ? preference_for(cohort, &claimant->place) : (fleet_place){0};
    count_arriving(steering);

    pod_requests requests = requests_for_devices(steering->map, job);
    steering->map->spots = &spots;
    take_soon(steering, &requests);
    steering->map->spots = NULL;
    return job_is_steerable(cohort, job) ? preference_for(cohort, &spots) : (fleet_place){0};
}

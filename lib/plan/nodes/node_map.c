#include "plan/nodes/node_map.h"

void node_count_pod(const struct node_map *map, quantity_milli *free, const struct fleet_pod *pod,
                    int sign)
{
    free[0] += sign * QUANTITY_UNIT;
    for (size_t i = 1; i < map->resources.count; i++)
        free[i] += sign * fleet_requested(&pod->requests, map->resources.items[i]);
}

static void keep_free(const struct node_map *map, struct node_space *space)
{
    for (size_t i = 0; i < map->resources.count; i++)
        TRIAL_KEEP(map->cohort->trial, space->free[i]);
}

void node_map_vacate_pod(struct node_map *map, const struct fleet_pod *pod, int sign)
{
    struct node_space *space = pod->host ? &map->all.items[pod->host->index] : NULL;

    if (!pod_is_live(pod) || !space)
        return;
    neighbourhood_note_pod(map->neighbourhood, pod, -sign);
    if (!space->node)
        return;
    keep_free(map, space);
    node_count_pod(map, space->free, pod, sign);
}

void node_map_vacate(struct node_map *map, const struct job *job, int sign)
{
    LIST_EACH(pod, &job->pods)
        node_map_vacate_pod(map, *pod, sign);
}

void node_map_settle(struct node_map *map)
{
    neighbourhood_settle(map->neighbourhood);
    LIST_EACH(space, &map->all) {
        space->firm_now = space->firm;
        if (space->node)
            memcpy(space->idle, space->free, map->resources.count * sizeof(*space->idle));
    }
}

void node_map_reset(struct node_map *map)
{
    neighbourhood_reset(map->neighbourhood);
    LIST_EACH(space, &map->all) {
        space->taken = false;
        space->firm = space->firm_now;
        if (space->node)
            memcpy(space->free, space->idle, map->resources.count * sizeof(*space->free));
    }
}

int64_t node_holds(const struct node_map *map, const quantity_milli *free,
                   const struct pod_request *request)
{
    int64_t pods = request->count;

    for (size_t i = map->resources.count; i-- > 0;) {
        if (request->needs[i] && free[i] < request->needs[i])
            return 0;
        if (request->needs[i] && free[i] < request->needs[i] * pods)
            pods = (int64_t)(free[i] / request->needs[i]);
    }
    return pods;
}

static int64_t node_room(const struct node_map *map, const struct node_space *space,
                         const struct pod_request *request)
{
    return node_is_open_to(space, request) ? node_holds(map, space->free, request) : 0;
}

bool node_accepts(const struct node_map *map, const struct node_space *space,
                  const struct pod_request *request)
{
    return node_room(map, space, request) &&
           (!request->rules || neighbour_rules_allow(request->rules, node_index(map, space)));
}

void node_take(struct node_map *map, struct node_space *space, const struct pod_request *request,
               int64_t pods)
{
    TRIAL_KEEP(map->cohort->trial, space->taken);
    space->taken = true;
    neighbourhood_note(map->neighbourhood, node_index(map, space), request->pod, pods);
    keep_free(map, space);
    for (size_t i = 0; i < map->resources.count; i++)
        space->free[i] -= request->needs[i] * pods;
    if (request->firm && request->device) {
        TRIAL_KEEP(map->cohort->trial, space->firm);
        space->firm += request->needs[request->device] * pods;
    }
    if (map->spots) {
        TRIAL_KEEP(map->cohort->trial, map->spots->count);
        ARENA_ADD(map->cohort->arena, map->spots, {space, request, pods});
    }
}

static bool domain_holds(const struct node_map *map, const node_list *domain,
                         const struct pod_request *request)
{
    int64_t left = request->count;

    LIST_EACH(space, domain)
        if ((left -= node_room(map, *space, request)) <= 0)
            return true;
    return false;
}

struct ranked_node {
    bool is_last_resort;           /* it is to be drained, and the pods do not yield */
    quantity_milli not_firm, free; /* of its devices */
    size_t order;
    struct node_space *space;
};

static int compare_ranks(const void *first, const void *second)
{
    const struct ranked_node *a = first, *b = second;

    ORDER_BY(a->is_last_resort, b->is_last_resort);
    ORDER_BY(a->not_firm, b->not_firm);
    ORDER_BY(a->free, b->free);
    ORDER_BY(a->order, b->order);
    return 0;
}

/* Fills `ranking` with the nodes that have room, best first, and returns how many. One that holds
 * all the pods ends the list early, unless there are rules. */
static size_t rank_nodes(struct node_map *map, const node_list *domain,
                         const struct pod_request *request)
{
    quantity_milli needs = request->device ? request->needs[request->device] : 0;
    size_t count = 0, best = 0;

    LIST_EACH(each, domain) {
        struct node_space *space = *each;

        if (!node_room(map, space, request))
            continue;

        quantity_milli free = needs ? space->free[request->device] : 0;
        struct ranked_node *node = &map->ranking[count];
        *node = (struct ranked_node){request->firm && space->node->drain.at,
                                     needs && request->firm ? space->devices - space->firm : free,
                                     free, count, space};
        best = compare_ranks(node, &map->ranking[best]) < 0 ? count : best;
        count++;
        if (request->count == 1 && !request->rules && node->not_firm == needs &&
            !node->is_last_resort)
            break;
    }
    if (count && !request->rules &&
        node_room(map, map->ranking[best].space, request) == request->count) {
        map->ranking[0] = map->ranking[best];
        return 1;
    }
    qsort(map->ranking, count, sizeof(*map->ranking), compare_ranks);
    return count;
}

static void fill_domain(struct node_map *map, const node_list *domain,
                        const struct pod_request *request)
{
    size_t count = rank_nodes(map, domain, request);
    int64_t left = request->count;

    for (size_t i = 0; left && i < count; i++) {
        int64_t pods = LESSER(node_room(map, map->ranking[i].space, request), left);

        node_take(map, map->ranking[i].space, request, pods);
        left -= pods;
    }
}

/* Each pod changes where the next may go, and can open a node that was passed over. */
static bool fill_pod_by_pod(struct node_map *map, const node_list *domain,
                            const struct pod_request *request)
{
    size_t mark = trial_begin(map->cohort->trial), count = rank_nodes(map, domain, request);
    int64_t left = request->count;

    for (int64_t before = 0; left && left != before;) {
        before = left;
        for (size_t i = 0; i < count; i++)
            for (; left && node_accepts(map, map->ranking[i].space, request); left--)
                node_take(map, map->ranking[i].space, request, 1);
    }
    left ? trial_roll_back(map->cohort->trial, mark) : trial_commit(map->cohort->trial);
    return !left;
}

static bool place_in_domain(struct node_map *map, const node_list *domain,
                            const struct pod_request *request)
{
    if (!domain_holds(map, domain, request))
        return false;
    if (request->rules)
        return fill_pod_by_pod(map, domain, request);
    fill_domain(map, domain, request);
    return true;
}

bool node_map_place(struct node_map *map, const pod_requests *requests)
{
    LIST_EACH(request, requests) {
        bool placed = false;

        for (size_t i = 0; i < request->domains.count && !placed; i++)
            placed = place_in_domain(map, &request->domains.items[i], request);
        if (!placed)
            return false;
    }
    return true;
}

bool node_map_place_whole(struct node_map *map, const pod_requests *requests)
{
    size_t mark = trial_begin(map->cohort->trial);
    bool placed = node_map_place(map, requests);

    placed ? trial_commit(map->cohort->trial) : trial_roll_back(map->cohort->trial, mark);
    return placed;
}

size_t node_map_vacate_until(struct node_map *map, const departure_list *departures, size_t next,
                             instant_ms time)
{
    while (next < departures->count && departures->items[next].gone_at <= time)
        node_map_vacate(map, departures->items[next++].job, +1);
    return next;
}

quantity_milli node_map_devices_in(const struct node_map *map, const fleet_requests *requests)
{
    quantity_milli sum = 0;

    LIST_EACH(resource, &map->devices)
        sum += fleet_requested(requests, map->resources.items[*resource]);
    return sum;
}

static bool is_device(const struct cohort *cohort, const char *resource)
{
    LIST_EACH(fr, &cohort->flavor_resources)
        if (fr->decides_ownership && text_equal(fr->resource, resource))
            return true;
    return false;
}

void node_map_empty_for(struct node_map *map, const struct job *claim)
{
    node_map_reset(map);
    LIST_EACH(job, &map->cohort->jobs)
        if (could_leave_for(map->cohort, claim, *job))
            node_map_vacate(map, *job, +1);
}

static void measure(struct node_map *map, const struct fleet_host *host)
{
    struct node_space *space = &map->all.items[host->index];
    size_t width = map->resources.count;

    space->node = host->node;
    space->devices = node_map_devices_in(map, &host->node->allocatable);
    space->cut_off = host->health.network.result == CHECK_FAILED;
    map->any_cut_off |= space->cut_off;
    space->idle = ARENA_NEW(map->cohort->arena, quantity_milli, 2 * width);
    space->free = space->idle + width;
    for (size_t i = 0; i < width; i++) {
        const char *resource = map->resources.items[i];

        space->free[i] = space->idle[i] =
            fleet_requested(&host->node->allocatable, resource) -
            fleet_requested(&host->used, resource) +
            (map->mended ? fleet_requested(&host->node->unhealthy, resource) : 0);
    }
}

struct node_map *node_map_new(const struct cohort *cohort, const job_list *jobs, bool mended)
{
    struct node_map *map = ARENA_NEW(cohort->arena, struct node_map, 1);

    *map = (struct node_map){.cohort = cohort, .mended = mended};
    ARENA_ADD(cohort->arena, &map->resources, "pods");
    LIST_EACH(job, jobs)
        LIST_EACH(set, &(*job)->workload->pod_sets)
            LIST_EACH(request, &set->requests)
                if (text_index(request->resource, map->resources.items, map->resources.count) < 0)
                    ARENA_ADD(cohort->arena, &map->resources, request->resource);
    if (!jobs->count)
        return map;
    map->neighbourhood = neighbourhood_new(cohort, jobs);
    for (size_t i = 1; i < map->resources.count; i++)
        if (is_device(cohort, map->resources.items[i]))
            ARENA_ADD(cohort->arena, &map->devices, i);
    map->all.count = HASH_COUNT(cohort->fleet->hosts);
    map->ranking = ARENA_NEW(cohort->arena, struct ranked_node, map->all.count);
    map->all.items = ARENA_NEW(cohort->arena, struct node_space, map->all.count);
    MAP_EACH(host, cohort->fleet->hosts)
        if (host_is_usable(host) || (mended && fleet_host_is_broken(host)))
            measure(map, host);
    return map;
}

static int compare_departures(const void *a, const void *b)
{
    ORDER_BY(((const struct departure *)a)->gone_at, ((const struct departure *)b)->gone_at);
    return 0;
}

void departures_sort(departure_list *list)
{
    LIST_SORT(list, compare_departures);
}

void departures_list(const struct cohort *cohort, const victim_list *victims, departure_list *list)
{
    list->count = 0;
    LIST_EACH(victim, victims)
        ARENA_ADD(cohort->arena, list, {(*victim)->job, (*victim)->gone_at});
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->presence == LEAVING)
            ARENA_ADD(cohort->arena, list, {*job, (*job)->leaves_at});
    departures_sort(list);
}

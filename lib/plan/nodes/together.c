/* Keeps firm work together. No recall frees a node that has any, so small firm jobs that each took
 * the emptiest node would soon leave none for a large one.
 *
 * A firm pod that is smaller than a node may open a new one only if as many then stay free of firm
 * work as the owners' idle quota could ask for whole. Otherwise it `joins` other firm work, if the
 * loans there can leave in time. The same goes for racks, in a class with a `topology`. */
#include "fleet/node_index.h"
#include "plan/nodes/claimants.h"

struct outlook {
    const struct cohort *cohort;
    struct node_map *map;
    quantity_milli *idle; /* of the owners' quota, by quota node and then by `fr` */
};

void together_find_firm(struct node_map *map)
{
    const struct cohort *cohort = map->cohort;

    MAP_EACH(host, cohort->fleet->hosts)
        map->all.items[host->index].firm_now = node_map_devices_in(map, &host->used);
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->terms->yields || (*job)->presence == LEAVING)
            LIST_EACH(pod, &(*job)->pods)
                if ((*pod)->host && pod_is_live(*pod))
                    map->all.items[(*pod)->host->index].firm_now -=
                        node_map_devices_in(map, &(*pod)->requests);
    node_map_reset(map);
}

static quantity_milli *idle_of(const struct outlook *outlook, const struct tenant *tenant,
                               size_t fr)
{
    return &outlook->idle[tenant->quota.index * outlook->cohort->flavor_resources.count + fr];
}

static void use_quota(const struct outlook *outlook, const struct job *job)
{
    if (!job->terms->yields && job->tenant->queue)
        LIST_EACH(amount, job_amounts(job))
            *idle_of(outlook, job->tenant, amount->fr) -= amount->quantity;
}

static void find_idle_quota(struct outlook *outlook)
{
    const struct cohort *cohort = outlook->cohort;

    outlook->idle = ARENA_NEW(cohort->arena, quantity_milli,
                              cohort->quota_nodes.count * cohort->flavor_resources.count);
    LIST_EACH(tenant, &cohort->tenants)
        for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
            *idle_of(outlook, tenant, fr) = tenant->quota.shares[fr].owned;
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->state == JOB_ADMITTED)
            use_quota(outlook, *job);
}

static const struct fleet_node_index *nodes_of(const struct cohort *cohort, size_t fr)
{
    const struct flavor_resource *named = &cohort->flavor_resources.items[fr];

    return fleet_node_index(cohort->fleet, named->flavor, named->resource);
}

/* How many nodes or domains of this size the owners with a promise could ask for whole. */
static quantity_milli asked_for(const struct outlook *outlook, size_t fr, quantity_milli size)
{
    quantity_milli count = 0;

    LIST_EACH(tenant, &outlook->cohort->tenants)
        if (tenant->horizon < TIME_NEVER)
            count += GREATER(*idle_of(outlook, tenant, fr), 0) / size;
    return count;
}

static bool has_a_node_to_spare(const struct outlook *outlook, size_t fr)
{
    const struct fleet_node_index *nodes = nodes_of(outlook->cohort, fr);
    quantity_milli whole = 0;

    LIST_EACH(offer, &nodes->offers) {
        const struct node_space *space = &outlook->map->all.items[offer->host->index];

        whole += space->node && !space->firm && offer->devices == nodes->largest;
    }
    return whole > asked_for(outlook, fr, nodes->largest);
}

/* The `fr` of a firm request's devices, or -1. */
static ptrdiff_t fr_of(const struct node_map *map, const struct job *job,
                       const struct pod_request *request)
{
    if (request->firm && request->device)
        LIST_EACH(amount, job_demand(job))
            if (text_equal(map->cohort->flavor_resources.items[amount->fr].resource,
                           map->resources.items[request->device]))
                return (ptrdiff_t)amount->fr;
    return -1;
}

static bool shares_a_node(const struct node_map *map, const struct job *job,
                          const struct pod_request *request)
{
    ptrdiff_t fr = fr_of(map, job, request);

    return fr >= 0 && request->needs[request->device] < nodes_of(map->cohort, (size_t)fr)->largest;
}

/* Kueue picks the domain, so only a claim that has none yet can be led to one. */
static bool picks_a_domain(const struct node_map *map, const struct claimant *claimant,
                           const struct pod_request *request)
{
    const struct job *job = claimant->job;

    return claimant->short_of_nodes && request->domains.count > 1 && job->class &&
           job->class->topology && fr_of(map, job, request) >= 0;
}

/* Work that is not steered lands where room is made for it, but only if there is no other. */
static bool could_join(const struct node_map *map, const struct claimant *claimant)
{
    if (!job_waits(claimant->job) || !claimant->job->fit->owned || claimant->job->fit->displaces ||
        !(claimant->steerable || claimant->short_of_nodes))
        return false;
    LIST_EACH(request, &claimant->requests)
        if (shares_a_node(map, claimant->job, request) || picks_a_domain(map, claimant, request))
            return true;
    return false;
}

static void keep_to_firm_domains(const struct outlook *outlook, struct pod_request *request,
                                 size_t fr)
{
    domain_list firm = {0};
    quantity_milli largest = 1;

    LIST_EACH(domain, &request->domains) {
        quantity_milli size = 0;
        bool has_firm = false;

        LIST_EACH(space, domain) {
            size += (*space)->devices;
            has_firm |= (*space)->firm > 0;
        }
        largest = GREATER(largest, size);
        if (has_firm)
            ARENA_ADD(outlook->cohort->arena, &firm, *domain);
    }
    if ((quantity_milli)(request->domains.count - firm.count) > asked_for(outlook, fr, largest))
        return;
    request->all_domains = request->domains;
    request->domains = firm;
}

bool together_binds(const struct claimant *claimant)
{
    LIST_EACH(request, &claimant->requests)
        if (request->joins || request->all_domains.count)
            return true;
    return false;
}

bool together_give_up(struct claimant *claimant)
{
    bool was_bound = together_binds(claimant), joined = false;

    LIST_EACH(request, &claimant->requests) {
        joined |= request->joins;
        request->joins = false;
    }
    LIST_EACH(request, &claimant->requests)
        if (!joined && request->all_domains.count) {
            request->domains = request->all_domains;
            request->all_domains.count = 0;
        }
    return was_bound;
}

static void weigh(const struct outlook *outlook, struct claimant *claimant)
{
    struct node_map *map = outlook->map;
    const struct job *job = claimant->job;

    if (job_waits(job))
        use_quota(outlook, job);
    if (could_join(map, claimant))
        LIST_EACH(request, &claimant->requests) {
            size_t fr = (size_t)fr_of(map, job, request);

            request->joins = shares_a_node(map, job, request) && !has_a_node_to_spare(outlook, fr);
            if (picks_a_domain(map, claimant, request))
                keep_to_firm_domains(outlook, request, fr);
        }
    while (!node_map_place_whole(map, &claimant->requests))
        if (!together_give_up(claimant))
            break;
}

bool together_weigh(struct claimants *claimants)
{
    struct outlook outlook = {claimants->map->cohort, claimants->map, NULL};
    const struct cohort *cohort = outlook.cohort;
    departure_list loans = {0};
    size_t gone = 0;
    bool any = false;

    LIST_EACH(claimant, &claimants->all)
        any |= could_join(outlook.map, claimant);
    if (!any || !cohort->steers || cohort->paused)
        return false;

    find_idle_quota(&outlook);
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->presence == LEAVING || may_recall(cohort, NULL, *job))
            ARENA_ADD(cohort->arena, &loans, {*job, (*job)->terms->gone_at});
    departures_sort(&loans);
    node_map_reset(outlook.map);
    any = false;
    LIST_EACH(claimant, &claimants->all) {
        gone = node_map_vacate_until(outlook.map, &loans, gone, claimant->ready_by);
        weigh(&outlook, claimant);
        any |= together_binds(claimant);
    }
    return any;
}

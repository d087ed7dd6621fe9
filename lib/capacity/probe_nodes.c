/* How many jobs the nodes hold.
 *
 * A job's pods are alike, so the count does not depend on where the scheduler puts each: a domain
 * holds the pods that its nodes hold one by one, and so many whole jobs. */
#include "capacity/probe.h"
#include "plan/decide/gate_checks.h"
#include "plan/nodes/pod_requests.h"
#include "plan/nodes/slow_domains.h"

static bool comes_first(const struct job *job)
{
    if (job->state == JOB_ADMITTED)
        return !job->placed_at && job->presence == STAYING && !job->victim;
    if (job->state == JOB_AT_GATE)
        return job_has_passed_gate(job);
    return probe_is_expected(job);
}

/* What has a place now takes it. The rest takes what its victims leave, so a node can be left with
 * less than nothing until they have. */
static void place_waiting(struct node_map *map, const job_list *jobs)
{
    const departure_list *departures = &map->cohort->selection->departures;
    LIST(pod_requests) later = {0};

    LIST_EACH(job, jobs) {
        pod_requests requests = pod_requests_of(map, *job);

        if (!node_map_place(map, &requests))
            ARENA_ADD(map->cohort->arena, &later, requests);
    }
    LIST_EACH(departure, departures)
        node_map_vacate(map, departure->job, +1);
    LIST_EACH(requests, &later)
        node_map_place(map, requests);
    LIST_EACH(departure, departures)
        node_map_vacate(map, departure->job, -1);
}

static domain_list fitting_nodes(const struct probe *probe, const domain_list *domains)
{
    struct arena *arena = probe->cohort->arena;
    domain_list kept = {0};

    LIST_EACH(domain, domains) {
        node_list *spaces = ARENA_ADD(arena, &kept, {0});

        LIST_EACH(space, domain)
            if (probe_advertised(probe, (*space)->node))
                ARENA_ADD(arena, spaces, *space);
    }
    return kept;
}

void probe_find_nodes(const struct cohort *cohort, struct probe *probes, size_t count)
{
    job_list jobs = {0};

    LIST_EACH(job, &cohort->need_attention)
        if (comes_first(*job))
            ARENA_ADD(cohort->arena, &jobs, *job);

    size_t waiting = jobs.count;
    for (size_t i = 0; i < count; i++)
        ARENA_ADD(cohort->arena, &jobs, &probes[i].job);

    struct node_map *map = node_map_new(cohort, &jobs, false);
    const struct node_interest *interests =
        node_contention_find(&cohort->claims->claimants, &cohort->selection->departures);
    place_waiting(map, &(job_list){jobs.items, waiting});
    for (struct probe *probe = probes; probe < probes + count; probe++) {
        pod_requests requests = pod_requests_of(map, &probe->job);

        probe->map = map;
        probe->interests = interests;
        probe->resource = (size_t)text_index(cohort->flavor_resources.items[probe->fr].resource,
                                             map->resources.items, map->resources.count);
        probe->aside = ARENA_NEW(cohort->arena, quantity_milli, map->all.count);
        if (!requests.count)
            continue;
        probe->anywhere = fitting_nodes(probe, &requests.items[0].domains);
        probe->together = fitting_nodes(probe, &requests.items[requests.count - 1].domains);
        probe->request = (struct pod_request){.needs = requests.items[0].needs, .count = INT32_MAX};
    }
}

void probe_set_aside(struct probe *probe)
{
    const struct cohort *cohort = probe->cohort;

    if (!probe->class->yields || !cohort->enforcing)
        return;
    memset(probe->aside, 0, probe->map->all.count * sizeof(*probe->aside));
    LIST_EACH(domain, &probe->anywhere)
        LIST_EACH(space, domain)
            probe->aside[node_index(probe->map, *space)] = (*space)->free[probe->resource];
    probe->spoils_domain = !domains_set_aside(cohort, &probe->job, probe->fr, probe->aside);
    LIST_EACH(domain, &probe->anywhere)
        LIST_EACH(space, domain) {
            quantity_milli *left = &probe->aside[node_index(probe->map, *space)];

            *left = (*space)->free[probe->resource] - *left;
        }
}

bool probe_overtakes(const struct probe *probe)
{
    if (!probe->interests || !probe->cohort->enforcing ||
        gate_waives(probe->cohort, REASON_OWNER_WAITING))
        return false;
    LIST_EACH(domain, &probe->request.domains)
        LIST_EACH(space, domain) {
            const struct claimant *first =
                probe->interests[node_index(probe->map, *space)].awaited_by;

            if (first && first->ready_by <= probe->terms->due &&
                node_holds(probe->map, (*space)->idle, &probe->request))
                return true;
        }
    return false;
}

void probe_take_shape(struct probe *probe, struct supply_shape shape)
{
    probe->shape = shape;
    probe->request.domains = shape.pods > 1 ? probe->together : probe->anywhere;
    if (probe->request.needs)
        probe->request.needs[probe->resource] = shape.units * QUANTITY_UNIT;
}

struct tally {
    int64_t jobs, pods;
    quantity_milli units;
};

static struct tally tally(const struct probe *probe, bool leaving_aside)
{

    quantity_milli each = probe->shape.units * QUANTITY_UNIT;
    struct tally total = {0};

    LIST_EACH(domain, &probe->request.domains) {
        int64_t pods = 0;

        LIST_EACH(space, domain) {
            quantity_milli aside = leaving_aside ? probe->aside[node_index(probe->map, *space)] : 0;
            quantity_milli units = GREATER((*space)->free[probe->resource] - aside, 0);
            int64_t held = node_holds(probe->map, (*space)->free, &probe->request);

            pods += aside ? (int64_t)LESSER(held, units / each) : held;
            total.units += units;
        }
        total.pods += pods;
        total.jobs += pods / probe->shape.pods;
    }
    return total;
}

int64_t probe_place(const struct probe *probe)
{
    return probe->spoils_domain ? 0 : tally(probe, true).jobs;
}

const char *probe_place_limit(const struct probe *probe, int64_t jobs)
{
    struct tally whole = tally(probe, false);
    quantity_milli pods = (quantity_milli)(jobs + 1) * probe->shape.pods;

    if (whole.jobs > jobs)
        return reason_name(REASON_NO_DOMAIN);
    if (whole.pods >= pods)
        return LIMIT_TOPOLOGY;
    return whole.units >= pods * probe->shape.units * QUANTITY_UNIT ? LIMIT_FRAGMENTED
                                                                    : reason_name(REASON_NO_NODES);
}

quantity_milli probe_advertised(const struct probe *probe, const struct fleet_node *node)
{
    const struct flavor_resource *fr = &probe->cohort->flavor_resources.items[probe->fr];

    if (!node || !fleet_labels_include(&node->labels, &probe->flavor->node_labels) ||
        (!probe->class->sharing && fleet_node_replicas(node, fr->resource) > 1))
        return 0;
    return fleet_requested(&node->allocatable, fr->resource);
}

static void count_check(quantity_milli *passed, struct fleet_verdict verdict, quantity_milli units)
{
    if (units && verdict.result >= CHECK_PASSED)
        *passed = GREATER(*passed, 0) + (verdict.result == CHECK_PASSED ? units : 0);
}

void probe_count_devices(const struct probe *probe, struct supply_row *row)
{
    row->validated = row->proven = SUPPLY_UNKNOWN;
    MAP_EACH(host, probe->cohort->fleet->hosts) {
        quantity_milli units = probe_advertised(probe, host->node);

        row->advertised += units;
        count_check(&row->validated, host->health.validator, units);
        count_check(&row->proven, host->health.canary, units);
    }
    LIST_EACH(domain, &probe->anywhere)
        LIST_EACH(space, domain)
            row->idle += GREATER((*space)->idle[probe->resource], 0);
}

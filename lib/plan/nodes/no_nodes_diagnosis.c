/* What it is that leaves a claim no nodes: it is tried again as if each cause were gone. */
#include "plan/nodes/claimants.h"
#include "plan/nodes/pod_requests.h"
#include "plan/snapshot/quota_tree.h"

/* Each has all that the one before it has. */
enum relief {
    CLEARED, /* of all that could or should leave for the claim */
    MENDED,  /* every node takes pods */
    EMPTIED, /* of all pods that have GPUs */
};

static void empty_nodes(struct node_map *map, pod_list *strays)
{
    struct fleet *fleet = map->cohort->fleet;

    strays->count = 0;
    MAP_EACH(object, fleet->objects[FLEET_POD]) {
        const struct fleet_pod *pod = (const struct fleet_pod *)object;

        if (!fleet_pod_has_devices(pod) || !pod->host || !pod_is_live(pod) ||
            fleet_is_canary(fleet, pod))
            continue;
        node_map_vacate_pod(map, pod, +1);
        if (!pod->group || !pod->group->has_work)
            ARENA_ADD(map->cohort->arena, strays, pod);
    }
}

/* The nodes as they would be with that relief. */
static struct node_map *imagine(const struct claimants *claimants, const struct job *claim,
                                enum relief relief)
{
    const struct cohort *cohort = claimants->map->cohort;
    struct node_map **known = &claimants->diagnosis->maps[relief][job_is_promised(claim)];

    if (*known) {
        node_map_reset(*known);
        return *known;
    }

    struct node_map *map = *known = node_map_new(cohort, &claimants->jobs, relief >= MENDED);
    if (relief == EMPTIED) {
        empty_nodes(map, &claimants->diagnosis->strays);
    } else {
        node_map_empty_for(map, claim);
        LIST_EACH(job, &cohort->need_attention)
            if ((*job)->presence == STUCK)
                node_map_vacate(map, *job, +1);
    }
    node_map_settle(map);
    return map;
}

static bool would_fit(struct node_map *map, const struct job *claim)
{
    pod_requests requests = pod_requests_of(map, claim);

    return node_map_place(map, &requests);
}

static bool would_fit_bare(struct node_map *map, const struct job *claim)
{
    map->bare = true;

    bool fits = would_fit(map, claim);
    map->bare = false;
    return fits;
}

static bool any_stuck(const struct cohort *cohort)
{
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->presence == STUCK)
            return true;
    return false;
}

static bool any_broken(const struct cohort *cohort)
{
    MAP_EACH(host, cohort->fleet->hosts)
        if (fleet_host_is_broken(host))
            return true;
    return false;
}

/* A broken node on which it would be placed, were that mended; or NULL. */
static const struct fleet_host *find_broken(const struct claimants *claimants,
                                            const struct job *claim)
{
    struct node_map *map = imagine(claimants, claim, MENDED);
    pod_requests requests = pod_requests_of(map, claim);

    if (!node_map_place(map, &requests))
        return NULL;
    LIST_EACH(request, &requests)
        LIST_EACH(domain, &request->domains)
            LIST_EACH(space, domain) {
                const struct fleet_host *host =
                    fleet_host(map->cohort->fleet, (*space)->node->object.name);

                if ((*space)->taken && fleet_host_is_broken(host))
                    return host;
            }
    return NULL;
}

static bool is_accounts_namespace(const struct cohort *cohort, const struct job *claim,
                                  const char *ns)
{
    MAP_EACH(object, cohort->fleet->objects[FLEET_LOCAL_QUEUE]) {
        const char *queue = ((const struct fleet_local_queue *)object)->cluster_queue;

        if (text_equal(object->ns, ns) &&
            tenants_share_account(tenant_find(cohort, queue), claim->tenant))
            return true;
    }
    return false;
}

static bool fits_without_own_strays(const struct claimants *claimants, const struct job *claim)
{
    imagine(claimants, claim, EMPTIED); /* which finds the strays */

    struct node_map *map = imagine(claimants, claim, CLEARED);
    bool any = false;
    LIST_EACH(pod, &claimants->diagnosis->strays)
        if (is_accounts_namespace(map->cohort, claim, (*pod)->object.ns)) {
            node_map_vacate_pod(map, *pod, +1);
            any = true;
        }
    return any && would_fit(map, claim);
}

/* More nodes might not help work that must be within one domain. */
static bool lacks_devices(const struct cohort *cohort, const struct job *claim)
{
    LIST_EACH(set, &claim->workload->pod_sets)
        if (set->required_level)
            return false;
    LIST_EACH(amount, job_amounts(claim))
        if (cohort->flavor_resources.items[amount->fr].missing)
            return true;
    return false;
}

static bool some_node_suits_each_pod(struct node_map *map, const struct job *claim)
{
    pod_requests requests = pod_requests_of(map, claim);

    LIST_EACH(request, &requests) {
        bool suits = false;

        LIST_EACH(domain, &request->domains)
            LIST_EACH(space, domain)
                suits |= node_holds(map, (*space)->idle, request) > 0;
        if (!suits)
            return false;
    }
    return true;
}

static bool names_nodes(const fleet_selector *selector)
{
    LIST_EACH(requirement, selector)
        if (text_equal(requirement->key, FLEET_HOSTNAME_KEY) ||
            text_equal(requirement->key, FLEET_NODE_NAME_KEY))
            return true;
    return false;
}

/* Or any broken node would earn a tenant credit for the asking. */
static bool picks_its_nodes(const struct job *claim)
{
    bool picks = false;

    LIST_EACH(set, &claim->workload->pod_sets) {
        picks |= names_nodes(&set->constraints.node_selector);
        LIST_EACH(term, &set->constraints.affinity)
            picks |= names_nodes(term);
    }
    return picks;
}

static struct why blame_host(const struct cohort *cohort, const struct job *claim,
                             const struct fleet_host *host)
{
    const char *state = !host->node->ready     ? "it is not ready"
                        : host->node->cordoned ? "it is cordoned"
                                               : "it offers fewer GPUs than it has";
    const char *trouble = fleet_host_failure(host) ?: host->health.network.reason ?: state;

    if (picks_its_nodes(claim))
        return why_blaming(REASON_NO_NODES, OWNER_TENANT,
                           SAY(cohort, "it asks by name for node %s, which cannot start it: %s",
                               host->name, trouble));
    return (struct why){
        REASON_NO_NODES, OWNER_NODE,
        SAY(cohort, "it needs node %s, which cannot start it: %s", host->name, trouble),
        .node = host->name};
}

/* Only work that some nodes could hold is known to be the provider's to place. */
static struct why blame_placement(const struct claimants *claimants, const struct job *claim)
{
    struct node_map *map = imagine(claimants, claim, EMPTIED);
    struct why why = why_of(REASON_NO_NODES);

    if (picks_its_nodes(claim))
        return why;
    node_map_vacate(map, claim, -1);
    if (would_fit(map, claim))
        why.cause = "NodesInUse";
    else if (lacks_devices(map->cohort, claim) && some_node_suits_each_pod(map, claim))
        why.cause = "NodesMissing";
    return why;
}

/* With which a tenant could keep its own pods waiting, and then be credited. */
static bool has_own_rules(const struct cohort *cohort, const struct job *claim)
{
    LIST_EACH(set, &claim->workload->pod_sets)
        if (set->rules)
            return true;
    LIST_EACH(pod, &cohort->fleet->repelling)
        if (text_equal((*pod)->object.ns, claim->workload->object.ns))
            return true;
    return false;
}

struct why no_nodes_diagnose(const struct claimants *claimants, const struct job *claim)
{
    const struct cohort *cohort = claimants->map->cohort;

    LIST_EACH(set, &claim->workload->pod_sets)
        if (set->constraints.too_large)
            return why_blaming(REASON_NO_NODES, OWNER_TENANT,
                               SAY(cohort,
                                   "its node affinity and tolerations are past the limit of %d "
                                   "rules or %d values, so no nodes are cleared for it",
                                   FLEET_MOST_RULES, FLEET_MOST_VALUES));

    const struct fleet_host *host = any_broken(cohort) ? find_broken(claimants, claim) : NULL;
    if (any_stuck(cohort) && would_fit(imagine(claimants, claim, CLEARED), claim))
        return why_blaming(REASON_NO_NODES, OWNER_RECLAIM,
                           "pods that were evicted to make room have not left");
    if (fits_without_own_strays(claimants, claim))
        return why_blaming(
            REASON_NO_NODES, OWNER_TENANT,
            "its own account's pods, which are in no queue, have the GPUs that it needs");
    if (host)
        return blame_host(cohort, claim, host);
    if (would_fit_bare(imagine(claimants, claim, CLEARED), claim) &&
        !would_fit(imagine(claimants, claim, CLEARED), claim))
        return why_blaming(REASON_NO_NODES,
                           has_own_rules(cohort, claim) ? OWNER_TENANT : OWNER_PLACEMENT,
                           "nodes could hold its pods, but for its volumes, its host ports, or "
                           "affinity and spread between pods");
    return blame_placement(claimants, claim);
}

/* What it is that leaves a claim no nodes: it is tried again as if each cause were gone. */
#include "plan/accounts.h"
#include "plan/jobs.h"
#include "plan/pools.h"
#include "plan/rooms.h"
#include "plan/waiting.h"

/* Each has all that the one before it has. */
enum relief {
    CLEARED, /* of all that could or should leave for the claim */
    MENDED,  /* every node takes pods */
    EMPTIED, /* of all pods that have GPUs */
};

static void vacate_pod(const struct rooms *rooms, const struct fleet_pod *pod)
{
    const struct room *room = &rooms->all.items[pod->host->index];

    if (room->node)
        room_count_pod(rooms, room->free, pod, +1);
}

static void empty_rooms(struct cohort *cohort)
{
    rooms_reset(cohort->rooms);
    MAP_EACH(object, cohort->fleet->objects[FLEET_POD]) {
        const struct fleet_pod *pod = (const struct fleet_pod *)object;

        if (!pod->gpus || !pod->host || !pod_is_live(pod) || fleet_is_canary(cohort->fleet, pod))
            continue;
        vacate_pod(cohort->rooms, pod);
        if (!pod->group || !pod->group->has_work)
            ARENA_ADD(cohort->arena, &cohort->rooms->strays, pod);
    }
}

static void clear_rooms(struct cohort *cohort, const struct job *claim, enum relief relief)
{
    struct rooms *rooms = cohort->rooms;

    rooms_measure(cohort);
    if (relief == EMPTIED) {
        empty_rooms(cohort);
    } else {
        rooms_empty(cohort, claim);
        LIST_EACH(job, &cohort->notable)
            if ((*job)->presence == STUCK)
                rooms_vacate(rooms, *job, +1);
    }
    LIST_EACH(room, &rooms->all)
        if (room->node)
            memcpy(room->idle, room->free, rooms->resources.count * sizeof(*room->idle));
}

/* The cohort as it would be with that relief. */
static struct cohort imagine(const struct cohort *real, const struct job *claim, enum relief relief)
{
    struct rooms **known = &real->rooms->imagined[relief][claim->due < TIME_NEVER];
    struct cohort cohort = *real;

    cohort.rooms = *known ?: ARENA_NEW(cohort.arena, struct rooms, 1);
    if (!*known) {
        *known = cohort.rooms;
        *cohort.rooms =
            (struct rooms){.resources = real->rooms->resources, .mended = relief >= MENDED};
        clear_rooms(&cohort, claim, relief);
    }
    rooms_reset(cohort.rooms);
    return cohort;
}

static bool would_fit(struct cohort *cohort, struct claimant *claimant)
{
    asks_gather(cohort, claimant);
    return rooms_place(cohort->rooms, claimant);
}

/* One of the nodes that it was just placed on, or NULL. */
static const struct fleet_host *broken_host(const struct cohort *cohort,
                                            const struct claimant *claimant)
{
    LIST_EACH(ask, &claimant->asks)
        LIST_EACH(domain, &ask->domains)
            LIST_EACH(room, domain) {
                const struct fleet_host *host =
                    fleet_host(cohort->fleet, (*room)->node->object.name);

                if ((*room)->taken && fleet_host_is_broken(host))
                    return host;
            }
    return NULL;
}

static bool any_stuck(const struct cohort *cohort)
{
    LIST_EACH(job, &cohort->notable)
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

static const struct fleet_host *find_broken(struct cohort *cohort, struct job *claim)
{
    struct cohort mended = imagine(cohort, claim, MENDED);
    struct claimant claimant = {.job = claim};

    return would_fit(&mended, &claimant) ? broken_host(&mended, &claimant) : NULL;
}

static bool fits_without_stuck(struct cohort *cohort, struct job *claim)
{
    struct cohort freed = imagine(cohort, claim, CLEARED);

    return would_fit(&freed, &(struct claimant){.job = claim});
}

static bool is_accounts_namespace(struct cohort *cohort, const struct job *claim, const char *ns)
{
    MAP_EACH(object, cohort->fleet->objects[FLEET_LOCAL_QUEUE]) {
        const char *queue = ((const struct fleet_local_queue *)object)->cluster_queue;

        if (text_equal(object->ns, ns) &&
            accounts_are_one(pools_tenant(cohort, queue), claim->tenant))
            return true;
    }
    return false;
}

static bool fits_without_own_strays(struct cohort *cohort, struct job *claim)
{
    const struct rooms *emptied = imagine(cohort, claim, EMPTIED).rooms;
    struct cohort freed = imagine(cohort, claim, CLEARED);
    bool any = false;

    LIST_EACH(pod, &emptied->strays)
        if (is_accounts_namespace(cohort, claim, (*pod)->object.ns)) {
            vacate_pod(freed.rooms, *pod);
            any = true;
        }
    return any && would_fit(&freed, &(struct claimant){.job = claim});
}

/* More nodes might not help work that must be within one domain. */
static bool lacks_devices(const struct cohort *cohort, const struct job *claim)
{
    LIST_EACH(set, &claim->workload->pod_sets)
        if (set->required_level)
            return false;
    LIST_EACH(amount, job_amounts(claim))
        if (cohort->slots.items[amount->slot].missing)
            return true;
    return false;
}

static bool some_node_suits_each_pod(const struct rooms *rooms, const struct claimant *claimant)
{
    LIST_EACH(ask, &claimant->asks) {
        bool suits = false;

        LIST_EACH(domain, &ask->domains)
            LIST_EACH(room, domain)
                suits |= room_holds(rooms, (*room)->idle, ask) > 0;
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

static struct wait blame_host(struct cohort *cohort, const struct job *claim,
                              const struct fleet_host *host)
{
    const char *state = !host->node->ready     ? "it is not ready"
                        : host->node->cordoned ? "it is cordoned"
                                               : "it offers fewer GPUs than it has";
    const char *trouble = fleet_host_failure(host) ?: host->health.network.reason ?: state;

    if (picks_its_nodes(claim))
        return (struct wait){REASON_NO_NODES,
                             SAY(cohort, "it asks by name for node %s, which cannot start it: %s",
                                 host->name, trouble),
                             .owner = OWNER_TENANT};
    return (struct wait){
        REASON_NO_NODES,
        SAY(cohort, "it needs node %s, which cannot start it: %s", host->name, trouble),
        .owner = OWNER_NODE, .node = host->name};
}

/* Only work that some nodes could hold is known to be the provider's to place. */
static struct wait blame_placement(struct cohort *cohort, struct job *claim)
{
    struct cohort emptied = imagine(cohort, claim, EMPTIED);
    struct claimant claimant = {.job = claim};
    struct wait wait = {REASON_NO_NODES,
                        "no nodes could hold its pods, even with all loans recalled",
                        .owner = OWNER_PLACEMENT};

    if (picks_its_nodes(claim))
        return wait;
    rooms_vacate(emptied.rooms, claim, -1);
    if (would_fit(&emptied, &claimant))
        wait.cause = "NodesInUse";
    else if (lacks_devices(cohort, claim) && some_node_suits_each_pod(emptied.rooms, &claimant))
        wait.cause = "NodesMissing";
    return wait;
}

struct wait causes_of_no_nodes(struct cohort *cohort, struct job *claim)
{
    LIST_EACH(set, &claim->workload->pod_sets)
        if (set->constraints.too_large)
            return (struct wait){REASON_NO_NODES,
                                 SAY(cohort,
                                     "its node affinity and tolerations are past the limit of %d "
                                     "rules or %d values, so no nodes are cleared for it",
                                     FLEET_MOST_RULES, FLEET_MOST_VALUES),
                                 .owner = OWNER_TENANT};

    const struct fleet_host *host = any_broken(cohort) ? find_broken(cohort, claim) : NULL;
    if (any_stuck(cohort) && fits_without_stuck(cohort, claim))
        return (struct wait){REASON_NO_NODES, "pods that were evicted to make room have not left",
                             .owner = OWNER_RECLAIM};
    if (fits_without_own_strays(cohort, claim))
        return (struct wait){REASON_NO_NODES,
                             "its own account's pods, which are in no queue, have the GPUs that it "
                             "needs",
                             .owner = OWNER_TENANT};
    return host ? blame_host(cohort, claim, host) : blame_placement(cohort, claim);
}

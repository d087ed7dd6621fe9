/* Which pods a claim still needs placed, and the nodes that each may use. */
#include "fleet/names.h"
#include "plan/jobs.h"
#include "plan/pools.h"
#include "plan/rooms.h"

struct search {
    struct cohort *cohort;
    const struct fleet_pod_set *set;
    LIST(const struct fleet_flavor *) flavors;
    const struct fleet_flavor *main; /* that of its devices */
};

static const struct fleet_topology *topology_of(const struct cohort *cohort,
                                                const struct fleet_flavor *flavor)
{
    return fleet_find(cohort->fleet, FLEET_TOPOLOGY, NULL, flavor->topology);
}

const char *rooms_domain_of(struct cohort *cohort, const struct fleet_node *node,
                            const struct fleet_flavor *flavor, const char *level)
{
    const struct fleet_topology *topology = topology_of(cohort, flavor);
    const char *name = "";

    if (!topology || text_index(level, topology->levels.items, topology->levels.count) < 0)
        return fleet_label_value(&node->labels, level);
    LIST_EACH(key, &topology->levels) {
        const char *value = fleet_label_value(&node->labels, *key);

        if (!value)
            return NULL;
        name = *name ? SAY(cohort, "%s/%s", name, value) : value;
        if (text_equal(*key, level))
            break;
    }
    return name;
}

static bool tolerates(const struct search *search, const struct fleet_node *node)
{
    static const char *const faults[] = {FLEET_TAINT, "node.kubernetes.io/not-ready",
                                         "node.kubernetes.io/unreachable",
                                         "node.kubernetes.io/unschedulable"};

    LIST_EACH(taint, &node->taints)
        if (!(search->cohort->rooms->mended &&
              text_index(taint->key, faults, COUNT_OF(faults)) >= 0) &&
            !fleet_tolerates(&search->set->constraints.tolerations, &search->main->tolerations,
                             &(fleet_taints){taint, 1}))
            return false;
    return true;
}

static bool may_use(const struct search *search, const struct fleet_node *node)
{
    const struct fleet_constraints *constraints = &search->set->constraints;
    const struct fleet_topology *topology = topology_of(search->cohort, search->main);

    LIST_EACH(flavor, &search->flavors)
        if (!fleet_labels_include(&node->labels, &(*flavor)->node_labels))
            return false;
    for (size_t i = 0; topology && i < topology->levels.count; i++)
        if (!fleet_label_value(&node->labels, topology->levels.items[i]))
            return false;
    return fleet_allows(constraints, &node->labels, NULL) && tolerates(search, node);
}

struct member {
    const char *domain;
    struct room *room;
};

static int compare_members(const void *first, const void *second)
{
    const struct member *a = first, *b = second;

    return strcmp(a->domain, b->domain)
               ?: strcmp(a->room->node->object.name, b->room->node->object.name);
}

static domain_list scout(const struct search *search, const char *level)
{
    struct cohort *cohort = search->cohort;
    LIST(struct member) members = {0};
    domain_list domains = {0};

    LIST_EACH(room, &cohort->rooms->all) {
        if (!room->node || !may_use(search, room->node) ||
            (level && room->cut_off && search->set->count > 1 && !cohort->rooms->mended))
            continue;
        const char *domain = level ? rooms_domain_of(cohort, room->node, search->main, level) : "";
        if (domain)
            ARENA_ADD(cohort->arena, &members, {domain, room});
    }
    LIST_SORT(&members, compare_members);
    LIST_EACH(member, &members) {
        if (member == members.items || !text_equal(member->domain, member[-1].domain))
            ARENA_ADD(cohort->arena, &domains, {0});
        ARENA_ADD(cohort->arena, &domains.items[domains.count - 1], member->room);
    }
    return domains;
}

static bool domains_equal(const domain_list *a, const domain_list *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (a->items[i].count != b->items[i].count ||
            memcmp(a->items[i].items, b->items[i].items,
                   a->items[i].count * sizeof(struct room *)) != 0)
            return false;
    return a->count == b->count;
}

/* Equal lists become one, so that asks for the same nodes can be told by a pointer. */
static domain_list share(struct cohort *cohort, domain_list domains)
{
    LIST_EACH(known, &cohort->rooms->layouts)
        if (domains_equal(known, &domains))
            return *known;
    return *ARENA_ADD(cohort->arena, &cohort->rooms->layouts, domains);
}

/* Most pods are alike in this, and there may be thousands of claims. */
static domain_list scout_once(const struct search *search, const char *level)
{
    const struct fleet_constraints *constraints = &search->set->constraints;
    struct rooms *rooms = search->cohort->rooms;
    const char *flavor = search->main->object.name;

    if (search->flavors.count > 1 || constraints->node_selector.count ||
        constraints->affinity.count || constraints->tolerations.count || constraints->too_large ||
        (level && rooms->any_cut_off))
        return share(search->cohort, scout(search, level));
    LIST_EACH(known, &rooms->scouted)
        if (known->flavor == flavor && text_equal(known->level, level))
            return known->domains;
    return ARENA_ADD(search->cohort->arena, &rooms->scouted,
                     {flavor, level, share(search->cohort, scout(search, level))})
        ->domains;
}

static void add_flavor(struct search *search, const char *name)
{
    const struct fleet_flavor *flavor = fleet_find(search->cohort->fleet, FLEET_FLAVOR, NULL, name);

    if (!flavor)
        return;
    LIST_EACH(slot, &search->cohort->slots)
        if (slot->has_nodes && text_equal(slot->flavor, name))
            search->main = flavor;
    if (!search->flavors.count || *LIST_LAST(&search->flavors) != flavor)
        ARENA_ADD(search->cohort->arena, &search->flavors, flavor);
}

static int64_t placed_pods(const struct job *job, const struct fleet_pod_set *set,
                           const fleet_labels *within)
{
    int64_t count = 0;

    if (job->state != JOB_ADMITTED)
        return 0;
    LIST_EACH(each, &job->pods) {
        const struct fleet_pod *pod = *each;

        count += pod_is_live(pod) && !pod->object.deleted_by && pod->host && pod->host->node &&
                 (job->workload->pod_sets.count == 1 || text_equal(pod->pod_set, set->name)) &&
                 fleet_labels_include(&pod->host->node->labels, within);
    }
    return count;
}

/* The news that a pod has succeeded comes from the pod and from Kueue, in either order. */
static int64_t pods_to_place(const struct job *job, const struct fleet_pod_set *set)
{
    int64_t placed = placed_pods(job, set, &(fleet_labels){0}), succeeded = 0, waiting = 0;

    if (job->state == JOB_ADMITTED)
        LIST_EACH(each, &job->pods) {
            const struct fleet_pod *pod = *each;

            if (job->workload->pod_sets.count > 1 && !text_equal(pod->pod_set, set->name))
                continue;
            succeeded += pod->succeeded && !pod->interrupted &&
                         pod->placed_at > job->workload->admitted_at - REACTION_MS;
            waiting += pod_is_live(pod) && !pod->node && !pod->object.deleted_by;
        }

    int64_t wanted = GREATER(set->assigned, set->min_count) - placed;
    return GREATER(LESSER(wanted - succeeded, set->min_count - placed), LESSER(waiting, wanted));
}

static domain_list narrow(struct cohort *cohort, const domain_list *anywhere,
                          const fleet_labels *labels)
{
    domain_list result = {0};
    room_list *rooms = ARENA_ADD(cohort->arena, &result, {0});

    LIST_EACH(domain, anywhere)
        LIST_EACH(room, domain)
            if (fleet_labels_include(&(*room)->node->labels, labels))
                ARENA_ADD(cohort->arena, rooms, *room);
    return result;
}

static void add_asks(const struct search *search, struct claimant *claimant)
{
    struct cohort *cohort = search->cohort;
    const struct fleet_pod_set *set = search->set;
    const struct job *job = claimant->job;
    struct ask ask = {ARENA_NEW(cohort->arena, quantity_milli, cohort->rooms->resources.count), 0,
                      scout_once(search, set->domains.count ? NULL : set->required_level)};

    ask.needs[0] = QUANTITY_UNIT;
    for (size_t i = 1; i < cohort->rooms->resources.count; i++)
        ask.needs[i] = fleet_requested(&set->requests, cohort->rooms->resources.items[i]);

    LIST_EACH(domain, &set->domains) {
        int64_t count = domain->count - placed_pods(job, set, &domain->labels);

        if (count > 0)
            ARENA_ADD(cohort->arena, &claimant->asks,
                      {ask.needs, count, narrow(cohort, &ask.domains, &domain->labels)});
    }
    ask.count = pods_to_place(job, set);
    if (!set->domains.count && ask.count > 0)
        ARENA_ADD(cohort->arena, &claimant->asks, ask);
}

void asks_gather(struct cohort *cohort, struct claimant *claimant)
{
    const struct job *job = claimant->job;

    LIST_EACH(set, &job->workload->pod_sets) {
        struct search search = {.cohort = cohort, .set = set};

        if (job->state == JOB_ADMITTED || job->state == JOB_AT_GATE)
            LIST_EACH(amount, &set->usage)
                add_flavor(&search, amount->flavor);
        else
            LIST_EACH(choice, &job->flavors)
                if (&job->workload->pod_sets.items[choice->pod_set] == set)
                    add_flavor(&search, choice->flavor);
        if (search.main)
            add_asks(&search, claimant);
    }
}


#include "plan/nodes/pod_requests.h"

#include "base/hash.h"
#include "fleet/names.h"
#include "fleet/shapes.h"
#include "fleet/volumes.h"
#include "plan/snapshot/later_pods.h"
#include "plan/snapshot/requests.h"
#include "plan/snapshot/topology.h"

/* Each is placed on its own, and a tenant chooses how many there are. */
#define MOST_SLICES 256

struct search {
    const struct cohort *cohort;
    struct node_map *map;
    const struct job *job;
    const struct fleet_pod_set *set;
    LIST(const struct fleet_flavor *) flavors;
    const struct fleet_flavor *main; /* that of its devices */
    const bool *wrong_hosts;         /* see fleet/shapes.h */
};

static bool tolerates(const struct search *search, const struct fleet_node *node)
{
    static const char *const faults[] = {FLEET_TAINT, "node.kubernetes.io/not-ready",
                                         "node.kubernetes.io/unreachable",
                                         "node.kubernetes.io/unschedulable"};

    LIST_EACH(taint, &node->taints)
        if (!(search->map->mended && text_index(taint->key, faults, COUNT_OF(faults)) >= 0) &&
            !fleet_tolerates(&search->set->constraints.tolerations, &search->main->tolerations,
                             &(fleet_taints){taint, 1}))
            return false;
    return true;
}

/* Kueue adds its flavors' labels to a pod's node selector. */
static bool selects(const struct search *search, const struct fleet_node *node)
{
    LIST_EACH(flavor, &search->flavors)
        if (!fleet_labels_include(&node->labels, &(*flavor)->node_labels))
            return false;
    return fleet_allows(&search->set->constraints, &node->labels, NULL);
}

static bool is_in_spread(const void *search, const struct fleet_node *node,
                         const struct fleet_spread *spread)
{
    return (!spread->honours_affinity || selects(search, node)) &&
           (!spread->honours_taints || tolerates(search, node));
}

/* A node that is to be drained is lent only to work that can leave by then. */
static bool is_closed(const struct search *search, const struct fleet_node *node)
{
    const struct job *job = search->job;

    return node->drain.at && job->terms && job->terms->yields &&
           !requests_leave_time(search->cohort, job, node);
}

/* Of those that it could otherwise use; 0 if there are none. */
static uint64_t hash_closed(const struct search *search)
{
    uint64_t hash = 0;

    LIST_EACH(node, &search->cohort->fleet->planned_drains)
        if (is_closed(search, *node) && selects(search, *node) && tolerates(search, *node))
            hash = hash_text(hash ?: HASH_START, (*node)->object.name);
    return hash;
}

static bool may_use(const struct search *search, const struct fleet_node *node)
{
    const struct fleet_topology *topology = topology_of(search->cohort, search->main);

    for (size_t i = 0; topology && i < topology->levels.count; i++)
        if (!fleet_label_value(&node->labels, topology->levels.items[i]))
            return false;
    return selects(search, node) && tolerates(search, node) && !is_closed(search, node);
}

struct member {
    const char *domain;
    struct node_space *space;
};

static int compare_members(const void *first, const void *second)
{
    const struct member *a = first, *b = second;

    return strcmp(a->domain, b->domain)
               ?: strcmp(a->space->node->object.name, b->space->node->object.name);
}

typedef LIST(struct member) member_list;

static void add_domains(struct arena *arena, member_list members, domain_list *domains)
{
    LIST_SORT(&members, compare_members);
    LIST_EACH(member, &members) {
        if (member == members.items || !text_equal(member->domain, member[-1].domain))
            ARENA_ADD(arena, domains, {0});
        ARENA_ADD(arena, &domains->items[domains->count - 1], member->space);
    }
}

static domain_list find_domains(const struct search *search, const char *level)
{
    const struct cohort *cohort = search->cohort;
    member_list members = {0};
    domain_list domains = {0};

    LIST_EACH(space, &search->map->all) {
        if (!space->node || !may_use(search, space->node) ||
            (search->wrong_hosts && search->wrong_hosts[node_index(search->map, space)]) ||
            (level && space->cut_off && search->set->count > 1 && !search->map->mended))
            continue;
        const char *domain =
            level ? topology_domain_of(cohort, space->node, search->main, level) : "";
        if (domain)
            ARENA_ADD(cohort->arena, &members, {domain, space});
    }
    add_domains(cohort->arena, members, &domains);
    return domains;
}

static bool domains_equal(const domain_list *a, const domain_list *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->items[i].count != b->items[i].count ||
            memcmp(a->items[i].items, b->items[i].items,
                   a->items[i].count * sizeof(struct node_space *)) != 0)
            return false;
    return a->count == b->count;
}

/* Equal lists become one, so that requests for the same nodes can be told by a pointer. */
static domain_list share(const struct search *search, domain_list domains)
{
    LIST_EACH(known, &search->map->layouts)
        if (domains_equal(known, &domains))
            return *known;
    return *ARENA_ADD(search->cohort->arena, &search->map->layouts, domains);
}

/* Most pods are alike in this, and there may be thousands of claims, or of loans that are held. */
static domain_list find_domains_once(const struct search *search, const char *level)
{
    uint64_t closed = hash_closed(search);
    const struct fleet_constraints *constraints = &search->set->constraints;
    struct node_map *map = search->map;
    bool is_choosy = constraints->node_selector.count || constraints->affinity.count ||
                     constraints->tolerations.count || constraints->too_large ||
                     search->wrong_hosts;
    const struct fleet_shape *shape = is_choosy ? search->set->shape : NULL;
    uint64_t flavors = hash_text(HASH_START, search->main->object.name);

    if ((is_choosy && !shape) || (level && map->any_cut_off))
        return share(search, find_domains(search, level));
    LIST_EACH(flavor, &search->flavors)
        flavors = hash_text(flavors, (*flavor)->object.name);
    LIST_EACH(known, &map->known_domains)
        if (known->shape == shape && known->flavors == flavors && text_equal(known->level, level) &&
            known->closed == closed)
            return known->domains;
    return ARENA_ADD(search->cohort->arena, &map->known_domains,
                     {shape, flavors, level, closed, share(search, find_domains(search, level))})
        ->domains;
}

/* The nodes of `domains` that these claims' volumes reach, divided further by `label` if there is
 * one. */
static domain_list refine(const struct search *search, domain_list domains,
                          const receipt_texts *claims, const char *label)
{
    const struct cohort *cohort = search->cohort;
    fleet_reaches reaches = fleet_volume_reaches(cohort->fleet, cohort->arena,
                                                 search->job->workload->object.ns, claims);
    domain_list refined = {0};

    if (search->map->bare || (!reaches.count && !label))
        return domains;
    LIST_EACH(domain, &domains) {
        member_list members = {0};

        LIST_EACH(space, domain) {
            const char *value = label ? fleet_label_value(&(*space)->node->labels, label) : "";

            if (value && fleet_all_reach(&reaches, (*space)->node))
                ARENA_ADD(cohort->arena, &members, {value, *space});
        }
        add_domains(cohort->arena, members, &refined);
    }
    return share(search, refined);
}

static void add_flavor(struct search *search, const char *name)
{
    const struct fleet_flavor *flavor = fleet_find(search->cohort->fleet, FLEET_FLAVOR, NULL, name);

    if (!flavor)
        return;
    LIST_EACH(fr, &search->cohort->flavor_resources)
        if (fr->has_nodes && text_equal(fr->flavor, name))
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
                 pod_is_of_set(job, pod, set) &&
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

            if (!pod_is_of_set(job, pod, set))
                continue;
            succeeded += pod->succeeded && !pod->interrupted &&
                         pod->placed_at > job->workload->admitted_at - REACTION_MS;
            waiting += pod_awaits_node(pod);
        }

    int64_t wanted = GREATER(set->assigned, set->min_count) - placed;
    return GREATER(LESSER(wanted - succeeded, set->min_count - placed), LESSER(waiting, wanted));
}

static domain_list narrow(const struct cohort *cohort, const domain_list *anywhere,
                          const fleet_labels *labels)
{
    domain_list result = {0};
    node_list *spaces = ARENA_ADD(cohort->arena, &result, {0});

    LIST_EACH(domain, anywhere)
        LIST_EACH(space, domain)
            if (fleet_labels_include(&(*space)->node->labels, labels))
                ARENA_ADD(cohort->arena, spaces, *space);
    return result;
}

/* Pods that must share a host are placed as one. A wider layer becomes a request for each of its
 * slices, unless the whole set must be within one domain, since requests do not nest. */
static void add_in_layers(const struct search *search, struct pod_request request,
                          pod_requests *requests)
{
    const struct fleet_pod_set *set = search->set;
    const struct fleet_layer *widest = set->layers.items, *narrowest = LIST_LAST(&set->layers);
    int64_t pods = request.count, together = 1, slices = 1;

    if (narrowest && text_equal(narrowest->level, FLEET_HOSTNAME_KEY) &&
        pods % narrowest->size == 0)
        together = narrowest->size;
    if (widest && !set->required_level && !text_equal(widest->level, FLEET_HOSTNAME_KEY) &&
        pods % widest->size == 0 && widest->size % together == 0 &&
        pods / widest->size <= MOST_SLICES) {
        slices = pods / widest->size;
        request.domains =
            refine(search, find_domains_once(search, widest->level), &set->volume_claims, NULL);
    }
    for (size_t i = 0; i < search->map->resources.count; i++)
        request.needs[i] *= together;
    request.count = pods / together / slices;
    while (slices--)
        ARENA_ADD(search->cohort->arena, requests, request);
}

/* Pods can have volumes that their template does not name, as a StatefulSet's do. Each that is so
 * kept to some nodes gets a request of its own, out of `rest`. */
static void add_pods_with_volumes(const struct search *search, const struct job *job,
                                  struct pod_request *rest, pod_requests *requests)
{
    size_t most = requests->count + MOST_SLICES;

    LIST_EACH(pod, &job->pods) {
        struct pod_request own = *rest;

        if (rest->count <= 0 || requests->count >= most || !pod_awaits_node(*pod) ||
            !pod_is_of_set(job, *pod, search->set))
            continue;
        own.count = 1;
        own.domains = refine(search, rest->domains, &(*pod)->volume_claims, NULL);
        if (domains_equal(&own.domains, &rest->domains))
            continue;
        ARENA_ADD(search->cohort->arena, requests, own);
        rest->count--;
    }
}

/* Under Kueue's topology each pod is given its node, so there is nothing to spread it over. */
static void add_rules(const struct search *search, const struct job *job,
                      struct pod_request *request)
{
    const struct spread_scope scope = {is_in_spread, search};

    if (!search->map->neighbourhood || search->map->bare)
        return;
    request->pod = neighbour_of(job, search->set);
    request->rules = neighbour_rules_of(search->map->neighbourhood, job, search->set,
                                        search->main->topology ? NULL : &scope);
}

static void add_requests(const struct search *search, const struct job *job, pod_requests *requests)
{
    const struct cohort *cohort = search->cohort;
    const struct fleet_pod_set *set = search->set;
    struct pod_request request = {
        ARENA_NEW(cohort->arena, quantity_milli, search->map->resources.count), .count = 0,
        find_domains_once(search, set->domains.count ? NULL : set->required_level)};

    add_rules(search, job, &request);
    request.domains =
        refine(search, request.domains, &set->volume_claims, neighbour_rules_huddle(request.rules));
    request.needs[0] = QUANTITY_UNIT;
    for (size_t i = 1; i < search->map->resources.count; i++)
        request.needs[i] = fleet_requested(&set->requests, search->map->resources.items[i]);

    request.set = set;
    request.shut_out = hash_closed(search) != 0;
    request.firm = cohort->steers && job->terms && !job->terms->yields;
    LIST_EACH(device, &search->map->devices)
        if (!request.device && request.needs[*device])
            request.device = *device;

    /* Work that has started needs places only for the pods that it has asked for. */
    int64_t left = job->unplaced_since ? later_pods_count(cohort, job, set) : INT64_MAX;
    LIST_EACH(domain, &set->domains) {
        int64_t count = LESSER(domain->count - placed_pods(job, set, &domain->labels), left);

        if (count <= 0)
            continue;
        left -= count;

        struct pod_request *assigned = ARENA_ADD(cohort->arena, requests, request);
        assigned->count = count;
        assigned->domains = narrow(cohort, &request.domains, &domain->labels);
    }
    request.count = job->unplaced_since ? left : pods_to_place(job, set);
    if (!set->domains.count && !set->layers.count && request.domains.count == 1)
        add_pods_with_volumes(search, job, &request, requests);
    if (!set->domains.count && request.count > 0)
        add_in_layers(search, request, requests);
}

pod_requests pod_requests_of(struct node_map *map, const struct job *job)
{
    pod_requests requests = {0};

    LIST_EACH(set, &job->workload->pod_sets) {
        struct search search = {.cohort = map->cohort, .map = map, .job = job, .set = set};

        if (job->state == JOB_ADMITTED || job->state == JOB_AT_GATE)
            LIST_EACH(amount, &set->usage)
                add_flavor(&search, amount->flavor);
        else
            LIST_EACH(choice, &job->fit->demand.flavors)
                if (&job->workload->pod_sets.items[choice->pod_set] == set)
                    add_flavor(&search, choice->flavor);
        if (!search.main)
            continue;
        search.wrong_hosts = fleet_wrong_hosts(map->cohort->fleet, set);
        add_requests(&search, job, &requests);
    }
    return requests;
}

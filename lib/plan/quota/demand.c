#include "plan/quota/demand.h"

#include "fleet/shapes.h"
#include "plan/quota/class_fit.h"
#include "plan/snapshot/growth.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/topology.h"

/* The quotas of one flavor in one resource group, which are adjacent. */
struct offer {
    const struct fleet_quota *items;
    size_t count;
};

struct request {
    const struct cohort *cohort;
    const struct job *job;
    const quantity_milli *unfilled;
    struct demand *chosen; /* for the pod sets before this one */
    const struct fleet_pod_set *set;
    const fleet_requests *charge; /* of one of its pods */
    int64_t pods;
};

static struct offer offer_at(const fleet_quotas *quotas, size_t first)
{
    struct offer offer = {&quotas->items[first], 0};

    while (first + offer.count < quotas->count &&
           offer.items[offer.count].group == offer.items->group &&
           offer.items[offer.count].flavor_index == offer.items->flavor_index)
        offer.count++;
    return offer;
}

static quantity_milli wanted(const struct request *request, const char *resource)
{
    if (text_equal(resource, "pods"))
        return request->pods * QUANTITY_UNIT;
    return request->pods * fleet_requested(request->charge, resource);
}

static const struct fleet_flavor *flavor_of(const struct cohort *cohort,
                                            const struct fleet_quota *quota)
{
    return fleet_find(cohort->fleet, FLEET_FLAVOR, NULL, quota->flavor);
}

static bool kueue_has_weighed(const struct request *request, const char *flavor)
{
    const receipt_texts *weighed = &request->set->shape->flavors;

    if (request->job->start)
        LIST_EACH(amount, &request->job->start->quota.usage)
            if (text_equal(amount->flavor, flavor))
                return true;
    return text_index(flavor, weighed->items, weighed->count) >= 0;
}

/* Kueue 0.19 matches a pod to a flavor by that flavor's label keys, and 0.17 by those of its whole
 * group, which allows less. Where they differ, what Kueue has done with such pods decides. */
static bool labels_allow(const struct request *request, const struct fleet_flavor *flavor,
                         int group)
{
    const struct fleet_constraints *constraints = &request->set->constraints;
    fleet_labels keys = {0};

    if (!constraints->node_selector.count && !constraints->affinity.count)
        return true;
    if (kueue_has_weighed(request, flavor->object.name))
        return fleet_allows(constraints, &flavor->node_labels, &flavor->node_labels);
    LIST_EACH(quota, &request->job->tenant->queue->quotas) {
        const struct fleet_flavor *other = flavor_of(request->cohort, quota);

        if (other && quota->group == group && quota->resource_index == 0)
            LIST_EACH(label, &other->node_labels)
                ARENA_ADD(request->cohort->arena, &keys, *label);
    }
    return fleet_allows(constraints, &flavor->node_labels, &keys);
}

static bool has_levels(const struct fleet_topology *topology, const struct fleet_pod_set *set)
{
    const char *level = set->required_level ?: set->preferred_level;

    LIST_EACH(layer, &set->layers)
        if (text_index(layer->level, topology->levels.items, topology->levels.count) < 0)
            return false;
    return !level || text_index(level, topology->levels.items, topology->levels.count) >= 0;
}

/* Whether a container names one of these resources, as opposed to being charged for it. */
static bool names_any(const struct fleet_pod_set *set, struct offer offer)
{
    LIST_EACH(quota, &offer)
        if (fleet_requested(&set->shape->declared, quota->resource))
            return true;
    return false;
}

static bool topology_allows(const struct request *request, const struct fleet_flavor *flavor,
                            struct offer offer)
{
    const struct fleet_topology *topology = topology_of(request->cohort, flavor);

    if (request->set->wants_topology)
        return flavor->topology ? !topology || has_levels(topology, request->set)
                                : !names_any(request->set, offer);
    if (!flavor->topology)
        return true;

    /* A queue that has only flavors with a topology applies it unasked. */
    LIST_EACH(quota, &request->job->tenant->queue->quotas) {
        const struct fleet_flavor *other = flavor_of(request->cohort, quota);

        if (other && !other->topology)
            return false;
    }
    return true;
}

static bool is_eligible(const struct request *request, struct offer offer)
{
    const struct fleet_flavor *flavor = flavor_of(request->cohort, offer.items);

    return flavor && growth_may_use(request->job, request->set->name, offer.items->flavor) &&
           fleet_tolerates(&request->set->constraints.tolerations, &flavor->tolerations,
                           &flavor->taints) &&
           topology_allows(request, flavor, offer) &&
           labels_allow(request, flavor, offer.items->group);
}

/* The higher, the better; among equals the first wins. */
static int score(const struct request *request, struct offer offer, enum demand_rule rule)
{
    const struct tenant *tenant = request->job->tenant;
    bool allowed = true, owns_devices = true, owns_all = true, has_room = true, borrows = false;

    LIST_EACH(quota, &offer) {
        size_t fr = flavor_resource_find(request->cohort, quota->flavor, quota->resource);
        quantity_milli more = wanted(request, quota->resource);
        quantity_milli total = more + amounts_of(&request->chosen->amounts, fr);

        if (!more)
            continue;
        allowed &= class_allows(request->job->class, &request->cohort->flavor_resources.items[fr]);
        owns_all &= total <= request->unfilled[fr];
        owns_devices &= total <= request->unfilled[fr] || !decides_ownership(request->cohort, fr);
        has_room &= quota_has_room(request->cohort, tenant, fr, total);
        borrows |= *quota_used(request->cohort, &tenant->quota, fr) + total > quota->nominal;
    }
    if (rule != DEMAND_OFFERED)
        return 3 * allowed + owns_devices + owns_all;
    return has_room ? 1 + (tenant->queue->prefers_own_flavor && !borrows) : 0;
}

static bool is_wanted(const struct request *request, struct offer offer)
{
    LIST_EACH(quota, &offer)
        if (wanted(request, quota->resource))
            return true;
    return false;
}

static void accept(const struct request *request, struct offer offer)
{
    const struct cohort *cohort = request->cohort;
    const struct job *job = request->job;

    LIST_EACH(quota, &offer)
        amounts_add(cohort->arena, &request->chosen->amounts,
                    flavor_resource_find(cohort, quota->flavor, quota->resource),
                    wanted(request, quota->resource));
    ARENA_ADD(cohort->arena, &request->chosen->flavors,
              {(size_t)(request->set - job->workload->pod_sets.items), offer.items->flavor});
}

/* Chooses within the group that begins at `*next`, and moves that past it. */
static bool choose_in_group(const struct request *request, size_t *next, enum demand_rule rule)
{
    const fleet_quotas *quotas = &request->job->tenant->queue->quotas;
    struct offer offer = offer_at(quotas, *next), best = {0};
    bool needed = is_wanted(request, offer);
    int group = offer.items->group, best_score = -1;

    for (; *next < quotas->count && quotas->items[*next].group == group; *next += offer.count) {
        offer = offer_at(quotas, *next);
        int points = needed && is_eligible(request, offer) ? score(request, offer, rule) : -1;

        if (points > best_score) {
            best = offer;
            best_score = points;
        }
    }
    if (best.count)
        accept(request, best);
    return best.count || !needed;
}

static bool queue_covers(const struct fleet_queue *queue, const fleet_requests *charged)
{
    LIST_EACH(request, charged) {
        bool covered = false;

        LIST_EACH(quota, &queue->quotas)
            covered |= text_equal(quota->resource, request->resource);
        if (!covered)
            return false;
    }
    return true;
}

/* With `extra` of `spread` steps from each pod set's fewest pods to its most. */
static struct demand choose_all(struct request request, enum demand_rule rule, int64_t extra,
                                int64_t spread)
{
    const struct fleet_queue *queue = request.job->tenant->queue;
    struct demand demand = {0};

    request.chosen = &demand;
    LIST_EACH(set, &request.job->workload->pod_sets) {
        request.set = set;
        request.pods =
            set->min_count + (spread ? (set->count - set->min_count) * extra / spread : 0);
        request.charge = fleet_charge_of(set);
        demand.incomplete =
            !request.charge || (fleet_refuses_undeclared(request.cohort->fleet, set) &&
                                !queue_covers(queue, request.charge));
        for (size_t next = 0;
             !demand.incomplete && queue->quotas.items && next < queue->quotas.count;)
            demand.incomplete = !choose_in_group(&request, &next, rule);
        if (demand.incomplete)
            break;
    }
    return demand;
}

static int64_t optional_pods(const struct job *job)
{
    int64_t count = 0;

    LIST_EACH(set, &job->workload->pod_sets)
        count += set->count - set->min_count;
    return count;
}

/* Kueue does not try held work, so after a restart its receipt may be all that tells. */
static bool read_from_receipt(const struct cohort *cohort, const struct job *job,
                              struct demand *demand)
{
    bool unknown = false;

    LIST_EACH(set, &job->workload->pod_sets)
        unknown |= !fleet_charge_of(set);
    if (unknown && job->state == JOB_HELD && job->start)
        LIST_EACH(amount, &job->start->quota.usage)
            amounts_add(cohort->arena, &demand->amounts,
                        flavor_resource_find(cohort, amount->flavor, amount->resource),
                        amount->quantity);
    return demand->amounts.count;
}

struct demand demand_choose(const struct cohort *cohort, const struct job *job,
                            const quantity_milli *unfilled, enum demand_rule rule)
{
    const struct request request = {.cohort = cohort, .job = job, .unfilled = unfilled};
    int64_t spread = optional_pods(job), low = rule == DEMAND_MOST ? spread : 0,
            high = rule == DEMAND_OWNED ? 0 : spread;
    struct demand recorded = {0};

    if (read_from_receipt(cohort, job, &recorded))
        return recorded;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        struct demand demand = choose_all(request, rule, middle, spread);

        if (!demand.incomplete && quota_fits(cohort, job->tenant, &demand.amounts))
            low = middle;
        else
            high = middle - 1;
    }
    return choose_all(request, rule, low, spread);
}

bool demand_is_elastic(const struct job *job)
{
    return optional_pods(job) > 0;
}

bool demand_has_choice(const struct job *job)
{
    const struct fleet_queue *queue = job->tenant->queue;

    LIST_EACH(quota, &queue->quotas)
        if (quota->flavor_index > 0 && (!queue->insists_on_own_flavor || job->state == JOB_HELD))
            return true;
    return demand_is_elastic(job);
}

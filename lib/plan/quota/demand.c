#include "plan/quota/demand.h"

#include "plan/quota/class_fit.h"
#include "plan/snapshot/quota_tree.h"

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
    const struct fleet_pod_set *set = request->set;

    if (text_equal(resource, "pods"))
        return request->pods * QUANTITY_UNIT;
    return request->pods *
           fleet_requested(set->charged.count ? &set->charged : &set->requests, resource);
}

static const struct fleet_flavor *flavor_of(const struct cohort *cohort,
                                            const struct fleet_quota *quota)
{
    return fleet_find(cohort->fleet, FLEET_FLAVOR, NULL, quota->flavor);
}

/* Kueue matches a pod to a flavor by the labels that any flavor of the group has. */
static bool labels_allow(const struct request *request, const struct fleet_flavor *flavor,
                         int group)
{
    const struct fleet_constraints *constraints = &request->set->constraints;
    fleet_labels keys = {0};

    if (!constraints->node_selector.count && !constraints->affinity.count)
        return true;
    LIST_EACH(quota, &request->job->tenant->queue->quotas) {
        const struct fleet_flavor *other = flavor_of(request->cohort, quota);

        if (other && quota->group == group && quota->resource_index == 0)
            LIST_EACH(label, &other->node_labels)
                ARENA_ADD(request->cohort->arena, &keys, *label);
    }
    return fleet_allows(constraints, &flavor->node_labels, &keys);
}

static bool topology_allows(const struct request *request, const struct fleet_flavor *flavor)
{
    if (request->set->wants_topology || !flavor->topology)
        return request->set->wants_topology == (flavor->topology != NULL);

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

    return flavor &&
           fleet_tolerates(&request->set->constraints.tolerations, &flavor->tolerations,
                           &flavor->taints) &&
           topology_allows(request, flavor) && labels_allow(request, flavor, offer.items->group);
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
        demand.incomplete = !queue_covers(queue, &set->charged);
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

struct demand demand_choose(const struct cohort *cohort, const struct job *job,
                            const quantity_milli *unfilled, enum demand_rule rule)
{
    const struct request request = {.cohort = cohort, .job = job, .unfilled = unfilled};
    int64_t spread = optional_pods(job), low = rule == DEMAND_MOST ? spread : 0,
            high = rule == DEMAND_OWNED ? 0 : spread;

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
        if (quota->flavor_index > 0 && !queue->insists_on_own_flavor)
            return true;
    return demand_is_elastic(job);
}

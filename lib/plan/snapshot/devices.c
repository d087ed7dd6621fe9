/* How much quota has no usable device behind it: a node is lost or has failed, or pods that are not
 * this cohort's have taken it. */
#include "fleet/health.h"
#include "fleet/node_index.h"
#include "plan/snapshot/snapshot.h"
#include "plan/snapshot/topology.h"

/* For each `fr`. */
struct device_tally {
    quantity_milli *ours; /* by host, what the pods of work that is present hold of it; or NULL */
};

struct device_tally *devices_begin(const struct cohort *cohort)
{
    struct device_tally *tally = NEW_BY_FR(cohort, struct device_tally);
    size_t hosts = fleet_number_hosts(cohort->fleet);

    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        if (decides_ownership(cohort, fr))
            tally[fr].ours = ARENA_NEW(cohort->arena, quantity_milli, hosts);
    return tally;
}

void devices_count(const struct cohort *cohort, struct device_tally *tally, const struct job *job)
{
    if (job->presence != STAYING && job->presence != LEAVING && job->state != JOB_AT_GATE)
        return;
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        LIST_EACH(pod, &job->pods)
            if (tally[fr].ours && (*pod)->host)
                tally[fr].ours[(*pod)->host->index] +=
                    fleet_requested(&(*pod)->requests, cohort->flavor_resources.items[fr].resource);
}

static bool is_sold_in_slices(const struct policy *policy, const char *flavor)
{
    LIST_EACH(class, &policy->classes)
        if ((*class)->sharing && (*class)->flavors.count &&
            policy_class_lists_flavor(*class, flavor))
            return true;
    return false;
}

/* Work that runs there needs no other device, though nothing new can have its own. */
static quantity_milli in_use_on_cordoned(const struct cohort *cohort,
                                         const struct flavor_resource *fr,
                                         const quantity_milli *ours)
{
    quantity_milli total = 0;

    LIST_EACH(host, &fleet_node_index(cohort->fleet, fr->flavor, fr->resource)->cordoned)
        total += ours[(*host)->index];
    return total;
}

static bool kueue_picks_nodes(const struct cohort *cohort, const char *flavor_name)
{
    const struct fleet_flavor *flavor = fleet_find(cohort->fleet, FLEET_FLAVOR, NULL, flavor_name);
    const struct fleet_topology *topology = flavor ? topology_of(cohort, flavor) : NULL;

    return topology &&
           text_index(FLEET_HOSTNAME_KEY, topology->levels.items, topology->levels.count) >= 0;
}

static void measure(struct cohort *cohort, size_t index, const quantity_milli *ours)
{
    struct flavor_resource *fr = &cohort->flavor_resources.items[index];
    const struct fleet_node_index *nodes =
        fleet_node_index(cohort->fleet, fr->flavor, fr->resource);
    quantity_milli quota = 0, usable = 0;

    LIST_EACH(offer, &nodes->offers) {
        const struct fleet_host *host = offer->host;

        if (fleet_host_failure(host))
            continue;
        usable += offer->devices - fleet_requested(&host->used, fr->resource) + ours[host->index];
        fr->usable_nodes++;
    }
    fr->has_nodes = nodes->has_nodes;
    fr->replicas = nodes->replicas;
    fr->sliced = fr->replicas > 1 || text_ends_with(fr->resource, FLEET_SHARED_SUFFIX) ||
                 is_sold_in_slices(cohort->policy, fr->flavor);
    fr->wants_marks = cohort->steers && !kueue_picks_nodes(cohort, fr->flavor);
    fr->steered = fr->wants_marks && nodes->any_marked;
    if (!fr->has_nodes)
        return;
    fr->devices = GREATER(usable, 0) + in_use_on_cordoned(cohort, fr, ours);
    LIST_EACH(node, &cohort->quota_nodes)
        quota += (*node)->shares[index].nominal;
    fr->absent = GREATER(quota - nodes->capacity, 0);
    fr->missing = GREATER(quota - GREATER(usable, 0), 0);
}

void devices_measure(struct cohort *cohort, const struct device_tally *tally)
{
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        if (tally[fr].ours)
            measure(cohort, fr, tally[fr].ours);
}

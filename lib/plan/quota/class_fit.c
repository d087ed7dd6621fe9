#include "plan/quota/class_fit.h"

#include "plan/snapshot/topology.h"

#define REQUIRED_TOPOLOGY "kueue.x-k8s.io/podset-required-topology"

bool class_allows(const struct policy_class *class, const struct flavor_resource *fr)
{
    return !class || !fr->decides_ownership ||
           (policy_class_lists_flavor(class, fr->flavor) &&
            (class->sharing != POLICY_SHARING_NONE) == fr->sliced);
}

static struct why wrong_flavor(const struct cohort *cohort, const struct job *job,
                               const struct flavor_resource *fr)
{
    const struct policy_class *class = job->class;
    const char *others = "";

    LIST_EACH(other, &cohort->flavor_resources)
        if (job->tenant->quota.shares[other - cohort->flavor_resources.items].quota &&
            text_equal(other->resource, fr->resource) && class_allows(class, other))
            others = SAY(cohort, "%s%s%s", others, *others ? " or " : "", other->flavor);
    const char *conflict =
        !policy_class_lists_flavor(class, fr->flavor)
            ? SAY(cohort, "class %s may not use", class->name)
        : fr->sliced ? SAY(cohort, "is time-sliced, and class %s is for whole GPUs", class->name)
                     : SAY(cohort, "has whole GPUs, and class %s is for slices", class->name);
    return why_worded(
        REASON_WRONG_FLAVOR,
        SAY(cohort, "Kueue gives it flavor %s, which %s", fr->flavor, conflict),
        *others ? SAY(cohort, "submit it again with a nodeSelector for flavor %s", others) : NULL);
}

/* The flavor of a pod set's devices, or NULL if it has none. */
static const struct fleet_flavor *flavor_of(const struct cohort *cohort, const amounts *demand,
                                            const struct fleet_pod_set *set)
{
    LIST_EACH(amount, demand) {
        const struct flavor_resource *fr = &cohort->flavor_resources.items[amount->fr];

        if (fr->decides_ownership && fleet_requested(&set->requests, fr->resource))
            return fleet_find(cohort->fleet, FLEET_FLAVOR, NULL, fr->flavor);
    }
    return NULL;
}

static bool requires_level(const struct cohort *cohort, const struct fleet_pod_set *set,
                           const struct fleet_flavor *flavor, const char *level)
{
    const struct fleet_topology *topology = topology_of(cohort, flavor);
    int wanted = topology ? text_index(level, topology->levels.items, topology->levels.count) : -1;

    return text_equal(set->required_level, level) ||
           text_equal(set->required_level, FLEET_HOSTNAME_KEY) ||
           (wanted >= 0 && text_index(set->required_level, topology->levels.items,
                                      topology->levels.count) > wanted);
}

/* What keeps a pod set within one domain, or NULL. Sets that share one are in the same domain. */
static const char *tether_of(const struct cohort *cohort, const struct fleet_pod_set *set,
                             const struct fleet_flavor *flavor, const char *level)
{
    if (fleet_label_value(&flavor->node_labels, level))
        return SAY(cohort, "%s=%s", level, fleet_label_value(&flavor->node_labels, level));
    LIST_EACH(selected, &set->constraints.node_selector)
        if (text_equal(selected->key, level) || text_equal(selected->key, FLEET_HOSTNAME_KEY))
            return SAY(cohort, "%s=%s", selected->key, selected->values.items[0]);
    if (!requires_level(cohort, set, flavor, level))
        return NULL;
    return set->group ? SAY(cohort, "group %s", set->group) : SAY(cohort, "set %s", set->name);
}

/* Kueue names only the host, if that is the lowest level. */
static const struct fleet_node *node_in(const struct cohort *cohort, const fleet_labels *labels)
{
    const struct fleet_node *node =
        fleet_find(cohort->fleet, FLEET_NODE, NULL, fleet_label_value(labels, FLEET_HOSTNAME_KEY));

    if (node && fleet_labels_include(&node->labels, labels))
        return node;
    MAP_EACH(host, cohort->fleet->hosts)
        if (host->node && fleet_labels_include(&host->node->labels, labels))
            return host->node;
    return NULL;
}

/* `first` is the domain of the pod sets before it, if there were any. */
static bool was_given_one_domain(const struct cohort *cohort, const struct fleet_pod_set *set,
                                 const struct fleet_flavor *flavor, const char *level,
                                 const char **first)
{
    LIST_EACH(assigned, &set->domains) {
        const struct fleet_node *node = node_in(cohort, &assigned->labels);
        bool fixes_level = fleet_label_value(&assigned->labels, level) ||
                           fleet_label_value(&assigned->labels, FLEET_HOSTNAME_KEY);
        const char *domain =
            node && fixes_level ? topology_domain_of(cohort, node, flavor, level) : NULL;

        *first = *first ?: domain;
        if (!domain || !text_equal(domain, *first))
            return false;
    }
    return true;
}

static bool stays_within(const struct cohort *cohort, const struct job *job, const amounts *demand,
                         const char *level)
{
    const char *first = NULL, *first_tether = NULL;
    int64_t pods = 0;
    bool within = true;

    LIST_EACH(set, &job->workload->pod_sets) {
        const struct fleet_flavor *flavor = flavor_of(cohort, demand, set);

        if (!flavor)
            continue;
        pods += set->count;
        if (set->domains.count) {
            within &= was_given_one_domain(cohort, set, flavor, level, &first);
        } else {
            const char *tether = tether_of(cohort, set, flavor, level);

            first_tether = first_tether ?: tether;
            within &= tether && text_equal(tether, first_tether);
        }
    }
    return within || pods <= 1;
}

struct why class_fit_check(const struct cohort *cohort, const struct job *job,
                           const amounts *demand)
{
    const struct policy_class *class = job->class;

    LIST_EACH(amount, demand)
        if (!class_allows(class, &cohort->flavor_resources.items[amount->fr]))
            return wrong_flavor(cohort, job, &cohort->flavor_resources.items[amount->fr]);
    if (!class || !class->topology || stays_within(cohort, job, demand, class->topology))
        return (struct why){0};
    return why_worded(
        REASON_WRONG_TOPOLOGY,
        SAY(cohort, "class %s keeps a job within one %s, and nothing keeps these pods so",
            class->name, class->topology),
        SAY(cohort, "submit it again with " REQUIRED_TOPOLOGY ": %s on its pod template%s",
            class->topology,
            job->workload->pod_sets.count > 1 ? "s, and the same kueue.x-k8s.io/podset-group-name"
                                              : ""));
}

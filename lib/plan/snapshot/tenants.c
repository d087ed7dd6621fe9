/* Builds the tree that lends quota, with the tenants as its leaves. */
#include "base/prefetch.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/snapshot.h"

static void add_resources(struct cohort *cohort, const struct fleet_queue *queue)
{
    const policy_names *owned = cohort->policy ? &cohort->policy->resources : &(policy_names){0};

    LIST_EACH(quota, &queue->quotas) {
        if (flavor_resource_find(cohort, quota->flavor, quota->resource) != NO_FLAVOR_RESOURCE)
            continue;
        bool decides = text_index(quota->resource, (const char **)owned->items, owned->count) >= 0;
        ARENA_ADD(cohort->arena, &cohort->flavor_resources,
                  {.flavor = quota->flavor,
                   .resource = quota->resource,
                   .is_pooled = !decides && !strchr(quota->resource, '/'),
                   .decides_ownership = decides});
    }
}

static void add_node(struct cohort *cohort, struct quota_node *node, const char *name,
                     const struct fleet_queue *object, const struct quota_node *parent)
{
    struct quota_share *shares = NEW_BY_FR(cohort, struct quota_share);

    *node = (struct quota_node){name, parent, shares, cohort->quota_nodes.count};
    ARENA_ADD(cohort->arena, &cohort->quota_nodes, node);
    if (object)
        LIST_EACH(quota, &object->quotas)
            shares[flavor_resource_find(cohort, quota->flavor, quota->resource)] =
                (struct quota_share){
                    .quota = quota, .nominal = quota->nominal, .subtree = quota->nominal};
}

/* Cohorts are added before any tenant, so that a search by name finds only cohorts. */
static const struct quota_node *cohort_node(struct cohort *cohort, const char *name)
{
    if (!*cohort->scope->name)
        return cohort->root;
    LIST_EACH(node, &cohort->quota_nodes)
        if (text_equal((*node)->name, name))
            return *node;

    const struct fleet_queue *object = fleet_find(cohort->fleet, FLEET_COHORT, NULL, name);
    const struct quota_node *parent = cohort_node(cohort, object->parent);
    struct quota_node *node = ARENA_NEW(cohort->arena, struct quota_node, 1);
    add_node(cohort, node, name, object, parent);
    return node;
}

static void apply_limits(const struct quota_node *node, size_t fr)
{
    struct quota_share *share = (struct quota_share *)&node->shares[fr];
    const struct fleet_quota *quota = share->quota;

    share->ceiling = node->parent ? FLEET_NO_LIMIT : share->subtree;
    if (!node->parent)
        return;
    if (quota && quota->borrowing_limit != FLEET_NO_LIMIT)
        share->ceiling = share->subtree + quota->borrowing_limit;
    if (quota && quota->lending_limit != FLEET_NO_LIMIT)
        share->unshared = GREATER(share->subtree - quota->lending_limit, 0);
    ((struct quota_share *)node->parent->shares)[fr].subtree += share->subtree - share->unshared;
}

static void read_classes(const struct policy *policy, struct tenant *tenant)
{
    tenant->classes = policy_classes_for(policy, tenant->entry, &tenant->class_count);
    tenant->displaces = tenant->entry ? tenant->entry->displaces : policy->displaces;
    for (size_t i = 0; i < tenant->class_count; i++) {
        const struct policy_class *class = tenant->classes[i];

        /* The bound keeps the horizon 0 for claims that have really come. */
        if (class->promises)
            tenant->horizon = LESSER(tenant->horizon, GREATER(policy_horizon(class), 1));
    }
}

static void read_policy(struct cohort *cohort)
{
    LIST_EACH(entry, &cohort->policy->tenants) {
        struct tenant *tenant = (struct tenant *)tenant_find(cohort, entry->cluster_queue);

        if (tenant->queue)
            tenant->entry = entry;
    }
    LIST_EACH(tenant, &cohort->tenants)
        read_classes(cohort->policy, tenant);
}

/* Work in a queue without the check starts unasked, so no loan may count on its patience. */
static void hasten_ungated(struct cohort *cohort)
{
    cohort->shortest_horizon = TIME_NEVER;
    LIST_EACH(tenant, &cohort->tenants)
        cohort->shortest_horizon = LESSER(cohort->shortest_horizon, tenant->horizon);
    LIST_EACH(tenant, &cohort->tenants)
        if (cohort->enforcing && !tenant->queue->gated)
            tenant->horizon = cohort->shortest_horizon;
}

/* The root's quota is nobody's. */
static void find_owners(const struct cohort *cohort, size_t fr)
{
    LIST_EACH(node, &cohort->quota_nodes) {
        struct quota_share *share = (struct quota_share *)&(*node)->shares[fr];

        share->horizon = TIME_NEVER;
        if ((*node)->parent)
            share->owned = share->nominal +
                           LESSER(quota_borrowing_limit(share), (*node)->parent->shares[fr].owned);
    }
    LIST_EACH(tenant, &cohort->tenants) {
        struct quota_share *own = (struct quota_share *)&tenant->quota.shares[fr];

        own->owned = own->quota ? own->owned : 0;
        for (const struct quota_node *node = &tenant->quota; node->parent; node = node->parent) {
            struct quota_share *share = (struct quota_share *)&node->shares[fr];

            share->horizon = LESSER(share->horizon, tenant->horizon);
            if (!own->quota || !quota_borrowing_limit(share))
                break;
        }
    }
}

static void add_tenant(struct cohort *cohort, struct tenant *tenant,
                       const struct fleet_queue *queue, const struct quota_node *parent)
{
    add_node(cohort, &tenant->quota, queue ? queue->object.name : "", queue, parent);
    tenant->queue = queue;
    tenant->horizon = TIME_NEVER;
}

/* The queues of a large cohort have left the processor's cache since the last plan. */
PREFETCHER look_ahead(const struct fleet_scope *scope, size_t place)
{
    if (place + 8 < scope->queues.count) /* its arena begins with that, and has its first quota */
        prefetch(scope->queues.items[place + 8]->object.uid, 256);
}

void quota_tree_build(struct cohort *cohort)
{
    const struct fleet_scope *scope = cohort->scope;
    struct quota_node *root = ARENA_NEW(cohort->arena, struct quota_node, 1);
    const struct quota_node **parents =
        ARENA_NEW(cohort->arena, const struct quota_node *, scope->queues.count);

    LIST_EACH(queue, &scope->queues) {
        look_ahead(scope, (size_t)(queue - scope->queues.items));
        add_resources(cohort, *queue);
    }
    LIST_EACH(object, &scope->cohorts)
        add_resources(cohort, *object);

    cohort->root = root;
    add_node(cohort, root, scope->name, fleet_find(cohort->fleet, FLEET_COHORT, NULL, scope->name),
             NULL);
    LIST_EACH(object, &scope->cohorts)
        cohort_node(cohort, (*object)->object.name);
    for (size_t i = 0; i < scope->queues.count; i++)
        parents[i] = cohort_node(cohort, scope->queues.items[i]->parent);

    cohort->tenants.items = ARENA_NEW(cohort->arena, struct tenant, scope->queues.count);
    cohort->tenants.count = scope->queues.count;
    for (size_t i = 0; i < scope->queues.count; i++)
        add_tenant(cohort, &cohort->tenants.items[i], scope->queues.items[i], parents[i]);
    add_tenant(cohort, &cohort->stray, NULL, cohort->root);
    if (cohort->policy)
        read_policy(cohort);
    hasten_ungated(cohort);

    cohort->used = ARENA_NEW(cohort->arena, quantity_milli,
                             cohort->quota_nodes.count * cohort->flavor_resources.count);
    for (size_t i = cohort->quota_nodes.count; i-- > 0;)
        for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
            apply_limits(cohort->quota_nodes.items[i], fr);
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        find_owners(cohort, fr);
}

#include "fleet/bookings.h"

#include "base/compare.h"
#include "base/text.h"
#include "fleet/owned.h"

const struct fleet_quota *fleet_booked_quota(const struct fleet_scope *scope,
                                             const struct fleet_queue *queue,
                                             const struct policy_booking *booking,
                                             const struct policy_amount *amount)
{
    const struct fleet_quota *largest = NULL;
    quantity_milli most = -1;

    LIST_EACH(quota, &queue->quotas) {
        if (!text_equal(quota->resource, amount->resource) ||
            (booking->flavor && !text_equal(quota->flavor, booking->flavor)))
            continue;
        quantity_milli owned = fleet_quota_owned(scope, queue, quota);

        if (owned >= amount->quantity)
            return quota;
        largest = owned > most ? quota : largest;
        most = GREATER(most, owned);
    }
    return largest;
}

static bool has_quota_of(const struct fleet_queue *queue, const char *flavor, const char *resource)
{
    LIST_EACH(quota, &queue->quotas)
        if (flavor ? text_equal(quota->flavor, flavor) : text_equal(quota->resource, resource))
            return true;
    return false;
}

/* Other resources, such as CPU, may come from another flavor or be borrowed. */
static const char *amount_flaw(const struct fleet_scope *scope, const struct policy *policy,
                               const struct fleet_queue *queue,
                               const struct policy_booking *booking,
                               const struct policy_amount *amount, struct arena *arena)
{
    const struct fleet_quota *quota = fleet_booked_quota(scope, queue, booking, amount);
    quantity_milli owned = quota ? fleet_quota_owned(scope, queue, quota) : 0;

    if (!has_quota_of(queue, NULL, amount->resource))
        return arena_printf(arena, "its queue has no quota of %s; correct the resource's name",
                            amount->resource);
    if (text_index(amount->resource, policy->resources.items, policy->resources.count) < 0 ||
        (quota && owned >= amount->quantity))
        return NULL;
    return arena_printf(
        arena, "it is for %s %s, and its queue owns %s of %s%s; book less, or raise the quota",
        quantity_format(amount->quantity).text, amount->resource, quantity_format(owned).text,
        booking->flavor ? "flavor " : "any one flavor at most", booking->flavor ?: "");
}

const char *fleet_booking_flaw(const struct fleet_scope *scope, const struct policy *policy,
                               const struct fleet_queue *queue,
                               const struct policy_booking *booking, struct arena *arena)
{
    const char *flaw = NULL;

    if (!queue)
        return "the cohort has no such ClusterQueue; correct the tenant's name";
    if (booking->flavor && !has_quota_of(queue, booking->flavor, NULL))
        return arena_printf(arena, "its queue has no flavor %s; correct the flavor's name",
                            booking->flavor);
    LIST_EACH(amount, &booking->resources)
        flaw = flaw ?: amount_flaw(scope, policy, queue, booking, amount, arena);
    return flaw;
}

static int compare_name_with_queue(const void *name, const void *queue)
{
    return strcmp(name, (*(struct fleet_queue *const *)queue)->object.name);
}

static const struct fleet_queue *queue_named(const struct fleet_scope *scope, const char *name)
{
    struct fleet_queue *const *found = scope->queues.count
                                           ? bsearch(name, scope->queues.items, scope->queues.count,
                                                     sizeof(*found), compare_name_with_queue)
                                           : NULL;

    return found ? *found : NULL;
}

static int compare_bookings(const void *first, const void *second)
{
    const struct fleet_booking *a = first, *b = second;

    ORDER_BY(a->booking->at, b->booking->at);
    return strcmp(a->tenant->cluster_queue, b->tenant->cluster_queue)
               ?: strcmp(a->booking->name, b->booking->name);
}

fleet_bookings fleet_list_bookings(const struct fleet_scope *scope, const struct policy *policy,
                                   instant_ms now, struct arena *arena)
{
    fleet_bookings bookings = {0};

    LIST_EACH(tenant, &policy->tenants)
        LIST_EACH(booking, &tenant->bookings)
            if (now < booking->at + booking->wait)
                ARENA_ADD(
                    arena, &bookings,
                    {tenant, booking,
                     fleet_booking_flaw(scope, policy, queue_named(scope, tenant->cluster_queue),
                                        booking, arena)});
    LIST_SORT(&bookings, compare_bookings);
    return bookings;
}

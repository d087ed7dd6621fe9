#include "fleet/requests.h"

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"

void fleet_requests_add(struct arena *arena, fleet_requests *list, const char *resource,
                        quantity_milli quantity)
{
    LIST_EACH(request, list)
        if (text_equal(request->resource, resource)) {
            request->quantity = LESSER(request->quantity + quantity, QUANTITY_MAX);
            return;
        }
    if (quantity)
        ARENA_ADD(arena, list, {resource, LESSER(quantity, QUANTITY_MAX)});
}

void fleet_requests_raise(struct arena *arena, fleet_requests *list, const fleet_requests *least)
{
    LIST_EACH(request, least)
        fleet_requests_add(
            arena, list, request->resource,
            GREATER(request->quantity - fleet_requested(list, request->resource), 0));
}

bool fleet_requests_update(struct arena *arena, fleet_requests *list, const fleet_requests *fresh)
{
    bool same = list->count == fresh->count;
    fleet_requests copy = {0};

    LIST_EACH(request, fresh)
        same &= fleet_requested(list, request->resource) == request->quantity;
    if (same)
        return false;
    LIST_EACH(request, fresh)
        ARENA_ADD(arena, &copy, {arena_strdup(arena, request->resource), request->quantity});
    *list = copy;
    return true;
}

uint64_t fleet_requests_hash(uint64_t hash, const fleet_requests *list)
{
    LIST_EACH(request, list)
        hash = hash_number(hash_text(hash, request->resource), (uint64_t)request->quantity);
    return hash_text(hash, NULL);
}

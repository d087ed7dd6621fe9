/* Writes that take time, sent as lib/control sends them: one at a time for each object. */
#include "world.h"

#include "base/text.h"
#include "fleet/marks.h"
#include "plan/assume.h"
#include "receipt/schema.h"

struct world_flight {
    struct arena arena;
    struct plan_write write; /* a copy, which outlives its plan and the fleet */
    struct fleet_object object;
    struct plan_assumption assumption;
    instant_ms lands_at, answered_at;
    bool landed;
};

/* A job's Workload and its Job have one name, and so have a pod and its agent. */
static int kind_of(const struct plan_write *write)
{
    switch (write->action) {
    case PLAN_START_RECEIPT:
        return FLEET_START_RECEIPT;
    case PLAN_RECLAIM_RECEIPT:
        return FLEET_RECLAIM_RECEIPT;
    default:
        return write->object ? (int)write->object->kind : FLEET_KINDS;
    }
}

static void *copy_record(const struct receipt_schema *schema, const void *record,
                         struct arena *arena)
{
    void *copy = memcpy(ARENA_NEW(arena, max_align_t, schema->size / sizeof(max_align_t) + 1),
                        record, schema->size);

    receipt_adopt(schema, copy, arena);
    return copy;
}

static void copy_payload(struct plan_write *write, struct arena *arena)
{
    switch (write->action) {
    case PLAN_FENCE:
        ARENA_UNSHARE(arena, &write->limits);
        LIST_EACH(limit, &write->limits) {
            struct fleet_quota *quota = ARENA_NEW(arena, struct fleet_quota, 1);

            quota->flavor_index = limit->quota->flavor_index;
            quota->flavor = arena_strdup(arena, limit->quota->flavor);
            limit->quota = quota;
        }
        break;
    case PLAN_ANSWER:
        write->place = fleet_place_copy(arena, write->place);
        break;
    case PLAN_HOLD:
        write->hold.reason = arena_strdup(arena, write->hold.reason);
        write->hold.message = arena_strdup(arena, write->hold.message);
        write->hold.until = arena_strdup(arena, write->hold.until);
        break;
    case PLAN_TELL_POD:
    case PLAN_TELL_AGENT:
        write->notice.id = arena_strdup(arena, write->notice.id);
        break;
    case PLAN_START_RECEIPT:
        write->start = copy_record(&receipt_start_schema, write->start, arena);
        break;
    case PLAN_RECLAIM_RECEIPT:
        write->recall = copy_record(&receipt_reclaim_schema, write->recall, arena);
        break;
    case PLAN_PAUSE:
        write->pause_reason = arena_strdup(arena, write->pause_reason);
        break;
    case PLAN_HISTORY:
        write->history = world_copy_history(write->history, arena);
        break;
    case PLAN_END_REQUESTS:
        ARENA_UNSHARE(arena, &write->workload_uids);
        LIST_EACH(uid, &write->workload_uids)
            *uid = arena_strdup(arena, *uid);
        break;
    case PLAN_RECIPES:
    case PLAN_SAVERS:
        ARENA_UNSHARE(arena, &write->recipes);
        LIST_EACH(recipe, &write->recipes) {
            recipe->ns = arena_strdup(arena, recipe->ns);
            recipe->name = arena_strdup(arena, recipe->name);
        }
        break;
    default:
        break;
    }
}

void world_send(struct world *world, const struct plan_write *write)
{
    LIST_EACH(other, &world->flights)
        if (kind_of(&(*other)->write) == kind_of(write) &&
            text_equal((*other)->write.name, write->name))
            return;

    struct world_flight *flight = *LIST_ADD(&world->flights, mem_alloc(1, sizeof(*flight)));
    struct arena *arena = &flight->arena;
    duration_ms takes = world_random(world, (int)world->slowness / 3, (int)world->slowness);

    flight->write = *write;
    flight->write.name = arena_strdup(arena, write->name);
    flight->write.events = (plan_events){0};
    copy_payload(&flight->write, arena);
    if (write->object) {
        flight->object =
            (struct fleet_object){.kind = write->object->kind, .version = write->object->version};
        flight->write.object = &flight->object;
    }
    flight->assumption = plan_assumption_of(write, arena);
    flight->answered_at = world->now + takes;
    flight->lands_at = world_chance(world, 25) ? world->now : flight->answered_at;
    plan_assume(world->fleet, flight->assumption, true);
    world->busy = true;
}

static void end_flight(struct world_flight *flight)
{
    arena_clear(&flight->arena);
    free(flight);
}

void world_step_writes(struct world *world)
{
    size_t kept = 0;

    LIST_EACH(each, &world->flights) {
        struct world_flight *flight = *each;

        if (!flight->landed && world_reached(world, flight->lands_at)) {
            flight->landed = true;
            world_apply(world, &flight->write);
        }
        if (!world_reached(world, flight->answered_at)) {
            world->flights.items[kept++] = flight;
            continue;
        }
        world_publish_changes(world, 0); /* the answer to a write needs no watch */
        plan_assume(world->fleet, flight->assumption, false);
        fleet_scope(world->fleet, world->queues[0].name)->dirty = true;
        end_flight(flight);
    }
    world->flights.count = kept;
}

void world_drop_writes(struct world *world)
{
    LIST_EACH(flight, &world->flights)
        end_flight(*flight);
    free(TAKE(world->flights.items));
    world->flights.count = 0;
}

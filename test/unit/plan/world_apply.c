/* The API server: what each of the planner's writes does. */
#include "world.h"

#include "base/text.h"
#include "fleet/marks.h"
#include "receipt/schema.h"

struct world_job *world_job_named(const struct world *world, const char *name)
{
    return text_starts_with(name, "job-") ? world->ever_submitted.items[strtol(name + 4, NULL, 10)]
                                          : NULL;
}

struct world_pod *world_pod_named(const struct world_job *job, const char *name)
{
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone && text_equal((*pod)->name, name))
            return *pod;
    return NULL;
}

static void fence(struct world *world, const struct plan_write *write)
{
    struct world_queue *queue = &world->queues[strtol(strchr(write->name, '-') + 1, NULL, 10)];

    if (queue->stamp.version != write->object->version)
        return;
    for (int flavor = 0; flavor < WORLD_QUOTAS; flavor++)
        queue->quotas[flavor].fenced = queue->quotas[flavor].capped = WORLD_NONE;
    LIST_EACH(limit, &write->limits) {
        struct world_quota *quota =
            &queue->quotas[limit->quota->group ? WORLD_CPU : limit->quota->flavor_index];

        *(limit->is_cap ? &quota->capped : &quota->fenced) =
            (int)(limit->fenced_to / QUANTITY_UNIT);
    }
    world_touch(world, &queue->stamp);
}

static void write_workload(struct world *world, struct world_job *job,
                           const struct plan_write *write)
{
    struct arena *arena = &job->arena;

    if (write->action == PLAN_ANSWER) {
        job->answer = write->binding ? FLEET_READY : FLEET_WAVED_THROUGH;
        job->place = fleet_place_copy(arena, write->place);
    } else if (write->action == PLAN_RELEASE) {
        job->active = true;
        job->hold = (struct fleet_hold){0};
    } else {
        if (job->admitted && job->active) {
            job->held_at = world->now;
            job->evictions++;
        }
        instant_ms seen_at = job->hold.reason ? job->hold.seen_at : world->now;

        job->active = false;
        job->hold = (struct fleet_hold){
            arena_strdup(arena, write->hold.reason), arena_strdup(arena, write->hold.message),
            arena_strdup(arena, write->hold.until), write->hold.since, seen_at};
    }
    world_touch(world, &job->stamp);
}

static void write_pod(struct world *world, struct world_job *job, const struct plan_write *write)
{
    struct world_pod *pod = world_pod_named(job, write->name);

    if (write->action == PLAN_DELETE_POD) {
        world_delete_pod(world, pod, write->grace_seconds * SECOND_MS);
        return;
    }
    if (write->notice.id) {
        struct fleet_object *seen =
            fleet_find(world->fleet, write->object->kind, WORLD_NAMESPACE, write->name);

        seen->told_at = write->notice.notice_at;
        if (!job->told_at && !pod->deleted_by && pod->created_at <= write->notice.notice_at)
            job->told_at = world->now;
    }
    if (write->action == PLAN_TELL_POD) {
        pod->evict_at = write->notice.evict_at;
        world_touch(world, &pod->stamp);
        return;
    }
    if (!text_equal(pod->agent.notice, write->notice.id)) {
        pod->agent.notice = arena_strdup(&job->arena, write->notice.id);
        pod->agent.told_at = world->now;
    }
    pod->agent.evict_at = write->notice.evict_at;
    world_touch(world, &pod->agent.stamp);
}

static void suspend(struct world *world, struct world_job *job)
{
    job->suspended = true;
    LIST_EACH(pod, &job->pods)
        world_delete_pod(world, *pod, job->spec.grace);
}

static void store_start(struct world *world, struct world_job *job, const struct plan_write *write)
{
    job->start_name = job->start_name ?: arena_strdup(&job->arena, write->name);
    job->start = *write->start;
    receipt_adopt(&receipt_start_schema, &job->start, &job->arena);
    world_touch(world, &job->start_stamp);
}

static struct world_recall *recall_named(const struct world_job *job, const char *name)
{
    LIST_EACH(recall, &job->recalls)
        if (text_equal((*recall)->name, name))
            return *recall;
    LIST_EACH(recall, &job->disruptions)
        if (text_equal((*recall)->name, name))
            return *recall;
    return NULL;
}

static void store_recall(struct world *world, struct world_job *job, const struct plan_write *write)
{
    struct world_recall *recall = recall_named(job, write->name);

    if (!recall) {
        bool of_pods = write->recall->extent == EXTENT_PODS;

        recall = *ARENA_ADD(&job->arena, of_pods ? &job->disruptions : &job->recalls,
                            ARENA_NEW(&job->arena, struct world_recall, 1));
        recall->name = arena_strdup(&job->arena, write->name);
        if (!of_pods)
            job->told_at = job->saved_at = job->held_at = TIME_UNSET;
    }
    recall->record = *write->recall;
    receipt_adopt(&receipt_reclaim_schema, &recall->record, &job->arena);
    world_touch(world, &recall->stamp);
}

static void store_recipes(struct world *world, fleet_recipes *record, const fleet_recipes *recipes)
{
    struct arena *arena = &world->arena;

    *record = (fleet_recipes){0};
    LIST_EACH(recipe, recipes)
        ARENA_ADD(arena, record,
                  {arena_strdup(arena, recipe->ns), arena_strdup(arena, recipe->name), recipe->time,
                   recipe->failure, recipe->saves_within});
    world_touch(world, &world->state_stamp);
}

struct fleet_history world_copy_history(struct fleet_history history, struct arena *arena)
{
    ARENA_UNSHARE(arena, &history.uses);
    ARENA_UNSHARE(arena, &history.handovers);
    LIST_EACH(use, &history.uses)
        use->name = arena_strdup(arena, use->name);
    LIST_EACH(handover, &history.handovers) {
        handover->from = arena_strdup(arena, handover->from);
        handover->to = arena_strdup(arena, handover->to);
    }
    return history;
}

static void end_requests(struct world *world, const struct plan_write *write)
{
    if (world->state_stamp.version != write->object->version)
        return;
    LIST_EACH(uid, &write->workload_uids)
        world->ever_submitted.items[strtol(*uid, NULL, 10)]->request.stored = false;
    world_touch(world, &world->state_stamp);
}

static bool lands(const struct world_job *job, const struct plan_write *write)
{
    switch (write->action) {
    case PLAN_HOLD:
    case PLAN_RELEASE:
    case PLAN_ANSWER:
        return job->exists && job->stamp.version == write->object->version;
    case PLAN_TELL_POD:
    case PLAN_TELL_AGENT:
    case PLAN_DELETE_POD:
        return world_pod_named(job, write->name);
    case PLAN_START_RECEIPT:
        return write->object ? write->object->version == job->start_stamp.version
                             : !job->start_name;
    case PLAN_RECLAIM_RECEIPT:
        return write->object
                   ? write->object->version == recall_named(job, write->name)->stamp.version
                   : !recall_named(job, write->name);
    default:
        return true;
    }
}

void world_apply(struct world *world, const struct plan_write *write)
{
    struct world_job *job = world_job_named(world, write->name);

    if (job && !lands(job, write))
        return;
    world->writes++;
    if (world->on_write)
        world->on_write(world, job, write);
    if (write->action == PLAN_PAUSE) {
        world->paused = arena_strdup(&world->arena, write->pause_reason);
        world_touch(world, &world->state_stamp);
    } else if (write->action == PLAN_RECIPES) {
        store_recipes(world, &world->recipes, &write->recipes);
    } else if (write->action == PLAN_SAVERS) {
        store_recipes(world, &world->savers, &write->recipes);
    } else if (write->action == PLAN_HISTORY) {
        world->history = world_copy_history(write->history, &world->arena);
        world_touch(world, &world->state_stamp);
    } else if (write->action == PLAN_END_REQUESTS) {
        end_requests(world, write);
    } else if (!job) {
        fence(world, write);
    } else if (write->action == PLAN_SUSPEND_JOB) {
        suspend(world, job);
    } else if (write->action == PLAN_START_RECEIPT) {
        store_start(world, job, write);
    } else if (write->action == PLAN_RECLAIM_RECEIPT) {
        store_recall(world, job, write);
    } else if (write->object->kind == FLEET_WORKLOAD) {
        write_workload(world, job, write);
    } else {
        write_pod(world, job, write);
    }
}

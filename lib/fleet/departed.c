#include "fleet/departed.h"

#include "base/compare.h"

#define MOST_UNMETERED 256

static struct fleet_pod *copy_record(const struct fleet_pod *pod)
{
    struct fleet_pod *copy =
        fleet_object_new(FLEET_POD, pod->object.ns, pod->object.name, pod->object.uid);
    struct arena *arena = &copy->object.arena;
    instant_ms lost_at = pod->host ? pod->host->unready_since : TIME_UNSET;

    copy->object.created_at = pod->object.created_at;
    copy->object.deleted_by = pod->object.deleted_by;
    copy->workload = arena_strdup(arena, pod->workload);
    copy->node = arena_strdup(arena, pod->node);
    copy->ended = true;
    copy->succeeded = pod->succeeded;
    copy->interrupted = pod->interrupted || !pod->ended;
    copy->disruption = pod->disruption;
    copy->disruption.reason = arena_strdup(arena, pod->disruption.reason);
    copy->was_unschedulable = pod->was_unschedulable;
    copy->placed_at = pod->placed_at;
    copy->started_at = pod->started_at;
    copy->ended_at = pod->ended_at;
    copy->tenure.from = pod->tenure.from;
    copy->tenure.until =
        lost_at ? LESSER(pod->tenure.until ?: TIME_NEVER, lost_at) : pod->tenure.until;
    LIST_EACH(request, &pod->tenure.requests)
        ARENA_ADD(arena, &copy->tenure.requests,
                  {arena_strdup(arena, request->resource), request->quantity});
    return copy;
}

void fleet_add_departed(const struct fleet_pod *pod)
{
    struct fleet_group *group = pod->group;

    if (!group || !group->has_work)
        return;
    if (!group->metered && group->departed.count >= MOST_UNMETERED)
        fleet_clear_departed(group);
    LIST_ADD(&group->departed, copy_record(pod));
}

void fleet_clear_departed(struct fleet_group *group)
{
    LIST_EACH(pod, &group->departed)
        fleet_object_free(&(*pod)->object);
    free(TAKE(group->departed.items));
    group->departed.count = 0;
}

void fleet_prune_departed(struct fleet_group *group, instant_ms time)
{
    size_t kept = 0;

    if (!group)
        return;
    group->metered = true;
    LIST_EACH(pod, &group->departed)
        if ((*pod)->vanished_at && (*pod)->vanished_at < time)
            fleet_object_free(&(*pod)->object);
        else
            group->departed.items[kept++] = *pod;
    group->departed.count = kept;
}

void fleet_note_admission(struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;
    struct fleet_admission *admission = &work->admission;

    if (!workload)
        return;
    if (workload->admitted && !workload->evicted) {
        *admission =
            (struct fleet_admission){.time = workload->admitted_at, .attempt = workload->attempt};
        LIST_EACH(set, &workload->pod_sets)
            admission->pods += GREATER(set->assigned, set->count);
        if (workload->finished && !workload->cut)
            admission->end = workload->failed ? END_FAILED : END_SUCCEEDED;
    }
    if (workload->hold.reason && !admission->held_at)
        admission->held_at = fleet_hold_began_at(&workload->hold);
}

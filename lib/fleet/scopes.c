/* Divides queues and work among root cohorts. */
#include "fleet/lines.h"
#include "fleet/links.h"

#include <utlist.h>

struct fleet_scope *fleet_scope(struct fleet *fleet, const char *name)
{
    struct fleet_scope *scope;

    HASH_FIND_STR(fleet->scopes, name, scope);
    if (!scope) {
        scope = mem_alloc(1, sizeof(*scope));
        scope->name = mem_strdup(name);
        HASH_ADD_STR(fleet->scopes, name, scope);
    }
    return scope;
}

const char *fleet_root_of(const struct fleet *fleet, const char *cohort)
{
    for (unsigned steps = HASH_COUNT(fleet->objects[FLEET_COHORT]) + 1; cohort && steps; steps--) {
        const struct fleet_queue *object = fleet_find(fleet, FLEET_COHORT, NULL, cohort);

        if (!object || !object->parent)
            return cohort;
        cohort = object->parent;
    }
    return "";
}

static struct fleet_scope *scope_of(struct fleet *fleet, const char *cohort)
{
    return fleet_scope(fleet, fleet_root_of(fleet, cohort));
}

/* Until its pods are gone, recalled work stays where it ran. Its tenant could otherwise save them
 * by moving it to a cohort that enforces nothing, and so could the deletion of its queue. */
static const struct receipt_subject *recalled_from(const struct fleet_work *work)
{
    LIST_EACH(recall, &work->recalls)
        if ((*recall)->record.phase < PHASE_RELEASED)
            return &(*recall)->record.subject;
    return NULL;
}

const char *fleet_queue_name(const struct fleet *fleet, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    if (workload && workload->reserved_in)
        return workload->reserved_in;

    const struct receipt_subject *recalled = recalled_from(work);
    if (recalled)
        return recalled->cluster_queue;
    if (workload) {
        const struct fleet_local_queue *local =
            fleet_find(fleet, FLEET_LOCAL_QUEUE, workload->object.ns, workload->local_queue);
        if (local)
            return local->cluster_queue;
    }
    if (work->start)
        return work->start->record.subject.cluster_queue;
    return work->recalls.count ? work->recalls.items[0]->record.subject.cluster_queue : NULL;
}

bool fleet_is_at_gate(const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    return workload && workload->reserved_in && workload->answer == FLEET_ASKED &&
           workload->active && !workload->admitted && !workload->evicted && !workload->finished;
}

void fleet_touch(const struct fleet_work *work)
{
    work->scope->dirty = true;
    work->scope->pressing |= fleet_is_at_gate(work);
    LIST_EACH(recall, &work->recalls)
        work->scope->pressing |= (*recall)->record.phase < PHASE_RELEASED;
}

void fleet_unassign(struct fleet_work *work)
{
    if (!work->scope)
        return;
    fleet_step_out(work);
    DL_DELETE(work->scope->works, work);
    TAKE(work->scope)->dirty = true;
}

void fleet_assign(struct fleet *fleet, struct fleet_work *work)
{
    const struct fleet_queue *queue =
        fleet_find(fleet, FLEET_QUEUE, NULL, fleet_queue_name(fleet, work));
    const struct receipt_subject *recalled = queue ? NULL : recalled_from(work);
    struct fleet_scope *scope = scope_of(fleet, queue      ? queue->parent
                                                : recalled ? recalled->cohort
                                                           : NULL);

    if (scope != work->scope) {
        fleet_unassign(work);
        DL_APPEND(scope->works, work);
        work->scope = scope;
    }
    fleet_line_up(work);
    fleet_touch(work);
}

void fleet_touch_all(struct fleet *fleet)
{
    fleet->canaries_dirty = true;
    MAP_EACH(scope, fleet->scopes)
        scope->dirty = true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct fleet_object *const *)a)->name,
                  (*(struct fleet_object *const *)b)->name);
}

void fleet_divide_scopes(struct fleet *fleet)
{
    if (!fleet->needs_division)
        return;
    fleet->needs_division = false;
    MAP_EACH(scope, fleet->scopes) {
        scope->state = NULL;
        scope->pressing = true; /* its policy may have changed, or been paused */
        scope->queues.count = scope->cohorts.count = 0;
        MAP_EACH(line, scope->lines)
            line->queue = 0;
    }
    MAP_EACH(object, fleet->objects[FLEET_QUEUE]) {
        struct fleet_queue *queue = (struct fleet_queue *)object;
        struct fleet_scope *scope = scope_of(fleet, queue->parent);

        LIST_ADD(&scope->queues, queue);
    }
    MAP_EACH(object, fleet->objects[FLEET_COHORT]) {
        struct fleet_scope *scope = scope_of(fleet, object->name);

        LIST_ADD(&scope->cohorts, (struct fleet_queue *)object);
    }
    MAP_EACH(object, fleet->objects[FLEET_STATE]) {
        struct fleet_state *state = (struct fleet_state *)object;

        if (state->cohort && *state->cohort)
            fleet_scope(fleet, state->cohort)->state = state;
    }
    MAP_EACH(scope, fleet->scopes)
        LIST_SORT(&scope->queues, compare_names);
    MAP_EACH(work, fleet->works)
        fleet_assign(fleet, work);
    fleet_touch_all(fleet);
}

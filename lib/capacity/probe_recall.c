/* How many jobs could start once work has been recalled for them, and by when. */
#include "capacity/probe.h"
#include "plan/snapshot/quota_tree.h"

static struct leaver describe(const struct node_map *map, const struct job *job)
{
    struct arena *arena = map->cohort->arena;
    struct leaver leaver = {.job = job};

    LIST_EACH(pod, &job->pods) {
        struct node_space *space = (*pod)->host ? &map->all.items[(*pod)->host->index] : NULL;

        if (!pod_is_live(*pod) || !space || !space->node)
            continue;
        quantity_milli *uses = ARENA_NEW(arena, quantity_milli, map->resources.count);
        node_count_pod(map, uses, *pod, +1);
        ARENA_ADD(arena, &leaver.seats, {space, uses});
    }
    return leaver;
}

leaver_list probe_list_leavers(const struct probe *probe)
{
    const struct cohort *cohort = probe->cohort;
    departure_list departures = {0};
    leaver_list list = {0};

    LIST_EACH(job, &cohort->ownership->jobs)
        if ((is_recallable(cohort, *job) || (*job)->presence == LEAVING) &&
            amounts_of(&(*job)->usage, probe->fr))
            ARENA_ADD(cohort->arena, &departures, {*job, job_gone_at(*job)});
    departures_sort(&departures);
    LIST_EACH(departure, &departures)
        ARENA_ADD(cohort->arena, &list, describe(probe->map, departure->job));
    return list;
}

/* The departures that the class can bring about, of which the first `gone` are counted as gone. */
struct sweep {
    LIST(const struct leaver *) departures;
    struct probe *probe;
    size_t gone;
};

static void sweep_clear(struct sweep *sweep)
{
    free(sweep->departures.items);
}

static void leave(const struct node_map *map, const struct leaver *leaver, int sign)
{
    const struct job *job = leaver->job;

    if (job->state == JOB_ADMITTED)
        (sign > 0 ? quota_free : quota_take)(map->cohort, job->tenant, &job->usage);
    LIST_EACH(seat, &leaver->seats)
        for (size_t i = 0; i < map->resources.count; i++)
            seat->space->free[i] += sign > 0 ? seat->uses[i] : -seat->uses[i];
}

/* The search goes back and forth, which a trial cannot. */
static void move_to(struct sweep *sweep, size_t gone)
{
    while (sweep->gone < gone)
        leave(sweep->probe->map, sweep->departures.items[sweep->gone++], +1);
    while (sweep->gone > gone)
        leave(sweep->probe->map, sweep->departures.items[--sweep->gone], -1);
}

static int64_t starts_after(struct sweep *sweep, size_t gone)
{
    move_to(sweep, gone);
    return probe_claim(sweep->probe, probe_place(sweep->probe));
}

/* The fewest departures, of more than `too_few`, after which so many jobs start. */
static size_t fewest_for(struct sweep *sweep, size_t too_few, int64_t jobs)
{
    size_t enough = sweep->departures.count;

    while (enough > too_few + 1) {
        size_t middle = too_few + (enough - too_few) / 2;

        if (starts_after(sweep, middle) >= jobs)
            enough = middle;
        else
            too_few = middle;
    }
    return enough;
}

/* The planner picks the cheapest victims that are in time, not the quickest, so any may be last. */
static instant_ms all_gone_at(const struct sweep *sweep, size_t count, instant_ms due)
{
    instant_ms time = sweep->probe->cohort->now;

    for (size_t i = 0; i < count; i++) {
        const struct job *job = sweep->departures.items[i]->job;

        time = GREATER(time, job_gone_at(job));
        /* The planner may let its minRuntime count from its start. */
        if (job->presence == STAYING && !job->victim)
            time = GREATER(
                time, LESSER(job->started_at + job_return_time(job), LESSER(job->ends_at, due)));
    }
    return time;
}

static void count_starts(struct sweep *sweep, struct supply_starts *starts)
{
    const struct probe *probe = sweep->probe;
    size_t needed = 0;

    starts->after_recall = GREATER(starts->now, starts_after(sweep, sweep->departures.count));
    if (starts->after_recall == starts->now)
        return;
    while (needed < sweep->departures.count &&
           job_gone_at(sweep->departures.items[needed]->job) <= probe->terms->due)
        needed++;
    if (probe->class->promises) {
        starts->within_promise = GREATER(starts->now, starts_after(sweep, needed));
        if (starts->within_promise < starts->after_recall)
            needed = fewest_for(sweep, needed, starts->after_recall);
    }
    starts->by =
        all_gone_at(sweep, needed, probe->terms->due) + probe->class->promise.start_allowance;
}

static bool owns_any(const struct probe *probe)
{
    LIST_EACH(tenant, &probe->tenants)
        if (probe_owned(probe, *tenant, probe->fr))
            return true;
    return false;
}

void probe_recall(struct probe *probe, const leaver_list *leavers, struct supply_row *row)
{
    CLEANUP(sweep_clear) struct sweep sweep = {.probe = probe};

    if (!probe->cohort->enforcing || probe->cohort->paused || !owns_any(probe))
        return;
    LIST_EACH(leaver, leavers)
        if (could_leave_for(probe->cohort, &probe->job, leaver->job))
            LIST_ADD(&sweep.departures, leaver);
    move_to(&sweep, sweep.departures.count);
    probe_set_aside(probe);
    LIST_EACH(starts, &row->starts) {
        probe_take_shape(probe, starts->shape);
        count_starts(&sweep, starts);
    }
    move_to(&sweep, 0);
}

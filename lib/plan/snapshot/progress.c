#include "plan/snapshot/progress.h"

/* An end is known to the second, and a start to when it was seen. */
#define BLUR_MS (2 * SECOND_MS)

struct count {
    int64_t present, succeeded, unplaceable;
};

struct step {
    instant_ms time;
    struct count by;
};

struct gang progress_gang(const struct cohort *cohort, const struct job *job)
{
    struct gang gang = {.admission = job->work->admission};
    pod_list history = job_pod_history(cohort, job);
    instant_ms earlier = gang.admission.time - BLUR_MS;
    const struct receipt_run *first = job->start ? job->start->runs.items : NULL;
    bool is_first = !gang.admission.attempt && (!first || first->admitted_at > earlier);

    /* Pods that an earlier run left behind, ended or ending, say nothing about this one. */
    LIST_EACH(each, &history) {
        const struct fleet_pod *pod = *each;

        if (is_first || (pod_is_live(pod) && !pod->object.deleted_by) ||
            (pod->started_at ? pod->started_at > gang.admission.time - SECOND_MS
                             : pod->object.created_at > earlier))
            ARENA_ADD(cohort->arena, &gang.pods, pod);
    }
    if (job_runs(job, gang.admission.attempt))
        LIST_EACH(set, &job->workload->pod_sets)
            gang.unfinished += set->count;
    return gang;
}

static bool is_whole(const struct gang *gang, struct count count)
{
    int64_t wanted = GREATER(gang->admission.pods, 1);

    return count.present >= wanted ||
           (!count.unplaceable && count.present + count.succeeded >= wanted);
}

/* The same by Kueue's count of what has succeeded, since those pods may be long gone. */
static bool is_whole_now(const struct gang *gang, struct count count)
{
    return is_whole(gang, count) ||
           (!count.unplaceable && gang->unfinished && count.present >= gang->unfinished);
}

typedef instant_ms pod_time(const struct fleet_pod *pod);

static instant_ms placing_of(const struct fleet_pod *pod)
{
    return pod->placed_at;
}

static instant_ms start_of(const struct fleet_pod *pod)
{
    return pod->started_at;
}

static instant_ms first_container_of(const struct fleet_pod *pod)
{
    return pod->tenure.from;
}

static instant_ms whole_now_since(const struct gang *gang, pod_time *time_of)
{
    struct count count = {0};
    instant_ms since = TIME_UNSET;

    LIST_EACH(each, &gang->pods) {
        const struct fleet_pod *pod = *each;
        bool stays = pod_is_live(pod) && !pod->object.deleted_by;

        count.unplaceable += stays && pod->unschedulable;
        if (!time_of(pod) || !(stays || (pod->succeeded && !pod->interrupted)))
            continue;
        *(stays ? &count.present : &count.succeeded) += 1;
        since = GREATER(since, time_of(pod));
    }
    return is_whole_now(gang, count) ? since : TIME_UNSET;
}

static int compare_steps(const void *a, const void *b)
{
    ORDER_BY(((const struct step *)a)->time, ((const struct step *)b)->time);
    return 0;
}

static instant_ms first_whole_at(const struct gang *gang, pod_time *time_of, struct arena *arena)
{
    LIST(struct step) steps = {0};
    duration_ms blur = BLUR_MS;
    struct count count = {0};
    int64_t begun = 0;

    /* A pod that had to wait may have got the very place of one that ended. */
    LIST_EACH(pod, &gang->pods) {
        blur = (*pod)->was_unschedulable ? 0 : blur;
        begun += time_of(*pod) != TIME_UNSET;
    }
    if (begun < gang->admission.pods)
        return whole_now_since(gang, time_of);

    LIST_EACH(each, &gang->pods) {
        const struct fleet_pod *pod = *each;
        instant_ms from = time_of(pod), until = pod->tenure.until;

        if (pod->was_unschedulable) {
            instant_ms freed_at = LESSER(pod->placed_at ?: until ?: TIME_NEVER, from ?: TIME_NEVER);

            ARENA_ADD(arena, &steps,
                      {LESSER(pod->object.created_at, freed_at), {.unplaceable = 1}});
            ARENA_ADD(arena, &steps, {freed_at, {.unplaceable = -1}});
        }
        if (from)
            ARENA_ADD(arena, &steps, {from, {.present = 1}});
        if (from && until)
            ARENA_ADD(arena, &steps,
                      {GREATER(until + blur, from + 1),
                       {.present = -1, .succeeded = pod->succeeded && !pod->interrupted}});
    }
    LIST_SORT(&steps, compare_steps);

    bool any_began = false;
    LIST_EACH(step, &steps) {
        count.present += step->by.present;
        count.succeeded += step->by.succeeded;
        count.unplaceable += step->by.unplaceable;
        any_began |= step->by.present > 0;
        if (step != LIST_LAST(&steps) && step[1].time == step->time)
            continue;
        if (any_began && is_whole(gang, count))
            return step->time;
        any_began = false;
    }
    return whole_now_since(gang, time_of);
}

instant_ms progress_placed_at(const struct gang *gang)
{
    return whole_now_since(gang, placing_of);
}

instant_ms progress_started_at(const struct gang *gang, struct arena *arena)
{
    return first_whole_at(gang, start_of, arena);
}

instant_ms progress_held_at(const struct gang *gang, struct arena *arena)
{
    return first_whole_at(gang, first_container_of, arena);
}

enum receipt_end progress_outcome(const struct gang *gang)
{
    instant_ms last_at = TIME_UNSET;
    enum receipt_end outcome = 0;

    LIST_EACH(each, &gang->pods) {
        const struct fleet_pod *pod = *each;
        enum receipt_end own = pod->interrupted ? 0 : pod->succeeded ? END_SUCCEEDED : END_FAILED;

        if (pod_is_live(pod))
            return 0;
        if (pod->tenure.until > last_at ||
            (pod->tenure.until == last_at && outcome && own != END_SUCCEEDED))
            outcome = own;
        last_at = GREATER(last_at, pod->tenure.until);
    }
    return outcome;
}

#include "pilot/record.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "receipt/json.h"
#include "receipt/names.h"

#include <inttypes.h>

void pilot_record_clear(struct pilot_record *record)
{
    arena_clear(&record->arena);
}

void pilot_record_add_round(struct pilot_record *record, const struct pilot_scenario *scenario,
                            int64_t round)
{
    struct arena *arena = &record->arena;

    LIST_EACH(entry, &scenario->entries)
        for (int64_t copy = 1; copy <= entry->count; copy++) {
            struct pilot_job *job = ARENA_NEW(arena, struct pilot_job, 1);

            *job = (struct pilot_job){.entry = entry, .round = round};
            job->name = arena_printf(arena, PILOT_JOB_PREFIX "%s-%s-r%" PRId64, record->id,
                                     entry->name, round);
            if (entry->count > 1)
                job->name = arena_printf(arena, "%s-%" PRId64, job->name, copy);
            ARENA_ADD(arena, &record->jobs, job);
        }
}

/* The latest round is the likeliest. */
struct pilot_job *pilot_record_find(const struct pilot_record *record, const char *uid)
{
    for (size_t i = record->jobs.count; uid && i > 0; i--)
        if (text_equal(record->jobs.items[i - 1]->uid, uid))
            return record->jobs.items[i - 1];
    return NULL;
}

static const char *owner_of(const json_t *object)
{
    return jsonx_string(jsonx_first(object, "metadata.ownerReferences"), "uid");
}

void pilot_observe_job(struct pilot_record *record, const struct pilot_event *event)
{
    struct pilot_job *job = pilot_record_find(record, jsonx_string(event->object, "metadata.uid"));

    if (!job)
        return;
    job->vanished = event->deleted;
    job->failed |= jsonx_condition_true(event->object, "Failed") != NULL;
    job->finished |= job->failed || jsonx_condition_true(event->object, "Complete");
}

static struct pilot_pod *find_pod(const struct pilot_job *job, const char *uid)
{
    LIST_EACH(pod, &job->pods)
        if (text_equal(pod->uid, uid))
            return pod;
    return NULL;
}

/* The message is a number, or a JSON object that has one under the figure's name. */
static void read_figure(struct pilot_pod *pod, const char *name, const json_t *terminated)
{
    json_auto_t *message = json_loads(jsonx_string(terminated, "message") ?: "",
                                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *number = json_is_object(message) ? json_object_get(message, name) : message;

    if (!pod->has_figure && json_is_number(number) && !jsonx_integer(terminated, "exitCode", 1)) {
        pod->has_figure = true;
        pod->figure = json_number_value(number);
    }
}

/* Nodes date containers to the second, by one clock for all that could share a GPU. */
static void read_containers(struct pilot_pod *pod, const char *figure, const json_t *status)
{
    instant_ms last_end = TIME_UNSET;

    JSON_EACH(container, jsonx_at(status, "containerStatuses")) {
        const json_t *terminated = jsonx_at(container, "state.terminated");
        instant_ms start =
            jsonx_time(terminated ?: jsonx_at(container, "state.running"), "startedAt");

        if (start > TIME_UNSET)
            pod->from = LESSER(pod->from ?: start, start);
        last_end = GREATER(last_end, jsonx_time(terminated, "finishedAt"));
        if (figure)
            read_figure(pod, figure, terminated);
    }
    if (pod->ended && last_end)
        pod->until = last_end;
}

static struct pilot_pod *add_pod(struct pilot_record *record, struct pilot_job *job,
                                 const json_t *object)
{
    struct arena *arena = &record->arena;
    const char *uid = jsonx_string(object, "metadata.uid");
    struct pilot_pod *pod = find_pod(job, uid);

    if (pod)
        return pod;
    pod = ARENA_ADD(arena, &job->pods, {.uid = arena_strdup(arena, uid)});
    LIST_EACH(early, &record->early_pods)
        if (text_equal(early->uid, uid))
            pod->devices = early->devices;
    pod->name = arena_strdup(arena, jsonx_string(object, "metadata.name"));
    return pod;
}

void pilot_observe_pod(struct pilot_record *record, const struct pilot_event *event)
{
    const json_t *object = event->object;
    struct pilot_job *job = pilot_record_find(record, owner_of(object));

    if (!job)
        return;

    struct pilot_pod *pod = add_pod(record, job, object);
    const char *phase = jsonx_string(object, "status.phase");

    pod->node = pod->node ?: arena_strdup(&record->arena, jsonx_string(object, "spec.nodeName"));
    pod->gone = event->deleted;
    pod->ended = pod->gone || text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
    read_containers(pod, job->entry->figure, jsonx_at(object, "status"));
    if (pod->ended && !pod->until)
        pod->until = event->now;
}

void pilot_observe_agent(struct pilot_record *record, const struct pilot_event *event)
{
    struct arena *arena = &record->arena;
    const json_t *ids = jsonx_at(event->object, "status.devices.ids");
    const char *uid = owner_of(event->object);
    AUTO_FREE char *prefix = mem_printf(PILOT_JOB_PREFIX "%s-", record->id);
    struct pilot_pod *pod = NULL;

    if (!ids || !text_starts_with(jsonx_string(event->object, "metadata.name") ?: "", prefix))
        return;
    LIST_EACH(job, &record->jobs)
        pod = pod ?: find_pod(*job, uid);
    pod = pod ?: ARENA_ADD(arena, &record->early_pods, {.uid = arena_strdup(arena, uid)});
    pod->devices.count = 0;
    JSON_EACH(id, ids)
        if (json_is_string(id))
            ARENA_ADD(arena, &pod->devices, arena_strdup(arena, json_string_value(id)));
}

void pilot_observe_start(struct pilot_record *record, const struct pilot_event *event)
{
    struct pilot_job *job = pilot_record_find(record, jsonx_string(event->object, "spec.job.uid"));

    if (job)
        receipt_from_json(&receipt_start_schema, &job->start, event->object, &record->arena);
}

void pilot_observe_recall(struct pilot_record *record, const struct pilot_event *event)
{
    struct pilot_job *job = pilot_record_find(record, jsonx_string(event->object, "spec.job.uid"));
    struct reclaim_receipt seen = {0};

    if (!job)
        return;
    receipt_from_json(&receipt_reclaim_schema, &seen, event->object, &record->arena);
    LIST_EACH(recall, &job->recalls)
        if (recall->number == seen.number) {
            *recall = seen;
            return;
        }
    ARENA_ADD(&record->arena, &job->recalls, seen);
}

bool pilot_job_is_over(const struct pilot_job *job)
{
    return job->finished || job->removed || job->vanished;
}

bool pilot_job_is_in_passing(const struct pilot_job *job)
{
    const struct reclaim_receipt *recall = LIST_LAST(&job->recalls);

    if (pilot_job_is_over(job))
        return false;
    return recall ? recall->phase == PHASE_PLANNED || recall->phase == PHASE_CHECKPOINTED
                  : !job->start.actual_start && !job->hold;
}

static const char *describe_recall(const struct reclaim_receipt *recall, struct arena *arena)
{
    if (recall->phase == PHASE_WARNED)
        return arena_printf(arena, "has %s of notice", duration_format(recall->notice_ms).text);
    if (recall->phase == PHASE_EVICTED || recall->phase == PHASE_RELEASED)
        return arena_printf(arena, "was evicted (checkpoint: %s)",
                            receipt_name(&receipt_saveds, recall->checkpoint.verdict) ?: "Unknown");
    if (recall->phase == PHASE_RESUMED || recall->phase == PHASE_SETTLED)
        return recall->resume.step != RECEIPT_NO_NUMBER
                   ? arena_printf(arena, "resumed from step %" PRId64, recall->resume.step)
               : recall->resume.outcome == OUTCOME_RESTARTED ? "started again from the beginning"
                                                             : "runs again";
    return arena_printf(arena, "%s: %s", recall->phase < PHASE_EVICTED ? "is recalled" : "runs on",
                        recall->message ?: "no more is known");
}

const char *pilot_job_describe(const struct pilot_job *job, struct arena *arena)
{
    const struct start_receipt *start = &job->start;

    if (!job->uid)
        return "was not created";
    if (job->finished)
        return job->failed ? "failed" : "finished";
    if (pilot_job_is_over(job))
        return job->removed ? "is deleted" : "was deleted by someone else";
    if (job->hold && !text_equal(job->hold, "Recalled"))
        return arena_printf(arena, "is held (%s): %s", job->hold, job->why ?: "");
    if (job->recalls.count)
        return describe_recall(LIST_LAST(&job->recalls), arena);
    if (start->actual_start && start->promised_start)
        return arena_printf(arena, "started after %s: %s",
                            duration_format(start->actual_start - start->claimed_at).text,
                            receipt_name(&receipt_verdicts, start->verdict) ?: "Unknown");
    if (start->actual_start)
        return "runs";
    if (start->reason)
        return arena_printf(arena, "waits (%s): %s", start->reason, start->message ?: "");
    return job->turned_away ? arena_printf(arena, "waits: Kueue says: %s", job->why)
                            : "waits for Kueue";
}

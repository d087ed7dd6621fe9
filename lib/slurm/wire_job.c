#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "slurm/wire.h"

#define DEADLINE_KEY "reclaimd.io/start-by"
#define MOST_DEADLINE_BYTES ((size_t)64)
#define MOST_MULTIPLIER 1000000

/* `comment`, `deadline`, `extra` and `wckey` are the user's to write, and are never read. */
/* clang-format off */
const char *const slurm_wire_job_keys[] = {
    "account", "admin_comment", "array_job_id", "array_task_id", "array_task_string",
    "association_id", "contiguous", "dependency", "eligible_time", "end_time", "excluded_nodes",
    "features", "flags", "gres_detail", "het_job_id", "job_id", "job_state",
    "licenses", "minimum_switches", "name", "nice", "node_count", "nodes", "partition", "priority",
    "qos", "required_nodes", "required_switches", "restart_cnt", "resv_name", "segment_size",
    "shared", "start_time", "state_reason", "submit_time", "tasks", "time_limit", "tres_alloc_str",
    "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task", "tres_req_str", "user_id",
    "user_name", NULL,
};

/* The first that a job has decides. Old versions give one word, in which a flag hides the state. */
static const struct {
    const char *word;
    enum slurm_phase phase;
} states[] = {
    {"PENDING", SLURM_PENDING}, {"RUNNING", SLURM_RUNNING}, {"SUSPENDED", SLURM_SUSPENDED},
    {"COMPLETING", SLURM_COMPLETING},
    {"COMPLETED", SLURM_ENDED}, {"CANCELLED", SLURM_ENDED}, {"FAILED", SLURM_ENDED},
    {"TIMEOUT", SLURM_ENDED}, {"NODE_FAIL", SLURM_ENDED}, {"PREEMPTED", SLURM_ENDED},
    {"BOOT_FAIL", SLURM_ENDED}, {"DEADLINE", SLURM_ENDED}, {"OUT_OF_MEMORY", SLURM_ENDED},
    {"REVOKED", SLURM_ENDED}, {"STAGE_OUT", SLURM_ENDED},
    {"REQUEUED", SLURM_PENDING}, {"REQUEUE_HOLD", SLURM_PENDING}, {"REQUEUE_FED", SLURM_PENDING},
    {"SPECIAL_EXIT", SLURM_PENDING}, {"RESV_DEL_HOLD", SLURM_PENDING},
    {"CONFIGURING", SLURM_RUNNING}, {"RESIZING", SLURM_RUNNING}, {"SIGNALING", SLURM_RUNNING},
    {"STOPPED", SLURM_RUNNING},
};
/* clang-format on */

static void read_state(const json_t *item, struct slurm_job *job)
{
    for (size_t i = 0; i < COUNT_OF(states) && !job->phase; i++)
        if (slurm_wire_says(item, "job_state", states[i].word)) {
            job->phase = states[i].phase;
            job->end = job->phase == SLURM_ENDED ? states[i].word : NULL;
        }
}

/* As KEY=TIME among other text, or as a member of a JSON object. */
static const char *find_deadline(const char *comment, struct arena *arena)
{
    for (const char *at = comment; at && (at = strstr(at, DEADLINE_KEY)); at++) {
        const char *value = at + strlen(DEADLINE_KEY);
        size_t marks = strspn(value, "=:\" ");

        if (marks && (at == comment || strchr(" \t\n,;\"", at[-1])))
            return arena_printf(
                arena, "%.*s",
                (int)LESSER(strcspn(value + marks, " \t\n,;\""), MOST_DEADLINE_BYTES),
                value + marks);
    }
    return NULL;
}

/* TRES strings name GPUs only where the site accounts for them. */
static void read_resources(const json_t *item, struct slurm_job *job, struct arena *arena)
{
    const char *tres = jsonx_string(item, "tres_alloc_str");
    struct slurm_amounts *requests = &job->requests;

    tres = tres && *tres && job->nodes ? tres : jsonx_string(item, "tres_req_str");
    requests->nodes = GREATER(slurm_wire_number(item, "node_count", 0), 1);
    job->least_nodes =
        slurm_wire_tres(jsonx_string(item, "tres_req_str"), "node") ?: requests->nodes;
    requests->cpus = GREATER(slurm_wire_tres(tres, "cpu"), job->least_nodes);
    requests->memory_mib = slurm_wire_tres(tres, "mem");

    const struct {
        const char *resources;
        int64_t times;
    } sources[] = {
        {jsonx_string(item, "tres_per_job"), 1},
        {jsonx_string(item, "tres_per_node"), requests->nodes},
        {jsonx_string(item, "tres_per_task"), slurm_wire_number(item, "tasks", 1)},
        {tres, 1},
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char **type = job->gpu_type ? NULL : &job->gpu_type;
        int64_t each = slurm_wire_gpus(sources[i].resources, type, arena);

        requests->gpus = GREATER(requests->gpus, each * LESSER(sources[i].times, MOST_MULTIPLIER));
    }

    const char *held_types = NULL;
    requests->gpus = slurm_wire_gpus(job->devices, &held_types, arena) ?: requests->gpus;
    job->gpu_type = held_types ?: job->gpu_type;
}

static bool has_text(const json_t *item, const char *key)
{
    return json_string_length(json_object_get(item, key)) > 0;
}

static bool asks_for_other_devices(const json_t *item, const char *key)
{
    for (const char *at = jsonx_string(item, key); at && (at = strstr(at, "gres")); at++)
        if (!at[4] || !text_starts_with(at + 5, "gpu"))
            return true;
    return false;
}

static bool has_untracked_needs(const json_t *item, const struct slurm_job *job)
{
    const char *features = job->features ?: "";

    return strpbrk(features, "[(*!") || (strchr(features, '|') && strpbrk(features, "&,")) ||
           has_text(item, "licenses") || has_text(item, "tres_per_socket") ||
           asks_for_other_devices(item, "tres_per_node") ||
           asks_for_other_devices(item, "tres_per_job") || jsonx_bool(item, "contiguous", false) ||
           slurm_wire_number(item, "segment_size", 0) > 0;
}

static void read_request(const json_t *item, struct slurm_job_info *seen, struct arena *arena)
{
    struct slurm_job *job = &seen->job;

    job->account = slurm_wire_text(item, "account", arena);
    job->qos = slurm_wire_text(item, "qos", arena);
    job->partition = slurm_wire_text(item, "partition", arena);
    job->reservation = slurm_wire_text(item, "resv_name", arena);
    job->features = slurm_wire_text(item, "features", arena);
    job->required_nodes = slurm_wire_text(item, "required_nodes", arena);
    job->excluded_nodes = slurm_wire_text(item, "excluded_nodes", arena);
    /* Old versions give a negative one as unsigned. */
    job->nice = (int32_t)slurm_wire_number(item, "nice", 0);
    job->switches = slurm_wire_number(item, "required_switches",
                                      slurm_wire_number(item, "minimum_switches", 0));
    read_resources(item, job, arena);
    seen->is_exclusive = slurm_wire_says(item, "shared", "none");
    seen->has_untracked_needs = has_untracked_needs(item, job);
}

/* A pending job's start is the estimate, and one that was cancelled while it waited has a start
 * too, but no nodes. One that is completing has run, though it may have no node left. */
static void read_progress(const json_t *item, struct slurm_job_info *seen, struct arena *arena)
{
    struct slurm_job *job = &seen->job;
    instant_ms start = slurm_wire_time(item, "start_time");

    seen->eligible_at = slurm_wire_time(item, "eligible_time");
    if (job->phase == SLURM_PENDING) {
        seen->expected_start = start;
        seen->reason = slurm_wire_text(item, "state_reason", arena);
        seen->has_dependency = has_text(item, "dependency");
        return;
    }
    job->nodes = slurm_wire_text(item, "nodes", arena);
    job->devices = slurm_wire_list(item, "gres_detail", ';', arena);
    job->started_at = job->nodes || job->phase == SLURM_COMPLETING ? start : TIME_UNSET;
    if (job->phase >= SLURM_COMPLETING)
        job->ended_at = slurm_wire_time(item, "end_time");
    if (job->phase == SLURM_COMPLETING)
        seen->completing_on = job->nodes;
    /* The versions that have the flag are those that wrap a priority. */
    seen->by_main_scheduler = json_is_object(json_object_get(item, "priority")) &&
                              !slurm_wire_says(item, "flags", "BACKFILL_ATTEMPTED");
}

bool slurm_wire_job(const json_t *item, struct slurm_sample *sample, struct slurm_job_info *seen)
{
    struct arena *arena = &sample->arena;
    struct slurm_job *job = &seen->job;

    job->id = slurm_wire_number(item, "job_id", 0);
    job->submitted_at = slurm_wire_time(item, "submit_time");
    read_state(item, job);
    if (job->id <= 0 || !job->submitted_at || !job->phase)
        return false;
    job->restarts = slurm_wire_number(item, "restart_cnt", 0);
    job->uid = arena_printf(arena, "%lld", (long long)slurm_wire_number(item, "user_id", -1));
    job->user = slurm_wire_text(item, "user_name", arena) ?: job->uid;
    job->deadline = find_deadline(jsonx_string(item, "admin_comment"), arena);
    ARENA_ADD(arena, &job->limits,
              {sample->time, GREATER(slurm_wire_number(item, "time_limit", 0), 0)});
    seen->name = slurm_wire_text(item, "name", arena);
    seen->priority = slurm_wire_number(item, "priority", 0);
    seen->has_association = slurm_wire_number(item, "association_id", 0) > 0;
    seen->array_id = slurm_wire_number(item, "array_job_id", 0);
    seen->array_task = seen->array_id ? slurm_wire_number(item, "array_task_id", -1) : -1;
    seen->array_tasks = slurm_wire_text(item, "array_task_string", arena);
    seen->het_id = slurm_wire_number(item, "het_job_id", 0);
    read_progress(item, seen, arena);
    read_request(item, seen, arena);
    return true;
}

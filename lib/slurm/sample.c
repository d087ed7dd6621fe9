#include "slurm/sample.h"

#include "base/json.h"
#include "slurm/wire.h"

const char *const slurm_list_names[SLURM_PROMISE] = {"jobs", "nodes", "reservations"};

/* clang-format off */
static const char *const node_keys[] = {
    "active_features", "alloc_memory", "cpus", "effective_cpus", "gres", "name", "partitions",
    "real_memory", "reason", "reason_changed_at", "state", "state_flags", NULL,
};
static const char *const reservation_keys[] = {
    "end_time", "flags", "name", "node_list", "start_time", NULL,
};

/* The states in which a node takes no new job. One that is powered down to save energy does. */
static const char *const down_states[] = {
    "DOWN", "DRAIN", "FAIL", "ERROR", "INVALID_REG", "NOT_RESPONDING", "REBOOT_ISSUED", "UNKNOWN",
};
/* clang-format on */

void slurm_sample_clear(struct slurm_sample *sample)
{
    arena_clear(&sample->arena);
    free(sample->jobs.items);
    free(sample->unreadable_jobs.items);
    free(sample->nodes.items);
    free(sample->reservations.items);
    *sample = (struct slurm_sample){0};
}

static void add_job(void *context, const json_t *item)
{
    struct slurm_sample *sample = context;
    struct slurm_job_info seen = {0};

    if (slurm_wire_job(item, sample, &seen)) {
        LIST_ADD(&sample->jobs, seen);
        return;
    }
    sample->unreadable++;
    if (seen.job.id > 0)
        LIST_ADD(&sample->unreadable_jobs, seen.job.id);
}

static void add_node(void *context, const json_t *item)
{
    struct slurm_sample *sample = context;
    struct arena *arena = &sample->arena;
    struct slurm_node node = {
        .name = slurm_wire_text(item, "name", arena),
        .partitions = slurm_wire_text(item, "partitions", arena),
        .features = slurm_wire_text(item, "active_features", arena),
        .has.cpus =
            slurm_wire_number(item, "effective_cpus", 0) ?: slurm_wire_number(item, "cpus", 0),
        .has.memory_mib = slurm_wire_number(item, "real_memory", 0),
    };

    sample->unreadable += !item;
    if (!node.name || slurm_wire_says(item, "state", "FUTURE"))
        return;
    node.has.gpus = slurm_wire_gpus(jsonx_string(item, "gres"), &node.gpu_types, arena);
    for (size_t i = 0; i < COUNT_OF(down_states) && !node.down_state; i++)
        if (slurm_wire_says(item, "state", down_states[i]) ||
            slurm_wire_says(item, "state_flags", down_states[i])) {
            node.down_state = down_states[i];
            node.down_reason = slurm_wire_text(item, "reason", arena);
            node.down_at = slurm_wire_time(item, "reason_changed_at");
        }
    sample->counts_memory |= slurm_wire_number(item, "alloc_memory", 0) > 0;
    LIST_ADD(&sample->nodes, node);
}

static void add_reservation(void *context, const json_t *item)
{
    struct slurm_sample *sample = context;
    struct slurm_reservation reservation = {
        .name = slurm_wire_text(item, "name", &sample->arena),
        .nodes = slurm_wire_text(item, "node_list", &sample->arena),
        .from = slurm_wire_time(item, "start_time"),
        .to = slurm_wire_time(item, "end_time"),
        .seen_at = sample->time,
        .floats = slurm_wire_says(item, "flags", "TIME_FLOAT"),
    };

    sample->unreadable += !item;
    if (reservation.name)
        LIST_ADD(&sample->reservations, reservation);
}

struct slurm_stream *slurm_sample_stream(struct slurm_sample *sample, enum slurm_kind list)
{
    static const char *const *const keys[] = {slurm_wire_job_keys, node_keys, reservation_keys};
    static slurm_stream_handler *const adders[] = {add_job, add_node, add_reservation};

    return slurm_stream_new(slurm_list_names[list], keys[list], adders[list], sample);
}

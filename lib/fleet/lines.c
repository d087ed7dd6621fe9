#include "fleet/lines.h"

#include "base/hash.h"
#include "fleet/requests.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

/* Adds a text to the hash, and clears the pointer to it. */
static void fold_text(uint64_t *hash, const char **text)
{
    *hash = hash_text(*hash, *text);
    *text = NULL;
}

#define CLEAR(field) memset(&(field), 0, sizeof(field))

static uint64_t hash_pod_set(uint64_t hash, const struct fleet_pod_set *original)
{
    struct fleet_pod_set set;

    memcpy(&set, original, sizeof(set));
    fold_text(&hash, &set.name);
    fold_text(&hash, &set.required_level);
    fold_text(&hash, &set.group);
    fold_text(&hash, &set.priority_class);
    fold_text(&hash, &set.preferred_level);
    LIST_EACH(layer, &set.layers)
        hash = hash_number(hash_text(hash, layer->level), (uint64_t)layer->size);
    CLEAR(set.layers);
    hash = fleet_requests_hash(hash, &set.charged);
    CLEAR(set.charged);

    /* These say only whether and where a claim's pods can be placed, and one that waits for a
     * volume stands for no other. */
    CLEAR(set.labels);
    set.rules = NULL;
    CLEAR(set.volume_claims);

    /* Its shape stands for these. */
    CLEAR(set.requests);
    CLEAR(set.to_kueue);
    CLEAR(set.claim_templates);
    CLEAR(set.constraints);
    return hash_bytes(hash, &set, sizeof(set));
}

/* The planner takes one workload of a line to stand for those behind it, so they must agree in all
 * that it reads. Hence the whole record is hashed, but for what is cleared here. A new field counts
 * with no change to this file: a number by its value, and a pointer by its address, which at worst
 * gives each workload a line of its own until it is folded in. */
static uint64_t likeness_of(const struct fleet_workload *original)
{
    struct fleet_workload workload;
    uint64_t hash = HASH_START;

    memcpy(&workload, original, sizeof(workload));
    fold_text(&hash, &workload.job.api_version);
    fold_text(&hash, &workload.job.kind);
    fold_text(&hash, &workload.local_queue);
    fold_text(&hash, &workload.class_name);
    fold_text(&hash, &workload.recipe);
    fold_text(&hash, &workload.fleeting_folder);
    LIST_EACH(set, &workload.pod_sets)
        hash = hash_pod_set(hash, set);
    CLEAR(workload.pod_sets);

    /* Who it is, and its place in the line. */
    CLEAR(workload.object);
    CLEAR(workload.job);
    CLEAR(workload.first_slice);
    CLEAR(workload.submitted_at);

    /* The rest of Kueue's message is read only of claims, and changes at each of its tries. */
    CLEAR(workload.pending.text);
    workload.pending.topics &= KUEUE_INVALID_REQUESTS;
    return hash_bytes(hash, &workload, sizeof(workload));
}

static bool only_waits(const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    return workload && !work->start && !work->recalls.count && workload->local_queue &&
           !work->follows && !workload->replaces && workload->active && !workload->finished &&
           !workload->reserved_in && !workload->admitted && !workload->hold.reason;
}

/* The key spells out the queue, so that no tenant can get into another's line by a collision. */
static struct fleet_line *line_for(struct fleet_scope *scope, const struct fleet_workload *workload)
{
    char key[63 + 1 + 253 + 1 + 16 + 1];
    struct fleet_line *line;

    snprintf(key, sizeof(key), "%.63s/%.253s/%016" PRIx64, workload->object.ns ?: "",
             workload->local_queue, likeness_of(workload));
    HASH_FIND_STR(scope->lines, key, line);
    if (!line) {
        line = mem_alloc(1, sizeof(*line));
        line->key = mem_strdup(key);
        HASH_ADD_STR(scope->lines, key, line);
    }
    return line;
}

/* How many are ahead of it. */
static size_t place_of(const struct fleet_work *work)
{
    size_t low = 0, high = work->line->works.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct fleet_work *other = work->line->works.items[middle];

        if (other->in_line_since != work->in_line_since ? other->in_line_since < work->in_line_since
                                                        : strcmp(other->uid, work->uid) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void join(struct fleet_line *line, struct fleet_work *work)
{
    work->line = line;
    work->in_line_since = work->workload->submitted_at;

    size_t place = place_of(work), behind = line->works.count - place;
    LIST_ADD(&line->works, work);
    memmove(&line->works.items[place + 1], &line->works.items[place],
            behind * sizeof(struct fleet_work *));
    line->works.items[place] = work;
    line->noted = NULL;
    work->scope->pressing |= place <= line->reach; /* it may be a claim */
}

static void leave(struct fleet_work *work)
{
    size_t place = place_of(work);
    struct fleet_line *line = TAKE(work->line);

    memmove(&line->works.items[place], &line->works.items[place + 1],
            (--line->works.count - place) * sizeof(struct fleet_work *));
    if (line->works.count)
        return;
    HASH_DEL(work->scope->lines, line);
    free(line->works.items);
    free(line->key);
    free(line);
}

void fleet_step_out(struct fleet_work *work)
{
    if (work->line) {
        leave(work);
    } else if (work->single_prev) {
        DL_DELETE2(work->scope->singles, work, single_prev, single_next);
        work->single_prev = NULL;
    }
}

void fleet_line_up(struct fleet_work *work)
{
    if (!only_waits(work)) {
        if (work->single_prev)
            return;
        fleet_step_out(work);
        DL_APPEND2(work->scope->singles, work, single_prev, single_next);
        return;
    }
    if (work->line == line_for(work->scope, work->workload) &&
        work->in_line_since == work->workload->submitted_at)
        return;
    fleet_step_out(work); /* which may free that line */
    join(line_for(work->scope, work->workload), work);
}

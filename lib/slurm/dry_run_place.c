#include "base/compare.h"
#include "base/text.h"
#include "slurm/dry_run.h"

enum mark { UNFIT, FIT, REQUIRED };

static struct slurm_amounts share_of(const struct slurm_job *job)
{
    int64_t nodes = GREATER(job->requests.nodes, 1);

    return (struct slurm_amounts){1, (job->requests.cpus + nodes - 1) / nodes,
                                  job->requests.memory_mib / nodes,
                                  (job->requests.gpus + nodes - 1) / nodes};
}

void slurm_node_space_occupy(struct slurm_node_space *space, const struct slurm_job_info *seen)
{
    struct slurm_amounts share = share_of(&seen->job);

    space->free.cpus -= share.cpus;
    space->free.memory_mib -= share.memory_mib;
    space->free.gpus -= share.gpus;
    space->is_shared = true;
    space->is_closed |= seen->is_exclusive;
}

/* "a&b", "a,b" or "a|b". */
static bool has_features(const struct slurm_node *node, const char *wanted)
{
    bool any = wanted && strchr(wanted, '|');

    for (size_t length; wanted && *wanted; wanted += length + (wanted[length] != '\0')) {
        length = strcspn(wanted, "&,|");
        if (slurm_names_have(node->features, wanted, length) == any)
            return any;
    }
    return !any;
}

bool slurm_node_is_of_kind(const struct slurm_node *node, const struct slurm_job_info *seen)
{
    const char *type = seen->job.gpu_type;

    return (!type || slurm_names_have(node->gpu_types, type, strcspn(type, ","))) &&
           (seen->has_untracked_needs || has_features(node, seen->job.features));
}

bool slurm_want_same_kind(const struct slurm_job_info *a, const struct slurm_job_info *b)
{
    return a->has_untracked_needs == b->has_untracked_needs &&
           text_equal(a->job.gpu_type, b->job.gpu_type) &&
           text_equal(a->job.features, b->job.features);
}

bool slurm_dry_run_suits(const struct slurm_dry_run *dry_run, size_t at,
                         const struct slurm_job_info *seen)
{
    const struct slurm_sample *sample = dry_run->cluster->sample;
    const struct slurm_node_space *space = &dry_run->spaces[at];
    struct slurm_amounts share = share_of(&seen->job);

    return !space->is_closed && !(seen->is_exclusive && space->is_shared) &&
           space->free.cpus >= share.cpus && (!share.gpus || space->free.gpus >= share.gpus) &&
           (!sample->counts_memory || space->free.memory_mib >= share.memory_mib) &&
           slurm_node_is_of_kind(&sample->nodes.items[at], seen);
}

static void keep_to_reservation(struct slurm_dry_run *dry_run,
                                const struct slurm_partition *partition, const char *name)
{
    const struct slurm_sample *sample = dry_run->cluster->sample;
    AUTO_FREE bool *inside = mem_alloc(sample->nodes.count + 1, sizeof(bool));

    for (size_t i = 0; i < sample->reservations.count; i++)
        if (slurm_names_have(name, sample->reservations.items[i].name,
                             strlen(sample->reservations.items[i].name)))
            LIST_EACH(at, &dry_run->cluster->reserved[i])
                inside[*at] = true;
    LIST_EACH(at, &partition->nodes)
        if (!inside[*at])
            dry_run->spaces[*at].mark = UNFIT;
}

/* False if a node that it requires does not suit. */
static bool obey_node_lists(struct slurm_dry_run *dry_run, const struct slurm_job *job)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    slurm_positions excluded = slurm_cluster_locate(dry_run->cluster, job->excluded_nodes, &arena);
    slurm_positions required = slurm_cluster_locate(dry_run->cluster, job->required_nodes, &arena);

    LIST_EACH(at, &excluded)
        dry_run->spaces[*at].mark = UNFIT;
    LIST_EACH(at, &required) {
        if (dry_run->spaces[*at].mark == UNFIT)
            return false;
        dry_run->spaces[*at].mark = REQUIRED;
    }
    return true;
}

/* Leaves the marks only under the switches that have the most nodes to offer. */
static void keep_to_switches(struct slurm_dry_run *dry_run, const struct slurm_partition *partition)
{
    const int *leaves = dry_run->cluster->leaves;
    size_t count = dry_run->cluster->topology->leaves.count;
    AUTO_FREE int64_t *offers = mem_alloc(count, sizeof(*offers));
    const int64_t taken = -1, needed = (int64_t)partition->nodes.count + 1;

    LIST_EACH(at, &partition->nodes)
        if (leaves[*at] >= 0 && dry_run->spaces[*at].mark)
            offers[leaves[*at]] += dry_run->spaces[*at].mark == REQUIRED ? needed : 1;
    for (size_t round = 0; round < LESSER((size_t)dry_run->switches, count); round++) {
        size_t best = 0;

        for (size_t i = 1; i < count; i++)
            best = offers[i] > offers[best] ? i : best;
        offers[best] = taken;
    }
    LIST_EACH(at, &partition->nodes)
        if (leaves[*at] < 0 || offers[leaves[*at]] != taken)
            dry_run->spaces[*at].mark = UNFIT;
}

/* Goes round the partition three times, from a step on. Required nodes go first. Those that were
 * free anyway go before those that the try cleared, so that the evidence names no more than stood
 * in the way. Leaves `step` at the first node that it took, or at the end. */
static bool take(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                 const struct slurm_job_info *seen, bool is_marked, size_t *step)
{
    size_t count = partition->nodes.count;
    int64_t lacking = seen->job.requests.nodes;

    for (size_t next = *step; lacking && next < 3 * count; next++) {
        size_t at = partition->nodes.items[next % count];
        struct slurm_node_space *space = &dry_run->spaces[at];
        size_t its_turn = space->mark == REQUIRED ? 0 : space->was_cleared ? 2 : 1;

        dry_run->cluster->effort++;
        if (its_turn == next / count &&
            (is_marked ? space->mark != UNFIT : slurm_dry_run_suits(dry_run, at, seen))) {
            slurm_node_space_occupy(space, seen);
            space->is_used = true;
            lacking--;
        }
        *step += lacking == seen->job.requests.nodes;
    }
    return !lacking;
}

static bool place_by_marks(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                           const struct slurm_job_info *seen, unsigned without)
{
    dry_run->cluster->effort += partition->nodes.count;
    LIST_EACH(at, &partition->nodes)
        dry_run->spaces[*at].mark = slurm_dry_run_suits(dry_run, *at, seen) ? FIT : UNFIT;
    if (seen->job.reservation)
        keep_to_reservation(dry_run, partition, seen->job.reservation);

    bool is_placed = (without & SLURM_NODE_LISTS) || obey_node_lists(dry_run, &seen->job);
    if (is_placed && dry_run->switches && !(without & SLURM_SWITCHES))
        keep_to_switches(dry_run, partition);
    is_placed = is_placed && take(dry_run, partition, seen, true, &(size_t){0});
    LIST_EACH(at, &partition->nodes)
        dry_run->spaces[*at].mark = UNFIT;
    return is_placed;
}

static bool are_alike(const struct slurm_job_info *a, const struct slurm_job_info *b)
{
    struct slurm_amounts mine = share_of(&a->job), theirs = share_of(&b->job);

    return mine.cpus == theirs.cpus && mine.memory_mib == theirs.memory_mib &&
           mine.gpus == theirs.gpus && a->is_exclusive == b->is_exclusive &&
           slurm_want_same_kind(a, b);
}

/* Room only shrinks in a try, so a node that did not suit a job does not suit the next one like it.
 * That makes a flood of such jobs cost their number plus the nodes', and not the product. */
static bool place_anywhere(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                           const struct slurm_job_info *seen)
{
    if (dry_run->last.partition != partition || !are_alike(dry_run->last.job, seen))
        dry_run->last = (struct slurm_cursor){partition, seen, partition->nodes.count};
    return take(dry_run, partition, seen, false, &dry_run->last.step);
}

bool slurm_dry_run_place(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                         const struct slurm_job_info *seen, unsigned without)
{
    const struct slurm_job *job = &seen->job;

    if (slurm_cluster_is_spent(dry_run->cluster))
        return false;
    if (job->reservation || job->required_nodes || job->excluded_nodes ||
        (dry_run->switches && !(without & SLURM_SWITCHES)))
        return place_by_marks(dry_run, partition, seen, without);
    return place_anywhere(dry_run, partition, seen);
}

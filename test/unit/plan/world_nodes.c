/* Which node a pod gets: from the scheduler, or beforehand from Kueue's topology-aware one. */
#include "world.h"

#include "base/compare.h"
#include "base/text.h"

#define MOST_RACKS 8

void world_label_node(struct world *world, int index, const char *key, const char *value)
{
    struct world_node *node = &world->nodes.items[index];
    size_t kept = 0;

    LIST_EACH(label, &node->labels)
        if (!text_equal(label->key, key))
            node->labels.items[kept++] = *label;
    node->labels.count = kept;
    if (value)
        ARENA_ADD(&world->arena, &node->labels,
                  {arena_strdup(&world->arena, key), arena_strdup(&world->arena, value)});
    world_touch(world, &node->stamp);
}

static bool is_selected(const struct world_node *node, const fleet_labels *selector)
{
    LIST_EACH(wanted, selector) {
        bool found = false;

        LIST_EACH(label, &node->labels)
            found |= text_equal(label->key, wanted->key) && text_equal(label->value, wanted->value);
        if (!found)
            return false;
    }
    return true;
}

bool world_node_suits(const struct world_node *node, const struct world_job *job)
{
    return !node->dead && !node->cordoned && node->flavor == job->spec.flavor &&
           is_selected(node, &job->spec.selector);
}

static bool has_room(const struct world_node *node, const struct world_job *job)
{
    return node->gpus - node->used >= job->spec.gpus && world_node_suits(node, job);
}

int world_find_rack(const struct world *world, const struct world_job *job)
{
    int holds[MOST_RACKS] = {0};

    if (!world->nodes.items)
        return WORLD_NONE;
    if (job->has_rack)
        return job->rack;

    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone && !(*pod)->deleted_by && (*pod)->node != WORLD_NONE)
            return world->nodes.items[(*pod)->node].rack;
    /* The real Kueue would have named the rack, and the answer would keep to that. */
    LIST_EACH(node, &world->nodes)
        if (job->place.count && text_equal(job->place.items->mark, node->name))
            return node->rack;
    LIST_EACH(node, &world->nodes)
        if (has_room(node, job) &&
            (holds[node->rack] += (node->gpus - node->used) / job->spec.gpus) >= job->spec.pods)
            return node->rack;
    return WORLD_NONE;
}

void world_name_rack(struct world *world, struct world_job *job)
{
    if (!job->spec.one_rack || !job->admitted || job->places.count || job->has_rack)
        return;
    job->rack = world_find_rack(world, job);
    job->has_rack = job->rack != WORLD_NONE;
    if (job->has_rack)
        world_touch(world, &job->stamp);
}

static bool has_vacant_place(const struct world_job *job, int node)
{
    int vacant = 0;

    LIST_EACH(place, &job->places)
        vacant += *place == node;
    LIST_EACH(pod, &job->pods)
        vacant -= !(*pod)->gone && (*pod)->node == node;
    return vacant > 0;
}

/* A taint that it would rather avoid outweighs all else. */
static int score(const struct world *world, const struct world_node *node,
                 const struct world_job *job, const struct world_pod *pod)
{
    int idle = node->gpus - node->used, tolerated = 0;

    LIST_EACH(spot, &pod->place)
        if (!job->spec.tolerates_all && text_equal(spot->mark, node->name))
            tolerated = 1 << 20;
    return tolerated + (world->prefers == WORLD_EMPTIEST   ? idle
                        : world->prefers == WORLD_TIGHTEST ? -idle
                                                           : 0);
}

int world_choose_node(struct world *world, const struct world_job *job, const struct world_pod *pod)
{
    int rack = job->spec.one_rack ? world_find_rack(world, job) : 0;
    int count = (int)world->nodes.count, best = WORLD_NONE;

    for (int i = 0, first = world->scatters ? world_random(world, 0, count - 1) : 0;
         world->nodes.items && i < count; i++) {
        int index = (first + i) % count;
        const struct world_node *node = &world->nodes.items[index];

        if (!has_room(node, job) || (job->places.count ? !has_vacant_place(job, index)
                                                       : job->spec.one_rack && node->rack != rack))
            continue;
        if (best == WORLD_NONE ||
            score(world, node, job, pod) > score(world, &world->nodes.items[best], job, pod))
            best = index;
    }
    return best;
}

static int unassigned_pods(const struct world_node *node, const struct world_job *job, int rack)
{
    return world_node_suits(node, job) && (rack == WORLD_NONE || node->rack == rack)
               ? (node->gpus - node->assigned) / job->spec.gpus
               : 0;
}

static bool rack_holds(const struct world *world, const struct world_job *job, int rack)
{
    int pods = 0;

    LIST_EACH(node, &world->nodes)
        pods += unassigned_pods(node, job, rack);
    return pods >= job->spec.pods;
}

/* The rack to assign it within, which is WORLD_NONE for any. */
static bool find_assignment(const struct world *world, const struct world_job *job, int *rack)
{
    if (!job->spec.one_rack)
        return rack_holds(world, job, *rack = WORLD_NONE);
    for (*rack = 0; *rack < MOST_RACKS; ++*rack)
        if (rack_holds(world, job, *rack))
            return true;
    return false;
}

bool world_can_assign(const struct world *world, const struct world_job *job)
{
    return !world->assigns_nodes || find_assignment(world, job, &(int){0});
}

/* The node with room for the fewest such pods, among those with room for `least`. */
static struct world_node *least_free(struct world *world, const struct world_job *job, int rack,
                                     int least)
{
    struct world_node *best = NULL;

    LIST_EACH(node, &world->nodes) {
        int pods = unassigned_pods(node, job, rack);

        if (pods >= least && (!best || pods < unassigned_pods(best, job, rack)))
            best = node;
    }
    return best;
}

/* Kueue's LeastFreeCapacity: one node for all the pods if there is one, and else the fullest. */
void world_assign(struct world *world, struct world_job *job)
{
    int rack;

    if (!world->assigns_nodes || !find_assignment(world, job, &rack))
        return;

    struct world_node *for_all = least_free(world, job, rack, job->spec.pods);
    for (int i = 0; i < job->spec.pods; i++) {
        struct world_node *node = for_all ?: least_free(world, job, rack, 1);

        node->assigned += job->spec.gpus;
        ARENA_ADD(&job->arena, &job->places, (int)(node - world->nodes.items));
    }
}

void world_count_places(struct world *world, const struct world_job *job, int sign)
{
    LIST_EACH(place, &job->places)
        world->nodes.items[*place].assigned += sign * job->spec.gpus;
}

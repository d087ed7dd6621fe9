/* Whether a claim has a place wherever the scheduler puts the claims before it.
 *
 * With all that can leave gone, a domain that holds `n` pods of a request is lost to it once others
 * have cost it n - count + 1 of those places. The request is safe while the sum of that over its
 * domains is more than the others can cost it at worst. That errs only towards doubt. */
#include "plan/nodes/claimants.h"

/* Requests for pods of one size in the same domains. There may be thousands of claims, in few
 * shapes.
 */
struct shape {
    const struct pod_request *request;
    int64_t *places;        /* by domain */
    LIST(bool) meets;       /* by shape, as far as was needed: whether the two share a node */
    int64_t requests, pods; /* of the claims so far */
    /* Of the safe claims so far: the least that would put one in doubt, and its best domain's
     * worth. */
    int64_t slack, best;
};

struct risks {
    const struct cohort *cohort;
    const struct node_map *map;
    LIST(struct shape *) shapes;
    const struct shape **marks; /* by host index */
};

static struct shape *shape_of(struct risks *risks, const struct pod_request *request)
{
    const struct node_map *map = risks->map;
    struct arena *arena = risks->cohort->arena;

    LIST_EACH(known, &risks->shapes)
        if ((*known)->request->domains.items == request->domains.items &&
            !memcmp((*known)->request->needs, request->needs,
                    map->resources.count * sizeof(*request->needs)))
            return *known;

    struct shape *shape = ARENA_NEW(arena, struct shape, 1);
    struct pod_request any_number = {request->needs, INT32_MAX, .domains = request->domains};
    *shape = (struct shape){request, ARENA_NEW(arena, int64_t, request->domains.count),
                            .slack = INT64_MAX};
    LIST_EACH(domain, &request->domains)
        LIST_EACH(space, domain)
            shape->places[domain - request->domains.items] +=
                node_holds(map, (*space)->free, &any_number);
    return *ARENA_ADD(arena, &risks->shapes, shape);
}

static bool has_marked_node(const struct risks *risks, const struct shape *shape,
                            const struct shape *marker)
{
    LIST_EACH(domain, &shape->request->domains)
        LIST_EACH(space, domain)
            if (risks->marks[node_index(risks->map, *space)] == marker)
                return true;
    return false;
}

static void find_meetings(struct risks *risks, struct shape *shape)
{
    if (shape->meets.count == risks->shapes.count)
        return;
    LIST_EACH(domain, &shape->request->domains)
        LIST_EACH(space, domain)
            risks->marks[node_index(risks->map, *space)] = shape;
    while (shape->meets.count < risks->shapes.count)
        ARENA_ADD(risks->cohort->arena, &shape->meets,
                  has_marked_node(risks, risks->shapes.items[shape->meets.count], shape));
}

/* The most that `pods` of `other`, in so many requests, can cost `shape`. A request that is kept to
 * one of the same domains can take no more than the `best` one is worth. */
static int64_t harm(const struct risks *risks, const struct shape *shape, int64_t best,
                    const struct shape *other, int64_t requests, int64_t pods)
{
    int64_t each = 0;

    for (size_t i = 0; i < risks->map->resources.count; i++) {
        quantity_milli needs = shape->request->needs[i];

        if (needs)
            each = GREATER(
                each, (int64_t)LESSER((other->request->needs[i] + needs - 1) / needs, INT16_MAX));
    }
    return other->request->domains.items == shape->request->domains.items
               ? LESSER(pods * each, requests * best)
               : pods * each;
}

/* False if the claims so far could leave it no place. */
static bool is_safe(struct risks *risks, struct shape *shape, int64_t count)
{
    int64_t worth = 0, best = 0, harmed = 0;

    for (size_t i = 0; i < shape->request->domains.count; i++) {
        worth += GREATER(shape->places[i] - count + 1, 0);
        best = GREATER(best, shape->places[i] - count + 1);
    }
    for (size_t i = 0; i < shape->meets.count; i++) {
        const struct shape *other = risks->shapes.items[i];

        if (shape->meets.items[i])
            harmed += harm(risks, shape, best, other, other->requests, other->pods);
    }
    if (harmed >= worth)
        return !harmed;
    shape->slack = LESSER(shape->slack, worth - harmed);
    shape->best = GREATER(shape->best, best);
    return true;
}

/* Counts it as placed before the safe claims so far. False, and nothing is counted, if that would
 * put one of them in doubt. */
static bool goes_first(struct risks *risks, const struct shape *shape, int64_t count)
{
    for (int counting = 0; counting < 2; counting++)
        for (size_t i = 0; i < shape->meets.count; i++) {
            struct shape *other = risks->shapes.items[i];

            if (!shape->meets.items[i] || other->slack == INT64_MAX)
                continue;
            int64_t left = other->slack - harm(risks, other, other->best, shape, 1, count);
            if (counting)
                other->slack = left;
            else if (left <= 0)
                return false;
        }
    return true;
}

static void weigh(struct risks *risks, struct claimant *claimant)
{
    struct shape **shapes =
        ARENA_NEW(risks->cohort->arena, struct shape *, claimant->requests.count);

    for (size_t i = 0; i < claimant->requests.count; i++) {
        find_meetings(risks, shapes[i] = shape_of(risks, &claimant->requests.items[i]));
        if (!claimant->has_no_place && claimant_can_be_held(claimant))
            claimant->overtakes |= !goes_first(risks, shapes[i], claimant->requests.items[i].count);
    }
    for (size_t i = 0; i < claimant->requests.count && !claimant->has_no_place; i++)
        claimant->in_doubt |= !is_safe(risks, shapes[i], claimant->requests.items[i].count);
    for (size_t i = 0; i < claimant->requests.count; i++) {
        shapes[i]->requests++;
        shapes[i]->pods += claimant->requests.items[i].count;
    }
}

/* Alike pods that may go anywhere cannot take more of each other's places than they use. */
static bool are_alike(const struct claimants *claimants)
{
    const struct node_map *map = claimants->map;
    const struct pod_request *first = NULL;

    LIST_EACH(claimant, &claimants->all)
        LIST_EACH(request, &claimant->requests) {
            first = first ?: request;
            if (claimant->has_no_place || request->domains.count > 1 ||
                request->domains.items != first->domains.items ||
                memcmp(request->needs, first->needs,
                       map->resources.count * sizeof(*request->needs)) != 0)
                return false;
        }
    return true;
}

/* Work that can never be placed whole is admitted all the same, and its pods take what comes free.
 */
static bool will_have_pods(const struct claimant *claimant)
{
    const struct job *job = claimant->job;

    return !claimant->has_no_place || job->state == JOB_ADMITTED ||
           (job->state == JOB_AT_GATE && !claimant->overtakes);
}

void placement_risk_weigh(struct claimants *claimants)
{
    struct node_map *map = claimants->map;

    if (claimants->all.count < 2 || are_alike(claimants))
        return;

    const struct cohort *cohort = map->cohort;
    struct risks risks = {
        cohort, map, {0}, ARENA_NEW(cohort->arena, const struct shape *, map->all.count)};
    node_map_empty_for(map, LIST_LAST(&claimants->all)->job);
    /* Admitted work cannot be held, so it comes before all that still waits. */
    for (int waiting = 0; waiting < 2; waiting++)
        LIST_EACH(claimant, &claimants->all)
            if (will_have_pods(claimant) && job_waits(claimant->job) == waiting)
                weigh(&risks, claimant);
}

/* What the nodes mean for a promise, and for the need of a victim. Several claims are never packed
 * together here: a claim has a place if it has one wherever the others go. */
#include "base/compare.h"
#include "formula.h"
#include "referee.h"

#define MOST_RACKS 8

/* Whether its pods are out of the way. */
typedef bool is_gone(const struct world *world, const struct world_job *job, const void *context);

static int pods_to_place(const struct world_job *job)
{
    int pods = job->spec.pods - job->done;

    LIST_EACH(pod, &job->pods)
        pods -= job->admitted && !(*pod)->gone && !(*pod)->deleted_by && (*pod)->node != WORLD_NONE;
    return formula_waits(job) || (job->reserved && job->active && !job->finished) ? pods : 0;
}

static bool is_claim(const struct world *world, const struct world_job *job)
{
    return pods_to_place(job) > 0 &&
           (job->fits || job->may_claim || formula_displaces(world, job, false));
}

static bool is_loan(const struct world_job *job)
{
    return job->class->yields && !formula_is_firm(job) && !(job->class->promises && !job->admitted);
}

static int used_on(const struct world *world, int node, is_gone *gone, const void *context)
{
    int used = 0;

    LIST_EACH(job, &world->jobs)
        LIST_EACH(pod, &(*job)->pods)
            if (!(*pod)->gone && (*pod)->node == node && !gone(world, *job, context))
                used += (*job)->spec.gpus;
    return used;
}

static bool is_not_firm(const struct world *world UNUSED, const struct world_job *job,
                        const void *context UNUSED)
{
    return is_loan(job) || !job->admitted || job->finished;
}

static bool has_firm_work(const struct world *world, int node)
{
    return used_on(world, node, is_not_firm, NULL);
}

/* How many of its places the others could cost it. */
static int count_rivals(const struct world *world, const struct world_job *job)
{
    int places = 0;

    LIST_EACH(each, &world->jobs) {
        const struct world_job *other = *each;

        if (other != job && other->spec.flavor == job->spec.flavor &&
            (is_claim(world, other) || other->admitted))
            places += GREATER(pods_to_place(other), 0) *
                      ((other->spec.gpus + job->spec.gpus - 1) / job->spec.gpus);
    }
    return places;
}

static int count_places(const struct world *world, const struct world_job *job, bool beside_firm,
                        is_gone *gone, const void *context)
{
    int places[MOST_RACKS] = {0}, most = 0;
    int rack = job->spec.one_rack && job->admitted ? world_find_rack(world, job) : WORLD_NONE;

    for (int i = 0; i < (int)world->nodes.count; i++) {
        const struct world_node *node = &world->nodes.items[i];
        int *in_domain = &places[job->spec.one_rack ? node->rack : 0];

        if (!world_node_suits(node, job) || (rack != WORLD_NONE && node->rack != rack) ||
            (beside_firm && !has_firm_work(world, i)))
            continue;
        *in_domain += (node->gpus - used_on(world, i, gone, context)) / job->spec.gpus;
        most = GREATER(most, *in_domain);
    }
    return most;
}

static bool has_place(const struct world *world, const struct world_job *job, bool beside_firm,
                      is_gone *gone, const void *context)
{
    return count_places(world, job, beside_firm, gone, context) - count_rivals(world, job) >=
           pods_to_place(job);
}

static instant_ms due_of(const struct world_job *claim)
{
    return claim->claimed_at + policy_horizon(claim->class);
}

/* Had it been recalled as soon as the claim came. One that was lent to later is no excuse. */
static bool could_have_left(const struct world *world UNUSED, const struct world_job *job,
                            const void *context)
{
    const struct world_job *claim = context;
    const struct policy_yield *yield = &job->class->yield;

    if (!job->admitted || job->finished)
        return claim->claimed_at + job->spec.grace <= due_of(claim);
    return is_loan(job) && (job->admitted_at > claim->claimed_at + REFEREE_SLACK_MS ||
                            GREATER(claim->claimed_at, job->admitted_at + yield->min_runtime) +
                                    yield->notice + job->spec.grace <=
                                due_of(claim));
}

bool referee_could_be_placed(const struct world *world, const struct world_job *claim)
{
    /* Wherever its quota is free, so is a GPU. */
    return (claim->spec.gpus == 1 && !claim->spec.one_rack && !claim->spec.selector.count) ||
           has_place(world, claim, false, could_have_left, claim);
}

struct sparing {
    const struct world_job *spared, *claim;
};

static bool leaves_in_time(const struct world *world, const struct world_job *job,
                           const void *context)
{
    const struct sparing *sparing = context;
    instant_ms gone_at = referee_victim_gone_at(world, job);
    instant_ms promised = sparing->claim->start.promised_start;

    return job != sparing->spared && gone_at &&
           (!promised || gone_at + REFEREE_SLACK_MS <=
                             promised - sparing->claim->class->promise.start_allowance);
}

/* Whether, even if each waiting claim opened nodes, enough would stay free of firm work for all
 * that the owners could ask for whole. */
static bool has_nodes_to_spare(const struct world *world, int flavor)
{
    int spare = 0, size = 1;

    for (int i = 0; i < (int)world->nodes.count; i++)
        if (world->nodes.items[i].flavor == flavor) {
            spare += !has_firm_work(world, i);
            size = world->nodes.items[i].gpus;
        }
    for (int queue = 1; queue < world->queue_count; queue++) {
        int idle = world->queues[queue].terms ? formula_owned(world, queue, flavor) : 0;

        LIST_EACH(job, &world->jobs)
            if ((*job)->spec.queue == queue && !is_not_firm(world, *job, NULL))
                idle -= world_need(*job, flavor);
        spare -= GREATER(idle, 0) / size;
    }
    LIST_EACH(job, &world->jobs)
        if ((*job)->spec.flavor == flavor && is_claim(world, *job))
            spare -= pods_to_place(*job);
    return spare >= 0;
}

static bool would_join(const struct world *world, const struct world_job *claim,
                       const struct world_job *victim)
{
    bool is_beside_firm = false;

    LIST_EACH(pod, &victim->pods)
        is_beside_firm |=
            !(*pod)->gone && (*pod)->node != WORLD_NONE && has_firm_work(world, (*pod)->node);
    return world->steers && (!claim->class->yields || claim->class->promises) &&
           (is_beside_firm || count_rivals(world, claim)) &&
           !has_nodes_to_spare(world, claim->spec.flavor);
}

bool referee_frees_a_node(const struct world *world, const struct world_job *victim)
{
    LIST_EACH(each, &world->jobs) {
        const struct world_job *claim = *each;

        if (claim != victim && claim->spec.flavor == victim->spec.flavor &&
            is_claim(world, claim) &&
            !has_place(world, claim, would_join(world, claim, victim), leaves_in_time,
                       &(struct sparing){victim, claim}))
            return true;
    }
    return false;
}

static bool leaves(const struct world *world, const struct world_job *job, const void *spared)
{
    return job != spared && referee_victim_gone_at(world, job);
}

bool referee_is_in_the_way(const struct world *world, const struct world_job *victim,
                           const struct world_job *claim)
{
    int pods = pods_to_place(claim);

    return count_places(world, claim, false, leaves, victim) < pods &&
           count_places(world, claim, false, leaves, NULL) >= pods;
}

/* A promise is for the whole run: firm work's later pods are claims too. */
#include "base/compare.h"
#include "formula.h"
#include "referee.h"

static bool lacks_place(const struct world_pod *pod)
{
    return !pod->gone && !pod->deleted_by && pod->node == WORLD_NONE;
}

/* Whether something else is under way, for which the pod may have to wait. */
static bool has_company(const struct world *world, const struct world_pod *waiting)
{
    LIST_EACH(each, &world->jobs) {
        const struct world_job *job = *each;
        const struct reclaim_receipt *recall = world_recall_of(job);

        if ((recall && recall->phase <= PHASE_EVICTED) || (job->fits && formula_waits(job)))
            return true;
        LIST_EACH(pod, &job->pods)
            if (*pod != waiting && !(*pod)->gone &&
                ((*pod)->deleted_by || !job->admitted || (job->fits && lacks_place(*pod))))
                return true;
    }
    return false;
}

static bool holds_without_loans(const struct world *world, const struct world_job *job, int index)
{
    const struct world_node *node = &world->nodes.items[index];
    int idle = node->gpus - node->used;

    LIST_EACH(loan, &world->jobs)
        LIST_EACH(pod, &(*loan)->pods)
            if (!(*pod)->gone && (*pod)->node == index && (*loan)->class->yields &&
                !formula_is_firm(*loan) && !(*loan)->spared && !(*loan)->ran_unasked)
                idle += (*loan)->spec.gpus;
    return !node->dead && !node->cordoned && node->flavor == job->spec.flavor &&
           idle >= job->spec.gpus;
}

void referee_check_later_pods(struct world *world, const struct world_job *job)
{
    struct referee *referee = world->context;

    if (!job->admitted || !job->run_start || !job->fits || job->finished || !job->class->promises ||
        (job->class->yields && !formula_is_firm(job)) || job->spec.one_rack || job->places.count ||
        job->spec.selector.count || world->paused || world->slowness || !world->fleet ||
        world->policy->mode != POLICY_ENFORCE)
        return;
    LIST_EACH(pod, &job->pods) {
        if (!lacks_place(*pod) || !(*pod)->waited)
            continue;

        bool has_hope = false;
        for (size_t node = 0; node < world->nodes.count; node++)
            has_hope |= holds_without_loans(world, job, (int)node);
        if (!has_hope || has_company(world, *pod))
            (*pod)->excused_at = world->now;
        else if (world_reached(world, GREATER(GREATER((*pod)->excused_at, (*pod)->created_at),
                                              GREATER(referee->up_since, referee->upset_at)) +
                                          job->class->promise.start_within))
            referee_fault(world, LENDS_ONLY_WHAT_CAN_COME_BACK, job,
                          "has a pod that waits behind loans, and none is recalled");
    }
}

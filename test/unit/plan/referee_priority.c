/* What priority, and a class that both promises and yields, may and may not do. */
#include "formula.h"
#include "referee.h"

static struct referee *referee_of(const struct world *world)
{
    return world->context;
}

static bool is_neighbour(const struct world_job *a, const struct world_job *b)
{
    return a != b && formula_shares_quota(a, b);
}

static bool is_making_way(const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    return recall && recall->cause == CAUSE_PRIORITY && recall->phase < PHASE_EVICTED;
}

/* The urgent job fits its tenant's quota as it is, and lacks only nodes. */
static bool clears_a_place(const struct world *world, const struct world_job *job,
                           const struct world_job *urgent)
{
    return formula_lets_work_displace(world, job->spec.queue) && is_making_way(job) &&
           urgent->fits && urgent->class->promises && urgent->spec.priority > job->spec.priority &&
           referee_is_in_the_way(world, job, urgent);
}

bool referee_is_displaced(struct world *world, const struct world_job *job)
{
    int urgent = 0, freed = 0, firm = formula_is_firm(job) ? world_size(job) : 0;

    LIST_EACH(each, &world->jobs) {
        const struct world_job *other = *each;

        if (!is_neighbour(job, other))
            continue;
        if (clears_a_place(world, job, other))
            return true;
        if (other->spec.priority > job->spec.priority && formula_displaces(world, other, false))
            urgent += world_size(other);
        if (is_making_way(other) && other->spec.priority <= job->spec.priority &&
            formula_is_firm(other) == formula_is_firm(job))
            freed += world_size(other);
        if (other->admitted && !other->finished &&
            (!other->class->yields || formula_is_firm(other)))
            firm += world_size(other);
    }
    /* Firm work beyond a quota that was cut frees nothing that its tenant owns. */
    if (!urgent || (freed >= urgent && !job->spec.cpus && formula_is_firm(job) &&
                    firm <= formula_owned(world, job->spec.queue, job->spec.flavor)))
        return false;
    referee_of(world)->tally.displaced += is_making_way(job);
    return true;
}

static bool has_more_urgent_neighbour(const struct world *world, const struct world_job *job)
{
    LIST_EACH(other, &world->jobs)
        if (is_neighbour(job, *other) && (*other)->stamp.version &&
            (*other)->spec.priority > job->spec.priority)
            return true;
    return false;
}

static bool firm_work_fits(const struct world *world, const struct world_job *job)
{
    int firm = world_size(job);

    LIST_EACH(each, &world->jobs) {
        const struct world_job *other = *each;

        if (is_neighbour(job, other) && other->admitted && other->active && !other->finished &&
            (!other->class->yields || formula_is_firm(other)))
            firm += world_need(other, job->spec.flavor);
    }
    return firm <= formula_owned(world, job->spec.queue, job->spec.flavor);
}

void referee_check_standing(struct world *world, const struct world_job *job,
                            const struct start_receipt *receipt)
{
    struct referee *referee = referee_of(world);
    const struct receipt_run *run = LIST_LAST(&receipt->runs),
                             *before = LIST_LAST(&job->start.runs);
    bool is_calm = world->now >= referee->shaken_until && world->policy->mode == POLICY_ENFORCE;

    if (receipt->overtaken_at != job->start.overtaken_at) {
        referee->tally.overtaken++;
        if (!has_more_urgent_neighbour(world, job))
            referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                          "had its clock stopped, and nothing overtook it");
    }
    if (is_calm && !referee->upset_at && receipt->lapse && !job->start.lapse && job->exists &&
        job->active && !job->fits && has_more_urgent_neighbour(world, job))
        referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job, "is blamed for being overtaken");
    if (run && run->promoted_at && !(before && before->promoted_at)) {
        referee->tally.promoted++;
        if (is_calm && !firm_work_fits(world, job))
            referee_fault(world, LENDS_ONLY_WHAT_CAN_COME_BACK, job,
                          "was promoted beyond its quota");
    }
}

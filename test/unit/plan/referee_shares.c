/* What fairSharing promises: a recall is for a borrower with the lower share, and is not reversed.
 */
#include "referee.h"

#include "base/compare.h"
#include "base/text.h"
#include "formula.h"

static bool is_going(const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    return recall && recall->phase < PHASE_EVICTED;
}

/* Of a queue's work: what runs and stays, what of that is lent, and all that exists. */
struct holding {
    int staying[WORLD_FLAVORS], all[WORLD_FLAVORS];
    int lent;
};

static struct holding holding_of(const struct world *world, int queue)
{
    struct holding holding = {0};

    LIST_EACH(each, &world->jobs) {
        const struct world_job *job = *each;

        if (job->spec.queue != queue || !job->exists || job->finished)
            continue;
        holding.all[job->spec.flavor] += world_size(job);
        if (!job->reserved || !job->active || job->answer != FLEET_READY || is_going(job))
            continue;
        holding.staying[job->spec.flavor] += world_size(job);
        holding.lent += job->fits || job->spared ? 0 : world_size(job);
    }
    return holding;
}

static int borrowed(const struct world *world, int queue, const int *usage)
{
    int total = 0;

    for (int flavor = 0; flavor < WORLD_FLAVORS; flavor++)
        total += GREATER(usage[flavor] - world->queues[queue].quotas[flavor].nominal, 0);
    return total;
}

/* With no half-life, GPUs alone, and between siblings, the rule needs no more than the weights. The
 * victim's tenant is given the benefit of all its waiting work. */
static bool may_take_from(const struct world *world, const struct world_job *borrower,
                          const struct world_job *victim)
{
    const struct world_queue *own = &world->queues[borrower->spec.queue],
                             *other = &world->queues[victim->spec.queue];
    struct holding gains = holding_of(world, borrower->spec.queue),
                   loses = holding_of(world, victim->spec.queue);

    if (world->policy->half_life || own->parent != other->parent || world->counts_cpu)
        return true;
    gains.staying[borrower->spec.flavor] += world_size(borrower);
    if (gains.staying[borrower->spec.flavor] <= own->quotas[borrower->spec.flavor].nominal)
        return true; /* it borrows only from its tenant's claims, which cannot start */
    loses.all[victim->spec.flavor] -= world_size(victim);
    return borrowed(world, borrower->spec.queue, gains.staying) * other->weight <=
           borrowed(world, victim->spec.queue, loses.all) * own->weight;
}

static bool is_beneath(const struct world *world, int queue, int cohort)
{
    while (queue > cohort)
        queue = world->queues[queue].parent;
    return queue == cohort;
}

/* Whether the widest part of the tree that has the borrower, and not the victim, has the quota. */
static bool is_at_home(const struct world *world, const struct world_job *borrower,
                       const struct world_job *victim)
{
    int home = borrower->spec.queue, flavor = borrower->spec.flavor, left = -world_size(borrower);

    while (!is_beneath(world, victim->spec.queue, world->queues[home].parent))
        home = world->queues[home].parent;
    for (int queue = home; queue < world->queue_count; queue++)
        if (is_beneath(world, queue, home))
            left += world->queues[queue].quotas[flavor].nominal -
                    holding_of(world, queue).staying[flavor];
    return left >= 0;
}

static bool could_be_for(const struct world_job *borrower, const struct world_job *victim)
{
    return formula_waits(borrower) && borrower->class->yields &&
           borrower->spec.queue != victim->spec.queue &&
           (borrower->spec.flavor == victim->spec.flavor ||
            (borrower->spec.cpus && victim->spec.cpus));
}

/* More urgent work that is displacing its tenant's other work takes the quota that it would fit. */
static bool is_loan(const struct world *world, const struct world_job *victim)
{
    LIST_EACH(job, &world->jobs)
        if ((*job)->spec.queue == victim->spec.queue &&
            (*job)->spec.flavor == victim->spec.flavor && formula_is_firm(*job) &&
            world_recall_of(*job) && world_recall_of(*job)->cause == CAUSE_PRIORITY &&
            world_recall_of(*job)->phase < PHASE_RELEASED)
            return true;
    return !victim->fits;
}

void referee_check_share(struct world *world, const struct world_job *victim)
{
    LIST_EACH(job, &world->jobs)
        if (is_loan(world, victim) && could_be_for(*job, victim) &&
            (world->policy->shares_fairly
                 ? may_take_from(world, *job, victim)
                 : world->policy->reclaims_by_hierarchy && is_at_home(world, *job, victim)))
            return;
    referee_fault(world, NO_NEEDLESS_HARM, victim, "is recalled for a share that nobody is due");
}

/* The smallest job that it can have been evicted for, unless those are of several tenants. */
static const struct world_job *find_taker(const struct world *world, const struct world_job *victim)
{
    const struct world_job *taker = NULL;

    LIST_EACH(job, &world->jobs) {
        if (!could_be_for(*job, victim) || !text_equal((*job)->start.reason, "MakingRoom"))
            continue;
        if (taker && taker->spec.queue != (*job)->spec.queue)
            return NULL;
        taker = taker && world_size(taker) <= world_size(*job) ? taker : *job;
    }
    return taker;
}

/* With no half-life nothing is remembered, so shares may turn round once the work has changed. */
static bool is_reversed(const struct world *world, const struct referee_handover *earlier, int from,
                        int to)
{
    const struct referee *referee = world->context;
    int left = holding_of(world, from).lent;

    if (world->policy->half_life)
        return world->now < earlier->time + world->policy->half_life && left < earlier->gained;
    return earlier->time > referee->upset_at &&
           world->queues[from].parent == world->queues[to].parent && left < earlier->gained &&
           holding_of(world, to).lent >= earlier->left;
}

void referee_check_handover(struct world *world, const struct world_job *victim)
{
    struct referee *referee = world->context;
    const struct world_job *taker = find_taker(world, victim);
    int from = victim->spec.queue;

    if (!taker || world->trouble || world->slowness)
        return;

    int to = taker->spec.queue;
    LIST_EACH(earlier, &referee->handovers)
        if (earlier->from == to && earlier->to == from && is_reversed(world, earlier, from, to))
            referee_fault(world, NO_NEEDLESS_HARM, victim, "is evicted to reverse a recall");
    ARENA_ADD(&world->arena, &referee->handovers,
              {from, to, world->now, holding_of(world, from).lent,
               holding_of(world, to).lent + world_size(taker)});
    referee->tally.handovers++;
}

/* What evicting a job, or a set of jobs, costs. This is the one order of victims, whether they are
 * chosen for quota or to clear a node. */
#pragma once

#include "plan/quota/fit.h"

/* How far a job's recall has got, by what it costs to go on with it. */
enum cost_stage { COST_NOBODY, COST_WARNED, COST_PLANNED, COST_UNTOUCHED };

/* In the order in which they decide. All zeroes is the cost of evicting nobody. */
struct cost {
    enum cost_stage stage;
    int owned;      /* jobs, of which a firm one counts twice */
    double modesty; /* under fairSharing: more than 0, and the less the higher its tenant's share */
    int64_t price_micro;
    int shielded; /* jobs that a PodDisruptionBudget would keep */
    double harm;  /* the time that is lost, for each unit that is of use to the claims */
    int age;      /* of the run, in coarse steps */
    quantity_milli units;
    int turn;    /* how many of its tenant's lower priorities go before it */
    double loss; /* time by units, from which `harm` comes */
};

enum cost_stage cost_stage_of(const struct job *job);

/* Of evicting a job for claims that lack `shortfall` units. docs/architecture.md has the rule. */
struct cost cost_of(const struct cohort *cohort, const struct job *job, quantity_milli shortfall);

/* Negative if `a` is the cheaper, and so should go rather than `b`. */
static inline int cost_compare(const struct cost *a, const struct cost *b)
{
    ORDER_BY(a->stage, b->stage);
    ORDER_BY(a->owned, b->owned);
    ORDER_BY(a->modesty, b->modesty);
    ORDER_BY(a->price_micro, b->price_micro);
    ORDER_BY(a->shielded, b->shielded);
    ORDER_BY(a->harm, b->harm);
    ORDER_BY(a->age, b->age);
    ORDER_BY(a->units, b->units);
    ORDER_BY(a->turn, b->turn);
    return 0;
}

/* Adds a job to a set that would make one place for a claim. Every such set is of the same use, so
 * its harm is all that it loses. Beside a job that has yet to be warned, one that was costs nothing
 * more. */
static inline void cost_add(struct cost *set, const struct cost *job)
{
    if (job->stage < set->stage)
        return;
    if (job->stage > set->stage)
        *set = (struct cost){.stage = job->stage};
    set->owned += job->owned;
    set->modesty = GREATER(set->modesty, job->modesty);
    set->price_micro = GREATER(set->price_micro, job->price_micro);
    set->shielded += job->shielded;
    set->harm = set->loss += job->loss;
    set->age = GREATER(set->age, job->age);
    set->units += job->units;
    set->turn += job->turn;
}

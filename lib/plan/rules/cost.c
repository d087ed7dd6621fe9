#include "plan/rules/cost.h"

#include "plan/rules/savers.h"

/* What an eviction is taken to cost a job besides its unsaved work: the notice and a restart. Ages
 * are compared in steps of this too, so that size decides among work that began together. */
#define DISRUPTION_MS (5 * MINUTE_MS)

/* How long a run may take to reach its first checkpoint. */
#define YOUTH_MS (45 * MINUTE_MS)

/* A known saver loses nothing. What is left of its harm only orders the savers among themselves. */
#define SAVER_WEIGHT 1e-9

static bool is_shielded(const struct cohort *cohort, const struct job *job)
{
    MAP_EACH(object, cohort->fleet->objects[FLEET_BUDGET]) {
        const struct fleet_budget *budget = (const struct fleet_budget *)object;

        if (!budget->spent || !text_equal(object->ns, job_namespace(job)))
            continue;
        LIST_EACH(pod, &job->pods)
            if (pod_is_live(*pod) && fleet_selects_pod(&budget->selector, &(*pod)->labels))
                return true;
    }
    return false;
}

/* A new agent reports the checkpoint that it resumed from, which says nothing of the work since. */
static bool has_saved_in_this_run(const struct fleet_agent *agent)
{
    return agent && agent->saved_at &&
           (!agent->resumed || agent->saved_before_at ||
            agent->checkpoint.step != agent->resumed_step);
}

/* The time since its last checkpoint, but no more than it took to make that one: a job that never
 * reports, or stops reporting, gains nothing by it. */
static duration_ms time_at_risk(const struct cohort *cohort, const struct job *job)
{
    duration_ms at_risk = 0;

    LIST_EACH(pod, &job->pods) {
        const struct fleet_agent *agent = pod_is_live(*pod) ? (*pod)->agent : NULL;

        if (!has_saved_in_this_run(agent))
            continue;

        duration_ms took = agent->saved_at - GREATER(agent->saved_before_at, job->since);
        at_risk = GREATER(at_risk, GREATER(LESSER(cohort->now - agent->saved_at, took), 1));
    }
    return at_risk;
}

/* A young run may have saved nothing yet, so its age is at risk. That counts whether or not it has
 * reported, or a job would be spared for keeping silent. */
static duration_ms youth_at_risk(const struct cohort *cohort, const struct job *job)
{
    duration_ms age = cohort->now - job->since;

    if (age < DISRUPTION_MS || age >= YOUTH_MS || !job->workload ||
        !job->workload->declares_checkpoint)
        return 0;
    return age - age % DISRUPTION_MS;
}

enum cost_stage cost_stage_of(const struct job *job)
{
    if (job->recall && job->recall->record.phase < PHASE_EVICTED)
        return job_is_warned(job) ? COST_WARNED : COST_PLANNED;
    return job->recall_in_flight ? COST_PLANNED : COST_UNTOUCHED;
}

/* A job loses its time on all its units, and only those up to the shortfall are of any use: 8 GPUs
 * that go for a claim of 2 lose four times as much for each that is needed. */
struct cost cost_of(const struct cohort *cohort, const struct job *job, quantity_milli shortfall)
{
    duration_ms lost = DISRUPTION_MS + youth_at_risk(cohort, job) +
                       (job->has_saved ? time_at_risk(cohort, job) : 0);
    struct cost cost = {.stage = cost_stage_of(job),
                        .owned = job->firm ? 2 : job->fit->owned,
                        .shielded = is_shielded(cohort, job),
                        .age = (int)((cohort->now - job->since) / DISRUPTION_MS)};

    LIST_EACH(amount, &job->usage) {
        const struct flavor_resource *fr = &cohort->flavor_resources.items[amount->fr];

        if (!fr->decides_ownership)
            continue;
        cost.units += amount->quantity;
        if (job->class)
            cost.price_micro =
                GREATER(cost.price_micro,
                        policy_borrowed_price_micro(job->class, fr->resource, fr->flavor));
    }

    double weighed = (double)lost * (job_is_saver(job) ? SAVER_WEIGHT : 1);
    cost.loss = weighed * (double)GREATER(cost.units, 1);
    cost.harm = weighed * ((double)GREATER(cost.units, shortfall) / (double)shortfall);
    return cost;
}

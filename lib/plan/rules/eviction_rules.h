/* Who may be evicted, for whom, and with which cause. The bound, the choice of victims, the
 * clearing of nodes and lib/capacity all ask here. */
#pragma once

#include "plan/rules/cost.h"

/* Step 5's result for a job that must leave. */
struct victim {
    const struct job *job;
    enum receipt_cause cause;
    struct cost cost;
    instant_ms warn_at; /* unset once it has been warned */
    instant_ms gone_at;
    const struct tenant *taken_for; /* with the cause FairShare */
};
typedef LIST(const struct victim *) victim_list;

/* When it will be gone, if it is leaving or a victim; or else would be, were it made one now. */
static inline instant_ms job_gone_at(const struct job *job)
{
    return job->victim ? job->victim->gone_at : job->terms->gone_at;
}

/* Whether any recall could take it now. */
static inline bool is_recallable(const struct cohort *cohort, const struct job *job)
{
    return job->presence == STAYING && job->terms->yields && !job->exempt && !cohort->paused;
}

/* Whether it could be recalled for this claim. With no `claim`, for one that has no promise: that
 * takes loans alone, since its tenant has no better right to what another owns. Its own tenant's
 * more urgent work may take more, and has no other victims if it would only borrow. */
static inline bool may_recall(const struct cohort *cohort, const struct job *claim,
                              const struct job *job)
{
    bool displaces = claim && !claim->booking && claim->tenant == job->tenant &&
                     claim->priority > job->priority && job_is_displaceable(cohort, job);

    /* Work that is firm, or about to be, would claim its quota straight back from a loan, unless
     * step 2 has found that it would not. */
    if (displaces && !(claim->terms->yields && job->class_bursts && (job->firm || job->fit->owned)))
        return true;
    if (claim && claim->fit->displaces && !claim->fit->owned)
        return displaces && job_is_displaced_by(job, claim);
    return is_recallable(cohort, job) && (!job->fit->owned || (claim && job_is_promised(claim)));
}

/* Whether it would be gone if the claim took all that it may. */
static inline bool could_leave_for(const struct cohort *cohort, const struct job *claim,
                                   const struct job *job)
{
    return job->presence == LEAVING || job->victim || may_recall(cohort, claim, job);
}

static inline bool cause_is_operators(enum receipt_cause cause)
{
    return cause == CAUSE_MAINTENANCE || cause == CAUSE_OPERATOR;
}

/* The cause for which a job that is recallable, or `requested`, goes whether or not anybody needs
 * its capacity, or 0. */
enum receipt_cause cause_of_its_own(const struct cohort *cohort, const struct job *job);

/* The cause that a claim gives its victims. */
enum receipt_cause cause_of_claim(const struct job *claim);

/* Of two causes for one victim, either of which may be 0, the one for its receipt. */
enum receipt_cause cause_stronger(enum receipt_cause a, enum receipt_cause b);

/* Which recipes are known to save within a notice, and so earn `saverDiscountPercent`.
 *
 * The discount and being recalled first are one bargain. Both hold just while the run's receipt has
 * an open period, so no job gets the one without the other. */
#pragma once

#include "plan/snapshot/job.h"

/* Whether this run of the job should have an open period now. */
bool savers_include(const struct cohort *cohort, const struct job *job,
                    const struct receipt_run *run);

static inline bool run_is_discounted(const struct receipt_run *run)
{
    return run && run->saver_periods.count && !LIST_LAST(&run->saver_periods)->to;
}

static inline bool job_is_saver(const struct job *job)
{
    const struct receipt_run *run = policy_discounts(job->class) ? job_last_run(job) : NULL;

    return run_is_discounted(run) && job_runs(job, run->attempt);
}

/* Whether the state lacks what this recall has shown. */
bool savers_lack(const struct cohort *cohort, const struct job *job,
                 const struct reclaim_receipt *recall);

/* Plans the write that adds those results to the state. */
void savers_plan(const struct cohort *cohort);

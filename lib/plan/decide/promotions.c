#include "plan/decide/promotions.h"

/* A drill is seen through, since other work of its recipe waits for the result. */
static bool could_be_promoted(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    return job_awaits_promotion(job) && job->fit->owned && job->presence == STAYING &&
           !job->victim && !job->recall && !job->recall_in_flight && !job->awaits_drill &&
           job_decided(job) && run && !run->ended_at && job_runs(job, run->attempt);
}

job_list promotions_plan(const struct cohort *cohort)
{
    job_list attended = cohort->need_attention;

    LIST_EACH(each, &cohort->ownership->jobs) {
        const struct job *job = *each;

        if (!could_be_promoted(job) || !bound_promote(cohort->bound, job))
            continue;
        JOB_ATTACH(job, promoted, true);
        if (!job->needs_attention)
            ARENA_ADD(cohort->arena, &attended, job);
    }
    return attended;
}

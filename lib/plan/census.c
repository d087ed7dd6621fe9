#include "plan/census.h"

#include "plan/assess.h"
#include "plan/quota/fit.h"

static struct plan_running describe(const struct cohort *cohort, const struct job *job)
{
    struct plan_running running = {.work = job->work,
                                   .attempt = job_attempt(job),
                                   .ends_at = job->ends_at,
                                   .soonest_gone_at = job_is_warned(job) ? job->terms->gone_at
                                                                         : job_back_at(cohort, job),
                                   .yields = job->terms->yields,
                                   .spared = job->exempt,
                                   .leaving = job->presence == LEAVING,
                                   .stuck = job->presence == STUCK};

    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod))
            ARENA_ADD(cohort->arena, &running.pods, *pod);
    return running;
}

struct plan_census plan_census_take(struct fleet *fleet, const struct fleet_scope *scope,
                                    instant_ms now)
{
    CLEANUP(plan_report_clear) struct plan_report report = {0};
    struct plan_census census = {0};
    const struct cohort *cohort = plan_assess(fleet, scope, now, &census.plan, &report);

    census.enforcing = cohort->enforcing;
    census.paused = cohort->paused;
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->presence != ABSENT ||
            ((*job)->state == JOB_AT_GATE && (*job)->workload->admitted))
            ARENA_ADD(cohort->arena, &census.jobs, describe(cohort, *job));
    return census;
}

void plan_census_clear(struct plan_census *census)
{
    plan_clear(&census->plan);
}

#include "plan/decide/gate.h"

#include "plan/decide/scale_back.h"
#include "plan/nodes/steering.h"
#include "receipt/terms.h"

struct decision gate_judge(const struct cohort *cohort, const struct job *job)
{
    struct decision decision = gate_check(cohort, job, GATE_ALL);

    if (!decision.refusal.reason) {
        const struct claimant *claimant = claim_of(job)->nodes;

        decision.place = steering_admit(cohort->claims->steering, job, claimant);
        decision.waits = claimant->waits && !cohort->paused && job->state == JOB_AT_GATE &&
                         !job->workload->admitted;
    }
    gate_commit(cohort, job, decision);
    return decision;
}

void gate_hold(const struct cohort *cohort, const struct job *job, struct why why,
               enum plan_urgency urgency)
{
    const struct fleet_workload *workload = job->workload;

    /* That would stop the pods that run, with no notice. */
    if (job->grows) {
        if (job->state == JOB_AT_GATE)
            scale_back(cohort, job, why);
        return;
    }

    struct plan_write *write = plan_write_to(cohort->plan, PLAN_HOLD, urgency, &workload->object);
    bool continues = !workload->active && workload->hold.reason;

    write->hold = (struct fleet_hold){reason_name(why.reason), why.message, why.remedy,
                                      .since = continues ? workload->hold.since : cohort->now};
    if (why.reason != REASON_RECALLED)
        ARENA_ADD(cohort->arena, &write->events,
                  {"Held", SAY(cohort, "%s: %s; %s", write->hold.reason, why.message, why.remedy),
                   PLAN_NORMAL});
}

static bool is_recorded(const struct job *job, bool on_trial)
{
    return job_decided(job) && job->start->quota.decision == DECISION_ADMITTED &&
           job->start->subject.mode == MODE_ENFORCE &&
           on_trial == (job->start->quota.reason != NULL) && job_firmness_is_recorded(job) &&
           receipt_terms_equal(job->start->subject.terms, job->class);
}

/* The terms go on the receipt before the work may start under them. */
static void answer(const struct cohort *cohort, const struct job *job, struct decision decision)
{
    /* A Workload can be seen before its queue is, and only that says which policy applies. */
    if (job->workload->admitted || !job->tenant->queue)
        return;
    if (cohort->enforcing && decision.refusal.reason) {
        gate_hold(cohort, job, decision.refusal, job->fit->owned ? PLAN_FOR_GATE : PLAN_FOR_NOTICE);
    } else if (decision.waits) {
        job->work->notes.waited_at_gate = true;
    } else if (job->workload->answer == FLEET_ASKED &&
               (!cohort->enforcing || is_recorded(job, decision.on_trial))) {
        struct plan_write *write =
            plan_write_to(cohort->plan, PLAN_ANSWER, PLAN_FOR_GATE, &job->workload->object);

        write->binding = cohort->enforcing && (!job->grows || job->grows->under_terms);
        write->place = decision.place;
    }
}

static void consider(const struct cohort *cohort, const struct job *job)
{
    if (job->state == JOB_AT_GATE && !job->decision)
        answer(cohort, job, cohort->policy ? gate_judge(cohort, job) : (struct decision){0});
}

void gate_plan(const struct cohort *cohort)
{
    LIST_EACH(claim, &cohort->claims->jobs)
        consider(cohort, *claim);
    LIST_EACH(job, &cohort->need_attention) {
        consider(cohort, *job);
        if ((*job)->resizing == RESIZING_BACK)
            plan_write_to(cohort->plan, PLAN_ANSWER, PLAN_FOR_GATE, &(*job)->workload->object)
                ->binding = cohort->enforcing && (*job)->under_terms;
        if (job_answer_is_stale(cohort, (*job)->workload))
            plan_write_to(cohort->plan, PLAN_RETRACT_ANSWER, PLAN_FOR_GATE,
                          &(*job)->workload->object);
    }
}

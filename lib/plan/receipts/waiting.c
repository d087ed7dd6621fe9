#include "plan/receipts/waiting.h"

#include "plan/decide/turns.h"
#include "plan/receipts/launch.h"
#include "plan/receipts/obstacles.h"

const char *waiting_stall_reason(const struct cohort *cohort, const struct job *job)
{
    struct kueue_message said = job->workload->pending;
    const char *unexplained = why_of(REASON_STALLED).message;

    if (job->state == JOB_ADMITTED)
        return "its pods were not placed, though nodes have the resources for them; see the pods' "
               "events";
    if (said.topics & KUEUE_PREEMPTION)
        return unexplained;

    const char *restated = kueue_message_restate(cohort->arena, said);
    if ((said.topics & (KUEUE_TOPOLOGY | KUEUE_QUOTA_IN_USE)) == KUEUE_TOPOLOGY)
        return SAY(cohort, "Kueue says: %s", restated ?: "it has no place in the topology");
    return restated ? SAY(cohort, "%s; Kueue says: %s", unexplained, restated) : unexplained;
}

/* The scheduler has neither placed a pod nor refused it, which nothing of a tenant's can cause. */
static const char *silence_of_scheduler(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && ((*pod)->unschedulable || (*pod)->obstacle))
            return NULL;
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && !(*pod)->node)
            return "SchedulerSilent";
    return NULL;
}

static struct why explain_claim(const struct cohort *cohort, const struct job *job)
{
    const struct claim *claim = claim_of(job);
    bool admitted = job->state == JOB_ADMITTED;

    if (claim->standing == CLAIM_STALLED) {
        const char *reason = job->start->stall.reason;
        bool of_nodes = admitted || (kueue_message_read(reason).topics & KUEUE_TOPOLOGY);

        return (struct why){REASON_STALLED, of_nodes ? OWNER_PLACEMENT : OWNER_QUOTA, reason,
                            .cause = silence_of_scheduler(job)};
    }
    if (!(admitted || claim->has_room) || claim->nodes->short_of_nodes) {
        if (!cohort->enforcing)
            return why_of(REASON_LENT);
        if (cohort->paused)
            return why_of(REASON_RECALLS_PAUSED);
        if (claim->standing == CLAIM_NO_NODES)
            return no_nodes_diagnose(&cohort->claims->claimants, job);
        if (claim->standing == CLAIM_STARVED)
            return why_of(REASON_CANNOT_RECALL);
        if (claim->standing == CLAIM_SERVED)
            return why_of(REASON_RECALLING);
    }
    return why_of(admitted ? REASON_PLACING : REASON_QUEUED);
}

struct why waiting_explain(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;
    enum claim_standing standing = claim_of(job)->standing;

    if (workload && workload->cut == FLEET_ON_HOLD)
        return why_of(REASON_ON_HOLD);
    if (!workload || workload->finished)
        return why_of(workload && !workload->cut ? REASON_FINISHED : REASON_DELETED);
    if (job->unplaced_since) {
        struct why wait = explain_claim(cohort, job);

        wait.message =
            SAY(cohort, "it has started, but a later pod has no place: %s", wait.message);
        return wait;
    }
    if (job->borrower && job->borrower->stalled && job->state == JOB_PENDING)
        return why_blaming(REASON_STALLED, OWNER_QUOTA, job->start->stall.reason);
    if (job->borrower && job->borrower->reason)
        return why_of(job->borrower->reason);
    if (job->fit->displaced.count && standing == CLAIM_SERVED && cohort->enforcing)
        return why_of(REASON_DISPLACING);
    if (job->grows && workload->admitted)
        return waiting_explain(cohort, job->grows);
    if (job->grows && job->decision && job->decision->refusal.reason && cohort->enforcing)
        return job->decision->refusal;
    /* It would be no better off without its hold. */
    if (job->state == JOB_HELD && (standing == CLAIM_NO_NODES || standing == CLAIM_STARVED) &&
        !job->terms->yields)
        return explain_claim(cohort, job);
    if (!workload->active)
        return job->held_for ? why_worded(job->held_for, workload->hold.message, NULL)
                             : why_of(REASON_DEACTIVATED);
    if (job->state == JOB_OUT || job->state == JOB_HELD)
        return why_of(REASON_EVICTING);
    if (job->decision && job->decision->waits)
        return why_worded(REASON_RECALLING, "it has its quota, and its nodes are being cleared",
                          NULL);
    if (job->state != JOB_PENDING && !workload->admitted && standing != CLAIM_NO_NODES)
        return why_blaming(REASON_ADMITTING,
                           job->state == JOB_AT_GATE ? OWNER_CONTROLLER : OWNER_QUOTA,
                           why_of(REASON_ADMITTING).message);

    struct why obstacle = workload->admitted ? obstacles_explain(cohort, job) : (struct why){0};
    if (obstacle.reason)
        return obstacle;
    if (job->placed_at)
        return launch_explain(cohort, job);
    if (job->fit->no_claim.reason)
        return job->terms->yields && job->fit->lacks ? why_of(REASON_QUEUED_TO_BORROW)
                                                     : job->fit->no_claim;
    return explain_claim(cohort, job);
}

#include "plan/waiting.h"

#include "fleet/complaint.h"
#include "plan/jobs.h"
#include "plan/launch.h"
#include "plan/obstacles.h"
#include "plan/pools.h"

const char *waiting_stall_reason(struct cohort *cohort, const struct job *job)
{
    const char *words = job->workload->pending_reason;

    if (job->state == JOB_ADMITTED)
        return "its pods were not placed, though nodes have the resources for them; see the pods' "
               "events";
    if (!words || strcasestr(words, "preempt"))
        return STALL_UNEXPLAINED;

    const char *complaint = fleet_complaint(cohort->arena, words);
    if (strstr(words, "topology") && !strstr(words, "insufficient unused quota"))
        return SAY(cohort, "Kueue says: %s", complaint ?: "it has no place in the topology");
    return complaint ? SAY(cohort, STALL_UNEXPLAINED "; Kueue says: %s", complaint)
                     : STALL_UNEXPLAINED;
}

static struct wait explain_hold(const struct fleet_hold *hold)
{
    static const char *const tenants[] = {
        HOLD_DOES_NOT_FIT,    HOLD_UNKNOWN_CLASS, HOLD_NO_CHECKPOINT,
        HOLD_FLEETING_FOLDER, HOLD_UNTESTED,      HOLD_RECIPE_FAILED,
        HOLD_TOO_SLOW,        HOLD_WRONG_FLAVOR,  HOLD_WRONG_TOPOLOGY};
    struct wait wait = {hold->reason, hold->message, .owner = OWNER_RECLAIM};

    if (text_index(hold->reason, tenants, COUNT_OF(tenants)) >= 0)
        wait.owner = OWNER_TENANT;
    if (text_equal(hold->reason, HOLD_WOULD_BORROW) || text_equal(hold->reason, HOLD_EXPOSURE))
        wait.owner = OWNER_QUOTA;
    return wait;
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

static struct wait explain_claim(struct cohort *cohort, const struct job *job)
{
    bool admitted = job->state == JOB_ADMITTED;

    if (job->standing == CLAIM_STALLED)
        return (struct wait){"Stalled", job->start->stall.reason,
                             .owner = admitted || strstr(job->start->stall.reason ?: "", "topology")
                                          ? OWNER_PLACEMENT
                                          : OWNER_QUOTA,
                             .cause = silence_of_scheduler(job)};
    if (!(admitted || job->has_room) || job->short_of_nodes) {
        if (!cohort->enforcing)
            return (struct wait){"Lent", "its capacity is in use, and the policy is only observed",
                                 .owner = OWNER_QUOTA};
        if (cohort->paused)
            return (struct wait){"Paused", "its capacity is in use, and recalls are paused",
                                 .owner = OWNER_CONTROLLER};
        if (job->standing == CLAIM_NO_NODES)
            return causes_of_no_nodes(cohort, (struct job *)job);
        if (job->standing == CLAIM_STARVED)
            return (struct wait){"CannotRecall",
                                 "its quota is taken by work that cannot be recalled",
                                 .owner = OWNER_QUOTA};
        if (job->standing == CLAIM_SERVED)
            return (struct wait){"Recalling", "its capacity was lent, and is being recalled",
                                 .owner = OWNER_RECLAIM};
    }
    if (admitted)
        return (struct wait){"Placing", "it has its quota, and its pods wait for the scheduler",
                             .owner = OWNER_PLACEMENT};
    return (struct wait){"Queued", "it waits for Kueue to give it quota", .owner = OWNER_QUOTA};
}

struct wait waiting_explain(struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;

    if (!workload || workload->finished)
        return (struct wait){workload ? "Finished" : "Deleted", NULL, .owner = OWNER_TENANT};
    /* It would be no better off without its hold. */
    if (job->state == JOB_HELD &&
        (job->standing == CLAIM_NO_NODES || job->standing == CLAIM_STARVED) && !job->yields)
        return explain_claim(cohort, job);
    if (!workload->active && workload->hold.reason)
        return explain_hold(&workload->hold);
    if (!workload->active)
        return (struct wait){"Deactivated", "it was deactivated, and not by reclaimd",
                             .owner = OWNER_TENANT};
    if (job->state == JOB_OUT || job->state == JOB_HELD)
        return (struct wait){"Evicting", "it is being evicted", .owner = OWNER_QUOTA};
    if (job->state != JOB_PENDING && !workload->admitted && job->standing != CLAIM_NO_NODES)
        return (struct wait){"Admitting", "it has quota, and waits for its admission checks",
                             .owner = job->state == JOB_AT_GATE ? OWNER_CONTROLLER : OWNER_QUOTA};

    struct wait obstacle = workload->admitted ? obstacles_explain(cohort, job) : (struct wait){0};
    if (obstacle.reason)
        return obstacle;
    if (job->placed_at)
        return launch_explain(cohort, job);
    if (job->no_claim.reason) {
        bool operators = text_equal(job->no_claim.reason, "QueueStopped") ||
                         text_equal(job->no_claim.reason, "NoQueue");

        return (struct wait){job->yields && job->lacks ? "Queued" : job->no_claim.reason,
                             job->yields && job->lacks ? "it waits for capacity to borrow"
                                                       : job->no_claim.message,
                             .owner = operators ? OWNER_QUOTA : OWNER_TENANT};
    }
    return explain_claim(cohort, job);
}

/* Each victim is needed by some claim, so a claim that waits is served once the victims that come
 * before its turn add up to it. */
static void estimate_slot(struct cohort *cohort, const job_list *departures, size_t slot)
{
    quantity_milli missing = 0;
    instant_ms free_at = cohort->now;
    size_t next = 0;

    LIST_EACH(each, &cohort->claims) {
        struct job *claim = *each;
        quantity_milli wanted = amounts_of(job_amounts(claim), slot);

        if (!wanted || claim->far_off || claim->standing != CLAIM_SERVED ||
            (claim->state != JOB_HELD && !claim->short_of_nodes &&
             (claim->has_room || claim->state != JOB_PENDING)))
            continue;
        missing += wanted;
        for (; missing > 0 && next < departures->count &&
               departures->items[next]->gone_at <= claim->ready_by;
             next++) {
            quantity_milli freed = amounts_of(&departures->items[next]->usage, slot);

            missing -= freed;
            free_at = freed ? GREATER(free_at, departures->items[next]->gone_at) : free_at;
        }
        claim->free_at = GREATER(claim->free_at, free_at);
    }
}

void waiting_estimate(struct cohort *cohort)
{
    job_list departures = {0};

    jobs_list_departures(cohort, &departures);
    LIST_EACH(claim, &cohort->claims) {
        bool helped =
            cohort->enforcing ||
            (((*claim)->has_room || (*claim)->state != JOB_PENDING) && !(*claim)->short_of_nodes);

        (*claim)->free_at = (*claim)->standing == CLAIM_SERVED && helped && !(*claim)->in_doubt
                                ? GREATER(cohort->now, (*claim)->nodes_at)
                                : TIME_NEVER;
    }
    for (size_t slot = 0; departures.count && slot < cohort->slots.count; slot++)
        estimate_slot(cohort, &departures, slot);
}

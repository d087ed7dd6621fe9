#include "plan/receipts/launch.h"

#include "fleet/health.h"
#include "plan/canary/canaries.h"
#include "plan/snapshot/job.h"

static struct why blame_node(const struct fleet_pod *pod, const char *message,
                             const struct cohort *cohort)
{
    const char *failure = !pod->host            ? NULL
                          : pod_is_cut_off(pod) ? "it does not answer"
                                                : fleet_host_failure(pod->host);

    if (!failure)
        return why_blaming(REASON_LAUNCHING, OWNER_NODE, message);
    return (struct why){REASON_LAUNCHING, OWNER_NODE,
                        SAY(cohort, "%s; the node has failed: %s", message, failure),
                        .node = pod->node};
}

static struct why explain_fault(const struct cohort *cohort, const struct fleet_pod *pod)
{
    const struct fleet_fault *fault = pod->fault;
    const char *name = pod->object.name;

    if (fault->kind == FLEET_CRASHED)
        return blame_node(pod,
                          SAY(cohort, "pod %s exited with %lld as it started on node %s", name,
                              (long long)fault->exit_code, pod->node),
                          cohort);

    const char *message = SAY(cohort, "pod %s could not be launched on node %s: %s", name,
                              pod->node, fault->message ?: fault->reason ?: RECEIPT_UNKNOWN);
    return fleet_fault_is_misconfigured(fault)
               ? why_blaming(REASON_LAUNCHING, OWNER_TENANT, message)
               : blame_node(pod, message, cohort);
}

static struct why explain_pod(const struct cohort *cohort, const struct fleet_pod *pod)
{
    static const char *const tenants[] = {
        "ErrImagePull",      "ImagePullBackOff",           "InvalidImageName",
        "ErrImageNeverPull", "CreateContainerConfigError", "InitContainerRunning",
        "CrashLoopBackOff"};
    const char *reason = pod->waiting_reason;

    if (pod->fault && pod->fault->kind != FLEET_CRASHED && pod->node)
        return explain_fault(cohort, pod);

    const char *message = SAY(cohort, "pod %s has not started on node %s%s%.100s", pod->object.name,
                              pod->node ?: "", reason ? ": " : "", reason ?: "");
    return text_index(reason, tenants, COUNT_OF(tenants)) >= 0
               ? why_blaming(REASON_LAUNCHING, OWNER_TENANT, message)
               : blame_node(pod, message, cohort);
}

struct why launch_explain(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && !(*pod)->started_at && !(*pod)->object.deleted_by)
            return explain_pod(cohort, *pod);
    return why_of(REASON_LAUNCHING);
}

/* The verdict on a node can come this long after the launch. */
static duration_ms patience(const struct cohort *cohort)
{
    const struct fleet_checks *checks = fleet_checks(cohort->fleet);

    return FLEET_LAUNCH_MS + (checks ? 2 * checks->timeout : 0);
}

/* Of its first start, and recent enough for a check of its node to explain it. */
static bool failed_at_launch(const struct cohort *cohort, const struct job *job,
                             const struct fleet_pod *pod)
{
    instant_ms started_at = (job->start ? job->start->actual_start : TIME_UNSET) ?: TIME_NEVER;

    if (!pod->host || !fleet_failed_at_launch(pod) || pod->placed_at > started_at)
        return false;

    instant_ms tried_at =
        pod->started_at ?: GREATER(pod->placed_at, LESSER(pod->fault->time, started_at));
    return !REACHED(cohort, tried_at + patience(cohort));
}

void launch_record(struct start *start)
{
    const struct cohort *cohort = start->cohort;
    struct receipt_failure *failure = &start->draft.failure;

    if (failure->node || (failure->owner && failure->owner != OWNER_NODE))
        return;
    LIST_EACH(each, &start->job->pods) {
        const struct fleet_pod *pod = *each;

        if (!failed_at_launch(cohort, start->job, pod))
            continue;
        struct why wait = explain_fault(cohort, pod);
        bool crashed = pod->fault->kind == FLEET_CRASHED;
        if (!wait.node && (crashed || failure->owner))
            continue;
        *failure =
            (struct receipt_failure){crashed ? STAGE_STARTED : STAGE_PLACED,
                                     failure->time
                                         ?: GREATER(pod->fault->time ?: cohort->now,
                                                    GREATER(pod->placed_at, pod->started_at)),
                                     wait.message,
                                     wait.owner,
                                     wait.node,
                                     NULL};
        ARENA_ADD(cohort->arena, &start->events, {"LaunchFailed", wait.message, PLAN_WARNING});
        return;
    }
}

bool launch_awaits_canary(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (failed_at_launch(cohort, job, *pod) && canaries_cover(cohort->fleet, (*pod)->host) &&
            ((*pod)->host->health.canary.result == CHECK_UNKNOWN || canaries_suspect((*pod)->host)))
            return true;
    return false;
}

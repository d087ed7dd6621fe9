/* A canary's result goes on its node before its pod is deleted, so a restart loses none. */
#include "fleet/health.h"
#include "plan/canary/canaries.h"

/* The exit codes with which a canary says nothing of its node. */
#define EXIT_MISUSE 2
#define EXIT_TERMINATED 143

/* With no result, it has not come to one yet. CHECK_UNKNOWN means that it never will. */
static struct fleet_verdict read_outcome(const struct canaries *canaries,
                                         const struct fleet_pod *pod)
{
    const struct cohort *cohort = canaries->cohort;
    const struct fleet_fault *fault = pod->fault;
    duration_ms timeout = canaries->checks->timeout;

    if (pod->probe->succeeded)
        return (struct fleet_verdict){CHECK_PASSED, NULL};
    if (fault) {
        bool ours = fault->kind == FLEET_CRASHED
                        ? fault->exit_code == EXIT_MISUSE || fault->exit_code == EXIT_TERMINATED
                        : fault->kind == FLEET_REJECTED || fleet_fault_is_misconfigured(fault);

        return (struct fleet_verdict){
            ours ? CHECK_UNKNOWN : CHECK_FAILED,
            fault->message
                ? SAY(cohort, "its canary says: %.200s", fault->message)
                : SAY(cohort, "its canary exited with %lld", (long long)fault->exit_code)};
    }
    if (pod->ended)
        return (struct fleet_verdict){CHECK_UNKNOWN, "its canary was stopped"};
    if (!REACHED(cohort, (pod->started_at ?: pod->object.created_at) + timeout))
        return (struct fleet_verdict){0};
    if (pod->started_at)
        return (struct fleet_verdict){
            CHECK_FAILED,
            SAY(cohort, "its canary did not finish within %s", duration_format(timeout).text)};
    return (struct fleet_verdict){CHECK_UNKNOWN,
                                  SAY(cohort, "its canary did not start within %s: %.100s",
                                      duration_format(timeout).text,
                                      pod->waiting_reason
                                          ?: pod->node ? RECEIPT_UNKNOWN
                                                       : "Unschedulable")};
}

static const struct fleet_pod *partner_of(const struct fleet *fleet, const struct fleet_pod *pod)
{
    const struct fleet_pod *other =
        pod->probe->peer ? canaries_find(fleet, pod->probe->peer) : NULL;

    return other && !other->object.deleted_by && text_equal(other->probe->peer, pod->probe->target)
               ? other
               : NULL;
}

static bool ran_together(const struct fleet_pod *pod, const struct fleet_pod *partner)
{
    const struct fleet_pod *listener = pod->probe->listens ? pod : partner;
    const struct fleet_pod *caller = pod->probe->listens ? partner : pod;

    return partner && caller->started_at &&
           (!listener->fault || listener->fault->time + SECOND_MS > caller->started_at);
}

static bool is_recorded(const struct fleet *fleet, const struct fleet_pod *pod)
{
    const struct fleet_host *host = fleet_host(fleet, pod->probe->target);

    return !host || !host->node ||
           text_equal(host->node->proofs[pod->probe->test].pod_uid, pod->object.uid);
}

/* A failure between two nodes is not held against a caller whose own path is proven. */
static struct fleet_verdict judge(const struct canaries *canaries, const struct fleet_host *host,
                                  const struct fleet_pod *pod)
{
    struct fleet_verdict verdict = read_outcome(canaries, pod);

    if (verdict.result != CHECK_FAILED || pod->probe->test == FLEET_TEST_NODE)
        return verdict;
    if (!ran_together(pod, partner_of(canaries->cohort->fleet, pod)))
        return (struct fleet_verdict){CHECK_UNKNOWN, "its pair did not run at the same time"};
    verdict.reason = SAY(canaries->cohort, "with node %s, %s", pod->probe->peer, verdict.reason);
    if (!pod->probe->listens && host->health.network.result == CHECK_PASSED)
        verdict.result = CHECK_UNKNOWN;
    return verdict;
}

static void record(const struct canaries *canaries, const struct fleet_node *node,
                   const struct fleet_pod *pod, struct fleet_verdict verdict)
{
    const struct cohort *cohort = canaries->cohort;
    struct plan_write *write =
        plan_write_to(cohort->plan, PLAN_PROOF, PLAN_FOR_RECORD, &node->object);
    struct fleet_proof proof = node->proofs[pod->probe->test];
    struct plan_event event = {"CanaryInconclusive", verdict.reason, PLAN_WARNING};

    if (verdict.result == CHECK_FAILED)
        event.reason = "CanaryFailed";
    else if (verdict.result == CHECK_PASSED)
        event = (struct plan_event){"CanaryPassed", "its canary passed",
                                    proof.result == CHECK_FAILED ? PLAN_NORMAL : PLAN_LOG_ONLY};
    if (verdict.result != CHECK_UNKNOWN)
        proof = (struct fleet_proof){verdict.result, cohort->now, verdict.reason,
                                     .stamp = pod->probe->stamp};
    proof.pod_uid = pod->object.uid;
    proof.tried_stamp = pod->probe->stamp;
    proof.tried_at = cohort->now;
    proof.trouble = verdict.result == CHECK_UNKNOWN ? verdict.reason : NULL;
    write->proof.test = pod->probe->test;
    write->proof.proof = proof;
    ARENA_ADD(cohort->arena, &write->events, event);
}

/* A grace of 0 would free its GPU in the API server before the node has. */
static void delete (const struct canaries *canaries, const struct fleet_pod *pod)
{
    plan_write_to(canaries->cohort->plan, PLAN_DELETE_POD, PLAN_FOR_NOTICE, &pod->object)
        ->grace_seconds = 1;
}

static void follow(const struct canaries *canaries, const struct fleet_pod *pod)
{
    const struct fleet *fleet = canaries->cohort->fleet;
    const struct fleet_host *host = fleet_host(fleet, pod->probe->target);
    const struct fleet_pod *partner = partner_of(fleet, pod);

    if (!canaries->checks->runs_canaries || is_recorded(fleet, pod)) {
        if (!canaries->checks->runs_canaries || !pod->ended || !partner ||
            is_recorded(fleet, partner))
            delete (canaries, pod);
        return;
    }

    struct fleet_verdict verdict = judge(canaries, host, pod);
    bool abandoned = pod->probe->peer && !partner &&
                     (!pod->probe->listens ||
                      !canaries_have_room(canaries, fleet_host(fleet, pod->probe->peer)));
    if (verdict.result && host->node->ready)
        record(canaries, host->node, pod, verdict);
    else if (abandoned || !canaries_have_room(canaries, host))
        delete (canaries, pod);
}

/* A process that cannot be killed is in the driver, and keeps its GPU. */
static void follow_deleted(const struct canaries *canaries, const struct fleet_pod *pod)
{
    const struct fleet *fleet = canaries->cohort->fleet;
    const struct fleet_host *host = fleet_host(fleet, pod->probe->target);

    if (canaries->checks->runs_canaries && !is_recorded(fleet, pod) && host->node->ready &&
        pod->started_at && !pod->ended &&
        REACHED(canaries->cohort, pod->object.deleted_by + canaries->checks->timeout))
        record(canaries, host->node, pod,
               (struct fleet_verdict){CHECK_FAILED, "its canary could not be stopped"});
}

static void set_taint(const struct canaries *canaries, const struct fleet_host *host)
{
    bool wanted = canaries->checks->taints && host->health.canary.result == CHECK_FAILED;

    if (host->node && wanted != (host->node->own_taint >= 0))
        plan_write_to(canaries->cohort->plan, PLAN_TAINT, PLAN_FOR_GATE, &host->node->object);
}

void proofs_plan(const struct canaries *canaries)
{
    LIST_EACH(pod, &canaries->cohort->fleet->canaries)
        if ((*pod)->object.deleted_by)
            follow_deleted(canaries, *pod);
        else
            follow(canaries, *pod);
    MAP_EACH(host, canaries->cohort->fleet->hosts)
        set_taint(canaries, host);
}

/* The work that is there now: what was left behind, and what enforcing would make of it. */
#include "cli/doctor/doctor.h"
#include "plan/plan.h"

void cli_check_leftovers(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const struct fleet_scope *scope = doctor->scope;
    size_t holds = 0, fences = 0;

    for (const struct fleet_work *work = scope->works; work; work = work->next)
        holds += work->workload && work->workload->hold.reason && !work->workload->finished;
    LIST_EACH(queue, &scope->queues)
        fences += (*queue)->has_fence;
    /* A leader ends those that it does not need, even in a cohort with no policy. */
    if (!doctor->leader.absent || !(holds + fences))
        return;

    const char *release = CLI_SAY(session, "reclaim release --cohort=%s",
                                  cli_shell_word(&session->arena, scope->name));
    CLI_FOUND(doctor, CLI_PROBLEM, "Stranded",
              *scope->name ? CLI_SAY(session, "cohort/%s", scope->name) : "cluster",
              CLI_SAY(session, "%s and %s are left, and no reclaimd leads to end them",
                      cli_counted(&session->arena, holds, "hold"),
                      cli_counted(&session->arena, fences, "fence")),
              "start reclaimd, or run kubectl reclaim release",
              *scope->name ? cli_kubectl(session, release) : NULL, CLI_STEP_PREPARE);
}

static void plan_with(struct cli_doctor *doctor, struct fleet_scope *scope, struct policy policy,
                      struct plan_report *report)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    struct fleet_state *real = scope->state;
    instant_ms now = time_now();
    struct fleet_state state = {
        .cohort = scope->name, .policy = &policy, .since = real && real->since ? real->since : now};

    policy.mode = POLICY_ENFORCE;
    scope->state = &state;
    plan_cohort(doctor->session->fleet, scope, now, &plan, report);
    scope->state = real;
}

static quantity_milli exposure_in(const struct plan_report *report,
                                  const struct plan_exposure *like)
{
    LIST_EACH(exposure, &report->exposures)
        if (text_equal(exposure->flavor, like->flavor) &&
            text_equal(exposure->resource, like->resource))
            return exposure->quantity;
    return 0;
}

/* What goes away if old loans can be recalled at once is due to them. */
static void report_exposure(struct cli_doctor *doctor, const struct plan_exposure *exposure,
                            const struct plan_report *without_old_loans)
{
    struct cli_session *session = doctor->session;
    const char *subject = CLI_SAY(session, "cohort/%s", doctor->scope->name);
    quantity_milli rest = exposure_in(without_old_loans, exposure);
    bool recalls = doctor->policy->recalls_preexisting;

    if (rest < exposure->quantity)
        CLI_FOUND(doctor, CLI_PROBLEM, "PreexistingLoans", subject,
                  CLI_SAY(session,
                          "%s %s of flavor %s that promises rely on is lent to work that was "
                          "admitted under no terms, which %s",
                          quantity_format(exposure->quantity - rest).text, exposure->resource,
                          exposure->flavor,
                          recalls ? "would return too late" : "is never recalled"),
                  recalls ? "shorten the policy's preexisting.notice, or wait for that work to end"
                          : "set the policy's preexisting.notice, or wait for that work to end");
    if (rest)
        CLI_FOUND(
            doctor, CLI_PROBLEM, "Exposure", subject,
            CLI_SAY(session,
                    "its start promises lack %s %s of flavor %s, and while they do, that is "
                    "lent only to work that can be back in time for them",
                    quantity_format(rest).text, exposure->resource, exposure->flavor),
            "look for lost or cordoned nodes, quota beyond what the nodes have, GPU pods that "
            "Kueue does not manage, and loans that are spared or slow to end");
}

static bool is_acting(const struct cli_doctor *doctor)
{
    const struct fleet_state *state = doctor->scope->state;

    LIST_EACH(queue, &doctor->scope->queues)
        if (!(state && state->enforced_at) &&
            ((*queue)->reclaims || fleet_queue_borrows_unasked(*queue)))
            return false;
    return doctor->policy->mode == POLICY_ENFORCE && state && !state->paused;
}

void cli_check_outlook(struct cli_doctor *doctor, struct fleet_scope *scope)
{
    CLEANUP(plan_report_clear) struct plan_report report = {0}, without_old_loans = {0};
    struct cli_session *session = doctor->session;
    struct policy policy = *doctor->policy;
    bool acting = is_acting(doctor);

    LIST_EACH(queue, &scope->queues) {
        (*queue)->reclaims = false;
        (*queue)->gated |= fleet_queue_can_borrow(*queue);
    }
    plan_with(doctor, scope, policy, &report);
    if (report.victims && !acting)
        CLI_FOUND(doctor, CLI_WARNING, "WouldRecall", CLI_SAY(session, "cohort/%s", scope->name),
                  CLI_SAY(session, "once reclaimd acts on it, it will recall %s that now run%s",
                          cli_counted(&session->arena, report.victims, "job"),
                          report.victims == 1 ? "s" : ""),
                  "to keep one running, use kubectl reclaim spare first");
    if (!report.exposures.count)
        return;

    policy.recalls_preexisting = true;
    policy.preexisting_notice = 0;
    plan_with(doctor, scope, policy, &without_old_loans);
    LIST_EACH(exposure, &report.exposures)
        report_exposure(doctor, exposure, &without_old_loans);
}

/* The settings of each ClusterQueue. */
#include "cli/change.h"
#include "cli/doctor/doctor.h"
#include "cli/settings.h"
#include "fleet/selector.h"

struct queue_check {
    struct cli_doctor *doctor;
    const struct fleet_queue *queue;
    const char *subject;
    json_t *json; /* read when it is first needed */
};

static const json_t *json_of(struct queue_check *check)
{
    if (!check->json)
        check->json = cli_get_again(check->doctor->session, &check->queue->object);
    return check->json;
}

/* Takes `patch`. There is none while it would stop the queue, or leave its owner with nothing to
 * take its quota back. */
static const char *command(struct queue_check *check, const char *type, json_t *patch)
{
    struct cli_doctor *doctor = check->doctor;
    struct cli_session *session = doctor->session;
    AUTO_FREE char *text = mem_check(json_dumps(patch, JSON_COMPACT | JSON_ENSURE_ASCII));
    const char *target = cli_shell_word(&session->arena, check->queue->object.name);

    json_decref(patch);
    if (doctor->unready || !doctor->policy || !check->json)
        return NULL;
    return CLI_SAY(session, "%s --type=%s -p %s",
                   cli_kubectl(session, CLI_SAY(session, "patch clusterqueue %s", target)), type,
                   cli_shell_word(&session->arena, text));
}

static const char *settings_command(struct queue_check *check, enum cli_settings which)
{
    return command(check, "merge", cli_settings_patch(json_of(check), which));
}

/* `fault`, with what it means for the cohort. */
static const char *obstacle(const struct queue_check *check, const char *fault)
{
    const struct fleet_state *state = check->doctor->scope->state;

    return CLI_SAY(check->doctor->session, "%s, %s", fault,
                   state && state->enforced_at ? "though the cohort stays enforced"
                                               : "so the cohort is only observed");
}

static void check_preemption(struct queue_check *check)
{
    if (check->queue->reclaims)
        CLI_FOUND(check->doctor, CLI_PROBLEM, "QueueReclaims", check->subject,
                  obstacle(check, "Kueue preempts borrowers for it without notice"),
                  "set spec.preemption.reclaimWithinCohort, and any borrowWithinCohort.policy, to "
                  "Never; that also ends Kueue's preemption for fair shares, which the policy's "
                  "fairSharing keeps",
                  settings_command(check, CLI_SETTINGS_RECLAIM), CLI_STEP_RECLAIM);
    if (check->queue->preempts_within)
        CLI_FOUND(check->doctor, CLI_PROBLEM, "QueuePreemptsWithin", check->subject,
                  "Kueue evicts its running work for work of higher priority, without notice",
                  "set spec.preemption.withinClusterQueue to Never; to keep it with notice, write "
                  "\"withinClusterQueue: LowerPriority\" in the policy, and give the work that "
                  "should make way a class with yield",
                  settings_command(check, CLI_SETTINGS_WITHIN), CLI_STEP_WITHIN);
}

static void check_gate(struct queue_check *check)
{
    const char *remedy = "list the check " FLEET_CHECK " in spec.admissionChecksStrategy, with no "
                         "onFlavors";

    if (check->queue->gated)
        return;

    bool partly = cli_settings_list_check(json_of(check));
    if (fleet_queue_can_borrow(check->queue))
        CLI_FOUND(
            check->doctor, CLI_PROBLEM, "QueueUngated", check->subject,
            obstacle(check, partly
                                ? "it lists the check for only some of its flavors, and can borrow"
                                : "it can borrow without passing the gate"),
            remedy, command(check, "json", cli_settings_check_patch(check->json, true)),
            CLI_STEP_GATE);
    else if (cli_queue_displaces(check->doctor, check->queue))
        CLI_FOUND(check->doctor, CLI_PROBLEM, "QueueUngated", check->subject,
                  "its work is displaced by priority, and gets its class's terms only at the gate",
                  remedy, command(check, "json", cli_settings_check_patch(check->json, true)),
                  CLI_STEP_GATE);
    else
        CLI_FOUND(
            check->doctor, CLI_WARNING, "QueueBypassesGate", check->subject,
            "it cannot borrow, and its work starts unasked, even while reclaimd is down; so its "
            "quota is lent only to work that returns within the cohort's shortest promise, and "
            "it can take capacity that another waiting claim relied on",
            remedy);
}

static bool can_be_lent(const struct fleet_scope *scope, const struct fleet_quota *wanted)
{
    LIST_EACH(lender, &scope->queues)
        if (cli_lends(*lender, wanted))
            return true;
    LIST_EACH(lender, &scope->cohorts)
        if (cli_lends(*lender, wanted))
            return true;
    return false;
}

/* Kueue takes the first flavor with room: an earlier one always, and a later one whenever the owned
 * one is lent out. */
static const struct fleet_quota *borrowed_instead(const struct queue_check *check,
                                                  const struct fleet_quota *owned)
{
    LIST_EACH(other, &check->queue->quotas)
        if (other != owned && text_equal(other->resource, owned->resource) &&
            can_be_lent(check->doctor->scope, other))
            return other;
    return NULL;
}

/* Work that may borrow takes the flavor that Kueue gives it, as it always did. */
static bool promises_without_borrowing(const struct queue_check *check)
{
    cli_classes classes = cli_classes_of(check->doctor, check->queue);

    LIST_EACH(class, &classes)
        if ((*class)->promises && !(*class)->yields)
            return true;
    return false;
}

static void check_flavors(struct queue_check *check)
{
    struct cli_doctor *doctor = check->doctor;

    if (check->queue->insists_on_own_flavor || !promises_without_borrowing(check))
        return;
    LIST_EACH(owned, &check->queue->quotas) {
        const struct fleet_quota *other = owned->nominal && cli_quota_decides(doctor, owned)
                                              ? borrowed_instead(check, owned)
                                              : NULL;

        if (!other)
            continue;
        CLI_FOUND(
            doctor, CLI_PROBLEM, "FlavorOrder", check->subject,
            CLI_SAY(doctor->session,
                    "it owns flavor %s, but Kueue borrows flavor %s %s; promised work never "
                    "borrows, so it is held",
                    owned->flavor, other->flavor,
                    other < owned ? "first" : "when that is lent out"),
            CLI_SAY(doctor->session,
                    "set spec.flavorFungibility to whenCanBorrow: TryNextFlavor with "
                    "preference: PreemptionOverBorrowing, or borrowingLimit to 0 for flavor %s",
                    other->flavor),
            settings_command(check, CLI_SETTINGS_FLAVOR), CLI_STEP_FLAVOR);
        return;
    }
}

static void check_promised_queue(struct queue_check *check)
{
    if (!cli_queue_promises(check->doctor, check->queue))
        return;
    if (!check->queue->admits)
        CLI_FOUND(check->doctor, CLI_WARNING, "QueueInactive", check->subject,
                  "it is stopped or not Active, so its work is promised nothing",
                  "see its spec.stopPolicy and its Active condition");
    if (check->queue->strict_fifo)
        CLI_FOUND(check->doctor, CLI_WARNING, "QueueStrictFIFO", check->subject,
                  "work behind a job that does not fit is promised nothing until that job starts",
                  "set spec.queueingStrategy to BestEffortFIFO, unless order matters more");
}

static bool uses_flavor(const struct fleet_scope *scope, const char *flavor)
{
    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas)
            if (text_equal(quota->flavor, flavor))
                return true;
    return false;
}

static void check_topology(struct cli_doctor *doctor, const struct fleet_flavor *flavor)
{
    const struct fleet_topology *topology =
        fleet_find(doctor->session->fleet, FLEET_TOPOLOGY, NULL, flavor->topology);

    if (topology && topology->levels.count &&
        !text_equal(*LIST_LAST(&topology->levels), FLEET_HOSTNAME_KEY) &&
        uses_flavor(doctor->scope, flavor->object.name))
        CLI_FOUND(doctor, CLI_WARNING, "TopologyWithoutHosts",
                  cli_subject(doctor->session, &flavor->object),
                  "its Topology does not go down to single nodes, so Kueue may pick a domain where "
                  "no node can take a pod, and the promise is then missed",
                  "use a Topology whose last level is " FLEET_HOSTNAME_KEY);
}

void cli_check_queues(struct cli_doctor *doctor)
{
    FLEET_EACH(flavor, flavor, doctor->session->fleet, FLEET_FLAVOR)
        check_topology(doctor, flavor);
    LIST_EACH(queue, &doctor->scope->queues) {
        struct queue_check check = {doctor, *queue, cli_subject(doctor->session, &(*queue)->object),
                                    NULL};

        check_preemption(&check);
        check_gate(&check);
        if (doctor->policy) {
            check_flavors(&check);
            check_promised_queue(&check);
        }
        json_decref(check.json);
    }
}

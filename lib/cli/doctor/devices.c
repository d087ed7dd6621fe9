/* Whether reclaimd can count what Kueue charges, and the devices behind it. */
#include "fleet/devices.h"
#include "cli/doctor/doctor.h"
#include "fleet/kueue_config.h"

void cli_check_kueue_config(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const struct fleet *fleet = session->fleet;
    const struct fleet_kueue_config *found = (const void *)fleet->objects[FLEET_KUEUE_CONFIG];

    if (fleet_kueue_config(fleet))
        return;
    CLI_FOUND(doctor, CLI_WARNING, "KueueConfigUnread",
              CLI_SAY(session, "configmap/%s/%s", fleet->kueue_ns, fleet->kueue_config_map),
              CLI_SAY(session,
                      "Kueue's configuration cannot be read (%s), so devices from DRA are counted "
                      "by quota alone, and no node is cleared for them",
                      found ? found->problem : "it is not there, or not yours to read"),
              "set the chart's kueue.serviceAccount.namespace and kueue.configMap to where it is");
}

void cli_check_device_classes(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;

    LIST_EACH(class, &session->fleet->counted_classes) {
        const char *resource = class->resource ?: class->extended_resource;
        const char *why = fleet_find(session->fleet, FLEET_DEVICE_CLASS, NULL, class->name)
                              ? class->unplaced
                              : "there is no such class";

        if (why && policy_counts(doctor->policy, resource))
            CLI_FOUND(doctor, CLI_WARNING, "DevicesNotCounted",
                      CLI_SAY(session, "deviceclass/%s", class->name),
                      CLI_SAY(session,
                              "its devices are not counted as %s on nodes, since %s; so no node is "
                              "cleared for them, and the loss of one is not noticed",
                              resource, why),
                      "map classes of whole devices on single nodes, selected by their driver and "
                      "attributes");
    }
}

/* Whether pods that ask for it by this name get devices that the policy counts. */
static bool gives_devices(const struct cli_doctor *doctor, const char *resource)
{
    LIST_EACH(class, &doctor->session->fleet->counted_classes)
        if (text_equal(class->extended_resource, resource) &&
            policy_counts(doctor->policy, class->resource))
            return true;
    return policy_counts(doctor->policy, resource);
}

/* What its pods ask for and were admitted with no quota of, or NULL. */
static const char *uncharged(const struct cli_doctor *doctor, const struct fleet_pod_set *set)
{
    LIST_EACH(amount, &set->usage)
        if (amount->quantity && policy_counts(doctor->policy, amount->resource))
            return NULL;
    LIST_EACH(request, &set->requests)
        if (set->count && request->quantity && gives_devices(doctor, request->resource))
            return request->resource;
    return NULL;
}

void cli_check_charges(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const struct fleet_workload *first = NULL;
    const char *resource = NULL;
    size_t count = 0;

    for (const struct fleet_work *work = doctor->scope->works; work; work = work->next) {
        const struct fleet_workload *workload = work->workload;
        const char *found = NULL;

        if (workload && workload->reserved_in && !workload->finished)
            LIST_EACH(set, &workload->pod_sets)
                found = found ?: uncharged(doctor, set);
        count += found != NULL;
        if (found && !first) {
            first = workload;
            resource = found;
        }
    }
    if (first)
        CLI_FOUND(
            doctor, CLI_PROBLEM, "AdmittedWithoutQuota",
            CLI_SAY(session, "workload/%s", first->object.key),
            CLI_SAY(session,
                    "it asks for %s, and Kueue charged it no quota for that, so it is neither "
                    "billed nor recalled as a loan; the cohort has %s like this",
                    resource, cli_counted(&session->arena, count, "workload")),
            "have jobs state it under requests as well as limits, and queues declare it; or "
            "turn off Kueue's quotaCheckStrategy: IgnoreUndeclared");
}

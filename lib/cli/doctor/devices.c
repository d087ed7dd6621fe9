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
    const policy_names *resources = &doctor->policy->resources;

    LIST_EACH(class, &session->fleet->counted_classes) {
        const char *resource = class->resource ?: class->extended_resource;
        const char *why = fleet_find(session->fleet, FLEET_DEVICE_CLASS, NULL, class->name)
                              ? class->unplaced
                              : "there is no such class";

        if (why && text_index(resource, resources->items, resources->count) >= 0)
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

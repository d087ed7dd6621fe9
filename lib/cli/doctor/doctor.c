#include "cli/doctor/doctor.h"

void cli_found(struct cli_doctor *doctor, struct cli_finding finding)
{
    finding.cohort = doctor->scope && *doctor->scope->name ? doctor->scope->name : NULL;
    ARENA_ADD(&doctor->session->arena, &doctor->findings, finding);
}

void cli_not_checked(struct cli_doctor *doctor, const char *subject)
{
    CLI_FOUND(doctor, CLI_WARNING, "NotChecked", subject,
              arena_strdup(&doctor->session->arena, doctor->session->error.text),
              "run doctor with a cluster admin's rights");
}

static const char *flag(struct cli_session *session, const char *name, const char *value)
{
    return value ? CLI_SAY(session, " --%s=%s", name, cli_shell_word(&session->arena, value)) : "";
}

const char *cli_kubectl(struct cli_session *session, const char *command)
{
    return CLI_SAY(session, "kubectl %s%s%s", command,
                   flag(session, "kubeconfig", session->options.kubeconfig),
                   flag(session, "context", session->options.context));
}

cli_classes cli_classes_of(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    cli_classes classes;

    classes.items = policy_classes_of(doctor->policy, queue->object.name, &classes.count);
    return classes;
}

bool cli_queue_promises(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    cli_classes classes = cli_classes_of(doctor, queue);

    LIST_EACH(class, &classes)
        if ((*class)->promises)
            return true;
    return false;
}

bool cli_queue_displaces(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    if (!doctor->policy)
        return false;
    LIST_EACH(tenant, &doctor->policy->tenants)
        if (text_equal(tenant->cluster_queue, queue->object.name))
            return tenant->displaces;
    return doctor->policy->displaces;
}

bool cli_quota_decides(const struct cli_doctor *doctor, const struct fleet_quota *quota)
{
    const policy_names *resources = &doctor->policy->resources;

    return text_index(quota->resource, resources->items, resources->count) >= 0;
}

const struct fleet_quota *cli_lends(const struct fleet_queue *lender,
                                    const struct fleet_quota *wanted)
{
    LIST_EACH(quota, &lender->quotas)
        if (quota != wanted && text_equal(quota->flavor, wanted->flavor) &&
            text_equal(quota->resource, wanted->resource) && quota->nominal > 0 &&
            quota->lending_limit != 0 && wanted->borrowing_limit != 0)
            return quota;
    return NULL;
}

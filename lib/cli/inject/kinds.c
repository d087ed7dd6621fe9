#include "base/text.h"
#include "cli/inject/check.h"
#include "cli/inject/pod.h"

struct place {
    const char *group; /* how its apiVersion starts */
    const char *kind;
    const char *each; /* the path of a list or map of roles, or NULL for the object itself */
    const char *pod;  /* the path from there, or NULL */
    const char *usual;
    bool ray;
};

static const struct place places[] = {
    {"v1", "Pod", NULL, NULL, NULL, false},
    {"batch/", "Job", NULL, "spec.template", NULL, false},
    {"jobset.x-k8s.io/", "JobSet", "spec.replicatedJobs", "template.spec.template", NULL, false},
    {"kubeflow.org/", "PyTorchJob", "spec.pytorchReplicaSpecs", "template", "pytorch", false},
    {"ray.io/", "RayJob", NULL, "spec.rayClusterSpec.headGroupSpec.template", NULL, true},
    {"ray.io/", "RayJob", "spec.rayClusterSpec.workerGroupSpecs", "template", NULL, true},
};

static bool inject_at(struct cli_injection *injection, const struct place *place,
                      struct cli_draft *holder, const char *name, struct error *error)
{
    struct cli_inject_target target = {name, place->pod ? cli_draft_at(holder, place->pod) : holder,
                                       place->usual, place->ray};

    if (!target.pod)
        return error_set(error, "%s: it has no %s; %s", name, place->pod,
                         place->ray ? "the agent cannot be added to a cluster that runs already"
                                    : "check the indentation");
    return cli_inject_pod(injection, &target, error) || error_wrap(error, "%s", name);
}

static bool inject_place(struct cli_injection *injection, const struct place *place,
                         struct cli_draft *object, struct error *error)
{
    const struct cli_draft *metadata = cli_draft_get(object, "metadata");
    const char *own = cli_draft_text(metadata, "name") ?: cli_draft_text(metadata, "generateName");
    AUTO_FREE char *name = mem_printf("%s %s", place->kind, own ?: "with no name");

    if (!place->each)
        return inject_at(injection, place, object, name, error);

    const struct cli_draft *roles = cli_draft_at(object, place->each);
    if (!place->ray && !(roles && roles->children.count))
        return error_set(error, "%s: it has no %s; check the indentation", name, place->each);
    CLI_DRAFT_EACH(role, roles) {
        const char *label = cli_draft_text(role, place->ray ? "groupName" : "name");
        AUTO_FREE char *whole = mem_printf("%s, %s", name, role->key ?: label ?: "one part");

        if (!inject_at(injection, place, role, whole, error))
            return false;
    }
    return true;
}

bool cli_inject_object(struct cli_injection *injection, struct cli_draft *object,
                       struct error *error)
{
    const char *kind = cli_draft_text(object, "kind") ?: "";
    const char *version = cli_draft_text(object, "apiVersion") ?: "";
    const struct cli_draft *items =
        text_ends_with(kind, "List") ? cli_draft_get(object, "items") : NULL;

    CLI_DRAFT_EACH(item, items)
        if (!cli_inject_object(injection, item, error))
            return false;
    if (!items && !cli_check_annotations(object, error))
        return false;
    for (const struct place *place = places; place < places + COUNT_OF(places); place++)
        if (text_equal(kind, place->kind) && text_starts_with(version, place->group) &&
            !inject_place(injection, place, object, error))
            return false;
    return true;
}

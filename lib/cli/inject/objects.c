#include "cli/inject/objects.h"

#include "base/text.h"
#include "cli/inject/check.h"
#include "cli/inject/train_job.h"
#include "fleet/job_kinds.h"

/* The objects in a list, and in the Lists among them. */
static void gather(struct arena *arena, const struct cli_draft *list, cli_objects *objects)
{
    CLI_DRAFT_EACH(object, list)
        if (text_ends_with(cli_draft_text(object, "kind") ?: "", "List") &&
            cli_draft_get(object, "items"))
            gather(arena, cli_draft_get(object, "items"), objects);
        else
            ARENA_ADD(arena, objects, object);
}

static bool is_marked(const struct cli_draft *draft)
{
    const char *key = draft->key ?: "";

    if (text_equal(key, "kueue.x-k8s.io/queue-name") || text_starts_with(key, "reclaimd.io/") ||
        cli_uses_devices(draft))
        return true;
    CLI_DRAFT_EACH(child, draft)
        if (is_marked(child))
            return true;
    return false;
}

/* Such as the Redis or the TensorBoard that comes in one file with a job. */
static bool may_be_a_helper(const struct cli_draft *object)
{
    return text_starts_with(cli_draft_text(object, "apiVersion") ?: "", "apps/") &&
           !is_marked(object);
}

static bool lacks_templates(struct cli_injection *injection, const struct cli_draft *object,
                            const struct fleet_job_kind *kind, struct error *error)
{
    const char *name = cli_object_name(&injection->arena, object);

    if (cli_draft_at(object, "spec.clusterSelector"))
        return error_set(error, "%s: the agent cannot be added to a cluster that runs already",
                         name);
    if (kind)
        return error_set(error, "%s: it has no %.*s; check the indentation", name,
                         (int)strcspn(*kind->templates ? kind->templates : "containers", " "),
                         *kind->templates ? kind->templates : "containers");
    if (is_marked(object))
        cli_inject_skip(injection, name, "it has no pod template");
    return true;
}

static bool inject_object(struct cli_injection *injection, struct cli_draft *object,
                          struct error *error)
{
    const struct fleet_job_kind *kind =
        fleet_job_kind(cli_draft_text(object, "apiVersion"), cli_draft_text(object, "kind"));
    cli_templates templates = cli_find_templates(&injection->arena, object);

    if (!templates.count)
        return lacks_templates(injection, object, kind, error);
    if (!cli_check_annotations(object, &templates, error))
        return false;
    LIST_EACH(target, &templates)
        if (target->bypassed)
            cli_inject_skip(injection, target->name, target->bypassed);
        else if (!kind && !cli_draft_at(target->pod, "spec.containers"))
            cli_inject_skip(injection, target->name, "its template has no containers");
        else if (!cli_inject_pod(injection, target, error))
            return error_wrap(error, "%s", target->name);
    return true;
}

static bool is_train_job(const struct cli_draft *object)
{
    return text_equal(cli_draft_text(object, "kind"), "TrainJob") &&
           cli_draft_at(object, "spec.runtimeRef");
}

bool cli_inject_documents(struct cli_injection *injection, const struct cli_draft *documents,
                          const struct cli_draft *runtimes, struct error *error)
{
    struct arena *arena = &injection->arena;
    cli_objects objects = {0}, known = {0};

    gather(arena, documents, &objects);
    gather(arena, documents, &known);
    gather(arena, runtimes, &known);

    /* A TrainJob needs its runtime done, and a helper is told by the company that it keeps. */
    LIST_EACH(object, &objects)
        if (!is_train_job(*object) && !may_be_a_helper(*object) &&
            !inject_object(injection, *object, error))
            return false;
    LIST_EACH(object, &objects)
        if (is_train_job(*object) && !cli_inject_train_job(injection, *object, &known, error))
            return error_wrap(error, "%s", cli_object_name(arena, *object));

    bool has_job = injection->pods;
    LIST_EACH(object, &objects)
        if (may_be_a_helper(*object) && has_job)
            cli_inject_skip(
                injection, cli_object_name(arena, *object),
                "it has no queue label, device or reclaimd.io/ annotation, and comes with a job");
        else if (may_be_a_helper(*object) && !inject_object(injection, *object, error))
            return false;
    return true;
}

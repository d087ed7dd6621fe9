#include "cli/inject/train_job.h"

#include "base/text.h"
#include "base/yaml_json.h"
#include "cli/inject/check.h"
#include "fleet/names.h"

static const char *metadata(const struct cli_draft *object, const char *key)
{
    return cli_draft_text(cli_draft_get(object, "metadata"), key);
}

static struct cli_draft *find_runtime(const cli_objects *known, const char *kind, const char *name,
                                      const char *ns)
{
    LIST_EACH(object, known)
        if (text_equal(cli_draft_text(*object, "kind"), kind) && cli_is_runtime(*object) &&
            text_equal(metadata(*object, "name"), name) &&
            text_equal(metadata(*object, "namespace") ?: ns, ns ?: metadata(*object, "namespace")))
            return *object;
    return NULL;
}

/* What it lays over its runtime's templates: all of them, or with a `role` that one's. */
static cli_templates find_patches(struct arena *arena, const struct cli_draft *job,
                                  const char *role)
{
    const struct cli_draft *patches = cli_draft_at(job, "spec.runtimePatches");
    const struct cli_draft *overrides =
        cli_draft_at(job, "spec.podTemplateOverrides"); /* before 2.2 */
    cli_templates found = {0};

    CLI_DRAFT_EACH(override, overrides)
        if (!role || cli_draft_find(cli_draft_get(override, "targetJobs"), "name", role))
            ARENA_ADD(arena, &found, {.pod = override});
    CLI_DRAFT_EACH(patch, patches) {
        const struct cli_draft *roles =
            cli_draft_at(patch, "trainingRuntimeSpec.template.spec.replicatedJobs");

        CLI_DRAFT_EACH(each, roles)
            if (!role || text_equal(cli_draft_text(each, "name"), role))
                ARENA_ADD(arena, &found, {.pod = cli_draft_at(each, "template.spec.template")});
    }
    return found;
}

static struct cli_draft *container_in(const struct cli_draft *pod, const char *name)
{
    return cli_draft_find(cli_draft_at(pod, "spec.containers"), "name", name);
}

static void extend(json_t *list, const struct cli_draft *more)
{
    CLI_DRAFT_EACH(item, more)
        if (item->source)
            json_array_append_new(list, yamlx_to_json(item->source->value));
}

/* `layers` are the runtime's template and then its patches. */
static bool check_folder(struct cli_injection *injection, const char *name,
                         const cli_templates *layers, struct error *error)
{
    const char *container = layers->items->usual;
    json_t *volumes = json_array(), *mounts = json_array();
    json_auto_t *spec = json_pack("{s:o, s:[{s:s, s:o}]}", "volumes", volumes, "containers", "name",
                                  container, "volumeMounts", mounts);
    const struct cli_draft *folder = NULL;
    const char *command = NULL;

    LIST_EACH(layer, layers) {
        const struct cli_draft *annotations = cli_draft_at(layer->pod, "metadata.annotations");

        extend(volumes, cli_draft_at(layer->pod, "spec.volumes"));
        extend(mounts, cli_draft_get(container_in(layer->pod, container), "volumeMounts"));
        folder = cli_draft_get(annotations, FLEET_CHECKPOINT_DIR) ?: folder;
        command = cli_draft_text(annotations, FLEET_VERIFY_COMMAND) ?: command;
    }
    if (!folder && !command)
        cli_inject_warn(injection, name,
                        "no checkpoint will count; annotate its trainer's pod template, in "
                        "spec.runtimePatches, with " FLEET_CHECKPOINT_DIR);
    return cli_check_folder(injection, name, spec, folder, command, error);
}

/* The sidecar is a likeness of the runtime's container, so it lacks what a patch mounts. */
static bool mount_in_sidecar(struct arena *arena, const struct cli_inject_target *patch,
                             const char *container, struct error *error)
{
    const struct cli_draft *mounts =
        cli_draft_get(container_in(patch->pod, container), "volumeMounts");

    if (!mounts)
        return true;

    struct cli_draft *others =
        cli_draft_ensure(arena, cli_draft_get(patch->pod, "spec"), "initContainers", YAMLX_LIST);
    if (others->kind != YAMLX_LIST)
        return error_set(error, "line %d: initContainers must be a list of maps",
                         others->source->line);
    if (!cli_draft_find(others, "name", CLI_AGENT)) {
        struct cli_draft *sidecar = cli_draft_new(arena, json_pack("{s:s}", "name", CLI_AGENT));

        cli_draft_append(arena, sidecar, "volumeMounts", cli_draft_copy(arena, mounts));
        cli_draft_append(arena, others, NULL, sidecar);
    }
    return true;
}

static bool is_torchtune(const struct cli_draft *command)
{
    return command->children.count == 2 && text_equal(command->children.items[0]->text, "tune") &&
           text_equal(command->children.items[1]->text, "run");
}

static bool wrap_command(struct arena *arena, struct cli_draft *trainer,
                         const struct cli_draft *container, struct error *error)
{
    const struct cli_draft *command = cli_draft_get(trainer, "command");

    if (!command)
        return cli_is_wrapped(container) ||
               error_set(error,
                         "neither it nor its runtime has a command, and only its image knows what "
                         "it runs. Set spec.trainer.command, or inject the runtime with --sidecar");
    if (command->kind != YAMLX_LIST || !command->children.count)
        return error_set(error,
                         "line %d: command must be a list of words, as in [python, train.py]",
                         command->source->line);
    if (is_torchtune(command))
        return error_set(error,
                         "Trainer completes the command [tune, run] only if nothing is before it; "
                         "inject the runtime with --sidecar");
    if (!cli_is_wrapped(trainer))
        cli_wrap(arena, trainer);
    return true;
}

static bool complete(struct cli_injection *injection, struct cli_draft *job,
                     const struct cli_inject_target *template, struct error *error)
{
    struct arena *arena = &injection->arena;
    const struct cli_draft *container = container_in(template->pod, template->usual);
    bool sidecar =
        cli_draft_find(cli_draft_at(template->pod, "spec.initContainers"), "name", CLI_AGENT);
    cli_templates layers = {0}, patches = find_patches(arena, job, template->role ?: "");

    if (!sidecar && !cli_draft_find(cli_draft_get(container, "volumeMounts"), "name", CLI_AGENT))
        return error_set(
            error,
            "container %s of %s lacks the agent; run inject on that runtime, and apply the result",
            template->usual, template->name);
    ARENA_ADD(arena, &layers, *template);
    LIST_EACH(patch, &patches) {
        ARENA_ADD(arena, &layers, *patch);
        if (sidecar && !mount_in_sidecar(arena, patch, template->usual, error))
            return false;
    }
    injection->pods++;
    return check_folder(injection, cli_object_name(arena, job), &layers, error) &&
           (sidecar || wrap_command(arena, cli_draft_at(job, "spec.trainer"), container, error));
}

bool cli_inject_train_job(struct cli_injection *injection, struct cli_draft *job,
                          const cli_objects *known, struct error *error)
{
    struct arena *arena = &injection->arena;
    const struct cli_draft *reference = cli_draft_at(job, "spec.runtimeRef");
    const char *kind = cli_draft_text(reference, "kind") ?: "ClusterTrainingRuntime";
    const char *name = cli_draft_text(reference, "name") ?: "with no name";
    struct cli_draft *runtime = find_runtime(known, kind, name, metadata(job, "namespace"));
    cli_templates patches = find_patches(arena, job, NULL);

    if (!cli_check_annotations(job, &patches, error))
        return false;
    if (!runtime && cli_is_wrapped(cli_draft_at(job, "spec.trainer"))) {
        injection->pods++;
        return true;
    }
    if (!runtime) {
        cli_inject_skip(
            injection, cli_object_name(arena, job),
            arena_printf(arena,
                         "its pods are those of %s %s; put that in the same file, or give "
                         "it with --runtime if it has the agent",
                         kind, name));
        return true;
    }

    cli_templates templates = cli_find_templates(arena, runtime);
    LIST_EACH(template, &templates)
        if (template->is_trainer)
            return complete(injection, job, template, error);
    /* Trainer then leaves the runtime's command as it is. */
    cli_inject_skip(injection, cli_object_name(arena, job),
                    "no job of its runtime is labelled " CLI_TRAINER_STEP "=trainer");
    return true;
}

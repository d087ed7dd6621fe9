#include "cli/inject/pod.h"

#include "base/save_mode.h"
#include "base/text.h"
#include "cli/inject/check.h"
#include "cli/inject/snapshot.h"
#include "fleet/names.h"

#define INSTALLER "reclaim-install"
#define FOLDER "/reclaim"
#define NOBODY 65532
#define VISIBLE_DEVICES "NVIDIA_VISIBLE_DEVICES"

/* Through these a job and its sidecar speak. The last is a FIFO, to which the job can write
 * through its read-only mount. */
static const struct {
    const char *variable, *path;
} files[] = {
    {"RECLAIM_NOTICE_FILE", FOLDER "/notice.json"},
    {"RECLAIM_RESUME_FILE", FOLDER "/resume-from"},
    {"RECLAIM_WORD_FILE", FOLDER "/word"},
};

/* Checking. */

static const char *first_word(const struct cli_draft *container)
{
    const struct cli_draft *command = cli_draft_get(container, "command");

    return command && command->children.count ? command->children.items[0]->text : NULL;
}

bool cli_is_wrapped(const struct cli_draft *container)
{
    return first_word(container) && text_equal(basename(first_word(container)), CLI_AGENT);
}

static struct cli_draft *find_agent(const struct cli_draft *containers)
{
    CLI_DRAFT_EACH(container, containers)
        if (cli_is_wrapped(container) && !text_equal(cli_draft_text(container, "name"), INSTALLER))
            return container;
    return NULL;
}

/* One of a runtime, which has all but a command to wrap. */
static struct cli_draft *find_prepared(const struct cli_draft *containers)
{
    CLI_DRAFT_EACH(container, containers)
        if (cli_draft_find(cli_draft_get(container, "volumeMounts"), "name", CLI_AGENT) &&
            !first_word(container))
            return container;
    return NULL;
}

static bool check_list(const struct cli_draft *map, const char *key, enum yamlx_kind of,
                       struct error *error)
{
    const struct cli_draft *list = cli_draft_get(map, key);
    bool right = !list || list->kind == YAMLX_LIST;

    CLI_DRAFT_EACH(item, list)
        right &= item->kind == of;
    return right || error_set(error, "line %d: %s must be a list of %s", list->source->line, key,
                              of == YAMLX_MAP ? "maps" : "words, as in [python, train.py]");
}

static bool check_spec(const struct cli_draft *spec, struct error *error)
{
    const struct cli_draft *containers = cli_draft_get(spec, "containers");

    if (!check_list(spec, "containers", YAMLX_MAP, error) ||
        !check_list(spec, "initContainers", YAMLX_MAP, error) ||
        !check_list(spec, "volumes", YAMLX_MAP, error))
        return false;
    return (containers && containers->children.count) ||
           error_set(error, "it has no containers; check the indentation");
}

static bool check_free(const struct cli_draft *map, const char *list, const char *key,
                       const char *text, struct error *error)
{
    const struct cli_draft *taken = cli_draft_find(cli_draft_get(map, list), key, text);

    return !taken || error_set(error, "line %d: the agent needs the %s %s in %s; change yours",
                               taken->source->line, key, text, list);
}

static bool check_job(const struct cli_inject_target *target, const struct cli_draft *job,
                      bool sidecar, struct error *error)
{
    const struct cli_draft *spec = cli_draft_get(target->pod, "spec");
    const char *name = cli_draft_text(job, "name") ?: "with no name";

    if (!check_list(job, "command", YAMLX_SCALAR, error) ||
        !check_list(job, "env", YAMLX_MAP, error) ||
        !check_list(job, "volumeMounts", YAMLX_MAP, error))
        return false;
    if (!sidecar && !first_word(job) && !target->is_trainer)
        return error_set(error,
                         "line %d: container %s has no command, and only its image knows what it "
                         "runs. Set command to the image's ENTRYPOINT, followed by its CMD unless "
                         "you give args (docker inspect shows both), or use --sidecar",
                         job->source->line, name);
    if (sidecar && !cli_draft_text(job, "image"))
        return error_set(error, "line %d: container %s has no image, which the sidecar shares",
                         job->source->line, name);
    for (size_t i = 0; sidecar && i < COUNT_OF(files); i++)
        if (!check_free(job, "env", "name", files[i].variable, error))
            return false;
    return check_free(spec, "volumes", "name", CLI_AGENT, error) &&
           check_free(spec, "initContainers", "name", INSTALLER, error) &&
           check_free(job, "volumeMounts", "mountPath", FOLDER, error) &&
           (!sidecar || (check_free(spec, "containers", "name", CLI_AGENT, error) &&
                         check_free(spec, "initContainers", "name", CLI_AGENT, error)));
}

bool cli_uses_devices(const struct cli_draft *container)
{
    const struct cli_draft *limits = cli_draft_at(container, "resources.limits");

    CLI_DRAFT_EACH(limit, limits)
        if (limit->key && strchr(limit->key, '/'))
            return true;
    return cli_draft_at(container, "resources.claims") != NULL;
}

/* NULL if it is in doubt. */
static struct cli_draft *guess_job(const struct cli_inject_target *target,
                                   const struct cli_draft *containers)
{
    struct cli_draft *found =
        target->usual ? cli_draft_find(containers, "name", target->usual) : NULL;
    size_t count = 0;

    if (found)
        return found;
    CLI_DRAFT_EACH(container, containers) {
        if (target->ray || containers->children.count == 1)
            return container;
        if (cli_uses_devices(container)) {
            found = container;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static const char *annotation(const struct cli_draft *pod, const char *key)
{
    return cli_draft_text(cli_draft_at(pod, "metadata.annotations"), key);
}

/* A wrong value has been refused with the other annotations. */
static enum save_mode save_mode_of(const struct cli_draft *pod)
{
    enum save_mode mode = SAVE_BY_JOB;

    save_mode_parse(annotation(pod, FLEET_SAVE) ?: "job", &mode, &(struct error){0});
    return mode;
}

static bool check_saving(const struct cli_inject_target *target, const struct cli_draft *job,
                         bool sidecar, struct error *error)
{
    enum save_mode mode = save_mode_of(target->pod);

    if (mode == SAVE_BY_JOB)
        return true;
    if (sidecar)
        return error_set(error,
                         FLEET_SAVE ": %s needs the agent to wrap the command, which a sidecar "
                                    "cannot; remove %s",
                         save_mode_name(mode),
                         target->ray ? "the annotation from Ray's pods" : "it, or --sidecar");
    return target->in_runtime || *(annotation(target->pod, FLEET_CHECKPOINT_DIR) ?: "") ||
           cli_draft_find(cli_draft_get(job, "env"), "name", "RECLAIM_CHECKPOINT_DIR") ||
           error_set(error,
                     FLEET_SAVE
                     ": %s needs a folder to save in; name one with " FLEET_CHECKPOINT_DIR,
                     save_mode_name(mode));
}

static void warn_of_gaps(struct cli_injection *injection, const struct cli_inject_target *target,
                         const struct cli_draft *job, bool sidecar)
{
    const struct cli_draft *pod = target->pod;

    if (!sidecar && !first_word(job))
        cli_inject_warn(
            injection, target->name,
            "it has no command, so only a TrainJob that is injected too will run the agent");
    if (!target->in_runtime && !annotation(pod, FLEET_CHECKPOINT_DIR) &&
        !annotation(pod, FLEET_VERIFY_COMMAND))
        cli_inject_warn(injection, target->name,
                        "no checkpoint will count; annotate the pod or its template "
                        "with " FLEET_CHECKPOINT_DIR);
    if (sidecar && annotation(pod, FLEET_SIGNAL))
        cli_inject_warn(injection, target->name,
                        "a sidecar sends no " FLEET_SIGNAL "; watch RECLAIM_NOTICE_FILE");
    if (!sidecar && cli_draft_get(job, "livenessProbe"))
        cli_inject_warn(
            injection, target->name,
            "its livenessProbe will restart a job that exits on notice; let the job run on");
    if (text_equal(cli_draft_text(cli_draft_get(pod, "spec"), "automountServiceAccountToken"),
                   "false"))
        cli_inject_warn(
            injection, target->name,
            "without a token the agent hears no notice; remove automountServiceAccountToken");
}

/* Adding. */

static struct cli_draft *add_item(struct arena *arena, struct cli_draft *map, const char *key,
                                  json_t *item)
{
    return cli_draft_append(arena, cli_draft_ensure(arena, map, key, YAMLX_LIST), NULL,
                            cli_draft_new(arena, item));
}

static void copy_field(struct arena *arena, struct cli_draft *to, const struct cli_draft *from,
                       const char *key)
{
    const struct cli_draft *value = cli_draft_get(from, key);

    if (value)
        cli_draft_append(arena, to, key, cli_draft_copy(arena, value));
}

static void add_mount(struct arena *arena, struct cli_draft *container, bool read_only)
{
    add_item(arena, container, "volumeMounts",
             json_pack("{s:s,s:s,s:o*}", "name", CLI_AGENT, "mountPath", FOLDER, "readOnly",
                       read_only ? json_true() : NULL));
}

/* Each variable follows its annotation, unless the user has set it. */
static void add_settings(struct arena *arena, struct cli_draft *container, bool wrapped)
{
    for (const struct cli_annotation *each = cli_annotations; each->key; each++)
        if (each->variable && (wrapped || !each->needs_wrapper) &&
            !cli_draft_find(cli_draft_get(container, "env"), "name", each->variable))
            add_item(arena, container, "env",
                     json_pack("{s:s,s:{s:{s:s++}}}", "name", each->variable, "valueFrom",
                               "fieldRef", "fieldPath", "metadata.annotations['", each->key, "']"));
}

/* Only for what the job asks for too: a ResourceQuota may demand it of every container, and Kueue
 * admits nothing that asks for a resource which its queue lacks. An init container takes the job's
 * own amounts, which leaves the pod's total and its QoS class as they were. */
static void add_resources(struct arena *arena, struct cli_draft *container,
                          const struct cli_draft *job, bool sidecar)
{
    static const char *const sides[] = {"requests", "limits"}, *const names[] = {"cpu", "memory"};
    static const char *const amounts[] = {"500m", "256Mi"};

    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        const struct cli_draft *asked = cli_draft_get(cli_draft_get(job, "resources"), sides[side]);

        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const struct cli_draft *amount = cli_draft_get(asked, names[i]);

            if (!amount)
                continue;
            struct cli_draft *all = cli_draft_ensure(arena, container, "resources", YAMLX_MAP);
            cli_draft_append(arena, cli_draft_ensure(arena, all, sides[side], YAMLX_MAP), names[i],
                             sidecar ? cli_draft_new(arena, json_string(amounts[i]))
                                     : cli_draft_copy(arena, amount));
        }
    }
}

static void add_installer(struct cli_injection *injection, struct cli_draft *spec,
                          const struct cli_draft *job)
{
    struct arena *arena = &injection->arena;
    const char *user = cli_draft_text(cli_draft_get(job, "securityContext"), "runAsUser")
                           ?: cli_draft_text(cli_draft_get(spec, "securityContext"), "runAsUser");
    /* If the job names no user, the image's serves, or the one that OpenShift assigns. */
    json_t *uid = user ? json_integer(strtoll(user, NULL, 10) ?: NOBODY) : NULL;
    json_t *restricted =
        json_pack("{s:b,s:o*,s:b,s:b,s:{s:[s]},s:{s:s}}", "runAsNonRoot", true, "runAsUser", uid,
                  "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true, "capabilities",
                  "drop", "ALL", "seccompProfile", "type", "RuntimeDefault");
    struct cli_draft *installer =
        add_item(arena, spec, "initContainers",
                 json_pack("{s:s,s:s,s:[s,s,s],s:o}", "name", INSTALLER, "image", injection->image,
                           "command", CLI_AGENT, "install", FOLDER, "securityContext", restricted));

    add_resources(arena, installer, job, false);
    add_mount(arena, installer, false);
    add_item(arena, spec, "volumes", json_pack("{s:s,s:{}}", "name", CLI_AGENT, "emptyDir"));
}

void cli_wrap(struct arena *arena, struct cli_draft *container)
{
    static const char *const words[] = {FOLDER "/" CLI_AGENT, "run", "--"};
    struct cli_draft *command = cli_draft_ensure(arena, container, "command", YAMLX_LIST);

    for (size_t i = COUNT_OF(words); i-- > 0;)
        cli_draft_prepend(arena, command, cli_draft_new(arena, json_string(words[i])));
}

static void add_files(struct arena *arena, struct cli_draft *container)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        add_item(arena, container, "env",
                 json_pack("{s:s,s:s}", "name", files[i].variable, "value", files[i].path));
}

/* CUDA's images set this variable to "all", for which NVIDIA's runtime gives a container that asks
 * for no GPU every one of the node's. */
static void hide_devices(struct arena *arena, struct cli_draft *container)
{
    struct cli_draft *env = cli_draft_ensure(arena, container, "env", YAMLX_LIST);
    size_t kept = 0;

    LIST_EACH(variable, &env->children)
        if (!text_equal(cli_draft_text(*variable, "name"), VISIBLE_DEVICES))
            env->children.items[kept++] = *variable;
    env->children.count = kept;
    add_item(arena, container, "env",
             json_pack("{s:s,s:s}", "name", VISIBLE_DEVICES, "value", "void"));
}

/* It is a likeness of the job's container, so that it can read what the job writes, and a verify
 * command finds its tools and credentials. */
static void add_sidecar(struct arena *arena, struct cli_draft *spec, struct cli_draft *job)
{
    static const char *const shared[] = {"image", "imagePullPolicy", "workingDir",     "envFrom",
                                         "env",   "volumeMounts",    "securityContext"};
    struct cli_draft *sidecar =
        add_item(arena, spec, "initContainers",
                 json_pack("{s:s,s:s,s:[s,s]}", "name", CLI_AGENT, "restartPolicy", "Always",
                           "command", FOLDER "/" CLI_AGENT, "sidecar"));

    add_settings(arena, job, false);
    add_files(arena, job);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        copy_field(arena, sidecar, job, shared[i]);
    hide_devices(arena, sidecar);
    add_resources(arena, sidecar, job, true);
    add_mount(arena, sidecar, false);
}

/* The annotation may also have come after the agent did. */
static bool allow_snapshots(struct cli_injection *injection, const struct cli_inject_target *target,
                            struct cli_draft *job, struct error *error)
{
    struct cli_draft *installer =
        cli_draft_find(cli_draft_at(target->pod, "spec.initContainers"), "name", INSTALLER);

    if (save_mode_of(target->pod) != SAVE_BY_SNAPSHOT)
        return true;
    if (!check_list(job, "env", YAMLX_MAP, error))
        return false;
    add_settings(&injection->arena, job, true);
    return cli_allow_snapshots(injection, target, job, cli_is_wrapped(installer) ? installer : NULL,
                               error);
}

bool cli_inject_pod(struct cli_injection *injection, const struct cli_inject_target *target,
                    struct error *error)
{
    struct cli_draft *spec = cli_draft_get(target->pod, "spec");
    const struct cli_draft *containers = cli_draft_get(spec, "containers");
    bool sidecar = injection->sidecar || target->ray;

    if (!check_spec(spec, error))
        return false;

    struct cli_draft *agent =
        find_agent(containers) ?: find_agent(cli_draft_get(spec, "initContainers"))
        ?: target->is_trainer ? find_prepared(containers) : NULL;
    if (agent) {
        injection->pods++;
        return cli_check_container(injection, target, agent, error) &&
               allow_snapshots(injection, target, agent, error);
    }

    struct cli_draft *job = injection->container
                                ? cli_draft_find(containers, "name", injection->container)
                                : guess_job(target, containers);
    if (!job && injection->container) {
        injection->lacks_container = true;
        cli_inject_skip(injection, target->name, "it has no container of that name");
        return true;
    }
    if (!job)
        return error_set(error, "it has several containers; name the job's with --container");
    if (!check_job(target, job, sidecar, error) || !check_saving(target, job, sidecar, error) ||
        !cli_check_container(injection, target, job, error))
        return false;
    warn_of_gaps(injection, target, job, sidecar);
    add_installer(injection, spec, job);
    if (sidecar)
        add_sidecar(&injection->arena, spec, job);
    else
        add_settings(&injection->arena, job, true);
    if (!sidecar && first_word(job))
        cli_wrap(&injection->arena, job);
    add_mount(&injection->arena, job, true);
    injection->pods++;
    return allow_snapshots(injection, target, job, error);
}

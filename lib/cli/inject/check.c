#include "cli/inject/check.h"

#include "base/glob.h"
#include "base/json.h"
#include "base/process.h"
#include "base/save_mode.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/yaml_json.h"
#include "fleet/mounts.h"
#include "fleet/names.h"
#include "policy/name.h"

#define PREFIX "reclaimd.io/"

static bool check_class(const char *value, struct error *error)
{
    return policy_name_check(value, POLICY_NAME_LABEL, error);
}

static bool check_signal(const char *value, struct error *error)
{
    return process_parse_signal(value, &(int){0}, error);
}

static bool check_target(const char *value, struct error *error)
{
    return process_parse_target(value, &(enum process_target){0}, error);
}

static bool check_save(const char *value, struct error *error)
{
    return save_mode_parse(value, &(enum save_mode){0}, error);
}

const struct cli_annotation cli_annotations[] = {
    {FLEET_CLASS, NULL, false, check_class},
    {FLEET_RECIPE, NULL, false, NULL},
    {FLEET_CHECKPOINT_DIR, "RECLAIM_CHECKPOINT_DIR", false, NULL},
    {FLEET_CHECKPOINT_PATTERN, "RECLAIM_CHECKPOINT_PATTERN", false, glob_check},
    {FLEET_VERIFY_COMMAND, "RECLAIM_VERIFY_COMMAND", false, process_check_command},
    {FLEET_SIGNAL, "RECLAIM_SIGNAL", true, check_signal},
    {FLEET_SIGNAL_TARGET, "RECLAIM_SIGNAL_TARGET", true, check_target},
    {FLEET_SAVE, "RECLAIM_SAVE", true, check_save},
    {0},
};

static const struct cli_annotation *known(const char *key)
{
    for (const struct cli_annotation *each = cli_annotations; each->key; each++)
        if (text_equal(each->key, key))
            return each;
    return NULL;
}

/* Also with a slip in the prefix, as in reclaim.io/signal, which would be ignored as silently. */
static bool is_ours(const char *key)
{
    AUTO_FREE char *prefix = mem_strndup(key, strcspn(key, "/") + 1);

    return strncasecmp(key, "reclaimd.io", strlen("reclaimd.io")) == 0 ||
           (strncasecmp(key, "re", 2) == 0 && spelling_nearest(prefix, &(const char *){PREFIX}, 1));
}

static bool refuse_key(const char *key, struct error *error)
{
    static const char *const own[] = {FLEET_EVICT_AT, FLEET_HELD, FLEET_SPARED, FLEET_FENCED,
                                      FLEET_STATUS};
    const char *names[COUNT_OF(cli_annotations) - 1], *slash = strchr(key, '/');
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *all = NULL;

    if (text_index(key, own, COUNT_OF(own)) >= 0)
        return error_set(error, "only reclaimd and its operator write this; remove it");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        names[i] = cli_annotations[i].key + strlen(PREFIX);
        all = all ? arena_printf(&arena, "%s, %s", all, names[i]) : names[i];
    }

    const char *meant = spelling_nearest(slash ? slash + 1 : key, names, COUNT_OF(names));
    return meant
               ? error_set(error, "there is no such annotation; did you mean " PREFIX "%s?", meant)
               : error_set(error, "there is no such annotation; " PREFIX " has %s", all);
}

/* As kubectl reads YAML. The API server refuses an annotation that is no string. */
static bool is_string(const struct cli_draft *value)
{
    char *end;

    if (value->kind != YAMLX_SCALAR || !value->plain)
        return value->kind == YAMLX_SCALAR;
    strtod(value->text, &end);
    return !yamlx_is_keyword(value->text) && (*end || !strpbrk(value->text, "0123456789"));
}

/* The agent and the controller take an empty value as none. */
static bool check_text(const struct cli_annotation *annotation, const char *text,
                       struct error *error)
{
    return !annotation->check || !*text || annotation->check(text, error);
}

struct survey {
    const cli_templates *templates;
    const char *class_name;
};

static bool check_on_pod(struct survey *survey, const struct cli_draft *value, struct error *error)
{
    if (value->kind == YAMLX_NULL)
        return true;
    if (!value->text || !is_string(value))
        return error_set(error, "an annotation must be a string; put its value in quotes");
    if (text_equal(value->key, FLEET_CLASS) && *value->text) {
        if (survey->class_name && !text_equal(survey->class_name, value->text))
            return error_set(error, "another pod template names class %s; a job has one class",
                             survey->class_name);
        survey->class_name = value->text;
    }
    return check_text(known(value->key), value->text, error);
}

/* A copy does no harm, and tools such as Kustomize put one on a Job and its template alike. */
static bool check_member(struct survey *survey, const struct cli_draft *map,
                         const struct cli_draft *value, struct error *error)
{
    bool is_copy = false;

    if (!known(value->key))
        return !text_equal(map->key, "annotations") || !is_ours(value->key) ||
               refuse_key(value->key, error);
    LIST_EACH(template, survey->templates) {
        const struct cli_draft *annotations = cli_draft_at(template->pod, "metadata.annotations");

        if (annotations == map)
            return check_on_pod(survey, value, error);
        is_copy |= value->text && text_equal(cli_draft_text(annotations, value->key), value->text);
    }
    return is_copy || error_set(error, "it has no effect here; move it to metadata.annotations of "
                                       "the pod or its template");
}

static bool check_all(struct survey *survey, const struct cli_draft *draft, struct error *error)
{
    CLI_DRAFT_EACH(child, draft) {
        if (child->key && !check_member(survey, draft, child, error))
            return error_wrap(error, "line %d: %s", child->source->line, child->key);
        if (!check_all(survey, child, error))
            return false;
    }
    return true;
}

bool cli_check_annotations(const struct cli_draft *object, const cli_templates *templates,
                           struct error *error)
{
    return check_all(&(struct survey){.templates = templates}, object, error);
}

void cli_inject_warn(struct cli_injection *injection, const char *name, const char *warning)
{
    ARENA_ADD(&injection->arena, &injection->warnings,
              arena_printf(&injection->arena, "%s: %s", name, warning));
}

void cli_inject_skip(struct cli_injection *injection, const char *name, const char *why)
{
    ARENA_ADD(&injection->arena, &injection->skipped,
              arena_printf(&injection->arena, "%s: %s", name, why));
}

/* A hostPath may be a shared file system, and with a verify command the agent does not read the
 * folder. Such a job works, unless its class requires checkpoints. */
bool cli_check_folder(struct cli_injection *injection, const char *name, const json_t *spec,
                      const struct cli_draft *folder, const char *verify_command,
                      struct error *error)
{
    if (!folder || folder->kind != YAMLX_SCALAR || !*folder->text)
        return true;

    struct fleet_folder_fault fault = fleet_judge_folder(spec, folder->text);
    if (!fault.why)
        return true;

    const char *said = arena_printf(&injection->arena, "line %d: " FLEET_CHECKPOINT_DIR ": %s %s",
                                    folder->source->line, folder->text, fault.why);
    if (fault.stays_on_node || *(verify_command ?: "")) {
        cli_inject_warn(injection, name,
                        arena_printf(&injection->arena,
                                     "%s; a class that requires checkpoints will not lend to it",
                                     said));
        return true;
    }
    if (strstr(folder->text, "://"))
        return error_set(error, "%s; mount the bucket, or give " FLEET_VERIFY_COMMAND " instead",
                         said);
    return error_set(error,
                     "%s; give an absolute path on a PersistentVolumeClaim that container %s "
                     "mounts, and not read-only",
                     said, jsonx_string(jsonx_first(spec, "containers"), "name") ?: "with no name");
}

/* As in `PYTHONPATH=src python train.py`, which does not name the old value. */
static bool replaces_python_path(const struct cli_draft *words)
{
    CLI_DRAFT_EACH(word, words)
        if (word->text && strstr(word->text, "PYTHONPATH=") && !strstr(word->text, "$PYTHONPATH") &&
            !strstr(word->text, "${PYTHONPATH"))
            return true;
    return false;
}

static bool check_hook(struct cli_injection *injection, const struct cli_inject_target *target,
                       const struct cli_draft *container, struct error *error)
{
    static const char *const hiding[] = {FLEET_CHECKPOINT_PATTERN, FLEET_VERIFY_COMMAND};
    const struct cli_draft *annotations = cli_draft_at(target->pod, "metadata.annotations");
    enum save_mode mode = SAVE_BY_JOB;

    save_mode_parse(cli_draft_text(annotations, FLEET_SAVE) ?: "job", &mode, NULL);
    if (mode != SAVE_BY_HOOK)
        return true;
    for (size_t i = 0; i < COUNT_OF(hiding); i++)
        if (*(cli_draft_text(annotations, hiding[i]) ?: ""))
            return error_set(error,
                             "line %d: %s would hide the saves of " FLEET_SAVE
                             ": auto from the agent; remove it",
                             cli_draft_get(annotations, hiding[i])->source->line, hiding[i]);
    if (replaces_python_path(cli_draft_get(container, "command")) ||
        replaces_python_path(cli_draft_get(container, "args")))
        cli_inject_warn(injection, target->name,
                        "its command replaces PYTHONPATH, which drops the hook of " FLEET_SAVE
                        ": auto; write PYTHONPATH=YOURS:$PYTHONPATH");
    return true;
}

bool cli_check_container(struct cli_injection *injection, const struct cli_inject_target *target,
                         const struct cli_draft *container, struct error *error)
{
    for (const struct cli_annotation *each = cli_annotations; each->key; each++) {
        const struct cli_draft *own =
            each->variable ? cli_draft_find(cli_draft_get(container, "env"), "name", each->variable)
                           : NULL;
        const char *text = cli_draft_text(own, "value");

        /* The kubelet expands $(NAME). */
        if (own && text && !strstr(text, "$(") && !check_text(each, text, error))
            return error_wrap(error, "line %d: %s", own->source->line, each->variable);
    }
    if (!check_hook(injection, target, container, error))
        return false;
    if (target->is_trainer)
        return true; /* its folder is checked with each TrainJob, which may bring the volume */

    const struct cli_draft *annotations = cli_draft_at(target->pod, "metadata.annotations");
    json_auto_t *spec = yamlx_to_json(cli_draft_get(target->pod, "spec")->source->value);
    json_object_set_new(spec, "containers",
                        json_pack("[o]", yamlx_to_json(container->source->value)));
    return cli_check_folder(injection, target->name, spec,
                            cli_draft_get(annotations, FLEET_CHECKPOINT_DIR),
                            cli_draft_text(annotations, FLEET_VERIFY_COMMAND), error);
}

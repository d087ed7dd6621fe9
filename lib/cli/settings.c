#include "cli/settings.h"

#include "cli/session.h"

#define WAS "reclaimd.io/was-"
#define STRATEGY "/spec/admissionChecksStrategy"

static const struct setting {
    enum cli_settings group;
    const char *path;
    const char *needed;
    const char *annotation; /* its old value; empty if it had none */
} settings[] = {
    {CLI_SETTINGS_RECLAIM, "spec.preemption.reclaimWithinCohort", "Never",
     WAS "reclaim-within-cohort"},
    {CLI_SETTINGS_RECLAIM, "spec.preemption.borrowWithinCohort.policy", "Never",
     WAS "borrow-within-cohort"},
    {CLI_SETTINGS_WITHIN, "spec.preemption.withinClusterQueue", "Never",
     WAS "within-cluster-queue"},
    {CLI_SETTINGS_FLAVOR, "spec.flavorFungibility.whenCanBorrow", "TryNextFlavor",
     WAS "when-can-borrow"},
    {CLI_SETTINGS_FLAVOR, "spec.flavorFungibility.whenCanPreempt", "TryNextFlavor",
     WAS "when-can-preempt"},
    {CLI_SETTINGS_FLAVOR, "spec.flavorFungibility.preference", "PreemptionOverBorrowing",
     WAS "flavor-preference"},
};
static const struct {
    const struct setting *items;
    size_t count;
} all = {settings, COUNT_OF(settings)};

static bool is_as_needed(const json_t *queue, const struct setting *setting)
{
    const char *value = jsonx_string(queue, setting->path);

    return text_equal(value ?: "Never", setting->needed);
}

json_t *cli_settings_patch(const json_t *queue, enum cli_settings which)
{
    json_t *annotations = json_object();
    json_t *patch = json_pack("{s:{s:s*, s:o}}", "metadata", "uid",
                              jsonx_string(queue, "metadata.uid"), "annotations", annotations);

    LIST_EACH(setting, &all)
        if (setting->group == which && !is_as_needed(queue, setting)) {
            json_object_set_new(annotations, setting->annotation,
                                json_string(jsonx_string(queue, setting->path) ?: ""));
            jsonx_set(patch, setting->path, json_string(setting->needed));
        }
    return patch;
}

const char *cli_settings_before(const json_t *queue, const char *path)
{
    const char *value = jsonx_string(queue, path);

    LIST_EACH(setting, &all)
        if (text_equal(setting->path, path) && is_as_needed(queue, setting))
            value = jsonx_annotation(queue, setting->annotation) ?: value;
    return value && *value ? value : "Never";
}

unsigned cli_settings_to_restore(const json_t *queue)
{
    unsigned recorded = 0, changed = 0;

    LIST_EACH(setting, &all) {
        recorded |= jsonx_annotation(queue, setting->annotation) ? setting->group : 0;
        changed |= is_as_needed(queue, setting) ? 0 : setting->group;
    }
    return recorded & ~changed;
}

/* Takes `value`, which may be NULL. */
static void add_operation(json_t *patch, const char *operation, const char *path, json_t *value)
{
    json_array_append_new(
        patch, json_pack("{s:s, s:s, s:o*}", "op", operation, "path", path, "value", value));
}

static void add_test(json_t *patch, const char *path, json_t *value)
{
    add_operation(patch, "test", path, json_incref(value) ?: json_null());
}

static void restore(json_t *patch, const struct setting *setting, const char *old)
{
    AUTO_FREE char *pointer = mem_printf("/%s", setting->path);

    for (char *dot; (dot = strchr(pointer, '.'));)
        *dot = '/';
    add_operation(patch, *old ? "add" : "remove", pointer, *old ? json_string(old) : NULL);
}

json_t *cli_settings_restore(const json_t *queue, unsigned which, struct arena *arena,
                             const char **summary)
{
    unsigned restorable = cli_settings_to_restore(queue);
    json_auto_t *patch = json_array();

    *summary = NULL;
    add_test(patch, "/metadata/uid", jsonx_at(queue, "metadata.uid"));
    add_test(patch, "/metadata/generation", jsonx_at(queue, "metadata.generation"));
    LIST_EACH(setting, &all) {
        const char *old = jsonx_annotation(queue, setting->annotation);
        bool restores = setting->group & restorable;

        if (!old || !(setting->group & which))
            continue;
        if (restores)
            restore(patch, setting, old);
        add_operation(patch, "remove",
                      arena_printf(arena, "/metadata/annotations/reclaimd.io~1%s",
                                   strchr(setting->annotation, '/') + 1),
                      NULL);
        *summary =
            arena_printf(arena, "%s%s%s %s%s", *summary ?: "", *summary ? "; " : "", setting->path,
                         !restores ? "left as it was changed since"
                         : *old    ? "back to "
                                   : "unset again",
                         restores ? old : "");
    }
    return *summary ? TAKE(patch) : NULL;
}

static bool is_ours(const json_t *rule)
{
    return text_equal(jsonx_string(rule, "name"), FLEET_CHECK);
}

bool cli_settings_list_check(const json_t *queue)
{
    JSON_EACH(rule, jsonx_at(queue, "spec.admissionChecksStrategy.admissionChecks"))
        if (is_ours(rule))
            return true;
    return false;
}

json_t *cli_settings_check_patch(const json_t *queue, bool listed)
{
    json_t *old = jsonx_at(queue, "spec.admissionChecksStrategy"), *patch = json_array();
    json_auto_t *rules = json_array();

    JSON_EACH(rule, jsonx_at(old, "admissionChecks"))
        if (!is_ours(rule))
            json_array_append(rules, rule);
    if (listed)
        json_array_append_new(rules, json_pack("{s:s}", "name", FLEET_CHECK));

    add_test(patch, "/metadata/uid", jsonx_at(queue, "metadata.uid"));
    add_test(patch, STRATEGY, old);
    if (json_array_size(rules))
        add_operation(patch, "add", STRATEGY, json_pack("{s:O}", "admissionChecks", rules));
    else
        add_operation(patch, "remove", STRATEGY, NULL);
    return patch;
}

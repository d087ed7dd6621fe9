#include "cli/manifest.h"

#include "base/text.h"
#include "base/yaml_json.h"
#include "policy/name.h"
#include "policy/parse.h"

#include <string.h>

typedef LIST(const struct yamlx_node *) node_list;

void cli_manifest_clear(struct cli_manifest *manifest)
{
    LIST_EACH(policy, &manifest->policies) {
        free(policy->config_map);
        policy_free(policy->parsed);
        policy_verdict_clear(&policy->verdict);
    }
    free(manifest->policies.items);
}

/* JSON is YAML, except that libyaml refuses the pairs of \u escapes that spell an emoji. */
static struct yamlx *parse_file(const char *text, size_t size)
{
    struct yamlx_problem ignored;
    struct yamlx *yaml = yamlx_parse(text, size, &ignored);

    if (yaml || size > YAMLX_MAX_BYTES)
        return yaml;
    json_auto_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    return json ? yamlx_from_json(json) : NULL;
}

static void collect_config_maps(const struct yamlx_node *object, const char *implied_kind,
                                node_list *config_maps)
{
    const char *kind = yamlx_text(object, "kind");
    const struct yamlx_node *items = yamlx_get(object, "items");

    if (text_equal(kind ? kind : implied_kind, "ConfigMap"))
        LIST_ADD(config_maps, object);
    if (!items || !kind || !text_ends_with(kind, "List"))
        return;
    for (size_t i = 0; i < items->members.count; i++)
        collect_config_maps(items->members.items[i].value,
                            text_equal(kind, "ConfigMapList") ? "ConfigMap" : NULL, config_maps);
}

static const struct yamlx_member *label_of(const struct yamlx_node *config_map)
{
    return yamlx_member(yamlx_get(yamlx_get(config_map, "metadata"), "labels"), POLICY_LABEL);
}

/* The entry of `data` that looks like a policy, under whatever key. */
static const struct yamlx_member *likely_policy(const struct yamlx_node *config_map)
{
    const struct yamlx_node *data = yamlx_get(config_map, "data");

    for (size_t i = 0; data && i < data->members.count; i++) {
        const struct yamlx_member *entry = &data->members.items[i];

        if (entry->key && entry->value->text && strstr(entry->value->text, POLICY_KIND))
            return entry;
    }
    return NULL;
}

static int line_of(const struct yamlx_node *config_map, const char *key)
{
    const struct yamlx_member *member = yamlx_member(config_map, key);

    return member ? member->line : config_map->line;
}

static void refuse(struct cli_manifest_policy *policy, int line, const char *key,
                   const char *message)
{
    policy_remarks_add(&policy->verdict.problems, policy->lines_are_its_own ? 0 : line, key,
                       message);
}

static void check_name(const struct yamlx_node *config_map, struct cli_manifest_policy *policy)
{
    const struct yamlx_node *metadata = yamlx_get(config_map, "metadata");
    const char *name = yamlx_text(metadata, "name");
    struct error error;

    if (!name)
        refuse(policy, line_of(config_map, "metadata"), "metadata.name",
               "is missing; name the ConfigMap, for instance after its cohort");
    else if (!policy_name_check(name, POLICY_NAME_OBJECT, &error))
        refuse(policy, line_of(metadata, "name"), "metadata.name", error.text);
}

static void check_label(const struct yamlx_node *config_map, struct cli_manifest_policy *policy)
{
    const struct yamlx_member *label = label_of(config_map);

    if (!label)
        refuse(policy, line_of(config_map, "metadata"), "metadata.labels",
               "reclaimd would not see this ConfigMap; add the label " POLICY_LABEL ": \"true\"");
    else if (label->value->plain || !text_equal(label->value->text, "true"))
        refuse(policy, label->line, "metadata.labels." POLICY_LABEL,
               "must be the string \"true\"; write it with the quotes");
}

static void refuse_without_text(const struct yamlx_node *config_map,
                                struct cli_manifest_policy *policy)
{
    const struct yamlx_member *entry = yamlx_member(yamlx_get(config_map, "data"), POLICY_DATA_KEY);
    const struct yamlx_member *misnamed = likely_policy(config_map);
    AUTO_FREE char *rename =
        misnamed ? mem_printf("is missing; rename the key \"%.60s\" to it", misnamed->key) : NULL;
    const char *key = "data." POLICY_DATA_KEY;

    policy->verdict.digest = digest_of("", 0);
    if (entry)
        refuse(policy, entry->line, key,
               "is not text; write \"" POLICY_DATA_KEY ": |\", and indent the policy below it");
    else if (misnamed)
        refuse(policy, misnamed->line, key, rename);
    else if (yamlx_get(yamlx_get(config_map, "binaryData"), POLICY_DATA_KEY))
        refuse(policy, line_of(config_map, "binaryData"), key,
               "is under binaryData; save the policy as UTF-8, and make the ConfigMap again");
    else
        refuse(policy, line_of(config_map, "data"), key,
               "is missing; add \"" POLICY_DATA_KEY ": |\", and indent the policy below it");
}

/* Blank lines stand in for the part of the file above a `|` block, so that every line number is
 * the file's, those inside messages too. */
static void judge_text(const struct yamlx_node *text, struct cli_manifest_policy *policy)
{
    int lines_above = text->literal ? text->line : 0;
    AUTO_FREE char *placed = mem_printf(
        "%*s%s", lines_above, "", text->text + (lines_above ? text_bom_length(text->text) : 0));

    memset(placed, '\n', (size_t)lines_above);
    policy->parsed = policy_parse(placed, strlen(placed), &policy->verdict);
    policy->verdict.digest = digest_of(text->text, strlen(text->text));
    policy->lines_are_its_own = !text->literal;
}

static void check_cohort_is_new(const struct cli_manifest *manifest, int line,
                                struct cli_manifest_policy *policy)
{
    const char *cohort = policy->verdict.cohort;

    for (const struct cli_manifest_policy *other = manifest->policies.items;
         cohort && other < policy; other++) {
        if (!text_equal(other->verdict.cohort, cohort))
            continue;
        AUTO_FREE char *message =
            mem_printf("cohort %s already has a policy in ConfigMap %s; keep one of the two",
                       cohort, other->config_map);
        refuse(policy, line, "data." POLICY_DATA_KEY, message);
        return;
    }
}

static void judge_config_map(const struct yamlx_node *config_map, struct cli_manifest *manifest)
{
    const char *name = yamlx_text(yamlx_get(config_map, "metadata"), "name");
    const struct yamlx_node *text = yamlx_get(yamlx_get(config_map, "data"), POLICY_DATA_KEY);
    struct cli_manifest_policy *policy =
        LIST_ADD(&manifest->policies, {.config_map = text_utf8(name ? name : "(unnamed)", 253)});

    if (text && text->kind == YAMLX_SCALAR) {
        judge_text(text, policy);
        check_cohort_is_new(manifest, text->line, policy);
    } else {
        refuse_without_text(config_map, policy);
    }
    check_name(config_map, policy);
    check_label(config_map, policy);
}

static void judge_config_maps(const struct yamlx *yaml, struct cli_manifest *manifest)
{
    AUTO_LIST node_list config_maps = {0};

    for (size_t i = 0; i < yaml->documents.count; i++)
        collect_config_maps(yaml->documents.items[i], NULL, &config_maps);

    bool alone = config_maps.count == 1 && yaml->documents.count == 1;
    LIST_EACH(each, &config_maps)
        if (alone || label_of(*each) || likely_policy(*each))
            judge_config_map(*each, manifest);
}

static bool is_only_other_objects(const struct yamlx *yaml)
{
    for (size_t i = 0; i < yaml->documents.count; i++) {
        const struct yamlx_node *document = yaml->documents.items[i];
        const char *kind = yamlx_text(document, "kind");

        if (!kind || text_equal(kind, POLICY_KIND) || yamlx_get(document, "classes"))
            return false;
    }
    return yaml->documents.count > 0;
}

static void refuse_other_objects(const struct yamlx *yaml, struct cli_manifest_policy *policy)
{
    const struct yamlx_node *first = yaml->documents.items[0];
    AUTO_FREE char *message = mem_printf(
        "no policy is in this file, whose first object is a \"%.60s\"; give a " POLICY_KIND
        ", or a ConfigMap with the label " POLICY_LABEL ": \"true\"",
        yamlx_text(first, "kind"));

    refuse(policy, line_of(first, "kind"), "kind", message);
}

struct cli_manifest cli_manifest_judge(const char *text, size_t size)
{
    CLEANUP(yamlx_free_at) struct yamlx *yaml = parse_file(text, size);
    struct cli_manifest manifest = {0};

    if (yaml)
        judge_config_maps(yaml, &manifest);
    if (manifest.policies.count)
        return manifest;

    struct cli_manifest_policy *bare = LIST_ADD(&manifest.policies, {0});
    if (yaml && is_only_other_objects(yaml)) {
        bare->verdict.digest = digest_of(text, size);
        refuse_other_objects(yaml, bare);
    } else {
        bare->parsed = policy_parse(text, size, &bare->verdict);
    }
    return manifest;
}

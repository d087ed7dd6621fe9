#include "policy/parse.h"

#include "base/text.h"
#include "policy/catalog.h"
#include "policy/value.h"

#include <string.h>

/* Another Kubernetes object is refused as that, and not key by key. */
static bool refuse_other_object(const struct policy_field *root)
{
    const char *kind = yamlx_text(root->node, "kind");

    if (!kind || text_equal(kind, POLICY_KIND) || yamlx_get(root->node, "classes"))
        return false;
    policy_field_refuse(POLICY_FIELD(root, "kind"),
                        "this is a \"%.60s\"; give a policy, which has \"kind: " POLICY_KIND "\"",
                        kind);
    return true;
}

void policy_settings_read(const struct policy_field *root, struct policy *policy)
{
    struct policy_field preexisting = policy_field_get(root, "preexisting");
    struct policy_field fair_sharing = policy_field_get(root, "fairSharing");

    policy_value_constant(POLICY_FIELD(root, "apiVersion"), POLICY_API_VERSION);
    policy_value_constant(POLICY_FIELD(root, "kind"), POLICY_KIND);
    policy->cohort = policy_value_name(POLICY_FIELD(root, "cohort"), POLICY_NAME_OBJECT);
    policy->mode = policy_value_choice(POLICY_FIELD(root, "mode"), &policy_choice_mode);
    policy_value_names(POLICY_FIELD(root, "resources"), POLICY_NAME_QUALIFIED, "resource",
                       POLICY_DEFAULT_RESOURCE, &policy->resources);
    if (!policy->resources.count)
        ARENA_ADD(&policy->arena, &policy->resources, POLICY_DEFAULT_RESOURCE);
    policy->currency = policy_value_name(POLICY_FIELD(root, "currency"), POLICY_NAME_LABEL);
    policy->quota_prices = policy_quota_prices_read(POLICY_FIELD(root, "quotaPrices"), policy);
    policy->recalls_preexisting = policy_field_open(&preexisting, POLICY_SHAPE_PREEXISTING);
    policy_value_duration(POLICY_FIELD(&preexisting, "notice"), &policy->preexisting_notice);
    policy->on_exposure =
        policy_value_choice(POLICY_FIELD(root, "onExposure"), &policy_choice_on_exposure);
    policy_value_amounts(POLICY_FIELD(root, "maxRecalledPerHour"), &policy->max_recalled_per_hour);
    policy->displaces =
        policy_value_choice(POLICY_FIELD(root, "withinClusterQueue"), &policy_choice_within);
    policy->reclaims_by_hierarchy = policy_value_truth(POLICY_FIELD(root, "hierarchicalReclaim"));
    policy->shares_fairly = policy_field_open(&fair_sharing, POLICY_SHAPE_FAIR_SHARING);
    policy_value_duration(POLICY_FIELD(&fair_sharing, "halfLife"), &policy->half_life);
}

static void read_policy(const struct policy_field *root, struct policy *policy)
{
    if (refuse_other_object(root) || !policy_field_open(root, POLICY_SHAPE_ROOT))
        return;
    policy_settings_read(root, policy);

    CLEANUP(policy_catalog_clear)
    struct policy_catalog catalog = policy_catalog_read(POLICY_FIELD(root, "classes"), policy);
    policy->default_class = policy_catalog_find(&catalog, POLICY_FIELD(root, "defaultClass"));
    policy_tenants_read(POLICY_FIELD(root, "tenants"), &catalog, policy);
    policy_slurm_read(POLICY_FIELD(root, "slurm"), &catalog, policy);
}

/* The cohort of a text that is not YAML as a whole, from its `cohort:` line alone. */
static char *salvage_cohort(const char *text, size_t size)
{
    static const char key[] = "cohort:";
    const char *end = text + size;

    for (const char *line = text, *next; line < end; line = next) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));

        next = newline ? newline + 1 : end;
        size_t length = (size_t)(next - line);
        if (length < strlen(key) || memcmp(line, key, strlen(key)) != 0)
            continue;

        struct yamlx_problem ignored;
        CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_parse_one(line, length, &ignored);
        const char *name = yaml ? yamlx_text(yaml->documents.items[0], "cohort") : NULL;
        return name && policy_name_check(name, POLICY_NAME_OBJECT, NULL) ? mem_strdup(name) : NULL;
    }
    return NULL;
}

struct policy *policy_parse(const char *text, size_t size, struct policy_verdict *verdict)
{
    struct yamlx_problem problem;
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_parse_one(text, size, &problem);

    *verdict = (struct policy_verdict){.digest = digest_of(text, size)};
    if (!yaml) {
        policy_remarks_add(&verdict->problems, problem.line, problem.key.text, problem.error.text);
        verdict->cohort = salvage_cohort(text, size);
        return NULL;
    }

    CLEANUP(policy_free_at) struct policy *policy = mem_alloc(1, sizeof(*policy));
    struct policy_reader reader = {&verdict->problems, .arena = &policy->arena};
    struct policy_field root = policy_field_root(&reader, yaml->documents.items[0]);

    read_policy(&root, policy);
    verdict->cohort = mem_strdup(policy->cohort);
    return policy_verdict_accepted(verdict) ? TAKE(policy) : NULL;
}

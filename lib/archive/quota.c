#include "archive/quota.h"

#include "archive/record.h"
#include "base/text.h"
#include "policy/parse.h"
#include "receipt/quota_log.h"
#include "receipt/quota_spans.h"

#include <string.h>

static json_t *with_uid(json_t *record)
{
    jsonx_set(record, "metadata", json_pack("{s:s}", "name", "quota"));
    jsonx_set(record, "metadata.uid", json_string(archive_content_digest(record).text));
    return record;
}

json_t *archive_quota_record(const char *source, instant_ms time, json_t *cohorts)
{
    return with_uid(mem_check(json_pack("{s:s, s:s, s:{}, s:{s:o, s:s, s:O}}", "apiVersion",
                                        ARCHIVE_API_VERSION, "kind", "QuotaRecord", "metadata",
                                        "spec", "source", jsonx_text(source), "time",
                                        time_format(time).text, "cohorts", cohorts)));
}

json_t *archive_quota_excerpt(const json_t *record, const char *cohort)
{
    JSON_EACH(each, jsonx_at(record, "spec.cohorts")) {
        if (!text_equal(jsonx_string(each, "name"), cohort))
            continue;

        json_auto_t *cohorts = json_pack("[O]", each);
        json_t *excerpt = archive_quota_record(jsonx_string(record, "spec.source"),
                                               jsonx_time(record, "spec.time"), cohorts);
        jsonx_set(excerpt, "spec.cohort", json_string(cohort));
        return with_uid(excerpt);
    }
    return NULL;
}

static json_t *quantity_of(const json_t *value)
{
    quantity_milli quantity = json_integer_value(value) * QUANTITY_UNIT;

    if (json_is_string(value) && !quantity_parse(json_string_value(value), &quantity, NULL))
        quantity = 0;
    return json_string(quantity_format(quantity).text);
}

static void add_nominal(json_t *amounts, const json_t *owner)
{
    JSON_EACH(group, jsonx_at(owner, "spec.resourceGroups"))
        JSON_EACH(flavor, jsonx_at(group, "flavors"))
            JSON_EACH(resource, jsonx_at(flavor, "resources"))
                json_array_append_new(
                    amounts, json_pack("{s:s, s:s, s:o}", "flavor", jsonx_string(flavor, "name"),
                                       "resource", jsonx_string(resource, "name"), "quantity",
                                       quantity_of(jsonx_at(resource, "nominalQuota"))));
}

/* `parents` maps a Cohort to its parent. Of a cycle, which Kueue will not serve, any one will do.
 */
static const char *root_of(const json_t *parents, const char *name)
{
    for (size_t left = json_object_size(parents); left && json_object_get(parents, name); left--)
        name = json_string_value(json_object_get(parents, name));
    return name;
}

static json_t *entry_of(json_t *roots, const char *name)
{
    if (!json_object_get(roots, name))
        json_object_set_new(roots, name,
                            json_pack("{s:s, s:[], s:[]}", "name", name, "nominal", "queues"));
    return json_object_get(roots, name);
}

static json_t *weight_of(const json_t *owner)
{
    const json_t *weight = jsonx_at(owner, "spec.fairSharing.weight");

    return weight ? quantity_of(weight) : json_string("1");
}

/* `owners` maps the name of each Cohort to its object. */
static json_t *list_weights(const json_t *owners, const json_t *queue)
{
    json_t *weights = json_pack("[{s:o}]", "weight", weight_of(queue));
    const json_t *owner = json_object_get(owners, jsonx_string(queue, "spec.cohortName") ?: "");

    for (size_t left = json_object_size(owners);
         left && *(jsonx_string(owner, "spec.parentName") ?: ""); left--) {
        json_array_insert_new(weights, 0,
                              json_pack("{s:s, s:o}", "cohort",
                                        jsonx_string(owner, "metadata.name"), "weight",
                                        weight_of(owner)));
        owner = json_object_get(owners, jsonx_string(owner, "spec.parentName"));
    }
    return weights;
}

/* `weights` are by queue. */
static void add_policy(json_t *roots, const json_t *state, const json_t *weights)
{
    const char *text = json_string_value(json_object_get(jsonx_at(state, "data"), POLICY_DATA_KEY));
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    CLEANUP(policy_free_at)
    struct policy *policy = text ? policy_parse(text, strlen(text), &verdict) : NULL;
    json_t *entry = policy ? json_object_get(roots, policy->cohort) : NULL;

    if (!entry)
        return;
    json_object_set_new(entry, "resources", json_array());
    LIST_EACH(resource, &policy->resources)
        json_array_append_new(json_object_get(entry, "resources"), jsonx_text(*resource));
    JSON_EACH(queue, policy->shares_fairly ? json_object_get(entry, "queues") : NULL)
        json_object_set(queue, "weights", json_object_get(weights, jsonx_string(queue, "name")));
    JSON_EACH(queue, json_object_get(entry, "queues"))
        LIST_EACH(tenant, &policy->tenants)
            if (tenant->account && text_equal(tenant->cluster_queue, jsonx_string(queue, "name")))
                json_object_set_new(queue, "account", jsonx_text(tenant->account));
}

/* A log outlasts its cohort's policy and queues. */
static void add_log(json_t *roots, const json_t *config_map)
{
    const json_t *text = json_object_get(jsonx_at(config_map, "data"), QUOTA_LOG_KEY);
    json_auto_t *log = json_loads(json_string_value(text) ?: "", 0, NULL);

    if (jsonx_string(log, "cohort"))
        json_object_set(entry_of(roots, jsonx_string(log, "cohort")), "log", log);
}

static void add_spans(json_t *roots, const json_t *state)
{
    const char *cohort = jsonx_annotation(state, "reclaimd.io/cohort");
    json_auto_t *spans = json_loads(jsonx_annotation(state, QUOTA_SPANS_ANNOTATION) ?: "", 0, NULL);

    if (cohort && jsonx_at(spans, "priced"))
        json_object_set(entry_of(roots, cohort), "priced", jsonx_at(spans, "priced"));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(jsonx_string(*(json_t *const *)a, "name"),
                  jsonx_string(*(json_t *const *)b, "name"));
}

static json_t *sorted_values(json_t *roots)
{
    json_t *sorted = json_array();

    for (void *at = json_object_iter(roots); at; at = json_object_iter_next(roots, at))
        json_array_append(sorted, json_object_iter_value(at));
    jsonx_sort(sorted, by_name);
    return sorted;
}

json_t *archive_quota_cohorts(const json_t *queues, const json_t *cohorts, const json_t *states)
{
    json_auto_t *parents = json_object(), *roots = json_object(), *owners = json_object(),
                *weights = json_object();

    JSON_EACH(cohort, cohorts)
        if (*(jsonx_string(cohort, "spec.parentName") ?: ""))
            json_object_set(parents, jsonx_string(cohort, "metadata.name"),
                            jsonx_at(cohort, "spec.parentName"));
    JSON_EACH(cohort, cohorts) {
        const char *root = root_of(parents, jsonx_string(cohort, "metadata.name") ?: "");

        add_nominal(json_object_get(entry_of(roots, root), "nominal"), cohort);
        json_object_set(owners, jsonx_string(cohort, "metadata.name"), cohort);
    }
    JSON_EACH(queue, queues) {
        const char *root = root_of(parents, jsonx_string(queue, "spec.cohortName") ?: "");
        json_t *nominal = json_array();

        add_nominal(nominal, queue);
        json_object_set_new(weights, jsonx_string(queue, "metadata.name"),
                            list_weights(owners, queue));
        json_array_append_new(json_object_get(entry_of(roots, root), "queues"),
                              json_pack("{s:s, s:o}", "name", jsonx_string(queue, "metadata.name"),
                                        "nominal", nominal));
    }
    JSON_EACH(state, states) {
        add_policy(roots, state, weights);
        add_log(roots, state);
        add_spans(roots, state);
    }
    return sorted_values(roots);
}

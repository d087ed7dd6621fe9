#include "cli/quota_record.h"

#include "archive/quota.h"
#include "receipt/json.h"
#include "receipt/quota_log.h"

static void collect(void *array, json_t *object)
{
    json_array_append(array, object);
}

static bool gather(struct cli_session *session, const struct kube_kind *kind, const char *ns,
                   const char *selector, json_t *objects)
{
    struct kube_listing listing = {kind, ns, selector, collect, objects};

    return kube_list_blocking(session->client, &listing, &session->error) == KUBE_OK;
}

json_t *cli_quota_record(struct cli_session *session, instant_ms now, json_t *states)
{
    const struct control_kind *state = &control_kinds[FLEET_STATE];
    json_auto_t *queues = json_array(), *parents = json_array(), *config_maps = json_array();

    if (!gather(session, &control_kinds[FLEET_QUEUE].kube, NULL, NULL, queues) ||
        !gather(session, &control_kinds[FLEET_COHORT].kube, NULL, NULL, parents) ||
        !gather(session, &state->kube, session->own_ns, state->label_selector, config_maps))
        return NULL;
    json_array_extend(states, config_maps);
    if (!gather(session, &state->kube, session->own_ns, QUOTA_LOG_LABEL, config_maps))
        return NULL;

    json_auto_t *cohorts = archive_quota_cohorts(queues, parents, config_maps);
    return archive_quota_record("", now, cohorts);
}

bool cli_quota_is_priced(const json_t *record)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct quota_log log;

    JSON_EACH(cohort, jsonx_at(record, "spec.cohorts")) {
        receipt_from_json(&quota_log_schema, &log, jsonx_at(cohort, "log"), &arena);
        if (quota_log_has_prices(&log))
            return true;
    }
    return false;
}

json_t *cli_list_terms(struct cli_session *session, const char *ns)
{
    json_auto_t *terms = json_array();

    return gather(session, &control_terms_kind, ns, NULL, terms) ? TAKE(terms) : NULL;
}

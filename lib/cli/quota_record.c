#include "cli/quota_record.h"

#include "archive/quota.h"
#include "receipt/json.h"
#include "receipt/quota_log.h"

static void collect(void *array, json_t *object)
{
    json_array_append(array, object);
}

static enum kube_outcome gather(struct cli_session *session, const struct kube_kind *kind,
                                const char *ns, const char *selector, json_t *objects)
{
    struct kube_listing listing = {kind, ns, selector, collect, objects};

    return kube_list_blocking(session->client, &listing, &session->error);
}

/* The logs are of use even once Kueue has been uninstalled. */
static bool gather_if_known(struct cli_session *session, enum fleet_kind kind, json_t *objects)
{
    enum kube_outcome outcome = gather(session, &control_kinds[kind].kube, NULL, NULL, objects);

    return outcome == KUBE_OK || outcome == KUBE_NOT_FOUND;
}

bool cli_list_quota_logs(struct cli_session *session, json_t *config_maps)
{
    return gather(session, &control_kinds[FLEET_STATE].kube, session->own_ns, QUOTA_LOG_LABEL,
                  config_maps) == KUBE_OK;
}

json_t *cli_quota_record(struct cli_session *session, instant_ms now, json_t *states)
{
    const struct control_kind *state = &control_kinds[FLEET_STATE];
    json_auto_t *queues = json_array(), *parents = json_array(), *config_maps = json_array();

    if (!gather_if_known(session, FLEET_QUEUE, queues) ||
        !gather_if_known(session, FLEET_COHORT, parents) ||
        gather(session, &state->kube, session->own_ns, state->label_selector, config_maps) !=
            KUBE_OK)
        return NULL;
    json_array_extend(states, config_maps);
    if (!cli_list_quota_logs(session, config_maps))
        return NULL;

    json_auto_t *cohorts = archive_quota_cohorts(queues, parents, config_maps);
    return archive_quota_record("", now, cohorts);
}

bool cli_quota_is_missed(struct cli_session *session)
{
    struct error why = session->error;
    json_auto_t *terms = cli_list_terms(session, NULL);

    JSON_EACH(each, terms)
        if (jsonx_at(each, "spec.quotaPrices")) {
            error_set(&session->error, "Quota has a price, and its log cannot be read: %s",
                      why.text);
            return true;
        }
    return false;
}

bool cli_quota_is_priced(const json_t *record)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct quota_log log;

    JSON_EACH(cohort, jsonx_at(record, "spec.cohorts")) {
        receipt_from_json(&quota_log_schema, &log, jsonx_at(cohort, "log"), &arena);
        if (jsonx_at(cohort, "priced") || quota_log_has_prices(&log, TIME_UNSET))
            return true;
    }
    return false;
}

json_t *cli_list_terms(struct cli_session *session, const char *ns)
{
    json_auto_t *terms = json_array();

    return gather(session, &control_terms_kind, ns, NULL, terms) == KUBE_OK ? TAKE(terms) : NULL;
}

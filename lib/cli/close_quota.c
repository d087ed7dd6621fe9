#include "cli/close_quota.h"

#include "cli/quota_record.h"
#include "receipt/quota_log.h"
#include "receipt/quota_spans.h"

#define MOST_TRIES 8

/* Without its digest, the next reclaimd does not take the log to be up to date. */
static enum kube_outcome close_log(struct cli_session *session, const json_t *config_map)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *text =
        json_string_value(json_object_get(jsonx_at(config_map, "data"), QUOTA_LOG_KEY));
    struct quota_log log;

    if (!quota_log_parse(text, &log, &arena) || quota_log_is_closed(&log) ||
        !text_equal(session->options.cohort ?: log.cohort, log.cohort))
        return KUBE_OK;

    AUTO_FREE char *closed =
        quota_log_advance(text, log.cohort, &(quota_log_changes){0}, time_now(), SIZE_MAX);
    json_auto_t *body = json_pack("{s:{s:s, s:{s:n}}, s:{s:s}}", "metadata", "resourceVersion",
                                  jsonx_string(config_map, "metadata.resourceVersion"),
                                  "annotations", FLEET_DIGEST, "data", QUOTA_LOG_KEY, closed);
    return cli_send(session,
                    &(struct kube_request){
                        KUBE_MERGE_PATCH, &control_kinds[FLEET_STATE].kube, .ns = session->own_ns,
                        .name = jsonx_string(config_map, "metadata.name"), .body = body},
                    NULL);
}

/* True if one had changed meanwhile, and is to be tried again. */
static bool close_logs(struct cli_journal *journal, bool is_last_try)
{
    struct cli_session *session = journal->session;
    json_auto_t *logs = json_array();
    bool again = false;

    if (!cli_list_quota_logs(session, logs))
        cli_left(journal, "quota logs", session->error.text);
    JSON_EACH(log, logs) {
        enum kube_outcome outcome = close_log(session, log);

        if (outcome == KUBE_CONFLICT && !is_last_try)
            again = true;
        else if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
            cli_left(
                journal,
                cli_subject_named(session, "ConfigMap", NULL, jsonx_string(log, "metadata.name")),
                CLI_SAY(session, "its quota is still billed: %s", session->error.text));
    }
    return again;
}

static void edit_spans(struct cli_edit *edit)
{
    const char *spans = ((const struct fleet_state *)edit->object)->priced_spans;

    if (!quota_spans_are_open(spans))
        return;

    AUTO_FREE char *ended = quota_spans_toggle(spans, time_now());
    cli_edit_annotations(edit, json_pack("{s:s}", QUOTA_SPANS_ANNOTATION, ended));
}

void cli_close_quota(struct cli_journal *journal, const cli_scopes *scopes)
{
    struct cli_session *session = journal->session;

    for (int tries = 1; close_logs(journal, tries == MOST_TRIES);)
        tries++;
    LIST_EACH(scope, scopes)
        if ((*scope)->state &&
            cli_change(session, &(*scope)->state->object, edit_spans, NULL) == CLI_FAILED)
            cli_left(journal, CLI_SAY(session, "cohort/%s", (*scope)->name), session->error.text);
}

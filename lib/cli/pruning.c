#include "archive/mark.h"
#include "cli/evidence.h"

#define KEEP_FLAG "--keep="

instant_ms cli_pruning_mark_of(const json_t *receipt)
{
    instant_ms marked_at = archive_marked_at(receipt);

    if (archive_kind_of(receipt) != ARCHIVE_START_RECEIPT || !marked_at)
        return TIME_UNSET;
    return marked_at + SECOND_MS; /* a mark is rounded down */
}

instant_ms cli_pruning_reach(struct cli_session *session, instant_ms now)
{
    static const struct kube_kind kind = {"apps/v1", "Deployment", "deployments", true};
    json_auto_t *archiver = NULL;
    duration_ms keep;

    cli_get(session, &kind, session->own_ns, "reclaimd-archive", &archiver);
    JSON_EACH(container, jsonx_at(archiver, "spec.template.spec.containers"))
        JSON_EACH(argument, jsonx_at(container, "args")) {
            const char *text = json_string_value(argument) ?: "";

            if (text_starts_with(text, KEEP_FLAG) &&
                duration_parse(text + strlen(KEEP_FLAG), &keep, NULL) &&
                jsonx_time(archiver, "metadata.creationTimestamp") <= now - keep)
                return now - keep;
        }
    return TIME_UNSET;
}

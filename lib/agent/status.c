#include "agent/status.h"

#include "base/json.h"
#include "base/text.h"

bool agent_report_is_of(const struct agent_report *report, const struct checkpoint *checkpoint)
{
    const struct checkpoint *known = &report->checkpoint;

    return known->verdict == CHECKPOINT_VALID && checkpoint->verdict == CHECKPOINT_VALID &&
           known->step == checkpoint->step && text_equal(known->digest, checkpoint->digest) &&
           text_equal(known->path, checkpoint->path);
}

bool agent_status_is_restored(const struct agent_status *status)
{
    return text_equal(status->resumed_from.format, AGENT_SNAPSHOT_FORMAT);
}

/* An object with exactly these keys, and null where `source` lacks one. */
static json_t *pick(const json_t *source, const char *const *keys, size_t count)
{
    json_t *picked = json_object();

    for (size_t i = 0; i < count; i++) {
        json_t *value = json_object_get(source, keys[i]);

        json_object_set(picked, keys[i], value ? value : json_null());
    }
    return picked;
}

static json_t *encode_finding(const struct agent_report *report, const char *notice_id)
{
    static const char *const keys[] = {"verdict", "depth",      "proof",  "step",
                                       "format",  "bytes",      "digest", "reason",
                                       "path",    "verifiedAt", "notice"};

    json_auto_t *fields = checkpoint_to_json(&report->checkpoint);
    if (!report->checkpoint.bytes) /* a verify command does not tell */
        json_object_del(fields, "bytes");
    json_object_set_new(fields, "verifiedAt", jsonx_instant(report->verified_at));
    json_object_set_new(fields, "notice", jsonx_text(notice_id));
    return pick(fields, keys, COUNT_OF(keys));
}

static json_t *encode_checkpoint(const struct agent_status *status, const char *notice_id)
{
    if (status->answer.checkpoint.verdict != CHECKPOINT_MISSING)
        return encode_finding(&status->answer, notice_id);
    if (notice_id && *notice_id && status->excuse.text[0]) {
        struct agent_report none = {
            .checkpoint = {.step = CHECKPOINT_NO_STEP, .reason = status->excuse}};

        return encode_finding(&none, notice_id);
    }
    return status->latest.checkpoint.verdict == CHECKPOINT_MISSING
               ? NULL
               : encode_finding(&status->latest, NULL);
}

static json_t *encode_offer(const struct checkpoint *checkpoint)
{
    static const char *const keys[] = {"step", "path", "digest"};

    if (checkpoint->verdict != CHECKPOINT_VALID)
        return NULL;

    json_auto_t *fields = checkpoint_to_json(checkpoint);
    return pick(fields, keys, COUNT_OF(keys));
}

static json_t *finding(const char *outcome, const char *evidence, int64_t step)
{
    return json_pack("{s:s,s:s,s:o?}", "outcome", outcome, "evidence", evidence, "step",
                     step == CHECKPOINT_NO_STEP ? NULL : json_integer(step));
}

/* NULL without evidence. A later step is none if the checkpoint is known not to have been read: a
 * job that began again may pass that step before it first saves. */
static json_t *encode_resumption(const struct agent_status *status)
{
    const struct agent_resumption *seen = &status->resumption;
    bool was_offered = status->resumed_from.verdict == CHECKPOINT_VALID;
    int64_t offered = was_offered ? status->resumed_from.step : CHECKPOINT_NO_STEP;
    int64_t step =
        seen->has_word && seen->said_step != CHECKPOINT_NO_STEP ? seen->said_step : offered;

    if (agent_status_is_restored(status))
        return finding("Resumed", "Snapshot", CHECKPOINT_NO_STEP);
    if (seen->has_word && step == 0 && offered != 0)
        return finding("Restarted", "Word", CHECKPOINT_NO_STEP);
    if (was_offered && seen->trend == CHECKPOINT_TREND_EARLIER && step >= offered)
        return finding("Restarted", "EarlierStep", CHECKPOINT_NO_STEP);
    if (seen->has_word)
        return finding("Resumed", "Word", step);
    if (was_offered && seen->trend == CHECKPOINT_TREND_LATER && seen->reading != AGENT_READING_NONE)
        return finding("Resumed", "LaterStep", step);
    if (was_offered && seen->reading == AGENT_READING_BULK)
        return finding("Resumed", "Read", step);
    return NULL;
}

static json_t *encode_snapshot(const struct agent_snapshot_report *report)
{
    static const char *const outcomes[] = {NULL, "NotTaken", "Taken", "Restored", "NotRestored"};

    return !report->public_key
               ? NULL
               : json_pack("{s:s,s:s?,s:o?,s:o?}", "publicKey", report->public_key, "outcome",
                           outcomes[report->outcome], "notice",
                           jsonx_text(report->outcome ? report->notice : NULL), "reason",
                           jsonx_text(*report->reason.text ? report->reason.text : NULL));
}

json_t *agent_status_patch(const struct agent_status *status, const char *notice_id)
{
    static const char *const exits[] = {NULL, "Stopped", "Unfinished"};

    return mem_check(json_pack(
        "{s:o?,s:O?,s:o?,s:o?,s:o?,s:s?,s:o*}", "startedAt", jsonx_instant(status->started_at),
        "devices", status->devices, "resumedFrom", encode_offer(&status->resumed_from),
        "resumption", encode_resumption(status), "checkpoint", encode_checkpoint(status, notice_id),
        "exit", exits[status->exit], "snapshot", encode_snapshot(&status->snapshot)));
}

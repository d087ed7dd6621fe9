#include "agent/status.h"
#include "base/json.h"
#include "unit.h"

static const struct checkpoint valid = {
    .verdict = CHECKPOINT_VALID, .step = 7, .bytes = 9, .digest = "sha256:ab", .path = "/c/7"};

TEST(a_checkpoint_older_than_the_notice_never_carries_its_id)
{
    struct agent_status status = {.latest = {valid, 1000}};
    json_auto_t *patch = agent_status_patch(&status, "n1");

    ck_assert_int_eq(jsonx_integer(patch, "checkpoint.step", 0), 7);
    ck_assert(json_is_null(jsonx_at(patch, "checkpoint.notice")));
}

TEST(an_answer_carries_the_id_and_clears_what_it_lacks)
{
    struct agent_status status = {
        .latest = {valid, 1000},
        .answer = {{.verdict = CHECKPOINT_INVALID, .step = CHECKPOINT_NO_STEP}, 2000},
    };
    json_auto_t *patch = agent_status_patch(&status, "n1");

    ck_assert_str_eq(jsonx_string(patch, "checkpoint.verdict"), "Invalid");
    ck_assert_str_eq(jsonx_string(patch, "checkpoint.notice"), "n1");
    ck_assert(json_is_null(jsonx_at(patch, "checkpoint.step")));
    ck_assert(json_is_null(jsonx_at(patch, "checkpoint.digest")));
}

TEST(a_start_from_nothing_clears_an_earlier_resumption)
{
    struct agent_status status = {.started_at = 1000};
    json_auto_t *patch = agent_status_patch(&status, "");

    ck_assert_int_eq(jsonx_time(patch, "startedAt"), 1000);
    ck_assert(json_is_null(jsonx_at(patch, "resumedFrom")));
    ck_assert(json_is_null(jsonx_at(patch, "checkpoint")));
}

static const struct {
    struct agent_resumption seen;
    const char *outcome, *evidence;
    int64_t step;
} resumptions[] = {
    {{0}, NULL, NULL, -1},
    {{.reading = AGENT_READING_PART}, NULL, NULL, -1},
    {{.reading = AGENT_READING_BULK}, "Resumed", "Read", 7},
    {{.trend = CHECKPOINT_TREND_LATER}, "Resumed", "LaterStep", 7},
    {{.trend = CHECKPOINT_TREND_LATER, .reading = AGENT_READING_PART}, "Resumed", "LaterStep", 7},
    {{.trend = CHECKPOINT_TREND_LATER, .reading = AGENT_READING_NONE}, NULL, NULL, -1},
    {{true, -1, AGENT_READING_NONE, 0}, "Resumed", "Word", 7},
    {{true, 0, AGENT_READING_BULK, 0}, "Restarted", "Word", -1},
    {{true, -1, AGENT_READING_BULK, CHECKPOINT_TREND_EARLIER}, "Restarted", "EarlierStep", -1},
    {{true, 5, AGENT_READING_NONE, CHECKPOINT_TREND_EARLIER}, "Resumed", "Word", 5},
};

TEST_EACH(a_resumption_is_reported_only_with_evidence, COUNT_OF(resumptions))
{
    struct agent_status status = {.resumed_from = valid, .resumption = resumptions[round].seen};
    json_auto_t *patch = agent_status_patch(&status, "");

    ck_assert_pstr_eq(jsonx_string(patch, "resumption.outcome"), resumptions[round].outcome);
    ck_assert_pstr_eq(jsonx_string(patch, "resumption.evidence"), resumptions[round].evidence);
    ck_assert_int_eq(jsonx_integer(patch, "resumption.step", -1), resumptions[round].step);
}

TEST(an_excuse_is_reported_under_notice_until_there_is_an_answer)
{
    struct agent_status status = {.latest = {valid, 1000}, .excuse = {"the disk is full"}};
    json_auto_t *calm = agent_status_patch(&status, ""),
                *warned = agent_status_patch(&status, "n1");

    status.answer = status.latest;

    json_auto_t *answered = agent_status_patch(&status, "n1");
    ck_assert_str_eq(jsonx_string(calm, "checkpoint.verdict"), "Valid");
    ck_assert_str_eq(jsonx_string(warned, "checkpoint.verdict"), "Missing");
    ck_assert_str_eq(jsonx_string(warned, "checkpoint.reason"), "the disk is full");
    ck_assert_str_eq(jsonx_string(warned, "checkpoint.notice"), "n1");
    ck_assert_str_eq(jsonx_string(answered, "checkpoint.verdict"), "Valid");
}

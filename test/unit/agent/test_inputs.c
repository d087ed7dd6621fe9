#include "agent/identity.h"
#include "agent/notice.h"
#include "agent/settings.h"
#include "unit.h"

#include <signal.h>

static const struct {
    const char *text;
    int signal; /* 0 if it is refused */
} signals[] = {
    {"SIGUSR1", SIGUSR1}, {"usr2", SIGUSR2}, {"15", SIGTERM}, {"SIGKILL", 0},
    {"STOP", 0},          {"0", 0},          {"-1", 0},       {"4294967306", 0},
    {"SIG", 0},           {"10x", 0},
};

TEST_EACH(a_signal_is_named_or_numbered, COUNT_OF(signals))
{
    int signal = 0;

    ck_assert_int_eq(process_parse_signal(signals[round].text, &signal, NULL),
                     signals[round].signal != 0);
    ck_assert_int_eq(signal, signals[round].signal);
}

TEST(the_pod_is_read_from_the_token)
{
    /* {"x":"???>>>~","kubernetes.io":{"namespace":"team","pod":{"name":"job-0","uid":"u1"}}} */
    const char *token = "h.eyJ4IjoiPz8_Pj4-fiIsImt1YmVybmV0ZXMuaW8iOnsibmFtZXNwYWNlIjoi"
                        "dGVhbSIsInBvZCI6eyJuYW1lIjoiam9iLTAiLCJ1aWQiOiJ1MSJ9fX0.s";
    struct agent_identity pod;

    ck_assert(agent_identity_parse(token, &pod, NULL));
    ck_assert_str_eq(pod.ns, "team");
    ck_assert_str_eq(pod.name, "job-0");
    ck_assert_str_eq(pod.uid, "u1");
}

static const char *const podless[] = {"", "opaque", "a..b", "a.e30.b", "a.!!!!.b", "a.e.b"};

TEST_EACH(a_token_that_names_no_pod_is_refused, COUNT_OF(podless))
{
    struct agent_identity pod;
    struct error error;

    ck_assert(!agent_identity_parse(podless[round], &pod, &error));
    assert_contains(error.text, "names no pod");
}

TEST(a_slow_clock_does_not_lengthen_a_notice)
{
    struct agent_notice notice = {.notice_at = HOUR_MS, .evict_at = HOUR_MS + MINUTE_MS};

    ck_assert_int_eq(agent_notice_left(&notice, 0, 10 * SECOND_MS), 50 * SECOND_MS);
    ck_assert_int_eq(agent_notice_left(&notice, HOUR_MS + 45 * SECOND_MS, 0), 15 * SECOND_MS);
}

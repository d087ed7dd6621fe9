#include "feed.h"

#define OWN(more) "status: {checkpoint: {verdict: Valid, step: 3, digest: a" more "}}"

static const char *const answers[] = {
    "status: {checkpoint: {verdict: Valid, format: snapshot, digest: b, notice: n1}}",
    "status: {checkpoint: {verdict: Invalid, notice: n1}}",
};

TEST_EACH(an_answer_that_came_to_nothing_is_no_save_and_makes_none_newer, COUNT_OF(answers))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_agent *agent =
        feed(fleet, FLEET_AGENT, "ns/p", OWN(", verifiedAt: '2027-01-15T07:00:00Z'"));

    ck_assert_int_eq(agent->saved_at, NOW - HOUR_MS);
    feed(fleet, FLEET_AGENT, "ns/p", answers[round]);
    agent = feed(fleet, FLEET_AGENT, "ns/p", OWN(""));
    ck_assert_int_eq(agent->saved_at, NOW - HOUR_MS);

    agent = feed(fleet, FLEET_AGENT, "ns/p", OWN(", notice: n2"));
    ck_assert_int_eq(agent->saved_at, NOW);
}

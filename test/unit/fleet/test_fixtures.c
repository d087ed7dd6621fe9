#include "base/json.h"
#include "feed.h"

#define assert_time(instant, spelled) ck_assert(!strcmp(time_format(instant).text, spelled))

static const struct fleet_state *read_state(struct fleet *fleet, const char *path)
{
    json_auto_t *json = mem_check(json_load_file(path, 0, NULL));

    fleet_observe(fleet, FLEET_STATE, json, NOW);
    fleet_divide(fleet);
    const struct fleet_state *state = fleet_scope(fleet, "fleet")->state;

    ck_assert_ptr_nonnull(state);
    return state;
}

TEST(the_first_versions_state_is_read_whole)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_state *state = read_state(fleet, "test/fixtures/0.1.0/state.json");

    ck_assert_uint_eq(state->policy->classes.count, 2);
    ck_assert_str_eq(state->source, "fleet");
    ck_assert_str_eq(state->paused, "maintenance");
    assert_time(state->since, "2026-12-25T15:35:30.359Z");
    assert_time(state->resumed_at, "2026-12-25T15:35:48.776Z");

    ck_assert_uint_eq(state->recipes.count, 1);
    ck_assert_str_eq(state->recipes.items->ns, "team-b");
    ck_assert_str_eq(state->recipes.items->name, "llm");
    ck_assert_ptr_null(state->recipes.items->failure);
    assert_time(state->recipes.items->time, "2026-12-25T15:35:48.071Z");

    ck_assert_uint_eq(state->drills.count, 1);
    ck_assert_str_eq(state->drills.items->pilot, "k3x9q");
    ck_assert_str_eq(state->drills.items->ns, "team-b");
    ck_assert_str_eq(state->drills.items->job, "train");
    ck_assert_str_eq(state->drills.items->uid, "0fa9c0f2-e7b2-4882-99c2-774941e84a84");
}

TEST(the_second_versions_state_is_read_whole)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_state *state = read_state(fleet, "test/fixtures/0.2.0/state.json");
    const struct fleet_history *history = &state->history;
    const struct fleet_recall_request *request = state->recall_requests.items;

    ck_assert_int_eq(state->policy->half_life, 86400000);
    ck_assert_int_eq(state->policy->quota_prices.items->lent_credit_micro, 900000);
    assert_time(state->since, "2027-01-02T16:43:05.569Z");
    assert_time(state->enforced_at, "2027-01-02T16:43:05.614Z");

    ck_assert_uint_eq(state->savers.count, 1);
    ck_assert_str_eq(state->savers.items->ns, "red");
    ck_assert_str_eq(state->savers.items->name, "unused");
    ck_assert_int_eq(state->savers.items->saves_within, 2000);
    assert_time(state->savers.items->time, "2027-01-02T16:43:23.237Z");

    assert_time(history->time, "2027-01-02T16:43:29.205Z");
    ck_assert_uint_eq(history->uses.count, 1);
    ck_assert_str_eq(history->uses.items->name, "red");
    ck_assert(!history->uses.items->is_cohort);
    ck_assert_int_eq(history->uses.items->past, 87);
    ck_assert_int_eq(history->uses.items->present, FLEET_WHOLE);

    ck_assert_uint_eq(history->handovers.count, 1);
    ck_assert_str_eq(history->handovers.items->from, "red");
    ck_assert_str_eq(history->handovers.items->to, "blue");
    ck_assert_int_eq(history->handovers.items->keeps, 4000);
    assert_time(history->handovers.items->time, "2027-01-02T16:44:11.205Z");

    ck_assert_uint_eq(state->recall_requests.count, 1);
    ck_assert_str_eq(request->workload_uid, "f5aa435f-9643-4fa1-97be-854462ec8734");
    ck_assert_int_eq(request->attempt, 0);
    ck_assert_int_eq(request->notice, 1800000);
    ck_assert_uint_eq(request->nodes.count, 1);
    ck_assert_str_eq(request->nodes.items->name, "fleet-node-0");
    ck_assert_uint_eq(request->nodes.items->version, 821);
}

#include "feed.h"

TEST_EACH(a_cap_is_reclaimds_until_an_operator_changes_the_limit, 2)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    AUTO_FREE char *yaml =
        mem_printf("metadata:\n"
                   "  annotations:\n"
                   "    reclaimd.io/fenced: '{\"limits\": [], \"borrowingLimits\": [{\"flavor\": "
                   "\"f\", \"resource\": \"gpu\", \"fenced\": \"0\", \"was\": null}]}'\n"
                   "spec: {resourceGroups: [{flavors: [{name: f, resources: [{name: gpu, "
                   "lendingLimit: 0, borrowingLimit: %d}]}]}]}",
                   round ? 3 : 0);
    const struct fleet_queue *queue = feed(fleet, FLEET_QUEUE, "q", yaml);

    ck_assert_int_eq(queue->quotas.items->borrowing_limit,
                     round ? 3 * QUANTITY_UNIT : FLEET_NO_LIMIT);
    ck_assert_int_eq(queue->quotas.items->capped, !round);
    ck_assert_int_eq(queue->quotas.items->fenced_to, FLEET_NO_LIMIT);
    ck_assert_int_eq(queue->weight, QUANTITY_UNIT);
}

TEST(a_history_that_was_edited_badly_keeps_what_can_be_read)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_state *state =
        feed(fleet, FLEET_STATE, "ns/state",
             "metadata:\n"
             "  annotations:\n"
             "    reclaimd.io/past-use: '{\"time\": \"2027-01-01T00:00:00Z\", \"cohorts\": 3, "
             "\"queues\": {\"a\": [-5, 99999999999]}, \"recalls\": [{\"from\": \"a\"}]}'");

    ck_assert_uint_eq(state->history.uses.count, 1);
    ck_assert_int_eq(state->history.uses.items->past, 0);
    ck_assert_int_eq(state->history.uses.items->present, FLEET_WHOLE);
    ck_assert_uint_eq(state->history.handovers.count, 0);
}

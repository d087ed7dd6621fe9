#include "daemon/sweeper.h"

#include "fleet/decode.h"
#include "kube/rig.h"

#define LEASE                                                                   \
    "{\"metadata\": {}, \"spec\": {\"holderIdentity\": \"me\", \"renewTime\": " \
    "\"2020-01-01T00:00:00Z\"}}"
#define LISTING(items) "{\"metadata\": {\"resourceVersion\": \"9\"}, \"items\": [" items "]}"
#define CLOSED                                                                     \
    "{\"metadata\": {\"namespace\": \"team\", \"name\": \"job\", \"uid\": \"u\", " \
    "\"resourceVersion\": \"7\"}, \"spec\": {\"clusterQueue\": \"q\"}}"

/* The sweeper drops each watch as soon as its list is whole. */
static struct mock_request *expect(struct rig *rig, const char *part)
{
    struct mock_request *request;

    do
        request = mock_next(rig->mock);
    while (strstr(request->line, "watch="));
    return rig_assert_line(request, part);
}

TEST_EACH(a_receipt_is_deleted_only_once_its_copy_is_stored, 3)
{
    static const int refusals[] = {403, 500, 503};
    RIG(rig);
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    json_auto_t *ending =
        json_pack("{s:{s:s, s:s, s:s, s:s}}", "metadata", "name", "team", "uid", "n",
                  "resourceVersion", "1", "deletionTimestamp", "2027-01-01T00:00:00Z");

    rig_connect(&rig, NULL);
    struct kube_lease *lease =
        kube_lease_new(rig.mock->loop, rig.config,
                       &(struct kube_lease_options){.ns = "system",
                                                    .name = "lock",
                                                    .identity = "me",
                                                    .client.program = "test",
                                                    .duration = 3 * HOUR_MS,
                                                    .renew_deadline = 2 * HOUR_MS,
                                                    .retry = HOUR_MS});
    mock_reply(mock_next(rig.mock), 200, LEASE);
    mock_reply(mock_next(rig.mock), 200, LEASE);
    MOCK_UNTIL(rig.mock, kube_lease_may_write(lease));
    fleet->own_ns = "system";
    fleet->keeps_receipts = true;
    fleet_observe(fleet, FLEET_NAMESPACE, ending, 1);

    struct sweeper *sweeper =
        sweeper_new(&(struct control_options){rig.mock->loop, rig.client, lease, .fleet = fleet});
    sweeper_take(sweeper);
    mock_reply(expect(&rig, "/namespaces/team/startreceipts"), 200, LISTING(CLOSED));
    mock_reply(expect(&rig, "POST "), refusals[round], "{}");
    mock_reply(expect(&rig, "/namespaces/team/reclaimreceipts"), 200, LISTING(""));

    mock_reply(expect(&rig, "/namespaces/team/startreceipts?"), 200, LISTING(CLOSED));
    mock_reply(
        rig_assert_body(expect(&rig, "/namespaces/system/startreceipts"), "\"namespace\":\"team\""),
        201, CLOSED);
    rig_assert_body(expect(&rig, "DELETE "), "\"resourceVersion\":\"7\"");
    sweeper_free(sweeper);
    kube_lease_free(lease);
}

/* What the operator asks to have evicted, and what Kueue and Kubernetes say that they have. */
#include "feed.h"
#include "fleet/recall_requests.h"

#define TARGET(time)                                                                        \
    "conditions: [{type: DisruptionTarget, status: 'True', reason: EvictionByEvictionAPI, " \
    "lastTransitionTime: '2027-01-15T07:59:" time "Z'}]"
#define DELETED_AT_50 \
    "metadata: {deletionTimestamp: '2027-01-15T08:00:20Z', deletionGracePeriodSeconds: 30}\n"

static const struct {
    const char *yaml;
    bool disrupted, tolerates_cordon;
} pods[] = {
    {DELETED_AT_50 "status: {phase: Running, " TARGET("50") "}", true, false},
    {"status: {phase: Failed, " TARGET("50") "}", true, false},
    {DELETED_AT_50 "spec: {tolerations: [{operator: Exists}]}\n"
                   "status: {phase: Running, " TARGET("50") "}",
     true, true},
    /* Its deletion has not followed; or had begun before; or was nobody's eviction. */
    {"status: {phase: Running, " TARGET("50") "}", false, false},
    {DELETED_AT_50 "status: {phase: Running, " TARGET("55") "}", false, false},
    {DELETED_AT_50 "status: {phase: Running}", false, false},
};

TEST_EACH(a_pod_was_evicted_only_if_that_is_what_ended_it, COUNT_OF(pods))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_pod *pod = feed(fleet, FLEET_POD, "ns/p", pods[round].yaml);

    ck_assert_pstr_eq(pod->disruption.reason,
                      pods[round].disrupted ? "EvictionByEvictionAPI" : NULL);
    ck_assert_int_eq(pod->disruption.tolerates_cordon, pods[round].tolerates_cordon);
}

#define COUNTS(entries) "schedulingStats: {evictions: [" entries "]}"
#define TWO_REASONS COUNTS("{reason: Preempted, count: 1}, {reason: NodeFailures, count: 1}")

static const char *reason_after(struct fleet *fleet, const char *name, const char *yaml)
{
    return ((const struct fleet_workload *)feed(fleet, FLEET_WORKLOAD, name, yaml))->evicted_for;
}

TEST(kueues_reason_for_an_eviction_outlasts_its_condition)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();

    reason_after(fleet, "ns/seen",
                 "status: {conditions: [{type: Evicted, status: 'True', reason: "
                 "NodeFailures}], " TWO_REASONS "}");
    ck_assert_pstr_eq(reason_after(fleet, "ns/seen", "status: {" TWO_REASONS "}"), "NodeFailures");
    ck_assert_pstr_eq(reason_after(fleet, "ns/unseen", "status: {" TWO_REASONS "}"), NULL);
    ck_assert_pstr_eq(reason_after(fleet, "ns/counted",
                                   "status: {" COUNTS("{reason: Deactivated, count: 1, "
                                                      "underlyingCause: AdmissionCheck}") "}"),
                      "DeactivatedDueToAdmissionCheck");
}

TEST(a_request_that_cannot_be_read_recalls_nothing_and_hides_no_other)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_state *state = feed(
        fleet, FLEET_STATE, "ns/state",
        "metadata:\n  annotations:\n"
        "    recall.reclaimd.io/d: '{\"attempt\":2,\"notice\":\"90s\",\"nodes\":{\"n\":\"7\"}}'\n"
        "    recall.reclaimd.io/c: '{\"attempt\":0,\"notice\":\"soon\"}'\n"
        "    recall.reclaimd.io/b: 'true'\n"
        "    recall.reclaimd.io/a: '{\"attempt\":0}'\n");
    const struct fleet_recall_request *drain = fleet_recall_request_for(state, "d");

    ck_assert_int_eq(state->recall_requests.count, 2);
    ck_assert_int_eq(fleet_recall_request_for(state, "a")->notice, FLEET_NO_NOTICE);
    ck_assert(drain->attempt == 2 && drain->notice == 90 * SECOND_MS);
    ck_assert_int_eq(drain->nodes.items->version, 7);
}

#include "feed.h"
#include "fleet/queue_order.h"

static const struct fleet_workload *waiting(struct fleet *fleet, const char *name, const char *time,
                                            const char *boost, const char *rest)
{
    AUTO_FREE char *yaml = mem_printf("metadata: {creationTimestamp: '2027-01-01T%s:00Z', "
                                      "annotations: {kueue.x-k8s.io/priority-boost: '%s'}}\n%s\n",
                                      time, boost, rest);

    return feed(fleet, FLEET_WORKLOAD, name, yaml);
}

#define EVICTED(reason)                                                     \
    "status: {conditions: [{type: Evicted, status: 'True', reason: " reason \
    ", lastTransitionTime: '2027-01-01T10:00:00Z'}]}"

/* Each is compared with work of priority 5 that was submitted at 09:00. */
static const struct {
    const char *time, *boost, *rest;
    bool is_first;
} cases[] = {
    {"08:00", "", "spec: {priority: 5}", true},
    {"08:00", "", "spec: {priority: 4}", false},
    {"10:00", "", "spec: {priority: 6}", true},
    {"10:00", "+2", "spec: {priority: 4}", true},
    {"08:00", "-2", "spec: {priority: 6}", false},
    {"10:00", "2 more", "spec: {priority: 4}", false},
    {"10:00", " 2", "spec: {priority: 4}", false},
    {"10:00", "2147483648", "spec: {priority: 4}", false},
    {"08:00", "", "spec: {priority: 5}\n" EVICTED("Deactivated"), true},
    {"08:00", "", "spec: {priority: 5}\n" EVICTED("PodsReadyTimeout"), false},
    {"08:00", "", "spec: {priority: 5}\n" EVICTED("AdmissionCheck"), false},
};

TEST_EACH(work_is_queued_by_boosted_priority_and_then_by_submission_or_requeueing, COUNT_OF(cases))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_workload *other = waiting(fleet, "ns/a", "09:00", "", "spec: {priority: 5}");
    const struct fleet_workload *workload =
        waiting(fleet, "ns/b", cases[round].time, cases[round].boost, cases[round].rest);

    ck_assert_int_eq(fleet_is_queued_before(workload, other), cases[round].is_first);
    ck_assert_int_eq(fleet_is_queued_before(other, workload), !cases[round].is_first);
}

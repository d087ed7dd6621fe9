/* What keeps a claim's pods from nodes besides their room: volumes, and other pods. */
#include "fed_nodes.h"

#define REQUIRED(kind, ...) \
    "affinity: {" kind ": {requiredDuringSchedulingIgnoredDuringExecution: [" __VA_ARGS__ "]}}"
#define TERM(labels, key) "{labelSelector: {matchLabels: {" labels "}}, topologyKey: " key "}"
#define SHUNS(labels, key) REQUIRED("podAntiAffinity", TERM(labels, key))
#define SEEKS(labels, key) REQUIRED("podAffinity", TERM(labels, key))
#define PORT(more) "initContainers: [{restartPolicy: Always, ports: [{" more "}]}]"
#define SPREAD(more)                                                                      \
    "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " ZONE ", whenUnsatisfiable: " \
    "DoNotSchedule, labelSelector: {matchLabels: {app: claim}}" more "}]"
#define DATA "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
#define BOUND \
    "metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}\nspec: {volumeName: v}"

/* One pod that nobody manages is on n0, with the label `app: bystander`. */
static const struct {
    const char *bystander, *claim;
    int pods, gpus;
    const char *victims, *reason;
} rules[] = {
    {"", "", 1, 8, "0", "Recalling"},

    /* Anti-affinity, from either side. */
    {"", SHUNS("app: bystander", HOST), 1, 8, "1", "Recalling"},
    {"", SHUNS("app: bystander", ZONE), 1, 8, "2", "Recalling"},
    {"", SHUNS("app: bystander", "no-such-label"), 1, 8, "0", "Recalling"},
    {SHUNS("app: claim", HOST), "", 1, 8, "1", "Recalling"},
    {SHUNS("job-name: w", ZONE), "", 1, 8, "2", "Recalling"},
    {SHUNS("app: other", ZONE), "", 1, 8, "0", "Recalling"},
    {"", SHUNS("app: bystander", ZONE ", namespaces: [other]"), 1, 8, "0", "Recalling"},
    {"", SHUNS("app: bystander", ZONE ", namespaceSelector: {}"), 1, 8, "2", "Recalling"},
    {"", SHUNS("app: bystander", ZONE ", namespaceSelector: {matchLabels: {team: blue}}"), 1, 8,
     "0", "Recalling"},
    {"", SHUNS("", HOST ", matchLabelKeys: [app]"), 1, 8, "0", "Recalling"},
    {"", SHUNS("", HOST ", mismatchLabelKeys: [app]"), 1, 1, "1", "Recalling"},

    /* A loan that is only in the way by a rule leaves, even from another node. */
    {"", SHUNS("app: 1x", ZONE), 1, 8, "1", "Recalling"},
    {"", SHUNS("app: 1x", ZONE) ", nodeSelector: {" HOST ": n0}", 1, 1, "1", "Recalling"},

    /* Among its own pods. */
    {"", SHUNS("batch.kubernetes.io/job-name: w", ZONE), 2, 8, "02", "Recalling"},
    {"", SHUNS("app: claim", HOST), 4, 1, "", "Queued"},
    {"", SHUNS("app: claim", HOST), 5, 4, "", "NoNodes"},
    {SHUNS("app: claim", HOST), SEEKS("app: claim", ZONE), 2, 8, "23", "Recalling"},

    /* Affinity: the pod that it needs is never a victim. */
    {"", SEEKS("app: 2x", ZONE), 1, 8, "3", "Recalling"},
    {"", SEEKS("app: 2x", HOST), 1, 8, "", "NoNodes"},
    {"", SEEKS("app: nobody", ZONE), 1, 8, "", "NoNodes"},

    /* Host ports. */
    {PORT("hostPort: 80"), PORT("hostPort: 80"), 1, 8, "1", "Recalling"},
    {PORT("hostPort: 80"), PORT("containerPort: 80"), 1, 8, "0", "Recalling"},
    {PORT("hostPort: 80"), PORT("containerPort: 80") ", hostNetwork: true", 1, 8, "1", "Recalling"},
    {PORT("hostPort: 80"), PORT("hostPort: 80, protocol: UDP"), 1, 8, "0", "Recalling"},
    {PORT("hostPort: 80"), PORT("hostPort: 80, hostIP: 10.0.0.1"), 1, 8, "1", "Recalling"},
    {PORT("hostPort: 80, hostIP: 10.0.0.2"), PORT("hostPort: 80, hostIP: 10.0.0.1"), 1, 8, "0",
     "Recalling"},
    {"", PORT("hostPort: 80"), 5, 1, "", "NoNodes"},

    /* Spread. */
    {"", SPREAD(""), 2, 8, "02", "Recalling"},
    {"", SPREAD(""), 3, 8, "012", "Recalling"},
    {"", SPREAD(", minDomains: 3"), 3, 8, "", "NoNodes"},
    {"", SPREAD("") ", nodeSelector: {" ZONE ": a}", 2, 8, "01", "Recalling"},
    {"", SPREAD(", nodeAffinityPolicy: Ignore") ", nodeSelector: {" ZONE ": a}", 2, 8, "",
     "NoNodes"},
};

TEST_EACH(only_nodes_that_other_pods_leave_open_are_cleared, COUNT_OF(rules))
{
    open_fleet();
    lend_on_each_node();
    feed_pod("bystander", 0, 0, "labels: {app: bystander}", rules[round].bystander);
    claim("w", rules[round].pods, rules[round].gpus, rules[round].claim, false);

    ck_assert_str_eq(victims(), rules[round].victims);
    ck_assert_str_eq(reason, rules[round].reason);
}

TEST(a_loan_that_holds_the_port_is_recalled_though_there_is_room)
{
    open_fleet();
    lend("holder", 0, 1, PORT("hostPort: 80"));
    lend("other", 0, 1, "");
    claim("w", 1, 1, PORT("hostPort: 80") ", nodeSelector: {" HOST ": n0}", false);

    ck_assert_str_eq(victims(), "h");
}

TEST(two_claims_that_shun_each_other_get_a_zone_each)
{
    open_fleet();
    lend_on_each_node();
    claim("v", 1, 8, SHUNS("app: claim", ZONE), false);
    claim("w", 1, 8, "", false);

    ck_assert_str_eq(victims(), "02");
}

#define IN_ZONE_B "[{key: " ZONE ", operator: In, values: [b]}]"
#define LATE "spec: {storageClassName: late}"

static const struct {
    const char *claim, *volume, *victims;
} volumes[] = {
    {BOUND, "spec: {}", "0"},
    {BOUND,
     "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: " IN_ZONE_B "}]}}}",
     "2"},
    {BOUND, "metadata: {labels: {" ZONE ": c__b}}", "2"},
    {BOUND, "metadata: {labels: {failure-domain.beta.kubernetes.io/zone: b}}", "2"},
    {LATE, NULL, "2"},
    {"metadata: {annotations: {volume.kubernetes.io/selected-node: n3}}\n" LATE, NULL, "3"},

    {NULL, NULL, ""},
    {BOUND, NULL, ""},
    {BOUND "\nstatus: {phase: Lost}", "spec: {}", ""},
    {"spec: {volumeName: v}", "spec: {}", ""},
    {"spec: {storageClassName: prompt}", NULL, ""},
    {"spec: {}", NULL, ""},
};

TEST_EACH(only_nodes_that_its_volume_reaches_are_cleared_and_none_while_it_has_no_volume,
          2 * COUNT_OF(volumes))
{
    const __typeof__(*volumes) *each = &volumes[round / 2];
    bool admitted = round % 2;

    open_fleet();
    lend_on_each_node();
    feed(fleet, FLEET_STORAGE_CLASS, "prompt", "volumeBindingMode: Immediate");
    feed(fleet, FLEET_STORAGE_CLASS, "late",
         "volumeBindingMode: WaitForFirstConsumer\n"
         "allowedTopologies: [{matchLabelExpressions: " IN_ZONE_B "}]");
    if (each->claim)
        feed(fleet, FLEET_VOLUME_CLAIM, "ns/data", each->claim);
    if (each->volume)
        feed(fleet, FLEET_VOLUME, "v", each->volume);
    claim("w", 1, 8, DATA, admitted);

    ck_assert_str_eq(victims(), each->victims);
    if (!admitted)
        ck_assert_str_eq(reason, *each->victims ? "Recalling" : "NoVolume");
}

TEST(a_volume_that_reclaimd_may_not_read_keeps_no_claim_waiting)
{
    open_fleet();
    lend_on_each_node();
    fleet->listed[FLEET_VOLUME] = false;
    claim("w", 1, 8, DATA, false);

    ck_assert_str_eq(victims(), "0");
}

TEST(work_that_waits_for_a_volume_hides_no_claim_behind_it)
{
    open_fleet();
    lend_on_each_node();
    for (char name[] = "a"; *name < 'w'; ++*name)
        claim(name, 1, 8, DATA, false);
    claim("w", 1, 8, "", false);

    ck_assert_str_eq(victims(), "0");
}

TEST(a_pod_is_kept_to_the_nodes_of_a_volume_that_its_template_does_not_name)
{
    open_fleet();
    lend_on_each_node();
    feed(fleet, FLEET_VOLUME_CLAIM, "ns/data", BOUND);
    feed(fleet, FLEET_VOLUME, "v", "metadata: {labels: {" ZONE ": b}}");
    claim("w", 2, 8, "", true);
    feed(fleet, FLEET_POD, "ns/w-0",
         "metadata: {creationTimestamp: '2027-01-15T07:59:55Z', annotations: {" FLEET_WORKLOAD_NAME
         ": w}}\nspec: {" DATA "}");

    ck_assert_str_eq(victims(), "02");
}

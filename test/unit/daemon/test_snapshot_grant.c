#include "daemon/snapshot_grant.h"
#include "unit.h"

static const struct envelope_key master = {{1}};
static struct envelope_recipient recipient;
static struct fleet_pod_set pod_set = {.count = 1};
static struct fleet_workload workload = {.attempt = 2, .pod_sets = {&pod_set, 1}};
static struct fleet_work work = {.uid = "uid", .workload = &workload};

#define POD(spec, status)                                                                       \
    "{\"spec\": {" spec "\"containers\": [{\"name\": \"logs\", \"image\": \"other\"}, "         \
    "{\"name\": \"main\", \"image\": \"a:1\", \"command\": [\"/reclaim/reclaim-agent\"], "      \
    "\"volumeMounts\": [{\"name\": \"e\", \"mountPath\": \"/e\"}, {\"name\": \"c\", "           \
    "\"mountPath\": \"/c\"}, {\"name\": \"e\", \"mountPath\": \"/r\", \"readOnly\": true}]}], " \
    "\"volumes\": [{\"name\": \"e\", \"emptyDir\": {}}, {\"name\": \"c\", \"nfs\": {}}]}, "     \
    "\"status\": {\"containerStatuses\": [{\"name\": \"main\"" status "}]}}"
#define PULLED ", \"imageID\": \"mirror/a@sha256:1\""

static json_t *grant_for(const char *text)
{
    json_auto_t *pod = mem_check(json_loads(text, 0, NULL));

    recipient = envelope_new_recipient();
    return snapshot_grant_new(&master, &work, pod, recipient.public_key);
}

static struct envelope_key key_of(char *uid)
{
    struct envelope_key key;

    work.uid = uid;
    json_auto_t *grant = grant_for(POD("", PULLED));
    ck_assert(envelope_open(&recipient, jsonx_string(grant, "key"), &key));
    return key;
}

TEST(each_pod_of_a_job_gets_its_key_and_no_other_job_does)
{
    struct envelope_key first = key_of("a"), next = key_of("a"), other = key_of("b");

    ck_assert_mem_eq(&first, &next, sizeof(first));
    ck_assert_mem_ne(&first, &other, sizeof(first));
    ck_assert_mem_ne(&first, &master, sizeof(first));
}

TEST(the_image_is_known_by_its_digest_once_the_node_has_said_it)
{
    json_auto_t *pulled = grant_for(POD("", PULLED));

    ck_assert_str_eq(jsonx_string(pulled, "image"), "sha256:1");
    ck_assert_ptr_null(grant_for(POD("", "")));
}

TEST_EACH(only_folders_that_die_with_the_pod_are_carried, 2)
{
    json_auto_t *grant = grant_for(round ? POD("\"hostIPC\": true, ", PULLED) : POD("", PULLED));
    AUTO_FREE char *folders = json_dumps(jsonx_at(grant, "folders"), JSON_COMPACT);

    ck_assert_str_eq(folders, round ? "[\"/\",\"/e\"]" : "[\"/\",\"/e\",\"/dev/shm\"]");
}

static const struct {
    enum receipt_snapshot first, second;
    int64_t second_attempt;
    const char *offer;
} offers[] = {
    {SNAPSHOT_RESTORED, SNAPSHOT_TAKEN, 1, "second"},
    {SNAPSHOT_RESTORED, 0, 1, "second"},          /* its report may be on its way */
    {SNAPSHOT_TAKEN, 0, 1, "first"},              /* it was recalled again before it had started */
    {SNAPSHOT_RESTORED, SNAPSHOT_TAKEN, 2, NULL}, /* its container restarted under that notice */
    {SNAPSHOT_RESTORED, SNAPSHOT_RESTORED, 1, NULL},
    {SNAPSHOT_NOT_RESTORED, SNAPSHOT_NOT_TAKEN, 1, NULL},
};

TEST_EACH(a_run_is_offered_only_an_earlier_runs_snapshot_that_has_not_been_tried, COUNT_OF(offers))
{
    struct fleet_reclaim_receipt first = {
        .object.name = "first",
        .record = {.number = 1, .announced_at = 1, .snapshot.outcome = offers[round].first}};
    struct fleet_reclaim_receipt second = {.object.name = "second",
                                           .record = {.number = 2,
                                                      .attempt = offers[round].second_attempt,
                                                      .announced_at = 1,
                                                      .snapshot.outcome = offers[round].second}};
    struct fleet_reclaim_receipt *both[] = {&first, &second};

    work.recalls = (__typeof__(work.recalls)){both, 2};
    json_auto_t *grant = grant_for(POD("", PULLED));
    work.recalls = (__typeof__(work.recalls)){0};
    ck_assert_pstr_eq(jsonx_string(grant, "restores"), offers[round].offer);
}

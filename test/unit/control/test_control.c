#include "control/control.h"

#include "base/log.h"
#include "base/text.h"
#include "fleet/decode.h"
#include "kube/rig.h"
#include "plan/output.h"

#define LEASE                                                                   \
    "{\"metadata\": {}, \"spec\": {\"holderIdentity\": \"me\", \"renewTime\": " \
    "\"2020-01-01T00:00:00Z\"}}"
#define WORKLOAD(version)                                                        \
    "{\"metadata\": {\"namespace\": \"ns\", \"name\": \"w0\", \"uid\": \"w0\", " \
    "\"resourceVersion\": \"" #version "\"}}"
#define WORKLOADS 40

struct scene {
    struct rig rig;
    struct kube_lease *lease;
    struct fleet *fleet;
    struct control *control;
    struct control_counts counts;
    struct control_lane lane;
    struct plan plan;
    bool dirty;
};

static void on_change(void *context __attribute__((unused)))
{
}

static void open_scene(struct scene *scene)
{
    struct kube_lease_options lease = {.ns = "system",
                                       .name = "lock",
                                       .identity = "me",
                                       .client.program = "test",
                                       .duration = 3 * HOUR_MS,
                                       .renew_deadline = 2 * HOUR_MS,
                                       .retry = HOUR_MS};

    *scene =
        (struct scene){.rig = rig_open(), .fleet = fleet_new(), .lane = {"fleet", &scene->dirty}};
    rig_connect(&scene->rig, NULL);
    scene->lease = kube_lease_new(scene->rig.mock->loop, scene->rig.config, &lease);
    mock_reply(mock_next(scene->rig.mock), 200, LEASE);
    mock_reply(mock_next(scene->rig.mock), 200, LEASE);
    MOCK_UNTIL(scene->rig.mock, kube_lease_may_write(scene->lease));
    scene->control = control_new(&(struct control_options){scene->rig.mock->loop, scene->rig.client,
                                                           scene->lease, scene->fleet,
                                                           &scene->counts, "me", on_change, NULL});
    for (int i = 0; i < WORKLOADS; i++) {
        AUTO_FREE char *name = mem_printf("w%d", i);
        json_auto_t *workload = json_pack("{s:{s:s, s:s, s:s, s:s}}", "metadata", "namespace", "ns",
                                          "name", name, "uid", name, "resourceVersion", "1");

        fleet_observe(scene->fleet, FLEET_WORKLOAD, workload, time_now());
    }
}

static void close_scene(struct scene *scene)
{
    control_free(scene->control);
    control_counts_clear(&scene->counts);
    fleet_free(scene->fleet);
    kube_lease_free(scene->lease);
    rig_close(&scene->rig);
}

#define SCENE(name)                         \
    CLEANUP(close_scene) struct scene name; \
    open_scene(&(name))

static void want(struct scene *scene, enum plan_action action, enum plan_urgency urgency,
                 int workload)
{
    const struct fleet_object *object = fleet_find(
        scene->fleet, FLEET_WORKLOAD, "ns", arena_printf(&scene->plan.arena, "w%d", workload));
    struct plan_write *write = plan_write_to(&scene->plan, action, urgency, object);

    if (action == PLAN_HOLD) {
        write->hold.reason = "Recalled";
        ARENA_ADD(&scene->plan.arena, &write->events, {"Held", "a note", PLAN_NORMAL});
    }
}

static duration_ms submit(struct scene *scene)
{
    duration_ms again_in = control_submit(scene->control, &scene->lane, &scene->plan, time_now());

    plan_clear(&scene->plan);
    scene->dirty = false;
    return again_in;
}

static struct mock_request *expect(struct scene *scene, const char *part)
{
    return rig_assert_line(mock_next(scene->rig.mock), part);
}

static struct mock_request *hold_first(struct scene *scene)
{
    want(scene, PLAN_HOLD, PLAN_FOR_EVICTION, 0);
    submit(scene);
    return expect(scene, "PATCH /apis/kueue.x-k8s.io/v1beta2/namespaces/ns/workloads/w0?");
}

TEST(a_write_carries_its_version_and_its_answer_reaches_the_fleet_before_any_watch)
{
    SCENE(scene);
    struct mock_request *patch = rig_assert_body(hold_first(&scene), "\"resourceVersion\":\"1\"");

    ck_assert_int_eq(fleet_work(scene.fleet, "w0")->assumed, FLEET_ASSUME_HELD);
    mock_reply(patch, 200, WORKLOAD(2));
    rig_assert_body(expect(&scene, "POST /apis/events.k8s.io"), "a note");
    ck_assert(scene.dirty);
    ck_assert_uint_eq(fleet_work(scene.fleet, "w0")->workload->object.version, 2);
    ck_assert_int_eq(fleet_work(scene.fleet, "w0")->assumed, FLEET_ASSUME_NOTHING);
}

static uint64_t count_events(const struct scene *scene, const char *outcome)
{
    LIST_EACH(count, &scene->counts.writes)
        if (text_equal(count->first, "event") && text_equal(count->second, outcome))
            return count->total;
    return 0;
}

TEST(one_event_is_in_flight_and_those_past_4096_are_dropped_and_counted)
{
    SCENE(scene);

    log_set_level("warn");
    want(&scene, PLAN_HOLD, PLAN_FOR_EVICTION, 0);
    for (int i = 1; i < 4096 + 3; i++)
        ARENA_ADD(&scene.plan.arena, &scene.plan.writes.items->events, {"Held", "", PLAN_NORMAL});
    submit(&scene);
    mock_reply(expect(&scene, "/workloads/w0?"), 200, WORKLOAD(2));
    expect(&scene, "POST /apis/events.k8s.io");
    ck_assert_uint_eq(count_events(&scene, "dropped"), 3);

    want(&scene, PLAN_HOLD, PLAN_FOR_EVICTION, 1);
    submit(&scene);
    expect(&scene, "/workloads/w1?");
}

TEST(a_write_whose_answer_is_lost_is_assumed_done_until_its_object_has_been_read)
{
    SCENE(scene);

    mock_hang_up(hold_first(&scene));
    struct mock_request *read =
        expect(&scene, "GET /apis/kueue.x-k8s.io/v1beta2/namespaces/ns/workloads/w0");
    ck_assert_int_eq(fleet_work(scene.fleet, "w0")->assumed, FLEET_ASSUME_HELD);
    mock_reply(read, 200, WORKLOAD(2));
    MOCK_UNTIL(scene.rig.mock, scene.dirty);
    ck_assert_uint_eq(fleet_work(scene.fleet, "w0")->workload->object.version, 2);
}

TEST(an_answer_does_not_bring_back_what_the_watch_has_deleted)
{
    SCENE(scene);
    struct mock_request *patch = hold_first(&scene);

    fleet_remove(scene.fleet, FLEET_WORKLOAD, "ns", "w0", NULL);
    mock_reply(patch, 200, WORKLOAD(2));
    MOCK_UNTIL(scene.rig.mock, scene.dirty);
    ck_assert_ptr_null(fleet_work(scene.fleet, "w0"));
}

TEST(a_refused_write_rests_and_holds_up_no_other_action_on_its_object)
{
    SCENE(scene);

    mock_reply_with(hold_first(&scene), 429, "Retry-After: 300\r\n", "{\"message\": \"too many\"}");
    MOCK_UNTIL(scene.rig.mock, scene.dirty);
    ck_assert_int_eq(rig_count_logged("too many"), 1);
    want(&scene, PLAN_HOLD, PLAN_FOR_EVICTION, 0);
    want(&scene, PLAN_ANSWER, PLAN_FOR_GATE, 0);
    duration_ms again_in = submit(&scene);
    ck_assert(again_in > MINUTE_MS && again_in < TIME_NEVER);
    expect(&scene, "/workloads/w0/status?");
}

TEST(an_eviction_passes_a_backlog_and_a_new_plan_replaces_what_is_unsent)
{
    SCENE(scene);
    struct mock_request *stalled = NULL;

    for (int i = 1; i < WORKLOADS; i++)
        want(&scene, PLAN_RELEASE, PLAN_FOR_RECORD, i);
    submit(&scene);
    for (int i = 0; i < 8; i++)
        stalled = mock_next(scene.rig.mock);

    struct mock_request *eviction = hold_first(&scene);
    mock_reply(stalled, 403, "{}");
    MOCK_UNTIL(scene.rig.mock, scene.dirty);
    mock_reply(eviction, 403, "{}");
    scene.dirty = false;
    MOCK_UNTIL(scene.rig.mock, scene.dirty);
    want(&scene, PLAN_RELEASE, PLAN_FOR_RECORD, 1);
    want(&scene, PLAN_RELEASE, PLAN_FOR_RECORD, WORKLOADS - 1);
    submit(&scene);
    expect(&scene, "/workloads/w39?");
}

static void want_all_released(struct scene *scene)
{
    for (int i = 0; i < WORKLOADS; i++)
        want(scene, PLAN_RELEASE, PLAN_FOR_RECORD, i);
}

TEST(a_slow_server_is_offered_fewer_writes_and_the_most_urgent_are_among_them)
{
    SCENE(scene);

    for (int plans = 0; plans < 3; plans++) {
        want_all_released(&scene);
        submit(&scene);
    }
    ck_assert_uint_eq(scene.lane.queued, 16);
    for (int i = 0; i < 8; i++)
        mock_next(scene.rig.mock);

    want_all_released(&scene);
    want(&scene, PLAN_HOLD, PLAN_FOR_EVICTION, WORKLOADS - 1);
    submit(&scene);
    expect(&scene, "/workloads/w39?");
}

TEST(nothing_is_written_without_the_lease)
{
    SCENE(scene);

    ck_assert_int_eq(kube_lease_vacant_since(scene.lease), INT64_C(1577836800000));
    kube_lease_release(scene.lease, HOUR_MS, NULL);
    want(&scene, PLAN_HOLD, PLAN_FOR_EVICTION, 0);
    submit(&scene);
    ck_assert_int_eq(fleet_work(scene.fleet, "w0")->assumed, FLEET_ASSUME_NOTHING);
    expect(&scene, "/leases/lock");
}

static const struct {
    int status;
    const char *body;
    bool counts;
} refusals[] = {
    {403, "{\"message\": \"denied\"}", true},
    {500, "{\"message\": \"etcdserver: request is too large\"}", true},
    {500, "{\"message\": \"failed calling webhook\"}", false},
};

TEST_EACH(a_notice_that_is_refused_twice_counts_as_given_unless_that_may_pass, COUNT_OF(refusals))
{
    SCENE(scene);
    json_auto_t *json = json_pack("{s:{s:s, s:s, s:s, s:s}}", "metadata", "namespace", "ns", "name",
                                  "p", "uid", "p", "resourceVersion", "1");

    fleet_observe(scene.fleet, FLEET_POD, json, time_now());
    const struct fleet_object *pod = fleet_find(scene.fleet, FLEET_POD, "ns", "p");
    for (int tries = 0; tries < 2; tries++) {
        ck_assert_int_eq(pod->told_at, TIME_UNSET);
        do
            plan_write_to(&scene.plan, PLAN_TELL_POD, PLAN_FOR_NOTICE, pod)->notice =
                (struct plan_notice){"recall", 1, 2, false};
        while (submit(&scene) < TIME_NEVER);
        mock_reply(expect(&scene, "/pods/p?"), refusals[round].status, refusals[round].body);
        if (refusals[round].status == 500)
            mock_reply(expect(&scene, "GET "), 200, "{}");
        MOCK_UNTIL(scene.rig.mock, scene.dirty);
    }
    ck_assert_int_eq(pod->told_at, refusals[round].counts ? 1 : TIME_UNSET);
}

TEST(a_limit_is_restored_to_no_more_than_a_quota_that_was_cut_meanwhile)
{
    SCENE(scene);
    struct fleet_quota quota = {"f", "gpu", .nominal = 6 * QUANTITY_UNIT,
                                .lending_limit = 8 * QUANTITY_UNIT, .lending_text = "8"};
    struct fleet_queue queue = {{.name = "q", .uid = "q"},
                                .quotas = {&quota, 1},
                                .has_annotations = true,
                                .has_fence = true};

    plan_write_to(&scene.plan, PLAN_FENCE, PLAN_FOR_NOTICE, &queue.object);
    submit(&scene);
    rig_assert_body(expect(&scene, "/clusterqueues/q?"), "lendingLimit\",\"value\":\"6\"");
}

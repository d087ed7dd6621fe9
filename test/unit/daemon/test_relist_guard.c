#include "daemon/relist_guard.h"

#include "fleet/decode.h"
#include "kube/rig.h"
#include "plan/output.h"

#define WORKLOAD(uid, spec, status)                                                  \
    "{\"metadata\": {\"namespace\": \"ns\", \"name\": \"claim\", \"uid\": \"" uid    \
    "\", \"resourceVersion\": \"2\"}, \"spec\": {\"queueName\": \"main\"" spec "}, " \
    "\"status\": {" status "}}"
#define WAITING WORKLOAD("u", "", "")
#define RESERVED WORKLOAD("u", "", "\"admission\": {\"clusterQueue\": \"owner\"}")

struct scene {
    struct rig rig;
    struct fleet *fleet;
    struct relist_guard *guard;
    size_t claims; /* how many times over the plan has the fleet's one */
    bool read;
    bool evicts, records; /* what was left of the last plan */
};

static void on_read(void *context)
{
    ((struct scene *)context)->read = true;
}

static void see(struct scene *scene, const char *claim)
{
    json_auto_t *json = json_loads(claim, 0, NULL);

    fleet_remove(scene->fleet, FLEET_WORKLOAD, "ns", "claim", NULL);
    fleet_observe(scene->fleet, FLEET_WORKLOAD, json, time_now());
}

static void close_scene(struct scene *scene)
{
    relist_guard_free(scene->guard);
    fleet_free(scene->fleet);
    rig_close(&scene->rig);
}

#define SCENE(name, claim)                                                \
    CLEANUP(close_scene)                                                  \
    struct scene name = {.rig = rig_open(), fleet_new(), .claims = 1};    \
    rig_connect(&(name).rig, NULL);                                       \
    (name).guard = relist_guard_new((name).rig.client, on_read, &(name)); \
    see(&(name), claim)

/* Screens a plan of one eviction and one record. True if the eviction is left. */
static bool screen(struct scene *scene, enum relist_guard_sight sight)
{
    CLEANUP(plan_clear) struct plan plan = {0};

    plan_write_named(&plan, PLAN_HOLD, PLAN_FOR_EVICTION, NULL, "ns", "victim");
    plan_write_named(&plan, PLAN_START_RECEIPT, PLAN_FOR_RECORD, NULL, "ns", "receipt");
    for (size_t i = 0; i < scene->claims; i++)
        ARENA_ADD(&plan.arena, &plan.claims,
                  fleet_find(scene->fleet, FLEET_WORKLOAD, "ns", "claim"));

    duration_ms again_in = relist_guard_screen(scene->guard, &plan, sight);
    scene->evicts = scene->records = false;
    LIST_EACH(write, &plan.writes)
        *(write->action == PLAN_HOLD ? &scene->evicts : &scene->records) = true;
    ck_assert_int_eq(again_in == TIME_NEVER, scene->evicts);
    ck_assert_int_eq(scene->records, sight == RELIST_GUARD_SEES_ALL);
    return scene->evicts;
}

static void answer(struct scene *scene, int status, const char *body)
{
    mock_reply(rig_assert_line(mock_next(scene->rig.mock), "/namespaces/ns/workloads/claim"),
               status, body);
    MOCK_UNTIL(scene->rig.mock, scene->read);
}

TEST_EACH(an_eviction_goes_ahead_once_its_claim_is_read_unchanged, 3)
{
    SCENE(scene, WAITING);

    ck_assert(!screen(&scene, round));
    ck_assert(!screen(&scene, round));
    answer(&scene, 200, WAITING);
    ck_assert(screen(&scene, round));
}

static const struct {
    int status;
    const char *body;
} news[] = {
    {404, "{}"},
    {200, WORKLOAD("another", "", "")},
    {200, WORKLOAD("u", ", \"active\": false", "")},
    {200, WORKLOAD("u", "", "\"conditions\": [{\"type\": \"Finished\", \"status\": \"True\"}]")},
    {200, RESERVED},
};

TEST_EACH(nobody_is_evicted_for_a_claim_that_changed_unseen, 2 * COUNT_OF(news))
{
    SCENE(scene, WAITING);
    enum relist_guard_sight sight =
        round % 2 ? RELIST_GUARD_SEES_ALL : RELIST_GUARD_LACKS_WORKLOADS;

    screen(&scene, sight);
    answer(&scene, news[round / 2].status, news[round / 2].body);
    ck_assert(!screen(&scene, sight));
}

TEST(an_eviction_waits_no_longer_once_the_watch_has_caught_up)
{
    SCENE(scene, WAITING);

    screen(&scene, RELIST_GUARD_SEES_ALL);
    answer(&scene, 200, RESERVED);
    see(&scene, RESERVED);
    ck_assert(screen(&scene, RELIST_GUARD_SEES_ALL));
}

TEST_EACH(a_claim_that_cannot_be_read_stops_an_eviction_only_if_the_fleet_is_stale, 2)
{
    SCENE(scene, WAITING);

    screen(&scene, RELIST_GUARD_SEES_ALL);
    if (round)
        answer(&scene, 503, "{}");
    MOCK_UNTIL(scene.rig.mock, scene.read);
    ck_assert(!screen(&scene, RELIST_GUARD_LACKS_WORKLOADS));
    ck_assert(screen(&scene, RELIST_GUARD_SEES_ALL));
}

TEST(a_claim_that_came_after_the_reading_is_not_taken_as_read)
{
    SCENE(scene, WAITING);

    screen(&scene, RELIST_GUARD_LACKS_PODS);
    answer(&scene, 200, WAITING);
    see(&scene, WORKLOAD("another", "", ""));
    ck_assert(!screen(&scene, RELIST_GUARD_LACKS_PODS));
}

TEST(nobody_is_evicted_for_a_claim_whose_pods_may_have_been_placed_unseen)
{
    SCENE(scene, RESERVED);

    screen(&scene, RELIST_GUARD_LACKS_PODS);
    answer(&scene, 200, RESERVED);
    ck_assert(!screen(&scene, RELIST_GUARD_LACKS_PODS));
    ck_assert(screen(&scene, RELIST_GUARD_LACKS_WORKLOADS));
}

TEST(an_eviction_for_no_workload_needs_no_reading)
{
    SCENE(scene, WAITING);

    scene.claims = 0;
    ck_assert(screen(&scene, RELIST_GUARD_LACKS_PODS));
}

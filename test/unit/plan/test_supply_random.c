/* What the supply says of a random fleet is what then happens in it. RECLAIMD_SUPPLY_SEEDS, as
 * FIRST-LAST or one seed, chooses the fleets. */
#include "base/compare.h"
#include "base/text.h"
#include "capacity/supply.h"
#include "unit.h"
#include "world.h"

#include <stdio.h>

#define USUAL_FLEETS 150
#define BATCHES 2
#define NODE_GPUS 8

/* Time enough to start, and too little for any notice to end. */
#define MOMENT_MS (2 * SECOND_MS)
#define ALL_RECALLS_MS (3 * MINUTE_MS)

static const char keys[] = "mode: enforce\nclasses:\n"
                           "- {name: hasty, promise: {startWithin: 25s, startAllowance: 5s}}\n"
                           "- {name: patient, promise: {startWithin: 70s, startAllowance: 5s}}\n"
                           "- {name: racked, topology: rack, promise: {startWithin: 70s, "
                           "startAllowance: 5s}}\n"
                           "- {name: plain}\n"
                           "- {name: team, promise: {startWithin: 70s, startAllowance: 5s}, "
                           "yield: {notice: 10s}}\n"
                           "- {name: quick, yield: {notice: 10s}}\n"
                           "- {name: slow, yield: {notice: 45s}}";

static const char *const firm[] = {"hasty", "patient", "plain", "racked"};
static const char *const yielding[] = {"quick", "quick", "slow"};

struct fleet_case {
    struct world *world;
    int first_tenant;
    bool contested; /* other work waits */
    bool bursts;    /* its tenants' firm work can borrow too */
    const char *firm_class[WORLD_QUEUES];
    struct world_spec spec; /* of the jobs in question */
};

static void fleet_case_clear(struct fleet_case *fleet)
{
    world_free(fleet->world);
}

static void add_queue(struct fleet_case *fleet, int parents, bool is_tenant)
{
    struct world *world = fleet->world;
    const char *class = firm[world_random(world, 0, world->racks ? 3 : 2)];
    class = fleet->bursts && !text_equal(class, "hasty") ? "team" : class;
    int owns = is_tenant && world_chance(world, 80) ? world_random(world, 2, 16) : 0;
    int index = world_add_queue(
        world, world_random(world, 0, parents), owns,
        is_tenant ? arena_printf(&world->arena, "classes: [%s, quick, slow]", class) : NULL);
    struct world_quota *quota = &world->queues[index].quotas[0];

    fleet->firm_class[index] = class;
    if (world_chance(world, 20))
        quota->lending = world_random(world, 0, is_tenant ? owns : 12);
    if (world_chance(world, 20))
        quota->borrowing = world_random(world, 0, 12);
}

static struct world_spec draw_spec(struct fleet_case *fleet, int percent_yielding)
{
    struct world *world = fleet->world;
    struct world_spec spec = {.queue =
                                  world_random(world, fleet->first_tenant, world->queue_count - 1),
                              .grace = 2 * SECOND_MS};

    spec.gpus = world_random(world, 1, world_chance(world, 70) ? 3 : NODE_GPUS);
    spec.pods = world_chance(world, 70) ? 1 : world_random(world, 2, 3);
    spec.class_name = world_chance(world, percent_yielding) ? yielding[world_random(world, 0, 2)]
                                                            : fleet->firm_class[spec.queue];
    spec.one_rack = text_equal(spec.class_name, "racked");
    return spec;
}

/* What has not started by itself is taken away, so that nothing happens unasked. */
static void fill(struct fleet_case *fleet)
{
    struct world *world = fleet->world;

    for (int jobs = world_random(world, 0, 12); jobs > 0; jobs--) {
        struct world_job *job = world_submit(world, draw_spec(fleet, 75));

        world_run(world, SECOND_MS);
        if (!job->first_start)
            world_delete(world, job);
    }
    world_run(world, 10 * SECOND_MS);
}

static struct fleet_case draw_fleet(uint64_t seed)
{
    struct fleet_case fleet = {.world = world_new(seed), .bursts = seed % 5 == 4};
    struct world *world = fleet.world;
    int pools = world_chance(world, 40) ? world_random(world, 1, 2) : 0, quota = 0;

    world->racks = world_chance(world, 30);
    world->scatters = true;
    for (int i = 0; i < pools; i++)
        add_queue(&fleet, i, false);
    fleet.first_tenant = world->queue_count;
    for (int tenants = world_random(world, 2, 4); tenants > 0; tenants--)
        add_queue(&fleet, pools, true);
    for (int i = 0; i < world->queue_count; i++)
        quota += world->queues[i].quotas[0].nominal;
    for (int node = 0; node == 0 || node * NODE_GPUS < quota; node++)
        world_add_nodes(world, 1, NODE_GPUS, 0, node / 2);
    world_set_policy(world, keys);
    fill(&fleet);
    if (world_chance(world, 30)) {
        const struct world_job *job = world_submit(world, draw_spec(&fleet, 0));

        world_run(world, SECOND_MS);
        fleet.contested = !job->first_start;
    }
    fleet.spec = draw_spec(&fleet, 40);
    return fleet;
}

static struct supply_starts foretell(const struct fleet_case *fleet)
{
    struct world *world = fleet->world;
    const struct world_spec *spec = &fleet->spec;
    struct supply_query query = {.shapes = {&(struct supply_shape){spec->pods, spec->gpus}, 1},
                                 .class_name = spec->class_name,
                                 .flavor = world_flavors[0],
                                 .tenant = world->queues[spec->queue].name,
                                 .grace = spec->grace};
    CLEANUP(supply_report_clear) struct supply_report report;

    supply_measure(world->fleet, fleet_scope(world->fleet, world->queues[0].name), &query,
                   world->now, &report);
    ck_assert_uint_eq(report.rows.count, 1);
    return report.rows.items[0].starts.items[0];
}

/* How many of so many jobs run after so long, in the fleet as it was drawn. */
static int64_t try_out(uint64_t seed, int64_t jobs, duration_ms time)
{
    CLEANUP(fleet_case_clear) struct fleet_case fleet = draw_fleet(seed);
    size_t first = fleet.world->jobs.count;
    int64_t running = 0;

    for (int64_t i = 0; i < jobs; i++)
        world_submit(fleet.world, fleet.spec);
    world_run(fleet.world, time);
    for (size_t i = first; i < fleet.world->jobs.count; i++)
        running += fleet.world->jobs.items[i]->run_start != TIME_UNSET;
    return running;
}

struct tally {
    int with_room, with_recalls, contested, late;
};

#define assert_starts(seed, jobs, time, expected)                                             \
    do {                                                                                      \
        int64_t running = try_out(seed, jobs, time);                                          \
        ck_assert_msg(running == (expected), "seed %lu: %ld of " #jobs " run, not %ld", seed, \
                      running, (long)(expected));                                             \
    } while (0)

/* More may start ahead of work that waits; and in a class that borrows, on what a recall leaves
 * over. The time can be passed if the scheduler gives one job the node that was cleared for
 * another. */
static void check_fleet(uint64_t seed, struct tally *tally)
{
    CLEANUP(fleet_case_clear) struct fleet_case fleet = draw_fleet(seed);
    struct supply_starts said = foretell(&fleet);

    assert_starts(seed, said.now, MOMENT_MS, said.now);
    if (!fleet.contested)
        assert_starts(seed, said.now + 1, MOMENT_MS, said.now);
    if (said.within_promise != SUPPLY_UNKNOWN || !fleet.contested)
        assert_starts(seed, said.after_recall, ALL_RECALLS_MS, said.after_recall);
    if (said.within_promise != SUPPLY_UNKNOWN && !fleet.contested &&
        !text_equal(fleet.spec.class_name, "team"))
        assert_starts(seed, said.after_recall + 1, ALL_RECALLS_MS, said.after_recall);
    if (said.by)
        tally->late += try_out(seed, said.after_recall, said.by - fleet.world->now + MOMENT_MS) <
                       said.after_recall;
    tally->with_room += said.now > 0;
    tally->with_recalls += said.after_recall > said.now;
    tally->contested += fleet.contested;
}

TEST_EACH(as_many_jobs_start_as_the_supply_says_and_no_more, BATCHES)
{
    const char *chosen = getenv("RECLAIMD_SUPPLY_SEEDS");
    char *rest = NULL;
    uint64_t first = chosen ? strtoull(chosen, &rest, 10) : 0;
    uint64_t last = !chosen ? USUAL_FLEETS - 1 : *rest ? strtoull(rest + 1, NULL, 10) : first;
    struct tally tally = {0};

    for (uint64_t seed = first + (uint64_t)round; seed <= last; seed += BATCHES)
        check_fleet(seed, &tally);
    if (chosen)
        printf("%d fleets with room, %d with recalls, of which %d late\n", tally.with_room,
               tally.with_recalls, tally.late);
    ck_assert_int_le(tally.late, 2 + tally.with_recalls / 50);
    ck_assert(last - first < USUAL_FLEETS - 1 ||
              (tally.with_room > 10 && tally.with_recalls > 3 && tally.contested > 3));
}

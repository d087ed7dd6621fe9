/* How the time for one plan grows with the number of loans. */
#include "../../unit/plan/world.h"

#include "base/compare.h"
#include "base/heap.h"
#include "capacity/supply.h"

#include <stdio.h>
#include <time.h>

#define TENANTS 30
#define NODE_GPUS 8
#define REPEATS 31
#define BALLAST_BYTES (128 * 1024 * 1024)

static const char classes[] =
    "mode: enforce\nclasses:\n"
    "- {name: hasty, promise: {startWithin: 2m}}\n"
    "- {name: patient, promise: {startWithin: 15m}}\n"
    "- {name: fast, yield: {notice: 30s}, prices: [{resource: nvidia.com/gpu, perHour: 1}]}\n"
    "- {name: slow, yield: {notice: 5m}, prices: [{resource: nvidia.com/gpu, perHour: 2}]}";

/* Ten owners, whose GPUs are all lent, one to a job, to twenty borrowers. */
static struct world *lend(int loans)
{
    struct world *world = world_new(1);

    for (int i = 0; i < TENANTS; i++)
        world_add_queue(world, 0, i < 10 ? loans / 10 : 0,
                        i >= 10 ? "classes: [fast, slow]"
                        : i % 2 ? "classes: [hasty]"
                                : "classes: [patient]");
    world_add_nodes(world, loans / NODE_GPUS, NODE_GPUS, 0, 0);
    world->steers = true;
    world_set_policy(world, classes);
    for (int i = 0; i < loans; i++)
        world_submit(world, (struct world_spec){.queue = world_random(world, 11, TENANTS),
                                                .class_name = i % 4 ? "fast" : "slow",
                                                .gpus = 1,
                                                .after = world_random(world, 0, 2000),
                                                .grace = 30 * SECOND_MS});
    world_run(world, 5 * SECOND_MS);
    return world;
}

/* Three owners each ask for some whole nodes. */
static void claim(struct world *world, int loans)
{
    for (int owner = 1; owner <= 3; owner++)
        world_submit(world,
                     (struct world_spec){.queue = owner, .gpus = NODE_GPUS, .pods = loans / 500});
    world_step_kueue(world);
    world_publish_changes(world, 0);
}

static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int compare_times(const void *a, const void *b)
{
    ORDER_BY(*(const double *)a, *(const double *)b);
    return 0;
}

static void empty_caches(void)
{
    static volatile char ballast[BALLAST_BYTES];

    for (size_t i = 0; i < sizeof(ballast); i += 64)
        ballast[i]++;
}

static double time_plan(struct world *world)
{
    double began = cpu_ms();
    struct plan plan;

    plan_cohort(world->fleet, fleet_scope(world->fleet, world->queues[0].name), world->now, &plan,
                &world->report);
    plan_clear(&plan);
    return cpu_ms() - began;
}

static double median(double *times)
{
    qsort(times, REPEATS, sizeof(*times), compare_times);
    return times[REPEATS / 2];
}

/* The sizes take turns, so that both meet the same machine. Cold caches are timed apart: a
 * small fleet that is planned twice running fits the processor's, and a large one does not. */
static bool measure(const char *name, struct world *worlds[2])
{
    double cold[2][REPEATS], warm[2][REPEATS];

    for (int repeat = 0; repeat < REPEATS; repeat++)
        for (int i = 0; i < 2; i++) {
            empty_caches();
            cold[i][repeat] = time_plan(worlds[i]);
            warm[i][repeat] = time_plan(worlds[i]);
        }

    double growth = median(cold[1]) / median(cold[0]);
    printf("%-25s cold %9.2f ms %10.2f ms %7.1f\n", name, median(cold[0]), median(cold[1]), growth);
    printf("  %3zu and %3zu victims     warm %9.2f ms %10.2f ms %7.1f\n", worlds[0]->report.victims,
           worlds[1]->report.victims, median(warm[0]), median(warm[1]),
           median(warm[1]) / median(warm[0]));
    return worlds[1]->report.loans == 10 * worlds[0]->report.loans;
}

static double time_supply(struct world *world)
{
    double began = cpu_ms();
    struct supply_report report;

    supply_measure(world->fleet, fleet_scope(world->fleet, world->queues[0].name),
                   &(struct supply_query){.grace = SUPPLY_USUAL_GRACE_MS}, world->now, &report);
    supply_report_clear(&report);
    return cpu_ms() - began;
}

/* What a scrape of the metrics costs, with half as many loans again waiting. */
static void measure_supply(struct world *world, int loans)
{
    double plans[REPEATS], supplies[REPEATS];

    for (int i = 0; i < loans / 2; i++)
        world_submit(world, (struct world_spec){.queue = world_random(world, 11, TENANTS),
                                                .gpus = 1,
                                                .grace = 30 * SECOND_MS});
    world_step_kueue(world);
    world_publish_changes(world, 0);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        empty_caches();
        plans[repeat] = time_plan(world);
        empty_caches();
        supplies[repeat] = time_supply(world);
    }
    printf("Capacity and the funnel of %zu workloads on %zu nodes take %.1f ms, or %.1f plans.\n",
           world->jobs.count, world->nodes.count, median(supplies),
           median(supplies) / median(plans));
}

int main(void)
{
    static const int loans[2] = {1000, 10000};

    heap_keep(); /* as the controller does */
    struct world *worlds[2] = {lend(loans[0]), lend(loans[1])};

    printf("One plan, in CPU time, the median of %d.\n", REPEATS);
    printf("%-30s %12s %13s %7s\n", "", "1,000 loans", "10,000 loans", "ratio");
    bool sound = measure("nobody waits", worlds);
    for (int i = 0; i < 2; i++)
        claim(worlds[i], loans[i]);
    sound &= measure("owners have just come", worlds);
    for (int i = 0; i < 2; i++)
        world_run(worlds[i], SECOND_MS);
    sound &= measure("victims are under notice", worlds);
    measure_supply(worlds[1], loans[1]);
    for (int i = 0; i < 2; i++)
        world_free(worlds[i]);
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

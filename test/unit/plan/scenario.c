#include "scenario.h"

#include "base/compare.h"
#include "formula.h"
#include "receipt/names.h"

#include <stdio.h>

#define NODE_GPUS 8
#define ACTS 4
#define ACT_SECONDS 60

/* The referee knows no bookings, so it would find any victim of this one needless. */
#define IMPOSSIBLE_BOOKING \
    "bookings: [{name: all, at: 2027-01-15T08:01:00Z, wait: 1m, resources: {nvidia.com/gpu: 99}}]"

static const char *const yielding[] = {"quick", "steady", "slow"};

static duration_ms seconds(struct world *world, int least, int most)
{
    return world_random(world, least, most) * SECOND_MS;
}

static const char *random_keys(struct world *world)
{
    int hasty = world_random(world, 20, 40), patient = world_random(world, 50, 100);
    int quick = world_random(world, 1, 10), steady = world_random(world, 5, 20),
        slow = world_random(world, 25, 70);
    int min_runtime = world_random(world, 0, 40);
    bool observes = world_chance(world, 5), recalls = world_chance(world, 30);

    return arena_printf(
        &world->arena,
        "mode: %s\nonExposure: %s\nclasses:\n"
        "- {name: hasty, promise: {startWithin: %ds, startAllowance: 8s}}\n"
        "- {name: patient, promise: {startWithin: %ds, startAllowance: 8s}}\n"
        "- {name: plain}\n"
        "- {name: quick, yield: {notice: %ds, checkpoint: optional}}\n"
        "- {name: steady, yield: {notice: %ds, minRuntime: %ds, restartPaidBy: provider}, prices: "
        "[{resource: nvidia.com/gpu, perHour: 1}]}\n"
        "- {name: slow, yield: {notice: %ds, checkpoint: optional}, prices: "
        "[{resource: nvidia.com/gpu, perHour: 2}]}",
        observes ? "observe" : "enforce", recalls ? "recall" : "alert", hasty, patient, quick,
        steady, min_runtime, slow);
}

static const char *share_fairly(struct world *world, const char *keys)
{
    static const char *const half_lives[] = {"0s", "0s", "30s", "1h"};

    for (int i = 1; i < world->queue_count; i++)
        world->queues[i].weight = world_chance(world, 5) ? 0 : world_random(world, 1, 3);
    return arena_printf(&world->arena, "fairSharing: {halfLife: %s}\n%s",
                        half_lives[world_random(world, 0, 3)], keys);
}

/* In each class that yields. */
static const char *add_discounts(struct world *world, const char *keys)
{
    const char *yield = strstr(keys, "yield: {");

    if (!yield)
        return keys;

    int length = (int)(yield - keys + (int)strlen("yield: {"));
    return arena_printf(&world->arena, "%.*ssaverDiscountPercent: 25, %s", length, keys,
                        add_discounts(world, keys + length));
}

/* Gives the fleet priorities, and classes that are firm within quota and borrow above it. */
static const char *add_ranks(struct world *world, const char *keys)
{
    static const char *const own[] = {"", "", ", withinClusterQueue: LowerPriority",
                                      ", withinClusterQueue: Never"};
    int within = world_random(world, 20, 100), notice = world_random(world, 1, 40);

    for (struct world_queue *queue = world->queues; queue < world->queues + world->queue_count;
         queue++)
        if (queue->terms)
            queue->terms =
                arena_printf(&world->arena, "%.*s, team]%s", (int)strcspn(queue->terms, "]"),
                             queue->terms, own[world_random(world, 0, 3)]);
    return arena_printf(&world->arena,
                        "withinClusterQueue: %s\n%s\n"
                        "- {name: team, promise: {startWithin: %ds, startAllowance: 8s}, "
                        "yield: {notice: %ds, minRuntime: %ds, checkpoint: optional}, prices: "
                        "[{resource: nvidia.com/gpu, perHour: 3, borrowedPerHour: 1.5}]}",
                        world_chance(world, 60) ? "LowerPriority" : "Never", keys, within, notice,
                        world_random(world, 0, 1) * 10);
}

static void set_limits(struct world *world, struct world_queue *queue)
{
    for (int flavor = 0; flavor < WORLD_FLAVORS; flavor++) {
        struct world_quota *quota = &queue->quotas[flavor];

        if (world_chance(world, 15))
            quota->lending = world_random(world, 0, queue->terms ? quota->nominal : 8);
        if (world_chance(world, 15))
            quota->borrowing = world_random(world, 0, 8);
    }
}

/* Most CPU is the root's, and about enough for the GPUs. Some teams have a little of their own. */
static void pool_cpu(struct world *world)
{
    int gpus = 0;

    world->counts_cpu = true;
    for (struct world_queue *queue = world->queues; queue < world->queues + world->queue_count;
         queue++) {
        gpus += queue->quotas[0].nominal + queue->quotas[1].nominal;
        if (queue->terms && world_chance(world, 35))
            queue->quotas[WORLD_CPU].nominal = world_random(world, 1, 8);
        if (queue->terms && world_chance(world, 15))
            queue->quotas[WORLD_CPU].borrowing = world_random(world, 0, 16);
    }
    world->queues[0].quotas[WORLD_CPU].nominal = world_random(world, gpus, 3 * gpus);
}

static void build_queues(struct world *world, int flavors, bool departments)
{
    static const char *const terms[] = {
        "classes: [hasty, quick, steady, slow]", "classes: [patient, quick, steady, slow]",
        "classes: [patient, quick, steady, slow, hasty]", "classes: [plain, quick, steady, slow]"};
    int pools = world_chance(world, departments ? 100 : 35) ? world_random(world, 1, 3) : 0;

    for (int i = 0; i < pools; i++)
        set_limits(world,
                   &world->queues[world_add_queue(world, world_random(world, 0, i), 0, NULL)]);
    if (world_chance(world, 10))
        world->queues[world_random(world, 0, pools)].quotas[0].nominal = world_random(world, 1, 4);
    for (int i = 1; departments && i <= pools; i++)
        world->queues[i].quotas[world_random(world, 0, flavors - 1)].nominal =
            world_random(world, 0, 10);
    for (int tenants = world_random(world, 2, 5), i = 0; i < tenants; i++) {
        int parent = world_random(world, 0, pools);
        struct world_queue *queue = &world->queues[world_add_queue(
            world, parent, 0, terms[world_random(world, 0, i ? 3 : 2)])];

        for (int flavor = 0; flavor < flavors; flavor++)
            queue->quotas[flavor].nominal =
                i && world_chance(world, 30) ? 0 : world_random(world, 1, 8);
        set_limits(world, queue);
        if (world_chance(world, 10))
            queue->terms = arena_printf(&world->arena, "%s, " IMPOSSIBLE_BOOKING, queue->terms);
    }
}

static void build_nodes(struct world *world, int flavors)
{
    for (int flavor = 0; flavor < flavors; flavor++) {
        int quota = 0;

        for (int i = 0; i < world->queue_count; i++)
            quota += world->queues[i].quotas[flavor].nominal;
        for (int node = 0; node * NODE_GPUS < quota; node++)
            world_add_nodes(world, 1, NODE_GPUS, flavor, node / 2);
    }
}

static int random_tenant(struct world *world)
{
    for (;;) {
        int queue = world_random(world, 1, world->queue_count - 1);

        if (world->queues[queue].terms && *world->queues[queue].terms)
            return queue;
    }
}

/* Owners often ask for all that they own, which is what the bound must be ready for. */
static void submit_random(struct world *world, int flavors, bool fragments, bool borrows)
{
    struct world_spec spec = {.queue = random_tenant(world), .gpus = 1};

    spec.flavor = world_random(world, 0, flavors - 1);
    int owned = GREATER(formula_owned(world, spec.queue, spec.flavor), 1);
    spec.pods = borrows                   ? world_random(world, 1, 4)
                : world_chance(world, 50) ? owned
                                          : world_random(world, 1, owned);
    spec.after = world_random(world, 0, (borrows ? ACT_SECONDS / 2 : ACT_SECONDS) * 1000);
    spec.grace = seconds(world, 0, 6);
    spec.lasts = world_chance(world, borrows ? 20 : 90) ? seconds(world, 1, borrows ? 120 : 40) : 0;
    if (borrows) {
        spec.class_name = yielding[world_random(world, 0, 2)];
        spec.conduct =
            world_chance(world, 30) ? WORLD_SAVES : world_random(world, 0, WORLD_CONDUCTS - 1);
        spec.unproven = world_chance(world, 30);
        spec.saves_in_grace = world_chance(world, 20);
        spec.comeback = world_chance(world, 70) ? WORLD_RESUMES : WORLD_RESUMES_UNSEEN;
        spec.save_time = seconds(world, 0, 20);
        spec.recipe = spec.pods > 2 ? "large" : "small";
        spec.limit = world_chance(world, 10) ? seconds(world, 5, 60) : 0;
    }
    if (strstr(world->queues[spec.queue].terms, "team")) {
        spec.priority = world_random(world, -1, 2);
        spec.class_name = world_chance(world, 50) ? "team" : spec.class_name;
    }
    if (fragments) {
        spec.gpus = 1 << world_random(world, 0,
                                      spec.pods >= 8   ? 3
                                      : spec.pods >= 4 ? 2
                                                       : spec.pods >= 2);
        spec.pods /= spec.gpus;
        spec.one_rack = world_chance(world, 30);
    }
    spec.cpus = world->counts_cpu ? spec.gpus * world_random(world, 0, 3) : 0;
    world_submit(world, spec);
}

/* Quota moves between tenants, so that it stays backed by nodes. */
static void edit_quota(struct world *world)
{
    struct world_queue *from = &world->queues[random_tenant(world)],
                       *to = &world->queues[random_tenant(world)];
    int moved = world_random(world, 0, from->quotas[0].nominal);

    from->quotas[0].nominal -= moved;
    from->quotas[0].lending = LESSER(from->quotas[0].lending, from->quotas[0].nominal);
    from->quotas[0].fenced = WORLD_NONE;
    to->quotas[0].nominal += moved;
    world_touch(world, &from->stamp);
    world_touch(world, &to->stamp);
    referee_excuse(world);
}

static void disturb(struct world *world)
{
    struct world_job *job = world->jobs.items[world_random(world, 0, (int)world->jobs.count - 1)];
    struct world_node *node =
        &world->nodes.items[world_random(world, 0, (int)world->nodes.count - 1)];
    int dice = world_random(world, 1, 100);

    if (dice <= 6) {
        edit_quota(world);
    } else if (dice <= 9) {
        node->dead = !node->dead;
        world_touch(world, &node->stamp);
        referee_excuse(world);
    } else if (dice <= 11 || (world->paused && dice <= 50)) {
        world->paused = world->paused ? NULL : "by the operator";
        world_touch(world, &world->state_stamp);
        referee_excuse(world);
    } else if (dice <= 13 && job->exists) {
        job->spared = true;
        world_touch(world, &job->stamp);
        referee_excuse(world);
    } else if (dice <= 35) {
        referee_crash(world, dice <= 17 ? seconds(world, 1, 40) : 0);
    } else if (dice <= 55) {
        world_delete(world, job);
    }
}

static bool runs_undisturbed(const struct world_job *job)
{
    return job->exists && job->admitted && job->active && !job->finished && job->run_start &&
           job->start.runs.count &&
           job->start.runs.items[job->start.runs.count - 1].attempt == job->attempt &&
           !job->request.stored && job->spec.conduct != WORLD_SLIPS;
}

static void evict_pods(struct world *world, struct world_job *job, int node)
{
    LIST_EACH(pod, &job->pods)
        if (runs_undisturbed(job) && (*pod)->node == node && (*pod)->started_at)
            world_evict_pod(world, job, *pod, "EvictionByEvictionAPI");
}

/* What an operator does in passing, with reclaimd's commands and without them. Only what takes
 * capacity away, or lengthens a notice, excuses a promise. */
static void maintain(struct world *world)
{
    struct world_job *job = world->jobs.items[world_random(world, 0, (int)world->jobs.count - 1)];
    int node = world_random(world, 0, (int)world->nodes.count - 1);
    int dice = world_random(world, 1, 100);
    duration_ms notice = seconds(world, 0, 20);

    if (world->nodes.items[node].cordoned) {
        world_cordon(world, node, false);
        referee_excuse(world);
    } else if (dice <= 4) {
        world_drain(world, node, dice <= 3 ? notice : FLEET_NO_NOTICE);
        referee_excuse(world);
    } else if (dice <= 6) {
        world_cordon(world, node, true);
        referee_excuse(world);
        LIST_EACH(each, &world->jobs)
            evict_pods(world, *each, node);
    } else if (dice <= 8) {
        struct world_queue *queue = &world->queues[random_tenant(world)];

        queue->ungated = !queue->ungated;
        world_touch(world, &queue->stamp);
        referee_excuse(world);
    } else if (dice <= 12) {
        world->queues[world_add_queue(world, 0, 0, "")].ungated = true;
    } else if (dice <= 35 && runs_undisturbed(job)) {
        world_request_recall(world, job,
                             formula_is_firm(job) || !job->class->yields ? notice : FLEET_NO_NOTICE,
                             WORLD_NONE);
    } else if (dice <= 55) {
        evict_pods(world, job, node);
    } else if (dice <= 70 && runs_undisturbed(job)) {
        world_evict_for(world, job, dice % 2 ? "ClusterQueueStopped" : "PodsReadyTimeout");
    }
}

static void fail_pods(struct world *world)
{
    LIST_EACH(job, &world->jobs)
        LIST_EACH(pod, &(*job)->pods)
            if ((*job)->run_start && !(*job)->recalls.count && (*pod)->started_at &&
                !(*pod)->gone && !(*pod)->deleted_by && !world->nodes.items[(*pod)->node].dead &&
                world_chance(world, 10))
                world_end_pod(world, *job, *pod, false);
}

static void (*judge_write)(struct world *world, struct world_job *job,
                           const struct plan_write *write);

static void trace_write(struct world *world, struct world_job *job, const struct plan_write *write)
{
    static const char *const actions[] = {
        [PLAN_FENCE] = "fence",           [PLAN_HOLD] = "hold",
        [PLAN_RELEASE] = "release",       [PLAN_ANSWER] = "answer",
        [PLAN_TELL_POD] = "tell pod",     [PLAN_TELL_AGENT] = "tell agent",
        [PLAN_MARK_POD] = "mark pod",     [PLAN_UNTRACK_POD] = "untrack",
        [PLAN_DELETE_POD] = "delete pod", [PLAN_SUSPEND_JOB] = "suspend",
        [PLAN_START_RECEIPT] = "start",   [PLAN_RECLAIM_RECEIPT] = "recall",
        [PLAN_PAUSE] = "pause",           [PLAN_RECIPES] = "recipes",
        [PLAN_SAVERS] = "savers",         [PLAN_HISTORY] = "history",
        [PLAN_END_REQUESTS] = "requests"};

    printf("%8.3f %-10s %s", (double)(world->now - WORLD_EPOCH) / SECOND_MS,
           actions[write->action] ?: "other", write->name);
    if (write->action == PLAN_FENCE)
        LIST_EACH(limit, &write->limits)
            printf(" %s %s %s", limit->quota->flavor, limit->is_cap ? "capped at" : "to",
                   quantity_format(limit->fenced_to).text);
    if (write->action == PLAN_HOLD)
        printf(" %s", write->hold.reason);
    if (write->action == PLAN_START_RECEIPT)
        printf(" %s %s", receipt_name(&receipt_verdicts, write->start->verdict),
               write->start->reason);
    if (write->action == PLAN_START_RECEIPT && write->start->runs.count)
        LIST_EACH(reading, &LIST_LAST(&write->start->runs)->readings)
            printf(" %s@%ld", quantity_format(reading->quantity).text,
                   (reading->time - WORLD_EPOCH) / SECOND_MS);
    if (write->action == PLAN_RECLAIM_RECEIPT)
        printf(" %s: %s", receipt_name(&receipt_phases, write->recall->phase),
               write->recall->message);
    putchar('\n');
    judge_write(world, job, write);
}

static void trace_cast(const struct world *world)
{
    printf("%strouble %d, %zu nodes\n", world->policy_text, world->trouble, world->nodes.count);
    for (int i = 0; i < world->queue_count; i++)
        for (int flavor = 0; flavor < WORLD_FLAVORS + world->counts_cpu; flavor++) {
            const struct world_quota *quota = &world->queues[i].quotas[flavor];

            printf("%s in %d, weight %d: %s owns %d lends %d borrows %d\n", world->queues[i].name,
                   world->queues[i].parent, world->queues[i].weight, world_flavors[flavor],
                   quota->nominal, quota->lending, quota->borrowing);
        }
    LIST_EACH(each, &world->jobs) {
        const struct world_spec *spec = &(*each)->spec;

        printf("%s at %s: team %d %s priority %d %dx%d cpus %d %s rack %d conduct %d grace %ld "
               "lasts %ld "
               "limit %ld\n",
               (*each)->name,
               duration_format(LESSER((*each)->submitted_at - WORLD_EPOCH, HOUR_MS)).text,
               spec->queue, (*each)->class->name, spec->priority, spec->pods, spec->gpus,
               spec->cpus, world_flavors[spec->flavor], spec->one_rack, spec->conduct, spec->grace,
               spec->lasts, spec->limit);
    }
}

void scenario_play(uint64_t seed, struct referee *referee, bool traced)
{
    CLEANUP(world_free_at) struct world *world = world_new(seed);
    int flavors = world_chance(world, 25) ? 2 : 1;

    world->racks = world_chance(world, 25);
    world->steers = seed % 13 > 2;
    world->prefers = seed % 13 % 2 ? WORLD_EMPTIEST : WORLD_ANY_NODE;
    referee->fragments = world->racks && !world->steers;
    world->trouble = world_chance(world, 50) ? 10 : 0;
    world->slowness = seed % 7 == 6 ? 3 * SECOND_MS : 0;
    world->scatters = world->stays_enforced = true;
    build_queues(world, flavors, seed / 10 % 4 == 1 || seed % 11 == 0);
    if (seed / 10 % 4 == 3 || seed % 11 == 0)
        pool_cpu(world);
    build_nodes(world, flavors);
    const char *keys = seed % 3 == 1 ? share_fairly(world, random_keys(world)) : random_keys(world);
    if (seed % 3 == 2 && world->queues[1].terms == NULL)
        keys = arena_printf(&world->arena, "hierarchicalReclaim: true\n%s", keys);
    keys = seed % 2 ? add_ranks(world, keys) : keys;
    world_set_policy(world, seed % 5 < 2 ? add_discounts(world, keys) : keys);
    referee_watch(referee, world);
    if (traced) {
        judge_write = world->on_write;
        world->on_write = trace_write;
    }
    for (int act = 0; act < ACTS && !referee->broken; act++) {
        for (int jobs = act ? world_random(world, 3, 7) : world_random(world, 6, 12); jobs > 0;
             jobs--)
            submit_random(world, flavors, world->racks, world_chance(world, act ? 25 : 95));
        world_run(world, seconds(world, 1, ACT_SECONDS));
        fail_pods(world);
        disturb(world);
        world_run(world, seconds(world, 1, ACT_SECONDS / 4));
        maintain(world);
        world_run(world, seconds(world, 1, ACT_SECONDS / 4));
    }
    if (!referee->broken) {
        world_run(world, 2 * MINUTE_MS);
        referee_finish(world);
    }
    if (traced)
        trace_cast(world);
}

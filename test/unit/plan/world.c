/* Setting a world up, and its clock. */
#include "world.h"

#include "base/compare.h"
#include "base/text.h"
#include "policy/parse.h"
#include "receipt/terms.h"

#include <stdio.h>

/* What happened this shortly before a crash may be on no receipt. */
#define UNWRITTEN_MS (10 * SECOND_MS)

const char *const world_flavors[WORLD_QUOTAS] = {"h100", "l4", "cores"};

struct world *world_new(uint64_t seed)
{
    struct world *world = mem_alloc(1, sizeof(*world));

    world->random = seed;
    world->now = WORLD_EPOCH;
    world_add_queue(world, WORLD_NONE, 0, NULL);
    return world;
}

void world_free(struct world *world)
{
    if (!world)
        return;
    world_drop_writes(world);
    fleet_free(world->fleet);
    policy_free(world->policy);
    plan_report_clear(&world->report);
    LIST_EACH(job, &world->jobs)
        arena_clear(&(*job)->arena);
    free(world->jobs.items);
    arena_clear(&world->arena);
    free(world);
}

int world_random(struct world *world, int least, int most)
{
    uint64_t mixed = world->random += UINT64_C(0x9e3779b97f4a7c15); /* SplitMix64 */

    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return least + (int)((mixed ^ mixed >> 31) % (uint64_t)(most - least + 1));
}

bool world_chance(struct world *world, int percent)
{
    return percent && world_random(world, 1, 100) <= percent;
}

void world_touch(struct world *world, struct world_stamp *stamp)
{
    *stamp = (struct world_stamp){++world->version, true};
    world->busy = true;
}

static bool is_calm(const struct world *world)
{
    return world->thrifty && !world->report.claims && !world->report.victims;
}

void world_mention(struct world *world, struct world_stamp *stamp)
{
    *stamp = (struct world_stamp){++world->version, true};
    world->busy |= !is_calm(world);
}

int world_add_queue(struct world *world, int parent, int gpus, const char *terms)
{
    struct world_queue *queue = &world->queues[world->queue_count];

    *queue = (struct world_queue){.parent = parent, .terms = terms, .weight = 1};
    snprintf(queue->name, sizeof(queue->name), "%s-%02d", terms ? "team" : "pool",
             world->queue_count % 100);
    for (int flavor = 0; flavor < WORLD_QUOTAS; flavor++)
        queue->quotas[flavor] =
            (struct world_quota){flavor ? 0 : gpus, WORLD_NONE, WORLD_NONE, WORLD_NONE, WORLD_NONE};
    world_touch(world, &queue->stamp);
    return world->queue_count++;
}

void world_add_nodes(struct world *world, int count, int gpus, int flavor, int rack)
{
    for (int i = 0; i < count; i++) {
        struct world_node *node =
            ARENA_ADD(&world->arena, &world->nodes, {.flavor = flavor, .rack = rack, .gpus = gpus});

        snprintf(node->name, sizeof(node->name), "node-%d", (int)world->nodes.count - 1);
        world_touch(world, &node->stamp);
    }
}

static void back_quota_with_nodes(struct world *world, int flavor)
{
    int quota = 0;

    LIST_EACH(node, &world->nodes)
        if (node->flavor == flavor)
            return;
    for (int i = 0; i < world->queue_count; i++)
        quota += world->queues[i].quotas[flavor].nominal;
    world_add_nodes(world, quota > 0, quota, flavor, 0);
}

void world_set_policy(struct world *world, const char *keys)
{
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict;
    const char *text = arena_printf(
        &world->arena,
        "apiVersion: reclaimd.io/v1alpha1\nkind: ReclaimPolicy\ncohort: %s\n%s\ntenants:\n",
        world->queues[0].name, keys);

    for (int i = 0; i < world->queue_count; i++)
        if (world->queues[i].terms)
            text = arena_printf(&world->arena, "%s- {clusterQueue: %s, %s}\n", text,
                                world->queues[i].name, world->queues[i].terms);
    policy_free(world->policy);
    world->policy_text = text;
    world->policy = policy_parse(text, strlen(text), &verdict);
    if (!world->policy) {
        fprintf(stderr, "%s\n%s\n", text, policy_verdict_message(&verdict));
        abort();
    }
    world_touch(world, &world->state_stamp);
    for (int flavor = 0; flavor < WORLD_FLAVORS; flavor++)
        back_quota_with_nodes(world, flavor);
    if (!world->fleet)
        world->fleet = world_publish_all(world);
}

struct world_job *world_submit(struct world *world, struct world_spec spec)
{
    struct world_job *job = ARENA_NEW(&world->arena, struct world_job, 1);
    size_t count = 0;
    const struct policy_class *const *classes =
        world->policy ? policy_classes_of(world->policy, world->queues[spec.queue].name, &count)
                      : NULL;

    spec.pods = spec.pods ?: 1;
    *job = (struct world_job){.spec = spec,
                              .active = true,
                              .submitted_at = world->now + spec.after,
                              .saved_step = RECEIPT_NO_NUMBER};
    while (count-- > 0)
        if (!spec.class_name || text_equal(classes[count]->name, spec.class_name))
            job->class = classes[count];
    job->class = receipt_terms_copy(job->class, &job->arena);
    snprintf(job->name, sizeof(job->name), "job-%d", (int)world->ever_submitted.count);
    snprintf(job->uid, sizeof(job->uid), "%08d", (int)world->ever_submitted.count);
    world->busy = true;
    ARENA_ADD(&world->arena, &world->ever_submitted, job);
    return *LIST_ADD(&world->jobs, job);
}

void world_forget(struct world *world, struct world_job *job)
{
    size_t kept = 0;

    /* Until it sees them closed, the fleet has receipts that point into the job's arena. */
    if (world->fleet) {
        world_publish_job(world, job);
        fleet_remove(world->fleet, FLEET_WORKLOAD, WORLD_NAMESPACE, job->name, NULL);
    }
    LIST_EACH(other, &world->jobs)
        if (*other != job)
            world->jobs.items[kept++] = *other;
    world->jobs.count = kept;
    arena_clear(&job->arena);
}

bool world_reached(struct world *world, instant_ms time)
{
    if (time > world->now)
        world->next_event = LESSER(world->next_event, time);
    return time <= world->now;
}

/* It plans only when the daemon would, so a forgotten wake-up shows as a missed deadline.
 * True if it planned a write that does more than record. */
static bool step_planner(struct world *world)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    bool acts = false;

    fleet_divide(world->fleet);
    struct fleet_scope *scope = fleet_scope(world->fleet, world->queues[0].name);
    if (!scope->dirty && !world_reached(world, world->wake_at))
        return false;

    plan_cohort(world->fleet, scope, world->now, &plan, &world->report);
    world->plans++;
    if (world->on_plan)
        world->on_plan(world, &plan);
    LIST_EACH(write, &plan.writes) {
        acts |= write->urgency != PLAN_FOR_RECORD;
        if (world->slowness)
            world_send(world, write);
        else if (!world_chance(world, world->trouble))
            world_apply(world, write);
    }
    scope->dirty = plan.writes.count > 0 && !world->slowness;
    world->busy |= scope->dirty;
    world->wake_at = plan.wake_at;
    world_reached(world, plan.wake_at);
    return acts;
}

void world_replan(struct world *world)
{
    world_publish_changes(world, 0);
    step_planner(world);
}

static void step_reclaimd(struct world *world)
{
    uint64_t writes = world->writes;

    world->stirred |= world->busy;
    if (world->thrifty &&
        (world->busy || !(world->stirred || world_reached(world, world->wake_at))))
        return;
    world_step_writes(world);
    world_publish_changes(world, world->trouble);

    bool acts = step_planner(world);
    /* The answer to a write needs no watch. */
    if (world->writes != writes)
        world_publish_changes(world, 0);
    world->stirred = world->busy &= acts || !is_calm(world);
}

static void step(struct world *world)
{
    world->busy = false;
    world->next_event = TIME_NEVER;
    if (world->before_step)
        world->before_step(world);
    world_step_kueue(world);
    world_step_pods(world);
    if (world->fleet)
        step_reclaimd(world);
    if (world->after_step)
        world->after_step(world);
}

void world_run(struct world *world, duration_ms duration)
{
    for (instant_ms end = world->now + duration; world->now < end;) {
        step(world);
        world->now =
            LESSER(LESSER(end, world->next_event), world->busy ? world->now + WORLD_ROUND_MS : end);
    }
}

void world_crash(struct world *world, duration_ms down)
{
    struct receipt_outage outage = {world->now, world->now + down};

    world_drop_writes(world);
    fleet_free(TAKE(world->fleet));
    LIST_EACH(job, &world->jobs)
        (*job)->hold.seen_at = TIME_UNSET;
    world_run(world, down);
    LIST_EACH(job, &world->jobs)
        LIST_EACH(pod, &(*job)->pods)
            if ((*pod)->gone && !(*pod)->remains &&
                ((*pod)->held_until >= outage.from - UNWRITTEN_MS || (*pod)->stamp.unseen))
                (*pod)->unseen_for +=
                    outage.to - outage.from + UNWRITTEN_MS +
                    LESSER((*pod)->held_until - (*pod)->held_from, 30 * SECOND_MS);
    world->fleet = world_publish_all(world);
    world->fleet->outage = outage;
}

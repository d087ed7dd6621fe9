#include "play.h"

#include <inttypes.h>

static void print_receipts(size_t number, const struct world_job *job)
{
    const struct start_receipt *start = &job->start;

    if (start->promised_start)
        printf("promise %zu %s %" PRId64 " %" PRId64 "\n", number,
               start->verdict == VERDICT_KEPT     ? "Kept"
               : start->verdict == VERDICT_MISSED ? "Missed"
                                                  : "Open",
               play_time(start->claimed_at), play_time(start->actual_start));
    LIST_EACH(run, &start->runs)
        if (run->started_at)
            printf("run %zu %" PRId64 " %" PRId64 " %" PRId64 "\n", number,
                   play_time(run->started_at), play_time(run->ended_at), run->billed_seconds);
    LIST_EACH(each, &job->recalls) {
        const struct reclaim_receipt *recall = &(*each)->record;

        printf("recall %zu %" PRId64 " %" PRId64 " %d %" PRId64 "\n", number,
               play_time(recall->notice_at), play_time(recall->evicted_at),
               recall->checkpoint.verdict == SAVED_VALID, recall->lost_seconds);
    }
}

static bool is_over(const struct world_job *job)
{
    if (!job->finished || job->start.open)
        return false;
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone)
            return false;
    LIST_EACH(recall, &job->recalls)
        if ((*recall)->record.open)
            return false;
    return true;
}

static void step(struct world *world)
{
    struct play *play = world->context;

    while (play->submitted < play->trace->count &&
           world_reached(world, WORLD_EPOCH + play->trace->items[play->submitted].submitted))
        line_join(play, play->submitted++);
    for (size_t i = world->jobs.count; i-- > 0;) {
        struct world_job *job = world->jobs.items[i];

        if (is_over(job)) {
            print_receipts(play_number(play, job->context), job);
            world_forget(world, job);
        } else if (job->pods.count) {
            program_step(play, job->context);
        }
    }
}

static void build(struct play *play)
{
    const struct play_way *way = play->way;
    struct world *world = play->world;
    int node_gpus = (int)way->node_gpus;

    LIST_EACH(tenant, &way->tenants) {
        struct world_queue *queue =
            &world->queues[world_add_queue(world, 0, tenant->quota, tenant->terms)];

        queue->quotas[0].borrowing = tenant->borrows ? WORLD_NONE : 0;
        queue->ungated = !way->policy;
        play->gpus += tenant->quota;
    }
    world_add_nodes(world, (play->gpus + node_gpus - 1) / node_gpus, node_gpus, 0, 0);
    world->assigns_nodes = way->assigns_nodes;
    world->prefers = way->packs ? WORLD_TIGHTEST : WORLD_EMPTIEST;
    world->steers = world->one_flavor = world->scatters = world->thrifty = true;
    if (way->policy)
        world_set_policy(world, way->policy);
    world->serve = kueue_serve;
    world->before_step = step;
    world->context = play;
}

void play_trace(const struct play_way *way, const trace_jobs *trace)
{
    CLEANUP(world_free_at) struct world *world = world_new(1);
    AUTO_FREE struct program *programs = mem_alloc(trace->count + 1, sizeof(*programs));
    struct play play = {.way = way, .trace = trace, .world = world, .programs = programs};

    build(&play);
    world_run(world, way->length);
    LIST_EACH(job, &world->jobs)
        print_receipts(play_number(&play, (*job)->context), *job);
}

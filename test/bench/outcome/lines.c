/* Brings the trace's jobs into the world, as they near the front of their lines.
 *
 * That saves time, and hides a cost: while a claim waits for nodes, or large loans have no place,
 * the real Kueue brings a whole backlog to the gate, and reclaimd holds each job of it. */
#include "play.h"

#include "base/text.h"

/* The fewest pods of one size that each fit a node. */
static int pods_for(int gpus, int node_gpus)
{
    int pods = (gpus + node_gpus - 1) / node_gpus;

    while (gpus % pods)
        pods++;
    return pods;
}

static struct world_job *enter(struct play *play, struct line *line)
{
    if (line->vacancies <= 0 || line->entered == line->jobs.count)
        return NULL;

    struct world *world = play->world;
    size_t number = line->jobs.items[line->entered++];
    const struct trace_job *entry = &play->trace->items[number];
    int pods = pods_for(entry->gpus, (int)play->way->node_gpus);
    struct world_job *job = world_submit(
        world, (struct world_spec){.queue = entry->queue + 1,
                                   .gpus = entry->gpus / pods,
                                   .pods = pods,
                                   .after = WORLD_EPOCH + entry->submitted - world->now,
                                   .grace = play->way->grace,
                                   .conduct = WORLD_DRIVEN});

    job->spec.recipe = arena_printf(&world->arena, "%d-%d", entry->queue, entry->recipe);
    job->exists = job->suspended = true;
    world_touch(world, &job->stamp);
    job->context = &play->programs[number];
    play->programs[number] = (struct program){
        .entry = entry, .job = job, .line = line, .waits = true, .queued_at = job->submitted_at};
    line->vacancies--;
    return job;
}

/* The front has all that could be claims at once, or be due a fair share, and one more. */
static struct line *line_of(struct play *play, const struct trace_job *entry)
{
    struct world *world = play->world;
    int due = world->policy && world->policy->shares_fairly
                  ? play->gpus
                  : play->way->tenants.items[entry->queue].quota;

    LIST_EACH(line, &play->lines)
        if ((*line)->queue == entry->queue && (*line)->gpus == entry->gpus)
            return *line;

    struct line *line = ARENA_NEW(&world->arena, struct line, 1);
    *line = (struct line){entry->queue, entry->gpus, .vacancies = due / entry->gpus + 1};
    return *ARENA_ADD(&world->arena, &play->lines, line);
}

void line_join(struct play *play, size_t number)
{
    struct line *line = line_of(play, &play->trace->items[number]);

    ARENA_ADD(&play->world->arena, &line->jobs, number);
    enter(play, line);
}

struct world_job *line_follow(struct play *play, struct program *program)
{
    const struct world_job *job = program->job;
    bool waits = !job->reserved && !job->requeue_at &&
                 (job->active || text_equal(job->hold.reason, "OwnerWaiting") ||
                  text_equal(job->hold.reason, "NoPlace"));

    if (waits == program->waits)
        return NULL;
    program->waits = waits;
    program->line->vacancies += waits ? -1 : 1;
    return enter(play, program->line);
}

/* What a job and its agent do, and log. outcome_job.py is the same job for the lab. */
#include "play.h"

#include "base/compare.h"

#include <inttypes.h>

static void note(const struct play *play, const struct program *program, const char *what)
{
    printf("%s %zu %" PRId64 "\n", what, play_number(play, program), play_time(play->world->now));
}

static void enter(const struct play *play, struct program *program, enum program_state state)
{
    static const char *const words[] = {[PROGRAM_RESTORING] = "start",
                                        [PROGRAM_WORKING] = "work",
                                        [PROGRAM_SAVING] = "pause",
                                        [PROGRAM_PARKED] = "pause"};

    note(play, program, words[state]);
    program->state = state;
    program->since = play->world->now;
}

/* To the agent, any checkpoint that appears under notice answers it. */
static void report(struct world *world, const struct program *program, bool valid)
{
    LIST_EACH(each, &program->job->pods) {
        struct world_pod *pod = *each;

        if (pod->gone)
            continue;
        pod->agent.answers = program->state == PROGRAM_OFF ? NULL : pod->agent.notice;
        pod->agent.reported_at = world->now;
        pod->agent.step = program->progress;
        pod->agent.invalid = !valid;
        if (valid) {
            pod->agent.saved_before_at = pod->agent.saved_at;
            pod->agent.saved_at = world->now;
        }
        world_mention(world, &pod->agent.stamp);
    }
}

/* A new agent reports the checkpoint that it finds. */
static void start(const struct play *play, struct program *program)
{
    program->progress = program->kept;
    if (program->kept && program->state == PROGRAM_OFF)
        report(play->world, program, true);
    program->heard = NULL;
    enter(play, program, PROGRAM_RESTORING);
    if (!program->starts++)
        enter(play, program, PROGRAM_WORKING);
}

static bool holds_gpus(const struct world_job *job)
{
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone && (*pod)->held_from)
            return true;
    return false;
}

/* Its pods go as soon as it has exited, whatever grace they have left. */
static void stop(const struct play *play, struct program *program, const char *how)
{
    if (program->state != PROGRAM_OFF)
        note(play, program, how);
    else if (holds_gpus(program->job))
        note(play, program, "stranded");
    program->state = PROGRAM_OFF;
    program->terminated = program->placed = false;
    program->warned_until = TIME_UNSET;
    LIST_EACH(pod, &program->job->pods)
        if (!(*pod)->gone && (*pod)->deleted_by)
            (*pod)->deleted_by = play->world->now;
}

static void save(const struct play *play, struct program *program, bool valid)
{
    if (valid) {
        note(play, program, "saved");
        program->job->saved_step = program->kept = program->progress;
    }
    report(play->world, program, valid);
}

/* These jobs are signalled and never say that they are done, so any exit within a notice, even a
 * withdrawn one, may be an answer to it. */
static void end(const struct play *play, struct program *program, const char *notice)
{
    if (notice || play->world->now < program->warned_until) {
        enter(play, program, PROGRAM_PARKED);
        play->world->busy = true;
    } else {
        /* A real pod stays once it has succeeded. This one goes, so it must be seen first. */
        LIST_EACH(pod, &program->job->pods)
            if (play->world->fleet && !(*pod)->gone && (*pod)->stamp.unseen)
                world_replan(play->world);
        stop(play, program, "complete");
        world_finish(play->world, program->job);
    }
}

static void work(const struct play *play, struct program *program, const char *notice)
{
    const struct trace_job *entry = program->entry;
    struct world *world = play->world;

    program->progress = LESSER(program->progress + world->now - program->since, entry->work);
    program->since = world->now;
    if (program->progress == entry->work) {
        end(play, program, notice);
        return;
    }
    if (program->progress >= program->kept + play->way->save_every)
        save(play, program, true);
    if (notice && notice != program->heard && entry->save_time != TRACE_NEVER_SAVES) {
        program->heard = notice;
        enter(play, program, PROGRAM_SAVING);
    }
}

static void finish_saving(const struct play *play, struct program *program, const char *notice)
{
    save(play, program, !(program->entry->failures >> program->saves++ % TRACE_SAVES & 1));
    program->heard = notice;
    if (program->terminated)
        stop(play, program, "exit");
    else
        enter(play, program, PROGRAM_WORKING);
}

static void terminate(const struct play *play, struct program *program)
{
    if (!play->way->saves_on_sigterm || program->state != PROGRAM_WORKING ||
        program->entry->save_time == TRACE_NEVER_SAVES) {
        stop(play, program, "exit");
        return;
    }
    program->progress =
        LESSER(program->progress + play->world->now - program->since, program->entry->work);
    program->terminated = true;
    enter(play, program, PROGRAM_SAVING);
}

static instant_ms next_change(const struct play *play, const struct program *program)
{
    switch (program->state) {
    case PROGRAM_RESTORING:
        return program->since + play->way->restart;
    case PROGRAM_SAVING:
        return program->since + program->entry->save_time;
    case PROGRAM_WORKING:
        return program->since - program->progress +
               LESSER(program->entry->work, program->kept + play->way->save_every);
    default:
        return TIME_NEVER;
    }
}

static const struct world_pod *oldest_pod(const struct world_job *job)
{
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone)
            return *pod;
    return NULL;
}

void program_step(const struct play *play, struct program *program)
{
    struct world *world = play->world;
    const struct world_pod *pod = oldest_pod(program->job);

    if (!pod)
        return;

    if (!program->placed && !pod->deleted_by && program->job->spec.pods > 1 &&
        holds_gpus(program->job)) {
        program->placed = true;
        note(play, program, "placed");
    }

    const char *notice = pod->agent.notice;
    if (notice)
        program->warned_until = pod->agent.evict_at;
    if (pod->deleted_by && !program->terminated)
        terminate(play, program);
    else if (pod->deleted_by && world->now >= pod->deleted_by)
        stop(play, program, "exit");
    else if (program->state == PROGRAM_OFF && program->job->run_start)
        start(play, program);
    else if (program->state == PROGRAM_PARKED && !notice) {
        program->warned_until = TIME_UNSET;
        start(play, program);
    }

    bool is_due = world->now >= next_change(play, program);
    if (is_due && program->state == PROGRAM_RESTORING)
        enter(play, program, PROGRAM_WORKING);
    if (is_due && program->state == PROGRAM_SAVING)
        finish_saving(play, program, notice);
    if (program->state == PROGRAM_WORKING)
        work(play, program, notice);
    world->busy |= world_reached(world, next_change(play, program));
}

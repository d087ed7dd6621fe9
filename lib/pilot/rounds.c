#include "pilot/rounds.h"

#include "pilot/course.h"

#include <inttypes.h>

#define MOST_NOTES 20

static void note(struct pilot_run *run, struct pilot_outcome *outcome, const struct pilot_job *job,
                 const char *what)
{
    struct arena *arena = &run->record->arena;

    if (outcome->notes.count < MOST_NOTES)
        ARENA_ADD(
            arena, &outcome->notes,
            arena_printf(arena, "%s %s: it %s", job->name, what, (job->start.actual_start ? NULL : job->refusal) ?: job->state ?: "was not created"));
}

/* It creates only so many at a time, so that a long mix hides neither other work nor a signal. */
static bool make_moves(struct pilot_run *run, struct pilot_course *course,
                       struct pilot_outcome *outcome)
{
    int budget = 20;

    LIST_EACH(each, &run->record->jobs) {
        struct pilot_job *job = *each;
        enum pilot_move move = pilot_course_move(course, job, time_monotonic());

        if (move == PILOT_CREATE && budget-- > 0 && !pilot_run_create(run, job))
            return false;
        if (move == PILOT_REMOVE && !job->start.actual_start)
            note(run, outcome, job, "never started");
        if (move == PILOT_REMOVE && !pilot_run_remove(run, job, &run->error))
            return false;
    }
    return true;
}

static void note_leftovers(struct pilot_run *run, int64_t round, struct pilot_outcome *outcome)
{
    LIST_EACH(each, &run->record->jobs) {
        const struct pilot_job *job = *each;

        if (job->round != round)
            continue;
        if (job->failed)
            note(run, outcome, job, "did not run its course");
        else if (!job->removed && !job->start.actual_start)
            note(run, outcome, job, "never started");
        else if (!job->removed && pilot_job_is_refused(job))
            note(run, outcome, job, "did not run again");
    }
}

static bool has_returns(const struct pilot_scenario *scenario)
{
    LIST_EACH(entry, &scenario->entries)
        if (entry->returns)
            return true;
    return false;
}

static bool play_round(struct pilot_run *run, int64_t round, struct pilot_outcome *outcome)
{
    static const char *const news[] = {[PILOT_RETURNING] = "the mix has settled",
                                       [PILOT_RECOVERING] = "the returns have had their turn"};
    struct pilot_course course = {run->scenario, run->record, round, PILOT_FILLING,
                                  time_monotonic()};

    pilot_run_say(run, "round %" PRId64 " of %" PRId64, round, run->scenario->rounds);
    pilot_record_add_round(run->record, run->scenario, round);
    while (course.stage != PILOT_OVER) {
        enum pilot_stage before = course.stage;

        if (!pilot_run_wait(run) || !make_moves(run, &course, outcome))
            return false;

        const struct pilot_job *late = pilot_course_advance(&course, time_monotonic());
        if (late)
            note(run, outcome, late, "was waited for until the timeout");
        if (course.stage != before && course.stage != PILOT_OVER && has_returns(run->scenario))
            pilot_run_say(run, "%s", late ? "timed out, so going on" : news[course.stage]);
    }
    note_leftovers(run, round, outcome);
    return true;
}

bool pilot_play(struct pilot_run *run, struct pilot_outcome *outcome)
{
    for (int64_t round = 1; round <= run->scenario->rounds; round++) {
        if ((round > 1 && !pilot_run_sweep(run, &run->error)) || !play_round(run, round, outcome))
            return false;
        outcome->rounds = round;
    }
    return true;
}

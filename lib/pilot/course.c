#include "pilot/course.h"

#include "base/compare.h"
#include "base/text.h"

/* Work that Kueue has turned away for this long is taken to have no room. */
#define QUIET_MS (15 * SECOND_MS)

bool pilot_job_is_refused(const struct pilot_job *job)
{
    static const char *const passing[] = {"Recalled",      "OwnerWaiting",    "BehindClaim",
                                          "StandingAside", "SlowLoanLeaving", "DrillUnderWay",
                                          "NoPlace"};

    return job->hold && text_index(job->hold, passing, COUNT_OF(passing)) < 0;
}

static bool awaits_resumption(const struct pilot_job *job)
{
    LIST_EACH(recall, &job->recalls)
        if (recall->phase < PHASE_RESUMED)
            return true;
    return job->start.recalls > (int64_t)job->recalls.count || text_equal(job->hold, "Recalled");
}

/* Recalled work is turned away until the owners have left, however long they take. */
static bool is_stuck(const struct pilot_course *course, const struct pilot_job *job,
                     duration_ms now)
{
    if (job->start.claimed_at && !job->start.actual_start)
        return false;
    if (pilot_job_is_refused(job))
        return true;
    return job->turned_away && !(course->stage == PILOT_RECOVERING && awaits_resumption(job)) &&
           now >= GREATER(job->changed_at, course->since) + QUIET_MS;
}

/* A job's pods can be seen to end before its receipt says that it started. */
static bool has_its_verdict(const struct pilot_job *job)
{
    if (job->start.actual_start)
        return job->start.verdict != VERDICT_OPEN;
    return job->vanished || (job->finished && job->start.verdict > VERDICT_OPEN);
}

static bool has_its_figures(const struct pilot_job *job)
{
    LIST_EACH(pod, &job->pods)
        if (!pod->ended)
            return false;
    return pilot_job_is_over(job) && job->pods.count;
}

static bool is_done_with(const struct pilot_course *course, const struct pilot_job *job,
                         duration_ms now)
{
    const struct pilot_entry *entry = job->entry;

    if (course->stage == PILOT_FILLING && entry->returns)
        return true;
    if (course->stage == PILOT_RETURNING && !entry->returns)
        return true;
    if (!job->uid)
        return course->stage == PILOT_RECOVERING;
    if (job->removed || job->vanished || (!job->finished && is_stuck(course, job, now)))
        return true;
    if (course->stage != PILOT_RECOVERING)
        return has_its_verdict(job);
    if (entry->figure)
        return has_its_figures(job);
    return job->finished || (!entry->returns && !awaits_resumption(job));
}

static duration_ms last_return(const struct pilot_scenario *scenario)
{
    duration_ms last = 0;

    LIST_EACH(entry, &scenario->entries)
        last = GREATER(last, entry->after);
    return last;
}

static duration_ms time_allowed(const struct pilot_scenario *scenario, enum pilot_stage stage)
{
    duration_ms lasts = 0;

    LIST_EACH(entry, &scenario->entries)
        if (entry->returns && entry->lasts != TIME_NEVER)
            lasts = GREATER(lasts, entry->lasts);
    return scenario->timeout + (stage == PILOT_RETURNING    ? last_return(scenario)
                                : stage == PILOT_RECOVERING ? lasts
                                                            : 0);
}

duration_ms pilot_course_longest(const struct pilot_scenario *scenario)
{
    duration_ms sum = 0;

    for (enum pilot_stage stage = 0; stage < PILOT_OVER; stage++)
        sum += time_allowed(scenario, stage);
    return sum;
}

const struct pilot_job *pilot_course_advance(struct pilot_course *course, duration_ms now)
{
    const struct pilot_job *late = NULL;

    LIST_EACH(job, &course->record->jobs)
        if (!late && (*job)->round == course->round && !is_done_with(course, *job, now))
            late = *job;
    if (late && now < course->since + time_allowed(course->scenario, course->stage))
        return NULL;
    course->stage++;
    course->since = now;
    return late;
}

enum pilot_move pilot_course_move(const struct pilot_course *course, const struct pilot_job *job,
                                  duration_ms now)
{
    const struct pilot_entry *entry = job->entry;

    if (job->round != course->round || job->removed)
        return PILOT_LEAVE;
    if (!job->uid) {
        bool due = entry->returns
                       ? course->stage == PILOT_RETURNING && now >= course->since + entry->after
                       : course->stage == PILOT_FILLING;
        return due ? PILOT_CREATE : PILOT_LEAVE;
    }
    if (job->started_at && entry->lasts != TIME_NEVER)
        return now >= job->started_at + entry->lasts ? PILOT_REMOVE : PILOT_LEAVE;
    return entry->returns && course->stage == PILOT_RECOVERING &&
                   !(entry->figure && job->started_at)
               ? PILOT_REMOVE
               : PILOT_LEAVE;
}

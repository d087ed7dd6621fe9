/* What a pilot has created, and all that it has seen of that. It does no I/O and reads no clock.
 *
 * Each observer takes any object of its kind, and passes over those that are not the pilot's. What
 * was seen stays after the object is gone. */
#pragma once

#include "pilot/scenario.h"
#include "receipt/receipt.h"

#define PILOT_JOB_PREFIX "pilot-"

struct pilot_pod {
    const char *name, *uid;
    const char *node;
    LIST(const char *) devices; /* empty if no agent named them */
    instant_ms from, until;     /* when its containers ran; `until` is unset while they do */
    bool ended, gone;
    bool has_figure;
    double figure;
};

struct pilot_job {
    const struct pilot_entry *entry;
    int64_t round; /* from 1 */
    const char *name;
    const char *uid; /* NULL until it is created */
    bool attempted;  /* it may exist, even with no `uid` */
    bool removed;    /* by the pilot */
    bool finished, failed, vanished;

    /* From its Workload. */
    bool had_workload;
    const char *hold, *why; /* the reason for a hold; reclaimd's or Kueue's words */
    bool turned_away;       /* by Kueue, for want of quota */

    struct start_receipt start; /* zeroes until it has one */
    LIST(struct reclaim_receipt) recalls;
    LIST(struct pilot_pod) pods;

    /* By the monotonic clock, for whoever runs the pilot. */
    duration_ms started_at, changed_at, removed_at;
    const char *state, *shown; /* its description now, and when it was last shown */
    const char *refusal;       /* its description when it was last refused, if it was */
};

/* All zeroes is an empty one. Everything lives in its arena. */
struct pilot_record {
    struct arena arena;
    const char *id;
    LIST(struct pilot_job *) jobs;
    LIST(struct pilot_pod) early_pods; /* pods whose agents were seen before they were */
};

void pilot_record_clear(struct pilot_record *record);

/* Adds the jobs of a round, yet to be created. They are named pilot-ID-NAME-rROUND[-COPY]. */
void pilot_record_add_round(struct pilot_record *record, const struct pilot_scenario *scenario,
                            int64_t round);

struct pilot_job *pilot_record_find(const struct pilot_record *record,
                                    const char *uid); /* or NULL */

/* A watch's event. `deleted` objects are as they last were. */
struct pilot_event {
    const json_t *object;
    bool deleted;
    instant_ms now;
};

typedef void pilot_observer(struct pilot_record *record, const struct pilot_event *event);
pilot_observer pilot_observe_job, pilot_observe_pod, pilot_observe_agent, pilot_observe_start,
    pilot_observe_recall;

/* Whether it was created, and has finished or been deleted since. */
bool pilot_job_is_over(const struct pilot_job *job);

/* Whether it is at a step that usually passes in a moment. */
bool pilot_job_is_in_passing(const struct pilot_job *job);

/* A few words on where it stands, in `arena`. */
const char *pilot_job_describe(const struct pilot_job *job, struct arena *arena);

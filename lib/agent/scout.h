/* Notices each new checkpoint in a folder. It blocks, so it runs in a worker.
 *
 * "New" owes nothing to any clock: a file is new if no file of that size and modification time was
 * there when the scout began. So a checkpoint that is only renamed stays old. A new one counts
 * only if it is also the one that a restart would resume from.
 *
 * A checkpoint with no manifest cannot say that it is finished. It is taken to be once it has
 * stayed the same for AGENT_SCOUT_SETTLE and the job has none of it open for writing. */
#pragma once

#include "checkpoint/checkpoint.h"

#include <sys/types.h>

#define AGENT_SCOUT_SETTLE SECOND_MS

/* Times are time_monotonic()'s. Set the first six fields, and zero the rest. */
struct agent_scout {
    const char *folder;
    const char *pattern; /* or NULL */
    const struct checkpoint
        *offered;         /* to the job at its start, or NULL; gives each report its course */
    pid_t agent;          /* whose descendants are the job */
    bool under_notice;    /* if so, it checks content, and reports Invalid as well as Valid */
    duration_ms deadline; /* of the notice; may be moved */

    struct agent_sighting *sightings;
    bool settling; /* the last look found one that is valid if it stays as it is */
    struct checkpoint reported;
    duration_ms reported_at;
};

/* Takes everything in the listing as old. */
void agent_scout_begin(struct agent_scout *scout, const struct checkpoint_listing *listing);

/* True if there is something to report, which is then in `reported`. */
bool agent_scout_look(struct agent_scout *scout, duration_ms now);

/* The same when the job has said that it saved, at `path` unless that is NULL, or has exited with
 * 0. It waits for nothing to settle. True if the latest save since the scout began is valid, even
 * if it was reported before. Its proof may still be NONE. */
bool agent_scout_take_word(struct agent_scout *scout, const char *path, duration_ms now);

void agent_scout_clear(struct agent_scout *scout);

/* Notices each new checkpoint in a folder. It blocks, so it runs in a worker.
 *
 * "New" owes nothing to any clock: a file is new if no file of that size and modification time was
 * there when the detector began. So a checkpoint that is only renamed stays old. A new one counts
 * only if it is also the one that a restart would resume from, so for a lower step the detector
 * notes a rollback.
 *
 * One with no manifest is reported once it has stayed the same for AGENT_DETECTOR_SETTLE and the
 * job has none of it open for writing. That is no proof; if one follows, it is reported again. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/renames.h"

#include <sys/types.h>

#define AGENT_DETECTOR_SETTLE SECOND_MS

/* Times are time_monotonic()'s. Set the first six fields, and zero the rest. */
struct agent_detector {
    const char *folder;
    const char *pattern; /* or NULL */
    const struct checkpoint
        *offered;         /* to the job at its start, or NULL; gives each report its trend */
    pid_t agent;          /* whose descendants are the job */
    bool under_notice;    /* if so, it checks content, and reports Invalid as well as Valid */
    duration_ms deadline; /* of the notice; may be moved */

    struct agent_seen_file *seen_files;
    bool settling; /* the last look found one that is valid if it stays as it is */
    struct checkpoint_renames *renames;
    uint64_t rejected_news; /* the new files of the last look, if no checkpoint was among them */
    bool has_unfinished;    /* the last look passed a new one that is not valid */
    bool trusting;          /* the job has said that it is done writing */
    enum checkpoint_trend trend;
    bool repeated;         /* the job has saved the offered step again */
    duration_ms sought_at; /* when it last looked for a late proof */
    struct checkpoint reported;
    duration_ms reported_at;
};

/* Takes everything in the listing as old. */
void agent_detector_begin(struct agent_detector *detector,
                          const struct checkpoint_listing *listing);

/* True if there is something to report, which is then in `reported`. */
bool agent_detector_look(struct agent_detector *detector, duration_ms now);

/* The same when the job has said that it saved, at `path` unless that is NULL, or has exited with
 * 0. It waits for nothing to settle. True if the latest save since the detector began is valid,
 * even if it was reported before. Its proof may still be NONE. */
bool agent_detector_take_word(struct agent_detector *detector, const char *path, duration_ms now);

void agent_detector_clear(struct agent_detector *detector);

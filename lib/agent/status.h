/* What the agent tells reclaimd, and its spelling as a ReclaimAgent's status. */
#pragma once

#include "agent/notice.h"
#include "agent/read_watch.h"
#include "checkpoint/checkpoint.h"

struct agent_report {
    struct checkpoint checkpoint; /* Missing if there is nothing to report */
    instant_ms verified_at;
};

/* Whether it says that this very checkpoint is valid. */
bool agent_report_is_of(const struct agent_report *report, const struct checkpoint *checkpoint);

/* What has been seen since the job's latest start. */
struct agent_resumption {
    bool has_word;
    int64_t said_step; /* or CHECKPOINT_NO_STEP */
    enum agent_reading reading;
    enum checkpoint_trend trend;
};

/* Why an agent whose job is over waits to be dismissed. */
enum agent_exit { AGENT_EXIT_NONE, AGENT_EXIT_STOPPED, AGENT_EXIT_UNFINISHED };

#define AGENT_SNAPSHOT_FORMAT "snapshot"

enum agent_snapshot_outcome {
    AGENT_SNAPSHOT_NOT_TAKEN = 1,
    AGENT_SNAPSHOT_TAKEN,
    AGENT_SNAPSHOT_RESTORED,
    AGENT_SNAPSHOT_NOT_RESTORED,
};

struct agent_snapshot_report {
    const char *public_key; /* borrowed; NULL unless it is under `save: snapshot` */
    enum agent_snapshot_outcome outcome;
    char notice[AGENT_NOTICE_ID_BYTES]; /* that the snapshot was to answer */
    struct error reason;
};

/* All zeroes says nothing. */
struct agent_status {
    instant_ms started_at;
    json_t *devices;                /* owned; see agent/devices.h */
    struct checkpoint resumed_from; /* counts only if Valid */
    struct agent_resumption resumption;
    enum agent_exit exit;
    struct agent_snapshot_report snapshot;
    struct agent_report latest; /* whenever it was written */
    struct agent_report answer; /* newer than the notice in force */
    struct error excuse;        /* why no answer is to be expected, or empty */
};

/* Whether the job's latest start was the restore of a snapshot. */
bool agent_status_is_restored(const struct agent_status *status);

/* A new merge patch that makes any status into this one, so it has a null for each absent field.
 * Only the answer, or failing that the excuse, carries `notice_id`. */
json_t *agent_status_patch(const struct agent_status *status, const char *notice_id);

/* Runs CRIU, and stands between it and the image as its "image streamer", so that nothing reaches a
 * disk in the clear. Each call blocks. */
#pragma once

#include "agent/snapshot/image.h"

#include <sys/types.h>

/* Names a folder that has CRIU with its loader and libraries, or else a program. */
#define SNAPSHOT_CRIU_VARIABLE "RECLAIM_CRIU"
#define SNAPSHOT_CRIU_FOLDER "criu" /* beside the folder that the agent's program is in */

/* The variable's path, else that folder, else `criu` on the PATH. For the caller to free. */
char *snapshot_criu_find(struct error *error);

/* Whether this process could run it at all. The error gives the remedy. */
bool snapshot_criu_check(struct error *error);

/* What outlasts the process that runs it. */
struct snapshot_criu_traces {
    pid_t pid;             /* while it runs */
    duration_ms stalled;   /* for so long it has made no progress */
    duration_ms killed_at; /* by time_monotonic(), if that was while it may have held the job */
};

/* Once it has nobody to wait for, or its time is up, one that has stalled for so long has hung. */
#define SNAPSHOT_CRIU_STALL (2 * SECOND_MS)

struct snapshot_criu_run {
    struct snapshot_image *image;
    const char *work_folder; /* is made, on the node, and removed again */
    const int *outputs;      /* the write ends of the job's two pipes */
    duration_ms patience;    /* with a CRIU that makes no progress */
    struct snapshot_criu_traces *traces;
};

/* Leaves the tree stopped if it succeeds, and running if it fails. Should the caller die, CRIU
 * fails too, and another process must call snapshot_criu_release. */
bool snapshot_criu_dump(const struct snapshot_criu_run *run, pid_t root, struct error *error);

/* Returns when the CRIU of a dump that was given up has let the tree go, or been killed. */
void snapshot_criu_release(struct snapshot_criu_traces *traces);

/* Leaves the tree stopped, as a child of the nearest subreaper. After a failure the caller must
 * kill whatever descends from it. */
bool snapshot_criu_restore(const struct snapshot_criu_run *run, struct error *error);

/* Removes what a run that was cut off has left. */
void snapshot_criu_tidy(const char *work_folder);

/* The name in a request of CRIU's, which is a protocol buffer, for the caller to free; or NULL. */
char *snapshot_criu_parse_request(const unsigned char *message, size_t size);

/* What its log says went wrong. */
void snapshot_criu_explain(char *log, struct error *error);

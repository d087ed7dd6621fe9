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

struct snapshot_criu_run {
    struct snapshot_image *image;
    const char *work_folder; /* is made, on the node, and removed again */
    const int *outputs;      /* the write ends of the job's two pipes */
    pid_t *running;          /* has CRIU's pid while that runs */
};

/* Leaves the tree stopped if it succeeds, and running if it fails. Should the caller die, CRIU
 * fails and lets the tree go: to kill CRIU itself would leave its code in the job. */
bool snapshot_criu_dump(const struct snapshot_criu_run *run, pid_t root, struct error *error);

/* Leaves the tree stopped, as a child of the nearest subreaper. It gives up on a CRIU that asks for
 * nothing for `patience`. After a failure the caller must kill whatever descends from it. */
bool snapshot_criu_restore(const struct snapshot_criu_run *run, duration_ms patience,
                           struct error *error);

/* Removes what a run that was cut off has left. */
void snapshot_criu_tidy(const char *work_folder);

/* The name in a request of CRIU's, which is a protocol buffer, for the caller to free; or NULL. */
char *snapshot_criu_parse_request(const unsigned char *message, size_t size);

/* What its log says went wrong. */
void snapshot_criu_explain(char *log, struct error *error);

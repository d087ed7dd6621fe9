/* The job's processes, as far as a snapshot is concerned with them. */
#pragma once

#include "agent/process.h"
#include "base/error.h"

/* A descriptor or a mapping. */
struct snapshot_holding {
    char *path; /* as /proc gives it */
    int fd;     /* -1 for a mapping */
    unsigned long address, length;
};
typedef LIST(struct snapshot_holding) snapshot_holdings;

snapshot_holdings snapshot_tree_holdings(pid_t pid);
void snapshot_holdings_clear(snapshot_holdings *holdings);

bool snapshot_tree_lives(pid_t pid);

/* About how much CRIU would write for them. */
int64_t snapshot_tree_bytes(pid_t root);

/* Whether they have used the CPU since the last call with `used_ns`, which begins as 0. */
bool snapshot_tree_has_worked(pid_t root, int64_t *used_ns);

/* False for what is known not to come back: another user's process, an io_uring, or a connection
 * that is in use. A connection that has long been silent is given back closed. */
bool snapshot_tree_check(pid_t root, struct error *error);

void snapshot_tree_signal(pid_t root, int signal);

/* Kills and reaps all that descends from this process, which must be a subreaper. */
void snapshot_tree_kill_descendants(void);

/* Removes the names that CRIU gave to files which the tree holds under a deleted one. */
void snapshot_tree_drop_links(pid_t root);

/* A restore needs the job's pids to be free. So this uses up the low ones, which the next pod's
 * agent and CRIU will take. */
void snapshot_tree_raise_pids(void);

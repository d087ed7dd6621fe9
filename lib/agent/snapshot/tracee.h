/* Small repairs to the job's processes, through ptrace. Each leaves a process as it found it,
 * running or stopped. */
#pragma once

#include "base/list.h"
#include "base/time.h"

#include <sys/types.h>

struct snapshot_syscall {
    long number;
    unsigned long arguments[2];
};
typedef LIST(struct snapshot_syscall) snapshot_syscalls;

/* Has a running process make these calls, whatever it was doing, and then go on with that. One that
 * has ended is no failure. The caller must not die meanwhile. */
bool snapshot_tracee_call(pid_t pid, const snapshot_syscalls *calls, struct error *error);

/* In a process that has just been restored and is still stopped, moves each deadline on the
 * monotonic clock that a thread is about to wait for again. */
void snapshot_tracee_move_deadlines(pid_t pid, duration_ms by);

/* The job's process, and the duties of PID 1 towards it. */
#pragma once

#include "agent/process.h"
#include "base/time.h"

#include <signal.h>

#define AGENT_CANNOT_RUN 126
#define AGENT_NOT_FOUND 127
#define AGENT_KILLED_BY(signal) (128 + (signal))

struct agent_job {
    pid_t pid;            /* 0 unless it runs */
    duration_ms started;  /* by time_monotonic() */
    agent_pids survivors; /* commands that were told to stop, and may outlive their shell */
    int code;             /* of `pid`, while they do */

    /* As the agent inherited them, and as the job will. */
    sigset_t mask;
    struct sigaction on_child, on_pipe;
};

/* Call it before anything else touches signals. Makes this process the parent of orphans, and
 * returns a descriptor from which to read its signals, or -1. */
int agent_job_init(struct agent_job *job, struct error *error);

/* The next signal to act on, or 0. */
int agent_job_next_signal(int fd, const struct agent_job *job);

struct agent_job_files {
    const char *notice;
    const char *word;           /* or NULL */
    const char *resume_from;    /* NULL leaves its variable alone, and "" unsets it */
    const char *hook;           /* or NULL */
    const char *checkpoint_dir; /* for the hook */
    const int *outputs;         /* two pipes, for a job that may be snapshotted; else NULL */
};

/* Exports the files. A command that cannot be run exits as it would in a shell. */
bool agent_job_start(struct agent_job *job, char *const *command,
                     const struct agent_job_files *files, struct error *error);

bool agent_job_runs(const struct agent_job *job);

/* Passes on a signal that stops the job. SIGTERM also reaches the commands of a shell that it would
 * merely kill, and the job then runs until those that handle it have ended. */
void agent_job_stop(struct agent_job *job, int signal);

/* As a shell gives it, from waitpid()'s status. */
int agent_job_exit_code(int status);

/* Reaps every child that has ended. True, with its exit code, if that ends the job. */
bool agent_job_reap(struct agent_job *job, int *code);

void agent_job_clear(struct agent_job *job);

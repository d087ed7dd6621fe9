/* What `reclaim-agent run` was asked to do. */
#pragma once

#include "base/process.h"
#include "base/save_mode.h"
#include "base/time.h"

/* The strings are borrowed. */
struct agent_settings {
    char *const *command;       /* NULL in a sidecar */
    const char *verify_command; /* NULL to read the folder */
    const char *resume_file;    /* where a sidecar names the checkpoint to resume from, or NULL */
    const char *checkpoint_dir; /* NULL if the job keeps none */
    const char *checkpoint_pattern;  /* of the names that are checkpoints, or NULL */
    const char *word_file;           /* NULL for the default, which in a sidecar is none */
    const char *notice_file;         /* NULL for the default */
    const char *service_account_dir; /* NULL for where the kubelet mounts it */
    int rehearsal;                   /* the socket of `try`, in place of the API server; else 0 */
    int signal;                      /* 0 for none */
    enum process_target target;
    enum save_mode save;        /* any but SAVE_BY_JOB comes with a command and a checkpoint_dir */
    duration_ms poll_interval;  /* between looks for a new checkpoint, outside notice */
    duration_ms resume_timeout; /* until a start that still waits is reported */
    duration_ms verify_timeout; /* for one run of the verify command */
};

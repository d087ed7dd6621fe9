/* The running agent. Its files call one way: agent.c takes signals and words, notice_flow.c follows
 * a notice, job_flow.c starts the job and judges its end, and shutdown.c ends the agent. */
#pragma once

#include "agent/api_sync.h"
#include "agent/checkpoint_loop.h"
#include "agent/exit_state.h"
#include "agent/signaller.h"
#include "agent/status.h"
#include "agent/worker.h"

#include <event2/event.h>

/* How long the warning waits for a volume, at each of its two steps. */
#define VOLUME_PATIENCE (2 * SECOND_MS)
/* A job that fails within this time may have failed to load its checkpoint. */
#define LOADING_TIME (10 * MINUTE_MS)

enum phase {
    PHASE_VERIFYING, /* looking for the checkpoint to resume from */
    PHASE_READY,     /* the job starts once the notice file is right */
    PHASE_RUNNING,
    PHASE_LAST_LOOK, /* the job is over, and may have saved as it ended */
    PHASE_PARKED,    /* the job exited under notice, and is not finished */
    PHASE_STAYING,   /* until reclaimd has acted on the last status */
    PHASE_FLUSHING,
};

struct agent_checkpoint_loop {
    struct agent_worker *worker;
    bool owes_last_look;
};

struct agent {
    const struct agent_settings *settings;
    struct event_base *loop;
    struct agent_api_sync *api;
    struct agent_status status;
    struct agent_worker *device_scan; /* NULL once the status has its final devices */
    bool report_is_held;              /* for the device scan */

    enum phase phase;
    struct agent_job job;
    struct agent_checkpoint_loop routine_loop;
    duration_ms verifying_since;
    struct checkpoint resume_from;
    bool has_saved;                /* since its latest start */
    int failed_starts;             /* on a checkpoint with no proof */
    const char *failed_checkpoint; /* for the next routine loop to pass over, or NULL */
    bool reading_is_mixed;         /* with that of a notice's checkpoint loop */
    struct agent_exit_state exit_state;

    int stop_signal; /* that asked the agent to stop, or 0 */
    int exit_code;
    duration_ms exited;
    bool exit_is_proof;
    struct event *look_timer, *exit_timer;
    duration_ms leaving_since;
    bool is_dismissed;

    struct agent_notice notice;
    duration_ms notice_arrived;
    struct agent_checkpoint_loop notice_loop;
    duration_ms loop_heard;
    bool answered_in_time; /* with proof, and before the agent was told to stop */
    struct event *watchdog;
    bool awaits_listing; /* which must see the folder before the job is told */
    struct agent_signaller *signaller;

    char *notice_file;
    bool file_is_stale; /* the notice file, or a sidecar's resume file */
    struct agent_worker *publisher;

    char *hook;           /* its folder under `save: auto`, or NULL */
    bool hook_has_spoken; /* since the job's latest start */

    struct agent_snapshots *snapshots; /* under `save: snapshot`, or NULL */

    char *word_file; /* NULL if there is none */
    int word_pipe;   /* its descriptor, or -1 */
};

static inline bool under_notice(const struct agent *agent)
{
    return agent->notice.id[0];
}

static inline bool is_leaving(const struct agent *agent)
{
    return agent->phase >= PHASE_STAYING;
}

static inline bool is_sidecar(const struct agent *agent)
{
    return !agent->settings->command;
}

static inline bool keeps_checkpoints(const struct agent *agent)
{
    return agent->settings->checkpoint_dir || agent->settings->verify_command;
}

/* state.c */

void agent_tell_api(struct agent *agent);

/* Why the job will not save, for the log and for the receipt of its recall. NULL takes it back. */
void agent_excuse(struct agent *agent, const char *reason);

/* Call it when a save is wanted, or the job is over. */
void agent_miss_hook(struct agent *agent);

void agent_offer(struct agent *agent, const struct checkpoint *found);

/* Its news is a struct agent_news, and its context the agent. */
struct agent_worker *agent_start_worker(struct agent *agent, void (*work)(void *, int),
                                        void (*on_news)(void *, const void *),
                                        duration_ms patience);

void agent_end_loop(struct agent_checkpoint_loop *loop);

/* Does nothing if the checkpoint loop has ended. `path` may be NULL. */
void agent_ask_loop(const struct agent *agent, struct agent_checkpoint_loop *loop,
                    enum agent_request_kind kind, const char *path);

/* The verdict on a checkpoint loop that has been silent for so long. */
struct agent_report agent_stuck(const struct agent *agent, duration_ms silence);

/* When the notice ends, by time_monotonic(). */
duration_ms agent_notice_deadline(const struct agent *agent);

/* device_scan.c */
void agent_scan_devices(struct agent *agent);

/* shutdown.c */

/* Exits with `code` once the status is written, and reclaimd has acted on it if it must. */
void agent_leave(struct agent *agent, int code, bool job_is_unfinished);
void agent_leave_at_once(struct agent *agent);
void agent_on_exit_timer(evutil_socket_t fd, short what, void *context);

/* job_flow.c */

void agent_prepare_start(struct agent *agent);
void agent_advance(struct agent *agent);

/* Takes a last look, and then leaves, waits or starts the job again. */
void agent_on_job_exit(struct agent *agent, int code);
void agent_on_look_timer(evutil_socket_t fd, short what, void *context);

/* Call it on each of a checkpoint loop's news. */
void agent_note_look(struct agent *agent, struct agent_checkpoint_loop *loop,
                     const struct agent_news *news);

/* notice_flow.c */

agent_api_sync_spec agent_on_spec;
void agent_on_watchdog(evutil_socket_t fd, short what, void *context);

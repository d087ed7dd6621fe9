/* The job, from the search for its checkpoint to what its exit means. */
#include "agent/hook.h"
#include "agent/snapshot_flow.h"
#include "base/file.h"
#include "base/log.h"
#include "http/timer.h"

#include <string.h>

/* How long the job's end waits for a last look: longer if more than a status depends on it. */
#define LAST_LOOK_PATIENCE (2 * SECOND_MS)
#define WARNED_LAST_LOOK_PATIENCE (5 * SECOND_MS)
#define TRIES_PER_CHECKPOINT 2 /* a passing fault must not cost the job a good one */

/* Starting. */

static void run_routine_loop(void *context, int channel)
{
    const struct agent *agent = context;

    agent_checkpoint_loop_routine(agent->settings, agent->failed_checkpoint, channel);
}

static void take_first_finding(struct agent *agent, const struct checkpoint *found)
{
    agent->status.latest = (struct agent_report){*found, time_now()};
    if (found->verdict == CHECKPOINT_INVALID)
        log_warn("no valid checkpoint to resume from", "reason", found->reason.text);
    if (found->verdict == CHECKPOINT_VALID) {
        log_info("resuming", "path", found->path, "reason",
                 found->reason.text[0] ? found->reason.text : NULL);
        agent->resume_from = *found;
    }
    agent->phase = PHASE_READY;
    agent->file_is_stale |= agent->settings->resume_file != NULL;
}

/* Without its checkpoint the job would begin again, and overwrite or prune what it had saved. */
static void miss_first_finding(struct agent *agent)
{
    if (agent_worker_has_ended(agent->routine_loop.worker)) {
        log_error("the worker that looks for the checkpoint has died; not starting without it");
        agent_leave(agent, AGENT_CANNOT_RUN, false);
        return;
    }
    agent->status.latest = agent_stuck(agent, time_monotonic() - agent->verifying_since);
    log_warn("the job waits for its checkpoint", "reason",
             agent->status.latest.checkpoint.reason.text);
    agent_tell_api(agent);
}

static void take_finding(struct agent *agent, const struct checkpoint *found)
{
    if (found->verdict != CHECKPOINT_VALID)
        return;
    /* The hook knows the step that was loaded, and a second training counts its steps anew. */
    if (!agent->hook_has_spoken)
        agent->status.resumption.trend = found->trend;
    agent->has_saved = true;
    if (agent_report_is_of(&agent->status.latest, found))
        return;
    agent->status.latest = (struct agent_report){*found, time_now()};
    agent_offer(agent, found);
    /* While a notice is in force its own checkpoint loop says what is newer than it. */
    if (!under_notice(agent))
        agent_exit_state_save(&agent->exit_state, time_monotonic());
}

static void on_routine_news(void *context, const void *sent)
{
    const struct agent_news *news = sent;
    struct agent *agent = context;

    if (news && (!agent->reading_is_mixed || news->reading <= AGENT_READING_NONE))
        agent->status.resumption.reading = news->reading;
    if (agent->phase == PHASE_VERIFYING && news) {
        take_first_finding(agent, &news->found);
    } else if (agent->phase == PHASE_VERIFYING) {
        miss_first_finding(agent);
    } else if (news) {
        take_finding(agent, &news->found);
        agent_tell_api(agent);
    } else {
        log_warn("the worker that looks for new checkpoints has died");
        agent_end_loop(&agent->routine_loop);
    }
    agent_note_look(agent, &agent->routine_loop, news);
    agent_advance(agent);
}

void agent_prepare_start(struct agent *agent)
{
    agent->resume_from = agent->status.resumed_from = (struct checkpoint){0};
    agent->status.started_at = TIME_UNSET;
    agent->status.resumption = (struct agent_resumption){0};
    agent->status.excuse = (struct error){0};
    agent->reading_is_mixed = under_notice(agent);
    agent->exit_is_proof = agent->has_saved = false;
    agent->exit_state = (struct agent_exit_state){0};
    agent->phase = PHASE_READY;
    if (!keeps_checkpoints(agent))
        return;
    agent->phase = PHASE_VERIFYING;
    agent->verifying_since = time_monotonic();
    agent_end_loop(&agent->routine_loop);
    agent->routine_loop.worker = agent_start_worker(agent, run_routine_loop, on_routine_news,
                                                    agent->settings->resume_timeout);
}

/* Each start has its own, since the journal counts the start's trainings. */
static void renew_hook(struct agent *agent)
{
    struct error error;

    agent_hook_remove(agent->hook);
    agent->hook = agent_hook_write(agent_api_sync_pod_uid(agent->api), &error);
    agent->hook_has_spoken = false;
    if (!agent->hook) {
        error_wrap(&error, "save: auto needs a writable /dev/shm or /tmp for its hook");
        agent_excuse(agent, error.text);
    }
}

static void start_job(struct agent *agent)
{
    if (agent->settings->save == SAVE_BY_HOOK)
        renew_hook(agent);

    struct agent_job_files files = {agent->notice_file,
                                    agent->word_file,
                                    keeps_checkpoints(agent) ? agent->resume_from.path : NULL,
                                    agent->hook,
                                    agent->settings->checkpoint_dir,
                                    agent_snapshots_prepare_job(agent)};
    struct error error;

    if (!is_sidecar(agent) &&
        !agent_job_start(&agent->job, agent->settings->command, &files, &error)) {
        log_error("cannot run the command", "error", error.text);
        agent_leave(agent, AGENT_CANNOT_RUN, false);
        return;
    }
    agent->phase = PHASE_RUNNING;
    /* A sidecar that named no checkpoint to the job knows nothing of its start. */
    if (!is_sidecar(agent) || agent->settings->resume_file) {
        agent->status.started_at = time_now();
        agent->status.resumed_from = agent->resume_from;
    }
    agent_tell_api(agent);
}

/* Telling the job. */

static bool is_told(const struct agent *agent)
{
    return under_notice(agent) && !agent_snapshots_hide_notice(agent);
}

static void publish(void *context, int channel UNUSED)
{
    const struct agent *agent = context;
    const char *resume_file = agent->settings->resume_file, *path = agent->resume_from.path;
    struct agent_notice notice = is_told(agent) ? agent->notice : (struct agent_notice){0};
    struct error error;

    if (!agent_notice_publish(&notice, agent->notice_file, &error))
        log_error("cannot update the notice file; set RECLAIM_NOTICE_FILE to a writable path",
                  "error", error.text);
    if (resume_file && agent->phase != PHASE_VERIFYING &&
        !file_replace(resume_file, path, strlen(path), 0644, &error))
        log_error("cannot update the resume file; set RECLAIM_RESUME_FILE to a writable path",
                  "error", error.text);
}

static void on_published(void *context, const void *news UNUSED)
{
    struct agent *agent = context;

    agent_worker_free(TAKE(agent->publisher));
    agent_advance(agent);
}

static void note_told(struct agent *agent)
{
    bool may_be_running = is_sidecar(agent) && agent->phase < PHASE_RUNNING;

    if (!is_told(agent) || (agent->phase != PHASE_RUNNING && !may_be_running))
        return;
    agent_exit_state_tell(&agent->exit_state, time_monotonic());
    agent->exit_state.saved |= !keeps_checkpoints(agent); /* there is no telling */
}

/* Takes the next step that nothing holds up. The order is what makes an answer trustworthy: the
 * checkpoint loop sees the folder, then the file is written, and only then is the job started or
 * signalled.
 */
void agent_advance(struct agent *agent)
{
    agent_snapshots_advance(agent);
    if (agent->awaits_listing || agent->publisher)
        return;
    if (agent->file_is_stale) {
        agent->file_is_stale = false;
        agent->publisher = agent_start_worker(agent, publish, on_published, VOLUME_PATIENCE);
    } else if (agent->phase == PHASE_READY && !agent_snapshots_delay_start(agent)) {
        start_job(agent);
        if (agent_snapshots_hide_notice(agent))
            agent_advance(agent);
    }
    note_told(agent);
    if (agent->phase == PHASE_RUNNING && is_told(agent) && agent->settings->signal &&
        !agent->publisher && !agent->signaller && !agent->stop_signal)
        agent->signaller =
            agent_signaller_start(agent->loop, agent->settings, &agent->job, &agent->exit_state);
}

/* The job's end. */

static bool awaits_last_look(const struct agent *agent)
{
    return agent->routine_loop.owes_last_look || agent->notice_loop.owes_last_look;
}

/* A first save that was cut between two files looks like that of a job which saves no more, and
 * only the job can tell them apart. Codes from 126 up are a shell's or a signal's. */
static bool may_have_failed_to_load(const struct agent *agent)
{
    const struct agent_status *status = &agent->status;

    return agent->exit_code > 0 && agent->exit_code < AGENT_CANNOT_RUN && !agent->stop_signal &&
           agent->exited - agent->job.started < LOADING_TIME && !status->resumed_from.proof &&
           !status->resumption.has_word && !agent->has_saved &&
           status->resumed_from.verdict == CHECKPOINT_VALID;
}

void agent_on_job_exit(struct agent *agent, int code)
{
    code = agent_snapshots_note_exit(agent, code);
    if (agent->phase == PHASE_VERIFYING)
        agent_end_loop(&agent->routine_loop);
    agent_signaller_free(TAKE(agent->signaller));
    if (code == 0)
        agent_miss_hook(agent);
    agent->phase = PHASE_LAST_LOOK;
    agent->exit_code = code;
    agent->exited = time_monotonic();
    /* A sidecar is not told the code, and the job may have crashed in mid-save. */
    agent->exit_is_proof =
        code == 0 && !is_sidecar(agent) && !agent_exit_is_declared_final(&agent->exit_state);
    if (agent_api_sync_pod_uid(agent->api) || may_have_failed_to_load(agent)) {
        agent_ask_loop(agent, &agent->routine_loop, AGENT_REQUEST_LAST_LOOK, NULL);
        agent_ask_loop(agent, &agent->notice_loop, AGENT_REQUEST_LAST_LOOK, NULL);
    }
    http_timer_set(agent->look_timer, !awaits_last_look(agent) ? 0
                                      : agent->exit_state.told ? WARNED_LAST_LOOK_PATIENCE
                                                               : LAST_LOOK_PATIENCE);
}

void agent_note_look(struct agent *agent, struct agent_checkpoint_loop *loop,
                     const struct agent_news *news)
{
    if (news && news->is_last_look)
        loop->owes_last_look = false;
    if (agent->phase == PHASE_LAST_LOOK && !awaits_last_look(agent))
        http_timer_set(agent->look_timer, 0);
}

static void start_after_failure(struct agent *agent)
{
    AUTO_FREE char *path = mem_strdup(agent->status.resumed_from.path);
    bool gives_up = ++agent->failed_starts == TRIES_PER_CHECKPOINT;

    log_warn(gives_up ? "the job failed again; starting it without that checkpoint"
                      : "the job failed at once on a checkpoint with no proof; trying once more",
             "path", path);
    agent->failed_checkpoint = gives_up ? path : NULL;
    agent_prepare_start(agent);
    agent->failed_checkpoint = NULL;
    agent_advance(agent);
}

/* Under notice it would only be evicted again. */
static void start_after_snapshot(struct agent *agent)
{
    if (under_notice(agent)) {
        agent->phase = PHASE_PARKED;
        return;
    }
    agent_prepare_start(agent);
    agent_advance(agent);
}

void agent_on_look_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    int code = agent->exit_code;

    agent->exit_state.saved |= awaits_last_look(agent);
    if (agent_snapshots_broke_job(agent)) {
        start_after_snapshot(agent);
    } else if (!agent_exit_may_be_answer(&agent->exit_state, code, agent->exited)) {
        if (agent->failed_starts < TRIES_PER_CHECKPOINT && may_have_failed_to_load(agent))
            start_after_failure(agent);
        else
            agent_leave(agent, code, false);
    } else if (is_sidecar(agent)) {
        agent_leave(agent, 0, true);
    } else if (agent->stop_signal) {
        /* Kubernetes would take 0 to mean that the job is complete. */
        agent_leave(agent, code ?: AGENT_KILLED_BY(agent->stop_signal), false);
    } else if (under_notice(agent)) {
        log_info("the job exited under notice; waiting for eviction or withdrawal");
        agent->phase = PHASE_PARKED;
    } else {
        log_info("the job may have exited in answer to a withdrawn notice; starting it again");
        agent_prepare_start(agent);
        agent_advance(agent);
    }
}

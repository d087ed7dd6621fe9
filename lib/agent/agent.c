#include "agent/agent.h"

#include "agent/hook.h"
#include "agent/snapshot_flow.h"
#include "base/log.h"

#include <unistd.h>

static void hear(void *context, const struct agent_word *word)
{
    struct agent *agent = context;

    agent->exit_state.last_word = word->kind;
    if (word->kind == AGENT_WORD_SAVED) {
        agent_exit_state_save(&agent->exit_state, time_monotonic());
        agent_ask_loop(agent, &agent->notice_loop, AGENT_REQUEST_TAKE_WORD, word->text);
    } else if (word->kind == AGENT_WORD_UNSAVED) {
        agent_excuse(agent, word->text ?: "the job said so");
    } else if (word->kind == AGENT_WORD_HOOKED) {
        agent->hook_has_spoken = true;
        agent_excuse(agent, NULL);
    } else if (word->kind == AGENT_WORD_RESUMED && !agent->status.resumption.has_word) {
        agent->status.resumption.has_word = true;
        agent->status.resumption.said_step = word->step;
        agent_tell_api(agent);
    }
}

static void on_words(evutil_socket_t fd, short what UNUSED, void *context)
{
    agent_word_pipe_read(fd, hear, context);
}

/* The kubelet stops a sidecar once the job has exited, whether or not the pod is being deleted. */
static void stop(struct agent *agent, int signal)
{
    agent->stop_signal = signal;
    agent_ask_loop(agent, &agent->notice_loop, AGENT_REQUEST_LOOK, NULL);
    if (agent_job_runs(&agent->job)) {
        agent_signaller_free(TAKE(agent->signaller));
        agent_exit_state_signal(&agent->exit_state);
        if (!agent_snapshots_stop_job(agent))
            agent_job_stop(&agent->job, signal);
    } else if (is_leaving(agent) && signal != SIGTERM) {
        agent_leave_at_once(agent);
    } else if (is_leaving(agent) || agent->phase == PHASE_LAST_LOOK) {
        return;
    } else if (is_sidecar(agent)) {
        agent_on_job_exit(agent, 0);
    } else {
        agent_leave(agent, AGENT_KILLED_BY(signal), false);
    }
}

static void on_signals(evutil_socket_t fd, short what UNUSED, void *context)
{
    struct agent *agent = context;
    int signal, code;

    while ((signal = agent_job_next_signal(fd, &agent->job))) {
        agent_word_pipe_read(agent->word_pipe, hear,
                             agent); /* the last may come just before the exit */
        if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT) {
            stop(agent, signal);
        } else if (signal != SIGCHLD) {
            if (agent->job.pid)
                kill(agent->job.pid, signal);
        } else if (agent_job_reap(&agent->job, &code)) {
            agent_word_pipe_read(agent->word_pipe, hear, agent);
            agent_on_job_exit(agent, code);
        }
    }
}

static void open_word_pipe(struct agent *agent)
{
    const char *given = agent->settings->word_file;
    struct error error;

    if (!given && is_sidecar(agent))
        return;

    AUTO_FREE char *path = given
                               ? mem_strdup(given)
                               : agent_default_path("word", agent_api_sync_pod_uid(agent->api), "");
    agent->word_pipe = agent_word_pipe_open(path, &error);
    if (agent->word_pipe >= 0)
        agent->word_file = TAKE(path);
    else
        log_warn("cannot hear the job's word; set RECLAIM_WORD_FILE to a writable local path",
                 "error", error.text);
}

static void agent_clear(struct agent *agent)
{
    agent_signaller_free(agent->signaller);
    agent_worker_free(agent->publisher);
    agent_end_loop(&agent->notice_loop);
    agent_end_loop(&agent->routine_loop);
    agent_worker_free(agent->device_scan);
    agent_snapshots_free(agent->snapshots);
    json_decref(agent->status.devices);
    agent_api_sync_free(agent->api);
    agent_job_clear(&agent->job);
    agent_hook_remove(agent->hook);
    if (agent->loop) {
        event_free(agent->watchdog);
        event_free(agent->look_timer);
        event_free(agent->exit_timer);
        event_base_free(agent->loop);
    }
    if (agent->word_file && !agent->settings->word_file)
        unlink(agent->word_file);
    mem_close_at(&agent->word_pipe);
    free(agent->word_file);
    free(agent->notice_file);
}

static void stop_reading(struct event *event)
{
    if (event)
        event_free(event);
}

DEFINE_CLEANUP(struct event *, stop_reading)

static struct event *start_reading(struct agent *agent, int fd, event_callback_fn on_readable)
{
    struct event *event =
        mem_check(event_new(agent->loop, fd, EV_READ | EV_PERSIST, on_readable, agent));

    event_add(event, NULL);
    return event;
}

int agent_run(const struct agent_settings *settings)
{
    /* An earlier container of this pod may have left a notice file. */
    CLEANUP(agent_clear)
    struct agent agent = {.settings = settings, .file_is_stale = true, .word_pipe = -1};
    struct error error;
    AUTO_CLOSE int signal_fd = agent_job_init(&agent.job, &error);

    if (signal_fd < 0) {
        log_error("cannot run the command", "error", error.text);
        return AGENT_CANNOT_RUN;
    }
    agent.loop = mem_check(event_base_new());
    agent.watchdog = mem_check(evtimer_new(agent.loop, agent_on_watchdog, &agent));
    agent.look_timer = mem_check(evtimer_new(agent.loop, agent_on_look_timer, &agent));
    agent.exit_timer = mem_check(evtimer_new(agent.loop, agent_on_exit_timer, &agent));
    /* The devices that a sidecar sees, if any, are not the job's. */
    if (settings->command)
        agent_scan_devices(&agent);
    agent.api =
        settings->rehearsal
            ? agent_api_sync_new_local(agent.loop, settings->rehearsal, agent_on_spec, &agent)
            : agent_api_sync_new(agent.loop, settings->service_account_dir, agent_on_spec, &agent);
    agent.notice_file =
        settings->notice_file
            ? mem_strdup(settings->notice_file)
            : agent_default_path("notice", agent_api_sync_pod_uid(agent.api), ".json");
    open_word_pipe(&agent);
    if (!agent_snapshots_start(&agent, agent_advance, &error)) {
        log_error("cannot run the command", "error", error.text);
        return AGENT_CANNOT_RUN;
    }

    CLEANUP(stop_reading_at) struct event *signals = start_reading(&agent, signal_fd, on_signals);
    CLEANUP(stop_reading_at)
    struct event *words =
        agent.word_pipe < 0 ? NULL : start_reading(&agent, agent.word_pipe, on_words);
    agent_prepare_start(&agent);
    agent_advance(&agent);
    event_base_dispatch(agent.loop);
    /* Under notice the job may yet be evicted, with other pods of it unfinished, and run again. */
    if (agent.hook && !agent.exit_code && !agent.stop_signal && !under_notice(&agent))
        agent_hook_delete_saves(agent.hook, settings->checkpoint_dir);
    return agent.exit_code;
}

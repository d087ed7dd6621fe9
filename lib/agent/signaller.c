#include "agent/signaller.h"

#include "agent/process.h"
#include "base/log.h"
#include "http/timer.h"

#define START_UP (30 * SECOND_MS)
#define LOOK_EVERY 200

struct agent_signaller {
    const struct agent_settings *settings;
    const struct agent_job *job;
    struct agent_exit_state *exit_state;
    struct event *timer;
    bool has_sent, has_warned;
    /* Once it has sent, the targets of that moment that had no handler. A process that the job
     * starts in order to save is thus never a target. */
    agent_pids waiting;
};

static bool is_waiting(const struct agent_signaller *signaller, pid_t pid)
{
    for (size_t i = 0; i < signaller->waiting.count; i++)
        if (signaller->waiting.items[i] == pid)
            return true;
    return !signaller->has_sent;
}

/* A shell with a trap on EXIT may have one for the signal too, so it is the last resort. */
static agent_pids list_targets(const struct agent_signaller *signaller, bool handled_only)
{
    pid_t child = signaller->job->pid;
    int signal = signaller->settings->signal;

    if (signaller->settings->target == PROCESS_TARGET_LEAVES)
        return agent_process_leaves(child, signal);

    struct agent_shelled found = agent_process_past_shells(child, signal);
    if (!handled_only && found.shells.count && agent_process_handles(child, signal))
        LIST_ADD(&found.commands, child);
    free(found.shells.items);
    return found.commands;
}

static bool may_send(const struct agent_signaller *signaller, pid_t pid, bool handled_only)
{
    const struct agent_settings *settings = signaller->settings;

    if (handled_only)
        return agent_process_handles(pid, settings->signal);
    return (settings->target == PROCESS_TARGET_CHILD && pid == signaller->job->pid) ||
           agent_process_awaits(pid, settings->signal);
}

static void send_round(struct agent_signaller *signaller, bool handled_only)
{
    AUTO_LIST agent_pids targets = list_targets(signaller, handled_only);
    int signal = signaller->settings->signal;
    agent_pids waiting = {0};
    bool sent = false;

    LIST_EACH(pid, &targets) {
        if (!is_waiting(signaller, *pid))
            continue;
        if (!may_send(signaller, *pid, handled_only))
            LIST_ADD(&waiting, *pid);
        else
            sent |= kill(*pid, signal) == 0;
    }
    free(signaller->waiting.items);
    signaller->waiting = waiting;
    if (sent && !signaller->has_sent)
        agent_exit_state_signal(signaller->exit_state);
    signaller->has_sent |= sent;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent_signaller *signaller = context;

    send_round(signaller, true);
    if (!signaller->has_sent && time_monotonic() - signaller->job->started >= START_UP) {
        if (!signaller->has_warned)
            log_warn("the job shows no handler for the signal");
        signaller->has_warned = true;
        send_round(signaller, false);
    }
    if (signaller->waiting.count || !signaller->has_sent)
        http_timer_set(signaller->timer, LOOK_EVERY);
}

struct agent_signaller *agent_signaller_start(struct event_base *loop,
                                              const struct agent_settings *settings,
                                              const struct agent_job *job,
                                              struct agent_exit_state *exit_state)
{
    struct agent_signaller *signaller = mem_alloc(1, sizeof(*signaller));

    signaller->settings = settings;
    signaller->job = job;
    signaller->exit_state = exit_state;
    signaller->timer = mem_check(evtimer_new(loop, on_timer, signaller));
    http_timer_set(signaller->timer, 0);
    return signaller;
}

void agent_signaller_free(struct agent_signaller *signaller)
{
    if (!signaller)
        return;
    event_free(signaller->timer);
    free(signaller->waiting.items);
    free(signaller);
}

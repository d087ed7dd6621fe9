#include "agent/rehearsal.h"

#include "agent/agent.h"
#include "agent/api_sync.h"
#include "agent/job.h"
#include "base/compare.h"
#include "base/envelope.h"
#include "base/log.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOTICE_ID "try"

struct stage {
    const struct agent_settings *settings;
    struct agent_rehearsed *seen;
    sigset_t mask; /* as it was */
    int signals;
    struct envelope_key snapshot_key;

    /* Of the agent that runs. */
    pid_t agent; /* 0 once it has exited */
    int channel;
    json_t *spec, *status;
    duration_ms noticed_at; /* by time_monotonic(); 0 before the notice */
    bool is_stopped;
};

static void stage_clear(struct stage *stage)
{
    mem_close_at(&stage->signals);
    mem_close_at(&stage->channel);
    json_decref(stage->spec);
    json_decref(stage->status);
    sigprocmask(SIG_SETMASK, &stage->mask, NULL);
}

/* Takes `value`. */
static void set_spec(struct stage *stage, const char *key, json_t *value)
{
    json_auto_t *object = json_pack("{s:O}", "spec", stage->spec);

    json_object_set_new(stage->spec, key, value);
    agent_api_sync_send(stage->channel, object);
}

/* As in a pod, the job has no terminal and nothing to read. */
__attribute__((noreturn)) static void become_agent(const struct stage *stage, int channel)
{
    struct agent_settings settings = *stage->settings;

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    close(stage->channel);
    close(stage->signals);
    sigprocmask(SIG_SETMASK, &stage->mask, NULL);
    settings.rehearsal = channel;
    _exit(agent_run(&settings));
}

static bool start_agent(struct stage *stage, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");

    AUTO_CLOSE int agents_end = ends[1];
    mem_close_at(&stage->channel);
    stage->channel = ends[0];
    json_object_clear(stage->spec);
    json_decref(TAKE(stage->status));
    stage->noticed_at = 0;
    fflush(NULL);
    stage->agent = fork();
    if (stage->agent == 0)
        become_agent(stage, agents_end);
    if (stage->agent < 0)
        return error_errno(error, "cannot start a process");
    set_spec(stage, "dismissed", json_false());
    return true;
}

static void take_answer(struct stage *stage, json_t *report)
{
    struct agent_rehearsed *seen = stage->seen;

    if (!text_equal(jsonx_string(report, "notice"), NOTICE_ID) || json_equal(report, seen->answer))
        return;
    if (!jsonx_string(report, "digest") ||
        !json_equal(jsonx_at(report, "digest"), jsonx_at(seen->answer, "digest"))) {
        seen->answered_after = time_monotonic() - stage->noticed_at;
        seen->was_in_grace = stage->is_stopped;
    }
    json_decref(seen->answer);
    seen->answer = json_incref(report);
}

/* The machine's files outlast the rehearsal's eviction, so it names no folders. */
static void give_key(struct stage *stage, const char *public_key)
{
    if (!public_key || jsonx_at(stage->spec, "snapshot"))
        return;

    AUTO_FREE char *envelope = envelope_seal(public_key, &stage->snapshot_key);
    AUTO_FREE char *job = mem_printf("try-%d", getpid());
    set_spec(stage, "snapshot",
             json_pack("{s:s,s:s*,s:s,s:s*}", "publicKey", public_key, "key", envelope, "job", job,
                       "restores", stage->seen->was_recalled ? NOTICE_ID : NULL));
}

/* False if none waits. */
static bool take_status(struct stage *stage)
{
    json_t *status = agent_api_sync_receive(stage->channel);

    if (!status)
        return false;
    json_decref(stage->status);
    stage->status = status;
    take_answer(stage, jsonx_at(status, "checkpoint"));
    give_key(stage, jsonx_string(status, "snapshot.publicKey"));
    if (jsonx_string(status, "snapshot.reason"))
        error_set(&stage->seen->snapshot_fault, "%s", jsonx_string(status, "snapshot.reason"));
    if (jsonx_string(status, "exit") && !jsonx_bool(stage->spec, "dismissed", false))
        set_spec(stage, "dismissed", json_true());
    return true;
}

static void take_signals(struct stage *stage)
{
    struct signalfd_siginfo info;
    int status;

    while (read(stage->signals, &info, sizeof(info)) == sizeof(info))
        if (info.ssi_signo != SIGCHLD)
            stage->seen->signal = (int)info.ssi_signo;
    if (waitpid(stage->agent, &status, WNOHANG) > 0) {
        stage->agent = 0;
        stage->seen->code = agent_job_exit_code(status);
    }
}

static bool is_proven(const struct stage *stage)
{
    return jsonx_string(stage->seen->answer, "proof");
}

/* Until `is_over`, which may be NULL, or for so long. False if the agent has exited, or the user
 * has interrupted. */
static bool follow(struct stage *stage, duration_ms length, bool (*is_over)(const struct stage *))
{
    duration_ms until = time_monotonic() + length;
    struct pollfd wanted[] = {{.fd = stage->signals, .events = POLLIN},
                              {.fd = stage->channel, .events = POLLIN}};

    while (stage->agent && !stage->seen->signal) {
        duration_ms left = until - time_monotonic();

        if (left <= 0 || (is_over && is_over(stage)))
            return true;
        poll(wanted, COUNT_OF(wanted), (int)LESSER(left, HOUR_MS));
        take_signals(stage);
        while (take_status(stage))
            continue;
        if (wanted[1].revents & POLLHUP)
            wanted[1].fd = -1;
    }
    return false;
}

/* As at the end of a container. Orphans come to this process, so each round gets the next. */
static void kill_all(struct stage *stage)
{
    do
        agent_process_kill_descendants(getpid());
    while (wait(NULL) > 0);
    stage->agent = 0;
}

static void stop_agent(struct stage *stage, duration_ms grace)
{
    stage->is_stopped = true;
    if (stage->agent) {
        kill(stage->agent, SIGTERM);
        follow(stage, grace, NULL);
    }
    kill_all(stage);
}

static void give_notice(struct stage *stage, duration_ms length)
{
    instant_ms now = time_now();

    stage->noticed_at = time_monotonic();
    set_spec(stage, "notice",
             json_pack("{s:s,s:o,s:o}", "id", NOTICE_ID, "noticeAt", jsonx_instant(now), "evictAt",
                       jsonx_instant(now + length)));
}

/* A second interruption cuts the grace short. */
static void end_run(struct stage *stage, duration_ms grace)
{
    int signal = stage->seen->signal;

    stage->seen->signal = 0;
    stop_agent(stage, grace);
    stage->seen->signal = stage->seen->signal ?: signal;
}

static bool play(struct stage *stage, const struct agent_rehearsal *rehearsal, struct error *error)
{
    struct agent_rehearsed *seen = stage->seen;

    if (!start_agent(stage, error))
        return false;
    if (follow(stage, rehearsal->after, NULL)) {
        give_notice(stage, rehearsal->notice);
        seen->was_recalled = follow(stage, rehearsal->notice, is_proven);
    }
    if (seen->was_recalled)
        log_info("evicting the job");
    end_run(stage, rehearsal->grace);
    if (!seen->was_recalled || seen->signal ||
        !text_equal(jsonx_string(seen->answer, "verdict"), "Valid"))
        return true;

    log_info("starting the job again, to run to its end");
    if (!start_agent(stage, error))
        return false;
    seen->ran_again = true;
    follow(stage, TIME_NEVER, NULL);
    end_run(stage, rehearsal->grace);
    seen->resumption = json_incref(jsonx_at(stage->status, "resumption"));
    return true;
}

bool agent_rehearse(const struct agent_settings *settings, const struct agent_rehearsal *rehearsal,
                    struct agent_rehearsed *seen, struct error *error)
{
    static const int taken[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    CLEANUP(stage_clear)
    struct stage stage = {settings, seen, .snapshot_key = envelope_random_key(), .channel = -1,
                          .spec = json_object()};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&signals, taken[i]);
    sigprocmask(SIG_BLOCK, &signals, &stage.mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    stage.signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return stage.signals < 0 ? error_errno(error, "cannot receive signals")
                             : play(&stage, rehearsal, error);
}

void agent_rehearsed_clear(struct agent_rehearsed *seen)
{
    json_decref(seen->answer);
    json_decref(seen->resumption);
}

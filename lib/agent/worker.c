#include "agent/worker.h"

#include "base/compare.h"
#include "base/log.h"
#include "http/timer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHILD_CHANNEL 3

struct agent_worker {
    struct agent_worker_options options;
    pid_t pid;   /* -1 once it has ended */
    int channel; /* or -1 */
    struct event *event;
};

/* It keeps only standard error, so that even a stuck one holds neither the job's output nor a
 * connection open. */
__attribute__((noreturn)) static void run_child(const struct agent_worker_options *options,
                                                int channel)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "reclaim-worker");
    dup2(channel, CHILD_CHANNEL);
    closefrom(CHILD_CHANNEL + 1);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    options->work(options->context, CHILD_CHANNEL);
    _exit(0);
}

static bool spawn(struct agent_worker *worker)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;

    AUTO_CLOSE int childs_end = ends[1];
    worker->channel = ends[0];
    worker->pid = fork();
    if (worker->pid == 0)
        run_child(&worker->options, childs_end);
    return worker->pid > 0;
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct agent_worker *worker = context;
    size_t size = worker->options.news_size;
    AUTO_FREE void *news = mem_alloc(1, size);
    bool received = what & EV_READ && recv(fd, news, size, 0) == (ssize_t)size;

    if (what & EV_READ && !received)
        worker->pid = -1;
    if (worker->pid > 0)
        event_add(worker->event, NULL);
    worker->options.on_news(worker->options.context, received ? news : NULL);
}

struct agent_worker *agent_worker_start(struct event_base *loop,
                                        const struct agent_worker_options *options)
{
    struct agent_worker *worker = mem_alloc(1, sizeof(*worker));

    *worker = (struct agent_worker){.options = *options, .pid = -1, .channel = -1};
    if (spawn(worker)) {
        worker->event = mem_check(event_new(loop, worker->channel, EV_READ, on_event, worker));
        http_timer_set(worker->event, options->patience);
    } else {
        log_error("cannot start a worker process", "error", strerror(errno));
        worker->event = mem_check(evtimer_new(loop, on_event, worker));
        http_timer_set(worker->event, 0);
    }
    return worker;
}

void agent_worker_free(struct agent_worker *worker)
{
    if (!worker)
        return;
    if (worker->pid > 0)
        kill(worker->pid, SIGKILL);
    event_free(worker->event);
    mem_close_at(&worker->channel);
    free(worker);
}

void agent_worker_interrupt(const struct agent_worker *worker)
{
    if (worker->pid > 0)
        kill(worker->pid, SIGTERM);
}

bool agent_worker_has_ended(const struct agent_worker *worker)
{
    return worker->pid < 0;
}

bool agent_worker_order(const struct agent_worker *worker, const void *order, size_t size)
{
    return worker && worker->pid > 0 &&
           send(worker->channel, order, size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void agent_worker_send(int channel, const void *news, size_t size)
{
    send(channel, news, size, MSG_NOSIGNAL);
}

bool agent_worker_pause(int channel, duration_ms pause, int other, void *order, size_t size)
{
    struct pollfd wanted[] = {{.fd = channel, .events = POLLIN}, {.fd = other, .events = POLLIN}};

    poll(wanted, COUNT_OF(wanted), (int)GREATER(LESSER(pause, INT_MAX), 0));
    return !wanted[0].revents || recv(channel, order, size, 0) == (ssize_t)size;
}

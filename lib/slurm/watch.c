#include "slurm/watch.h"

#include "base/log.h"
#include "base/text.h"
#include "http/probes.h"
#include "http/timer.h"
#include "slurm/inputs.h"
#include "slurm/journal.h"
#include "slurm/metrics.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <signal.h>

/* While the ledger cannot be written, samples wait in memory, and so warnings go on. */
#define MOST_UNWRITTEN_BYTES ((size_t)256 << 20)
/* Beyond two intervals. Slurm lists an ended job for five minutes unless it is told otherwise. */
#define STALL_MS MINUTE_MS

struct watch {
    const struct slurm_watch_options *options;
    struct event_base *loop;
    struct event *timer, *signals[2];
    struct evhttp *server;
    struct http_probes probes;
    struct slurm_poll *poll;
    struct slurm_inputs inputs;
    struct slurm_state state;
    struct slurm_journal *journal;
    struct slurm_audit audit;
    struct slurm_health health;
    char *gap; /* why the sample after the last is overdue, or NULL */
    char *poll_error, *ledger_error, *input_error;
};

/* Logs a failure when it begins, changes or ends, and not at each poll. `now` is NULL for none. */
static void report(char **failure, const char *now, const char *failing, const char *mended)
{
    if (text_equal(*failure, now))
        return;
    if (now)
        log_error(failing, "error", now);
    else
        log_info(mended);
    free(*failure);
    *failure = mem_strdup(now);
}

static void flush(struct watch *watch)
{
    struct error error;
    bool is_written = slurm_journal_flush(watch->journal, &error);

    report(&watch->ledger_error, is_written ? NULL : error.text,
           "cannot write the ledger, and keeps its samples in memory",
           "the ledger is written again");
    watch->health.unwritten_bytes = watch->journal->unwritten.size;
}

static void take(struct watch *watch, struct slurm_sample *sample)
{
    duration_ms since = sample->time - watch->audit.sampled_at;
    bool stalled = since > 2 * watch->options->interval + watch->health.poll_time + STALL_MS;
    AUTO_FREE char *gap = TAKE(watch->gap);
    struct error error;

    watch->health.has_refused_input = !slurm_inputs_read(&watch->inputs, &error);
    report(&watch->input_error, watch->health.has_refused_input ? error.text : NULL,
           "an edit is refused, and the last good file stays in force", "the files are good again");
    if (sample->unreadable > watch->health.unreadable)
        log_warn("some of slurmrestd's items cannot be read, and are left out");
    watch->health.unreadable = sample->unreadable;
    watch->audit.policy = watch->inputs.policy;
    slurm_audit_take(&watch->audit, sample, gap ?: stalled ? "the watcher was stalled" : NULL);
    slurm_journal_commit(watch->journal, sample->time);
    flush(watch);
    watch->health.polls++;
    watch->health.poll_time = time_now() - sample->time;
}

static void on_polled(void *context, struct slurm_sample *sample, const char *failure)
{
    struct watch *watch = context;

    report(&watch->poll_error, failure, "cannot sample Slurm", "sampling again");
    if (sample) {
        take(watch, sample);
    } else {
        watch->health.failed_polls++;
        watch->gap = watch->gap ?: mem_strdup(failure);
    }
    if (watch->options->once)
        event_base_loopbreak(watch->loop);
    else
        http_timer_set(watch->timer, watch->options->interval);
}

static void on_timer(evutil_socket_t socket UNUSED, short events UNUSED, void *context)
{
    struct watch *watch = context;

    if (watch->ledger_error)
        flush(watch);
    if (watch->health.unwritten_bytes > MOST_UNWRITTEN_BYTES)
        on_polled(watch, NULL, "too much waits for the ledger to be writable");
    else
        slurm_poll_start(watch->poll);
}

static void on_signal(evutil_socket_t number UNUSED, short events UNUSED, void *context)
{
    event_base_loopbreak(((struct watch *)context)->loop);
}

static bool write_readiness(void *context, struct evbuffer *out)
{
    const struct watch *watch = context;
    const char *why = watch->ledger_error    ? "cannot write the ledger; see the log"
                      : watch->poll_error    ? "cannot sample Slurm; see the log"
                      : !watch->health.polls ? "no sample yet"
                                             : NULL;

    evbuffer_add_printf(out, "%s\n", why ?: "sampling");
    return !why;
}

static void write_metrics(void *context, struct evbuffer *out)
{
    const struct watch *watch = context;

    slurm_metrics_write(out, &watch->audit, &watch->health);
}

static bool set_up(struct watch *watch, struct error *error)
{
    const struct slurm_watch_options *options = watch->options;
    struct slurm_poll_options poll = options->poll;

    if (!slurm_inputs_read(&watch->inputs, error) ||
        !(watch->journal =
              slurm_journal_open(options->ledger, &watch->state, SLURM_SEGMENT_BYTES, error)))
        return false;
    watch->audit = (struct slurm_audit){
        &watch->state, watch->inputs.policy, &watch->inputs.topology,
        .sampled_at = watch->journal->sampled_at, .most_effort = SLURM_USUAL_EFFORT};
    watch->gap = mem_strdup("the watcher was not running");
    watch->probes = (struct http_probes){write_readiness, write_metrics, watch};
    poll.on_done = on_polled;
    poll.context = watch;
    watch->poll = slurm_poll_new(watch->loop, &poll);
    watch->timer = mem_check(evtimer_new(watch->loop, on_timer, watch));
    http_timer_set(watch->timer, 0);
    for (size_t i = 0; i < COUNT_OF(watch->signals); i++) {
        watch->signals[i] =
            mem_check(evsignal_new(watch->loop, i ? SIGINT : SIGTERM, on_signal, watch));
        evsignal_add(watch->signals[i], NULL);
    }
    return !options->host ||
           (watch->server = http_serve_probes(watch->loop, options->host, options->port,
                                              &watch->probes, error));
}

static void tear_down(struct watch *watch)
{
    struct event *events[] = {watch->timer, watch->signals[0], watch->signals[1]};

    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    if (watch->server)
        evhttp_free(watch->server);
    slurm_poll_free(watch->poll);
    slurm_journal_close(watch->journal);
    slurm_state_clear(&watch->state);
    slurm_inputs_clear(&watch->inputs);
    event_base_free(watch->loop);
    free(watch->gap);
    free(watch->poll_error);
    free(watch->ledger_error);
    free(watch->input_error);
}

bool slurm_watch(const struct slurm_watch_options *options, struct error *error)
{
    CLEANUP(tear_down)
    struct watch watch = {
        options,
        mem_check(event_base_new()),
        .inputs = {options->policy_path, options->topology_path},
    };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!set_up(&watch, error))
        return false;
    event_base_dispatch(watch.loop);
    if (watch.ledger_error && !slurm_journal_flush(watch.journal, error))
        return false;
    return !options->once || !watch.poll_error || error_set(error, "%s", watch.poll_error);
}

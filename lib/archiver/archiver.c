/* The passes block, so the probes and metrics have a thread of their own. */
#include "archiver/pass.h"
#include "base/compare.h"
#include "base/log.h"
#include "http/probes.h"
#include "http/prometheus.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <pthread.h>
#include <time.h>

#define RETRY_MS MINUTE_MS
#define PREFIX "reclaimd_archive_"

static bool write_readiness(void *context, struct evbuffer *out)
{
    bool ready = ((struct archiver *)context)->counts.ready;

    evbuffer_add_printf(out, ready ? "ready\n" : "nothing has been stored yet; see the log\n");
    return ready;
}

static void write_metrics(void *context, struct evbuffer *out)
{
    struct archiver *archiver = context;
    struct archiver_counts *counts = &archiver->counts;

    METRIC(out, PREFIX "last_success_timestamp_seconds", (double)counts->last_success / SECOND_MS,
           "End of the last pass in which no step failed; 0 before the first.");
    METRIC(out, PREFIX "interval_seconds", (double)archiver->options->interval / SECOND_MS,
           "Time between passes.");
    METRIC(out, PREFIX "pending_receipts", counts->pending,
           "Finished receipts that the last pass could not store.");
    METRIC(out, PREFIX "edited_receipts", counts->edited,
           "Receipts that were edited after they were archived.");
    METRIC(out, PREFIX "sealed_total", counts->sealed, "Receipts stored.");
    METRIC(out, PREFIX "segments_total", counts->segments, "Segments stored.");
    METRIC(out, PREFIX "pruned_total", counts->pruned,
           "Archived receipts deleted from the cluster.");
    METRIC(out, PREFIX "discarded_total", counts->discarded, "Receipts deleted unarchived.");
    METRIC(out, PREFIX "unmarked_total", counts->unmarked,
           "Marks taken off, since the store did not bear them out.");

    struct metric failures =
        metric_begin(out, PREFIX "failures_total", "Failures, by the step of a pass.");
    for (enum archiver_step step = 0; step < STEPS; step++)
        SAMPLE(failures, counts->failures[step], "step", archiver_step_names[step]);
}

static void *dispatch(void *loop)
{
    event_base_dispatch(loop);
    abort(); /* the listener is never removed, so the loop has broken */
}

static bool serve(const struct archiver_options *options, const struct http_probes *probes,
                  struct error *error)
{
    struct event_base *loop = mem_check(event_base_new());
    pthread_t thread;

    if (!http_serve_probes(loop, options->host, options->port, probes, error)) {
        event_base_free(loop);
        return false;
    }
    errno = pthread_create(&thread, NULL, dispatch, loop);
    return !errno || error_errno(error, "cannot start a thread");
}

static void rest(duration_ms time)
{
    struct timespec left = {time / SECOND_MS, time % SECOND_MS * 1000000};

    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

void archiver_run(const struct archiver_options *options, struct error *error)
{
    CLEANUP(archiver_clear) struct archiver archiver;
    struct http_probes probes = {write_readiness, write_metrics, &archiver};

    archiver_init(&archiver, options);
    if (options->host && !serve(options, &probes, error))
        return;
    log_info(options->store ? "archiving" : "discarding finished receipts unarchived", "version",
             RECLAIMD_VERSION, "store",
             options->store ? archive_store_location(options->store) : NULL);
    for (;;) {
        bool whole = archiver_pass(&archiver);

        rest(whole ? options->interval : LESSER(options->interval, RETRY_MS));
    }
}

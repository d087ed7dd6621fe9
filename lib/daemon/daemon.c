/* The loop, leadership and the probes. */
#include "daemon/daemon.h"

#include "base/log.h"
#include "control/kinds.h"
#include "daemon/metrics.h"
#include "daemon/receipt_count.h"
#include "http/probes.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <signal.h>

#define RELEASE_PATIENCE_MS (3 * SECOND_MS)

struct daemon {
    const struct daemon_options *options;
    struct event_base *loop;
    struct http_probes probes;
    struct evhttp *server;
    struct event *signals[2];
    struct kube_client *client;
    struct kube_lease *lease;
    struct kube_clock clock;
    struct leader *leader; /* NULL on a standby */
    struct control_counts counts;
    struct metrics_memo memo;
    struct receipt_count receipts;
    bool stopping;
};

static const struct kube_client_options client_options = {.program = "reclaimd"};

static bool write_readiness(void *context, struct evbuffer *out)
{
    const struct daemon *daemon = context;
    enum fleet_kind missing =
        daemon->leader ? informers_missing(&daemon->leader->informers) : FLEET_KINDS;

    if (daemon->stopping) {
        evbuffer_add_printf(out, "stopping\n");
    } else if (!kube_lease_was_read(daemon->lease)) {
        evbuffer_add_printf(out, "cannot read the Lease; see the log\n");
    } else if (missing != FLEET_KINDS) {
        evbuffer_add_printf(out, "leading, but not yet following %s; see the log\n",
                            control_kinds[missing].name);
    } else {
        evbuffer_add_printf(out, "%s\n", daemon->leader ? "leading" : "standing by");
        return true;
    }
    return false;
}

static void write_metrics(void *context, struct evbuffer *out)
{
    struct daemon *daemon = context;

    metrics_write(out, daemon->leader, &daemon->counts, &daemon->memo);
    if (daemon->leader)
        receipt_count_write(out, &daemon->receipts, daemon->client);
}

static bool serve(struct daemon *daemon, struct error *error)
{
    daemon->probes = (struct http_probes){write_readiness, write_metrics, daemon};
    daemon->server = http_serve_probes(daemon->loop, daemon->options->host, daemon->options->port,
                                       &daemon->probes, error);
    return daemon->server;
}

static void on_acquired(void *context)
{
    struct daemon *daemon = context;
    struct control_options options = {
        .loop = daemon->loop,
        .client = daemon->client,
        .lease = daemon->lease,
        .counts = &daemon->counts,
        .instance = daemon->options->identity,
    };

    log_info("leading", "identity", daemon->options->identity);
    daemon->leader = leader_new(options, daemon->options, &daemon->clock,
                                kube_lease_vacant_since(daemon->lease));
}

static void end_loop(void *context)
{
    event_base_loopbreak(((struct daemon *)context)->loop);
}

static void on_signal(evutil_socket_t number UNUSED, short what UNUSED, void *context)
{
    struct daemon *daemon = context;

    if (daemon->stopping) {
        end_loop(daemon);
        return;
    }
    log_info("stopping");
    daemon->stopping = true;
    leader_free(TAKE(daemon->leader));
    kube_lease_release(daemon->lease, RELEASE_PATIENCE_MS, end_loop);
}

static void on_library_log(int severity, const char *message)
{
    log_write(severity >= EVENT_LOG_WARN ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "libevent", "error",
              message, NULL);
}

static void stand(struct daemon *daemon)
{
    static const int numbers[COUNT_OF(daemon->signals)] = {SIGTERM, SIGINT};
    const struct daemon_options *options = daemon->options;
    struct kube_lease_options lease = {
        .ns = options->ns,
        .name = "reclaimd",
        .identity = options->identity,
        .client = client_options,
        .clock = &daemon->clock,
        .on_acquired = on_acquired,
        .on_lost = end_loop,
        .context = daemon,
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        daemon->signals[i] = mem_check(evsignal_new(daemon->loop, numbers[i], on_signal, daemon));
        evsignal_add(daemon->signals[i], NULL);
    }
    daemon->client = kube_client_new(daemon->loop, options->config, &client_options);
    daemon->lease = kube_lease_new(daemon->loop, options->config, &lease);
    log_info("standing for election", "version", RECLAIMD_VERSION, "namespace", options->ns,
             "identity", options->identity);
}

static void daemon_clear(struct daemon *daemon)
{
    leader_free(daemon->leader);
    kube_lease_free(daemon->lease);
    kube_client_free(daemon->client);
    control_counts_clear(&daemon->counts);
    free(daemon->memo.text);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        if (daemon->signals[i])
            event_free(daemon->signals[i]);
    if (daemon->server)
        evhttp_free(daemon->server);
    event_base_free(daemon->loop);
}

bool daemon_run(const struct daemon_options *options, struct error *error)
{
    CLEANUP(daemon_clear)
    struct daemon daemon = {.options = options, .loop = mem_check(event_base_new())};

    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(on_library_log);
    if (options->host && !serve(&daemon, error))
        return false;
    stand(&daemon);
    event_base_dispatch(daemon.loop);
    return daemon.stopping || error_set(error, "lost the Lease, so another replica may lead");
}

#include "kube/lease.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "http/timer.h"
#include "kube/backoff.h"
#include "kube/log_throttle.h"

#define DEFAULT_DURATION (15 * SECOND_MS)
#define DEFAULT_RENEW_DEADLINE (10 * SECOND_MS)
#define DEFAULT_RETRY (2 * SECOND_MS)

const struct kube_kind kube_lease_kind = {"coordination.k8s.io/v1", "Lease", "leases", true};

enum role { STANDING, LEADING, RELEASING, RETIRED };

/* All times are monotonic. */
struct kube_lease {
    struct kube_client *client;
    struct kube_lease_options options; /* with the defaults filled in */
    void (*on_released)(void *context);

    enum role role;
    struct event *next_round;
    struct event *deadline; /* to renew by, or to release by */
    struct kube_call *call;
    struct kube_log_throttle throttle;
    duration_ms round_began;
    duration_ms leads_until;
    bool has_written;
    instant_ms vacant_since; /* wall time */

    json_t *record;         /* the Lease as last seen */
    duration_ms changed_at; /* when we saw its spec change */
    bool record_is_current; /* our own last write, so renewing needs no read */
};

static const char *holder_of(const struct kube_lease *lease)
{
    return jsonx_string(lease->record, "spec.holderIdentity") ?: "";
}

static bool is_ours(const struct kube_lease *lease)
{
    return text_equal(holder_of(lease), lease->options.identity);
}

static bool may_take(const struct kube_lease *lease)
{
    int64_t seconds = jsonx_integer(lease->record, "spec.leaseDurationSeconds", 0);

    return !*holder_of(lease) || is_ours(lease) ||
           (time_monotonic() - lease->changed_at) / SECOND_MS >= seconds;
}

static void observe(struct kube_lease *lease, json_t *record)
{
    if (!json_equal(jsonx_at(lease->record, "spec"), jsonx_at(record, "spec")))
        lease->changed_at = time_monotonic();
    json_decref(lease->record);
    lease->record = json_deep_copy(record); /* see jsonx_reuse_memory() */
}

static void hear(struct kube_lease *lease, const struct kube_result *result)
{
    lease->call = NULL;
    if (!lease->options.clock)
        return;
    kube_clock_hear(lease->options.clock, result->date, lease->round_began);
    if (lease->role == STANDING)
        kube_clock_keep(lease->options.clock, true);
}

static void halt(struct kube_lease *lease, enum role role)
{
    lease->role = role;
    lease->record_is_current = false;
    kube_cancel(TAKE(lease->call));
    evtimer_del(lease->next_round);
    evtimer_del(lease->deadline);
}

/* The callback may free the lease, so nothing may follow this. */
static void retire(struct kube_lease *lease)
{
    void (*callback)(void *) =
        lease->role == RELEASING ? lease->on_released : lease->options.on_lost;

    halt(lease, RETIRED);
    if (callback)
        callback(lease->options.context);
}

static void on_deadline(evutil_socket_t fd UNUSED, short what UNUSED, void *lease)
{
    retire(lease);
}

static void wait_for_next_round(struct kube_lease *lease, duration_ms retry_after)
{
    duration_ms retry = lease->options.retry;
    duration_ms period = lease->role == STANDING    ? kube_jitter(retry, retry * 6 / 5)
                         : lease->role == RELEASING ? retry / 10
                                                    : retry;
    duration_ms delay = lease->round_began + period - time_monotonic();

    http_timer_set(lease->next_round, GREATER(delay, LESSER(retry_after, lease->options.duration)));
}

static void stumble(struct kube_lease *lease, const struct kube_result *result)
{
    bool outrun = result->outcome == KUBE_CONFLICT || result->outcome == KUBE_ALREADY_EXISTS;

    if (!outrun && kube_log_throttle_is_new(&lease->throttle, result->error.text))
        log_warn("cannot read or write the Lease; retrying", "namespace", lease->options.ns, "name",
                 lease->options.name, "error", result->error.text);
    lease->record_is_current = false;
    wait_for_next_round(lease, result->retry_after);
}

static void settle(struct kube_lease *lease)
{
    if (kube_log_throttle_end(&lease->throttle))
        log_info("reached the Lease again", "namespace", lease->options.ns, "name",
                 lease->options.name);
    wait_for_next_round(lease, 0);
}

/* Rivals count from when they see our write, which is after the round began; we count from then. */
static void lead(struct kube_lease *lease)
{
    bool acquired = lease->role == STANDING;

    lease->role = LEADING;
    lease->record_is_current = true;
    lease->leads_until = lease->round_began + lease->options.renew_deadline;
    http_timer_set(lease->deadline, lease->leads_until - time_monotonic());
    settle(lease);
    if (acquired && lease->options.on_acquired)
        lease->options.on_acquired(lease->options.context);
}

static bool has_lapsed(const struct kube_lease *lease)
{
    return lease->role == LEADING && !kube_lease_may_write(lease);
}

static void on_written(void *context, const struct kube_result *result)
{
    struct kube_lease *lease = context;

    hear(lease, result);
    if (result->outcome != KUBE_OK) {
        stumble(lease, result);
        return;
    }
    observe(lease, result->body);
    if (lease->role == RELEASING || has_lapsed(lease))
        retire(lease);
    else
        lead(lease);
}

static void send_request(struct kube_lease *lease, enum kube_verb verb, const json_t *body,
                         kube_done *on_done)
{
    struct kube_request request = {
        .verb = verb,
        .kind = &kube_lease_kind,
        .ns = lease->options.ns,
        .name = lease->options.name,
        .body = body,
        .timeout = lease->options.renew_deadline / 2, /* one stall must not cost the Lease */
    };

    lease->call = kube_send(lease->client, &request, on_done, lease);
}

static json_t *next_spec(const struct kube_lease *lease)
{
    struct time_text now = time_format_micro(time_now());
    const char *since = is_ours(lease) ? jsonx_string(lease->record, "spec.acquireTime") : NULL;
    json_int_t transitions = jsonx_integer(lease->record, "spec.leaseTransitions", 0);
    json_int_t seconds = (lease->options.duration + SECOND_MS - 1) / SECOND_MS;
    bool releasing = lease->role == RELEASING;

    if (lease->record && !is_ours(lease) && transitions < INT32_MAX)
        transitions++;
    return json_pack("{s:o, s:I, s:s, s:s, s:I}", "holderIdentity",
                     jsonx_text(releasing ? "" : lease->options.identity), "leaseDurationSeconds",
                     releasing ? 1 : seconds, "acquireTime", since ?: now.text, "renewTime",
                     now.text, "leaseTransitions", transitions);
}

/* An update carries the resourceVersion that we saw, so of two rivals only one succeeds. */
static void write_record(struct kube_lease *lease, enum kube_verb verb)
{
    json_t *metadata = verb == KUBE_UPDATE ? json_incref(jsonx_at(lease->record, "metadata"))
                                           : json_pack("{s:s}", "name", lease->options.name);
    json_auto_t *body =
        json_pack("{s:s, s:s, s:o, s:o}", "apiVersion", kube_lease_kind.api_version, "kind",
                  kube_lease_kind.name, "metadata", metadata, "spec", next_spec(lease));

    if (lease->role == STANDING)
        lease->vacant_since =
            LESSER(jsonx_time(lease->record, "spec.renewTime") ?: TIME_NEVER, time_now());
    lease->has_written = true;
    send_request(lease, verb, body, on_written);
}

/* A deleted Lease is judged by its last record, since its holder may still be at work. */
static void on_read(void *context, const struct kube_result *result)
{
    struct kube_lease *lease = context;
    bool exists = result->outcome == KUBE_OK;

    hear(lease, result);
    if (!exists && result->outcome != KUBE_NOT_FOUND) {
        stumble(lease, result);
        return;
    }
    if (exists)
        observe(lease, result->body);
    if ((lease->role != STANDING && !is_ours(lease)) || (lease->role == RELEASING && !exists))
        retire(lease);
    else if (may_take(lease))
        write_record(lease, exists ? KUBE_UPDATE : KUBE_CREATE);
    else
        settle(lease);
}

static void begin_round(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct kube_lease *lease = context;

    lease->round_began = time_monotonic();
    if (has_lapsed(lease) || (lease->role == RELEASING && !lease->has_written))
        retire(lease);
    else if (lease->record_is_current)
        write_record(lease, KUBE_UPDATE);
    else
        send_request(lease, KUBE_GET, NULL, on_read);
}

struct kube_lease *kube_lease_new(struct event_base *loop, const struct kube_config *config,
                                  const struct kube_lease_options *options)
{
    struct kube_lease *lease = mem_alloc(1, sizeof(*lease));

    *lease = (struct kube_lease){
        .client = kube_client_new(loop, config, &options->client),
        .options = *options,
        .next_round = mem_check(evtimer_new(loop, begin_round, lease)),
        .deadline = mem_check(evtimer_new(loop, on_deadline, lease)),
    };
    lease->options.duration = options->duration ?: DEFAULT_DURATION;
    lease->options.renew_deadline = options->renew_deadline ?: DEFAULT_RENEW_DEADLINE;
    lease->options.retry = options->retry ?: DEFAULT_RETRY;
    http_timer_set(lease->next_round, 0);
    return lease;
}

void kube_lease_free(struct kube_lease *lease)
{
    if (!lease)
        return;
    kube_client_free(lease->client);
    event_free(lease->next_round);
    event_free(lease->deadline);
    json_decref(lease->record);
    free(lease);
}

bool kube_lease_may_write(const struct kube_lease *lease)
{
    return lease->role == LEADING && time_monotonic() < lease->leads_until;
}

bool kube_lease_was_read(const struct kube_lease *lease)
{
    return lease->record != NULL;
}

instant_ms kube_lease_vacant_since(const struct kube_lease *lease)
{
    return lease->vacant_since;
}

void kube_lease_release(struct kube_lease *lease, duration_ms patience,
                        void (*on_released)(void *context))
{
    halt(lease, RELEASING);
    lease->on_released = on_released;
    http_timer_set(lease->next_round, 0);
    http_timer_set(lease->deadline, patience);
}

/* A write is queued, sent, perhaps followed by a read of its object, and finished. */
#include "control/control.h"

#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"
#include "control/encode.h"
#include "control/events.h"
#include "control/stopwatch.h"
#include "control/write_backoff.h"
#include "fleet/decode.h"
#include "http/timer.h"

#include <utlist.h>

/* Each answer leads to a new plan, so a lane needs no more than will keep the connections busy. */
#define MOST_QUEUED 128
#define LEAST_QUEUED 16

#define TIMEOUT_MS (10 * SECOND_MS)
#define REREAD_MS SECOND_MS
#define PRUNE_MS MINUTE_MS

/* Long enough for a webhook, such as Kueue's, to restart. */
#define OUTAGE_PATIENCE_MS (30 * SECOND_MS)

/* Writes that are slow, or many, leave connections free for those that are more urgent. */
static const size_t most_in_flight[PLAN_URGENCIES] = {32, 24, 16, 8};

struct control {
    struct control_options options;
    struct queued_write *writes; /* by key */
    struct queued_write *queued[PLAN_URGENCIES];
    size_t in_flight;
    struct write_backoff *backoffs;
    duration_ms pruned_at;
    struct events *events;
};

static void discard(struct control *control, struct queued_write *item)
{
    if (item->sent)
        control->in_flight--;
    else
        DL_DELETE(control->queued[item->urgency], item);
    HASH_DEL(control->writes, item);
    kube_cancel(item->call);
    if (item->timer)
        event_free(item->timer);
    queued_write_free(item);
}

/* The object that the write is for, as the fleet has it now, or NULL. */
static struct fleet_object *object_of(const struct queued_write *item)
{
    if (item->kind == FLEET_KINDS)
        return NULL;

    struct fleet_object *object =
        fleet_find(item->control->options.fleet, item->kind, item->ns, item->request.name);
    return object && (!item->uid || text_equal(object->uid, item->uid)) ? object : NULL;
}

static bool has_changed(const struct queued_write *item)
{
    const struct fleet_object *object = object_of(item);

    return object ? object->version != item->version : item->uid != NULL;
}

/* An answer may come after the watch has shown its object's deletion, and must not undo that. */
static void observe(const struct queued_write *item, const json_t *body)
{
    if (item->kind != FLEET_KINDS && (!item->uid || object_of(item)))
        fleet_observe(item->control->options.fleet, item->kind, body, time_now());
}

static void observe_written(const struct queued_write *item, const json_t *body)
{
    const struct fleet_object *object = object_of(item);
    bool deleted_since = object && object->missing && item->request.verb != KUBE_CREATE;

    observe(item, body);
    if (deleted_since)
        fleet_remove(item->control->options.fleet, item->kind, item->ns, item->request.name,
                     item->uid);
}

static void note_telling(const struct queued_write *item)
{
    struct fleet_object *object = object_of(item);

    /* Dated by its announcement, so a slow write of one notice does not count for the next. */
    if (item->notice_at && object)
        object->told_at = item->notice_at;
}

/* A notice that is refused twice for one cause counts as given, or its owner would wait for ever.
 * A failure that the borrower cannot have caused must first have had time to pass. */
static void back_off(struct queued_write *item, duration_ms retry_after)
{
    const char *cause = item->trouble.text;
    bool is_new =
        write_backoff_begin(&item->control->backoffs, item->key, item->action, cause, retry_after);

    if (is_new && *cause)
        log_warn("cannot write; will try again", "action", control_action_name(item->action),
                 "kind", item->request.kind->name, "namespace", item->request.ns, "name",
                 item->request.name, "error", cause);
    if (!is_new && item->refused &&
        (!item->may_pass ||
         write_backoff_age(item->control->backoffs, item->key, item->action) >= OUTAGE_PATIENCE_MS))
        note_telling(item);
}

static void send_queued(struct control *control);

static void finish(struct queued_write *item, duration_ms retry_after)
{
    struct control *control = item->control;

    if (has_changed(item) && !item->refused)
        write_backoff_end(&control->backoffs, item->key, item->action);
    else
        back_off(item, retry_after);
    plan_assume(control->options.fleet, item->assumption, false);
    stopwatch_run(fleet_work(control->options.fleet, item->timed_uid));
    *item->lane->dirty = true;
    discard(control, item);
    send_queued(control);
    control->options.on_change(control->options.context);
}

static void read_object(evutil_socket_t fd, short what, void *context);
static void on_written(void *context, const struct kube_result *result);

/* In the same write, so that no recall waits for a namespace to change its mind. */
static void move_receipt(struct queued_write *item)
{
    const struct control_options *options = &item->control->options;

    log_warn("a namespace refuses a receipt; moving it to reclaimd's own", "namespace", item->ns,
             "name", item->request.name, "error", item->trouble.text);
    item->must_move = false;
    item->trouble = (struct error){0};
    queued_write_create_in(item, options->fleet->own_ns);
    item->call = kube_send(options->client, &item->request, on_written, item);
}

static void on_read(void *context, const struct kube_result *result)
{
    struct queued_write *item = context;

    item->call = NULL;
    if (result->outcome == KUBE_RETRYABLE) {
        if (!item->timer)
            item->timer = mem_check(evtimer_new(item->control->options.loop, read_object, item));
        http_timer_set(item->timer, GREATER(REREAD_MS, LESSER(result->retry_after, TIMEOUT_MS)));
        return;
    }
    if (result->outcome == KUBE_OK)
        observe(item, result->body);
    else if (result->outcome == KUBE_NOT_FOUND && item->uid && item->request.verb != KUBE_CREATE)
        fleet_remove(item->control->options.fleet, item->kind, item->ns, item->request.name,
                     item->uid);
    if (item->must_move && !has_changed(item) && kube_lease_may_write(item->control->options.lease))
        move_receipt(item);
    else
        finish(item, 0);
}

static void read_object(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct queued_write *item = context;
    struct kube_request request = {.verb = KUBE_GET,
                                   .kind = item->request.kind,
                                   .ns = item->request.ns,
                                   .name = item->request.name,
                                   .timeout = TIMEOUT_MS};

    item->call = kube_send(item->control->options.client, &request, on_read, item);
}

static bool needs_reading(const struct queued_write *item, enum kube_outcome outcome)
{
    if (item->kind == FLEET_KINDS || outcome == KUBE_OK || outcome == KUBE_RETRYABLE ||
        outcome == KUBE_FORBIDDEN)
        return false;
    return outcome == KUBE_UNKNOWN || !has_changed(item);
}

/* etcd's two ways of saying so both come as a 500. */
static bool is_too_large(const struct error *error)
{
    return strstr(error->text, "too large") || strstr(error->text, "larger than max");
}

/* By its ResourceQuota, a policy or a webhook, or by being gone. A webhook that hangs looks like
 * any other timeout, so those must first have had time to pass. */
static bool namespace_refuses(const struct queued_write *item, const struct kube_result *result)
{
    const struct control *control = item->control;

    if (!fleet_is_receipt(item->kind) ||
        text_equal(item->request.ns, control->options.fleet->own_ns))
        return false;
    if (result->outcome == KUBE_UNKNOWN)
        return strstr(result->error.text, "webhook") ||
               (!result->status && write_backoff_age(control->backoffs, item->key, item->action) >=
                                       OUTAGE_PATIENCE_MS);
    return result->outcome == KUBE_FORBIDDEN || result->outcome == KUBE_INVALID ||
           (result->outcome == KUBE_NOT_FOUND && item->request.verb == KUBE_CREATE);
}

static void on_written(void *context, const struct kube_result *result)
{
    struct queued_write *item = context;
    struct control *control = item->control;

    item->call = NULL;
    control_count(&control->options.counts->writes, control_action_name(item->action),
                  kube_outcome_name(result->outcome));
    log_debug("wrote", "action", control_action_name(item->action), "namespace", item->request.ns,
              "name", item->request.name, "outcome", kube_outcome_name(result->outcome));
    if (result->outcome == KUBE_OK) {
        observe_written(item, result->body);
        note_telling(item);
        if (has_changed(item) || item->kind == FLEET_KINDS)
            events_tell(control->events, item);
    } else {
        item->trouble = result->error;
        item->refused =
            item->notice_at && (result->outcome == KUBE_INVALID ||
                                result->outcome == KUBE_FORBIDDEN || result->status == 500);
        item->may_pass = result->status == 500 && !is_too_large(&result->error);
        item->must_move = namespace_refuses(item, result);
    }

    /* A quota refuses a name that is taken, too. */
    if (item->must_move || needs_reading(item, result->outcome))
        read_object(-1, 0, item);
    else
        finish(item, result->retry_after);
}

static void send_write(struct control *control, struct queued_write *item)
{
    struct fleet_work *timed = fleet_work(control->options.fleet, item->timed_uid);

    if (item->action == PLAN_START_RECEIPT)
        stopwatch_pause(timed);
    else
        stopwatch_stop(timed, &control->options.counts->gate);
    DL_DELETE(control->queued[item->urgency], item);
    item->sent = true;
    control->in_flight++;
    plan_assume(control->options.fleet, item->assumption, true);
    item->request.timeout = TIMEOUT_MS;
    item->call = kube_send(control->options.client, &item->request, on_written, item);
}

static void send_queued(struct control *control)
{
    for (int urgency = 0; urgency < PLAN_URGENCIES; urgency++)
        while (control->queued[urgency] && control->in_flight < most_in_flight[urgency] &&
               kube_lease_may_write(control->options.lease))
            send_write(control, control->queued[urgency]);
}

/* Returns how many they were. */
static size_t drop_unsent(struct control *control, const struct control_lane *lane)
{
    struct queued_write *item, *next;
    size_t count = 0;

    HASH_ITER(hh, control->writes, item, next)
        if (!item->sent && item->lane == lane) {
            discard(control, item);
            count++;
        }
    return count;
}

/* False if it was not queued. If that is because it backs off, lowers `again_in`. */
static bool enqueue(struct control *control, const struct control_lane *lane,
                    const struct plan_write *write, instant_ms now, duration_ms *again_in)
{
    struct queued_write_key key = queued_write_key_of(write);
    struct queued_write *item;

    HASH_FIND_STR(control->writes, key.text, item);
    if (item) {
        /* Only its own lane hears when that one ends. */
        if (item->lane != lane)
            *again_in = LESSER(*again_in, REREAD_MS);
        return false;
    }

    duration_ms left =
        write_backoff_left(control->backoffs, key.text, write->action, write->urgency);
    if (left) {
        *again_in = LESSER(*again_in, left);
        return false;
    }
    item = queued_write_new(control->options.fleet, write, now);
    if (!item)
        return false;
    item->control = control;
    item->lane = lane;
    HASH_ADD_KEYPTR(hh, control->writes, item->key, strlen(item->key), item);
    DL_APPEND(control->queued[item->urgency], item);
    return true;
}

duration_ms control_submit(struct control *control, struct control_lane *lane,
                           const struct plan *plan, instant_ms now)
{
    duration_ms again_in = TIME_NEVER;

    if (time_monotonic() - control->pruned_at > PRUNE_MS) {
        write_backoff_prune(&control->backoffs, false);
        control->pruned_at = time_monotonic();
    }

    /* When the API server is slow, each plan would encode the same writes, only to drop them. */
    size_t dropped = drop_unsent(control, lane), sent = lane->queued - dropped;
    size_t room = dropped ? LESSER(LEAST_QUEUED + 2 * sent, MOST_QUEUED) : MOST_QUEUED;

    lane->queued = 0;
    for (enum plan_urgency urgency = 0; urgency < PLAN_URGENCIES; urgency++)
        LIST_EACH(write, &plan->writes)
            if (write->urgency == urgency && lane->queued < room)
                lane->queued += enqueue(control, lane, write, now, &again_in);
    send_queued(control);
    return again_in;
}

struct control *control_new(const struct control_options *options)
{
    struct control *control = mem_alloc(1, sizeof(*control));

    control->options = *options;
    control->events = events_new(&control->options);
    return control;
}

void control_free(struct control *control)
{
    struct queued_write *item, *next;

    if (!control)
        return;
    HASH_ITER(hh, control->writes, item, next)
        discard(control, item);
    write_backoff_prune(&control->backoffs, true);
    events_free(control->events);
    free(control);
}

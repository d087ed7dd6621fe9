/* An order is queued, sent, perhaps followed by a read of its object, and finished. */
#include "control/control.h"

#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"
#include "control/encode.h"
#include "control/herald.h"
#include "control/rests.h"
#include "control/stopwatch.h"
#include "fleet/decode.h"
#include "http/timer.h"

#include <utlist.h>

/* Each answer leads to a new plan, so a lane needs no more than will keep the connections busy. */
#define MOST_QUEUED 128

#define TIMEOUT_MS (10 * SECOND_MS)
#define REREAD_MS SECOND_MS
#define PRUNE_MS MINUTE_MS

/* Long enough for a webhook, such as Kueue's, to restart. */
#define OUTAGE_PATIENCE_MS (30 * SECOND_MS)

/* Writes that are slow, or many, leave connections free for those that are more urgent. */
static const size_t most_in_flight[PLAN_URGENCIES] = {32, 24, 16, 8};

struct control {
    struct control_options options;
    struct order *orders; /* by key */
    struct order *queued[PLAN_URGENCIES];
    size_t in_flight;
    struct rest *rests;
    duration_ms pruned_at;
    struct herald *herald;
};

static void discard(struct control *control, struct order *order)
{
    if (order->sent)
        control->in_flight--;
    else
        DL_DELETE(control->queued[order->urgency], order);
    HASH_DEL(control->orders, order);
    kube_cancel(order->call);
    if (order->timer)
        event_free(order->timer);
    order_free(order);
}

/* The object that the order is for, as the fleet has it now, or NULL. */
static struct fleet_object *object_of(const struct order *order)
{
    if (order->kind == FLEET_KINDS)
        return NULL;

    struct fleet_object *object =
        fleet_find(order->control->options.fleet, order->kind, order->ns, order->request.name);
    return object && (!order->uid || text_equal(object->uid, order->uid)) ? object : NULL;
}

static bool has_changed(const struct order *order)
{
    const struct fleet_object *object = object_of(order);

    return object ? object->version != order->version : order->uid != NULL;
}

/* An answer may come after the watch has shown its object's deletion, and must not undo that. */
static void observe(const struct order *order, const json_t *body)
{
    if (order->kind != FLEET_KINDS && (!order->uid || object_of(order)))
        fleet_observe(order->control->options.fleet, order->kind, body, time_now());
}

static void observe_written(const struct order *order, const json_t *body)
{
    const struct fleet_object *object = object_of(order);
    bool deleted_since = object && object->missing && order->request.verb != KUBE_CREATE;

    observe(order, body);
    if (deleted_since)
        fleet_remove(order->control->options.fleet, order->kind, order->ns, order->request.name,
                     order->uid);
}

static void note_telling(const struct order *order)
{
    struct fleet_object *object = object_of(order);

    if (order->gives_notice && object)
        object->told_at = time_now();
}

/* A notice that is refused twice for one cause counts as given, or its owner would wait for ever.
 * A failure that the borrower cannot have caused must first have had time to pass. */
static void rest(struct order *order, duration_ms retry_after)
{
    const char *cause = order->trouble.text;
    bool is_new =
        rests_begin(&order->control->rests, order->key, order->action, cause, retry_after);

    if (is_new && *cause)
        log_warn("cannot write; will try again", "action", control_action_name(order->action),
                 "kind", order->request.kind->name, "namespace", order->request.ns, "name",
                 order->request.name, "error", cause);
    if (!is_new && order->refused &&
        (!order->may_pass ||
         rests_age(order->control->rests, order->key, order->action) >= OUTAGE_PATIENCE_MS))
        note_telling(order);
}

static void send_queued(struct control *control);

static void finish(struct order *order, duration_ms retry_after)
{
    struct control *control = order->control;

    if (has_changed(order) && !order->refused)
        rests_end(&control->rests, order->key, order->action);
    else
        rest(order, retry_after);
    plan_assume(control->options.fleet, order->assumption, false);
    stopwatch_run(fleet_work(control->options.fleet, order->timed_uid));
    *order->lane->dirty = true;
    discard(control, order);
    send_queued(control);
    control->options.on_change(control->options.context);
}

static void read_object(evutil_socket_t fd, short what, void *context);
static void on_written(void *context, const struct kube_result *result);

/* In the same order, so that no recall waits for a namespace to change its mind. */
static void move_receipt(struct order *order)
{
    const struct control_options *options = &order->control->options;

    log_warn("a namespace refuses a receipt; moving it to reclaimd's own", "namespace", order->ns,
             "name", order->request.name, "error", order->trouble.text);
    order->must_move = false;
    order->trouble = (struct error){0};
    order_create_in(order, options->fleet->own_ns);
    order->call = kube_send(options->client, &order->request, on_written, order);
}

static void on_read(void *context, const struct kube_result *result)
{
    struct order *order = context;

    order->call = NULL;
    if (result->outcome == KUBE_RETRYABLE) {
        if (!order->timer)
            order->timer = mem_check(evtimer_new(order->control->options.loop, read_object, order));
        http_timer_set(order->timer, GREATER(REREAD_MS, LESSER(result->retry_after, TIMEOUT_MS)));
        return;
    }
    if (result->outcome == KUBE_OK)
        observe(order, result->body);
    else if (result->outcome == KUBE_NOT_FOUND && order->uid && order->request.verb != KUBE_CREATE)
        fleet_remove(order->control->options.fleet, order->kind, order->ns, order->request.name,
                     order->uid);
    if (order->must_move && !has_changed(order) &&
        kube_lease_may_write(order->control->options.lease))
        move_receipt(order);
    else
        finish(order, 0);
}

static void read_object(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct order *order = context;
    struct kube_request request = {.verb = KUBE_GET,
                                   .kind = order->request.kind,
                                   .ns = order->request.ns,
                                   .name = order->request.name,
                                   .timeout = TIMEOUT_MS};

    order->call = kube_send(order->control->options.client, &request, on_read, order);
}

static bool needs_reading(const struct order *order, enum kube_outcome outcome)
{
    if (order->kind == FLEET_KINDS || outcome == KUBE_OK || outcome == KUBE_RETRYABLE ||
        outcome == KUBE_FORBIDDEN)
        return false;
    return outcome == KUBE_UNKNOWN || !has_changed(order);
}

/* etcd's two ways of saying so both come as a 500. */
static bool is_too_large(const struct error *error)
{
    return strstr(error->text, "too large") || strstr(error->text, "larger than max");
}

/* By its ResourceQuota, a policy or a webhook, or by being gone. A webhook that hangs looks like
 * any other timeout, so those must first have had time to pass. */
static bool namespace_refuses(const struct order *order, const struct kube_result *result)
{
    const struct control *control = order->control;

    if (!fleet_is_receipt(order->kind) ||
        text_equal(order->request.ns, control->options.fleet->own_ns))
        return false;
    if (result->outcome == KUBE_UNKNOWN)
        return strstr(result->error.text, "webhook") ||
               (!result->status &&
                rests_age(control->rests, order->key, order->action) >= OUTAGE_PATIENCE_MS);
    return result->outcome == KUBE_FORBIDDEN || result->outcome == KUBE_INVALID ||
           (result->outcome == KUBE_NOT_FOUND && order->request.verb == KUBE_CREATE);
}

static void on_written(void *context, const struct kube_result *result)
{
    struct order *order = context;
    struct control *control = order->control;

    order->call = NULL;
    control_count(&control->options.counts->writes, control_action_name(order->action),
                  kube_outcome_name(result->outcome));
    log_debug("wrote", "action", control_action_name(order->action), "namespace", order->request.ns,
              "name", order->request.name, "outcome", kube_outcome_name(result->outcome));
    if (result->outcome == KUBE_OK) {
        observe_written(order, result->body);
        note_telling(order);
        if (has_changed(order))
            herald_tell(control->herald, order);
    } else {
        order->trouble = result->error;
        order->refused =
            order->gives_notice && (result->outcome == KUBE_INVALID ||
                                    result->outcome == KUBE_FORBIDDEN || result->status == 500);
        order->may_pass = result->status == 500 && !is_too_large(&result->error);
        order->must_move = namespace_refuses(order, result);
    }

    /* A quota refuses a name that is taken, too. */
    if (order->must_move || needs_reading(order, result->outcome))
        read_object(-1, 0, order);
    else
        finish(order, result->retry_after);
}

static void send_order(struct control *control, struct order *order)
{
    struct fleet_work *timed = fleet_work(control->options.fleet, order->timed_uid);

    if (order->action == PLAN_START_RECEIPT)
        stopwatch_pause(timed);
    else
        stopwatch_stop(timed, &control->options.counts->gate);
    DL_DELETE(control->queued[order->urgency], order);
    order->sent = true;
    control->in_flight++;
    plan_assume(control->options.fleet, order->assumption, true);
    order->request.timeout = TIMEOUT_MS;
    order->call = kube_send(control->options.client, &order->request, on_written, order);
}

static void send_queued(struct control *control)
{
    for (int urgency = 0; urgency < PLAN_URGENCIES; urgency++)
        while (control->queued[urgency] && control->in_flight < most_in_flight[urgency] &&
               kube_lease_may_write(control->options.lease))
            send_order(control, control->queued[urgency]);
}

static void drop_unsent(struct control *control, const struct control_lane *lane)
{
    struct order *order, *next;

    HASH_ITER(hh, control->orders, order, next)
        if (!order->sent && order->lane == lane)
            discard(control, order);
}

/* False if it was not queued. If that is because it rests, lowers `again_in`. */
static bool enqueue(struct control *control, const struct control_lane *lane,
                    const struct plan_write *write, instant_ms now, duration_ms *again_in)
{
    struct order_key key = order_key_of(write);
    struct order *order;

    HASH_FIND_STR(control->orders, key.text, order);
    if (order) {
        /* Only its own lane hears when that one ends. */
        if (order->lane != lane)
            *again_in = LESSER(*again_in, REREAD_MS);
        return false;
    }

    duration_ms left = rests_left(control->rests, key.text, write->action, write->urgency);
    if (left) {
        *again_in = LESSER(*again_in, left);
        return false;
    }
    order = order_new(control->options.fleet, write, now);
    if (!order)
        return false;
    order->control = control;
    order->lane = lane;
    HASH_ADD_KEYPTR(hh, control->orders, order->key, strlen(order->key), order);
    DL_APPEND(control->queued[order->urgency], order);
    return true;
}

duration_ms control_submit(struct control *control, const struct control_lane *lane,
                           const struct plan *plan, instant_ms now)
{
    duration_ms again_in = TIME_NEVER;
    size_t queued = 0;

    if (time_monotonic() - control->pruned_at > PRUNE_MS) {
        rests_prune(&control->rests, false);
        control->pruned_at = time_monotonic();
    }
    drop_unsent(control, lane);
    for (enum plan_urgency urgency = 0; urgency < PLAN_URGENCIES; urgency++)
        LIST_EACH(write, &plan->writes)
            if (write->urgency == urgency && queued < MOST_QUEUED)
                queued += enqueue(control, lane, write, now, &again_in);
    send_queued(control);
    return again_in;
}

struct control *control_new(const struct control_options *options)
{
    struct control *control = mem_alloc(1, sizeof(*control));

    control->options = *options;
    control->herald = herald_new(&control->options);
    return control;
}

void control_free(struct control *control)
{
    struct order *order, *next;

    if (!control)
        return;
    HASH_ITER(hh, control->orders, order, next)
        discard(control, order);
    rests_prune(&control->rests, true);
    herald_free(control->herald);
    free(control);
}

/* One namespace at a time: it lists one kind, deals with what it found, and then does the other. */
#include "daemon/sweeper.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/log.h"
#include "control/kinds.h"
#include "http/timer.h"
#include "kube/watch.h"
#include "receipt/home.h"

#define MOST_LISTED 250
#define WORKERS 8
#define PATIENCE_MS (10 * SECOND_MS) /* with a list or a write, so that no namespace stops all */

struct task {
    char *ns;
    duration_ms due_at; /* monotonic */
    struct kube_backoff backoff;
    UT_hash_handle hh;
};

/* Sees to one receipt: its copy, and then its deletion. */
struct worker {
    struct sweeper *sweeper;
    json_t *receipt; /* NULL if it is idle */
    struct kube_call *call;
};

struct sweeper {
    struct control_options options;
    struct event *timer;
    struct task *tasks;
    struct worker workers[WORKERS];

    /* The sweep under way. */
    struct task *task; /* or NULL */
    enum fleet_kind kind;
    struct kube_watch *listing;
    json_t *found;
    bool listed;
    bool left_some, left_many;
    struct error trouble; /* the latest */
};

static bool is_open(const json_t *receipt)
{
    return jsonx_label(receipt, RECEIPT_OPEN_LABEL) && jsonx_string(receipt, "spec.workload.uid");
}

static void wake(struct sweeper *sweeper)
{
    http_timer_set(sweeper->timer, 0);
}

static void send_for(struct worker *worker, struct kube_request request, kube_done *on_done)
{
    request.kind = &control_kinds[worker->sweeper->kind].kube;
    request.name = jsonx_string(worker->receipt, "metadata.name");
    request.timeout = PATIENCE_MS;
    worker->call = kube_send(worker->sweeper->options.client, &request, on_done, worker);
}

static void put_down(struct worker *worker, const struct kube_result *result, bool done)
{
    struct sweeper *sweeper = worker->sweeper;

    worker->call = NULL;
    json_decref(TAKE(worker->receipt));
    if (!done) {
        sweeper->left_some = true;
        sweeper->trouble = result->error;
    }
    if (result->outcome == KUBE_UNKNOWN || result->outcome == KUBE_RETRYABLE)
        json_array_clear(sweeper->found);
    wake(sweeper);
}

static void on_deleted(void *context, const struct kube_result *result)
{
    put_down(context, result, result->outcome == KUBE_OK || result->outcome == KUBE_NOT_FOUND);
}

static void on_copied(void *context, const struct kube_result *result)
{
    struct worker *worker = context;

    if ((result->outcome != KUBE_OK && result->outcome != KUBE_ALREADY_EXISTS) ||
        !kube_lease_may_write(worker->sweeper->options.lease)) {
        put_down(worker, result, false);
        return;
    }
    send_for(worker,
             (struct kube_request){KUBE_DELETE, .ns = worker->sweeper->task->ns,
                                   .uid = jsonx_string(worker->receipt, "metadata.uid"),
                                   .resource_version =
                                       jsonx_string(worker->receipt, "metadata.resourceVersion")},
             on_deleted);
}

static void pick_up(struct worker *worker)
{
    struct sweeper *sweeper = worker->sweeper;
    const char *own_ns = sweeper->options.fleet->own_ns;

    worker->receipt = json_incref(json_array_get(sweeper->found, 0));
    json_array_remove(sweeper->found, 0);
    if (is_open(worker->receipt)) {
        send_for(worker, (struct kube_request){KUBE_GET, .ns = own_ns}, on_copied);
        return;
    }

    json_auto_t *copy = receipt_copy_to(worker->receipt, own_ns);
    send_for(worker, (struct kube_request){KUBE_CREATE, .ns = own_ns, .body = copy}, on_copied);
}

static void on_listed(void *context, json_t *receipt)
{
    struct sweeper *sweeper = context;
    const struct fleet *fleet = sweeper->options.fleet;
    const char *ns = sweeper->task->ns;
    const struct fleet_object *followed =
        fleet_find(fleet, sweeper->kind, ns, jsonx_string(receipt, "metadata.name"));

    if (sweeper->listed || jsonx_at(receipt, "metadata.deletionTimestamp"))
        return;
    if (is_open(receipt) && followed && !followed->moved) {
        sweeper->left_some |= fleet_namespace_is_ending(fleet, ns);
        return;
    }
    json_array_append(sweeper->found, receipt);
    if (json_array_size(sweeper->found) == MOST_LISTED) {
        sweeper->listed = sweeper->left_many = true;
        wake(sweeper);
    }
}

static void on_list_complete(void *context)
{
    struct sweeper *sweeper = context;

    sweeper->listed = true;
    wake(sweeper);
}

static void list(struct sweeper *sweeper, enum fleet_kind kind)
{
    const char *ns = sweeper->task->ns;
    struct kube_watch_options options = {
        .kind = &control_kinds[kind].kube,
        .ns = ns,
        .label_selector =
            fleet_namespace_is_ending(sweeper->options.fleet, ns) ? NULL : RECEIPT_OPEN_LABEL,
        .on_object = on_listed,
        .on_list_complete = on_list_complete,
        .context = sweeper,
        .page_size = MOST_LISTED,
    };

    sweeper->kind = kind;
    sweeper->listed = false;
    sweeper->listing = kube_watch_new(sweeper->options.client, &options);
    http_timer_set(sweeper->timer, PATIENCE_MS);
}

static void drop_task(struct sweeper *sweeper, struct task *task)
{
    HASH_DEL(sweeper->tasks, task);
    free(task->ns);
    free(task);
}

static void end_sweep(struct sweeper *sweeper)
{
    struct task *task = TAKE(sweeper->task);
    bool failed = *sweeper->trouble.text;

    if (failed)
        log_warn("cannot move a namespace's receipts; will try again", "namespace", task->ns,
                 "error", sweeper->trouble.text);
    if (task->due_at != TIME_NEVER)
        return; /* it was asked for again meanwhile */
    if (sweeper->left_many && !failed)
        task->due_at = time_monotonic();
    else if (sweeper->left_some)
        task->due_at = time_monotonic() + kube_backoff_next(&task->backoff, 0);
    else
        drop_task(sweeper, task);
}

static void begin_next_sweep(struct sweeper *sweeper)
{
    struct task *next = sweeper->tasks;

    MAP_EACH(task, sweeper->tasks)
        if (task->due_at < next->due_at)
            next = task;
    if (!next)
        return;
    if (next->due_at > time_monotonic()) {
        http_timer_set(sweeper->timer, GREATER(next->due_at - time_monotonic(), 0));
        return;
    }
    next->due_at = TIME_NEVER;
    sweeper->task = next;
    sweeper->left_some = sweeper->left_many = false;
    sweeper->trouble = (struct error){0};
    list(sweeper, FLEET_START_RECEIPT);
}

/* False once every worker is idle. */
static bool assign(struct sweeper *sweeper)
{
    bool busy = false;

    if (json_array_size(sweeper->found) && !kube_lease_may_write(sweeper->options.lease)) {
        json_array_clear(sweeper->found);
        sweeper->left_some = true;
    }
    for (struct worker *worker = sweeper->workers; worker < sweeper->workers + WORKERS; worker++) {
        if (!worker->receipt && json_array_size(sweeper->found))
            pick_up(worker);
        busy |= worker->receipt != NULL;
    }
    return busy;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct sweeper *sweeper = context;

    if (sweeper->listing) {
        sweeper->left_some |= !sweeper->listed;
        kube_watch_free(TAKE(sweeper->listing));
    }
    if (assign(sweeper))
        return;
    if (sweeper->task && sweeper->kind == FLEET_START_RECEIPT) {
        list(sweeper, FLEET_RECLAIM_RECEIPT);
        return;
    }
    if (sweeper->task)
        end_sweep(sweeper);
    begin_next_sweep(sweeper);
}

void sweeper_take(struct sweeper *sweeper)
{
    struct fleet *fleet = sweeper->options.fleet;

    LIST_EACH(name, &fleet->unswept) {
        struct task *task;

        HASH_FIND_STR(sweeper->tasks, *name, task);
        if (!task) {
            task = mem_alloc(1, sizeof(*task));
            task->ns = mem_strdup(*name);
            HASH_ADD_STR(sweeper->tasks, ns, task);
        }
        task->due_at = time_monotonic();
        free((char *)*name);
    }
    if (fleet->unswept.count && !sweeper->task)
        wake(sweeper);
    fleet->unswept.count = 0;
}

struct sweeper *sweeper_new(const struct control_options *options)
{
    struct sweeper *sweeper = mem_alloc(1, sizeof(*sweeper));

    sweeper->options = *options;
    sweeper->timer = mem_check(evtimer_new(options->loop, on_timer, sweeper));
    sweeper->found = json_array();
    for (size_t i = 0; i < WORKERS; i++)
        sweeper->workers[i].sweeper = sweeper;
    return sweeper;
}

void sweeper_free(struct sweeper *sweeper)
{
    struct task *task, *next;

    if (!sweeper)
        return;
    if (sweeper->listing)
        kube_watch_free(sweeper->listing);
    for (size_t i = 0; i < WORKERS; i++) {
        kube_cancel(sweeper->workers[i].call);
        json_decref(sweeper->workers[i].receipt);
    }
    HASH_ITER(hh, sweeper->tasks, task, next)
        drop_task(sweeper, task);
    json_decref(sweeper->found);
    event_free(sweeper->timer);
    free(sweeper);
}

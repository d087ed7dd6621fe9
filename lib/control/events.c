#include "control/events.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/names.h"
#include "receipt/names.h"

#define MOST_WAITING 4096

struct events {
    const struct control_options *options;
    json_t *waiting;
    struct kube_call *call;
    bool troubled;
};

struct events *events_new(const struct control_options *options)
{
    struct events *events = mem_alloc(1, sizeof(*events));

    events->options = options;
    events->waiting = json_array();
    return events;
}

void events_free(struct events *events)
{
    kube_cancel(events->call);
    json_decref(events->waiting);
    free(events);
}

static void send_next(struct events *events);

static void on_sent(void *context, const struct kube_result *result)
{
    struct events *events = context;

    events->call = NULL;
    control_count(&events->options->counts->writes, "event", kube_outcome_name(result->outcome));
    if (result->outcome != KUBE_OK && !events->troubled)
        log_warn("cannot create an Event; dropping it", "error", result->error.text);
    events->troubled = result->outcome != KUBE_OK;
    send_next(events);
}

static void send_next(struct events *events)
{
    const json_t *event = json_array_get(events->waiting, 0);

    if (events->call || !event || !kube_lease_may_write(events->options->lease))
        return;
    events->call = kube_send(events->options->client,
                             &(struct kube_request){.verb = KUBE_CREATE,
                                                    .kind = &kube_event_kind,
                                                    .ns = jsonx_string(event, "metadata.namespace"),
                                                    .body = event},
                             on_sent, events);
    json_array_remove(events->waiting, 0);
}

static void add_event(struct events *events, const struct queued_write *item,
                      const struct plan_event *event)
{
    if (json_array_size(events->waiting) >= MOST_WAITING) {
        control_count(&events->options->counts->writes, "event", "dropped");
        return;
    }
    json_array_append_new(events->waiting, kube_event_build(&(struct kube_event){
                                               .regarding = item->regarding,
                                               .warning = event->type == PLAN_WARNING,
                                               .reason = event->reason,
                                               .action = "Reclaim",
                                               .note = event->note,
                                               .controller = FLEET_CONTROLLER,
                                               .instance = events->options->instance,
                                               .at = time_now(),
                                           }));
}

static void count_event(struct control_counts *counts, const struct queued_write *item,
                        const char *reason)
{
    const char *cohort = item->lane->cohort ?: "";

    control_count(&counts->transitions, cohort, reason);
    if (text_equal(reason, "Evicted") && item->cause)
        control_count(&counts->evictions, cohort, receipt_name(&receipt_causes, item->cause));
    if (text_equal(reason, "PromiseKept"))
        control_count(&counts->kept, cohort, item->class_name ?: "");
    if (text_equal(reason, "PromiseMissed"))
        control_count(&counts->missed, cohort, item->class_name ?: "");
}

void events_tell(struct events *events, const struct queued_write *item)
{
    LIST_EACH(event, &item->events) {
        log_write(event->type == PLAN_WARNING ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, event->reason,
                  "cohort", item->lane->cohort, "kind", item->regarding.kind, "namespace",
                  item->regarding.ns, "name", item->regarding.name, "note", event->note, NULL);
        count_event(events->options->counts, item, event->reason);
        if (event->type != PLAN_LOG_ONLY)
            add_event(events, item, event);
    }
    send_next(events);
}

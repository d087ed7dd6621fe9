#include "control/status.h"

#include "base/json.h"
#include "base/text.h"
#include "policy/json.h"

/* With this, the status stays well inside the limit on annotations. */
#define MOST_LISTED 32

static json_t *refuse_as_rival(const struct fleet_source *source, const char *rival)
{
    CLEANUP(policy_verdict_clear)
    struct policy_verdict verdict = {.digest = source->verdict.digest};
    AUTO_FREE char *message =
        mem_printf("ConfigMap %s already has the policy for cohort %s; edit that one, or delete it",
                   rival, source->verdict.cohort);

    policy_remarks_add(&verdict.problems, 0, "cohort", message);
    return policy_verdict_to_json(&verdict);
}

json_t *control_in_force(const struct plan_report *report)
{
    if (!report || !*report->digest.text)
        return NULL;

    json_t *problems = json_array(), *exposures = json_array(), *bookings = NULL;

    LIST_EACH(problem, &report->problems)
        if (json_array_size(problems) < MOST_LISTED)
            json_array_append_new(problems, jsonx_text(problem->message));
    LIST_EACH(exposure, &report->exposures)
        if (json_array_size(exposures) < MOST_LISTED)
            json_array_append_new(exposures,
                                  json_pack("{s:s, s:s, s:s}", "flavor", exposure->flavor,
                                            "resource", exposure->resource, "quantity",
                                            quantity_format(exposure->quantity).text));
    LIST_EACH(sentence, &report->impossible_bookings)
        if (json_array_size(bookings) < MOST_LISTED)
            json_array_append_new(bookings = bookings ?: json_array(), jsonx_text(*sentence));
    return json_pack("{s:s, s:s, s:o*, s:o, s:o, s:o*}", "digest", report->digest.text, "mode",
                     policy_mode_name(report->enforcing ? POLICY_ENFORCE : POLICY_OBSERVE),
                     "paused", jsonx_text(report->paused), "obstacles", problems, "exposure",
                     exposures, "impossibleBookings", bookings);
}

json_t *control_status(const struct plan_write *write)
{
    const struct fleet_source *source = (const struct fleet_source *)write->object;
    json_t *status = write->verdict.rival ? refuse_as_rival(source, write->verdict.rival)
                                          : policy_verdict_to_json(&source->verdict);

    if (write->verdict.report)
        json_object_set_new(status, "inForce", control_in_force(write->verdict.report));
    return status;
}

static bool differ_at(const json_t *a, const json_t *b, const char *path)
{
    return jsonx_at(a, path) != jsonx_at(b, path) &&
           !json_equal(jsonx_at(a, path), jsonx_at(b, path));
}

/* The first sentence at `path` that the old status lacks, or NULL. */
static const char *first_new(const json_t *old, const json_t *status, const char *path)
{
    JSON_EACH(sentence, jsonx_at(status, path)) {
        bool known = false;

        JSON_EACH(other, jsonx_at(old, path))
            known |= json_equal(sentence, other);
        if (!known)
            return json_string_value(sentence);
    }
    return NULL;
}

static struct plan_event verdict_event(const json_t *old, const json_t *status,
                                       const struct plan_report *report, struct arena *arena)
{
    const char *message = jsonx_string(status, "message");
    bool is_new = differ_at(old, status, "digest") || differ_at(old, status, "verdict");

    if (is_new && !text_equal(jsonx_string(status, "verdict"), "Accepted"))
        return (struct plan_event){
            "PolicyRefused",
            arena_printf(arena, "%s%s", message,
                         report ? " (the last good policy stays in force)" : ""),
            PLAN_WARNING};
    if (!report)
        return (struct plan_event){0};

    bool kept_observed = report->obstructed && !report->enforcing;
    if (is_new)
        return (struct plan_event){"PolicyAccepted",
                                   kept_observed
                                       ? arena_printf(arena, "%s; it is only observed: %s", message,
                                                      report->problems.items->message)
                                       : arena_strdup(arena, message),
                                   kept_observed ? PLAN_WARNING : PLAN_NORMAL};
    if (!differ_at(old, status, "inForce.mode"))
        return (struct plan_event){0};
    if (kept_observed)
        return (struct plan_event){
            "OnlyObserved", arena_strdup(arena, report->problems.items->message), PLAN_WARNING};
    return (struct plan_event){"Enforced", "the queues are set up, and the policy is enforced",
                               PLAN_NORMAL};
}

static struct plan_event exposure_event(const json_t *old, const struct plan_report *report,
                                        struct arena *arena)
{
    const struct plan_exposure *first = report->exposures.items;
    bool was_exposed = json_array_size(jsonx_at(old, "inForce.exposure"));

    if (report->exposures.count && !was_exposed)
        return (struct plan_event){
            "Exposed",
            arena_printf(arena,
                         "start promises lack %s %s of flavor %s, so it is lent only to work that "
                         "can be back in time for them",
                         quantity_format(first->quantity).text, first->resource, first->flavor),
            PLAN_WARNING};
    if (was_exposed && !report->exposures.count)
        return (struct plan_event){"ExposureEnded", "every start promise can be kept again",
                                   PLAN_NORMAL};
    return (struct plan_event){0};
}

static void add_event(plan_events *events, struct plan_event event, struct arena *arena)
{
    if (event.reason && event.note)
        ARENA_ADD(arena, events, event);
}

void control_status_events(const struct plan_write *write, struct arena *arena, plan_events *events)
{
    const struct fleet_source *source = (const struct fleet_source *)write->object;
    const struct plan_report *report = write->verdict.report;
    json_auto_t *old = json_loads(source->status ?: "", 0, NULL), *status = control_status(write);
    const char *obstacle = first_new(old, status, "inForce.obstacles");
    const char *booking = first_new(old, status, "inForce.impossibleBookings");

    add_event(events, verdict_event(old, status, report, arena), arena);
    if (!report)
        return;
    add_event(events, exposure_event(old, report, arena), arena);
    if (report->enforcing)
        add_event(
            events,
            (struct plan_event){"QueueMisconfigured", arena_strdup(arena, obstacle), PLAN_WARNING},
            arena);
    add_event(events,
              (struct plan_event){"BookingImpossible", arena_strdup(arena, booking), PLAN_WARNING},
              arena);
}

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

    json_t *problems = json_array(), *exposures = json_array();

    LIST_EACH(problem, &report->problems)
        if (json_array_size(problems) < MOST_LISTED)
            json_array_append_new(problems, jsonx_text(problem->message));
    LIST_EACH(exposure, &report->exposures)
        if (json_array_size(exposures) < MOST_LISTED)
            json_array_append_new(exposures,
                                  json_pack("{s:s, s:s, s:s}", "flavor", exposure->flavor,
                                            "resource", exposure->resource, "quantity",
                                            quantity_format(exposure->quantity).text));
    return json_pack("{s:s, s:s, s:o*, s:o, s:o}", "digest", report->digest.text, "mode",
                     policy_mode_name(report->enforcing ? POLICY_ENFORCE : POLICY_OBSERVE),
                     "paused", jsonx_text(report->paused), "obstacles", problems, "exposure",
                     exposures);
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

struct plan_event control_status_event(const struct plan_write *write, struct arena *arena)
{
    const struct fleet_source *source = (const struct fleet_source *)write->object;
    const struct plan_report *report = write->verdict.report;
    json_auto_t *old = json_loads(source->status ?: "", 0, NULL), *status = control_status(write);
    const char *message = jsonx_string(status, "message");
    bool is_new = differ_at(old, status, "digest") || differ_at(old, status, "verdict");
    bool was_exposed = json_array_size(jsonx_at(old, "inForce.exposure"));

    if (is_new && !text_equal(jsonx_string(status, "verdict"), "Accepted"))
        return (struct plan_event){
            "PolicyRefused",
            arena_printf(arena, "%s%s", message,
                         report ? " (the last good policy stays in force)" : ""),
            PLAN_WARNING};
    if (!report)
        return (struct plan_event){0};
    if (is_new)
        return (struct plan_event){"PolicyAccepted",
                                   report->obstructed
                                       ? arena_printf(arena, "%s; it is only observed: %s", message,
                                                      report->problems.items->message)
                                       : arena_strdup(arena, message),
                                   report->obstructed ? PLAN_WARNING : PLAN_NORMAL};
    if (report->obstructed && differ_at(old, status, "inForce.mode"))
        return (struct plan_event){
            "OnlyObserved", arena_strdup(arena, report->problems.items->message), PLAN_WARNING};
    if (differ_at(old, status, "inForce.mode"))
        return (struct plan_event){"Enforced", "the queues are set up, and the policy is enforced",
                                   PLAN_NORMAL};
    if (report->exposures.count && !was_exposed) {
        const struct plan_exposure *first = report->exposures.items;

        return (struct plan_event){
            "Exposed",
            arena_printf(arena, "start promises lack %s %s of flavor %s, so none of it is lent",
                         quantity_format(first->quantity).text, first->resource, first->flavor),
            PLAN_WARNING};
    }
    if (was_exposed && !report->exposures.count)
        return (struct plan_event){"ExposureEnded", "every start promise can be kept again",
                                   PLAN_NORMAL};
    return (struct plan_event){0};
}

#include "cli/cohorts.h"

#include "base/spelling.h"

bool cli_load_cluster(struct cli_session *session, const char *if_forbidden, json_t *notes)
{
    static const enum fleet_kind kinds[] = {
        FLEET_STATE,           FLEET_SOURCE,          FLEET_COHORT,
        FLEET_QUEUE,           FLEET_FLAVOR,          FLEET_TOPOLOGY,
        FLEET_LOCAL_QUEUE,     FLEET_NAMESPACE,       FLEET_NODE,
        FLEET_BUDGET,          FLEET_CHECKS,          FLEET_START_RECEIPT,
        FLEET_RECLAIM_RECEIPT, FLEET_WORKLOAD,        FLEET_POD,
        FLEET_AGENT,           FLEET_KUEUE_CONFIG,    FLEET_DEVICE_CLASS,
        FLEET_DEVICE_SLICE,    FLEET_DEVICE_TEMPLATE, FLEET_DEVICE_CLAIM,
        FLEET_VOLUME_CLAIM,    FLEET_VOLUME,          FLEET_STORAGE_CLASS};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        enum kube_outcome outcome = cli_load(session, kinds[i], NULL);
        bool optional = control_kinds[kinds[i]].optional;
        bool is_of_volumes = kinds[i] >= FLEET_VOLUME_CLAIM && kinds[i] <= FLEET_STORAGE_CLASS;

        if (notes && optional && outcome == KUBE_FORBIDDEN)
            json_array_append_new(notes,
                                  jsonx_text(CLI_SAY(session, "%s may be left out: %s",
                                                     is_of_volumes ? "volumes" : "devices from DRA",
                                                     session->error.text)));
        if (optional && (outcome == KUBE_FORBIDDEN || outcome == KUBE_NOT_FOUND))
            continue;
        if (outcome == KUBE_FORBIDDEN)
            return error_wrap(&session->error, "%s", if_forbidden);
        if (outcome != KUBE_OK)
            return false;
    }
    return true;
}

bool cli_load_cohorts(struct cli_session *session)
{
    return CLI_LOAD(session, FLEET_STATE, FLEET_SOURCE, FLEET_COHORT, FLEET_QUEUE);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct fleet_scope *const *)a)->name, (*(struct fleet_scope *const *)b)->name);
}

static bool is_offered(const struct fleet *fleet, const char *cohort)
{
    FLEET_EACH(source, source, fleet, FLEET_SOURCE)
        if (text_equal(source->verdict.cohort, cohort))
            return true;
    return false;
}

static bool refuse_name(struct cli_session *session, const char *name)
{
    const char *root = fleet_root_of(session->fleet, name);
    LIST(const char *) names = {0};

    if (*root && !text_equal(root, name))
        return error_set(&session->error, "cohort %s is not a root; its root is %s", name, root);
    MAP_EACH(scope, session->fleet->scopes)
        if (*scope->name)
            ARENA_ADD(&session->arena, &names, scope->name);

    const char *meant = spelling_nearest(name, names.items, names.count);
    return error_set(&session->error, "there is no cohort \"%s\"%s", name,
                     meant ? CLI_SAY(session, "; did you mean \"%s\"?", meant) : "");
}

bool cli_select_cohorts(struct cli_session *session, cli_scopes *scopes)
{
    struct fleet *fleet = session->fleet;
    const char *name = session->options.cohort;

    /* A policy that reclaimd has not stored yet has made no scope. */
    FLEET_EACH(source, source, fleet, FLEET_SOURCE)
        fleet_scope(fleet, source->verdict.cohort ?: "");

    *scopes = (cli_scopes){0};
    MAP_EACH(scope, fleet->scopes) {
        bool exists = scope->state || scope->queues.count || scope->cohorts.count ||
                      is_offered(fleet, scope->name);

        if (!name || (exists && text_equal(scope->name, name)))
            ARENA_ADD(&session->arena, scopes, scope);
    }
    LIST_SORT(scopes, compare_names);
    return !name || scopes->count || refuse_name(session, name);
}

const struct fleet_source *cli_source_of(const struct cli_session *session,
                                         const struct fleet_scope *scope)
{
    return scope->state && !scope->state->orphaned_at
               ? fleet_find(session->fleet, FLEET_SOURCE, session->own_ns, scope->state->source)
               : NULL;
}

bool cli_is_orphaned(const struct cli_session *session, const struct fleet_scope *scope)
{
    return scope->state && scope->state->policy && !cli_source_of(session, scope);
}

json_t *cli_in_force(const char *status_annotation)
{
    json_auto_t *status = json_loads(status_annotation ?: "", 0, NULL);

    return json_incref(jsonx_at(status, "inForce"));
}

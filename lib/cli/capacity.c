#include "cli/capacity.h"

#include "base/spelling.h"
#include "cli/cohorts.h"
#include "cli/leader.h"
#include "fleet/kueue_config.h"

/* What the filters could have named. */
struct names {
    cli_words classes, flavors, tenants, resources;
};

static void add_names(struct arena *arena, const struct fleet_scope *scope, struct names *names)
{
    LIST_EACH(class, &scope->state->policy->classes)
        ARENA_ADD(arena, &names->classes, (*class)->name);
    LIST_EACH(resource, &scope->state->policy->resources)
        ARENA_ADD(arena, &names->resources, *resource);
    LIST_EACH(queue, &scope->queues) {
        ARENA_ADD(arena, &names->tenants, (*queue)->object.name);
        LIST_EACH(quota, &(*queue)->quotas)
            ARENA_ADD(arena, &names->flavors, quota->flavor);
    }
}

static bool check_name(struct cli_session *session, const char *what, const char *name,
                       const cli_words *known)
{
    if (!name || text_index(name, known->items, known->count) >= 0)
        return true;

    const char *meant = spelling_nearest(name, known->items, known->count);
    return error_set(&session->error, "there is no %s \"%s\" in %s%s%s", what, name,
                     session->options.cohort ? "cohort " : "a cohort that has a policy",
                     session->options.cohort ?: "",
                     meant ? CLI_SAY(session, "; did you mean \"%s\"?", meant) : "");
}

/* A misspelt filter must not read as "no capacity". */
static bool check_query(struct cli_session *session, const cli_scopes *scopes,
                        const struct supply_query *query)
{
    struct names names = {0};

    LIST_EACH(scope, scopes)
        add_names(&session->arena, *scope, &names);
    LIST_EACH(request, &query->requests)
        if (text_index(request->resource, names.resources.items, names.resources.count) >= 0)
            return error_set(&session->error, "--shape gives the number of %s, not --request",
                             request->resource);
    return check_name(session, "class", query->class_name, &names.classes) &&
           check_name(session, "flavor", query->flavor, &names.flavors) &&
           check_name(session, "ClusterQueue", query->tenant, &names.tenants);
}

static bool covers(const struct fleet_queue *queue, const char *resource)
{
    LIST_EACH(quota, &queue->quotas)
        if (text_equal(quota->resource, resource))
            return true;
    return false;
}

static bool is_ignored(struct cli_session *session, struct fleet_request *request)
{
    const struct fleet_kueue_config *config = fleet_kueue_config(session->fleet);

    return config &&
           (config->ignores_undeclared ||
            !fleet_kueue_transform(&session->arena, config, &(fleet_requests){request, 1}).count);
}

static void note_uncovered(struct cli_session *session, const struct fleet_scope *scope,
                           const struct supply_query *query, json_t *notes)
{
    LIST_EACH(request, &query->requests)
        LIST_EACH(queue, &scope->queues) {
            const char *name = (*queue)->object.name;

            if (covers(*queue, request->resource) || is_ignored(session, request) ||
                !text_equal(query->tenant ?: name, name))
                continue;
            json_array_append_new(
                notes,
                jsonx_text(CLI_SAY(session,
                                   "ClusterQueue %s has no quota for %s, so Kueue admits no "
                                   "such job there unless it is set to exclude that resource",
                                   name, request->resource)));
            break;
        }
}

static bool select_with_policy(struct cli_session *session, cli_scopes *scopes)
{
    cli_scopes all;

    if (!cli_select_cohorts(session, &all))
        return false;
    LIST_EACH(scope, &all)
        if ((*scope)->state && (*scope)->state->policy)
            ARENA_ADD(&session->arena, scopes, *scope);
    if (scopes->count)
        return true;
    return error_set(
        &session->error,
        "no policy is in force%s%s, so there are no classes; see kubectl reclaim doctor",
        session->options.cohort ? " in cohort " : "", session->options.cohort ?: "");
}

static enum cli_status act(struct cli_session *session)
{
    struct supply_query *query = session->options.own;
    cli_scopes scopes = {0};
    json_auto_t *notes = json_array();

    if (!cli_load_cluster(session,
                          "capacity must read every tenant's work; with a tenant's rights, use "
                          "status and explain",
                          notes) ||
        !select_with_policy(session, &scopes) || !check_query(session, &scopes, query))
        return CLI_TROUBLE;

    struct cli_leader leader = cli_find_leader(session);
    instant_ms now = time_now();
    json_auto_t *answer =
        json_pack("{s:o, s:[], s:O}", "time", jsonx_instant(now), "cohorts", "notes", notes);

    query->unattended = leader.absent;
    LIST_EACH(scope, &scopes) {
        CLEANUP(supply_report_clear) struct supply_report report;

        supply_measure(session->fleet, *scope, query, now, &report);
        note_uncovered(session, *scope, query, notes);
        if (report.rows.count || scopes.count == 1 ||
            !(query->class_name || query->flavor || query->tenant))
            json_array_append_new(jsonx_at(answer, "cohorts"),
                                  cli_capacity_describe((*scope)->name, &report));
    }
    if (leader.absent)
        json_array_append_new(
            notes, jsonx_text(CLI_SAY(session, "no reclaimd leads (%s), so nothing passes the gate",
                                      leader.absent)));
    cli_print_result(session, answer, cli_capacity_print);
    return CLI_OK;
}

const struct cli_command cli_capacity = {
    .name = "capacity",
    .summary = "Show how many jobs could start, and where present work is stuck",
    .help =
        "Usage:\n"
        "  kubectl reclaim capacity [COHORT] [--shape PODSxGPUS]... [flags]\n\n"
        "For each class and flavor, it counts the GPUs that are advertised, validated, proven by\n"
        "a canary, idle and within quota; and the jobs of each shape that could start now, or\n"
        "after a recall. Rows share nodes and quota, so they do not add up. It needs the right\n"
        "to read the whole cluster.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim capacity --shape 4x8\n"
                "  kubectl reclaim capacity fleet --tenant team-a --shape 1x8,16x8 -o json\n",
    .act = act,
    .flags = cli_capacity_flags,
    .own_size = sizeof(struct supply_query),
    .own_defaults = &(const struct supply_query){.grace = SUPPLY_USUAL_GRACE_MS},
};

/* Each round looks at the whole cluster, asks for the recalls that are missing, and then watches
 * only the pods that are to go. So work that lands on a node as it is cordoned is found too. */
#include "base/compare.h"
#include "cli/cohorts.h"
#include "cli/drain_later.h"
#include "cli/leader.h"
#include "cli/request.h"

#define LOOK_MS (SECOND_MS / 2)
#define ROUND_MS MINUTE_MS

struct args {
    duration_ms notice, timeout;
    instant_ms at;
    bool no_wait, undo;
};

/* Sets are JSON objects, by name or by `uid`. */
struct drain {
    struct cli_journal *journal;
    json_t *nodes;    /* those that are still being drained */
    json_t *given_up; /* workloads */

    /* Of one round. */
    struct arena arena;
    json_t *accounted;                       /* pods of work that reclaimd knows */
    LIST(const struct fleet_pod *) awaited;  /* those of them that will go */
    LIST(const struct fleet_state *) states; /* with the requests for that */
};

static void drain_clear(struct drain *drain)
{
    json_decref(drain->nodes);
    json_decref(drain->given_up);
    json_decref(drain->accounted);
    arena_clear(&drain->arena);
}

static const char *node_subject(const struct drain *drain, const char *name)
{
    return CLI_SAY(drain->journal->session, "node/%s", name);
}

static bool is_drained(const struct drain *drain, const struct fleet_pod *pod)
{
    return !pod->ended && pod->node && json_object_get(drain->nodes, pod->node);
}

static void edit_cordon(struct cli_edit *edit)
{
    if (!((const struct fleet_node *)edit->object)->cordoned)
        edit->request.body = json_pack("{s:{s:s}, s:{s:b}}", "metadata", "uid", edit->object->uid,
                                       "spec", "unschedulable", true);
}

static bool find_nodes(struct cli_session *session, cli_nodes *nodes)
{
    LIST_EACH(operand, &session->options.operands) {
        const char *slash = text_starts_with(*operand, "node") ? strchr(*operand, '/') : NULL;
        const char *name = slash ? slash + 1 : *operand;
        const struct fleet_object *node = fleet_find(session->fleet, FLEET_NODE, NULL, name);

        if (!node)
            return error_set(&session->error, "no node is named \"%s\"", name);
        ARENA_ADD(&session->arena, nodes, node);
    }
    return true;
}

static void cordon(struct drain *drain, const cli_nodes *nodes)
{
    LIST_EACH(node, nodes)
        if (cli_change_and_tell(drain->journal, *node, edit_cordon, NULL, "cordoned") != CLI_FAILED)
            json_object_set_new(drain->nodes, (*node)->name, json_true());
}

static void drop_uncordoned(struct drain *drain)
{
    const char *name;
    json_t *unused;
    void *next;

    json_object_foreach_safe(drain->nodes, next, name, unused)
    {
        const struct fleet_node *node =
            fleet_find(drain->journal->session->fleet, FLEET_NODE, NULL, name);

        if (node && node->cordoned)
            continue;
        cli_left(drain->journal, node_subject(drain, name),
                 node ? "it was uncordoned, which withdraws its notices" : "it was deleted");
        json_object_del(drain->nodes, name);
    }
}

/* With no nodes if the job is on none of them. */
static struct fleet_recall_request request_for(struct drain *drain, const struct plan_running *job)
{
    const struct args *args = drain->journal->session->options.own;
    struct fleet_recall_request request = {job->work->uid, job->attempt, .notice = args->notice};

    LIST_EACH(pod, &job->pods)
        if (is_drained(drain, *pod)) {
            json_object_set_new(drain->accounted, (*pod)->object.uid, json_true());
            ARENA_ADD(&drain->arena, &request.nodes,
                      {(*pod)->node, (*pod)->host->node->object.version});
        }
    return request;
}

static void give_up(struct drain *drain, const struct fleet_work *work, const char *why)
{
    json_object_set_new(drain->given_up, work->uid, json_true());
    cli_left(drain->journal, cli_work_subject(drain->journal->session, work), why);
}

/* Requests that find no room are made in a later round. */
static bool ask_in(struct drain *drain, const struct fleet_scope *scope)
{
    struct cli_session *session = drain->journal->session;
    CLEANUP(plan_census_clear)
    struct plan_census census = plan_census_take(session->fleet, scope, time_now());
    size_t awaited = drain->awaited.count;
    cli_requests requests = {0};

    LIST_EACH(job, &census.jobs) {
        struct fleet_recall_request request = request_for(drain, job);

        if (!request.nodes.count || json_object_get(drain->given_up, job->work->uid))
            continue;
        const char *obstacle = cli_request_obstacle(session, &census, job, request.notice);
        if (obstacle) {
            give_up(drain, job->work, obstacle);
            continue;
        }
        LIST_EACH(pod, &job->pods)
            if (is_drained(drain, *pod))
                ARENA_ADD(&drain->arena, &drain->awaited, *pod);
        if (!job->leaving && cli_merge_request(&drain->arena, job, &request) &&
            scope->state->recall_requests.count + requests.count < FLEET_MOST_RECALL_REQUESTS)
            ARENA_ADD(&drain->arena, &requests, request);
    }
    if (drain->awaited.count > awaited)
        ARENA_ADD(&drain->arena, &drain->states, scope->state);
    if (requests.count && !cli_file_requests(session, scope->state, &requests))
        return false;
    LIST_EACH(request, &requests)
        cli_changed(drain->journal,
                    cli_work_subject(session, fleet_work(session->fleet, request->workload_uid)),
                    "recall requested");
    return true;
}

static bool play_round(struct drain *drain)
{
    struct cli_session *session = drain->journal->session;

    arena_clear(&drain->arena);
    json_object_clear(drain->accounted);
    drain->awaited.items = NULL;
    drain->states.items = NULL;
    drain->awaited.count = drain->states.count = 0;
    if (!cli_load_cluster(session, "only an operator may drain nodes", NULL))
        return false;
    fleet_divide(session->fleet);
    drop_uncordoned(drain);
    MAP_EACH(scope, session->fleet->scopes)
        if (scope->state && scope->state->policy && !ask_in(drain, scope))
            return false;
    return true;
}

static bool is_still_there(struct cli_session *session, const struct fleet_pod *pod)
{
    json_auto_t *json = cli_get_again(session, &pod->object);
    const char *phase = jsonx_string(json, "status.phase");

    return text_equal(jsonx_string(json, "metadata.uid"), pod->object.uid) &&
           !text_equal(phase, "Succeeded") && !text_equal(phase, "Failed");
}

/* reclaimd removes a request that no longer stands, as when its node is uncordoned. */
static bool a_state_has_changed(const struct drain *drain)
{
    LIST_EACH(state, &drain->states) {
        json_auto_t *json = cli_get_again(drain->journal->session, &(*state)->object);

        if (strtoull(jsonx_string(json, "metadata.resourceVersion") ?: "", NULL, 10) !=
            (*state)->object.version)
            return true;
    }
    return false;
}

static void await_news(const struct drain *drain, duration_ms deadline)
{
    deadline = LESSER(deadline, time_monotonic() + ROUND_MS);
    LIST_EACH(pod, &drain->awaited)
        while (is_still_there(drain->journal->session, *pod)) {
            for (duration_ms until = time_monotonic() + LOOK_MS; cli_wait_until(until);)
                continue;
            if (time_monotonic() >= deadline || a_state_has_changed(drain))
                return;
        }
}

static void conclude(const struct drain *drain, bool waited)
{
    struct cli_journal *journal = drain->journal;
    struct cli_session *session = journal->session;
    json_auto_t *occupied = json_object();
    size_t others = 0;

    FLEET_EACH(pod, pod, session->fleet, FLEET_POD) {
        bool known = json_object_get(drain->accounted, pod->object.uid);
        bool is_work = pod->workload || pod->gpus || pod->device_claims.count;

        if (!is_drained(drain, pod))
            continue;
        others += !known;
        if (known || is_work)
            json_object_set_new(occupied, pod->node, json_true());
        if (!known && is_work)
            cli_left(journal, cli_subject(session, &pod->object),
                     "no policy covers it, so it cannot be given notice; kubectl drain evicts it");
    }
    LIST_EACH(pod, &drain->awaited)
        if (waited)
            cli_left(journal, cli_subject(session, &(*pod)->object),
                     "it is still there; its recall goes on, and running this again waits for it");

    const char *name;
    json_t *unused;
    json_object_foreach(drain->nodes, name, unused)
        if (!json_object_get(occupied, name))
            cli_changed(journal, node_subject(drain, name), "drained");
    if (others)
        cli_note(journal, "kubectl drain evicts what reclaimd does not manage: %s",
                 cli_counted(&session->arena, others, "pod"));
}

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    CLEANUP(drain_clear)
    struct drain drain = {&journal, json_object(), json_object(), .accounted = json_object()};
    duration_ms deadline = args->timeout ? time_monotonic() + args->timeout : TIME_NEVER;
    struct cli_leader leader = cli_find_leader(session);
    cli_nodes nodes = {0};

    if (cli_load(session, FLEET_NODE, NULL) != KUBE_OK ||
        cli_load(session, FLEET_STATE, NULL) != KUBE_OK || !find_nodes(session, &nodes))
        return CLI_TROUBLE;
    if (args->undo) {
        cli_unplan_drain(&journal, &nodes);
        return cli_journal_close(&journal);
    }
    if (!args->at)
        cordon(&drain, &nodes);
    if (leader.absent)
        cli_note(&journal, "no reclaimd leads (%s); the next one gives the notices", leader.absent);
    if (args->at) {
        bool checked = cli_plan_drain(
            &journal, &nodes, (struct fleet_planned_drain){args->at, .notice = args->notice});
        enum cli_status status = cli_journal_close(&journal);

        return checked ? status : CLI_TROUBLE;
    }
    for (;; await_news(&drain, deadline)) {
        if (!play_round(&drain)) {
            cli_journal_close(&journal);
            error_wrap(&session->error, "the drain is not finished; run it again");
            return CLI_TROUBLE;
        }
        if (!drain.awaited.count || args->no_wait || time_monotonic() >= deadline)
            break;
    }
    conclude(&drain, !args->no_wait);
    return cli_journal_close(&journal);
}

static const char *find_misuse(const struct cli_options *options)
{
    const struct args *args = options->own;

    if (!options->operands.count)
        return "give a NODE";
    if (args->undo && (args->at || args->notice != FLEET_NO_NOTICE))
        return "--undo takes no --at or --notice";
    if ((args->at || args->undo) && (args->no_wait || args->timeout))
        return "--at and --undo never wait";
    return args->no_wait && args->timeout ? "--no-wait takes no --timeout" : NULL;
}

static bool set_future_time(struct flag_given given, struct error *error)
{
    instant_ms *at = given.field, now = time_now();
    duration_ms ahead;

    if (duration_parse(given.value, &ahead, error))
        *at = now + ahead;
    else if (!time_parse(given.value, at, error))
        return error_set(error,
                         "give a time such as 2027-03-01T06:00:00Z, or a duration such as 6h");
    return *at > now || error_set(error, "it has passed; to drain now, leave the flag out");
}

static const struct flag flags[] = {
    {"at", "TIME", "when the nodes are to be empty: in RFC 3339, or a duration from now",
     CLI_SET(set_future_time, args, at)},
    {"undo", NULL, "call off what --at has planned", CLI_SET(cli_set_true, args, undo)},
    {"notice", "DURATION", CLI_NOTICE_HELP, CLI_SET(cli_set_duration, args, notice)},
    {"timeout", "DURATION", "how long to wait; for ever by default",
     CLI_SET(cli_set_duration, args, timeout)},
    {"no-wait", NULL, "return once the recalls are requested",
     CLI_SET(cli_set_true, args, no_wait)},
    {0},
};

const struct cli_command cli_drain = {
    .name = "drain",
    .summary = "Cordon nodes, and evict their work with notice",
    .help =
        "Usage:\n"
        "  kubectl reclaim drain NODE... [--notice DURATION] [--timeout DURATION | --no-wait]\n"
        "  kubectl reclaim drain NODE... --at TIME [--notice DURATION]\n"
        "  kubectl reclaim drain NODE... --undo\n\n"
        "Each job with a pod on these nodes gets notice, may save, is evicted whole, and is\n"
        "queued again. Its receipt has the cause Maintenance. The recalls go on if this command\n"
        "is stopped, and kubectl uncordon withdraws them. It is safe to run again.\n"
        "With --at it returns at once. The nodes are then lent only to work that can leave in\n"
        "time, each job gets its notice as late as it can, and they are cordoned at TIME.\n"
        "The exit status is 1 if work is left on the nodes, or would be.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim drain gpu-17\n"
                "  kubectl reclaim drain gpu-17 gpu-18 --notice 30m\n"
                "  kubectl reclaim drain gpu-17 --at 2027-03-01T06:00:00Z --notice 30m\n",
    .act = act,
    .takes = CLI_TAKES_OPERANDS | CLI_TAKES_NO_COHORT,
    .flags = flags,
    .own_size = sizeof(struct args),
    .own_defaults = &(const struct args){.notice = FLEET_NO_NOTICE},
    .find_misuse = find_misuse,
};

#include "cli/session.h"

#include "control/informer.h"

#include <unistd.h>

#define DEFAULT_NAMESPACE "reclaimd-system"
#define DEFAULT_ACCOUNT "reclaimd"
#define POLL_MS 100

static void note_setting(struct cli_session *session, const json_t *binding, const char *key,
                         const char **setting)
{
    *setting = arena_strdup(&session->arena, jsonx_annotation(binding, key)) ?: *setting;
}

/* No tenant can make a ClusterRoleBinding, so none can pose as reclaimd. False only if the API
 * server is out of reach. */
static bool find_reclaimd(struct cli_session *session)
{
    static const struct kube_kind kind = {"rbac.authorization.k8s.io/v1", "ClusterRoleBinding",
                                          "clusterrolebindings", false};
    const char *wanted = session->options.reclaimd_ns;
    json_auto_t *binding = NULL;

    session->own_ns = wanted ?: DEFAULT_NAMESPACE;
    session->account = DEFAULT_ACCOUNT;
    if (cli_get(session, &kind, NULL, "reclaimd-controller", &binding) == KUBE_RETRYABLE)
        return false;
    note_setting(session, binding, "reclaimd.io/kueue-namespace", &session->fleet->kueue_ns);
    note_setting(session, binding, "reclaimd.io/kueue-config", &session->fleet->kueue_config_map);
    JSON_EACH(subject, jsonx_at(binding, "subjects")) {
        const char *ns = jsonx_string(subject, "namespace"), *name = jsonx_string(subject, "name");

        if (text_equal(jsonx_string(subject, "kind"), "ServiceAccount") && ns && name &&
            (!wanted || text_equal(ns, wanted))) {
            session->own_ns = arena_strdup(&session->arena, ns);
            session->account = arena_strdup(&session->arena, name);
            return true;
        }
    }
    return true;
}

bool cli_connect(struct cli_session *session)
{
    const struct cli_options *options = &session->options;

    if (session->client)
        return true;
    session->config = kube_config_load(options->kubeconfig, options->context, &session->error);
    if (!session->config)
        return false;
    session->client = kube_client_new(NULL, session->config,
                                      &(struct kube_client_options){.program = "kubectl-reclaim"});
    if (!options->all_namespaces && !options->ns && !options->cohort)
        session->ns = session->config->ns;
    if (!find_reclaimd(session))
        return false;
    session->fleet->own_ns = session->own_ns;
    /* Whoever writes `release -n team-a` does not mean every hold of the cluster. */
    if (!(session->command->takes & CLI_TAKES_WORK) && options->ns &&
        !text_equal(options->ns, session->own_ns))
        return error_set(&session->error,
                         "%s works on whole cohorts, not on namespace %s; name a COHORT, or use "
                         "--reclaimd-namespace if reclaimd runs there and not in %s",
                         session->command->name, options->ns, session->own_ns);
    return true;
}

static void session_clear(struct cli_session *session)
{
    fleet_free(session->fleet);
    kube_client_free(session->client);
    kube_config_free(session->config);
    arena_clear(&session->arena);
}

enum cli_status cli_session_run(const struct cli_command *command, int argc, char **argv)
{
    CLEANUP(session_clear) struct cli_session session = {.command = command, .fleet = fleet_new()};

    if (!cli_read_options(command, argc, argv, &session.arena, &session.options))
        return CLI_TROUBLE;
    session.ns = session.options.all_namespaces ? NULL : session.options.ns;

    bool ready = command->takes & CLI_TAKES_NO_CLIENT || cli_connect(&session);
    enum cli_status status = ready ? command->act(&session) : CLI_TROUBLE;
    if (status != CLI_TROUBLE)
        return status;
    fflush(stdout);
    if (session.misused)
        return cli_misuse(command, "%s", session.error.text);
    text_line(stderr, "error: %s", session.error.text);
    return status;
}

void cli_print_result(struct cli_session *session, const json_t *result, cli_text_printer *as_text)
{
    if (session->options.format == CLI_TEXT)
        as_text(session, result);
    else
        cli_print_data(session->options.format, result);
}

enum kube_outcome cli_load(struct cli_session *session, enum fleet_kind kind, const char *ns)
{
    struct informer informer = {session->fleet, kind, .own_ns = session->own_ns};
    struct kube_listing listing = informer_listing(&informer, ns);

    fleet_begin_list(session->fleet, kind);
    enum kube_outcome outcome =
        fleet_is_receipt(kind) ? cli_list_receipts(session, &listing)
                               : kube_list_blocking(session->client, &listing, &session->error);
    fleet_end_list(session->fleet, kind);
    session->fleet->listed[kind] = outcome == KUBE_OK && !ns;
    fleet_divide(session->fleet);
    return outcome;
}

bool cli_load_kinds(struct cli_session *session, const enum fleet_kind *kinds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        enum kube_outcome outcome = cli_load(session, kinds[i], NULL);
        bool ours = text_starts_with(control_kinds[kinds[i]].kube.api_version, "reclaimd.io/");
        bool optional = control_kinds[kinds[i]].optional;

        if (outcome != KUBE_OK && !(outcome == KUBE_NOT_FOUND && (ours || optional)) &&
            !(outcome == KUBE_FORBIDDEN && optional))
            return false;
    }
    return true;
}

enum kube_outcome cli_send(struct cli_session *session, const struct kube_request *request,
                           json_t **reply)
{
    struct kube_result result;
    bool done = kube_send_blocking(session->client, request, &result);

    if (!done)
        session->error = result.error;
    if (reply)
        *reply = done ? json_incref(result.body) : NULL;
    json_decref(result.body);
    return result.outcome;
}

enum kube_outcome cli_get(struct cli_session *session, const struct kube_kind *kind, const char *ns,
                          const char *name, json_t **reply)
{
    return cli_send(session, &(struct kube_request){KUBE_GET, kind, .ns = ns, .name = name}, reply);
}

json_t *cli_get_again(struct cli_session *session, const struct fleet_object *object)
{
    json_t *json;

    cli_get(session, &control_kinds[object->kind].kube, object->ns, object->name, &json);
    return json;
}

bool cli_wait_until(duration_ms deadline)
{
    if (time_monotonic() >= deadline)
        return false;
    usleep(POLL_MS * 1000);
    return true;
}

/* Whether the API server lets reclaimd and the agents do their work. */
#include "cli/doctor/doctor.h"

#include "fleet/health.h"
#include "kube/event.h"
#include "kube/lease.h"

static const struct kube_kind review_kind = {"authorization.k8s.io/v1", "SubjectAccessReview",
                                             "subjectaccessreviews", false};

struct right {
    const struct kube_kind *kind;
    const char *verbs; /* with spaces between */
    const char *subresource, *name;
    bool in_own_namespace; /* the account's; otherwise in all */
};

struct audit {
    struct cli_session *session;
    const char *ns, *account;
    const char *lacks; /* a list for people, or NULL */
    bool failed;       /* with the session's error */
};

static bool is_allowed(struct audit *audit, const struct right *right, const char *verb)
{
    const char *version = right->kind->api_version, *slash = strchr(version, '/');
    json_auto_t *reply = NULL;
    json_auto_t *review =
        json_pack("{s:s, s:s, s:{s:o, s:[s, s, o], s:{s:s%, s:s, s:s*, s:s*, s:s*, s:s}}}",
                  "apiVersion", review_kind.api_version, "kind", review_kind.name, "spec", "user",
                  json_sprintf("system:serviceaccount:%s:%s", audit->ns, audit->account), "groups",
                  "system:authenticated", "system:serviceaccounts",
                  json_sprintf("system:serviceaccounts:%s", audit->ns), "resourceAttributes",
                  "group", version, (size_t)(slash ? slash - version : 0), "resource",
                  right->kind->plural, "subresource", right->subresource, "name", right->name,
                  "namespace", right->in_own_namespace ? audit->ns : NULL, "verb", verb);

    audit->failed =
        audit->failed ||
        cli_send(audit->session, &(struct kube_request){KUBE_CREATE, &review_kind, .body = review},
                 &reply) != KUBE_OK;
    return audit->failed || jsonx_bool(reply, "status.allowed", false);
}

static void require(struct audit *audit, struct right right)
{
    AUTO_FREE char *verbs = mem_strdup(right.verbs);

    for (char *rest = verbs, *verb; (verb = strsep(&rest, " "));) {
        const char *what = CLI_SAY(audit->session, "%s %s%s%s", verb, right.kind->plural,
                                   right.subresource ? "/" : "", right.subresource ?: "");

        if (!is_allowed(audit, &right, verb))
            audit->lacks =
                audit->lacks ? CLI_SAY(audit->session, "%s, %s", audit->lacks, what) : what;
    }
}

static const char *subject_of(struct cli_doctor *doctor, const struct audit *audit)
{
    const char *subject =
        CLI_SAY(audit->session, "serviceaccount/%s/%s", audit->ns, audit->account);

    if (audit->failed)
        cli_not_checked(doctor, subject);
    return subject;
}

void cli_check_controller_rights(struct cli_doctor *doctor)
{
    static const char *const writes[FLEET_KINDS] = {
        [FLEET_WORKLOAD] = "get patch",
        [FLEET_QUEUE] = "get patch",
        [FLEET_POD] = "get patch delete",
        [FLEET_AGENT] = "get patch",
        [FLEET_START_RECEIPT] = "get create patch delete",
        [FLEET_RECLAIM_RECEIPT] = "get create patch delete",
        [FLEET_STATE] = "get create patch",
    };
    struct cli_session *session = doctor->session;
    struct audit audit = {.session = session, session->own_ns, session->account};

    for (int i = 0; i < FLEET_KINDS; i++)
        if (i != FLEET_SOURCE && i != FLEET_CHECKS) /* the same ConfigMaps as the states */
            require(&audit,
                    (struct right){
                        &control_kinds[i].kube,
                        CLI_SAY(session, "list watch%s%s", writes[i] ? " " : "", writes[i] ?: ""),
                        .name = i == FLEET_KUEUE_CONFIG ? session->fleet->kueue_config_map : NULL,
                        .in_own_namespace = control_kinds[i].own_namespace});
    require(&audit,
            (struct right){&control_kinds[FLEET_WORKLOAD].kube, "patch", .subresource = "status"});
    require(&audit,
            (struct right){&control_kinds[FLEET_POD].kube, "patch", .subresource = "status"});
    require(&audit, (struct right){&control_kinds[FLEET_ADMISSION_CHECK].kube, "patch",
                                   .subresource = "status", .name = FLEET_CHECK});
    for (const struct fleet_job_kind *kind = fleet_job_kinds; kind->name; kind++)
        if (*kind->suspend)
            require(&audit, (struct right){control_kube_kind(kind), .verbs = "patch"});
    require(&audit, (struct right){&control_terms_kind, .verbs = "list watch create patch delete"});
    require(&audit, (struct right){&kube_event_kind, .verbs = "create"});
    require(&audit, (struct right){&kube_lease_kind, "create", .in_own_namespace = true});
    require(&audit, (struct right){&kube_lease_kind, "get update", .name = "reclaimd",
                                   .in_own_namespace = true});

    const struct fleet_checks *checks = fleet_checks(session->fleet);
    if (checks && (checks->runs_canaries || checks->steers))
        require(&audit, (struct right){&control_kinds[FLEET_NODE].kube, .verbs = "patch"});
    if (checks && checks->runs_canaries)
        require(&audit,
                (struct right){&control_kinds[FLEET_POD].kube, "create", .in_own_namespace = true});

    const char *subject = subject_of(doctor, &audit);
    if (!audit.lacks)
        return;
    doctor->unready = "reclaimd lacks rights";
    CLI_FOUND(doctor, CLI_PROBLEM, "ControllerRights", subject,
              CLI_SAY(session, "reclaimd may not %s", audit.lacks),
              "run helm upgrade on reclaimd's chart, which restores its roles");
}

static enum policy_checkpoint strictest_checkpoint(const struct cli_doctor *doctor, const char *ns)
{
    enum policy_checkpoint strictest = POLICY_CHECKPOINT_NONE;
    struct fleet *fleet = doctor->session->fleet;

    FLEET_EACH(local_queue, local, fleet, FLEET_LOCAL_QUEUE) {
        const char *name = local->cluster_queue;
        const struct fleet_queue *queue = fleet_find(fleet, FLEET_QUEUE, NULL, name);

        if (!text_equal(local->object.ns, ns) || !queue ||
            !text_equal(fleet_root_of(fleet, queue->parent), doctor->scope->name))
            continue;
        cli_classes classes = cli_classes_of(doctor, queue);
        LIST_EACH(class, &classes)
            if ((*class)->yields && (*class)->yield.checkpoint > strictest)
                strictest = (*class)->yield.checkpoint;
    }
    return strictest;
}

static void check_namespace(struct cli_doctor *doctor, const char *ns, bool required)
{
    struct cli_session *session = doctor->session;
    struct audit audit = {.session = session, ns, "default"};

    require(&audit, (struct right){&control_kinds[FLEET_AGENT].kube, "get list watch create patch",
                                   .in_own_namespace = true});

    const char *subject = subject_of(doctor, &audit), *word = cli_shell_word(&session->arena, ns);
    if (audit.lacks)
        CLI_FOUND(doctor, required ? CLI_PROBLEM : CLI_WARNING, "AgentRights", subject,
                  CLI_SAY(session,
                          "its pods may not %s, so their agents hear no notice and report no "
                          "checkpoint",
                          audit.lacks),
                  "bind the ClusterRole reclaimd-agent there, as the chart's tenantNamespaces does",
                  CLI_SAY(session,
                          "%s -n %s --clusterrole=reclaimd-agent --group=system:serviceaccounts:%s",
                          cli_kubectl(session, "create rolebinding reclaimd-agent"), word, word),
                  CLI_STEP_PREPARE);
}

void cli_check_agent_rights(struct cli_doctor *doctor)
{
    MAP_EACH(ns, doctor->session->fleet->objects[FLEET_NAMESPACE]) {
        enum policy_checkpoint checkpoint = strictest_checkpoint(doctor, ns->name);

        if (checkpoint != POLICY_CHECKPOINT_NONE)
            check_namespace(doctor, ns->name, checkpoint == POLICY_CHECKPOINT_REQUIRED);
    }
}

/* Kueue, and what the chart installs. */
#include "base/compare.h"
#include "cli/doctor/doctor.h"
#include "fleet/health.h"
#include "kube/list.h"

#define REINSTALL "run helm upgrade on reclaimd's chart"

/* Minor versions of Kueue 0. */
#define KUEUE_OLDEST 17
#define KUEUE_NEWEST 19

bool cli_check_kueue(struct cli_doctor *doctor)
{
    static const struct kube_kind older = {"kueue.x-k8s.io/v1beta1", "ClusterQueue",
                                           "clusterqueues", false};
    struct cli_session *session = doctor->session;
    enum kube_outcome outcome = cli_load(session, FLEET_QUEUE, NULL);

    if (outcome != KUBE_NOT_FOUND)
        return outcome == KUBE_OK;

    bool is_old = cli_send(session, &(struct kube_request){.verb = KUBE_COUNT, .kind = &older},
                           NULL) == KUBE_OK;
    CLI_FOUND(doctor, CLI_PROBLEM, "KueueAPI", "kueue",
              CLI_SAY(session, "reclaimd needs %s, and the API server %s",
                      control_kinds[FLEET_QUEUE].kube.api_version,
                      is_old ? "serves only v1beta1" : "does not serve it"),
              CLI_SAY(session, "%s Kueue 0.%d or later", is_old ? "upgrade to" : "install",
                      KUEUE_OLDEST));
    return false;
}

struct kueue {
    struct cli_doctor *doctor;
    const char *exemptions; /* the admission policy's for Jobs, or NULL */
};

/* The minor version in a tag such as v0.17.0, or -1. */
static long minor_version(const char *image)
{
    AUTO_FREE char *name = mem_strndup(image, strcspn(image, "@"));
    const char *tag = strrchr(name, ':');
    char *end;

    if (!tag)
        return -1;
    tag += tag[1] == 'v' ? 2 : 1;
    if (!text_starts_with(tag, "0."))
        return -1;
    long minor = strtol(tag + 2, &end, 10);
    return *end == '.' && end > tag + 2 ? minor : -1;
}

static void check_version(struct cli_doctor *doctor, const char *subject, long minor)
{
    struct cli_session *session = doctor->session;
    const char *message =
        CLI_SAY(session, "it runs Kueue 0.%ld, and reclaimd supports 0.%d to 0.%d", minor,
                KUEUE_OLDEST, KUEUE_NEWEST);

    if (minor < KUEUE_OLDEST)
        CLI_FOUND(doctor, CLI_PROBLEM, "KueueVersion", subject, message, "upgrade Kueue");
    else if (minor > KUEUE_NEWEST)
        CLI_FOUND(doctor, CLI_NOTE, "KueueVersion", subject, message);
}

static void on_deployment(void *context, json_t *deployment)
{
    struct kueue *kueue = context;
    struct cli_session *session = kueue->doctor->session;
    const json_t *pod = jsonx_at(deployment, "spec.template.spec");
    const char *ns = jsonx_string(deployment, "metadata.namespace") ?: "";
    const char *account = jsonx_string(pod, "serviceAccountName") ?: "default";
    const char *subject =
        CLI_SAY(session, "deployment/%s/%s", ns, jsonx_string(deployment, "metadata.name") ?: "");
    long minor = minor_version(jsonx_string(jsonx_first(pod, "containers"), "image") ?: "");

    kueue->doctor->kueue.minor = GREATER(kueue->doctor->kueue.minor, minor);
    JSON_EACH(argument, jsonx_at(jsonx_first(pod, "containers"), "args"))
        if (strstr(json_string_value(argument) ?: "", "DisableWaitForPodsReady=true"))
            kueue->doctor->kueue.never_waits = true;
    if (minor >= 0)
        check_version(kueue->doctor, subject, minor);
    if (kueue->exemptions &&
        !strstr(kueue->exemptions,
                CLI_SAY(session, "\"system:serviceaccount:%s:%s\"", ns, account)))
        CLI_FOUND(kueue->doctor, CLI_PROBLEM, "KueueAccount", subject,
                  CLI_SAY(session,
                          "the admission policy reclaimd-jobs does not let its ServiceAccount %s "
                          "start Jobs",
                          account),
                  "if this is your Kueue, name that account in the chart's kueue.serviceAccount");
}

static void check_kueue_deployment(struct cli_doctor *doctor, const char *exemptions)
{
    static const struct kube_kind kind = {"apps/v1", "Deployment", "deployments", true};
    struct cli_session *session = doctor->session;
    struct kueue kueue = {doctor, exemptions};
    struct kube_listing listing = {&kind, NULL,
                                   "app.kubernetes.io/name=kueue,control-plane=controller-manager",
                                   on_deployment, &kueue};

    if (kube_list_blocking(session->client, &listing, &session->error) != KUBE_OK)
        cli_not_checked(doctor, "kueue");
    else if (doctor->kueue.minor < 0)
        CLI_FOUND(doctor, CLI_NOTE, "KueueVersion", "kueue",
                  CLI_SAY(session,
                          "its API is the right one, but no Deployment shows its version; reclaimd "
                          "supports 0.%d to 0.%d",
                          KUEUE_OLDEST, KUEUE_NEWEST));
}

static bool denies(const json_t *binding)
{
    JSON_EACH(action, jsonx_at(binding, "spec.validationActions"))
        if (text_equal(json_string_value(action), "Deny"))
            return true;
    return false;
}

/* Returns the expression that says whom it exempts, if it is in force. */
static const char *check_admission_policy(struct cli_doctor *doctor, const char *what,
                                          const char *otherwise)
{
    static const struct kube_kind policies = {"admissionregistration.k8s.io/v1",
                                              "ValidatingAdmissionPolicy",
                                              "validatingadmissionpolicies", false},
                                  bindings = {"admissionregistration.k8s.io/v1",
                                              "ValidatingAdmissionPolicyBinding",
                                              "validatingadmissionpolicybindings", false};
    struct cli_session *session = doctor->session;
    const char *name = CLI_SAY(session, "reclaimd-%s", what);
    const char *subject = CLI_SAY(session, "validatingadmissionpolicy/%s", name);
    json_auto_t *policy = NULL, *binding = NULL;
    enum kube_outcome outcome = cli_get(session, &policies, NULL, name, &policy);

    if (outcome == KUBE_OK)
        outcome = cli_get(session, &bindings, NULL, name, &binding);
    if (denies(binding))
        return arena_strdup(
            &session->arena,
            jsonx_string(jsonx_first(policy, "spec.matchConditions"), "expression"));

    if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
        cli_not_checked(doctor, subject);
    else
        CLI_FOUND(doctor, CLI_PROBLEM, "AdmissionPolicyMissing", subject,
                  CLI_SAY(session, "it %s, so %s",
                          policy ? "has no binding that denies" : "is missing", otherwise),
                  CLI_SAY(session, REINSTALL ", with admissionPolicies.%s.enabled=true", what));
    return NULL;
}

static void check_kinds(struct cli_doctor *doctor)
{
    static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT,
                                            FLEET_AGENT};
    struct cli_session *session = doctor->session;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct kube_kind *kind = &control_kinds[kinds[i]].kube;
        struct kube_request request = {.verb = KUBE_COUNT, .kind = kind};

        if (cli_send(session, &request, NULL) != KUBE_NOT_FOUND)
            continue;
        doctor->unready = "reclaimd's CRDs are missing";
        CLI_FOUND(doctor, CLI_PROBLEM, "KindMissing",
                  CLI_SAY(session, "customresourcedefinition/%s.reclaimd.io", kind->plural),
                  "it is not served, and reclaimd plans nothing without it", REINSTALL);
    }
}

static void check_admission_check(struct cli_doctor *doctor)
{
    const struct fleet_admission_check *check =
        fleet_find(doctor->session->fleet, FLEET_ADMISSION_CHECK, NULL, FLEET_CHECK);
    const char *subject = "admissioncheck/" FLEET_CHECK;

    if (check && check->ours && check->active)
        return;
    doctor->unready = "the AdmissionCheck is not Active under reclaimd";
    if (!check)
        CLI_FOUND(doctor, CLI_PROBLEM, "CheckMissing", subject,
                  "it does not exist, and a queue that lists it admits nothing", REINSTALL);
    else if (!check->ours)
        CLI_FOUND(doctor, CLI_PROBLEM, "CheckForeign", subject,
                  "its controllerName is not " FLEET_CONTROLLER
                  ", so reclaimd does not activate it",
                  "delete it, then " REINSTALL);
    else
        CLI_FOUND(doctor, CLI_PROBLEM, "CheckInactive", subject,
                  "it is not Active, and a queue that lists it admits nothing",
                  "reclaimd activates it as soon as a replica leads; see its logs");
}

static void check_leader(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const char *subject = CLI_SAY(session, "lease/%s/reclaimd", session->own_ns);

    doctor->leader = cli_find_leader(session);
    if (doctor->leader.name)
        return;
    doctor->unready = "no reclaimd is seen to lead";
    if (!doctor->leader.known)
        cli_not_checked(doctor, subject);
    else
        CLI_FOUND(doctor, CLI_PROBLEM, "NoLeader", subject,
                  CLI_SAY(session,
                          "no reclaimd leads (%s): nothing is recalled, and queues that list the "
                          "check start no work",
                          doctor->leader.absent),
                  CLI_SAY(session,
                          "see kubectl -n %s logs deployment/reclaimd; to run without it, use "
                          "kubectl reclaim detach",
                          session->own_ns));
}

static void check_nodes(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const struct fleet_checks *checks = fleet_checks(session->fleet);

    if (checks && checks->problem)
        CLI_FOUND(doctor, CLI_WARNING, "CanariesOff",
                  CLI_SAY(session, "configmap/%s", checks->object.key),
                  CLI_SAY(session, "no canary runs: %s", checks->problem), REINSTALL);
    MAP_EACH(host, session->fleet->hosts)
        if (fleet_host_failure(host) && !session->options.cohort)
            CLI_FOUND(doctor, CLI_WARNING, "NodeFailed", CLI_SAY(session, "node/%s", host->name),
                      CLI_SAY(session, "it is not counted on: %s", fleet_host_failure(host)),
                      "repair it; it counts again once that check passes");
}

/* At a few KB each, they then take about a tenth of etcd's default 2 GiB. The alert
 * ReclaimdReceiptsPilingUp has the same number. */
#define MANY_RECEIPTS 50000

static void check_stored_receipts(struct cli_doctor *doctor)
{
    static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT};
    struct cli_session *session = doctor->session;
    long long stored = 0;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        json_auto_t *page = NULL;
        struct kube_request request = {.verb = KUBE_COUNT, .kind = &control_kinds[kinds[i]].kube};
        enum kube_outcome outcome = cli_send(session, &request, &page);

        if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
            cli_not_checked(doctor, request.kind->plural);
        stored += kube_list_total(page);
    }
    if (stored > MANY_RECEIPTS)
        CLI_FOUND(
            doctor, CLI_WARNING, "ReceiptsPilingUp", "cluster",
            CLI_SAY(session,
                    "etcd holds %lld receipts of a few KB each, and the whole cluster "
                    "stops taking writes once etcd is full",
                    stored),
            "turn on the archiver with the chart's archive.enabled; if it is on, read its log, "
            "or shorten archive.keep");
}

void cli_check_installation(struct cli_doctor *doctor)
{
    check_kinds(doctor);
    check_admission_check(doctor);
    check_leader(doctor);
    check_nodes(doctor);
    check_stored_receipts(doctor);
    check_admission_policy(doctor, "agents",
                           "a pod can report checkpoints for other pods, and change their notices");
    check_admission_policy(doctor, "grace",
                           "a borrower can delete its pod with a grace that outlasts any promise");
    check_admission_policy(doctor, "receipts",
                           "a namespace that is deleted can take its bill with it");
    check_kueue_deployment(
        doctor, check_admission_policy(doctor, "jobs",
                                       "a tenant can unsuspend a held job or take it out of its "
                                       "queue, and run on an owner's GPUs"));
}

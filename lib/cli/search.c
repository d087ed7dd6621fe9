/* A namespace may hold many thousands of each, so it asks the API server for them by name where it
 * can, and lists them all only if that finds nothing. */
#include "cli/search.h"

#include "base/compare.h"
#include "fleet/decode.h"
#include "fleet/job_kinds.h"

#include <strings.h>

#define JOB_UID_LABEL "kueue.x-k8s.io/job-uid"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-."

struct loading {
    const struct cli_search *search;
    enum fleet_kind kind;
};

/* As kubectl spells kinds: job, jobs, Job or job.batch. */
static bool means(const char *typed, const char *kind)
{
    size_t length = strlen(kind);

    if (!length || strncasecmp(typed, kind, length) != 0)
        return false;
    typed += length + (typed[length] == 's');
    return !*typed || *typed == '.';
}

bool cli_search_means(const struct cli_search *search, const char *kind, const char *short_name)
{
    return !search->kind || means(search->kind, kind) || means(search->kind, short_name);
}

/* Kueue calls a lone pod's Workload pod-NAME-HASH, which is all that is left once the pod is gone.
 */
bool cli_search_names_workload(const struct cli_search *search, const char *workload)
{
    size_t length = strlen(search->name);

    if (text_equal(workload, search->name))
        return cli_search_means(search, "Workload", "");
    return workload && cli_search_means(search, "Pod", "") && text_starts_with(workload, "pod-") &&
           strlen(workload) == length + strlen("pod--12345") &&
           strncmp(workload + strlen("pod-"), search->name, length) == 0;
}

static void follow_pod(struct cli_search *search)
{
    struct cli_session *session = search->session;
    json_auto_t *pod = NULL;

    if (!search->kind || !means(search->kind, "Pod") || !session->ns)
        return;
    cli_get(session, &control_kinds[FLEET_POD].kube, session->ns, search->name, &pod);

    const char *workload = jsonx_annotation(pod, "kueue.x-k8s.io/workload")
                               ?: jsonx_label(pod, "kueue.x-k8s.io/pod-group-name");
    if (workload) {
        search->kind = "workload";
        search->name = arena_strdup(&session->arena, workload);
    }
}

static void on_object(void *context, json_t *object)
{
    const struct loading *loading = context;
    const struct cli_search *search = loading->search;

    if (loading->kind == FLEET_WORKLOAD ||
        text_equal(jsonx_string(object, "spec.job.name"), search->name) ||
        cli_search_names_workload(search, jsonx_string(object, "spec.workload.name")))
        fleet_observe(search->session->fleet, loading->kind, object, time_now());
}

/* Those with the name in that field, or with NULL all. */
static enum kube_outcome load_receipts(const struct cli_search *search, const char *field)
{
    static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT};
    struct cli_session *session = search->session;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct kube_listing listing = {&control_kinds[kinds[i]].kube, session->ns, NULL, on_object,
                                       &(struct loading){search, kinds[i]}};
        enum kube_outcome outcome = cli_list_receipts_where(
            session, &listing, field ? CLI_SAY(session, "%s=%s", field, search->name) : NULL);

        if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
            return outcome;
    }
    return KUBE_OK;
}

/* False also where the server cannot select by these fields, as before Kubernetes 1.31. */
static bool load_receipts_by_name(const struct cli_search *search)
{
    return text_has_only(search->name, NAME_BYTES) &&
           load_receipts(search, "spec.job.name") == KUBE_OK &&
           load_receipts(search, "spec.workload.name") == KUBE_OK;
}

static enum kube_outcome load_workload(const struct cli_search *search, const char *name)
{
    struct cli_session *session = search->session;
    json_auto_t *workload = NULL;
    enum kube_outcome outcome =
        cli_get(session, &control_kinds[FLEET_WORKLOAD].kube, session->ns, name, &workload);

    if (workload)
        fleet_observe(session->fleet, FLEET_WORKLOAD, workload, time_now());
    return outcome;
}

/* The first of the known kinds that has a job of that name decides. KUBE_NOT_FOUND if none has. */
static enum kube_outcome load_by_job(struct cli_search *search)
{
    struct cli_session *session = search->session;

    for (const struct fleet_job_kind *kind = fleet_job_kinds; kind->name; kind++) {
        json_auto_t *job = NULL;

        if (kind->traits & KIND_BARE_PODS ||
            !cli_search_means(search, kind->name, kind->short_name))
            continue;
        cli_get(session, control_kube_kind(kind), session->ns, search->name, &job);
        if (!jsonx_string(job, "metadata.uid"))
            continue;

        struct kube_listing listing = {
            &control_kinds[FLEET_WORKLOAD].kube, session->ns,
            CLI_SAY(session, JOB_UID_LABEL "=%s", jsonx_string(job, "metadata.uid")), on_object,
            &(struct loading){search, FLEET_WORKLOAD}};
        return kube_list_blocking(session->client, &listing, &session->error);
    }
    return KUBE_NOT_FOUND;
}

/* Whether each receipt is closed and of a kind of which no job bears the name now. A Workload may
 * still outlive its job. */
static bool load_ended(const struct cli_search *search)
{
    struct cli_session *session = search->session;
    const struct fleet *fleet = session->fleet;

    FLEET_EACH(start_receipt, start, fleet, FLEET_START_RECEIPT) {
        const struct receipt_subject *subject = &start->record.subject;
        const struct fleet_job_kind *kind =
            fleet_job_kind(subject->job_api_version, subject->job_kind);

        if (start->record.open || !kind || kind->traits & KIND_BARE_PODS ||
            cli_get(session, control_kube_kind(kind), session->ns, subject->job_name, NULL) !=
                KUBE_NOT_FOUND ||
            load_workload(search, subject->workload_name) != KUBE_NOT_FOUND)
            return false;
    }
    return fleet->objects[FLEET_START_RECEIPT];
}

/* One that a job owns may be a slice among others. */
static bool load_bare_workload(const struct cli_search *search)
{
    struct cli_session *session = search->session;

    if (!cli_search_means(search, "Workload", "") || load_workload(search, search->name) != KUBE_OK)
        return false;

    const struct fleet_workload *workload =
        fleet_find(session->fleet, FLEET_WORKLOAD, session->ns, search->name);
    return workload && !workload->job.name;
}

/* Whether it has found all of the job's Workloads. */
static bool load_workloads_by_name(struct cli_search *search)
{
    if (search->reads_all || !search->session->ns)
        return false;

    enum kube_outcome outcome = load_by_job(search);
    if (outcome != KUBE_NOT_FOUND)
        return outcome == KUBE_OK && search->session->fleet->objects[FLEET_WORKLOAD];
    return load_bare_workload(search) || load_ended(search);
}

/* Only its pod says whose a Workload is that has no receipt yet. A pod's name begins with at least
 * this much of its Deployment's. */
static bool load_pods_if_needed(const struct cli_search *search)
{
    struct cli_session *session = search->session;

    FLEET_EACH(workload, workload, session->fleet, FLEET_WORKLOAD)
        if (text_equal(workload->job.kind, "Pod") && workload->job.name &&
            strncmp(workload->job.name, search->name, LESSER(strlen(search->name), 58U)) == 0) {
            enum kube_outcome outcome = cli_load(session, FLEET_POD, session->ns);

            return outcome == KUBE_OK || outcome == KUBE_FORBIDDEN;
        }
    return true;
}

bool cli_search_load(struct cli_search *search)
{
    struct cli_session *session = search->session;

    follow_pod(search);

    bool has_receipts = load_receipts_by_name(search);
    bool has_workloads = has_receipts && load_workloads_by_name(search);
    enum kube_outcome outcome =
        has_workloads ? KUBE_OK : cli_load(session, FLEET_WORKLOAD, session->ns);
    search->sees_workloads = outcome == KUBE_OK;
    if ((outcome != KUBE_OK && outcome != KUBE_FORBIDDEN) || !load_pods_if_needed(search))
        return false;

    /* No field has the name of a Deployment's pod. */
    if (!has_workloads && !session->fleet->objects[FLEET_START_RECEIPT])
        has_receipts &= !cli_search_means(search, "Pod", "");
    if (!has_receipts && load_receipts(search, NULL) != KUBE_OK)
        return false;
    fleet_divide(session->fleet);
    return true;
}

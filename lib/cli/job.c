#include "cli/job.h"

#include "base/compare.h"
#include "cli/session.h"
#include "fleet/decode.h"

#include <strings.h>

struct search {
    struct cli_session *session;
    const char *kind; /* as typed, or NULL */
    const char *name;
    enum fleet_kind listing;
};

static struct cli_identity identify_receipt(const struct fleet_object *object,
                                            const struct receipt_subject *subject)
{
    return (struct cli_identity){object->ns,       subject->job_kind,      subject->job_name,
                                 subject->job_uid, subject->workload_name, object->created_at};
}

struct cli_identity cli_identify(const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;
    struct cli_identity identity =
        workload      ? (struct cli_identity){workload->object.ns,   workload->job.kind,
                                              workload->job.name,    workload->job.uid,
                                              workload->object.name, workload->object.created_at}
        : work->start ? identify_receipt(&work->start->object, &work->start->record.subject)
                      : identify_receipt(&work->recalls.items[0]->object,
                                         &work->recalls.items[0]->record.subject);

    if (!identity.kind || !identity.name) {
        identity.kind = "Workload";
        identity.name = identity.workload ?: "";
    }
    return identity;
}

bool cli_is_batch_job(const struct fleet_work *work)
{
    const struct receipt_subject *subject = work->start ? &work->start->record.subject : NULL;

    return subject && text_equal(subject->job_kind, control_job_kind.name) &&
           text_equal(subject->job_api_version, control_job_kind.api_version);
}

/* As kubectl spells kinds: job, jobs, Job or job.batch. */
static bool means(const char *typed, const char *kind)
{
    size_t length = strlen(kind);

    if (!typed)
        return true;
    if (strncasecmp(typed, kind, length) != 0)
        return false;
    typed += length + (typed[length] == 's');
    return !*typed || *typed == '.';
}

static bool matches(const struct search *search, const struct cli_identity *identity)
{
    return (text_equal(identity->name, search->name) && means(search->kind, identity->kind)) ||
           (text_equal(identity->workload, search->name) && means(search->kind, "Workload"));
}

static void on_receipt(void *context, json_t *receipt)
{
    const struct search *search = context;

    if (text_equal(jsonx_string(receipt, "spec.job.name"), search->name) ||
        text_equal(jsonx_string(receipt, "spec.workload.name"), search->name))
        fleet_observe(search->session->fleet, search->listing, receipt, time_now());
}

/* Closed ones too, which the daemon and so cli_load leave out. */
static bool load_receipts(struct search *search, enum fleet_kind kind)
{
    struct cli_session *session = search->session;
    struct kube_listing listing = {&control_kinds[kind].kube, session->ns, NULL, on_receipt,
                                   search};

    search->listing = kind;
    enum kube_outcome outcome = cli_list_receipts(session, &listing);
    return outcome == KUBE_OK || outcome == KUBE_NOT_FOUND;
}

static void follow_pod(struct search *search)
{
    struct cli_session *session = search->session;
    json_auto_t *pod = NULL;

    if (!search->kind || !means(search->kind, "Pod") || !session->ns)
        return;
    cli_get(session, &control_kinds[FLEET_POD].kube, session->ns, search->name, &pod);

    const char *workload = jsonx_annotation(pod, "kueue.x-k8s.io/workload");
    if (workload) {
        search->kind = "workload";
        search->name = arena_strdup(&session->arena, workload);
    }
}

static int compare_recency(const struct fleet_work *a, const struct fleet_work *b)
{
    ORDER_BY(a->workload != NULL, b->workload != NULL);
    ORDER_BY(cli_identify(a).submitted_at, cli_identify(b).submitted_at);
    ORDER_BY(a->start && a->start->record.open, b->start && b->start->record.open);
    return 0;
}

static bool pick_latest(const struct search *search, struct cli_job *job)
{
    MAP_EACH(work, search->session->fleet->works) {
        struct cli_identity identity = cli_identify(work);

        if (!matches(search, &identity))
            continue;
        if (job->work &&
            !(text_equal(identity.ns, job->ns) && text_equal(identity.kind, job->kind)))
            return error_set(&search->session->error,
                             "both %s/%s in namespace %s and %s/%s in namespace %s have that name; "
                             "give KIND/NAME and -n",
                             job->kind, job->name, job->ns, identity.kind, identity.name,
                             identity.ns);
        job->earlier += job->work != NULL;
        if (job->work && compare_recency(work, job->work) <= 0)
            continue;
        job->work = work;
        job->ns = identity.ns;
        job->kind = identity.kind;
        job->name = identity.name;
    }
    return true;
}

/* A Job that was made again under its old name must not be given the old one's story. */
static void check_batch_job(const struct search *search, struct cli_job *job)
{
    const char *ns = job->ns ?: search->session->ns;
    json_auto_t *found = NULL;

    if (!ns || !means(search->kind, "Job") ||
        (job->work && !(text_equal(job->kind, "Job") && text_equal(job->name, search->name))))
        return;

    enum kube_outcome outcome =
        cli_get(search->session, &control_job_kind, ns, search->name, &found);
    job->sees_batch_jobs = outcome == KUBE_OK || outcome == KUBE_NOT_FOUND;
    if (!found)
        return;

    struct cli_batch_job *batch_job = ARENA_NEW(&search->session->arena, struct cli_batch_job, 1);
    *batch_job = cli_batch_read(search->session, found);
    job->batch_job = batch_job;
    if (job->work && text_equal(cli_identify(job->work).uid, batch_job->uid))
        return;
    job->earlier += job->work != NULL;
    job->work = NULL;
    job->ns = ns;
    job->kind = "Job";
    job->name = search->name;
}

enum cli_status cli_find_job(struct cli_session *session, struct cli_job *job)
{
    const char *typed = session->options.job, *slash = strchr(typed, '/');
    struct search search = {.session = session, .name = slash ? slash + 1 : typed};

    *job = (struct cli_job){0};
    if (slash)
        search.kind = CLI_SAY(session, "%.*s", (int)(slash - typed), typed);
    follow_pod(&search);

    enum kube_outcome outcome = cli_load(session, FLEET_WORKLOAD, session->ns);
    job->sees_workloads = outcome == KUBE_OK;
    if ((outcome != KUBE_OK && outcome != KUBE_FORBIDDEN) ||
        !load_receipts(&search, FLEET_START_RECEIPT) ||
        !load_receipts(&search, FLEET_RECLAIM_RECEIPT) || !pick_latest(&search, job))
        return CLI_TROUBLE;
    check_batch_job(&search, job);
    if (job->work || job->batch_job)
        return CLI_OK;

    text_line(stderr, "error: no Job%s or receipt in %s is named \"%s\"%s",
              job->sees_workloads ? ", Workload" : "",
              session->ns ? CLI_SAY(session, "namespace %s", session->ns) : "any namespace", typed,
              session->ns ? "; give its namespace with -n" : "");
    return CLI_REFUSED;
}

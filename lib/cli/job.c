#include "cli/job.h"

#include "base/compare.h"
#include "cli/search.h"
#include "fleet/job_name.h"

/* A Deployment may have had thousands of pods. */
#define MOST_ENDED_PARTS 8

static struct cli_identity identify(const struct fleet *fleet, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;
    const struct fleet_object *object = workload      ? &workload->object
                                        : work->start ? &work->start->object
                                                      : &work->recalls.items[0]->object;
    struct receipt_subject subject = work->start ? work->start->record.subject
                                     : workload
                                         ? (struct receipt_subject){.workload_name = object->name}
                                         : work->recalls.items[0]->record.subject;

    if (workload)
        fleet_name_job(fleet, workload, &subject);

    bool is_bare = !subject.job_kind || !subject.job_name;
    return (struct cli_identity){
        .ns = object->ns,
        .kind = is_bare ? "Workload" : subject.job_kind,
        .name = is_bare ? subject.workload_name ?: "" : subject.job_name,
        .uid = subject.job_uid,
        .workload = subject.workload_name,
        .known = fleet_job_kind(subject.job_api_version, subject.job_kind),
        .submitted_at = object->created_at,
    };
}

struct cli_identity cli_identify(const struct fleet_work *work)
{
    return identify(NULL, work);
}

bool cli_is_batch_job(const struct fleet_work *work)
{
    const struct receipt_subject *subject = work->start ? &work->start->record.subject : NULL;

    return subject && text_equal(subject->job_kind, control_job_kind.name) &&
           text_equal(subject->job_api_version, control_job_kind.api_version);
}

static bool names_job(const struct cli_search *search, const struct cli_identity *identity)
{
    return text_equal(identity->name, search->name) &&
           cli_search_means(search, identity->kind,
                            identity->known ? identity->known->short_name : "");
}

static int compare_recency(const void *first, const void *second)
{
    const struct fleet_work *a = *(const struct fleet_work *const *)first;
    const struct fleet_work *b = *(const struct fleet_work *const *)second;

    ORDER_BY(a->workload != NULL, b->workload != NULL);
    ORDER_BY(cli_identify(a).submitted_at, cli_identify(b).submitted_at);
    ORDER_BY(a->start && a->start->record.open, b->start && b->start->record.open);
    return strcmp(cli_identify(a).workload ?: "", cli_identify(b).workload ?: "");
}

static bool is_live(const struct cli_job *job, const struct fleet_work *work)
{
    if (job->sees_workloads)
        return work->workload && !work->workload->finished;
    return work->start && work->start->record.open;
}

/* Of all that has borne the name, keeps the latest and the other parts of its job. */
static void keep_parts(const struct fleet *fleet, struct cli_job *job)
{
    const struct fleet_work **all = job->parts.items;
    size_t count = job->parts.count, kept = 0, ended = 0;

    qsort(all, count, sizeof(*all), compare_recency);
    job->work = all[count - 1];

    struct cli_identity latest = identify(fleet, job->work);
    bool in_parts = latest.known && (latest.known->traits & KIND_IN_PARTS);
    for (size_t i = count; i-- > 0;)
        if (all[i] == job->work || (text_equal(identify(fleet, all[i]).uid, latest.uid) &&
                                    ((is_live(job, all[i]) && (in_parts || latest.uid)) ||
                                     (in_parts && ended++ < MOST_ENDED_PARTS))))
            all[count - ++kept] = all[i];
    job->parts.items += count - kept;
    job->parts.count = kept;
    job->earlier = count - kept;
    job->name = latest.name;
}

static bool pick_work(const struct cli_search *search, struct cli_job *job)
{
    struct cli_session *session = search->session;

    MAP_EACH(work, session->fleet->works) {
        struct cli_identity identity = identify(session->fleet, work);

        if (work->follows ||
            (!names_job(search, &identity) &&
             !cli_search_names_workload(search, identity.workload) &&
             !(work->workload && cli_search_names_workload(search, work->workload->object.name))))
            continue;
        if (job->parts.count &&
            !(text_equal(identity.ns, job->ns) && text_equal(identity.kind, job->kind)))
            return error_set(&session->error,
                             "both %s/%s in namespace %s and %s/%s in namespace %s have that name; "
                             "give KIND/NAME and -n",
                             job->kind, job->name, job->ns, identity.kind, identity.name,
                             identity.ns);
        ARENA_ADD(&session->arena, &job->parts, work);
        job->ns = identity.ns;
        job->kind = identity.kind;
        job->name = identity.name;
    }
    if (job->parts.count)
        keep_parts(session->fleet, job);
    return true;
}

/* A Job that was made again under its old name must not be given the old one's story. */
static void check_batch_job(const struct cli_search *search, struct cli_job *job)
{
    const char *ns = job->ns ?: search->session->ns;
    json_auto_t *found = NULL;

    if (!ns || !cli_search_means(search, "Job", "") ||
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
    job->earlier += job->parts.count;
    job->parts.count = 0;
    job->work = NULL;
    job->ns = ns;
    job->kind = "Job";
    job->name = search->name;
}

static enum cli_status find(struct cli_session *session, struct cli_job *job, bool reads_all)
{
    const char *typed = session->options.job, *slash = strchr(typed, '/');
    struct cli_search search = {session, .name = slash ? slash + 1 : typed, .reads_all = reads_all};

    *job = (struct cli_job){0};
    if (slash)
        search.kind = CLI_SAY(session, "%.*s", (int)(slash - typed), typed);
    if (!cli_search_load(&search))
        return CLI_TROUBLE;
    job->sees_workloads = search.sees_workloads;
    if (!pick_work(&search, job))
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

enum cli_status cli_find_job(struct cli_session *session, struct cli_job *job)
{
    return find(session, job, true);
}

enum cli_status cli_glance_at_job(struct cli_session *session, struct cli_job *job)
{
    return find(session, job, false);
}

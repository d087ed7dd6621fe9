#include "cli/batch.h"

#include "fleet/kueue_message.h"
#include "kube/list.h"

#define BEHIND ", and its receipt is behind"

struct cli_batch_job cli_batch_read(struct cli_session *session, const json_t *job)
{
    struct arena *arena = &session->arena;

    return (struct cli_batch_job){
        .ns = arena_strdup(arena, jsonx_string(job, "metadata.namespace") ?: ""),
        .name = arena_strdup(arena, jsonx_string(job, "metadata.name") ?: ""),
        .uid = arena_strdup(arena, jsonx_string(job, "metadata.uid") ?: ""),
        .local_queue = arena_strdup(arena, jsonx_label(job, "kueue.x-k8s.io/queue-name")),
        .suspended = jsonx_bool(job, "spec.suspend", false),
        .ended = jsonx_condition_true(job, "Complete") || jsonx_condition_true(job, "Failed"),
    };
}

struct loading {
    struct cli_session *session;
    struct cli_batch batch;
};

static void on_job(void *context, json_t *job)
{
    struct loading *loading = context;

    ARENA_ADD(&loading->session->arena, &loading->batch.jobs,
              cli_batch_read(loading->session, job));
}

static int compare_uids(const void *a, const void *b)
{
    return strcmp(((const struct cli_batch_job *)a)->uid, ((const struct cli_batch_job *)b)->uid);
}

struct cli_batch cli_batch_load(struct cli_session *session, const char *ns)
{
    struct loading loading = {.session = session};
    struct kube_listing listing = {&control_job_kind, ns, NULL, on_job, &loading};

    if (kube_list_blocking(session->client, &listing, &session->error) != KUBE_OK)
        return (struct cli_batch){0};
    loading.batch.known = true;
    LIST_SORT(&loading.batch.jobs, compare_uids);
    return loading.batch;
}

const struct cli_batch_job *cli_batch_find(const struct cli_batch *batch, const char *uid)
{
    return uid && batch->jobs.count
               ? bsearch(&(struct cli_batch_job){.uid = uid}, batch->jobs.items, batch->jobs.count,
                         sizeof(*batch->jobs.items), compare_uids)
               : NULL;
}

struct cli_standing cli_batch_correct(struct cli_standing recorded, const struct fleet_work *work,
                                      const struct cli_batch_job *job)
{
    const struct receipt_run *run = work->start ? LIST_LAST(&work->start->record.runs) : NULL;
    bool has_quota = run && !run->ended_at;

    if (recorded.state >= CLI_FINISHED)
        return recorded;
    if (!job || job->ended)
        return (struct cli_standing){.state = job ? CLI_FINISHED : CLI_DELETED};
    if (job->suspended && recorded.state >= CLI_RUNNING)
        return (struct cli_standing){.state = CLI_WAITING,
                                     .message = "its Job is suspended" BEHIND};
    if (!job->suspended && recorded.state == CLI_WAITING && !has_quota)
        return (struct cli_standing){.state = CLI_ADMITTED,
                                     .message = "Kueue has let its Job start" BEHIND};
    return recorded;
}

struct cli_standing cli_batch_standing(const struct cli_batch_job *job, bool sees_workloads)
{
    const char *message =
        !job->local_queue
            ? "it names no LocalQueue in the label kueue.x-k8s.io/queue-name, and has no receipt"
        : sees_workloads ? "Kueue has no Workload for it"
        : job->suspended ? "it waits for Kueue to admit it, and no start has been promised"
                         : "it is not suspended, and reclaimd has recorded nothing about it";

    return (struct cli_standing){
        .state = job->ended       ? CLI_FINISHED
                 : job->suspended ? CLI_WAITING
                                  : CLI_ADMITTED,
        .reason =
            job->local_queue && job->suspended && !job->ended && !sees_workloads ? "Queued" : NULL,
        .message = message};
}

struct hearing {
    const struct cli_batch_job *job;
    json_t *workload; /* the Job's Event that names it */
    json_t *latest;   /* by workload */
};

static instant_ms last_seen(const json_t *event)
{
    return jsonx_time(event, "lastTimestamp") ?: jsonx_time(event, "eventTime");
}

static void on_event(void *context, json_t *event)
{
    struct hearing *hearing = context;
    const char *reason = jsonx_string(event, "reason"),
               *name = jsonx_string(event, "involvedObject.name") ?: "";

    if (text_equal(reason, "CreatedWorkload") &&
        text_equal(jsonx_string(event, "involvedObject.uid"), hearing->job->uid)) {
        json_decref(hearing->workload);
        hearing->workload = json_incref(event);
    } else if (text_equal(reason, "Pending") &&
               text_equal(jsonx_string(event, "involvedObject.kind"), "Workload") &&
               last_seen(event) >= last_seen(json_object_get(hearing->latest, name))) {
        json_object_set(hearing->latest, name, event);
    }
}

const char *cli_batch_complaint(struct cli_session *session, const struct cli_batch_job *job)
{
    static const struct kube_kind kind = {"v1", "Event", "events", true};
    json_auto_t *latest = json_object();
    struct hearing hearing = {.job = job, .latest = latest};
    struct kube_listing listing = {&kind, job->ns, NULL, on_event, &hearing};

    kube_list_where(session->client, &listing, CLI_SAY(session, "involvedObject.uid=%s", job->uid),
                    &session->error);

    /* "Created Workload: NAMESPACE/NAME" */
    json_auto_t *created = TAKE(hearing.workload);
    const char *slash = strrchr(jsonx_string(created, "message") ?: "", '/');
    if (slash)
        kube_list_where(
            session->client, &listing,
            CLI_SAY(session, "involvedObject.kind=Workload,involvedObject.name=%s", slash + 1),
            &session->error);

    json_decref(hearing.workload);

    const json_t *event = slash ? json_object_get(latest, slash + 1) : NULL;
    const char *plain =
        kueue_message_restate(&session->arena, kueue_message_read(jsonx_string(event, "message")));

    return plain ? CLI_SAY(session, "at %s, Kueue said: %s", time_format(last_seen(event)).text,
                           plain)
                 : NULL;
}

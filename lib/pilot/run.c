#include "pilot/run.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "control/kinds.h"
#include "pilot/course.h"
#include "pilot/manifest.h"
#include "pilot/pool.h"

#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

#define TICK_MS 100
#define PASSING_MS (3 * SECOND_MS)
#define KUEUE_MS (5 * SECOND_MS)
#define BLIND_MS (30 * SECOND_MS)
#define RETRY_MS (20 * SECOND_MS)
#define SWEEP_MS (2 * MINUTE_MS) /* beyond the pods' grace */

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught;

/* A terminal that closes may hang up more than once, and that is no call to give up. */
static void on_signal(int number)
{
    if (caught && number != SIGHUP) {
        signal(number, SIG_DFL);
        raise(number);
    }
    caught = caught ?: number;
}

/* A signal that the parent ignores, as `nohup` does, stays ignored. */
static void handle_endings(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], handler) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

int pilot_caught_signal(void)
{
    return caught;
}

const char *pilot_new_id(struct arena *arena)
{
    static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
    unsigned char *id = ARENA_NEW(arena, unsigned char, 6);

    if (getrandom(id, 5, 0) != 5)
        abort();
    for (int i = 0; i < 5; i++)
        id[i] = (unsigned char)letters[id[i] % (sizeof(letters) - 1)];
    return (const char *)id;
}

void pilot_run_say(const struct pilot_run *run, const char *format, ...)
{
    long seconds = (long)((time_monotonic() - run->began_at) / SECOND_MS);
    AUTO_FREE char *text = MEM_FORMAT(format);
    AUTO_FREE char *line = mem_printf("%3ld:%02ld  %s", seconds / 60, seconds % 60, text);
    run->show(line);
}

static void follow(struct pilot_run *run, struct pilot_job *job)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *state = pilot_job_describe(job, &arena);
    duration_ms now = time_monotonic();

    if (job->start.actual_start && !job->started_at)
        job->started_at = now;
    if (!text_equal(state, job->state)) {
        job->state = arena_strdup(&run->record->arena, state);
        job->changed_at = now;
    }
    if (pilot_job_is_refused(job))
        job->refusal = job->state;
    if (text_equal(job->state, job->shown) ||
        (pilot_job_is_in_passing(job) && now < job->changed_at + PASSING_MS))
        return;
    job->shown = job->state;
    pilot_run_say(run, "%s %s", job->name, job->state);
}

/* False once the cluster has been out of sight for long. */
static bool look(struct pilot_run *run)
{
    pilot_watches_look(run->watches, TICK_MS);
    LIST_EACH(job, &run->record->jobs)
        if ((*job)->uid && !(*job)->removed)
            follow(run, *job);
    if (!pilot_watches_blind_to(run->watches))
        run->sighted_at = time_monotonic();
    return time_monotonic() < run->sighted_at + BLIND_MS;
}

bool pilot_run_wait(struct pilot_run *run)
{
    struct fleet *fleet = pilot_watches_fleet(run->watches);
    const char *cohort = run->scenario->cohort;

    /* Nothing is decided on an old view. */
    while (look(run) && !caught && pilot_watches_blind_to(run->watches))
        continue;
    if (caught)
        return error_set(&run->error, "interrupted");
    if (pilot_watches_blind_to(run->watches))
        return error_set(&run->error, "cannot watch %s; check the connection and your rights",
                         pilot_watches_blind_to(run->watches));
    if (!pilot_pool_policy(fleet, cohort, &run->error))
        return false;
    if (!text_equal(fleet_scope(fleet, cohort)->state->digest.text, run->policy.text))
        return error_set(&run->error, "the policy of cohort %s was changed meanwhile", cohort);
    return run->tolerates_others || pilot_pool_is_clear(fleet, cohort, run->record, &run->error);
}

bool pilot_run_open(struct pilot_run *run)
{
    handle_endings(on_signal);
    signal(SIGPIPE, SIG_IGN); /* or `pilot | head` would leave its Jobs */
    run->began_at = run->sighted_at = time_monotonic();
    run->watches = pilot_watches_open(run->config, run->reclaimd_ns, run->scenario, run->record);
    return pilot_run_wait(run);
}

void pilot_run_close(struct pilot_run *run)
{
    pilot_watches_close(TAKE(run->watches));
    handle_endings(SIG_DFL);
}

bool pilot_send(struct kube_client *client, const struct kube_request *request,
                struct kube_result *result)
{
    duration_ms deadline = time_monotonic() + RETRY_MS;

    while (!kube_send_blocking(client, request, result)) {
        if ((result->outcome != KUBE_RETRYABLE && result->outcome != KUBE_UNKNOWN) ||
            time_monotonic() >= deadline)
            return false;
        json_decref(result->body);
        sleep(1);
    }
    return true;
}

json_t *pilot_run_manifest(const struct pilot_run *run, const struct pilot_job *job)
{
    const struct pilot_entry *entry = job->entry;
    struct pilot_stamp stamp = {
        .pilot = run->record->id,
        .cohort = run->scenario->cohort,
        .ns = entry->place.ns,
        .name = job->name,
        .local_queue = entry->place.local_queue,
        .class_name = entry->place.class->name,
        .lifetime = pilot_course_longest(run->scenario),
        .topology = entry->place.class->topology,
        .nodes = entry->place.flavor ? &entry->place.flavor->node_labels : NULL,
    };

    return pilot_manifest_stamp(entry->manifest, &stamp);
}

bool pilot_run_create(struct pilot_run *run, struct pilot_job *job)
{
    json_auto_t *manifest = pilot_run_manifest(run, job);
    struct kube_request request = {KUBE_CREATE, &control_job_kind, job->entry->place.ns, job->name,
                                   .body = manifest};
    struct kube_result result;

    job->attempted = true;
    /* Only a try whose answer was lost can have taken that name. */
    if (!pilot_send(run->client, &request, &result) && result.outcome == KUBE_ALREADY_EXISTS) {
        json_decref(result.body);
        request.verb = KUBE_GET;
        pilot_send(run->client, &request, &result);
    }

    json_auto_t *created = result.body;
    if (result.outcome == KUBE_OK) {
        job->uid = arena_strdup(&run->record->arena, jsonx_string(created, "metadata.uid"));
        return true;
    }
    job->attempted = result.outcome != KUBE_INVALID && result.outcome != KUBE_FORBIDDEN;
    return error_set(&run->error, "cannot create Job %s/%s: %s", request.ns, job->name,
                     result.error.text);
}

static bool delete_object(struct kube_client *client, struct kube_request request,
                          struct error *error)
{
    struct kube_result result;

    request.verb = KUBE_DELETE;
    pilot_send(client, &request, &result);
    json_decref(result.body);
    return result.outcome == KUBE_OK || result.outcome == KUBE_NOT_FOUND ||
           error_set(error, "cannot delete %s %s/%s: %s", request.kind->name, request.ns,
                     request.name, result.error.text);
}

bool pilot_run_remove(struct pilot_run *run, struct pilot_job *job, struct error *error)
{
    const char *ns = job->entry->place.ns;

    /* A stand-in would sit out its grace, with nothing to save. If this fails, it does. Its pods go
     * before its Job, since a kubelet keeps to the grace of a pod's first deletion. */
    LIST_EACH(pod, &job->pods)
        if (job->entry->stands_in && !pod->ended &&
            !delete_object(run->client,
                           (struct kube_request){.kind = &control_kinds[FLEET_POD].kube,
                                                 .ns = ns,
                                                 .name = pod->name,
                                                 .uid = pod->uid,
                                                 .has_grace = true,
                                                 .grace_seconds = 1},
                           NULL))
            break;
    if (!delete_object(
            run->client,
            (struct kube_request){.kind = &control_job_kind, .ns = ns, .name = job->name}, error))
        return false;
    job->removed = true;
    job->removed_at = time_monotonic();
    return true;
}

/* A Job that has left a pod or its Workload so far, or NULL. */
static const struct pilot_job *find_remains(const struct pilot_run *run)
{
    LIST_EACH(job, &run->record->jobs) {
        /* Kueue may be making its Workload at this moment. */
        if ((*job)->removed && !(*job)->had_workload &&
            time_monotonic() < (*job)->removed_at + KUEUE_MS)
            return *job;
        LIST_EACH(pod, &(*job)->pods)
            if (!pod->gone)
                return *job;
    }
    FLEET_EACH(workload, workload, pilot_watches_fleet(run->watches), FLEET_WORKLOAD) {
        const struct pilot_job *job = pilot_record_find(run->record, workload->job.uid);

        if (job)
            return job;
    }
    return NULL;
}

/* Returns go first, which withdraws the notices that they caused. With the API server out of
 * reach, it does not wait out the retries of every Job. */
static bool remove_all(struct pilot_run *run, struct error *error)
{
    bool done = true;

    for (size_t i = run->record->jobs.count; i > 0; i--) {
        struct pilot_job *job = run->record->jobs.items[i - 1];

        if (!job->attempted || job->removed || pilot_run_remove(run, job, error))
            continue;
        done = false;
        if (!look(run))
            break;
    }
    return done;
}

static duration_ms longest_grace(const struct pilot_scenario *scenario)
{
    int64_t seconds = 0;

    LIST_EACH(entry, &scenario->entries)
        seconds =
            GREATER(seconds, jsonx_integer(entry->manifest,
                                           "spec.template.spec.terminationGracePeriodSeconds", 0));
    return LESSER(seconds, HOUR_MS / SECOND_MS) * SECOND_MS;
}

bool pilot_run_sweep(struct pilot_run *run, struct error *error)
{
    if (!remove_all(run, error))
        return false;

    duration_ms deadline = time_monotonic() + SWEEP_MS + longest_grace(run->scenario);
    while (look(run) && find_remains(run) && time_monotonic() < deadline)
        continue;

    const struct pilot_job *left = find_remains(run);
    return !left || error_set(error, "Job %s/%s is deleted, but its pods were not seen to go",
                              left->entry->place.ns, left->name);
}

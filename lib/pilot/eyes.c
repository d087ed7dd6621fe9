#include "pilot/eyes.h"

#include "base/json.h"
#include "base/text.h"
#include "control/informer.h"
#include "control/kinds.h"
#include "pilot/manifest.h"

#include <event2/event.h>

#define LONGEST_BACKOFF_MS (2 * SECOND_MS)

static const enum fleet_kind pool_kinds[] = {FLEET_STATE, FLEET_COHORT, FLEET_QUEUE,
                                             FLEET_LOCAL_QUEUE, FLEET_WORKLOAD};

/* A watch that feeds the record. */
struct tap {
    struct pilot_eyes *eyes;
    const struct kube_kind *kind;
    pilot_observer *observe;
    json_t *known; /* the pilot's Jobs or pods that exist, by uid */
    json_t *unlisted;
    struct kube_watch *watch;
};

struct pilot_eyes {
    struct event_base *loop;
    struct kube_client *client;
    struct fleet *fleet;
    struct pilot_record *record;
    struct informer pool[COUNT_OF(pool_kinds)];
    LIST(struct tap *) taps;
};

static void show(const struct tap *tap, const json_t *object, bool deleted)
{
    tap->observe(tap->eyes->record, &(struct pilot_sight){object, deleted, time_now()});
}

static void on_list_begun(void *context)
{
    struct tap *tap = context;

    if (tap->known)
        json_object_update(tap->unlisted, tap->known);
}

static void on_object(void *context, json_t *object)
{
    const struct tap *tap = context;
    const char *uid = jsonx_string(object, "metadata.uid") ?: "";

    show(tap, object, false);
    if (tap->known) {
        json_object_set(tap->known, uid, object);
        json_object_del(tap->unlisted, uid);
    }
}

static void on_deleted(void *context, json_t *object)
{
    const struct tap *tap = context;

    show(tap, object, true);
    json_object_del(tap->known, jsonx_string(object, "metadata.uid") ?: "");
}

static void on_list_complete(void *context)
{
    const struct tap *tap = context;
    const char *uid;
    json_t *object;

    json_object_foreach(tap->unlisted, uid, object)
        on_deleted(context, object);
    json_object_clear(tap->unlisted);
}

static void add_tap(struct pilot_eyes *eyes, struct tap wanted, const char *ns, const char *labels)
{
    struct tap *tap = *LIST_ADD(&eyes->taps, mem_alloc(1, sizeof(wanted)));

    *tap = wanted;
    tap->eyes = eyes;
    tap->watch = kube_watch_new(eyes->client, &(struct kube_watch_options){
                                                  .kind = tap->kind,
                                                  .ns = ns,
                                                  .label_selector = labels,
                                                  .on_list_begun = on_list_begun,
                                                  .on_object = on_object,
                                                  .on_deleted = on_deleted,
                                                  .on_list_complete = on_list_complete,
                                                  .context = tap,
                                                  .backoff.limit = LONGEST_BACKOFF_MS,
                                              });
}

static void watch_pool(struct pilot_eyes *eyes, const char *reclaimd_ns)
{
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++) {
        eyes->pool[i] = (struct informer){eyes->fleet, pool_kinds[i], .own_ns = reclaimd_ns};
        informer_watch(&eyes->pool[i], eyes->client,
                       (struct kube_watch_options){.backoff.limit = LONGEST_BACKOFF_MS});
    }
}

static void watch_own(struct pilot_eyes *eyes, const struct kube_kind *kind,
                      pilot_observer *observe)
{
    AUTO_FREE char *labels = mem_printf(PILOT_LABEL "=%s", eyes->record->id);

    add_tap(
        eyes,
        (struct tap){
            .kind = kind, .observe = observe, .known = json_object(), .unlisted = json_object()},
        NULL, labels);
}

/* Closed receipts count too, and a cluster can have very many in other namespaces. */
static void watch_namespace(struct pilot_eyes *eyes, const char *ns)
{
    static const struct {
        enum fleet_kind kind;
        pilot_observer *observe;
    } kinds[] = {{FLEET_START_RECEIPT, pilot_observe_start},
                 {FLEET_RECLAIM_RECEIPT, pilot_observe_recall},
                 {FLEET_AGENT, pilot_observe_agent}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add_tap(
            eyes,
            (struct tap){.kind = &control_kinds[kinds[i].kind].kube, .observe = kinds[i].observe},
            ns, NULL);
}

struct pilot_eyes *pilot_eyes_open(const struct kube_config *config, const char *reclaimd_ns,
                                   const struct pilot_scenario *scenario,
                                   struct pilot_record *record)
{
    struct pilot_eyes *eyes = mem_alloc(1, sizeof(*eyes));
    AUTO_LIST LIST(const char *) namespaces = {0};

    *eyes =
        (struct pilot_eyes){mem_check(event_base_new()), .fleet = fleet_new(), .record = record};
    eyes->client = kube_client_new(eyes->loop, config,
                                   &(struct kube_client_options){.program = "kubectl-reclaim"});
    watch_pool(eyes, reclaimd_ns);
    watch_own(eyes, &control_job_kind, pilot_observe_job);
    watch_own(eyes, &control_kinds[FLEET_POD].kube, pilot_observe_pod);
    LIST_EACH(entry, &scenario->entries)
        if (text_index(entry->place.ns, namespaces.items, namespaces.count) < 0)
            watch_namespace(eyes, *LIST_ADD(&namespaces, entry->place.ns));
    return eyes;
}

void pilot_eyes_close(struct pilot_eyes *eyes)
{
    if (!eyes)
        return;
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++)
        kube_watch_free(eyes->pool[i].watch);
    LIST_EACH(tap, &eyes->taps) {
        kube_watch_free((*tap)->watch);
        json_decref((*tap)->known);
        json_decref((*tap)->unlisted);
        free(*tap);
    }
    free(eyes->taps.items);
    kube_client_free(eyes->client);
    event_base_free(eyes->loop);
    fleet_free(eyes->fleet);
    free(eyes);
}

static void update_text(struct arena *arena, const char **kept, const char *text)
{
    if (!text_equal(*kept, text))
        *kept = arena_strdup(arena, text);
}

static void note_workloads(struct pilot_eyes *eyes)
{
    struct arena *arena = &eyes->record->arena;

    FLEET_EACH(workload, workload, eyes->fleet, FLEET_WORKLOAD) {
        struct pilot_job *job = text_starts_with(workload->job.name ?: "", PILOT_JOB_PREFIX)
                                    ? pilot_record_find(eyes->record, workload->job.uid)
                                    : NULL;

        if (job)
            job->had_workload = true;
        if (!job || job->removed)
            continue;
        job->turned_away = workload->active && workload->pending.text;
        update_text(arena, &job->hold, workload->hold.reason);
        update_text(arena, &job->why, job->hold ? workload->hold.message : workload->pending.text);
    }
}

void pilot_eyes_look(struct pilot_eyes *eyes, duration_ms duration)
{
    event_base_loopexit(eyes->loop,
                        &(struct timeval){duration / SECOND_MS, duration % SECOND_MS * 1000});
    event_base_dispatch(eyes->loop);
    fleet_divide(eyes->fleet);
    note_workloads(eyes);
}

struct fleet *pilot_eyes_fleet(const struct pilot_eyes *eyes)
{
    return eyes->fleet;
}

const char *pilot_eyes_blind_to(const struct pilot_eyes *eyes)
{
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++)
        if (!kube_watch_healthy(eyes->pool[i].watch))
            return control_kinds[pool_kinds[i]].kube.plural;
    LIST_EACH(tap, &eyes->taps)
        if (!kube_watch_healthy((*tap)->watch))
            return (*tap)->kind->plural;
    return NULL;
}

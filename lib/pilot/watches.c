#include "pilot/watches.h"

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
struct record_watch {
    struct pilot_watches *watches;
    const struct kube_kind *kind;
    pilot_observer *observe;
    json_t *known; /* the pilot's Jobs or pods that exist, by uid */
    json_t *unlisted;
    struct kube_watch *watch;
};

struct pilot_watches {
    struct event_base *loop;
    struct kube_client *client;
    struct fleet *fleet;
    struct pilot_record *record;
    struct informer pool[COUNT_OF(pool_kinds)];
    LIST(struct record_watch *) of_record;
};

static void show(const struct record_watch *each, const json_t *object, bool deleted)
{
    each->observe(each->watches->record, &(struct pilot_event){object, deleted, time_now()});
}

static void on_list_begun(void *context)
{
    struct record_watch *each = context;

    if (each->known)
        json_object_update(each->unlisted, each->known);
}

static void on_object(void *context, json_t *object)
{
    const struct record_watch *each = context;
    const char *uid = jsonx_string(object, "metadata.uid") ?: "";

    show(each, object, false);
    if (each->known) {
        json_object_set(each->known, uid, object);
        json_object_del(each->unlisted, uid);
    }
}

static void on_deleted(void *context, json_t *object)
{
    const struct record_watch *each = context;

    show(each, object, true);
    json_object_del(each->known, jsonx_string(object, "metadata.uid") ?: "");
}

static void on_list_complete(void *context)
{
    const struct record_watch *each = context;
    const char *uid;
    json_t *object;

    json_object_foreach(each->unlisted, uid, object)
        on_deleted(context, object);
    json_object_clear(each->unlisted);
}

static void add_watch(struct pilot_watches *watches, struct record_watch wanted, const char *ns,
                      const char *labels)
{
    struct record_watch *each = *LIST_ADD(&watches->of_record, mem_alloc(1, sizeof(wanted)));

    *each = wanted;
    each->watches = watches;
    each->watch = kube_watch_new(watches->client, &(struct kube_watch_options){
                                                      .kind = each->kind,
                                                      .ns = ns,
                                                      .label_selector = labels,
                                                      .on_list_begun = on_list_begun,
                                                      .on_object = on_object,
                                                      .on_deleted = on_deleted,
                                                      .on_list_complete = on_list_complete,
                                                      .context = each,
                                                      .backoff.limit = LONGEST_BACKOFF_MS,
                                                  });
}

static void watch_pool(struct pilot_watches *watches, const char *reclaimd_ns)
{
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++) {
        watches->pool[i] = (struct informer){watches->fleet, pool_kinds[i], .own_ns = reclaimd_ns};
        informer_watch(&watches->pool[i], watches->client,
                       (struct kube_watch_options){.backoff.limit = LONGEST_BACKOFF_MS});
    }
}

static void watch_own(struct pilot_watches *watches, const struct kube_kind *kind,
                      pilot_observer *observe)
{
    AUTO_FREE char *labels = mem_printf(PILOT_LABEL "=%s", watches->record->id);

    add_watch(
        watches,
        (struct record_watch){
            .kind = kind, .observe = observe, .known = json_object(), .unlisted = json_object()},
        NULL, labels);
}

/* Closed receipts count too, and a cluster can have very many in other namespaces. */
static void watch_namespace(struct pilot_watches *watches, const char *ns)
{
    static const struct {
        enum fleet_kind kind;
        pilot_observer *observe;
    } kinds[] = {{FLEET_START_RECEIPT, pilot_observe_start},
                 {FLEET_RECLAIM_RECEIPT, pilot_observe_recall},
                 {FLEET_AGENT, pilot_observe_agent}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add_watch(watches,
                  (struct record_watch){.kind = &control_kinds[kinds[i].kind].kube,
                                        .observe = kinds[i].observe},
                  ns, NULL);
}

struct pilot_watches *pilot_watches_open(const struct kube_config *config, const char *reclaimd_ns,
                                         const struct pilot_scenario *scenario,
                                         struct pilot_record *record)
{
    struct pilot_watches *watches = mem_alloc(1, sizeof(*watches));
    AUTO_LIST LIST(const char *) namespaces = {0};

    *watches =
        (struct pilot_watches){mem_check(event_base_new()), .fleet = fleet_new(), .record = record};
    watches->client = kube_client_new(watches->loop, config,
                                      &(struct kube_client_options){.program = "kubectl-reclaim"});
    watch_pool(watches, reclaimd_ns);
    watch_own(watches, &control_job_kind, pilot_observe_job);
    watch_own(watches, &control_kinds[FLEET_POD].kube, pilot_observe_pod);
    LIST_EACH(entry, &scenario->entries)
        if (text_index(entry->place.ns, namespaces.items, namespaces.count) < 0)
            watch_namespace(watches, *LIST_ADD(&namespaces, entry->place.ns));
    return watches;
}

void pilot_watches_close(struct pilot_watches *watches)
{
    if (!watches)
        return;
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++)
        kube_watch_free(watches->pool[i].watch);
    LIST_EACH(each, &watches->of_record) {
        kube_watch_free((*each)->watch);
        json_decref((*each)->known);
        json_decref((*each)->unlisted);
        free(*each);
    }
    free(watches->of_record.items);
    kube_client_free(watches->client);
    event_base_free(watches->loop);
    fleet_free(watches->fleet);
    free(watches);
}

static void update_text(struct arena *arena, const char **kept, const char *text)
{
    if (!text_equal(*kept, text))
        *kept = arena_strdup(arena, text);
}

static void note_workloads(struct pilot_watches *watches)
{
    struct arena *arena = &watches->record->arena;

    FLEET_EACH(workload, workload, watches->fleet, FLEET_WORKLOAD) {
        struct pilot_job *job = text_starts_with(workload->job.name ?: "", PILOT_JOB_PREFIX)
                                    ? pilot_record_find(watches->record, workload->job.uid)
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

void pilot_watches_look(struct pilot_watches *watches, duration_ms duration)
{
    event_base_loopexit(watches->loop,
                        &(struct timeval){duration / SECOND_MS, duration % SECOND_MS * 1000});
    event_base_dispatch(watches->loop);
    fleet_divide(watches->fleet);
    note_workloads(watches);
}

struct fleet *pilot_watches_fleet(const struct pilot_watches *watches)
{
    return watches->fleet;
}

const char *pilot_watches_blind_to(const struct pilot_watches *watches)
{
    for (size_t i = 0; i < COUNT_OF(pool_kinds); i++)
        if (!kube_watch_healthy(watches->pool[i].watch))
            return control_kinds[pool_kinds[i]].kube.plural;
    LIST_EACH(each, &watches->of_record)
        if (!kube_watch_healthy((*each)->watch))
            return (*each)->kind->plural;
    return NULL;
}

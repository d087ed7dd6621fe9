#include "pilot/pool.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/spelling.h"
#include "base/text.h"
#include "fleet/names.h"
#include "pilot/manifest.h"
#include "pilot/record.h"

#define SPARE_TIME_MS (10 * MINUTE_MS)
#define MOST_NAMED 3

typedef LIST(const char *) words;

const struct policy *pilot_pool_policy(struct fleet *fleet, const char *cohort, struct error *error)
{
    const struct fleet_state *state = fleet_scope(fleet, cohort)->state;

    if (!state || !state->policy)
        error_set(error, "cohort %s has no policy in force; see kubectl reclaim doctor", cohort);
    else if (state->policy->mode != POLICY_ENFORCE)
        error_set(error,
                  "cohort %s is only observed, so nothing would be recalled; give its "
                  "policy \"mode: enforce\"",
                  cohort);
    else if (state->paused)
        error_set(error, "cohort %s is paused (%s); kubectl reclaim resume ends that", cohort,
                  state->paused);
    else
        return state->policy;
    return NULL;
}

static const char *hint(struct arena *arena, const char *word, const words *choices)
{
    const char *meant = word ? spelling_nearest(word, choices->items, choices->count) : NULL;
    const char *all = "";

    if (meant)
        return arena_printf(arena, "; did you mean \"%s\"?", meant);
    for (size_t i = 0; i < LESSER(choices->count, (size_t)12); i++)
        all = arena_printf(arena, "%s%s%s", all, i ? ", " : "; use one of: ", choices->items[i]);
    return all;
}

static bool find_cluster_queue(const struct pilot_entry *entry, const struct fleet *fleet,
                               const char *cohort, struct error *error)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    words members = {0};

    FLEET_EACH(queue, queue, fleet, FLEET_QUEUE) {
        if (!text_equal(fleet_root_of(fleet, queue->parent), cohort))
            continue;
        if (text_equal(queue->object.name, entry->cluster_queue))
            return queue->admits ||
                   error_set(error, "ClusterQueue %s is stopped or not active", queue->object.name);
        ARENA_ADD(&arena, &members, queue->object.name);
    }
    return error_set(error, "cohort %s has no ClusterQueue \"%s\"%s", cohort, entry->cluster_queue,
                     hint(&arena, entry->cluster_queue, &members));
}

/* Of several, the manifest's own namespace and LocalQueue are preferred. */
static bool find_local_queue(struct pilot_entry *entry, const struct fleet *fleet,
                             struct error *error)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *own_ns = jsonx_string(entry->manifest, "metadata.namespace");
    const char *own_queue = pilot_manifest_label(entry->manifest, PILOT_QUEUE_LABEL);
    words namespaces = {0};

    FLEET_EACH(local_queue, local, fleet, FLEET_LOCAL_QUEUE) {
        if (local->stopped || !text_equal(local->cluster_queue, entry->cluster_queue))
            continue;
        if (text_index(local->object.ns, namespaces.items, namespaces.count) < 0)
            ARENA_ADD(&arena, &namespaces, local->object.ns);
        if (!entry->place.ns || (text_equal(local->object.ns, entry->ns ?: own_ns) &&
                                 (!text_equal(entry->place.ns, local->object.ns) ||
                                  text_equal(local->object.name, own_queue)))) {
            entry->place.ns = local->object.ns;
            entry->place.local_queue = local->object.name;
        }
    }
    if (!namespaces.count)
        return error_set(error, "no LocalQueue leads to ClusterQueue %s; create one",
                         entry->cluster_queue);
    if (text_equal(entry->place.ns, entry->ns ?: own_ns) || (!entry->ns && namespaces.count == 1))
        return true;
    if (entry->ns)
        return error_set(error, "namespace %s has no LocalQueue for ClusterQueue %s%s", entry->ns,
                         entry->cluster_queue, hint(&arena, entry->ns, &namespaces));
    return error_set(error, "ClusterQueue %s serves several namespaces, so add \"namespace:\"%s",
                     entry->cluster_queue, hint(&arena, NULL, &namespaces));
}

static bool find_class(struct pilot_entry *entry, const struct policy *policy, struct error *error)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *name = entry->class_name ?: pilot_manifest_annotation(entry->manifest, FLEET_CLASS);
    size_t count;
    const struct policy_class *const *classes =
        policy_classes_of(policy, entry->cluster_queue, &count);
    words names = {0};

    for (size_t i = 0; i < count; i++) {
        if (!name || text_equal(name, classes[i]->name)) {
            entry->place.class = classes[i];
            return true;
        }
        ARENA_ADD(&arena, &names, classes[i]->name);
    }
    if (!count)
        return error_set(error, "the policy gives ClusterQueue %s no class", entry->cluster_queue);
    return error_set(error, "ClusterQueue %s may not use class \"%s\"%s", entry->cluster_queue,
                     name, hint(&arena, name, &names));
}

static bool find_flavor(struct pilot_entry *entry, const struct fleet *fleet, struct error *error)
{
    const struct fleet_queue *queue = fleet_find(fleet, FLEET_QUEUE, NULL, entry->cluster_queue);
    const policy_names *allowed = &entry->place.class->flavors;
    const char *first = NULL;
    bool has_others = false;

    if (!allowed->count)
        return true;
    LIST_EACH(quota, &queue->quotas)
        if (text_index(quota->flavor, allowed->items, allowed->count) < 0)
            has_others = true;
        else
            first = first ?: quota->flavor;
    entry->place.flavor = has_others ? fleet_find(fleet, FLEET_FLAVOR, NULL, first) : NULL;
    return first || error_set(error, "ClusterQueue %s has no flavor that class %s may use",
                              entry->cluster_queue, entry->place.class->name);
}

/* The longest that its terms let anybody wait. */
static duration_ms longest_wait(const struct policy_class *class)
{
    return class->promises ? class->promise.start_within
           : class->yields ? class->yield.min_runtime + class->yield.notice
                           : 0;
}

bool pilot_pool_place(struct pilot_scenario *scenario, const struct fleet *fleet,
                      const struct policy *policy, struct policy_remarks *problems)
{
    duration_ms longest = 0;
    struct error error;

    LIST_EACH(entry, &scenario->entries)
        if (find_cluster_queue(entry, fleet, scenario->cohort, &error) &&
            find_local_queue(entry, fleet, &error) && find_class(entry, policy, &error) &&
            find_flavor(entry, fleet, &error))
            longest = GREATER(longest, longest_wait(entry->place.class));
        else
            policy_remarks_add(problems, entry->line, entry->name, error.text);
    scenario->timeout = scenario->timeout ?: longest + SPARE_TIME_MS;
    return !problems->total;
}

static bool has_live_pod(const struct fleet_group *group)
{
    for (const struct fleet_pod *pod = group ? group->pods : NULL; pod; pod = pod->group_next)
        if (!pod->ended)
            return true;
    return false;
}

static bool is_alive(const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    return (workload && !workload->finished &&
            (workload->active || workload->hold.reason || workload->reserved_in)) ||
           has_live_pod(work->named) || has_live_pod(work->owned);
}

static const char *describe(struct arena *arena, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;

    if (workload)
        return arena_printf(arena, "%s %s/%s", workload->job.kind ?: "Workload",
                            workload->object.ns, workload->job.name ?: workload->object.name);
    return work->start ? arena_printf(arena, "the pods of Workload %s/%s", work->start->object.ns,
                                      work->start->record.subject.workload_name ?: work->uid)
                       : "the pods of a deleted Workload";
}

bool pilot_pool_is_clear(struct fleet *fleet, const char *cohort, const struct pilot_record *record,
                         struct error *error)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *names = "";
    size_t count = 0;

    for (const struct fleet_work *work = fleet_scope(fleet, cohort)->works; work;
         work = work->next) {
        if (!is_alive(work) ||
            (record && work->workload && pilot_record_find(record, work->workload->job.uid)))
            continue;
        if (count++ < MOST_NAMED)
            names =
                arena_printf(&arena, "%s%s%s", names, *names ? ", " : "", describe(&arena, work));
    }
    if (count > MOST_NAMED)
        names = arena_printf(&arena, "%s and %zu more", names, count - MOST_NAMED);
    return !count || error_set(error,
                               "cohort %s has other work, which a pilot could recall or "
                               "delay: %s",
                               cohort, names);
}

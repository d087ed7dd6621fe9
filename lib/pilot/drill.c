#include "pilot/drill.h"

#include "base/json.h"
#include "base/text.h"
#include "control/kinds.h"
#include "fleet/names.h"
#include "pilot/manifest.h"

/* reclaimd's watches are not ordered with each other, so a Job may meet the gate before its request
 * does, and a receipt may be seen before the record that follows from it. */
#define HEAD_START_MS (2 * SECOND_MS)
#define SETTLING_MS (15 * SECOND_MS)

#define PRIORITY_LABEL "kueue.x-k8s.io/priority-class"

bool pilot_drill_scenario(struct pilot_scenario *scenario, json_t *manifest, const char *ns,
                          const struct fleet *fleet, struct error *error)
{
    const char *name = pilot_manifest_label(manifest, PILOT_QUEUE_LABEL);

    ns = jsonx_string(manifest, "metadata.namespace") ?: ns;
    if (!name)
        return error_set(error, "it names no queue; add the label " PILOT_QUEUE_LABEL);

    const struct fleet_local_queue *local = fleet_find(fleet, FLEET_LOCAL_QUEUE, ns, name);
    if (!local)
        return error_set(error, "namespace %s has no LocalQueue %s", ns, name);

    const struct fleet_queue *queue = fleet_find(fleet, FLEET_QUEUE, NULL, local->cluster_queue);
    if (!queue || !*fleet_root_of(fleet, queue->parent))
        return error_set(error, "LocalQueue %s/%s leads to no ClusterQueue in a cohort", ns, name);

    if (queue->preempts_within || queue->reclaims)
        return error_set(error,
                         "Kueue could preempt other work for it in ClusterQueue %s; see "
                         "kubectl reclaim doctor",
                         local->cluster_queue);

    /* It is not to go ahead of the tenant's real work. */
    json_object_del(jsonx_at(manifest, "metadata.labels"), PRIORITY_LABEL);
    scenario->cohort = arena_strdup(&scenario->arena, fleet_root_of(fleet, queue->parent));
    scenario->rounds = 1;
    ARENA_ADD(&scenario->arena, &scenario->entries,
              {.name = "drill",
               .cluster_queue = arena_strdup(&scenario->arena, local->cluster_queue),
               .ns = arena_strdup(&scenario->arena, ns),
               .count = 1,
               .lasts = TIME_NEVER,
               .manifest = json_incref(manifest)});
    return true;
}

bool pilot_drill_check(const struct pilot_scenario *scenario, struct error *error)
{
    const struct pilot_entry *entry = scenario->entries.items;
    const struct policy_class *class = entry->place.class;

    if (!class->yields || class->yield.checkpoint != POLICY_CHECKPOINT_REQUIRED)
        return error_set(error,
                         "its class, %s, has no \"checkpoint: required\", so a recall would "
                         "test nothing; name one that has with " FLEET_CLASS,
                         class->name);
    if (!pilot_manifest_annotation(entry->manifest, FLEET_CHECKPOINT_DIR) &&
        !pilot_manifest_annotation(entry->manifest, FLEET_VERIFY_COMMAND))
        return error_set(error, "its pods declare no checkpoint; add " FLEET_CHECKPOINT_DIR
                                ", and the agent with kubectl reclaim inject");
    return true;
}

/* A NULL `text` removes the request. */
static bool annotate(struct kube_client *client, const struct fleet_state *state, const char *pilot,
                     const char *text, struct error *error)
{
    AUTO_FREE char *key = mem_printf(FLEET_STATE_DRILL_PREFIX "%s", pilot);
    json_auto_t *patch = json_pack("{s:{s:{s:s?}}}", "metadata", "annotations", key, text);
    struct kube_request request = {KUBE_MERGE_PATCH, &control_kinds[FLEET_STATE].kube,
                                   state->object.ns, state->object.name, .body = patch};
    struct kube_result result;
    bool done = pilot_send(client, &request, &result);

    json_decref(result.body);
    return done || error_set(error, "cannot patch ConfigMap %s/%s: %s", request.ns, request.name,
                             result.error.text);
}

bool pilot_drill_withdraw(struct kube_client *client, const struct fleet_state *state,
                          const char *pilot, struct error *error)
{
    return annotate(client, state, pilot, NULL, error);
}

/* pilot_run_wait() has made sure that there is one. */
static const struct fleet_state *state_of(const struct pilot_run *run)
{
    return fleet_scope(pilot_watches_fleet(run->watches), run->scenario->cohort)->state;
}

static bool ask(struct pilot_run *run, const struct pilot_job *job)
{
    json_auto_t *request = json_pack("{s:s, s:s, s:s*}", "namespace", job->entry->place.ns, "job",
                                     job->name, "uid", job->uid);
    AUTO_FREE char *text = mem_check(json_dumps(request, JSON_COMPACT));

    return annotate(run->client, state_of(run), run->record->id, text, &run->error);
}

const struct reclaim_receipt *pilot_drill_recall(const struct pilot_job *job)
{
    LIST_EACH(recall, &job->recalls)
        if (recall->evicted_at)
            return recall;
    return NULL;
}

static bool read_finding(struct pilot_run *run, const struct pilot_job *job,
                         struct pilot_drill *drill)
{
    const struct reclaim_receipt *recall = pilot_drill_recall(job);

    if (!recall)
        return false;
    LIST_EACH(recipe, &state_of(run)->recipes) {
        if (!text_equal(recipe->ns, job->entry->place.ns) ||
            !text_equal(recipe->name, recall->recipe) || recipe->time < recall->evicted_at)
            continue;
        /* A success that another job of the recipe earned is not this drill's. */
        if (!recipe->failure && !recall->resume.proven_at)
            return false;
        drill->finding = recipe->failure ? PILOT_FAILED : PILOT_TESTED;
        drill->reason = arena_strdup(&run->record->arena, recipe->failure);
        return true;
    }
    return false;
}

/* A busy cohort may have room later, so only what is wrong with the job itself is final. */
static bool is_hopeless(const struct pilot_job *job)
{
    static const char *const final[] = {"Untested",     "RecipeFailed", "TooSlow",
                                        "UnknownClass", "NoCheckpoint", "CheckpointWouldBeLost",
                                        "WrongFlavor",  "WrongTopology"};
    const struct reclaim_receipt *recall = pilot_drill_recall(job);

    return time_monotonic() >= job->changed_at + SETTLING_MS &&
           (pilot_job_is_over(job) || (recall && recall->phase == PHASE_SETTLED) ||
            (job->hold && text_index(job->hold, final, COUNT_OF(final)) >= 0));
}

static bool let_reclaimd_see(struct pilot_run *run)
{
    for (duration_ms until = time_monotonic() + HEAD_START_MS; time_monotonic() < until;)
        if (!pilot_run_wait(run))
            return false;
    return true;
}

bool pilot_drill_run(struct pilot_run *run, struct pilot_drill *drill)
{
    pilot_record_add_round(run->record, run->scenario, 1);

    struct pilot_job *job = run->record->jobs.items[0];
    duration_ms deadline = time_monotonic() + run->scenario->timeout;

    /* First by name, so that it is never a claim; then by `uid`, so that no other Job gains. */
    if (!ask(run, job) || !let_reclaimd_see(run) || !pilot_run_create(run, job) || !ask(run, job))
        return false;
    while (pilot_run_wait(run)) {
        bool late = time_monotonic() >= deadline;

        if (read_finding(run, job, drill))
            return true;
        if (late || is_hopeless(job)) {
            drill->reason = arena_printf(&run->record->arena, "%sthe job %s",
                                         late ? "at the timeout, " : "", job->state);
            return true;
        }
    }
    return false;
}

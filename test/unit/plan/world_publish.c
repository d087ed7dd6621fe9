/* The watches: the world's objects as the fleet would have decoded them. */
#include "world.h"

#include "base/compare.h"
#include "fleet/decoder.h"
#include "fleet/marks.h"
#include "policy/parse.h"

#define GPU "nvidia.com/gpu"

static const char *const racks[] = {"a", "b", "c", "d", "e", "f", "g", "h"};

struct view {
    struct world *world;
    struct fleet *fleet;
    bool all;
    int late_percent;
};

static bool is_due(const struct view *view, struct world_stamp *stamp)
{
    if (view->all)
        return stamp->version;
    if (!stamp->unseen)
        return false;
    stamp->unseen = world_chance(view->world, view->late_percent);
    view->world->busy = true;
    return !stamp->unseen;
}

static void *begin(enum fleet_kind kind, const char *ns, const char *name, const char *uid,
                   struct world_stamp stamp, instant_ms created_at)
{
    struct fleet_object *object = fleet_object_new(kind, ns, name, uid);

    object->version = stamp.version;
    object->created_at = created_at / SECOND_MS * SECOND_MS;
    return object;
}

static quantity_milli units(int count)
{
    return count == WORLD_NONE ? FLEET_NO_LIMIT : count * QUANTITY_UNIT;
}

static void publish_queue(const struct view *view, const struct world_queue *source)
{
    struct fleet_queue *queue = begin(source->terms ? FLEET_QUEUE : FLEET_COHORT, NULL,
                                      source->name, source->name, source->stamp, 0);

    queue->parent = source->parent == WORLD_NONE ? NULL : view->world->queues[source->parent].name;
    queue->admits = true;
    queue->weight = units(source->weight);
    queue->strict_fifo = source->strict_fifo;
    queue->gated = !source->ungated;
    for (int i = 0; i < (view->world->one_flavor ? 1 : WORLD_FLAVORS + view->world->counts_cpu);
         i++) {
        const struct world_quota *quota = &source->quotas[i];

        queue->has_fence |= quota->fenced != WORLD_NONE || quota->capped != WORLD_NONE;
        ARENA_ADD(&queue->object.arena, &queue->quotas,
                  {.flavor = world_flavors[i],
                   .resource = i == WORLD_CPU ? "cpu" : GPU,
                   .group = i == WORLD_CPU,
                   .flavor_index = i % WORLD_FLAVORS,
                   .nominal = units(quota->nominal),
                   .borrowing_limit = units(quota->borrowing),
                   .lending_limit = units(quota->lending),
                   .fenced_to = units(quota->fenced),
                   .capped = quota->capped != WORLD_NONE,
                   .capped_to = units(quota->capped)});
    }
    fleet_put(view->fleet, &queue->object);
    if (!source->terms)
        return;

    struct fleet_local_queue *local =
        begin(FLEET_LOCAL_QUEUE, WORLD_NAMESPACE, source->name, source->name, source->stamp, 0);
    local->cluster_queue = source->name;
    fleet_put(view->fleet, &local->object);
}

static void publish_flavors(const struct view *view)
{
    struct fleet_topology *topology =
        begin(FLEET_TOPOLOGY, NULL, "racks", "racks", (struct world_stamp){0}, 0);

    ARENA_ADD(&topology->object.arena, &topology->levels, "rack");
    if (view->world->assigns_nodes)
        ARENA_ADD(&topology->object.arena, &topology->levels, FLEET_HOSTNAME_KEY);
    fleet_put(view->fleet, &topology->object);
    for (int i = 0; i < WORLD_QUOTAS; i++) {
        struct fleet_flavor *flavor = begin(FLEET_FLAVOR, NULL, world_flavors[i], world_flavors[i],
                                            (struct world_stamp){0}, 0);

        if (i != WORLD_CPU)
            ARENA_ADD(&flavor->object.arena, &flavor->node_labels, {"flavor", world_flavors[i]});
        flavor->topology = view->world->racks || view->world->assigns_nodes ? "racks" : NULL;
        fleet_put(view->fleet, &flavor->object);
    }
}

static void publish_node(const struct view *view, const struct world_node *source)
{
    struct fleet_node *node = begin(FLEET_NODE, NULL, source->name, source->name, source->stamp, 0);
    struct arena *arena = &node->object.arena;

    ARENA_ADD(arena, &node->labels, {"flavor", world_flavors[source->flavor]});
    ARENA_ADD(arena, &node->labels, {"rack", racks[source->rack]});
    ARENA_ADD(arena, &node->labels, {FLEET_HOSTNAME_KEY, node->object.name});
    LIST_EACH(label, &source->labels)
        ARENA_ADD(arena, &node->labels, *label);
    ARENA_ADD(arena, &node->allocatable, {GPU, units(source->gpus)});
    ARENA_ADD(arena, &node->allocatable, {"pods", units(1000)});
    ARENA_ADD(arena, &node->allocatable, {"cpu", units(1000)});
    node->mark = node->object.name;
    node->marked = view->world->steers;
    node->ready = !source->dead;
    node->cordoned = source->cordoned;
    node->cordoned_at = source->cordoned_at;
    if (source->dead)
        node->unready_since = time_whole_second(source->dead_since ?: view->world->now);
    fleet_put(view->fleet, &node->object);
}

static void add_request(const struct world *world, struct fleet_state *state,
                        const struct world_job *job)
{
    const struct world_request *source = &job->request;
    struct fleet_recall_request *request =
        ARENA_ADD(&state->object.arena, &state->recall_requests,
                  {job->uid, source->attempt, .notice = source->notice});

    if (source->node != WORLD_NONE)
        ARENA_ADD(&state->object.arena, &request->nodes,
                  {world->nodes.items[source->node].name, source->node_version});
}

static void publish_state(const struct view *view)
{
    const struct world *world = view->world;
    struct fleet_state *state =
        begin(FLEET_STATE, "system", "state", "state", world->state_stamp, 0);
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict;

    state->cohort = world->queues[0].name;
    state->policy = policy_parse(world->policy_text, strlen(world->policy_text), &verdict);
    state->digest = verdict.digest;
    state->since = WORLD_EPOCH;
    state->paused = world->paused;
    state->enforced_at = world->stays_enforced ? WORLD_EPOCH : TIME_UNSET;
    LIST_EACH(job, &world->jobs)
        if ((*job)->request.stored)
            add_request(world, state, *job);
    state->recipes = world->recipes;
    state->savers = world->savers;
    state->history = world->history;
    if (world->drill.job)
        ARENA_ADD(&state->object.arena, &state->drills, world->drill);
    fleet_put(view->fleet, &state->object);
}

static void add_places(const struct world *world, const struct world_job *job,
                       struct fleet_pod_set *set, struct arena *arena)
{
    if (job->has_rack) {
        struct fleet_domain *domain = ARENA_ADD(arena, &set->domains, {.count = job->spec.pods});

        ARENA_ADD(arena, &domain->labels, {"rack", racks[job->rack]});
    }
    LIST_EACH(place, &job->places) {
        if (place == job->places.items || *place != place[-1]) {
            struct fleet_domain *domain = ARENA_ADD(arena, &set->domains, {0});

            ARENA_ADD(arena, &domain->labels,
                      {FLEET_HOSTNAME_KEY, world->nodes.items[*place].name});
        }
        set->domains.items[set->domains.count - 1].count++;
    }
}

static struct fleet_pod_set pod_set_of(const struct world *world, const struct world_job *job,
                                       struct arena *arena)
{
    const struct world_spec *spec = &job->spec;
    struct fleet_pod_set set = {.name = "main",
                                .count = spec->pods + (job->reserved ? 0 : spec->optional_pods),
                                .min_count = spec->pods,
                                .required_level = spec->one_rack ? "rack" : NULL,
                                .wants_topology = spec->one_rack};
    struct fleet_requirement *flavor =
        ARENA_ADD(arena, &set.constraints.node_selector, {.key = "flavor"});

    ARENA_ADD(arena, &flavor->values, world_flavors[spec->flavor]);
    if (spec->any_flavor)
        ARENA_ADD(arena, &flavor->values, world_flavors[!spec->flavor]);
    LIST_EACH(label, &spec->selector) {
        struct fleet_requirement *own =
            ARENA_ADD(arena, &set.constraints.node_selector, {.key = label->key});

        ARENA_ADD(arena, &own->values, label->value);
    }
    add_places(world, job, &set, arena);
    set.constraints.too_large = spec->huge_affinity;
    if (spec->tolerates_all)
        ARENA_ADD(arena, &set.constraints.tolerations, {.any_value = true});
    ARENA_ADD(arena, &set.requests, {GPU, units(spec->gpus)});
    if (job->reserved)
        ARENA_ADD(arena, &set.usage,
                  {world_flavors[spec->flavor], GPU, .quantity = units(world_size(job))});
    if (spec->cpus)
        ARENA_ADD(arena, &set.requests, {"cpu", units(spec->cpus)});
    if (spec->cpus && job->reserved)
        ARENA_ADD(arena, &set.usage,
                  {world_flavors[WORLD_CPU], "cpu", .quantity = units(world_need(job, WORLD_CPU))});
    return set;
}

static void publish_workload(const struct view *view, const struct world_job *job)
{
    const char *queue = view->world->queues[job->spec.queue].name;
    const char *shortage = job->lacks_nodes
                               ? "topology \"racks\" doesn't allow to fit any of its pods"
                               : "insufficient unused quota";

    if (!job->exists) {
        fleet_remove(view->fleet, FLEET_WORKLOAD, WORLD_NAMESPACE, job->name, NULL);
        return;
    }

    struct fleet_workload *workload =
        begin(FLEET_WORKLOAD, WORLD_NAMESPACE, job->name, job->uid, job->stamp, job->submitted_at);
    *workload = (struct fleet_workload){
        .object = workload->object,
        .job = {job->spec.plain_pods ? "v1" : "batch/v1", job->spec.plain_pods ? "Pod" : "Job", job->name, job->name},
        .local_queue = queue,
        .class_name = job->spec.class_name,
        .declares_checkpoint = world_has_agent(job),
        .recipe = world_has_agent(job) ? job->spec.recipe ?: "image" : NULL,
 .spared = job->spared,
        .active = job->active,
        .admitted = job->admitted,
        .evicted = job->evicted,
        .finished = job->finished,
        .answer = job->answer,
        .priority = job->spec.priority,
        .attempt = job->attempt,
        .grace = job->spec.grace,
        .execution_left = job->spec.limit ? job->spec.limit - job->executed : TIME_NEVER,
        .reserved_in = job->reserved ? queue : NULL,
        .pending = kueue_message_read(job->reserved || job->untried ? NULL : job->complaint ?: shortage),
 .preempted = job->preempted && job->evicted,
        .evicted_for = job->evicted_for,
        .preemptor_uid = job->preemptor ? job->preemptor->uid : NULL,
        .submitted_at = job->submitted_at,
        .admitted_at = job->admitted_at,
        .evicted_at = job->evicted_at,
        .finished_at = job->finished_at,
        .hold = job->hold,
    };
    workload->place = fleet_place_copy(&workload->object.arena, job->place);
    ARENA_ADD(&workload->object.arena, &workload->pod_sets,
              pod_set_of(view->world, job, &workload->object.arena));
    fleet_put(view->fleet, &workload->object);
}

/* A kubelet gives whole seconds, which the fleet sharpens if it hears of them in time. */
static instant_ms as_heard(const struct view *view, instant_ms time, instant_ms known)
{
    return fleet_sharpen(&(struct fleet_decoder){.now = view->world->now}, time_whole_second(time),
                         known);
}

static void put_pod(const struct view *view, const struct world_job *job,
                    const struct world_pod *source, bool ended)
{
    static const struct fleet_pod unknown;
    const struct fleet_pod *old =
        fleet_find(view->fleet, FLEET_POD, WORLD_NAMESPACE, source->name) ?: &unknown;
    struct fleet_pod *pod = begin(FLEET_POD, WORLD_NAMESPACE, source->name, source->name,
                                  source->stamp, source->created_at);

    pod->object.deleted_by = source->deleted_by;
    pod->workload = pod->owner_uid = job->name;
    pod->node = source->node == WORLD_NONE ? NULL : view->world->nodes.items[source->node].name;
    pod->obstacle = pod->node ? FLEET_NO_OBSTACLE : job->spec.obstacle;
    pod->unschedulable = !pod->node && source->waited;
    pod->was_unschedulable = old->was_unschedulable || pod->unschedulable;
    pod->declares_checkpoint = world_has_agent(job);
    pod->placed_at = as_heard(view, source->placed_at, old->placed_at);
    pod->started_at = as_heard(view, source->started_at, old->started_at);
    pod->waiting_reason = source->held_from && !source->started_at ? "InitContainerRunning" : NULL;
    pod->gpus = job->spec.gpus;
    pod->tenure.from = time_whole_second(source->held_from);
    pod->interrupted = source->deleted_by && !source->succeeded;
    pod->disruption = (struct fleet_disruption){
        source->disruption, time_whole_second(source->disrupted_at), job->spec.tolerates_cordon};
    pod->evict_at = source->evict_at;
    pod->deletion_grace_seconds = source->deletion_grace_seconds;
    ARENA_ADD(&pod->object.arena, &pod->tenure.requests, {GPU, units(job->spec.gpus)});
    if (job->spec.cpus)
        ARENA_ADD(&pod->object.arena, &pod->tenure.requests, {"cpu", units(job->spec.cpus)});
    if (ended) {
        pod->ended = true;
        pod->succeeded = source->succeeded;
        pod->ended_at = as_heard(view, source->held_until, old->ended_at);
        pod->tenure.until = time_whole_second(source->held_until);
    } else {
        pod->requests = pod->tenure.requests;
    }
    fleet_put(view->fleet, &pod->object);
}

/* A watch shows a pod's last state before its deletion, and a list does not. A pod that is deleted
 * with no grace is gone before its node can report its end. */
static void publish_pod(const struct view *view, const struct world_job *job,
                        const struct world_pod *source)
{
    if (!source->gone || source->remains || (!view->all && !source->unseen_for))
        put_pod(view, job, source,
                source->gone &&
                    (source->remains || source->succeeded || source->deletion_grace_seconds));
    if (source->gone && !source->remains)
        fleet_remove(view->fleet, FLEET_POD, WORLD_NAMESPACE, source->name, NULL);
    if (source->gone)
        fleet_remove(view->fleet, FLEET_AGENT, WORLD_NAMESPACE, source->name, NULL);
}

static void publish_agent(const struct view *view, const struct world_job *job,
                          const struct world_pod *pod)
{
    struct fleet_agent *agent = begin(FLEET_AGENT, WORLD_NAMESPACE, pod->name, pod->name,
                                      pod->agent.stamp, pod->started_at);

    agent->pod_uid = pod->name;
    agent->notice.id = pod->agent.notice;
    agent->notice.evict_at = pod->agent.evict_at;
    agent->answers = pod->agent.answers;
    agent->started = true;
    agent->resumed = pod->agent.resumed_step != RECEIPT_NO_NUMBER;
    agent->resumed_step = pod->agent.resumed_step;
    agent->resumption.step = pod->agent.resumed_step;
    if (agent->resumed && job->spec.comeback == WORLD_RESUMES) {
        agent->resumption.outcome = OUTCOME_RESUMED;
        agent->resumption.evidence = EVIDENCE_WORD;
    } else if (agent->resumed && job->spec.comeback == WORLD_BEGINS_AGAIN &&
               pod->agent.saved_since_start) {
        agent->resumption.outcome = OUTCOME_RESTARTED;
        agent->resumption.evidence = EVIDENCE_EARLIER;
    }
    agent->checkpoint = RECEIPT_NO_CHECKPOINT;
    agent->saved_at = pod->agent.saved_at;
    agent->saved_before_at = pod->agent.saved_before_at;
    if (pod->agent.reported_at) {
        agent->checkpoint.verdict = pod->agent.invalid ? SAVED_INVALID : SAVED_VALID;
        agent->checkpoint.proof = pod->agent.invalid || job->spec.unproven ? 0 : PROOF_MANIFEST;
        agent->checkpoint.step = pod->agent.step;
        agent->checkpoint.reported_at = pod->agent.reported_at;
    }
    fleet_put(view->fleet, &agent->object);
}

static void publish_recall(const struct view *view, struct world_recall *source)
{
    if (!is_due(view, &source->stamp))
        return;

    struct fleet_reclaim_receipt *recall =
        begin(FLEET_RECLAIM_RECEIPT, WORLD_NAMESPACE, source->name, source->name, source->stamp, 0);
    recall->record = source->record;
    fleet_put(view->fleet, &recall->object);
    if (!source->record.open)
        fleet_remove(view->fleet, FLEET_RECLAIM_RECEIPT, WORLD_NAMESPACE, source->name, NULL);
}

/* Only open receipts are watched. */
static void publish_receipts(const struct view *view, struct world_job *job)
{
    if (is_due(view, &job->start_stamp)) {
        struct fleet_start_receipt *start =
            begin(FLEET_START_RECEIPT, WORLD_NAMESPACE, job->start_name, job->start_name,
                  job->start_stamp, 0);

        start->record = job->start;
        fleet_put(view->fleet, &start->object);
        if (!job->start.open)
            fleet_remove(view->fleet, FLEET_START_RECEIPT, WORLD_NAMESPACE, job->start_name, NULL);
    }
    LIST_EACH(recall, &job->recalls)
        publish_recall(view, *recall);
    LIST_EACH(recall, &job->disruptions)
        publish_recall(view, *recall);
}

static void publish_job(const struct view *view, struct world_job *job)
{
    if (is_due(view, &job->stamp))
        publish_workload(view, job);
    LIST_EACH(pod, &job->pods) {
        if (!view->world->lags && is_due(view, &(*pod)->stamp))
            publish_pod(view, job, *pod);
        if (!(*pod)->gone && is_due(view, &(*pod)->agent.stamp))
            publish_agent(view, job, *pod);
    }
    publish_receipts(view, job);
}

void world_publish_job(struct world *world, struct world_job *job)
{
    publish_job(&(struct view){world, world->fleet, false, 0}, job);
}

static void publish(const struct view *view)
{
    struct world *world = view->world;

    if (is_due(view, &world->state_stamp))
        publish_state(view);
    for (int i = 0; i < world->queue_count; i++)
        if (is_due(view, &world->queues[i].stamp))
            publish_queue(view, &world->queues[i]);
    LIST_EACH(node, &world->nodes)
        if (is_due(view, &node->stamp))
            publish_node(view, node);
    LIST_EACH(job, &world->jobs)
        publish_job(view, *job);
}

void world_publish_changes(struct world *world, int late_percent)
{
    publish(&(struct view){world, world->fleet, false, late_percent});
}

static void publish_steering(const struct view *view)
{
    struct fleet_checks *checks =
        begin(FLEET_CHECKS, "system", "checks", "checks", (struct world_stamp){0}, 0);

    checks->steers = true;
    fleet_put(view->fleet, &checks->object);
}

struct fleet *world_publish_all(struct world *world)
{
    struct view view = {world, fleet_new(), true, 0};

    publish_flavors(&view);
    if (world->steers)
        publish_steering(&view);
    publish(&view);
    return view.fleet;
}

/* Kubernetes' own kinds: pods, namespaces and disruption budgets. */
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/wishes.h"

/* When the last container first ran, or TIME_UNSET while one never has. */
static instant_ms read_start(const json_t *pod)
{
    const json_t *statuses = jsonx_at(pod, "status.containerStatuses");
    instant_ms latest = TIME_UNSET;

    if (json_array_size(statuses) < json_array_size(jsonx_at(pod, "spec.containers")))
        return TIME_UNSET;
    JSON_EACH(status, statuses) {
        instant_ms started = jsonx_time(status, "lastState.terminated.startedAt")
                                 ?: jsonx_time(status, "state.running.startedAt")
                                 ?: jsonx_time(status, "state.terminated.startedAt");

        /* A container that could not be launched reports the epoch, which reads as unset. */
        if (!started)
            return TIME_UNSET;
        latest = GREATER(latest, started);
    }
    return latest;
}

static bool has_exited_with_zero(const json_t *pod)
{
    size_t count = 0;

    JSON_EACH(status, jsonx_at(pod, "status.containerStatuses"))
        count += jsonx_integer(status, "state.terminated.exitCode", -1) == 0;
    return count && count == json_array_size(jsonx_at(pod, "spec.containers"));
}

static const char *const status_lists[] = {"status.initContainerStatuses",
                                           "status.containerStatuses"};

static instant_ms read_first_start(const json_t *pod)
{
    static const char *const paths[] = {"lastState.terminated.startedAt", "state.running.startedAt",
                                        "state.terminated.startedAt"};
    instant_ms first = TIME_NEVER;

    for (size_t i = 0; i < COUNT_OF(status_lists); i++)
        JSON_EACH(status, jsonx_at(pod, status_lists[i]))
            for (size_t k = 0; k < COUNT_OF(paths); k++)
                first = LESSER(first, jsonx_time(status, paths[k]) ?: TIME_NEVER);
    return first < TIME_NEVER ? first : TIME_UNSET;
}

/* Unset if no container's end was reported, or one is still said to run, as on a lost node. */
static instant_ms read_end(const json_t *pod)
{
    instant_ms latest = TIME_UNSET;

    for (size_t i = 0; i < COUNT_OF(status_lists); i++)
        JSON_EACH(status, jsonx_at(pod, status_lists[i])) {
            if (jsonx_at(status, "state.running"))
                return TIME_UNSET;
            latest = GREATER(latest, jsonx_time(status, "state.terminated.finishedAt")
                                         ?: jsonx_time(status, "lastState.terminated.finishedAt"));
        }
    return latest;
}

/* A pod cannot have started before it was placed, or after now. If its node says so, the node's
 * clock is wrong, and only the time between its start and its end is believed. */
static void read_tenure(const struct fleet_decoder *decoder, struct fleet_pod *pod,
                        const struct fleet_tenure *old, instant_ms placed)
{
    struct fleet_tenure *tenure = &pod->tenure;
    instant_ms now = time_whole_second(decoder->now), reported = read_first_start(decoder->json);

    tenure->from = old->from;
    tenure->skew = old->skew;
    if (!tenure->from && reported) {
        tenure->from = LESSER(GREATER(reported, placed), now);
        tenure->skew = tenure->from - reported;
    }
    if (!pod->ended)
        return;

    instant_ms ended =
        read_end(decoder->json)
            ?: jsonx_time(jsonx_condition(decoder->json, "DisruptionTarget"), "lastTransitionTime");
    tenure->until =
        old->until ?: GREATER(ended ? LESSER(ended + tenure->skew, now) : now, tenure->from);
}

static bool was_interrupted(const struct fleet_decoder *decoder, const struct fleet_pod *pod)
{
    const struct fleet_pod *old = decoder->old;

    if (old && (old->ended || old->interrupted))
        return old->interrupted;
    return pod->object.deleted_by &&
           (!pod->ended ||
            (pod->object.deleted_by - pod->tenure.until) / SECOND_MS < pod->deletion_grace_seconds);
}

static bool tolerates_cordon(const json_t *pod)
{
    JSON_EACH(toleration, jsonx_at(pod, "spec.tolerations")) {
        const char *key = jsonx_string(toleration, "key") ?: "";

        if (!*key || text_equal(key, "node.kubernetes.io/unschedulable"))
            return true;
    }
    return false;
}

/* The condition comes before the deletion, which may never follow, and can also be put on a pod
 * that had ended or was going anyway. A kubelet fails a pod, and deletes none. */
static struct fleet_disruption read_disruption(const struct fleet_decoder *decoder,
                                               const struct fleet_pod *pod,
                                               const struct fleet_pod *old)
{
    const json_t *condition = jsonx_condition_true(decoder->json, "DisruptionTarget");
    struct fleet_disruption disruption = old->disruption;
    instant_ms time = jsonx_time(condition, "lastTransitionTime");
    bool ends_it = pod->object.deleted_by
                       ? pod->interrupted && (pod->object.deleted_by - time) / SECOND_MS + 1 >=
                                                 pod->deletion_grace_seconds
                       : pod->ended && !pod->succeeded && !old->ended;

    disruption.reason = arena_strdup(decoder->arena, disruption.reason);
    if (disruption.reason || !time || !ends_it || old->object.deleted_by ||
        text_equal(jsonx_string(condition, "reason"), FLEET_DISRUPTION))
        return disruption;
    return (struct fleet_disruption){fleet_read_report(decoder->arena, condition, "reason"), time,
                                     tolerates_cordon(decoder->json)};
}

static bool needs_tenants_files(const json_t *pod)
{
    JSON_EACH(volume, jsonx_at(pod, "spec.volumes")) {
        const json_t *source = jsonx_at(volume, "secret") ?: jsonx_at(volume, "configMap");

        if (source && !jsonx_bool(source, "optional", false))
            return true;
        /* Every pod has the cluster's CA in this way. */
        JSON_EACH(part, jsonx_at(volume, "projected.sources"))
            if ((source = jsonx_at(part, "secret") ?: jsonx_at(part, "configMap")) &&
                !jsonx_bool(source, "optional", false) &&
                !text_starts_with(jsonx_string(volume, "name") ?: "", "kube-api-access-"))
                return true;
    }
    return false;
}

static enum fleet_obstacle read_obstacle(const json_t *json, const struct fleet_pod *pod)
{
    const json_t *scheduled = jsonx_condition(json, "PodScheduled");
    const char *scheduler = jsonx_string(json, "spec.schedulerName") ?: "default-scheduler";
    const char *sandbox =
        jsonx_string(jsonx_condition(json, "PodReadyToStartContainers"), "status");

    if (pod->ended || pod->tenure.from)
        return FLEET_NO_OBSTACLE;
    if (pod->node)
        return text_equal(sandbox, "False") && needs_tenants_files(json) ? FLEET_UNMOUNTED
                                                                         : FLEET_NO_OBSTACLE;
    JSON_EACH(gate, jsonx_at(json, "spec.schedulingGates"))
        if (!text_starts_with(jsonx_string(gate, "name") ?: "", "kueue.x-k8s.io/"))
            return FLEET_GATED;
    if (strcasestr(jsonx_string(scheduled, "message") ?: "", "persistentvolumeclaim"))
        return FLEET_NO_VOLUME;
    return scheduled || text_equal(scheduler, "default-scheduler") ? FLEET_NO_OBSTACLE
                                                                   : FLEET_OTHER_SCHEDULER;
}

static const char *read_waiting_reason(const json_t *pod)
{
    JSON_EACH(status, jsonx_at(pod, "status.initContainerStatuses")) {
        const char *reason = jsonx_string(status, "state.waiting.reason");

        if (jsonx_at(status, "state.running") && !jsonx_bool(status, "ready", false))
            return "InitContainerRunning";
        if (reason)
            return reason;
    }
    JSON_EACH(status, jsonx_at(pod, "status.containerStatuses"))
        if (jsonx_string(status, "state.waiting.reason"))
            return jsonx_string(status, "state.waiting.reason");
    return NULL;
}

static const json_t *controller_of(const json_t *pod)
{
    JSON_EACH(owner, jsonx_at(pod, "metadata.ownerReferences"))
        if (jsonx_bool(owner, "controller", false))
            return owner;
    return NULL;
}

/* A Deployment names each ReplicaSet after itself and the hash of the template. */
static const char *read_deployment(struct arena *arena, const json_t *pod)
{
    const json_t *owner = controller_of(pod);
    const char *name = jsonx_string(owner, "name"), *dash = name ? strrchr(name, '-') : NULL;

    if (!dash || !text_equal(jsonx_string(owner, "kind"), "ReplicaSet") ||
        !text_equal(dash + 1, jsonx_label(pod, "pod-template-hash")))
        return NULL;
    return arena_printf(arena, "%.*s", (int)(dash - name), name);
}

/* Kueue queues the pod itself, alone or in a group. */
static bool is_queued(const json_t *pod)
{
    return text_equal(jsonx_label(pod, "kueue.x-k8s.io/managed"), "true");
}

static const char *read_workload_name(const json_t *pod)
{
    static const char *const keys[] = {"kueue.x-k8s.io/prebuilt-workload-name",
                                       "kueue.x-k8s.io/pod-group-name"};
    const char *name = fleet_annotation(pod, FLEET_WORKLOAD_NAME);

    for (size_t i = 0; i < COUNT_OF(keys) && !name && is_queued(pod); i++)
        name = fleet_annotation(pod, keys[i]) ?: jsonx_label(pod, keys[i]);
    return name;
}

static const char *read_owner_uid(const json_t *pod)
{
    if (is_queued(pod))
        return jsonx_string(pod, "metadata.uid");
    return jsonx_label(pod, "jobset.sigs.k8s.io/jobset-uid")
               ?: jsonx_string(controller_of(pod), "uid");
}

static void read_progress(const struct fleet_decoder *decoder, struct fleet_pod *pod,
                          const struct fleet_pod *old)
{
    const json_t *json = decoder->json, *scheduled = jsonx_condition(json, "PodScheduled");
    const char *phase = jsonx_string(json, "status.phase");
    instant_ms placed = jsonx_time(scheduled, "lastTransitionTime") ?: pod->object.created_at;

    pod->ended = text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
    pod->unschedulable =
        !pod->node && text_equal(jsonx_string(scheduled, "reason"), "Unschedulable");
    pod->placed_at = fleet_sharpen(decoder, pod->node ? placed : TIME_UNSET, old->placed_at);
    pod->started_at = old->started_at ?: fleet_sharpen(decoder, read_start(json), TIME_UNSET);
    if (pod->ended)
        pod->ended_at = fleet_sharpen(decoder, read_end(json), old->ended_at);
    if (!pod->started_at)
        pod->waiting_reason = arena_strdup(decoder->arena, read_waiting_reason(json));
    read_tenure(decoder, pod, &old->tenure, placed);
    pod->succeeded = text_equal(phase, "Succeeded");
    pod->exited_with_zero = has_exited_with_zero(json);
    pod->interrupted = was_interrupted(decoder, pod);
    pod->disruption = read_disruption(decoder, pod, old);
    pod->was_unschedulable = old->was_unschedulable || pod->unschedulable;
    pod->obstacle = read_obstacle(json, pod);
}

static void add_device_claim(struct fleet_pod *pod, json_t *seen, const json_t *holder)
{
    const char *name = fleet_read_text(&pod->object.arena, holder, "resourceClaimName");

    if (!name || json_object_get(seen, name))
        return;
    json_object_set(seen, name, json_true());
    ARENA_ADD(&pod->object.arena, &pod->device_claims, name);
}

static void read_device_claims(struct fleet_pod *pod, const json_t *json)
{
    json_auto_t *seen = mem_check(json_object());

    JSON_EACH(named, jsonx_at(json, "spec.resourceClaims"))
        add_device_claim(pod, seen, named);
    JSON_EACH(generated, jsonx_at(json, "status.resourceClaimStatuses"))
        add_device_claim(pod, seen, generated);
    add_device_claim(pod, seen, jsonx_at(json, "status.extendedResourceClaimStatus"));
    pod->extended_claim = fleet_read_text(&pod->object.arena, json,
                                          "status.extendedResourceClaimStatus.resourceClaimName");
    pod->claim_templates = fleet_read_claim_templates(&pod->object.arena, jsonx_at(json, "spec"));
}

static void read_requests(struct fleet_pod *pod, const json_t *json)
{
    fleet_requests requests = fleet_read_pod_requests(&pod->object.arena, jsonx_at(json, "spec"));

    LIST_EACH(request, &requests)
        if (text_starts_with(request->resource, FLEET_NVIDIA_PREFIX))
            pod->gpus += (int64_t)LESSER(request->quantity / QUANTITY_UNIT, INT32_MAX);
    pod->tenure.requests = requests;
    if (!pod->ended)
        pod->requests = requests;
}

static void read_placement(const struct fleet_decoder *decoder, struct fleet_pod *pod)
{
    const json_t *spec = jsonx_at(decoder->json, "spec");

    pod->labels = fleet_read_pod_labels(decoder->arena, decoder->json);
    pod->ray_cluster = arena_strdup(decoder->arena, jsonx_label(decoder->json, "ray.io/cluster"));
    if (pod->node)
        pod->rules = fleet_read_pod_rules(decoder, spec, &pod->labels);
    else
        pod->volume_claims = fleet_read_volume_claims(decoder->arena, spec);
}

static bool is_tracked(const json_t *json)
{
    const json_t *finalizers = jsonx_at(json, "metadata.finalizers");

    return json_array_size(finalizers) == 1 &&
           text_equal(json_string_value(json_array_get(finalizers, 0)),
                      "batch.kubernetes.io/job-tracking");
}

static uint64_t fingerprint_of(const struct fleet_pod *pod)
{
    const int64_t facts[] = {pod->ended,
                             pod->unschedulable,
                             pod->placed_at,
                             pod->started_at,
                             pod->tenure.from,
                             pod->obstacle,
                             pod->evict_at,
                             pod->disrupted,
                             pod->object.deleted_by,
                             pod->fault ? pod->fault->kind : 0,
                             (int64_t)pod->device_claims.count};

    uint64_t hash = hash_text(hash_text(HASH_START, pod->workload), pod->waiting_reason);

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = hash_number(hash, (uint64_t)facts[i]);
    return hash_bytes(hash, pod->labels.items, pod->labels.count * sizeof(*pod->labels.items));
}

void fleet_decode_pod(const struct fleet_decoder *decoder)
{
    static const struct fleet_pod unknown;
    const struct fleet_pod *old = decoder->old ? decoder->old : &unknown;
    struct fleet_pod *pod = (struct fleet_pod *)decoder->object;
    struct arena *arena = decoder->arena;
    const json_t *json = decoder->json;
    const char *evict_at = fleet_annotation(json, FLEET_EVICT_AT);

    pod->named = arena_strdup(arena, old->named ?: read_workload_name(json));
    pod->first_slice = arena_strdup(arena, old->first_slice || old->node
                                               ? old->first_slice
                                               : fleet_annotation(json, FLEET_FIRST_SLICE));
    pod->workload = pod->first_slice ?: pod->named;
    pod->owner_uid = arena_strdup(arena, old->owner_uid ?: read_owner_uid(json));
    pod->wishes =
        old->node ? fleet_copy_wishes(arena, old->wishes) : fleet_read_wishes(arena, json);
    pod->of_batch_job = text_equal(jsonx_string(controller_of(json), "kind"), "Job");
    pod->disrupted = jsonx_condition_true(json, "DisruptionTarget");
    pod->deployment = read_deployment(arena, json);
    pod->pod_set = arena_strdup(arena, jsonx_label(json, "kueue.x-k8s.io/podset"));
    pod->node = fleet_read_text(arena, json, "spec.nodeName");
    pod->declares_checkpoint = fleet_declares_checkpoint(json);
    pod->tracked = (!decoder->old || old->tracked) && is_tracked(json);
    pod->grace_seconds = jsonx_integer(json, "spec.terminationGracePeriodSeconds", 0);
    pod->deletion_grace_seconds = jsonx_integer(json, "metadata.deletionGracePeriodSeconds", 0);
    if (evict_at && !time_parse(evict_at, &pod->evict_at, NULL))
        pod->evict_at = TIME_UNSET;
    read_progress(decoder, pod, old);
    read_device_claims(pod, json);
    pod->fault = fleet_read_fault(arena, json);
    pod->probe = fleet_read_probe(arena, json);
    read_requests(pod, json);
    if (!pod->ended)
        read_placement(decoder, pod);
    pod->object.fingerprint = fingerprint_of(pod);
}

void fleet_decode_namespace(const struct fleet_decoder *decoder)
{
    const json_t *labels = jsonx_at(decoder->json, "metadata.labels");

    ((struct fleet_namespace *)decoder->object)->labels = fleet_read_labels(decoder->arena, labels);
    fleet_fingerprint(decoder, labels);
}

void fleet_decode_priority_class(const struct fleet_decoder *decoder)
{
    struct fleet_priority_class *class = (struct fleet_priority_class *)decoder->object;

    class->value = jsonx_integer(decoder->json, "value", 0);
    class->preempts = !text_equal(jsonx_string(decoder->json, "preemptionPolicy"), "Never");
    class->is_default = jsonx_bool(decoder->json, "globalDefault", false);
}

void fleet_decode_budget(const struct fleet_decoder *decoder)
{
    struct fleet_budget *budget = (struct fleet_budget *)decoder->object;
    const json_t *selector = jsonx_at(decoder->json, "spec.selector");

    budget->selector = fleet_read_pod_selector(decoder->arena, selector);
    budget->spent = jsonx_integer(decoder->json, "status.disruptionsAllowed", 0) <= 0;
    budget->object.fingerprint = budget->spent;
    fleet_fingerprint(decoder, selector);
}

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/wishes.h"

#define DEFAULT_GRACE_SECONDS 30

/* Tenants choose these numbers, so they are kept within what arithmetic on times can bear. */
static duration_ms seconds(int64_t count)
{
    return LESSER(GREATER(count, 0), DURATION_MAX / SECOND_MS) * SECOND_MS;
}

/* Kueue's counts have 32 bits, but its schema lets some be negative. */
static int64_t read_count(const json_t *root, const char *path, int64_t fallback)
{
    return LESSER(GREATER(jsonx_integer(root, path, fallback), 0), INT32_MAX);
}

static const json_t *entry_named(const json_t *array, const char *name)
{
    JSON_EACH(entry, array)
        if (text_equal(jsonx_string(entry, "name"), name))
            return entry;
    return NULL;
}

static const char *level_value(struct arena *arena, const json_t *values, size_t domain)
{
    const char *prefix = jsonx_string(values, "individual.prefix");
    const char *suffix = jsonx_string(values, "individual.suffix");
    const char *root =
        json_string_value(json_array_get(jsonx_at(values, "individual.roots"), domain));

    if (!root)
        return fleet_read_text(arena, values, "universal");
    return arena_printf(arena, "%s%s%s", prefix ? prefix : "", root, suffix ? suffix : "");
}

/* Domains differ in some level, so there are no more than the values that are spelled out. */
static size_t count_domains(const json_t *slice)
{
    size_t most = 1;

    JSON_EACH(values, jsonx_at(slice, "valuesPerLevel"))
        most = GREATER(most, json_array_size(jsonx_at(values, "individual.roots")));
    return LESSER((size_t)read_count(slice, "domainCount", 0), most);
}

static void read_slice(struct arena *arena, struct fleet_pod_set *set, const json_t *levels,
                       const json_t *slice)
{
    const json_t *counts = jsonx_at(slice, "podCounts.individual");
    size_t domains = LESSER(count_domains(slice), (size_t)set->count);

    for (size_t i = 0; i < domains; i++) {
        struct fleet_domain domain = {
            .count = read_count(slice, "podCounts.universal",
                                json_integer_value(json_array_get(counts, i))),
        };

        JSON_EACH(level, levels)
            ARENA_ADD(
                arena, &domain.labels,
                {arena_strdup(arena, json_string_value(level)),
                 level_value(arena, json_array_get(jsonx_at(slice, "valuesPerLevel"), level_index),
                             i)});
        ARENA_ADD(arena, &set->domains, domain);
    }
}

static void read_assignment(struct arena *arena, struct fleet_pod_set *set,
                            const json_t *assignment, int64_t finished)
{
    int64_t admitted = read_count(assignment, "count", set->count);
    const char *resource;
    json_t *flavor;

    set->assigned = LESSER(admitted, set->count);
    set->count = set->min_count = GREATER(LESSER(admitted, set->count - finished), 0);
    json_object_foreach(jsonx_at(assignment, "flavors"), resource, flavor) {
        quantity_milli whole = fleet_read_quantity(
            json_object_get(jsonx_at(assignment, "resourceUsage"), resource), 0);

        if (whole && set->count && json_is_string(flavor))
            ARENA_ADD(arena, &set->usage,
                      {arena_strdup(arena, json_string_value(flavor)),
                       arena_strdup(arena, resource), .quantity = whole * set->count / admitted});
    }
    JSON_EACH(slice, jsonx_at(assignment, "topologyAssignment.slices"))
        read_slice(arena, set, jsonx_at(assignment, "topologyAssignment.levels"), slice);
}

static void read_wish(struct arena *arena, struct fleet_pod_set *set, const json_t *spec,
                      const json_t *figure, int64_t finished)
{
    set->count = GREATER(set->count - finished, 0);
    set->min_count = LESSER(read_count(spec, "minCount", set->count), set->count);
    if (!figure || !set->count)
        return;
    set->charged = fleet_read_requests(arena, jsonx_at(figure, "resources"));
    LIST_EACH(request, &set->charged)
        request->quantity = (request->quantity + set->count - 1) / set->count;
}

static void add_layer(struct arena *arena, struct fleet_pod_set *set, const char *level,
                      int64_t size)
{
    if (level)
        ARENA_ADD(arena, &set->layers, {arena_strdup(arena, level), GREATER(size, 1)});
}

static void read_topology(struct arena *arena, struct fleet_pod_set *set, const json_t *request)
{
    set->required_level = fleet_read_text(arena, request, "required");
    set->preferred_level = fleet_read_text(arena, request, "preferred");
    set->group = fleet_read_text(arena, request, "podSetGroupName");
    JSON_EACH(layer, jsonx_at(request, "podsetSliceRequiredTopologyConstraints"))
        add_layer(arena, set, jsonx_string(layer, "topology"), read_count(layer, "size", 1));
    if (!set->layers.count)
        add_layer(arena, set, jsonx_string(request, "podSetSliceRequiredTopology"),
                  read_count(request, "podSetSliceSize", 1));
    set->wants_topology = set->required_level || set->preferred_level || set->layers.count ||
                          jsonx_at(request, "unconstrained");
}

/* A RuntimeClass adds its overhead, and a LimitRange its defaults to each container that lacks one.
 */
static void read_containers(struct fleet_pod_set *set, const json_t *pod)
{
    static const char *const lists[] = {"initContainers", "containers"};
    uint64_t hash = hash_text(HASH_START, jsonx_string(pod, "runtimeClassName"));

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_EACH(container, jsonx_at(pod, lists[i])) {
            json_t *requests = jsonx_at(container, "resources.requests"), *value;
            const char *resource;

            hash = hash_number(hash, json_object_size(requests));
            hash = hash_number(hash, json_object_size(jsonx_at(container, "resources.limits")));
            json_object_foreach(requests, resource, value)
                set->requests_extended |= strchr(resource, '/') != NULL;
        }
    set->defaults_key = hash_number(hash, set->requests_extended);
}

static struct fleet_pod_set read_pod_set(const struct fleet_decoder *decoder, const json_t *spec)
{
    const struct fleet_workload *workload = (const struct fleet_workload *)decoder->object;
    struct arena *arena = decoder->arena;
    const json_t *pod = jsonx_at(spec, "template.spec"),
                 *status = jsonx_at(decoder->json, "status");
    struct fleet_pod_set set = {
        .name = fleet_read_text(arena, spec, "name"),
        .count = read_count(spec, "count", 1),
        .priority_class = fleet_read_text(arena, pod, "priorityClassName"),
        .requests = fleet_read_pod_requests(arena, pod),
        .constraints = fleet_read_constraints(arena, pod),
        .labels = fleet_read_template_labels(arena, spec, workload),
        .claim_templates = fleet_read_claim_templates(arena, pod),
    };
    const json_t *assignment =
        entry_named(jsonx_at(status, "admission.podSetAssignments"), set.name);
    int64_t finished =
        read_count(entry_named(jsonx_at(status, "reclaimablePods"), set.name), "count", 0);

    set.rules = fleet_read_pod_rules(decoder, pod, &set.labels);
    if (!workload->made_for_pods)
        set.volume_claims = fleet_read_volume_claims(arena, pod);
    read_containers(&set, pod);
    read_topology(arena, &set, jsonx_at(spec, "topologyRequest"));
    if (jsonx_at(pod, "resources"))
        set.to_kueue = fleet_read_kueue_requests(arena, pod);
    if (assignment)
        read_assignment(arena, &set, assignment, finished);
    else
        read_wish(arena, &set, spec, entry_named(jsonx_at(status, "resourceRequests"), set.name),
                  finished);
    return set;
}

static void read_templates(const struct fleet_decoder *decoder, struct fleet_workload *workload)
{
    const struct fleet_workload *old = decoder->old;
    struct fleet_wishes wishes = {0};

    JSON_EACH(set, jsonx_at(decoder->json, "spec.podSets")) {
        int64_t grace = jsonx_integer(set, "template.spec.terminationGracePeriodSeconds",
                                      DEFAULT_GRACE_SECONDS);

        fleet_add_wishes(&wishes, fleet_read_wishes(decoder->arena, jsonx_at(set, "template")));
        workload->grace = GREATER(workload->grace ?: FLEET_LEAST_GRACE_MS, seconds(grace));
    }
    workload->made_for_pods = text_equal(workload->job.kind, "Pod") ||
                              fleet_annotation(decoder->json, "kueue.x-k8s.io/is-group-workload");
    fleet_set_wishes(workload, workload->made_for_pods && old ? fleet_wishes_of(old) : wishes);
}

static bool is_pod(const json_t *owner)
{
    return text_equal(jsonx_string(owner, "kind"), "Pod");
}

static void read_job(const struct fleet_decoder *decoder, struct fleet_workload *workload)
{
    const json_t *owners = jsonx_at(decoder->json, "metadata.ownerReferences");
    const json_t *owner = json_array_get(owners, 0);

    /* That of a StatefulSet or a LeaderWorkerSet has no controller, and its pods own it too. */
    JSON_EACH(each, owners)
        if (jsonx_bool(each, "controller", false) || (is_pod(owner) && !is_pod(each)))
            owner = each;
    workload->job.is_pod_group =
        is_pod(owner) &&
        text_equal(fleet_annotation(decoder->json, "kueue.x-k8s.io/is-group-workload"), "true");
    workload->job.api_version = fleet_read_text(decoder->arena, owner, "apiVersion");
    workload->job.kind = fleet_read_text(decoder->arena, owner, "kind");
    workload->job.name = fleet_read_text(decoder->arena, owner, "name");
    workload->job.uid = fleet_read_text(decoder->arena, owner, "uid");
}

static void read_slicing(const struct fleet_decoder *decoder, struct fleet_workload *workload)
{
    const char *key =
        fleet_annotation(decoder->json, "kueue.x-k8s.io/workload-slice-replacement-for");
    const char *slash = key ? strchr(key, '/') : NULL;

    workload->first_slice =
        arena_strdup(decoder->arena, fleet_annotation(decoder->json, FLEET_FIRST_SLICE));
    if (workload->first_slice && slash)
        workload->replaces = arena_strdup(decoder->arena, slash + 1);
}

static struct fleet_hold read_hold(const struct fleet_decoder *decoder)
{
    const struct fleet_workload *old = decoder->old;
    const char *text = fleet_annotation(decoder->json, FLEET_HELD);

    if (!text)
        return (struct fleet_hold){0};

    json_auto_t *hold = json_loads(text, 0, NULL);
    const char *reason = fleet_read_text(decoder->arena, hold, "reason");
    instant_ms since = jsonx_time(hold, "since");
    return (struct fleet_hold){
        .reason = reason ? reason : "Unknown",
        .message = fleet_read_text(decoder->arena, hold, "message"),
        .until = fleet_read_text(decoder->arena, hold, "until"),
        .since = since ? since : decoder->object->created_at,
        .seen_at = !old                       ? TIME_UNSET
                   : old->hold.since == since ? old->hold.seen_at
                                              : decoder->now,
    };
}

/* "Preempted to accommodate a workload (UID: …, JobUID: …) due to prioritization in the
 * ClusterQueue" */
static void read_preemptor(struct fleet_workload *workload, const char *words)
{
    static const char label[] = "(UID: ";
    const char *uid = strstr(words, label);

    workload->preempted_within = strstr(words, "prioritization in the ClusterQueue");
    if (!uid)
        return;
    uid += strlen(label);
    workload->preemptor_uid =
        arena_printf(&workload->object.arena, "%.*s", (int)LESSER(strcspn(uid, ",)"), 64U), uid);
}

/* The condition that says so, or NULL. One that is deactivated must first be reactivated. */
static const json_t *read_on_hold(const json_t *json)
{
    const json_t *reserved = jsonx_condition(json, "QuotaReserved");

    return text_equal(jsonx_string(reserved, "reason"), "OnHold") &&
                   jsonx_bool(json, "spec.active", true)
               ? reserved
               : NULL;
}

static enum fleet_cut read_cut(const struct fleet_workload *workload, const json_t *condition)
{
    const char *reason = jsonx_string(condition, "reason");

    if (workload->first_slice &&
        (text_equal(reason, "WorkloadSliceReplaced") || text_equal(reason, "OutOfSync")))
        return FLEET_SUPERSEDED;
    return text_equal(reason, "OwnerNotFound") ? FLEET_ORPHANED
           : text_equal(reason, "OnHold")      ? FLEET_ON_HOLD
                                               : FLEET_UNCUT;
}

/* Nothing on a StatefulSet's Workload counts how often it was on hold. But each time, it loses its
 * quota anew. */
static void read_submission(const struct fleet_decoder *decoder, struct fleet_workload *workload,
                            const struct fleet_workload *old)
{
    const json_t *reserved = jsonx_condition(decoder->json, "QuotaReserved");
    bool comes_back = old->cut == FLEET_ON_HOLD && !workload->finished;

    workload->submitted_at =
        comes_back ? decoder->now
                   : fleet_sharpen(decoder, decoder->object->created_at, old->submitted_at);
    workload->episode = old->episode;
    if (comes_back || (!decoder->old && text_equal(workload->job.kind, "StatefulSet")))
        workload->episode = jsonx_time(reserved, "lastTransitionTime") / SECOND_MS * 2 +
                            (workload->reserved_in != NULL);
}

/* The condition is reset as soon as the workload has quota again. Kueue's counts last, but say
 * which eviction was the latest only while all have had one reason. */
static const char *read_eviction_reason(const struct fleet_decoder *decoder, const json_t *evicted,
                                        const struct fleet_workload *same_attempt)
{
    const json_t *counts = jsonx_at(decoder->json, "status.schedulingStats.evictions");
    const json_t *only = json_array_size(counts) == 1 ? json_array_get(counts, 0) : NULL;
    const char *reason = fleet_read_report(decoder->arena, only, "reason"),
               *cause = fleet_read_report(decoder->arena, only, "underlyingCause");

    if (same_attempt->evicted_for)
        return arena_strdup(decoder->arena, same_attempt->evicted_for);
    if (evicted)
        return fleet_read_report(decoder->arena, evicted, "reason");
    return text_equal(reason, "Deactivated") && cause
               ? arena_printf(decoder->arena, "%sDueTo%s", reason, cause)
               : reason;
}

static void read_conditions(const struct fleet_decoder *decoder, struct fleet_workload *workload)
{
    static const struct fleet_workload unknown;
    const struct fleet_workload *old = decoder->old ? decoder->old : &unknown;
    const struct fleet_workload *run =
        old->attempt - old->attempts_before == workload->attempt ? old : &unknown;
    const json_t *admitted = jsonx_condition_true(decoder->json, "Admitted");
    const json_t *evicted = jsonx_condition_true(decoder->json, "Evicted");
    const json_t *finished =
        jsonx_condition_true(decoder->json, "Finished") ?: read_on_hold(decoder->json);

    workload->admitted = admitted;
    workload->evicted = evicted;
    workload->evicted_for = read_eviction_reason(decoder, evicted, run);
    workload->preempted = text_equal(jsonx_string(evicted, "reason"), "Preempted");
    if (workload->preempted)
        read_preemptor(workload, jsonx_string(evicted, "message") ?: "");
    workload->finished = finished;
    workload->cut = read_cut(workload, finished);
    workload->failed =
        finished && !workload->cut && !text_equal(jsonx_string(finished, "reason"), "Succeeded");
    read_submission(decoder, workload, old);
    workload->admitted_at =
        fleet_sharpen(decoder, jsonx_time(admitted, "lastTransitionTime"), run->admitted_at);
    workload->evicted_at =
        fleet_sharpen(decoder, jsonx_time(evicted, "lastTransitionTime"), run->evicted_at);
    if (text_equal(jsonx_string(evicted, "reason"), "PodsReadyTimeout") ||
        text_equal(jsonx_string(evicted, "reason"), "AdmissionCheck"))
        workload->requeued_at = jsonx_time(evicted, "lastTransitionTime");
    workload->finished_at =
        fleet_sharpen(decoder, jsonx_time(finished, "lastTransitionTime"), old->finished_at);
    if (!workload->reserved_in)
        workload->pending = kueue_message_read(fleet_read_text(
            decoder->arena, jsonx_condition(decoder->json, "QuotaReserved"), "message"));
}

static enum fleet_answer read_answer(const json_t *check)
{
    if (!text_equal(jsonx_string(check, "state"), "Ready"))
        return check ? FLEET_ASKED : FLEET_UNASKED;
    return text_equal(jsonx_string(check, "message"), FLEET_READY_MESSAGE) ? FLEET_READY
                                                                           : FLEET_WAVED_THROUGH;
}

static fleet_place read_place(struct arena *arena, const json_t *check)
{
    fleet_place place = {0};

    JSON_EACH(update, jsonx_at(check, "podSetUpdates"))
        JSON_EACH(toleration, jsonx_at(update, "tolerations"))
            if (jsonx_string(toleration, "value"))
                ARENA_ADD(arena, &place,
                          {fleet_read_text(arena, update, "name"),
                           fleet_read_text(arena, toleration, "value")});
    return place;
}

static enum fleet_bar read_bar(const json_t *json)
{
    if (fleet_annotation(json, "kueue.x-k8s.io/admission-gated-by"))
        return FLEET_ADMISSION_GATED;
    if (jsonx_condition_true(json, "WaitingForReplacementPods"))
        return FLEET_AWAITS_REPLACEMENTS;
    JSON_EACH(check, jsonx_at(json, "status.admissionChecks"))
        if (text_equal(jsonx_string(check, "state"), "Retry") ||
            text_equal(jsonx_string(check, "state"), "Rejected"))
            return FLEET_FAILED_CHECK;
    return FLEET_UNBARRED;
}

static void read_status(const struct fleet_decoder *decoder, struct fleet_workload *workload)
{
    const json_t *status = jsonx_at(decoder->json, "status");
    const json_t *check = entry_named(jsonx_at(status, "admissionChecks"), FLEET_CHECK);
    int64_t limit = jsonx_integer(decoder->json, "spec.maximumExecutionTimeSeconds", -1);
    int64_t spent = read_count(status, "accumulatedPastExecutionTimeSeconds", 0);

    workload->reserved_in = fleet_read_text(decoder->arena, status, "admission.clusterQueue");
    workload->backing_off = jsonx_at(status, "requeueState.requeueAt");
    /* Each slice gets the whole limit anew, so nothing can rely on it. */
    workload->execution_left =
        limit < 0 || workload->first_slice ? TIME_NEVER : seconds(limit - spent);
    workload->bar = read_bar(decoder->json);
    workload->answer = read_answer(check);
    workload->place = read_place(decoder->arena, check);
    JSON_EACH(eviction, jsonx_at(status, "schedulingStats.evictions"))
        workload->attempt += read_count(eviction, "count", 0);
    read_conditions(decoder, workload);
}

/* Kueue ignores one that is not a whole number of 32 bits. */
static int64_t read_boost(const json_t *workload)
{
    const char *text = fleet_annotation(workload, "kueue.x-k8s.io/priority-boost") ?: "";
    char *end;
    long long boost = strtoll(text, &end, 10);

    return *end || *text <= ' ' || boost < INT32_MIN || boost > INT32_MAX ? 0 : boost;
}

void fleet_decode_workload(const struct fleet_decoder *decoder)
{
    struct fleet_workload *workload = (struct fleet_workload *)decoder->object;
    const json_t *spec = jsonx_at(decoder->json, "spec");

    read_job(decoder, workload);
    read_slicing(decoder, workload);
    read_status(decoder, workload);
    workload->local_queue = fleet_read_text(decoder->arena, spec, "queueName");
    workload->priority = GREATER(LESSER(jsonx_integer(spec, "priority", 0), INT32_MAX), INT32_MIN) +
                         read_boost(decoder->json);
    workload->active = jsonx_bool(spec, "active", true);
    workload->spared = fleet_annotation(decoder->json, FLEET_SPARED);
    workload->hold = read_hold(decoder);
    read_templates(decoder, workload);
    JSON_EACH(set, jsonx_at(spec, "podSets")) {
        workload->names_node |= jsonx_string(set, "template.spec.nodeName") != NULL;
        ARENA_ADD(decoder->arena, &workload->pod_sets, read_pod_set(decoder, set));
    }
}

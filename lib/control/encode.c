#include "control/encode.h"

#include "base/json.h"
#include "base/text.h"
#include "control/canary.h"
#include "control/kinds.h"
#include "control/status.h"
#include "fleet/marks.h"
#include "fleet/names.h"
#include "fleet/planned_drains.h"
#include "fleet/recall_requests.h"
#include "policy/parse.h"
#include "receipt/json.h"

#include <inttypes.h>

struct encoding {
    const struct plan_write *write;
    instant_ms now;
    struct kube_request *request; /* a merge patch, unless the encoder says otherwise */
};

static json_t *or_null(json_t *value)
{
    return value ? value : json_null();
}

/* An annotation's value is a string. Takes `value`. */
static json_t *as_text(json_t *value)
{
    AUTO_FREE char *text = mem_check(json_dumps(value, JSON_COMPACT));

    json_decref(value);
    return json_string(text);
}

/* `metadata` with which a write lands only on the version that was decided on. */
static json_t *as_decided(const struct fleet_object *object)
{
    return json_pack("{s:s, s:o}", "uid", object->uid, "resourceVersion",
                     json_sprintf("%" PRIu64, object->version));
}

/* For what a tenant can change at will, and so could keep in conflict for ever. */
static json_t *any_version(const char *uid)
{
    return json_pack("{s:s}", "uid", uid);
}

/* Takes both. A NULL value removes the annotation. */
static json_t *annotated(json_t *metadata, const char *key, json_t *value)
{
    json_object_set_new(metadata, "annotations", json_pack("{s:o}", key, or_null(value)));
    return metadata;
}

/* Takes `metadata`, and returns a body that names its kind and object. */
static json_t *whole_object(const struct encoding *encoding, json_t *metadata)
{
    const struct kube_request *request = encoding->request;

    json_object_update_new(
        metadata, json_pack("{s:s, s:s*}", "name", request->name, "namespace", request->ns));
    return json_pack("{s:s, s:s, s:o}", "apiVersion", request->kind->api_version, "kind",
                     request->kind->name, "metadata", metadata);
}

static json_t *apply_status(const struct encoding *encoding, json_t *status)
{
    json_t *body = whole_object(encoding, as_decided(encoding->write->object));

    encoding->request->verb = KUBE_APPLY;
    encoding->request->subresource = "status";
    encoding->request->force = true;
    json_object_set_new(body, "status", status);
    return body;
}

/* A NULL value is a removal. Takes both. */
static void add_operation(json_t *patch, const char *operation, json_t *path, json_t *value)
{
    json_array_append_new(patch, json_pack("{s:s, s:o, s:o*}", "op", value ? operation : "remove",
                                           "path", path, "value", value));
}

static void set_limit(json_t *patch, const struct fleet_quota *quota, bool is_cap,
                      const char *limit)
{
    add_operation(patch, "add",
                  json_sprintf("/spec/resourceGroups/%d/flavors/%d/resources/%d/%s", quota->group,
                               quota->flavor_index, quota->resource_index,
                               is_cap ? "borrowingLimit" : "lendingLimit"),
                  jsonx_text(limit));
}

static const struct plan_limit *limit_for(const struct plan_write *write,
                                          const struct fleet_quota *quota, bool is_cap)
{
    LIST_EACH(limit, &write->limits)
        if (limit->quota == quota && limit->is_cap == is_cap)
            return limit;
    return NULL;
}

/* Adds the fences, or the caps, to the patch. Returns their entries for the annotation. */
static json_t *set_limits(json_t *patch, const struct plan_write *write, bool is_cap)
{
    json_t *entries = json_array();

    LIST_EACH(quota, &((const struct fleet_queue *)write->object)->quotas) {
        const struct plan_limit *limit = limit_for(write, quota, is_cap);
        const char *was = is_cap ? quota->borrowing_text : quota->lending_text;

        if (limit) {
            struct quantity_text fenced = quantity_format(limit->fenced_to);

            set_limit(patch, quota, is_cap, fenced.text);
            json_array_append_new(entries, json_pack("{s:s, s:s, s:s, s:s?}", "flavor",
                                                     quota->flavor, "resource", quota->resource,
                                                     "fenced", fenced.text, "was", was));
        } else if (is_cap ? quota->capped : quota->fenced_to != FLEET_NO_LIMIT) {
            /* Kueue refuses a lendingLimit above a quota that was cut meanwhile. */
            set_limit(patch, quota, is_cap,
                      !is_cap && quota->lending_limit > quota->nominal
                          ? quantity_format(quota->nominal).text
                          : was);
        }
    }
    return entries;
}

/* Kueue rewrites a queue's status at each admission, so a fence that carried `resourceVersion`
 * could lose to the very borrowers that it is to stop. The generation covers the whole spec. */
static json_t *encode_fence(const struct encoding *encoding)
{
    const struct fleet_queue *queue = (const struct fleet_queue *)encoding->write->object;
    json_auto_t *path = json_string("/metadata/annotations/reclaimd.io~1fenced");
    json_t *patch = json_array();

    encoding->request->verb = KUBE_JSON_PATCH;
    add_operation(patch, "test", json_string("/metadata/uid"), json_string(queue->object.uid));
    add_operation(patch, "test", json_string("/metadata/generation"),
                  json_integer(queue->generation));

    json_auto_t *fences = set_limits(patch, encoding->write, false),
                *caps = set_limits(patch, encoding->write, true);
    if (!queue->has_annotations) {
        add_operation(patch, "test", json_string("/metadata/annotations"), json_null());
        add_operation(patch, "add", json_string("/metadata/annotations"), json_object());
    }
    if (encoding->write->limits.count)
        add_operation(patch, "add", json_incref(path),
                      as_text(json_pack("{s:O, s:O*}", "limits", fences, "borrowingLimits",
                                        json_array_size(caps) ? caps : NULL)));
    else if (queue->has_fence)
        add_operation(patch, NULL, json_incref(path), NULL);
    return patch;
}

/* Takes `hold`; NULL ends it. */
static json_t *set_hold(const struct encoding *encoding, json_t *hold)
{
    return json_pack("{s:o, s:{s:b}}", "metadata",
                     annotated(as_decided(encoding->write->object), FLEET_HELD, hold), "spec",
                     "active", !hold);
}

static json_t *encode_hold(const struct encoding *encoding)
{
    const struct fleet_hold *hold = &encoding->write->hold;

    return set_hold(encoding,
                    as_text(json_pack("{s:s, s:o*, s:o*, s:o*}", "reason", hold->reason, "message",
                                      jsonx_text(hold->message), "until", jsonx_text(hold->until),
                                      "since", jsonx_instant(hold->since))));
}

static json_t *encode_release(const struct encoding *encoding)
{
    return set_hold(encoding, NULL);
}

/* Kubernetes' own times are whole seconds. */
static json_t *whole_seconds(instant_ms instant)
{
    return json_sprintf("%.19sZ", time_format(instant).text);
}

/* Takes `updates`, which may be NULL. */
static json_t *set_check(const struct encoding *encoding, const char *state, const char *message,
                         json_t *updates)
{
    return apply_status(encoding, json_pack("{s:[{s:s, s:s, s:s, s:o, s:o*}]}", "admissionChecks",
                                            "name", FLEET_CHECK, "state", state, "message", message,
                                            "lastTransitionTime", whole_seconds(encoding->now),
                                            "podSetUpdates", updates));
}

/* Kueue names the Workload on its pods only while TopologyAwareScheduling is on, and nothing else
 * leads to them from every kind of job. It would fail one whose template has another name there. */
static json_t *name_on_pods(const struct fleet_workload *workload, const struct fleet_pod_set *set)
{
    return set->names_workload || workload->made_for_pods || workload->first_slice
               ? NULL
               : json_pack("{s:s}", FLEET_WORKLOAD_NAME, workload->object.name);
}

static json_t *tolerate_marks(const fleet_place *place, const struct fleet_pod_set *set)
{
    json_t *tolerations = NULL;

    LIST_EACH(spot, place)
        if (text_equal(spot->pod_set, set->name))
            json_array_append_new(tolerations = tolerations ?: json_array(),
                                  json_pack("{s:s, s:s, s:s, s:s}", "key", FLEET_MARK, "operator",
                                            "Equal", "value", spot->mark, "effect",
                                            FLEET_MARK_EFFECT));
    return tolerations;
}

static json_t *update_pod_sets(const struct plan_write *write)
{
    const struct fleet_workload *workload = (const struct fleet_workload *)write->object;
    json_t *updates = NULL;

    LIST_EACH(set, &workload->pod_sets) {
        json_auto_t *update = json_pack("{s:s*, s:o*, s:o*}", "name", set->name, "annotations",
                                        name_on_pods(workload, set), "tolerations",
                                        tolerate_marks(&write->place, set));

        if (set->name && json_object_size(update) > 1)
            json_array_append(updates = updates ?: json_array(), update);
    }
    return updates;
}

static json_t *encode_answer(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return set_check(encoding, "Ready",
                     write->binding ? FLEET_READY_MESSAGE : "No policy is enforced on its cohort",
                     update_pod_sets(write));
}

static json_t *encode_retraction(const struct encoding *encoding)
{
    return set_check(encoding, "Pending", "It has given up the quota that it was admitted to",
                     NULL);
}

static json_t *encode_activation(const struct encoding *encoding)
{
    return apply_status(encoding, json_pack("{s:[{s:s, s:s, s:s, s:s, s:o}]}", "conditions", "type",
                                            "Active", "status", "True", "reason", "Active",
                                            "message", "reclaimd answers this check",
                                            "lastTransitionTime", whole_seconds(encoding->now)));
}

static json_t *encode_pod_notice(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return json_pack("{s:o}", "metadata",
                     annotated(any_version(write->object->uid), FLEET_EVICT_AT,
                               jsonx_instant(write->notice.evict_at)));
}

static json_t *encode_agent_notice(const struct encoding *encoding)
{
    const struct plan_notice *notice = &encoding->write->notice;
    json_t *metadata = any_version(encoding->write->object->uid);

    if (notice->dismisses)
        return json_pack("{s:o, s:{s:b}}", "metadata", metadata, "spec", "dismissed", true);

    json_t *value = notice->id ? json_pack("{s:s, s:o, s:o}", "id", notice->id, "noticeAt",
                                           jsonx_instant(notice->notice_at), "evictAt",
                                           jsonx_instant(notice->evict_at))
                               : json_null();
    return json_pack("{s:o, s:{s:o, s:n}}", "metadata", metadata, "spec", "notice", value,
                     "dismissed");
}

static json_t *encode_disruption(const struct encoding *encoding)
{
    json_t *body = apply_status(
        encoding, json_pack("{s:[{s:s, s:s, s:s, s:s, s:o}]}", "conditions", "type",
                            "DisruptionTarget", "status", "True", "reason", FLEET_DISRUPTION,
                            "message", "Its capacity is being recalled", "lastTransitionTime",
                            whole_seconds(encoding->now)));

    json_object_del(json_object_get(body, "metadata"), "resourceVersion");
    return body;
}

static json_t *encode_untracking(const struct encoding *encoding)
{
    json_t *metadata = any_version(encoding->write->object->uid);

    json_object_set_new(metadata, "finalizers", json_null());
    return json_pack("{s:o}", "metadata", metadata);
}

static json_t *encode_pod_deletion(const struct encoding *encoding)
{
    encoding->request->verb = KUBE_DELETE;
    encoding->request->uid = encoding->write->object->uid;
    encoding->request->has_grace = true;
    encoding->request->grace_seconds = encoding->write->grace_seconds;
    return NULL;
}

static json_t *encode_suspension(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;
    json_t *patch = json_pack("{s:o}", "metadata", any_version(write->job.uid));

    jsonx_set(patch, write->job.kind->suspend, json_true());
    return patch;
}

/* Kueue's pod sets are the head and then each group. A replica of several hosts is not one pod. */
static void scale_ray_group(json_t *patch, const struct plan_size *size)
{
    AUTO_FREE char *group = mem_printf("/spec/workerGroupSpecs/%zu", size->pod_set - 1);
    json_t *names = json_array();

    LIST_EACH(name, &size->unplaced_pods)
        json_array_append_new(names, json_string(*name));
    add_operation(patch, "test", json_sprintf("%s/numOfHosts", group), json_integer(1));
    add_operation(patch, "add", json_sprintf("%s/replicas", group), json_integer(size->pods));
    add_operation(patch, "add", json_sprintf("%s/scaleStrategy", group),
                  json_pack("{s:o}", "workersToDelete", names));
}

/* A Job keeps its completions, so none of its work is dropped. */
static json_t *encode_scaling(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    if (text_equal(write->job.kind->name, "Job"))
        return json_pack("{s:o, s:{s:I}}", "metadata", any_version(write->job.uid), "spec",
                         "parallelism", (json_int_t)write->job.sizes.items->pods);

    json_t *patch = json_array();
    encoding->request->verb = KUBE_JSON_PATCH;
    add_operation(patch, "test", json_string("/metadata/uid"), or_null(jsonx_text(write->job.uid)));
    LIST_EACH(size, &write->job.sizes)
        scale_ray_group(patch, size);
    return patch;
}

/* Takes `content`, which has no `metadata`, and `marks`, which are the labels and annotations. */
static json_t *create_or_patch(const struct encoding *encoding, json_t *marks, json_t *content)
{
    const struct fleet_object *stored = encoding->write->object;

    if (stored)
        json_object_update_new(marks, as_decided(stored));
    else
        encoding->request->verb = KUBE_CREATE;
    json_t *body = whole_object(encoding, marks);
    json_object_update_new(body, content);
    return body;
}

static json_t *encode_receipt(const struct encoding *encoding, const struct receipt_schema *schema,
                              const void *record, const struct receipt_subject *subject, bool open)
{
    bool stored = encoding->write->object;
    json_t *open_label = open ? json_string("true") : stored ? json_null() : NULL;

    return create_or_patch(encoding,
                           json_pack("{s:{s:s, s:o*}}", "labels", RECEIPT_WORKLOAD_LABEL,
                                     subject->workload_uid, RECEIPT_OPEN_LABEL, open_label),
                           receipt_to_json(schema, record, stored));
}

static json_t *encode_start_receipt(const struct encoding *encoding)
{
    const struct start_receipt *record = encoding->write->start;

    return encode_receipt(encoding, &receipt_start_schema, record, &record->subject, record->open);
}

static json_t *encode_reclaim_receipt(const struct encoding *encoding)
{
    const struct reclaim_receipt *record = encoding->write->recall;

    return encode_receipt(encoding, &receipt_reclaim_schema, record, &record->subject,
                          record->open);
}

static json_t *encode_pause(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return json_pack(
        "{s:o}", "metadata",
        annotated(as_decided(write->object), FLEET_STATE_PAUSED, jsonx_text(write->pause_reason)));
}

static json_t *recipes_as_text(const fleet_recipes *recipes)
{
    json_t *all = json_array();

    LIST_EACH(recipe, recipes)
        json_array_append_new(
            all, json_pack(
                     "{s:s, s:s, s:o, s:s*, s:o*}", "namespace", recipe->ns, "recipe", recipe->name,
                     "time", jsonx_instant(recipe->time), "failure", recipe->failure, "savesWithin",
                     recipe->saves_within ? json_string(duration_format(recipe->saves_within).text)
                                          : NULL));
    return as_text(all);
}

static json_t *encode_recipes(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return json_pack("{s:o}", "metadata",
                     annotated(as_decided(write->object), FLEET_STATE_RECIPES,
                               recipes_as_text(&write->recipes)));
}

static json_t *encode_savers(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return json_pack("{s:o, s:{s:o}}", "metadata", as_decided(write->object), "data",
                     FLEET_STATE_SAVERS, recipes_as_text(&write->recipes));
}

static json_t *encode_history(const struct encoding *encoding)
{
    const struct fleet_history *history = &encoding->write->history;
    json_auto_t *cohorts = json_object(), *queues = json_object(), *recalls = json_array();

    LIST_EACH(use, &history->uses)
        json_object_set_new(use->is_cohort ? cohorts : queues, use->name,
                            json_pack("[I, I]", (json_int_t)use->past, (json_int_t)use->present));
    LIST_EACH(handover, &history->handovers)
        json_array_append_new(recalls,
                              json_pack("{s:s, s:s, s:o, s:s}", "from", handover->from, "to",
                                        handover->to, "time", jsonx_instant(handover->time),
                                        "keeps", quantity_format(handover->keeps).text));

    json_t *text =
        history->time
            ? as_text(json_pack("{s:o, s:O, s:O, s:O}", "time", jsonx_instant(history->time),
                                "cohorts", cohorts, "queues", queues, "recalls", recalls))
            : NULL;
    return json_pack("{s:o}", "metadata",
                     annotated(as_decided(encoding->write->object), FLEET_STATE_HISTORY, text));
}

static json_t *encode_spent_requests(const struct encoding *encoding)
{
    json_t *metadata = as_decided(encoding->write->object), *annotations = json_object();

    LIST_EACH(uid, &encoding->write->workload_uids)
        fleet_annotate_recall_request(annotations, *uid, NULL);
    json_object_set_new(metadata, "annotations", annotations);
    return json_pack("{s:o}", "metadata", metadata);
}

/* A cohort's pause outlives its policy, so retiring one keeps the ConfigMap. */
static json_t *encode_state(const struct encoding *encoding)
{
    const struct fleet_source *source = encoding->write->store.source;
    json_t *annotations =
        json_pack("{s:s, s:s?, s:o}", FLEET_STATE_COHORT, encoding->write->store.cohort,
                  FLEET_STATE_SOURCE, source ? source->object.name : NULL, FLEET_STATE_SINCE,
                  jsonx_instant(encoding->write->store.since));

    if (encoding->write->object)
        json_object_update_new(annotations,
                               json_pack("{s:n, s:n}", FLEET_STATE_ORPHANED_AT, FLEET_STATUS));
    if (encoding->write->object && !(source && source->enforces))
        json_object_set_new(annotations, FLEET_STATE_ENFORCED_AT, json_null());
    return create_or_patch(
        encoding,
        json_pack("{s:{s:s}, s:o}", "labels", FLEET_STATE_LABEL, "true", "annotations",
                  annotations),
        json_pack("{s:{s:s?}}", "data", POLICY_DATA_KEY, source ? source->text : NULL));
}

static json_t *encode_enforcement(const struct encoding *encoding)
{
    return json_pack("{s:o}", "metadata",
                     annotated(as_decided(encoding->write->object), FLEET_STATE_ENFORCED_AT,
                               jsonx_instant(encoding->now)));
}

static json_t *encode_orphan(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;
    const struct fleet_state *state = (const struct fleet_state *)write->object;
    json_auto_t *status =
        as_text(json_pack("{s:o*}", "inForce", control_in_force(write->orphan.report)));

    if (state->orphaned_at && text_equal(json_string_value(status), state->status))
        return NULL;

    json_t *metadata = as_decided(write->object);
    json_object_set_new(metadata, "annotations",
                        json_pack("{s:o, s:O}", FLEET_STATE_ORPHANED_AT,
                                  jsonx_instant(write->orphan.since), FLEET_STATUS, status));
    return json_pack("{s:o}", "metadata", metadata);
}

static json_t *encode_verdict(const struct encoding *encoding)
{
    const struct fleet_source *source = (const struct fleet_source *)encoding->write->object;
    json_auto_t *status = as_text(control_status(encoding->write));

    if (text_equal(json_string_value(status), source->status))
        return NULL;
    return json_pack("{s:o}", "metadata",
                     annotated(as_decided(&source->object), FLEET_STATUS, json_incref(status)));
}

static json_t *encode_canary(const struct encoding *encoding)
{
    encoding->request->verb = KUBE_CREATE;
    return control_canary_pod(encoding->write);
}

static json_t *encode_drain_begun(const struct encoding *encoding)
{
    const struct fleet_node *node = (const struct fleet_node *)encoding->write->object;
    struct fleet_planned_drain drain = node->drain;

    drain.begun = true;
    return json_pack("{s:o, s:{s:b}}", "metadata",
                     annotated(as_decided(&node->object), FLEET_PLANNED_DRAIN,
                               fleet_spell_planned_drain(&drain)),
                     "spec", "unschedulable", true);
}

static json_t *encode_drain_ended(const struct encoding *encoding)
{
    return json_pack("{s:o}", "metadata",
                     annotated(as_decided(encoding->write->object), FLEET_PLANNED_DRAIN, NULL));
}

static json_t *encode_proof(const struct encoding *encoding)
{
    const struct plan_write *write = encoding->write;

    return json_pack(
        "{s:o}", "metadata",
        annotated(as_decided(write->object),
                  write->proof.test == FLEET_TEST_NODE ? FLEET_PROOF_NODE : FLEET_PROOF_PAIR,
                  as_text(control_canary_proof(&write->proof.proof))));
}

/* Removes the taint at `index`, or with none adds it. Each tests what it relies on, so that
 * another's taint is never lost. */
static json_t *toggle_taint(const struct encoding *encoding, int index, const char *key,
                            const char *value, const char *effect)
{
    const struct fleet_node *node = (const struct fleet_node *)encoding->write->object;
    json_auto_t *taint =
        json_pack("{s:s, s:s*, s:s}", "key", key, "value", value, "effect", effect);
    json_t *patch = json_array();

    encoding->request->verb = KUBE_JSON_PATCH;
    if (index >= 0) {
        add_operation(patch, "test", json_sprintf("/spec/taints/%d/key", index), json_string(key));
        add_operation(patch, NULL, json_sprintf("/spec/taints/%d", index), NULL);
    } else if (node->taint_count) {
        add_operation(patch, "add", json_string("/spec/taints/-"), json_incref(taint));
    } else {
        add_operation(patch, "test", json_string("/spec/taints"), json_null());
        add_operation(patch, "add", json_string("/spec/taints"), json_pack("[O]", taint));
    }
    return patch;
}

static json_t *encode_taint(const struct encoding *encoding)
{
    const struct fleet_node *node = (const struct fleet_node *)encoding->write->object;

    return toggle_taint(encoding, node->own_taint, FLEET_TAINT, NULL, "NoSchedule");
}

static json_t *encode_mark(const struct encoding *encoding)
{
    const struct fleet_node *node = (const struct fleet_node *)encoding->write->object;

    return toggle_taint(encoding, node->own_mark, FLEET_MARK, node->mark, FLEET_MARK_EFFECT);
}

static const struct {
    const char *name;
    enum fleet_kind kind;
    json_t *(*encode)(const struct encoding *encoding);
} actions[] = {
    [PLAN_FENCE] = {"fence", FLEET_QUEUE, encode_fence},
    [PLAN_HOLD] = {"hold", FLEET_WORKLOAD, encode_hold},
    [PLAN_RELEASE] = {"release", FLEET_WORKLOAD, encode_release},
    [PLAN_ANSWER] = {"answer", FLEET_WORKLOAD, encode_answer},
    [PLAN_RETRACT_ANSWER] = {"retract_answer", FLEET_WORKLOAD, encode_retraction},
    [PLAN_TELL_POD] = {"tell_pod", FLEET_POD, encode_pod_notice},
    [PLAN_TELL_AGENT] = {"tell_agent", FLEET_AGENT, encode_agent_notice},
    [PLAN_MARK_POD] = {"mark_pod", FLEET_POD, encode_disruption},
    [PLAN_UNTRACK_POD] = {"untrack_pod", FLEET_POD, encode_untracking},
    [PLAN_DELETE_POD] = {"delete_pod", FLEET_POD, encode_pod_deletion},
    [PLAN_SUSPEND_JOB] = {"suspend_job", FLEET_KINDS, encode_suspension},
    [PLAN_SCALE_BACK] = {"scale_back", FLEET_KINDS, encode_scaling},
    [PLAN_START_RECEIPT] = {"start_receipt", FLEET_START_RECEIPT, encode_start_receipt},
    [PLAN_RECLAIM_RECEIPT] = {"reclaim_receipt", FLEET_RECLAIM_RECEIPT, encode_reclaim_receipt},
    [PLAN_PAUSE] = {"pause", FLEET_STATE, encode_pause},
    [PLAN_RECIPES] = {"recipes", FLEET_STATE, encode_recipes},
    [PLAN_SAVERS] = {"savers", FLEET_STATE, encode_savers},
    [PLAN_HISTORY] = {"past_use", FLEET_STATE, encode_history},
    [PLAN_END_REQUESTS] = {"end_requests", FLEET_STATE, encode_spent_requests},
    [PLAN_STORE_POLICY] = {"store_policy", FLEET_STATE, encode_state},
    [PLAN_STAY_ENFORCED] = {"stay_enforced", FLEET_STATE, encode_enforcement},
    [PLAN_VERDICT] = {"verdict", FLEET_SOURCE, encode_verdict},
    [PLAN_ORPHAN] = {"orphan", FLEET_STATE, encode_orphan},
    [PLAN_ACTIVATE_CHECK] = {"activate_check", FLEET_ADMISSION_CHECK, encode_activation},
    [PLAN_START_CANARY] = {"start_canary", FLEET_POD, encode_canary},
    [PLAN_BEGIN_DRAIN] = {"begin_drain", FLEET_NODE, encode_drain_begun},
    [PLAN_END_DRAIN] = {"end_drain", FLEET_NODE, encode_drain_ended},
    [PLAN_PROOF] = {"canary_result", FLEET_NODE, encode_proof},
    [PLAN_TAINT] = {"taint", FLEET_NODE, encode_taint},
    [PLAN_MARK_NODE] = {"mark_node", FLEET_NODE, encode_mark},
};

bool control_encode(const struct plan_write *write, instant_ms now, struct kube_request *request)
{
    enum fleet_kind kind = control_kind_of(write);

    *request = (struct kube_request){
        .verb = KUBE_MERGE_PATCH,
        .kind =
            kind == FLEET_KINDS ? control_kube_kind(write->job.kind) : &control_kinds[kind].kube,
        .ns = write->ns,
        .name = write->name,
    };
    request->body = actions[write->action].encode(&(struct encoding){write, now, request});
    return request->body || request->verb == KUBE_DELETE;
}

enum fleet_kind control_kind_of(const struct plan_write *write)
{
    return actions[write->action].kind;
}

const char *control_action_name(enum plan_action action)
{
    return actions[action].name;
}

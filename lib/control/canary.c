#include "control/canary.h"

#include "base/json.h"
#include "fleet/names.h"
#include "receipt/names.h"

#define PORT "7777"

/* Under a topology, Kueue counts the GPUs of pods without such an annotation as taken, and does not
 * try work again when they leave. */
#define UNSEEN_BY_KUEUE "kueue.x-k8s.io/podset-unconstrained-topology"

/* The member at `key`, which is made if it is missing or of another type. Takes `empty`. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    const json_t *found = json_object_get(object, key);

    if (found && json_typeof(found) == json_typeof(empty))
        json_decref(empty);
    else
        json_object_set_new(object, key, empty);
    return json_object_get(object, key);
}

/* The owner's deletion, as by helm uninstall, takes any canary with it. */
static void name_pod(json_t *metadata, const struct plan_write *write)
{
    const struct plan_canary *canary = &write->canary;
    const struct fleet_object *owner = &canary->checks->object;

    json_object_update_new(metadata,
                           json_pack("{s:s, s:s, s:[{s:s, s:s, s:s, s:s}]}", "name", write->name,
                                     "namespace", write->ns, "ownerReferences", "apiVersion", "v1",
                                     "kind", "ConfigMap", "name", owner->name, "uid", owner->uid));
    json_object_set_new(member(metadata, "labels", json_object()), FLEET_CANARY_LABEL,
                        json_string(!canary->peer     ? "node"
                                    : canary->address ? "caller"
                                                      : "listener"));
    json_object_update_new(member(metadata, "annotations", json_object()),
                           json_pack("{s:s, s:s, s:s, s:s*}", UNSEEN_BY_KUEUE, "true",
                                     FLEET_CANARY_NODE, canary->node->object.name,
                                     FLEET_CANARY_STAMP, canary->node->stamp, FLEET_CANARY_PEER,
                                     canary->peer));
}

/* It goes through the scheduler: bound directly, it could take a GPU that another pod was just
 * given. Its own deadline ends it if reclaimd is down. */
static void pin_pod(json_t *spec, const struct plan_canary *canary)
{
    json_object_update_new(
        spec,
        json_pack("{s:s, s:I, s:{s:{s:{s:[{s:[{s:s, s:s, s:[s]}]}]}}}}", "restartPolicy", "Never",
                  "activeDeadlineSeconds", 2 * (json_int_t)canary->checks->timeout / SECOND_MS + 10,
                  "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                  "nodeSelectorTerms", "matchFields", "key", "metadata.name", "operator", "In",
                  "values", canary->node->object.name));
    json_array_append_new(member(spec, "tolerations", json_array()),
                          json_pack("{s:s, s:s}", "key", FLEET_TAINT, "operator", "Exists"));
}

static void introduce_peer(json_t *container, const struct plan_canary *canary)
{
    json_t *env = member(container, "env", json_array());

    if (canary->address) {
        bool six = strchr(canary->address, ':');

        json_array_append_new(env, json_pack("{s:s, s:o}", "name", "RECLAIM_CANARY_PEER", "value",
                                             json_sprintf("%s%s%s:" PORT, six ? "[" : "",
                                                          canary->address, six ? "]" : "")));
        return;
    }
    json_array_append_new(env, json_pack("{s:s, s:{s:{s:s}}}", "name", "RECLAIM_CANARY_IP",
                                         "valueFrom", "fieldRef", "fieldPath", "status.podIP"));
    json_array_append_new(env, json_pack("{s:s, s:s}", "name", "RECLAIM_CANARY_LISTEN", "value",
                                         "$(RECLAIM_CANARY_IP):" PORT));
}

json_t *control_canary_pod(const struct plan_write *write)
{
    json_t *pod = mem_check(json_loads(write->canary.checks->template, 0, NULL));
    json_t *spec = json_object_get(pod, "spec");

    json_object_update_new(pod, json_pack("{s:s, s:s}", "apiVersion", "v1", "kind", "Pod"));
    name_pod(member(pod, "metadata", json_object()), write);
    pin_pod(spec, &write->canary);
    if (write->canary.peer)
        introduce_peer(json_array_get(json_object_get(spec, "containers"), 0), &write->canary);
    return pod;
}

json_t *control_canary_proof(const struct fleet_proof *proof)
{
    return json_pack("{s:s*, s:o*, s:o*, s:s*, s:{s:s, s:o*, s:s*, s:o*}}", "result",
                     receipt_name(&receipt_checks, proof->result), "time",
                     jsonx_instant(proof->time), "reason", jsonx_text(proof->reason), "stamp",
                     proof->stamp, "lastTry", "pod", proof->pod_uid, "time",
                     jsonx_instant(proof->tried_at), "stamp", proof->tried_stamp, "trouble",
                     jsonx_text(proof->trouble));
}

/* How a pod failed, and what it says of its node. */
#include "base/text.h"
#include "fleet/decoder.h"

static const struct fleet_fault *describe(struct arena *arena, struct fleet_fault fault,
                                          const json_t *state)
{
    fault.reason = fleet_read_report(arena, state, "reason");
    fault.message = fleet_read_report(arena, state, "message");
    return memcpy(ARENA_NEW(arena, struct fleet_fault, 1), &fault, sizeof(fault));
}

static const struct fleet_fault *read_container(struct arena *arena, const json_t *status,
                                                bool init)
{
    static const char *const unlaunched[] = {"StartError", "ContainerCannotRun",
                                             "RunContainerError", "CreateContainerError"};
    const json_t *waiting = jsonx_at(status, "state.waiting");
    bool retrying =
        init && jsonx_at(status, "state.running") && !jsonx_bool(status, "ready", false);
    const json_t *ended =
        jsonx_at(status, "state.terminated")
            ?: (waiting || retrying ? jsonx_at(status, "lastState.terminated") : NULL);
    const json_t *state = ended ? ended : waiting;
    bool launched = text_index(jsonx_string(state, "reason"), unlaunched, COUNT_OF(unlaunched)) < 0;

    /* The kubelet says so of a container that it never ran, or has lost. */
    if (text_equal(jsonx_string(state, "reason"), "ContainerStatusUnknown") ||
        (launched && !jsonx_integer(ended, "exitCode", 0)))
        return NULL;
    return describe(arena,
                    (struct fleet_fault){.kind = launched ? FLEET_CRASHED : FLEET_NOT_LAUNCHED,
                                         .time = jsonx_time(ended, "finishedAt"),
                                         .container = fleet_read_text(arena, status, "name"),
                                         .exit_code = jsonx_integer(ended, "exitCode", 0),
                                         .restarts = jsonx_integer(status, "restartCount", 0),
                                         .retrying = retrying},
                    state);
}

const struct fleet_fault *fleet_read_fault(struct arena *arena, const json_t *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    const char *reason = jsonx_string(pod, "status.reason") ?: "";

    if (text_equal(reason, "UnexpectedAdmissionError") || text_starts_with(reason, "OutOf"))
        return describe(arena, (struct fleet_fault){.kind = FLEET_REJECTED},
                        jsonx_at(pod, "status"));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_EACH(status, jsonx_at(pod, lists[i])) {
            const struct fleet_fault *fault = read_container(arena, status, i == 0);

            if (fault)
                return fault;
        }
    return NULL;
}

const struct fleet_probe *fleet_read_probe(struct arena *arena, const json_t *pod)
{
    static const char *const apps[] = {[FLEET_VALIDATOR] = "nvidia-operator-validator",
                                       [FLEET_PLUGIN_VALIDATOR] = "nvidia-device-plugin-validator"};
    const char *canary = jsonx_label(pod, FLEET_CANARY_LABEL);
    int role = canary ? FLEET_CANARY : text_index(jsonx_label(pod, "app"), apps, COUNT_OF(apps));

    if (role < 0)
        return NULL;

    struct fleet_probe *probe = ARENA_NEW(arena, struct fleet_probe, 1);
    *probe = (struct fleet_probe){
        .role = (unsigned)role,
        .ready = jsonx_condition_true(pod, "Ready"),
        .succeeded = text_equal(jsonx_string(pod, "status.phase"), "Succeeded"),
        .test = text_equal(canary, "node") ? FLEET_TEST_NODE : FLEET_TEST_PAIR,
        .target = arena_strdup(arena, fleet_annotation(pod, FLEET_CANARY_NODE)),
        .stamp = arena_strdup(arena, fleet_annotation(pod, FLEET_CANARY_STAMP)),
        .peer = arena_strdup(arena, fleet_annotation(pod, FLEET_CANARY_PEER)),
        .listens = text_equal(canary, "listener"),
        .address = fleet_read_text(arena, pod, "status.podIP"),
    };
    return probe;
}

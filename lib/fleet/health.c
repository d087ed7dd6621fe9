#include "fleet/health.h"

#include "base/hash.h"
#include "base/text.h"
#include "fleet/links.h"
#include "fleet/names.h"

#define DEPLOY_LABEL "nvidia.com/gpu.deploy.operator-validator"
#define UPGRADE_LABEL "nvidia.com/gpu-driver-upgrade-state"
#define REPLICAS_SUFFIX ".replicas"

static const struct fleet_verdict unknown = {CHECK_UNKNOWN, NULL}, passed = {CHECK_PASSED, NULL};

const struct fleet_checks *fleet_checks(const struct fleet *fleet)
{
    return (const struct fleet_checks *)fleet->objects[FLEET_CHECKS];
}

bool fleet_is_canary(const struct fleet *fleet, const struct fleet_pod *pod)
{
    return pod->probe && pod->probe->role == FLEET_CANARY &&
           text_equal(pod->object.ns, fleet->own_ns);
}

int64_t fleet_node_replicas(const struct fleet_node *node, const char *resource)
{
    size_t length =
        strlen(resource) -
        (text_ends_with(resource, FLEET_SHARED_SUFFIX) ? strlen(FLEET_SHARED_SUFFIX) : 0);

    LIST_EACH(label, &node->labels)
        if (strncmp(label->key, resource, length) == 0 &&
            text_equal(label->key + length, REPLICAS_SUFFIX)) {
            long long replicas = strtoll(label->value, NULL, 10);

            return replicas > 1 && replicas <= INT32_MAX ? replicas : 1;
        }
    return 1;
}

bool fleet_node_uses_mps(const struct fleet_node *node)
{
    return text_equal(fleet_label_value(&node->labels, "nvidia.com/gpu.sharing-strategy"), "mps");
}

/* The newest of the GPU Operator's pods in this role, or NULL. */
static const struct fleet_pod *find_probe(const struct fleet *fleet, const struct fleet_host *host,
                                          unsigned role)
{
    const struct fleet_checks *checks = fleet_checks(fleet);
    const struct fleet_pod *newest = NULL;

    LIST_EACH(each, &host->probes) {
        const struct fleet_pod *pod = *each;

        if (checks && pod->probe->role == role && !pod->object.deleted_by &&
            text_index(pod->object.ns, checks->validator_namespaces.items,
                       checks->validator_namespaces.count) >= 0 &&
            (!newest || pod->object.created_at > newest->object.created_at))
            newest = pod;
    }
    return newest;
}

static bool all_gpus_in_use(const struct fleet_host *host)
{
    LIST_EACH(offer, &host->node->allocatable)
        if (text_starts_with(offer->resource, FLEET_NVIDIA_PREFIX) &&
            fleet_requested(&host->used, offer->resource) >= offer->quantity)
            return true;
    return false;
}

/* Two of the validator's steps can fail for want of a free GPU. After a recall has freed one, the
 * kubelet may back off for minutes, so a try that began on a full node stays excused. */
static bool lacked_a_gpu(const struct fleet *fleet, struct fleet_host *host,
                         const struct fleet_pod *validator)
{
    const struct fleet_pod *helper = find_probe(fleet, host, FLEET_PLUGIN_VALIDATOR);
    const struct fleet_fault *fault = validator->fault;
    uint64_t pod = hash_text(HASH_START, validator->object.uid);

    if (!text_equal(fault->container, "plugin-validation") &&
        !text_equal(fault->container, "cuda-validation"))
        return false;
    if (all_gpus_in_use(host)) {
        host->excused_pod = pod;
        host->excused_restarts = fault->restarts;
    }
    return (host->excused_pod == pod &&
            fault->restarts - fault->retrying <= host->excused_restarts) ||
           (helper && helper->fault && helper->fault->kind == FLEET_REJECTED);
}

static const char *failed_step(const char *container)
{
    static const char *const steps[] = {"driver-validation", "toolkit-validation",
                                        "cuda-validation", "plugin-validation"};
    static const char *const reasons[] = {
        "the GPU Operator's validator failed",
        "the GPU Operator's driver-validation failed",
        "the GPU Operator's toolkit-validation failed",
        "the GPU Operator's cuda-validation failed",
        "the GPU Operator's plugin-validation failed",
    };

    return reasons[1 + text_index(container, steps, COUNT_OF(steps))];
}

static struct fleet_verdict judge_validator(const struct fleet *fleet, struct fleet_host *host)
{
    const struct fleet_pod *validator = find_probe(fleet, host, FLEET_VALIDATOR);
    const char *upgrade = fleet_label_value(&host->node->labels, UPGRADE_LABEL);

    if (text_equal(upgrade, "upgrade-failed"))
        return (struct fleet_verdict){CHECK_FAILED, "the upgrade of its GPU driver failed"};
    if (!validator || text_equal(upgrade, "pod-restart-required") ||
        !text_equal(fleet_label_value(&host->node->labels, DEPLOY_LABEL) ?: "true", "true"))
        return unknown;
    if (validator->probe->ready)
        return passed;
    if (!validator->fault || validator->fault->kind == FLEET_REJECTED ||
        lacked_a_gpu(fleet, host, validator))
        return unknown;
    return (struct fleet_verdict){CHECK_FAILED, failed_step(validator->fault->container)};
}

/* A pass is for one driver and one boot. A failure stands until a canary passes. */
static struct fleet_verdict judge_canary(const struct fleet *fleet, const struct fleet_node *node,
                                         enum fleet_test test)
{
    const struct fleet_checks *checks = fleet_checks(fleet);
    const struct fleet_proof *proof = &node->proofs[test];

    if (!checks || !checks->runs_canaries)
        return unknown;
    if (proof->result == CHECK_FAILED)
        return (struct fleet_verdict){CHECK_FAILED, proof->reason ?: "its canary failed"};
    return proof->result == CHECK_PASSED && text_equal(proof->stamp, node->stamp) ? passed
                                                                                  : unknown;
}

void fleet_judge_host(struct fleet *fleet, struct fleet_host *host)
{
    struct fleet_health before = host->health, *health = &host->health;

    *health = (struct fleet_health){unknown, unknown, unknown};
    if (host->node)
        *health = (struct fleet_health){judge_validator(fleet, host),
                                        judge_canary(fleet, host->node, FLEET_TEST_NODE),
                                        judge_canary(fleet, host->node, FLEET_TEST_PAIR)};
    if (before.validator.result != health->validator.result)
        fleet_touch_all(fleet);
}

/* The runtime quotes the tenant's command, so no words of it can prove that the node is at fault.
 */
bool fleet_fault_is_misconfigured(const struct fleet_fault *fault)
{
    static const char *const phrases[] = {"exec: ",
                                          "exec format error",
                                          "chdir to cwd",
                                          "no command specified",
                                          "requirement error",
                                          "memory limit too low",
                                          "unable to find user",
                                          "not a directory",
                                          "unknown device"};

    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strstr(fault->message ?: "", phrases[i]))
            return true;
    return false;
}

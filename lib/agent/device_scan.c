/* Finds the container's devices once, in a worker that has a time limit. */
#include "agent/driver.h"
#include "agent/nvml.h"
#include "agent/state.h"

/* Without persistence mode, NVML has to wake each GPU. */
#define PATIENCE (15 * SECOND_MS)

static void ask_nvml(void *context UNUSED, int channel)
{
    AUTO_FREE struct agent_devices *seen = mem_alloc(1, sizeof(*seen));

    agent_driver_prepare();
    if (agent_nvml_list(seen))
        agent_worker_send(channel, seen, sizeof(*seen));
}

static void on_news(void *context, const void *seen)
{
    struct agent *agent = context;

    agent_worker_free(TAKE(agent->device_scan));
    json_decref(agent->status.devices);
    agent->status.devices = agent_devices_own(getenv(AGENT_VISIBLE_DEVICES), seen);
    if (agent->report_is_held || agent->phase >= PHASE_RUNNING)
        agent_tell_api(agent);
}

void agent_scan_devices(struct agent *agent)
{
    const char *visible = getenv(AGENT_VISIBLE_DEVICES);
    struct agent_worker_options options = {ask_nvml, on_news, agent, PATIENCE,
                                           sizeof(struct agent_devices)};

    agent->status.devices = agent_devices_own(visible, NULL);
    if (agent_devices_are_allotted(visible))
        agent->device_scan = agent_worker_start(agent->loop, &options);
}

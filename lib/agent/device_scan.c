#include "agent/device_scan.h"

#include "agent/driver.h"
#include "agent/nvml.h"
#include "agent/worker.h"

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
    struct agent_device_scan *device_scan = context;

    agent_device_scan_clear(device_scan);
    device_scan->devices = agent_devices_own(getenv(AGENT_VISIBLE_DEVICES), seen);
    device_scan->on_done(device_scan->context);
}

void agent_device_scan_start(struct agent_device_scan *device_scan, struct event_base *loop,
                             void (*on_done)(void *context), void *context)
{
    const char *visible = getenv(AGENT_VISIBLE_DEVICES);
    struct agent_worker_options options = {ask_nvml, on_news, device_scan, PATIENCE,
                                           sizeof(struct agent_devices)};

    *device_scan =
        (struct agent_device_scan){agent_devices_own(visible, NULL), NULL, on_done, context};
    if (agent_devices_are_allotted(visible))
        device_scan->worker = agent_worker_start(loop, &options);
}

void agent_device_scan_clear(struct agent_device_scan *device_scan)
{
    agent_worker_free(TAKE(device_scan->worker));
    json_decref(TAKE(device_scan->devices));
}

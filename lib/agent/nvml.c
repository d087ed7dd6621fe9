#include "agent/nvml.h"

#include "agent/driver.h"

/* From nvml.h, so that the build needs nothing of NVIDIA's. */
enum { NVML_OK = 0, NVML_NOT_SUPPORTED = 3, NVML_NO_PERMISSION = 4, NVML_NOT_FOUND = 6 };
#define NVML_UUID_BYTES 96
#define NVML_MIG_ENABLED 1
struct nvmlDevice_st;

struct nvml_memory {
    unsigned long long total, free, used;
};

static struct {
    unsigned (*nvmlInit_v2)(void);
    unsigned (*nvmlDeviceGetCount_v2)(unsigned *count);
    unsigned (*nvmlDeviceGetHandleByIndex_v2)(unsigned index, struct nvmlDevice_st **device);
    unsigned (*nvmlDeviceGetUUID)(struct nvmlDevice_st *device, char *uuid, unsigned size);
    unsigned (*nvmlDeviceGetMigMode)(struct nvmlDevice_st *device, unsigned *current,
                                     unsigned *pending);
    unsigned (*nvmlDeviceGetMaxMigDeviceCount)(struct nvmlDevice_st *device, unsigned *count);
    unsigned (*nvmlDeviceGetMigDeviceHandleByIndex)(struct nvmlDevice_st *device, unsigned index,
                                                    struct nvmlDevice_st **part);
    unsigned (*nvmlDeviceGetHandleByUUID)(const char *uuid, struct nvmlDevice_st **device);
    unsigned (*nvmlDeviceGetMemoryInfo)(struct nvmlDevice_st *device, struct nvml_memory *memory);
    unsigned (*nvmlSystemGetDriverVersion)(char *version, unsigned size);
} nvml;

#define ENTRY(name)       \
    {                     \
#name, &nvml.name \
    }

static const struct agent_driver_entry entries[] = {
    ENTRY(nvmlInit_v2),
    ENTRY(nvmlDeviceGetCount_v2),
    ENTRY(nvmlDeviceGetHandleByIndex_v2),
    ENTRY(nvmlDeviceGetUUID),
    ENTRY(nvmlDeviceGetMigMode),
    ENTRY(nvmlDeviceGetMaxMigDeviceCount),
    ENTRY(nvmlDeviceGetMigDeviceHandleByIndex),
};

static bool add(struct agent_devices *devices, struct nvmlDevice_st *device)
{
    char uuid[NVML_UUID_BYTES + 1] = "";

    return nvml.nvmlDeviceGetUUID(device, uuid, NVML_UUID_BYTES) == NVML_OK &&
           agent_devices_add(devices, uuid);
}

/* The count is of places, of which some are empty and some hold another container's device. */
static bool add_mig_devices(struct agent_devices *devices, struct nvmlDevice_st *gpu)
{
    unsigned places;

    if (nvml.nvmlDeviceGetMaxMigDeviceCount(gpu, &places) != NVML_OK)
        return false;
    for (unsigned i = 0; i < places; i++) {
        struct nvmlDevice_st *part;
        unsigned answer = nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, i, &part);

        if (answer == NVML_NOT_FOUND || answer == NVML_NO_PERMISSION)
            continue;
        if (answer != NVML_OK || !add(devices, part))
            return false;
    }
    return true;
}

static bool add_gpu(struct agent_devices *devices, unsigned index)
{
    struct nvmlDevice_st *gpu;
    unsigned mode, pending, answer = nvml.nvmlDeviceGetHandleByIndex_v2(index, &gpu);

    if (answer != NVML_OK)
        return answer == NVML_NO_PERMISSION; /* the count includes other containers' GPUs */
    answer = nvml.nvmlDeviceGetMigMode(gpu, &mode, &pending);
    if (answer == NVML_OK && mode == NVML_MIG_ENABLED)
        return add_mig_devices(devices, gpu);
    return (answer == NVML_OK || answer == NVML_NOT_SUPPORTED) && add(devices, gpu);
}

bool agent_nvml_list(struct agent_devices *devices)
{
    unsigned count;

    if (!agent_driver_load("libnvidia-ml.so.1", entries, COUNT_OF(entries), NULL) ||
        nvml.nvmlInit_v2() != NVML_OK || nvml.nvmlDeviceGetCount_v2(&count) != NVML_OK)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!add_gpu(devices, i))
            return false;
    return true;
}

static bool find_by_uuid(const char *kind, const unsigned char *uuid, struct nvmlDevice_st **device)
{
    char text[NVML_UUID_BYTES];
    int length = sprintf(text, "%s", kind);

    for (int i = 0; i < 16; i++)
        length += sprintf(text + length,
                          i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid[i]);
    return nvml.nvmlDeviceGetHandleByUUID(text, device) == NVML_OK;
}

struct agent_nvml_usage agent_nvml_usage(const unsigned char uuid[16])
{
    static const struct agent_driver_entry needed[] = {
        ENTRY(nvmlInit_v2), ENTRY(nvmlDeviceGetHandleByUUID), ENTRY(nvmlDeviceGetMemoryInfo),
        ENTRY(nvmlSystemGetDriverVersion)};
    struct agent_nvml_usage usage = {0};
    struct nvml_memory memory = {0};
    struct nvmlDevice_st *device;

    if (!agent_driver_load("libnvidia-ml.so.1", needed, COUNT_OF(needed), NULL) ||
        nvml.nvmlInit_v2() != NVML_OK)
        return usage;
    nvml.nvmlSystemGetDriverVersion(usage.driver, sizeof(usage.driver));
    usage.is_known = (find_by_uuid("GPU", uuid, &device) || find_by_uuid("MIG", uuid, &device)) &&
                     nvml.nvmlDeviceGetMemoryInfo(device, &memory) == NVML_OK;
    usage.used_bytes = (int64_t)memory.used;
    return usage;
}

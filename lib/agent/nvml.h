/* Asks NVIDIA's management library which devices this process can use. Call it in a child: see
 * agent/driver.h. */
#pragma once

#include "agent/devices.h"

#include <stdint.h>

/* A GPU in MIG mode stands for those of its MIG devices that are in reach, never for itself. False
 * if there is no library or the list may be incomplete. */
bool agent_nvml_list(struct agent_devices *devices);

struct agent_nvml_usage {
    bool is_known;
    int64_t used_bytes;
    char driver[80]; /* its version, or empty */
};

/* Of the GPU or MIG device that has this UUID in CUDA. */
struct agent_nvml_usage agent_nvml_usage(const unsigned char uuid[16]);

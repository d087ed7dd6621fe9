/* Finds the container's devices once, in a worker that has a time limit. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct event_base;

struct agent_device_scan {
    json_t *devices;             /* the best answer so far, as status.devices; NULL for unknown */
    struct agent_worker *worker; /* NULL once the answer is final */
    void (*on_done)(void *context);
    void *context;
};

/* `on_done` is called from the loop, and only if a worker was needed. The device scan must not
 * move. */
void agent_device_scan_start(struct agent_device_scan *device_scan, struct event_base *loop,
                             void (*on_done)(void *context), void *context);

/* Accepts all zeroes. */
void agent_device_scan_clear(struct agent_device_scan *device_scan);

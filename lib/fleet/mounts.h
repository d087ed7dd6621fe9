/* Where a path in a container leads. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The deepest of the container's volumeMounts that holds `path`, or NULL. It is borrowed. */
json_t *fleet_mount_at(const json_t *container, const char *path);

struct fleet_folder_fault {
    const char *why;    /* completes a sentence about the folder; NULL if there is no fault */
    bool stays_on_node; /* it outlives the pod, at least */
};

/* Whether a container of the pod's `spec` can write at `path` what outlives the pod and its node.
 */
struct fleet_folder_fault fleet_judge_folder(const json_t *spec, const char *path);

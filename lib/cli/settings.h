/* The settings of a ClusterQueue that doctor's patches change, and that detach puts back.
 *
 * A patch keeps each old value in an annotation of its own, so patches apply in any order. Every
 * `queue` is the object's JSON, and every patch returned is a new reference. */
#pragma once

#include "base/arena.h"

#include <jansson.h>
#include <stdbool.h>

/* Settings that Kueue accepts only in certain combinations, and that so change together. */
enum cli_settings {
    CLI_SETTINGS_RECLAIM = 1 << 0, /* Kueue preempts in other queues */
    CLI_SETTINGS_WITHIN = 1 << 1,  /* Kueue preempts in this one */
    CLI_SETTINGS_FLAVOR = 1 << 2,  /* it borrows one flavor though it owns another */
    CLI_SETTINGS_ALL = (1 << 3) - 1,
};

/* The merge patch that gives the settings the values that reclaimd needs. */
json_t *cli_settings_patch(const json_t *queue, enum cli_settings which);

/* What the setting at `path` is, or was before a patch changed it. */
const char *cli_settings_before(const json_t *queue, const char *path);

/* Which of them would go back to an old value. One that was changed since is the operator's. */
unsigned cli_settings_to_restore(const json_t *queue);

/* The JSON Patch that restores them and drops their annotations, or NULL if they have none. Sets
 * `summary` to what it does. */
json_t *cli_settings_restore(const json_t *queue, unsigned which, struct arena *arena,
                             const char **summary);

/* Whether it lists reclaimd's check, for any flavor. */
bool cli_settings_list_check(const json_t *queue);

/* The JSON Patch that lists the check for all flavors, or for none. Other checks stay. */
json_t *cli_settings_check_patch(const json_t *queue, bool listed);

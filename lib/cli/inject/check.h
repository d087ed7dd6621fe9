/* Finds what is wrong with a job's `reclaimd.io/` annotations, by the rules of the agent and the
 * controller that will read them. Each error gives the line and the remedy. */
#pragma once

#include "cli/inject/pod.h"

/* An annotation that a tenant may put on a pod template. */
struct cli_annotation {
    const char *key;
    const char *variable; /* through which the agent gets it, or NULL */
    bool needs_wrapper;   /* a sidecar has no use for it */
    bool (*check)(const char *value, struct error *error); /* NULL if any text will do */
};

extern const struct cli_annotation cli_annotations[]; /* up to one with no key */

/* Keys, values and their places, anywhere in an object. One that has no pod is left alone. */
bool cli_check_annotations(const struct cli_draft *object, struct error *error);

/* What depends on the container in which the agent runs: its variables and its folder. */
bool cli_check_container(struct cli_injection *injection, const struct cli_inject_target *target,
                         const struct cli_draft *container, struct error *error);

void cli_inject_warn(struct cli_injection *injection, const struct cli_inject_target *target,
                     const char *warning);

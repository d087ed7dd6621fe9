/* Finds what is wrong with a job's `reclaimd.io/` annotations, by the rules of the agent and the
 * controller that will read them. Each error gives the line and the remedy. */
#pragma once

#include "cli/inject/templates.h"

/* An annotation that a tenant may put on a pod template. */
struct cli_annotation {
    const char *key;
    const char *variable; /* through which the agent gets it, or NULL */
    bool needs_wrapper;   /* a sidecar has no use for it */
    bool (*check)(const char *value, struct error *error); /* NULL if any text will do */
};

extern const struct cli_annotation cli_annotations[]; /* up to one with no key */

/* Keys, values and their places, anywhere in an object whose pod templates these are. */
bool cli_check_annotations(const struct cli_draft *object, const cli_templates *templates,
                           struct error *error);

/* What depends on the container in which the agent runs: its variables and its folder. */
bool cli_check_container(struct cli_injection *injection, const struct cli_inject_target *target,
                         const struct cli_draft *container, struct error *error);

/* `spec` is a pod's, with the job's container alone. `folder` and `verify_command` are its
 * annotations, or NULL. */
bool cli_check_folder(struct cli_injection *injection, const char *name, const json_t *spec,
                      const struct cli_draft *folder, const char *verify_command,
                      struct error *error);

/* Each is printed after the `name` of an object or a template. */
void cli_inject_warn(struct cli_injection *injection, const char *name, const char *warning);
void cli_inject_skip(struct cli_injection *injection, const char *name, const char *why);

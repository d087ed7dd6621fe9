/* Adds the agent to one pod, or one template of pods. */
#pragma once

#include "cli/inject/draft.h"

struct cli_injection {
    struct arena arena;
    const char *image;     /* reclaimd's */
    const char *container; /* the job's, or NULL to work it out */
    bool sidecar;

    size_t pods;                 /* that have the agent now, whether or not they had it before */
    LIST(const char *) warnings; /* in the arena */
};

struct cli_inject_target {
    const char *name;      /* for messages */
    struct cli_draft *pod; /* has `metadata` and `spec` */
    const char *usual;     /* the name that its kind gives the job's container, or NULL */
    bool ray;              /* its first container is the job's, and cannot be wrapped */
};

/* Leaves alone a pod that has the agent. The error gives the remedy, and not the target's name. */
bool cli_inject_pod(struct cli_injection *injection, const struct cli_inject_target *target,
                    struct error *error);

/* kinds.c: where each kind of job keeps its pods. */
#define CLI_INJECT_KINDS "Job, JobSet, PyTorchJob, RayJob or Pod"

/* Adds the agent to every pod of an object, or of the objects in a List. Any other kind is left
 * alone. The error names the object. */
bool cli_inject_object(struct cli_injection *injection, struct cli_draft *object,
                       struct error *error);

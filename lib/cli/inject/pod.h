/* Adds the agent to one pod, or one template of pods. */
#pragma once

#include "cli/inject/draft.h"

#define CLI_AGENT "reclaim-agent" /* the program, its volume and its sidecar */
#define CLI_TRAINER_GROUP "trainer.kubeflow.org/"
#define CLI_TRAINER_STEP CLI_TRAINER_GROUP "trainjob-ancestor-step"

struct cli_injection {
    struct arena arena;
    const char *image;     /* reclaimd's */
    const char *container; /* the job's, or NULL to work it out */
    bool sidecar;

    size_t pods;          /* that have the agent now, whether or not they had it before */
    bool lacks_container; /* a pod was skipped, since it has none of that name */
    LIST(const char *) warnings, skipped; /* in the arena */
};

struct cli_inject_target {
    const char *name;      /* for messages */
    struct cli_draft *pod; /* has `metadata` and `spec` */
    const char *usual;     /* the name that its kind gives the job's container, or NULL */
    const char *role;      /* its name among the templates of its object, or NULL */
    const char *bypassed;  /* why it has no use for the agent, or NULL */
    bool in_runtime;       /* a TrainJob may yet give it a command, annotations and volumes */
    bool is_trainer;       /* the template of a runtime whose command a TrainJob replaces */
    bool ray;              /* its first container is the job's, and cannot be wrapped */
};

/* Leaves alone a pod that has the agent. The error gives the remedy, and not the target's name. */
bool cli_inject_pod(struct cli_injection *injection, const struct cli_inject_target *target,
                    struct error *error);

/* Each accepts any map for a container, and the first two NULL. */
bool cli_uses_devices(const struct cli_draft *container);
bool cli_is_wrapped(const struct cli_draft *container);
void cli_wrap(struct arena *arena, struct cli_draft *container);

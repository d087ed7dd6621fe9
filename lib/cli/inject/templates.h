/* Finds the pod templates of an object of any kind, by their shape. */
#pragma once

#include "cli/inject/pod.h"

typedef LIST(struct cli_inject_target) cli_templates;

/* Each map in it that has `spec.containers`, itself included, and each `template` that lacks them.
 * All is in the arena. */
cli_templates cli_find_templates(struct arena *arena, struct cli_draft *object);

/* "KIND NAME", for messages. */
const char *cli_object_name(struct arena *arena, const struct cli_draft *object);

/* A TrainingRuntime or a ClusterTrainingRuntime, whose templates each TrainJob completes. */
bool cli_is_runtime(const struct cli_draft *object);

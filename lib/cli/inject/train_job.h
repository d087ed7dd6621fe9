/* A TrainJob has no pod template. Its runtime has, and gets the agent as any other object does. The
 * TrainJob may then replace the command, and add annotations, volumes and mounts. */
#pragma once

#include "cli/inject/templates.h"

typedef LIST(struct cli_draft *) cli_objects;

/* Keeps the agent in force under what the TrainJob changes. It is skipped if its runtime is not
 * among `known`. */
bool cli_inject_train_job(struct cli_injection *injection, struct cli_draft *job,
                          const cli_objects *known, struct error *error);

/* Where each kind of job keeps its pods. */
#pragma once

#include "cli/inject/pod.h"

#define CLI_INJECT_KINDS "Job, JobSet, PyTorchJob, RayJob or Pod"

/* Adds the agent to every pod of an object, or of the objects in a List. Any other kind is left
 * alone. The error names the object. */
bool cli_inject_object(struct cli_injection *injection, struct cli_draft *object,
                       struct error *error);

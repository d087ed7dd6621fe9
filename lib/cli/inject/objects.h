/* Decides which objects of a file get the agent. */
#pragma once

#include "cli/inject/pod.h"

/* `documents` is a list of those of the file. `runtimes` is another or NULL, and is only read: its
 * TrainingRuntimes are those that the cluster has. An error names the object. */
bool cli_inject_documents(struct cli_injection *injection, const struct cli_draft *documents,
                          const struct cli_draft *runtimes, struct error *error);

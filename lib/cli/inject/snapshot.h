/* What a pod needs for `reclaimd.io/save: snapshot`, beyond the agent. */
#pragma once

#include "cli/inject/pod.h"

/* Adds what is missing, and says what the namespace must allow. `installer` may be NULL. Fails if
 * the manifest itself rules snapshots out. */
bool cli_allow_snapshots(struct cli_injection *injection, const struct cli_inject_target *target,
                         struct cli_draft *job, struct cli_draft *installer, struct error *error);

/* A waiting workload's place in its queue, and what stands between it and its quota. */
#pragma once

#include "cli/session.h"

/* How many Workloads must be read to find its place; 0 if it does not wait. It may be NULL. */
int64_t cli_line_size(struct cli_session *session, const struct fleet_workload *workload);

/* Adds `line`, `place` and `waitsFor` to the answer if the workload waits. It goes by all of its
 * ClusterQueue that the user may read, and at least by the session's fleet. */
void cli_line_describe(struct cli_session *session, const struct fleet_workload *workload,
                       json_t *answer);

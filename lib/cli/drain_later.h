/* `drain --at` and `drain --undo`, which only change what is planned for nodes. */
#pragma once

#include "cli/change.h"

typedef LIST(const struct fleet_object *) cli_nodes;

/* Also names the work on them that will not be gone by then. False with the session's error. */
bool cli_plan_drain(struct cli_journal *journal, const cli_nodes *nodes,
                    struct fleet_planned_drain drain);

void cli_unplan_drain(struct cli_journal *journal, const cli_nodes *nodes);

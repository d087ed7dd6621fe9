/* Takes back what reclaimd has put on workloads, queues, pods, agents and nodes. It needs no
 * daemon. */
#pragma once

#include "cli/change.h"
#include "cli/cohorts.h"

#define CLI_USUAL_EVICTION_WAIT_MS (30 * SECOND_MS) /* unless --timeout is given */

/* Loads the work, and what tells which cohort each is in. */
bool cli_load_work(struct cli_session *session);

/* Ends the holds and then the fences that are loaded, and returns how many it ended. A hold whose
 * eviction Kueue has not finished by the monotonic `deadline` is left. */
size_t cli_end_holds_and_fences(struct cli_journal *journal, const cli_scopes *scopes,
                                duration_ms deadline);

/* Loads pods and agents, and withdraws their notices. False if they cannot be listed. Pause first,
 * or reclaimd still evicts when the notice would have ended. */
bool cli_withdraw_notices(struct cli_journal *journal, const cli_scopes *scopes);

/* Takes the marks off the nodes of these cohorts' flavors. One that stays harms nothing, so all
 * that it has to say is a note. */
void cli_unmark_nodes(struct cli_journal *journal, const cli_scopes *scopes);

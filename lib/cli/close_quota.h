/* Ends the billing of owned quota, as a reclaimd that runs does once it sees a cohort detached. */
#pragma once

#include "cli/change.h"
#include "cli/cohorts.h"

/* For the session's cohort, or else for all. Only a failure goes into the journal. */
void cli_close_quota(struct cli_journal *journal, const cli_scopes *scopes);

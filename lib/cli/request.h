/* What `recall` and `drain` share: asking reclaimd to recall work that runs. */
#pragma once

#include "cli/change.h"
#include "fleet/recall_requests.h"
#include "plan/census.h"

#define CLI_NOTICE_HELP                                                 \
    "the notice for work that never yields, which is otherwise left.\n" \
    "Other work gets this or its class's, whichever is longer"

typedef LIST(struct fleet_recall_request) cli_requests;

/* "job/NAMESPACE/NAME", in the session's arena. */
const char *cli_work_subject(struct cli_session *session, const struct fleet_work *work);

/* A run has one request, so this makes `request` ask also for what is filed: the longer notice, and
 * all the nodes, or no node if either has none. False if it then asks for no more than that. */
bool cli_merge_request(struct arena *arena, const struct plan_running *job,
                       struct fleet_recall_request *request);

/* Why reclaimd would not recall it with this notice, with the remedy; or NULL. */
const char *cli_request_obstacle(struct cli_session *session, const struct plan_census *census,
                                 const struct plan_running *job, duration_ms notice);

/* Adds them to a cohort's state, with the session's error if that fails. */
bool cli_file_requests(struct cli_session *session, const struct fleet_state *state,
                       const cli_requests *requests);

enum cli_change cli_withdraw_request(struct cli_session *session, const struct fleet_state *state,
                                     const char *workload_uid);

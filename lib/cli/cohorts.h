/* Which cohorts a command is for, and the policy in force in each. */
#pragma once

#include "cli/session.h"

typedef LIST(struct fleet_scope *) cli_scopes;

/* Loads the policies, queues and Cohorts. */
bool cli_load_cohorts(struct cli_session *session);

/* Loads all that the planner reads. `if_forbidden` goes before the error of one who may not.
 * `notes`, unless it is NULL, gets one for each optional kind that they may not read. */
bool cli_load_cluster(struct cli_session *session, const char *if_forbidden, json_t *notes);

/* The root cohort that was named, or else all that are loaded, by name and with the scope of what
 * has no cohort. Fails if the name is no root's. The list is in the session's arena. */
bool cli_select_cohorts(struct cli_session *session, cli_scopes *scopes);

/* The ConfigMap of the policy in force, or NULL. */
const struct fleet_source *cli_source_of(const struct cli_session *session,
                                         const struct fleet_scope *scope);

/* What reclaimd last recorded of how the cohort stands, or NULL; a new reference. */
json_t *cli_in_force(const char *status_annotation);

/* Whether it has a policy in force that no ConfigMap holds any more. */
bool cli_is_orphaned(const struct cli_session *session, const struct fleet_scope *scope);

/* What the cluster says of its quota now, as the archiver would record it. */
#pragma once

#include "cli/session.h"

/* A new reference: a QuotaRecord, or NULL, with the session's error, if the user may not read all
 * that it needs. Unless `states` is NULL, it gets the ConfigMaps of the policies in force. */
json_t *cli_quota_record(struct cli_session *session, instant_ms now, json_t *states);

/* Adds their ConfigMaps to an array. False, with the session's error, if they cannot be read. */
bool cli_list_quota_logs(struct cli_session *session, json_t *config_maps);

/* After cli_quota_record() has failed: whether the tenants' terms show that an invoice needs it.
 * If so, the session's error says that. */
bool cli_quota_is_missed(struct cli_session *session);

/* Whether any quota in such a record has ever had a price. */
bool cli_quota_is_priced(const json_t *record);

/* A new reference: the ReclaimTerms of a namespace, or with NULL of all. NULL, with the session's
 * error, if they cannot be read. */
json_t *cli_list_terms(struct cli_session *session, const char *ns);

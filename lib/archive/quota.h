/* Who owned what, from a given time on. A QuotaRecord is whole: it replaces every earlier one of
 * the same `source`, so a queue that it lacks is gone. A writer states it on each change, and again
 * once it is ARCHIVE_QUOTA_RESTATED_MS old.
 *
 *     spec:
 *       source: kubernetes
 *       time: "2027-03-01T09:00:00.000Z"
 *       cohorts:                           # root cohorts
 *       - name: fleet                      # "" for the queues that are in none
 *         resources: [nvidia.com/gpu]      # the policy's; absent with no policy
 *         nominal: [AMOUNT]                # what Cohort objects own themselves; may be absent
 *         queues:
 *         - {name: team-a, account: acme, nominal: [AMOUNT]}     # account may be absent
 *
 * Under fairSharing a queue also has `weights`: that of each Cohort between the root and it, and
 * then its own, as in [{cohort: research, weight: "2"}, {weight: "1"}].
 *
 * A cohort also has a `log` once the controller has kept one: see receipt/quota_log.h. It has
 * `priced` once its quota has had a price: see receipt/quota_spans.h.
 *
 * A record with `spec.cohort` is an excerpt. It has that cohort alone, and replaces no other.
 *
 * An AMOUNT is {flavor, resource, quantity}, as in a receipt's `usage`. */
#pragma once

#include "base/json.h"

#define ARCHIVE_QUOTA_RESTATED_MS (24 * HOUR_MS)

/* A new reference. It shares `cohorts`. */
json_t *archive_quota_record(const char *source, instant_ms time, json_t *cohorts);

/* A new reference: an excerpt of `record`, with no seal; or NULL if it lacks that cohort. */
json_t *archive_quota_excerpt(const json_t *record, const char *cohort);

/* A new reference: `cohorts`, sorted by name, from arrays of the cluster's ClusterQueues, its
 * Cohorts, and the ConfigMaps in which reclaimd keeps the policies in force and the quota logs. */
json_t *archive_quota_cohorts(const json_t *queues, const json_t *cohorts, const json_t *states);

/* Evictions that were not reclaimd's: by Kueue, of a whole run; or by Kubernetes, of some pods of a
 * run that goes on.
 *
 * A tenant can bring most of them about, so lost work is credited only where something that no
 * tenant controls shows that the provider did. */
#pragma once

#include "plan/recall/recall.h"

/* Whether Kueue has evicted the job's latest run, if that is `attempt`, and not for a hold. */
bool external_ended_run(const struct job *job, int64_t attempt);

/* Whether it has, and no receipt says so yet. */
bool external_run_is_unrecorded(const struct job *job, int64_t attempt);

/* Whether pods of its latest run were evicted, and are on no receipt. */
bool external_pods_are_unrecorded(const struct cohort *cohort, const struct job *job);

/* Each says in the draft what evicted the work, and returns that as a sentence. The second also
 * sets the time. */
const char *external_name_run(struct recall *recall);
const char *external_name_pods(struct recall *recall);

/* Adds to a draft for pods those that went with them, and settles what they have lost. */
void external_settle_pods(struct recall *recall);

/* kubectl drain evicts just after it cordons, so the eviction may be seen first. For a moment, a
 * draft for pods can still become the provider's doing. */
void external_review_pods(struct recall *recall);

/* The draft's run, with the time at which its evicted pods' replacements started; or NULL. */
const struct receipt_run *external_replacement(const struct recall *recall);

/* Until when earlier receipts account for what the draft's run has lost; or unset. */
instant_ms external_lost_until(const struct recall *recall);

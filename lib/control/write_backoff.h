/* Inside the control: the writes that are put off, because they failed or changed nothing.
 *
 * Each action on an object backs off apart, so that a refused notice does not delay a deletion. */
#pragma once

#include "plan/plan.h"

struct write_backoff;

/* Returns whether the cause is new for this write, and so worth logging. */
bool write_backoff_begin(struct write_backoff **backoffs, const char *key, enum plan_action action,
                         const char *cause, duration_ms retry_after);

/* How long the write has been failing, one try after another. */
duration_ms write_backoff_age(struct write_backoff *backoffs, const char *key,
                              enum plan_action action);

void write_backoff_end(struct write_backoff **backoffs, const char *key, enum plan_action action);

/* How long the write must still wait; the more urgent, the less. */
duration_ms write_backoff_left(struct write_backoff *backoffs, const char *key,
                               enum plan_action action, enum plan_urgency urgency);

/* Forgets those that no plan has asked for in a long time, or all. */
void write_backoff_prune(struct write_backoff **backoffs, bool all);

/* Inside the planner: why work has not started, whose doing that is, and when it should. */
#pragma once

#include "plan/cohort.h"

#define REASON_OBSTRUCTED "Obstructed"

struct wait {
    const char *reason, *message; /* they name no other tenant */
    enum receipt_owner owner;
    const char *node;  /* one that is known to be at fault, or NULL */
    const char *cause; /* what else shows that the provider is, or NULL */
    instant_ms since;  /* when it began, if it was only recognised later */
};

/* For a job that has not started its current run. */
struct wait waiting_explain(struct cohort *cohort, const struct job *job);

/* For a claim that is CLAIM_NO_NODES. */
struct wait causes_of_no_nodes(struct cohort *cohort, struct job *claim);

/* Why Kueue or the scheduler did not start it although it had room. */
const char *waiting_stall_reason(struct cohort *cohort, const struct job *job);

/* Sets each claim's `free_at`: when what it needs will be free, or TIME_NEVER if that is unknown.
 */
void waiting_estimate(struct cohort *cohort);

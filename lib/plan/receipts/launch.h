/* Why a pod that has a node does not run, and whose doing that is. */
#pragma once

#include "plan/receipts/start.h"

/* For a job whose pods are all placed. */
struct why launch_explain(const struct cohort *cohort, const struct job *job);

/* Puts a failure of the first launch on the receipt, whether or not that misses a promise. */
void launch_record(struct start *start);

/* Whether a pod failed just now on a node that a canary has yet to judge. */
bool launch_awaits_canary(const struct cohort *cohort, const struct job *job);

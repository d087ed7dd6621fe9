/* The owners who may return, in the rows of each horizon from their own on.
 *
 * A tenant counts with its whole quota, or with the firm work that it runs if that is more. So does
 * a Cohort below the root, from the shortest horizon of those who may draw on it. */
#pragma once

#include "plan/bound/bound.h"

/* `firm` is what each tenant's admitted firm work has, by quota node and `fr`. It is used up. */
void whole_quota_count(struct bound *bound, quantity_milli *firm);

/* How much of what a job is to own as firm work those do not count at this horizon. */
quantity_milli whole_quota_leaves(const struct job *job, struct amount amount, duration_ms horizon);

/* Whose work a recall makes room for. No account is credited for its own. */
#pragma once

#include "plan/snapshot/job.h"

/* For a victim's `recalled_for`, given what its receipt says so far. While claims of both kinds
 * wait for its devices, the kind that began the recall answers for it. 0 if no claim waits. */
enum receipt_account accounts_recalled_for(const struct cohort *cohort, const struct job *victim,
                                           enum receipt_account so_far);

/* The same for work that Kueue has preempted. */
enum receipt_account accounts_preempted_for(const struct cohort *cohort, const struct job *job);

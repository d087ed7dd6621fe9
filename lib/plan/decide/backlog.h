/* Lets a plan leave out most of a backlog.
 *
 * The work of a line is alike, and fills its tenant's quota in the line's order. What is left of
 * that quota only shrinks, so once one of them is no claim and has no room, neither has any behind
 * it, and those can change nothing. A plan therefore gathers only the front of each line, and
 * checks that the front ends in such a job. If it does not, the plan is made again with more.
 *
 * A cohort is calm if Kueue alone decides who borrows next: nothing is claimed, held or recalled,
 * and there are no turns. Then a line that its tenant's quota cannot hold needs no front at all, so
 * a thousand queues that wait to borrow add little to the gate's answer. */
#pragma once

#include "plan/snapshot/job.h"

/* Whether what was left out can matter, by the steps that have run. If so, the next plan has it. */
bool backlog_matters(const struct cohort *cohort);

/* Once the victims have been chosen. If it is not, `unread_lines` matter. */
bool backlog_is_calm(const struct cohort *cohort);

/* After a plan that stands: gives what was left out the notes that it would have got. */
void backlog_note(const struct cohort *cohort);

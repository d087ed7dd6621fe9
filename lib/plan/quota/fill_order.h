/* The order in which a tenant's work fills its quota. docs/architecture.md has the rule. */
#pragma once

#include "plan/quota/fit.h"

/* The same jobs in that order. Priority moves a job only among those of its own tenant. */
job_list fill_order_sort(const struct cohort *cohort, const job_list *jobs);

/* Whether it yields even on its tenant's own quota, and so comes after all that does not. */
bool job_fills_late(const struct cohort *cohort, const struct job *job);

/* Whether it has lost its quota, and still uses its tenant's since no owner could wait it out. */
bool job_lingers(const struct cohort *cohort, const struct job *job);

/* Whether it waits with a promise, and so goes before other work of its priority. */
bool job_keeps_its_place(const struct job *job);

/* After step 2: whether a promised claim has lost its quota to its tenant's more urgent work. */
bool job_is_overtaken(const struct cohort *cohort, const struct job *job);

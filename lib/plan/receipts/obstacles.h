/* What a tenant has itself put in the way of its admitted work. */
#pragma once

#include "plan/snapshot/job.h"

/* It has no reason if there is none, or none that has lasted longer than such things take. */
struct why obstacles_explain(const struct cohort *cohort, const struct job *job);

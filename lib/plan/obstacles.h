/* Inside the planner: what a tenant has itself put in the way of its admitted work. */
#pragma once

#include "plan/waiting.h"

/* The reason is NULL if there is none, or none that has lasted longer than such things take. */
struct wait obstacles_explain(struct cohort *cohort, const struct job *job);

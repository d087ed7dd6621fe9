/* What becomes of a growth that the gate refuses. A hold would stop the pods that run, and while it
 * stays at the gate it keeps its quota. */
#pragma once

#include "plan/decide/claims.h"

/* Lets it wait if it will have its turn and is in nobody's way. Otherwise asks for the job's old
 * size, and starts the time after which it is recalled instead. */
void scale_back(const struct cohort *cohort, const struct job *growth, struct why refusal);

/* Work that no node would take, because a volume of its own is not there. */
#pragma once

#include "plan/snapshot/job.h"

/* Why its pods could not be placed whatever room were made; or no reason. */
struct why volumes_awaited(const struct cohort *cohort, const struct job *job);

/* Where work first started, and on which devices. */
#pragma once

#include "plan/receipts/start.h"

/* Call it after the stages and the verdict. */
void placement_record(struct start *start);

/* Whether more of its pods' devices are known than its stored receipt has. */
bool placement_has_news(const struct cohort *cohort, const struct job *job);

/* Which quota a workload that has none would take. */
#pragma once

#include "plan/quota/fit.h"

enum demand_rule {
    DEMAND_OWNED, /* the fewest pods it can start with, on the first flavors that its tenant owns */
    DEMAND_MOST,  /* likewise, but all its pods */
    DEMAND_OFFERED, /* what Kueue would give it now, or else its first flavors */
};

/* `unfilled` is what its tenant could still own, by `fr`. */
struct demand demand_choose(const struct cohort *cohort, const struct job *job,
                            const quantity_milli *unfilled, enum demand_rule rule);

/* Whether it can start with fewer pods than it asks for. */
bool demand_is_elastic(const struct job *job);

/* Whether the rules can differ for it. */
bool demand_has_choice(const struct job *job);

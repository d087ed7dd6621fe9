/* Step 7: keeps freed quota for the claim that is due first. */
#pragma once

#include "plan/decide/claims.h"

struct fences {
    struct fence {
        quantity_milli *to_keep; /* by `fr`, what it must keep free; NULL if there is no fence */
        const struct job *claim; /* for which it is raised, unless that is a booking */
    } * tenants;                 /* by the index of their quota node */
    bool are_up;                 /* Kueue has been told of all */
};

/* Plans the writes that raise, move and lift the fences. */
const struct fences *fences_plan(const struct cohort *cohort);

/* Whether waiting work must be held, lest it take what is fenced for a claim of its own queue. */
bool fences_hold_back(const struct cohort *cohort, const struct job *job);

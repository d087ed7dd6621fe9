/* The part of the bound that quota cannot express. A class with a `topology`
 * needs one domain that loans can leave in time. */
#pragma once

#include "plan/quota/fit.h"

/* The topology level at which this waiting work, being slow, would leave some owner no domain; or
 * NULL. An owner is taken to need its whole quota, or the largest domain if that is less. */
const char *domains_spoiled_by(const struct cohort *cohort, const struct job *job);

/* For work like this that is not in the cohort: takes from `free`, which is by host, what it must
 * leave of `fr`. False if there is no domain left to keep. */
bool domains_set_aside(const struct cohort *cohort, const struct job *job, size_t fr,
                       quantity_milli *free);

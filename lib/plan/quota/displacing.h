/* withinClusterQueue: LowerPriority. Finds what waiting work would take from its own tenant's work
 * of lower priority. That is only a proposal: step 5 recalls it if the claim can then be served.
 *
 * Work that can borrow idle quota does that, and displaces nobody. Otherwise it takes the quota
 * that its tenant owns, or else the place of its tenant's loans. */
#pragma once

#include "plan/quota/fit.h"

struct displacing;

/* NULL if no tenant displaces, which the others accept. `contested` is by quota node, all false at
 * first, and kept from one filling to the next. */
struct displacing *displacing_begin(const struct cohort *cohort, bool *contested);

/* Call it for each waiting job in the order of filling, before its `fit` takes from `fill`. It may
 * change the fit. If that is now `owned` and `displaces`, it takes only `beyond_all`. */
void displacing_consider(struct displacing *displacing, const struct job *job,
                         struct tenant_fill *fill, struct fit *fit);

/* What firm work gives back of a Cohort's quota or the pool goes to any tenant's work that then
 * fits, before a loan. True if a loan would displace such work in vain: then fill again, and it
 * does not. */
bool displacing_is_in_vain(const struct displacing *displacing, struct holdings *claimable);

/* Once all have their fit: yielding work that is to make way is no longer owned. */
void displacing_end(const struct displacing *displacing);

/* What a policy offers one tenant, in a form that tells nothing of any other: the `spec` of a
 * ReclaimTerms. */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

#include <jansson.h>

/* A new reference. `tenant` is the queue's entry under `tenants`, or NULL if it has none. */
json_t *policy_offer_to_json(const struct policy *policy, const struct policy_tenant *tenant);

/* For policy_free(): a policy with only that tenant's classes, which may be none, and its quota
 * prices. NULL if the offer cannot be read. */
struct policy *policy_offer_from_json(const json_t *offer, struct error *error);

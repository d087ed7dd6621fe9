/* The JSON forms of a verdict and of a class. Each json_t returned is a new reference. */
#pragma once

#include "policy/policy.h"
#include "policy/verdict.h"

#include <jansson.h>

/* {"verdict": "Accepted" | "Refused", "digest", "message", "problems": [...]}, where each problem
 * is {"line", "key", "message"}. */
json_t *policy_verdict_to_json(const struct policy_verdict *verdict);

/* The terms that a receipt records: the class as a policy would state it, plus `currency`.
 * Defaults are written out; what has none, and empty lists, are left out. `lateCreditPercent` is
 * an integer, and every other scalar a string. */
json_t *policy_class_to_json(const struct policy_class *class);

/* The reverse, into `arena`. It checks all that policy_parse() does, but passes over
 * keys that it does not know, which a later version may have recorded. `terms` may be NULL. */
struct policy_class *policy_class_from_json(const json_t *terms, struct arena *arena,
                                            struct error *error);

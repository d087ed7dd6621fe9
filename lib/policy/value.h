/* Reads the values that a policy, or a pilot's scenario, is made of.
 *
 * For a field that is not stated, or is refused, each leaves its out-parameter alone, or returns
 * NULL or 0: the first word of a choice is its default. */
#pragma once

#include "policy/field.h"
#include "policy/name.h"

void policy_value_constant(const struct policy_field *field, const char *constant);

const char *policy_value_name(const struct policy_field *field, enum policy_name_rule rule);

/* At least one name, each once. `what` is their noun. */
void policy_value_names(const struct policy_field *field, enum policy_name_rule rule,
                        const char *what, const char *example, policy_names *names);

int policy_value_choice(const struct policy_field *field, const struct policy_choice *choice);
bool policy_value_truth(const struct policy_field *field);
bool policy_value_duration(const struct policy_field *field, duration_ms *duration);
void policy_value_instant(const struct policy_field *field, instant_ms *instant);
void policy_value_price(const struct policy_field *field, int64_t *micro);
void policy_value_percent(const struct policy_field *field, int most, int64_t *percent);

/* A map from at least one resource to its quantity. */
void policy_value_amounts(const struct policy_field *field, policy_amounts *amounts);

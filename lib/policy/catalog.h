/* A policy's classes by name, for the keys that refer to them. Private to lib/policy. */
#pragma once

#include "policy/field.h"

struct policy_catalog {
    const struct policy *policy;
    json_t *positions; /* name -> index in the policy's classes */
    LIST(const char *) names;
};

/* Reads `classes` into the policy, whose currency must be read already. */
struct policy_catalog policy_catalog_read(const struct policy_field *classes,
                                          struct policy *policy);
void policy_catalog_clear(struct policy_catalog *catalog);

/* The class that a field names; NULL if it is not stated or, with a problem, not defined. */
const struct policy_class *policy_catalog_find(const struct policy_catalog *catalog,
                                               const struct policy_field *field);

/* parse.c: reads the top level's own values. */
void policy_settings_read(const struct policy_field *root, struct policy *policy);

/* quota_prices.c. The policy's resources must be read already. */
policy_quota_prices policy_quota_prices_read(const struct policy_field *field,
                                             const struct policy *policy);

/* For an item of any list of prices. False if its names were refused or, with a problem, are
 * already in `seen`. */
bool policy_price_is_new(const struct policy_field *item, json_t *seen, const char *resource,
                         const char *flavor);

/* class.c: reads one class, of a policy or of a receipt. */

/* As much of it as could be read, without its currency. Never NULL. */
struct policy_class *policy_class_read(const struct policy_field *field);

/* tenant.c: reads a policy's tenants and their bookings. */
void policy_tenants_read(const struct policy_field *tenants, const struct policy_catalog *catalog,
                         struct policy *policy);

/* slurm.c: reads the rules that give classes to Slurm's jobs. */
void policy_slurm_read(const struct policy_field *slurm, const struct policy_catalog *catalog,
                       struct policy *policy);

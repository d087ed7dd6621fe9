/* The keys of each map in a policy, and the words of each choice. Private to lib/policy. */
#pragma once

#include "policy/parse.h"

#define POLICY_API_VERSION "reclaimd.io/v1alpha1"
#define POLICY_DEFAULT_RESOURCE "nvidia.com/gpu"
#define POLICY_MAX_KEYS 20

enum policy_shape_id {
    POLICY_SHAPE_ROOT,
    POLICY_SHAPE_CLASS,
    POLICY_SHAPE_PROMISE,
    POLICY_SHAPE_YIELD,
    POLICY_SHAPE_PRICE,
    POLICY_SHAPE_QUOTA_PRICE,
    POLICY_SHAPE_TENANT,
    POLICY_SHAPE_BOOKING,
    POLICY_SHAPE_PREEXISTING,
    POLICY_SHAPE_FAIR_SHARING,
    POLICY_SHAPE_SLURM,
    POLICY_SHAPE_SLURM_RULE,
    POLICY_SHAPE_COUNT,
};

struct policy_shape {
    const char *place;                     /* completes "it belongs ..." */
    const char *keys[POLICY_MAX_KEYS];     /* the required ones first */
    const char *examples[POLICY_MAX_KEYS]; /* a value for each required key, and for no other */
};

extern const struct policy_shape policy_shapes[POLICY_SHAPE_COUNT];

/* Indexed by the enums of policy/policy.h. */
struct policy_choice {
    const char *words[4];
};

extern const struct policy_choice policy_choice_mode, policy_choice_on_exposure,
    policy_choice_checkpoint, policy_choice_untested, policy_choice_payer, policy_choice_sharing,
    policy_choice_within, policy_choice_canary;

/* A policy's classes as Markdown, for those who buy them. It names no tenant. */
#pragma once

#include "policy/policy.h"

#include <jansson.h>
#include <stdio.h>

struct report_terms {
    const struct policy *policy;
    const char *only_class; /* or NULL */
    const char *queue;      /* if the policy is what one ClusterQueue is offered; else NULL */
    const char *caveat;     /* a sentence on why they do not apply just now, or NULL */
    const json_t *summary;  /* of the cohort's receipts, or NULL if none were read */
};

void report_terms(FILE *out, const struct report_terms *terms);

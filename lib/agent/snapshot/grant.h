/* What reclaimd answers to an agent's public key: a ReclaimAgent's spec.snapshot. */
#pragma once

#include "base/envelope.h"
#include "base/json.h"

struct snapshot_grant {
    json_t *spec;        /* owned; NULL until there is an answer. The strings are in it. */
    const char *refusal; /* if there is one, there is nothing else */
    struct envelope_key key;
    const char *job;       /* fit for a file's name */
    const char *image;     /* the container's, or "" */
    const char *restores;  /* the notice whose snapshot this run may have, or NULL */
    const json_t *folders; /* that die with the pod, or NULL */
};

/* False if the object has no answer for this recipient. */
bool snapshot_grant_decode(const json_t *object, const struct envelope_recipient *recipient,
                           struct snapshot_grant *grant);

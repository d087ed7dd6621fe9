/* A token, certificate or key: given inline, or in a file that may be rotated. */
#pragma once

#include "base/error.h"

/* At most one of the two is set. */
struct kube_source {
    const char *text;
    const char *path;
};

bool kube_source_is_set(const struct kube_source *source);

/* Reads it into `*text`, without the space around it, for the caller to free; NULL if the source
 * is not set. An empty file is a failure. */
bool kube_source_read(const struct kube_source *source, char **text, struct error *error);

/* Refuses a token that would break out of its header. Accepts NULL. */
bool kube_token_check(const char *token, struct error *error);

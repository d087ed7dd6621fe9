/* Settings and keys, from where the AWS command line takes them: the environment, then the
 * profile in ~/.aws/credentials and ~/.aws/config. Nothing is asked of any service or program. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The variable, else the profile's `key`, else NULL. */
const char *archive_aws_setting(const char *variable, const char *key, struct arena *arena);

const char *archive_aws_region(struct arena *arena); /* or NULL */

/* The endpoint that is set for one service in `variable`, or for all, or NULL. */
const char *archive_aws_own_endpoint(const char *variable, struct arena *arena);

/* `own`, or if that is NULL then AWS's, with no slash at its end. NULL if it is malformed. */
const char *archive_aws_endpoint(const char *own, const char *service, const char *region,
                                 struct arena *arena, struct error *error);

struct archive_aws_keys {
    const char *key_id, *secret;
    const char *token; /* or NULL */
};

/* From the first place that has any part of them. Reads them afresh, since a file may be rotated.
 */
struct archive_aws_keys archive_aws_stated_keys(struct arena *arena);

/* Whether a request can be signed with them. */
bool archive_aws_keys_check(const struct archive_aws_keys *keys, struct error *error);

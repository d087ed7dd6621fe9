/* Settings and credentials, from where the AWS command line takes them: the environment, then the
 * profile in ~/.aws/credentials and ~/.aws/config. Nothing is asked of any service or program. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The variable, else the profile's `key`, else NULL. */
const char *archive_aws_setting(const char *variable, const char *key, struct arena *arena);

struct archive_aws_credentials {
    const char *key_id, *secret;
    const char *token; /* or NULL */
};

/* Reads them afresh, since a file may be rotated. */
bool archive_aws_credentials_load(struct archive_aws_credentials *credentials, struct arena *arena,
                                  struct error *error);

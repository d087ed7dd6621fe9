/* From an s3:// location and the AWS settings to where requests go. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct archive_bucket {
    const char *url;    /* of the bucket, with a slash at its end */
    const char *prefix; /* empty, or with a slash at its end; needs no escaping */
    const char *region;
    const char *ca_pem; /* or NULL */
    struct arena arena;
};

/* Clear its arena after a failure too. */
bool archive_bucket_parse(const char *location, struct archive_bucket *bucket, struct error *error);

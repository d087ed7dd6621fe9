/* The keys that sign a bucket's requests: those that are stated, or else a role's, which expire. */
#pragma once

#include "archive/aws.h"
#include "archive/bucket.h"
#include "archive/service.h"

/* Set the first two, and leave the rest zero. */
struct archive_credentials {
    const struct archive_bucket *bucket;
    const struct archive_service *service;
    struct archive_aws_keys keys;
    duration_ms renew_at; /* by time_monotonic(); 0 unless the keys are a role's */
    struct arena arena;
};

/* Call it before each request. A role's keys are renewed at half their life. If that fails they
 * stay, so an outage of STS costs nothing until S3 refuses them. */
bool archive_credentials_update(struct archive_credentials *credentials, struct error *error);

/* Gets keys now, as when S3 has refused them. A failure leaves the old ones. */
bool archive_credentials_renew(struct archive_credentials *credentials, struct error *error);

void archive_credentials_clear(struct archive_credentials *credentials);

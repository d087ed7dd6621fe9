/* The two ways in which EKS gives a pod the keys of an IAM role. With web identity, the pod trades
 * its ServiceAccount's token at STS. With Pod Identity, it shows that token to an agent on its
 * node.
 *
 * This only words the request and reads the answer. Instance metadata is never a source. */
#pragma once

#include "archive/aws.h"
#include "archive/bucket.h"
#include "http/http.h"

enum archive_role_source { ARCHIVE_NO_ROLE, ARCHIVE_WEB_IDENTITY, ARCHIVE_POD_IDENTITY };

struct archive_role {
    enum archive_role_source source;
    struct http_request request; /* with the token as it is now, since the kubelet replaces it */
};

/* What the settings call for. False if they call for a role, and are wrong. */
bool archive_role_find(const struct archive_bucket *bucket, struct archive_role *role,
                       struct arena *arena, struct error *error);

struct archive_session {
    struct archive_aws_keys keys;
    duration_ms life; /* what is left, by the clock of whoever answered */
};

/* The error never has a part of the keys. */
bool archive_role_read(const struct archive_role *role, const struct http_response *response,
                       struct archive_session *session, struct arena *arena, struct error *error);

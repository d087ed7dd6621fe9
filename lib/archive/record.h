/* What an archive holds, and how each record is sealed. docs/reference/archive.md states the
 * format.
 *
 * A record looks like a Kubernetes object, and needs `kind` and `metadata.uid`. Its seal is an
 * annotation, and covers `apiVersion`, `kind`, `spec`, `status`, and of `metadata` the `namespace`,
 * `name`, `uid` and `creationTimestamp`. So the same seal holds in a segment, in an exported file
 * and in the cluster. */
#pragma once

#include "archive/key.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/json_span.h"

#define ARCHIVE_FORMAT 1
#define ARCHIVE_API_VERSION "reclaimd.io/v1alpha1"
#define ARCHIVE_SEAL_ANNOTATION "reclaimd.io/seal"

/* On an open receipt in an exported file: the time at which the cluster had it so. */
#define ARCHIVE_EXPORTED_ANNOTATION "reclaimd.io/exported-at"

enum archive_kind {
    ARCHIVE_NO_RECORD,
    ARCHIVE_START_RECEIPT,
    ARCHIVE_RECLAIM_RECEIPT,
    ARCHIVE_QUOTA_RECORD, /* see archive/quota.h */
    ARCHIVE_SEGMENT_HEADER,
    ARCHIVE_OTHER_RECORD, /* of a kind that a later version added */
};

enum archive_kind archive_kind_of(const json_t *record);
bool archive_is_receipt(const json_t *record);

/* Whether reclaimd may still add to it. */
bool archive_is_open(const json_t *record);

/* The text of its seal, or NULL. */
const char *archive_seal_of(const json_t *record);

/* A new reference: what a seal covers of `record`, and the seal. It shares `spec` and `status`. */
json_t *archive_seal(const json_t *record, const struct archive_key *key);

/* For the caller to free: what all versions and copies of a record share. A restored backup renews
 * each `uid`, so a receipt goes by its name and its workload, if it has them. */
char *archive_identity_of(const json_t *record);

/* Tells two versions of a record apart. It leaves out what a restored backup renews, and whether it
 * was moved. */
struct digest_text archive_content_digest(const json_t *record);

/* The same if `text`, from which the record was parsed, spells `spec` and `status` as a seal does,
 * or
 * only indents them. An API server nearly always does, and this takes a fifth of the time. */
struct digest_text archive_spelled_digest(const json_t *record, struct json_span text);

enum archive_verdict {
    ARCHIVE_SEAL_HOLDS,
    ARCHIVE_SEAL_ABSENT,
    ARCHIVE_SEAL_UNKNOWN_KEY,
    ARCHIVE_SEAL_BROKEN,
};

/* Unless the seal holds, `why` completes a sentence about the record. */
enum archive_verdict archive_check_seal(const json_t *record, const struct archive_keyring *ring,
                                        struct error *why);

/* What the archiver leaves on a receipt in the cluster once it is stored, beside the seal. */
#pragma once

#include "archive/record.h"

/* The Unix time in seconds, so that the API server can pick out what is old enough to prune. An
 * archiver that discards sets this alone. */
#define ARCHIVE_MARKED_LABEL "reclaimd.io/marked-at"
#define ARCHIVE_SEGMENT_ANNOTATION "reclaimd.io/segment"
#define ARCHIVE_STORED_ANNOTATION "reclaimd.io/stored-as"

bool archive_is_marked(const json_t *receipt);
instant_ms archive_marked_at(const json_t *receipt); /* TIME_UNSET unless its mark is a time */

/* For the caller to free: the value of ARCHIVE_STORED_ANNOTATION, which is UID/DIGEST. */
char *archive_stored_as(const json_t *receipt);

enum archive_change {
    ARCHIVE_UNCHANGED, /* or it has no mark to tell by */
    ARCHIVE_RESTORED,  /* it says the same, under a new `uid` */
    ARCHIVE_EDITED,
};

/* What has become of a receipt since it was marked. This needs neither the store nor a key, and so
 * shows only a change that left the mark alone. */
enum archive_change archive_change_of(const json_t *receipt);

/* The same, and quicker unless `text`, from which the receipt was parsed, is empty. */
enum archive_change archive_change_in(const json_t *receipt, struct json_span text);

/* What looks like a checkpoint in a folder, judged by names alone and so cheap enough to poll. */
#pragma once

#include "checkpoint/candidate.h"

struct checkpoint_listing {
    char *root; /* with links resolved */
    LIST(struct checkpoint_candidate) candidates;
    LIST(int64_t) rollbacks_ns; /* see rollback.h */
    struct error why_empty;
    bool incomplete; /* the volume failed, so another try may show more */
};

/* `path` is a checkpoint, one of its files, or a folder that holds several. What cannot be read
 * gives an empty listing. `pattern` is NULL, or a glob of base/glob.h for the names that count. The
 * result is the caller's. */
struct checkpoint_listing *checkpoint_list(const char *path, const char *pattern) RETURNS_NONNULL;

void checkpoint_listing_free(struct checkpoint_listing *listing);
DEFINE_CLEANUP(struct checkpoint_listing *, checkpoint_listing_free)
#define AUTO_LISTING CLEANUP(checkpoint_listing_free_at)

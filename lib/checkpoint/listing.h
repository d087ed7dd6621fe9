/* What looks like a checkpoint in a folder, judged by names alone and so cheap enough to poll. */
#pragma once

#include "base/list.h"
#include "base/time.h"

#include <time.h>

#define CHECKPOINT_NO_STEP INT64_C(-1)

struct checkpoint_file {
    char *name;
    int64_t size;
    struct timespec modified; /* by the volume's clock */
};

/* A checkpoint that has not been verified. */
struct checkpoint_candidate {
    const struct checkpoint_format *format;
    const char *root;                   /* the listing's; no link may lead out of it */
    char *folder;                       /* holds the files */
    char *path;                         /* names it to a job: the folder, or its first file */
    LIST(struct checkpoint_file) files; /* those by which its format knows it */
    bool marked;                        /* they are written last, and so show that it is finished */
    const char *lacks;                  /* a marker that a neighbour with the same files has */
    int64_t step;                       /* from its name, and once sorted from its content */
    int64_t rank;                       /* the step by which it is sorted */
};

struct checkpoint_listing {
    char *root; /* with links resolved */
    LIST(struct checkpoint_candidate) candidates;
    struct error why_empty;
    bool incomplete; /* the volume failed, so another try may show more */
};

/* `path` is a checkpoint, one of its files, or a folder that holds several. What cannot be read
 * gives an empty listing. `pattern` is NULL, or a glob of base/glob.h for the names that count. The
 * result is the caller's. */
struct checkpoint_listing *checkpoint_list(const char *path, const char *pattern) RETURNS_NONNULL;

/* Reads each candidate's step, and puts the newest first: by step, then by modification time. One
 * with no step ranks with the highest that was written no later. */
void checkpoint_listing_sort(struct checkpoint_listing *listing);

void checkpoint_listing_free(struct checkpoint_listing *listing);
DEFINE_CLEANUP(struct checkpoint_listing *, checkpoint_listing_free)
#define AUTO_LISTING CLEANUP(checkpoint_listing_free_at)

/* Finds and verifies checkpoints. docs/reference/checkpoints.md has the rules as a user sees them.
 *
 * Nothing in a checkpoint is trusted, and memory does not grow with its size. Every call blocks for
 * as long as the volume does, so a caller that must stay responsive uses another process. */
#pragma once

#include "base/time.h"
#include "checkpoint/order.h"

#include <jansson.h>
#include <limits.h>

enum checkpoint_verdict { CHECKPOINT_MISSING, CHECKPOINT_INVALID, CHECKPOINT_VALID };
enum checkpoint_depth { CHECKPOINT_STRUCTURE, CHECKPOINT_CONTENT };

/* What shows that a whole training state has been saved. Without it no notice ends early. The last
 * three come from the job, and not from its files. */
enum checkpoint_proof {
    CHECKPOINT_PROOF_NONE,
    CHECKPOINT_PROOF_MANIFEST,
    CHECKPOINT_PROOF_MARKER,
    CHECKPOINT_PROOF_RENAMED,
    CHECKPOINT_PROOF_SHAPE,
    CHECKPOINT_PROOF_WORD,
    CHECKPOINT_PROOF_EXIT,
    CHECKPOINT_PROOF_COMMAND,
};

/* What a job's saves show about the checkpoint that it was offered. */
enum checkpoint_trend {
    CHECKPOINT_TREND_UNKNOWN,
    CHECKPOINT_TREND_LATER,   /* it has written a later step, and no other */
    CHECKPOINT_TREND_EARLIER, /* it has written an earlier one */
};

/* What was found. It holds no pointers, so it can be copied, also between processes. */
struct checkpoint {
    enum checkpoint_verdict verdict;
    enum checkpoint_depth depth; /* CONTENT only if the verdict rests on compared checksums */
    enum checkpoint_proof proof; /* NONE unless valid */
    enum checkpoint_trend trend; /* set by the detector */
    int64_t step;                /* or CHECKPOINT_NO_STEP */
    int64_t bytes;               /* 0 unless valid */
    struct checkpoint_position position;
    char format[32];
    char digest[80]; /* "sha256:...", or empty unless valid */
    char path[PATH_MAX];
    struct error reason; /* why it is not valid, or why a newer one was passed over */
};

/* As `content_until`, checks the structure alone. TIME_NEVER checks all content. */
#define CHECKPOINT_SKIP_CONTENT INT64_C(0)

/* Checks the structure, and then the content until time_monotonic() reaches `content_until`. */
struct checkpoint checkpoint_verify(const struct checkpoint_candidate *candidate,
                                    duration_ms content_until);

/* The newest valid checkpoint; failing that the newest invalid one; failing that, Missing. Leaves
 * the listing sorted. */
struct checkpoint checkpoint_find(struct checkpoint_listing *listing, duration_ms content_until);

/* What to resume from instead of the path `failed`, in a sorted listing: a recent one behind it
 * with proof; failing that the next valid one; failing that, Invalid. */
struct checkpoint checkpoint_find_fallback(const struct checkpoint_listing *listing,
                                           const char *failed, duration_ms content_until);

/* The verdict on a folder whose volume has been silent for so long. */
struct checkpoint checkpoint_unanswered(const char *path, duration_ms silence);

/* Makes it Invalid, for the reason that the caller has put in it. */
void checkpoint_reject(struct checkpoint *checkpoint);

/* A new object with the fields that are known, named as in a ReclaimAgent's status.checkpoint. */
json_t *checkpoint_to_json(const struct checkpoint *checkpoint);

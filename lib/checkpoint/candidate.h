/* A checkpoint that has not been verified, and the safe way to open its files. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "checkpoint/name.h"

#include <stdio.h>
#include <time.h>

struct checkpoint_file {
    char *name;                /* relative to the candidate's folder */
    uint64_t key;              /* equal for the file that plays the same role in another save */
    int64_t size, modified_ns; /* by the volume's clock; both 0 for a file of no known kind */
    unsigned state;
    bool is_part;   /* of the training state, unlike a config or predictions beside it */
    bool is_chosen; /* by the user's pattern */
};

/* Where it stands among others. It holds no pointers. */
struct checkpoint_position {
    struct checkpoint_name name;
    uint64_t series;     /* of its place and its name's pattern; never 0 */
    int64_t stated_step; /* in its content, or CHECKPOINT_NO_STEP */
};

struct checkpoint_candidate {
    const struct checkpoint_format *format; /* NULL for loose files */
    const char *root;                       /* the listing's; no link may lead out of it */
    char *folder;                           /* holds the files */
    char *path;                             /* names it to a job: the folder, or one of its files */
    LIST(struct checkpoint_file) files;
    bool owns_folder; /* all that is in the folder belongs to it */
    bool is_at_top;   /* its file or its own folder lies in the root */
    bool is_deep;     /* more than one folder down, where no pattern asked for it */
    struct checkpoint_position position;
    int64_t step; /* from its name, and once sorted from its content */

    /* The rest is known once the listing is sorted. */
    unsigned state;
    bool is_read, is_unreadable;
    bool is_ignored;               /* it is no checkpoint after all */
    const char *lacks;             /* a part that the saves before it have, or NULL */
    bool awaits_part, awaits_file; /* it may be whole without them, but that is not proven */
    bool may_be_anothers;          /* another job saves in the root at the same time */
    bool has_precedent;            /* an earlier save shows which files to expect */
    size_t era, index;             /* the rollbacks before it, and its place in its series */
    int64_t rank_ns;
};

/* When the first and the last of its parts were modified. */
struct checkpoint_span {
    int64_t first_ns, last_ns;
};

struct checkpoint_span checkpoint_candidate_span(const struct checkpoint_candidate *candidate);

/* NULL if it has none of that name. */
const struct checkpoint_file *
checkpoint_candidate_file(const struct checkpoint_candidate *candidate, const char *name);

void checkpoint_candidate_clear(struct checkpoint_candidate *candidate);

int64_t checkpoint_nanoseconds(struct timespec time);

/* Whether `path` is below `root`. Both have their links resolved. */
bool checkpoint_is_beneath(const char *path, const char *root);

/* Opens a regular file beneath the candidate's folder, and refuses anything else, as well as a name
 * or link that leads outside. The error does not name it. */
FILE *checkpoint_open(const struct checkpoint_candidate *candidate, const char *name, int64_t *size,
                      struct error *error);

#define CHECKPOINT_POINTER "latest"                            /* DeepSpeed's */
#define CHECKPOINT_TRACKER "latest_checkpointed_iteration.txt" /* Megatron's */

/* The one line of a small file that lies beside the candidate's folder and names the latest
 * checkpoint, for the caller to free. The error names the file. */
char *checkpoint_read_pointer(const struct checkpoint_candidate *candidate, const char *name,
                              struct error *error);

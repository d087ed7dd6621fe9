/* What the name of a file or folder says about a checkpoint. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CHECKPOINT_NO_STEP INT64_C(-1)
#define CHECKPOINT_ORBAX_DRAFT ".orbax-checkpoint-tmp"
#define CHECKPOINT_COUNTERS 8

/* Whether it is the name of one save: "last" and "model-7" may be, and "step-7" is. */
enum checkpoint_certainty { CHECKPOINT_UNLIKELY, CHECKPOINT_LIKELY, CHECKPOINT_SURE };

struct checkpoint_name {
    enum checkpoint_certainty certainty;
    int label;    /* sets "model-best.pt" apart from "model-last.pt"; 0 for no such word */
    int64_t step; /* the counter that stands for it best, or CHECKPOINT_NO_STEP */
    int64_t counters[CHECKPOINT_COUNTERS]; /* the epoch, the step and then the rest; -1 for none */
    uint64_t
        pattern; /* equal for names that differ only in counters and in measures such as a loss */
};

struct checkpoint_name checkpoint_name_read(const char *name);
int checkpoint_name_compare_counters(const struct checkpoint_name *a,
                                     const struct checkpoint_name *b);

/* What a file holds, as flags. */
enum checkpoint_state {
    CHECKPOINT_WEIGHTS = 1,
    CHECKPOINT_OPTIMIZER = 2,
    CHECKPOINT_FULL = CHECKPOINT_WEIGHTS | CHECKPOINT_OPTIMIZER,
    CHECKPOINT_PROGRESS = 4, /* a step, a schedule, random numbers */
    CHECKPOINT_SAVE = 8,     /* it is called a checkpoint */
    CHECKPOINT_OUTPUT = 16,  /* it is called predictions, samples or data */
    CHECKPOINT_SHARE = 32,   /* it is one rank's */
};

/* What the words of a name or of a dictionary's key say that it holds. */
unsigned checkpoint_name_state(const char *name);

/* The same for the name of a tensor, or any other string deep in a file. */
unsigned checkpoint_name_tensor_state(const char *name);

/* Whether it is named as jobs name what they keep beside their own save: "best", "ema", "prev". */
bool checkpoint_name_is_copy(const char *name);

/* Whether it is one word that stands for outputs or data: "samples", but not "sample-job". */
bool checkpoint_name_is_output(const char *name);

/* Hidden, apart from ".metadata", or named as writers name what they will rename when it is
 * finished. */
bool checkpoint_name_is_temporary(const char *name);

/* The path of `other` in the folder that holds `path`, for the caller to free. */
char *checkpoint_name_beside(const char *path, const char *other);

/* For "model-00002-of-00005.safetensors", the next shard's name, with the first following the last,
 * for the caller to free. NULL if it is no shard. */
char *checkpoint_name_next_shard(const char *name);

/* One verification in progress. A format takes it over its files, and it gathers their size, their
 * digest and the checksums to compare afterwards.
 *
 * Names are relative to the candidate's folder. A function that fails has put the file and the
 * cause in the result's reason. */
#pragma once

#include "checkpoint/content.h"
#include "checkpoint/zip.h"

#include <openssl/evp.h>

struct checkpoint_survey {
    const struct checkpoint_candidate *candidate;
    struct checkpoint *result;
    EVP_MD_CTX *hash; /* becomes the digest */
    LIST(struct checkpoint_sum) sums;
    bool lacks_sums;    /* some tensors have no checksum, so the depth cannot be Content */
    const char *marker; /* a file that says that this very save is finished, or NULL */
    size_t visited;
};

/* Puts the file's path before the reason, and returns false. */
bool checkpoint_survey_blame(struct checkpoint_survey *survey, const char *name);
bool checkpoint_survey_fail(struct checkpoint_survey *survey, const char *name, const char *format,
                            ...) PRINTF(3, 4);

/* Opens a file, and counts its bytes. */
FILE *checkpoint_survey_open(struct checkpoint_survey *survey, const char *name, int64_t *size);

/* Sees that a file exists, which is checked and counted elsewhere. */
bool checkpoint_survey_require(struct checkpoint_survey *survey, const char *name);

/* Has the CRCs of a sound archive compared afterwards. */
void checkpoint_survey_add_zip(struct checkpoint_survey *survey, const char *name, int64_t size,
                               const struct checkpoint_zip *zip);

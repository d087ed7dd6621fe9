/* One verification in progress. A format takes it over its files, and it gathers their size, their
 * digest and the checksums to compare afterwards.
 *
 * Names are relative to the candidate's folder. A function that fails has put the file and the
 * cause in the result's reason. */
#pragma once

#include "checkpoint/content.h"
#include "checkpoint/zip.h"

#include <openssl/evp.h>

struct checkpoint_verification {
    const struct checkpoint_candidate *candidate;
    struct checkpoint *result;
    EVP_MD_CTX *hash; /* becomes the digest */
    LIST(struct checkpoint_sum) sums;
    bool lacks_sums;    /* some tensors have no checksum, so the depth cannot be Content */
    const char *marker; /* a file that says that this very save is finished, or NULL */
    size_t visited;
};

/* Puts the file's path before the reason, and returns false. */
bool checkpoint_verification_blame(struct checkpoint_verification *verification, const char *name);
bool checkpoint_verification_fail(struct checkpoint_verification *verification, const char *name,
                                  const char *format, ...) PRINTF(3, 4);

/* Opens a file, and counts its bytes. */
FILE *checkpoint_verification_open(struct checkpoint_verification *verification, const char *name,
                                   int64_t *size);

/* Sees that a file exists, which is checked and counted elsewhere. */
bool checkpoint_verification_require(struct checkpoint_verification *verification,
                                     const char *name);

/* Has the CRCs of a sound archive compared afterwards. */
void checkpoint_verification_add_zip(struct checkpoint_verification *verification, const char *name,
                                     int64_t size, const struct checkpoint_zip *zip);

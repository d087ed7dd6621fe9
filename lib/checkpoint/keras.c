/* Keras: a whole model with its optimizer in a ZIP archive, or weights in HDF5. */
#include "base/text.h"
#include "checkpoint/kind.h"
#include "checkpoint/zip.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"

static bool claims_archive(const char *name)
{
    return text_ends_with(name, ".keras");
}

static bool verify_archive(struct checkpoint_verification *verification, const char *name,
                           FILE *file, int64_t size, int64_t *step UNUSED)
{
    struct checkpoint_zip zip;

    if (!checkpoint_zip_check(fileno(file), size, verification->hash, &zip,
                              &verification->result->reason))
        return checkpoint_verification_blame(verification, name);
    /* Python closes the archive properly even when the save is interrupted. */
    if (!zip.has_keras_weights)
        return checkpoint_verification_fail(verification, name,
                                            "it is a ZIP archive with no model.weights.h5");
    checkpoint_verification_add_zip(verification, name, size, &zip);
    return true;
}

const struct checkpoint_kind checkpoint_keras = {
    .name = "keras",
    .state = CHECKPOINT_FULL,
    .claims = claims_archive,
    .verify = verify_archive,
};

/* Data sets are kept in HDF5 too, so the name must say more. */
static bool claims_hdf5(const char *name)
{
    return (text_ends_with(name, ".h5") || text_ends_with(name, ".hdf5")) &&
           (checkpoint_name_state(name) & (CHECKPOINT_WEIGHTS | CHECKPOINT_SAVE) ||
            checkpoint_name_read(name).certainty == CHECKPOINT_SURE);
}

/* The superblock has flags that are set while the file is open for writing, and the address of the
 * file's end. Where they are depends on its version. */
static bool verify_hdf5(struct checkpoint_verification *verification, const char *name, FILE *file,
                        int64_t size, int64_t *step UNUSED)
{
    static const struct {
        size_t width, flags, end;
    } places[] = {{13, 20, 40}, {13, 20, 44}, {9, 11, 28}, {9, 11, 28}};
    unsigned char block[52];
    uint64_t end;

    if (fread(block, sizeof(block), 1, file) != 1)
        return checkpoint_verification_fail(verification, name,
                                            "truncated: it has only %" PRId64 " bytes", size);

    size_t version = block[strlen(HDF5_SIGNATURE)];
    if (memcmp(block, HDF5_SIGNATURE, strlen(HDF5_SIGNATURE)) != 0 || version >= COUNT_OF(places) ||
        block[places[version].width] != sizeof(end))
        return checkpoint_verification_fail(verification, name, "it is not HDF5, as h5py writes");
    memcpy(&end, block + places[version].end, sizeof(end));
    if (block[places[version].flags] & 1)
        return checkpoint_verification_fail(verification, name,
                                            "unfinished: its writer has not closed it");
    if (le64toh(end) != (uint64_t)size)
        return checkpoint_verification_fail(verification, name,
                                            "truncated or unfinished: it has %" PRId64
                                            " bytes, and its header says %" PRIu64,
                                            size, le64toh(end));
    EVP_DigestUpdate(verification->hash, block, sizeof(block));
    verification->lacks_sums = true;
    return true;
}

const struct checkpoint_kind checkpoint_hdf5 = {
    .name = "keras",
    .state = CHECKPOINT_WEIGHTS,
    .claims = claims_hdf5,
    .verify = verify_hdf5,
};

/* Keras: a whole model with its optimizer in a ZIP archive, or weights in HDF5. */
#include "base/text.h"
#include "base/unused.h"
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

static bool survey_archive(struct checkpoint_survey *survey, const char *name, int64_t *step UNUSED)
{
    int64_t size;
    struct checkpoint_zip zip;
    AUTO_FILE FILE *file = checkpoint_survey_open(survey, name, &size);

    if (!file)
        return false;
    if (!checkpoint_zip_check(fileno(file), size, survey->hash, &zip, &survey->result->reason))
        return checkpoint_survey_blame(survey, name);
    /* Python closes the archive properly even when the save is interrupted. */
    if (!zip.has_keras_weights)
        return checkpoint_survey_fail(survey, name, "it is a ZIP archive with no model.weights.h5");
    checkpoint_survey_add_zip(survey, name, size, &zip);
    return true;
}

const struct checkpoint_kind checkpoint_keras = {
    .name = "keras",
    .state = CHECKPOINT_FULL,
    .claims = claims_archive,
    .survey = survey_archive,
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
static bool survey_hdf5(struct checkpoint_survey *survey, const char *name, int64_t *step UNUSED)
{
    static const struct {
        size_t width, flags, end;
    } places[] = {{13, 20, 40}, {13, 20, 44}, {9, 11, 28}, {9, 11, 28}};
    unsigned char block[52];
    uint64_t end;
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_survey_open(survey, name, &size);

    if (!file)
        return false;
    if (fread(block, sizeof(block), 1, file) != 1)
        return checkpoint_survey_fail(survey, name, "truncated: it has only %" PRId64 " bytes",
                                      size);

    size_t version = block[strlen(HDF5_SIGNATURE)];
    if (memcmp(block, HDF5_SIGNATURE, strlen(HDF5_SIGNATURE)) != 0 || version >= COUNT_OF(places) ||
        block[places[version].width] != sizeof(end))
        return checkpoint_survey_fail(survey, name, "it is not HDF5, as h5py writes");
    memcpy(&end, block + places[version].end, sizeof(end));
    if (block[places[version].flags] & 1)
        return checkpoint_survey_fail(survey, name, "unfinished: its writer has not closed it");
    if (le64toh(end) != (uint64_t)size)
        return checkpoint_survey_fail(survey, name,
                                      "truncated or unfinished: it has %" PRId64
                                      " bytes, and its header says %" PRIu64,
                                      size, le64toh(end));
    EVP_DigestUpdate(survey->hash, block, sizeof(block));
    survey->lacks_sums = true;
    return true;
}

const struct checkpoint_kind checkpoint_hdf5 = {
    .name = "keras",
    .state = CHECKPOINT_WEIGHTS,
    .claims = claims_hdf5,
    .survey = survey_hdf5,
};

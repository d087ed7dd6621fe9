#include "checkpoint/verification.h"

bool checkpoint_verification_blame(struct checkpoint_verification *verification, const char *name)
{
    /* Shortened, so that the cause always has room. */
    return error_wrap(&verification->result->reason, "%.400s%s%.300s",
                      verification->candidate->folder, name[0] ? "/" : "", name);
}

bool checkpoint_verification_fail(struct checkpoint_verification *verification, const char *name,
                                  const char *format, ...)
{
    AUTO_FREE char *cause = MEM_FORMAT(format);
    error_set(&verification->result->reason, "%s", cause);
    return checkpoint_verification_blame(verification, name);
}

FILE *checkpoint_verification_open(struct checkpoint_verification *verification, const char *name,
                                   int64_t *size)
{
    struct checkpoint *result = verification->result;
    AUTO_FILE FILE *file = checkpoint_open(verification->candidate, name, size, &result->reason);

    if (!file)
        checkpoint_verification_blame(verification, name);
    else if (__builtin_add_overflow(result->bytes, *size, &result->bytes))
        checkpoint_verification_fail(verification, name, "the sizes overflow 64 bits");
    else
        return TAKE(file);
    return NULL;
}

bool checkpoint_verification_require(struct checkpoint_verification *verification, const char *name)
{
    int64_t size;
    AUTO_FILE FILE *file =
        checkpoint_open(verification->candidate, name, &size, &verification->result->reason);

    return file || checkpoint_verification_blame(verification, name);
}

void checkpoint_verification_add_zip(struct checkpoint_verification *verification, const char *name,
                                     int64_t size, const struct checkpoint_zip *zip)
{
    verification->lacks_sums |= zip->lacks_sums;
    if (zip->has_sums)
        LIST_ADD(&verification->sums, (struct checkpoint_sum){.name = mem_strdup(name),
                                                              .size = size,
                                                              .compare = checkpoint_zip_compare});
}

#include "checkpoint/survey.h"

bool checkpoint_survey_blame(struct checkpoint_survey *survey, const char *name)
{
    /* Shortened, so that the cause always has room. */
    return error_wrap(&survey->result->reason, "%.400s%s%.300s", survey->candidate->folder,
                      name[0] ? "/" : "", name);
}

bool checkpoint_survey_fail(struct checkpoint_survey *survey, const char *name, const char *format,
                            ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *cause = mem_vprintf(format, arguments);
    va_end(arguments);
    error_set(&survey->result->reason, "%s", cause);
    return checkpoint_survey_blame(survey, name);
}

FILE *checkpoint_survey_open(struct checkpoint_survey *survey, const char *name, int64_t *size)
{
    struct checkpoint *result = survey->result;
    AUTO_FILE FILE *file = checkpoint_open(survey->candidate, name, size, &result->reason);

    if (!file)
        checkpoint_survey_blame(survey, name);
    else if (__builtin_add_overflow(result->bytes, *size, &result->bytes))
        checkpoint_survey_fail(survey, name, "the sizes overflow 64 bits");
    else
        return TAKE(file);
    return NULL;
}

bool checkpoint_survey_require(struct checkpoint_survey *survey, const char *name)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(survey->candidate, name, &size, &survey->result->reason);

    return file || checkpoint_survey_blame(survey, name);
}

void checkpoint_survey_add_zip(struct checkpoint_survey *survey, const char *name, int64_t size,
                               const struct checkpoint_zip *zip)
{
    survey->lacks_sums |= zip->lacks_sums;
    if (zip->has_sums)
        LIST_ADD(&survey->sums, (struct checkpoint_sum){.name = mem_strdup(name),
                                                        .size = size,
                                                        .compare = checkpoint_zip_compare});
}

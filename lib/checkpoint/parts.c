#include "checkpoint/parts.h"

#include "checkpoint/folder.h"

#include <inttypes.h>
#include <string.h>

#define MAX_LEVELS 8
#define MAX_FILES 200000

static const struct checkpoint_kind *const kinds[] = {&checkpoint_safetensors, &checkpoint_torch,
                                                      &checkpoint_keras,       &checkpoint_hdf5,
                                                      &checkpoint_index,       &checkpoint_shards};

const struct checkpoint_kind *checkpoint_kind_of(const char *path)
{
    const char *name = basename(path);

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i]->claims(name))
            return kinds[i];
    return NULL;
}

bool checkpoint_is_known_file(const char *name)
{
    return checkpoint_kind_of(name);
}

static bool survey_other(struct checkpoint_survey *survey, const char *name)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_survey_open(survey, name, &size);

    if (!file)
        return false;

    AUTO_FREE char *line = mem_printf("%s %" PRId64 "\n", name, size);
    EVP_DigestUpdate(survey->hash, line, strlen(line));
    return true;
}

/* If each shard's successor is there, all are. */
static bool require_next_shard(struct checkpoint_survey *survey, const char *name)
{
    AUTO_FREE char *next = checkpoint_name_next_shard(basename(name));
    AUTO_FREE char *path = next ? checkpoint_name_beside(name, next) : NULL;

    return !path || checkpoint_survey_require(survey, path);
}

static bool survey_file(struct checkpoint_survey *survey, const char *name, int64_t *step)
{
    const struct checkpoint_kind *kind = checkpoint_kind_of(name);

    return kind ? kind->survey(survey, name, step) && require_next_shard(survey, name)
                : survey_other(survey, name);
}

bool checkpoint_survey_parts(struct checkpoint_survey *survey)
{
    int64_t stated = CHECKPOINT_NO_STEP;

    LIST_EACH(file, &survey->candidate->files) {
        const char *name = file->name;
        int64_t step = stated;

        if (!file->is_part)
            continue;
        if (!survey_file(survey, name, &step))
            return false;
        if (stated != CHECKPOINT_NO_STEP && step != stated)
            return checkpoint_survey_fail(survey, name,
                                          "it is of step %" PRId64
                                          ", and another file of step %" PRId64
                                          "; give each checkpoint a folder of its own",
                                          step, stated);
        stated = step;
    }
    if (stated != CHECKPOINT_NO_STEP)
        survey->result->step = stated;
    return true;
}

static bool survey_folder(struct checkpoint_survey *survey, const char *place, int level)
{
    AUTO_FREE char *path = mem_printf("%s/%s", survey->candidate->folder, place);
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};

    if (level > MAX_LEVELS)
        return checkpoint_survey_fail(survey, place, "it is over %d folders deep", MAX_LEVELS);
    if (!checkpoint_folder_read(&folder)) {
        error_errno(&survey->result->reason, "cannot list it");
        return checkpoint_survey_blame(survey, place);
    }
    if (folder.has_orbax_draft)
        return checkpoint_survey_fail(survey, place, "unfinished: it holds a *%s* folder",
                                      CHECKPOINT_ORBAX_DRAFT);
    survey->visited += folder.names.count;
    if (survey->visited > MAX_FILES)
        return checkpoint_survey_fail(survey, "", "it has over %d files", MAX_FILES);
    LIST_EACH(each, &folder.names) {
        AUTO_FREE char *name = mem_printf("%s%s%s", place, place[0] ? "/" : "", *each);

        if (checkpoint_folder_has_subfolder(&folder, *each)
                ? !survey_folder(survey, name, level + 1)
                : !survey_file(survey, name, NULL))
            return false;
    }
    return true;
}

bool checkpoint_survey_tree(struct checkpoint_survey *survey)
{
    return survey_folder(survey, "", 0);
}

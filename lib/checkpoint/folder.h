/* The names in one folder. */
#pragma once

#include "base/list.h"

#include <stdbool.h>

struct checkpoint_folder {
    const char *path; /* borrowed */
    /* If set, a folder that starts with thousands of files, none of them wanted, is read no
     * further. */
    bool (*wanted)(const char *name);
    LIST(char *) names;            /* sorted, and without the temporary ones */
    LIST(const char *) subfolders; /* among the names, links included, with numbers in order */
    bool has_orbax_draft;
};

/* Fills in the rest from the first two. On failure errno has the cause. */
bool checkpoint_folder_read(struct checkpoint_folder *folder);

bool checkpoint_folder_has(const struct checkpoint_folder *folder, const char *name);
bool checkpoint_folder_has_any(const struct checkpoint_folder *folder,
                               bool (*wanted)(const char *name));
bool checkpoint_folder_has_subfolder(const struct checkpoint_folder *folder, const char *name);

void checkpoint_folder_clear(struct checkpoint_folder *folder);
#define AUTO_FOLDER CLEANUP(checkpoint_folder_clear)

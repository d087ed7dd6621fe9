#include "checkpoint/folder.h"

#include "checkpoint/name.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_UNWANTED 2048

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static const struct dirent *next_entry(DIR *stream)
{
    errno = 0;
    return readdir(stream);
}

static bool is_folder(DIR *stream, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(stream), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

bool checkpoint_folder_read(struct checkpoint_folder *folder)
{
    DIR *stream = opendir(folder->path);
    bool of_interest = !folder->wanted;

    if (!stream)
        return false;
    for (const struct dirent *entry;
         (entry = next_entry(stream)) && (of_interest || folder->names.count < MAX_UNWANTED);) {
        folder->has_orbax_draft |= strstr(entry->d_name, CHECKPOINT_ORBAX_DRAFT) != NULL;
        if (checkpoint_name_is_temporary(entry->d_name))
            continue;

        const char *name = *LIST_ADD(&folder->names, mem_strdup(entry->d_name));
        if (is_folder(stream, entry))
            LIST_ADD(&folder->subfolders, name);
        of_interest = of_interest || folder->subfolders.count || folder->wanted(name);
    }

    int failure = errno;
    closedir(stream);
    LIST_SORT(&folder->names, by_name);
    LIST_SORT(&folder->subfolders, by_version);
    errno = failure;
    return !failure;
}

bool checkpoint_folder_has(const struct checkpoint_folder *folder, const char *name)
{
    return folder->names.count &&
           bsearch(&name, folder->names.items, folder->names.count, sizeof(name), by_name);
}

bool checkpoint_folder_has_any(const struct checkpoint_folder *folder,
                               bool (*wanted)(const char *name))
{
    for (size_t i = 0; i < folder->names.count; i++)
        if (wanted(folder->names.items[i]))
            return true;
    return false;
}

bool checkpoint_folder_has_subfolder(const struct checkpoint_folder *folder, const char *name)
{
    return folder->subfolders.count && bsearch(&name, folder->subfolders.items,
                                               folder->subfolders.count, sizeof(name), by_version);
}

void checkpoint_folder_clear(struct checkpoint_folder *folder)
{
    LIST_EACH(name, &folder->names)
        free(*name);
    free(folder->names.items);
    free(folder->subfolders.items);
}

#include "agent/snapshot/store.h"

#include "base/time.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A job that is deleted while it waits has no agent to delete its snapshot. */
#define KEPT_FOR (30 * 24 * HOUR_MS)

static char *own_folder(const char *folder)
{
    return mem_printf("%s/.reclaim-snapshots", folder);
}

char *snapshot_store_path(const char *folder, const char *job, enum snapshot_stage stage)
{
    static const char *const suffixes[] = {".draft", "", ".claimed"};
    AUTO_FREE char *own = own_folder(folder);

    return mem_printf("%s/%s%s", own, job, suffixes[stage]);
}

static int open_own_folder(const char *folder)
{
    AUTO_FREE char *own = own_folder(folder);

    return open(own, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool snapshot_store_has_any(const char *folder)
{
    int fd = open_own_folder(folder);
    AUTO_DIR DIR *all = fd < 0 ? NULL : fdopendir(fd);
    bool has_any = !all && errno != ENOENT;
    struct stat status;

    for (const struct dirent *entry; all && (entry = readdir(all));) {
        if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(status.st_mode))
            continue;
        if (status.st_mtime * SECOND_MS < time_system() - KEPT_FOR)
            unlinkat(fd, entry->d_name, 0);
        else
            has_any = true;
    }
    return has_any;
}

static int open_in_own_folder(const char *folder, const char *path, int flags, struct error *error)
{
    AUTO_CLOSE int own = open_own_folder(folder);
    int fd = own < 0 ? -1 : openat(own, basename(path), flags | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd < 0)
        error_errno(error, "%s", path);
    return fd;
}

/* A job may not have made its folder yet. */
static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
}

int snapshot_store_create_draft(const char *folder, const char *job, struct error *error)
{
    AUTO_FREE char *path = snapshot_store_path(folder, job, SNAPSHOT_DRAFT);

    snapshot_store_delete(folder, job);
    make_folders(path);
    return open_in_own_folder(folder, path, O_WRONLY | O_CREAT | O_EXCL, error);
}

int snapshot_store_open(const char *folder, const char *job, enum snapshot_stage stage,
                        struct error *error)
{
    AUTO_FREE char *path = snapshot_store_path(folder, job, stage);

    return open_in_own_folder(folder, path, O_RDONLY | O_NONBLOCK, error);
}

bool snapshot_store_advance(const char *folder, const char *job, enum snapshot_stage to,
                            struct error *error)
{
    AUTO_FREE char *before = snapshot_store_path(folder, job, to - 1);
    AUTO_FREE char *after = snapshot_store_path(folder, job, to);
    AUTO_CLOSE int own = open_own_folder(folder);

    if (own < 0 || renameat(own, basename(before), own, basename(after)) < 0)
        return error_errno(error, "%s", before);
    fsync(own); /* some volumes cannot, and need not */
    return true;
}

/* The folder stays, since another job may be about to write there. */
void snapshot_store_delete(const char *folder, const char *job)
{
    AUTO_CLOSE int own = open_own_folder(folder);

    for (enum snapshot_stage stage = SNAPSHOT_DRAFT; own >= 0 && stage <= SNAPSHOT_CLAIMED;
         stage++) {
        AUTO_FREE char *path = snapshot_store_path(folder, job, stage);

        unlinkat(own, basename(path), 0);
    }
}

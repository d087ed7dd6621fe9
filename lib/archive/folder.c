/* A store in a folder. A segment is written under another name, synced, and then renamed. */
#include "archive/backend.h"
#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_PREFIX ".draft-"
#define DRAFT_ABANDONED_MS HOUR_MS
#define SEGMENT_MODE 0440

struct folder {
    struct archive_store store;
    duration_ms next_sweep;
};

static bool fail(struct error *error)
{
    return error_set(error, "%s", strerror(errno));
}

static bool list(struct archive_store *store, int64_t first, archive_names *names,
                 struct error *error)
{
    AUTO_DIR DIR *folder = opendir(store->location);
    struct archive_name name;

    if (!folder)
        return errno == ENOENT || fail(error);
    for (const struct dirent *entry; errno = 0, entry = readdir(folder);)
        if (archive_name_parse(entry->d_name, &name) && archive_name_sequence(&name) >= first)
            LIST_ADD(names, name);
    return !errno || fail(error);
}

static enum archive_got get(struct archive_store *store, const char *name, char **data,
                            size_t *size, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/%s", store->location, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0) {
        bool absent = errno == ENOENT;

        fail(error);
        return absent ? ARCHIVE_NOT_THERE : ARCHIVE_GET_FAILED;
    }
    *data = file_read_fd(fd, ARCHIVE_SEGMENT_MAX_BYTES, size, error);
    return *data ? ARCHIVE_GOT : ARCHIVE_GET_FAILED;
}

/* Some network file systems cannot sync a folder, and need not. */
static bool sync_folder(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
}

static bool make_folder(const char *path)
{
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT)
        return false;

    AUTO_FREE char *copy = mem_strdup(path);
    const char *parent = dirname(copy);
    return make_folder(parent) && (mkdir(path, 0750) == 0 || errno == EEXIST) &&
           sync_folder(parent);
}

/* Removes what a killed writer left behind. A younger draft may be that of a second writer. */
static void sweep(struct folder *self)
{
    AUTO_DIR DIR *folder =
        time_monotonic() >= self->next_sweep ? opendir(self->store.location) : NULL;
    struct stat about;

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, DRAFT_PREFIX) &&
            fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            time_now() - about.st_mtime * SECOND_MS > DRAFT_ABANDONED_MS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    self->next_sweep = time_monotonic() + DRAFT_ABANDONED_MS;
}

static bool fill(int fd, const char *data, size_t size)
{
    if (!file_write_all(fd, data, size))
        return false;
    fchmod(fd, SEGMENT_MODE); /* not every volume has modes */
    return fsync(fd) == 0;
}

static bool put(struct archive_store *store, const char *name, const char *data, size_t size,
                struct error *error)
{
    AUTO_FREE char *draft = mem_printf("%s/" DRAFT_PREFIX "XXXXXX", store->location);
    AUTO_FREE char *path = mem_printf("%s/%s", store->location, name);

    if (!make_folder(store->location))
        return fail(error);
    sweep((struct folder *)store);

    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail(error);
    if (fill(fd, data, size) && rename(draft, path) == 0)
        return sync_folder(store->location) || fail(error);
    fail(error);
    unlink(draft);
    return false;
}

struct archive_store *archive_folder_open(const char *path)
{
    struct folder *self = mem_alloc(1, sizeof(*self));
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    self->store = (struct archive_store){mem_strndup(path, length), list, get, put, NULL};
    return &self->store;
}

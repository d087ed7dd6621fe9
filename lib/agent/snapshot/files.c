#include "agent/snapshot/files.h"

#include "base/compare.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <uthash.h>

#define STREAM "Files" /* CRIU's names have no capitals */
#define BACKUP_SUFFIX ".reclaim-backup"
#define BLOCK_BYTES 65536

/* It is followed by the path, the target and the content. A regular file with a target is a hard
 * link to one that came before. A record with no path ends the stream. */
struct record {
    int64_t bytes, modified_seconds;
    uint32_t modified_nanoseconds, mode, user, group, path_length, target_length;
};

/* Finding them. */

struct inode {
    uint64_t number;
    char *path;
    UT_hash_handle hh;
};

struct walk {
    const struct snapshot_places *places;
    struct snapshot_stream *stream; /* NULL to count alone */
    int64_t bytes;
    struct inode *linked; /* in this folder */
};

/* The path by which the walk first met a file that has several, or NULL. */
static const char *met_before(struct walk *walk, const char *path, const struct statx *status)
{
    uint64_t number = status->stx_ino;
    struct inode *inode;

    if (status->stx_nlink < 2)
        return NULL;
    HASH_FIND(hh, walk->linked, &number, sizeof(number), inode);
    if (inode)
        return inode->path;
    inode = mem_alloc(1, sizeof(*inode));
    *inode = (struct inode){.number = number, .path = mem_strdup(path)};
    HASH_ADD(hh, walk->linked, number, sizeof(number), inode);
    return NULL;
}

static void forget_inodes(struct walk *walk)
{
    struct inode *each = walk->linked;

    HASH_CLEAR(hh, walk->linked);
    while (each) {
        AUTO_FREE struct inode *done = each;

        each = done->hh.next;
        free(done->path);
    }
}

static bool pack_content(struct snapshot_stream *stream, const char *path, int64_t bytes,
                         struct error *error)
{
    AUTO_CLOSE int fd = bytes ? open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_FREE char *block = mem_resize(NULL, BLOCK_BYTES, 1);

    for (ssize_t got; bytes > 0; bytes -= got) {
        got = fd < 0 ? -1 : read(fd, block, (size_t)LESSER(bytes, BLOCK_BYTES));
        if (got <= 0)
            return got ? error_errno(error, "%s", path)
                       : error_set(error, "%s: it shrank while it was read", path);
        if (!snapshot_stream_write(stream, block, (size_t)got, error))
            return false;
    }
    return true;
}

static bool pack(struct walk *walk, const char *path, const struct statx *status,
                 struct error *error)
{
    char link[PATH_MAX] = "";
    bool is_file = S_ISREG(status->stx_mode);
    const char *target = (is_file ? met_before(walk, path, status) : NULL) ?: link;

    if (S_ISLNK(status->stx_mode) && readlink(path, link, sizeof(link) - 1) < 0)
        return !walk->stream || error_errno(error, "%s", path);

    struct record record = {is_file && !*target ? (int64_t)status->stx_size : 0,
                            status->stx_mtime.tv_sec,
                            status->stx_mtime.tv_nsec,
                            status->stx_mode,
                            status->stx_uid,
                            status->stx_gid,
                            (uint32_t)strlen(path),
                            (uint32_t)strlen(target)};
    walk->bytes += record.bytes;
    return !walk->stream ||
           (snapshot_stream_write(walk->stream, &record, sizeof(record), error) &&
            snapshot_stream_write(walk->stream, path, record.path_length, error) &&
            snapshot_stream_write(walk->stream, target, record.target_length, error) &&
            pack_content(walk->stream, path, record.bytes, error));
}

static bool is_left_out(const struct snapshot_places *places, const char *path)
{
    for (const char *const *each = places->left_out; *each; each++)
        if (text_equal(*each, path))
            return true;
    return false;
}

static bool has_changed(const struct snapshot_places *places, const struct statx *status)
{
    return status->stx_ctime.tv_sec * SECOND_MS + status->stx_ctime.tv_nsec / 1000000 >=
           places->since;
}

static bool is_carried(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
}

/* `path` does not end with a slash, so the root is "". */
static bool walk_folder(struct walk *walk, const char *path, struct error *error)
{
    AUTO_DIR DIR *folder = opendir(*path ? path : "/");

    if (!folder)
        return errno == ENOENT || !walk->stream || error_errno(error, "%s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct statx status;

        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            statx(dirfd(folder), entry->d_name, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
                  STATX_BASIC_STATS, &status) < 0 ||
            status.stx_attributes & STATX_ATTR_MOUNT_ROOT || !is_carried(status.stx_mode))
            continue;

        AUTO_FREE char *inner = mem_printf("%s/%s", path, entry->d_name);
        if (is_left_out(walk->places, inner))
            continue;
        if ((has_changed(walk->places, &status) && !pack(walk, inner, &status, error)) ||
            (S_ISDIR(status.stx_mode) && !walk_folder(walk, inner, error)))
            return false;
    }
    return true;
}

static bool walk_all(struct walk *walk, struct error *error)
{
    bool is_well = true;

    JSON_EACH(each, walk->places->folders) {
        AUTO_FREE char *folder = realpath(json_string_value(each) ?: "", NULL);
        struct statvfs volume;

        if (is_well && folder && statvfs(folder, &volume) == 0 && !(volume.f_flag & ST_RDONLY))
            is_well = walk_folder(walk, text_equal(folder, "/") ? "" : folder, error);
        forget_inodes(walk);
    }
    return is_well;
}

int64_t snapshot_files_bytes(const struct snapshot_places *places)
{
    struct walk walk = {.places = places};

    walk_all(&walk, NULL);
    return walk.bytes;
}

bool snapshot_files_pack(const struct snapshot_places *places, struct snapshot_image *image,
                         struct error *error)
{
    AUTO_STREAM struct snapshot_stream stream = snapshot_stream_create(image, STREAM);

    return walk_all(&(struct walk){places, .stream = &stream}, error) &&
           snapshot_stream_write(&stream, &(struct record){0}, sizeof(struct record), error) &&
           snapshot_stream_flush(&stream, error);
}

/* Putting them back. */

/* Blocks of zeroes are left as holes, or a sparse file could fill /dev/shm. */
static bool unpack_content(struct snapshot_stream *stream, const char *path, int64_t bytes,
                           struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO_FREE char *block = mem_resize(NULL, BLOCK_BYTES, 1);

    if (fd < 0 || ftruncate(fd, bytes) < 0)
        return error_errno(error, "%s", path);
    for (int64_t done = 0; done < bytes; done += BLOCK_BYTES) {
        size_t size = (size_t)LESSER(bytes - done, BLOCK_BYTES);

        if (!snapshot_stream_read(stream, block, size, error))
            return false;
        errno = ENOSPC;
        if ((block[0] || memcmp(block, block + 1, size - 1) != 0) &&
            pwrite(fd, block, size, done) != (ssize_t)size)
            return error_errno(error, "%s", path);
    }
    return true;
}

static bool make(struct snapshot_stream *stream, const struct record *record, const char *path,
                 const char *target, struct error *error)
{
    if (S_ISREG(record->mode) && !*target)
        return unpack_content(stream, path, record->bytes, error);
    return (S_ISDIR(record->mode)    ? mkdir(path, 0700)
            : S_ISFIFO(record->mode) ? mkfifo(path, 0600)
            : S_ISLNK(record->mode)  ? symlink(target, path)
                                     : link(target, path)) == 0 ||
           error_errno(error, "%s", path);
}

static bool unpack(struct snapshot_stream *stream, const struct record *record,
                   snapshot_unpacking *unpacking, struct error *error)
{
    char path[PATH_MAX] = "", target[PATH_MAX] = "";
    struct timespec modified = {record->modified_seconds, record->modified_nanoseconds};
    struct stat status;

    if (record->path_length >= sizeof(path) || record->target_length >= sizeof(target))
        return error_set(error, "a path in it is too long");
    if (!snapshot_stream_read(stream, path, record->path_length, error) ||
        !snapshot_stream_read(stream, target, record->target_length, error))
        return false;

    AUTO_FREE char *backup = mem_printf("%s" BACKUP_SUFFIX, path);
    bool exists = lstat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode) && S_ISDIR(record->mode))
        return true;
    if (exists && rename(path, backup) < 0)
        return error_errno(error, "%s", path);
    LIST_ADD(unpacking, {mem_strdup(path), exists});
    if (!make(stream, record, path, target, error))
        return false;
    /* CRIU compares modes, and Python a source's time with that in its compiled copy. */
    if (lchown(path, record->user, record->group) < 0 && errno != EPERM)
        return error_errno(error, "%s", path);
    if (!S_ISLNK(record->mode))
        chmod(path, record->mode & ALLPERMS);
    utimensat(AT_FDCWD, path, (struct timespec[]){modified, modified}, AT_SYMLINK_NOFOLLOW);
    return true;
}

bool snapshot_files_unpack(struct snapshot_image *image, snapshot_unpacking *unpacking,
                           struct error *error)
{
    AUTO_STREAM struct snapshot_stream stream = {0};
    struct record record;

    if (!snapshot_stream_open(image, STREAM, &stream))
        return error_set(error, "it lacks the job's files");
    while (snapshot_stream_read(&stream, &record, sizeof(record), error)) {
        if (!record.path_length)
            return true;
        if (!unpack(&stream, &record, unpacking, error))
            return false;
    }
    return false;
}

void snapshot_files_end(snapshot_unpacking *unpacking, bool keeps)
{
    while (unpacking->count) {
        const struct snapshot_unpacked *each = &unpacking->items[--unpacking->count];
        AUTO_FREE char *path = each->path, *backup = mem_printf("%s" BACKUP_SUFFIX, path);

        if (!keeps)
            remove(path);
        if (each->has_backup)
            keeps ? remove(backup) : rename(backup, path);
    }
    free(TAKE(unpacking->items));
}

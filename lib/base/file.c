#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS 16

char *file_read_fd(int fd, size_t max_bytes, size_t *size, struct error *error)
{
    AUTO_FREE char *content = NULL;
    size_t used = 0, capacity = 0;

    for (;;) {
        if (used == capacity) {
            capacity = capacity ? capacity * 2 : 4096;
            content = mem_resize(content, capacity + 1, 1);
        }
        ssize_t got = read(fd, content + used, capacity - used);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR) {
            error_errno(error, "cannot read it");
            return NULL;
        }
        used += got > 0 ? (size_t)got : 0;
        if (used > max_bytes) {
            error_set(error, "it is larger than the limit of %zu bytes", max_bytes);
            return NULL;
        }
    }
    content[used] = '\0';
    if (size)
        *size = used;
    return TAKE(content);
}

char *file_read(const char *path, size_t max_bytes, size_t *size, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        error_errno(error, "%s", path);
        return NULL;
    }
    char *content = file_read_fd(fd, max_bytes, size, error);
    if (!content)
        error_wrap(error, "%s", path);
    return content;
}

bool file_write_all(int fd, const char *data, size_t size)
{
    for (ssize_t written; size; data += written, size -= (size_t)written)
        if ((written = TEMP_FAILURE_RETRY(write(fd, data, size))) < 0)
            return false;
    return true;
}

bool file_replace(const char *path, const char *content, size_t size, mode_t mode,
                  struct error *error)
{
    AUTO_FREE char *draft = mem_printf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "%s", path);
    if (fchmod(fd, mode) == 0 && file_write_all(fd, content, size) && rename(draft, path) == 0)
        return true;
    error_errno(error, "%s", path);
    unlink(draft);
    return false;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

bool file_remove_tree(const char *path, struct error *error)
{
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           error_errno(error, "%s", path);
}

#include "checkpoint/candidate.h"

#include "base/compare.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_POINTER_BYTES 1024
#define SECOND_NS INT64_C(1000000000)
#define MAX_SECONDS (INT64_MAX / SECOND_NS / 2) /* leaves room to add to it */

int64_t checkpoint_nanoseconds(struct timespec time)
{
    return GREATER(LESSER((int64_t)time.tv_sec, MAX_SECONDS), 0) * SECOND_NS + time.tv_nsec;
}

struct checkpoint_span checkpoint_candidate_span(const struct checkpoint_candidate *candidate)
{
    struct checkpoint_span span = {.first_ns = INT64_MAX};

    LIST_EACH(file, &candidate->files) {
        if (file->is_part) {
            span.first_ns = LESSER(span.first_ns, file->modified_ns);
            span.last_ns = GREATER(span.last_ns, file->modified_ns);
        }
    }
    span.first_ns = LESSER(span.first_ns, span.last_ns);
    return span;
}

const struct checkpoint_file *
checkpoint_candidate_file(const struct checkpoint_candidate *candidate, const char *name)
{
    LIST_EACH(file, &candidate->files)
        if (text_equal(file->name, name))
            return file;
    return NULL;
}

void checkpoint_candidate_clear(struct checkpoint_candidate *candidate)
{
    LIST_EACH(file, &candidate->files)
        free(file->name);
    free(candidate->files.items);
    free(candidate->folder);
    free(candidate->path);
}

static bool climbs(const char *name)
{
    AUTO_FREE char *padded = mem_printf("/%s/", name);

    return name[0] == '/' || strstr(padded, "/../");
}

bool checkpoint_is_beneath(const char *path, const char *root)
{
    return text_equal(root, "/") || (text_starts_with(path, root) && path[strlen(root)] == '/');
}

static bool locate(const struct checkpoint_candidate *candidate, const char *name,
                   char real[PATH_MAX], struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/%s", candidate->folder, name);
    struct stat status;

    if (climbs(name))
        return error_set(error, "the path leaves the folder; make it relative, without \"..\"");
    if (!realpath(path, real) || stat(real, &status) < 0)
        return errno == ENOENT ? error_set(error, "it is missing")
                               : error_errno(error, "cannot reach it");
    if (!S_ISREG(status.st_mode))
        return error_set(error, "it is not a regular file");
    if (!checkpoint_is_beneath(real, candidate->root))
        return error_set(error, "a link leaves the folder; store the file itself there");
    return true;
}

FILE *checkpoint_open(const struct checkpoint_candidate *candidate, const char *name, int64_t *size,
                      struct error *error)
{
    char real[PATH_MAX];
    struct stat status;

    if (!locate(candidate, name, real, error))
        return NULL;

    /* The flags keep it harmless if it has just been replaced by a link or a FIFO. */
    AUTO_CLOSE int fd = open(real, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_errno(error, "cannot open it");
        return NULL;
    }
    FILE *file = mem_check(fdopen(fd, "r"));
    fd = -1;
    *size = status.st_size;
    return file;
}

static char *read_line(const struct checkpoint_candidate *place, const char *name,
                       struct error *error)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(place, name, &size, error);
    AUTO_FREE char *text = file ? file_read_fd(fileno(file), MAX_POINTER_BYTES, NULL, error) : NULL;

    if (!text)
        return NULL;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    if (text[0])
        return TAKE(text);
    error_set(error, "it is empty");
    return NULL;
}

char *checkpoint_read_pointer(const struct checkpoint_candidate *candidate, const char *name,
                              struct error *error)
{
    AUTO_FREE char *above = mem_printf("%s/..", candidate->folder);
    AUTO_FREE char *parent = realpath(above, NULL);
    struct checkpoint_candidate place = {.root = parent ?: above, .folder = parent ?: above};
    char *line = read_line(&place, name, error);

    if (!line)
        error_wrap(error, "%.400s/%s", place.folder, name);
    return line;
}

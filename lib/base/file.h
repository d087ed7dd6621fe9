/* Whole small files, and whole folders. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* The content with a NUL after it, for the caller to free; `size` may be NULL. Fails, naming the
 * path, if there are more than `max_bytes`. */
char *file_read(const char *path, size_t max_bytes, size_t *size, struct error *error);

/* The same from an open descriptor, to its end. The error does not name it. */
char *file_read_fd(int fd, size_t max_bytes, size_t *size, struct error *error);

/* False with errno set. */
bool file_write_all(int fd, const char *data, size_t size);

/* Through a draft beside it, so that a reader never sees a part. `mode` is not subject to the
 * umask. It is not synced. */
bool file_replace(const char *path, const char *content, size_t size, mode_t mode,
                  struct error *error);

/* A file, or a folder with all that is in it. Follows no link. One that is not there is no error.
 */
bool file_remove_tree(const char *path, struct error *error);

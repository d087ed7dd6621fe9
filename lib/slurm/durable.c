#include "slurm/durable.h"

#include "base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

bool slurm_durable_write(int file, size_t offset, const char *data, size_t size)
{
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 && file_write_all(file, data, size) &&
           fdatasync(file) == 0;
}

bool slurm_durable_replace(const char *path, const char *data, size_t size, struct error *error)
{
    AUTO_FREE char *draft = mem_printf("%s.new", path);
    AUTO_CLOSE int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);

    if (file < 0 || !slurm_durable_write(file, 0, data, size) || rename(draft, path) != 0) {
        error_errno(error, "cannot write %s", path);
        unlink(draft);
        return false;
    }

    AUTO_CLOSE int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && fsync(folder) == 0) || error_errno(error, "cannot sync %s", path);
}

#include "agent/install.h"

#include "agent/driver.h"
#include "agent/environment.h"
#include "agent/snapshot/criu.h"
#include "base/file.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)256 * 1024 * 1024)

struct installation {
    const char *libraries;
    struct error *error;
};

static bool make_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0755) < 0)
        return errno == EEXIST || error_errno(error, "%s", path);
    return chmod(path, 0755) == 0 || error_errno(error, "%s", path);
}

/* No flag keeps glibc's loader from reading this file, which in the job's image names libraries
 * that were built for another C library. So the copy gets an empty path for it. */
static void forget_preload_file(char *loader, size_t size)
{
    static const char path[] = "/etc/ld.so.preload";

    for (char *found; (found = memmem(loader, size, path, sizeof(path)));)
        *found = '\0';
}

static bool copy(const char *source, const char *folder, const char *name, struct error *error)
{
    size_t size;
    AUTO_FREE char *content = file_read(source, MAX_FILE_BYTES, &size, error);
    AUTO_FREE char *target = mem_printf("%s/%s", folder, name);

    if (!content)
        return false;
    if (strcmp(name, AGENT_LOADER_NAME) == 0)
        forget_preload_file(content, size);
    return file_replace(target, content, size, 0755, error);
}

static int copy_library(struct dl_phdr_info *library, size_t size UNUSED, void *context)
{
    const struct installation *installation = context;
    const char *slash = strrchr(library->dlpi_name, '/');

    if (!slash) /* the program itself, or the kernel's vDSO */
        return 0;

    const char *name = library->dlpi_addr == getauxval(AT_BASE) ? AGENT_LOADER_NAME : slash + 1;
    return !copy(library->dlpi_name, installation->libraries, name, installation->error);
}

bool agent_install(const char *folder, struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

    if (!program)
        return error_errno(error, "/proc/self/exe");
    if (!getauxval(AT_BASE))
        return error_set(error, "this is an installed copy; run the one in reclaimd's image");

    AUTO_FREE char *launcher =
        mem_printf("%.*s/reclaim-launcher", (int)(strrchr(program, '/') - program), program);
    AUTO_FREE char *libraries = mem_printf("%s/" AGENT_LIBRARY_FOLDER, folder);
    AUTO_FREE char *target = realpath(folder, NULL);
    AUTO_FREE char *replaced = mem_printf("%s/" AGENT_PROGRAM_NAME, target ? target : folder);

    if (strcmp(replaced, program) == 0)
        return error_set(error, "%s holds this program; name another folder", folder);
    agent_driver_load_runtime();
    /* The launcher goes last, so that it is never there without the rest. */
    return make_folder(folder, error) && make_folder(libraries, error) &&
           dl_iterate_phdr(copy_library, &(struct installation){libraries, error}) == 0 &&
           copy(program, libraries, AGENT_PROGRAM_NAME, error) &&
           copy(launcher, folder, AGENT_PROGRAM_NAME, error);
}

bool agent_install_criu(const char *folder, struct error *error)
{
    AUTO_FREE char *source = snapshot_criu_find(NULL);
    AUTO_FREE char *target = mem_printf("%s/" SNAPSHOT_CRIU_FOLDER, folder);
    AUTO_DIR DIR *files = source ? opendir(source) : NULL;
    struct stat status;

    if (!files)
        return error_set(error, "this image was built without CRIU");
    if (!make_folder(target, error))
        return false;
    for (const struct dirent *entry; (entry = readdir(files));) {
        AUTO_FREE char *path = mem_printf("%s/%s", source, entry->d_name);

        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            !copy(path, target, entry->d_name, error))
            return false;
    }
    return true;
}

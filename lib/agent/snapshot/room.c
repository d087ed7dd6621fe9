#include "agent/snapshot/room.h"

#include "base/compare.h"
#include "base/file.h"
#include "base/text.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB (INT64_C(1024) * 1024)
#define MOST_TEXT_BYTES 65536
#define OWN_MEMORY (96 * MIB)  /* CRIU's, the driver's and the worker's */
#define GPU_BYTES_PER_MS 1.5e6 /* as measured on an H100 */
#define FIXED_TIME SECOND_MS
/* Below this, a trial would show only how long a sync takes, and would cost as much as the file. */
#define LEAST_TRIED_BYTES (256 * MIB)
#define TRIAL_MIB 32

static char *read_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", folder, name);

    return file_read(path, MOST_TEXT_BYTES, NULL, NULL);
}

/* Of a file that is one number, or else of its line that begins with `label`. 0 if there is none.
 */
static int64_t number_in(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *text = read_in(folder, name);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (text_starts_with(line, label))
            return strtoll(line + strlen(label), NULL, 10);
    return 0;
}

/* The kernel drops cached files before it kills. */
int64_t snapshot_room_free_memory(const char *cgroups)
{
    static const struct {
        const char *limit, *usage, *stat, *active, *inactive;
    } versions[] = {
        {"memory.max", "memory.current", "memory.stat", "active_file ", "inactive_file "},
        {"memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat",
         "total_active_file ", "total_inactive_file "},
    };
    int64_t room = number_in("/proc", "meminfo", "MemAvailable:") * 1024;

    for (__typeof__(&*versions) each = versions; each < versions + COUNT_OF(versions); each++) {
        int64_t limit = number_in(cgroups, each->limit, "");
        int64_t used = number_in(cgroups, each->usage, "") -
                       number_in(cgroups, each->stat, each->active) -
                       number_in(cgroups, each->stat, each->inactive);

        if (limit > 0)
            room = LESSER(room, limit - GREATER(used, 0));
    }
    return GREATER(room, 0);
}

static double gigabytes(int64_t bytes)
{
    return (double)bytes / 1e9;
}

bool snapshot_room_check_memory(struct snapshot_needs needs, struct error *error)
{
    int64_t wanted = needs.gpu_bytes + needs.gpu_bytes / 20 + OWN_MEMORY;
    int64_t room = snapshot_room_free_memory("/sys/fs/cgroup");

    return wanted <= room ||
           error_set(error,
                     "it needs %.2f GB of memory%s, and %.2f GB are free; raise the container's "
                     "memory request and limit",
                     gigabytes(wanted), needs.gpu_bytes ? ", to hold what is on the GPU" : "",
                     gigabytes(room));
}

/* Random bytes, since a volume may compress. */
static bool try_writing(int fd, double *bytes_per_ms, struct error *error)
{
    AUTO_FREE char *block = mem_alloc(MIB, 1);

    RAND_bytes((unsigned char *)block, MIB);

    double began = time_precise_seconds();
    for (int i = 0; i < TRIAL_MIB; i++)
        if (!file_write_all(fd, block, MIB))
            return error_errno(error, "cannot write it");
    if (fdatasync(fd) < 0)
        return error_errno(error, "cannot write it");
    *bytes_per_ms = (double)(TRIAL_MIB * MIB) / (1e3 * (time_precise_seconds() - began));
    return (ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0) ||
           error_errno(error, "cannot write it");
}

/* A short trial understates a volume's speed, and a refusal loses all that a snapshot would save.
 * So it refuses only what would be late at twice that speed. The deadline stops the rest. */
bool snapshot_room_check_volume(struct snapshot_needs needs, int fd, duration_ms deadline,
                                struct error *error)
{
    double time = FIXED_TIME + (double)needs.gpu_bytes / GPU_BYTES_PER_MS, bytes_per_ms = 0;
    struct statvfs volume;

    if (fstatvfs(fd, &volume) == 0 && volume.f_blocks &&
        (double)volume.f_bavail * (double)volume.f_frsize < (double)needs.bytes)
        return error_set(error, "it needs %.2f GB on its volume, and %.2f GB are free; make room",
                         gigabytes(needs.bytes),
                         gigabytes((int64_t)(volume.f_bavail * volume.f_frsize)));
    if (needs.bytes >= LEAST_TRIED_BYTES) {
        if (!try_writing(fd, &bytes_per_ms, error))
            return false;
        time += (double)needs.bytes / (2 * bytes_per_ms);
    }

    duration_ms left = GREATER(deadline - time_monotonic(), 0);
    return time <= (double)left ||
           error_set(error,
                     "%.2f GB would take at least %.0f s, and the notice leaves %.0f s for that; "
                     "use a class with more notice, or a faster volume",
                     gigabytes(needs.bytes), time / 1e3, (double)left / 1e3);
}

#include "checkpoint/rollback.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE ".reclaim-rollbacks"
#define MAX_KEPT 16
#define MAX_NOTE_BYTES 1024

void checkpoint_rollbacks_read(struct checkpoint_listing *listing)
{
    struct checkpoint_candidate place = {.root = listing->root, .folder = listing->root};
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(&place, NOTE, &size, NULL);
    AUTO_FREE char *text = file ? file_read_fd(fileno(file), MAX_NOTE_BYTES, NULL, NULL) : NULL;

    for (char *at = text, *end; at; at = end) {
        int64_t time_ns = strtoll(at, &end, 10);

        if (end == at)
            break;
        LIST_ADD(&listing->rollbacks_ns, time_ns);
    }
}

static bool write_times(int fd, const struct checkpoint_listing *listing)
{
    size_t count = listing->rollbacks_ns.count;

    for (size_t i = count > MAX_KEPT ? count - MAX_KEPT : 0; i < count; i++)
        if (dprintf(fd, "%" PRId64 "\n", listing->rollbacks_ns.items[i]) < 0)
            return false;
    /* The next pod may run as another user. A mounted bucket has no modes. */
    fchmod(fd, 0644);
    return fsync(fd) == 0;
}

bool checkpoint_rollbacks_add(struct checkpoint_listing *listing, int64_t time_ns,
                              struct error *error)
{
    AUTO_FREE char *note = mem_printf("%s/" NOTE, listing->root);
    AUTO_FREE char *draft = mem_printf("%s.XXXXXX", note);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

    LIST_ADD(&listing->rollbacks_ns, time_ns);
    if (fd >= 0 && write_times(fd, listing) && rename(draft, note) == 0)
        return true;
    error_errno(error,
                "the next start will take a higher step that is older, since %s cannot be written",
                note);
    if (fd >= 0)
        unlink(draft);
    return false;
}

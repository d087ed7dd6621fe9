#include "checkpoint/rollback.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTRIBUTE "user.reclaimd.rollbacks"
#define NOTE ".reclaim-rollbacks"
#define MAX_KEPT 16
#define MAX_NOTE_BYTES 1024

static void parse_times(struct checkpoint_listing *listing, const char *text)
{
    for (char *end; text; text = end) {
        int64_t time_ns = strtoll(text, &end, 10);

        if (end == text)
            break;
        LIST_ADD(&listing->rollbacks_ns, time_ns);
    }
}

void checkpoint_rollbacks_read(struct checkpoint_listing *listing)
{
    struct checkpoint_candidate place = {.root = listing->root, .folder = listing->root};
    char attribute[MAX_NOTE_BYTES + 1] = "";
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(&place, NOTE, &size, NULL);
    AUTO_FREE char *text = file ? file_read_fd(fileno(file), MAX_NOTE_BYTES, NULL, NULL) : NULL;

    parse_times(listing, text);
    if (getxattr(listing->root, ATTRIBUTE, attribute, MAX_NOTE_BYTES) > 0)
        parse_times(listing, attribute);
}

static bool write_file(const char *root, const char *text, struct error *error)
{
    AUTO_FREE char *note = mem_printf("%s/" NOTE, root);
    AUTO_FREE char *draft = mem_printf("%s.XXXXXX", note);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

    /* The next pod may run as another user. A mounted bucket has no modes. */
    fchmod(fd, 0644);
    if (fd >= 0 && dprintf(fd, "%s", text) >= 0 && fsync(fd) == 0 && rename(draft, note) == 0)
        return true;
    error_errno(error,
                "the next start will take a higher step that is older, since %s cannot be written",
                note);
    if (fd >= 0)
        unlink(draft);
    return false;
}

bool checkpoint_rollbacks_add(struct checkpoint_listing *listing, int64_t time_ns,
                              struct error *error)
{
    char text[MAX_NOTE_BYTES], *end = text;

    LIST_ADD(&listing->rollbacks_ns, time_ns);

    size_t count = listing->rollbacks_ns.count;
    for (size_t i = count > MAX_KEPT ? count - MAX_KEPT : 0; i < count; i++)
        end += snprintf(end, (size_t)(text + sizeof(text) - end), "%" PRId64 "\n",
                        listing->rollbacks_ns.items[i]);
    return setxattr(listing->root, ATTRIBUTE, text, (size_t)(end - text), 0) == 0 ||
           write_file(listing->root, text, error);
}

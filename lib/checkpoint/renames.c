#include "checkpoint/renames.h"

#include "base/hash.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define REMEMBERED 16
#define MAX_PLACES 64

struct checkpoint_renames {
    int fd;
    uint64_t names[REMEMBERED]; /* a ring of hashes, each of a watch and a name */
    size_t next;
};

static int watch(const struct checkpoint_renames *renames, const char *path)
{
    return inotify_add_watch(renames->fd, path, IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
}

static int watch_parent(const struct checkpoint_renames *renames, const char *path)
{
    AUTO_FREE char *parent = checkpoint_name_beside(path, ".");

    return watch(renames, parent);
}

static uint64_t key_of(int place, const char *name)
{
    return hash_text(hash_number(HASH_START, (uint64_t)place), name);
}

static void take(struct checkpoint_renames *renames, const struct inotify_event *event)
{
    uint64_t key = event->len ? key_of(event->wd, event->name) : 0;

    /* A folder that is made anew under the name was not renamed. */
    for (size_t i = 0; i < REMEMBERED; i++)
        if (renames->names[i] == key || event->mask & IN_Q_OVERFLOW)
            renames->names[i] = 0;
    if (event->mask & IN_MOVED_TO && event->mask & IN_ISDIR)
        renames->names[renames->next++ % REMEMBERED] = key;
}

void checkpoint_renames_listen(struct checkpoint_renames **renames,
                               const struct checkpoint_listing *listing)
{
    _Alignas(struct inotify_event) char events[4096];
    uint64_t series = 0;
    size_t places = 0;

    if (!*renames) {
        *renames = mem_alloc(1, sizeof(**renames));
        (*renames)->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    }
    for (ssize_t size; (size = read((*renames)->fd, events, sizeof(events))) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;

            take(*renames, event);
            at += sizeof(*event) + event->len;
        }
    }
    if (listing->root)
        watch(*renames, listing->root);
    LIST_EACH(candidate, &listing->candidates) {
        if (candidate->owns_folder && candidate->position.series != series && places++ < MAX_PLACES)
            watch_parent(*renames, candidate->folder);
        series = candidate->position.series;
    }
}

bool checkpoint_renames_has(const struct checkpoint_renames *renames,
                            const struct checkpoint_candidate *candidate)
{
    if (!renames || !candidate->owns_folder)
        return false;

    uint64_t key = key_of(watch_parent(renames, candidate->folder), basename(candidate->folder));
    for (size_t i = 0; i < REMEMBERED; i++)
        if (renames->names[i] == key)
            return true;
    return false;
}

void checkpoint_renames_free(struct checkpoint_renames *renames)
{
    if (renames && renames->fd >= 0)
        close(renames->fd);
    free(renames);
}

#include "agent/read_watch.h"

#include "base/memory.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that is mapped shows only as it is closed. Opening one may be to overwrite it. */
#define READS (IN_ACCESS | IN_CLOSE_NOWRITE)

/* Watches each folder, which reports the files in it, and then the largest file by itself. */
static int add_watches(int fd, const char *path)
{
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    AUTO_FREE char *largest = NULL;
    off_t most = -1;
    bool watched = true;

    if (!tree)
        return -1;
    for (const FTSENT *entry; watched && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D) {
            watched = inotify_add_watch(fd, entry->fts_path, READS) >= 0;
        } else if (entry->fts_info == FTS_F && entry->fts_statp->st_size > most) {
            most = entry->fts_statp->st_size;
            free(largest);
            largest = mem_strdup(entry->fts_path);
        }
    }
    fts_close(tree);
    return watched && largest ? inotify_add_watch(fd, largest, READS | IN_MODIFY) : -1;
}

static void stop(struct agent_read_watch *watch)
{
    mem_close_at(&watch->fd);
    watch->fd = -1;
}

struct agent_read_watch agent_read_watch(const char *path)
{
    struct agent_read_watch watch = {.fd = path ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1};

    watch.bulk = watch.fd < 0 ? -1 : add_watches(watch.fd, path);
    if (watch.bulk < 0)
        stop(&watch);
    else
        watch.seen = AGENT_READING_NONE;
    return watch;
}

/* Once the largest file is read there is no more to learn, nor once it is overwritten. */
static enum agent_reading drain(struct agent_read_watch *watch, bool is_the_jobs)
{
    enum agent_reading seen = watch->seen;
    struct inotify_event event;
    char events[4096];

    for (ssize_t size; watch->fd >= 0 && (size = read(watch->fd, events, sizeof(events))) > 0;) {
        for (size_t at = 0; at < (size_t)size && watch->fd >= 0; at += sizeof(event) + event.len) {
            memcpy(&event, events + at, sizeof(event));
            if (is_the_jobs && event.mask & READS && !(event.mask & IN_ISDIR))
                seen = event.wd == watch->bulk ? AGENT_READING_BULK : AGENT_READING_PART;
            if (seen == AGENT_READING_BULK || event.mask & IN_MODIFY)
                stop(watch);
        }
    }
    return seen;
}

bool agent_reading_note(struct agent_read_watch *watch)
{
    enum agent_reading before = watch->seen;

    watch->seen = drain(watch, true);
    return watch->seen != before;
}

void agent_reading_forget(struct agent_read_watch *watch)
{
    drain(watch, false);
}

#include "agent/reading.h"

#include "base/memory.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* A mapped file is opened and never read. A long read may have been opened during a look. */
#define READS (IN_OPEN | IN_ACCESS)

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
    return watched && largest ? inotify_add_watch(fd, largest, READS) : -1;
}

static void stop(struct agent_reading_watch *watch)
{
    mem_close_at(&watch->fd);
    watch->fd = -1;
}

struct agent_reading_watch agent_reading_watch(const char *path)
{
    struct agent_reading_watch watch = {.fd = path ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1};

    watch.bulk = watch.fd < 0 ? -1 : add_watches(watch.fd, path);
    if (watch.bulk < 0)
        stop(&watch);
    else
        watch.seen = AGENT_READING_NONE;
    return watch;
}

static enum agent_reading drain(const struct agent_reading_watch *watch)
{
    enum agent_reading seen = AGENT_READING_UNKNOWN;
    struct inotify_event event;
    char events[4096];

    for (ssize_t size; watch->fd >= 0 && (size = read(watch->fd, events, sizeof(events))) > 0;) {
        for (size_t at = 0; at < (size_t)size; at += sizeof(event) + event.len) {
            memcpy(&event, events + at, sizeof(event));
            if (!(event.mask & READS) || event.mask & IN_ISDIR)
                continue;
            if (event.wd == watch->bulk)
                return AGENT_READING_BULK;
            seen = AGENT_READING_PART;
        }
    }
    return seen;
}

bool agent_reading_note(struct agent_reading_watch *watch)
{
    enum agent_reading seen = drain(watch);

    if (seen <= watch->seen)
        return false;
    watch->seen = seen;
    if (seen == AGENT_READING_BULK)
        stop(watch);
    return true;
}

void agent_reading_forget(const struct agent_reading_watch *watch)
{
    while (drain(watch) == AGENT_READING_BULK)
        continue;
}

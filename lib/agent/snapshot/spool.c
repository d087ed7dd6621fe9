#include "agent/snapshot/spool.h"

#include "base/compare.h"
#include "base/file.h"
#include "base/list.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#define BLOCK_BYTES SNAPSHOT_SPOOL_BLOCK_BYTES
/* The volume is set to work after each of these, so that the sync at the end finds little to do. */
#define WRITEBACK_BYTES (8 * BLOCK_BYTES)

struct piece {
    int64_t offset;
    size_t size;
};

struct thread {
    pthread_t id;
    bool runs;
    pthread_cond_t is_due;
};

struct snapshot_spool {
    int fd;
    char *ring;
    int64_t taken; /* from the caller, who alone uses this */
    struct thread writing, reading;

    snapshot_spool_reader *reader;
    void *context;
    struct snapshot_pace pace;
    duration_ms began;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t has_room;
    int64_t offered, written;
    int failure; /* the errno of a write */
    LIST(struct piece) pieces;
    bool is_ending;
};

struct snapshot_spool *snapshot_spool_new(int fd)
{
    struct snapshot_spool *spool = mem_alloc(1, sizeof(*spool));

    *spool = (struct snapshot_spool){.fd = fd,
                                     .ring = mem_resize(NULL, SNAPSHOT_SPOOL_BYTES, 1),
                                     .writing.is_due = PTHREAD_COND_INITIALIZER,
                                     .reading.is_due = PTHREAD_COND_INITIALIZER,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .has_room = PTHREAD_COND_INITIALIZER};
    return spool;
}

/* Writing. */

static bool has_work(const struct snapshot_spool *spool)
{
    return spool->written < spool->offered && !spool->failure;
}

/* The lock is let go meanwhile. */
static void write_block(struct snapshot_spool *spool)
{
    int64_t begin = spool->written, end = LESSER(begin + BLOCK_BYTES, spool->offered);
    int failure = 0;

    pthread_mutex_unlock(&spool->lock);
    if (!file_write_all(spool->fd, spool->ring + begin % SNAPSHOT_SPOOL_BYTES,
                        (size_t)(end - begin)))
        failure = errno;
    else if (end % WRITEBACK_BYTES == 0)
        sync_file_range(spool->fd, end - WRITEBACK_BYTES, WRITEBACK_BYTES, SYNC_FILE_RANGE_WRITE);
    pthread_mutex_lock(&spool->lock);
    spool->failure = failure;
    spool->written = failure ? begin : end;
    pthread_cond_signal(&spool->has_room);
    pthread_cond_signal(&spool->reading.is_due);
}

static void *keep_writing(void *context)
{
    struct snapshot_spool *spool = context;

    pthread_mutex_lock(&spool->lock);
    while (!spool->is_ending)
        if (has_work(spool))
            write_block(spool);
        else
            pthread_cond_wait(&spool->writing.is_due, &spool->lock);
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

/* Offers all that was taken, and returns once no more than `backlog` of it is unwritten. */
static bool offer(struct snapshot_spool *spool, int64_t backlog, struct error *error)
{
    pthread_mutex_lock(&spool->lock);
    spool->offered = spool->taken;
    pthread_cond_signal(&spool->writing.is_due);
    while (has_work(spool) && spool->offered - spool->written > backlog)
        if (spool->writing.runs)
            pthread_cond_wait(&spool->has_room, &spool->lock);
        else
            write_block(spool);

    int failure = spool->failure;
    pthread_mutex_unlock(&spool->lock);
    errno = failure;
    return !failure || error_errno(error, "cannot write it");
}

/* Reading back. */

static bool may_read(const struct snapshot_spool *spool, struct piece piece)
{
    double spent = (double)(time_monotonic() - spool->began);
    double allowed = (double)spool->pace.by - (double)spool->began;

    return piece.offset + (int64_t)piece.size <= spool->written &&
           spent * (double)spool->pace.bytes <= allowed * (double)spool->written;
}

static void *keep_reading(void *context)
{
    struct snapshot_spool *spool = context;
    bool is_well = true;

    pthread_mutex_lock(&spool->lock);
    for (size_t next = 0; is_well && !spool->is_ending;) {
        if (next == spool->pieces.count || !may_read(spool, spool->pieces.items[next])) {
            pthread_cond_wait(&spool->reading.is_due, &spool->lock);
            continue;
        }

        struct piece piece = spool->pieces.items[next++];
        pthread_mutex_unlock(&spool->lock);
        is_well = spool->reader(spool->context, piece.offset, piece.size);
        pthread_mutex_lock(&spool->lock);
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

void snapshot_spool_set_reader(struct snapshot_spool *spool, snapshot_spool_reader *reader,
                               void *context, struct snapshot_pace pace)
{
    spool->reader = reader;
    spool->context = context;
    spool->pace = pace;
    spool->began = time_monotonic();
}

void snapshot_spool_read_back(struct snapshot_spool *spool, size_t size)
{
    pthread_mutex_lock(&spool->lock);
    LIST_ADD(&spool->pieces, {spool->taken - (int64_t)size, size});
    pthread_cond_signal(&spool->reading.is_due);
    pthread_mutex_unlock(&spool->lock);
}

/* The caller's side. */

static void start_threads(struct snapshot_spool *spool)
{
    spool->writing.runs = !pthread_create(&spool->writing.id, NULL, keep_writing, spool);
    spool->reading.runs =
        spool->reader && !pthread_create(&spool->reading.id, NULL, keep_reading, spool);
}

static void end_thread(struct snapshot_spool *spool, struct thread *thread)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_ending = true;
    pthread_cond_signal(&thread->is_due);
    pthread_mutex_unlock(&spool->lock);
    if (thread->runs)
        pthread_join(thread->id, NULL);
    thread->runs = false;
}

static void end_threads(struct snapshot_spool *spool)
{
    end_thread(spool, &spool->writing);
    end_thread(spool, &spool->reading);
}

bool snapshot_spool_write(struct snapshot_spool *spool, const void *data, size_t size,
                          struct error *error)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = LESSER(size - done, (size_t)(BLOCK_BYTES - spool->taken % BLOCK_BYTES));
        memcpy(spool->ring + spool->taken % SNAPSHOT_SPOOL_BYTES, (const char *)data + done, part);
        spool->taken += (int64_t)part;
        if (spool->taken == BLOCK_BYTES)
            start_threads(spool);
        if (spool->taken % BLOCK_BYTES == 0 &&
            !offer(spool, SNAPSHOT_SPOOL_BYTES - BLOCK_BYTES, error))
            return false;
    }
    return true;
}

bool snapshot_spool_finish(struct snapshot_spool *spool, struct error *error)
{
    bool is_written = offer(spool, 0, error);

    end_threads(spool);
    return is_written;
}

void snapshot_spool_free(struct snapshot_spool *spool)
{
    if (!spool)
        return;
    end_threads(spool);
    free(spool->pieces.items);
    free(spool->ring);
    free(spool);
}

#include "checkpoint/content.h"

#include "base/compare.h"
#include "checkpoint/candidate.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define BLOCK_BYTES (128 * 1024) /* stays in the core's cache between the copy and the sum */
#define PAGE_BYTES 4096
#define STACK_BYTES (512 * 1024)
#define MAX_THREADS 8 /* more would outrun any volume, and take cores from the job */

struct pass {
    const struct checkpoint_candidate *candidate;
    const struct checkpoint_sum *sums;
    size_t count;
    duration_ms until;
    atomic_size_t next, matched;
    atomic_bool failed; /* whoever sets it writes `outcome` */
    struct checkpoint_comparison outcome;
};

struct checkpoint_reader {
    struct pass *pass;
    int fd;
    char *block;
    bool gave_up;
};

static bool may_go_on(struct checkpoint_reader *reader)
{
    reader->gave_up = reader->pass->failed || time_monotonic() >= reader->pass->until;
    return !reader->gave_up;
}

bool checkpoint_reader_feed(struct checkpoint_reader *reader, int64_t offset, int64_t length,
                            void (*take)(void *context, const void *block, size_t size),
                            void *context, struct error *error)
{
    while (length > 0) {
        if (!may_go_on(reader))
            return false;

        /* On some processors the kernel copies far slower unless both sides are aligned alike. */
        int64_t skew = offset % PAGE_BYTES;
        char *place = reader->block + skew;
        ssize_t got = pread(reader->fd, place, (size_t)LESSER(length, BLOCK_BYTES - skew), offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? error_errno(error, "cannot read it")
                       : error_set(error, "truncated while it was read");
        take(context, place, (size_t)got);
        offset += got;
        length -= got;
    }
    return true;
}

static bool compare(struct checkpoint_reader *reader, const struct checkpoint_sum *sum,
                    struct error *error)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(reader->pass->candidate, sum->name, &size, error);

    if (!file)
        return false;
    if (size != sum->size)
        return error_set(error, "its size changed while it was checked");
    reader->fd = fileno(file);
    posix_fadvise(reader->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return sum->compare(sum, reader->fd, reader, error);
}

static void *work(void *context)
{
    struct pass *pass = context;
    AUTO_FREE char *block = mem_check(aligned_alloc(PAGE_BYTES, BLOCK_BYTES));
    struct checkpoint_reader reader = {.pass = pass, .block = block};
    struct error cause;

    for (size_t i; may_go_on(&reader) && (i = pass->next++) < pass->count;) {
        if (compare(&reader, &pass->sums[i], &cause))
            pass->matched++;
        else if (!reader.gave_up && !atomic_exchange(&pass->failed, true))
            pass->outcome =
                (struct checkpoint_comparison){.damaged = &pass->sums[i], .cause = cause};
    }
    return NULL;
}

static size_t count_cores(void)
{
    cpu_set_t cores;

    /* It fails only on a machine with more cores than the set can hold. */
    return sched_getaffinity(0, sizeof(cores), &cores) ? MAX_THREADS : (size_t)CPU_COUNT(&cores);
}

/* So that no core is left with a large file at the end. */
static int largest_first(const void *left, const void *right)
{
    const struct checkpoint_sum *a = left, *b = right;

    ORDER_BY(b->size, a->size);
    return strcmp(a->name, b->name);
}

struct checkpoint_comparison checkpoint_compare(const struct checkpoint_candidate *candidate,
                                                struct checkpoint_sum *sums, size_t count,
                                                duration_ms until)
{
    struct pass pass = {.candidate = candidate, .sums = sums, .count = count, .until = until};
    size_t cores = count_cores(), wanted = LESSER(LESSER(cores, count), MAX_THREADS), started = 0;
    pthread_t helpers[MAX_THREADS];
    pthread_attr_t attributes;

    if (count == 0 || time_monotonic() >= until)
        return pass.outcome;
    qsort(sums, count, sizeof(*sums), largest_first);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* This thread works too, so a limit on processes only slows the pass down. */
    while (started + 1 < wanted && !pthread_create(&helpers[started], &attributes, work, &pass))
        started++;
    pthread_attr_destroy(&attributes);
    work(&pass);
    while (started)
        pthread_join(helpers[--started], NULL);
    pass.outcome.finished = pass.matched == count;
    return pass.outcome;
}

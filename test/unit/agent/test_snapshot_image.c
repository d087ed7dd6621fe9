#include "agent/process.h"
#include "agent/snapshot/files.h"
#include "base/file.h"
#include "checkpoint/volume.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#define LARGE (2 * SNAPSHOT_CHUNK_BYTES + 7)
#define SPOOLS (3 * SNAPSHOT_SPOOL_BYTES)
#define IMAGE CLEANUP(snapshot_image_free_at) struct snapshot_image *image

static const struct envelope_key key = {{1}};
static struct error error;

static struct snapshot_image *create(void)
{
    return snapshot_image_create(open("image", O_WRONLY | O_CREAT | O_TRUNC, 0600), &key, &error);
}

static struct snapshot_image *reopen(const struct envelope_key *with)
{
    return snapshot_image_open(open("image", O_RDONLY), with, &error);
}

static char *pattern(size_t size, int seed)
{
    char *text = mem_alloc(size, 1);

    for (size_t i = 0; i < size; i++)
        text[i] = (char)(i % 251 * (size_t)seed);
    return text;
}

/* Two streams whose chunks take turns, and an empty one. */
static void write_image(size_t size)
{
    IMAGE = create();
    AUTO_STREAM struct snapshot_stream a = snapshot_stream_create(image, "a");
    AUTO_STREAM struct snapshot_stream b = snapshot_stream_create(image, "b");
    AUTO_STREAM struct snapshot_stream empty = snapshot_stream_create(image, "empty");
    AUTO_FREE char *first = pattern(size, 1), *second = pattern(size, 3);

    ck_assert(snapshot_stream_write(&a, first, size / 2, &error) &&
              snapshot_stream_write(&b, second, size, &error) &&
              snapshot_stream_write(&a, first + size / 2, size - size / 2, &error) &&
              snapshot_stream_flush(&b, &error) && snapshot_stream_flush(&a, &error) &&
              snapshot_stream_flush(&empty, &error));
    json_object_set_new(snapshot_image_facts(image), "fact", json_string("a secret"));
    ck_assert(snapshot_image_finish(image, &error));
}

static bool is_whole(void)
{
    IMAGE = reopen(&key);
    bool read_all = false;

    return image && snapshot_image_verify(image, 0, TIME_NEVER, &read_all, &error) && read_all;
}

static void assert_stream(struct snapshot_image *image, const char *name, size_t size, int seed)
{
    AUTO_STREAM struct snapshot_stream stream = {0};
    AUTO_FREE char *expected = pattern(size, seed), *found = mem_alloc(size, 1);

    ck_assert(snapshot_stream_open(image, name, &stream));
    ck_assert(snapshot_stream_read(&stream, found, size, &error));
    ck_assert(memcmp(found, expected, size) == 0);
    ck_assert(!snapshot_stream_read(&stream, found, 1, &error));
}

static const size_t sizes[] = {1, SNAPSHOT_CHUNK_BYTES, 2 * SNAPSHOT_CHUNK_BYTES, LARGE,
                               SNAPSHOT_SPOOL_BYTES + 1};

TEST_EACH(streams_that_were_written_together_are_read_back_apart, COUNT_OF(sizes))
{
    volume_enter();
    write_image(sizes[round]);

    IMAGE = reopen(&key);
    assert_stream(image, "a", sizes[round], 1);
    assert_stream(image, "b", sizes[round], 3);
    assert_stream(image, "empty", 0, 0);
    ck_assert(!snapshot_stream_open(image, "c", &(struct snapshot_stream){0}));
    ck_assert_str_eq(jsonx_string(snapshot_image_facts(image), "fact"), "a secret");
}

TEST(another_jobs_key_opens_nothing_and_no_two_files_are_alike)
{
    size_t size;

    volume_enter();
    write_image(100);
    AUTO_FREE char *first = file_read("image", LARGE, &size, &error);
    write_image(100);
    AUTO_FREE char *second = file_read("image", LARGE, &size, &error);

    ck_assert_ptr_null(memmem(first, size, "secret", 6));
    ck_assert_ptr_null(memmem(first, size, second + 48, 16));
    ck_assert_ptr_null(reopen(&(struct envelope_key){{2}}));
    assert_contains(error.text, "this job's key");
}

TEST(any_changed_byte_and_any_cut_is_found)
{
    size_t size;

    volume_enter();
    write_image(20);
    AUTO_FREE char *whole = file_read("image", LARGE, &size, &error);
    for (size_t i = 0; i < size; i++) {
        whole[i] ^= 1;
        file_replace("image", whole, size, 0600, &error);
        ck_assert_msg(!is_whole(), "byte %zu", i);
        whole[i] ^= 1;
        file_replace("image", whole, i, 0600, &error);
        ck_assert_msg(!is_whole(), "cut at %zu", i);
    }
    file_replace("image", whole, size, 0600, &error);
    ck_assert(is_whole());
}

TEST(a_chunk_is_good_only_in_its_own_place)
{
    size_t size, chunk = SNAPSHOT_CHUNK_BYTES + 16;

    volume_enter();
    write_image(LARGE);
    AUTO_FREE char *whole = file_read("image", 4 * LARGE, &size, &error);
    memcpy(whole + 48, whole + 48 + chunk, chunk);
    file_replace("image", whole, size, 0600, &error);

    ck_assert(!is_whole());
    assert_contains(error.text, "damaged near byte 48");
}

/* Reading back. */

static bool write_zeroes(struct snapshot_image *image, const char *name, size_t size)
{
    AUTO_STREAM struct snapshot_stream stream = snapshot_stream_create(image, name);
    AUTO_FREE char *zeroes = mem_alloc(size, 1);

    return snapshot_stream_write(&stream, zeroes, size, &error) &&
           snapshot_stream_flush(&stream, &error);
}

static void flip_bit(off_t offset)
{
    AUTO_CLOSE int fd = open("image", O_RDWR);
    char byte;

    ck_assert(pread(fd, &byte, 1, offset) == 1);
    byte ^= 1;
    ck_assert(pwrite(fd, &byte, 1, offset) == 1);
}

static bool verify_from(int64_t offset)
{
    IMAGE = reopen(&key);
    bool read_all = false;

    return snapshot_image_verify(image, offset, TIME_NEVER, &read_all, &error) && read_all;
}

/* How far the thread gets is chance, so this holds for any distance. */
TEST(what_was_not_read_back_beside_the_writing_is_afterwards)
{
    volume_enter();

    IMAGE = create();
    snapshot_image_read_back(image, open("image", O_RDONLY), &key,
                             (struct snapshot_pace){0, TIME_NEVER});
    ck_assert(write_zeroes(image, "a", SPOOLS) && write_zeroes(image, "b", 1) &&
              snapshot_image_finish(image, &error));
    ck_assert(is_whole());

    int64_t chunk = SNAPSHOT_CHUNK_BYTES + 16, checked = snapshot_image_checked(image);
    ck_assert(verify_from(checked));
    flip_bit(48 + chunk);
    ck_assert(!verify_from(48 + chunk));
    ck_assert(verify_from(48 + 2 * chunk));
}

static int64_t count_threads(void)
{
    return agent_process_number(getpid(), "status", "Threads", 10);
}

/* The first volume gives back what was not written, and the second nothing until it is whole. */
TEST_EACH(a_chunk_that_comes_back_damaged_fails_the_file_and_one_that_is_late_does_not, 2)
{
    volume_enter();

    int64_t with_writer = count_threads() + 1;
    IMAGE = create();
    snapshot_image_read_back(image, open(round ? "/dev/null" : "/dev/zero", O_RDONLY), &key,
                             (struct snapshot_pace){0, TIME_NEVER});
    ck_assert(write_zeroes(image, "a", SPOOLS));
    while (count_threads() > with_writer)
        poll(NULL, 0, 1);
    ck_assert_int_eq(snapshot_image_finish(image, &error), round);
    ck_assert_int_eq(snapshot_image_checked(image), 0);
    if (!round)
        assert_contains(error.text, "damaged near byte 48");
}

static bool tell_piece(void *context, int64_t offset, size_t size)
{
    const int *ends = context;
    struct stat status;
    int64_t end = offset + (int64_t)size;

    return stat("image", &status) == 0 && status.st_size >= end &&
           write(ends[1], &end, sizeof(end)) == sizeof(end);
}

TEST_EACH(pieces_are_read_back_in_order_once_written_unless_time_is_short, 2)
{
    volume_enter();

    AUTO_CLOSE int fd = open("image", O_WRONLY | O_CREAT, 0600);
    struct snapshot_spool *spool = snapshot_spool_new(fd);
    AUTO_FREE char *piece = mem_alloc(LARGE, 1);
    int ends[2];
    int64_t end;

    ck_assert(pipe(ends) == 0);
    snapshot_spool_set_reader(spool, tell_piece, ends,
                              (struct snapshot_pace){SPOOLS, round ? -1 : TIME_NEVER});
    for (int i = 0; i < 40; i++) {
        ck_assert(snapshot_spool_write(spool, piece, LARGE, &error));
        snapshot_spool_read_back(spool, LARGE);
    }
    for (size_t i = 1; !round && i < 40; i++)
        ck_assert(read(ends[0], &end, sizeof(end)) == sizeof(end) && end == (int64_t)(i * LARGE));
    ck_assert(snapshot_spool_finish(spool, &error));
    ck_assert(!round || poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 0) == 0);
    snapshot_spool_free(spool);
}

static const size_t rooms[] = {SNAPSHOT_SPOOL_BLOCK_BYTES + 1, SPOOLS};

TEST_EACH(a_volume_that_fills_at_any_point_fails_the_file, COUNT_OF(rooms))
{
    struct rlimit own;

    volume_enter();
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &own);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){rooms[round], own.rlim_max});

    IMAGE = create();
    bool is_written = write_zeroes(image, "a", SPOOLS) && snapshot_image_finish(image, &error);
    setrlimit(RLIMIT_FSIZE, &own);
    ck_assert(!is_written);
    assert_contains(error.text, "cannot write it: File too large");
}

/* Files. */

static void assert_file(const char *path, const char *text)
{
    AUTO_FREE char *found = file_read(path, LARGE, NULL, NULL);

    ck_assert_pstr_eq(found, text);
}

/* Packs a job's files, and then makes the folder what it is in a new container. */
static void pack_and_begin_again(void)
{
    volume_enter();
    volume_write("own/from-image", "as shipped");
    volume_write("own/new/odd\n\xff", "text");
    volume_write("own/left-out", "the agent's");
    ck_assert(link("own/new/odd\n\xff", "own/second-name") == 0 &&
              symlink("new", "own/link") == 0 && mkfifo("own/fifo", 0600) == 0 &&
              chmod("own/second-name", 0751) == 0);
    volume_write("own/from-image", "changed");
    volume_write("own/sparse", "");
    ck_assert(truncate("own/sparse", LARGE) == 0);

    json_auto_t *folders = json_pack("[s,s]", "own", "missing");
    AUTO_FREE char *left_out = realpath("own/left-out", NULL);
    struct snapshot_places places = {folders, (const char *const[]){left_out, NULL}, 0};
    IMAGE = create();
    ck_assert_int_eq(snapshot_files_bytes(&places), LARGE + strlen("text") + strlen("changed"));
    ck_assert(snapshot_files_pack(&places, image, &error) && snapshot_image_finish(image, &error));
    places.since = time_system() + MINUTE_MS;
    ck_assert_int_eq(snapshot_files_bytes(&places), 0);

    file_remove_tree("own", &error);
    volume_write("own/from-image", "as shipped");
}

static size_t count_entries(const char *path)
{
    AUTO_DIR DIR *folder = opendir(path);
    size_t count = 0;

    while (readdir(folder))
        count++;
    return count - 2;
}

TEST(the_jobs_files_come_back_with_their_modes_links_and_holes)
{
    snapshot_unpacking unpacking = {0};
    struct stat status;

    pack_and_begin_again();
    IMAGE = reopen(&key);
    ck_assert(snapshot_files_unpack(image, &unpacking, &error));
    snapshot_files_end(&unpacking, true);

    assert_file("own/from-image", "changed");
    assert_file("own/link/odd\n\xff", "text");
    ck_assert(stat("own/second-name", &status) == 0 && status.st_nlink == 2 &&
              status.st_mode == (S_IFREG | 0751));
    ck_assert(stat("own/sparse", &status) == 0 && status.st_size == LARGE && status.st_blocks < 16);
    ck_assert(stat("own/fifo", &status) == 0 && S_ISFIFO(status.st_mode));
    ck_assert_uint_eq(count_entries("own"), 6);
}

TEST(a_restore_that_fails_leaves_the_container_as_it_was)
{
    snapshot_unpacking unpacking = {0};

    pack_and_begin_again();
    IMAGE = reopen(&key);
    ck_assert(snapshot_files_unpack(image, &unpacking, &error));
    snapshot_files_end(&unpacking, false);

    assert_file("own/from-image", "as shipped");
    ck_assert_uint_eq(count_entries("own"), 1);
}

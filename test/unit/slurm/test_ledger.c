#include "archive/reader.h"
#include "base/file.h"
#include "rig.h"
#include "slurm/export.h"
#include "slurm/journal.h"
#include "slurm/ledger.h"
#include "slurm/summary.h"

#include <ftw.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static char folder[] = "/tmp/reclaimd-ledger-XXXXXX";
static struct slurm_journal *journal;

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

static void restart(size_t segment_bytes)
{
    struct error error;

    slurm_journal_close(journal);
    slurm_state_clear(&rig.state);
    journal = slurm_journal_open(folder, &rig.state, segment_bytes, &error);
    ck_assert_msg(journal, "%s", error.text);
    rig.audit.sampled_at = journal->sampled_at;
}

static void begin(size_t segment_bytes)
{
    rig_begin();
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(atexit(remove_folder), 0);
    restart(segment_bytes);
}

static bool record(int64_t now)
{
    rig_sample(now);
    slurm_journal_commit(journal, AT(now));
    return slurm_journal_flush(journal, NULL);
}

static char *read_segment(size_t *size)
{
    AUTO_FREE char *path = slurm_ledger_segment_path(folder, 1);

    return file_read(path, SIZE_MAX / 2, size, NULL);
}

static void write_segment(const char *text, size_t size)
{
    AUTO_FREE char *path = slurm_ledger_segment_path(folder, 1);
    FILE *file = fopen(path, "we");

    ck_assert_uint_eq(fwrite(text, 1, size, file), size);
    fclose(file);
}

static void assert_ledger_has_the_state(void)
{
    CLEANUP(slurm_state_clear) struct slurm_state read = {0};

    ck_assert(slurm_ledger_read(folder, &read, &(struct slurm_replay){0}, NULL));
    for (enum slurm_kind kind = 0; kind < SLURM_KINDS; kind++) {
        ck_assert_uint_eq(HASH_COUNT(read.entries[kind]), HASH_COUNT(rig.state.entries[kind]));
        SLURM_EACH(entry, &rig.state, kind)
            ck_assert(receipt_equal(slurm_schema(kind), entry->record,
                                    slurm_state_get(&read, kind, entry->key)));
    }
}

/* Each job is submitted, gets two estimates, starts, ends and is forgotten, a step at each sample.
 */
static void play(int jobs, void (*after_each)(void))
{
    for (int step = 0; step < jobs + 5; step++) {
        for (int id = 1; id <= jobs; id++) {
            int age = step - id + 1;

            if (age == 0 || age == 1)
                rig_job(id, GOLD ",'start_time':%ld,'time_limit':%d", rig.now + 200, 9 - age);
            else if (age == 2)
                rig_start(id, "n1");
            else if (age == 3)
                rig_end(id, "COMPLETED");
            else if (age == 4)
                rig_forget(id);
        }
        ck_assert(record(rig.now + 30 + 15 * (step % 4)));
        after_each();
    }
}

static void check_and_restart(void)
{
    assert_ledger_has_the_state();
    restart(1);
}

TEST(restarts_and_new_segments_lose_nothing_and_count_nothing_twice)
{
    begin(1);
    play(24, check_and_restart);
    ck_assert_int_gt(slurm_ledger_last_segment(folder, NULL), 2);

    json_auto_t *summary = slurm_summary(&(struct slurm_summary_options){.ledger = folder}, NULL);
    ck_assert_int_eq(jsonx_integer(summary, "slurm.utilization.kept", 0) +
                         jsonx_integer(summary, "slurm.utilization.missed", 0),
                     24);
    ck_assert_int_eq(jsonx_integer(summary, "slurm.timeLimits.jobs", 0), 24);
    ck_assert_double_eq_tol(json_number_value(jsonx_at(summary, "slurm.utilization.capacityHours")),
                            32.0 * (double)(rig.now - 31) / 3600, 1e-6);
}

TEST(the_first_sample_is_not_restated_however_large)
{
    begin(1);
    for (int id = 1; id <= 20; id++)
        rig_job(id, GOLD);
    ck_assert(record(rig.now + 30));
    restart(1);
    ck_assert(record(rig.now + 1));
    ck_assert_int_eq(slurm_ledger_last_segment(folder, NULL), 1);
}

static size_t archived;

static void archive(void)
{
    AUTO_FREE char *path = mem_printf("%s/store", folder);
    CLEANUP(archive_store_free_at) struct archive_store *store = archive_store_open(path, NULL);
    CLEANUP(archive_key_free_at) struct archive_key *key = archive_key_generate();
    size_t count;

    if (rig.now % 4 == 3)
        return;
    ck_assert(slurm_export(folder, store, key, &count, NULL));
    archived += count;
}

TEST(each_receipt_is_archived_once_across_segments)
{
    begin(1);
    play(24, archive);
    rig.now = 0;
    archive();
    ck_assert_uint_eq(archived, 24);
}

TEST(a_batch_that_is_cut_anywhere_is_dropped_whole)
{
    size_t before, after;

    begin(SLURM_SEGMENT_BYTES);
    rig_job(1, GOLD);
    ck_assert(record(10));
    free(read_segment(&before));
    rig_start(1, "n1");
    ck_assert(record(20));

    AUTO_FREE char *whole = read_segment(&after);
    for (size_t size = before; size <= after; size++) {
        CLEANUP(slurm_state_clear) struct slurm_state read = {0};

        if (size > before + 2 && size + 80 < after && size % 29)
            continue;
        write_segment(whole, size);
        ck_assert(slurm_ledger_read(folder, &read, &(struct slurm_replay){0}, NULL));

        const struct slurm_promise *promise = slurm_state_get(&read, SLURM_PROMISE, "1");
        ck_assert_int_eq(promise->receipt.verdict, size == after ? VERDICT_KEPT : VERDICT_OPEN);
    }
    write_segment(whole, after - 1);
    restart(SLURM_SEGMENT_BYTES);
    ck_assert(record(30));
    ck_assert_int_eq(RECEIPT(1)->verdict, VERDICT_KEPT);
    assert_ledger_has_the_state();
}

TEST_EACH(a_ledger_that_is_damaged_or_too_new_is_refused_and_left_as_it_is, 2)
{
    static const char future[] =
        "{\"kind\":\"ledger\",\"format\":2}\n{\"kind\":\"commit\",\"crc32\":2435812294}\n";
    struct error error;
    size_t size, size_after;

    begin(SLURM_SEGMENT_BYTES);
    ck_assert(record(10));
    rig_job(1, GOLD);
    ck_assert(record(20));
    slurm_journal_close(TAKE(journal));
    slurm_state_clear(&rig.state);

    AUTO_FREE char *text = read_segment(&size);
    *strstr(text, "n3") = 'm';
    write_segment(round ? future : text, size = round ? strlen(future) : size);
    ck_assert_ptr_null(slurm_journal_open(folder, &rig.state, SLURM_SEGMENT_BYTES, &error));
    assert_contains(error.text,
                    round ? "has format 2" : "the batch that ends on line 7 is damaged");
    free(read_segment(&size_after));
    ck_assert_uint_eq(size_after, size);
}

TEST(samples_wait_in_memory_while_the_disk_is_full)
{
    struct rlimit usual;
    size_t size, size_after;

    begin(SLURM_SEGMENT_BYTES);
    ck_assert(record(10));
    free(read_segment(&size));
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    rig_job(1, GOLD);
    rig_sample(20);
    slurm_journal_commit(journal, AT(20));

    /* Check's own messages go to a file, so nothing is asserted meanwhile. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size + 100, usual.rlim_max});
    bool was_written = slurm_journal_flush(journal, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);

    ck_assert(!was_written);
    free(read_segment(&size_after));
    ck_assert_uint_eq(size_after, size);
    ck_assert_int_eq(slurm_ledger_last_sample(folder), AT(10));
    rig_start(1, "n1");
    ck_assert(record(30));
    assert_ledger_has_the_state();
}

static double figure(const json_t *summary, const char *path)
{
    return json_number_value(jsonx_at(jsonx_at(summary, "slurm"), path));
}

/* Watched for 1,000 s of 32 GPUs. Job 1 has 16 for 600 s, job 3 is backfilled on 8 for 400 s, and
 * job 2 has all 32 for the 200 s that are not in the gap. */
TEST(the_figures_are_those_worked_out_by_hand)
{
    begin(SLURM_SEGMENT_BYTES);
    rig.now = 100;
    rig_job(1, "'time_limit':20");
    rig_start(1, "n[1-2]");
    rig_job(2, GOLD ",'node_count':4,'start_time':1300");
    rig_start(3, "n3");
    ck_assert(record(100));
    rig.now = 500;
    rig_end(3, "COMPLETED");
    rig.now = 700;
    rig_end(1, "COMPLETED");
    rig.now = 900;
    rig_start(2, "n[1-4]");
    ck_assert(record(1000));
    rig.gap = "down";
    ck_assert(record(5000));
    ck_assert(record(5100));

    json_auto_t *summary = slurm_summary(&(struct slurm_summary_options){.ledger = folder}, NULL);
    ck_assert_double_eq_tol(figure(summary, "utilization.percent"), 100.0 * 19200 / 32000, 1e-6);
    ck_assert_double_eq_tol(figure(summary, "utilization.backfilledPercentOfUsed"), 100.0 / 6,
                            1e-6);
    ck_assert_double_eq(figure(summary, "utilization.missed"), 1);
    ck_assert_double_eq(figure(summary, "timeLimits.medianPercentUsed"), 50);
    ck_assert_double_eq(figure(summary, "timeLimits.medianSecondsUnused"), 200);
    ck_assert_double_eq(figure(summary, "estimates.medianErrorSeconds"), -400);
}

TEST_EACH(a_job_that_vanishes_counts_once_whether_or_not_it_comes_back, 2)
{
    begin(SLURM_SEGMENT_BYTES);
    rig.now = 100;
    rig_job(1, GOLD);
    rig_start(1, "n1");
    ck_assert(record(100));
    ck_assert(record(200));

    json_auto_t *hidden = rig.lists[SLURM_JOB];
    rig.lists[SLURM_JOB] = json_array();
    ck_assert(record(300));
    if (round)
        json_array_extend(rig.lists[SLURM_JOB], hidden);
    ck_assert(record(500));

    json_auto_t *summary = slurm_summary(&(struct slurm_summary_options){.ledger = folder}, NULL);
    ck_assert_double_eq(figure(summary, "jobCount"), 1);
    ck_assert_double_eq(figure(summary, "utilization.kept"), 1);
    ck_assert_double_eq_tol(figure(summary, "utilization.percent"), round ? 25 : 6.25, 1e-6);
}

static void keep_reason(void *reasons, json_t *receipt)
{
    json_array_append(reasons, jsonx_at(receipt, "status.reason"));
}

TEST(the_later_receipt_of_a_job_that_came_back_is_the_one_that_an_archive_gives)
{
    begin(SLURM_SEGMENT_BYTES);
    rig.now = 100;
    rig_job(1, GOLD);
    rig_start(1, "n1");
    ck_assert(record(100));

    json_auto_t *hidden = rig.lists[SLURM_JOB];
    rig.lists[SLURM_JOB] = json_array();
    ck_assert(record(200));
    json_array_extend(rig.lists[SLURM_JOB], hidden);
    ck_assert(record(300));
    rig_end(1, "COMPLETED");
    ck_assert(record(400));
    rig_forget(1);
    ck_assert(record(500));
    archive();
    ck_assert_uint_eq(archived, 2);

    AUTO_FREE char *store = mem_printf("%s/store", folder);
    json_auto_t *reasons = json_array();
    CLEANUP(archive_reader_free_at)
    struct archive_reader *reader =
        archive_reader_new(&(struct archive_handlers){keep_reason, .context = reasons});
    ck_assert(archive_reader_read(reader, store, NULL));
    archive_reader_finish(reader);
    ck_assert_uint_eq(json_array_size(reasons), 1);
    ck_assert_str_eq(json_string_value(json_array_get(reasons, 0)), "Finished");
}

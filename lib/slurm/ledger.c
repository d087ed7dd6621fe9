#include "slurm/ledger.h"

#include "base/compare.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#include <dirent.h>
#include <stdio.h>
#include <zlib.h>

#define SUFFIX ".ledger.jsonl"
#define DIGITS 8
#define COMMIT "{\"kind\":\"commit\""

typedef LIST(int64_t) numbers;

struct reading {
    struct slurm_state *state;
    struct slurm_replay *replay;
    const char *path;
    bool is_quiet; /* the batch only restates what the segment before has told */
    size_t line;
    struct http_buffer batch;
};

static int compare_numbers(const void *a, const void *b)
{
    ORDER_BY(*(const int64_t *)a, *(const int64_t *)b);
    return 0;
}

static bool list_segments(const char *folder, numbers *segments, struct error *error)
{
    AUTO_DIR DIR *listing = opendir(folder);

    if (!listing)
        return error_errno(error, "cannot read the ledger %s", folder);
    for (const struct dirent *file; (file = readdir(listing));)
        if (strspn(file->d_name, "0123456789") == DIGITS &&
            text_equal(file->d_name + DIGITS, SUFFIX))
            LIST_ADD(segments, strtoll(file->d_name, NULL, 10));
    LIST_SORT(segments, compare_numbers);
    return true;
}

int64_t slurm_ledger_last_segment(const char *folder, struct error *error)
{
    AUTO_LIST numbers segments = {0};

    if (!list_segments(folder, &segments, error))
        return -1;
    return segments.count ? *LIST_LAST(&segments) : 0;
}

char *slurm_ledger_segment_path(const char *folder, int64_t number)
{
    return mem_printf("%s/%0*lld" SUFFIX, folder, DIGITS, (long long)number);
}

PRINTF(3, 4)
static bool complain(const struct slurm_replay *replay, struct error *error, const char *format,
                     ...)
{
    AUTO_FREE char *problem = MEM_FORMAT(format);

    if (!replay->on_problem)
        return error_set(error, "%s", problem);
    replay->on_problem(replay->context, problem);
    return true;
}

static bool apply_line(struct reading *reading, const json_t *line, struct error *error)
{
    const struct slurm_replay *replay = reading->replay;
    const char *kind = jsonx_string(line, "kind");

    if (text_equal(kind, "ledger") && jsonx_integer(line, "format", 0) != SLURM_LEDGER_FORMAT)
        return error_set(error, "%s has format %lld, and this version reads %d; upgrade it",
                         reading->path, (long long)jsonx_integer(line, "format", 0),
                         SLURM_LEDGER_FORMAT);
    if (text_equal(kind, "ledger"))
        slurm_state_clear(reading->state);
    if (text_equal(kind, "gap") && replay->on_gap)
        replay->on_gap(replay->context,
                       &(struct slurm_gap){jsonx_time(line, "from"), jsonx_time(line, "to"),
                                           jsonx_string(line, "reason")});
    slurm_state_apply(reading->state, line, reading->is_quiet ? NULL : replay->on_change,
                      replay->context);
    return true;
}

static bool apply_batch(struct reading *reading, instant_ms time, struct error *error)
{
    struct slurm_replay *replay = reading->replay;

    if (replay->on_batch && time)
        replay->on_batch(replay->context, time);
    replay->sampled_at = time ?: replay->sampled_at;
    for (const char *at = reading->batch.data, *end; at && (end = strchr(at, '\n')); at = end + 1) {
        json_auto_t *line = json_loadb(at, (size_t)(end - at), 0, NULL);

        if (!apply_line(reading, line, error))
            return false;
    }
    reading->is_quiet = false;
    return true;
}

/* A kill or a power cut can spoil only the last batch, so one before that is damage. */
static bool read_batches(struct reading *reading, FILE *file, struct error *error)
{
    struct slurm_replay *replay = reading->replay;
    AUTO_FREE char *text = NULL;
    size_t capacity = 0, spoiled_at = 0;

    for (ssize_t size; (size = getline(&text, &capacity, file)) > 0;) {
        reading->line++;
        replay->bytes += (size_t)size;
        if (spoiled_at && !complain(replay, error, "%s: the batch that ends on line %zu is damaged",
                                    reading->path, spoiled_at))
            return false;
        spoiled_at = 0;
        if (!text_starts_with(text, COMMIT) || text[size - 1] != '\n') {
            http_buffer_add(&reading->batch, text, (size_t)size);
            continue;
        }

        json_auto_t *commit = json_loads(text, 0, NULL);
        uLong sum = crc32_z(0, (const Bytef *)reading->batch.data, reading->batch.size);
        if (jsonx_integer(commit, "crc32", -1) != (int64_t)sum)
            spoiled_at = reading->line;
        else if (!apply_batch(reading, jsonx_time(commit, "time"), error))
            return false;
        else
            replay->committed_bytes = replay->bytes;
        if (!replay->snapshot_bytes && replay->sampled_at)
            replay->snapshot_bytes = replay->committed_bytes;
        free(http_buffer_take(&reading->batch));
    }
    return !ferror(file) || error_errno(error, "cannot read %s", reading->path);
}

static bool read_segment(struct reading *reading, struct error *error)
{
    struct slurm_replay *replay = reading->replay;
    AUTO_FILE FILE *file = fopen(reading->path, "re");

    if (!file)
        return error_errno(error, "cannot read %s", reading->path);
    replay->snapshot_bytes = replay->committed_bytes = replay->bytes = 0;

    bool was_read = read_batches(reading, file, error);
    free(reading->batch.data);
    if (!was_read || replay->committed_bytes)
        return was_read;

    /* A segment is renamed into place with its first batch. */
    return complain(replay, error, "%s: its first batch is damaged", reading->path);
}

/* A segment is left only after a commit, so one that is followed by another has no torn end. */
static bool check_succession(const char *folder, const struct slurm_replay *replay, int64_t next,
                             struct error *error)
{
    AUTO_FREE char *path = slurm_ledger_segment_path(folder, next - 1);

    if (next != replay->last_segment + 1)
        return complain(replay, error, "%s is missing", path);
    return replay->bytes == replay->committed_bytes ||
           complain(replay, error, "%s: its last batch is damaged", path);
}

instant_ms slurm_ledger_last_sample(const char *folder)
{
    AUTO_FREE char *path = mem_printf("%s/" SLURM_LEDGER_LAST_SAMPLE, folder);
    AUTO_FREE char *text = file_read(path, sizeof(struct time_text), NULL, NULL);
    instant_ms time;

    if (!text)
        return TIME_UNSET;
    text[strcspn(text, "\n")] = '\0';
    return time_parse(text, &time, NULL) ? time : TIME_UNSET;
}

bool slurm_ledger_read(const char *folder, struct slurm_state *state, struct slurm_replay *replay,
                       struct error *error)
{
    /* First, since it is written after the batches that it vouches for. */
    instant_ms last_sample = slurm_ledger_last_sample(folder);
    AUTO_LIST numbers segments = {0};

    if (!list_segments(folder, &segments, error))
        return false;
    if (!segments.count)
        return error_set(error, "%s holds no ledger; give the folder that `watch` writes", folder);
    replay->last_segment = 0;
    LIST_EACH(number, &segments) {
        AUTO_FREE char *path = slurm_ledger_segment_path(folder, *number);
        bool follows = replay->last_segment && *number == replay->last_segment + 1;
        struct reading reading = {state, replay, path, .is_quiet = follows};

        if (*number < replay->first_segment)
            continue;
        if (replay->last_segment && !check_succession(folder, replay, *number, error))
            return false;
        replay->last_segment = *number;
        if (!read_segment(&reading, error))
            return false;
    }
    replay->sampled_at = GREATER(replay->sampled_at, last_sample);
    return true;
}

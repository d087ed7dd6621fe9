#include "agent/scout.h"

#include "agent/process.h"
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"

#include <uthash.h>

/* Kept back from a notice, for the report to reach the API. */
#define REPORT_MARGIN (3 * SECOND_MS)
/* Spent on content even when the notice seems over, as it does if the node's clock is ahead. */
#define LEAST_CONTENT_TIME 200
#define INVALID_REPORT_GAP SECOND_MS

/* In a hash table: a long run leaves millions, and each look asks for thousands. */
struct agent_sighting {
    struct file_mark {
        int64_t size, seconds, nanoseconds;
    } mark;
    duration_ms first, last; /* when it was seen */
    bool old;
    UT_hash_handle hh;
};

static struct agent_sighting *sight(struct agent_scout *scout, const struct checkpoint_file *file,
                                    duration_ms now)
{
    struct file_mark mark = {file->size, file->modified.tv_sec, file->modified.tv_nsec};
    uint64_t moment = (uint64_t)mark.seconds << 30 | (uint64_t)mark.nanoseconds;
    unsigned hash = (unsigned)hash_number(hash_number(HASH_START, moment), (uint64_t)mark.size);
    struct agent_sighting *sighting;

    HASH_FIND_BYHASHVALUE(hh, scout->sightings, &mark, sizeof(mark), hash, sighting);
    if (!sighting) {
        sighting = mem_alloc(1, sizeof(*sighting));
        *sighting = (struct agent_sighting){.mark = mark, .first = now};
        HASH_ADD_BYHASHVALUE(hh, scout->sightings, mark, sizeof(mark), hash, sighting);
    }
    sighting->last = now;
    return sighting;
}

/* An old one is kept when it vanishes, or a hiccup of the volume would make it new. */
static void forget_vanished(struct agent_scout *scout, duration_ms now)
{
    struct agent_sighting *each, *next;

    HASH_ITER(hh, scout->sightings, each, next) {
        if (each->old || each->last == now)
            continue;
        HASH_DEL(scout->sightings, each);
        free(each);
    }
}

static void make_old(struct agent_scout *scout, const struct checkpoint_listing *listing,
                     size_t first)
{
    for (size_t i = first; i < listing->candidates.count; i++)
        LIST_EACH(file, &listing->candidates.items[i].files)
            sight(scout, file, 0)->old = true;
}

struct novelty {
    bool is_new;          /* one of its files is */
    bool settled;         /* none has changed lately */
    const char *old_file; /* or NULL */
};

static struct novelty assess(struct agent_scout *scout,
                             const struct checkpoint_candidate *candidate, duration_ms now)
{
    struct novelty novelty = {.settled = true};

    for (size_t i = 0; i < candidate->files.count; i++) {
        const struct checkpoint_file *file = &candidate->files.items[i];
        const struct agent_sighting *sighting = sight(scout, file, now);

        if (sighting->old) {
            novelty.old_file = file->name;
        } else {
            novelty.is_new = true;
            novelty.settled &= now - sighting->first >= AGENT_SCOUT_SETTLE;
        }
    }
    return novelty;
}

/* In a folder of its own any file counts. Elsewhere only its own do: the rest may be logs. */
static char *find_open_file(const struct agent_scout *scout,
                            const struct checkpoint_candidate *candidate)
{
    AUTO_FREE char *folder = realpath(candidate->folder, NULL);

    if (folder && !text_equal(folder, candidate->root))
        return agent_process_find_writing(scout->agent, folder);
    for (size_t i = 0; i < candidate->files.count; i++) {
        AUTO_FREE char *path = mem_printf("%s/%s", candidate->root, candidate->files.items[i].name);
        char *open_file = agent_process_find_writing(scout->agent, path);

        if (open_file)
            return open_file;
    }
    return NULL;
}

static bool check_finished(const struct agent_scout *scout,
                           const struct checkpoint_candidate *candidate, struct novelty novelty,
                           struct error *error)
{
    if (novelty.old_file && scout->under_notice)
        return error_set(error, "%s/%s: it is older than the notice, unlike the files beside it",
                         candidate->folder, novelty.old_file);

    AUTO_FREE char *open_file = find_open_file(scout, candidate);
    return !open_file || error_set(error, "%s: the job still has it open for writing", open_file);
}

static struct checkpoint examine(const struct agent_scout *scout,
                                 const struct checkpoint_candidate *candidate,
                                 struct novelty novelty, duration_ms now)
{
    duration_ms content_until = GREATER(scout->deadline - REPORT_MARGIN, now + LEAST_CONTENT_TIME);
    /* One that has yet to settle will be examined again, and reading it twice wastes the notice. */
    bool reads = scout->under_notice && (candidate->marked || novelty.settled);
    struct checkpoint result =
        checkpoint_verify(candidate, reads ? content_until : CHECKPOINT_SKIP_CONTENT);

    if (result.verdict == CHECKPOINT_VALID && novelty.is_new && !candidate->marked &&
        !check_finished(scout, candidate, novelty, &result.reason))
        checkpoint_reject(&result);
    return result;
}

static bool report(struct agent_scout *scout, const struct checkpoint *result, duration_ms now)
{
    scout->reported = *result;
    scout->reported_at = now;
    return true;
}

static bool should_report_invalid(const struct agent_scout *scout, const struct checkpoint *invalid,
                                  duration_ms now)
{
    if (!scout->under_notice || invalid->verdict != CHECKPOINT_INVALID)
        return false;
    /* A valid answer stands until it is overwritten. */
    if (scout->reported.verdict == CHECKPOINT_VALID)
        return text_equal(invalid->path, scout->reported.path);
    return scout->reported.verdict == CHECKPOINT_MISSING ||
           (now - scout->reported_at >= INVALID_REPORT_GAP &&
            !text_equal(invalid->reason.text, scout->reported.reason.text));
}

/* Goes from the newest until it meets a valid one, or has passed all `new_count` new ones. */
static bool judge(struct agent_scout *scout, const struct checkpoint_listing *listing,
                  size_t new_count, duration_ms now)
{
    bool last_chance = now >= scout->deadline - REPORT_MARGIN;
    struct checkpoint invalid = {0};

    for (size_t i = 0; i < listing->candidates.count && new_count; i++) {
        const struct checkpoint_candidate *candidate = &listing->candidates.items[i];
        struct novelty novelty = assess(scout, candidate, now);
        struct checkpoint result = examine(scout, candidate, novelty, now);

        new_count -= novelty.is_new;
        if (result.verdict != CHECKPOINT_VALID) {
            /* One that is still changing is most likely being written, which is no fault yet. */
            if (novelty.is_new && (novelty.settled || last_chance) && !invalid.path[0])
                invalid = result;
        } else if (candidate->marked || novelty.settled) {
            make_old(scout, listing, i);
            if (novelty.is_new)
                return report(scout, &result, now);
            break;
        } else {
            scout->settling = true;
        }
    }
    return should_report_invalid(scout, &invalid, now) && report(scout, &invalid, now);
}

void agent_scout_begin(struct agent_scout *scout, const struct checkpoint_listing *listing)
{
    make_old(scout, listing, 0);
}

bool agent_scout_look(struct agent_scout *scout, duration_ms now)
{
    AUTO_LISTING struct checkpoint_listing *listing =
        checkpoint_list(scout->folder, scout->pattern);
    size_t new_count = 0;

    LIST_EACH(candidate, &listing->candidates)
        new_count += assess(scout, candidate, now).is_new;
    forget_vanished(scout, now);
    scout->settling = false;
    if (!new_count)
        return false;
    checkpoint_listing_sort(listing);
    return judge(scout, listing, new_count, now);
}

bool agent_scout_take_word(struct agent_scout *scout, const char *path, duration_ms now)
{
    agent_scout_look(scout, now);
    agent_scout_look(scout, now + AGENT_SCOUT_SETTLE);
    return scout->reported.verdict == CHECKPOINT_VALID &&
           (!path || text_starts_with(path, scout->reported.path));
}

void agent_scout_clear(struct agent_scout *scout)
{
    struct agent_sighting *each = scout->sightings;

    HASH_CLEAR(hh, scout->sightings);
    while (each) {
        AUTO_FREE struct agent_sighting *done = each;

        each = done->hh.next;
    }
}

#include "agent/checkpoint_detect.h"

#include "agent/process.h"
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"
#include "checkpoint/rollback.h"

#include <uthash.h>

/* Kept back from a notice, for the report to reach the API. */
#define REPORT_MARGIN (3 * SECOND_MS)
/* Spent on content even when the notice seems over, as it does if the node's clock is ahead. */
#define LEAST_CONTENT_TIME 200
#define INVALID_REPORT_GAP SECOND_MS
#define MAX_AHEAD 16 /* looked at for each new one, of which a copy may bring thousands */

/* In a hash table: a long run leaves millions, and each look asks for thousands. */
struct agent_seen_file {
    uint64_t mark;           /* a hash of a size and a time, or of a path */
    duration_ms first, last; /* when it was seen */
    bool old;
    UT_hash_handle hh;
};

static struct agent_seen_file *see(struct agent_detector *detector, uint64_t mark, duration_ms now)
{
    struct agent_seen_file *seen;

    HASH_FIND_BYHASHVALUE(hh, detector->seen_files, &mark, sizeof(mark), (unsigned)mark, seen);
    if (!seen) {
        seen = mem_alloc(1, sizeof(*seen));
        *seen = (struct agent_seen_file){.mark = mark, .first = now};
        HASH_ADD_BYHASHVALUE(hh, detector->seen_files, mark, sizeof(mark), (unsigned)mark, seen);
    }
    seen->last = now;
    return seen;
}

static uint64_t content_mark(const struct checkpoint_file *file)
{
    return hash_number(hash_number(HASH_START, (uint64_t)file->modified_ns), (uint64_t)file->size);
}

static uint64_t path_mark(const struct checkpoint_candidate *candidate,
                          const struct checkpoint_file *file)
{
    return hash_text(hash_text(HASH_START, candidate->folder), file->name);
}

/* An old one is kept when it vanishes, or a hiccup of the volume would make it new. */
static void forget_vanished(struct agent_detector *detector, duration_ms now)
{
    struct agent_seen_file *each, *next;

    HASH_ITER(hh, detector->seen_files, each, next) {
        if (each->old || each->last == now)
            continue;
        HASH_DEL(detector->seen_files, each);
        free(each);
    }
}

static void make_old(struct agent_detector *detector, const struct checkpoint_candidate *candidate)
{
    LIST_EACH(file, &candidate->files) {
        see(detector, content_mark(file), 0)->old = true;
        if (file->is_part)
            see(detector, path_mark(candidate, file), 0)->old = true;
    }
}

/* Of a candidate's parts. */
struct novelty {
    bool is_new;          /* one of them is */
    bool overwritten;     /* a new one has taken the place of an old one */
    bool settled;         /* none has changed lately */
    const char *old_file; /* or NULL */
    duration_ms seen_at;  /* when the last of the new ones appeared */
};

static struct novelty assess(struct agent_detector *detector,
                             const struct checkpoint_candidate *candidate, duration_ms now)
{
    struct novelty novelty = {.settled = true, .seen_at = -1};

    if (candidate->is_ignored)
        return novelty;
    LIST_EACH(file, &candidate->files) {
        const struct agent_seen_file *seen = see(detector, content_mark(file), now);

        if (file->is_part && seen->old) {
            /* One of no known kind may be a config, written once. */
            if (checkpoint_kind_of(file->name) ||
                (candidate->format && candidate->format->claims(file->name)))
                novelty.old_file = file->name;
        } else if (file->is_part) {
            novelty.is_new = true;
            novelty.seen_at = GREATER(novelty.seen_at, seen->first);
            novelty.overwritten |= see(detector, path_mark(candidate, file), now)->old;
            novelty.settled &= now - seen->first >= AGENT_DETECTOR_SETTLE;
        }
    }
    novelty.settled |= detector->trusting || candidate->format == &checkpoint_manifest;
    return novelty;
}

/* A fingerprint of the files that are new, or 0 for none. */
static uint64_t see_all(struct agent_detector *detector, const struct checkpoint_listing *listing,
                        duration_ms now)
{
    uint64_t news = 0;

    LIST_EACH(candidate, &listing->candidates)
        LIST_EACH(file, &candidate->files)
            if (!see(detector, content_mark(file), now)->old)
                news += hash_number(path_mark(candidate, file), content_mark(file)) | 1;
    return news;
}

static bool is_all_new(struct agent_detector *detector,
                       const struct checkpoint_candidate *candidate, duration_ms now)
{
    struct novelty novelty = assess(detector, candidate, now);

    return novelty.is_new && !novelty.old_file;
}

/* A save that is new in every part, and behind one of its series that was there before. One that
 * only gained a file, or was copied in with its time, is none. Returns its time, or 0. */
static int64_t find_rollback(struct agent_detector *detector,
                             const struct checkpoint_listing *listing, duration_ms now)
{
    LIST_EACH(candidate, &listing->candidates) {
        if (!candidate->index || candidate->lacks || !is_all_new(detector, candidate, now))
            continue;

        duration_ms seen_at = assess(detector, candidate, now).seen_at;
        int64_t began_ns = checkpoint_candidate_span(candidate).first_ns;
        for (const struct checkpoint_candidate *ahead = listing->candidates.items;
             ahead < candidate; ahead++) {
            if (ahead->position.series != candidate->position.series || ahead->is_ignored)
                continue;
            if (assess(detector, ahead, now).seen_at < seen_at &&
                checkpoint_candidate_span(ahead).last_ns < began_ns)
                return began_ns;
            if (ahead->index >= MAX_AHEAD)
                break;
        }
    }
    return 0;
}

/* The first evidence stands, since a job that has resumed may still go back later. One that saves
 * the offered step again may have started over and come as far, so its later steps show nothing. */
static void follow_trend(struct agent_detector *detector, const struct checkpoint_position *saved,
                         bool is_whole)
{
    int order;

    if (detector->trend || !detector->offered ||
        !checkpoint_position_compare(saved, &detector->offered->position, &order))
        return;
    detector->repeated |= order == 0;
    if (order < 0)
        detector->trend = CHECKPOINT_TREND_EARLIER;
    else if (is_whole && !detector->repeated)
        detector->trend = CHECKPOINT_TREND_LATER;
}

/* In a folder of its own any file counts. Elsewhere only its own do: the rest may be logs. */
static char *find_open_file(const struct agent_detector *detector,
                            const struct checkpoint_candidate *candidate)
{
    AUTO_FREE char *folder = realpath(candidate->folder, NULL);

    if (folder && candidate->owns_folder)
        return agent_process_find_writing(detector->agent, folder);
    for (size_t i = 0; folder && i < candidate->files.count; i++) {
        if (!candidate->files.items[i].is_part)
            continue;

        AUTO_FREE char *path = mem_printf("%s/%s", folder, candidate->files.items[i].name);
        char *open_file = agent_process_find_writing(detector->agent, path);

        if (open_file)
            return open_file;
    }
    return NULL;
}

static bool check_finished(const struct agent_detector *detector,
                           const struct checkpoint_candidate *candidate, struct novelty novelty,
                           struct error *error)
{
    if (novelty.old_file && novelty.overwritten && detector->under_notice)
        return error_set(error,
                         "%s/%s: it is older than the files beside it, which were overwritten",
                         candidate->folder, novelty.old_file);

    AUTO_FREE char *open_file = find_open_file(detector, candidate);
    return !open_file || error_set(error, "%s: the job still has it open for writing", open_file);
}

static struct checkpoint examine(const struct agent_detector *detector,
                                 const struct checkpoint_candidate *candidate,
                                 struct novelty novelty, duration_ms now)
{
    duration_ms content_until =
        GREATER(detector->deadline - REPORT_MARGIN, now + LEAST_CONTENT_TIME);
    /* One that has yet to settle will be examined again, and reading it twice wastes the notice. */
    bool reads = detector->under_notice && novelty.settled;
    struct checkpoint result =
        checkpoint_verify(candidate, reads ? content_until : CHECKPOINT_SKIP_CONTENT);

    if (result.verdict == CHECKPOINT_VALID && novelty.is_new &&
        result.proof != CHECKPOINT_PROOF_MANIFEST &&
        !check_finished(detector, candidate, novelty, &result.reason))
        checkpoint_reject(&result);
    if (result.verdict == CHECKPOINT_VALID && !result.proof && !candidate->may_be_anothers &&
        checkpoint_renames_has(detector->renames, candidate))
        result.proof = CHECKPOINT_PROOF_RENAMED;
    return result;
}

static bool report(struct agent_detector *detector, const struct checkpoint *result,
                   duration_ms now)
{
    detector->reported = *result;
    detector->reported.trend = detector->trend;
    detector->reported_at = now;
    return true;
}

static bool should_report_invalid(const struct agent_detector *detector,
                                  const struct checkpoint *invalid, duration_ms now)
{
    if (!detector->under_notice || invalid->verdict != CHECKPOINT_INVALID)
        return false;
    /* A valid answer stands until it is overwritten. */
    if (detector->reported.verdict == CHECKPOINT_VALID)
        return text_equal(invalid->path, detector->reported.path);
    return detector->reported.verdict == CHECKPOINT_MISSING ||
           (now - detector->reported_at >= INVALID_REPORT_GAP &&
            !text_equal(invalid->reason.text, detector->reported.reason.text));
}

/* Those behind it are done with too, unless they are still to become a rollback. */
static bool accept(struct agent_detector *detector, const struct checkpoint_listing *listing,
                   const struct checkpoint_candidate *candidate, const struct checkpoint *result,
                   duration_ms now)
{
    for (; candidate < listing->candidates.items + listing->candidates.count; candidate++)
        if (!candidate->is_ignored)
            make_old(detector, candidate);
    follow_trend(detector, &result->position, true);
    return report(detector, result, now);
}

/* Goes from the newest until it meets a valid one, or has passed all the new ones. */
static bool judge(struct agent_detector *detector, const struct checkpoint_listing *listing,
                  duration_ms now)
{
    bool last_chance = now >= detector->deadline - REPORT_MARGIN;
    struct checkpoint invalid = {0};
    size_t new_count = 0;
    bool calm = true;

    LIST_EACH(candidate, &listing->candidates) {
        struct novelty novelty = assess(detector, candidate, now);

        new_count += novelty.is_new;
        calm &= novelty.settled;
    }
    for (size_t i = 0; i < listing->candidates.count && new_count; i++) {
        const struct checkpoint_candidate *candidate = &listing->candidates.items[i];
        struct novelty novelty = assess(detector, candidate, now);

        if (candidate->is_ignored)
            continue;

        /* To read an old one's content while the job writes would only delay the answer. */
        novelty.settled &= novelty.is_new || calm;

        struct checkpoint result = examine(detector, candidate, novelty, now);
        new_count -= novelty.is_new;
        if (novelty.is_new || !calm)
            detector->rejected_news = 0;
        if (result.verdict != CHECKPOINT_VALID) {
            detector->has_unfinished |= novelty.is_new;
            /* One that is still changing is most likely being written, which is no fault yet. */
            if (novelty.is_new && (novelty.settled || last_chance) && !invalid.path[0])
                invalid = result;
        } else if (!novelty.is_new) {
            break;
        } else if (novelty.settled) {
            return accept(detector, listing, candidate, &result, now);
        } else {
            detector->settling = true;
        }
    }
    return should_report_invalid(detector, &invalid, now) && report(detector, &invalid, now);
}

static bool judge_news(struct agent_detector *detector, struct checkpoint_listing *listing,
                       duration_ms now)
{
    int64_t rollback_ns = find_rollback(detector, listing, now);
    struct error unnoted = {0};

    if (rollback_ns) {
        checkpoint_rollbacks_add(listing, rollback_ns, &unnoted);
        checkpoint_listing_sort(listing);
    }
    LIST_EACH(candidate, &listing->candidates)
        if (is_all_new(detector, candidate, now))
            follow_trend(detector, &candidate->position, false);
    if (!judge(detector, listing, now))
        return false;
    if (detector->reported.verdict == CHECKPOINT_VALID)
        detector->reported.reason = unnoted;
    return true;
}

/* A tracker or a last small file may follow a save that was valid without it. */
static bool find_late_proof(struct agent_detector *detector,
                            const struct checkpoint_listing *listing, duration_ms now)
{
    LIST_EACH(candidate, &listing->candidates) {
        if (!text_equal(candidate->path, detector->reported.path) ||
            assess(detector, candidate, now).is_new)
            continue;

        struct checkpoint again =
            examine(detector, candidate, (struct novelty){.is_new = true}, now);
        detector->reported.proof = again.proof;
        return again.proof;
    }
    return false;
}

void agent_detector_begin(struct agent_detector *detector, const struct checkpoint_listing *listing)
{
    LIST_EACH(candidate, &listing->candidates)
        make_old(detector, candidate);
    checkpoint_renames_listen(&detector->renames, listing);
}

bool agent_detector_look(struct agent_detector *detector, duration_ms now)
{
    AUTO_LISTING struct checkpoint_listing *listing =
        checkpoint_list(detector->folder, detector->pattern);
    uint64_t news = see_all(detector, listing, now);
    bool has_news = news && news != detector->rejected_news;
    bool seeks_proof = detector->under_notice && detector->reported.verdict == CHECKPOINT_VALID &&
                       !detector->reported.proof &&
                       now - detector->sought_at >= AGENT_DETECTOR_SETTLE;

    checkpoint_renames_listen(&detector->renames, listing);
    forget_vanished(detector, now);
    detector->settling = detector->has_unfinished = false;
    detector->rejected_news = news;
    if (!has_news && !seeks_proof)
        return false;
    checkpoint_listing_sort(listing);
    if (has_news && judge_news(detector, listing, now))
        return true;
    detector->sought_at = seeks_proof ? now : detector->sought_at;
    return seeks_proof && find_late_proof(detector, listing, now);
}

/* Whether one of two paths is the other or lies within it. */
static bool overlap(const char *path, const char *other)
{
    AUTO_FREE char *a = realpath(path, NULL);
    AUTO_FREE char *b = realpath(other, NULL);

    return a && b &&
           (text_equal(a, b) || checkpoint_is_beneath(a, b) || checkpoint_is_beneath(b, a));
}

bool agent_detector_take_word(struct agent_detector *detector, const char *path, duration_ms now)
{
    detector->trusting = true;
    detector->rejected_news = 0;
    agent_detector_look(detector, now);
    detector->trusting = false;
    /* The job speaks of its latest save, so one that is valid behind a failed one will not do. */
    return detector->reported.verdict == CHECKPOINT_VALID && !detector->has_unfinished &&
           (!path || overlap(path, detector->reported.path));
}

void agent_detector_clear(struct agent_detector *detector)
{
    struct agent_seen_file *each = detector->seen_files;

    checkpoint_renames_free(detector->renames);
    HASH_CLEAR(hh, detector->seen_files);
    while (each) {
        AUTO_FREE struct agent_seen_file *done = each;

        each = done->hh.next;
    }
}

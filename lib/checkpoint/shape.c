#include "checkpoint/shape.h"

#include "base/compare.h"
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"

#include <string.h>

#define MAX_FILES_READ 8
/* A file is expected if at least half of so many have it. So two saves in a row that were cut short
 * set no example, nor does an export at every tenth, and a job may still change what it saves. */
#define PRECEDENTS 3

enum level { NOTHING, SOME, FULL };

static enum level level_of(unsigned state)
{
    if ((state & CHECKPOINT_FULL) == CHECKPOINT_FULL)
        return FULL;
    return state & (CHECKPOINT_WEIGHTS | CHECKPOINT_PROGRESS | CHECKPOINT_SAVE) ? SOME : NOTHING;
}

/* False if it cannot be told. */
static bool read_file(struct checkpoint_candidate *candidate, struct checkpoint_file *file,
                      const struct checkpoint_kind *kind)
{
    struct checkpoint_header header = {.step = CHECKPOINT_NO_STEP};
    int64_t size;
    AUTO_FILE FILE *stream = checkpoint_open(candidate, file->name, &size, NULL);
    bool told = stream && kind->read_header(stream, size, &header);

    /* Content outweighs a name such as "sample-run-3.pt". */
    file->is_part |= (header.state & CHECKPOINT_FULL) != 0;
    if (!file->is_part)
        return true;
    file->state = (file->state & ~(unsigned)CHECKPOINT_OUTPUT) | header.state;
    if (!candidate->format && candidate->position.stated_step == CHECKPOINT_NO_STEP)
        candidate->position.stated_step = header.step;
    return told;
}

/* Files with no counter are grouped only for lying in one folder. An export or a stray tensor among
 * them is written at other times, and must not pass for a save or spoil one. */
static void drop_strays(struct checkpoint_candidate *candidate)
{
    enum level best = NOTHING;

    LIST_EACH(file, &candidate->files)
        best = GREATER(best, file->is_part ? level_of(file->state) : NOTHING);
    LIST_EACH(file, &candidate->files)
        if (!file->is_chosen && checkpoint_kind_of(file->name) != &checkpoint_index &&
            ((best > NOTHING && !file->state) ||
             (best == FULL && file->state == CHECKPOINT_WEIGHTS)))
            file->is_part = false;
}

/* Of "ema-9.pt", "model-9.pt" and "adam-9.pt", a job expects the model. */
static int merit(const struct checkpoint_file *file)
{
    return 16 * file->is_chosen + 8 * (level_of(file->state) == FULL) + 4 * file->is_part +
           2 * !checkpoint_name_is_copy(file->name) + !!(file->state & CHECKPOINT_WEIGHTS);
}

static void name_by_best_file(struct checkpoint_candidate *candidate)
{
    const struct checkpoint_file *best = candidate->files.items;

    LIST_EACH(file, &candidate->files)
        if (merit(file) > merit(best))
            best = file;
    free(candidate->path);
    candidate->path = mem_printf("%s/%s", candidate->folder, best->name);
}

void checkpoint_shape_read(struct checkpoint_candidate *candidate)
{
    const struct checkpoint_format *format = candidate->format;
    bool is_full = format && !format->may_be_weights &&
                   (!format->marker || checkpoint_candidate_file(candidate, format->marker));
    size_t read = 0;

    if (candidate->is_read)
        return;
    candidate->is_read = true;
    if (format && format->read_step)
        candidate->position.stated_step = format->read_step(candidate);
    LIST_EACH(file, &candidate->files) {
        const struct checkpoint_kind *kind = checkpoint_kind_of(file->name);

        if (!is_full && kind && kind->read_header && !text_ends_with(file->name, ".distcp") &&
            read++ < MAX_FILES_READ)
            candidate->is_unreadable |= !read_file(candidate, file, kind);
    }
    if (!text_equal(candidate->path, candidate->folder))
        name_by_best_file(candidate);
    else if (!format && !(candidate->owns_folder && candidate->position.name.certainty))
        drop_strays(candidate);

    candidate->state = is_full ? CHECKPOINT_FULL : 0;
    LIST_EACH(file, &candidate->files)
        if (file->is_part)
            candidate->state |=
                file->state |
                (candidate->position.name.certainty == CHECKPOINT_SURE ? CHECKPOINT_SAVE : 0);
    if (candidate->position.stated_step != CHECKPOINT_NO_STEP)
        candidate->step = candidate->position.stated_step;
}

struct held_file {
    uint64_t key;
    size_t holder; /* 0 for the candidate, and then each save before it */
    const struct checkpoint_file *file;
};

static int by_key(const void *left, const void *right)
{
    const struct held_file *a = left, *b = right;

    ORDER_BY(a->key, b->key);
    ORDER_BY(a->holder, b->holder);
    return 0;
}

static void miss(struct checkpoint_candidate *candidate, const struct checkpoint_file *file,
                 bool is_marker, bool was_dropped)
{
    const struct checkpoint_format *format = candidate->format;

    candidate->awaits_file = true;
    candidate->awaits_part |= file->is_part;
    /* A format knows its own files, and may be saved by fewer ranks than before. But DeepSpeed's
     * pointer does not wait for all ranks. */
    bool may_differ = format && format != &checkpoint_deepspeed &&
                      (format->claims(file->name) || strpbrk(file->name, "0123456789"));
    if (is_marker || (file->is_part && !may_differ && !was_dropped && !candidate->lacks))
        candidate->lacks = file->name;
}

void checkpoint_shape_compare(struct checkpoint_candidate *candidate,
                              const struct checkpoint_candidate *earlier, size_t count)
{
    AUTO_LIST LIST(struct held_file) all = {0};

    if (candidate->format == &checkpoint_manifest)
        return;
    count = LESSER(count, (size_t)PRECEDENTS);
    for (size_t holder = 0; holder <= count; holder++) {
        const struct checkpoint_candidate *each = holder ? &earlier[holder - 1] : candidate;

        candidate->has_precedent |= holder && level_of(each->state) == FULL;
        /* A part that cannot be checked has at least not been written while it is empty. */
        LIST_EACH(file, &each->files)
            if (file->size || !file->is_part || checkpoint_kind_of(file->name))
                LIST_ADD(&all, (struct held_file){file->key, holder, file});
    }
    LIST_SORT(&all, by_key);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        const struct held_file *held_file = &all.items[first];
        size_t holders = 0;

        for (; end < all.count && all.items[end].key == held_file->key; end++)
            holders += end == first || all.items[end].holder != all.items[end - 1].holder;
        if (held_file->holder && 2 * holders >= count) {
            const struct checkpoint_format *format = earlier[held_file->holder - 1].format;
            /* Two full saves in a row without it: the job may have stopped saving it. */
            bool was_dropped = held_file->holder > 1 && level_of(candidate->state) == FULL &&
                               level_of(earlier->state) == FULL;

            miss(candidate, held_file->file,
                 format && (!candidate->format || candidate->format == format) &&
                     text_equal(format->marker, held_file->file->name),
                 was_dropped);
        }
    }
}

static bool has_part(const struct checkpoint_candidate *candidate)
{
    LIST_EACH(file, &candidate->files)
        if (file->is_part)
            return true;
    return false;
}

/* Deep down lie downloaded models and data, so there a name or the content must speak of training.
 */
static bool is_unrelated(const struct checkpoint_candidate *candidate)
{
    return !has_part(candidate) ||
           (candidate->is_deep && (candidate->position.name.certainty
                                       ? !candidate->state
                                       : !(candidate->state & ~(unsigned)CHECKPOINT_WEIGHTS)));
}

/* Whether the folder that holds one of them also holds the other, however far down. */
static bool lie_on_one_branch(const char *a, const char *b)
{
    return !strncmp(a, b, (size_t)LESSER(basename(a) - a, basename(b) - b));
}

/* Whether the weights are all that their job saves, and `fuller` is another run's: they state their
 * step on another branch, or several were saved and all of them after it. An export beside a job's
 * full saves has those between its own. */
static bool is_own_run(const struct checkpoint_candidate *weights, int64_t series_began_ns,
                       const struct checkpoint_candidate *fuller)
{
    return weights->state & CHECKPOINT_WEIGHTS &&
           weights->position.series != fuller->position.series &&
           (series_began_ns > checkpoint_candidate_span(fuller).last_ns ||
            (weights->position.stated_step != CHECKPOINT_NO_STEP &&
             !lie_on_one_branch(weights->path, fuller->path)));
}

/* A job that numbers its saves in the folder itself does not also save them further down. */
static bool is_numbered_at_top(const struct checkpoint_candidate *candidate)
{
    return candidate->is_at_top && (candidate->position.name.certainty == CHECKPOINT_SURE ||
                                    candidate->format == &checkpoint_manifest);
}

static bool has_fuller_sibling(const struct checkpoint_listing *listing,
                               const struct checkpoint_candidate *candidate,
                               int64_t series_began_ns)
{
    LIST_EACH(other, &listing->candidates)
        if (level_of(other->state) > level_of(candidate->state) && !is_unrelated(other) &&
            !is_own_run(candidate, series_began_ns, other))
            return true;
    return false;
}

/* When the series that starts with `first` was begun. 0 if it is one save, or copies. */
static int64_t find_beginning(const struct checkpoint_listing *listing,
                              const struct checkpoint_candidate *first)
{
    const struct checkpoint_candidate *end = listing->candidates.items + listing->candidates.count;
    const struct checkpoint_candidate *each = first;
    int64_t began_ns = INT64_MAX;

    for (; each < end && each->position.series == first->position.series; each++)
        began_ns = LESSER(began_ns, checkpoint_candidate_span(each).first_ns);
    return each - first > 1 && !checkpoint_name_is_copy(basename(first->path)) ? began_ns : 0;
}

/* Whether names of its pattern were saved in another place while its series grew, as in a sweep. */
static bool has_concurrent_run(const struct checkpoint_listing *listing,
                               const struct checkpoint_candidate *candidate,
                               int64_t series_began_ns)
{
    LIST_EACH(other, &listing->candidates)
        if (other->position.name.pattern == candidate->position.name.pattern &&
            other->position.series != candidate->position.series &&
            level_of(other->state) >= level_of(candidate->state) &&
            checkpoint_candidate_span(other).last_ns > series_began_ns &&
            checkpoint_candidate_span(other).last_ns < checkpoint_candidate_span(candidate).last_ns)
            return true;
    return false;
}

/* Whether its folder has full saves that are numbered files. Their job takes a file, so it could
 * not load "interrupt.pt" by its folder. */
static bool lies_among_files(const struct checkpoint_listing *listing,
                             const struct checkpoint_candidate *candidate)
{
    LIST_EACH(other, &listing->candidates)
        if (level_of(other->state) == FULL && other->position.name.step != CHECKPOINT_NO_STEP &&
            text_equal(other->folder, candidate->folder) && !text_equal(other->path, other->folder))
            return true;
    return false;
}

void checkpoint_shape_mark_ignored(struct checkpoint_listing *listing)
{
    enum level best = NOTHING, best_at_top = NOTHING;
    int64_t began_ns = 0;
    bool last = false;

    LIST_EACH(candidate, &listing->candidates) {
        enum level level = is_unrelated(candidate) ? NOTHING : level_of(candidate->state);

        best = GREATER(best, level);
        best_at_top = GREATER(best_at_top, is_numbered_at_top(candidate) ? level : NOTHING);
        if (level == FULL && !candidate->format && !candidate->owns_folder &&
            text_equal(candidate->path, candidate->folder) && lies_among_files(listing, candidate))
            name_by_best_file(candidate);
    }
    LIST_EACH(candidate, &listing->candidates) {
        enum level level = level_of(candidate->state);

        if (candidate->index == 0)
            began_ns = find_beginning(listing, candidate);
        candidate->may_be_anothers =
            !candidate->index && began_ns && has_concurrent_run(listing, candidate, began_ns);
        if (candidate->is_read)
            last = is_unrelated(candidate) ||
                   (candidate->is_deep && best_at_top && level <= best_at_top) ||
                   (level < best && !candidate->is_unreadable &&
                    has_fuller_sibling(listing, candidate, began_ns));
        /* One that is unfinished stays, so that its fault is told. */
        candidate->is_ignored = last && !(candidate->lacks && has_part(candidate));
    }
}

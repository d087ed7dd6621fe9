#include "checkpoint/order.h"

#include "base/compare.h"
#include "base/text.h"
#include "checkpoint/shape.h"

#include <string.h>

/* Of a series of thousands only the first by name are opened, and a few that differ in size from
 * the one before, as a full save does among weights. The rest are taken to be like that one. */
#define FIRST_READ 16
#define MOST_READ 64

static int by_series_and_name(const void *left, const void *right)
{
    const struct checkpoint_candidate *a = left, *b = right;
    int order = checkpoint_name_compare_counters(&b->position.name, &a->position.name);

    ORDER_BY(a->position.series, b->position.series);
    ORDER_BY(b->era, a->era);
    ORDER_BY(order, 0);
    ORDER_BY(b->rank_ns, a->rank_ns);
    return strcmp(b->path, a->path);
}

static int by_stated_step(const void *left, const void *right)
{
    const struct checkpoint_candidate *a = left, *b = right;

    ORDER_BY(b->era, a->era);
    /* Some jobs count steps anew in each epoch. */
    ORDER_BY(b->position.name.counters[0], a->position.name.counters[0]);
    ORDER_BY(b->position.stated_step, a->position.stated_step);
    return by_series_and_name(a, b);
}

static int newest_first(const void *left, const void *right)
{
    const struct checkpoint_candidate *a = left, *b = right;

    ORDER_BY(b->rank_ns, a->rank_ns);
    ORDER_BY(a->index, b->index);
    ORDER_BY(b->step, a->step);
    return strcmp(b->path, a->path);
}

static double size_of(const struct checkpoint_candidate *candidate)
{
    double size = 0;

    LIST_EACH(file, &candidate->files)
        size += (double)file->size;
    return size;
}

static void read_series(struct checkpoint_candidate *series, size_t count)
{
    double last = 0;

    for (size_t i = 0, read = 0; i < count && read < MOST_READ; i++) {
        double size = size_of(&series[i]);

        if (i < FIRST_READ || size > last * 1.1 || size < last / 1.1) {
            checkpoint_shape_read(&series[i]);
            last = size;
            read++;
        }
    }
}

/* Those that state no step keep the places that their names gave them. */
static void sort_by_stated_step(struct checkpoint_candidate *series, size_t count)
{
    AUTO_LIST LIST(struct checkpoint_candidate) stating = {0};

    for (size_t i = 0; i < count; i++)
        if (series[i].position.stated_step != CHECKPOINT_NO_STEP)
            LIST_ADD(&stating, series[i]);
    LIST_SORT(&stating, by_stated_step);
    for (size_t i = 0, next = 0; next < stating.count; i++)
        if (series[i].position.stated_step != CHECKPOINT_NO_STEP)
            series[i] = stating.items[next++];
}

static void sort_series(struct checkpoint_candidate *series, size_t count)
{
    read_series(series, count);
    sort_by_stated_step(series, count);
    for (size_t i = 0; i < count; i++) {
        series[i].index = i;
        if (series[i].is_read)
            checkpoint_shape_compare(&series[i], &series[i + 1], count - i - 1);
    }
}

static bool is_copy(const struct checkpoint_candidate *candidate)
{
    return !text_equal(candidate->path, candidate->folder) &&
           checkpoint_name_is_copy(basename(candidate->path));
}

/* "best.pt" and "step=9-EMA.ckpt" are written just after the save that they copy, so they rank just
 * behind the latest in their folder, unless they state a later step. But a job may save nothing
 * but "best.pt", beside a "pretrained.pt" that is not called a save. */
static int64_t time_of(const struct checkpoint_listing *listing,
                       const struct checkpoint_candidate *candidate)
{
    int64_t own_ns = checkpoint_candidate_span(candidate).last_ns, original_ns = 0;

    if (!candidate->is_read || !is_copy(candidate))
        return own_ns;
    LIST_EACH(other, &listing->candidates)
        if ((other->state & CHECKPOINT_SAVE || !(candidate->state & CHECKPOINT_SAVE)) &&
            !other->is_ignored && text_equal(other->folder, candidate->folder) && !is_copy(other) &&
            other->position.stated_step >= candidate->position.stated_step)
            original_ns = GREATER(original_ns, checkpoint_candidate_span(other).last_ns);
    return original_ns ? LESSER(own_ns, original_ns - 1) : own_ns;
}

/* None ranks later than those ahead of it in its series, so sorting by time keeps their order.
 * One that will not be named holds none back, and moves up instead. */
static void rank_by_time(struct checkpoint_listing *listing)
{
    int64_t ceiling = INT64_MAX;

    LIST_EACH(candidate, &listing->candidates) {
        if (candidate->index == 0)
            ceiling = INT64_MAX;
        candidate->rank_ns = time_of(listing, candidate);
        candidate->rank_ns = LESSER(ceiling, candidate->rank_ns);
        if (!candidate->is_ignored && !candidate->lacks)
            ceiling = candidate->rank_ns;
    }
    for (size_t i = listing->candidates.count; i--;) {
        struct checkpoint_candidate *candidate = &listing->candidates.items[i];

        if (candidate->index && !candidate->is_ignored)
            candidate[-1].rank_ns = GREATER(candidate[-1].rank_ns, candidate->rank_ns);
    }
}

void checkpoint_listing_sort(struct checkpoint_listing *listing)
{
    struct checkpoint_candidate *all = listing->candidates.items;

    LIST_EACH(candidate, &listing->candidates) {
        struct checkpoint_span span = checkpoint_candidate_span(candidate);

        candidate->rank_ns = span.last_ns;
        candidate->lacks = NULL;
        candidate->awaits_part = candidate->awaits_file = candidate->has_precedent = false;
        candidate->era = 0;
        LIST_EACH(rollback_ns, &listing->rollbacks_ns)
            candidate->era += span.first_ns >= *rollback_ns;
    }
    LIST_SORT(&listing->candidates, by_series_and_name);
    for (size_t first = 0, end = 0; first < listing->candidates.count; first = end) {
        while (end < listing->candidates.count &&
               all[end].position.series == all[first].position.series)
            end++;
        sort_series(all + first, end - first);
    }
    checkpoint_shape_mark_ignored(listing);
    rank_by_time(listing);
    LIST_SORT(&listing->candidates, newest_first);
}

bool checkpoint_position_compare(const struct checkpoint_position *a,
                                 const struct checkpoint_position *b, int *order)
{
    bool named = a->name.pattern == b->name.pattern && a->name.step != CHECKPOINT_NO_STEP;
    bool stated = a->stated_step != CHECKPOINT_NO_STEP && b->stated_step != CHECKPOINT_NO_STEP;
    int by_name = named ? checkpoint_name_compare_counters(&a->name, &b->name) : 0;
    int by_content =
        stated ? (a->stated_step > b->stated_step) - (a->stated_step < b->stated_step) : 0;

    *order = stated ? by_content : by_name;
    /* Alone, the 4 of "exp-4" may count runs. */
    return a->series && b->series &&
           (stated ||
            (named && (a->name.certainty == CHECKPOINT_SURE || a->series == b->series))) &&
           (a->name.certainty != CHECKPOINT_SURE || by_name * by_content >= 0);
}

#include "fleet/elastic.h"

#include "base/compare.h"
#include "base/text.h"
#include "fleet/departed.h"
#include "fleet/links.h"

static int compare_ages(const struct fleet_workload *a, const struct fleet_workload *b)
{
    ORDER_BY(text_equal(a->replaces, b->object.name), text_equal(b->replaces, a->object.name));
    ORDER_BY(a->object.created_at, b->object.created_at);
    return strcmp(a->object.uid, b->object.uid);
}

enum standing { SUPERSEDED, ENDED, WAITS, HAS_QUOTA };

static enum standing standing_of(const struct fleet_workload *slice)
{
    if (slice->finished)
        return slice->cut == FLEET_SUPERSEDED ? SUPERSEDED : ENDED;
    return slice->reserved_in ? HAS_QUOTA : WAITS;
}

/* Kueue finishes the earlier of two that wait, and until then may have evicted it for reclaimd. */
static int compare_standings(const struct fleet_workload *a, const struct fleet_workload *b)
{
    ORDER_BY(standing_of(a), standing_of(b));
    return standing_of(a) == WAITS ? compare_ages(b, a) : compare_ages(a, b);
}

static bool has_history(const struct fleet_work *work)
{
    return work->start || work->recalls.count;
}

/* Negative if `a` is the better one to be the job's own. */
static int compare_seniority(const struct fleet_work *a, const struct fleet_work *b)
{
    ORDER_BY(has_history(b), has_history(a));
    return has_history(a) || !a->slice || !b->slice ? strcmp(a->uid, b->uid)
                                                    : compare_ages(a->slice, b->slice);
}

/* Kueue counts each slice's evictions from 0, and a job's attempts go on. */
static int64_t attempts_before(const struct fleet_work *work)
{
    const struct start_receipt *start = work->start ? &work->start->record : NULL;

    if (!start || !work->workload->replaces)
        return 0;
    if (text_equal(start->slice.uid, work->workload->object.uid))
        return start->slice.attempt;

    const struct receipt_run *run = LIST_LAST(&start->runs);
    return GREATER(run ? run->attempt : 0, start->quota.attempt);
}

static void stand_on(struct fleet_work *work, struct fleet_work *standing)
{
    work->standing = standing != work ? standing : NULL;
    work->workload = standing ? standing->slice : NULL;
    if (!standing)
        return;

    int64_t before = attempts_before(work);
    work->workload->attempt += before - work->workload->attempts_before;
    work->workload->attempts_before = before;
    fleet_note_admission(work);
}

void fleet_follow_slices(struct fleet *fleet, const struct fleet_group *group)
{
    struct fleet_work *own = NULL, *standing = NULL;
    bool spared = false;

    if (!group->is_elastic)
        return;
    LIST_EACH(each, &group->works) {
        struct fleet_work *work = *each;

        spared |= work->slice && work->slice->spared;
        if (work->slice && (!standing || compare_standings(work->slice, standing->slice) > 0))
            standing = work;
        if (!(work->start && work->start->record.subject.growth_of) &&
            (!own || compare_seniority(work, own) < 0))
            own = work;
    }
    LIST_EACH(each, &group->works) {
        struct fleet_work *work = *each;

        if (work == own || work->follows)
            continue;
        work->follows = true;
        work->standing = NULL;
        work->workload = work->slice;
        fleet_assign(fleet, work);
    }
    if (!own)
        return;
    own->follows = false;
    own->has_spared_slice = spared;
    stand_on(own, standing);
    fleet_assign(fleet, own);
}

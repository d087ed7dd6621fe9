#include "plan/snapshot/growth.h"

#include "plan/snapshot/progress.h"
#include "plan/snapshot/quota_tree.h"

/* Each slice in between was replaced at the gate. */
#define MOST_SLICES_BETWEEN 64

/* The latest before it to which anything but a replacement has happened, or NULL. */
static const struct fleet_workload *earlier_slice(const struct cohort *cohort,
                                                  const struct fleet_workload *slice)
{
    for (int i = 0; slice && i < MOST_SLICES_BETWEEN; i++) {
        slice = fleet_find(cohort->fleet, FLEET_WORKLOAD, slice->object.ns, slice->replaces);
        if (slice && (slice->admitted || slice->evicted || !slice->active))
            return slice;
    }
    return NULL;
}

/* With no `set_name`, of all its pod sets. */
static int64_t count_placed(const struct fleet_work *work, const char *set_name)
{
    int64_t count = 0;

    for (const struct fleet_pod *pod = work->named->pods; pod; pod = pod->group_next)
        count += pod->node && pod_is_live(pod) && !pod->object.deleted_by &&
                 (!set_name || text_equal(pod->pod_set, set_name));
    return count;
}

/* A job that runs at one size, and a slice that asks for another. */
struct sizes {
    const struct fleet_work *work;
    const struct fleet_workload *wanted;
    const struct fleet_workload *running; /* NULL if Kueue has deleted it: the pods must tell */
};

static bool is_untouched(const struct fleet_workload *slice)
{
    return slice && slice->replaces && slice->active && !slice->finished && !slice->evicted &&
           slice->attempt == slice->attempts_before;
}

/* False unless `slice` awaits its first admission while the job runs. */
static bool find_sizes(const struct cohort *cohort, const struct fleet_work *work,
                       const struct fleet_workload *slice, struct sizes *sizes)
{
    if (!is_untouched(slice) || slice->admitted)
        return false;

    const struct fleet_workload *running = earlier_slice(cohort, slice);
    *sizes = (struct sizes){work, slice, running};
    return running
               ? running->admitted && running->reserved_in && running->active && !running->evicted
               : slice->reserved_in && count_placed(work, NULL);
}

static const struct fleet_pod_set *set_named(const struct fleet_workload *slice, const char *name)
{
    LIST_EACH(set, &slice->pod_sets)
        if (text_equal(set->name, name))
            return set;
    return NULL;
}

/* How many of a wanted pod set's pods it has quota for already. */
static int64_t count_kept(const struct sizes *sizes, const struct fleet_pod_set *wanted)
{
    if (!sizes->running)
        return LESSER(wanted->count, count_placed(sizes->work, wanted->name));

    const struct fleet_pod_set *set = set_named(sizes->running, wanted->name);
    return set ? LESSER(wanted->count, set->count) : 0;
}

static quantity_milli usage_of(const struct fleet_pod_set *set, const char *resource)
{
    LIST_EACH(amount, &set->usage)
        if (text_equal(amount->resource, resource))
            return amount->quantity;
    return 0;
}

/* The pod set that runs, if the wanted one has quota for larger pods; or NULL. Kueue compares only
 * the counts of a job and its slice, so an edit of its templates shows first in the next slice. */
static const struct fleet_pod_set *smaller_set(const struct sizes *sizes,
                                               const struct fleet_pod_set *wanted)
{
    const struct fleet_pod_set *set =
        sizes->running ? set_named(sizes->running, wanted->name) : NULL;

    if (set && set->count)
        LIST_EACH(amount, &wanted->usage)
            if (amount->quantity / wanted->count > usage_of(set, amount->resource) / set->count)
                return set;
    return NULL;
}

static bool asks_for_more(const struct sizes *sizes)
{
    LIST_EACH(set, &sizes->wanted->pod_sets)
        if (set->count > count_kept(sizes, set) || smaller_set(sizes, set))
            return true;
    return false;
}

static struct fleet_pod_set resized(const struct cohort *cohort, const struct fleet_pod_set *whole,
                                    int64_t count)
{
    struct fleet_pod_set set = *whole;

    set.assigned = count + GREATER(whole->assigned - whole->count, 0);
    set.count = set.min_count = count;
    set.domains.count = 0;
    set.usage = (receipt_amounts){0};
    if (count)
        LIST_EACH(amount, &whole->usage)
            ARENA_ADD(cohort->arena, &set.usage, *amount)->quantity =
                amount->quantity * count / whole->count;
    return set;
}

static struct fleet_pod_set added_by(const struct cohort *cohort, const struct sizes *sizes,
                                     const struct fleet_pod_set *wanted)
{
    const struct fleet_pod_set *smaller = smaller_set(sizes, wanted);
    int64_t kept = count_kept(sizes, wanted);
    struct fleet_pod_set added = resized(cohort, wanted, wanted->count - (smaller ? 0 : kept));

    if (smaller)
        LIST_EACH(amount, &added.usage)
            amount->quantity -= LESSER(usage_of(smaller, amount->resource) * kept / smaller->count,
                                       amount->quantity);
    return added;
}

static struct fleet_workload *copy_of(const struct cohort *cohort,
                                      const struct fleet_workload *slice)
{
    struct fleet_workload *copy = arena_copy_items(cohort->arena, slice, 1, sizeof(*slice));

    ARENA_UNSHARE(cohort->arena, &copy->pod_sets);
    return copy;
}

static bool has_passed_gate(const struct fleet_work *own, const struct fleet_workload *slice)
{
    return slice->admitted || (slice->reserved_in && slice->answer > FLEET_ASKED) ||
           (slice == own->workload && fleet_assumed(own) == FLEET_ASSUME_READY);
}

const struct fleet_workload *growth_running_part(const struct cohort *cohort, struct job *job)
{
    const struct fleet_workload *slice = job->work->workload;
    struct sizes sizes;

    if (!job->work->standing || !find_sizes(cohort, job->work, slice, &sizes))
        return slice;

    struct fleet_workload *part = copy_of(cohort, slice);
    const struct fleet_workload *with_quota = slice->reserved_in ? slice : sizes.running;
    bool passed = has_passed_gate(job->work, slice);
    const struct receipt_run *run = job_last_run(job);

    job->resizing = passed || !slice->reserved_in || slice->answer != FLEET_ASKED ? RESIZING
                    : asks_for_more(&sizes)                                       ? RESIZING_UP
                                                                                  : RESIZING_BACK;
    part->admitted = true;
    part->admitted_at = run             ? run->admitted_at
                        : sizes.running ? sizes.running->admitted_at
                                        : slice->submitted_at;
    part->reserved_in = with_quota->reserved_in;
    part->answer = sizes.running ? sizes.running->answer : FLEET_WAVED_THROUGH;
    if (!passed)
        LIST_EACH(set, &part->pod_sets)
            *set =
                resized(cohort, smaller_set(&sizes, set) ?: set_named(with_quota, set->name) ?: set, count_kept(&sizes, set));
    return part;
}

const struct fleet_workload *growth_added_part(const struct cohort *cohort,
                                               const struct fleet_work *work, const struct job *job)
{
    const struct fleet_workload *slice = work->slice;
    struct sizes sizes = {work, slice, earlier_slice(cohort, slice)};

    if (!job || job->state != JOB_ADMITTED || !is_untouched(slice))
        return NULL;

    /* Of two slices that await admission, the later must wait until the earlier is settled. */
    if (slice != job->work->workload && (slice->reserved_in || !job->work->workload->admitted))
        return NULL;

    /* Once it has passed, the job has its quota, and all that is left is to see it start. */
    bool passed = has_passed_gate(job->work, slice);
    if (passed ? !work->start : !find_sizes(cohort, work, slice, &sizes))
        return NULL;

    /* One that was scaled down again can still be scaled up, until it has quota. */
    if ((sizes.running || !passed) && !asks_for_more(&sizes) &&
        (slice->reserved_in || !work->start))
        return NULL;

    struct fleet_workload *part = copy_of(cohort, slice);
    part->attempt = part->attempts_before = 0;
    part->hold = (struct fleet_hold){0};
    LIST_EACH(set, &part->pod_sets)
        *set = passed ? resized(cohort, set, 0) : added_by(cohort, &sizes, set);
    return part;
}

/* A notice that has begun does not begin again because reclaimd has restarted. */
static bool has_outgrown(const struct cohort *cohort, const struct job *job)
{
    struct fleet_notes *notes = &job->work->notes;

    if (job->resizing != RESIZING_UP || !cohort->enforcing) {
        notes->refused_at = TIME_UNSET;
        return false;
    }
    return (job->recall && job->recall->record.cause == CAUSE_GROWTH) ||
           (notes->refused_at && REACHED(cohort, notes->refused_at + GROWTH_SCALING_MS));
}

void growth_observe(const struct cohort *cohort, struct job *job)
{
    const struct fleet_work *standing = job->work->standing;

    if (!job->workload || !job->workload->first_slice)
        return;
    if (job->grows) {
        job->placed_at = job->workload->admitted ? job->grows->placed_at : TIME_UNSET;
        job->started_at = job->grows->grown_at;
        return;
    }
    job->outgrown = has_outgrown(cohort, job);
    if (!standing || !standing->start || standing->start->record.actual_start ||
        !standing->slice->admitted || !job_runs(job, job->work->admission.attempt))
        return;

    /* Until the new pods are placed too, it is a claim on nodes. */
    struct gang gang = progress_gang(cohort, job);
    job->resizing = RESIZING;
    job->unplaced_since = TIME_UNSET;
    job->grown_at = progress_started_at(&gang, cohort->arena);
    job->placed_at = progress_placed_at(&gang) ?: job->grown_at;
}

bool growth_is_on_record(const struct cohort *cohort, const struct job *job)
{
    if (!job->workload || !job->workload->first_slice || job->grows)
        return true;
    return job->start && text_equal(job->start->slice.uid, job->workload->object.uid) &&
           !growth_raised_quota(cohort, job).count;
}

receipt_amounts growth_raised_quota(const struct cohort *cohort, const struct job *job)
{
    amounts most = {0};
    bool raised = false;

    if (job->state != JOB_ADMITTED || !job->workload->first_slice || job->grows ||
        !job_decided(job))
        return (receipt_amounts){0};
    LIST_EACH(amount, &job->start->quota.usage)
        amounts_add(cohort->arena, &most,
                    flavor_resource_find(cohort, amount->flavor, amount->resource),
                    amount->quantity);
    LIST_EACH(amount, &job->usage) {
        quantity_milli more = amount->quantity - amounts_of(&most, amount->fr);

        if (more > 0)
            amounts_add(cohort->arena, &most, amount->fr, more);
        raised |= more > 0;
    }
    return raised ? amounts_named(cohort, &most) : (receipt_amounts){0};
}

bool growth_may_use(const struct job *job, const char *set_name, const char *flavor)
{
    const struct fleet_pod_set *set = job->grows ? set_named(job->grows->workload, set_name) : NULL;

    if (!set || !set->usage.count)
        return true;
    LIST_EACH(amount, &set->usage)
        if (text_equal(amount->flavor, flavor))
            return true;
    return false;
}

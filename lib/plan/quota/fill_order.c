/* At one rank and priority, a claim that already has a promise goes first, then a loan, then other
 * waiting work by age. In a tenant that displaces, work for which room is free or being made goes
 * before the rest of that. Under StrictFIFO waiting work goes by age alone, and before the loans.
 * Priority does not count between siblings that share a Cohort's quota. */
#include "plan/quota/fill_order.h"

#include "plan/snapshot/quota_tree.h"

/* Work admitted under no terms cannot yield, whatever its class, unless the policy says so. */
bool job_fills_late(const struct cohort *cohort, const struct job *job)
{
    return job->class_yields && !job->class_bursts &&
           (job->state != JOB_ADMITTED || job->under_terms || job->ungated ||
            cohort->policy->recalls_preexisting);
}

/* If firm work's hold failed, whoever was made firm in its place would be firm beyond the quota. */
bool job_lingers(const struct cohort *cohort, const struct job *job)
{
    if (job->firm && job->presence == LEAVING)
        return job->state != JOB_ADMITTED &&
               (job_hold_may_fail(job) ||
                !REACHED(cohort, job->leaves_at - cohort->shortest_horizon));
    return job->state == JOB_OUT && (!job->class_yields || job->firm) &&
           (job->presence == STAYING ||
            (job->presence == LEAVING && job->leaves_at - cohort->now > cohort->shortest_horizon));
}

static bool is_strict(const struct job *job)
{
    return job->tenant->queue && job->tenant->queue->strict_fifo;
}

/* Otherwise older work that comes to fit would take the quota that was promised. Under StrictFIFO
 * it must, since Kueue would admit nothing behind it. */
bool job_keeps_its_place(const struct job *job)
{
    return job->start && job->start->promised_start && !job->start->actual_start &&
           !job->start->lapse && job->tenant->queue && !is_strict(job);
}

/* Only Kueue knows the order of a queue that goes by its LocalQueues' usage, and it shows that by
 * what it brings to the gate. */
static int64_t urgency(const struct job *job)
{
    bool chosen =
        job->state == JOB_AT_GATE && job->tenant->queue && job->tenant->queue->orders_by_usage;

    return chosen ? INT64_MAX : job->priority;
}

enum rank { RANK_FIRM, RANK_CLAIMS, RANK_YIELDING, RANK_WAITS_TO_YIELD };

/* Among work of one rank and priority. A loan that has come to fit is not recalled for work that is
 * no more urgent. */
enum standing { PROMISED, CONTESTED, RUNS, WAITS, RUNS_BEHIND_HEAD };

/* What decides a job's place, kept apart from it so that sorting reads little memory. */
struct sort_key {
    enum rank rank;
    enum standing standing, own_standing; /* among all tenants, and within its own */
    int64_t urgency;
    bool gives_way; /* to its tenant's other work of that urgency */
    instant_ms time;
    uint64_t uid_prefix;
    size_t tenant, place;
    const struct job *job;
};

/* A claim that displaces has no promise yet, and older work must not take the room that it made. */
static bool gives_way(const struct job *job)
{
    return job->tenant->displaces && !is_strict(job) && !job->work->notes.had_room;
}

static struct sort_key key_of(const struct cohort *cohort, const struct job *job)
{
    bool runs = job->state == JOB_ADMITTED || (job->state == JOB_OUT && job_lingers(cohort, job));
    bool may_be_promoted = job_awaits_promotion(job);
    struct sort_key key = {
        .rank = job_fills_late(cohort, job) ? (runs ? RANK_YIELDING : RANK_WAITS_TO_YIELD)
                : runs && !may_be_promoted  ? RANK_FIRM
                                            : RANK_CLAIMS,
        .standing = may_be_promoted && is_strict(job) ? RUNS_BEHIND_HEAD
                    : runs                            ? RUNS
                    : job_keeps_its_place(job)            ? PROMISED
                                                      : WAITS,
        .time = runs ? job->since
                     : (job->workload ? job->workload->requeued_at : TIME_UNSET) ?: job->queued_at,
        .uid_prefix = job->uid_prefix,
        .tenant = job->tenant->quota.index,
        .job = job};

    key.urgency = key.rank == RANK_FIRM || !(runs || job_waits(job)) ? 0 : urgency(job);
    key.gives_way = key.standing == WAITS && gives_way(job);
    return key;
}

static int compare_ages(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;

    ORDER_BY(a->rank, b->rank);
    ORDER_BY(a->standing, b->standing);
    ORDER_BY(a->own_standing, b->own_standing);
    ORDER_BY(a->time, b->time);
    if (a->own_standing != RUNS && a->own_standing != RUNS_BEHIND_HEAD)
        ORDER_BY(a->job->queued_at, b->job->queued_at);
    ORDER_BY(a->uid_prefix, b->uid_prefix);
    return strcmp(a->job->key, b->job->key);
}

static int compare_within_tenants(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;

    ORDER_BY(a->tenant, b->tenant);
    ORDER_BY(a->rank, b->rank);
    ORDER_BY(b->urgency, a->urgency);
    ORDER_BY(a->gives_way, b->gives_way);
    ORDER_BY(a->place, b->place);
    return 0;
}

/* Tenants share a Cohort's quota and the pool. So promised work, and the more urgent work that may
 * overtake it, go behind others' promised work and before all the rest. */
static void find_contests(const struct cohort *cohort, struct sort_key *keys, size_t count)
{
    struct {
        const struct sort_key *weakest, *rival; /* of the promised work, and of the rest */
    } *tenants = arena_alloc(cohort->arena, cohort->quota_nodes.count, sizeof(*tenants));

    for (const struct sort_key *key = keys; key < keys + count; key++) {
        const struct sort_key **weakest = &tenants[key->tenant].weakest,
                              **rival = &tenants[key->tenant].rival;

        if (key->rank != RANK_CLAIMS)
            continue;
        if (key->standing == PROMISED && (!*weakest || key->urgency < (*weakest)->urgency))
            *weakest = key;
        if (key->standing != PROMISED && (!*rival || key->urgency > (*rival)->urgency))
            *rival = key;
    }
    for (struct sort_key *key = keys; key < keys + count; key++) {
        const struct sort_key *weakest = tenants[key->tenant].weakest,
                              *rival = tenants[key->tenant].rival;

        key->own_standing = key->standing;
        if (key->rank == RANK_CLAIMS && weakest && rival &&
            (key->standing == PROMISED ? key->urgency < rival->urgency
                                       : key->urgency > weakest->urgency))
            key->standing = CONTESTED;
    }
}

job_list fill_order_sort(const struct cohort *cohort, const job_list *jobs)
{
    if (!cohort->policy)
        return *jobs;

    LIST(struct sort_key) keys = {ARENA_NEW(cohort->arena, struct sort_key, jobs->count), 0};
    job_list sorted = *jobs;
    bool has_priorities = false;

    LIST_EACH(job, jobs)
        keys.items[keys.count++] = key_of(cohort, *job);
    find_contests(cohort, keys.items, keys.count);
    LIST_SORT(&keys, compare_ages);
    ARENA_UNSHARE(cohort->arena, &sorted);
    for (size_t i = 0; i < keys.count; i++) {
        keys.items[i].place = i;
        sorted.items[i] = keys.items[i].job;
        has_priorities |= keys.items[i].urgency != 0 || keys.items[i].gives_way;
    }
    if (!has_priorities)
        return sorted;

    /* Each tenant keeps the places that age gave it, and gives them to its most urgent work. */
    size_t *next = ARENA_NEW(cohort->arena, size_t, cohort->quota_nodes.count);
    LIST_SORT(&keys, compare_within_tenants);
    for (size_t i = keys.count; i-- > 0;)
        next[keys.items[i].tenant] = i;
    LIST_EACH(job, &sorted)
        *job = keys.items[next[(*job)->tenant->quota.index]++].job;
    return sorted;
}

/* Whether it took quota after `time`, or is about to. */
static bool is_newcomer(const struct job *job, instant_ms time)
{
    const struct receipt_run *run = job_last_run(job);

    if (job->state != JOB_ADMITTED || job_awaits_promotion(job))
        return job->fit->owned;
    return GREATER(job->since, run ? run->promoted_at : TIME_UNSET) >= time_whole_second(time);
}

bool job_is_overtaken(const struct cohort *cohort, const struct job *job)
{
    enum reason reason = job->fit->no_claim.reason;

    if (reason == REASON_BEHIND_HEAD)
        return tenant_fill(cohort, job->tenant)->blocked_head->priority > job->priority;
    if (!job_waits(job) || (reason != REASON_DOES_NOT_FIT && !job->fit->displaces))
        return false;
    LIST_EACH(each, &cohort->ownership->jobs) {
        const struct job *other = *each;

        if (other->tenant == job->tenant && other != job && !job_fills_late(cohort, other) &&
            (other->priority > job->priority || job->tenant->queue->orders_by_usage) &&
            is_newcomer(other, job->start->claimed_at) &&
            amounts_overlap(job_amounts(other), job_demand(job)))
            return true;
    }
    return false;
}

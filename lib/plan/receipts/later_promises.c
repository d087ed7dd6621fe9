#include "plan/receipts/later_promises.h"

#include "plan/snapshot/later_pods.h"
#include "plan/snapshot/quota_tree.h"
#include "receipt/billing.h"

/* Misses are never dropped, since invoices are made from them. */
#define MOST_PROMISES 200
#define MOST_WITHOUT_A_MISS 50

/* The scheduler has refused a new pod within this long. One that becomes a claim later was kept
 * back by something of its tenant's, such as a volume, or its predecessor's grace. */
#define FIRST_TRY_MS (10 * SECOND_MS)

/* How far the pods of one promise have got. */
struct progress {
    const struct fleet_pod *waiting; /* one that has not started, or NULL */
    instant_ms started_at;           /* the last of them, once all have */
};

static bool still_waits(const struct job *job, const struct fleet_pod *pod)
{
    return job->state == JOB_ADMITTED && pod_is_live(pod) && !pod->object.deleted_by &&
           !pod->tenure.from;
}

/* Counts and prices those of its pods that have not started in time, or not yet. */
static void measure(const struct start *start, struct receipt_later_promise *promise)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    amounts total = {0};
    int64_t all = 0;

    LIST_EACH(set, &job->workload->pod_sets) {
        int64_t pods = 0;

        LIST_EACH(pod, &job->pods)
            pods += (*pod)->object.created_at == promise->created_at &&
                    pod_is_of_set(job, *pod, set) &&
                    (still_waits(job, *pod) || (*pod)->tenure.from > promise->promised_start);
        all += pods = LESSER(pods, set->count);
        LIST_EACH(amount, &set->usage)
            if (pods)
                amounts_add(cohort->arena, &total,
                            flavor_resource_find(cohort, amount->flavor, amount->resource),
                            amount->quantity * pods / set->count);
    }
    if (!all || (promise->verdict == VERDICT_OPEN && all <= promise->pods))
        return;

    const struct policy_class *terms = start->draft.subject.terms;
    promise->pods = all;
    promise->usage = amounts_named(cohort, &total);
    promise->per_hour = billing_per_hour(terms, &promise->usage, cohort->arena);
    promise->currency = promise->per_hour ? terms->currency : NULL;
}

static struct progress progress_of(const struct start *start,
                                   const struct receipt_later_promise *promise)
{
    pod_list pods = job_pod_history(start->cohort, start->job);
    struct progress progress = {0};
    bool all_started = true;

    LIST_EACH(pod, &pods) {
        if ((*pod)->object.created_at != promise->created_at)
            continue;
        progress.started_at = GREATER(progress.started_at, (*pod)->tenure.from);
        all_started &= (*pod)->tenure.from != TIME_UNSET;
        if (still_waits(start->job, *pod) && (!progress.waiting || !(*pod)->node))
            progress.waiting = *pod;
    }
    progress.started_at = all_started ? progress.started_at : TIME_UNSET;
    return progress;
}

static struct why why_late(const struct start *start, const struct fleet_pod *pod)
{
    if (!pod)
        return why_blaming(REASON_PLACING, OWNER_PLACEMENT, "it was not placed in time");
    if (pod->obstacle)
        return why_blaming(REASON_OBSTRUCTED, OWNER_TENANT,
                           SAY(start->cohort,
                               "pod %s waited for a volume, a gate or a scheduler of "
                               "its own",
                               pod->object.name));
    if (pod->node)
        return why_blaming(REASON_LAUNCHING, OWNER_NODE, "its containers did not start in time");
    return start->job->unplaced_since
               ? start->wait
               : why_blaming(REASON_PLACING, OWNER_TENANT,
                             "it waited for another pod of its own job to leave");
}

static struct receipt_failure find_failure(const struct start *start,
                                           const struct receipt_later_promise *promise,
                                           const struct fleet_pod *pod)
{
    const struct receipt_outage *outage = &start->cohort->fleet->outage;
    struct why why = why_late(start, pod);

    if (why.owner != OWNER_TENANT &&
        LESSER(outage->to, promise->promised_start) - GREATER(outage->from, promise->claimed_at) >
            REACTION_MS)
        return (struct receipt_failure){.reason = "reclaimd was down while it waited",
                                        .owner = OWNER_CONTROLLER};
    return (struct receipt_failure){
        .reason = why.message, .owner = why.owner, .node = why.node, .cause = why.cause};
}

static void miss(struct start *start, struct receipt_later_promise *promise,
                 const struct fleet_pod *pod)
{
    promise->verdict = VERDICT_MISSED;
    promise->failure = find_failure(start, promise, pod);
    start->draft.later_pods.missed++;
    if (start->job->workload)
        measure(start, promise);
    ARENA_ADD(start->cohort->arena, &start->events,
              {"PromiseMissed",
               SAY(start->cohort, "a later pod was promised a start by %s: %s",
                   time_format(promise->promised_start).text, promise->failure.reason),
               PLAN_WARNING});
}

/* A start that is seen late can still turn a miss into a kept promise. */
static void judge(struct start *start, struct receipt_later_promise *promise)
{
    const struct cohort *cohort = start->cohort;
    struct progress progress = progress_of(start, promise);
    const struct fleet_pod *pod = progress.waiting;

    promise->actual_start = progress.started_at;
    if (promise->actual_start && promise->actual_start <= promise->promised_start) {
        start->draft.later_pods.missed -= promise->verdict == VERDICT_MISSED;
        start->draft.later_pods.kept++;
        promise->verdict = VERDICT_KEPT;
        promise->failure = (struct receipt_failure){0};
    } else if (promise->verdict == VERDICT_OPEN) {
        if (promise->actual_start || (pod && REACHED(cohort, promise->promised_start + 1)))
            miss(start, promise, pod);
        else if (pod)
            measure(start, promise);
        else
            promise->verdict = VERDICT_WITHDRAWN;
    }
    if (promise->verdict != VERDICT_MISSED || (pod && why_late(start, pod).owner != OWNER_TENANT))
        return;
    billing_end_later_wait(start->draft.subject.terms, promise,
                           promise->actual_start
                               ?: start->job->state == JOB_ADMITTED
                                  ? cohort->now
                                  : job_last_seen(cohort, start->job),
                           cohort->arena);
}

static instant_ms claim_time(const struct cohort *cohort, const struct fleet_pod *pod)
{
    const struct receipt_outage *outage = &cohort->fleet->outage;
    instant_ms created_at = pod->object.created_at;
    bool was_unwatched =
        outage->from <= created_at + FIRST_TRY_MS && cohort->now <= outage->to + FIRST_TRY_MS;

    return was_unwatched || cohort->now <= created_at + FIRST_TRY_MS ? created_at : cohort->now;
}

static void promise_to(struct start *start, const struct fleet_pod *pod)
{
    __typeof__(start->draft.later_pods.promises) *promises = &start->draft.later_pods.promises;
    instant_ms claimed_at = claim_time(start->cohort, pod);

    LIST_EACH(known, promises)
        if (known->created_at == pod->object.created_at)
            return;
    if (promises->count < MOST_PROMISES)
        ARENA_ADD(start->cohort->arena, promises,
                  {pod->object.created_at, claimed_at,
                   claimed_at + start->draft.subject.terms->promise.start_within,
                   .verdict = VERDICT_OPEN});
}

static bool is_promised(const struct start *start)
{
    const struct job *job = start->job;
    const struct policy_class *terms = start->draft.subject.terms;

    return job->unplaced_since && job->fit->owned && !job->terms->yields && !job->recall && terms &&
           terms->promises && start->draft.quota.decision != DECISION_PREEXISTING;
}

static void drop_old(struct start_receipt *draft)
{
    struct receipt_later_promise *items = draft->later_pods.promises.items;
    size_t *count = &draft->later_pods.promises.count, newer = 0;

    for (size_t i = *count; i-- > 0;)
        if (!receipt_later_promise_is_open(&items[i]) && items[i].verdict != VERDICT_MISSED &&
            ++newer > MOST_WITHOUT_A_MISS)
            memmove(&items[i], &items[i + 1], (--*count - i) * sizeof(*items));
}

void later_promises_record(struct start *start)
{
    struct start_receipt *draft = &start->draft;

    if (!is_promised(start) && !receipt_awaits_later_pods(draft))
        return;
    ARENA_UNSHARE(start->cohort->arena, &draft->later_pods.promises);
    if (is_promised(start)) {
        pod_list pods = later_pods_list(start->cohort, start->job);

        LIST_EACH(pod, &pods)
            promise_to(start, *pod);
    }
    LIST_EACH(promise, &draft->later_pods.promises)
        if (receipt_later_promise_is_open(promise))
            judge(start, promise);
    drop_old(draft);
}

#include "plan/snapshot/metering.h"

#include "base/hash.h"
#include "fleet/health.h"
#include "plan/snapshot/quota_tree.h"
#include "receipt/billing.h"
#include "receipt/meter.h"

/* A pod that ended this shortly before a write may have been written as running. */
#define LATE_NEWS_MS (10 * SECOND_MS)

struct level {
    quantity_milli quantity;
    money_micro per_hour;
};

/* What is known of the pods; and what the receipt says, where pods may have vanished unseen. */
enum witness { BY_PODS, BY_RECEIPT, WITNESSES };

struct change {
    instant_ms time;
    enum witness witness;
    struct level by;
};

struct tally {
    const struct cohort *cohort;
    const struct policy_class *terms; /* NULL if the run has no price */
    struct billing_rate rate;
    const receipt_amounts *quota;
    instant_ms from, until;
    LIST(struct change) changes;
};

static void add_span(struct tally *tally, enum witness witness, instant_ms from, instant_ms until,
                     struct level level)
{
    from = GREATER(from, tally->from);
    until = LESSER(until, tally->until);
    if (from >= until)
        return;
    ARENA_ADD(tally->cohort->arena, &tally->changes, {from, witness, level});
    if (until < TIME_NEVER)
        ARENA_ADD(tally->cohort->arena, &tally->changes,
                  {until, witness, {-level.quantity, -level.per_hour}});
}

static void add_amount(const struct tally *tally, struct level *level, struct receipt_amount amount)
{
    size_t fr = flavor_resource_find(tally->cohort, amount.flavor, amount.resource);

    if (fr != NO_FLAVOR_RESOURCE && tally->cohort->flavor_resources.items[fr].decides_ownership)
        level->quantity += amount.quantity;
    if (tally->terms)
        level->per_hour += billing_discounted(
            billing_price(tally->terms, &(receipt_amounts){&amount, 1}, tally->rate.borrowed),
            tally->rate);
}

/* Pod sets can have one resource in different flavors, and the node tells which. */
static const struct receipt_amount *quota_for(const struct tally *tally, const char *resource,
                                              const struct fleet_node *node)
{
    const struct receipt_amount *first = NULL;

    LIST_EACH(amount, tally->quota) {
        if (!text_equal(amount->resource, resource))
            continue;
        const struct fleet_flavor *flavor =
            fleet_find(tally->cohort->fleet, FLEET_FLAVOR, NULL, amount->flavor);
        if (node && flavor && fleet_labels_include(&node->labels, &flavor->node_labels))
            return amount;
        first = first ?: amount;
    }
    return first;
}

static struct level level_of(const struct tally *tally, const struct fleet_pod *pod)
{
    const struct fleet_host *host = pod->host ?: fleet_host(tally->cohort->fleet, pod->node);
    const struct fleet_node *node = host ? host->node : NULL;
    struct level level = {0};

    LIST_EACH(request, &pod->tenure.requests) {
        const struct receipt_amount *quota = quota_for(tally, request->resource, node);

        if (quota)
            add_amount(tally, &level,
                       (struct receipt_amount){quota->flavor, quota->resource,
                                               LESSER(request->quantity, quota->quantity),
                                               node ? fleet_node_replicas(node, quota->resource)
                                                    : quota->replicas});
    }
    return level;
}

static bool is_requested(const struct job *job, const pod_list *pods, const char *resource)
{
    LIST_EACH(pod, pods)
        if (fleet_requested(&(*pod)->tenure.requests, resource))
            return true;
    if (job->workload)
        LIST_EACH(set, &job->workload->pod_sets)
            if (fleet_requested(&set->requests, resource))
                return true;
    return false;
}

/* Kueue can charge quota under a name that no pod asks for, as after a transformation. */
static struct level level_of_the_rest(const struct tally *tally, const struct job *job,
                                      const pod_list *pods)
{
    struct level level = {0};

    LIST_EACH(amount, tally->quota)
        if (!is_requested(job, pods, amount->resource))
            add_amount(tally, &level, *amount);
    return level;
}

/* A node that does not answer reports nothing, and nothing is charged for it. */
static instant_ms held_until(const struct fleet_pod *pod)
{
    instant_ms lost_at = pod->host ? pod->host->unready_since : TIME_UNSET;

    return LESSER(pod->tenure.until ?: TIME_NEVER, lost_at ?: TIME_NEVER);
}

static struct level level_read(const struct receipt_reading *reading)
{
    return (struct level){reading->quantity, reading->per_hour ? money_read(reading->per_hour) : 0};
}

static void add_pods(struct tally *tally, const pod_list *pods)
{
    LIST_EACH(pod, pods)
        if ((*pod)->tenure.from && held_until(*pod) > tally->from)
            add_span(tally, BY_PODS, (*pod)->tenure.from, held_until(*pod), level_of(tally, *pod));
}

/* What `last` says was held at `time`, and no pod that is still known accounts for. */
static struct level unexplained(const struct tally *tally, const pod_list *pods,
                                const struct receipt_reading *last, instant_ms time)
{
    struct level left = level_read(last);

    LIST_EACH(pod, pods) {
        if (!(*pod)->tenure.from || (*pod)->tenure.from > time ||
            held_until(*pod) <= GREATER(last->time, time - LATE_NEWS_MS))
            continue;
        struct level level = level_of(tally, *pod);
        left = (struct level){GREATER(left.quantity - level.quantity, 0),
                              GREATER(left.per_hour - level.per_hour, 0)};
    }
    return left;
}

/* Pods that vanished before this reclaimd watched are known only from the readings, which the last
 * one would have rewritten had they been wrong for long. They ran until the work was last seen. */
static void add_hearsay(struct tally *tally, const struct job *job, const struct receipt_run *run,
                        const pod_list *pods)
{
    const struct receipt_reading *last = LIST_LAST(&run->readings);
    const struct receipt_outage *outage = &tally->cohort->fleet->outage;
    instant_ms watched_since = time_whole_second(job->work->notes.watched_since);
    instant_ms vouched_until =
        LESSER(time_whole_second(GREATER(run->metered_at, outage->from - METERING_WAITS_MS)),
               watched_since);

    if (!last || watched_since <= tally->from)
        return;
    LIST_EACH(reading, &run->readings)
        add_span(tally, BY_RECEIPT, reading->time,
                 LESSER(reading < last ? reading[1].time : TIME_NEVER, vouched_until),
                 level_read(reading));

    instant_ms last_seen = GREATER(
        outage->from, job_runs(job, run->attempt) ? TIME_UNSET : job_last_seen(tally->cohort, job));
    add_span(tally, BY_PODS, vouched_until, LESSER(time_whole_second(last_seen), watched_since),
             unexplained(tally, pods, last, vouched_until));
}

static int compare_changes(const void *a, const void *b)
{
    ORDER_BY(((const struct change *)a)->time, ((const struct change *)b)->time);
    return 0;
}

/* No run pays for more than its quota, as it would while a pod and its replacement overlap. */
static void sweep(struct tally *tally, const struct receipt_run *run, struct level rest,
                  receipt_readings *readings)
{
    struct level held[WITNESSES] = {0};
    struct level most = {meter_units(run), billing_run_price(run, tally->rate)};

    ARENA_ADD(tally->cohort->arena, &tally->changes, {.time = tally->from});
    LIST_SORT(&tally->changes, compare_changes);
    LIST_EACH(change, &tally->changes) {
        held[change->witness].quantity += change->by.quantity;
        held[change->witness].per_hour += change->by.per_hour;
        if (change != LIST_LAST(&tally->changes) && change[1].time == change->time)
            continue;

        struct level level = held[BY_PODS];
        if (level.quantity || level.per_hour)
            level = (struct level){level.quantity + rest.quantity, level.per_hour + rest.per_hour};
        level.quantity = LESSER(GREATER(level.quantity, held[BY_RECEIPT].quantity), most.quantity);
        level.per_hour = LESSER(GREATER(level.per_hour, held[BY_RECEIPT].per_hour), most.per_hour);
        meter_append(readings, change->time, level.quantity,
                     run->per_hour ? level.per_hour : MONEY_UNKNOWN, tally->cohort->arena);
    }
}

static void read_span(struct tally tally, const struct job *job, const struct receipt_run *run,
                      receipt_readings *readings)
{
    pod_list pods = job_pod_history(tally.cohort, job);

    add_pods(&tally, &pods);
    add_hearsay(&tally, job, run, &pods);
    sweep(&tally, run, run->started_at ? level_of_the_rest(&tally, job, &pods) : (struct level){0},
          readings);
}

/* One span for each rate that the run has had. */
static void read_spans(struct tally span, const struct job *job, const struct receipt_run *run,
                       receipt_readings *readings)
{
    for (instant_ms until = span.until;; span.from = span.until) {
        span.rate = billing_rate_at(run, span.from);
        span.until = LESSER(span.rate.until, until);
        read_span(span, job, run, readings);
        if (span.until == until)
            return;
        if (readings->count && LIST_LAST(readings)->time == span.until)
            readings->count--;
    }
}

receipt_readings metering_read(const struct cohort *cohort, const struct job *job,
                               const struct start_receipt *receipt, const struct receipt_run *run,
                               instant_ms until)
{
    const struct fleet_notes *notes = &job->work->notes;
    instant_ms settled =
        GREATER(run->metered_at, notes->metered ? notes->news_at ?: cohort->now : TIME_UNSET);
    struct tally tally = {
        .cohort = cohort,
        .terms = run->per_hour ? receipt->subject.terms : NULL,
        .quota = receipt->quota.decision && receipt->quota.attempt == run->attempt
                     ? &receipt->quota.usage
                     : &run->usage,
        .from = LESSER(GREATER(time_whole_second(settled - METERING_REVISES_MS), run->billed_from),
                       until),
        .until = until,
    };
    receipt_readings readings = {0};

    if (!run->billed_from)
        return readings;
    LIST_EACH(reading, &run->readings)
        if (reading->time < tally.from)
            ARENA_ADD(cohort->arena, &readings, *reading);
    read_spans(tally, job, run, &readings);
    return readings;
}

const struct receipt_run *metering_run(const struct cohort *cohort, const struct job *job,
                                       int64_t attempt)
{
    const struct receipt_run *stored = job_run(job, attempt);

    if (!stored || !stored->metered_at || stored->released_at)
        return stored;

    struct receipt_run *run = ARENA_NEW(cohort->arena, struct receipt_run, 1);
    *run = *stored;
    run->readings = metering_read(cohort, job, job->start, stored, TIME_NEVER);
    return run;
}

uint64_t metering_stamp(const struct job *job)
{
    const struct fleet_group *groups[] = {job->work->named, job->work->owned};
    const struct receipt_run *run = job_last_run(job);
    const struct receipt_reading *last = run ? LIST_LAST(&run->readings) : NULL;

    /* A slow write can store readings that the pods have since outdated. */
    uint64_t sum =
        last ? hash_number(hash_number(HASH_START, (uint64_t)last->time), (uint64_t)last->quantity)
             : 0;
    LIST_EACH(pod, &job->pods)
        if ((*pod)->tenure.from)
            sum += hash_number(hash_number(HASH_START, (uint64_t)(*pod)->tenure.from),
                               (uint64_t)held_until(*pod));
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i] && groups[i]->departed.count)
            sum += hash_number(groups[i]->departed.count,
                               (uint64_t)(*LIST_LAST(&groups[i]->departed))->vanished_at);
    return sum | 1;
}

bool metering_goes_on(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (pod_is_live(*pod) && !pod_is_cut_off(*pod) &&
            ((*pod)->node || !(*pod)->object.deleted_by))
            return true;
    return false;
}

#include "plan/recall/external.h"

#include "plan/recall/accounts.h"
#include "plan/snapshot/metering.h"
#include "receipt/billing.h"

/* A tenant can evict its own pods without end, and each receipt stays open as long as the job. */
#define MOST_FOR_PODS 50

/* How far the watch on nodes may be behind that on pods. */
#define NODE_NEWS_MS (5 * SECOND_MS)

/* kubectl drain has asked for its evictions within this long of its cordon. */
#define DRAINING_MS (30 * SECOND_MS)

static const struct eviction {
    const char *reason, *words;
    bool providers;
} evictions[] = {
    {"Preempted", "Kueue preempted it", false},
    {"ClusterQueueStopped", "Kueue evicted it as its ClusterQueue was stopped", true},
    {"NodeFailures", "Kueue evicted it as its nodes had failed", true},
    {"LocalQueueStopped", "Kueue evicted it as its LocalQueue was stopped", false},
    {"PodsReadyTimeout", "Kueue evicted it as its pods were not ready in time", false},
    {"AdmissionCheck", "Kueue evicted it for another admission check", false},
    {"EvictionByEvictionAPI", "a pod of it was evicted through the API, as by kubectl drain",
     false},
    {"PreemptionByScheduler", "the scheduler preempted a pod of it", false},
    {"DeletionByTaintManager", "a pod of it was evicted for a taint on its node", false},
    {"DeletionByPodGC", "a pod of it was deleted as its node was lost", false},
    {"TerminationByKubelet", "its node ended a pod of it", false},
};

static struct eviction eviction_named(const char *reason, const char *otherwise)
{
    for (size_t i = 0; i < COUNT_OF(evictions); i++)
        if (text_equal(evictions[i].reason, reason))
            return evictions[i];
    return (struct eviction){reason, otherwise, false};
}

static const char *name(struct recall *recall, struct eviction eviction, enum receipt_extent extent)
{
    recall->draft.cause = CAUSE_EXTERNAL;
    recall->draft.extent = extent;
    recall->draft.evicted_by = eviction.reason;
    return SAY(recall->cohort, "%s, without waiting for any notice", eviction.words);
}

/* Work that is deactivated was held, or stopped as a deleted job is; and a maximum execution time
 * is the job's own term. */
bool external_ended_run(const struct job *job, int64_t attempt)
{
    const struct fleet_workload *workload = job->workload;
    const struct receipt_run *run = job_last_run(job);

    if (!workload || !workload->evicted_for || workload->attempt != attempt + 1 || !run ||
        run->attempt != attempt || run->end == END_RECALLED)
        return false;
    return !text_ends_with(workload->evicted_for, "MaximumExecutionTimeExceeded") &&
           !text_equal(workload->evicted_for, "Deactivated");
}

bool external_run_is_unrecorded(const struct job *job, int64_t attempt)
{
    LIST_EACH(recall, &job->work->recalls)
        if ((*recall)->record.attempt == attempt && (*recall)->record.evicted_at &&
            (*recall)->record.extent != EXTENT_PODS)
            return false;
    return external_ended_run(job, attempt);
}

const char *external_name_run(struct recall *recall)
{
    const struct job *job = recall->job;
    struct eviction eviction = eviction_named(job->workload->evicted_for, "Kueue evicted it");

    recall->draft.recalled_for = job->workload->preempted
                                     ? accounts_preempted_for(recall->cohort, job)
                                 : eviction.providers ? 0
                                                      : ACCOUNT_UNKNOWN;
    return name(recall, eviction, EXTENT_WORKLOAD);
}

/* A pod whose node had stopped answering was lost then, and has cost nothing since. */
static instant_ms lost_at(const struct fleet_pod *pod)
{
    instant_ms cut_off_at = pod->host ? pod->host->unready_since : TIME_UNSET;
    instant_ms until = LESSER(pod->tenure.until ?: TIME_NEVER, cut_off_at ?: TIME_NEVER);

    return GREATER(LESSER(pod->disruption.time, until), pod->tenure.from);
}

static bool is_on_a_receipt(const struct job *job, const struct fleet_pod *pod)
{
    LIST_EACH(recall, &job->work->recalls)
        if ((*recall)->record.evicted_at && eviction_lists(&(*recall)->record, pod))
            return true;
    return false;
}

/* A job may fail, or be deleted, for the loss of its pod before reclaimd has looked. */
static bool went_on_until(const struct job *job, const struct receipt_run *run, instant_ms time)
{
    if (job->workload && !job->workload->finished)
        return job_runs(job, run->attempt);
    return run->end != END_RECALLED && run->end != END_EVICTED &&
           time <= (run->ended_at ?: TIME_NEVER);
}

static pod_list unrecorded_pods(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);
    pod_list history = job_pod_history(cohort, job), found = {0};

    LIST_EACH(each, &history) {
        const struct fleet_pod *pod = *each;

        if (run && pod->disruption.reason && pod->tenure.from &&
            pod->tenure.from >= time_whole_second(run->admitted_at - REACTION_MS) &&
            went_on_until(job, run, lost_at(pod)) && !is_on_a_receipt(job, pod))
            ARENA_ADD(cohort->arena, &found, pod);
    }
    return found;
}

/* Nothing records who evicted a pod. On a node that stays cordoned, its tenant could choose the
 * moment, such as the end of a long run. It cannot set a taint. */
static bool follows_cordon(const struct fleet_node *node, const struct fleet_disruption *disruption)
{
    return node->cordoned && (disruption->time <= node->cordoned_at + DRAINING_MS ||
                              text_equal(disruption->reason, "DeletionByTaintManager"));
}

/* Anyone who may edit a namespace can evict its pods, but cannot cordon or break their node. Work
 * that takes no heed of a cordon could seek one out. */
static enum receipt_account account_for(const struct cohort *cohort, const struct job *job,
                                        const struct fleet_pod *pod)
{
    const struct fleet_node *node = fleet_find(cohort->fleet, FLEET_NODE, NULL, pod->node);

    if (!node || !node->ready)
        return 0;
    return follows_cordon(node, &pod->disruption) && !pod->disruption.tolerates_cordon &&
                   job->workload && !job->workload->names_node
               ? 0
               : ACCOUNT_UNKNOWN;
}

static bool belongs_on(const struct cohort *cohort, const struct job *job,
                       const struct reclaim_receipt *record, const struct fleet_pod *pod)
{
    return record->extent == EXTENT_PODS && record->phase <= PHASE_EVICTED &&
           record->attempt == job_last_run(job)->attempt &&
           record->pods.count < EVICTION_MOST_PODS && pod->tenure.from <= record->evicted_at &&
           text_equal(record->evicted_by, pod->disruption.reason) &&
           record->recalled_for == account_for(cohort, job, pod);
}

/* Its pods were seen evicted before their node was seen cordoned. */
static bool is_misjudged(const struct cohort *cohort, const struct job *job,
                         const struct reclaim_receipt *record)
{
    size_t providers = 0;

    if (record->extent != EXTENT_PODS || record->recalled_for != ACCOUNT_UNKNOWN ||
        cohort->now > record->evicted_at + NODE_NEWS_MS)
        return false;

    pod_list pods = job_pod_history(cohort, job);
    LIST_EACH(pod, &pods)
        providers += eviction_lists(record, *pod) && !account_for(cohort, job, *pod);
    return providers >= record->pods.count;
}

/* A receipt that is about to be corrected may take it, so it gets none of its own meanwhile. */
static bool has_a_place(const struct cohort *cohort, const struct job *job,
                        const struct fleet_pod *pod)
{
    LIST_EACH(recall, &job->work->recalls)
        if (belongs_on(cohort, job, &(*recall)->record, pod) ||
            is_misjudged(cohort, job, &(*recall)->record))
            return true;
    return false;
}

/* The first that needs a receipt of its own, or NULL. */
static const struct fleet_pod *first_unrecorded(const struct cohort *cohort, const struct job *job)
{
    pod_list pods = unrecorded_pods(cohort, job);
    size_t receipts = 0;

    LIST_EACH(recall, &job->work->recalls)
        receipts += (*recall)->record.extent == EXTENT_PODS;
    LIST_EACH(pod, &pods)
        if (receipts < MOST_FOR_PODS && !has_a_place(cohort, job, *pod))
            return *pod;
    return NULL;
}

bool external_pods_are_unrecorded(const struct cohort *cohort, const struct job *job)
{
    return cohort->policy && job_last_run(job) && first_unrecorded(cohort, job);
}

const char *external_name_pods(struct recall *recall)
{
    const struct fleet_pod *pod = first_unrecorded(recall->cohort, recall->job);

    recall->draft.usage = (receipt_amounts){0};
    recall->draft.recalled_for = account_for(recall->cohort, recall->job, pod);
    recall->draft.evicted_at = LESSER(lost_at(pod), recall->cohort->now);
    return name(recall, eviction_named(pod->disruption.reason, "a pod of it was evicted"),
                EXTENT_PODS);
}

static struct receipt_amount *entry_like(struct arena *arena, receipt_amounts *usage,
                                         struct receipt_amount like)
{
    LIST_EACH(amount, usage)
        if (text_equal(amount->flavor, like.flavor) && text_equal(amount->resource, like.resource))
            return amount;
    like.quantity = 0;
    return ARENA_ADD(arena, usage, like);
}

/* Never more than its run has. Of a resource in several flavors, the first is taken first. */
static void add_usage(struct recall *recall, const struct receipt_run *run,
                      const struct fleet_pod *pod)
{
    struct arena *arena = recall->cohort->arena;

    ARENA_UNSHARE(arena, &recall->draft.usage);
    LIST_EACH(request, &pod->tenure.requests) {
        quantity_milli left = request->quantity;

        LIST_EACH(amount, &run->usage) {
            if (!left || !text_equal(amount->resource, request->resource))
                continue;
            struct receipt_amount *entry = entry_like(arena, &recall->draft.usage, *amount);
            quantity_milli taken = LESSER(left, GREATER(amount->quantity - entry->quantity, 0));

            entry->quantity += taken;
            left -= taken;
        }
    }
}

void external_settle_pods(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct job *job = recall->job;
    struct reclaim_receipt *draft = &recall->draft;
    const struct receipt_run *run = metering_run(cohort, job, draft->attempt);
    instant_ms began = draft->pods.count ? draft->evicted_at - draft->lost_seconds * SECOND_MS : 0;

    if (!run)
        return;

    pod_list pods = unrecorded_pods(cohort, job);
    LIST_EACH(pod, &pods)
        if (belongs_on(cohort, job, draft, *pod) && !eviction_lists(draft, *pod)) {
            eviction_list_pod(recall, *pod);
            add_usage(recall, run, *pod);
            began = GREATER(began, (*pod)->tenure.from);
        }
    billing_settle_pods(draft, run, began ?: draft->evicted_at, cohort->arena);
}

void external_review_pods(struct recall *recall)
{
    if (!is_misjudged(recall->cohort, recall->job, &recall->draft))
        return;
    recall->draft.recalled_for = 0;
    external_settle_pods(recall);
}

const struct receipt_run *external_replacement(const struct recall *recall)
{
    const struct reclaim_receipt *draft = &recall->draft;
    const struct receipt_run *run = job_run(recall->job, draft->attempt);
    instant_ms started_at = draft->resume.time ?: TIME_NEVER;

    if (draft->extent != EXTENT_PODS || !run)
        return NULL;

    pod_list pods = job_pod_history(recall->cohort, recall->job);
    LIST_EACH(pod, &pods)
        if ((*pod)->object.created_at >= draft->evicted_at && !eviction_lists(draft, *pod))
            started_at = LESSER(started_at, (*pod)->started_at ?: TIME_NEVER);
    if (started_at >= (run->ended_at ?: TIME_NEVER))
        return NULL;

    struct receipt_run *rest = arena_copy_items(recall->cohort->arena, run, 1, sizeof(*run));
    rest->started_at = started_at;
    return rest;
}

instant_ms external_lost_until(const struct recall *recall)
{
    instant_ms until = TIME_UNSET;

    LIST_EACH(each, &recall->job->work->recalls) {
        const struct reclaim_receipt *other = &(*each)->record;

        if (other->cause == CAUSE_EXTERNAL && other->attempt == recall->draft.attempt &&
            other->number != recall->draft.number)
            until = GREATER(until, other->evicted_at);
    }
    return until;
}

#include "base/compare.h"
#include "base/text.h"
#include "receipt/billing.h"
#include "slurm/promise.h"

#define MOST_PLACED_NODES 2000
#define MOST_DEVICES_A_NODE 256

receipt_amounts slurm_runs_usage(struct slurm_draft *draft)
{
    const char *resource = draft->pass->audit->policy->resources.items[0];
    receipt_amounts usage = {0};

    SLURM_EACH_PART(part, draft->lead)
        if (part->job.requests.gpus)
            ARENA_ADD(&draft->arena, &usage,
                      {part->job.gpu_type ?: SLURM_ANY_GPU, resource,
                       QUANTITY_UNIT * part->job.requests.gpus * (draft->promise.tasks ?: 1), 0});
    return usage;
}

static void judge_topology(struct slurm_draft *draft, slurm_names nodes)
{
    const struct slurm_topology *topology = draft->pass->audit->topology;
    struct slurm_promise *promise = &draft->promise;
    bool *is_used = ARENA_NEW(&draft->arena, bool, topology->leaves.count);
    const char *switches = NULL;
    int64_t count = 0;

    promise->topology.fit = "Unknown";
    LIST_EACH(node, &nodes) {
        int leaf = slurm_topology_leaf(topology, *node);

        if (leaf < 0)
            return;
        if (is_used[leaf])
            continue;
        is_used[leaf] = true;
        switches = arena_printf(&draft->arena, "%s%s%s", switches ?: "", count++ ? "," : "",
                                topology->leaves.items[leaf]);
    }
    if (!count)
        return;

    int64_t fewest = (int64_t)((nodes.count + topology->widest - 1) / topology->widest);
    promise->topology.switches = switches;
    promise->topology.fit = count <= (promise->topology.allowed ?: fewest) ? "Fits" : "Spread";
    promise->receipt.placement.domain = count == 1 ? switches : NULL;
}

/* "gpu:h100:2(IDX:0,3),nic:1(IDX:0)" has the GPUs 0 and 3. */
static receipt_texts gpu_indexes(const char *detail, struct arena *arena)
{
    const char *gpu = detail ? strstr(detail, "gpu") : NULL;
    const char *list = gpu ? strstr(gpu, "(IDX:") : NULL;

    if (!list)
        return (receipt_texts){0};
    list += strlen("(IDX:");

    slurm_names indexes =
        slurm_names_expand(arena_printf(arena, "[%.*s]", (int)strcspn(list, ")"), list), arena);
    return (receipt_texts){indexes.items, LESSER(indexes.count, (size_t)MOST_DEVICES_A_NODE)};
}

/* The shared fields tell of the first start; `allocations` has every one. */
static void place(struct slurm_draft *draft)
{
    struct arena *arena = &draft->arena;
    struct start_receipt *receipt = &draft->promise.receipt;
    slurm_names all = {0};

    SLURM_EACH_PART(part, draft->lead) {
        slurm_names nodes = slurm_names_expand(part->job.nodes, arena);
        char *details = (char *)arena_strdup(arena, part->job.devices);

        LIST_EACH(node, &nodes) {
            receipt_texts devices = gpu_indexes(strsep(&details, ";"), arena);

            ARENA_ADD(arena, &all, *node);
            if (all.count <= MOST_PLACED_NODES)
                ARENA_ADD(arena, &receipt->placement.nodes, {.name = *node, .devices = devices});
            else
                receipt->placement.omitted_nodes++;
        }
    }
    judge_topology(draft, all);
}

static void begin_run(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    const struct policy_class *terms = receipt->subject.terms;
    const struct slurm_job *job = &draft->lead->job;

    receipt->quota.usage = slurm_runs_usage(draft);
    if (!receipt->runs.count)
        place(draft);
    SLURM_APPEND(draft, &receipt->runs,
                 {.attempt = job->restarts,
                  .admitted_at = job->started_at,
                  .started_at = job->started_at,
                  .usage = receipt->quota.usage,
                  .class_name = receipt->subject.class_name,
                  .currency = terms ? terms->currency : NULL,
                  .per_hour = billing_per_hour(terms, &receipt->quota.usage, &draft->arena)});
    SLURM_EACH_PART(part, draft->lead)
        SLURM_APPEND(draft, &promise->allocations,
                     {job->restarts, part->job.id, part->job.nodes, part->job.devices});
}

void slurm_runs_end(struct slurm_draft *draft, instant_ms time, enum receipt_end end)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    const struct receipt_run *last = LIST_LAST(&receipt->runs);

    if (!last || last->ended_at)
        return;
    ARENA_UNSHARE(&draft->arena, &receipt->runs);

    struct receipt_run *run = &receipt->runs.items[receipt->runs.count - 1];
    run->ended_at = GREATER(time, run->started_at);
    run->end = end;
    billing_end_run(receipt, run, &draft->arena);
}

static enum receipt_end end_of(const char *state)
{
    if (text_equal(state, "COMPLETED"))
        return END_SUCCEEDED;
    if (text_equal(state, "CANCELLED"))
        return END_DELETED;
    return text_equal(state, "PREEMPTED") || text_equal(state, "NODE_FAIL") ? END_EVICTED
                                                                            : END_FAILED;
}

instant_ms slurm_runs_ended_at(const struct slurm_job_info *lead)
{
    instant_ms latest = TIME_UNSET;

    SLURM_EACH_PART(part, lead)
        latest = GREATER(latest, part->job.phase == SLURM_ENDED ? part->job.ended_at : TIME_NEVER);
    return latest;
}

void slurm_runs_follow(struct slurm_draft *draft)
{
    const struct slurm_job *job = &draft->lead->job;
    const struct receipt_run *last = LIST_LAST(&draft->promise.receipt.runs);
    const struct slurm_job *was =
        slurm_state_get(draft->pass->audit->state, SLURM_JOB, slurm_key_of(job->id).text);
    instant_ms ended_at = slurm_runs_ended_at(draft->lead);

    if (last && last->attempt != job->restarts)
        slurm_runs_end(draft, was ? was->ended_at : TIME_UNSET, END_EVICTED);
    /* A run that is first seen as it completes shows only some of its nodes until it has ended. */
    if (job->started_at && job->phase != SLURM_COMPLETING &&
        (!last || last->attempt != job->restarts))
        begin_run(draft);
    if (ended_at != TIME_NEVER)
        slurm_runs_end(draft, ended_at, end_of(job->end));
}

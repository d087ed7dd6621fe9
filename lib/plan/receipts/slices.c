#include "plan/receipts/slices.h"

#include "fleet/health.h"
#include "fleet/node_index.h"

static void move_slices(const struct cohort *cohort, receipt_amounts *usage, size_t whole,
                        const struct fleet_pod *pod)
{
    struct receipt_amount slices = usage->items[whole];

    slices.replicas = fleet_node_replicas(pod->host->node, slices.resource);
    slices.quantity =
        LESSER(slices.quantity, pod->ended ? pod->gpus * QUANTITY_UNIT
                                           : fleet_requested(&pod->requests, slices.resource));
    if (slices.replicas == 1 || !slices.quantity)
        return;
    usage->items[whole].quantity -= slices.quantity;
    for (size_t i = whole + 1; i < usage->count; i++)
        if (usage->items[i].replicas == slices.replicas) {
            usage->items[i].quantity += slices.quantity;
            return;
        }
    ARENA_ADD(cohort->arena, usage, slices);
}

receipt_amounts slices_set_apart(const struct cohort *cohort, const struct job *job,
                                 const receipt_amounts *usage)
{
    receipt_amounts result = {0};

    LIST_EACH(amount, usage) {
        size_t whole = result.count;

        ARENA_ADD(cohort->arena, &result, *amount);
        LIST_EACH(pod, &job->pods)
            if (amount->resource && !amount->replicas && (*pod)->host && (*pod)->host->node &&
                !(*pod)->object.deleted_by)
                move_slices(cohort, &result, whole, *pod);
        if (!result.items[whole].quantity)
            result.items[whole] = result.items[--result.count];
    }
    return result;
}

struct receipt_sharing slices_describe(const struct cohort *cohort,
                                       const struct policy_class *class,
                                       const receipt_amounts *usage)
{
    int64_t replicas = 0;
    bool mps = true;

    LIST_EACH(amount, usage) {
        if (!amount->replicas)
            continue;
        const struct fleet_node_index *nodes =
            fleet_node_index(cohort->fleet, amount->flavor, amount->resource);

        replicas = GREATER(replicas, amount->replicas);
        mps &= nodes->mps && !nodes->time_sliced;
    }
    if (replicas && mps)
        return (struct receipt_sharing){"mps", "Memory", replicas};
    return replicas || (class && class->sharing)
               ? (struct receipt_sharing){"time-sliced", "None", replicas}
               : (struct receipt_sharing){0};
}

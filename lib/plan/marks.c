/* Marks the nodes on which some cohort steers, and no others: see fleet/marks.h. */
#include "base/text.h"
#include "fleet/node_index.h"
#include "plan/output.h"

/* A node whose devices are out for a while keeps its mark. */
static void want_marks(const struct fleet *fleet, const struct plan_steered *steered, bool *wanted)
{
    const struct fleet_flavor *flavor = fleet_find(fleet, FLEET_FLAVOR, NULL, steered->flavor);

    MAP_EACH(host, fleet->hosts)
        wanted[host->index] |=
            flavor && host->node && !wanted[host->index] &&
            (host->node->marked || fleet_requested(&host->node->allocatable, steered->resource)) &&
            fleet_labels_include(&host->node->labels, &flavor->node_labels);
}

void plan_marks(struct fleet *fleet, plan_find_report *find_report, void *context,
                struct plan *plan)
{
    *plan = (struct plan){.wake_at = TIME_NEVER};

    bool *wanted = ARENA_NEW(&plan->arena, bool, fleet_number_hosts(fleet));
    MAP_EACH(scope, fleet->scopes) {
        const struct plan_report *report = find_report(context, scope->name);

        if (report)
            LIST_EACH(steered, &report->steered)
                want_marks(fleet, steered, wanted);
    }
    MAP_EACH(host, fleet->hosts) {
        const struct fleet_node *node = host->node;

        /* One with another node's value, as a copy of that node has, is removed first. */
        if (node && (wanted[host->index] ? !node->marked : node->own_mark >= 0))
            plan_write_to(plan, PLAN_MARK_NODE, PLAN_FOR_RECORD, &node->object);
    }
}

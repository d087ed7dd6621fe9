/* Whether a cohort's queues are set up so that its policy can be enforced. Once it has been, it
 * stays so: the other queues have given up Kueue's own reclaim, so nothing else would serve them.
 */
#include "fleet/marks.h"
#include "fleet/names.h"
#include "plan/snapshot/snapshot.h"

static void check_queue(struct plan_report *report, const struct fleet_queue *queue)
{
    struct arena *arena = &report->arena;
    const char *name = queue->object.name;

    if (queue->reclaims)
        ARENA_ADD(arena, &report->problems,
                  {PLAN_QUEUE_RECLAIMS, arena_strdup(arena, name),
                   arena_printf(arena,
                                "ClusterQueue %s lets Kueue preempt borrowers without notice; set "
                                "spec.preemption.reclaimWithinCohort to Never",
                                name)});
    if (fleet_queue_borrows_unasked(queue))
        ARENA_ADD(arena, &report->problems,
                  {PLAN_QUEUE_UNGATED, arena_strdup(arena, name),
                   arena_printf(arena,
                                "ClusterQueue %s can borrow without passing the gate; list the "
                                "check " FLEET_CHECK " for all flavors in "
                                "spec.admissionChecksStrategy, or set every borrowingLimit to 0",
                                name)});
}

void setup_check(struct cohort *cohort)
{
    struct plan_report *report = cohort->report;
    const struct fleet_scope *scope = cohort->scope;

    if (!cohort->policy)
        return;
    LIST_EACH(queue, &scope->queues)
        check_queue(report, *queue);
    if (!scope->queues.count)
        ARENA_ADD(&report->arena, &report->problems,
                  {PLAN_NO_QUEUES, NULL,
                   arena_printf(&report->arena,
                                "no ClusterQueue has the root cohort %s; a policy names the root "
                                "of a tree of cohorts",
                                scope->name)});

    cohort->enforcing = cohort->policy->mode == POLICY_ENFORCE &&
                        (!report->problems.count || scope->state->enforced_at);
    cohort->paused = cohort->enforcing && scope->state->paused;
    LIST_EACH(queue, &scope->queues)
        cohort->steers |= (*queue)->gated && cohort->enforcing && fleet_steers(cohort->fleet);
    report->digest = scope->state->digest;
    report->enforcing = cohort->enforcing;
    report->obstructed = cohort->policy->mode == POLICY_ENFORCE && report->problems.count;
    report->paused = arena_strdup(&report->arena, scope->state->paused);
}

/* The planner's steps, in order. Each reads the snapshot and the results of those before it. */
#include "plan/assess.h"
#include "plan/decide/aside.h"
#include "plan/decide/backlog.h"
#include "plan/decide/fences.h"
#include "plan/decide/gate.h"
#include "plan/decide/history.h"
#include "plan/decide/holds.h"
#include "plan/decide/promotions.h"
#include "plan/decide/victims.h"
#include "plan/quota/fill_order.h"
#include "plan/quota/ownership.h"
#include "plan/quota/terms.h"
#include "plan/recall/recall.h"
#include "plan/receipts/start.h"
#include "plan/report.h"
#include "plan/rules/recipes.h"
#include "plan/snapshot/requests.h"
#include "plan/snapshot/snapshot.h"

static const struct selection *selection_with(const struct cohort *cohort, const victim_list *more)
{
    struct selection *all = ARENA_NEW(cohort->arena, struct selection, 1);

    *all = *cohort->selection;
    LIST_EACH(victim, more)
        ARENA_ADD(cohort->arena, &all->victims, *victim);
    return all;
}

/* False if it stopped short, since some of the backlog that the snapshot left out matters. */
static bool decide(struct cohort *cohort)
{
    /* 2. Fill each tenant's quota with its work: what fits is owned, and the rest borrows. */
    cohort->need_attention = fill_order_sort(cohort, &cohort->need_attention);
    cohort->ownership = ownership_fill(cohort);
    if (backlog_matters(cohort))
        return false;

    cohort->shares = shares_measure(cohort);

    /* 3. Say how soon each job can be made to leave, and by when it must start. */
    terms_assign(cohort);

    /* 4. List the claims, and count all present work in the bound. */
    struct claims *claims = claims_gather(cohort);
    cohort->claims = claims;
    cohort->bound = bound_build(cohort, &claims->jobs);

    /* 5. Serve the claims, and choose the victims that this takes. */
    cohort->selection = victims_choose(cohort, claims);
    if (cohort->unread_lines && !backlog_is_calm(cohort))
        return false;

    /* 6. Give the claims the quota that is free, and say when each will have the rest. */
    claims_conclude(cohort, claims, &cohort->selection->departures);

    /* Under fairSharing, give waiting borrowers their turns, and recall loans for them. */
    cohort->turns = turns_plan(cohort);
    cohort->selection = selection_with(cohort, &cohort->turns->victims);

    /* 7. Keep the quota that comes free for them. */
    cohort->fences = fences_plan(cohort);

    /* 8. Promote the loans that can be firm, and admit or hold the work at the gate. */
    cohort->need_attention = promotions_plan(cohort);
    gate_plan(cohort);
    return true;
}

static const struct cohort *assess(struct fleet *fleet, const struct fleet_scope *scope,
                                   instant_ms now, struct plan *plan, struct plan_report *report,
                                   bool is_calm)
{
    for (;; plan_clear(plan), is_calm = false) {
        /* 1. Observe. */
        struct cohort *cohort =
            snapshot_take(fleet, scope, now, plan, report, start_is_current, is_calm);

        if (decide(cohort))
            return cohort;
    }
}

const struct cohort *plan_assess(struct fleet *fleet, const struct fleet_scope *scope,
                                 instant_ms now, struct plan *plan, struct plan_report *report)
{
    return assess(fleet, scope, now, plan, report, false);
}

void plan_cohort(struct fleet *fleet, const struct fleet_scope *scope, instant_ms now,
                 struct plan *plan, struct plan_report *report)
{
    const struct cohort *cohort;

    for (;; plan_clear(plan)) {
        cohort = assess(fleet, scope, now, plan, report, report->is_calm);

        /* 9. End the holds whose reason has ended. */
        aside_plan(cohort);
        holds_plan(cohort);
        if (!backlog_matters(cohort))
            break;
    }
    backlog_note(cohort);
    report->is_calm = backlog_is_calm(cohort);

    /* 10. Take each recall one step on, and record what it showed of its recipe. */
    recalls_plan(cohort);
    recipes_plan(cohort);
    requests_plan(cohort);
    history_plan(cohort);

    /* 11. Bring the StartReceipts and the report up to date. */
    starts_plan(cohort);
    report_fill(cohort, report);
    history_report(cohort, report);
    LIST_EACH(claim, &cohort->claims->jobs)
        if ((*claim)->workload)
            ARENA_ADD(cohort->arena, &plan->claims, (*claim)->work->workload);
    LIST_EACH(borrower, &cohort->turns->borrowers)
        if ((*borrower)->turn == TURN_RECALLS && !cohort->claims->jobs.count)
            ARENA_ADD(cohort->arena, &plan->claims, (*borrower)->job->workload);
    if (report->holds || report->victims)
        victims_wake(cohort);
}

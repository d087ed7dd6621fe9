/* A saver's discount is for work that has earned it, and for all such work. */
#include "referee.h"

#include "base/compare.h"
#include "base/text.h"

/* For the record to be written and seen, and then the receipt, though writes are slow and fail. */
#define NEWS_MS (30 * SECOND_MS)

/* When the recipe's jobs last came back from a checkpoint, and last left none. */
struct showing {
    instant_ms resumed_at, failed_at;
    duration_ms most_needed;
};

static struct showing showing_of(const struct world *world, const struct world_job *job)
{
    struct showing showing = {0};

    LIST_EACH(other, &world->ever_submitted) {
        if (!world_has_agent(*other) || !text_equal((*other)->spec.recipe, job->spec.recipe))
            continue;
        LIST_EACH(each, &(*other)->recalls) {
            const struct reclaim_receipt *recall = &(*each)->record;
            bool saved = recall->checkpoint.verdict == SAVED_VALID;

            if (recall->cause == CAUSE_EXTERNAL || !recall->evicted_at)
                continue;
            if (!saved || recall->resume.outcome == OUTCOME_RESTARTED ||
                (recall->resume.outcome == OUTCOME_RESUMED &&
                 recall->resume.step < recall->checkpoint.step))
                showing.failed_at = GREATER(showing.failed_at, recall->evicted_at);
            if (saved && recall->resume.outcome == OUTCOME_RESUMED) {
                showing.resumed_at = GREATER(showing.resumed_at, recall->resume.time);
                showing.most_needed = GREATER(showing.most_needed, recall->notice_ms);
            }
        }
    }
    return showing;
}

void referee_check_discount(struct world *world, const struct world_job *job,
                            const struct start_receipt *receipt)
{
    const struct receipt_run *run = LIST_LAST(&receipt->runs);
    struct referee *referee = world->context;
    bool offered = world_has_agent(job) && policy_discounts(job->class);

    if (!run || (!offered && !run->saver_periods.count))
        return;

    struct showing showing = showing_of(world, job);
    LIST_EACH(period, &run->saver_periods) {
        referee->tally.discounts++;
        if (!offered || !showing.resumed_at || run->ownership != OWNERSHIP_BORROWED ||
            (run->promoted_at && (period->to ?: run->ended_at ?: TIME_NEVER) > run->promoted_at + SECOND_MS))
            referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                          "has a discount that it did not earn");
    }
    if (offered && !run->saver_periods.count && run->class_name && !run->promoted_at &&
        run->ownership == OWNERSHIP_BORROWED && run->started_at && !run->ended_at &&
        showing.resumed_at && !showing.failed_at &&
        showing.most_needed <= job->class->yield.notice &&
        world->now > GREATER(showing.resumed_at, referee->up_since) + NEWS_MS)
        referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                      "lacks a discount that it earned");
}

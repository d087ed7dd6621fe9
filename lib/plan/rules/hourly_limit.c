#include "plan/rules/hourly_limit.h"

/* A drill does not, nor what a tenant recalls of its own, or it could pause its cohort. Nor does
 * what the operator asks for. */
static bool is_limited(enum receipt_cause cause)
{
    return cause != CAUSE_EXTERNAL && !cause_is_operators(cause) && cause != CAUSE_DRILL &&
           cause != CAUSE_PRIORITY && cause != CAUSE_GROWTH;
}

bool hourly_limit_counts(const struct cohort *cohort, const struct reclaim_receipt *record)
{
    return cohort->policy && cohort->policy->max_recalled_per_hour.count &&
           record->subject.mode == MODE_ENFORCE && is_limited(record->cause) &&
           record->phase != PHASE_WITHDRAWN &&
           record->planned_at >= cohort->scope->state->resumed_at &&
           (record->phase < PHASE_EVICTED || !REACHED(cohort, record->evicted_at + HOUR_MS));
}

static quantity_milli count_recorded(const struct cohort *cohort, const char *resource,
                                     bool for_shares)
{
    quantity_milli total = 0;

    LIST_EACH(job, &cohort->need_attention)
        LIST_EACH(recall, &(*job)->work->recalls) {
            const struct reclaim_receipt *record = &(*recall)->record;

            if ((record->cause == CAUSE_FAIR_SHARE) == for_shares &&
                hourly_limit_counts(cohort, record))
                LIST_EACH(amount, &record->usage)
                    total += text_equal(amount->resource, resource)
                                 ? amount->quantity / GREATER(amount->replicas, 1)
                                 : 0;
        }
    return total;
}

static quantity_milli count_new(const struct cohort *cohort, const victim_list *victims,
                                const char *resource, bool for_shares)
{
    quantity_milli total = 0;

    LIST_EACH(victim, victims)
        if (!(*victim)->job->recall && is_limited((*victim)->cause) &&
            ((*victim)->cause == CAUSE_FAIR_SHARE) == for_shares)
            LIST_EACH(amount, &(*victim)->job->usage) {
                const struct flavor_resource *fr = &cohort->flavor_resources.items[amount->fr];

                total += text_equal(fr->resource, resource)
                             ? amount->quantity / GREATER(fr->replicas, 1)
                             : 0;
            }
    return total;
}

const struct policy_amount *hourly_limit_exceeded(const struct cohort *cohort,
                                                  const victim_list *victims, bool for_shares,
                                                  quantity_milli *total)
{
    LIST_EACH(limit, &cohort->policy->max_recalled_per_hour) {
        quantity_milli more = count_new(cohort, victims, limit->resource, for_shares);

        *total = more ? more + count_recorded(cohort, limit->resource, for_shares) : 0;
        if (*total > limit->quantity)
            return limit;
    }
    return NULL;
}

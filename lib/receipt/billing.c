#include "receipt/billing.h"

#include "base/text.h"
#include "receipt/meter.h"

money_micro billing_price(const struct policy_class *terms, const receipt_amounts *usage,
                          bool borrowed)
{
    __auto_type price = borrowed ? policy_borrowed_price_micro : policy_price_micro;
    money_micro total = 0, part;

    if (!terms || !terms->prices.count)
        return MONEY_UNKNOWN;
    LIST_EACH(amount, usage)
        if (__builtin_mul_overflow(amount->quantity, price(terms, amount->resource, amount->flavor),
                                   &part) ||
            __builtin_add_overflow(
                total, part / (terms->sharing ? 1 : GREATER(amount->replicas, 1)), &total))
            return MONEY_UNKNOWN;
    return LESSER(total / QUANTITY_UNIT, MONEY_UNKNOWN);
}

const char *billing_per_hour(const struct policy_class *terms, const receipt_amounts *usage,
                             struct arena *arena)
{
    return money_spell(billing_price(terms, usage, false), arena);
}

struct billing_rate billing_rate_at(const struct receipt_run *run, instant_ms time)
{
    bool is_promoted_later = time < run->promoted_at;
    struct billing_rate rate = {.borrowed =
                                    is_promoted_later ||
                                    (!run->promoted_at && run->ownership == OWNERSHIP_BORROWED),
                                .until = is_promoted_later ? run->promoted_at : TIME_NEVER};

    LIST_EACH(period, &run->saver_periods) {
        instant_ms to = period->to ?: TIME_NEVER;

        if (rate.borrowed && period->from <= time && time < to)
            rate.discount_percent = LESSER(GREATER(run->saver_discount_percent, 0), 100);
        if (rate.borrowed && time < to)
            rate.until = LESSER(rate.until, time < period->from ? period->from : to);
    }
    return rate;
}

money_micro billing_discounted(money_micro price, struct billing_rate rate)
{
    return price < MONEY_UNKNOWN ? price * (100 - rate.discount_percent) / 100 : price;
}

const char *billing_list_price(const struct receipt_run *run, struct billing_rate rate)
{
    return (rate.borrowed ? run->borrowed_per_hour : NULL) ?: run->per_hour;
}

money_micro billing_run_price(const struct receipt_run *run, struct billing_rate rate)
{
    return billing_discounted(money_read(billing_list_price(run, rate)), rate);
}

/* A drill that was put off, as by a pause, does not make a whole long run free. */
duration_ms billing_free_drill_ms(const struct policy_class *terms)
{
    return GREATER(terms->yield.min_runtime, BILLING_DRILL_WARM_UP_MS) + terms->yield.notice +
           MINUTE_MS;
}

static const char *add_money(const char *total, const char *amount, struct arena *arena)
{
    return money_spell(money_read(total) + money_read(amount), arena);
}

static void add_in_other_currency(struct start_receipt *receipt, const struct receipt_run *run,
                                  struct arena *arena)
{
    ARENA_UNSHARE(arena, &receipt->billing.others);
    LIST_EACH(total, &receipt->billing.others)
        if (text_equal(total->currency, run->currency)) {
            total->seconds += run->billed_seconds;
            total->charge = add_money(total->charge, run->charge, arena);
            return;
        }
    ARENA_ADD(arena, &receipt->billing.others, {run->currency, run->charge, run->billed_seconds});
}

void billing_end_run(struct start_receipt *receipt, struct receipt_run *run, struct arena *arena)
{
    __typeof__(receipt->billing) *billing = &receipt->billing;
    bool is_first = !billing->charge && !billing->seconds;

    if (!run->per_hour || !(run->started_at || meter_from(run)))
        return;

    struct meter_sum sum = meter_between(run, run->free_until, meter_until(run));
    run->billed_seconds = sum.seconds;
    run->charge = money_spell(sum.charge, arena);
    if (is_first && !billing->promised_per_hour)
        billing->currency = run->currency;
    if (!text_equal(billing->currency, run->currency)) {
        add_in_other_currency(receipt, run, arena);
        return;
    }
    billing->charge = add_money(is_first ? "0" : billing->charge, run->charge, arena);
    billing->seconds += run->billed_seconds;
}

/* Work that no node would ever take looks like a fault of placement, or of a node, until it starts
 * or the provider's fault is known. */
static bool earns_credit(const struct receipt_failure *failure, instant_ms actual_start)
{
    return failure->owner != OWNER_TENANT &&
           (actual_start || failure->node || failure->cause ||
            (failure->owner != OWNER_PLACEMENT && failure->owner != OWNER_NODE));
}

static const char *late_credit(const struct policy_class *terms, const char *per_hour,
                               int64_t seconds, bool earned, struct arena *arena)
{
    if (!terms || !terms->promises)
        return NULL;
    return money_spell(money_cost(per_hour,
                                  LESSER(seconds, terms->promise.late_credit_limit / SECOND_MS),
                                  earned ? terms->promise.late_credit_percent : 0),
                       arena);
}

void billing_end_wait(struct start_receipt *receipt, instant_ms until, struct arena *arena)
{
    __typeof__(receipt->billing) *billing = &receipt->billing;

    billing->late_until = GREATER(until, receipt->promised_start);
    billing->late_seconds = money_seconds(receipt->promised_start, until);
    billing->credit =
        late_credit(receipt->subject.terms, billing->promised_per_hour, billing->late_seconds,
                    earns_credit(&receipt->failure, receipt->actual_start), arena);
}

void billing_end_later_wait(const struct policy_class *terms, struct receipt_later_promise *promise,
                            instant_ms until, struct arena *arena)
{
    promise->late_until = GREATER(until, promise->promised_start);
    promise->late_seconds = money_seconds(promise->promised_start, until);
    promise->credit = late_credit(terms, promise->per_hour, promise->late_seconds,
                                  earns_credit(&promise->failure, promise->actual_start), arena);
}

/* The credit is read from the run's own meter, so it cannot exceed that run's charge. */
void billing_settle(struct reclaim_receipt *recall, const struct receipt_run *run,
                    struct arena *arena)
{
    const struct policy_class *terms = recall->subject.terms;

    if (!run)
        return;

    instant_ms began = run->started_at ?: meter_from(run);
    instant_ms until = LESSER(recall->evicted_at, run->ended_at ?: TIME_NEVER);
    recall->lost_seconds = began && !billing_ended_itself(run)
                               ? money_seconds(GREATER(began, recall->last_saved_at), until)
                               : 0;
    if (!run->per_hour)
        return;

    bool is_drill = recall->cause == CAUSE_DRILL && terms;
    bool credited =
        is_drill ||
        (terms && terms->yields && terms->yield.restart_paid_by == POLICY_PAYER_PROVIDER &&
         recall->recalled_for != ACCOUNT_OWN && recall->recalled_for != ACCOUNT_UNKNOWN);
    instant_ms from = until - recall->lost_seconds * SECOND_MS;
    instant_ms paid_from = is_drill ? GREATER(from, began + billing_free_drill_ms(terms)) : from;

    recall->billing.currency = run->currency;
    recall->billing.paid_by = credited ? PAYER_PROVIDER : PAYER_BORROWER;
    recall->billing.cost = money_spell(meter_between(run, from, until).charge, arena);
    recall->billing.credit =
        money_spell(credited ? meter_between(run, paid_from, until).charge : 0, arena);
}

static const char *share_of(const char *amount, quantity_milli part, quantity_milli whole,
                            struct arena *arena)
{
    money_micro scaled;

    if (!amount || part >= whole || __builtin_mul_overflow(money_read(amount), part, &scaled))
        return amount;
    return money_spell(scaled / whole, arena);
}

void billing_settle_pods(struct reclaim_receipt *recall, const struct receipt_run *run,
                         instant_ms began, struct arena *arena)
{
    struct receipt_run theirs = *run;

    theirs.started_at = began;
    theirs.end = END_EVICTED;
    billing_settle(recall, &theirs, arena);

    instant_ms until = LESSER(recall->evicted_at, run->ended_at ?: TIME_NEVER);
    quantity_milli all =
        meter_between(run, until - recall->lost_seconds * SECOND_MS, until).unit_seconds;
    quantity_milli lost =
        meter_units(&(struct receipt_run){.usage = recall->usage}) * recall->lost_seconds;
    recall->billing.cost = share_of(recall->billing.cost, lost, all, arena);
    recall->billing.credit = share_of(recall->billing.credit, lost, all, arena);
}

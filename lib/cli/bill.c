#include "cli/bill.h"

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "receipt/billing.h"

/* Zero for what is not recorded. */
static int64_t micro_of(const char *amount)
{
    int64_t micro = 0;

    return amount && decimal_parse(amount, &micro, NULL) ? micro : 0;
}

/* NULL if it is too large to spell. */
static json_t *amount(__int128 micro)
{
    return micro > INT64_MAX || micro < -INT64_MAX
               ? NULL
               : json_string(decimal_format((int64_t)micro).text);
}

static __int128 restart_credit_in(const struct fleet_work *work, const char *currency)
{
    __int128 credit = 0;

    LIST_EACH(recall, &work->recalls)
        if (text_equal((*recall)->record.billing.currency, currency))
            credit += micro_of((*recall)->record.billing.credit);
    return credit;
}

static __int128 later_credit_in(const struct start_receipt *start, const char *currency)
{
    __int128 credit = 0;

    LIST_EACH(promise, &start->later_pods.promises)
        if (text_equal(promise->currency, currency))
            credit += micro_of(promise->credit);
    return credit;
}

/* NULL if it has none. */
static json_t *other_totals(const struct fleet_work *work)
{
    json_t *totals = work->start->record.billing.others.count ? json_array() : NULL;

    LIST_EACH(other, &work->start->record.billing.others)
        json_array_append_new(
            totals,
            json_pack("{s:s*, s:o*}", "currency", other->currency, "total",
                      amount(micro_of(other->charge) - restart_credit_in(work, other->currency) -
                             later_credit_in(&work->start->record, other->currency))));
    return totals;
}

json_t *cli_bill(const struct fleet_work *work)
{
    const struct start_receipt *start = work->start ? &work->start->record : NULL;
    const struct receipt_run *run = start ? LIST_LAST(&start->runs) : NULL;
    const char *currency = start ? start->billing.currency ?: run ? run->currency : NULL : NULL;
    __int128 restart_credit = restart_credit_in(work, currency);
    bool unsettled = false, other_currency = false;

    if (!currency)
        return NULL;
    LIST_EACH(each, &start->runs)
        other_currency |= each->currency && !text_equal(each->currency, currency);
    LIST_EACH(recall, &work->recalls)
        unsettled |= (*recall)->record.open;

    struct receipt_run running = run && !run->ended_at ? *run : (struct receipt_run){0};
    struct billing_rate rate = billing_rate_at(&running, TIME_NEVER - 1);
    int64_t charge = micro_of(start->billing.charge);
    __int128 late_credit = micro_of(start->billing.credit) + later_credit_in(start, currency);
    return json_pack("{s:o, s:I, s:o*, s:o*, s:o*, s:o*, s:o*, s:o*, s:b, s:b, s:o*, s:o*, s:o*}",
                     "currency", jsonx_text(currency), "billedSeconds",
                     (json_int_t)start->billing.seconds, "charge", amount(charge), "lateCredit",
                     amount(late_credit), "restartCredit", amount(restart_credit), "total",
                     amount((__int128)charge - late_credit - restart_credit), "runningPerHour",
                     amount(billing_run_price(&running, rate)), "saverDiscountPercent",
                     rate.discount_percent ? json_integer(rate.discount_percent) : NULL, "final",
                     !start->open && !unsettled, "observed", start->subject.mode == MODE_OBSERVE,
                     "otherCurrencies", other_currency ? json_true() : NULL, "otherTotals",
                     other_totals(work), "missingRecalls",
                     start->recalls > (int64_t)work->recalls.count
                         ? json_integer(start->recalls - (int64_t)work->recalls.count)
                         : NULL);
}

static void add_credit(json_t *lines, const json_t *bill, const char *key, const char *cause)
{
    if (micro_of(jsonx_string(bill, key)))
        json_array_append_new(lines,
                              json_sprintf("%s credited for %s", jsonx_string(bill, key), cause));
}

json_t *cli_bill_lines(const json_t *bill)
{
    json_t *lines = json_array();

    if (!bill)
        return lines;
    json_array_append_new(
        lines, json_sprintf("%s %s%s%s", jsonx_string(bill, "total") ?: "Unknown",
                            jsonx_string(bill, "currency"),
                            jsonx_bool(bill, "final", false) ? "" : " so far",
                            jsonx_bool(bill, "observed", false) ? " (only observed)" : ""));
    json_array_append_new(
        lines,
        json_sprintf("%s charged for %s of runs that have ended", jsonx_string(bill, "charge"),
                     duration_format(jsonx_integer(bill, "billedSeconds", 0) * SECOND_MS).text));
    add_credit(lines, bill, "lateCredit", "its late start");
    add_credit(lines, bill, "restartCredit", "work that recalls lost");
    if (jsonx_at(bill, "runningPerHour"))
        json_array_append_new(lines, json_sprintf("the run under way adds %s an hour",
                                                  jsonx_string(bill, "runningPerHour")));
    if (jsonx_at(bill, "saverDiscountPercent"))
        json_array_append_new(
            lines, json_sprintf("that is %d%% off, since it is known to save and is recalled first",
                                (int)jsonx_integer(bill, "saverDiscountPercent", 0)));
    JSON_EACH(other, jsonx_at(bill, "otherTotals"))
        json_array_append_new(lines, json_sprintf("and %s %s for its runs in that currency",
                                                  jsonx_string(other, "total") ?: "Unknown",
                                                  jsonx_string(other, "currency") ?: ""));
    if (jsonx_at(bill, "otherCurrencies") && !jsonx_at(bill, "otherTotals"))
        json_array_append_new(lines, json_string("runs in another currency are left out"));
    if (jsonx_at(bill, "missingRecalls"))
        json_array_append_new(
            lines,
            json_string("some of its recalls are no longer in the cluster, and their credits "
                        "are left out"));
    return lines;
}

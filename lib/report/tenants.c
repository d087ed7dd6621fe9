/* What each owner owned, used, lent and borrowed in the period, and what its quota costs and earns.
 *
 * One pool at a time, this goes through the changes of quota and of use in order. Amounts accrue by
 * the second, and are rounded down at the end of each UTC day. A period gets what had accrued by
 * its end, less what had by its start. So adjacent periods add up exactly, and yet a report needs
 * no receipt from before the day on which it begins. */
#include "base/compare.h"
#include "base/text.h"
#include "receipt/money.h"
#include "report/estate.h"
#include "report/lending.h"
#include "report/tally.h"

#define DAY_SECONDS (24 * HOUR_MS / SECOND_MS)
#define NO_NODE SIZE_MAX
#define MOST_DEPTH 64 /* of Cohorts; only a damaged log has a cycle */

struct sums {
    struct lending_amounts amounts; /* without their LENDING_GRAIN */
    money_micro charge, credit;
};

/* An owner's time under one account and one set of prices. */
struct holding {
    const char *account, *currency, *per_hour, *lent_credit;
    enum receipt_mode mode;
    struct lending_amounts today;
    struct sums total;
    instant_ms from, to; /* the first and last of it in the period */
};

struct member {
    const struct quota_log_change *standing; /* NULL if it is not in the cohort */
    quantity_milli used;
    LIST(struct holding) holdings;
    size_t holding, node; /* its present ones */
    const char *account;  /* of all that is beneath its node, if that has only one */
};

struct sweep {
    struct report *report;
    struct estate *estate;
    const struct estate_pool *pool;
    struct arena arena;
    struct member *members; /* by the owner's index */
    lending_tree tree;
    json_t *groups; /* by parent and account: the node for those children */

    const struct estate_era *era; /* or NULL if no quota is known */
    size_t next_change;
    bool is_standing_in; /* for the time before the first era, which has no prices */
    bool overflowed;
};

static struct member *member_named(const struct sweep *sweep, const char *name)
{
    struct estate_owner *owner = NULL;

    if (name)
        HASH_FIND_STR(sweep->estate->by_name, name, owner);
    return owner ? &sweep->members[owner->index] : NULL;
}

static const struct estate_owner *owner_of(const struct sweep *sweep, const struct member *member)
{
    return sweep->estate->owners.items[member - sweep->members];
}

#define MEMBER_EACH(member, sweep)                    \
    for (struct member * (member) = (sweep)->members; \
         (member) < (sweep)->members + (sweep)->estate->owners.count; (member)++)

static bool is_cohort(const char *owner)
{
    return text_starts_with(owner, QUOTA_LOG_COHORT);
}

/* The changes of quota */

/* When the quota next changes, in seconds. */
static int64_t next_change(const struct sweep *sweep)
{
    const struct estate_era *era = sweep->era;

    if (!era)
        return TIME_NEVER;

    instant_ms next = era < LIST_LAST(&sweep->estate->eras) ? era[1].log.whole_from : TIME_NEVER;
    if (sweep->is_standing_in)
        next = era->log.whole_from;
    else if (sweep->next_change < era->log.changes.count)
        next = LESSER(next, era->log.changes.items[sweep->next_change].time);
    return next / SECOND_MS;
}

static void catch_up(struct sweep *sweep, int64_t time)
{
    if (!sweep->era)
        return;
    for (; sweep->era < LIST_LAST(&sweep->estate->eras) &&
           sweep->era[1].log.whole_from / SECOND_MS <= time;
         sweep->era++) {
        sweep->next_change = 0;
        MEMBER_EACH(member, sweep)
        member->standing = NULL;
    }

    const struct quota_log *log = &sweep->era->log;
    sweep->is_standing_in = time < log->whole_from / SECOND_MS;
    for (; sweep->next_change < log->changes.count; sweep->next_change++) {
        const struct quota_log_change *change = &log->changes.items[sweep->next_change];

        if (change->time / SECOND_MS > GREATER(time, log->whole_from / SECOND_MS))
            return;
        member_named(sweep, change->owner)->standing = change->mode ? change : NULL;
    }
}

/* The tree */

static struct quota_log_amount amount_of(const struct sweep *sweep, const struct member *member)
{
    if (member->standing)
        LIST_EACH(amount, &member->standing->quota)
            if (text_equal(amount->flavor, sweep->pool->flavor) &&
                text_equal(amount->resource, sweep->pool->resource))
                return *amount;
    return (struct quota_log_amount){0};
}

static quantity_milli sane(quantity_milli quantity)
{
    return LESSER(quantity, (quantity_milli)INT64_MAX);
}

static size_t add_node(struct sweep *sweep, size_t parent, struct quota_log_amount amount,
                       bool is_one_account)
{
    quantity_milli limit = QUANTITY_MAX;

    if (amount.lending_limit)
        quantity_parse(amount.lending_limit, &limit, NULL);
    LIST_ADD(&sweep->tree, {.parent = parent,
                            .nominal = sane(amount.quantity),
                            .limit = sane(limit),
                            .is_one_account = is_one_account});
    return sweep->tree.count - 1;
}

/* An account's children of one node draw on each other before they borrow. */
static size_t group_for(struct sweep *sweep, size_t parent, const char *account)
{
    if (!account || sweep->tree.items[parent].is_one_account)
        return parent;

    AUTO_FREE char *key = mem_printf("%zu %s", parent, account);
    if (!json_object_get(sweep->groups, key))
        json_object_set_new(
            sweep->groups, key,
            json_integer((json_int_t)add_node(sweep, parent, (struct quota_log_amount){0}, true)));
    return (size_t)json_integer_value(json_object_get(sweep->groups, key));
}

static void choose_holding(struct sweep *sweep, struct member *member,
                           struct quota_log_amount amount)
{
    struct holding wanted = {.account = member->account ?: owner_of(sweep, member)->name};

    if ((amount.per_hour || amount.lent_credit) && !sweep->is_standing_in)
        wanted = (struct holding){wanted.account, member->standing->currency, amount.per_hour,
                                  amount.lent_credit, .mode = member->standing->mode};
    for (member->holding = 0; member->holding < member->holdings.count; member->holding++) {
        const struct holding *known = &member->holdings.items[member->holding];

        if (known->mode == wanted.mode && text_equal(known->account, wanted.account) &&
            text_equal(known->currency, wanted.currency) &&
            text_equal(known->per_hour, wanted.per_hour) &&
            text_equal(known->lent_credit, wanted.lent_credit))
            return;
    }
    ARENA_ADD(&sweep->arena, &member->holdings, wanted);
}

/* Gives a member its node, and returns the one that its children go under. A Cohort that neither
 * owns nor limits the pool needs none. */
static size_t place(struct sweep *sweep, struct member *member, int depth)
{
    if (!member || depth > MOST_DEPTH)
        return LENDING_ROOT;
    if (member->node != NO_NODE)
        return member->node;

    const struct estate_owner *owner = owner_of(sweep, member);
    const struct quota_log_change *standing = member->standing;
    struct quota_log_amount amount = amount_of(sweep, member);
    size_t parent =
        place(sweep, member_named(sweep, standing ? standing->parent : NULL), depth + 1);

    if (is_cohort(owner->name) && !amount.quantity && !amount.lending_limit)
        return parent;
    member->account = (standing ? standing->account : owner->account)
                          ?: is_cohort(owner->name) ? NULL
                                                    : owner->name;
    if (is_cohort(owner->name) && standing && !standing->parent) {
        member->node = LENDING_ROOT;
        sweep->tree.items[LENDING_ROOT].nominal = sane(amount.quantity);
    } else {
        member->node =
            add_node(sweep, group_for(sweep, parent, member->account), amount, member->account);
        sweep->tree.items[member->node].used = sane(member->used);
    }
    choose_holding(sweep, member, amount);
    return member->node;
}

static void build_tree(struct sweep *sweep)
{
    json_object_clear(sweep->groups);
    sweep->tree.count = 0;
    add_node(sweep, LENDING_ROOT, (struct quota_log_amount){0}, false);
    MEMBER_EACH(member, sweep)
    member->node = NO_NODE;
    MEMBER_EACH(member, sweep)
    place(sweep, member, 0);
}

/* The sums */

static void add_amounts(struct lending_amounts *sum, struct lending_amounts more, int sign)
{
    sum->seconds += sign * more.seconds;
    sum->owned += sign * more.owned;
    sum->used += sign * more.used;
    sum->lent += sign * more.lent;
    sum->borrowed += sign * more.borrowed;
}

static money_micro worth(struct sweep *sweep, __int128 unit_seconds, const char *per_hour)
{
    money_micro product = 0;

    if (per_hour && __builtin_mul_overflow(unit_seconds, money_read(per_hour), &product))
        sweep->overflowed = true;
    return product / (QUANTITY_UNIT * HOUR_MS / SECOND_MS);
}

static void add_day(struct sweep *sweep, struct holding *holding, struct lending_amounts day,
                    int sign)
{
    day = (struct lending_amounts){day.seconds, day.owned / LENDING_GRAIN, day.used / LENDING_GRAIN,
                                   day.lent / LENDING_GRAIN, day.borrowed / LENDING_GRAIN};
    add_amounts(&holding->total.amounts, day, sign);
    holding->total.charge += sign * worth(sweep, day.owned, holding->per_hour);
    holding->total.credit += sign * worth(sweep, day.lent, holding->lent_credit);
}

/* `counted_from` is where the part of that stretch begins that lies in the period. */
static void collect(struct sweep *sweep, int64_t counted_from, int64_t time)
{
    lending_settle(&sweep->tree, time);
    MEMBER_EACH(member, sweep)
    {
        if (member->node == NO_NODE)
            continue;

        struct holding *holding = &member->holdings.items[member->holding];
        const struct lending_node *node = &sweep->tree.items[member->node];

        add_amounts(&holding->today, node->accrued, 1);
        if (node->nominal && counted_from < time) {
            holding->from = holding->from ?: counted_from * SECOND_MS;
            holding->to = time * SECOND_MS;
        }
    }
}

static void close_day(struct sweep *sweep)
{
    MEMBER_EACH(member, sweep)
    LIST_EACH(holding, &member->holdings) {
        add_day(sweep, holding, holding->today, 1);
        holding->today = (struct lending_amounts){0};
    }
}

/* Takes off what the day has accrued so far. It settles a copy, so that the rest of the day is
 * rounded as in a report that goes straight through. */
static void open_period(struct sweep *sweep, int64_t time)
{
    lending_tree copy = sweep->tree;

    ARENA_UNSHARE(&sweep->arena, &copy);
    lending_settle(&copy, time);
    MEMBER_EACH(member, sweep)
    LIST_EACH(holding, &member->holdings) {
        struct lending_amounts so_far = holding->today;

        if (member->node != NO_NODE && holding == &member->holdings.items[member->holding])
            add_amounts(&so_far, copy.items[member->node].accrued, 1);
        add_day(sweep, holding, so_far, -1);
    }
}

static int compare_steps(const void *left, const void *right)
{
    ORDER_BY(((const struct estate_step *)left)->second,
             ((const struct estate_step *)right)->second);
    return 0;
}

/* Takes the steps before `until`, and returns the next. */
static size_t take_steps(struct sweep *sweep, size_t next, int64_t since, int64_t until)
{
    for (; next < sweep->pool->steps.count && sweep->pool->steps.items[next].second < until;
         next++) {
        const struct estate_step *step = &sweep->pool->steps.items[next];
        struct member *member = &sweep->members[step->owner];

        member->used += step->by;
        if (member->node != NO_NODE)
            lending_set_use(&sweep->tree, member->node, sane(GREATER(member->used, 0)),
                            GREATER((int64_t)step->second, since));
    }
    return next;
}

static void go_through(struct sweep *sweep, int64_t from, int64_t to)
{
    size_t step = 0;

    for (int64_t time = from - from % DAY_SECONDS, until; time < to; time = until) {
        if (!sweep->tree.count || next_change(sweep) <= time) {
            catch_up(sweep, time);
            build_tree(sweep);
        }
        until = LESSER(LESSER(time - time % DAY_SECONDS + DAY_SECONDS, next_change(sweep)), to);
        lending_begin(&sweep->tree, time);
        if (time <= from && from < until) {
            step = take_steps(sweep, step, time, from);
            open_period(sweep, from);
        }
        step = take_steps(sweep, step, time, until);
        collect(sweep, GREATER(time, from), until);
        if (until % DAY_SECONDS == 0 || until == to)
            close_day(sweep);
    }
}

/* The results */

static void post(struct sweep *sweep, const char *owner, const struct holding *holding)
{
    const struct sums *total = &holding->total;
    struct receipt_period held = {.from = holding->from, .to = holding->to};
    struct ledger_key key = {{
        [LEDGER_ACCOUNT] = holding->account,
        [LEDGER_QUEUE] = owner,
        [LEDGER_MODE] = receipt_name(&receipt_modes, holding->mode),
        [LEDGER_CURRENCY] = holding->currency,
        [LEDGER_UNIT] = tally_unit_of(sweep->report, sweep->pool->flavor, sweep->pool->resource),
        [LEDGER_FLAVOR] = sweep->pool->flavor,
    }};

    if (holding->per_hour && total->amounts.owned)
        tally_bill_quota(
            sweep->report, &key, LEDGER_QUOTA_CHARGE, holding->per_hour, held,
            (struct ledger_sum){total->amounts.seconds, total->amounts.owned, total->charge});
    if (holding->lent_credit && total->amounts.lent)
        tally_bill_quota(sweep->report, &key, LEDGER_LENT_CREDIT, holding->lent_credit, held,
                         (struct ledger_sum){0, total->amounts.lent, total->credit});
}

static json_t *hours(__int128 unit_seconds, bool is_known)
{
    return is_known
               ? json_real((double)unit_seconds / ((double)(QUANTITY_UNIT * HOUR_MS) / SECOND_MS))
               : json_null();
}

/* A row for each account that it has had. What a Cohort's queues use and borrow is in their rows.
 */
static void describe(struct sweep *sweep, const struct member *member, json_t *rows)
{
    const struct estate_pool *pool = sweep->pool;
    const char *owner = owner_of(sweep, member)->name;
    bool is_known = sweep->era, is_queue = !is_cohort(owner);

    LIST_EACH(holding, &member->holdings) {
        struct lending_amounts sum = {0};
        bool is_first = true;

        LIST_EACH(other, &member->holdings)
            if (text_equal(other->account, holding->account)) {
                is_first &= other >= holding;
                add_amounts(&sum, other->total.amounts, 1);
            }
        if (!tally_selects(sweep->report, sweep->estate->cohort, owner, holding->account))
            continue;
        post(sweep, owner, holding);
        if (is_first && (sum.owned || sum.used) &&
            tally_counts_resource(sweep->report, pool->resource))
            json_array_append_new(
                rows,
                json_pack(
                    "{s:s,s:s,s:s,s:s,s:s,s:o,s:o*,s:o,s:o*,s:s*}", "cohort", sweep->estate->cohort,
                    "account", holding->account, "clusterQueue", owner, "resource", pool->resource,
                    "unit", tally_unit_of(sweep->report, pool->flavor, pool->resource), "owned",
                    hours(sum.owned, is_known), "used", is_queue ? hours(sum.used, true) : NULL,
                    "lent", hours(sum.lent, is_known), "borrowed",
                    is_queue ? hours(sum.borrowed, is_known) : NULL, "flavor", pool->flavor));
    }
}

static void settle_pool(struct report *report, struct estate *estate, struct estate_pool *pool,
                        instant_ms until, json_t *rows)
{
    json_auto_t *groups = json_object();
    struct sweep sweep = {report, estate, pool, .groups = groups,
                          .era = estate->eras.count ? estate->eras.items : NULL};

    sweep.members = ARENA_NEW(&sweep.arena, struct member, estate->owners.count);
    LIST_SORT(&pool->steps, compare_steps);
    if (report->series.from / SECOND_MS < until / SECOND_MS)
        go_through(&sweep, report->series.from / SECOND_MS, until / SECOND_MS);
    if (sweep.overflowed)
        report_add_problem(report, "Some quota costs more than can be added up, and is left out.");
    else
        MEMBER_EACH(member, &sweep)
    describe(&sweep, member, rows);
    free(sweep.tree.items);
    arena_clear(&sweep.arena);
}

static int compare_rows(const void *left, const void *right)
{
    static const char *const keys[] = {"account", "clusterQueue", "flavor", "resource", "cohort"};
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        ORDER_BY(strcmp(jsonx_string(a, keys[i]) ?: "", jsonx_string(b, keys[i]) ?: ""), 0);
    return 0;
}

json_t *estate_settle_all(struct report *report)
{
    json_t *rows = json_array();

    for (struct estate *estate = report->estates; estate && report->series.from;
         estate = estate->hh.next) {
        instant_ms until = LESSER(estate_review(report, estate), report->series.to);

        LIST_EACH(era, &estate->eras)
            LIST_EACH(change, &era->log.changes)
                estate_owner(report, estate, change->owner);
        LIST_EACH(pool, &estate->pools)
            if (pool->resource)
                settle_pool(report, estate, pool, until, rows);
    }
    jsonx_sort(rows, compare_rows);
    return rows;
}

#include "plan/bound/rows.h"

#include "plan/snapshot/quota_tree.h"

/* Each change to the bound costs time in proportion to the rows. Leaving some out only makes
 * work seem to leave later, and claims to be due sooner. */
#define MOST_TIMES 256

static int compare_durations(const void *a, const void *b)
{
    ORDER_BY(*(const duration_ms *)a, *(const duration_ms *)b);
    return 0;
}

static void add_time(const struct cohort *cohort, durations *list, duration_ms time)
{
    if (time < TIME_NEVER / 2 && !(list->count && *LIST_LAST(list) == time))
        ARENA_ADD(cohort->arena, list, time);
}

static void sort_uniquely(durations *list)
{
    size_t kept = 0;

    LIST_SORT(list, compare_durations);
    LIST_EACH(time, list)
        if (!kept || *time != list->items[kept - 1])
            list->items[kept++] = *time;
    list->count = kept;
}

/* Adds at most MOST_TIMES of `list`, evenly, with its first and last. */
static void add_thinned(const struct cohort *cohort, durations *times, durations *list)
{
    sort_uniquely(list);
    for (size_t i = 0; i < list->count; i += (list->count + MOST_TIMES - 1) / MOST_TIMES)
        add_time(cohort, times, list->items[i]);
    if (list->count)
        add_time(cohort, times, *LIST_LAST(list));
}

static duration_ms from_now(const struct cohort *cohort, instant_ms time)
{
    return GREATER(time - cohort->now, 0);
}

/* Until the first claim is due, only the rows at the horizons can be the fullest. */
static durations leaving_times(const struct cohort *cohort, duration_ms first_due)
{
    durations list = {0};

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;
        const struct terms *terms = job->terms;
        bool yields = terms->yields && (job->presence == STAYING || job_waits(job));
        const instant_ms candidates[] = {
            terms->gone_at,
            yields ? job_earliest_notice(cohort, job) + job_lead(job) : TIME_UNSET,
            yields ? job->ends_at : TIME_UNSET,
            yields ? terms->lent_until : TIME_UNSET,
            yields && job->started_at + terms->min_runtime > cohort->now
                ? job->started_at + job_return_time(job)
                : TIME_UNSET,
        };

        for (size_t i = 0; i < COUNT_OF(candidates); i++)
            if (candidates[i] && GREATER(candidates[i] - cohort->now, 1) > first_due)
                add_time(cohort, &list, GREATER(candidates[i] - cohort->now, 1));
    }
    return list;
}

static void choose_times(struct bound *bound, const job_list *claims)
{
    const struct cohort *cohort = bound->cohort;
    durations dues = {0};

    LIST_EACH(horizon, &bound->horizons)
        add_time(cohort, &bound->times, *horizon);
    LIST_EACH(claim, claims)
        if (job_waits(*claim))
            add_time(cohort, &dues, from_now(cohort, (*claim)->terms->due));
    if (dues.count) {
        sort_uniquely(&dues);
        durations leaving = leaving_times(cohort, dues.items[0]);

        add_thinned(cohort, &bound->times, &leaving);
        if (leaving.count <= MOST_TIMES)
            dues.count = 1;
        add_thinned(cohort, &bound->times, &dues);
    }
    sort_uniquely(&bound->times);
}

static struct table *new_tables(const struct bound *bound, const struct quota_node *node, size_t fr)
{
    const struct cohort *cohort = bound->cohort;
    const struct quota_share *share = &node->shares[fr];

    if (share->ceiling == FLEET_NO_LIMIT && !share->unshared)
        return NULL;

    struct table *tables = ARENA_NEW(cohort->arena, struct table, bound->horizons.count);
    for (size_t h = 0; h < bound->horizons.count; h++) {
        tables[h].demand = ARENA_NEW(cohort->arena, quantity_milli, bound->times.count + 1);
        tables[h].watchers = ARENA_NEW(cohort->arena, unsigned, bound->times.count + 1);
        tables[h].ceiling = share->ceiling == FLEET_NO_LIMIT ? QUANTITY_MAX << 32 : share->ceiling;
        /* Claims that have come are matched to real nodes, so their rows count quota alone. */
        if (h > 0 && !node->parent)
            tables[h].ceiling -= cohort->flavor_resources.items[fr].missing;
    }
    return tables;
}

/* How many rows have a T before `time`. */
static size_t count_before(const durations *times, duration_ms time)
{
    size_t low = 0, high = times->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (times->items[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct bound *rows_lay_out(const struct cohort *cohort, const job_list *claims)
{
    struct bound *bound = ARENA_NEW(cohort->arena, struct bound, 1);
    size_t width = cohort->flavor_resources.count;

    bound->cohort = cohort;
    bound->exposures = NEW_BY_FR(cohort, quantity_milli);
    bound->idle = NEW_BY_FR(cohort, quantity_milli);
    for (size_t fr = 0; fr < width; fr++)
        bound->idle[fr] = cohort->flavor_resources.items[fr].devices;
    add_time(cohort, &bound->horizons, 0);
    LIST_EACH(tenant, &cohort->tenants)
        add_time(cohort, &bound->horizons, tenant->horizon);
    sort_uniquely(&bound->horizons);
    choose_times(bound, claims);

    bound->first_rows = ARENA_NEW(cohort->arena, size_t, bound->horizons.count);
    for (size_t h = 0; h < bound->horizons.count; h++)
        bound->first_rows[h] = count_before(&bound->times, bound->horizons.items[h]);
    bound->tables = ARENA_NEW(cohort->arena, struct table *, cohort->quota_nodes.count * width);
    LIST_EACH(node, &cohort->quota_nodes)
        for (size_t fr = 0; fr < width; fr++)
            bound->tables[(*node)->index * width + fr] = new_tables(bound, *node, fr);
    return bound;
}

size_t rows_from(const struct bound *bound, instant_ms due)
{
    return count_before(&bound->times, from_now(bound->cohort, due) + 1) - 1;
}

/* Work that is overdue to leave is still there now. */
size_t rows_until(const struct bound *bound, instant_ms gone_at)
{
    return count_before(&bound->times, GREATER(gone_at - bound->cohort->now, 1));
}

struct table *rows_table(const struct bound *bound, const struct quota_node *node, size_t fr,
                         size_t horizon)
{
    struct table *tables = bound->tables[node->index * bound->cohort->flavor_resources.count + fr];

    return tables ? &tables[horizon] : NULL;
}

struct pass {
    const struct bound *bound;
    size_t horizon;
    enum rows_action action;
    struct overflow *overflow;
};

static void note_overflow(const struct pass *pass, const struct table *table, size_t row)
{
    struct overflow *overflow = pass->overflow;
    duration_ms length = pass->bound->horizons.items[pass->horizon];
    bool is_last = row == pass->bound->times.count;
    bool relied_on = pass->action == ROWS_CHECK_CLAIM || (length && !is_last);

    if (!table->watchers[row] && (!relied_on || table->exposed))
        return;
    overflow->refused = true;
    if (!is_last)
        overflow->any_row = GREATER(overflow->any_row, row + 1);
    if (!is_last && !length)
        overflow->claimed_row = GREATER(overflow->claimed_row, row + 1);
    if (!length)
        overflow->refusal.by_claim = true;
    else if (!overflow->refusal.horizon || length < overflow->refusal.horizon)
        overflow->refusal.horizon = length;
}

static inline void apply_to_rows(const struct pass *pass, struct table *table, size_t from,
                                 size_t to, quantity_milli quantity)
{
    if (pass->action == ROWS_ADD) {
        for (size_t row = from; row < to; row++) {
            TRIAL_KEEP(pass->bound->cohort->trial, table->demand[row]);
            table->demand[row] += quantity;
        }
        return;
    }
    /* The last row is no shortfall, unless a claim would rely on it. */
    pass->overflow->refusal.by_exposure |=
        table->exposed && quantity && from < to &&
        (from < pass->bound->times.count || pass->action == ROWS_CHECK_CLAIM);
    for (size_t row = from; row < to; row++)
        if (table->demand[row] > table->ceiling - quantity)
            note_overflow(pass, table, row);
}

/* Kueue refuses work under a node that is overdrawn even if the work adds nothing to it. */
static void climb(const struct pass *pass, const struct quota_node *node, struct amount amount,
                  size_t row)
{
    for (; node && (amount.quantity || pass->action == ROWS_CHECK_CLAIM); node = node->parent) {
        struct table *table = rows_table(pass->bound, node, amount.fr, pass->horizon);

        if (!table)
            continue;
        quantity_milli before = table->demand[row];
        apply_to_rows(pass, table, row, row + 1, amount.quantity);
        amount.quantity = quota_overflow(&node->shares[amount.fr], before, amount.quantity);
    }
}

void rows_apply(const struct bound *bound, const struct quota_node *node, struct amount amount,
                size_t horizon, struct span span, enum rows_action action,
                struct overflow *overflow)
{
    const struct pass pass = {bound, horizon, action, overflow};
    size_t from = GREATER(span.from, bound->first_rows[horizon]);
    struct table *table;

    while (!(table = rows_table(bound, node, amount.fr, horizon)))
        node = node->parent;
    /* Most queues have no limit but the root's, which leaves nothing to climb. */
    if (!node->parent)
        apply_to_rows(&pass, table, from, span.to, amount.quantity);
    for (size_t row = from; node->parent && row < span.to; row++)
        climb(&pass, node, amount, row);
    if (span.last)
        climb(&pass, node, amount, bound->times.count);
}

#include "plan/decide/history.h"

#include <math.h>

/* A change of use is stored at most this late: this part of the half-life, within these bounds. */
#define PARTS_OF_HALF_LIFE 256
#define LEAST_INTERVAL_MS SECOND_MS
#define MOST_INTERVAL_MS MINUTE_MS

#define NEGLIGIBLE (FLEET_WHOLE / 100000)

/* A recall's time is stored this much later than it is expected, so that it is stored once. */
#define HANDOVER_SLACK_MS (10 * SECOND_MS)

/* Of each list, about. All annotations of an object must fit 256 KiB. */
#define MOST_BYTES ((size_t)80 * 1024)
#define USE_BYTES 26
#define HANDOVER_BYTES 90

static int64_t in_parts(double thousandths)
{
    return LESSER(llround(thousandths * FLEET_WHOLE / 1000), FLEET_WHOLE);
}

static int compare_uses(const void *first, const void *second)
{
    const struct fleet_use *a = first, *b = second;

    ORDER_BY(b->past + b->present, a->past + a->present);
    return strcmp(a->name, b->name);
}

/* If they do not all fit, the least are forgotten. */
static void list_uses(const struct cohort *cohort, struct fleet_history *history)
{
    size_t first_tenant = cohort->quota_nodes.count - cohort->tenants.count - 1, bytes = 0;

    LIST_EACH(node, &cohort->quota_nodes) {
        size_t i = (*node)->index;
        struct fleet_use use = {(*node)->name, i < first_tenant, in_parts(cohort->shares->past[i]),
                                in_parts(cohort->shares->present[i])};

        if (*node != &cohort->stray.quota && (use.present || use.past > NEGLIGIBLE))
            ARENA_ADD(cohort->arena, &history->uses, use);
    }
    LIST_SORT(&history->uses, compare_uses);
    LIST_EACH(use, &history->uses)
        if ((bytes += strlen(use->name) + USE_BYTES) > MOST_BYTES)
            history->uses.count = (size_t)(use - history->uses.items);
}

static bool rates_differ(const struct cohort *cohort, const struct fleet_history *stored,
                         const struct fleet_history *wanted)
{
    int64_t *rates = ARENA_NEW(cohort->arena, int64_t, cohort->quota_nodes.count);

    LIST_EACH(use, &stored->uses) {
        const struct quota_node *node = shares_node_of(cohort, use);

        if (node ? use->present != in_parts(cohort->shares->present[node->index]) : use->present)
            return true;
        if (node)
            rates[node->index] = use->present;
    }
    LIST_EACH(use, &wanted->uses)
        if (use->present != rates[shares_node_of(cohort, use)->index])
            return true;
    return false;
}

/* True if that is news. */
static bool add_handover(const struct cohort *cohort, struct fleet_history *history,
                         struct fleet_handover handover)
{
    LIST_EACH(known, &history->handovers) {
        if (!text_equal(known->from, handover.from) || !text_equal(known->to, handover.to))
            continue;
        if (handover.time <= known->time && handover.keeps <= known->keeps)
            return false;
        known->time = GREATER(known->time, handover.time + HANDOVER_SLACK_MS);
        known->keeps = GREATER(known->keeps, handover.keeps);
        return true;
    }
    handover.time += HANDOVER_SLACK_MS;
    ARENA_ADD(cohort->arena, &history->handovers, handover);
    return true;
}

/* True if any is new. If they do not all fit, the first are forgotten. */
static bool list_handovers(const struct cohort *cohort, struct fleet_history *history)
{
    bool has_news = false;
    size_t bytes = 0, kept = 0;

    LIST_EACH(handover, &cohort->scope->state->history.handovers)
        if (handover->time + cohort->policy->half_life > cohort->now)
            ARENA_ADD(cohort->arena, &history->handovers, *handover);
    LIST_EACH(handover, &cohort->turns->handovers)
        has_news |= add_handover(cohort, history, *handover);
    for (size_t i = history->handovers.count; i-- > 0; kept++) {
        const struct fleet_handover *handover = &history->handovers.items[i];

        if ((bytes += strlen(handover->from) + strlen(handover->to) + HANDOVER_BYTES) >
            MOST_BYTES) {
            history->handovers.items += i + 1;
            break;
        }
    }
    history->handovers.count = kept;
    return has_news;
}

static void store(const struct cohort *cohort, struct fleet_history history,
                  enum plan_urgency urgency)
{
    plan_write_to(cohort->plan, PLAN_HISTORY, urgency, &cohort->scope->state->object)->history =
        history;
}

void history_plan(const struct cohort *cohort)
{
    if (!cohort->scope->state)
        return;

    const struct fleet_history *stored = &cohort->scope->state->history;
    struct fleet_history wanted = {.time = cohort->now};

    if (!cohort->shares || !cohort->policy->half_life) {
        /* Its rates would be taken to have lasted until it is next read. */
        if (stored->time)
            store(cohort, (struct fleet_history){0}, PLAN_FOR_RECORD);
        return;
    }

    duration_ms interval =
        LESSER(GREATER(cohort->policy->half_life / PARTS_OF_HALF_LIFE, LEAST_INTERVAL_MS),
               MOST_INTERVAL_MS);
    list_uses(cohort, &wanted);
    if (list_handovers(cohort, &wanted))
        store(cohort, wanted, PLAN_FOR_NOTICE);
    else if (rates_differ(cohort, stored, &wanted) && REACHED(cohort, stored->time + interval))
        store(cohort, wanted, PLAN_FOR_RECORD);

    /* Until the averages have caught up, shares change with nothing else changing. */
    LIST_EACH(use, &wanted.uses)
        if (llabs(use->past - use->present) > NEGLIGIBLE)
            REACHED(cohort, cohort->now + GREATER(cohort->policy->half_life / PARTS_OF_HALF_LIFE,
                                                  LEAST_INTERVAL_MS));
}

/* Each cohort divides its due among those of its children that borrow, or wait to. */
static const double *find_dues(const struct cohort *cohort)
{
    size_t count = cohort->quota_nodes.count;
    const double *weights = cohort->shares->weights;
    double *dues = ARENA_NEW(cohort->arena, double, count),
           *sums = ARENA_NEW(cohort->arena, double, count);
    bool *wants = ARENA_NEW(cohort->arena, bool, count);

    LIST_EACH(tenant, &cohort->tenants)
        wants[tenant->quota.index] = cohort->shares->present[tenant->quota.index] > 0;
    LIST_EACH(job, &cohort->need_attention)
        wants[(*job)->tenant->quota.index] |= job_waits_to_borrow(*job);
    for (size_t i = count; i-- > 1;)
        if (wants[i]) {
            size_t parent = cohort->quota_nodes.items[i]->parent->index;

            wants[parent] = true;
            sums[parent] += weights[i];
        }
    dues[0] = 1;
    for (size_t i = 1; i < count; i++) {
        size_t parent = cohort->quota_nodes.items[i]->parent->index;

        if (wants[i] && weights[i] > 0)
            dues[i] = dues[parent] * weights[i] / sums[parent];
    }
    return dues;
}

void history_report(const struct cohort *cohort, struct plan_report *report)
{
    if (!cohort->shares)
        return;

    const double *dues = find_dues(cohort);
    double total = 0;

    LIST_EACH(tenant, &cohort->tenants)
        total += share_use(cohort, &tenant->quota);
    LIST_EACH(tenant, &cohort->tenants) {
        size_t i = tenant->quota.index;
        double use = share_use(cohort, &tenant->quota);

        if (in_parts(use) > NEGLIGIBLE || dues[i] > 0)
            ARENA_ADD(&report->arena, &report->shares,
                      {arena_strdup(&report->arena, tenant->quota.name), cohort->shares->weights[i],
                       use > 0 ? use / total : 0, dues[i]});
    }
}

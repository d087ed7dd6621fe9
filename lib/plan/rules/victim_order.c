#include "plan/rules/victim_order.h"

#include "plan/rules/share_order.h"

/* What decides a victim's place, copied out since a large fleet's jobs fit no cache. */
struct entry {
    struct victim *victim;
    size_t tenant, fr; /* a job stands in line only behind those that free the same devices */
    int64_t priority;
    instant_ms since;
    uint64_t uid_prefix;
};

/* The victims that a tenant has yet to offer, of one flavor's resource. */
struct offer {
    const struct entry *next, *end;
};

typedef LIST(struct offer) offer_heap;

/* Negative if `a` should go rather than `b`. */
static int compare_harm(const struct entry *a, const struct entry *b)
{
    ORDER_BY(cost_compare(&a->victim->cost, &b->victim->cost), 0);
    ORDER_BY(b->since, a->since);
    ORDER_BY(b->uid_prefix, a->uid_prefix);
    return strcmp(b->victim->job->key, a->victim->job->key);
}

/* Priority counts only among those that this finds equal. */
static int compare_standing(const struct entry *a, const struct entry *b)
{
    ORDER_BY(a->tenant, b->tenant);
    ORDER_BY(a->fr, b->fr);
    ORDER_BY(a->victim->cost.stage, b->victim->cost.stage);
    ORDER_BY(a->victim->cost.owned, b->victim->cost.owned);
    return 0;
}

static int compare_within_tenants(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;

    ORDER_BY(compare_standing(a, b), 0);
    ORDER_BY(a->priority, b->priority);
    return compare_harm(a, b);
}

static void raise_costs(const struct entry *first, const struct entry *end)
{
    struct cost floor = {0}, dearest = {0};

    for (const struct entry *entry = first; entry < end; entry++) {
        struct cost *cost = &entry->victim->cost;

        if (entry == first || compare_standing(entry - 1, entry)) {
            floor = dearest = (struct cost){0};
        } else if (entry[-1].priority < entry->priority) {
            floor = dearest;
            floor.turn++;
        }
        double loss = GREATER(cost->loss, floor.loss);
        if (cost_compare(cost, &floor) < 0)
            *cost = floor;
        cost->turn = floor.turn;
        cost->loss = loss;
        loss = GREATER(loss, dearest.loss);
        dearest = *cost;
        dearest.loss = loss;
    }
}

/* Negative if `a` is the offer to take. */
static int compare_offers(const struct offer *a, const struct offer *b)
{
    return compare_harm(a->next, b->next);
}

static void sift_down(offer_heap *heap, size_t place)
{
    for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
        struct offer *items = heap->items, moved = items[place];

        child += child + 1 < heap->count && compare_offers(&items[child + 1], &items[child]) < 0;
        if (compare_offers(&moved, &items[child]) < 0)
            return;
        items[place] = items[child];
        items[child] = moved;
    }
}

/* Fills `victims` from its end. */
static void take_offers(offer_heap *heap, victim_order *victims)
{
    for (size_t place = heap->count / 2; place-- > 0;)
        sift_down(heap, place);
    for (size_t left = victims->count; heap->count; sift_down(heap, 0)) {
        struct offer *best = heap->items;

        victims->items[--left] = best->next++->victim;
        if (best->next == best->end)
            *best = heap->items[--heap->count];
    }
}

void victim_order_sort(const struct cohort *cohort, victim_order *victims)
{
    LIST(struct entry) entries = {ARENA_NEW(cohort->arena, struct entry, victims->count), 0};
    offer_heap heap = {0};

    LIST_EACH(victim, victims) {
        const struct job *job = (*victim)->job;

        entries.items[entries.count++] = (struct entry){.victim = *victim,
                                                        .tenant = job->tenant->quota.index,
                                                        .fr = victim_first_device(cohort, job),
                                                        .priority = job->priority,
                                                        .since = job->since,
                                                        .uid_prefix = job->uid_prefix};
    }
    LIST_SORT(&entries, compare_within_tenants);
    LIST_EACH(entry, &entries) {
        if (entry == entries.items || entry[-1].tenant != entry->tenant ||
            entry[-1].fr != entry->fr)
            ARENA_ADD(cohort->arena, &heap, {.next = entry});
        heap.items[heap.count - 1].end = entry + 1;
    }
    LIST_EACH(offer, &heap)
        raise_costs(offer->next, offer->end);
    take_offers(&heap, victims);
    if (cohort->shares && entries.count && entries.items->tenant != LIST_LAST(&entries)->tenant)
        share_order_sort(cohort, victims);
}

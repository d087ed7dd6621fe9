#include "receipt/terms.h"

#include "base/text.h"

static void adopt(const char **text, struct arena *arena)
{
    *text = arena_strdup(arena, *text);
}

const struct policy_class *receipt_terms_copy(const struct policy_class *terms, struct arena *arena)
{
    if (!terms)
        return NULL;

    struct policy_class *copy = ARENA_NEW(arena, struct policy_class, 1);
    *copy = *terms;
    adopt(&copy->name, arena);
    adopt(&copy->topology, arena);
    adopt(&copy->currency, arena);
    ARENA_UNSHARE(arena, &copy->flavors);
    LIST_EACH(flavor, &copy->flavors)
        adopt(flavor, arena);
    ARENA_UNSHARE(arena, &copy->prices);
    LIST_EACH(price, &copy->prices) {
        adopt(&price->resource, arena);
        adopt(&price->flavor, arena);
    }
    return copy;
}

static bool lists_equal(const struct policy_class *a, const struct policy_class *b)
{
    if (a->flavors.count != b->flavors.count || a->prices.count != b->prices.count)
        return false;
    for (size_t i = 0; i < a->flavors.count; i++)
        if (!text_equal(a->flavors.items[i], b->flavors.items[i]))
            return false;
    for (size_t i = 0; i < a->prices.count; i++) {
        const struct policy_price *x = &a->prices.items[i], *y = &b->prices.items[i];

        if (!text_equal(x->resource, y->resource) || !text_equal(x->flavor, y->flavor) ||
            x->per_hour_micro != y->per_hour_micro ||
            x->borrowed_per_hour_micro != y->borrowed_per_hour_micro)
            return false;
    }
    return true;
}

static bool promises_equal(const struct policy_promise *a, const struct policy_promise *b)
{
    return a->start_within == b->start_within && a->start_allowance == b->start_allowance &&
           a->late_credit_percent == b->late_credit_percent &&
           a->late_credit_limit == b->late_credit_limit;
}

static bool yields_equal(const struct policy_yield *a, const struct policy_yield *b)
{
    return a->notice == b->notice && a->min_runtime == b->min_runtime &&
           a->checkpoint == b->checkpoint && a->untested == b->untested &&
           a->restart_paid_by == b->restart_paid_by &&
           a->saver_discount_percent == b->saver_discount_percent;
}

bool receipt_terms_equal(const struct policy_class *a, const struct policy_class *b)
{
    if (a == b || !a || !b)
        return a == b;
    return text_equal(a->name, b->name) && text_equal(a->topology, b->topology) &&
           text_equal(a->currency, b->currency) && a->sharing == b->sharing &&
           a->promises == b->promises && a->yields == b->yields &&
           (!a->promises || promises_equal(&a->promise, &b->promise)) &&
           (!a->yields || yields_equal(&a->yield, &b->yield)) && lists_equal(a, b);
}

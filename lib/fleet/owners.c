#include "fleet/owners.h"

#include "base/decimal.h"
#include "base/text.h"

/* Whom an owner bills, and at which prices. */
struct billed {
    const char *name;
    const char *account;
    const policy_quota_prices *prices;
    UT_hash_handle hh;
};

enum receipt_mode fleet_mode_of(const struct fleet_state *state)
{
    return state->policy->mode == POLICY_ENFORCE && state->enforced_at ? MODE_ENFORCE
                                                                       : MODE_OBSERVE;
}

static struct billed *find(struct billed *all, const char *name)
{
    struct billed *found;

    HASH_FIND_STR(all, name, found);
    return found;
}

static void add(struct billed **all, struct billed billed, struct arena *arena)
{
    struct billed *kept = ARENA_NEW(arena, struct billed, 1);

    *kept = billed;
    HASH_ADD_KEYPTR(hh, *all, kept->name, strlen(kept->name), kept);
}

static bool are_alike(const policy_quota_prices *a, const policy_quota_prices *b)
{
    LIST_EACH(price, a) {
        struct policy_quota_price other = policy_quota_price_of(b, price->resource, price->flavor);

        if (other.per_hour_micro != price->per_hour_micro ||
            other.lent_credit_micro != price->lent_credit_micro)
            return false;
    }
    return true;
}

static const char *cohort_owner(const char *name, struct arena *arena)
{
    return name ? arena_printf(arena, QUOTA_LOG_COHORT "%s", name) : NULL;
}

/* A Cohort has the account that all the queues beneath it share, and likewise the prices. */
static void pass_up(const struct fleet *fleet, const struct fleet_scope *scope,
                    const struct fleet_queue *queue, struct billed **all, struct arena *arena)
{
    const struct policy *policy = scope->state->policy;
    const struct billed *tenant = find(*all, queue->object.name);
    const char *account = (tenant ? tenant->account : NULL) ?: queue->object.name;
    const policy_quota_prices *prices = tenant ? tenant->prices : &policy->quota_prices;

    while ((queue = fleet_find(fleet, FLEET_COHORT, NULL, queue->parent)) && queue->parent) {
        const char *name = cohort_owner(queue->object.name, arena);
        struct billed *cohort = find(*all, name);

        if (!cohort) {
            add(all, (struct billed){name, account, .prices = prices}, arena);
            continue;
        }
        if (!text_equal(cohort->account, account))
            cohort->account = NULL;
        if (!are_alike(cohort->prices, prices) || !are_alike(prices, cohort->prices))
            cohort->prices = &policy->quota_prices;
    }
}

static const char *spell_price(int64_t micro, struct arena *arena)
{
    return micro ? arena_strdup(arena, decimal_format(micro).text) : NULL;
}

/* The root's quota is nobody's, and so is that of a Cohort with no queue beneath it. Nothing has a
 * price once a cohort is detached. */
static struct quota_log_change describe(const struct fleet_state *state,
                                        const struct fleet_queue *queue, struct billed *all,
                                        struct arena *arena)
{
    const struct policy *policy = state->policy;
    bool is_cohort = queue->object.kind == FLEET_COHORT;
    const char *name = is_cohort ? cohort_owner(queue->object.name, arena) : queue->object.name;
    const struct billed *billed = find(all, name);
    const policy_quota_prices none = {0}, *prices = state->detached ? &none
                                                    : billed        ? billed->prices
                                                    : is_cohort     ? &none
                                                                    : &policy->quota_prices;
    struct quota_log_change owner = {.owner = name,
                                     .mode = fleet_mode_of(state),
                                     .parent = cohort_owner(queue->parent, arena),
                                     .account = billed ? billed->account : NULL,
                                     .currency = prices->count ? policy->currency : NULL};

    LIST_EACH(quota, &queue->quotas) {
        struct policy_quota_price price =
            policy_quota_price_of(prices, quota->resource, quota->flavor);

        if (policy_counts(policy, quota->resource) && (quota->nominal || quota->lending_text))
            ARENA_ADD(arena, &owner.quota,
                      {quota->flavor, quota->resource, quota->nominal, quota->lending_text,
                       spell_price(price.per_hour_micro, arena),
                       spell_price(price.lent_credit_micro, arena)});
    }
    return owner;
}

static int compare_owners(const void *a, const void *b)
{
    return strcmp(((const struct quota_log_change *)a)->owner,
                  ((const struct quota_log_change *)b)->owner);
}

quota_log_changes fleet_list_owners(const struct fleet *fleet, const struct fleet_scope *scope,
                                    struct arena *arena)
{
    quota_log_changes owners = {0};
    struct billed *all = NULL;

    if (!scope->state || !scope->state->policy)
        return owners;
    LIST_EACH(tenant, &scope->state->policy->tenants)
        add(&all,
            (struct billed){tenant->cluster_queue, tenant->account,
                            .prices = &tenant->quota_prices},
            arena);
    LIST_EACH(queue, &scope->queues) {
        pass_up(fleet, scope, *queue, &all, arena);
        ARENA_ADD(arena, &owners, describe(scope->state, *queue, all, arena));
    }
    LIST_EACH(cohort, &scope->cohorts)
        ARENA_ADD(arena, &owners, describe(scope->state, *cohort, all, arena));
    HASH_CLEAR(hh, all);
    LIST_SORT(&owners, compare_owners);
    return owners;
}

#include "plan/quota/bookings.h"

#include "fleet/bookings.h"
#include "fleet/owned.h"
#include "plan/snapshot/quota_tree.h"

#define USUAL_GRACE_MS (30 * SECOND_MS)

/* How long before its time a booking's owner may be told by the work that it submits. */
static duration_ms longest_class_return(const struct policy *policy)
{
    duration_ms longest = policy->recalls_preexisting ? policy->preexisting_notice : 0;

    LIST_EACH(class, &policy->classes)
        if ((*class)->yields)
            longest = GREATER(longest, (*class)->yield.min_runtime + (*class)->yield.notice);
    return longest + USUAL_GRACE_MS;
}

static duration_ms longest_return(const struct cohort *cohort)
{
    duration_ms longest = longest_class_return(cohort->policy);

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        if (job->presence != STAYING)
            continue;
        if (job->ungated || (job->under_terms && job->class_yields))
            longest = GREATER(longest, job->class_min_runtime + job->class_notice + job->grace);
        if (!job->under_terms && cohort->policy->recalls_preexisting)
            longest = GREATER(longest, cohort->policy->preexisting_notice + job->grace);
    }
    return longest;
}

static size_t booked_fr(const struct cohort *cohort, const struct tenant *tenant,
                        const struct policy_booking *booking, const struct policy_amount *amount)
{
    const struct fleet_quota *quota =
        fleet_booked_quota(cohort->scope, tenant->queue, booking, amount);

    return quota && fleet_quota_owned(cohort->scope, tenant->queue, quota)
               ? flavor_resource_find(cohort, quota->flavor, quota->resource)
               : NO_FLAVOR_RESOURCE;
}

static bool is_possible(const struct cohort *cohort, const struct tenant *tenant,
                        const struct policy_booking *booking)
{
    return !fleet_booking_flaw(cohort->scope, cohort->policy, tenant->queue, booking,
                               cohort->arena);
}

static quantity_milli arrived(const struct cohort *cohort, const struct tenant *tenant, size_t fr,
                              instant_ms since)
{
    quantity_milli total = 0;

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        /* Only work that cannot yield has been found owned so far. */
        if (job->tenant == tenant && job->fit && job->fit->owned &&
            job->workload->submitted_at >= since)
            total += amounts_of(job_amounts(job), fr);
    }
    return total;
}

static instant_ms expected_from(const struct cohort *cohort, const struct policy_booking *booking)
{
    return booking->at - longest_class_return(cohort->policy) - 2 * REACTION_MS;
}

/* Work that could have come for several bookings counts once, for the earliest. */
static quantity_milli taken_of(const struct cohort *cohort, const struct tenant *tenant,
                               const struct policy_booking *booking, size_t fr)
{
    instant_ms from = expected_from(cohort, booking), first_from = from;
    quantity_milli booked_before = 0;

    LIST_EACH(other, &tenant->entry->bookings) {
        bool is_earlier = other->at != booking->at ? other->at < booking->at : other < booking;

        if (!is_earlier || other->at + other->wait <= from || !is_possible(cohort, tenant, other))
            continue;
        LIST_EACH(amount, &other->resources)
            if (booked_fr(cohort, tenant, other, amount) == fr) {
                booked_before += amount->quantity;
                first_from = LESSER(first_from, expected_from(cohort, other));
            }
    }
    return LESSER(arrived(cohort, tenant, fr, from),
                  GREATER(arrived(cohort, tenant, fr, first_from) - booked_before, 0));
}

/* NULL if nothing of it is open. */
static const struct job *claim(const struct cohort *cohort, const struct tenant *tenant,
                               struct holdings *unfilled, const struct policy_booking *booking)
{
    struct job *job = ARENA_NEW(cohort->arena, struct job, 1);
    struct fit *fit = ARENA_NEW(cohort->arena, struct fit, 1);
    struct terms *terms = ARENA_NEW(cohort->arena, struct terms, 1);

    *job = (struct job){.booking = booking,
                        .tenant = tenant,
                        .key = booking->name,
                        .state = JOB_PENDING,
                        .since = expected_from(cohort, booking),
                        .fit = fit,
                        .terms = terms};
    *fit = (struct fit){.owned = true, .is_claim = true};
    *terms = (struct terms){.claimed_at = job->since, .due = booking->at - REACTION_MS};
    terms->far_off = !REACHED(cohort, terms->due - REACTION_MS);
    LIST_EACH(amount, &booking->resources) {
        size_t fr = booked_fr(cohort, tenant, booking, amount);

        if (fr == NO_FLAVOR_RESOURCE)
            continue;
        quantity_milli open = amount->quantity - taken_of(cohort, tenant, booking, fr);
        open = GREATER(LESSER(open, holdings_available(unfilled, tenant, fr, POOL_NONE)), 0);
        holdings_take(unfilled, tenant, (struct amount){fr, open}, POOL_NEW, &fit->draws);
        amounts_add(cohort->arena, &fit->demand.amounts, fr, open);
    }
    return fit->demand.amounts.count ? job : NULL;
}

job_list bookings_claim(const struct cohort *cohort, struct holdings *unfilled)
{
    job_list claims = {0};
    duration_ms window = 0;

    LIST_EACH(tenant, &cohort->tenants) {
        if (!tenant->entry)
            continue;
        LIST_EACH(booking, &tenant->entry->bookings) {
            if (REACHED(cohort, booking->at + booking->wait) ||
                !is_possible(cohort, tenant, booking))
                continue;
            window = window ? window : longest_return(cohort) + 2 * REACTION_MS;
            if (!REACHED(cohort, booking->at - window))
                continue;
            const struct job *job = claim(cohort, tenant, unfilled, booking);
            if (job)
                ARENA_ADD(cohort->arena, &claims, job);
        }
    }
    return claims;
}

static bool is_claim(const struct cohort *cohort, const struct policy_booking *booking)
{
    LIST_EACH(job, &cohort->ownership->bookings)
        if ((*job)->booking == booking)
            return true;
    return false;
}

instant_ms bookings_lend_until(const struct cohort *cohort, const struct job *job)
{
    instant_ms first = TIME_NEVER;

    LIST_EACH(each, &cohort->ownership->bookings) {
        const struct job *booking = *each;
        instant_ms warn_by = booking->terms->due - REACTION_MS - job_lead(job);

        if (amounts_overlap(job_demand(booking), job_amounts(job)) &&
            job_earliest_notice(cohort, job) < warn_by && !REACHED(cohort, warn_by))
            first = LESSER(first, booking->terms->due);
    }
    return first;
}

bool bookings_outlasted(const struct cohort *cohort, const struct job *job)
{
    instant_ms back_at = job_back_at(cohort, job);

    if (back_at <= cohort->now + longest_class_return(cohort->policy))
        return false;
    LIST_EACH(tenant, &cohort->tenants) {
        if (!tenant->entry)
            continue;
        LIST_EACH(booking, &tenant->entry->bookings)
            LIST_EACH(amount, &booking->resources)
                if (booking->at > cohort->now && booking->at - REACTION_MS < back_at &&
                    !is_claim(cohort, booking) &&
                    amounts_of(job_demand(job), booked_fr(cohort, tenant, booking, amount)) &&
                    is_possible(cohort, tenant, booking))
                    return true;
    }
    return false;
}

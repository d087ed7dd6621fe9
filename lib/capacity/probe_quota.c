/* How many jobs Kueue's quota and the gate let through.
 *
 * A tenant's jobs are tried as one that is as large as all together, which the quota and the bound
 * judge alike. Tenants draw in turn, each as much as it can. */
#include "capacity/probe.h"
#include "plan/decide/gate_checks.h"
#include "plan/quota/bookings.h"
#include "plan/quota/terms.h"
#include "plan/snapshot/quota_tree.h"

/* Work that is firm within its tenant's quota is tried as that first, and the rest as a loan. */
static const char OUTGROWS[] = LIMIT_QUOTA;

/* Counts the probe's job in the bound, or says why it cannot be. The quota is not its concern. */
typedef const char *way_in(struct probe *probe);

/* That of the probe's flavor, or else of the first flavor that covers the resource. */
static size_t fr_for(const struct probe *probe, const char *resource)
{
    const char *flavor = probe->cohort->flavor_resources.items[probe->fr].flavor;
    const struct fleet_quota *found = NULL;

    LIST_EACH(quota, &probe->job.tenant->queue->quotas)
        if (text_equal(quota->resource, resource) && (!found || text_equal(quota->flavor, flavor)))
            found = quota;
    return found ? flavor_resource_find(probe->cohort, found->flavor, resource)
                 : NO_FLAVOR_RESOURCE;
}

static void ask_for(struct probe *probe, size_t fr, quantity_milli quantity)
{
    amounts *demand = &probe->fit->demand.amounts;

    if (fr != NO_FLAVOR_RESOURCE && quantity)
        demand->items[demand->count++] = (struct amount){fr, quantity};
}

/* Siblings share their Cohort's quota, so what one owns is gone for the next. */
static void take_owned(struct probe *probe)
{
    probe->fit->draws.count = 0;
    if (probe->fit->owned)
        LIST_EACH(amount, job_demand(&probe->job))
            holdings_take(probe_holdings(probe), probe->job.tenant, *amount, probe_pooling(probe),
                          &probe->fit->draws);
}

static void submit(struct probe *probe, const struct tenant *tenant, int64_t jobs)
{
    struct job *job = &probe->job;
    quantity_milli pods = (quantity_milli)jobs * probe->shape.pods;

    job->tenant = tenant;
    probe->fit->demand.amounts.count = 0;
    ask_for(probe, probe->fr, pods * probe->shape.units * QUANTITY_UNIT);
    ask_for(probe, fr_for(probe, "pods"), pods * QUANTITY_UNIT);
    LIST_EACH(request, &probe->query->requests)
        ask_for(probe, fr_for(probe, request->resource), pods * request->quantity);

    probe->fit->owned = true;
    LIST_EACH(amount, job_demand(job))
        probe->fit->owned &= amount->quantity <= probe_owned(probe, tenant, amount->fr);
    if (job->class_bursts) {
        probe->fit->owned &= !probe->is_above_quota;
        probe->terms->yields = !probe->fit->owned;
        probe->terms->due =
            probe->fit->owned ? terms_due(job->class, probe->cohort->now) : TIME_NEVER;
    }
    probe->terms->lent_until =
        job->terms->yields ? bookings_lend_until(probe->cohort, job) : TIME_NEVER;
}

static const char *closed_queue(const struct probe *probe)
{
    const struct tenant *tenant = probe->job.tenant;

    if (!tenant->queue->admits)
        return reason_name(REASON_QUEUE_STOPPED);
    if (probe->query->unattended && tenant->queue->gated)
        return LIMIT_NO_CONTROLLER;
    return tenant_fill(probe->cohort, tenant)->blocked_head ? reason_name(REASON_BEHIND_HEAD)
                                                            : NULL;
}

static const char *admit(struct probe *probe)
{
    const struct job *job = &probe->job;
    const struct tenant *tenant = job->tenant;
    const char *reason = closed_queue(probe);

    if (reason)
        return reason;
    if (tenant->queue->strict_fifo && probe->queued[tenant->quota.index])
        return reason_name(REASON_BEHIND_HEAD);
    if (!quota_fits(probe->cohort, tenant, job_demand(job)))
        return job->fit->owned ? LIMIT_LENT : LIMIT_QUOTA;
    if (!probe_is_gated(probe, tenant))
        return NULL;

    /* What the gate asks of nodes, probe_nodes.c answers for all the jobs at once. */
    struct decision decision =
        gate_check(probe->cohort, job, GATE_ALL & ~(GATE_NODES | GATE_PLACE));
    gate_commit(probe->cohort, job, decision);
    return decision.refusal.reason == REASON_DOES_NOT_FIT ? LIMIT_QUOTA
                                                          : reason_name(decision.refusal.reason);
}

/* A claim with no promise gets victims only if the gate would then admit it. */
static const char *claim(struct probe *probe)
{
    const struct cohort *cohort = probe->cohort;
    const struct job *job = &probe->job;

    if (closed_queue(probe) || !job->fit->owned ||
        !quota_fits(cohort, job->tenant, job_demand(job)))
        return LIMIT_QUOTA;
    if (probe->class->promises || (!(job->terms->yields && bookings_outlasted(cohort, job)) &&
                                   bound_serve(cohort->bound, job).row != BOUND_NO_ROW))
        return NULL;
    return reason_name(REASON_TOO_SLOW);
}

static const char *borrow(struct probe *probe)
{
    return quota_fits(probe->cohort, probe->job.tenant, job_demand(&probe->job)) ? NULL
                                                                                 : LIMIT_QUOTA;
}

/* The most jobs of one tenant that pass, up to `most`; `reason` is why one more does not. */
static int64_t search(struct probe *probe, const struct tenant *tenant, int64_t most, way_in *way,
                      const char **reason)
{
    int64_t passes = 0;

    while (passes < most) {
        /* Most tenants get nothing once the first have drawn. */
        int64_t jobs = passes ? passes + (most - passes + 1) / 2 : 1;

        submit(probe, tenant, jobs);
        size_t mark = trial_begin(probe->cohort->trial);
        bool outgrows = probe->job.class_bursts && !probe->is_above_quota && !probe->fit->owned;
        take_owned(probe);
        const char *refusal = outgrows ? OUTGROWS : way(probe);
        trial_roll_back(probe->cohort->trial, mark);
        if (refusal) {
            *reason = refusal;
            most = jobs - 1;
        } else {
            passes = jobs;
        }
    }
    return passes;
}

/* How much one tenant's limit says about the class. To one that yields, quota can seem lent only
 * because other tenants have just drawn it. */
static int weight_of(const struct probe *probe, const char *reason)
{
    if (!reason)
        return 0;
    if (text_equal(reason, reason_name(REASON_QUEUE_STOPPED)) ||
        text_equal(reason, reason_name(REASON_BEHIND_HEAD)))
        return 1;
    return text_equal(reason, LIMIT_QUOTA) ||
                   (text_equal(reason, LIMIT_LENT) && probe->class->yields)
               ? 2
               : 3;
}

/* Counts as many of one tenant's jobs as pass. */
static int64_t draw_for(struct probe *probe, const struct tenant *tenant, int64_t most, way_in *way,
                        const char **reason)
{
    int64_t drawn = search(probe, tenant, most, way, reason);

    if (drawn) {
        submit(probe, tenant, drawn);
        take_owned(probe);
        way(probe);
        quota_take(probe->cohort, tenant, job_demand(&probe->job));
    }
    return drawn;
}

static int64_t draw(struct probe *probe, int64_t most, way_in *way, const char **limit)
{
    size_t mark = trial_begin(probe->cohort->trial);
    const struct terms of_class = *probe->terms;
    int64_t total = 0;

    *limit = NULL;
    LIST_EACH(tenant, &probe->tenants) {
        const char *reason = NULL;

        total += draw_for(probe, *tenant, most - total, way, &reason);
        if (reason == OUTGROWS) {
            reason = NULL;
            probe->is_above_quota = true;
            total += draw_for(probe, *tenant, most - total, way, &reason);
            probe->is_above_quota = false;
        }
        if (weight_of(probe, reason) > weight_of(probe, *limit))
            *limit = reason;
    }
    trial_roll_back(probe->cohort->trial, mark);
    probe->terms->yields = of_class.yields;
    probe->terms->due = of_class.due;
    return total;
}

int64_t probe_admit(struct probe *probe, int64_t most, const char **limit)
{
    return draw(probe, most, admit, limit);
}

int64_t probe_claim(struct probe *probe, int64_t most)
{
    return draw(probe, most, claim, &(const char *){NULL});
}

quantity_milli probe_quota(const struct probe *probe)
{
    struct probe bare = *probe;
    quantity_milli owned = 0;
    size_t mark = trial_begin(probe->cohort->trial);

    LIST_EACH(tenant, &probe->tenants) {
        struct amount all = {probe->fr, probe_owned(probe, *tenant, probe->fr)};

        holdings_take(probe_holdings(probe), *tenant, all, POOL_NONE, NULL);
        owned += all.quantity;
    }
    trial_roll_back(probe->cohort->trial, mark);
    if (!probe->class->yields)
        return owned;

    bare.query = &(struct supply_query){0};
    bare.shape = (struct supply_shape){1, 1};
    return GREATER(owned,
                   QUANTITY_UNIT * draw(&bare, INT64_MAX - 1, borrow, &(const char *){NULL}));
}

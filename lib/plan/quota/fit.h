/* What this stage finds of each job: how it fits its tenant's quota, and the terms that follow. */
#pragma once

#include "plan/quota/holdings.h"
#include "plan/snapshot/job.h"

/* The quota that waiting work has reserved, or would get. */
struct demand {
    amounts amounts;
    LIST(struct flavor_choice {
        size_t pod_set;
        const char *flavor;
    })
    flavors;         /* empty once it is reserved */
    bool incomplete; /* its queue has no flavor for some of it */
};

/* Step 2's result. Admitted work has only `owned`. */
struct fit {
    bool owned;
    bool is_claim;
    bool would_borrow;      /* Kueue would give it more, or other, quota than its tenant owns */
    bool awaits_own_flavor; /* so it is held, but Kueue will prefer that flavor once it has room */
    bool lacks_promise; /* work that could not be gone in time may hold what it needs of the pool */
    draw_list draws;    /* if it is owned */
    struct demand demand;
    const struct flavor_resource *lacks; /* where its tenant has too little, or NULL */
    struct why no_claim;
    struct why misfit; /* how its demand breaks its class */

    /* See displacing.h. */
    bool displaces;      /* room is made for it, or has just been. Unless it is owned, as a loan. */
    bool takes_room;     /* it would, but can borrow what is idle */
    job_list displaced;  /* the work that has yet to make way for it */
    amounts beyond_firm; /* its demand, less what firm work among that holds */
    amounts beyond_all;  /* and less what any of that holds */
};

/* Step 3's result. */
struct terms {
    bool yields;
    bool requested; /* the operator has it recalled, whether or not it yields */
    bool far_off;   /* a booking whose time has not come: it keeps quota only from slow work */
    duration_ms notice, min_runtime;
    instant_ms gone_at;    /* if it is leaving; or if it yields, were it made a victim now */
    instant_ms lent_until; /* the first booking that it need not be warned for yet, or TIME_NEVER */
    instant_ms claimed_at;
    instant_ms due; /* TIME_NEVER without a promise */
};

/* What step 2 notes of one tenant. */
struct tenant_fill {
    quantity_milli *unfilled;  /* by `fr`, what the waiting job whose turn it is could own */
    quantity_milli *overdrawn; /* what its admitted work has beyond that quota */
    quantity_milli *in_loans;  /* of loans so far that could be firm, and do not fit; or NULL */
    bool has_claim;            /* one that is pending */
    const struct job *blocked_head; /* under StrictFIFO */
    const struct job *first_aside;  /* in its queue's order; see decide/aside.h */
};

struct ownership {
    job_list jobs;     /* in the order in which they fill quota */
    job_list bookings; /* those that are claims, each as a job with no Workload */
    struct holdings *unfilled, *claimable; /* after all work, and before the work that can yield */
    struct tenant_fill *tenants;           /* by the index of their quota node */
};

static inline const struct tenant_fill *tenant_fill(const struct cohort *cohort,
                                                    const struct tenant *tenant)
{
    return &cohort->ownership->tenants[tenant->quota.index];
}

/* It has several pod sets, and its queue several flavors for them. */
static inline bool job_may_mix_flavors(const struct job *job)
{
    if (job->workload->pod_sets.count > 1 && job->tenant->queue)
        LIST_EACH(quota, &job->tenant->queue->quotas)
            if (quota->flavor_index > 0)
                return true;
    return false;
}

static inline bool job_stands_aside(const struct job *job)
{
    return job->state == JOB_HELD && job->held_for == REASON_STANDING_ASIDE;
}

/* Whether it has a place in its queue's order. It does while a hold is only on its way. */
static inline bool job_is_in_line(const struct job *job)
{
    return job->state == JOB_PENDING || job_stands_aside(job) ||
           (job_hold_may_fail(job) && !job->workload->reserved_in);
}

static inline const amounts *job_demand(const struct job *job)
{
    return &job->fit->demand.amounts;
}

/* What it has, or else what it waits for. */
static inline const amounts *job_amounts(const struct job *job)
{
    return job_waits(job) ? job_demand(job) : &job->usage;
}

static inline bool job_is_displaced_by(const struct job *job, const struct job *urgent)
{
    LIST_EACH(each, &urgent->fit->displaced)
        if (*each == job)
            return true;
    return false;
}

/* For its receipt. Running work becomes firm only by promotion. */
static inline enum receipt_ownership job_ownership(const struct job *job)
{
    return job->fit->owned && !job_awaits_promotion(job) ? OWNERSHIP_OWNED : OWNERSHIP_BORROWED;
}

/* Whether the decision on its receipt says rightly whether it is to be firm. */
static inline bool job_firmness_is_recorded(const struct job *job)
{
    return !job->class_bursts || job->start->quota.ownership == job_ownership(job);
}

static inline bool job_is_promised(const struct job *job)
{
    return job->terms->due < TIME_NEVER;
}

/* From notice to the end of its pods' grace. */
static inline duration_ms job_lead(const struct job *job)
{
    return job->terms->notice + job->grace;
}

/* From admission to the soonest that it can be gone again. */
static inline duration_ms job_return_time(const struct job *job)
{
    return job->terms->min_runtime + job_lead(job);
}

/* The soonest that notice may be given; for work that waits, as if it were admitted now. */
static inline instant_ms job_earliest_notice(const struct cohort *cohort, const struct job *job)
{
    return GREATER(cohort->now, job_run_start(cohort, job) + job->terms->min_runtime);
}

/* The soonest that it can be gone: by a new recall, or by its maximum execution time. */
static inline instant_ms job_back_at(const struct cohort *cohort, const struct job *job)
{
    return LESSER(job_earliest_notice(cohort, job) + job_lead(job), job->ends_at);
}

/* The bound, which says whether every promise can still be kept.
 *
 * Row (h, T) is the demand at T from now if every owner with a horizon up to h returns at T - h:
 *
 *   - each such tenant's whole quota, and its Cohorts'; beyond that, and for any other tenant, its
 * work that cannot yield and its claims due by T;
 *   - and all yielding work that could still be there: a victim until it is gone, and other work
 *     until it could be back, or for good if it needs more than h from notice to leaving.
 *
 * If no row exceeds the quota, promises hold in whatever order owners return: an owner who comes at
 * T - h finds that all which is counted out of that row can be gone by T. The rows with h = 0 are
 * the claims that have really come, and are what makes victims.
 *
 * Rows are kept for each flavor's resource and each quota node that limits it, and usage climbs the
 * tree as it does in Kueue. Demand falls only when work leaves, so there is a T for each such time,
 * and a claim counts from the last one before it is due. A last row, after all of them, holds the
 * claims with no promise. Owned work always counts there, so they recall only loans.
 *
 * Rows that were too full before any claim was counted are an exposure. They make no victims unless
 * the policy says so and stop no promised claim, but nothing else may add to them. A loan that can
 * be back within their horizon adds to none. */
#pragma once

#include "plan/quota/fit.h"

#define BOUND_NO_ROW SIZE_MAX

/* Which kinds of row refused something. */
struct bound_refusal {
    bool by_claim;
    bool by_exposure;
    duration_ms horizon; /* the shortest that was in the way, or 0 */
};

/* How a waiting claim could be served, with the victims that are counted. */
struct bound_service {
    size_t row;          /* from which it would count; BOUND_NO_ROW if it cannot be served */
    instant_ms ready_by; /* its due time, or the soonest after it that its victims can be gone */
    bool starved;        /* the victims would not free enough quota for it */
};

/* Counts all that is present, with no victim. `claims` only decide which rows there are. */
struct bound *bound_build(const struct cohort *cohort, const job_list *claims);

/* Call it once, when the victims of earlier plans are counted and no claim is. */
void bound_find_exposure(struct bound *bound);
quantity_milli bound_exposure(const struct bound *bound, size_t fr);

/* Whether, in an exposure, a new loan would find quota and no devices, or only those that a claim
 * waits for. */
bool bound_lacks_devices(const struct bound *bound, struct amount amount);

/* Counts recallable work as a victim that is gone by `gone_at`. */
void bound_recall(struct bound *bound, const struct job *job, instant_ms gone_at);

/* Undoes that, if the rows allow it. */
bool bound_spare(struct bound *bound, const struct job *job, instant_ms gone_at);

/* For a trial: counts work that is present out of every row; or with -1, in again. */
void bound_forget(struct bound *bound, const struct job *job, int sign);

/* Lets a victim stay until `later`, if the rows allow it. */
bool bound_delay(struct bound *bound, const struct job *job, instant_ms gone_at, instant_ms later);

/* Counts a claim, if it can be served. Add claims earliest first. */
struct bound_service bound_serve(struct bound *bound, const struct job *claim);
void bound_withdraw(struct bound *bound, const struct job *claim, size_t row);

/* A booking is matched to no nodes, so from its row on, quota with no device behind it counts as
 * taken, as far as victims can make up for that. Call it once for an `fr`, after all claims. */
void bound_discount_missing(struct bound *bound, size_t fr, size_t from);

/* Whether waiting work could run from now with no new victim, and counting it so. `row` is that of
 * its claim, if that is served. */
bool bound_allows(const struct bound *bound, const struct job *job, size_t row,
                  struct bound_refusal *refusal);
void bound_admit(struct bound *bound, const struct job *job, size_t row);

/* Counts a loan that fits its tenant's quota as firm, if the rows allow it. */
bool bound_promote(struct bound *bound, const struct job *job);

/* Wakes the plan when `time` comes within each horizon. */
void bound_wake_before(const struct bound *bound, instant_ms time);

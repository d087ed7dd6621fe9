/* Which claims reclaimd works for, and how far each has got. */
#pragma once

#include "plan/bound/bound.h"
#include "plan/nodes/claimants.h"

enum claim_standing {
    CLAIM_IGNORED, /* nothing that reclaimd could do would start it */
    CLAIM_SERVED,
    CLAIM_STARVED, /* recalling all that can be recalled would not free enough quota */
    CLAIM_STALLED,
    CLAIM_NO_NODES,
};

/* Only claims.c writes to one. */
struct claim {
    const struct job *job;
    enum claim_standing standing;
    size_t row;          /* of the bound, while it waits and is served; else BOUND_NO_ROW */
    instant_ms ready_by; /* its due time, or the soonest after it that its victims can be gone */
    const struct claimant *nodes; /* all zeroes unless it was tried on them */
    bool has_room;                /* in Kueue's quota, after the claims before it */
    bool timed;                   /* it has room, and is expected to take it */
    bool stalls;                  /* it has had room for too long */
    instant_ms free_at;           /* when what it needs will be free; TIME_NEVER if unknown */
};

/* What the claims mean for one flavor's resource. */
struct claimed {
    enum receipt_cause cause; /* for work that is recalled from it; 0 if no claim waits for it */
    instant_ms since;         /* when the oldest of those began */
    bool is_pressing;         /* one is not a booking whose time is far off */
    bool is_closed;           /* one needs all that comes free, so nothing is lent */
    bool is_short;            /* one finds no room in it */
};

struct claims {
    /* With bookings, and owned work that waits for nodes, but none that has stalled. Earliest
     * first.
     */
    job_list jobs;
    struct claimants claimants;
    struct pod_priorities *pod_priorities;
    struct steering *steering; /* from step 6 on */
    struct claimed *claimed;   /* by `fr` */
};

/* Step 4. Gives each job that wants serving a `claim`. */
struct claims *claims_gather(const struct cohort *cohort);

/* Within step 5, once all that could leave is counted as a victim: adds them to the bound. One that
 * would only borrow is taken to be served, and is not counted yet. */
void claims_serve(const struct cohort *cohort, struct claims *claims);

/* Then each of those, once the others have been spared, so that it makes no victim but its own. */
void claim_serve_borrower(const struct cohort *cohort, const struct job *job, bool may_borrow);

/* Then puts them in the order in which they can be served, and tries them on the idle nodes. */
void claims_survey(const struct cohort *cohort, struct claims *claims);

/* Then, once nodes have been cleared: takes out of the bound those that have no place. */
void claims_follow_nodes(const struct cohort *cohort, struct claims *claims);

/* Then fills in `claimed`, but for `is_short`. */
void claims_add_up(const struct cohort *cohort, struct claims *claims);

/* Step 6. Gives the quota that is free to the claims in turn, and says when each will have the
 * rest.
 */
void claims_conclude(const struct cohort *cohort, struct claims *claims,
                     const departure_list *departures);

/* The job's claim; or one of all zeroes, which is CLAIM_IGNORED. */
const struct claim *claim_of(const struct job *job);

/* Whether it waits for quota that reclaimd is to find for it now. */
bool claim_lacks_quota(const struct claim *claim);

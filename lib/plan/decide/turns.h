/* Under fairSharing or hierarchicalReclaim: which waiting borrowers get what is free, and for which
 * loans are recalled. */
#pragma once

#include "plan/decide/claims.h"
#include "plan/rules/shares.h"

enum turn {
    TURN_NONE,
    TURN_ROOM,    /* it has room, or will once those who are leaving anyway are gone */
    TURN_RECALLS, /* loans are recalled for it */
    TURN_NEXT,    /* it was overtaken, so what comes free is kept for it */
};

/* This step's result for work that waits to borrow. */
struct borrower {
    const struct job *job;
    enum turn turn;
    enum reason reason;    /* for its receipt, which is how a turn outlasts the plan; or none */
    bool needs_receipt;    /* if it has none yet */
    bool has_room;         /* in Kueue's quota now, after the turns before its own */
    bool out_of_turn;      /* it would take what goes to another */
    bool stalled;          /* by its receipt */
    instant_ms stalled_at; /* if it is just stalling */
};

struct turns {
    LIST(struct borrower *) borrowers;
    LIST(struct fleet_handover) handovers; /* that this plan's recalls make */
    victim_list victims;
};

static inline bool job_waits_to_borrow(const struct job *job)
{
    return job_waits(job) && job->terms->yields &&
           job->fit->no_claim.reason == REASON_DOES_NOT_FIT &&
           (!job->claim || job->claim->standing == CLAIM_IGNORED) && job->tenant->queue;
}

/* Gives each such job a `borrower`, and each loan that must leave for one a `victim`. The bound
 * goes on counting those loans, so nothing comes to rely on their leaving. Never NULL. */
const struct turns *turns_plan(const struct cohort *cohort);

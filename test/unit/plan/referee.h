/* Checks the six guarantees at each step of a world, against what really happened there. */
#pragma once

#include "world.h"

enum guarantee {
    LENDS_ONLY_WHAT_CAN_COME_BACK = 1,
    OWNER_NEVER_DEPENDS_ON_BORROWER,
    NOTICE_IS_NEVER_CUT_SHORT,
    NO_NEEDLESS_HARM,
    RECEIPTS_SAY_WHAT_WAS_OBSERVED,
    A_CRASH_CHANGES_NOTHING,
};

struct referee {
    enum guarantee broken; /* the first; 0 if none is */
    struct error how;

    /* The test judges promises and the need for each victim itself, since it has what the referee
     * knows nothing of, such as bookings, or a scheduler that is not steered. */
    bool fragments;
    instant_ms upset_at; /* when the operator or a failure last broke the bound from outside */
    instant_ms up_since;
    instant_ms shaken_until;

    /* Tampers with a plan before it is judged, to show that the referee would notice. */
    void (*saboteur)(struct world *world, struct plan *plan);

    /* How often each check had something to judge. */
    struct referee_tally {
        long promises, evictions, victims, restarts, requests, externals, bills, handovers,
            displaced, promoted, overtaken, discounts;
    } tally;

    /* The evictions for fair shares, with what each of the two tenants was to borrow then. */
    LIST(struct referee_handover {
        int from;
        int to;
        instant_ms time;
        int left;
        int gained;
    })
    handovers;
};

/* Takes over the world's hooks and context. */
void referee_watch(struct referee *referee, struct world *world);

/* Excuses the promises that work admitted before now may break. */
void referee_excuse(struct world *world);

/* world_crash(), with the deadlines that fall in it excused. */
void referee_crash(struct world *world, duration_ms down);

/* Deletes all work, and checks that nothing is left behind. */
void referee_finish(struct world *world);

/* For the referee's own files. */
void referee_fault(struct world *world, enum guarantee guarantee, const struct world_job *job,
                   const char *what);
void referee_check_later_pods(struct world *world, const struct world_job *job);
void referee_check_share(struct world *world, const struct world_job *victim);
void referee_check_handover(struct world *world, const struct world_job *victim);
void referee_check_external(struct world *world, const struct world_job *job); /* at the end */
void referee_check_receipt(struct world *world, const struct world_job *job,
                           const struct plan_write *write);

/* When a victim is to be gone; TIME_UNSET for other work. */
instant_ms referee_victim_gone_at(const struct world *world, const struct world_job *job);

/* Whether the nodes would hold a claim, had all loans been recalled when it came. */
bool referee_could_be_placed(const struct world *world, const struct world_job *claim);

/* Whether some claim might have no place if this victim stayed. */
bool referee_frees_a_node(const struct world *world, const struct world_job *victim);

/* Whether the claim has a place once all victims are gone, and none if this one stays. */
bool referee_is_in_the_way(const struct world *world, const struct world_job *victim,
                           const struct world_job *claim);

/* Whether its tenant's more urgent work needs this victim, beside the others that it has. */
bool referee_is_displaced(struct world *world, const struct world_job *job);

/* Of a StartReceipt that begins or keeps a saver's period. */
void referee_check_discount(struct world *world, const struct world_job *job,
                            const struct start_receipt *receipt);

/* Of a StartReceipt that stops a clock or promotes a loan. */
void referee_check_standing(struct world *world, const struct world_job *job,
                            const struct start_receipt *receipt);

/* A few rounds, each of which may lose its writes or its events. */
#define REFEREE_SLACK_MS (2 * SECOND_MS)

/* Every reason for which work waits or is held. reasons.c has the name that users see for each, its
 * usual words, and whose fault a miss is; docs/reference/fields.md lists them. */
#pragma once

#include "receipt/receipt.h"

enum reason {
    REASON_NONE,

    /* It does not wait. */
    REASON_RUNNING,
    REASON_FINISHED,
    REASON_DELETED,
    REASON_ON_HOLD,
    REASON_DRILL, /* why it was admitted */

    /* reclaimd holds it. */
    REASON_RECALLED,
    REASON_OWNER_WAITING,
    REASON_BEHIND_CLAIM,
    REASON_STANDING_ASIDE,
    REASON_OUT_OF_TURN,
    REASON_DISPLACING,
    REASON_SLOW_LOAN,
    REASON_NO_DOMAIN,
    REASON_NO_PLACE,
    REASON_WOULD_PREEMPT,
    REASON_PAUSED,
    REASON_EXPOSURE,
    REASON_WOULD_BORROW,
    REASON_TOO_SLOW,
    REASON_DOES_NOT_FIT,
    REASON_NO_CHECKPOINT,
    REASON_FLEETING_FOLDER,
    REASON_UNTESTED,
    REASON_RECIPE_FAILED,
    REASON_DRILL_UNDER_WAY,
    REASON_WRONG_FLAVOR,
    REASON_WRONG_TOPOLOGY,
    REASON_UNKNOWN_CLASS,
    REASON_NO_PODS,
    REASON_UNKNOWN, /* the hold's annotation names none of these */

    /* No quota would help it. */
    REASON_NO_QUEUE,
    REASON_QUEUE_STOPPED,
    REASON_QUEUE_CLOSED,
    REASON_NO_FLAVOR,
    REASON_INVALID_REQUESTS,
    REASON_NO_VOLUME,
    REASON_BEHIND_HEAD,
    REASON_BACKING_OFF,
    REASON_ADMISSION_GATED,
    REASON_FAILED_CHECK,
    REASON_DEACTIVATED,

    /* It is on its way. */
    REASON_QUEUED,
    REASON_QUEUED_TO_BORROW,
    REASON_FAIR_SHARE,
    REASON_NEXT_TO_BORROW,
    REASON_MAKING_ROOM,
    REASON_RECALLING,
    REASON_LENT,
    REASON_RECALLS_PAUSED,
    REASON_CANNOT_RECALL,
    REASON_NO_NODES,
    REASON_STALLED,
    REASON_ADMITTING,
    REASON_OBSTRUCTED,
    REASON_PLACING,
    REASON_LAUNCHING,
    REASON_EVICTING,
};

/* A reason, in words that name no other tenant. All zeroes is no reason. */
struct why {
    enum reason reason;
    enum receipt_owner owner; /* of a miss */
    const char *message;
    const char *remedy; /* for a hold */
    const char *node;   /* one that is known to be at fault, or NULL */
    const char *cause;  /* what else shows that the provider is, or NULL */
    instant_ms since;   /* when it began, if it was only recognised later */
};

const char *reason_name(enum reason reason); /* NULL for none */
enum reason reason_named(const char *name);  /* the reverse */

/* In its usual words, which are constants. */
struct why why_of(enum reason reason);

/* In other words. With no `remedy`, it keeps the usual one. */
struct why why_worded(enum reason reason, const char *message, const char *remedy);

/* In other words, where the fault is not the usual one's. */
struct why why_blaming(enum reason reason, enum receipt_owner owner, const char *message);

#include "plan/reasons.h"

#include "base/text.h"
#include "fleet/names.h"

/* A reason has no message here if that always names something, such as a class or a pod. Of two
 * with one name, the hold comes first. */
static const struct {
    const char *name;
    enum receipt_owner owner;
    const char *message, *remedy;
} reasons[] = {
    [REASON_RUNNING] = {.name = "Running"},
    [REASON_FINISHED] = {.name = "Finished", OWNER_TENANT},
    [REASON_DELETED] = {.name = "Deleted", OWNER_TENANT},
    [REASON_ON_HOLD] = {.name = "OnHold", OWNER_TENANT},
    [REASON_DRILL] = {.name = "Drill",
                      0,
                      "its recipe is untested, so it will be recalled once, early and unbilled"},

    [REASON_RECALLED] = {.name = "Recalled",
                         OWNER_RECLAIM,
                         NULL,
                         "nothing is needed: it is queued again once the owner's pods are placed"},
    [REASON_OWNER_WAITING] = {.name = "OwnerWaiting",
                              OWNER_RECLAIM,
                              "an owner is waiting for the capacity that it would take",
                              "wait until the owner has started"},
    [REASON_BEHIND_CLAIM] = {.name = "BehindClaim",
                             OWNER_RECLAIM,
                             "other work in its queue is due sooner, and needs the same quota",
                             "nothing is needed: it is queued again once that work has its quota"},
    [REASON_STANDING_ASIDE] =
        {.name = "StandingAside",
         OWNER_TENANT,
         "its StrictFIFO queue's head does not fit, and Kueue would keep idle quota for that",
         "nothing is needed: it is queued again in its place once other work has taken that quota"},
    [REASON_OUT_OF_TURN] = {.name = "OutOfTurn",
                            OWNER_TENANT,
                            "by the fair shares, what it would take goes to another borrower first",
                            "nothing is needed: it is queued again when there is room for it"},
    [REASON_DISPLACING] = {.name = "Displacing",
                           OWNER_TENANT,
                           "its queue's work of lower priority is being recalled for it",
                           "nothing is needed: it starts when that work has left"},
    [REASON_SLOW_LOAN] =
        {.name = "SlowLoanLeaving",
         OWNER_RECLAIM,
         "the free capacity backs a shorter promise, so it waits for a slower loan to return",
         "nothing is needed: it starts when that loan has left"},
    [REASON_NO_DOMAIN] = {.name = "NoDomainLeft",
                          OWNER_RECLAIM,
                          NULL,
                          "use a class that returns sooner, or wait for other slow loans to end"},
    [REASON_NO_PLACE] = {.name = "NoPlace",
                         OWNER_PLACEMENT,
                         "there is quota to borrow, but the nodes have no room for all its pods",
                         "wait: it is queued again once they have; smaller pods find room sooner"},
    [REASON_WOULD_PREEMPT] =
        {.name = "WouldPreempt",
         OWNER_TENANT,
         "it would borrow, and its pods' priority would let the scheduler delete work that never "
         "yields",
         "submit it again with a PriorityClass whose preemptionPolicy is Never, or order it with a "
         "WorkloadPriorityClass instead"},
    [REASON_PAUSED] = {.name = "Paused",
                       OWNER_RECLAIM,
                       "lending is paused",
                       "wait for the operator to resume it"},
    [REASON_EXPOSURE] =
        {.name = "Exposure",
         OWNER_QUOTA,
         "the cohort has too little capacity to keep its start promises, and this loan would make "
         "that worse",
         "use a class that returns sooner, or wait until the exposure is gone"},
    [REASON_WOULD_BORROW] = {.name = "WouldBorrow",
                             OWNER_QUOTA,
                             "Kueue would give it a flavor, or a number of pods, beyond what its "
                             "queue owns, and its class never borrows",
                             "select the owned flavor, ask for no more pods than the queue owns, "
                             "or have the operator set the queue's borrowingLimit to 0"},
    [REASON_TOO_SLOW] =
        {.name = "TooSlow",
         OWNER_TENANT,
         NULL,
         "use a class that returns sooner, lower terminationGracePeriodSeconds, set a maximum "
         "execution time, or wait for capacity that can be lent for longer"},
    [REASON_DOES_NOT_FIT] =
        {.name = "DoesNotFit",
         OWNER_TENANT,
         "it does not fit what is left of its queue's quota",
         "wait for the queue's other work to finish, ask for less, or use a class that yields"},
    [REASON_NO_CHECKPOINT] = {.name = "NoCheckpoint",
                              OWNER_TENANT,
                              NULL,
                              "run it under reclaim-agent, with " FLEET_CHECKPOINT_DIR
                              " on its pod template"},
    [REASON_FLEETING_FOLDER] =
        {.name = "CheckpointWouldBeLost",
         OWNER_TENANT,
         NULL,
         "submit it again with that folder on a PersistentVolumeClaim that other nodes can mount"},
    [REASON_UNTESTED] = {.name = "Untested", OWNER_TENANT},
    [REASON_RECIPE_FAILED] = {.name = "RecipeFailed", OWNER_TENANT},
    [REASON_DRILL_UNDER_WAY] = {.name = "DrillUnderWay",
                                OWNER_RECLAIM,
                                NULL,
                                "nothing is needed: it is queued again once that job has resumed "
                                "and saved a later checkpoint"},
    [REASON_WRONG_FLAVOR] = {.name = "WrongFlavor",
                             OWNER_TENANT,
                             NULL,
                             "submit it again in a class that may use one of its queue's flavors"},
    [REASON_WRONG_TOPOLOGY] = {.name = "WrongTopology", OWNER_TENANT},
    [REASON_UNKNOWN_CLASS] = {.name = "UnknownClass",
                              OWNER_TENANT,
                              "it names no class of its queue",
                              "submit it again without " FLEET_CLASS},
    [REASON_NO_PODS] = {.name = "NoPods",
                        OWNER_TENANT,
                        "pods that it is for have ended, or have not been created",
                        "create them, or delete what is left of the job"},
    [REASON_UNKNOWN] = {.name = RECEIPT_UNKNOWN, OWNER_RECLAIM},

    [REASON_NO_QUEUE] = {.name = "NoQueue",
                         OWNER_QUOTA,
                         "its LocalQueue or ClusterQueue does not exist"},
    [REASON_QUEUE_STOPPED] = {.name = "QueueStopped",
                              OWNER_QUOTA,
                              "its queue is stopped or not active"},
    [REASON_QUEUE_CLOSED] = {.name = "QueueClosed",
                             OWNER_TENANT,
                             "its ClusterQueue does not serve this namespace"},
    [REASON_NO_FLAVOR] = {.name = "NoFlavor",
                          OWNER_TENANT,
                          "its queue has no flavor for all that it asks"},
    [REASON_INVALID_REQUESTS] = {.name = "InvalidRequests",
                                 OWNER_TENANT,
                                 "Kueue refused its resource requests"},
    [REASON_NO_VOLUME] = {.name = "NoVolume",
                          OWNER_TENANT,
                          "it needs a PersistentVolumeClaim that is missing or not bound"},
    [REASON_BEHIND_HEAD] = {.name = "BehindHead",
                            OWNER_TENANT,
                            "its queue is StrictFIFO, and work ahead of it does not fit"},
    [REASON_BACKING_OFF] = {.name = "BackingOff",
                            OWNER_TENANT,
                            "Kueue is backing off before it queues it again"},
    [REASON_ADMISSION_GATED] = {.name = "AdmissionGated",
                                OWNER_TENANT,
                                "its job has the annotation kueue.x-k8s.io/admission-gated-by"},
    [REASON_FAILED_CHECK] = {.name = "FailedCheck",
                             OWNER_QUOTA,
                             "another admission check has turned it away"},
    [REASON_DEACTIVATED] = {.name = "Deactivated",
                            OWNER_TENANT,
                            "it was deactivated, and not by reclaimd"},

    [REASON_QUEUED] = {.name = "Queued", OWNER_QUOTA, "it waits for Kueue to give it quota"},
    [REASON_QUEUED_TO_BORROW] = {.name = "Queued", OWNER_TENANT, "it waits for capacity to borrow"},
    [REASON_FAIR_SHARE] = {.name = "FairShare",
                           OWNER_TENANT,
                           "it waits on shares: no more loans can be recalled for it, and what "
                           "comes free goes to the tenant with the lowest share"},
    [REASON_NEXT_TO_BORROW] = {.name = "NextToBorrow",
                               OWNER_TENANT,
                               "by the fair shares it is next, so what comes free is kept for it"},
    [REASON_MAKING_ROOM] = {.name = "MakingRoom",
                            OWNER_RECLAIM,
                            "its tenant has less than its fair share, so loans are being recalled "
                            "for it"},
    [REASON_RECALLING] = {.name = "Recalling",
                          OWNER_RECLAIM,
                          "its capacity was lent, and is being recalled"},
    [REASON_LENT] = {.name = "Lent",
                     OWNER_QUOTA,
                     "its capacity is in use, and the policy is only observed"},
    [REASON_RECALLS_PAUSED] = {.name = "Paused",
                               OWNER_CONTROLLER,
                               "its capacity is in use, and recalls are paused"},
    [REASON_CANNOT_RECALL] = {.name = "CannotRecall",
                              OWNER_QUOTA,
                              "its quota is taken by work that cannot be recalled"},
    [REASON_NO_NODES] = {.name = "NoNodes",
                         OWNER_PLACEMENT,
                         "no nodes could hold its pods, even with all loans recalled"},
    [REASON_STALLED] = {.name = "Stalled",
                        OWNER_QUOTA,
                        "Kueue did not admit it, though its quota was free"},
    [REASON_ADMITTING] = {.name = "Admitting",
                          OWNER_QUOTA,
                          "it has quota, and waits for its admission checks"},
    [REASON_OBSTRUCTED] = {.name = "Obstructed", OWNER_TENANT},
    [REASON_PLACING] = {.name = "Placing",
                        OWNER_PLACEMENT,
                        "it has its quota, and its pods wait for the scheduler"},
    [REASON_LAUNCHING] = {.name = "Launching", OWNER_NODE, "its pods are starting"},
    [REASON_EVICTING] = {.name = "Evicting", OWNER_QUOTA, "it is being evicted"},
};

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

enum reason reason_named(const char *name)
{
    for (size_t reason = 0; reason < COUNT_OF(reasons); reason++)
        if (text_equal(reasons[reason].name, name))
            return (enum reason)reason;
    return REASON_UNKNOWN;
}

struct why why_of(enum reason reason)
{
    return why_worded(reason, reasons[reason].message, NULL);
}

struct why why_worded(enum reason reason, const char *message, const char *remedy)
{
    return (struct why){reason, reasons[reason].owner, message,
                        .remedy = remedy ?: reasons[reason].remedy};
}

struct why why_blaming(enum reason reason, enum receipt_owner owner, const char *message)
{
    return (struct why){reason, owner, .message = message};
}

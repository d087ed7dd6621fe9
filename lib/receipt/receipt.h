/* The two receipts as plain records. docs/reference/fields.md says what each field means.
 *
 * A record owns nothing: its strings and arrays live in an arena. NULL, TIME_UNSET, an empty list
 * and an enum's zero all mean "not recorded". So does RECEIPT_NO_NUMBER, where zero is a value. */
#pragma once

#include "../../charts/reclaimd/files/recall-causes.def"
#include "base/arena.h"
#include "policy/policy.h"

/* reclaimd watches only receipts with this label, and takes it off when it has no more to add. */
#define RECEIPT_OPEN_LABEL "reclaimd.io/open"
#define RECEIPT_WORKLOAD_LABEL "reclaimd.io/workload-uid"

#define RECEIPT_NO_NUMBER INT64_C(-1)
#define RECEIPT_UNKNOWN "Unknown"

enum receipt_mode { MODE_OBSERVE = 1, MODE_ENFORCE };

enum receipt_verdict {
    VERDICT_OPEN = 1,
    VERDICT_KEPT,
    VERDICT_MISSED,
    VERDICT_WITHDRAWN,
    VERDICT_NO_PROMISE,
    VERDICT_UNKNOWN, /* only on Slurm, for a job that came and went unseen */
};

enum receipt_stage { STAGE_PENDING = 1, STAGE_ADMITTED, STAGE_PLACED, STAGE_STARTED };

enum receipt_decision {
    DECISION_ADMITTED = 1, /* in enforce mode, this alone binds the work to its terms */
    DECISION_HELD,
    DECISION_WOULD_HOLD,
    DECISION_PREEXISTING,
    DECISION_UNGATED, /* it borrowed without passing the gate of an enforced cohort */
};

enum receipt_ownership { OWNERSHIP_OWNED = 1, OWNERSHIP_BORROWED };

enum receipt_owner {
    OWNER_TENANT = 1,
    OWNER_QUOTA,
    OWNER_RECLAIM,
    OWNER_PLACEMENT,
    OWNER_NODE,
    OWNER_CONTROLLER,
};

enum receipt_check { CHECK_UNKNOWN = 1, CHECK_PASSED, CHECK_FAILED };

enum receipt_source { SOURCE_UNKNOWN = 1, SOURCE_RESOURCE_CLAIM, SOURCE_NVML, SOURCE_ENVIRONMENT };

enum receipt_end {
    END_SUCCEEDED = 1,
    END_FAILED,
    END_RECALLED,
    END_EVICTED,
    END_DELETED,
    END_STOPPED,
};

enum receipt_phase {
    PHASE_PLANNED = 1,
    PHASE_WARNED,
    PHASE_CHECKPOINTED,
    PHASE_EVICTED,
    PHASE_RELEASED,
    PHASE_RESUMED,
    PHASE_SETTLED,
    PHASE_WITHDRAWN,
};

#define CAUSE_CONSTANT(constant, ...) CAUSE_##constant,
enum receipt_cause { CAUSE_NONE, RECALL_CAUSES(CAUSE_CONSTANT) CAUSE_COUNT };

enum receipt_saved { SAVED_VALID = 1, SAVED_INVALID, SAVED_MISSING, SAVED_NOT_REQUIRED };
enum receipt_depth { DEPTH_STRUCTURE = 1, DEPTH_CONTENT };

enum receipt_proof {
    PROOF_MANIFEST = 1,
    PROOF_MARKER,
    PROOF_RENAMED,
    PROOF_SHAPE,
    PROOF_WORD,
    PROOF_EXIT,
    PROOF_COMMAND,
};

enum receipt_evidence {
    EVIDENCE_WORD = 1,
    EVIDENCE_READ,
    EVIDENCE_LATER,
    EVIDENCE_EARLIER,
    EVIDENCE_SNAPSHOT
};

/* In the order in which they can follow each other. */
enum receipt_snapshot {
    SNAPSHOT_NOT_TAKEN = 1,
    SNAPSHOT_TAKEN,
    SNAPSHOT_RESTORED,
    SNAPSHOT_NOT_RESTORED
};

enum receipt_account {
    ACCOUNT_OWN = 1,
    ACCOUNT_OTHER,
    ACCOUNT_UNKNOWN, /* its own account could have had it evicted */
};
enum receipt_extent { EXTENT_WORKLOAD = 1, EXTENT_PODS };
enum receipt_payer { PAYER_BORROWER = 1, PAYER_PROVIDER };

enum receipt_outcome {
    OUTCOME_RESUMED = 1, /* from a checkpoint */
    OUTCOME_RESTARTED,   /* from nothing */
    OUTCOME_UNKNOWN,     /* it runs again, and nothing shows from where */
    OUTCOME_REPLACED,    /* plain Pods, which do not survive a hold */
    OUTCOME_NOT_RESUMED,
};

struct receipt_amount {
    const char *flavor;
    const char *resource;
    quantity_milli quantity;
    int64_t replicas; /* for each GPU, if a unit is known to be a slice of one; else 0 */
};
typedef LIST(struct receipt_amount) receipt_amounts;

/* Whose receipt it is: the `spec` of both kinds. */
struct receipt_subject {
    const char *job_api_version, *job_kind, *job_name, *job_uid;
    const char *workload_name, *workload_uid;
    const char *first_slice; /* the name of an elastic job's first Workload */
    const char *growth_of; /* on the receipt for one growth, the `workload_uid` on the job's own */
    const char *cluster_queue, *cohort, *account;
    const char *class_name;
    const struct policy_class *terms;
    enum receipt_mode mode;
};

struct receipt_outage {
    instant_ms from, to;
};

struct receipt_estimate {
    instant_ms time;
    instant_ms expected_start; /* unset when no time could be given */
    const char *reason;
};

struct receipt_step {
    enum receipt_stage stage;
    instant_ms time;
    duration_ms spent; /* until the next stage */
};

/* A run's meter at one time: what had accrued by then, and what its pods held from then on. */
struct receipt_reading {
    instant_ms time;
    int64_t seconds;
    quantity_milli unit_seconds;
    const char *charge;
    quantity_milli quantity; /* of the policy's resources */
    const char *per_hour;
};
typedef LIST(struct receipt_reading) receipt_readings;

struct receipt_period {
    instant_ms from, to; /* with no `to`, it lasts as long as its run */
};

/* One with no `metered_at` was written by 0.1.0 or for Slurm. It held all its quota from its start
 * to its end. */
struct receipt_run {
    int64_t attempt; /* how often Kueue had evicted the workload before */
    instant_ms admitted_at, started_at, ended_at;
    enum receipt_end end;
    const char *class_name, *currency, *per_hour, *charge;
    int64_t billed_seconds;
    instant_ms last_saved_at;
    enum receipt_ownership ownership;
    instant_ms promoted_at;         /* when a loan became firm */
    const char *borrowed_per_hour;  /* its `per_hour` until then */
    receipt_amounts usage;          /* of the policy's resources alone */
    int64_t saver_discount_percent; /* off its price, in its `saver_periods` */
    LIST(struct receipt_period) saver_periods;
    instant_ms billed_from, free_until, metered_at, released_at;
    receipt_readings readings;
};

struct receipt_total {
    const char *currency, *charge;
    int64_t seconds;
};

/* Recorded only if a unit is a slice of a GPU. */
struct receipt_sharing {
    const char *strategy, *isolation;
    int64_t replicas; /* 0 if unknown */
};

/* The gate's latest decision. */
struct receipt_quota {
    enum receipt_decision decision;
    const char *reason, *message, *remedy;
    instant_ms decided_at;
    int64_t attempt;
    int64_t refusals; /* since it was last admitted */
    enum receipt_ownership ownership;
    receipt_amounts usage;
    int64_t grace_seconds;
    int64_t limit_seconds; /* what was left of its maximum execution time */
    struct receipt_sharing sharing;
};

typedef LIST(const char *) receipt_texts;

struct receipt_node {
    const char *name;
    int64_t pods;
    const char *driver;
    int64_t replicas; /* for each GPU, if they are sliced */
    enum receipt_check validator, canary, network;
    instant_ms canary_at;
    const char *reason; /* why a check failed */
    enum receipt_source source;
    receipt_texts devices;
};

/* Where its first start was, or its latest try at one. */
struct receipt_placement {
    int64_t attempt;
    const char *level, *domain;
    int64_t pods, identified_pods; /* those on nodes, and those of them with known devices */
    LIST(struct receipt_node) nodes;
    int64_t omitted_nodes, omitted_devices;
};

struct receipt_failure {
    enum receipt_stage stage;
    instant_ms time;
    const char *reason;
    enum receipt_owner owner;
    const char *node;  /* one that was known to be at fault */
    const char *cause; /* what else showed that the provider was */
};

/* The promise for the later pods that a job created in one second. */
struct receipt_later_promise {
    instant_ms created_at, claimed_at, promised_start, actual_start;
    enum receipt_verdict verdict;
    int64_t pods;
    receipt_amounts usage;
    struct receipt_failure failure; /* with no stage or time */
    const char *currency, *per_hour;
    instant_ms late_until;
    int64_t late_seconds;
    const char *credit;
};

struct start_receipt {
    struct receipt_subject subject;
    bool open;
    enum receipt_verdict verdict;
    const char *reason, *message; /* why it is waiting now */
    instant_ms submitted_at, claimed_at;
    instant_ms overtaken_at; /* when its tenant's more urgent work last stopped its clock */
    const char *no_claim_reason;
    const char *lapse; /* how its tenant kept it from starting for a while */
    LIST(struct receipt_outage) outages;
    instant_ms promised_start, expected_start, actual_start;
    LIST(struct receipt_estimate) estimates;
    enum receipt_stage stage;
    LIST(struct receipt_step) stages;
    struct receipt_quota quota;
    struct receipt_placement placement;
    struct {
        instant_ms since;
        const char *reason;
        const char *fingerprint; /* of what would have to change for another try */
    } stall;
    struct receipt_failure failure;
    struct {
        const char *uid;
        int64_t attempt; /* at which the job took it up */
    } slice;             /* an elastic job's latest Workload */
    LIST(struct receipt_run) runs;
    struct {
        int64_t kept, missed;
        LIST(struct receipt_later_promise) promises; /* all misses, and the latest others */
    } later_pods;
    int64_t recalls;
    struct {
        const char *currency;
        int64_t seconds; /* of the runs that have ended */
        const char *charge;
        LIST(struct receipt_total) others; /* the same, for each further currency */
        const char *promised_per_hour;
        instant_ms late_until;
        int64_t late_seconds;
        const char *credit;
    } billing;
};

static inline bool receipt_later_promise_is_open(const struct receipt_later_promise *promise)
{
    return promise->verdict == VERDICT_OPEN ||
           (promise->verdict == VERDICT_MISSED && !promise->late_until);
}

static inline bool receipt_awaits_later_pods(const struct start_receipt *receipt)
{
    LIST_EACH(promise, &receipt->later_pods.promises)
        if (receipt_later_promise_is_open(promise))
            return true;
    return false;
}

struct receipt_checkpoint {
    enum receipt_saved verdict;
    enum receipt_depth depth;
    enum receipt_proof proof;
    int64_t step, bytes; /* or RECEIPT_NO_NUMBER */
    const char *format, *digest, *reason;
    instant_ms reported_at;
};

#define RECEIPT_NO_CHECKPOINT \
    ((struct receipt_checkpoint){.step = RECEIPT_NO_NUMBER, .bytes = RECEIPT_NO_NUMBER})

struct receipt_pod {
    const char *name, *uid, *node;
    enum receipt_saved saved; /* its own answer, if it declares a checkpoint */
    int64_t saved_step;       /* 0 if it has none */
};

struct reclaim_receipt {
    struct receipt_subject subject;
    int64_t number;  /* among the workload's recalls, from 1 */
    int64_t attempt; /* of the run that it ends */
    receipt_amounts usage;
    int64_t notice_ms, grace_seconds;
    const char *recipe;
    bool open;
    enum receipt_phase phase;
    enum receipt_cause cause;
    enum receipt_account recalled_for;
    const char *evicted_by;     /* for CAUSE_EXTERNAL, Kueue's or Kubernetes' reason */
    enum receipt_extent extent; /* and what went. With EXTENT_PODS, the run goes on. */
    const char *message;
    instant_ms planned_at, announced_at, notice_at, evict_at, evicted_at, released_at, closed_at;
    struct receipt_checkpoint checkpoint;
    LIST(struct receipt_pod) pods;
    LIST(struct receipt_pod) stuck_pods;
    struct {
        enum receipt_outcome outcome;
        enum receipt_evidence evidence;
        instant_ms time;
        int64_t step; /* or RECEIPT_NO_NUMBER */
        instant_ms proven_at;
    } resume;
    struct {
        enum receipt_snapshot outcome;
        const char *reason;
        instant_ms fallback_saved_at; /* of the job's own last checkpoint before it */
    } snapshot;
    instant_ms last_saved_at;
    int64_t lost_seconds; /* or RECEIPT_NO_NUMBER */
    struct {
        const char *currency;
        enum receipt_payer paid_by;
        const char *cost, *credit;
    } billing;
};

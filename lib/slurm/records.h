/* What the ledger keeps, as plain records in the manner of receipt/receipt.h: a record owns
 * nothing, and NULL, 0 and an empty list mean "not recorded". docs/reference/slurm-audit.md names
 * the fields.
 *
 * Whatever changes without an event behind it, such as a priority that grows with age, is no part
 * of a record. That is why the ledger grows with changes, and not with polls. */
#pragma once

#include "receipt/schema.h"

enum slurm_kind { SLURM_JOB, SLURM_NODE, SLURM_RESERVATION, SLURM_PROMISE, SLURM_KINDS };

enum slurm_phase {
    SLURM_PENDING = 1,
    SLURM_RUNNING,
    SLURM_SUSPENDED,
    SLURM_COMPLETING, /* it has ended, and still holds nodes */
    SLURM_ENDED,
};

/* For all of a job's nodes together. */
struct slurm_amounts {
    int64_t nodes, cpus, memory_mib, gpus;
};

/* The flavor of GPUs whose type is not named. */
#define SLURM_ANY_GPU "gpu"

struct slurm_limit {
    instant_ms time;
    int64_t minutes; /* 0 for none */
};
typedef LIST(struct slurm_limit) slurm_limits;

/* One of Slurm's job records: a job, a task of an array, an array's pending tasks together, or a
 * component of a heterogeneous job. Every job is kept, promised or not. */
struct slurm_job {
    int64_t id, restarts;
    const char *uid, *user, *account, *qos, *partition, *reservation;
    const char *tenant; /* its account, if its user is known to belong to that; or else its user */
    const char *deadline; /* as admin_comment spells it */
    enum slurm_phase phase;
    const char *end; /* Slurm's final state */
    instant_ms submitted_at, started_at, ended_at;
    struct slurm_amounts requests;
    int64_t least_nodes; /* as requested; for a waiting job, `requests` has Slurm's latest guess */
    const char *gpu_type, *features, *required_nodes, *excluded_nodes;
    int64_t nice, switches;
    slurm_limits limits; /* each change; never empty */
    const char *nodes;
    const char *devices; /* gres_detail, with a ';' between nodes */
    int64_t priority;    /* when it was first seen to have started */
    int64_t passed_over; /* a job that ranked above it and waited on, which shows backfill */
};

struct slurm_node {
    const char *name, *partitions, *features, *gpu_types; /* lists have commas */
    struct slurm_amounts has;
    /* Its latest spell out of service. */
    instant_ms down_at, up_at;
    const char *down_state, *down_reason;
};

struct slurm_reservation {
    const char *name, *nodes;
    instant_ms from, to;
    instant_ms seen_at; /* when it was first seen like this */
    bool floats;        /* its times move with the clock, so they are not stored */
};

enum slurm_cause {
    SLURM_CAUSE_UNKNOWN = 1,
    SLURM_CAUSE_ESTIMATE,
    SLURM_CAUSE_OVERRUN,
    SLURM_CAUSE_RAISED,
    SLURM_CAUSE_NODE,
    SLURM_CAUSE_TOPOLOGY,
    SLURM_CAUSE_PRIORITY,
    SLURM_CAUSE_RESERVATION,
    SLURM_CAUSE_LIMIT,
    SLURM_CAUSE_BACKFILL,
    SLURM_CAUSE_REQUEST,
    SLURM_CAUSES,
};

struct slurm_note {
    instant_ms time;
    const char *text;
};
typedef LIST(struct slurm_note) slurm_notes;

struct slurm_fact {
    int64_t job; /* or 0 */
    const char *node;
    const char *message;
};

struct slurm_miss {
    enum slurm_cause cause;
    const char *revise;
    LIST(struct slurm_fact) evidence;
};

/* What one component held in one attempt. */
struct slurm_allocation {
    int64_t attempt, job;
    const char *nodes, *devices;
};

/* The `reason` of a receipt whose job Slurm forgot before its end was sampled. */
#define SLURM_VANISHED "Vanished"

/* A StartReceipt, and Slurm's own section of it. */
struct slurm_promise {
    struct start_receipt receipt;
    instant_ms closed_at;
    int64_t job_id;
    int64_t tasks; /* of a pending array that it stands for */
    const char *job_name, *user, *partition, *qos, *reservation;
    instant_ms deadline;   /* from admin_comment */
    slurm_notes deadlines; /* each change of it */
    slurm_notes reasons;   /* each change of Slurm's reason for the wait */
    slurm_notes clock;     /* each time that it came on the clock or went off, and why */
    slurm_limits limits;
    int64_t priority;      /* when it came on the clock */
    instant_ms watched_at; /* when it was first seen on the clock */
    instant_ms at_risk_at; /* since when its estimate has been past its promise */
    struct {
        const char *fit, *switches;
        int64_t allowed;
    } topology;
    LIST(struct slurm_allocation) allocations;
    struct slurm_miss miss;
};

struct slurm_gap {
    instant_ms from, to;
    const char *reason;
};

extern const char *const slurm_kind_names[SLURM_KINDS];
extern const struct receipt_names slurm_causes;

const struct receipt_schema *slurm_schema(enum slurm_kind kind);

static inline int64_t slurm_job_minutes(const struct slurm_job *job)
{
    return job->limits.count ? LIST_LAST(&job->limits)->minutes : 0;
}

/* The StartReceipt of a promise, as the archive and the report take it. A new reference. */
struct json_t *slurm_promise_to_receipt(const struct slurm_promise *promise);

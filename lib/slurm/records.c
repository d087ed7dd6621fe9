#include "slurm/records.h"

#include "archive/record.h"
#include "receipt/json.h"
#include "receipt/schema_table.h"

const char *const slurm_kind_names[SLURM_KINDS] = {"job", "node", "reservation", "promise"};

static const char *const phase_names[] = {NULL,        "Pending",    "Running",
                                          "Suspended", "Completing", "Ended"};
static const struct receipt_names phases = {phase_names, COUNT_OF(phase_names)};

static const char *const cause_names[SLURM_CAUSES] = {
    [SLURM_CAUSE_UNKNOWN] = "Unknown",
    [SLURM_CAUSE_ESTIMATE] = "EstimatePastPromise",
    [SLURM_CAUSE_OVERRUN] = "Overrun",
    [SLURM_CAUSE_RAISED] = "LimitRaised",
    [SLURM_CAUSE_NODE] = "NodeUnavailable",
    [SLURM_CAUSE_TOPOLOGY] = "Topology",
    [SLURM_CAUSE_PRIORITY] = "HigherPriority",
    [SLURM_CAUSE_RESERVATION] = "Reservation",
    [SLURM_CAUSE_LIMIT] = "Limit",
    [SLURM_CAUSE_BACKFILL] = "Backfill",
    [SLURM_CAUSE_REQUEST] = "Request",
};
const struct receipt_names slurm_causes = {cause_names, SLURM_CAUSES};

/* clang-format off */
#define RECORD struct slurm_limit
static const struct receipt_schema limit = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(COUNT, "minutes", minutes));
#undef RECORD

#define RECORD struct slurm_job
static const struct receipt_schema job = SCHEMA(
    PLAIN(COUNT, "id", id),
    PLAIN(COUNT, "restarts", restarts),
    PLAIN(TEXT, "uid", uid),
    PLAIN(TEXT, "user", user),
    PLAIN(TEXT, "account", account),
    PLAIN(TEXT, "tenant", tenant),
    PLAIN(TEXT, "qos", qos),
    PLAIN(TEXT, "partition", partition),
    PLAIN(TEXT, "reservation", reservation),
    PLAIN(TEXT, "deadline", deadline),
    ENUM(phases, "phase", phase),
    PLAIN(TEXT, "end", end),
    PLAIN(TIME, "submittedAt", submitted_at),
    PLAIN(TIME, "startedAt", started_at),
    PLAIN(TIME, "endedAt", ended_at),
    PLAIN(COUNT, "nodeCount", requests.nodes),
    PLAIN(COUNT, "leastNodes", least_nodes),
    PLAIN(COUNT, "cpus", requests.cpus),
    PLAIN(COUNT, "memoryMiB", requests.memory_mib),
    PLAIN(COUNT, "gpus", requests.gpus),
    PLAIN(TEXT, "gpuType", gpu_type),
    PLAIN(TEXT, "features", features),
    PLAIN(TEXT, "requiredNodes", required_nodes),
    PLAIN(TEXT, "excludedNodes", excluded_nodes),
    PLAIN(COUNT, "nice", nice),
    PLAIN(COUNT, "switches", switches),
    ITEMS(limit, "timeLimits", limits),
    PLAIN(TEXT, "nodes", nodes),
    PLAIN(TEXT, "devices", devices),
    PLAIN(COUNT, "priority", priority),
    PLAIN(COUNT, "passedOver", passed_over));
#undef RECORD

#define RECORD struct slurm_node
static const struct receipt_schema node = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(TEXT, "partitions", partitions),
    PLAIN(TEXT, "features", features),
    PLAIN(TEXT, "gpuTypes", gpu_types),
    PLAIN(COUNT, "cpus", has.cpus),
    PLAIN(COUNT, "memoryMiB", has.memory_mib),
    PLAIN(COUNT, "gpus", has.gpus),
    PLAIN(TIME, "downAt", down_at),
    PLAIN(TIME, "upAt", up_at),
    PLAIN(TEXT, "downState", down_state),
    PLAIN(TEXT, "downReason", down_reason));
#undef RECORD

#define RECORD struct slurm_reservation
static const struct receipt_schema reservation = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(TEXT, "nodes", nodes),
    PLAIN(TIME, "from", from),
    PLAIN(TIME, "to", to),
    PLAIN(TIME, "seenAt", seen_at));
#undef RECORD

#define RECORD struct slurm_note
static const struct receipt_schema reason = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(TEXT, "reason", text));
static const struct receipt_schema deadline = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(TEXT, "deadline", text));
#undef RECORD

#define RECORD struct slurm_fact
static const struct receipt_schema fact = SCHEMA(
    PLAIN(COUNT, "job", job),
    PLAIN(TEXT, "node", node),
    PLAIN(TEXT, "message", message));
#undef RECORD

#define RECORD struct slurm_allocation
static const struct receipt_schema allocation = SCHEMA(
    PLAIN(COUNT, "attempt", attempt),
    PLAIN(COUNT, "job", job),
    PLAIN(TEXT, "nodes", nodes),
    PLAIN(TEXT, "devices", devices));
#undef RECORD

#define RECORD struct slurm_promise
static const struct receipt_schema section = SCHEMA(
    PLAIN(TIME, "status.slurm.closedAt", closed_at),
    PLAIN(COUNT, "status.slurm.jobId", job_id),
    PLAIN(COUNT, "status.slurm.tasks", tasks),
    PLAIN(TEXT, "status.slurm.jobName", job_name),
    PLAIN(TEXT, "status.slurm.user", user),
    PLAIN(TEXT, "status.slurm.partition", partition),
    PLAIN(TEXT, "status.slurm.qos", qos),
    PLAIN(TEXT, "status.slurm.reservation", reservation),
    PLAIN(TIME, "status.slurm.deadline", deadline),
    ITEMS(deadline, "status.slurm.deadlines", deadlines),
    ITEMS(reason, "status.slurm.pendingReasons", reasons),
    ITEMS(reason, "status.slurm.clock", clock),
    ITEMS(limit, "status.slurm.timeLimits", limits),
    PLAIN(COUNT, "status.slurm.priority", priority),
    PLAIN(TIME, "status.slurm.watchedAt", watched_at),
    PLAIN(TIME, "status.slurm.atRiskAt", at_risk_at),
    PLAIN(TEXT, "status.slurm.topology.fit", topology.fit),
    PLAIN(TEXT, "status.slurm.topology.switches", topology.switches),
    PLAIN(COUNT, "status.slurm.topology.allowed", topology.allowed),
    ITEMS(allocation, "status.slurm.allocations", allocations),
    ENUM(slurm_causes, "status.slurm.miss.cause", miss.cause),
    PLAIN(TEXT, "status.slurm.miss.revise", miss.revise),
    ITEMS(fact, "status.slurm.miss.evidence", miss.evidence));
#undef RECORD
/* clang-format on */

/* A promise begins with its receipt, so the receipt's offsets are the promise's too. */
static const struct receipt_schema *promise_schema(void)
{
    static struct receipt_schema whole;

    if (!whole.fields) {
        size_t shared = receipt_start_schema.count;
        struct receipt_field *fields = mem_alloc(shared + section.count, sizeof(*fields));

        memcpy(fields, receipt_start_schema.fields, shared * sizeof(*fields));
        memcpy(fields + shared, section.fields, section.count * sizeof(*fields));
        whole = (struct receipt_schema){fields, shared + section.count, section.size};
    }
    return &whole;
}

const struct receipt_schema *slurm_schema(enum slurm_kind kind)
{
    static const struct receipt_schema *const plain[] = {&job, &node, &reservation};

    return kind == SLURM_PROMISE ? promise_schema() : plain[kind];
}

json_t *slurm_promise_to_receipt(const struct slurm_promise *promise)
{
    const struct receipt_subject *subject = &promise->receipt.subject;
    json_t *labels = promise->closed_at ? NULL : json_pack("{s:s}", RECEIPT_OPEN_LABEL, "true");
    json_t *receipt = mem_check(json_pack(
        "{s:s,s:s,s:{s:o*,s:o*,s:o*,s:o*,s:o*}}", "apiVersion", ARCHIVE_API_VERSION, "kind",
        "StartReceipt", "metadata", "namespace", jsonx_text(subject->cohort), "name",
        jsonx_text(subject->job_name), "uid", jsonx_text(subject->workload_uid),
        "creationTimestamp", jsonx_instant(promise->receipt.submitted_at), "labels", labels));

    json_object_update_new(receipt, receipt_to_json(promise_schema(), promise, false));
    return receipt;
}

#include "receipt/schema.h"

#include "base/text.h"
#include "receipt/schema_table.h"
#include "receipt/terms.h"

/* clang-format off */
#define SUBJECT \
    PLAIN(TEXT, "spec.job.apiVersion", subject.job_api_version), \
    PLAIN(TEXT, "spec.job.kind", subject.job_kind), \
    PLAIN(TEXT, "spec.job.name", subject.job_name), \
    PLAIN(TEXT, "spec.job.uid", subject.job_uid), \
    PLAIN(TEXT, "spec.workload.name", subject.workload_name), \
    PLAIN(TEXT, "spec.workload.uid", subject.workload_uid), \
    PLAIN(TEXT, "spec.workload.firstSlice", subject.first_slice), \
    PLAIN(TEXT, "spec.workload.growthOf", subject.growth_of), \
    PLAIN(TEXT, "spec.clusterQueue", subject.cluster_queue), \
    PLAIN(TEXT, "spec.cohort", subject.cohort), \
    PLAIN(TEXT, "spec.account", subject.account), \
    PLAIN(TEXT, "spec.class", subject.class_name), \
    PLAIN(TERMS, "spec.terms", subject.terms), \
    ENUM(receipt_modes, "spec.mode", subject.mode)

#define RECORD struct receipt_amount
const struct receipt_schema receipt_amount_schema = SCHEMA(
    PLAIN(TEXT, "flavor", flavor),
    PLAIN(TEXT, "resource", resource),
    PLAIN(QUANTITY, "quantity", quantity),
    PLAIN(COUNT, "replicasPerGPU", replicas));
#undef RECORD

#define RECORD struct receipt_outage
static const struct receipt_schema outage = SCHEMA(
    PLAIN(TIME, "from", from),
    PLAIN(TIME, "to", to));
#undef RECORD

#define RECORD struct receipt_estimate
static const struct receipt_schema estimate = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(TIME, "expectedStart", expected_start),
    PLAIN(TEXT, "reason", reason));
#undef RECORD

#define RECORD struct receipt_step
static const struct receipt_schema step = SCHEMA(
    ENUM(receipt_stages, "stage", stage),
    PLAIN(TIME, "time", time),
    PLAIN(COUNT, "milliseconds", spent));
#undef RECORD

#define RECORD struct receipt_reading
static const struct receipt_schema reading = SCHEMA(
    PLAIN(TIME, "time", time),
    PLAIN(COUNT, "seconds", seconds),
    PLAIN(QUANTITY, "unitSeconds", unit_seconds),
    PLAIN(TEXT, "charge", charge),
    PLAIN(QUANTITY, "quantity", quantity),
    PLAIN(TEXT, "perHour", per_hour));
#undef RECORD

#define RECORD struct receipt_total
static const struct receipt_schema total = SCHEMA(
    PLAIN(TEXT, "currency", currency),
    PLAIN(COUNT, "billedSeconds", seconds),
    PLAIN(TEXT, "charge", charge));
#undef RECORD

#define RECORD struct receipt_period
static const struct receipt_schema period = SCHEMA(
    PLAIN(TIME, "from", from),
    PLAIN(TIME, "to", to));
#undef RECORD

#define RECORD struct receipt_run
static const struct receipt_schema run = SCHEMA(
    PLAIN(COUNT, "attempt", attempt),
    PLAIN(TIME, "admittedAt", admitted_at),
    PLAIN(TIME, "startedAt", started_at),
    PLAIN(TIME, "endedAt", ended_at),
    ENUM(receipt_ends, "end", end),
    PLAIN(TIME, "lastSavedAt", last_saved_at),
    ENUM(receipt_ownerships, "ownership", ownership),
    PLAIN(TIME, "promotedAt", promoted_at),
    ITEMS(receipt_amount_schema, "usage", usage),
    PLAIN(TEXT, "class", class_name),
    PLAIN(TEXT, "currency", currency),
    PLAIN(TEXT, "perHour", per_hour),
    PLAIN(TEXT, "borrowedPerHour", borrowed_per_hour),
    PLAIN(COUNT, "saverDiscountPercent", saver_discount_percent),
    ITEMS(period, "saverPeriods", saver_periods),
    PLAIN(TIME, "billedFrom", billed_from),
    PLAIN(TIME, "freeUntil", free_until),
    PLAIN(TIME, "meteredAt", metered_at),
    PLAIN(TIME, "releasedAt", released_at),
    ITEMS(reading, "readings", readings),
    PLAIN(COUNT, "billedSeconds", billed_seconds),
    PLAIN(TEXT, "charge", charge));
#undef RECORD

#define RECORD struct receipt_later_promise
static const struct receipt_schema later_promise = SCHEMA(
    PLAIN(TIME, "createdAt", created_at),
    PLAIN(TIME, "claimedAt", claimed_at),
    PLAIN(TIME, "promisedStart", promised_start),
    PLAIN(TIME, "actualStart", actual_start),
    ENUM(receipt_verdicts, "verdict", verdict),
    PLAIN(COUNT, "pods", pods),
    ITEMS(receipt_amount_schema, "usage", usage),
    PLAIN(TEXT, "failure.reason", failure.reason),
    ENUM(receipt_owners, "failure.owner", failure.owner),
    PLAIN(TEXT, "failure.node", failure.node),
    PLAIN(TEXT, "failure.cause", failure.cause),
    PLAIN(TEXT, "currency", currency),
    PLAIN(TEXT, "promisedPerHour", per_hour),
    PLAIN(TIME, "lateUntil", late_until),
    PLAIN(COUNT, "lateSeconds", late_seconds),
    PLAIN(TEXT, "credit", credit));
#undef RECORD

#define RECORD struct receipt_node
static const struct receipt_schema node = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(COUNT, "pods", pods),
    PLAIN(TEXT, "driver", driver),
    PLAIN(COUNT, "replicasPerGPU", replicas),
    ENUM(receipt_checks, "validator", validator),
    ENUM(receipt_checks, "canary", canary),
    PLAIN(TIME, "canaryAt", canary_at),
    ENUM(receipt_checks, "network", network),
    PLAIN(TEXT, "reason", reason),
    ENUM(receipt_sources, "deviceSource", source),
    PLAIN(TEXTS, "devices", devices));
#undef RECORD

#define RECORD struct receipt_pod
static const struct receipt_schema pod = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(TEXT, "uid", uid),
    PLAIN(TEXT, "node", node));

static const struct receipt_schema warned_pod = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(TEXT, "uid", uid),
    PLAIN(TEXT, "node", node),
    ENUM(receipt_saveds, "checkpoint", saved),
    PLAIN(COUNT, "step", saved_step));
#undef RECORD

#define RECORD struct start_receipt
const struct receipt_schema receipt_start_schema = SCHEMA(
    SUBJECT,
    ENUM(receipt_verdicts, "status.verdict", verdict),
    PLAIN(TEXT, "status.reason", reason),
    PLAIN(TEXT, "status.message", message),
    PLAIN(TIME, "status.submittedAt", submitted_at),
    PLAIN(TIME, "status.claimedAt", claimed_at),
    PLAIN(TIME, "status.overtakenAt", overtaken_at),
    PLAIN(TEXT, "status.noClaimReason", no_claim_reason),
    PLAIN(TEXT, "status.lapse", lapse),
    ITEMS(outage, "status.controllerDown", outages),
    PLAIN(TIME, "status.promisedStart", promised_start),
    PLAIN(TIME, "status.expectedStart", expected_start),
    PLAIN(TIME, "status.actualStart", actual_start),
    ITEMS(estimate, "status.estimates", estimates),
    ENUM(receipt_stages, "status.stage", stage),
    ITEMS(step, "status.stages", stages),
    ENUM(receipt_decisions, "status.quota.decision", quota.decision),
    PLAIN(TEXT, "status.quota.reason", quota.reason),
    PLAIN(TEXT, "status.quota.message", quota.message),
    PLAIN(TEXT, "status.quota.remedy", quota.remedy),
    PLAIN(TIME, "status.quota.decidedAt", quota.decided_at),
    PLAIN(COUNT, "status.quota.attempt", quota.attempt),
    PLAIN(COUNT, "status.quota.refusals", quota.refusals),
    ENUM(receipt_ownerships, "status.quota.ownership", quota.ownership),
    ITEMS(receipt_amount_schema, "status.quota.usage", quota.usage),
    PLAIN(COUNT, "status.quota.graceSeconds", quota.grace_seconds),
    PLAIN(COUNT, "status.quota.limitSeconds", quota.limit_seconds),
    PLAIN(TEXT, "status.quota.sharing.strategy", quota.sharing.strategy),
    PLAIN(COUNT, "status.quota.sharing.replicasPerGPU", quota.sharing.replicas),
    PLAIN(TEXT, "status.quota.sharing.isolation", quota.sharing.isolation),
    PLAIN(COUNT, "status.placement.attempt", placement.attempt),
    PLAIN(TEXT, "status.placement.level", placement.level),
    PLAIN(TEXT, "status.placement.domain", placement.domain),
    PLAIN(COUNT, "status.placement.pods", placement.pods),
    PLAIN(COUNT, "status.placement.identifiedPods", placement.identified_pods),
    ITEMS(node, "status.placement.nodes", placement.nodes),
    PLAIN(COUNT, "status.placement.omittedNodes", placement.omitted_nodes),
    PLAIN(COUNT, "status.placement.omittedDevices", placement.omitted_devices),
    PLAIN(TIME, "status.stall.since", stall.since),
    PLAIN(TEXT, "status.stall.reason", stall.reason),
    PLAIN(TEXT, "status.stall.fingerprint", stall.fingerprint),
    ENUM(receipt_stages, "status.failure.stage", failure.stage),
    PLAIN(TIME, "status.failure.time", failure.time),
    PLAIN(TEXT, "status.failure.reason", failure.reason),
    ENUM(receipt_owners, "status.failure.owner", failure.owner),
    PLAIN(TEXT, "status.failure.node", failure.node),
    PLAIN(TEXT, "status.failure.cause", failure.cause),
    PLAIN(TEXT, "status.slice.uid", slice.uid),
    PLAIN(COUNT, "status.slice.attempt", slice.attempt),
    ITEMS(run, "status.runs", runs),
    PLAIN(COUNT, "status.laterPods.kept", later_pods.kept),
    PLAIN(COUNT, "status.laterPods.missed", later_pods.missed),
    ITEMS(later_promise, "status.laterPods.promises", later_pods.promises),
    PLAIN(COUNT, "status.recalls", recalls),
    PLAIN(TEXT, "status.billing.currency", billing.currency),
    PLAIN(COUNT, "status.billing.billedSeconds", billing.seconds),
    PLAIN(TEXT, "status.billing.charge", billing.charge),
    ITEMS(total, "status.billing.otherCurrencies", billing.others),
    PLAIN(TEXT, "status.billing.promisedPerHour", billing.promised_per_hour),
    PLAIN(TIME, "status.billing.lateUntil", billing.late_until),
    PLAIN(COUNT, "status.billing.lateSeconds", billing.late_seconds),
    PLAIN(TEXT, "status.billing.credit", billing.credit));
#undef RECORD

#define RECORD struct reclaim_receipt
const struct receipt_schema receipt_reclaim_schema = SCHEMA(
    SUBJECT,
    PLAIN(COUNT, "spec.number", number),
    PLAIN(COUNT, "spec.attempt", attempt),
    ITEMS(receipt_amount_schema, "spec.usage", usage),
    PLAIN(SPAN, "spec.noticeMilliseconds", notice_ms),
    PLAIN(SPAN, "spec.graceSeconds", grace_seconds),
    PLAIN(TEXT, "spec.recipe", recipe),
    ENUM(receipt_phases, "status.phase", phase),
    ENUM(receipt_causes, "status.cause", cause),
    ENUM(receipt_accounts, "status.recalledFor", recalled_for),
    PLAIN(TEXT, "status.evictedBy", evicted_by),
    ENUM(receipt_extents, "status.extent", extent),
    PLAIN(TEXT, "status.message", message),
    PLAIN(TIME, "status.plannedAt", planned_at),
    PLAIN(TIME, "status.announcedAt", announced_at),
    PLAIN(TIME, "status.noticeAt", notice_at),
    PLAIN(TIME, "status.evictAt", evict_at),
    PLAIN(TIME, "status.evictedAt", evicted_at),
    PLAIN(TIME, "status.releasedAt", released_at),
    PLAIN(TIME, "status.closedAt", closed_at),
    ENUM(receipt_saveds, "status.checkpoint.verdict", checkpoint.verdict),
    ENUM(receipt_depths, "status.checkpoint.depth", checkpoint.depth),
    ENUM(receipt_proofs, "status.checkpoint.proof", checkpoint.proof),
    PLAIN(NUMBER, "status.checkpoint.step", checkpoint.step),
    PLAIN(NUMBER, "status.checkpoint.bytes", checkpoint.bytes),
    PLAIN(TEXT, "status.checkpoint.format", checkpoint.format),
    PLAIN(TEXT, "status.checkpoint.digest", checkpoint.digest),
    PLAIN(TEXT, "status.checkpoint.reason", checkpoint.reason),
    PLAIN(TIME, "status.checkpoint.reportedAt", checkpoint.reported_at),
    ITEMS(warned_pod, "status.pods", pods),
    ITEMS(pod, "status.stuckPods", stuck_pods),
    ENUM(receipt_outcomes, "status.resume.outcome", resume.outcome),
    ENUM(receipt_evidences, "status.resume.evidence", resume.evidence),
    PLAIN(TIME, "status.resume.time", resume.time),
    PLAIN(NUMBER, "status.resume.step", resume.step),
    PLAIN(TIME, "status.resume.provenAt", resume.proven_at),
    ENUM(receipt_snapshots, "status.snapshot.outcome", snapshot.outcome),
    PLAIN(TEXT, "status.snapshot.reason", snapshot.reason),
    PLAIN(TIME, "status.snapshot.fallbackSavedAt", snapshot.fallback_saved_at),
    PLAIN(TIME, "status.lastSavedAt", last_saved_at),
    PLAIN(SPAN, "status.lostSeconds", lost_seconds),
    PLAIN(TEXT, "status.billing.currency", billing.currency),
    ENUM(receipt_payers, "status.billing.paidBy", billing.paid_by),
    PLAIN(TEXT, "status.billing.cost", billing.cost),
    PLAIN(TEXT, "status.billing.credit", billing.credit));
#undef RECORD
/* clang-format on */

static bool lists_equal(const struct receipt_schema *item, struct receipt_list a,
                        struct receipt_list b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; a.items != b.items && i < a.count; i++)
        if (!receipt_equal(item, a.items + i * item->size, b.items + i * item->size))
            return false;
    return true;
}

static bool texts_equal(receipt_texts a, receipt_texts b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!text_equal(a.items[i], b.items[i]))
            return false;
    return true;
}

static bool fields_equal(const struct receipt_field *field, const void *a, const void *b)
{
#define BOTH(type) RECEIPT_FIELD(type, a, field), RECEIPT_FIELD(type, b, field)
#define SAME(type) (RECEIPT_FIELD(type, a, field) == RECEIPT_FIELD(type, b, field))
    switch (field->type) {
    case FIELD_TEXT:
        return text_equal(BOTH(const char *));
    case FIELD_TEXTS:
        return texts_equal(BOTH(receipt_texts));
    case FIELD_TERMS:
        return receipt_terms_equal(BOTH(const struct policy_class *));
    case FIELD_LIST:
        return lists_equal(field->item, BOTH(struct receipt_list));
    case FIELD_QUANTITY:
        return SAME(quantity_milli);
    case FIELD_ENUM:
        return SAME(unsigned);
    default:
        return SAME(int64_t);
    }
}

bool receipt_equal(const struct receipt_schema *schema, const void *a, const void *b)
{
    /* A draft starts as a copy, and most are never touched. */
    if (memcmp(a, b, schema->size) == 0)
        return true;
    for (size_t i = 0; i < schema->count; i++)
        if (!fields_equal(&schema->fields[i], a, b))
            return false;
    return true;
}

void receipt_adopt(const struct receipt_schema *schema, void *record, struct arena *arena)
{
    for (size_t i = 0; i < schema->count; i++) {
        const struct receipt_field *field = &schema->fields[i];

        if (field->type == FIELD_TEXT) {
            const char **text = &RECEIPT_FIELD(const char *, record, field);
            *text = arena_strdup(arena, *text);
        } else if (field->type == FIELD_TEXTS) {
            receipt_texts *texts = &RECEIPT_FIELD(receipt_texts, record, field);

            ARENA_UNSHARE(arena, texts);
            LIST_EACH(text, texts)
                *text = arena_strdup(arena, *text);
        } else if (field->type == FIELD_TERMS) {
            const struct policy_class **terms =
                &RECEIPT_FIELD(const struct policy_class *, record, field);
            *terms = receipt_terms_copy(*terms, arena);
        } else if (field->type == FIELD_LIST) {
            struct receipt_list *list = &RECEIPT_FIELD(struct receipt_list, record, field);

            list->items = arena_copy_items(arena, list->items, list->count, field->item->size);
            for (size_t k = 0; k < list->count; k++)
                receipt_adopt(field->item, list->items + k * field->item->size, arena);
        }
    }
}

#include "daemon/metrics.h"

#include "base/text.h"
#include "control/kinds.h"
#include "http/prometheus.h"

#include <event2/buffer.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define GATE "reclaimd_gate_seconds"

static void write_process(struct evbuffer *out)
{
    AUTO_FILE FILE *file = fopen("/proc/self/statm", "re");
    char line[256];
    const char *resident = file && fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;

    if (resident)
        METRIC(out, "process_resident_memory_bytes",
               strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE), "Resident memory.");
    METRIC(out, "process_cpu_seconds_total", (double)clock() / CLOCKS_PER_SEC, "CPU time used.");
}

static void write_counts(struct metric metric, const control_count_list *counts, const char *first,
                         const char *second)
{
    LIST_EACH(count, counts)
        SAMPLE(metric, count->total, first, count->first, second, count->second);
}

static void write_gate(struct evbuffer *out, const struct control_histogram *gate)
{
    const struct metric buckets = {out, GATE "_bucket"}, sum = {out, GATE "_sum"},
                        count = {out, GATE "_count"};

    metric_describe(out, GATE, "The controller's own share of a gate answer.", "histogram");
    for (size_t i = 0; i < CONTROL_BUCKETS; i++) {
        AUTO_FREE char *bound = mem_printf("%g", control_bounds[i]);

        SAMPLE(buckets, gate->within[i], "le", bound);
    }
    SAMPLE(buckets, gate->count, "le", "+Inf");
    SAMPLE(sum, gate->sum);
    SAMPLE(count, gate->count);
}

static void write_kinds(struct evbuffer *out, const struct leader *leader)
{
    struct metric metric =
        metric_begin(out, "reclaimd_watch_healthy", "Whether a kind is listed and followed.");

    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        SAMPLE(metric, informers_is_healthy(&leader->informers, kind), "kind",
               control_kinds[kind].name);
    metric = metric_begin(out, "reclaimd_objects", "Objects in memory.");
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        SAMPLE(metric, HASH_COUNT(leader->fleet->objects[kind]), "kind", control_kinds[kind].name);
}

static void write_cohorts(struct evbuffer *out, const struct leader *leader)
{
    static const char *const gauges[][2] = {
        {"reclaimd_enforcing", "Whether the cohort's policy is enforced."},
        {"reclaimd_obstructed", "Whether the mode is enforce, and a queue is set up wrongly."},
        {"reclaimd_policy_orphaned", "Whether the policy in force has lost its ConfigMap."},
        {"reclaimd_paused", "Whether recalls and lending are paused."},
        {"reclaimd_loans", "Admitted workloads that do not fit what their tenant owns."},
        {"reclaimd_claims", "Waiting workloads that fit what their tenant owns."},
        {"reclaimd_claims_at_risk", "Claims that are not expected to start within their promise."},
        {"reclaimd_victims", "Workloads that are chosen for recall and not yet evicted."},
        {"reclaimd_holds", "Workloads that reclaimd has deactivated."},
        {"reclaimd_fences", "ClusterQueues that are fenced or capped."},
    };

    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        struct metric metric = metric_begin(out, gauges[i][0], gauges[i][1]);

        MAP_EACH(lane, leader->cohorts) {
            const struct plan_report *report = &lane->report;
            const size_t values[COUNT_OF(gauges)] = {
                report->enforcing,
                report->obstructed,
                lane->scope->state && lane->scope->state->orphaned_at,
                report->paused != NULL,
                report->loans,
                report->claims,
                report->late_claims,
                report->victims,
                report->holds,
                report->fences};

            if (*report->digest.text)
                SAMPLE(metric, values[i], "cohort", lane->scope->name);
        }
    }

    struct metric metric =
        metric_begin(out, "reclaimd_exposure", "Units that start promises lack.");
    MAP_EACH(lane, leader->cohorts)
        LIST_EACH(exposure, &lane->report.exposures)
            SAMPLE(metric, metric_units(exposure->quantity), "cohort", lane->scope->name, "flavor",
                   exposure->flavor, "resource", exposure->resource);
}

static void write_shares(struct evbuffer *out, const struct leader *leader)
{
    struct metric metric = metric_begin(out, "reclaimd_fair_share",
                                        "A tenant's part of what is lent, past use included.");

    MAP_EACH(lane, leader->cohorts)
        LIST_EACH(share, &lane->report.shares)
            SAMPLE(metric, share->share, "cohort", lane->scope->name, "queue", share->queue);
    metric = metric_begin(out, "reclaimd_fair_share_due", "The part that its weight is due.");
    MAP_EACH(lane, leader->cohorts)
        LIST_EACH(share, &lane->report.shares)
            SAMPLE(metric, share->due, "cohort", lane->scope->name, "queue", share->queue);
}

static bool has_count(const control_count_list *counts, const char *first, const char *second)
{
    LIST_EACH(count, counts)
        if (text_equal(count->first, first) && text_equal(count->second, second))
            return true;
    return false;
}

/* A series that began at 1 would hide the first miss from increase(). */
static void write_verdict(struct metric metric, const struct leader *leader,
                          const control_count_list *counts, const char *verdict)
{
    LIST_EACH(count, counts)
        SAMPLE(metric, count->total, "cohort", count->first, "class", count->second, "verdict",
               verdict);
    FLEET_EACH(state, state, leader->fleet, FLEET_STATE) {
        if (!state->policy)
            continue;
        LIST_EACH(class, &state->policy->classes)
            if ((*class)->promises && !has_count(counts, state->cohort, (*class)->name))
                SAMPLE(metric, 0, "cohort", state->cohort, "class", (*class)->name, "verdict",
                       verdict);
    }
}

static void write_promises(struct evbuffer *out, const struct leader *leader,
                           const struct control_counts *counts)
{
    struct metric metric =
        metric_begin(out, "reclaimd_promises_total", "Start promises that came to a verdict.");

    write_verdict(metric, leader, &counts->kept, "Kept");
    write_verdict(metric, leader, &counts->missed, "Missed");
}

void metrics_write(struct evbuffer *out, const struct leader *leader,
                   const struct control_counts *counts, struct metrics_memo *memo)
{
    SAMPLE(metric_begin(out, "reclaimd_build_info", "The version that runs."), 1, "version",
           RECLAIMD_VERSION);
    METRIC(out, "reclaimd_leader", leader != NULL, "Whether this replica leads.");
    write_process(out);
    if (!leader)
        return;
    METRIC(out, "reclaimd_plans_total", leader->plans, "Plans made.");
    METRIC(out, "reclaimd_plan_seconds_total", leader->plan_seconds,
           "Time spent planning and encoding.");
    write_counts(metric_begin(out, "reclaimd_writes_total",
                              "Writes to the API server, apart from the Lease."),
                 &counts->writes, "action", "outcome");
    write_counts(
        metric_begin(out, "reclaimd_transitions_total", "Steps taken, by their name in the log."),
        &counts->transitions, "cohort", "reason");
    write_counts(
        metric_begin(out, "reclaimd_evictions_total", "Evictions, by their receipt's cause."),
        &counts->evictions, "cohort", "cause");
    write_gate(out, &counts->gate);
    write_kinds(out, leader);
    write_cohorts(out, leader);
    write_shares(out, leader);
    write_promises(out, leader, counts);
    metrics_write_supply(out, leader, memo);
}

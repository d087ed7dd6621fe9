/* The metrics of capacity and the funnel. They are worked out for a scrape, never for a plan. */
#include "base/compare.h"
#include "capacity/supply.h"
#include "daemon/metrics.h"
#include "http/prometheus.h"
#include "receipt/names.h"

#include <event2/buffer.h>

#include <time.h>

/* They are reused for this many times the CPU time that they took, so that no rate of scrapes gives
 * them more than a fiftieth of the loop. */
#define REUSE_FACTOR 50

struct source {
    const char *cohort;
    struct supply_report report;
    instant_ms now;
};

#define ROW_LABELS(source, row)                                                                  \
    "cohort", (source)->cohort, "class", (row)->class_name, "flavor", (row)->flavor, "resource", \
        (row)->resource

static void write_units(struct metric metric, const struct source *source)
{
    static const char *const layers[] = {"Advertised", "Validated", "Proven", "Idle",
                                         "WithinQuota"};

    LIST_EACH(row, &source->report.rows) {
        const quantity_milli values[COUNT_OF(layers)] = {row->advertised, row->validated,
                                                         row->proven, row->idle, row->within_quota};

        for (size_t i = 0; i < COUNT_OF(layers); i++)
            if (values[i] != SUPPLY_UNKNOWN)
                SAMPLE(metric, metric_units(values[i]), ROW_LABELS(source, row), "unit",
                       supply_unit_name(row->sliced), "layer", layers[i]);
    }
}

static void write_jobs(struct metric metric, const struct source *source)
{
    static const char *const times[] = {"Now", "WithinPromise", "AfterRecall"};

    LIST_EACH(row, &source->report.rows)
        LIST_EACH(starts, &row->starts) {
            const int64_t values[COUNT_OF(times)] = {starts->now, starts->within_promise,
                                                     starts->after_recall};

            for (size_t i = 0; i < COUNT_OF(times); i++)
                if (values[i] != SUPPLY_UNKNOWN)
                    SAMPLE(metric, values[i], ROW_LABELS(source, row), "shape",
                           supply_shape_format(starts->shape).text, "when", times[i]);
        }
}

static double seconds_of(duration_ms duration)
{
    return (double)GREATER(duration, 0) / SECOND_MS;
}

static void write_recall_times(struct metric metric, const struct source *source)
{
    LIST_EACH(row, &source->report.rows)
        LIST_EACH(starts, &row->starts)
            SAMPLE(metric, seconds_of(starts->by - source->now), ROW_LABELS(source, row), "shape",
                   supply_shape_format(starts->shape).text);
}

static void write_stages(struct metric metric, const struct source *source)
{
    LIST_EACH(funnel, &source->report.funnels)
        for (enum receipt_stage stage = STAGE_PENDING; stage <= STAGE_STARTED; stage++)
            SAMPLE(metric, funnel->stages[stage].workloads, "cohort", source->cohort, "class",
                   funnel->class_name, "stage", receipt_name(&receipt_stages, stage));
}

static void write_gaps(struct metric metric, const struct source *source)
{
    LIST_EACH(funnel, &source->report.funnels)
        for (enum receipt_stage stage = STAGE_PENDING; stage < STAGE_STARTED; stage++)
            LIST_EACH(gap, &funnel->stages[stage].gaps)
                SAMPLE(metric, gap->workloads, "cohort", source->cohort, "class",
                       funnel->class_name, "stage", receipt_name(&receipt_stages, stage), "reason",
                       gap->reason, "owner", receipt_name(&receipt_owners, gap->owner) ?: "");
}

#define QUOTA_LABELS(source, quota)                                                               \
    "cohort", (source)->cohort, "flavor", (quota)->flavor, "resource", (quota)->resource, "unit", \
        supply_unit_name((quota)->sliced)

static void write_nominal(struct metric metric, const struct source *source)
{
    LIST_EACH(quota, &source->report.quotas)
        SAMPLE(metric, metric_units(quota->nominal), QUOTA_LABELS(source, quota));
}

static void write_used(struct metric metric, const struct source *source)
{
    LIST_EACH(quota, &source->report.quotas) {
        SAMPLE(metric, metric_units(quota->owned), QUOTA_LABELS(source, quota), "ownership",
               "Owned");
        SAMPLE(metric, metric_units(quota->borrowed), QUOTA_LABELS(source, quota), "ownership",
               "Borrowed");
    }
}

static void write_oldest_hold(struct metric metric, const struct source *source)
{
    SAMPLE(metric, seconds_of(source->now - source->report.oldest_hold), "cohort", source->cohort);
}

static void write_oldest_eviction(struct metric metric, const struct source *source)
{
    SAMPLE(metric, seconds_of(source->now - source->report.oldest_eviction), "cohort",
           source->cohort);
}

static const struct {
    const char *name, *help;
    void (*write)(struct metric metric, const struct source *source);
} metrics[] = {
    {"reclaimd_capacity_units", "Devices or time slices that a class can use, by layer.",
     write_units},
    {"reclaimd_startable_jobs", "Jobs of a class and shape that could start.", write_jobs},
    {"reclaimd_startable_after_recall_seconds",
     "How long until all the jobs that need a recall would have started.", write_recall_times},
    {"reclaimd_funnel_workloads", "Unfinished workloads, by the stage that they have reached.",
     write_stages},
    {"reclaimd_funnel_waiting", "Workloads that have not started, by why.", write_gaps},
    {"reclaimd_quota_nominal", "Units of quota in the cohort.", write_nominal},
    {"reclaimd_quota_used", "Units of quota that admitted work has.", write_used},
    {"reclaimd_oldest_hold_seconds", "Age of the oldest hold.", write_oldest_hold},
    {"reclaimd_oldest_eviction_seconds", "Age of the oldest hold whose workload still has quota.",
     write_oldest_eviction},
};

static char *render(struct fleet *fleet)
{
    const struct supply_query query = {.grace = SUPPLY_USUAL_GRACE_MS};
    struct evbuffer *out = mem_check(evbuffer_new());
    AUTO_LIST LIST(struct source) sources = {0};

    fleet_divide(fleet);
    MAP_EACH(scope, fleet->scopes)
        if (scope->state && scope->state->policy) {
            struct source *source = LIST_ADD(&sources, {.cohort = scope->name, .now = time_now()});

            supply_measure(fleet, scope, &query, source->now, &source->report);
        }
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        struct metric metric = metric_begin(out, metrics[i].name, metrics[i].help);

        LIST_EACH(source, &sources)
            metrics[i].write(metric, source);
    }
    LIST_EACH(source, &sources)
        supply_report_clear(&source->report);

    char *text = mem_strndup((const char *)evbuffer_pullup(out, -1), evbuffer_get_length(out));
    evbuffer_free(out);
    return text;
}

void metrics_write_supply(struct evbuffer *out, const struct leader *leader,
                          struct metrics_memo *memo)
{
    /* A fleet that is not being followed would give figures that look true and are not. */
    bool sees = !leader->blind_since && informers_missing(&leader->informers) == FLEET_KINDS;

    if (sees && (!memo->text || time_monotonic() >= memo->fresh_until)) {
        clock_t began = clock();

        free(memo->text);
        memo->text = render(leader->fleet);

        double seconds = (double)(clock() - began) / CLOCKS_PER_SEC;
        memo->seconds += seconds;
        memo->fresh_until = time_monotonic() + (duration_ms)(seconds * SECOND_MS * REUSE_FACTOR);
    }
    if (sees)
        evbuffer_add(out, memo->text, strlen(memo->text));
    METRIC(out, "reclaimd_capacity_seconds_total", memo->seconds,
           "CPU time spent on the metrics of capacity and the funnel.");
}

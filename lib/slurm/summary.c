#include "slurm/summary.h"

#include "base/compare.h"
#include "base/text.h"
#include "report/report.h"
#include "slurm/accuracy.h"
#include "slurm/ledger.h"
#include "slurm/usage.h"

struct tally {
    const struct slurm_summary_options *options;
    struct report *shared;
    instant_ms began_at, now; /* of the ledger's first batch, and of the one being read */
    struct slurm_usage usage;
    struct slurm_accuracy accuracy;
    json_t *misses, *others, *gaps;
    json_int_t jobs;
    struct slurm_state vanished; /* promises and runs that count only if they do not come back */
    struct {
        json_int_t misses, tenants_own;
        char *revise;
    } causes[SLURM_CAUSES];
};

static void tally_clear(struct tally *tally)
{
    report_free(tally->shared);
    slurm_state_clear(&tally->vanished);
    slurm_usage_clear(&tally->usage);
    slurm_accuracy_clear(&tally->accuracy);
    json_decref(tally->misses);
    json_decref(tally->others);
    json_decref(tally->gaps);
    for (size_t i = 0; i < SLURM_CAUSES; i++)
        free(tally->causes[i].revise);
}

static bool is_in_period(const struct tally *tally, instant_ms time)
{
    return time >= tally->options->from && time < (tally->options->to ?: TIME_NEVER);
}

static bool is_tenants(const struct tally *tally, const char *tenant)
{
    return !tally->options->tenant || text_equal(tally->options->tenant, tenant);
}

static json_t *row_of(const json_t *receipt)
{
    /* clang-format off */
    static const char *const columns[][2] = {
        {"job", "spec.job.name"}, {"uid", "metadata.uid"}, {"tenant", "spec.clusterQueue"},
        {"class", "spec.class"}, {"verdict", "status.verdict"}, {"claimedAt", "status.claimedAt"},
        {"promisedStart", "status.promisedStart"}, {"expectedStart", "status.expectedStart"},
        {"actualStart", "status.actualStart"}, {"lateSeconds", "status.billing.lateSeconds"},
        {"cause", "status.slurm.miss.cause"}, {"owner", "status.failure.owner"},
        {"reason", "status.failure.reason"}, {"revise", "status.slurm.miss.revise"},
        {"evidence", "status.slurm.miss.evidence"},
    };
    /* clang-format on */
    json_t *row = mem_check(json_object());

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (jsonx_at(receipt, columns[i][1]))
            json_object_set(row, columns[i][0], jsonx_at(receipt, columns[i][1]));
    json_object_set_new(
        row, "estimates",
        json_integer((json_int_t)json_array_size(jsonx_at(receipt, "status.estimates"))));
    return row;
}

static void count_miss(struct tally *tally, const struct slurm_promise *promise)
{
    __typeof__(tally->causes[0]) *cause =
        &tally->causes[promise->miss.cause ?: SLURM_CAUSE_UNKNOWN];

    cause->misses++;
    cause->tenants_own += promise->receipt.failure.owner == OWNER_TENANT;
    cause->revise = cause->revise ?: mem_strdup(promise->miss.revise);
}

static void add_promise(struct tally *tally, const struct slurm_promise *promise)
{
    const struct start_receipt *start = &promise->receipt;
    const struct slurm_summary_options *options = tally->options;
    bool is_miss = start->verdict == VERDICT_MISSED;
    instant_ms time = is_miss ? start->promised_start : start->actual_start ?: start->submitted_at;
    json_auto_t *receipt = slurm_promise_to_receipt(promise);

    report_add_receipt(tally->shared, receipt);
    if (!is_in_period(tally, time) || !is_tenants(tally, start->subject.cluster_queue))
        return;

    json_t *row = row_of(receipt), *rows = is_miss ? tally->misses : tally->others;
    if (options->on_job)
        options->on_job(options->context, receipt, row);
    json_array_append_new(rows, row);
    if (json_array_size(rows) > options->most_jobs)
        json_array_remove(rows, 0);
    tally->jobs++;
    slurm_accuracy_add_start(&tally->accuracy, start);
    if (is_miss)
        count_miss(tally, promise);
    if (is_miss || start->verdict == VERDICT_KEPT)
        LIST_ADD(&tally->usage.promises, {time, !is_miss});
}

static void add_run(struct tally *tally, const struct slurm_job *job)
{
    slurm_usage_add_run(&tally->usage, job, job->ended_at);
    if (is_in_period(tally, job->ended_at) && is_tenants(tally, job->tenant))
        slurm_accuracy_add_run(&tally->accuracy, job);
}

/* Jobs vanish and come back if a token could not see them for a while. They are then recorded anew,
 * and only that counts. True if `record` is set aside until the ledger's end. */
static bool set_aside(struct tally *tally, enum slurm_kind kind, const char *key,
                      const void *record, bool has_vanished)
{
    if (has_vanished)
        slurm_state_put(&tally->vanished, kind, key, record);
    else
        slurm_state_remove(&tally->vanished, kind, key);
    free(http_buffer_take(&tally->vanished.changes));
    return has_vanished;
}

static void follow_job(struct tally *tally, const struct slurm_job *before,
                       const struct slurm_job *job)
{
    if (!job->started_at ||
        (before && before->phase == SLURM_ENDED && before->restarts == job->restarts))
        return;

    AUTO_FREE char *key = mem_printf("%lld/%lld", (long long)job->id, (long long)job->started_at);
    bool has_ended = job->phase == SLURM_ENDED;
    if (!set_aside(tally, SLURM_JOB, key, job, has_ended && !job->end) && has_ended)
        add_run(tally, job);
}

static void follow_promise(struct tally *tally, const struct slurm_promise *promise)
{
    const struct start_receipt *start = &promise->receipt;

    if (!set_aside(tally, SLURM_PROMISE, start->subject.workload_uid ?: "", promise,
                   text_equal(start->reason, SLURM_VANISHED)) &&
        promise->closed_at)
        add_promise(tally, promise);
}

static void on_change(void *context, enum slurm_kind kind, const void *before, const void *after)
{
    struct tally *tally = context;

    if (kind == SLURM_NODE)
        slurm_usage_change_node(&tally->usage, tally->now, before, after);
    else if (kind == SLURM_JOB && after)
        follow_job(tally, before, after);
    else if (kind == SLURM_PROMISE && after)
        follow_promise(tally, after);
}

static void on_batch(void *context, instant_ms time)
{
    struct tally *tally = context;

    tally->began_at = tally->began_at ?: time;
    tally->now = GREATER(tally->now, time);
}

static void on_gap(void *context, const struct slurm_gap *gap)
{
    struct tally *tally = context;

    slurm_usage_add_gap(&tally->usage, gap);
    if (gap->to > tally->options->from && gap->from < (tally->options->to ?: TIME_NEVER))
        json_array_append_new(tally->gaps,
                              json_pack("{s:o*,s:o*,s:f,s:s*}", "from", jsonx_instant(gap->from),
                                        "to", jsonx_instant(gap->to), "seconds",
                                        (double)(gap->to - gap->from) / SECOND_MS, "reason",
                                        gap->reason));
}

static void on_problem(void *context, const char *problem)
{
    report_add_problem(((struct tally *)context)->shared, problem);
}

static void add_unfinished(struct tally *tally, struct slurm_state *state, instant_ms now)
{
    SLURM_EACH(entry, &tally->vanished, SLURM_PROMISE)
        add_promise(tally, entry->record);
    SLURM_EACH(entry, &tally->vanished, SLURM_JOB)
        add_run(tally, entry->record);
    SLURM_EACH(entry, state, SLURM_PROMISE)
        add_promise(tally, entry->record);
    SLURM_EACH(entry, state, SLURM_JOB) {
        const struct slurm_job *job = entry->record;

        if (job->started_at && job->phase != SLURM_ENDED)
            slurm_usage_add_run(&tally->usage, job, job->ended_at ?: now);
    }
}

static json_t *causes_to_json(const struct tally *tally)
{
    json_t *rows = mem_check(json_array());

    for (unsigned i = SLURM_CAUSE_UNKNOWN; i < SLURM_CAUSES; i++)
        if (tally->causes[i].misses)
            json_array_append_new(
                rows, json_pack("{s:s,s:I,s:I,s:s*}", "cause", receipt_name(&slurm_causes, i),
                                "misses", tally->causes[i].misses, "tenantsOwn",
                                tally->causes[i].tenants_own, "revise", tally->causes[i].revise));
    return rows;
}

static json_t *conclude(struct tally *tally, instant_ms sampled_at)
{
    const struct slurm_summary_options *options = tally->options;
    instant_ms from = GREATER(options->from, tally->began_at ?: sampled_at);
    instant_ms to = GREATER(LESSER(options->to ?: TIME_NEVER, sampled_at), from + 1);

    while (json_array_size(tally->misses) + json_array_size(tally->others) > options->most_jobs)
        json_array_remove(tally->others, 0);
    json_array_extend(tally->misses, tally->others);
    return json_pack("{s:o,s:o,s:o,s:o,s:O,s:I,s:O,s:o}", "sampledAt", jsonx_instant(sampled_at),
                     "utilization", slurm_usage_sum(&tally->usage, from, to), "timeLimits",
                     slurm_accuracy_of_limits(&tally->accuracy), "estimates",
                     slurm_accuracy_of_estimates(&tally->accuracy), "gaps", tally->gaps, "jobCount",
                     tally->jobs, "jobs", tally->misses, "causes", causes_to_json(tally));
}

/* The shared report must know when the ledger ends before it is given a receipt. */
static instant_ms last_sample(const char *ledger, struct error *error)
{
    CLEANUP(slurm_state_clear) struct slurm_state state = {0};
    instant_ms time = slurm_ledger_last_sample(ledger);
    struct slurm_replay replay = {.first_segment = slurm_ledger_last_segment(ledger, NULL)};

    if (time || !slurm_ledger_read(ledger, &state, &replay, error))
        return time;
    if (!replay.sampled_at)
        error_set(error, "%s holds no sample yet; see the watcher's log", ledger);
    return replay.sampled_at;
}

json_t *slurm_summary(const struct slurm_summary_options *options, struct error *error)
{
    struct report_options shared = {options->from, options->to, last_sample(options->ledger, error),
                                    .tenant = options->tenant};

    if (!shared.now)
        return NULL;

    CLEANUP(slurm_state_clear) struct slurm_state state = {0};
    CLEANUP(tally_clear)
    struct tally tally = {options, report_new(&shared), .misses = json_array(),
                          .others = json_array(), .gaps = json_array()};
    struct slurm_replay replay = {on_batch, on_change, on_gap, on_problem, .context = &tally};
    if (!slurm_ledger_read(options->ledger, &state, &replay, error))
        return NULL;
    add_unfinished(&tally, &state, replay.sampled_at);

    json_t *summary = report_finish(tally.shared);
    json_object_set_new(summary, "slurm", mem_check(conclude(&tally, replay.sampled_at)));
    return summary;
}

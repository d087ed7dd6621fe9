#include "slurm/usage.h"

#include "base/compare.h"
#include "base/json.h"

#define MOST_STEPS 60

struct step {
    double capacity, used, backfilled; /* unit-milliseconds */
    json_int_t kept, missed;
};

struct steps {
    const struct slurm_usage *usage;
    instant_ms from, to;
    duration_ms width;
    struct step each[MOST_STEPS];
};

void slurm_usage_clear(struct slurm_usage *usage)
{
    free(usage->runs.items);
    free(usage->capacity.items);
    free(usage->gaps.items);
    free(usage->lost.items);
    free(usage->promises.items);
}

void slurm_usage_add_run(struct slurm_usage *usage, const struct slurm_job *job, instant_ms end)
{
    LIST_ADD(&usage->runs,
             {job->started_at, end, job->requests.gpus, job->requests.cpus, job->passed_over != 0});
}

void slurm_usage_add_gap(struct slurm_usage *usage, const struct slurm_gap *gap)
{
    instant_ms from = GREATER(gap->from, usage->gaps.count ? LIST_LAST(&usage->gaps)->to : 0);
    duration_ms before = usage->lost.count ? *LIST_LAST(&usage->lost) : 0;

    if (gap->to <= from)
        return;
    LIST_ADD(&usage->gaps, {from, gap->to, NULL});
    LIST_ADD(&usage->lost, before + gap->to - from);
}

void slurm_usage_change_node(struct slurm_usage *usage, instant_ms time,
                             const struct slurm_node *before, const struct slurm_node *after)
{
    struct slurm_load *last = LIST_LAST(&usage->capacity);
    struct slurm_load now = last ? *last : (struct slurm_load){0};

    now.gpus += (after ? after->has.gpus : 0) - (before ? before->has.gpus : 0);
    now.cpus += (after ? after->has.cpus : 0) - (before ? before->has.cpus : 0);
    now.from = time;
    now.to = TIME_NEVER;
    usage->has_gpus |= now.gpus > 0;
    if (last && last->from == time) {
        *last = now;
        return;
    }
    if (last)
        last->to = time;
    LIST_ADD(&usage->capacity, now);
}

/* A clock that stands still in gaps. */
static duration_ms watched_until(const struct slurm_usage *usage, instant_ms time)
{
    size_t begun = 0;

    for (size_t end = usage->gaps.count; begun < end;) {
        size_t middle = (begun + end) / 2;

        if (usage->gaps.items[middle].from < time)
            begun = middle + 1;
        else
            end = middle;
    }
    return begun ? GREATER(time, usage->gaps.items[begun - 1].to) - usage->lost.items[begun - 1]
                 : time;
}

static void spread(struct steps *steps, const struct slurm_load *load, bool is_capacity)
{
    instant_ms to = LESSER(load->to, steps->to);
    double units = (double)(steps->usage->has_gpus ? load->gpus : load->cpus);

    for (instant_ms at = GREATER(load->from, steps->from), next; at < to; at = next) {
        int64_t index = (at - steps->from) / steps->width;
        struct step *step = &steps->each[index];

        next = LESSER(steps->from + (index + 1) * steps->width, to);

        double amount =
            units * (double)(watched_until(steps->usage, next) - watched_until(steps->usage, at));
        *(is_capacity ? &step->capacity : &step->used) += amount;
        step->backfilled += load->was_backfilled ? amount : 0;
    }
}

json_t *slurm_percent(double part, double whole)
{
    return whole > 0 ? json_real(100 * part / whole) : json_null();
}

static json_t *step_to_json(const struct step *step, instant_ms from, instant_ms to)
{
    return json_pack("{s:o*,s:o*,s:f,s:f,s:f,s:o,s:o,s:I,s:I}", "from", jsonx_instant(from), "to",
                     jsonx_instant(to), "capacityHours", step->capacity / HOUR_MS, "usedHours",
                     step->used / HOUR_MS, "backfilledHours", step->backfilled / HOUR_MS, "percent",
                     slurm_percent(step->used, step->capacity), "backfilledPercent",
                     slurm_percent(step->backfilled, step->capacity), "kept", step->kept, "missed",
                     step->missed);
}

json_t *slurm_usage_sum(const struct slurm_usage *usage, instant_ms from, instant_ms to)
{
    struct steps steps = {usage, from, to, .width = GREATER(to - from, 0) / MOST_STEPS + 1};
    json_t *series = mem_check(json_array());
    struct step total = {0};

    LIST_EACH(load, &usage->capacity)
        spread(&steps, load, true);
    LIST_EACH(load, &usage->runs)
        spread(&steps, load, false);
    LIST_EACH(mark, &usage->promises) {
        struct step *step =
            &steps.each[(GREATER(LESSER(mark->time, to - 1), from) - from) / steps.width];

        ++*(mark->was_kept ? &step->kept : &step->missed);
    }
    for (instant_ms at = from, i = 0; at < to; at += steps.width, i++) {
        const struct step *step = &steps.each[i];

        json_array_append_new(series, step_to_json(step, at, LESSER(at + steps.width, to)));
        total = (struct step){total.capacity + step->capacity, total.used + step->used,
                              total.backfilled + step->backfilled, total.kept + step->kept,
                              total.missed + step->missed};
    }

    json_t *sum = mem_check(step_to_json(&total, from, to));
    json_object_update_new(
        sum, json_pack("{s:s,s:o,s:o,s:o}", "unit", usage->has_gpus ? "GPU" : "CPU",
                       "backfilledPercentOfUsed", slurm_percent(total.backfilled, total.used),
                       "keptPercent",
                       slurm_percent((double)total.kept, (double)(total.kept + total.missed)),
                       "series", series));
    return sum;
}

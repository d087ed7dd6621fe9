/* Arrivals are Poisson, and durations lognormal. Durations and the mean size are fitted to the
 * Helios and Philly rows of the cluster summary that InternLM publishes with AcmeTrace. The rest
 * are assumptions, which were fixed before the product was written. */
#include "trace.h"

#include "base/compare.h"

#include <inttypes.h>
#include <math.h>

#define TRACE_OWNERS 4 /* the first queues; the others own nothing */
#define TRACE_QUEUES 8
#define TRACE_QUOTA 64
#define OWNERS_PERCENT 60
#define LONGEST_SECONDS (24.0 * 3600)
#define FAILING_SAVES 0.02

static const struct fit {
    double median_seconds, sigma;
} fits[] = {{206, 2.64}, {874, 2.46}};

static const double size_shares[] = {0.60, 0.10, 0.10, 0.15, 0.03, 0.015, 0.005}; /* 1, 2, 4 ... */

/* The rest never save. */
static const struct saver {
    double share, least_seconds, most_seconds;
} savers[] = {{0.48, 5, 30}, {0.32, 30, 240}, {0.10, 400, 900}};

/* POSIX fixes this generator, so a seed is the same trace everywhere. */
struct dice {
    unsigned short state[3];
};

static struct dice dice_for(int64_t seed, bool owners)
{
    uint64_t mixed = (uint64_t)(2 * seed + owners) * UINT64_C(0x9e3779b97f4a7c15);

    return (struct dice){{mixed >> 16 & 0xffff, mixed >> 32 & 0xffff, mixed >> 48}};
}

static double uniform(struct dice *dice)
{
    return erand48(dice->state);
}

static double exponential(struct dice *dice)
{
    return -log(1 - uniform(dice));
}

static double normal(struct dice *dice)
{
    double radius = sqrt(2 * exponential(dice));

    return radius * cos(2 * M_PI * uniform(dice));
}

static double normal_below(double x)
{
    return erfc(-x / M_SQRT2) / 2;
}

static double mean_gpu_seconds(const struct fit *fit)
{
    double cap = log(LONGEST_SECONDS / fit->median_seconds) / fit->sigma, gpus = 0;

    for (size_t i = 0; i < COUNT_OF(size_shares); i++)
        gpus += size_shares[i] * (1 << i);
    return gpus * (fit->median_seconds * exp(fit->sigma * fit->sigma / 2) *
                       normal_below(cap - fit->sigma) +
                   LONGEST_SECONDS * normal_below(-cap));
}

static int draw_gpus(struct dice *dice)
{
    double left = uniform(dice);
    size_t i = 0;

    while (i + 1 < COUNT_OF(size_shares) && (left -= size_shares[i]) >= 0)
        i++;
    return 1 << i;
}

static duration_ms draw_save_time(struct dice *dice, bool all_save)
{
    double left = uniform(dice), within = uniform(dice);

    if (all_save)
        left *= savers[0].share + savers[1].share;
    for (const struct saver *saver = savers; saver < savers + COUNT_OF(savers); saver++)
        if ((left -= saver->share) < 0)
            return llround(1e3 * (saver->least_seconds +
                                  within * (saver->most_seconds - saver->least_seconds)));
    return TRACE_NEVER_SAVES;
}

static struct trace_job draw_job(struct dice *dice, const struct fit *fit, bool all_save)
{
    struct trace_job job = {.gpus = draw_gpus(dice)};
    double seconds = fit->median_seconds * exp(fit->sigma * normal(dice));

    job.work = (duration_ms)ceil(1e3 * fmin(seconds, LONGEST_SECONDS));
    job.save_time = draw_save_time(dice, all_save);
    for (int i = 0; i < TRACE_SAVES; i++)
        job.failures |= (int64_t)(uniform(dice) < FAILING_SAVES) << i;
    return job;
}

/* Each side has dice of its own, so the owners' jobs are the same at either load. */
static void add_side(const struct trace_shape *shape, bool owners, trace_jobs *jobs)
{
    const struct fit *fit = &fits[shape->long_jobs != 0];
    struct dice dice = dice_for(shape->seed, owners);
    double percent = owners ? OWNERS_PERCENT : (double)shape->borrowers_percent;
    double gap_ms = 1e3 * mean_gpu_seconds(fit) / (TRACE_OWNERS * TRACE_QUOTA * percent / 100);
    int first = owners ? 0 : TRACE_OWNERS, queues = owners ? TRACE_OWNERS : TRACE_QUEUES - first;
    double time = gap_ms * exponential(&dice);

    while (time < (double)shape->length) {
        struct trace_job *job = LIST_ADD(jobs, draw_job(&dice, fit, shape->all_save));

        job->submitted = (duration_ms)time;
        job->queue = first + (int)(uniform(&dice) * queues);
        time += gap_ms * exponential(&dice);
    }
}

static int compare_submissions(const void *first, const void *second)
{
    const struct trace_job *a = first, *b = second;

    ORDER_BY(a->submitted, b->submitted);
    ORDER_BY(a->queue, b->queue);
    ORDER_BY(a->work, b->work);
    return 0;
}

void trace_generate(const struct trace_shape *shape, trace_jobs *jobs)
{
    add_side(shape, true, jobs);
    add_side(shape, false, jobs);
    LIST_SORT(jobs, compare_submissions);
}

bool trace_read(FILE *file, int queues, trace_jobs *jobs, struct error *error)
{
    char line[160], rest;

    for (duration_ms last = 0; fgets(line, sizeof(line), file);) {
        struct trace_job job;

        if (sscanf(line, "%12" SCNd64 " %4d %7d %12" SCNd64 " %12" SCNd64 " %19" SCNd64 " %9d %c",
                   &job.submitted, &job.queue, &job.gpus, &job.work, &job.save_time, &job.failures,
                   &job.recipe, &rest) != 7 ||
            job.submitted < last || job.queue < 0 || job.queue >= queues || job.gpus < 1 ||
            job.work < 1 || job.save_time < TRACE_NEVER_SAVES)
            return error_set(error, "line %zu of the trace is no job, or is out of order",
                             jobs->count + 1);
        last = LIST_ADD(jobs, job)->submitted;
    }
    return true;
}

void trace_write(FILE *file, const trace_jobs *jobs)
{
    LIST_EACH(job, jobs)
        fprintf(file, "%" PRId64 " %d %d %" PRId64 " %" PRId64 " %" PRId64 " %d\n", job->submitted,
                job->queue, job->gpus, job->work, job->save_time, job->failures, job->recipe);
}

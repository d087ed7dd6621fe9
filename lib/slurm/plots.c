#include "base/compare.h"
#include "base/text.h"
#include "report/html.h"
#include "report/spell.h"
#include "slurm/forms.h"

#define MARGIN 44.0
#define LINE 18
#define USE_HEIGHT 150.0
#define PROMISES_HEIGHT 60.0
#define PROMISE_AT 0.5 /* of a track's length */

enum shape { SQUARE, BAR, RING, DOT };

struct key {
    enum shape shape;
    const char *colour, *label;
};

static void draw_mark(FILE *out, enum shape shape, const char *colour, double x, double y)
{
    if (shape == SQUARE || shape == BAR)
        html_print(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%d\" height=\"%d\" fill=\"%s\"/>",
                   x - (shape == BAR ? 1 : 5), y - (shape == BAR ? 8 : 5), shape == BAR ? 2 : 10,
                   shape == BAR ? 16 : 10, colour);
    else
        html_print(out,
                   "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" stroke=\"%s\" stroke-width=\"2\" "
                   "fill=\"%s\"/>",
                   x, y, shape == RING ? 6 : 3, colour, shape == RING ? "none" : colour);
}

static void draw_text(FILE *out, double x, double y, const char *anchor, const char *colour,
                      const char *text)
{
    html_print(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n", x, y,
               anchor, colour, text);
}

static int legend_height(int width)
{
    return width < SVG_MEDIUM ? 2 * LINE + 10 : LINE + 10;
}

static void draw_legend(FILE *out, const struct key keys[4], int width)
{
    int columns = width < SVG_MEDIUM ? 2 : 4;

    for (int i = 0; i < 4; i++) {
        int row = i / columns;
        double x = 10 + (i % columns) * 160, y = 10 + row * LINE;

        draw_mark(out, keys[i].shape, keys[i].colour, x, y);
        draw_text(out, x + 12, y + 4, "start", SVG_INK, keys[i].label);
    }
}

/* Two amounts, one on the other, of which `whole` would fill the height. */
static void draw_stack(FILE *out, const double ends[2], double floor, double height, double whole,
                       const double amounts[2], const struct key *keys)
{
    for (int i = 0; i < 2; i++) {
        double tall = height * amounts[i] / whole;

        floor -= tall;
        if (tall > 0)
            html_print(out,
                       "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n",
                       ends[0], floor, GREATER(ends[1] - ends[0] - 0.5, 0.5), tall, keys[i].colour);
    }
}

static void draw_level(FILE *out, const struct svg_axis *axis, double y, const char *label)
{
    html_print(out, "<path d=\"M%.1f %.1fH%.1f\" stroke=\"" SVG_GRID "\"/>", axis->left, y,
               axis->right);
    draw_text(out, axis->left - 6, y + 4, "end", SVG_MUTED, label);
}

void slurm_plot_utilization(FILE *out, const json_t *slurm, int width)
{
    static const struct key keys[] = {{SQUARE, SVG_OWNED, "started in turn"},
                                      {SQUARE, SVG_BORROWED, "backfilled"},
                                      {SQUARE, SVG_KEPT, "promises kept"},
                                      {SQUARE, SVG_MISSED, "promises missed"}};
    const json_t *use = jsonx_at(slurm, "utilization"), *series = jsonx_at(use, "series");
    struct svg_axis axis = {jsonx_time(use, "from"), jsonx_time(use, "to"), MARGIN, width - 10.0};
    double top = legend_height(width) + 6, middle = top + USE_HEIGHT;
    double bottom = middle + 24 + PROMISES_HEIGHT, most = 1;

    JSON_EACH(step, series)
        most = GREATER(most, jsonx_number(step, "kept") + jsonx_number(step, "missed"));

    AUTO_FREE char *most_text = mem_printf("%.0f", most);
    svg_begin(out, width, (int)bottom + 24,
              "Utilization over time, above the promises kept and missed");
    draw_legend(out, keys, width);
    svg_time_axis(out, &axis, top, bottom);
    draw_level(out, &axis, top, "100%");
    draw_level(out, &axis, top + USE_HEIGHT / 2, "50%");
    draw_level(out, &axis, middle, "0%");
    draw_level(out, &axis, bottom - PROMISES_HEIGHT, most_text);
    draw_level(out, &axis, bottom, "0");
    JSON_EACH(step, series) {
        double ends[] = {svg_x(&axis, jsonx_time(step, "from")),
                         svg_x(&axis, jsonx_time(step, "to"))};
        double used = jsonx_number(step, "percent"),
               backfilled = jsonx_number(step, "backfilledPercent");

        if (json_is_null(jsonx_at(step, "percent")))
            draw_stack(out, ends, middle, USE_HEIGHT, 1, (double[]){1, 0},
                       (struct key[2]){{SQUARE, SVG_GRID, NULL}});
        draw_stack(out, ends, middle, USE_HEIGHT, GREATER(used, 100.0),
                   (double[]){used - backfilled, backfilled}, keys);
        draw_stack(out, ends, bottom, PROMISES_HEIGHT, most,
                   (double[]){jsonx_number(step, "kept"), jsonx_number(step, "missed")}, keys + 2);
    }
    svg_end(out);
}

/* Every promise is at one place. Before it the scale is even, and after it ever tighter, since an
 * estimate can be a year late. */
static double clock_x(instant_ms time, instant_ms claimed, instant_ms promised, int width)
{
    double share = (double)GREATER(time - claimed, 0) / (double)GREATER(promised - claimed, 1);
    double place = share <= 1 ? share * PROMISE_AT : 1 - (1 - PROMISE_AT) / share;

    return 10 + place * (width - 20);
}

static const char *spell_wait(struct arena *arena, const json_t *job, const char *clock)
{
    instant_ms time = jsonx_time(job, clock), claimed = jsonx_time(job, "claimedAt");
    json_auto_t *seconds = time && claimed ? json_real((double)(time - claimed) / SECOND_MS) : NULL;

    return report_spell(arena, REPORT_SECONDS, seconds);
}

/* For a job that has not started: until when it is known to have waited, if it is. */
static instant_ms waited_until(const json_t *job, instant_ms now)
{
    const char *verdict = jsonx_string(job, "verdict");

    if (jsonx_at(job, "lateSeconds"))
        return jsonx_time(job, "promisedStart") + jsonx_integer(job, "lateSeconds", 0) * SECOND_MS;
    return text_equal(verdict, "Open") || text_equal(verdict, "Missed") ? now : TIME_UNSET;
}

static void draw_track(FILE *out, const json_t *job, instant_ms now, double y, int width,
                       const char *colour)
{
    instant_ms claimed = jsonx_time(job, "claimedAt"), promised = jsonx_time(job, "promisedStart");
    instant_ms expected = jsonx_time(job, "expectedStart"), actual = jsonx_time(job, "actualStart");

    html_print(out, "<path d=\"M10 %.1fH%d\" stroke=\"" SVG_GRID "\" stroke-width=\"2\"/>", y,
               width - 10);
    if (!claimed || !promised)
        return;

    double x = clock_x(actual ?: waited_until(job, now), claimed, promised, width);
    html_print(out, "<path d=\"M10 %.1fH%.1f\" stroke=\"%s\" stroke-width=\"2\"/>", y, x, colour);
    if (actual)
        draw_mark(out, DOT, colour, x, y);
    draw_mark(out, BAR, SVG_INK, clock_x(promised, claimed, promised, width), y);
    if (expected)
        draw_mark(out, RING, SVG_MUTED, clock_x(expected, claimed, promised, width), y);
}

static void draw_job(FILE *out, const json_t *job, instant_ms now, double y, int width)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *verdict = jsonx_string(job, "verdict") ?: "";
    const char *colour = text_equal(verdict, "Kept")     ? SVG_KEPT
                         : text_equal(verdict, "Missed") ? SVG_MISSED
                                                         : SVG_MUTED;
    bool is_narrow = width < SVG_MEDIUM;
    AUTO_FREE char *name = text_utf8(jsonx_string(job, "job") ?: "", 14);
    AUTO_FREE char *tenant = text_utf8(jsonx_string(job, "tenant") ?: "", 12);

    draw_text(
        out, 10, y, "start", colour,
        arena_printf(&arena, "%s %s: %s", name, tenant, jsonx_string(job, "cause") ?: verdict));
    y += is_narrow ? LINE - 3 : 0;
    draw_text(out, is_narrow ? 10 : width - 10, y, is_narrow ? "start" : "end", SVG_MUTED,
              arena_printf(&arena, "promised %s, expected %s, actual %s",
                           spell_wait(&arena, job, "promisedStart"),
                           spell_wait(&arena, job, "expectedStart"),
                           spell_wait(&arena, job, "actualStart")));
    draw_track(out, job, now, y + 13, width, colour);
}

void slurm_plot_clocks(FILE *out, const json_t *slurm, int width)
{
    static const struct key keys[] = {{BAR, SVG_INK, "promised"},
                                      {RING, SVG_MUTED, "expected at admission"},
                                      {DOT, SVG_KEPT, "started in time"},
                                      {DOT, SVG_MISSED, "started late"}};
    const json_t *jobs = jsonx_at(slurm, "jobs");
    int top = legend_height(width) + 14, pitch = width < SVG_MEDIUM ? 58 : 42;

    svg_begin(out, width, top + pitch * (int)json_array_size(jobs), "The three clocks of each job");
    draw_legend(out, keys, width);
    JSON_EACH(job, jobs)
        draw_job(out, job, jsonx_time(slurm, "sampledAt"), top + pitch * (double)job_index, width);
    svg_end(out);
}

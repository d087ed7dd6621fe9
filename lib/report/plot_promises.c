/* Promises in the main plot: the share kept as a line over utilization, and the counts in a lane.
 */
#include "base/compare.h"
#include "report/canvas.h"

#define LEAST_BAR_WIDTH 7
#define FEW_BARS 12 /* too few for a line alone */
#define KEPT_HEIGHT 18
#define MISSED_HEIGHT 10

struct bar {
    instant_ms from, to;
    double kept, missed;
};
typedef LIST(struct bar) bars;

static bars bars_of(struct canvas *canvas, const struct canvas_lane *lane)
{
    duration_ms width = svg_round_step(
        &canvas->axis, jsonx_integer(canvas->summary, "timeline.stepMilliseconds", 1),
        LEAST_BAR_WIDTH);
    bars list = {0};

    JSON_EACH(step, canvas->steps)
        JSON_EACH(counts, jsonx_at(step, "promises")) {
            instant_ms from = jsonx_time(step, "from") / width * width;
            struct bar *bar = LIST_LAST(&list);

            if (!json_equal(jsonx_at(counts, "class"), jsonx_at(lane->tally, "class")))
                continue;
            if (!bar || bar->from != from)
                bar = ARENA_ADD(&canvas->arena, &list, {.from = from, .to = from + width});
            bar->kept += (double)jsonx_integer(counts, "kept", 0);
            bar->missed += (double)jsonx_integer(counts, "missed", 0);
        }
    return list;
}

static double middle_of(const struct canvas *canvas, const struct bar *bar)
{
    return (svg_x(&canvas->axis, bar->from) + svg_x(&canvas->axis, bar->to)) / 2;
}

static double level_of(const struct canvas *canvas, const struct bar *bar)
{
    return canvas->bottom - (canvas->bottom - canvas->top) * bar->kept / (bar->kept + bar->missed);
}

static void print_tip(struct canvas *canvas, const struct canvas_lane *lane, const struct bar *bar)
{
    html_print(canvas->out, "<title>%s, from %s: %.0f kept, %.0f missed</title>", lane->name,
               time_format(GREATER(bar->from, canvas->axis.from)).text, bar->kept, bar->missed);
}

static void draw_line(struct canvas *canvas, const struct canvas_lane *lane, const bars *list)
{
    html_print(canvas->out,
               "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-linejoin=\"round\" "
               "points=\"",
               lane->colour);
    LIST_EACH(bar, list)
        html_print(canvas->out, "%.1f,%.1f ", middle_of(canvas, bar), level_of(canvas, bar));
    html_print(canvas->out, "\"/>\n");
}

static void draw_dots(struct canvas *canvas, const struct canvas_lane *lane, const bars *list)
{
    LIST_EACH(bar, list) {
        bool missed = bar->missed > 0, few = list->count <= FEW_BARS;

        if (!missed && !few)
            continue;
        html_print(canvas->out,
                   "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" fill=\"%s\" stroke=\"#fff\">",
                   middle_of(canvas, bar), level_of(canvas, bar), few ? 5 : 3.5,
                   missed ? SVG_MISSED : lane->colour);
        print_tip(canvas, lane, bar);
        html_print(canvas->out, "</circle>\n");
    }
}

static void draw_lane(struct canvas *canvas, const struct canvas_lane *lane, const bars *list,
                      double top)
{
    double base = top + 22 + KEPT_HEIGHT, most = 1;
    struct arena *arena = &canvas->arena;

    html_print(
        canvas->out,
        "<text x=\"%.1f\" y=\"%.1f\" stroke=\"#fff\" stroke-width=\"4\" paint-order=\"stroke\">"
        "<tspan font-weight=\"600\" fill=\"%s\">%s</tspan> %s kept, <tspan fill=\"%s\">%s "
        "missed</tspan></text>\n<path d=\"M%.1f %.1fH%.1f\" stroke=\"" SVG_UNKNOWN "\"/>\n",
        canvas->axis.left, top + 17, lane->colour, lane->name,
        REPORT_SPELL(arena, COUNT, lane->tally, "promises.kept"),
        jsonx_integer(lane->tally, "promises.missed", 0) ? SVG_MISSED : SVG_MUTED,
        REPORT_SPELL(arena, COUNT, lane->tally, "promises.missed"), canvas->axis.left, base,
        canvas->axis.right);
    LIST_EACH(bar, list)
        most = GREATER(most, GREATER(bar->kept, bar->missed * KEPT_HEIGHT / MISSED_HEIGHT));
    LIST_EACH(bar, list) {
        double x = svg_x(&canvas->axis, bar->from),
               width = GREATER(svg_x(&canvas->axis, bar->to) - x - 1.5, 2.0);
        /* However many were kept, one miss shows. */
        double up = bar->kept > 0 ? GREATER(KEPT_HEIGHT * bar->kept / most, 1.0) : 0,
               down = bar->missed > 0 ? GREATER(KEPT_HEIGHT * bar->missed / most, 3.0) : 0;

        html_print(canvas->out, "<g>");
        print_tip(canvas, lane, bar);
        if (up > 0)
            html_print(canvas->out,
                       "<path d=\"M%.1f %.1fh%.1fv-%.1fH%.1fz\" fill=\"%s\" opacity=\".55\"/>", x,
                       base - 0.5, width, up, x, lane->colour);
        if (down > 0)
            html_print(canvas->out,
                       "<path d=\"M%.1f %.1fh%.1fv%.1fH%.1fz\" fill=\"" SVG_MISSED "\"/>", x,
                       base + 0.5, width, down, x);
        html_print(canvas->out, "</g>\n");
    }
}

void canvas_draw_promises(struct canvas *canvas)
{
    bars *lists = ARENA_NEW(&canvas->arena, bars, canvas->lanes.count);

    for (size_t i = 0; i < canvas->lanes.count; i++) {
        lists[i] = bars_of(canvas, &canvas->lanes.items[i]);
        draw_line(canvas, &canvas->lanes.items[i], &lists[i]);
        draw_lane(canvas, &canvas->lanes.items[i], &lists[i],
                  canvas->bottom + (double)i * CANVAS_LANE_HEIGHT);
    }
    for (size_t i = 0; i < canvas->lanes.count; i++)
        draw_dots(canvas, &canvas->lanes.items[i], &lists[i]);
}

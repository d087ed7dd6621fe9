#include "base/compare.h"
#include "base/text.h"
#include "report/canvas.h"
#include "report/headlines.h"
#include "report/page.h"

#define LABEL "Utilization against nominal quota, with promises kept and missed by class"
#define GRID_ROWS 4
#define LEGEND_ROW_HEIGHT 20
#define LONGEST_NAME 20

#define DASHED "6 3"
#define DOTTED "2 3"

enum swatch { SWATCH_AREA, SWATCH_LINE, SWATCH_DOT };

struct key {
    const char *text, *colour, *dashes;
    enum swatch swatch;
};
typedef LIST(struct key) keys;

static void find_lanes(struct canvas *canvas)
{
    static const char *const colours[] = {"#1f7a5a", "#6a4fb3", "#0e7490",
                                          "#8a5a00", "#a23b86", "#44546a"};

    JSON_EACH(tally, jsonx_at(canvas->summary, "classes")) {
        const char *name = jsonx_string(tally, "class");
        AUTO_FREE char *cut = text_utf8(name, LONGEST_NAME);

        if (jsonx_at(tally, "promises.keptPercent"))
            ARENA_ADD(&canvas->arena, &canvas->lanes,
                      {tally,
                       arena_printf(&canvas->arena, "%s%s", cut, text_equal(cut, name) ? "" : "…"),
                       colours[canvas->lanes.count % COUNT_OF(colours)]});
    }
}

/* GPUs come in powers of two. The top fifth is left to the lines of promises. */
static double choose_top(const struct canvas *canvas)
{
    double most = 0;

    JSON_EACH(step, canvas->steps) {
        most = GREATER(most, jsonx_number(step, "nominal"));
        most = GREATER(most, jsonx_number(step, "owned") + jsonx_number(step, "borrowed") +
                                 jsonx_number(step, "unknown"));
    }

    double row = 1, power = 1;
    while (row * GRID_ROWS < most * 1.2) {
        row += GREATER(power / 4, 1.0);
        power = row >= 2 * power ? row : power;
    }
    return row * GRID_ROWS;
}

static instant_ms quota_known_from(const struct canvas *canvas)
{
    return jsonx_time(canvas->summary, "utilization.quotaKnownFrom");
}

static keys list_keys(struct canvas *canvas)
{
    struct arena *arena = &canvas->arena;
    instant_ms known_from = quota_known_from(canvas);
    const char *stand_in = report_stand_in_quota(canvas->summary);
    keys list = {0};

    ARENA_ADD(arena, &list, {"Owned", SVG_OWNED, NULL, SWATCH_AREA});
    ARENA_ADD(arena, &list, {"Borrowed", SVG_BORROWED, NULL, SWATCH_AREA});
    if (jsonx_number(canvas->summary, "total.hours.unknown") > 0)
        ARENA_ADD(arena, &list, {"Ownership Unknown", SVG_UNKNOWN, NULL, SWATCH_AREA});
    if (!known_from)
        ARENA_ADD(arena, &list, {"Nominal quota Unknown", SVG_UNKNOWN, DASHED, SWATCH_LINE});
    if (known_from && known_from < canvas->axis.to)
        ARENA_ADD(arena, &list, {"Nominal quota", SVG_INK, DASHED, SWATCH_LINE});
    if (stand_in)
        ARENA_ADD(
            arena, &list,
            {arena_printf(arena, "Nominal quota (%s)", stand_in), SVG_INK, DOTTED, SWATCH_LINE});
    LIST_EACH(lane, &canvas->lanes)
        ARENA_ADD(
            arena, &list,
            {arena_printf(arena, "Kept in %s", lane->name), lane->colour, "none", SWATCH_LINE});
    if (jsonx_number(canvas->summary, "total.promises.missed") > 0)
        ARENA_ADD(arena, &list, {"Missed", SVG_MISSED, NULL, SWATCH_DOT});
    return list;
}

static void draw_key(FILE *out, const struct key *key, double x, double y)
{
    if (key->swatch == SWATCH_AREA)
        html_print(out,
                   "<rect x=\"%.1f\" y=\"%.1f\" width=\"16\" height=\"10\" rx=\"2\" fill=\"%s\"/>",
                   x, y - 9, key->colour);
    else if (key->swatch == SWATCH_LINE)
        html_print(
            out,
            "<path d=\"M%.1f %.1fh16\" stroke=\"%s\" stroke-width=\"2\" stroke-dasharray=\"%s\"/>",
            x, y - 4, key->colour, key->dashes);
    else
        html_print(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" fill=\"%s\"/>", x + 11, y - 4,
                   key->colour);
    html_print(out, "<text x=\"%.1f\" y=\"%.1f\" fill=\"" SVG_INK "\">%s</text>\n", x + 21, y,
               key->text);
}

/* Returns the last row's baseline. With a NULL `out` it only measures. */
static double lay_out_legend(FILE *out, const keys *list, int width)
{
    const double left = 8;
    double x = left, y = LEGEND_ROW_HEIGHT;

    LIST_EACH(key, list) {
        double needs = 21 + SVG_CHARACTER * (double)strlen(key->text);

        if (x > left && x + needs > width) {
            x = left;
            y += LEGEND_ROW_HEIGHT;
        }
        if (out)
            draw_key(out, key, x, y);
        x += needs + 18;
    }
    return y;
}

static double y_of(const struct canvas *canvas, double units)
{
    return canvas->bottom - (canvas->bottom - canvas->top) * units / canvas->most;
}

static void draw_grid(struct canvas *canvas)
{
    const struct svg_axis *axis = &canvas->axis;
    const char *unit = jsonx_string(canvas->summary, "unit");

    html_print(canvas->out, "<text x=\"8\" y=\"%.1f\">%s%s in use</text>\n", canvas->top - 14, unit,
               text_equal(unit, "GPU") ? "s" : "");
    if (canvas->lanes.count)
        html_print(canvas->out,
                   "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">Promises kept</text>\n",
                   canvas->width - 8, canvas->top - 14);
    for (int row = 0; row <= GRID_ROWS; row++) {
        double units = canvas->most * row / GRID_ROWS, y = y_of(canvas, units);

        html_print(canvas->out,
                   "<path d=\"M%.1f %.1fH%.1f\" stroke=\"" SVG_GRID "\"/>"
                   "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                   axis->left, y, axis->right, axis->left - 6, y + 4,
                   report_spell_number(&canvas->arena, REPORT_COUNT, units));
        if (canvas->lanes.count)
            html_print(canvas->out, "<text x=\"%.1f\" y=\"%.1f\">%d%%</text>\n", axis->right + 6,
                       y + 4, 100 * row / GRID_ROWS);
    }
}

/* Each area is drawn from the floor, the tallest first, so that no seam shows between them. */
static void draw_areas(struct canvas *canvas)
{
    static const char *const paths[] = {"owned", "borrowed", "unknown"};
    static const char *const colours[] = {SVG_OWNED, SVG_BORROWED, SVG_UNKNOWN};

    for (size_t layers = COUNT_OF(paths); layers; layers--) {
        if (jsonx_number(jsonx_at(canvas->summary, "total.hours"), paths[layers - 1]) <= 0)
            continue;
        html_print(canvas->out, "<path class=\"%s\" fill=\"%s\" d=\"M%.1f %.1f", paths[layers - 1],
                   colours[layers - 1], canvas->axis.left, canvas->bottom);
        JSON_EACH(step, canvas->steps) {
            double units = 0;

            for (size_t i = 0; i < layers; i++)
                units += jsonx_number(step, paths[i]);
            html_print(canvas->out, "V%.1fH%.1f", y_of(canvas, units),
                       svg_x(&canvas->axis, jsonx_time(step, "to")));
        }
        html_print(canvas->out, "V%.1fz\"/>\n", canvas->bottom);
    }
}

static void draw_nominal(struct canvas *canvas, instant_ms from, instant_ms to, const char *dashes)
{
    bool begun = false;

    JSON_EACH(step, canvas->steps) {
        instant_ms since = GREATER(jsonx_time(step, "from"), from),
                   until = LESSER(jsonx_time(step, "to"), to);

        if (since >= until)
            continue;
        if (!begun)
            html_print(canvas->out,
                       "<path class=\"nominal\" fill=\"none\" stroke=\"" SVG_INK "\" "
                       "stroke-width=\"1.5\" stroke-dasharray=\"%s\" d=\"M%.1f ",
                       dashes, svg_x(&canvas->axis, since));
        html_print(canvas->out, "%s%.1fH%.1f", begun ? "V" : "",
                   y_of(canvas, jsonx_number(step, "nominal")), svg_x(&canvas->axis, until));
        begun = true;
    }
    if (begun)
        html_print(canvas->out, "\"/>\n");
}

static void draw_nothing(FILE *out, int width)
{
    svg_begin(out, width, 120, LABEL);
    html_print(out,
               "<text x=\"%d\" y=\"65\" text-anchor=\"middle\" font-size=\"15\">"
               "No receipts in this period.</text>\n",
               width / 2);
    svg_end(out);
}

static void draw(struct canvas *canvas)
{
    keys legend = list_keys(canvas);
    instant_ms known_from = quota_known_from(canvas);

    canvas->top = lay_out_legend(NULL, &legend, canvas->width) + 42;
    canvas->bottom = canvas->top + (canvas->width > SVG_MEDIUM ? 280 : 200);

    double floor = canvas->bottom + (double)canvas->lanes.count * CANVAS_LANE_HEIGHT;
    svg_begin(canvas->out, canvas->width, (int)floor + 26, LABEL);
    lay_out_legend(canvas->out, &legend, canvas->width);
    svg_time_axis(canvas->out, &canvas->axis, canvas->top, floor);
    draw_grid(canvas);
    draw_areas(canvas);
    if (known_from) {
        draw_nominal(canvas, canvas->axis.from, known_from, DOTTED);
        draw_nominal(canvas, known_from, canvas->axis.to, DASHED);
    }
    canvas_draw_promises(canvas);
    svg_end(canvas->out);
}

void report_plot(FILE *out, const json_t *summary, int width)
{
    struct canvas canvas = {.out = out,
                            .summary = summary,
                            .steps = jsonx_at(summary, "timeline.steps"),
                            .width = width};

    if (!json_array_size(canvas.steps) ||
        jsonx_number(summary, "receipts.start") + jsonx_number(summary, "receipts.reclaim") == 0) {
        draw_nothing(out, width);
        return;
    }
    find_lanes(&canvas);
    canvas.most = choose_top(&canvas);

    size_t digits = strlen(report_spell_number(&canvas.arena, REPORT_COUNT, canvas.most));
    canvas.axis = (struct svg_axis){jsonx_time(summary, "from"), jsonx_time(summary, "to"),
                                    16 + 7 * (double)GREATER(digits, (size_t)2), width - 44};
    draw(&canvas);
    arena_clear(&canvas.arena);
}

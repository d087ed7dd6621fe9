#include "report/page.h"

#include "base/text.h"
#include "report/headlines.h"
#include "report/html.h"
#include "report/tables.h"

#define OPEN_MISSES 3

static void print_list(FILE *out, const char *id, const char *title, const json_t *lines)
{
    if (!json_array_size(lines))
        return;
    html_print(out, "<section id=\"%s\">\n<h2>%s</h2>\n<ul>\n", id, title);
    JSON_EACH(line, lines)
        html_print(out, "<li>%s</li>\n", json_string_value(line));
    html_print(out, "</ul>\n</section>\n");
}

void report_page_begin(FILE *out, const char *title, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    html_print(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
               "<title>%s</title>\n<style>\n",
               title);
    fputs(report_style, out);
    html_print(out, "</style>\n</head>\n<body>\n<main>\n<header><h1>%s</h1><p>%s</p></header>\n",
               title, report_scope(summary, &arena));
    print_list(out, "problems", "This report is incomplete", jsonx_at(summary, "problems"));
}

static void print_overview(FILE *out, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    report_headlines headlines = report_list_headlines(summary, &arena);

    html_print(out, "<section id=\"plot\">\n<h2>Utilization and promises</h2>\n");
    svg_figure(out, report_plot, summary);
    html_print(out, "</section>\n");
    if (!headlines.count)
        return;
    html_print(out, "<dl class=\"tiles\">\n");
    LIST_EACH(headline, &headlines)
        html_print(out,
                   "<div class=\"tile\"><dt>%s</dt><dd class=\"value\">%s</dd>"
                   "<dd class=\"%s\">%s</dd></div>\n",
                   headline->title, headline->value, headline->is_bad ? "bad" : "detail",
                   headline->detail);
    html_print(out, "</dl>\n");
}

static void print_facts(FILE *out, const json_t *miss, struct arena *arena)
{
    html_print(out, "<p class=\"facts\">Class %s, queue %s. Its stage when the promise passed: %s.",
               jsonx_string(miss, "class"), jsonx_string(miss, "clusterQueue"),
               jsonx_string(miss, "stage"));
    if (jsonx_at(miss, "node"))
        html_print(out, " Node %s was at fault.", jsonx_string(miss, "node"));
    if (jsonx_at(miss, "credit"))
        html_print(out, " Credit: %s %s.", REPORT_SPELL(arena, MONEY, miss, "credit"),
                   jsonx_string(miss, "currency") ?: "");
    html_print(out, " Receipt %s.</p>\n", jsonx_string(miss, "receipt"));
}

/* The time that the promise allowed, beside the time that it was late. */
static void print_wait(FILE *out, const json_t *miss)
{
    instant_ms claimed = jsonx_time(miss, "claimedAt");
    double allowed = (double)(jsonx_time(miss, "promisedStart") - claimed) / SECOND_MS,
           late = jsonx_number(miss, "lateSeconds");

    if (claimed && allowed > 0 && late > 0)
        html_print(out,
                   "<div class=\"wait\" title=\"Grey: within the promise. Red: late.\">"
                   "<div style=\"width:%.1f%%\"></div></div>\n",
                   100 * allowed / (allowed + late));
}

static void print_miss(FILE *out, const json_t *miss, bool open)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const char *outcome = jsonx_string(miss, "outcome"), *ns = jsonx_string(miss, "namespace");

    html_print(out,
               "<details%s><summary><time>%s</time><b class=\"job\">%s%s%s</b>"
               "<span class=\"late bad\">%s late%s</span><span class=\"owner\">%s</span>"
               "<span class=\"cause\">%s</span></summary>\n<div class=\"story\">",
               open ? " open" : "", REPORT_SPELL(&arena, TIME, miss, "promisedStart"), ns ?: "",
               ns ? "/" : "", jsonx_string(miss, "job"),
               REPORT_SPELL(&arena, SECONDS, miss, "lateSeconds"),
               text_equal(outcome, "Started")   ? ""
               : text_equal(outcome, "Waiting") ? ", still waiting"
                                                : ", never started",
               jsonx_string(miss, "owner"), jsonx_string(miss, "reason"));
    print_facts(out, miss, &arena);
    print_wait(out, miss);
    html_print(out, "<ol class=\"timeline\">\n");
    JSON_EACH(event, jsonx_at(miss, "timeline"))
        html_print(out, "<li><time>%s</time><b%s>%s</b><span>%s</span></li>\n",
                   REPORT_SPELL(&arena, TIME, event, "time"),
                   text_equal(jsonx_string(event, "event"), "Missed") ? " class=bad" : "",
                   jsonx_string(event, "event"), jsonx_string(event, "detail") ?: "");
    html_print(out, "</ol></div></details>\n");
}

static void print_misses(FILE *out, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const json_t *misses = jsonx_at(summary, "misses");
    const char *left_out = report_misses_left_out(summary, json_array_size(misses), &arena);

    if (!jsonx_integer(summary, "total.promises.missed", 0))
        return;
    html_print(
        out,
        "<section id=\"misses\">\n<h2>Each miss</h2>\n<p class=\"about\">%s "
        "Each has its promised start, its owner and its cause; open it for its timeline.</p>\n",
        left_out ?: "Those that were late the longest come first.");
    JSON_EACH(miss, misses)
        print_miss(out, miss, miss_index < OPEN_MISSES);
    html_print(out, "</section>\n");
}

void report_page_end(FILE *out, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    print_list(out, "notes", "Notes", jsonx_at(summary, "notes"));
    html_print(out,
               "<footer>Made by reclaimd " RECLAIMD_VERSION " at %s. StartReceipts: %s. "
               "ReclaimReceipts: %s. All times are UTC.</footer>\n</main>\n</body>\n</html>\n",
               REPORT_SPELL(&arena, TIME, summary, "madeAt"),
               REPORT_SPELL(&arena, COUNT, summary, "receipts.start"),
               REPORT_SPELL(&arena, COUNT, summary, "receipts.reclaim"));
}

void report_page(FILE *out, const json_t *summary)
{
    report_page_begin(out, "GPU lending report", summary);
    print_overview(out, summary);
    report_tables(out, summary, REPORT_ALL_PARTS, report_table_html);
    print_misses(out, summary);
    report_page_end(out, summary);
}

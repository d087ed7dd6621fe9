/* `pilot -f SCENARIO` */
#include "cli/pilot/pilot.h"
#include "pilot/pool.h"
#include "pilot/results.h"
#include "pilot/rounds.h"

#include <libgen.h>

static bool read_scenario(struct cli_pilot_context *pilot)
{
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    struct error *error = &pilot->session->error;
    AUTO_FREE char *path = mem_strdup(pilot->args->path);
    size_t size;
    AUTO_FREE char *text = cli_read_file(path, &size, error);

    return text &&
           (pilot_scenario_parse(&pilot->scenario, text, size, dirname(path), &verdict.problems) ||
            cli_pilot_refuse(pilot, &verdict.problems));
}

static json_t *entry_json(const struct pilot_entry *entry)
{
    return json_pack("{s:s, s:s, s:s*, s:s*, s:I, s:s*, s:s*, s:s*, s:O}", "name", entry->name,
                     "clusterQueue", entry->cluster_queue, "class", entry->class_name, "namespace",
                     entry->ns, "count", (json_int_t)entry->count, "after",
                     entry->returns ? duration_format(entry->after).text : NULL, "lasts",
                     entry->lasts == TIME_NEVER ? NULL : duration_format(entry->lasts).text,
                     "figure", entry->figure, "manifest", entry->manifest);
}

static enum cli_status print_scenario(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    const struct pilot_scenario *scenario = &pilot->scenario;
    json_auto_t *result = json_pack(
        "{s:s, s:I, s:s*, s:[], s:[]}", "cohort", scenario->cohort, "rounds",
        (json_int_t)scenario->rounds, "timeout",
        scenario->timeout ? duration_format(scenario->timeout).text : NULL, "mix", "returns");

    LIST_EACH(entry, &scenario->entries)
        json_array_append_new(jsonx_at(result, entry->returns ? "returns" : "mix"),
                              entry_json(entry));
    if (session->options.format != CLI_TEXT)
        cli_print_data(session->options.format, result);
    else
        text_line(stdout, "%s: Accepted: %s of %s in cohort %s", pilot->args->path,
                  cli_counted(&session->arena, (size_t)scenario->rounds, "round"),
                  cli_counted(&session->arena, (size_t)pilot_jobs_a_round(scenario), "Job"),
                  scenario->cohort);
    return CLI_OK;
}

static bool pool_is_clear(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    struct error found;

    if (!CLI_LOAD(session, FLEET_WORKLOAD, FLEET_START_RECEIPT, FLEET_POD))
        return false;
    return pilot_pool_is_clear(session->fleet, pilot->scenario.cohort, NULL, &found) ||
           error_set(&session->error, "%s; use a cohort with none%s", found.text,
                     strstr(found.text, "/" PILOT_JOB_PREFIX)
                         ? ", or kubectl reclaim pilot --cleanup if a pilot left it"
                         : "");
}

static void add_figure_notes(json_t *notes, const struct pilot_record *record)
{
    LIST_EACH(each, &record->jobs) {
        const struct pilot_job *job = *each;
        bool reported = false;

        LIST_EACH(pod, &job->pods)
            reported |= pod->has_figure;
        if (job->entry->figure && job->finished && !job->failed && !reported)
            json_array_append_new(
                notes, json_sprintf("%s finished, but its termination message was neither a number "
                                    "nor a JSON object with the number \"%s\"",
                                    job->name, job->entry->figure));
    }
}

static json_t *results_of(const struct cli_pilot_context *pilot,
                          const struct pilot_outcome *outcome, const char *stopped)
{
    const struct pilot_record *record = &pilot->record;
    json_t *classes = pilot_results_by_class(&pilot->scenario, record), *notes = json_array();
    const char *verdict = pilot_results_verdict(classes);

    LIST_EACH(note, &outcome->notes)
        json_array_append_new(notes, jsonx_text(*note));
    add_figure_notes(notes, record);
    if (stopped && !text_equal(verdict, PILOT_MISSED))
        verdict = PILOT_UNDECIDED_WORD;
    return json_pack("{s:s, s:s, s:s, s:I, s:o*, s:o, s:o, s:o, s:o}", "pilot", record->id,
                     "cohort", pilot->scenario.cohort, "verdict", verdict, "rounds",
                     (json_int_t)outcome->rounds, "stopped", jsonx_text(stopped), "classes",
                     classes, "figures", pilot_results_figures(record), "jobs",
                     pilot_results_by_job(record), "notes", notes);
}

static enum cli_status execute(struct cli_pilot_context *pilot)
{
    CLEANUP(pilot_run_close_at) struct pilot_run *run = &pilot->run;
    struct pilot_outcome outcome = {0};
    bool played = pilot_run_open(run) && pilot_play(run, &outcome);
    const char *stopped = played ? NULL : run->error.text;
    bool finished = cli_pilot_finish(pilot, stopped);
    json_auto_t *results = results_of(pilot, &outcome, stopped);

    if (json_array_size(jsonx_at(results, "jobs")))
        cli_print_result(pilot->session, results, cli_pilot_print_results);
    if (!finished)
        return CLI_TROUBLE;

    const char *verdict = jsonx_string(results, "verdict");
    return text_equal(verdict, PILOT_MISSED) || text_equal(verdict, PILOT_UNDECIDED_WORD)
               ? CLI_REFUSED
               : CLI_OK;
}

enum cli_status cli_pilot_play(struct cli_pilot_context *pilot)
{
    if (!read_scenario(pilot))
        return CLI_TROUBLE;
    if (pilot->args->check)
        return print_scenario(pilot);
    if (!cli_pilot_load(pilot) || !cli_pilot_prepare(pilot) || !pool_is_clear(pilot))
        return CLI_TROUBLE;
    cli_pilot_announce(pilot, "The cohort has no other work, and the pilot stops if any comes.");
    if (pilot->args->dry_run)
        return CLI_OK;
    return cli_pilot_confirm(pilot, "Run it?") ? execute(pilot) : CLI_TROUBLE;
}

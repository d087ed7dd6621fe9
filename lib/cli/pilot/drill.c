/* `pilot --drill -f JOB` */
#include "pilot/drill.h"
#include "cli/pilot/pilot.h"
#include "pilot/manifest.h"
#include "receipt/json.h"

/* A drill can wait five minutes for a first checkpoint, and a job may be long in saving the next.
 */
#define DRILL_SPARE_MS HOUR_MS

static bool prepare(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    const char *path = pilot->args->path, *given_ns = pilot->args->ns;
    json_auto_t *manifest =
        pilot_manifest_read(text_equal(path, "-") ? "/dev/stdin" : path, &session->error);
    const char *own_ns = jsonx_string(manifest, "metadata.namespace");

    if (!manifest)
        return false;
    if (given_ns && own_ns && !text_equal(given_ns, own_ns))
        return error_set(&session->error,
                         "%s is for namespace %s, not %s; a recipe is tested in its own namespace",
                         path, own_ns, given_ns);
    if (!cli_pilot_load(pilot))
        return false;
    if (!pilot_drill_scenario(&pilot->scenario, manifest, given_ns ?: session->config->ns,
                              session->fleet, &session->error))
        return error_wrap(&session->error, "%s", path);
    if (!cli_pilot_prepare(pilot))
        return false;
    pilot->scenario.timeout += pilot->args->timeout ? 0 : DRILL_SPARE_MS;
    pilot->run.tolerates_others = true;
    if (!pilot_drill_check(&pilot->scenario, &session->error))
        return error_wrap(&session->error, "%s", path);

    struct error why;
    return cli_pilot_traffic(session, pilot->scenario.entries.items, &why) != CLI_TRAFFIC ||
           error_set(&session->error, "%s: %s; change the labels of its pod template", path,
                     why.text);
}

static json_t *result_of(const struct cli_pilot_context *pilot, const struct pilot_drill *drill)
{
    static const char *const words[] = {
        [PILOT_UNDECIDED] = "Undecided", [PILOT_TESTED] = "Tested", [PILOT_FAILED] = "Failed"};
    const struct pilot_job *job = pilot->record.jobs.items[0];
    const struct reclaim_receipt *recall = pilot_drill_recall(job);
    json_auto_t *receipt = recall ? receipt_to_json(&receipt_reclaim_schema, recall, false) : NULL;

    return json_pack("{s:s, s:s, s:s, s:s, s:o*, s:s, s:o*, s:O*, s:O*}", "pilot", pilot->record.id,
                     "cohort", pilot->scenario.cohort, "namespace", job->entry->place.ns, "job",
                     job->name, "recipe", jsonx_text(recall ? recall->recipe : NULL), "verdict",
                     words[drill->finding], "reason", jsonx_text(drill->reason), "checkpoint",
                     jsonx_at(receipt, "status.checkpoint"), "resume",
                     jsonx_at(receipt, "status.resume"));
}

static void print_result(struct cli_session *session, const json_t *result)
{
    const char *recipe = jsonx_string(result, "recipe"), *detail = jsonx_string(result, "reason");

    text_line(stdout, "%s in namespace %s: %s: %s",
              recipe ? CLI_SAY(session, "Recipe %s", recipe) : "The recipe",
              jsonx_string(result, "namespace"), jsonx_string(result, "verdict"),
              detail ?: "it saved within its notice, resumed from that checkpoint, and went on");
    if (jsonx_string(result, "checkpoint.reason"))
        text_line(stdout, "Its checkpoint: %s", jsonx_string(result, "checkpoint.reason"));
}

static enum cli_status execute(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    CLEANUP(pilot_run_close_at) struct pilot_run *run = &pilot->run;
    const struct fleet_state *state = fleet_scope(session->fleet, pilot->scenario.cohort)->state;
    struct pilot_drill drill = {0};
    bool ran = pilot_run_open(run) && pilot_drill_run(run, &drill);
    bool finished = cli_pilot_finish(pilot, ran ? NULL : run->error.text);

    /* Without its request, a Job that is left could become a claim. */
    if (pilot->swept)
        finished &= pilot_drill_withdraw(session->client, state, pilot->record.id,
                                         finished ? &session->error : NULL);
    if (ran) {
        json_auto_t *result = result_of(pilot, &drill);

        cli_print_result(session, result, print_result);
    }
    return !finished ? CLI_TROUBLE : drill.finding == PILOT_TESTED ? CLI_OK : CLI_REFUSED;
}

enum cli_status cli_pilot_drill(struct cli_pilot_context *pilot)
{
    if (!prepare(pilot))
        return CLI_TROUBLE;
    cli_pilot_announce(pilot,
                       "It runs that Job's own command, with its volumes and secrets, on idle "
                       "capacity alone.");
    if (pilot->args->dry_run)
        return CLI_OK;
    return cli_pilot_confirm(pilot, "Drill it?") ? execute(pilot) : CLI_TROUBLE;
}

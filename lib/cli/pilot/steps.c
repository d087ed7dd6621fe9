/* What comes before a pilot's run, and after it. */
#include "base/yaml.h"
#include "cli/cohorts.h"
#include "cli/leader.h"
#include "cli/pilot/pilot.h"
#include "pilot/pool.h"

#include <strings.h>
#include <unistd.h>

bool cli_pilot_refuse(struct cli_pilot_context *pilot, const struct policy_remarks *problems)
{
    struct cli_session *session = pilot->session;

    LIST_EACH(problem, &problems->kept) {
        AUTO_FREE char *text = yamlx_describe(problem->line, problem->key, problem->message);

        text_line(stderr, "%s: %s", pilot->args->path, text);
    }
    return error_set(&session->error, "%s is refused: %s", pilot->args->path,
                     cli_counted(&session->arena, problems->total, "problem"));
}

bool cli_pilot_load(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;

    return cli_connect(session) && cli_load_cohorts(session) &&
           CLI_LOAD(session, FLEET_LOCAL_QUEUE, FLEET_FLAVOR);
}

static bool is_enforced(struct cli_session *session, const struct fleet_scope *scope)
{
    const struct fleet_source *source = cli_source_of(session, scope);
    json_auto_t *in_force = cli_in_force(source ? source->status : NULL);
    const json_t *obstacle = jsonx_first(in_force, "obstacles");
    struct cli_leader leader = cli_find_leader(session);

    if (obstacle)
        return error_set(&session->error, "cohort %s %s: %s", scope->name,
                         scope->state && scope->state->enforced_at ? "is set up wrongly"
                                                                   : "is only observed",
                         json_string_value(obstacle) ?: "see kubectl reclaim doctor");
    return !leader.absent || error_set(&session->error, "no reclaimd leads: %s", leader.absent);
}

static void show(const char *line)
{
    text_line(stderr, "%s", line);
}

bool cli_pilot_prepare(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    cli_scopes scopes;

    session->options.cohort = pilot->scenario.cohort;
    if (!cli_select_cohorts(session, &scopes))
        return false;

    const struct fleet_scope *scope = scopes.items[0];
    const struct policy *policy = pilot_pool_policy(session->fleet, scope->name, &session->error);
    if (!policy || !is_enforced(session, scope))
        return false;
    pilot->scenario.timeout = pilot->args->timeout ?: pilot->scenario.timeout;
    if (!pilot_pool_place(&pilot->scenario, session->fleet, policy, &verdict.problems))
        return cli_pilot_refuse(pilot, &verdict.problems);

    pilot->record.id = pilot_new_id(&pilot->record.arena);
    pilot->run = (struct pilot_run){.config = session->config,
                                    .client = session->client,
                                    .reclaimd_ns = session->own_ns,
                                    .scenario = &pilot->scenario,
                                    .policy = scope->state->digest,
                                    .record = &pilot->record,
                                    .show = show};
    return true;
}

bool cli_pilot_confirm(struct cli_pilot_context *pilot, const char *question)
{
    struct error *error = &pilot->session->error;
    char answer[16] = "";

    if (pilot->args->yes)
        return true;
    if (!isatty(STDIN_FILENO))
        return error_set(error, "there is no terminal to ask on; add --yes to go ahead");
    fprintf(stderr, "%s [y/N] ", question);
    if (fgets(answer, sizeof(answer), stdin))
        answer[strcspn(answer, " \r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0 ||
           error_set(error, "nothing was done, as you asked");
}

bool cli_pilot_finish(struct cli_pilot_context *pilot, const char *why)
{
    struct error *error = &pilot->session->error;

    if (why)
        pilot_run_say(&pilot->run, "stopping: %s", why);
    pilot_run_say(&pilot->run, "deleting the pilot's Jobs");
    pilot->swept = pilot_run_sweep(&pilot->run, error);
    if (!pilot->swept) {
        struct error cause = *error;

        return error_set(error, "%s; run kubectl reclaim pilot --cleanup --cohort %s", cause.text,
                         pilot->scenario.cohort);
    }
    return !why || error_set(error, "the pilot stopped early, and left no Job: %s", why);
}

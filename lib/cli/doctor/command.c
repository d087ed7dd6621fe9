#include "cli/doctor/doctor.h"
#include "policy/parse.h"

static const char *const severity_names[] = {
    [CLI_PROBLEM] = "Problem", [CLI_WARNING] = "Warning", [CLI_NOTE] = "Note"};

/* For a cohort whose policy reclaimd has not stored yet. The caller frees it. */
static struct policy *offered_policy(const struct fleet *fleet, const char *cohort)
{
    FLEET_EACH(source, source, fleet, FLEET_SOURCE) {
        CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};

        if (policy_verdict_accepted(&source->verdict) && text_equal(source->verdict.cohort, cohort))
            return policy_parse(source->text, strlen(source->text), &verdict);
    }
    return NULL;
}

static void check_mode(struct cli_doctor *doctor, const char *subject)
{
    const struct fleet_state *state = doctor->scope->state;

    if (state && state->paused)
        CLI_FOUND(doctor, CLI_WARNING, "Paused", subject,
                  CLI_SAY(doctor->session, "nothing is recalled or lent while it is paused: %s",
                          state->paused),
                  "run kubectl reclaim resume");
    if (state && cli_is_orphaned(doctor->session, doctor->scope))
        CLI_FOUND(doctor, CLI_WARNING, "PolicyOrphaned", subject,
                  CLI_SAY(doctor->session,
                          "ConfigMap %s no longer has its policy, which is still in force",
                          state->source ?: ""),
                  CLI_SAY(doctor->session,
                          "put it back, from the copy in ConfigMap %s; or end it with kubectl "
                          "reclaim detach %s",
                          state->object.name, doctor->scope->name));
    if (doctor->policy->mode == POLICY_OBSERVE)
        CLI_FOUND(doctor, CLI_WARNING, "ObserveMode", subject,
                  "its policy is only observed, so an owner whose queue has reclaimWithinCohort: "
                  "Never waits until its borrowers finish",
                  "when you are ready, set mode: enforce, and only then apply the patches");
}

static void no_policy(struct cli_doctor *doctor, const char *subject)
{
    CLI_FOUND(doctor, CLI_PROBLEM, "NoPolicy", subject,
              CLI_SAY(doctor->session, "it has no accepted policy in namespace %s",
                      doctor->session->own_ns),
              "put one in a ConfigMap there, labelled " POLICY_LABEL "=true; it is only observed "
              "until it says mode: enforce");
}

/* True if it has a policy. */
static bool check_cohort(struct cli_doctor *doctor, struct fleet_scope *scope)
{
    struct cli_session *session = doctor->session;
    const char *subject = CLI_SAY(session, "cohort/%s", scope->name);
    const struct policy *in_force = scope->state ? scope->state->policy : NULL;
    CLEANUP(policy_free_at)
    struct policy *offered = in_force ? NULL : offered_policy(session->fleet, scope->name);

    doctor->scope = scope;
    doctor->policy = in_force ?: offered;
    cli_check_leftovers(doctor);
    if (doctor->policy) {
        check_mode(doctor, subject);
        cli_check_terms(doctor);
        cli_check_device_classes(doctor);
        cli_check_agent_rights(doctor);
        cli_check_queues(doctor);
        cli_check_outlook(doctor, scope);
    } else if (session->options.cohort) {
        no_policy(doctor, subject);
        cli_check_queues(doctor);
    }
    doctor->scope = NULL;
    return TAKE(doctor->policy);
}

static bool examine(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    bool any_policy = false;
    cli_scopes scopes;

    if (!cli_check_kueue(doctor))
        return doctor->findings.count;
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        if (!cli_load_kinds(session, &kind, 1))
            return false;
    if (!cli_select_cohorts(session, &scopes))
        return false;

    cli_check_installation(doctor);
    cli_check_controller_rights(doctor);
    cli_check_kueue_config(doctor);
    cli_check_sources(doctor);
    LIST_EACH(scope, &scopes)
        any_policy |= check_cohort(doctor, *scope);
    if (!any_policy && !session->options.cohort)
        no_policy(doctor, "cluster");
    return true;
}

static size_t count(const struct cli_doctor *doctor, enum cli_severity severity)
{
    size_t total = 0;

    LIST_EACH(finding, &doctor->findings)
        total += finding->severity == severity;
    return total;
}

static void print_finding(const char *prefix, const struct cli_finding *finding)
{
    text_line(stdout, "%s%s %s: %s", prefix, severity_names[finding->severity], finding->check,
              finding->subject);
    text_line(stdout, "%s  %s", prefix, finding->message);
    if (finding->remedy)
        text_line(stdout, "%s  Remedy: %s", prefix, finding->remedy);
}

static void print_text(const struct cli_doctor *doctor)
{
    struct arena *arena = &doctor->session->arena;
    size_t patches = 0;

    for (enum cli_severity severity = CLI_PROBLEM; severity <= CLI_NOTE; severity++)
        LIST_EACH(finding, &doctor->findings)
            if (finding->severity == severity) {
                print_finding("", finding);
                putchar('\n');
                patches += finding->patch != NULL;
            }
    printf("%s, %s.", cli_counted(arena, count(doctor, CLI_PROBLEM), "problem"),
           cli_counted(arena, count(doctor, CLI_WARNING), "warning"));
    if (patches)
        printf(" With --patches, this prints the commands that fix %zu.", patches);
    putchar('\n');
}

static void print_data(const struct cli_doctor *doctor)
{
    json_auto_t *findings = json_array(), *patches = json_array();

    LIST_EACH(finding, &doctor->findings)
        json_array_append_new(
            findings, json_pack("{s:s, s:s, s:s*, s:o, s:o, s:o*, s:o*}", "severity",
                                severity_names[finding->severity], "check", finding->check,
                                "cohort", finding->cohort, "object", jsonx_text(finding->subject),
                                "message", jsonx_text(finding->message), "remedy",
                                jsonx_text(finding->remedy), "patch", jsonx_text(finding->patch)));
    for (enum cli_step step = 0; step < CLI_STEPS; step++)
        LIST_EACH(finding, &doctor->findings)
            if (finding->patch && finding->step == step)
                json_array_append_new(patches, jsonx_text(finding->patch));

    json_auto_t *answer =
        json_pack("{s:I, s:O, s:O}", "problems", (json_int_t)count(doctor, CLI_PROBLEM), "findings",
                  findings, "patches", patches);
    cli_print_data(doctor->session->options.format, answer);
}

/* What the script does not fix goes to standard error, where it is seen even if the script is piped
 * to a shell. Returns how many problems that is. */
static size_t print_script(const struct cli_doctor *doctor)
{
    size_t unfixed = 0;

    puts("#!/bin/sh\n# Apply these in this order, and stop if one fails.\nset -e");
    for (enum cli_step step = 0; step < CLI_STEPS; step++)
        LIST_EACH(finding, &doctor->findings)
            if (finding->patch && finding->step == step) {
                putchar('\n');
                print_finding("# ", finding);
                puts(finding->patch);
            }
    fflush(stdout);
    LIST_EACH(finding, &doctor->findings)
        if (!finding->patch && finding->severity != CLI_NOTE) {
            text_line(stderr, "%s %s has no patch: %s: %s", severity_names[finding->severity],
                      finding->check, finding->subject, finding->message);
            unfixed += finding->severity == CLI_PROBLEM;
        }
    if (doctor->unready)
        text_line(stderr, "No queue is patched while %s: it could then admit nothing.",
                  doctor->unready);
    return unfixed;
}

struct args {
    bool patches;
};

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    struct cli_doctor doctor = {.session = session};

    if (!examine(&doctor))
        return CLI_TROUBLE;
    if (args->patches)
        return print_script(&doctor) ? CLI_REFUSED : CLI_OK;
    if (session->options.format == CLI_TEXT)
        print_text(&doctor);
    else
        print_data(&doctor);
    return count(&doctor, CLI_PROBLEM) ? CLI_REFUSED : CLI_OK;
}

static const char *find_misuse(const struct cli_options *options)
{
    const struct args *args = options->own;

    if (args->patches && options->format != CLI_TEXT)
        return "--patches prints a script; -o alone lists each finding's patch";
    return NULL;
}

static const struct flag flags[] = {
    {"patches", NULL,
     "print a shell script of the fixes, in an order that is safe. Its\n"
     "patches note the old values, which detach puts back",
     CLI_SET(cli_set_true, args, patches)},
    {0},
};

const struct cli_command cli_doctor = {
    .name = "doctor",
    .summary = "Name everything that would break a guarantee",
    .help = "Usage:\n"
            "  kubectl reclaim doctor [COHORT] [--patches]\n\n"
            "It checks the installation, and each cohort that has a policy as if that were\n"
            "enforced. It changes nothing. The exit status is 1 if there is a problem; with\n"
            "--patches, if there is one that the script does not fix.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim doctor\n"
                "  kubectl reclaim doctor fleet --patches > patches.sh && sh patches.sh\n",
    .act = act,
    .flags = flags,
    .own_size = sizeof(struct args),
    .find_misuse = find_misuse,
};

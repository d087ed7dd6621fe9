#include "cli/doctor/findings.h"
#include "cli/doctor/keep.h"
#include "policy/parse.h"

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
              "put one in a ConfigMap there, labelled " POLICY_LABEL "=true, such as the one that "
              "doctor --policy prints; it is only observed until it says mode: enforce");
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
        cli_check_charges(doctor);
        cli_check_agent_rights(doctor);
        cli_check_queues(doctor);
        cli_check_kueue_settings(doctor);
        cli_check_kept(doctor);
        cli_check_outlook(doctor, scope);
    } else if (session->options.cohort) {
        no_policy(doctor, subject);
        cli_check_queues(doctor);
        cli_check_kueue_settings(doctor);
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
    if (!cli_read_kueue_settings(doctor))
        return false;
    cli_find_kueue_workers(doctor);
    cli_check_sources(doctor);
    LIST_EACH(scope, &scopes)
        any_policy |= check_cohort(doctor, *scope);
    if (!any_policy && !session->options.cohort)
        no_policy(doctor, "cluster");
    return true;
}

struct args {
    bool patches, policy;
};

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    json_auto_t *queues = json_object(), *workers = json_object();
    struct cli_doctor doctor = {.session = session,
                                .kueue = {.minor = -1, .queues = queues, .workers = workers}};

    if (args->policy)
        return cli_print_keeping_policies(&doctor) ? CLI_OK : CLI_TROUBLE;
    if (!examine(&doctor))
        return CLI_TROUBLE;
    return (args->patches ? cli_print_script(&doctor) : cli_print_findings(&doctor)) ? CLI_REFUSED
                                                                                     : CLI_OK;
}

static const char *find_misuse(const struct cli_options *options)
{
    const struct args *args = options->own;

    if (args->patches && options->format != CLI_TEXT)
        return "--patches prints a script; -o alone lists each finding's patch";
    if (args->policy && (args->patches || options->format != CLI_TEXT))
        return "--policy prints a ConfigMap in YAML, and goes with neither --patches nor -o";
    return NULL;
}

static const struct flag flags[] = {
    {"patches", NULL,
     "print a shell script of the fixes, in an order that is safe. Its\n"
     "patches note the old values, which detach puts back",
     CLI_SET(cli_set_true, args, patches)},
    {"policy", NULL,
     "check nothing, and print the policy that keeps the priorities, fair\n"
     "shares and borrowing that the queues have, or had before the patches",
     CLI_SET(cli_set_true, args, policy)},
    {0},
};

const struct cli_command cli_doctor = {
    .name = "doctor",
    .summary = "Name everything that would break a guarantee",
    .help = "Usage:\n"
            "  kubectl reclaim doctor [COHORT] [--patches | --policy]\n\n"
            "It checks the installation, and each cohort that has a policy as if that were\n"
            "enforced. It changes nothing. The exit status is 1 if there is a problem; with\n"
            "--patches, if there is one that the script does not fix.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim doctor\n"
                "  kubectl reclaim doctor fleet --policy > policy.yaml\n"
                "  kubectl reclaim doctor fleet --patches > patches.sh && sh patches.sh\n",
    .act = act,
    .flags = flags,
    .own_size = sizeof(struct args),
    .find_misuse = find_misuse,
};

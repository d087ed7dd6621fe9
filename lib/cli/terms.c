#include "report/terms.h"
#include "cli/cohorts.h"
#include "cli/evidence.h"
#include "cli/manifest.h"
#include "cli/quota_record.h"
#include "policy/offer.h"

#define PAUSED "Lending and recalls are paused just now."

struct args {
    struct cli_evidence evidence;
    const char *file, *class_name;
};

typedef LIST(struct report_terms) offers;
typedef LIST(struct policy *) policies;

static void policies_clear(policies *list)
{
    LIST_EACH(policy, list)
        policy_free(*policy);
    free(list->items);
}

static void offer(struct cli_session *session, offers *list, const struct policy *policy,
                  const char *queue, const char *caveat)
{
    const struct args *args = session->options.own;
    bool wanted = !args->class_name;

    LIST_EACH(class, &policy->classes)
        wanted |= text_equal((*class)->name, args->class_name);
    if (policy->mode == POLICY_OBSERVE)
        caveat = "These terms are only observed, and not enforced.";
    if (wanted && text_equal(session->options.cohort ?: policy->cohort, policy->cohort))
        ARENA_ADD(&session->arena, list, {policy, args->class_name, queue, caveat, NULL});
}

static bool offer_file(struct cli_session *session, const char *path, struct cli_manifest *manifest,
                       offers *list)
{
    size_t size;
    AUTO_FREE char *text = cli_read_file(path, &size, &session->error);

    if (!text)
        return false;
    *manifest = cli_manifest_judge(text, size);
    LIST_EACH(policy, &manifest->policies) {
        AUTO_FREE char *message = policy_verdict_message(&policy->verdict);

        if (!policy_verdict_accepted(&policy->verdict))
            return error_set(&session->error, "the policy in %s is refused: %s",
                             cli_file_name(path), message);
        offer(session, list, policy->parsed, NULL, NULL);
    }
    return true;
}

static const char *caveat_of(struct cli_session *session, const struct fleet_scope *scope)
{
    const struct fleet_source *source = cli_source_of(session, scope);
    json_auto_t *in_force = cli_in_force(source ? source->status : NULL);

    if (text_equal(jsonx_string(in_force, "mode"), policy_mode_name(POLICY_OBSERVE)))
        return "These terms are not enforced just now, since a queue is set up wrongly.";
    return scope->state->paused ? PAUSED : NULL;
}

/* Several LocalQueues may lead to one ClusterQueue. */
static bool offer_published(struct cli_session *session, policies *parsed, offers *list)
{
    const char *ns = session->ns ?: session->config->ns;
    json_auto_t *published = cli_list_terms(session, ns), *seen = json_object();

    if (!published)
        return error_wrap(&session->error, "give a namespace of yours with -n");
    if (!json_array_size(published))
        return error_set(&session->error,
                         "no LocalQueue of namespace %s is under a policy; give yours with -n", ns);
    JSON_EACH(terms, published) {
        const char *queue = jsonx_string(terms, "spec.clusterQueue");

        if (!queue || json_object_get(seen, queue))
            continue;
        json_object_set_new(seen, queue, json_true());

        struct policy *policy = policy_offer_from_json(jsonx_at(terms, "spec"), &session->error);
        if (!policy)
            return error_wrap(&session->error, "cannot read the terms of ClusterQueue %s", queue);
        LIST_ADD(parsed, policy);
        offer(session, list, policy, arena_strdup(&session->arena, queue),
              jsonx_bool(terms, "spec.paused", false) ? PAUSED : NULL);
    }
    return true;
}

static bool offer_in_force(struct cli_session *session, policies *parsed, offers *list)
{
    cli_scopes scopes;

    if (cli_load(session, FLEET_STATE, NULL) == KUBE_FORBIDDEN)
        return offer_published(session, parsed, list);
    if (!cli_load_cohorts(session))
        return error_wrap(&session->error, "cannot read the policy in force (-f reads a file)");
    if (!cli_select_cohorts(session, &scopes))
        return false;
    LIST_EACH(scope, &scopes)
        if ((*scope)->state && (*scope)->state->policy)
            offer(session, list, (*scope)->state->policy, NULL, caveat_of(session, *scope));
    return true;
}

static enum cli_status print_offers(const offers *list, struct report *const *reports)
{
    enum cli_status status = CLI_OK;

    for (size_t i = 0; i < list->count; i++) {
        json_auto_t *summary = reports ? report_finish(reports[i]) : NULL;

        list->items[i].summary = summary;
        fputs(i ? "\n" : "", stdout);
        report_terms(stdout, &list->items[i]);
        if (summary && cli_evidence_verdict(summary, false) != CLI_OK)
            status = CLI_REFUSED;
    }
    return status;
}

static enum cli_status measure(struct cli_session *session, const struct cli_evidence *evidence,
                               struct report_options options, const offers *list)
{
    struct report **reports = ARENA_NEW(&session->arena, struct report *, list->count);

    for (size_t i = 0; i < list->count; i++) {
        options.cohort = list->items[i].policy->cohort;
        reports[i] = report_new(&options);
    }

    enum cli_status status = cli_evidence_read(session, evidence, &options, reports, list->count)
                                 ? print_offers(list, reports)
                                 : CLI_TROUBLE;
    for (size_t i = 0; i < list->count; i++)
        report_free(reports[i]);
    return status;
}

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    const char *cohort = session->options.cohort;
    struct cli_evidence evidence = args->evidence;
    CLEANUP(cli_manifest_clear) struct cli_manifest manifest = {0};
    CLEANUP(policies_clear) policies parsed = {0};
    struct report_options options;
    offers list = {0};

    if (session->options.format != CLI_TEXT)
        return CLI_MISUSE(session,
                          "terms are printed as Markdown; `report` has the figures as data");
    evidence.no_cluster = args->file;
    if (!cli_evidence_prepare(session, &evidence, &options) ||
        !(args->file ? offer_file(session, args->file, &manifest, &list)
                     : offer_in_force(session, &parsed, &list)))
        return CLI_TROUBLE;
    if (!list.count)
        return CLI_FAIL(
            session, "no policy%s%s is in %s",
            cohort ? CLI_SAY(session, " for cohort %s", cohort) : "",
            args->class_name ? CLI_SAY(session, " with the class \"%s\"", args->class_name) : "",
            args->file ?: "force");
    if (args->file && !evidence.archives.count)
        return print_offers(&list, NULL);
    return measure(session, &evidence, options, &list);
}

static const struct flag flags[] = {
    {"filename", "FILE", "take the policy from a file, and read no cluster", 'f',
     CLI_SET(cli_set_text, args, file)},
    {"class", "NAME", "only this class", CLI_SET(cli_set_text, args, class_name)},
    CLI_EVIDENCE_FLAGS,
    {0},
};

const struct cli_command cli_terms = {
    .name = "terms",
    .summary = "Print each class's rules as Markdown, beside its measured record",
    .help = "Usage:\n"
            "  kubectl reclaim terms [COHORT] [flags]\n\n"
            "The rules are those of the policy in force. The text names no tenant.\n"
            "With a tenant's rights, it prints the classes and prices of the queues that its\n"
            "namespace can use.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim terms --from 90d > terms.md\n"
                "  kubectl reclaim terms -n team-b\n"
                "  kubectl reclaim terms -f policy.yaml --class burst\n",
    .act = act,
    .takes = CLI_TAKES_WORK | CLI_TAKES_NO_CLIENT,
    .flags = flags,
    .own_size = sizeof(struct args),
};

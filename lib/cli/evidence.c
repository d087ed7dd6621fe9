#include "cli/evidence.h"

#include "archive/reader.h"
#include "base/compare.h"
#include "cli/leader.h"
#include "cli/quota_record.h"
#include "kube/list.h"
#include "policy/parse.h"

/* A run's end is recorded a moment after it, and dated back. */
#define SETTLING_MS MINUTE_MS

bool cli_set_time(struct flag_given given, struct error *error)
{
    return report_parse_time(given.value, time_now(), given.field, error);
}

/* If the question fails, the listing will say why. */
static bool may_list_everywhere(struct cli_session *session)
{
    static const struct kube_kind kind = {"authorization.k8s.io/v1", "SelfSubjectAccessReview",
                                          "selfsubjectaccessreviews", false};
    json_auto_t *answer = NULL;
    json_auto_t *review = json_pack("{s:s,s:s,s:{s:{s:s,s:s,s:s}}}", "apiVersion", kind.api_version,
                                    "kind", kind.name, "spec", "resourceAttributes", "group",
                                    "reclaimd.io", "resource", "startreceipts", "verb", "list");

    cli_send(session, &(struct kube_request){KUBE_CREATE, &kind, .body = review}, &answer);
    return jsonx_bool(answer, "status.allowed", true);
}

bool cli_evidence_prepare(struct cli_session *session, const struct cli_evidence *evidence,
                          struct report_options *options)
{
    *options = (struct report_options){
        .from = evidence->from,
        .to = evidence->to,
        .now = time_now(),
        .ns = session->options.all_namespaces ? NULL : session->options.ns,
        .resources = {evidence->resources.items, evidence->resources.count}};

    if (options->from >= (options->to ?: options->now)) {
        session->misused = true;
        return error_set(
            &session->error, "--from %s is not before %s", time_format(options->from).text,
            options->to ? CLI_SAY(session, "--to %s", time_format(options->to).text) : "now");
    }
    if (evidence->no_cluster)
        return true;
    if (!cli_connect(session))
        return false;
    options->to = options->to ?: options->now;
    if (!options->ns && !session->options.all_namespaces && !may_list_everywhere(session))
        options->ns = session->config->ns;
    return true;
}

struct reading {
    struct cli_session *session;
    const struct cli_evidence *evidence;
    struct report *const *reports;
    size_t count;
    struct archive_reader *reader;
    instant_ms oldest_mark;  /* of the StartReceipts that the reports cover */
    json_t *open_in_cluster; /* a set of uids */
};

#define REPORT_EACH(report, reading)                          \
    for (struct report *const *(report) = (reading)->reports; \
         (report) < (reading)->reports + (reading)->count; (report)++)

static void on_receipt(void *context, json_t *receipt)
{
    struct reading *reading = context;
    bool is_stale =
        archive_is_open(receipt) &&
        !json_object_get(reading->open_in_cluster, jsonx_string(receipt, "metadata.uid"));
    instant_ms saved_at = TIME_UNSET;

    if (is_stale)
        time_parse(jsonx_annotation(receipt, ARCHIVE_EXPORTED_ANNOTATION) ?: "", &saved_at, NULL);
    REPORT_EACH(report, reading) {
        report_set_place(*report, archive_reader_place(reading->reader));
        report_add_saved_receipt(*report, receipt, is_stale ? saved_at : TIME_NEVER);
    }
}

static void on_quota(void *context, json_t *record)
{
    struct reading *reading = context;

    REPORT_EACH(report, reading) {
        report_set_place(*report, archive_reader_place(reading->reader));
        report_add_quota(*report, record);
    }
}

static void on_problem(void *context, const char *problem)
{
    REPORT_EACH(report, (struct reading *)context)
        report_add_problem(*report, problem);
}

static void note(const struct reading *reading, const char *text)
{
    REPORT_EACH(report, reading)
        report_add_note(*report, "%s", text);
}

/* What a reader may weigh for themselves must still stop a script that invoices. */
static void doubt(struct reading *reading, const char *text)
{
    if (reading->evidence->for_invoice)
        on_problem(reading, text);
    else
        note(reading, text);
}

static void on_listed(void *context, json_t *receipt)
{
    struct reading *reading = context;
    instant_ms marked_at = cli_pruning_mark_of(receipt);

    json_object_del(jsonx_at(receipt, "metadata"), "managedFields");
    REPORT_EACH(report, reading)
        if (marked_at && report_selects(*report, receipt))
            reading->oldest_mark = LESSER(reading->oldest_mark ?: TIME_NEVER, marked_at);
    if (archive_is_open(receipt))
        json_object_set_new(reading->open_in_cluster, jsonx_string(receipt, "metadata.uid"),
                            json_true());
    archive_reader_offer(reading->reader, receipt);
}

static bool read_cluster(struct reading *reading, const char *ns)
{
    static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT};
    struct cli_session *session = reading->session;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct kube_listing listing = {&control_kinds[kinds[i]].kube, ns, NULL, on_listed, reading};
        enum kube_outcome outcome = cli_list_receipts(session, &listing);

        if (outcome == KUBE_NOT_FOUND)
            note(reading,
                 CLI_SAY(session, "The cluster does not know the kind %s.", listing.kind->name));
        else if (outcome != KUBE_OK)
            return false;
    }
    return true;
}

static void mark_sliced_flavors(struct reading *reading, const json_t *states)
{
    JSON_EACH(state, states) {
        const char *text =
            json_string_value(json_object_get(jsonx_at(state, "data"), POLICY_DATA_KEY)) ?: "";
        CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
        CLEANUP(policy_free_at) struct policy *policy = policy_parse(text, strlen(text), &verdict);

        for (size_t i = 0; policy && i < policy->classes.count; i++)
            if (policy->classes.items[i]->sharing == POLICY_SHARING_TIME_SLICED)
                LIST_EACH(flavor, &policy->classes.items[i]->flavors)
                    REPORT_EACH(report, reading)
                        report_add_sliced_flavor(*report, *flavor);
    }
}

/* Without it, nominal quota is what an archive recorded, or else Unknown. */
static void read_quota(struct reading *reading, const struct report_options *options)
{
    json_auto_t *states = json_array();
    json_auto_t *record = cli_quota_record(reading->session, options->now, states);

    if (!record && !options->ns && !reading->evidence->archives.count &&
        cli_quota_is_missed(reading->session))
        doubt(reading, reading->session->error.text);
    if (!record)
        return;
    if (options->ns && cli_quota_is_priced(record))
        note(reading, "A namespace owns no quota, so none is charged or credited here.");
    REPORT_EACH(report, reading)
        report_add_present_quota(*report, record);
    mark_sliced_flavors(reading, states);
}

/* An open run is counted up to the period's end, which is right only if its receipt is fresh. */
static void doubt_open_runs(struct reading *reading, const struct report_options *options)
{
    bool open = false;

    REPORT_EACH(report, reading)
        open |= report_has_open_runs(*report);
    if (!open || !json_object_size(reading->open_in_cluster))
        return;
    if (cli_find_leader(reading->session).absent)
        doubt(reading, "No reclaimd is running, so runs that count as open may have ended.");
    else if (reading->evidence->for_invoice && options->to > options->now - SETTLING_MS)
        note(reading, "The period ended under a minute ago, so its last seconds may yet change.");
}

static void doubt_pruning(struct reading *reading, const struct report_options *options)
{
    struct cli_session *session = reading->session;
    instant_ms whole_from = GREATER(reading->oldest_mark, cli_pruning_reach(session, options->now));

    if (options->from >= whole_from)
        return;

    const char *text = CLI_SAY(session,
                               "Receipts from before %s may have been pruned from the cluster. "
                               "Give --archive to count those too, or a later --from.",
                               time_format(whole_from).text);
    if (options->from)
        on_problem(reading, text);
    else
        doubt(reading, text);
}

bool cli_evidence_read(struct cli_session *session, const struct cli_evidence *evidence,
                       const struct report_options *options, struct report *const *reports,
                       size_t count)
{
    json_auto_t *open = json_object();
    struct reading reading = {session, evidence, reports, count, .open_in_cluster = open};
    CLEANUP(archive_reader_free_at)
    struct archive_reader *reader =
        archive_reader_new(&(struct archive_handlers){.on_receipt = on_receipt,
                                                      .on_quota = on_quota,
                                                      .on_problem = on_problem,
                                                      .context = &reading,
                                                      .since = options->from});

    reading.reader = reader;
    if (!evidence->no_cluster) {
        if (!read_cluster(&reading, options->ns))
            return false;
        read_quota(&reading, options);
    }
    LIST_EACH(location, &evidence->archives) {
        if (!archive_reader_read(reader, *location, &session->error))
            return false;
        if (archive_reader_was_empty(reader))
            doubt(&reading, CLI_SAY(session, "%s holds no receipt.", *location));
    }
    archive_reader_finish(reader);

    if (options->to > options->now)
        note(&reading, "The period is not over, so it is cut at the present.");
    if (options->ns && !session->options.ns)
        doubt(&reading, CLI_SAY(session,
                                "Only namespace %s is counted, since you may not list the receipts "
                                "of all. Give -n %s if that is what you mean.",
                                options->ns, options->ns));
    if (evidence->no_cluster)
        note(&reading, "The cluster was not read, so work that is not archived yet is left out.");
    else if (!evidence->archives.count)
        doubt_pruning(&reading, options);
    doubt_open_runs(&reading, options);
    return true;
}

enum cli_status cli_evidence_verdict(const json_t *summary, bool with_notes)
{
    fflush(stdout);
    JSON_EACH(line, with_notes ? jsonx_at(summary, "notes") : NULL)
        text_line(stderr, "note: %s", json_string_value(line));
    JSON_EACH(line, jsonx_at(summary, "problems"))
        text_line(stderr, "problem: %s", json_string_value(line));
    if (jsonx_bool(summary, "complete", false))
        return CLI_OK;
    text_line(stderr, "The figures are incomplete.");
    return CLI_REFUSED;
}

#include "archive/verify.h"
#include "cli/session.h"

#define MOST_LINES 1000

struct args {
    cli_words keys;
    bool allow_unsealed;
    int64_t first;
    struct archive_name expected;
};

static bool set_sequence(struct flag_given given, struct error *error)
{
    int64_t number = strtoll(given.value, NULL, 10);

    if (given.value[strspn(given.value, "0123456789")] || number < 1 ||
        number > ARCHIVE_LAST_SEQUENCE)
        return error_set(error, "\"%s\" is no segment's number, with which its name begins",
                         given.value);
    *(int64_t *)given.field = number;
    return true;
}

static bool set_segment(struct flag_given given, struct error *error)
{
    return archive_name_parse(basename(given.value), given.field) ||
           error_set(error, "\"%s\" is no segment's name, NUMBER-DIGEST.jsonl", given.value);
}

static const struct flag flags[] = {
    {"public-key", "FILE", "one or more Ed25519 public keys in PEM; may be repeated",
     CLI_SET(cli_add_word, args, keys)},
    {"allow-unsealed", NULL, "count receipts that have no seal yet, and do not fail",
     CLI_SET(cli_set_true, args, allow_unsealed)},
    {"first-segment", "NUMBER", "the segments before this one were deleted on purpose",
     CLI_SET(set_sequence, args, first)},
    {"expect-segment", "NAME",
     "fail without this one, such as the newest of an earlier\n"
     "check; nothing else shows that an archive's end was cut off",
     CLI_SET(set_segment, args, expected)},
    {0},
};

static void add_line(json_t *result, const char *key, const char *line)
{
    if (json_array_size(json_object_get(result, key)) < MOST_LINES)
        json_array_append_new(json_object_get(result, key), jsonx_text(line));
}

static void on_problem(void *context, const char *problem)
{
    add_line(context, "problems", problem);
}

static void on_note(void *context, const char *note)
{
    add_line(context, "notes", note);
}

static void on_listed(void *context, json_t *receipt)
{
    archive_verify_listed(context, receipt);
}

static bool verify_cluster(struct cli_session *session, struct archive_audit *audit)
{
    static const enum fleet_kind kinds[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT};

    if (!cli_connect(session))
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct kube_listing listing = {&control_kinds[kinds[i]].kube, session->ns,
                                       "!" RECEIPT_OPEN_LABEL, on_listed, audit};

        if (cli_list_receipts(session, &listing) != KUBE_OK)
            return false;
    }
    return true;
}

static bool verify_all(struct cli_session *session, struct archive_audit *audit)
{
    if (!session->options.operands.count && !verify_cluster(session, audit))
        return false;
    LIST_EACH(location, &session->options.operands)
        if (!archive_verify(audit, *location, &session->error))
            return false;
    archive_verify_finish(audit);
    return true;
}

static const char *counted(struct cli_session *session, const json_t *result, const char *key,
                           const char *noun)
{
    return cli_counted(&session->arena, (size_t)jsonx_integer(result, key, 0), noun);
}

static void print_text(struct cli_session *session, const json_t *result)
{
    cli_print_lines("", json_object_get(result, "problems"));
    cli_print_lines("note: ", json_object_get(result, "notes"));
    if (jsonx_string(result, "newestSegment"))
        text_line(stdout, "%s, of which the newest is %s",
                  counted(session, result, "segments", "segment"),
                  jsonx_string(result, "newestSegment"));
    if (jsonx_integer(result, "unsealed", 0))
        text_line(stdout, "%s with no seal, which nothing vouches for",
                  counted(session, result, "unsealed", "receipt"));
    if (jsonx_bool(result, "verified", false))
        text_line(stdout, "OK: %s verified", counted(session, result, "receipts", "receipt"));
    else
        text_line(stdout, "FAILED: %s; %s verified",
                  counted(session, result, "problemCount", "problem"),
                  counted(session, result, "receipts", "receipt"));
}

static enum cli_status act(struct cli_session *session)
{
    const struct cli_options *options = &session->options;
    const struct args *args = options->own;
    CLEANUP(archive_keyring_clear) struct archive_keyring ring = {0};
    json_auto_t *result = json_pack("{s:[], s:[]}", "problems", "notes");
    CLEANUP(archive_audit_clear)
    struct archive_audit audit = {&ring,
                                  args->allow_unsealed,
                                  args->first,
                                  *args->expected.text ? args->expected.text : NULL,
                                  on_problem,
                                  on_note,
                                  .context = result};

    if (!args->keys.count)
        return CLI_MISUSE(session,
                          "give --public-key FILE, with the key that your provider publishes");
    if (options->operands.count && (options->ns || options->all_namespaces))
        return CLI_MISUSE(session,
                          "-n and -A are for the cluster; a file or archive is checked whole");
    LIST_EACH(path, &args->keys)
        if (!archive_keyring_load(&ring, *path, &session->error))
            return CLI_TROUBLE;
    if (!verify_all(session, &audit))
        return CLI_TROUBLE;
    json_object_update_new(
        result,
        json_pack("{s:b, s:I, s:I, s:I, s:I, s:s*}", "verified", !audit.problems, "problemCount",
                  (json_int_t)audit.problems, "receipts", (json_int_t)audit.receipts, "unsealed",
                  (json_int_t)audit.unsealed, "segments", (json_int_t)audit.segments,
                  "newestSegment", *audit.newest.text ? audit.newest.text : NULL));
    cli_print_result(session, result, print_text);
    return audit.problems ? CLI_REFUSED : CLI_OK;
}

const struct cli_command cli_verify_receipts = {
    .name = "verify-receipts",
    .summary = "Check the seals of receipts, and that an archive is whole",
    .help =
        "Usage:\n"
        "  kubectl reclaim verify-receipts --public-key FILE [PATH]... [flags]\n\n"
        "A PATH is an exported file, - for standard input, or an archive: a folder or\n"
        "s3://BUCKET/PREFIX. None of these needs a cluster. With no PATH, it checks the finished\n"
        "receipts in the cluster, and only counts those that are not archived yet. It names each\n"
        "fault and its place, and the exit status is then 1.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim verify-receipts --public-key seal.pub acme.jsonl\n",
    .act = act,
    .operand = "PATH",
    .takes = CLI_TAKES_WORK | CLI_TAKES_OPERANDS | CLI_TAKES_NO_COHORT | CLI_TAKES_NO_CLIENT,
    .flags = flags,
    .own_size = sizeof(struct args),
};

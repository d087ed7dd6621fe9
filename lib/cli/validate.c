#include "base/text.h"
#include "base/yaml.h"
#include "cli/command.h"
#include "cli/manifest.h"
#include "policy/json.h"
#include "policy/parse.h"

enum { FILENAME, OUTPUT };

static const struct flag flags[] = {
    [FILENAME] = {"filename", "FILE", "another way to give FILE", 'f'},
    [OUTPUT] = {"output", "json", "print the verdict as in the reclaimd.io/status annotation", 'o'},
    {0},
};

struct request {
    const char *path;
    bool as_json;
};

static bool set_path(struct request *request, const char *path)
{
    if (request->path) {
        cli_misuse(&cli_validate, "give one FILE, not both %s and %s", request->path, path);
        return false;
    }
    request->path = path;
    return true;
}

static bool set_output(struct request *request, const char *format)
{
    request->as_json = text_equal(format, "json");
    if (!request->as_json)
        cli_misuse(&cli_validate, "unknown output format \"%s\"; use -o json, or no -o", format);
    return request->as_json;
}

static bool read_request(int argc, char **argv, struct request *request)
{
    int flag;

    while ((flag = cli_next_flag(&cli_validate, argc, argv)) != CLI_FLAGS_END)
        if (flag == CLI_FLAG_BAD || !(flag == FILENAME ? set_path : set_output)(request, optarg))
            return false;
    for (int i = optind; i < argc; i++)
        if (!set_path(request, argv[i]))
            return false;
    if (!request->path)
        cli_misuse(&cli_validate, "give the FILE to check, or - for standard input");
    return request->path != NULL;
}

static void print_remarks(const struct policy_remarks *remarks)
{
    for (size_t i = 0; i < remarks->kept.count; i++) {
        const struct policy_remark *remark = &remarks->kept.items[i];
        AUTO_FREE char *text = yamlx_describe(remark->line, remark->key, remark->message);

        text_line(stdout, "  %s", text);
    }
    if (remarks->total > remarks->kept.count)
        printf("  and %zu more\n", remarks->total - remarks->kept.count);
}

static void print_text(const char *file, const struct cli_manifest_policy *policy)
{
    const struct policy_verdict *verdict = &policy->verdict;
    size_t problems = verdict->problems.total;
    AUTO_FREE char *subject = policy->config_map
                                  ? mem_printf("%s: ConfigMap %s", file, policy->config_map)
                                  : mem_strdup(file);
    AUTO_FREE char *message = policy_verdict_message(verdict);

    if (problems)
        text_line(stdout, "%s: Refused: %zu problem%s", subject, problems, problems > 1 ? "s" : "");
    else
        text_line(stdout, "%s: Accepted: %s", subject, message);
    print_remarks(&verdict->problems);
    if (policy->lines_are_its_own && problems > 0)
        puts("  Lines count from the start of " POLICY_DATA_KEY ", not of the file.");
}

static void print_json(const struct policy_verdict *verdict)
{
    json_auto_t *json = policy_verdict_to_json(verdict);

    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
}

static enum cli_status run(int argc, char **argv)
{
    struct request request = {0};
    struct error error;
    size_t size;

    if (!read_request(argc, argv, &request))
        return CLI_TROUBLE;

    AUTO_FREE char *text = cli_read_file(request.path, &size, &error);
    if (!text) {
        text_line(stderr, "error: %s", error.text);
        return CLI_TROUBLE;
    }

    CLEANUP(cli_manifest_clear) struct cli_manifest manifest = cli_manifest_judge(text, size);
    bool accepted = true;
    LIST_EACH(policy, &manifest.policies) {
        if (request.as_json)
            print_json(&policy->verdict);
        else
            print_text(cli_file_name(request.path), policy);
        accepted &= policy_verdict_accepted(&policy->verdict);
    }
    return accepted ? CLI_OK : CLI_REFUSED;
}

const struct cli_command cli_validate = {
    .name = "validate",
    .summary = "Check a policy as reclaimd would, without a cluster",
    .help =
        "Usage:\n"
        "  kubectl reclaim validate FILE [-o json]\n\n"
        "FILE is a bare policy, or YAML or JSON that holds its ConfigMap; - is standard input.\n"
        "The exit status is 0 if it is accepted, 1 if it is refused, and 2 for misuse or a\n"
        "file that cannot be read.\n\n",
    .examples =
        "Examples:\n"
        "  kubectl reclaim validate policy.yaml\n"
        "  kubectl get configmaps -A -l " POLICY_LABEL " -o yaml | kubectl reclaim validate -\n",
    .run = run,
    .flags = flags,
    .operand = "FILE",
};

#include "cli/command.h"
#include "base/text.h"
#include "cli/inject/objects.h"
#include "cli/inject/splice.h"

#define DEFAULT_IMAGE "reclaimd:" RECLAIMD_VERSION /* the chart's */

enum { FILENAME, IMAGE, CONTAINER, SIDECAR, RUNTIME };

static const struct flag flags[] = {
    [FILENAME] = {"filename", "FILE", "the manifest", 'f'},
    [IMAGE] = {"image", "IMAGE", "reclaimd's image; else RECLAIM_IMAGE, else " DEFAULT_IMAGE},
    [CONTAINER] = {"container", "NAME", "the job's container, if a pod has several", 'c'},
    [SIDECAR] = {"sidecar", NULL, "run the agent beside the job, as for Ray"},
    [RUNTIME] = {"runtime", "FILE", "a TrainJob's runtime that has the agent; it is not printed"},
    {0},
};

static void injection_clear(struct cli_injection *injection)
{
    arena_clear(&injection->arena);
}

static bool set_once(const char **setting, const char *what, const char *value)
{
    if (*setting || !*value) {
        cli_misuse(&cli_inject, *setting ? "give one %s" : "the %s is empty", what);
        return false;
    }
    *setting = value;
    return true;
}

static bool read_request(int argc, char **argv, const char **path, const char **runtime,
                         struct cli_injection *injection)
{
    int flag;

    while ((flag = cli_next_flag(&cli_inject, argc, argv)) != CLI_FLAGS_END) {
        if (flag == CLI_FLAG_BAD || (flag == FILENAME && !set_once(path, "FILE", optarg)) ||
            (flag == CONTAINER && !set_once(&injection->container, "container", optarg)) ||
            (flag == RUNTIME && !set_once(runtime, "runtime", optarg)) ||
            (flag == IMAGE && !set_once(&injection->image, "image", optarg)))
            return false;
        injection->sidecar |= flag == SIDECAR;
    }
    for (int i = optind; i < argc; i++)
        if (!set_once(path, "FILE", argv[i]))
            return false;
    if (!*path)
        cli_misuse(&cli_inject, "give the job with -f FILE, or -f - for standard input");
    return *path != NULL;
}

static bool settle_image(struct cli_injection *injection)
{
    const char *variable = getenv("RECLAIM_IMAGE");
    const char *image = injection->image ?: variable && *variable ? variable : DEFAULT_IMAGE;

    injection->image = image;
    for (const char *at = image; *at; at++) {
        if (*at <= ' ' || *at > '~') {
            cli_misuse(&cli_inject, "\"%s\" is not an image; use REGISTRY/reclaimd:TAG", image);
            return false;
        }
    }
    return true;
}

/* JSON may escape a character as two surrogates, which YAML refuses. This gives a copy, for the
 * caller to free, that has the character itself. */
static char *join_surrogates(const char *text, size_t *size)
{
    json_auto_t *json = json_loadb(text, *size, 0, NULL);
    char *joined = mem_alloc(*size + 1, 1), *to = joined;

    for (const char *from = text; from < text + *size;) {
        bool escape = json && *from == '\\';
        AUTO_FREE char *pair = escape && strncasecmp(from, "\\ud", 3) == 0 && from[3] >= '8'
                                   ? mem_printf("\"%.12s\"", from)
                                   : NULL;
        json_auto_t *character = pair ? json_loads(pair, JSON_DECODE_ANY, NULL) : NULL;
        size_t length = character ? 12 : escape ? 2 : 1;

        to = character ? stpcpy(to, json_string_value(character)) : mempcpy(to, from, length);
        from += length;
    }
    *size = (size_t)(to - joined);
    return joined;
}

struct input {
    char *text;
    size_t size;
    struct yamlx *yaml;
    struct cli_draft *documents; /* a list */
};

static void input_clear(struct input *input)
{
    yamlx_free_at(&input->yaml);
    free(input->text);
}

/* Says why, if it fails. */
static enum cli_status read_input(struct arena *arena, const char *path, struct input *input)
{
    struct yamlx_problem problem;
    struct error error;
    AUTO_FREE char *given = cli_read_file(path, &input->size, &error);

    if (!given) {
        text_line(stderr, "error: %s", error.text);
        return CLI_TROUBLE;
    }
    input->text = join_surrogates(given, &input->size);
    input->yaml = yamlx_parse(input->text, input->size, &problem);
    if (!input->yaml) {
        AUTO_FREE char *why = yamlx_describe(problem.line, problem.key.text, problem.error.text);

        text_line(stderr, "error: %s: %s", cli_file_name(path), why);
        return CLI_REFUSED;
    }
    input->documents = cli_draft_new(arena, json_array());
    LIST_EACH(root, &input->yaml->documents) {
        struct yamlx_member *source = ARENA_NEW(arena, struct yamlx_member, 1);

        source->value = *root;
        cli_draft_append(arena, input->documents, NULL, cli_draft_read(arena, source));
    }
    return CLI_OK;
}

static bool check_any_pod(const struct cli_injection *injection, const struct cli_draft *documents,
                          struct error *error)
{
    const struct cli_draft *first = documents->children.count ? *documents->children.items : NULL;

    if (injection->pods)
        return true;
    if (injection->lacks_container)
        return error_set(error, "no pod has a container %s; check --container",
                         injection->container);
    if (injection->skipped.count)
        return error_set(error, "%s", *injection->skipped.items);
    if (cli_draft_text(first, "kind"))
        return error_set(error, "it holds no pod template, but kind \"%s\" of apiVersion \"%s\"",
                         cli_draft_text(first, "kind"), cli_draft_text(first, "apiVersion") ?: "");
    return error_set(error, "it holds no object with a kind, and no pod template");
}

static void print_result(const struct cli_injection *injection, const char *text, size_t size,
                         const struct cli_draft *documents)
{
    bool changed = false;

    LIST_EACH(skipped, &injection->skipped)
        text_line(stderr, "skipped: %s", *skipped);
    LIST_EACH(warning, &injection->warnings)
        text_line(stderr, "warning: %s", *warning);
    LIST_EACH(document, &documents->children)
        changed |= cli_draft_is_changed(*document);
    if (!changed) {
        fwrite(text, 1, size, stdout);
        return;
    }

    struct cli_spliced result = cli_splice(text, size, documents);
    if (text_equal(injection->image, DEFAULT_IMAGE))
        text_line(stderr, "warning: the image " DEFAULT_IMAGE " names no registry; give the one "
                          "that reclaimd runs with --image or RECLAIM_IMAGE");
    if (result.afresh)
        text_line(stderr, "warning: the text could not be edited in place, so the output says the "
                          "same without its comments and anchors");
    fwrite(result.text, 1, result.size, stdout);
    free(result.text);
}

static enum cli_status run(int argc, char **argv)
{
    CLEANUP(injection_clear) struct cli_injection injection = {0};
    CLEANUP(input_clear) struct input job = {0}, runtimes = {0};
    const char *path = NULL, *runtime = NULL;
    struct error error;

    if (!read_request(argc, argv, &path, &runtime, &injection) || !settle_image(&injection))
        return CLI_TROUBLE;

    enum cli_status status = read_input(&injection.arena, path, &job);
    if (status == CLI_OK && runtime)
        status = read_input(&injection.arena, runtime, &runtimes);
    if (status != CLI_OK)
        return status;
    if (!cli_inject_documents(&injection, job.documents, runtimes.documents, &error) ||
        !check_any_pod(&injection, job.documents, &error)) {
        text_line(stderr, "error: %s: %s", cli_file_name(path), error.text);
        return CLI_REFUSED;
    }
    print_result(&injection, job.text, job.size, job.documents);
    return CLI_OK;
}

const struct cli_command cli_inject = {
    .name = "inject",
    .summary = "Print a job's manifest with the agent added, without a cluster",
    .help =
        "Usage:\n"
        "  kubectl reclaim inject -f FILE [flags]\n\n"
        "FILE is YAML or JSON that holds jobs of any kind, and a TrainJob's runtime with it;\n"
        "- is standard input. All else in it is kept, a pod that has the agent is left alone, and\n"
        "what is skipped is named. Every reclaimd.io/ annotation is checked. The exit status is 1\n"
        "if it is refused, and 2 for misuse or a file that cannot be read.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim inject -f job.yaml --image REGISTRY/" DEFAULT_IMAGE
                " | kubectl create -f -\n"
                "  kubectl get clustertrainingruntimes -o yaml | kubectl reclaim inject -f "
                "trainjob.yaml --runtime -\n",
    .run = run,
    .flags = flags,
};

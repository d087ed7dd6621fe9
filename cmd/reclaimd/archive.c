#include "archive/key.h"
#include "archiver/archiver.h"
#include "base/arena.h"
#include "base/log.h"
#include "base/text.h"
#include "command.h"

#include <signal.h>
#include <unistd.h>

static const char help[] =
    "Seals finished receipts, stores them, and later prunes them from the cluster.\n"
    "\n"
    "Usage:\n"
    "  reclaimd archive --store LOCATION --key FILE [flags]\n"
    "  reclaimd archive --discard [flags]\n";

enum setting {
    STORE,
    KEY,
    DISCARD,
    KEEP,
    INTERVAL,
    ONCE,
    ONLY,
    SOURCE,
    KUBECONFIG,
    NAMESPACE,
    LISTEN,
    LOG_LEVEL,
    SETTING_COUNT,
};

static const struct flag flags[] = {
    [STORE] = {"store", "LOCATION",
               "a folder, or s3://BUCKET/PREFIX with the usual AWS_* variables"},
    [KEY] = {"key", "FILE", "the Ed25519 private key, in PEM; read again for each pass"},
    [DISCARD] = {"discard", NULL, "store nothing, and prune all the same"},
    [KEEP] = {"keep", "DURATION",
              "how long a receipt then stays in the cluster, or forever;\n"
              "default: 30d"},
    [INTERVAL] = {"interval", "DURATION", "between passes; default: 5m"},
    [ONCE] = {"once", NULL, "make one pass; the exit status is 1 if it left anything undone"},
    [ONLY] = {"only-namespaces", "LIST", "serve these, separated by commas; default: all"},
    [SOURCE] = {"source", "NAME",
                "tells this cluster's quota from that of others in one report;\n"
                "default: kubernetes"},
    [KUBECONFIG] = {"kubeconfig", "FILE",
                    "default: $KUBECONFIG, the pod's ServiceAccount, then ~/.kube/config"},
    [NAMESPACE] = {"namespace", "NAME", "where reclaimd runs; default: the pod's or the context's"},
    [LISTEN] = {"listen", "HOST:PORT", "serves /healthz, /readyz and /metrics; default: nowhere"},
    [LOG_LEVEL] = {"log-level", "LEVEL", "debug, info (the default), warn or error"},
    COMMAND_LAST_FLAGS,
};

static const struct command command = {
    "reclaimd archive", help, flags, 26,
    "reclaimd archive --store s3://records/gpu --key seal.key --namespace reclaimd-system"};

static bool refuse(const char *argument, const char *problem)
{
    command_misuse(&command, problem, argument);
    return false;
}

static bool check_choices(const char *const *values)
{
    if (values[DISCARD] && (values[STORE] || values[KEY]))
        return refuse("--discard", "stores nothing, so it takes no --store or --key");
    if (values[DISCARD] && text_equal(values[KEEP], "forever"))
        return refuse("--discard", "would do nothing with --keep forever");
    if (!values[DISCARD] && !values[STORE])
        return refuse("--store", "is needed: a folder, or s3://BUCKET/PREFIX");
    if (!values[DISCARD] && !values[KEY])
        return refuse("--key", "is needed; `kubectl reclaim keygen` makes one");
    if (values[ONCE] && (values[LISTEN] || values[INTERVAL]))
        return refuse("--once", "takes no --listen or --interval");
    return true;
}

static bool read_times(const char *const *values, struct archiver_options *options)
{
    if (text_equal(values[KEEP], "forever"))
        options->keep = TIME_NEVER;
    else if (!duration_parse(values[KEEP] ?: "30d", &options->keep, NULL))
        return refuse(values[KEEP], "is no time to keep; give one such as 30d, 12h, 0 or forever");
    if (!duration_parse(values[INTERVAL] ?: "5m", &options->interval, NULL) || !options->interval)
        return refuse(values[INTERVAL], "is no interval; give one such as 5m or 30s");
    return true;
}

static bool read_namespaces(const char *list, struct archiver_options *options, struct arena *arena)
{
    char *rest = (char *)arena_strdup(arena, list);

    for (const char *name; (name = strsep(&rest, ","));) {
        if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            return refuse(list, "is no list of namespaces, such as team-a,team-b");
        if (text_index(name, options->only.items, options->only.count) < 0)
            ARENA_ADD(arena, &options->only, name);
    }
    return true;
}

/* Every step is safe to cut short. A handler is needed all the same, since it runs as PID 1. */
static void stop(int number UNUSED)
{
    _exit(EXIT_SUCCESS);
}

static void stop_unfinished(int number)
{
    _exit(128 + number);
}

static int give_up(const struct error *error)
{
    log_error("cannot go on", "error", error->text);
    return EXIT_FAILURE;
}

static int run(const char *const *values, struct archiver_options options)
{
    struct error error;
    CLEANUP(archive_key_free_at) struct archive_key *key = NULL;
    CLEANUP(archive_store_free_at) struct archive_store *store = NULL;
    CLEANUP(kube_config_free_at) struct kube_config *config = NULL;

    if (values[STORE] && !((store = archive_store_open(values[STORE], &error)) &&
                           (key = archive_key_load(values[KEY], &error))))
        return give_up(&error);
    if (!(config = kube_config_load(values[KUBECONFIG], NULL, &error)))
        return give_up(&error);
    options.config = config;
    options.ns = values[NAMESPACE] ?: config->ns;
    options.store = store;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTERM, values[ONCE] ? stop_unfinished : stop);
    signal(SIGINT, stop_unfinished);
    if (values[ONCE])
        return archiver_run_once(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
    archiver_run(&options, &error);
    return give_up(&error);
}

int archive_main(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {0};
    int status = command_read_flags(&command, argc, argv, values);
    struct archiver_options options = {.key_path = values[KEY],
                                       .source = values[SOURCE] ?: "kubernetes"};
    CLEANUP(arena_clear) struct arena arena = {0};
    AUTO_FREE char *host = NULL;

    if (status != FLAGS_READ)
        return status;
    if (!check_choices(values) || !read_times(values, &options) ||
        !read_namespaces(values[ONLY], &options, &arena) ||
        !command_take_common(&command, values[LISTEN], values[LOG_LEVEL], &host, &options.port))
        return EXIT_MISUSE;
    options.host = host;
    return run(values, options);
}

#include "base/json.h"
#include "base/log.h"

#include "base/text.h"
#include "base/time.h"
#include "command.h"
#include "daemon/daemon.h"
#include "fleet/kueue_config.h"

#include <limits.h>
#include <unistd.h>

static const char help[] =
    "Makes GPU lending safe on Kueue. The Helm chart runs it.\n"
    "\n"
    "Usage:\n"
    "  reclaimd [flags]\n"
    "  reclaimd archive [flags]   seals, stores and prunes receipts; see its --help\n";

enum setting {
    KUBECONFIG,
    NAMESPACE,
    KUEUE_NAMESPACE,
    KUEUE_CONFIG,
    LISTEN,
    LOG_LEVEL,
    SETTING_COUNT
};

static const struct flag flags[] = {
    [KUBECONFIG] = {"kubeconfig", "FILE",
                    "default: $KUBECONFIG, the pod's ServiceAccount, then ~/.kube/config"},
    [NAMESPACE] = {"namespace", "NAME",
                   "holds its policies and its Lease; default: the pod's or the context's"},
    [KUEUE_NAMESPACE] = {"kueue-namespace", "NAME", "default: " FLEET_KUEUE_NAMESPACE},
    [KUEUE_CONFIG] = {"kueue-config", "NAME",
                      "Kueue's ConfigMap there; default: " FLEET_KUEUE_CONFIG_MAP},
    [LISTEN] = {"listen", "HOST:PORT", "serves /healthz, /readyz and /metrics; default: nowhere"},
    [LOG_LEVEL] = {"log-level", "LEVEL", "debug, info (the default), warn or error"},
    COMMAND_LAST_FLAGS,
};

static const struct command command = {
    "reclaimd", help, flags, 22,
    "reclaimd --kubeconfig admin.conf --namespace reclaimd-system --listen 127.0.0.1:8080"};

/* A pod's name is unique, and lets a restarted container take its own Lease back at once. */
static char *choose_identity(void)
{
    const char *pod = getenv("POD_NAME");
    char host[HOST_NAME_MAX + 1] = "";

    if (pod && *pod)
        return mem_strdup(pod);
    gethostname(host, sizeof(host) - 1);
    return mem_printf("%s_%d_%lld", host, getpid(), (long long)time_now());
}

static int run(const char *const values[SETTING_COUNT])
{
    struct daemon_options options = {0};
    struct error error;
    AUTO_FREE char *host = NULL;
    AUTO_FREE char *identity = choose_identity();

    if (!command_take_common(&command, values[LISTEN], values[LOG_LEVEL], &host, &options.port))
        return EXIT_MISUSE;

    CLEANUP(kube_config_free_at)
    struct kube_config *config = kube_config_load(values[KUBECONFIG], NULL, &error);
    if (config) {
        options.config = config;
        options.ns = values[NAMESPACE] ?: config->ns;
        options.kueue_ns = values[KUEUE_NAMESPACE];
        options.kueue_config_map = values[KUEUE_CONFIG];
        options.identity = identity;
        options.host = host;
        jsonx_reuse_memory();
        if (daemon_run(&options, &error))
            return EXIT_SUCCESS;
    }
    log_error("cannot go on", "error", error.text);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {0};

    if (text_equal(argv[1], "archive"))
        return archive_main(argc - 1, argv + 1);

    int status = command_read_flags(&command, argc, argv, values);
    return status == FLAGS_READ ? run(values) : status;
}

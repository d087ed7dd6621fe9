#include "slurm/watch.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "command.h"
#include "http/probes.h"
#include "http/url.h"

#define USUAL_INTERVAL_MS (30 * SECOND_MS)
#define USUAL_TIMEOUT_MS (2 * MINUTE_MS)
#define MOST_CA_BYTES ((size_t)4 << 20)

enum {
    URL,
    TOKEN,
    POLICY,
    LEDGER,
    TOPOLOGY,
    INTERVAL,
    TIMEOUT,
    USER,
    CA,
    API,
    LISTEN,
    ONCE,
    LEVEL
};

static int api_of(const char *text)
{
    for (int api = SLURM_OLDEST_API; api <= SLURM_NEWEST_API; api++) {
        AUTO_FREE char *name = mem_printf("v0.0.%d", api);

        if (text_equal(text, name) || text_equal(text, name + 1))
            return api;
    }
    return 0;
}

static int read_duration(const char *const *values, int flag, duration_ms *duration,
                         struct error *error)
{
    const char *name = watch_command.flags[flag].name;
    struct error why;

    if (values[flag] && !duration_parse(values[flag], duration, &why))
        return misuse(error, name, values[flag], why.text);
    return *duration > 0 ? 0 : misuse(error, name, values[flag], "give more than 0");
}

static int check_server(const char *const *values, struct error *error)
{
    AUTO_FREE char *authority = http_url_authority(values[URL]);
    AUTO_FREE char *user = text_printable(values[USER] ?: "", 256);
    bool is_plain = text_starts_with(values[URL], "http://");

    if (!authority || strpbrk(values[URL], "?#@") ||
        (!is_plain && !text_starts_with(values[URL], "https://")))
        return misuse(error, "url", values[URL], "give one like http://127.0.0.1:6820");
    if (values[API] && !api_of(values[API]))
        return misuse(error, "api-version", values[API], "give one from v0.0.38 to v0.0.45");
    if (values[USER] && !text_equal(user, values[USER]))
        return misuse(error, "user", values[USER], "give a user's name");
    if (is_plain && !http_url_is_loopback(values[URL]))
        log_warn("the token will cross the network unencrypted; put TLS before slurmrestd");
    return 0;
}

static int run(const char *const *values, struct error *error)
{
    struct slurm_watch_options options = {
        {values[URL], values[TOKEN], values[USER], .api = api_of(values[API]),
         .timeout = USUAL_TIMEOUT_MS},
        values[LEDGER],
        values[POLICY],
        values[TOPOLOGY],
        USUAL_INTERVAL_MS,
        .once = values[ONCE] != NULL,
    };
    AUTO_FREE char *host =
        values[LISTEN] ? http_split_address(values[LISTEN], &options.port) : NULL;

    if (values[LISTEN] && !host)
        return misuse(error, "listen", values[LISTEN], "give HOST:PORT, such as 127.0.0.1:8080");
    if (values[LEVEL] && !log_set_level(values[LEVEL]))
        return misuse(error, "log-level", values[LEVEL], "use debug, info, warn or error");
    if (read_duration(values, INTERVAL, &options.interval, error) ||
        read_duration(values, TIMEOUT, &options.poll.timeout, error) || check_server(values, error))
        return EXIT_MISUSE;

    AUTO_FREE char *ca = values[CA] ? file_read(values[CA], MOST_CA_BYTES, NULL, error) : NULL;
    options.host = host;
    options.poll.ca_pem = ca;
    return (ca || !values[CA]) && slurm_watch(&options, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command watch_command = {
    "watch",
    "Poll slurmrestd, and append what changes to a ledger",
    "--url http://127.0.0.1:6820 --token-file token --policy policy.yaml --ledger ledger",
    {
        [URL] = {"url", "URL", "slurmrestd", .is_required = true},
        [TOKEN] = {"token-file", "FILE", "a JWT, reread at each poll", .is_required = true},
        [POLICY] = {"policy", "FILE", "the policy, reread at each poll", .is_required = true},
        [LEDGER] = {"ledger", "FOLDER", "made if it is missing", .is_required = true},
        [TOPOLOGY] = {"topology", "FILE", "Slurm's topology.conf; without it, fit is Unknown"},
        [INTERVAL] = {"interval", "DURATION", "between polls; default: 30s"},
        [TIMEOUT] = {"timeout", "DURATION", "for one request; default: 2m"},
        [USER] = {"user", "NAME", "whom to ask as; default: the token's user"},
        [CA] = {"ca-file", "FILE", "authorities to trust instead of the system's"},
        [API] = {"api-version", "VERSION", "such as v0.0.41; default: the newest that both know"},
        [LISTEN] = {"listen", "HOST:PORT", "serves /healthz, /readyz and /metrics"},
        [ONCE] = {"once", NULL, "take one sample and exit, to try the set-up"},
        [LEVEL] = {"log-level", "LEVEL", "debug, info (the default), warn or error"},
        HELP_FLAG,
    },
    run,
};

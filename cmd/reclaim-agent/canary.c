#include "agent/canary.h"

#include "base/text.h"
#include "command.h"

#include <fcntl.h>
#include <stdio.h>

/* The kubelet makes this file. Anywhere else, there should be none. */
#define USUAL_LOG "/dev/termination-log"

enum setting { LISTEN, PEER, TIMEOUT, TERMINATION_LOG, SETTING_COUNT };

const struct flag command_canary_flags[] = {
    [LISTEN] = {"listen", "HOST:PORT", "wait there for one peer",
                .variable = "RECLAIM_CANARY_LISTEN"},
    [PEER] = {"peer", "HOST:PORT", "call the canary that listens there",
              .variable = "RECLAIM_CANARY_PEER"},
    [TIMEOUT] = {"timeout", "DURATION", "for all of it; 1m", .variable = "RECLAIM_CANARY_TIMEOUT"},
    [TERMINATION_LOG] = {"termination-log", "PATH",
                         "gets the line too; /dev/termination-log if that exists",
                         .variable = "RECLAIM_CANARY_TERMINATION_LOG"},
    COMMAND_HELP_FLAG,
    {0},
};

static int run(const struct agent_canary *canary, const char *log)
{
    struct error outcome;
    int code = agent_canary_run(canary, &outcome);
    AUTO_FREE char *line = text_printable(outcome.text, sizeof(outcome.text));
    AUTO_CLOSE int fd =
        open(log ?: USUAL_LOG, O_WRONLY | O_TRUNC | O_NONBLOCK | (log ? O_CREAT : 0), 0644);

    if (fd >= 0)
        dprintf(fd, "%s\n", line);
    puts(line);
    return code;
}

int command_canary(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {0};
    struct agent_address address;
    struct error error;
    int code;

    if (!command_read_flags(command_canary_flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;

    struct agent_canary canary = {MINUTE_MS, values[LISTEN] ? &address : NULL,
                                  values[PEER] ? &address : NULL};
    if (optind != argc)
        return command_misuse("canary takes only flags");
    if (canary.listen && canary.peer)
        return command_misuse("a canary listens or calls a peer, not both");
    if (canary.listen && !agent_address_parse(values[LISTEN], &address, &error))
        return command_misuse("--listen or RECLAIM_CANARY_LISTEN: %s", error.text);
    if (canary.peer && !agent_address_parse(values[PEER], &address, &error))
        return command_misuse("--peer or RECLAIM_CANARY_PEER: %s", error.text);
    if (canary.peer && !address.host[0])
        return command_misuse("--peer or RECLAIM_CANARY_PEER: name the peer's host");
    if (!command_parse_period(values[TIMEOUT], &canary.timeout, &error))
        return command_misuse("--timeout or RECLAIM_CANARY_TIMEOUT: %s", error.text);
    return run(&canary, values[TERMINATION_LOG]);
}

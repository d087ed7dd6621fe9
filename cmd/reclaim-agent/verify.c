#include "agent/stall.h"
#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "command.h"

#include <unistd.h>

enum setting { CHECKPOINT_PATTERN, OUTPUT, STALL_TIMEOUT, SETTING_COUNT };

const struct flag command_verify_flags[] = {
    [CHECKPOINT_PATTERN] = {"checkpoint-pattern", "GLOB", "as for run"},
    [OUTPUT] = {"output", "FORMAT", "text (the default) or json", 'o'},
    [STALL_TIMEOUT] = {"stall-timeout", "DURATION",
                       "a volume that is silent for so long is invalid; 30s"},
    COMMAND_HELP_FLAG,
    {0},
};

static void print_text(json_t *fields)
{
    const char *key;
    json_t *value;

    json_object_foreach(fields, key, value)
        if (json_is_string(value))
            text_line(stdout, "%-8s %s", key, json_string_value(value));
        else
            printf("%-8s %lld\n", key, json_integer_value(value));
}

struct request {
    const char *path;
    bool as_json;
    struct agent_stall_watch watch;
};

/* Whichever thread comes first has the last word. It waits for no thread that is stuck. */
__attribute__((noreturn)) static void conclude(const struct request *request,
                                               const struct checkpoint *found)
{
    json_t *fields = checkpoint_to_json(found);

    flockfile(stdout);
    if (request->as_json) {
        json_dumpf(fields, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_text(fields);
    }
    fflush(stdout);
    _exit(found->verdict == CHECKPOINT_VALID ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void on_stall(void *context)
{
    const struct request *request = context;
    struct checkpoint verdict = checkpoint_unanswered(request->path, request->watch.patience);

    conclude(request, &verdict);
}

int command_verify(int argc, char **argv)
{
    struct request request = {.watch = {30 * SECOND_MS, on_stall, &request}};
    const char *values[SETTING_COUNT] = {0};
    struct error error;
    int code;

    if (!command_read_flags(command_verify_flags, FLAGS_ANYWHERE, argc, argv, values, &code))
        return code;

    const char *output = values[OUTPUT] ?: "text", *pattern = values[CHECKPOINT_PATTERN];
    if (!command_parse_period(values[STALL_TIMEOUT], &request.watch.patience, &error))
        return command_misuse("--stall-timeout: %s", error.text);
    if (!text_equal(output, "text") && !text_equal(output, "json"))
        return command_misuse("unknown output \"%s\"; use text or json", output);
    if (pattern && !glob_check(pattern, &error))
        return command_misuse("--checkpoint-pattern: %s", error.text);
    if (argc - optind != 1 || !argv[optind][0])
        return command_misuse("verify takes one folder");
    request.path = argv[optind];
    request.as_json = text_equal(output, "json");
    agent_stall_watch(&request.watch);

    struct checkpoint found = checkpoint_find(checkpoint_list(request.path, pattern), TIME_NEVER);
    conclude(&request, &found);
}

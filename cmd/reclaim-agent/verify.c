#include "agent/stall.h"
#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "command.h"

#include <unistd.h>

static void print_text(json_t *fields)
{
    const char *key;
    json_t *value;

    json_object_foreach(fields, key, value) {
        AUTO_FREE char *text = json_is_string(value)
                                   ? text_printable(json_string_value(value), SIZE_MAX)
                                   : mem_printf("%lld", json_integer_value(value));

        printf("%-8s %s\n", key, text);
    }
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
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'},
        {"stall-timeout", required_argument, NULL, 's'},
        {"checkpoint-pattern", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {.watch = {30 * SECOND_MS, on_stall, &request}};
    const char *output = "text", *pattern = NULL;
    struct error error;

    for (int flag; (flag = getopt_long(argc, argv, ":o:h", flags, NULL)) != -1;) {
        if (flag == 'h')
            return command_help();
        if (flag == 'o')
            output = optarg;
        else if (flag == 'p')
            pattern = optarg[0] ? optarg : NULL;
        else if (flag != 's')
            return command_bad_flag(flag, argv);
        else if (!command_parse_period(optarg, &request.watch.patience, &error))
            return command_misuse("--stall-timeout: %s", error.text);
    }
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

#include "agent/install.h"

#include "base/save_mode.h"
#include "base/text.h"
#include "command.h"

#include <stdio.h>
#include <stdlib.h>

int command_install(int argc, char **argv)
{
    static const struct flag flags[] = {{.name = "save", .value = "HOW"}, COMMAND_HELP_FLAG, {0}};
    const char *values[1] = {0};
    enum save_mode mode = SAVE_BY_JOB;
    struct error error;
    int code;

    if (!command_read_flags(flags, FLAGS_ANYWHERE, argc, argv, values, &code))
        return code;
    if (argc - optind != 1 || !argv[optind][0])
        return command_misuse("install takes one folder");
    if (values[0] && !save_mode_parse(values[0], &mode, &error))
        return command_misuse("--save: %s", error.text);
    if (!agent_install(argv[optind], &error)) {
        text_line(stderr, "reclaim-agent: cannot install: %s", error.text);
        return EXIT_FAILURE;
    }
    /* The job is better off without snapshots than without a start. */
    if (mode == SAVE_BY_SNAPSHOT && !agent_install_criu(argv[optind], &error))
        text_line(stderr, "reclaim-agent: no snapshot can be taken: %s", error.text);
    return EXIT_SUCCESS;
}

#include "agent/install.h"

#include "base/text.h"
#include "command.h"

#include <stdio.h>
#include <stdlib.h>

int command_install(int argc, char **argv)
{
    static const struct flag flags[] = {COMMAND_HELP_FLAG, {0}};
    struct error error;
    int code;

    if (!command_read_flags(flags, FLAGS_ANYWHERE, argc, argv, NULL, &code))
        return code;
    if (argc - optind != 1 || !argv[optind][0])
        return command_misuse("install takes one folder");
    if (agent_install(argv[optind], &error))
        return EXIT_SUCCESS;
    text_line(stderr, "reclaim-agent: cannot install: %s", error.text);
    return EXIT_FAILURE;
}

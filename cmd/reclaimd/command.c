#include "command.h"

#include "base/log.h"
#include "base/text.h"
#include "http/probes.h"

#include <stdio.h>
#include <stdlib.h>

int command_misuse(const struct command *command, const char *problem, const char *argument)
{
    AUTO_FREE char *printable = text_printable(argument, 200);

    fprintf(stderr, "reclaimd: \"%s\" %s\nSee %s --help.\n", printable, problem, command->name);
    return EXIT_MISUSE;
}

int command_read_flags(const struct command *command, int argc, char **argv, const char **values)
{
    for (struct flag_use use; flags_next(command->flags, FLAGS_FIRST, argc, argv, &use);) {
        if (use.fault == FLAG_UNKNOWN || use.fault == FLAG_HAS_VALUE)
            return command_misuse(command, use.flag ? "takes no value" : "is no flag", use.typed);
        if (use.fault || (use.value && !*use.value))
            return command_misuse(command, "needs a value", use.fault ? use.typed : use.flag->name);
        if (use.flag->letter == 'h') {
            printf("%s\nFlags:\n", command->help);
            flags_print(stdout, command->flags, "", command->help_column);
            printf("  --help, --version\n\nExample:\n  %s\n", command->example);
            return EXIT_SUCCESS;
        }
        if (text_equal(use.flag->name, "version"))
            return puts("reclaimd " RECLAIMD_VERSION) < 0;
        values[use.flag - command->flags] = use.value ?: "";
    }
    return optind < argc ? command_misuse(command, "is no flag", argv[optind]) : FLAGS_READ;
}

bool command_take_common(const struct command *command, const char *listen, const char *log_level,
                         char **host, unsigned short *port)
{
    if (listen && !(*host = http_split_address(listen, port))) {
        command_misuse(command, "is no address; give --listen HOST:PORT, such as 127.0.0.1:8080",
                       listen);
        return false;
    }
    if (log_level && !log_set_level(log_level)) {
        command_misuse(command, "is no log level; use debug, info, warn or error", log_level);
        return false;
    }
    return true;
}

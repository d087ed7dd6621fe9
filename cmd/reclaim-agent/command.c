#include "command.h"

#include "base/memory.h"

#include <stdlib.h>

int command_misuse(const char *format, ...)
{
    AUTO_FREE char *message = MEM_FORMAT(format);

    fprintf(stderr, "reclaim-agent: %s\nSee reclaim-agent --help.\n", message);
    return EXIT_MISUSE;
}

bool command_read_flags(const struct flag *flags, enum flag_order order, int argc, char **argv,
                        const char **values, int *code)
{
    for (struct flag_use use; flags_next(flags, order, argc, argv, &use);) {
        if (use.fault || use.flag->letter == 'h') {
            *code = use.fault == FLAG_LACKS_VALUE ? command_misuse("%s needs a value", use.typed)
                    : use.fault                   ? command_misuse("unknown flag %s", use.typed)
                                                  : COMMAND_WANTS_HELP;
            return false;
        }
        values[use.flag - flags] = use.value;
    }
    for (size_t i = 0; flags[i].letter != 'h'; i++) {
        const char *value = values[i] ?: flags[i].variable ? getenv(flags[i].variable) : NULL;

        /* A fieldRef to an annotation that is not there gives an empty variable. */
        values[i] = value && *value ? value : NULL;
    }
    return true;
}

bool command_parse_period(const char *text, duration_ms *period, struct error *error)
{
    return !text || (duration_parse(text, period, error) &&
                     (*period > 0 || error_set(error, "it must be more than 0")));
}

#include "base/text.h"
#include "command.h"

#include <stdio.h>

#define SUBCOMMANDS "run, sidecar, install, verify or canary"

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;

    if (text_equal(name, "run"))
        return command_run(argc - 1, argv + 1);
    if (text_equal(name, "sidecar"))
        return command_sidecar(argc - 1, argv + 1);
    if (text_equal(name, "install"))
        return command_install(argc - 1, argv + 1);
    if (text_equal(name, "verify"))
        return command_verify(argc - 1, argv + 1);
    if (text_equal(name, "canary"))
        return command_canary(argc - 1, argv + 1);
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help"))
        return command_help();
    if (text_equal(name, "--version")) {
        puts("reclaim-agent " RECLAIMD_VERSION);
        return 0;
    }
    if (!name)
        return command_misuse("name a subcommand: " SUBCOMMANDS);
    return command_misuse("unknown subcommand \"%s\"; use " SUBCOMMANDS, name);
}

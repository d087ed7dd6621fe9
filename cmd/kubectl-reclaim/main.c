#include "base/json.h"
#include "cli/command.h"

int main(int argc, char **argv)
{
    jsonx_reuse_memory();
    return cli_main(argc, argv);
}

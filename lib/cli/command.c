#include "cli/command.h"

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"

#include <unistd.h>

enum cli_status cli_misuse(const struct cli_command *command, const char *format, ...)
{
    AUTO_FREE char *message = MEM_FORMAT(format);

    text_line(stderr, "error: %s", message);
    text_line(stderr, "See 'kubectl reclaim %s%s--help'.", command ? command->name : "",
              command ? " " : "");
    return CLI_TROUBLE;
}

const char *cli_file_name(const char *path)
{
    return text_equal(path, "-") ? "standard input" : path;
}

char *cli_read_file(const char *path, size_t *size, struct error *error)
{
    if (!text_equal(path, "-"))
        return file_read(path, YAMLX_MAX_FILE_BYTES, size, error);

    char *text = file_read_fd(STDIN_FILENO, YAMLX_MAX_FILE_BYTES, size, error);
    if (!text)
        error_wrap(error, "%s", cli_file_name(path));
    return text;
}

int cli_next_flag(const struct cli_command *command, int argc, char **argv)
{
    struct flag_use use;

    if (!flags_next(command->flags ?: &(struct flag){0}, FLAGS_ANYWHERE, argc, argv, &use))
        return CLI_FLAGS_END;
    if (use.fault == FLAG_HAS_VALUE)
        cli_misuse(command, "--%s takes no value", use.flag->name);
    else if (use.fault)
        cli_misuse(command, use.flag ? "%s needs a value" : "unknown flag %s", use.typed);
    else if (optarg && optarg == argv[optind - 1] + 2 && *optarg == '=')
        optarg++;
    return use.fault ? CLI_FLAG_BAD : (int)(use.flag - command->flags);
}

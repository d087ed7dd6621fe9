#include "base/spelling.h"
#include "base/text.h"
#include "command.h"

#include <stdio.h>
#include <stdlib.h>

#define HELP_COLUMN 25
#define WANTS_HELP (-1)

static const struct command *const commands[] = {&watch_command, &report_command, &archive_command};

static void print_overview(FILE *out)
{
    fputs("Audits start promises on Slurm. It only reads from Slurm.\n\n"
          "Usage:\n  reclaim-slurm COMMAND [flags]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nEach takes --help. reclaim-slurm --version prints the version.\n", out);
}

static void print_help(const struct command *command)
{
    printf("%s.\n\nUsage:\n  reclaim-slurm %s [flags]\n\nFlags:\n", command->summary,
           command->name);
    flags_print(stdout, command->flags, "", HELP_COLUMN);
    printf("\nExample:\n  reclaim-slurm %s %s\n", command->name, command->example);
}

static int refuse(struct error *error, const char *argument, const char *problem)
{
    error_set(error, "\"%.200s\" %s", argument, problem);
    return EXIT_MISUSE;
}

/* 0, WANTS_HELP or EXIT_MISUSE. */
static int read_flags(const struct command *command, int argc, char **argv, const char **values,
                      struct error *error)
{
    struct flag_use use;

    for (int at = 1; flags_next(command->flags, FLAGS_FIRST, argc, argv, &use); at = optind) {
        if (use.fault == FLAG_UNKNOWN || use.fault == FLAG_HAS_VALUE)
            return refuse(error, argv[at], "is no flag");
        if (use.fault || (use.value && !*use.value))
            return refuse(error, argv[at], "needs a value");
        if (use.flag->letter == 'h')
            return WANTS_HELP;
        if (values[use.flag - command->flags])
            return refuse(error, argv[at], "is given twice");
        values[use.flag - command->flags] = use.value ?: "";
    }
    return optind < argc ? refuse(error, argv[optind], "is no flag") : 0;
}

static int run(const struct command *command, int argc, char **argv, struct error *error)
{
    const char *values[MOST_FLAGS] = {0};
    int status = read_flags(command, argc, argv, values, error);

    if (status == WANTS_HELP) {
        print_help(command);
        return EXIT_SUCCESS;
    }
    for (const struct flag *flag = command->flags; !status && flag->name; flag++)
        if (flag->is_required && !values[flag - command->flags]) {
            error_set(error, "give --%s %s: %s", flag->name, flag->value, flag->help);
            status = EXIT_MISUSE;
        }
    return status ?: command->run(values, error);
}

static int dispatch(int argc, char **argv, struct error *error)
{
    const char *names[COUNT_OF(commands)];

    if (text_equal(argv[1], "--version"))
        return puts("reclaim-slurm " RECLAIMD_VERSION) < 0;
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(argv[1], names[i] = commands[i]->name))
            return run(commands[i], argc - 1, argv + 1, error);

    const char *meant = spelling_nearest(argv[1], names, COUNT_OF(names));
    error_set(error, "\"%.200s\" is no command%s%s%s", argv[1], meant ? "; did you mean " : "",
              meant ?: "", meant ? "?" : "");
    return EXIT_MISUSE;
}

int main(int argc, char **argv)
{
    struct error error = {""};

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MISUSE;
    }

    int status = dispatch(argc, argv, &error);
    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = !error_errno(&error, "cannot write the output");

    AUTO_FREE char *message = text_printable(error.text, sizeof(error.text));
    if (status)
        fprintf(stderr, "reclaim-slurm: %s\n%s", message,
                status == EXIT_MISUSE ? "See --help.\n" : "");
    return status;
}

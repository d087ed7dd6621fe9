/* What a subcommand is, and what they all share. Each has a file, and a row in cli.c. */
#pragma once

#include "base/flags.h"
#include "base/text.h"

enum cli_status {
    CLI_OK = 0,
    CLI_REFUSED = 1, /* the command ran, and its answer is no */
    CLI_TROUBLE = 2, /* misuse, or input or output that failed */
};

struct cli_options;
struct cli_session;

struct cli_command {
    const char *name;
    const char *summary;
    const char *help, *examples; /* before and after its flags */
    const char *operand;         /* to complete: a path, or choices such as a|b; optional */
    const struct flag *flags;    /* its own, if any */

    /* One that needs no cluster reads its own arguments, of which argv[0] is its name. */
    enum cli_status (*run)(int argc, char **argv);

    /* Any other is given a session. With CLI_TROUBLE, the session's error says why. */
    enum cli_status (*act)(struct cli_session *session);
    unsigned takes;           /* of enum cli_takes */
    size_t own_size;          /* of the struct that its flags fill; see options.h */
    const void *own_defaults; /* what that starts as; optional */
    /* Optional: why the arguments do not go together, or NULL. It is asked before connecting. */
    const char *(*find_misuse)(const struct cli_options *options);
};

extern const struct cli_command cli_validate, cli_inject, cli_doctor, cli_status, cli_explain,
    cli_capacity, cli_pause, cli_resume, cli_spare, cli_recall, cli_drain, cli_release, cli_detach,
    cli_pilot, cli_report, cli_terms, cli_export_command, cli_verify_receipts, cli_keygen,
    cli_completion;

/* Says what is wrong and where the help is, and returns CLI_TROUBLE. `command` may be NULL. */
enum cli_status cli_misuse(const struct cli_command *command, const char *format, ...) PRINTF(2, 3);

/* "standard input" for the FILE `-`, and else the path. */
const char *cli_file_name(const char *path);

/* The YAML or JSON in a FILE, with a NUL after it, for the caller to free. The error names it. */
char *cli_read_file(const char *path, size_t *size, struct error *error);

#define CLI_FLAGS_END (-1)
#define CLI_FLAG_BAD (-2)

/* Reads a flag as kubectl users expect it: `-o json`, `-ojson`, `-o=json`, `--output=json`, before
 * or after the operands. Returns its place among the command's, with its value in `optarg`;
 * CLI_FLAG_BAD after reporting the misuse; or CLI_FLAGS_END, with the operands from `optind` on. */
int cli_next_flag(const struct cli_command *command, int argc, char **argv);

/* cli.c: finds the subcommand and runs it. */

/* Returns the exit status. */
int cli_main(int argc, char **argv);

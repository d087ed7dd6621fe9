/* The arguments of the commands that are given a session.
 *
 * A command declares flags of its own as a table over a struct of its own:
 *
 *     struct args { const char *month; bool draft; };
 *     static const struct flag flags[] = {
 *         {"month", "DATE", "which to bill", 'm', CLI_SET(cli_set_text, args, month)},
 *         {"draft", NULL, "send nothing", CLI_SET(cli_set_true, args, draft)},
 *         {0},
 *     };
 *     ... = {.act = act, .flags = flags, .own_size = sizeof(struct args)};
 *
 * The struct starts as `own_defaults` or zeroes, and `act` finds it in `session->options.own`. A
 * flag with the name of a shared one, such as "output", replaces it. */
#pragma once

#include "base/arena.h"
#include "base/time.h"
#include "cli/command.h"
#include "cli/output.h"

/* What a command takes beyond the flags that all share. */
enum cli_takes {
    CLI_TAKES_JOB = 1 << 0,       /* as its operand; otherwise that is an optional COHORT */
    CLI_TAKES_WORK = 1 << 1,      /* -n and -A select work; otherwise it acts on whole cohorts */
    CLI_TAKES_OPERANDS = 1 << 2,  /* any number, in `operands`, in place of a JOB or COHORT */
    CLI_TAKES_NO_COHORT = 1 << 3, /* it has no --cohort */
    CLI_TAKES_NO_CLIENT = 1 << 4, /* it calls cli_connect() itself, if it needs a cluster */
};

typedef LIST(const char *) cli_words;

#define CLI_SET(setter, holder, member) .set = (setter), .field = offsetof(struct holder, member)

flag_setter cli_set_true;     /* a bool */
flag_setter cli_set_text;     /* a const char *; the last one counts */
flag_setter cli_set_duration; /* a duration_ms */
flag_setter cli_set_reason;   /* a const char *, short enough for an annotation */
flag_setter cli_add_word;     /* a cli_words, for a flag that may be repeated */

/* Strings are argv's, never empty, and NULL if they were not given. */
struct cli_options {
    const char *kubeconfig, *context, *ns, *reclaimd_ns;
    const char *cohort, *job;
    cli_words operands;
    void *own;
    enum cli_format format;
    bool all_namespaces;
};

/* False after reporting the misuse. */
bool cli_read_options(const struct cli_command *command, int argc, char **argv, struct arena *arena,
                      struct cli_options *options);

/* How many arguments are taken up by the shared flag that `argument` begins; 0 if it is none. */
int cli_shared_flag_words(const char *argument);

/* Its own flags and then those that it shares with others, as a table in `arena`. */
const struct flag *cli_all_flags(const struct cli_command *command, struct arena *arena);

void cli_print_help(FILE *stream, const struct cli_command *command);

#include "cli/options.h"

#include "base/compare.h"
#include "base/text.h"

#include <string.h>

#define MAX_REASON_BYTES 512
#define LAST_HELP_COLUMN 30
#define COMMON_HELP_COLUMN 34

static flag_setter set_namespace, set_cohort, set_format;

#define SET(setter, member) CLI_SET(setter, cli_options, member)

static const struct flag common[] = {
    {"cohort", "NAME", "another way to give COHORT, a root cohort", SET(set_cohort, cohort)},
    {"namespace", "NAME", "where the work is; the context's by default", 'n',
     SET(set_namespace, ns)},
    {"all-namespaces", NULL, "look for work in every namespace", 'A',
     SET(cli_set_true, all_namespaces)},
    {"output", "json|yaml", "print the result for a program to read", 'o', SET(set_format, format)},
    {"context", "NAME", "the kubeconfig context to use", SET(cli_set_text, context)},
    {"kubeconfig", "FILE", "the kubeconfig to use", SET(cli_set_text, kubeconfig)},
    {"reclaimd-namespace", "NAME", "where reclaimd runs, if it is not found by itself",
     SET(set_namespace, reclaimd_ns)},
};

bool cli_set_true(struct flag_given given, struct error *error UNUSED)
{
    return *(bool *)given.field = true;
}

bool cli_set_text(struct flag_given given, struct error *error UNUSED)
{
    *(const char **)given.field = given.value;
    return true;
}

bool cli_set_duration(struct flag_given given, struct error *error)
{
    return duration_parse(given.value, given.field, error);
}

bool cli_add_word(struct flag_given given, struct error *error UNUSED)
{
    ARENA_ADD(given.arena, (cli_words *)given.field, given.value);
    return true;
}

bool cli_set_reason(struct flag_given given, struct error *error)
{
    if (strlen(given.value) > MAX_REASON_BYTES)
        return error_set(error, "it is over %d bytes; shorten it", MAX_REASON_BYTES);
    return cli_set_text(given, error);
}

static bool set_namespace(struct flag_given given, struct error *error)
{
    if (given.value[strspn(given.value, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return error_set(error, "\"%s\" is no namespace's name, which has only a-z, 0-9 and -",
                         given.value);
    return cli_set_text(given, error);
}

static bool set_format(struct flag_given given, struct error *error)
{
    static const char *const names[] = {[CLI_JSON] = "json", [CLI_YAML] = "yaml"};
    int index = text_index(given.value, names, COUNT_OF(names));

    if (index < 0)
        return error_set(error, "unknown format \"%s\"; use -o json, -o yaml, or no -o",
                         given.value);
    *(enum cli_format *)given.field = (enum cli_format)index;
    return true;
}

static bool set_once(const char **field, const char *what, const char *value, struct error *error)
{
    if (!*value)
        return error_set(error, "the %s is empty", what);
    if (*field && !text_equal(*field, value))
        return error_set(error, "give one %s, not both %s and %s", what, *field, value);
    *field = value;
    return true;
}

static bool set_cohort(struct flag_given given, struct error *error)
{
    return set_once(given.field, "COHORT", given.value, error);
}

static bool has_own_flag(const struct cli_command *command, const char *name)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (text_equal(flag->name, name))
            return true;
    return false;
}

static size_t count_own_flags(const struct cli_command *command)
{
    size_t count = 0;

    while (command->flags && command->flags[count].name)
        count++;
    return count;
}

const struct flag *cli_all_flags(const struct cli_command *command, struct arena *arena)
{
    LIST(struct flag) all = {0};
    unsigned takes = command->takes;

    for (size_t i = 0; i < count_own_flags(command); i++)
        ARENA_ADD(arena, &all, command->flags[i]);
    for (size_t i = 0; command->act && i < COUNT_OF(common); i++) {
        struct flag flag = common[i];
        bool is_cohort = flag.set == set_cohort,
             selects_work = flag.letter == 'n' || flag.letter == 'A';

        if (is_cohort && takes & CLI_TAKES_OPERANDS)
            flag.help = "only this root cohort";
        if (is_cohort ? takes & CLI_TAKES_JOB : selects_work && !(takes & CLI_TAKES_WORK))
            flag.help = NULL;
        if (!has_own_flag(command, flag.name) && !(is_cohort && takes & CLI_TAKES_NO_COHORT))
            ARENA_ADD(arena, &all, flag);
    }
    ARENA_ADD(arena, &all, {0});
    return all.items;
}

static bool set_flag(const struct flag *flag, void *holder, struct arena *arena,
                     struct error *error)
{
    /* An unset shell variable must not widen a command to every cohort, or move it to another
     * cluster. */
    if (flag->value && !*optarg)
        return error_set(error, "--%s needs a value", flag->name);
    return flag->set((struct flag_given){optarg, (char *)holder + flag->field, arena}, error) ||
           error_wrap(error, "--%s", flag->name);
}

static bool add_operand(const struct cli_command *command, const char *operand, struct arena *arena,
                        struct cli_options *options, struct error *error)
{
    if (command->takes & CLI_TAKES_JOB)
        return set_once(&options->job, "JOB", operand, error);
    if (!(command->takes & (CLI_TAKES_OPERANDS | CLI_TAKES_NO_COHORT)))
        return set_once(&options->cohort, "COHORT", operand, error);
    if (!(command->takes & CLI_TAKES_OPERANDS))
        return error_set(error, "unexpected argument \"%s\"", operand);
    if (!*operand)
        return error_set(error, "an argument is empty");
    ARENA_ADD(arena, &options->operands, operand);
    return true;
}

static bool go_together(const struct cli_command *command, const struct cli_options *options,
                        struct error *error)
{
    bool takes_job = command->takes & CLI_TAKES_JOB;

    if (takes_job && !options->job)
        return error_set(error, "give the JOB, as NAME or KIND/NAME");
    if (takes_job && options->cohort)
        return error_set(error, "a JOB is found by its namespace; use -n, not --cohort");

    const char *misuse = command->find_misuse ? command->find_misuse(options) : NULL;
    return !misuse || error_set(error, "%s", misuse);
}

bool cli_read_options(const struct cli_command *command, int argc, char **argv, struct arena *arena,
                      struct cli_options *options)
{
    *options = (struct cli_options){.own = arena_alloc(arena, 1, command->own_size ?: 1)};
    if (command->own_defaults)
        memcpy(options->own, command->own_defaults, command->own_size);

    struct cli_command whole = {.name = command->name, .flags = cli_all_flags(command, arena)};
    struct error error;
    bool good = true;

    for (int at; good && (at = cli_next_flag(&whole, argc, argv)) != CLI_FLAGS_END;) {
        if (at == CLI_FLAG_BAD)
            return false;
        good =
            set_flag(&whole.flags[at],
                     (size_t)at < count_own_flags(command) ? options->own : options, arena, &error);
    }
    for (int i = optind; good && i < argc; i++)
        good = add_operand(command, argv[i], arena, options, &error);
    if (good && go_together(command, options, &error))
        return true;
    cli_misuse(command, "%s", error.text);
    return false;
}

int cli_shared_flag_words(const char *argument)
{
    for (size_t i = 0; i < COUNT_OF(common) && argument[0] == '-'; i++) {
        const struct flag *flag = &common[i];
        bool is_long = argument[1] == '-' && text_starts_with(argument + 2, flag->name);

        if (!is_long && !(flag->letter && argument[1] == flag->letter))
            continue;
        const char *rest = argument + 2 + (is_long ? strlen(flag->name) : 0);
        if (!*rest)
            return flag->value ? 2 : 1;
        if (!is_long || *rest == '=')
            return 1;
    }
    return 0;
}

/* A list of choices may be far longer than the rest, and then stands out by itself. */
static int help_column(const struct flag *flags)
{
    size_t column = 0;

    for (const struct flag *flag = flags; flag->name; flag++) {
        size_t width =
            strlen("  -o, --") + strlen(flag->name) + (flag->value ? 1 + strlen(flag->value) : 0);

        column = GREATER(column, width < LAST_HELP_COLUMN ? width + 3 : 0);
    }
    return (int)LESSER(column, LAST_HELP_COLUMN);
}

void cli_print_help(FILE *stream, const struct cli_command *command)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    fprintf(stream, "%s\n\n%s", command->summary, command->help);
    if (command->flags) {
        fputs("Flags:\n", stream);
        flags_print(stream, command->flags, "    ", help_column(command->flags));
        fputc('\n', stream);
    }
    fputs(command->examples, stream);
    if (command->act) {
        fputs("\nCommon flags:\n", stream);
        flags_print(stream, cli_all_flags(command, &arena) + count_own_flags(command), "    ",
                    COMMON_HELP_COLUMN);
    }
}

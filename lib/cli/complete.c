#include "cli/complete.h"

#include "base/text.h"
#include "cli/options.h"

#include <string.h>

static bool is_path(const char *value)
{
    return strstr(value, "FILE") || strstr(value, "DIR") || strstr(value, "PATH") ||
           strstr(value, "LOCATION");
}

/* What the flag takes that is spelled in the first `length` bytes of `word`, or NULL. */
static const char *value_of(const struct flag *flags, const char *word, size_t length)
{
    AUTO_FREE char *name = mem_strndup(word, length);

    for (const struct flag *flag = flags; flag->name && *name == '-'; flag++)
        if (flag->help && (name[1] == '-' ? text_equal(name + 2, flag->name)
                                          : length == 2 && name[1] == flag->letter))
            return flag->value;
    return NULL;
}

static void offer(const char *typed, const char *candidate, const char *meaning)
{
    if (text_starts_with(candidate, typed))
        printf("%s%s%.*s\n", candidate, *meaning ? "\t" : "", (int)strcspn(meaning, "\n"), meaning);
}

/* Each offer_ function returns whether file names fit. */
static bool offer_values(const char *typed, const char *value)
{
    AUTO_FREE char *choices = mem_strdup(value ?: "");

    if (is_path(choices))
        return true;
    for (char *word, *rest = choices; (word = strtok_r(rest, "|", &rest));)
        if (*word >= 'a' && *word <= 'z')
            offer(typed, word, "");
    return false;
}

/* `words` begin with the command's name. */
static bool offer_arguments(const struct cli_command *command, char *const *words, size_t count)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const struct flag *flags = cli_all_flags(command, &arena);
    const char *typed = words[count - 1], *equals = strchr(typed, '=');
    const char *awaited = value_of(flags, words[count - 2], strlen(words[count - 2]));

    if (awaited || *typed != '-')
        return offer_values(typed, awaited ?: command->operand);
    if (equals)
        return offer_values(equals + 1, value_of(flags, typed, (size_t)(equals - typed)));
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->help && flag->letter)
            offer(typed, (char[]){'-', flag->letter, 0}, flag->help);
        if (flag->help)
            offer(typed, arena_printf(&arena, "--%s", flag->name), flag->help);
    }
    offer(typed, "-h", "show the help");
    offer(typed, "--help", "show the help");
    return false;
}

static bool offer_next(const struct cli_command *const *commands, size_t command_count,
                       char *const *words, size_t count)
{
    size_t at = 0, last = count - 1;

    while (at < last && cli_shared_flag_words(words[at]))
        at += (size_t)cli_shared_flag_words(words[at]);
    if (at > last)
        return text_equal(words[last - 1], "--kubeconfig");

    bool wants_name = at == last || (at + 1 == last && text_equal(words[at], "help"));
    if (at == last && *words[last] == '-') {
        offer(words[last], "--help", "show the help");
        offer(words[last], "--version", "show the version");
    }
    for (size_t i = 0; i < command_count; i++)
        if (wants_name)
            offer(words[last], commands[i]->name, commands[i]->summary);
        else if (text_equal(words[at], commands[i]->name))
            return offer_arguments(commands[i], words + at, count - at);
    return false;
}

enum cli_status cli_complete(const struct cli_command *const *commands, size_t command_count,
                             char *const *words, size_t word_count)
{
    bool files = word_count ? offer_next(commands, command_count, words, word_count)
                            : offer_next(commands, command_count, (char *const[]){""}, 1);

    puts(files ? ":0" : ":4");
    return CLI_OK;
}

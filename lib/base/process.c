#include "base/process.h"

#include "base/json.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static long signal_number(const char *text)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    char *end;
    long number = strtol(text, &end, 10);

    if (!*end)
        return number;
    for (int each = 1; each < NSIG; each++)
        if (sigabbrev_np(each) && strcasecmp(name, sigabbrev_np(each)) == 0)
            return each;
    return 0;
}

bool process_parse_signal(const char *text, int *signal, struct error *error)
{
    long number = signal_number(text);

    if (number < 1 || number >= NSIG)
        return error_set(error, "\"%s\" is not a signal; use a name such as SIGUSR1", text);
    if (number == SIGKILL || number == SIGSTOP)
        return error_set(error, "no job can handle %s; use one such as SIGUSR1", text);
    *signal = (int)number;
    return true;
}

bool process_parse_target(const char *text, enum process_target *target, struct error *error)
{
    if (strcasecmp(text, "child") == 0)
        *target = PROCESS_TARGET_CHILD;
    else if (strcasecmp(text, "leaves") == 0)
        *target = PROCESS_TARGET_LEAVES;
    else
        return error_set(error, "\"%s\" is not a target; use child or leaves", text);
    return true;
}

static json_t *listed_words(const char *command)
{
    json_auto_t *list = json_loads(command, 0, NULL);

    JSON_EACH(word, list)
        if (!json_is_string(word))
            return NULL;
    return json_array_size(list) ? TAKE(list) : NULL;
}

json_t *process_command_words(const char *command)
{
    return listed_words(command)
               ?: mem_check(json_pack("[s,s,o]", "/bin/sh", "-c", json_string_nocheck(command)));
}

/* The shell's tests begin with a bracket too, as in `[ -f done ] && cat step`. There it is a word
 * by itself, and no comma follows the next. */
static bool resembles_list(const char *command)
{
    size_t first = strcspn(command, BLANKS);
    const char *second = command + first + strspn(command + first, BLANKS);
    size_t length = strcspn(second, BLANKS);

    return *command == '[' &&
           (strspn(command, "[") != first || !length || strchr(",]", second[length - 1]));
}

/* The quote that is never closed, or 0. Substitutions, comments and here-documents have rules of
 * their own, so nothing is said of a command that has one. */
static char open_quote(const char *command)
{
    char quote = 0;

    for (const char *at = command; *at; at++) {
        if (quote != '\'' && (strchr("`#<", *at) || (*at == '$' && at[1] && strchr("({'", at[1]))))
            return 0;
        if (quote != '\'' && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *at))
            quote = *at;
    }
    return quote;
}

bool process_check_command(const char *command, struct error *error)
{
    json_auto_t *words = listed_words(command);
    const char *program = words ? json_string_value(json_array_get(words, 0)) : command;

    program += strspn(program, BLANKS);
    if (!*program)
        return error_set(error, "it names no program");
    if (!words && resembles_list(program))
        return error_set(error, "it is no JSON list of words; write one like "
                                "[\"python3\", \"latest.py\"], or a line for the shell");
    return words || !open_quote(command) ||
           error_set(error, "its quote %c is never closed", open_quote(command));
}

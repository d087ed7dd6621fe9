#include "base/flags.h"

#include "base/list.h"

#include <limits.h>
#include <string.h>

#define VARIABLE_WIDTH 22

static int code_of(const struct flag *flags, const struct flag *flag)
{
    return flag->letter ?: UCHAR_MAX + 1 + (int)(flag - flags);
}

bool flags_next(const struct flag *flags, enum flag_order order, int argc, char **argv,
                struct flag_use *use)
{
    static char unknown[] = "-?";
    char letters[UCHAR_MAX], *end = stpcpy(letters, order == FLAGS_FIRST ? "+:" : ":");
    AUTO_LIST LIST(struct option) options = {0};

    for (const struct flag *flag = flags; flag->name; flag++) {
        LIST_ADD(&options, {flag->name, flag->value != NULL, NULL, code_of(flags, flag)});
        if (flag->letter)
            end += sprintf(end, "%c%s", flag->letter, flag->value ? ":" : "");
    }
    LIST_ADD(&options, {0});

    int code = getopt_long(argc, argv, letters, options.items, NULL);
    bool failed = code == '?' || code == ':';
    *use = (struct flag_use){.value = optarg, .typed = argv[optind - 1]};
    for (const struct flag *flag = flags; flag->name; flag++)
        if (code_of(flags, flag) == (failed ? optopt : code))
            use->flag = flag;
    if (failed)
        use->fault = code == ':' ? FLAG_LACKS_VALUE : use->flag ? FLAG_HAS_VALUE : FLAG_UNKNOWN;
    if (use->fault == FLAG_UNKNOWN && optopt) {
        unknown[1] = (char)optopt;
        use->typed = unknown;
    }
    return code != -1;
}

void flags_print(FILE *out, const struct flag *flags, const char *indent, int column)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;

        int used = fprintf(out, "  %s--%s %s",
                           flag->letter ? (char[]){'-', flag->letter, ',', ' ', 0} : indent,
                           flag->name, flag->value ?: "");
        fprintf(out, "%*s", used < column ? column - used : 3, "");
        if (flag->variable && strlen(flag->variable) > VARIABLE_WIDTH)
            fprintf(out, "%s\n%*s", flag->variable, column, "");
        else if (flag->variable)
            fprintf(out, "%-*s  ", VARIABLE_WIDTH, flag->variable);
        for (const char *at = flag->help; *at; at++)
            fprintf(out, "%c%*s", *at, *at == '\n' ? column : 0, "");
        fputs(flag->is_required ? " (required)\n" : "\n", out);
    }
}

/* A command's flags as one table, from which they are read, shown in its help and completed.
 *
 *     static const struct flag flags[] = {
 *         {"output", "FORM", "text or json", 'o'},
 *         {"once", NULL, "make one pass,\nand exit"},
 *         {0},
 *     };
 *
 * A misuse is handed back, for each program to word in its own way. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <getopt.h>
#include <stdio.h>

struct flag_given {
    const char *value;   /* argv's, and never empty; NULL if the flag takes none */
    void *field;         /* where it goes */
    struct arena *arena; /* lasts as long as the command */
};

/* The error need not name the flag. */
typedef bool flag_setter(struct flag_given given, struct error *error);

struct flag {
    const char *name;  /* NULL ends a table */
    const char *value; /* what it takes, such as FILE or json|yaml; NULL for nothing */
    const char *help;  /* NULL hides it */
    char letter;       /* or 0 */
    bool is_required;
    const char *variable; /* of the environment, which the flag overrides; or NULL */
    flag_setter *set;     /* with `field`, an offset: for a program that fills a struct */
    size_t field;
};

enum flag_fault { FLAG_FINE, FLAG_UNKNOWN, FLAG_LACKS_VALUE, FLAG_HAS_VALUE };

struct flag_use {
    enum flag_fault fault;
    const struct flag *flag; /* NULL if it is unknown */
    const char *value;       /* argv's; NULL if it takes none */
    const char *typed;       /* after a fault, the argument to blame */
};

enum flag_order { FLAGS_ANYWHERE, FLAGS_FIRST /* the first operand ends them */ };

/* One step of getopt_long(). False after the last, with the operands from `optind` on. */
bool flags_next(const struct flag *flags, enum flag_order order, int argc, char **argv,
                struct flag_use *use);

/* Lists them with their help from `column` on. `indent` goes before one that has no letter. */
void flags_print(FILE *out, const struct flag *flags, const char *indent, int column);

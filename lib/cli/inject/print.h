/* Spells drafts as YAML or JSON. What was plain stays so, since 0644 and "0644" differ. */
#pragma once

#include "cli/inject/draft.h"

#include <stdio.h>

struct cli_printer {
    FILE *out;
    const char *newline;
    bool json;
};

/* On one line, with its key if `keyed` and it has one. */
void cli_print_flow(const struct cli_printer *printer, const struct cli_draft *draft, bool keyed);

/* As "key: value" or "- value", from where the output stands, which is at `column`, to the start of
 * a new line. */
void cli_print_block(const struct cli_printer *printer, const struct cli_draft *draft, int column);

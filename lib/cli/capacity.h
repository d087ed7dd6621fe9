/* The parts of `capacity`: its flags, and its answer. */
#pragma once

#include "capacity/supply.h"
#include "cli/session.h"

extern const struct flag cli_capacity_flags[]; /* over a struct supply_query */

/* One cohort's part of the answer; a new reference. */
json_t *cli_capacity_describe(const char *cohort, const struct supply_report *report);

cli_text_printer cli_capacity_print;

/* Says each finding once, with all the objects that it concerns. */
#pragma once

#include "cli/doctor/doctor.h"

/* Each returns how many problems there are; of a script, how many it leaves. */
size_t cli_print_findings(const struct cli_doctor *doctor); /* in the session's format */
size_t cli_print_script(const struct cli_doctor *doctor);

/* What Kueue's own preemption gave a cohort's queues, and the policy that keeps it. Settings that
 * doctor's patches have changed count as they were before. */
#pragma once

#include "cli/doctor/doctor.h"

/* Finds what the policy of the doctor's scope would take away, and what no policy can keep. */
void cli_check_kept(struct cli_doctor *doctor);

/* Prints a ConfigMap for each cohort. False with the session's error. */
bool cli_print_keeping_policies(struct cli_doctor *doctor);

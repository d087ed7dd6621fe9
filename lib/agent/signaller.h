/* Sends the notice's signal to the job, once to each target.
 *
 * A signal kills a process that has no handler yet, so each target gets it only when it has one.
 * That also spares a bystander such as `tee`. If none has one by the time the job is past its
 * start-up, the child gets it anyway: a job that uses sigwait() never shows a handler. Leaves, and
 * the commands of a shell, may be anyone's helpers, so they get it only if they seem to await it.
 */
#pragma once

#include "agent/exit_state.h"
#include "agent/job.h"
#include "agent/settings.h"

struct event_base;
struct agent_signaller;

/* `settings` must name a signal. `exit_state` hears of the first. Free the signaller as soon as
 * the job is reaped. */
struct agent_signaller *agent_signaller_start(struct event_base *loop,
                                              const struct agent_settings *settings,
                                              const struct agent_job *job,
                                              struct agent_exit_state *exit_state);
void agent_signaller_free(struct agent_signaller *signaller);

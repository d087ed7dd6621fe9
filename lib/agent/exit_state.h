/* Whether a job's exit may have been its answer to a notice, and so does not complete it. Times are
 * time_monotonic()'s. */
#pragma once

#include "agent/word_pipe.h"
#include "base/time.h"

/* All zeroes for a job that has just started. */
struct agent_exit_state {
    bool told;
    bool in_force;      /* the notice has not been withdrawn */
    bool signalled;     /* since it was told, by the notice or to stop */
    bool saved;         /* since it was told, or it may have */
    duration_ms length; /* of the withdrawn notice */
    duration_ms until;  /* when that can no longer be obeyed */
    enum agent_word_kind last_word;
};

/* The job can now see the notice. Telling it again changes nothing. */
void agent_exit_state_tell(struct agent_exit_state *exit_state, duration_ms now);

void agent_exit_state_signal(struct agent_exit_state *exit_state);

void agent_exit_state_withdraw(struct agent_exit_state *exit_state, duration_ms arrived,
                               duration_ms length);

/* A job's first save may be its answer however late it comes, so it gets time to exit on that. */
void agent_exit_state_save(struct agent_exit_state *exit_state, duration_ms now);

/* Whether the job has said that an exit with 0 would be its end. */
bool agent_exit_is_declared_final(const struct agent_exit_state *exit_state);

bool agent_exit_may_be_answer(const struct agent_exit_state *exit_state, int exit_code,
                              duration_ms exited);

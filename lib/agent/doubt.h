/* Whether a job's exit may have been its answer to a notice, and so does not complete it. Times are
 * time_monotonic()'s. */
#pragma once

#include "agent/words.h"
#include "base/time.h"

/* All zeroes for a job that has just started. */
struct agent_doubt {
    bool told;
    bool in_force;      /* the notice has not been withdrawn */
    bool signalled;     /* since it was told, by the notice or to stop */
    bool saved;         /* since it was told, or it may have */
    duration_ms length; /* of the withdrawn notice */
    duration_ms until;  /* when that can no longer be obeyed */
    enum agent_word_kind last_word;
};

/* The job can now see the notice. Telling it again changes nothing. */
void agent_doubt_tell(struct agent_doubt *doubt, duration_ms now);

void agent_doubt_signal(struct agent_doubt *doubt);

void agent_doubt_withdraw(struct agent_doubt *doubt, duration_ms arrived, duration_ms length);

/* A job's first save may be its answer however late it comes, so it gets time to exit on that. */
void agent_doubt_save(struct agent_doubt *doubt, duration_ms now);

/* Whether the job has said that an exit with 0 would be its end. */
bool agent_doubt_is_waived(const struct agent_doubt *doubt);

bool agent_doubt_holds(const struct agent_doubt *doubt, int exit_code, duration_ms exited);

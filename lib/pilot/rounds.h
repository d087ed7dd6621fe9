/* Plays a scenario. */
#pragma once

#include "pilot/run.h"

struct pilot_outcome {
    int64_t rounds;           /* that were played to their end */
    LIST(const char *) notes; /* in the record's arena */
};

/* Plays each round of an open run, and sweeps between them but not after the last. False if it
 * had to end early. */
bool pilot_play(struct pilot_run *run, struct pilot_outcome *outcome);

/* Two pipes for the job's output and errors, which the agent copies to its own. A snapshot can be
 * attached to new pipes, and not to whatever a runtime or a terminal gave the agent. */
#pragma once

#include "base/error.h"

struct event_base;

struct agent_relay {
    int write_ends[2];
    struct event *readers[2];
};

/* The relay must not move. Clear it even if this fails. */
bool agent_relay_start(struct agent_relay *relay, struct event_base *loop, struct error *error);

/* Copies what is left. */
void agent_relay_clear(struct agent_relay *relay);

/* In a worker, which has closed them: the write end anew, or -1. */
int agent_relay_reopen(const struct agent_relay *relay, int which);

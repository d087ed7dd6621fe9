#include "agent/exit_state.h"

#include "base/compare.h"

void agent_exit_state_tell(struct agent_exit_state *exit_state, duration_ms now)
{
    if (exit_state->in_force)
        return;
    if (now >= exit_state->until)
        exit_state->signalled = exit_state->saved = false;
    exit_state->told = exit_state->in_force = true;
    exit_state->last_word = AGENT_WORD_NONE; /* it may have been an earlier command's */
}

void agent_exit_state_signal(struct agent_exit_state *exit_state)
{
    exit_state->signalled = true;
    exit_state->last_word = AGENT_WORD_NONE;
}

void agent_exit_state_withdraw(struct agent_exit_state *exit_state, duration_ms arrived,
                               duration_ms length)
{
    if (!exit_state->in_force)
        return;
    exit_state->in_force = false;
    exit_state->length = length;
    exit_state->until = GREATER(exit_state->until, arrived + length);
}

void agent_exit_state_save(struct agent_exit_state *exit_state, duration_ms now)
{
    if (!exit_state->told || exit_state->saved)
        return;
    exit_state->saved = true;
    exit_state->until = GREATER(exit_state->until, now + exit_state->length);
}

bool agent_exit_is_declared_final(const struct agent_exit_state *exit_state)
{
    return exit_state->last_word == AGENT_WORD_DONE ||
           (exit_state->last_word == AGENT_WORD_UNTOLD && !exit_state->signalled);
}

bool agent_exit_may_be_answer(const struct agent_exit_state *exit_state, int exit_code,
                              duration_ms exited)
{
    if (!exit_state->told || (exit_code == 0 && agent_exit_is_declared_final(exit_state)))
        return false;
    return exit_state->in_force ||
           (exited < exit_state->until && (exit_state->signalled || exit_state->saved));
}

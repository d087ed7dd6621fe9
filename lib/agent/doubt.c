#include "agent/doubt.h"

#include "base/compare.h"

void agent_doubt_tell(struct agent_doubt *doubt, duration_ms now)
{
    if (doubt->in_force)
        return;
    if (now >= doubt->until)
        doubt->signalled = doubt->saved = false;
    doubt->told = doubt->in_force = true;
    doubt->last_word = AGENT_WORD_NONE; /* it may have been an earlier command's */
}

void agent_doubt_signal(struct agent_doubt *doubt)
{
    doubt->signalled = true;
    doubt->last_word = AGENT_WORD_NONE;
}

void agent_doubt_withdraw(struct agent_doubt *doubt, duration_ms arrived, duration_ms length)
{
    if (!doubt->in_force)
        return;
    doubt->in_force = false;
    doubt->length = length;
    doubt->until = GREATER(doubt->until, arrived + length);
}

void agent_doubt_save(struct agent_doubt *doubt, duration_ms now)
{
    if (!doubt->told || doubt->saved)
        return;
    doubt->saved = true;
    doubt->until = GREATER(doubt->until, now + doubt->length);
}

bool agent_doubt_is_waived(const struct agent_doubt *doubt)
{
    return doubt->last_word == AGENT_WORD_DONE ||
           (doubt->last_word == AGENT_WORD_UNTOLD && !doubt->signalled);
}

bool agent_doubt_holds(const struct agent_doubt *doubt, int exit_code, duration_ms exited)
{
    if (!doubt->told || (exit_code == 0 && agent_doubt_is_waived(doubt)))
        return false;
    return doubt->in_force || (exited < doubt->until && (doubt->signalled || doubt->saved));
}

/* A recall with no cluster, for `reclaim-agent try`. This process plays reclaimd and the kubelet to
 * a real agent, which it starts twice. */
#pragma once

#include "agent/settings.h"

struct agent_rehearsal {
    duration_ms after; /* from the start to the notice */
    duration_ms notice, grace;
};

/* What was seen. All zeroes before anything was. */
struct agent_rehearsed {
    bool was_recalled;          /* false if the job ended by itself */
    json_t *answer;             /* the agent's last report of a checkpoint under notice, or NULL */
    duration_ms answered_after; /* from the notice to the first report of that checkpoint */
    bool was_in_grace;
    bool ran_again;
    struct error snapshot_fault; /* why one was not taken or not restored, or empty */
    json_t *resumption;          /* the second agent's last report of it, or NULL */
    int code;                    /* of the last agent */
    int signal;                  /* that interrupted the rehearsal, or 0 */
};

/* Leaves no process of the job behind. Clear `seen` even if this fails. */
bool agent_rehearse(const struct agent_settings *settings, const struct agent_rehearsal *rehearsal,
                    struct agent_rehearsed *seen, struct error *error);

void agent_rehearsed_clear(struct agent_rehearsed *seen);

/* Under `save: snapshot`: when a snapshot is restored, taken, undone and deleted. One worker at a
 * time does the work. In any other mode `agent->snapshots` is NULL, and all this does nothing. */
#pragma once

#include "agent/state.h"

/* `advance` is called whenever the job may be started or told. */
bool agent_snapshots_start(struct agent *agent, void (*advance)(struct agent *),
                           struct error *error);
void agent_snapshots_free(struct agent_snapshots *snapshots);

/* Takes reclaimd's answer from the ReclaimAgent. True if it is new. */
bool agent_snapshots_take_grant(struct agent *agent, const json_t *object);

/* Begins the next step, if one is due. */
void agent_snapshots_advance(struct agent *agent);

/* A snapshot may yet take the place of the job's start. */
bool agent_snapshots_delay_start(const struct agent *agent);

/* Call it before the job starts. Returns the write ends of its pipes, or NULL. */
const int *agent_snapshots_prepare_job(struct agent *agent);

/* The job is told of a notice only once no snapshot will answer it. */
bool agent_snapshots_hide_notice(const struct agent *agent);

/* Call it while the agent still has the notice. */
void agent_snapshots_end_notice(struct agent *agent);

/* Call it when the agent is told to stop. True if the job was frozen, and has been killed. */
bool agent_snapshots_stop_job(struct agent *agent);

/* Returns the code that counts. */
int agent_snapshots_note_exit(struct agent *agent, int code);

/* Whether a snapshot may be to blame for the job's exit, so that it must start again. */
bool agent_snapshots_broke_job(struct agent *agent);

/* A file has yet to be deleted. */
bool agent_snapshots_are_tidying(const struct agent *agent);

/* What became of a snapshot that a recall's notice asked for, by the word of the job's agents. */
#include "plan/recall/recall.h"
#include "plan/snapshot/job.h"

/* The agent that took it may still be seen beside the one that restores it, so an outcome only
 * moves forward. One that was offered a snapshot that was never taken has failed at nothing. */
static bool is_later(enum receipt_snapshot outcome, enum receipt_snapshot known)
{
    return outcome > known && (outcome != SNAPSHOT_NOT_RESTORED || known >= SNAPSHOT_TAKEN);
}

bool snapshots_note(struct recall *recall)
{
    __typeof__(recall->draft.snapshot) *known = &recall->draft.snapshot;
    enum receipt_snapshot before = known->outcome;

    LIST_EACH(pod, &recall->job->pods) {
        const struct fleet_agent *agent = (*pod)->agent;

        if (!agent || !text_equal(agent->snapshot.notice, recall->stored->object.name) ||
            !is_later(agent->snapshot.outcome, known->outcome))
            continue;
        known->outcome = agent->snapshot.outcome;
        known->reason = agent->snapshot.reason;
        if (known->outcome == SNAPSHOT_TAKEN)
            known->fallback_saved_at = agent->saved_at;
    }
    return known->outcome != before;
}

/* What a job's agents say, taken together. */
#include "plan/recall/recall.h"
#include "plan/snapshot/job.h"

#include <inttypes.h>

/* How long an agent may take to say where its job resumed from. */
#define RESUMPTION_PATIENCE_MS (5 * MINUTE_MS)

/* How long a job gets to give evidence before its receipt says, for the time being, Unknown. */
#define EVIDENCE_PATIENCE_MS (15 * SECOND_MS)

static bool declares(const struct fleet_pod *pod, const struct fleet_agent *agent)
{
    return pod_is_live(pod) && (pod->declares_checkpoint || (agent && agent->checkpoint.verdict));
}

static bool answers(const struct fleet_agent *agent, const char *id)
{
    return agent && text_equal(agent->answers, id) &&
           (agent->checkpoint.verdict == SAVED_VALID || agent->checkpoint.verdict == SAVED_INVALID);
}

static const char *say_too_few(const struct cohort *cohort, size_t answered, size_t declared)
{
    return SAY(cohort, "only %zu of %zu pods reported a checkpoint", answered, declared);
}

/* Pods that agree describe one checkpoint, so the least sure of them speaks for it. */
static void combine(const struct cohort *cohort, struct receipt_checkpoint *whole,
                    const struct receipt_checkpoint *part)
{
    instant_ms reported_at = GREATER(whole->reported_at, part->reported_at);

    if (!whole->verdict || (whole->verdict == SAVED_VALID && part->verdict == SAVED_INVALID)) {
        *whole = *part;
    } else if (whole->verdict == SAVED_VALID && whole->step != part->step) {
        whole->verdict = SAVED_INVALID;
        whole->proof = 0;
        whole->reason = SAY(cohort, "its pods saved different steps: %" PRId64 " and %" PRId64,
                            LESSER(whole->step, part->step), GREATER(whole->step, part->step));
    } else if (whole->verdict == SAVED_VALID) {
        whole->depth = LESSER(whole->depth, part->depth);
        whole->proof = part->proof ? whole->proof : 0;
    }
    whole->reported_at = reported_at;
}

struct receipt_checkpoint reports_checkpoint(const struct cohort *cohort, const struct job *job,
                                             const char *id)
{
    struct receipt_checkpoint whole = RECEIPT_NO_CHECKPOINT;
    size_t declared = 0, answered = 0;
    const char *excuse = NULL;

    LIST_EACH(pod, &job->pods) {
        const struct fleet_agent *agent = (*pod)->agent;

        if (!declares(*pod, agent))
            continue;
        declared++;
        if (answers(agent, id)) {
            struct receipt_checkpoint part = agent->checkpoint;

            /* A sidecar cannot tell an exit after the save from a crash within it. */
            if (part.verdict == SAVED_VALID && agent->unfinished && (*pod)->exited_with_zero)
                part.proof = part.proof ?: PROOF_EXIT;
            combine(cohort, &whole, &part);
            answered++;
        } else if (agent && text_equal(agent->answers, id)) {
            excuse = excuse ?: agent->checkpoint.reason;
        }
    }
    if (whole.verdict == SAVED_VALID && answered < declared) {
        whole = RECEIPT_NO_CHECKPOINT;
        whole.reason = say_too_few(cohort, answered, declared);
    }
    if (!whole.verdict && excuse)
        whole.reason = arena_strdup(cohort->arena, excuse);
    return whole;
}

/* By name, since either of a pod and its agent may be seen to go first. */
static const struct fleet_agent *agent_of(const struct recall *recall,
                                          const struct receipt_pod *listed)
{
    const struct fleet_agent *agent =
        fleet_find(recall->cohort->fleet, FLEET_AGENT, job_namespace(recall->job), listed->name);

    return agent && text_equal(agent->pod_uid, listed->uid) ? agent : NULL;
}

static bool note(struct recall *recall, size_t index, enum receipt_saved saved, int64_t step)
{
    __typeof__(recall->draft.pods) *pods = &recall->draft.pods;

    step = GREATER(step, 0);
    if (pods->items[index].saved == saved && pods->items[index].saved_step == step)
        return false;
    if (pods->items == recall->stored->record.pods.items)
        ARENA_UNSHARE(recall->cohort->arena, pods);
    pods->items[index].saved = saved;
    pods->items[index].saved_step = step;
    return true;
}

void reports_note_answers(struct recall *recall)
{
    for (size_t i = 0; i < recall->draft.pods.count; i++) {
        const struct receipt_pod *listed = &recall->draft.pods.items[i];
        const struct fleet_pod *pod =
            fleet_find(recall->cohort->fleet, FLEET_POD, job_namespace(recall->job), listed->name);

        if (!pod || !text_equal(pod->object.uid, listed->uid) || !declares(pod, pod->agent))
            note(recall, i, 0, 0);
        else if (answers(pod->agent, recall->stored->object.name))
            note(recall, i, pod->agent->checkpoint.verdict, pod->agent->checkpoint.step);
        else
            note(recall, i, SAVED_MISSING, 0);
    }
}

bool reports_are_alike(const struct reclaim_receipt *draft)
{
    const struct receipt_pod *first = NULL;

    LIST_EACH(pod, &draft->pods) {
        if (pod->saved && first &&
            (pod->saved != first->saved || pod->saved_step != first->saved_step))
            return false;
        first = pod->saved ? pod : first;
    }
    return true;
}

/* A checkpoint that all had agreed on stands while they move to the next, unless it is damaged. */
bool reports_follow_grace(struct recall *recall)
{
    struct receipt_checkpoint *known = &recall->draft.checkpoint, whole = RECEIPT_NO_CHECKPOINT;
    size_t declared = 0, valid = 0, invalid = 0;
    bool changed = false;

    for (size_t i = 0; i < recall->draft.pods.count; i++) {
        if (!recall->draft.pods.items[i].saved)
            continue;

        const struct fleet_agent *agent = agent_of(recall, &recall->draft.pods.items[i]);
        if (answers(agent, recall->stored->object.name)) {
            changed |= note(recall, i, agent->checkpoint.verdict, agent->checkpoint.step);
            combine(recall->cohort, &whole, &agent->checkpoint);
        }
        declared++;
        valid += recall->draft.pods.items[i].saved == SAVED_VALID;
        invalid += recall->draft.pods.items[i].saved == SAVED_INVALID;
    }

    bool stands = whole.verdict == SAVED_VALID
                      ? reports_are_alike(&recall->draft)
                      : whole.verdict && (invalid || known->verdict != SAVED_VALID);
    if (stands && (whole.verdict != known->verdict || whole.reported_at > known->reported_at)) {
        *known = whole;
        return true;
    }
    if (changed && known->verdict == SAVED_MISSING)
        known->reason = valid < declared ? say_too_few(recall->cohort, valid, declared)
                                         : "its pods saved different steps";
    return changed;
}

instant_ms reports_last_save(const struct job *job)
{
    instant_ms oldest = TIME_NEVER;

    LIST_EACH(pod, &job->pods)
        if (declares(*pod, (*pod)->agent))
            oldest = LESSER(oldest, (*pod)->agent ? (*pod)->agent->saved_at : TIME_UNSET);
    return oldest == TIME_NEVER ? TIME_UNSET : oldest;
}

/* A pod that came later starts from what that run has saved since. */
static bool began_next_run(const struct fleet_pod *pod, const struct reclaim_receipt *draft)
{
    return pod->declares_checkpoint && pod->object.created_at >= draft->evicted_at - SECOND_MS &&
           (!draft->resume.time || pod->object.created_at <= draft->resume.time + SECOND_MS);
}

/* A node's kernel does not say who reads, and the other pod's agent reads the checkpoint too. */
static bool has_neighbour(const struct job *job, const struct fleet_pod *pod,
                          const struct reclaim_receipt *draft)
{
    LIST_EACH(other, &job->pods)
        if (*other != pod && (*other)->host == pod->host && began_next_run(*other, draft))
            return true;
    return false;
}

/* One pod's evidence is enough, since one rank may load for all. But the job has only got as far as
 * its most backward pod, and one that was offered nothing began again unless the job says not. */
struct resumption reports_resumption(const struct cohort *cohort, const struct job *job,
                                     const struct reclaim_receipt *draft)
{
    struct resumption found = {OUTCOME_UNKNOWN, 0, RECEIPT_NO_NUMBER};
    bool one_had_nothing = false, one_was_offered = false;

    LIST_EACH(pod, &job->pods) {
        const struct fleet_agent *agent = (*pod)->agent;

        if (!began_next_run(*pod, draft))
            continue;
        if (!agent || !agent->started) {
            if (pod_is_live(*pod) && !REACHED(cohort, job->started_at + RESUMPTION_PATIENCE_MS))
                return (struct resumption){.step = RECEIPT_NO_NUMBER};
            continue;
        }
        one_had_nothing |= !agent->resumed;
        one_was_offered |= agent->resumed;
        if (agent->resumption.outcome == OUTCOME_RESTARTED)
            return (struct resumption){OUTCOME_RESTARTED, agent->resumption.evidence,
                                       RECEIPT_NO_NUMBER};
        if (!agent->resumption.outcome || (agent->resumption.evidence == EVIDENCE_READ &&
                                           !found.evidence && has_neighbour(job, *pod, draft)))
            continue;
        found.step =
            found.evidence ? LESSER(found.step, agent->resumption.step) : agent->resumption.step;
        found.outcome = OUTCOME_RESUMED;
        if (!found.evidence || agent->resumption.evidence == EVIDENCE_WORD)
            found.evidence = agent->resumption.evidence;
    }
    if (one_had_nothing && found.evidence != EVIDENCE_WORD)
        return (struct resumption){OUTCOME_RESTARTED, 0, RECEIPT_NO_NUMBER};
    if (one_was_offered && !found.evidence &&
        !REACHED(cohort, job->started_at + EVIDENCE_PATIENCE_MS))
        found.outcome = 0;
    return found;
}

bool reports_progress(const struct job *job, int64_t step)
{
    LIST_EACH(pod, &job->pods) {
        const struct fleet_agent *agent = (*pod)->agent;

        if (agent && agent->checkpoint.verdict == SAVED_VALID && agent->checkpoint.step > step)
            return true;
    }
    return false;
}

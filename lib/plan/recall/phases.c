/* One function a phase. Each acts only on what the stored receipt says, and takes at most one
 * step, so every act has been written down before it is taken. */
#include "fleet/job_name.h"
#include "plan/decide/fences.h"
#include "plan/decide/gate.h"
#include "plan/recall/external.h"
#include "plan/snapshot/job.h"
#include "plan/snapshot/metering.h"
#include "receipt/billing.h"

#include <inttypes.h>

/* A notice is announced as ending this much later than it must, so that the time it takes to
 * deliver does not move its deadline. */
#define DELIVERY_MS 500

/* An announcement that nobody heard in this long was cut off by a restart, and is made anew. */
#define STALE_MS (30 * SECOND_MS)

/* Pods are marked this long before their eviction is due, and can put it off by no more. */
#define MARKING_MS SECOND_MS

static void advance(struct recall *recall, enum receipt_phase phase, struct plan_event event)
{
    recall->draft.phase = phase;
    recall->draft.message = event.note;
    if (phase >= PHASE_SETTLED)
        recall->draft.closed_at = recall->cohort->now;
    ARENA_ADD(recall->cohort->arena, &recall->events, event);
}

static void conclude_checkpoint(struct reclaim_receipt *draft)
{
    const struct policy_class *terms = draft->subject.terms;

    if (draft->checkpoint.verdict)
        return;
    if (!terms || !terms->yields || terms->yield.checkpoint == POLICY_CHECKPOINT_NONE) {
        draft->checkpoint.verdict = SAVED_NOT_REQUIRED;
        return;
    }
    draft->checkpoint.verdict = SAVED_MISSING;
    if (!draft->checkpoint.reason)
        draft->checkpoint.reason = "no checkpoint was reported between notice and eviction";
}

/* An agent goes with its pod, so this is noted while they are there. */
static void note_last_save(struct recall *recall)
{
    struct reclaim_receipt *draft = &recall->draft;
    instant_ms saved_at = draft->checkpoint.verdict == SAVED_VALID ? draft->checkpoint.reported_at
                                                                   : reports_last_save(recall->job);

    const struct receipt_run *run = job_run(recall->job, draft->attempt);

    saved_at = GREATER(saved_at, run ? run->last_saved_at : TIME_UNSET);
    draft->last_saved_at =
        GREATER(draft->last_saved_at, LESSER(saved_at, draft->evicted_at ?: TIME_NEVER));
}

/* A job that begins again has lost its whole run, and one whose snapshot is not restored all since
 * its own last save. The credit is only for what it could not save. */
static void settle_loss(struct recall *recall)
{
    struct reclaim_receipt *draft = &recall->draft, loss = *draft;
    const struct receipt_run *run = metering_run(recall->cohort, recall->job, draft->attempt);
    instant_ms accounted_until = external_lost_until(recall);
    instant_ms credited_from = GREATER(draft->last_saved_at, accounted_until);

    if (draft->extent == EXTENT_PODS)
        return;
    loss.last_saved_at = credited_from;
    billing_settle(&loss, run, recall->cohort->arena);
    draft->billing = loss.billing;
    if (draft->resume.outcome == OUTCOME_RESTARTED) {
        loss.last_saved_at = accounted_until;
    } else if (draft->snapshot.outcome == SNAPSHOT_NOT_RESTORED) {
        loss.last_saved_at = GREATER(draft->snapshot.fallback_saved_at, accounted_until);
    }
    if (loss.last_saved_at != credited_from) {
        billing_settle(&loss, run, recall->cohort->arena);
        draft->billing.cost = loss.billing.cost;
    }
    draft->lost_seconds = loss.lost_seconds;
}

static void become_evicted(struct recall *recall, instant_ms evicted_at, const char *note)
{
    recall->draft.evicted_at = evicted_at;
    recall->urgency = PLAN_FOR_NOTICE;
    eviction_list_pods(recall);
    conclude_checkpoint(&recall->draft);
    note_last_save(recall);
    settle_loss(recall);
    advance(recall, PHASE_EVICTED, (struct plan_event){"Evicted", note, PLAN_WARNING});
}

void phase_run_evicted(struct recall *recall)
{
    const struct job *job = recall->job;
    const char *note = external_name_run(recall);

    become_evicted(recall, job->workload->evicted_at ?: job_ended_at(recall->cohort, job), note);
}

void phase_pods_evicted(struct recall *recall)
{
    const char *note = external_name_pods(recall);

    conclude_checkpoint(&recall->draft);
    note_last_save(recall);
    external_settle_pods(recall);
    recall->urgency = PLAN_FOR_NOTICE;
    advance(recall, PHASE_EVICTED, (struct plan_event){"Evicted", note, PLAN_WARNING});
}

static const char *eviction_note(const struct reclaim_receipt *draft)
{
    return draft->phase == PHASE_CHECKPOINTED ? "evicted early, since its checkpoint was verified"
                                              : "evicted at the end of its notice";
}

static const char *why_withdrawn(const struct recall *recall)
{
    const struct job *job = recall->job;

    if (job->presence != STAYING || job_outlives_limit(job))
        return "its run ended before it had to be evicted";
    if (recall->draft.stuck_pods.count)
        return SAY(recall->cohort, "node %s stopped answering, so evicting it would free nothing",
                   recall->draft.stuck_pods.items->node);
    if (recall->cohort->paused)
        return "recalls were paused";
    if (job->exempt)
        return "the operator spared it";
    if (cause_is_operators(recall->draft.cause) && recall->cohort->enforcing)
        return recall->draft.cause == CAUSE_OPERATOR
                   ? "the operator withdrew the request"
                   : "it no longer has a pod on a node that is being drained";
    return recall->cohort->enforcing || recall->draft.subject.mode == MODE_OBSERVE
               ? "its capacity is no longer needed"
               : "the policy is no longer enforced";
}

/* The ways out that the phases before eviction share. False if the recall goes on. */
static bool is_overtaken(struct recall *recall)
{
    const struct job *job = recall->job;
    const struct fleet_workload *workload = job->workload;
    const struct reclaim_receipt *draft = &recall->draft;
    bool real = draft->subject.mode == MODE_ENFORCE;

    if (fleet_assumed(job->work) == FLEET_ASSUME_HELD)
        return true; /* see assume.h */
    if (draft->notice_at && workload && job->held_for == REASON_RECALLED &&
        workload->hold.since >= draft->notice_at) {
        become_evicted(recall, fleet_hold_began_at(&workload->hold), eviction_note(draft));
        return true;
    }
    if (job_evicted_unseen(recall->cohort, job)) {
        become_evicted(recall, job_evicted_unseen(recall->cohort, job), eviction_note(draft));
        return true;
    }
    if (workload && external_run_is_unrecorded(job, draft->attempt) && job->presence != STAYING) {
        phase_run_evicted(recall);
        return true;
    }
    eviction_note_cut_off(recall);
    if (job->victim && !(job_outlives_limit(job) && draft->notice_ms > job->terms->notice) &&
        real == recall->cohort->enforcing &&
        (job->state != JOB_ADMITTED || (workload && workload->attempt == draft->attempt)))
        return false;
    recall->urgency = PLAN_FOR_NOTICE;
    advance(recall, PHASE_WITHDRAWN,
            (struct plan_event){"NoticeWithdrawn", why_withdrawn(recall),
                                draft->announced_at ? PLAN_NORMAL : PLAN_LOG_ONLY});
    return true;
}

void phase_announce(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    struct reclaim_receipt *draft = &recall->draft;

    recall->urgency = PLAN_FOR_NOTICE;
    if (!draft->announced_at)
        draft->notice_ms = recall->job->terms->notice; /* the operator may have changed it */
    if (!cohort->enforcing) {
        draft->message = "it would have been recalled, were the policy enforced";
    } else if (!REACHED(cohort, recall->job->victim->warn_at)) {
        draft->message = "it will be given notice once it has had its minRuntime";
    } else {
        draft->message = "notice is being given";
        draft->announced_at = cohort->now;
        draft->evict_at = cohort->now + draft->notice_ms + DELIVERY_MS;
        eviction_list_pods(recall);
    }
}

static bool anyone_heard(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if ((*pod)->evict_at || (*pod)->object.told_at >= job->recall->record.announced_at)
            return true;
    return false;
}

static void planned(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    struct reclaim_receipt *draft = &recall->draft;

    if (!draft->announced_at ||
        (cohort->now > draft->announced_at + STALE_MS && !anyone_heard(recall->job))) {
        phase_announce(recall);
    } else if (notice_give(cohort, recall->job, recall->stored)) {
        recall->urgency = PLAN_FOR_NOTICE;
        draft->notice_at = cohort->now;
        draft->evict_at = GREATER(draft->evict_at, cohort->now + draft->notice_ms);
        advance(
            recall, PHASE_WARNED,
            (struct plan_event){
                "NoticeGiven",
                SAY(cohort,
                    "%s: it will be evicted at %s, or as soon as a new checkpoint is verified%s",
                    draft->cause == CAUSE_MAINTENANCE ? "its node is being drained"
                    : draft->cause == CAUSE_OPERATOR  ? "the operator has recalled it"
                                                      : "its capacity is being recalled",
                    time_format(draft->evict_at).text,
                    notice_is_borne(recall->job) ? "" : "; not all its pods would take the notice"),
                PLAN_WARNING});
    }
}

static void hold(struct recall *recall)
{
    gate_hold(recall->cohort, recall->job,
              why_worded(REASON_RECALLED,
                         SAY(recall->cohort, "its capacity was recalled; see ReclaimReceipt %s",
                             recall->stored->object.name),
                         cause_is_operators(recall->draft.cause)
                             ? "nothing is needed: it is queued again once its pods are gone"
                             : NULL),
              PLAN_FOR_EVICTION);
}

/* Pods that have outlived their quota have no workload to hold. */
static void evict(struct recall *recall, instant_ms due)
{
    if (!(eviction_mark_pods(recall) && eviction_cap_graces(recall)) &&
        !REACHED(recall->cohort, due + MARKING_MS))
        return;
    if (recall->job->state == JOB_ADMITTED)
        hold(recall);
    else
        become_evicted(recall, recall->cohort->now, eviction_note(&recall->draft));
}

static void warned(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    struct reclaim_receipt *draft = &recall->draft;
    struct receipt_checkpoint reported =
        reports_checkpoint(cohort, recall->job, recall->stored->object.name);
    bool over = REACHED(cohort, draft->evict_at);

    /* An agent goes with its pod, and what it said must stay. */
    if (reported.verdict || (reported.reason && !draft->checkpoint.verdict))
        draft->checkpoint = reported;
    note_last_save(recall);
    eviction_list_pods(recall);
    reports_note_answers(recall);
    if (over) {
        evict(recall, draft->evict_at);
        return;
    }
    if (reported.proof || REACHED(cohort, draft->evict_at - MARKING_MS))
        eviction_mark_pods(recall);
    notice_give(cohort, recall->job, recall->stored);
    if (reported.verdict == SAVED_VALID && !reported.proof)
        draft->message = "its checkpoint is valid, but nothing proves that it is whole, so its "
                         "notice runs to the end";
    if (!reported.proof)
        return;
    recall->urgency = PLAN_FOR_EVICTION;
    advance(recall, PHASE_CHECKPOINTED,
            (struct plan_event){
                "CheckpointVerified",
                reported.step == RECEIPT_NO_NUMBER
                    ? "its checkpoint was verified"
                    : SAY(cohort, "its checkpoint of step %" PRId64 " was verified", reported.step),
                PLAN_NORMAL});
}

/* A fence that cannot be raised delays an eviction no longer than its notice would. */
static void checkpointed(struct recall *recall)
{
    if (recall->cohort->fences->are_up || REACHED(recall->cohort, recall->draft.evict_at))
        evict(recall, recall->draft.checkpoint.reported_at);
}

static void undo_eviction(struct recall *recall)
{
    struct reclaim_receipt *draft = &recall->draft;

    draft->evicted_at = TIME_UNSET;
    draft->lost_seconds = RECEIPT_NO_NUMBER;
    draft->billing = (__typeof__(draft->billing)){0};
    advance(recall, PHASE_WITHDRAWN,
            (struct plan_event){"NoticeWithdrawn", "it was reactivated before it had stopped",
                                PLAN_NORMAL});
}

/* The verdict is final only when the pods are gone, and their agents wait until it is stored. */
static void follow_grace(struct recall *recall)
{
    if (!reports_follow_grace(recall)) {
        exits_dismiss_evicted(recall);
        return;
    }
    recall->urgency = PLAN_FOR_EVICTION;
    if (recall->draft.checkpoint.verdict == SAVED_VALID)
        note_last_save(recall);
}

static void become_released(struct recall *recall)
{
    recall->urgency = PLAN_FOR_GATE;
    recall->draft.released_at = recall->cohort->now;
    advance(recall, PHASE_RELEASED,
            (struct plan_event){"DevicesReleased", "its pods are gone", PLAN_LOG_ONLY});
}

static void pods_evicted(struct recall *recall)
{
    note_last_save(recall);
    external_settle_pods(recall);
    LIST_EACH(pod, &recall->job->pods)
        if (pod_is_live(*pod) && eviction_lists(&recall->draft, *pod))
            return;
    become_released(recall);
}

static void evicted(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct job *job = recall->job;
    struct reclaim_receipt *draft = &recall->draft;

    if (draft->extent == EXTENT_PODS) {
        pods_evicted(recall);
        return;
    }
    if (job->state == JOB_ADMITTED && job->workload->attempt == draft->attempt) {
        /* Someone reactivated it before Kueue had acted. */
        if (cohort->enforcing && !cohort->paused)
            hold(recall);
        else
            undo_eviction(recall);
        return;
    }
    /* Kueue finishes an evicted slice in favour of a later one, and then stops no pod. */
    if (job->state == JOB_PENDING && job->workload->replaces &&
        job->workload->attempt == draft->attempt && cohort->enforcing &&
        draft->cause != CAUSE_EXTERNAL)
        hold(recall);
    follow_grace(recall);
    settle_loss(recall); /* its checkpoint, its run's end and its meter may all be revised yet */
    if (eviction_finish(recall))
        become_released(recall);
}

static void settle(struct recall *recall, enum receipt_outcome outcome, const char *note)
{
    recall->draft.resume.outcome = outcome;
    advance(recall, PHASE_SETTLED, (struct plan_event){"RecallSettled", note, PLAN_LOG_ONLY});
}

static const struct receipt_run *next_run(const struct recall *recall)
{
    const struct receipt_run *same = external_replacement(recall);

    if (!same && recall->job->start)
        LIST_EACH(run, &recall->job->start->runs)
            if (run->attempt > recall->draft.attempt && run->started_at)
                return run;
    return same;
}

static const char *resumption_note(const struct cohort *cohort, const struct reclaim_receipt *draft)
{
    if (draft->resume.evidence == EVIDENCE_SNAPSHOT)
        return "it resumed from its snapshot";
    if (draft->resume.step != RECEIPT_NO_NUMBER)
        return SAY(cohort, "it resumed from step %" PRId64, draft->resume.step);
    if (draft->resume.outcome == OUTCOME_RESUMED)
        return "it resumed from a checkpoint";
    return draft->resume.outcome == OUTCOME_RESTARTED ? "it started again from the beginning"
                                                      : "it runs again; no agent said from where";
}

static void take_resumption(struct recall *recall, struct resumption found)
{
    struct reclaim_receipt *draft = &recall->draft;
    bool loss_changes =
        (found.outcome == OUTCOME_RESTARTED) != (draft->resume.outcome == OUTCOME_RESTARTED);

    draft->resume.outcome = found.outcome ?: OUTCOME_UNKNOWN;
    draft->resume.evidence = found.evidence;
    draft->resume.step = found.step;
    if (loss_changes)
        settle_loss(recall);
    advance(recall, PHASE_RESUMED,
            (struct plan_event){"Resumed", resumption_note(recall->cohort, draft), PLAN_NORMAL});
    if (found.outcome == OUTCOME_RESTARTED && found.evidence)
        settle(recall, OUTCOME_RESTARTED, draft->message);
}

static void released(struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct job *job = recall->job;
    struct reclaim_receipt *draft = &recall->draft;
    const struct receipt_run *run = next_run(recall), *last = job_last_run(job);
    bool over = !job->workload || job->workload->finished;
    struct resumption found = run ? reports_resumption(cohort, job, draft) : (struct resumption){0};

    if (fleet_subject_is(&draft->subject, KIND_BARE_PODS)) {
        settle(recall, OUTCOME_REPLACED, "plain Pods do not survive an eviction");
    } else if (eviction_has_slipped(job, draft) && !eviction_may_run_again(recall)) {
        recall->urgency = PLAN_FOR_EVICTION;
        draft->released_at = TIME_UNSET;
        eviction_list_pods(recall);
        advance(recall, PHASE_EVICTED,
                (struct plan_event){"EvictionSlipped", "a pod was started after its eviction",
                                    PLAN_LOG_ONLY});
    } else if (run && (found.outcome || run->ended_at)) {
        draft->resume.time = run->started_at;
        take_resumption(recall, found);
    } else if (!run && over && (!last || last->ended_at) &&
               !(job->workload && job->started_at && job->workload->attempt > draft->attempt)) {
        settle(recall, OUTCOME_NOT_RESUMED, "it did not run again");
    }
}

/* The job's word outranks its reading, and an earlier step written again outranks both. */
static bool is_news(const struct reclaim_receipt *draft, struct resumption found)
{
    /* A job may read a checkpoint, fail on it, and be started from an earlier one or from none. */
    if (draft->resume.evidence == EVIDENCE_READ &&
        (found.outcome == OUTCOME_RESTARTED || (found.evidence && found.step < draft->resume.step)))
        return true;
    if (draft->resume.evidence == EVIDENCE_SNAPSHOT)
        return draft->snapshot.outcome == SNAPSHOT_NOT_RESTORED && found.outcome &&
               found.evidence != EVIDENCE_SNAPSHOT;
    return found.evidence &&
           (found.outcome != draft->resume.outcome ||
            (found.evidence == EVIDENCE_WORD && draft->resume.evidence != EVIDENCE_WORD));
}

/* The job failed on its snapshot, and its agent has yet to say where it starts from instead. */
static bool is_falling_back(const struct reclaim_receipt *draft)
{
    return draft->resume.evidence == EVIDENCE_SNAPSHOT &&
           draft->snapshot.outcome == SNAPSHOT_NOT_RESTORED;
}

static void resumed(struct recall *recall)
{
    struct reclaim_receipt *draft = &recall->draft;
    const struct receipt_run *run = next_run(recall);
    struct resumption found = reports_resumption(recall->cohort, recall->job, draft);

    if (is_news(draft, found)) {
        take_resumption(recall, found);
        return;
    }
    if (draft->resume.outcome == OUTCOME_RESUMED && !is_falling_back(draft) &&
        (reports_progress(recall->job, draft->resume.step) || (run && run->end == END_SUCCEEDED)))
        draft->resume.proven_at = recall->cohort->now;
    if (!run || run->ended_at || draft->resume.proven_at)
        settle(recall, draft->resume.outcome, draft->message);
}

void phase_step(struct recall *recall)
{
    static void (*const steps[PHASE_WITHDRAWN + 1])(struct recall *) = {
        [PHASE_PLANNED] = planned, [PHASE_WARNED] = warned,     [PHASE_CHECKPOINTED] = checkpointed,
        [PHASE_EVICTED] = evicted, [PHASE_RELEASED] = released, [PHASE_RESUMED] = resumed,
    };
    enum receipt_phase phase = recall->draft.phase;

    if (steps[phase] && snapshots_note(recall) && phase >= PHASE_EVICTED)
        settle_loss(recall);
    if (steps[phase] && !(phase < PHASE_EVICTED && is_overtaken(recall)))
        steps[phase](recall);
}

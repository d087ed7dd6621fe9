/* One recall on its way through the phases. */
#pragma once

#include "plan/rules/eviction_rules.h"

/* Step 10. */
void recalls_plan(const struct cohort *cohort);

struct recall {
    const struct cohort *cohort;
    const struct job *job;
    const struct fleet_reclaim_receipt *stored; /* NULL if it is new */
    struct reclaim_receipt draft;
    enum plan_urgency urgency; /* of storing the draft */
    plan_events events;
};

/* Takes the stored recall's next step, if it is time. */
void phase_step(struct recall *recall);

/* The ways in: notice is announced now, if minRuntime allows; or something else has evicted the
 * job, or some of its pods. */
void phase_announce(struct recall *recall);
void phase_run_evicted(struct recall *recall);
void phase_pods_evicted(struct recall *recall);

/* Plans the writes that give the stored recall's notice to the job's pods and agents. True once
 * all that were there when it was announced have it. */
bool notice_give(const struct cohort *cohort, const struct job *job,
                 const struct fleet_reclaim_receipt *recall);

/* Whether each pod that runs on has an eviction time on it. */
bool notice_is_borne(const struct job *job);

/* Plans the writes that take any notice off the pods and agents that run on. */
void notice_withdraw(const struct cohort *cohort, const struct job *job);

/* What the job's agents say of a checkpoint newer than the notice `id`; no verdict until one is
 * invalid or all agree, and no proof unless each has one. */
struct receipt_checkpoint reports_checkpoint(const struct cohort *cohort, const struct job *job,
                                             const char *id);

/* The oldest of the latest valid checkpoints of its pods that declare any; unset if one has none.
 */
instant_ms reports_last_save(const struct job *job);

/* An agent goes with its pod, so each listed pod's answer is kept in the draft. Before the eviction
 * this follows the pods that run. */
void reports_note_answers(struct recall *recall);

/* After it, this takes what those same pods save in their grace. True if the draft has changed. */
bool reports_follow_grace(struct recall *recall);

/* Whether the pods' noted answers are all the same. */
bool reports_are_alike(const struct reclaim_receipt *draft);

struct resumption {
    enum receipt_outcome outcome; /* none while it is too soon to say */
    enum receipt_evidence evidence;
    int64_t step;
};

/* Where the run after `draft` started from, as far as its agents have shown by now. */
struct resumption reports_resumption(const struct cohort *cohort, const struct job *job,
                                     const struct reclaim_receipt *draft);

/* Whether an agent has reported a valid checkpoint beyond `step`. */
bool reports_progress(const struct job *job, int64_t step);

/* Plans the writes for agents whose job is over: replaces the pod of a job that must run again, and
 * dismisses any other agent, unless an eviction is waiting for its answer. */
void exits_plan(const struct cohort *cohort, const struct job *job);

/* Dismisses those too once no more answers can come. Call it when the draft's are all stored. */
void exits_dismiss_evicted(const struct recall *recall);

/* Keeps a receipt well inside the object limit. Further pods are still found by their workload. */
#define EVICTION_MOST_PODS 2000

/* Adds the job's live pods, or one pod, to the draft's, so that they are known by `uid`. */
void eviction_list_pods(struct recall *recall);
void eviction_list_pod(struct recall *recall, const struct fleet_pod *pod);
bool eviction_lists(const struct reclaim_receipt *record, const struct fleet_pod *pod);

/* Plans the writes that say of a batch Job's pods that they are being disrupted, which is how its
 * podFailurePolicy tells an eviction from a failure. True once all of them say so. */
bool eviction_mark_pods(const struct recall *recall);

/* A loan's pods can have more grace than its Workload said, as after an edit of a TrainJob's
 * runtime. Plans their deletion with the grace that was admitted. True once none is left. */
bool eviction_cap_graces(const struct recall *recall);

/* Names in the draft the pods whose node has stopped answering. */
void eviction_note_cut_off(struct recall *recall);

/* Plans the writes that end the pods of an evicted job, and names the stuck ones in the draft. True
 * once none is left. */
bool eviction_finish(struct recall *recall);

/* Whether a pod has started since `record` released the job's devices, though the job has had no
 * quota since, as when a lagging Kueue unsuspends it. That pod belongs to the same eviction. */
bool eviction_has_slipped(const struct job *job, const struct reclaim_receipt *record);

/* Whether it has quota again, or new pods that may mean so. In a queue without the check
 * nothing heralds an admission, and the news of pods can overtake that of their Workload. */
bool eviction_may_run_again(const struct recall *recall);

/* Whether `record` will end the pods that the job has, which then need no other recall. */
bool eviction_covers(const struct job *job, const struct reclaim_receipt *record);

/* snapshots.c: copies to the draft what its agents say of its snapshot. True if that is news. */
bool snapshots_note(struct recall *recall);

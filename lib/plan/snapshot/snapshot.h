/* The first step: turns one scope of the fleet into the facts that all other steps read. */
#pragma once

#include "plan/snapshot/job.h"

/* Whether a job that runs, with no recall, has nothing to add to its StartReceipt. */
typedef bool snapshot_is_current(const struct cohort *cohort, const struct job *job);

/* Overwrites `plan`, in whose arena the cohort lies, and replaces the old `report`. If the cohort
 * is taken to be calm, lines that only wait to borrow are left out: see decide/backlog.h. */
struct cohort *snapshot_take(struct fleet *fleet, const struct fleet_scope *scope, instant_ms now,
                             struct plan *plan, struct plan_report *report,
                             snapshot_is_current *is_current, bool is_calm);

/* Its parts, which alone may write to a cohort or a job. */

/* Sets `enforcing` and `paused`, and reports what keeps the policy from being enforced. */
void setup_check(struct cohort *cohort);

/* Sets the flavors' resources, the tenants and the tree. */
void quota_tree_build(struct cohort *cohort);

/* Adds a job to the cohort's `jobs`. `grows` is the one whose growth it is, or NULL. */
struct job *job_gather(struct cohort *cohort, struct fleet_work *work, const struct job *grows);

/* Adds the pending work that is in lines, after all the rest. */
void fronts_gather(struct cohort *cohort, bool is_calm);

/* Sets a job's `pods`. */
void pods_find(const struct cohort *cohort, struct job *job);

/* Then finds how far they have got, and whether it still holds devices. */
void presence_observe(const struct cohort *cohort, struct job *job);

/* Match the quota of the policy's resources with the nodes, less what other pods hold there. Count
 * each job as it is gathered, while its pods are in the processor's cache. */
struct device_tally *devices_begin(const struct cohort *cohort);
void devices_count(const struct cohort *cohort, struct device_tally *tally, const struct job *job);
void devices_measure(struct cohort *cohort, const struct device_tally *tally);

/* Drills the recipe of one Job, as a scenario of that Job alone.
 *
 * The request is an annotation on the cohort's state, which no tenant can write. reclaimd then
 * treats the Job as a loan, recalls it once, and records the result as it does for any drill. */
#pragma once

#include "pilot/run.h"

/* Fills an empty scenario from a manifest, in the queue that the manifest names. `ns` is for one
 * that names no namespace. The manifest loses its priority. */
bool pilot_drill_scenario(struct pilot_scenario *scenario, json_t *manifest, const char *ns,
                          const struct fleet *fleet, struct error *error);

/* Once the scenario is placed: whether a recall of this Job would test anything. */
bool pilot_drill_check(const struct pilot_scenario *scenario, struct error *error);

enum pilot_finding { PILOT_UNDECIDED, PILOT_TESTED, PILOT_FAILED };

struct pilot_drill {
    enum pilot_finding finding;
    const char *reason; /* unless it is tested; in the record's arena */
};

/* Runs the drill in an open run. False if it had to end early. Either way, sweep the run and
 * then withdraw the request. */
bool pilot_drill_run(struct pilot_run *run, struct pilot_drill *drill);

/* The recall that evicted it first, or NULL. */
const struct reclaim_receipt *pilot_drill_recall(const struct pilot_job *job);

bool pilot_drill_withdraw(struct kube_client *client, const struct fleet_state *state,
                          const char *pilot, struct error *error);

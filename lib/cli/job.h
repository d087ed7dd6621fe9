/* Finds the work that a user names, with whatever rights that user has. */
#pragma once

#include "cli/batch.h"
#include "fleet/job_kinds.h"

struct cli_job {
    const char *ns, *kind, *name;
    const struct fleet_work *work; /* NULL for a Job of which nothing else can be seen */
    /* All that it runs as now, `work` among it, oldest first: a LeaderWorkerSet has a Workload for
     * each group, and a Deployment one for each pod. Of those two kinds, also the last few that
     * have ended. */
    LIST(const struct fleet_work *) parts;
    const struct cli_batch_job *batch_job; /* or NULL */
    bool sees_batch_jobs; /* and it is one, so without a `batch_job` it is deleted */
    bool sees_workloads;  /* so work that has none is deleted */
    size_t earlier;       /* how many other workloads have had its name */
};

/* Loads the workloads and all the receipts that bear the name in the options, and picks the
 * latest. The name is that of a job of any kind, of its Workload, or with `pod/` of its pod.
 * Returns CLI_REFUSED, after saying so, if there is none. */
enum cli_status cli_find_job(struct cli_session *session, struct cli_job *job);

/* The same, but it may load no other job's Workloads. A namesake of another kind that has no
 * receipt then goes unnoticed, so this is not for a command that changes anything. */
enum cli_status cli_glance_at_job(struct cli_session *session, struct cli_job *job);

/* Whose work it is, by a receipt or else the Workload. Bare work goes by its Workload's name. */
struct cli_identity {
    const char *ns, *kind, *name, *uid, *workload;
    const struct fleet_job_kind *known; /* or NULL */
    instant_ms submitted_at;
};
struct cli_identity cli_identify(const struct fleet_work *work);

/* Whether its receipts are those of a batch/v1 Job. */
bool cli_is_batch_job(const struct fleet_work *work);

/* What Slurm's reason for a wait means for a promise. Private to lib/slurm. */
#pragma once

#include "slurm/sample.h"

enum slurm_obstacle {
    SLURM_COMPETING,    /* it waits its turn for nodes */
    SLURM_RESERVED,     /* a reservation */
    SLURM_OWN_LIMIT,    /* a limit on its own size, its user or its account */
    SLURM_SHARED_LIMIT, /* a limit or a hold that its tenant has no say in */
};

/* A reason that is not known here counts as competing, and so decides nothing. */
enum slurm_obstacle slurm_reason_obstacle(const char *reason);

/* Why a job that has not started is not on the clock at `now`, or NULL if it is. */
const char *slurm_reason_off_clock(const struct slurm_job_info *seen, instant_ms now);

/* That of a job which Slurm has not looked at yet, or which it gives no other reason for. */
#define SLURM_NOT_ELIGIBLE "NotEligible"

/* That of a job which needs nodes that are out of service, or set aside. */
#define SLURM_NODES_OUT "ReqNodeNotAvail"

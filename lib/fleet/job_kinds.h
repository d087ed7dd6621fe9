/* What differs between the kinds of job. A kind that is not in the table is still lent to and
 * recalled, through its Workload and its pods. */
#pragma once

#include <stdbool.h>

/* The rows, for a file that defines KIND() and includes them. */
#define FLEET_JOB_KINDS_FILE "../../charts/reclaimd/files/job-kinds.def"

enum fleet_job_trait {
    KIND_IN_PARTS = 1,  /* one job has several Workloads at once */
    KIND_BARE_PODS = 2, /* Kueue queues the pods themselves, so an eviction ends their Workload */
};

/* A text that does not apply is empty. */
struct fleet_job_kind {
    const char *api_version; /* a group of Pods has none, since it is no object */
    const char *name, *plural, *short_name;
    const char *suspend;   /* the path of the field by which Kueue stops it */
    const char *container; /* the name that it gives the job's container */
    const char *templates; /* their paths, with spaces between, and [] after a list */
    unsigned traits;
};

extern const struct fleet_job_kind fleet_job_kinds[]; /* up to one with no name */

/* In any version of its API group, or NULL. Each argument may be NULL. */
const struct fleet_job_kind *fleet_job_kind(const char *api_version, const char *name);

bool fleet_job_kind_is(const char *api_version, const char *name, enum fleet_job_trait trait);

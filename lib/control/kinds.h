/* Where the API server keeps each of the fleet's kinds. */
#pragma once

#include "fleet/job_kinds.h"
#include "fleet/objects.h"
#include "kube/kind.h"

struct control_kind {
    struct kube_kind kube;
    const char *name;           /* for logs and metrics; several kinds are ConfigMaps */
    const char *label_selector; /* which of them the fleet keeps; NULL for all */
    bool own_namespace;         /* only those in reclaimd's namespace */
    bool optional;              /* plans go on without it, if the API server refuses it */
};

extern const struct control_kind control_kinds[FLEET_KINDS];
extern const struct kube_kind control_job_kind, control_terms_kind;

/* Of a row of fleet_job_kinds. */
const struct kube_kind *control_kube_kind(const struct fleet_job_kind *kind);

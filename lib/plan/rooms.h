/* Inside the planner: what is free on each node, and where a claim's pods could go.
 *
 * It follows the scheduler on resources, selectors, affinity and taints, and Kueue on topology.
 * Other constraints, such as volumes or affinity between pods, show up as a stall. */
#pragma once

#include "fleet/health.h"
#include "plan/cohort.h"

struct occupant {
    struct job *job;
    quantity_milli *uses; /* one pod of it, by resource */
    size_t turn;
};

struct room {
    const struct fleet_node *node; /* NULL if it takes no pods */
    quantity_milli *idle;          /* by resource, with all pods there */
    quantity_milli *free;          /* by resource, in the placement being tried */
    LIST(struct occupant) movable; /* pods that are leaving or could be recalled, cheapest first */
    bool cut_off;                  /* its pair canary has failed */
    bool taken;                    /* by a placement that was tried */
    bool clearing;                 /* some pod is to leave it */
    /* The first claim that could use it, and the first such that `awaits_nodes`. */
    const struct claimant *wanted_by, *awaited_by;
};
typedef LIST(struct room *) room_list;

typedef LIST(room_list) domain_list;

/* Pods of one shape that a claim needs placed, all within one of the domains. */
struct ask {
    quantity_milli *needs; /* of one pod, by resource */
    int64_t count;
    domain_list domains;
};

struct claimant {
    struct job *job;
    LIST(struct ask) asks;
};

/* The domains found for pods that have nothing but a flavor and a level to say where they go. */
struct scouted {
    const char *flavor, *level;
    domain_list domains;
};

struct rooms {
    LIST(const char *) resources; /* those that any claim needs */
    LIST(struct room) all;        /* by host index */
    LIST(struct claimant) claimants;
    LIST(struct scouted) scouted;
    LIST(domain_list) layouts; /* each that any ask has, once */
    bool any_cut_off;
    bool mended; /* nodes that are not ready, or have failed, take pods too */
    /* For causes.c: by what is imagined, and whether the claim has a promise. */
    struct rooms *imagined[3][2];
    LIST(const struct fleet_pod *) strays; /* with GPUs, and no Workload */
    job_list departures;                   /* victims and leaving work, soonest gone first */
};

static inline bool host_is_usable(const struct fleet_host *host)
{
    return host->node && fleet_node_takes_pods(host->node) && !fleet_host_failure(host);
}

/* Surveys the nodes for the served claims, and marks those that idle room does not hold as
 * `short_of_nodes`. False if there are none such, and so nothing more to ask here. */
bool rooms_survey(struct cohort *cohort);

/* Whether every served claim has a place by its time, with the victims as they are marked. */
bool rooms_suffice(struct cohort *cohort);

/* Finds each claim its cheapest place, and marks as `pinned` what must leave for that. A claim that
 * has none becomes CLAIM_NO_NODES. */
void rooms_clear(struct cohort *cohort);

/* Makes a victim of each loan whose waiting pod would take a node that is cleared. */
void rivals_recall(struct cohort *cohort);

/* Sets `awaits_nodes`, and `overtakes` on each claim at the gate, or held, that could take an
 * earlier claim's node. */
void rivals_restrain(struct cohort *cohort);

/* Sets `in_doubt`, and `overtakes` on each claim that would put an earlier one in doubt. */
void doubts_weigh(struct cohort *cohort);

/* For the files that implement the above. */
void rooms_measure(struct cohort *cohort);
void rooms_empty(struct cohort *cohort,
                 const struct job *claim); /* of all that could leave for it */
struct rooms *rooms_lay_out(struct cohort *cohort, const job_list *jobs); /* as the claimants */
bool rooms_place(const struct rooms *rooms, const struct claimant *claimant);
void rooms_reset(struct rooms *rooms);
void rooms_vacate(const struct rooms *rooms, const struct job *job, int sign);
void room_count_pod(const struct rooms *rooms, quantity_milli *free, const struct fleet_pod *pod,
                    int sign);
void room_take(const struct rooms *rooms, struct room *room, const struct ask *ask, int64_t pods);
int64_t room_holds(const struct rooms *rooms, const quantity_milli *free, const struct ask *ask);
void asks_gather(struct cohort *cohort, struct claimant *claimant);

/* Names the domain of a topology level that a node is in: a rack is known by its block too. NULL if
 * the node lacks one of the labels. */
const char *rooms_domain_of(struct cohort *cohort, const struct fleet_node *node,
                            const struct fleet_flavor *flavor, const char *level);

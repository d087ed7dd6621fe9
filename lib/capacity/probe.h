/* Jobs that nobody has submitted, tried against quota, the bound and the nodes.
 *
 * Every trial puts back what it took, so that each starts from the cohort as it is. */
#pragma once

#include "capacity/supply.h"
#include "plan/decide/victims.h"

/* What can keep one more job from starting, beside the planner's reasons. */
#define LIMIT_QUOTA "Quota"
#define LIMIT_LENT "Lent"
#define LIMIT_NO_CONTROLLER "NoController"
#define LIMIT_FRAGMENTED "Fragmented"
#define LIMIT_TOPOLOGY "Topology"

/* Work that is leaving, or could be recalled, with what each of its pods holds. */
struct leaver {
    const struct job *job;
    LIST(struct seat {
        struct node_space *space;
        const quantity_milli *uses;
    })
    seats;
};
typedef LIST(struct leaver) leaver_list;

/* One class on one flavor's resource. */
struct probe {
    const struct cohort *cohort;
    const struct supply_query *query;
    const struct policy_class *class;
    size_t fr;
    const struct fleet_flavor *flavor;
    LIST(const struct tenant *) tenants; /* who submit */
    const bool *queued;                  /* by quota node: whether work is pending there */
    struct job job;                      /* but for its tenant and demand, which each trial sets */
    struct fit *fit;                     /* the job's */
    struct terms *terms;
    struct supply_shape shape;
    bool is_above_quota; /* its tenant's is full of the probe's firm jobs */

    /* Set by probe_find_nodes. */
    struct node_map *map;
    const struct node_interest *interests; /* of the real claims, or NULL */
    domain_list anywhere, together;        /* for a job of one pod, and of several */
    struct pod_request request;
    size_t resource; /* the place of its own among the map's */

    /* Set by probe_set_aside. */
    quantity_milli *aside; /* by host */
    bool spoils_domain;
};

static inline bool supply_selects(const char *filter, const char *name)
{
    return !filter || text_equal(filter, name);
}

/* Whether reclaimd has a say in what the tenant starts. */
static inline bool probe_is_gated(const struct probe *probe, const struct tenant *tenant)
{
    return probe->cohort->enforcing && tenant->queue->gated;
}

/* Whether it is a claim without quota that is to get some, and so comes before any new job. */
static inline bool probe_is_expected(const struct job *job)
{
    return job->fit->is_claim && job->state != JOB_AT_GATE && !job->fit->would_borrow &&
           !job->terms->far_off && claim_of(job)->standing != CLAIM_STALLED &&
           claim_of(job)->standing != CLAIM_NO_NODES;
}

/* Quota and the gate */

/* How many jobs pass both now, up to `most`. If that is fewer, `limit` gets the reason. */
int64_t probe_admit(struct probe *probe, int64_t most, const char **limit);

/* How many are claims that Kueue has room for, up to `most`. For a class with no promise, mark all
 * that can be recalled first. */
int64_t probe_claim(struct probe *probe, int64_t most);

/* The quota that new work of the class could have, whatever its shape and the gate's answer. */
quantity_milli probe_quota(const struct probe *probe);

static inline enum pooling probe_pooling(const struct probe *probe)
{
    return !probe->class->yields || probe->class->promises ? POOL_NEW : POOL_NONE;
}

/* What the tenants own that new work of the class could have. Take from it only in a trial. */
static inline struct holdings *probe_holdings(const struct probe *probe)
{
    return probe_pooling(probe) ? probe->cohort->ownership->claimable
                                : probe->cohort->ownership->unfilled;
}

static inline quantity_milli probe_owned(const struct probe *probe, const struct tenant *tenant,
                                         size_t fr)
{
    return holdings_available(probe_holdings(probe), tenant, fr, probe_pooling(probe));
}

/* Nodes */

/* Maps the nodes for these probes, and takes from them what waiting work comes first for. */
void probe_find_nodes(const struct cohort *cohort, struct probe *probes, size_t count);

void probe_take_shape(struct probe *probe, struct supply_shape shape);

/* Whether a pod could land on a node that an earlier claim waits for, so that the gate holds it. */
bool probe_overtakes(const struct probe *probe);

/* Finds what a slow class must leave of the nodes' `free`, for the classes that need a domain. */
void probe_set_aside(struct probe *probe);

/* How many jobs the rest holds. */
int64_t probe_place(const struct probe *probe);

/* Why they hold no more than `jobs`. */
const char *probe_place_limit(const struct probe *probe, int64_t jobs);

/* A node's units that are of the probe's flavor and kind. `node` may be NULL. */
quantity_milli probe_advertised(const struct probe *probe, const struct fleet_node *node);

/* Fills in what the row says of devices. */
void probe_count_devices(const struct probe *probe, struct supply_row *row);

/* Recalls */

/* All that could leave the probe's nodes, soonest first. */
leaver_list probe_list_leavers(const struct probe *probe);

/* Raises the row's later figures above those for now, as far as recalls allow. */
void probe_recall(struct probe *probe, const leaver_list *leavers, struct supply_row *row);

void funnel_count(const struct cohort *cohort, const struct supply_query *query,
                  struct supply_report *report);

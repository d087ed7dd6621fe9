/* The claims that are served, and what the nodes mean for each. */
#pragma once

#include "plan/nodes/node_map.h"

struct claimant {
    const struct job *job;
    pod_requests requests;
    instant_ms ready_by;

    /* claimants_survey() */
    bool steerable;
    bool short_of_nodes; /* what is idle does not hold it */
    bool awaits_nodes;   /* it is short of them, or was until just now */
    spot_list arriving;  /* free room that its answer sends it to, in place of `requests` */

    /* node_victims_choose() */
    bool has_no_place;   /* even with all gone that may be recalled for it */
    instant_ms clear_at; /* when the last work that it needs off its nodes will be gone */
    spot_list place;     /* steering_plan() has the last word on it */

    /* steering_plan() */
    bool waits; /* at the gate, for its place to be clear */

    /* node_contention_weigh() and placement_risk_weigh() */
    bool overtakes; /* it could take an earlier claim's place, so the gate must hold it */
    bool in_doubt;  /* where earlier claims land decides whether it has a place */
};

struct claimants {
    LIST(struct claimant) all; /* earliest first */
    job_list jobs;             /* the same */
    struct node_map *map;
    bool any_short;
    /* What no_nodes_diagnosis.c keeps from one claim to the next. */
    struct diagnosis {
        struct node_map *maps[3][2]; /* by what is imagined, and whether the claim has a promise */
        pod_list strays;             /* with GPUs, and no Workload */
    } * diagnosis;
};

/* A map for the claimants, and for all other work that the gate may have to count. */
struct node_map *claimants_map_new(const struct cohort *cohort, const struct claimants *claimants);

/* Tries `all`, of which the caller has set `job` and `ready_by`, on the idle nodes. */
void claimants_survey(const struct cohort *cohort, struct claimants *claimants);

/* Whether each that can have a place has one by its time, given who leaves. */
bool claimants_fit(const struct claimants *claimants, const departure_list *departures);

/* If so, makes those their `place`. */
void claimants_note_places(struct claimants *claimants, const departure_list *departures);

bool job_has_unschedulable_pod(const struct job *job);

/* It is admitted, and some of its pods have no node yet. */
static inline bool job_awaits_nodes(const struct job *job)
{
    return job->state == JOB_ADMITTED && job->presence == STAYING && !job->placed_at;
}

/* Tells the map how much of each node no recall could free. */
void together_find_firm(struct node_map *map);

/* Keeps the requests that must not open a new node or domain to those with firm work. True if there
 * are any. */
bool together_weigh(struct claimants *claimants);
bool together_binds(const struct claimant *claimant);

/* Lets it open a node after all, or failing that a domain. False if it could already. */
bool together_give_up(struct claimant *claimant);

/* Whether reclaimd could keep it from its nodes for a while. */
static inline bool claimant_can_be_held(const struct claimant *claimant)
{
    return claimant->job->state == JOB_AT_GATE || claimant->job->state == JOB_HELD;
}

/* Finds each its cheapest place. `candidates` are all that can be recalled, most worth sparing
 * first. Returns, by job index, whether that job must leave. */
const bool *node_victims_choose(struct claimants *claimants, const victim_list *candidates);

/* The first claim that could use a node, now or once it is cleared, and the first such that
 * `awaits_nodes`. */
struct node_interest {
    const struct claimant *wanted_by, *awaited_by;
};

/* By host index; NULL if no claim awaits nodes. */
const struct node_interest *node_contention_find(const struct claimants *claimants,
                                                 const departure_list *departures);

/* Sets `overtakes` on each that could take a node that an earlier one needs. */
void node_contention_weigh(struct claimants *claimants, const departure_list *departures);

/* Whether a loan's waiting pod would take a node that is being cleared. */
bool node_contention_is_rival(const struct claimants *claimants, const struct job *loan);

/* Sets `in_doubt`, and `overtakes` on each that would put an earlier one in doubt. */
void placement_risk_weigh(struct claimants *claimants);

/* What it is that leaves a claim no place. */
struct why no_nodes_diagnose(const struct claimants *claimants, const struct job *claim);

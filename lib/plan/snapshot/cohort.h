/* One root cohort as one plan sees it. All of it lives in the plan's arena.
 *
 * Outside this folder a cohort and its jobs are constant. A step hands back its result, whose type
 * is declared in its own folder, so a file can read the results of earlier stages only. */
#pragma once

#include "base/compare.h"
#include "base/text.h"
#include "plan/output.h"
#include "plan/reasons.h"
#include "plan/trial.h"

/* How late reclaimd's own writes may make a recall before the planner counts it as late. It comes
 * out of the promise's allowance. */
#define REACTION_MS (2 * SECOND_MS)

/* One resource of one flavor. As in Kueue, `fr` stands for one: it is its place in the cohort's
 * list. */
struct flavor_resource {
    const char *flavor, *resource;
    bool is_pooled;         /* firm work may borrow it: see quota/holdings.h */
    bool decides_ownership; /* it is one of the policy's `resources`, and so has the rest */
    bool has_nodes;         /* if it has none, they may come on demand, and quota alone counts */
    bool sliced;            /* by its nodes' labels, or by the policy */
    int64_t replicas;       /* the fewest units that any of its nodes makes of a GPU, or 0 */
    bool wants_marks;       /* steering is on, and Kueue leaves the node to the scheduler */
    bool steered;           /* and its nodes have them */
    size_t usable_nodes;
    quantity_milli absent;  /* quota that no node stands for, in whatever state */
    quantity_milli missing; /* quota with no usable device behind it */
    quantity_milli devices; /* the usable ones, and those in use on nodes that are only cordoned */
};

struct amount {
    size_t fr;
    quantity_milli quantity;
};
typedef LIST(struct amount) amounts; /* at most one for each `fr` */

/* What a node of the quota tree has of one flavor's resource, in Kueue's terms. */
struct quota_share {
    const struct fleet_quota *quota; /* or NULL */
    quantity_milli nominal;
    quantity_milli subtree;  /* its own quota and what its children lend it */
    quantity_milli unshared; /* of that, what its lendingLimit keeps from its parent */
    quantity_milli ceiling;  /* on its usage; FLEET_NO_LIMIT leaves that to its parent */
    quantity_milli owned;    /* its own quota, and what it may draw on Cohorts below the root */
    duration_ms horizon; /* a tenant's; for such a Cohort, the shortest of all who may draw on it */
};

/* A ClusterQueue or a cohort, in the tree that lends quota. */
struct quota_node {
    const char *name;
    const struct quota_node *parent;
    const struct quota_share *shares; /* by `fr` */
    size_t index;
};

struct tenant {
    struct quota_node quota;
    const struct fleet_queue *queue; /* NULL for the stand-in of queues that are gone */
    const struct policy_tenant *entry;
    const struct policy_class *const *classes;
    size_t class_count;
    duration_ms horizon;
    bool displaces; /* withinClusterQueue is LowerPriority */
};

typedef LIST(const struct job *) job_list;

/* What was gathered of a line of pending work: see decide/backlog.h. */
struct front {
    struct fleet_line *line;
    job_list jobs;
};

struct cohort {
    struct fleet *fleet;
    const struct fleet_scope *scope;
    const struct policy *policy; /* or NULL */
    instant_ms now;
    bool enforcing, paused;
    bool steers;

    LIST(struct flavor_resource) flavor_resources;
    const struct quota_node *root;
    LIST(const struct quota_node *) quota_nodes; /* parents first */
    LIST(struct tenant) tenants;                 /* by name */
    struct tenant stray;
    duration_ms shortest_horizon;

    job_list jobs;
    /* Without the many that just run, which most steps can pass over. From step 2 on they are in
     * the order in which they fill quota. */
    job_list need_attention;
    LIST(struct front) fronts;
    size_t unread_lines; /* that have no front here */

    /* What the steps have returned so far. Only plan.c sets these. */
    const struct ownership *ownership;
    const struct shares *shares; /* NULL without fairSharing */
    const struct claims *claims;
    const struct selection *selection;
    const struct turns *turns;
    const struct fences *fences;

    /* The two ledgers. Each step adds what it has decided, so that later steps count it. */
    quantity_milli *used; /* see quota_tree.h */
    struct bound *bound;
    struct trial *trial;

    /* Where the output goes. */
    struct plan *plan;
    struct arena *arena;
    struct plan_report *report;
};

/* Whether `time` has come. If it has not, the plan wakes then. */
#define REACHED(cohort, time) plan_reached((cohort)->plan, (cohort)->now, time)

#define SAY(cohort, ...) arena_printf((cohort)->arena, __VA_ARGS__)

/* A zeroed array with an item for each `fr`. */
#define NEW_BY_FR(cohort, type) ARENA_NEW((cohort)->arena, type, (cohort)->flavor_resources.count)

static inline bool decides_ownership(const struct cohort *cohort, size_t fr)
{
    return cohort->flavor_resources.items[fr].decides_ownership;
}

/* Which nodes other pods keep a pod from, by the scheduler's rules: affinity and anti-affinity
 * between pods, host ports, and topology spread.
 *
 * Each rule is a count of some pods in each domain. The map only notes which pods come and go, and
 * a count catches up when it is next asked, so a rule costs nothing to the work that it does not
 * concern. */
#pragma once

#include "fleet/health.h"
#include "plan/snapshot/job.h"

/* A pod, or each of a pod set's, as the rules of others see it. */
struct neighbour {
    const char *ns;
    const fleet_pod_labels *labels;
    const struct fleet_pod_rules *rules; /* or NULL */
    bool terminating;
};

/* The pods that have come and gone in one map's placement. */
struct neighbourhood;

/* The rules that bear on one pod set. */
struct neighbour_rules;

/* For placing these jobs. NULL, which the next four accept, if no rule could bear on them. */
struct neighbourhood *neighbourhood_new(const struct cohort *cohort, const job_list *jobs);

/* So many such pods come to a host, or with fewer than none, go. A trial can take that back. */
void neighbourhood_note(struct neighbourhood *all, size_t host, struct neighbour pod, int64_t pods);
void neighbourhood_note_pod(struct neighbourhood *all, const struct fleet_pod *pod, int sign);

/* Forgets all that was noted; or keeps what has been so far through later resets. */
void neighbourhood_reset(struct neighbourhood *all);
void neighbourhood_settle(struct neighbourhood *all);

struct neighbour neighbour_of(const struct job *job, const struct fleet_pod_set *set);

/* Which nodes a spread is measured over, whether or not they take pods. */
struct spread_scope {
    bool (*includes)(const void *context, const struct fleet_node *node,
                     const struct fleet_spread *spread);
    const void *context;
};

/* NULL if there are none. With no `scope`, spreads are left out. */
struct neighbour_rules *neighbour_rules_of(struct neighbourhood *all, const struct job *job,
                                           const struct fleet_pod_set *set,
                                           const struct spread_scope *scope);

/* The node label whose one value all the set's pods must share, since they follow the first of
 * them; or NULL. */
const char *neighbour_rules_huddle(const struct neighbour_rules *rules);

/* Whether they let one more of its pods onto the host now. */
bool neighbour_rules_allow(const struct neighbour_rules *rules, size_t host);

/* Whether this placed pod is one that must leave before its pods can have `host`. With
 * NEIGHBOUR_ANY_HOST, whether it is so for some host. */
#define NEIGHBOUR_ANY_HOST SIZE_MAX
bool neighbour_rules_barred_by(const struct neighbour_rules *rules, const struct fleet_pod *pod,
                               size_t host);

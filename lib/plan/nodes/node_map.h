/* What is free on each node, and whether some pods fit there.
 *
 * It follows the scheduler on resources, selectors, affinity, taints, volumes and the rules between
 * pods, and Kueue on topology. Anything else shows up as a stall. */
#pragma once

#include "fleet/health.h"
#include "plan/nodes/neighbours.h"
#include "plan/rules/eviction_rules.h"

struct node_space {
    const struct fleet_node *node; /* NULL if it takes no pods */
    quantity_milli *idle;          /* by resource, with all pods there */
    quantity_milli *free;          /* by resource, in the placement being tried */
    quantity_milli devices;        /* of all kinds that decide ownership */
    quantity_milli firm_now, firm; /* of those, what no recall could free; likewise */
    bool cut_off;                  /* its pair canary has failed */
    bool taken;                    /* by that placement */
};
typedef LIST(struct node_space *) node_list;
typedef LIST(node_list) domain_list;

/* Pods of one shape that need placing, all within one of the domains. */
struct pod_request {
    quantity_milli *needs; /* of one pod, by resource */
    int64_t count;
    domain_list domains;
    bool shut_out;                       /* of some node, for its planned drain */
    struct neighbour pod;                /* all zeroes if no rule could select it */
    const struct neighbour_rules *rules; /* or NULL */
    const struct fleet_pod_set *set;
    size_t device; /* the first resource that it needs and that decides ownership, or 0 */
    bool firm;
    bool joins;              /* it may only go where firm work is: see together.c */
    domain_list all_domains; /* if `domains` are only those of them that have firm work */
};
typedef LIST(struct pod_request) pod_requests;

/* Some of a request's pods, on one node. */
struct node_spot {
    struct node_space *space;
    const struct pod_request *request;
    int64_t pods;
};
typedef LIST(struct node_spot) spot_list;

struct node_map {
    const struct cohort *cohort;
    LIST(const char *) resources; /* "pods", and those that any of its jobs needs */
    LIST(struct node_space) all;  /* by host index */
    LIST(size_t) devices;         /* the resources that decide ownership */
    spot_list *spots;             /* if it is set, node_take() adds to it */
    struct ranked_node *ranking;  /* scratch */
    bool any_cut_off;
    bool mended; /* nodes that are not ready, or have failed, take pods too */
    bool bare;   /* requests leave out volumes, and the rules between pods */
    struct neighbourhood *neighbourhood;

    /* Kept by pod_requests.c: the domains that have been found so far; and each list of domains
     * that any request has, once. */
    LIST(struct known_domains {
        const struct fleet_shape *shape; /* NULL for pods that may go anywhere in their flavors */
        uint64_t flavors;                /* a hash */
        const char *level;
        uint64_t closed; /* a hash of the nodes that are left out for their drains */
        domain_list domains;
    })
    known_domains;
    LIST(domain_list) layouts;
};

/* A job that leaves, or could, and when it is gone. */
struct departure {
    const struct job *job;
    instant_ms gone_at;
};
typedef LIST(struct departure) departure_list;

static inline bool host_is_usable(const struct fleet_host *host)
{
    return host->node && fleet_node_takes_pods(host->node) && !fleet_host_failure(host);
}

/* For placing these jobs. With none, it has no nodes. */
struct node_map *node_map_new(const struct cohort *cohort, const job_list *jobs, bool mended);

static inline size_t node_index(const struct node_map *map, const struct node_space *space)
{
    return (size_t)(space - map->all.items);
}

/* Begins a new placement, with every pod that is there now. */
void node_map_reset(struct node_map *map);

/* Makes the placement so far the one with which each new one begins. */
void node_map_settle(struct node_map *map);

/* Begins one without the work that could leave for this claim. */
void node_map_empty_for(struct node_map *map, const struct job *claim);

/* Frees what a job's pods hold; or with -1, puts them back. */
void node_map_vacate(struct node_map *map, const struct job *job, int sign);
void node_map_vacate_pod(struct node_map *map, const struct fleet_pod *pod, int sign);

/* Vacates the departures from `next` on that are gone by `time`, and returns the new `next`. */
size_t node_map_vacate_until(struct node_map *map, const departure_list *departures, size_t next,
                             instant_ms time);

/* Takes the tightest nodes in the first domain that holds the pods; for firm pods, those with the
 * most firm work. False if there are none, with some perhaps taken. */
bool node_map_place(struct node_map *map, const pod_requests *requests);

/* The same, but takes all or nothing. */
bool node_map_place_whole(struct node_map *map, const pod_requests *requests);

quantity_milli node_map_devices_in(const struct node_map *map, const fleet_requests *requests);

static inline bool node_is_open_to(const struct node_space *space,
                                   const struct pod_request *request)
{
    return !request->joins || space->firm > 0;
}

/* Whether the node has room for one more of the request's pods, and the pods around allow it. */
bool node_accepts(const struct node_map *map, const struct node_space *space,
                  const struct pod_request *request);

/* How many of the request's pods fit into `free`, going by resources alone. */
int64_t node_holds(const struct node_map *map, const quantity_milli *free,
                   const struct pod_request *request);
void node_take(struct node_map *map, struct node_space *space, const struct pod_request *request,
               int64_t pods);

/* Adds what a pod holds to `free`; or with -1, takes it away. */
void node_count_pod(const struct node_map *map, quantity_milli *free, const struct fleet_pod *pod,
                    int sign);

/* The victims and the work that is leaving anyway, soonest gone first. It reuses `list`. */
void departures_list(const struct cohort *cohort, const victim_list *victims, departure_list *list);
void departures_sort(departure_list *list);

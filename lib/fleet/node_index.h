/* Which nodes offer a resource of a flavor. Every plan asks, and nodes seldom change, so the fleet
 * keeps each answer until one does. */
#pragma once

#include "fleet/fleet.h"

struct fleet_offer {
    const struct fleet_host *host;
    quantity_milli devices;
};

struct fleet_node_index {
    const char *flavor, *resource;
    bool has_nodes;        /* that have the resource; or none is ready, so that they may */
    int64_t replicas;      /* the fewest units that any of them makes of a GPU, or 0 */
    bool time_sliced, mps; /* how those that make several do it */
    bool any_marked;
    quantity_milli largest;                   /* the most that any of them offers */
    quantity_milli capacity;                  /* of them all, whatever their state */
    LIST(struct fleet_offer) offers;          /* of those that are ready and not cordoned */
    LIST(const struct fleet_host *) cordoned; /* and of those that are ready and cordoned */
    struct fleet_node_index *next;
};

/* It is the fleet's, and good until the fleet next changes. */
const struct fleet_node_index *fleet_node_index(struct fleet *fleet, const char *flavor_name,
                                                const char *resource);

/* Brings each host's `index` up to date, and returns how many there are. */
size_t fleet_number_hosts(struct fleet *fleet);

/* For the fleet itself: a host has come or gone, or a node or a flavor has changed. */
void fleet_forget_node_indexes(struct fleet *fleet);

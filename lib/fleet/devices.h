/* Devices that come through DRA, counted as if nodes advertised them and pods asked for them.
 *
 * Kueue charges a DeviceClass to quota under a name from its configuration, and a class can also
 * stand behind an extended resource. The fleet adds each device, under every such name of every
 * class that selects it, to its node's `allocatable` and to the `requests` of the pod that holds or
 * wants it. So the planner places and bills these devices as it does a device plugin's. */
#pragma once

#include "fleet/cel.h"
#include "fleet/fleet.h"

struct fleet_device {
    const char *id; /* "DRIVER/POOL/DEVICE" */
    struct cel_device facts;
    bool tainted;
    uint64_t classes; /* kept by the fleet: a bit for each of its `counted_classes` */
};

struct fleet_device_slice {
    struct fleet_object object;
    const char *node; /* NULL if its devices are not one node's */
    const char *pool; /* "DRIVER/POOL" */
    int64_t generation;
    LIST(struct fleet_device) devices;
    bool classified;   /* kept by the fleet, as is the next */
    uint64_t doubtful; /* the classes of which it cannot be told whether they select its devices */
};

struct fleet_device_class {
    struct fleet_object object;
    receipt_texts selectors;
    const char *extended_resource;
};

struct fleet_device_request {
    const char *class_name; /* NULL if Kueue would refuse to count the request */
    int64_t count;
    receipt_texts selectors;
};

struct fleet_device_template {
    struct fleet_object object;
    LIST(struct fleet_device_request) requests;
};

/* A class that Kueue maps, or that serves an extended resource. */
struct fleet_counted_class {
    const char *name;
    const char *resource; /* of the quota that it is charged to; NULL if it is not mapped */
    const char *extended_resource;
    bool by_amount;
    const char *unplaced; /* why its devices are not counted on nodes, or NULL */
};

/* Adds what one pod takes on a node through these templates to `requests`, and what Kueue charges
 * for it to `charge`. False if only Kueue can tell that. The lists borrow their names. */
bool fleet_count_templates(const struct fleet *fleet, struct arena *arena, const char *ns,
                           const receipt_texts *templates, fleet_requests *requests,
                           fleet_requests *charge);

/* The class behind an extended resource that Kueue charges under another name, or NULL. */
const struct fleet_counted_class *fleet_class_renaming(const struct fleet *fleet,
                                                       const char *resource);

/* A copy of the list, with such resources under both names. */
fleet_requests fleet_with_quota_names(const struct fleet *fleet, struct arena *arena,
                                      const fleet_requests *requests);

/* Whether the host has enough devices, but not of the class or kind that the templates ask for. */
bool fleet_host_has_wrong_devices(const struct fleet *fleet, const struct fleet_host *host,
                                  const char *ns, const receipt_texts *templates);

/* Inside the fleet. */

/* Brings `counted_classes` and every slice's devices up to date. */
void fleet_classify_devices(struct fleet *fleet, bool classes_changed);

/* Sets the `allocatable` and `unhealthy` of the host's node. */
void fleet_count_node_devices(const struct fleet *fleet, const struct fleet_host *host);

/* Sets the pod's `devices` and `tenure.requests`. A list that changes gets new items. `host` is
 * its own, or NULL. */
void fleet_count_pod_devices(const struct fleet *fleet, struct fleet_pod *pod,
                             const struct fleet_host *host);

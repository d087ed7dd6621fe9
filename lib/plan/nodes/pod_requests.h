/* Which pods a job still needs placed, and the nodes that each may use. */
#pragma once

#include "plan/nodes/node_map.h"

/* The map must have been made for this job's resources. */
pod_requests pod_requests_of(struct node_map *map, const struct job *job);

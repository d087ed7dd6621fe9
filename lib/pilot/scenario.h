/* A pilot's scenario: the work that fills a test pool, and the owners who then return.
 * docs/reference/pilot.md describes the file. */
#pragma once

#include "fleet/objects.h"

#include <jansson.h>

#define PILOT_KIND "ReclaimPilot"

/* One item of `mix` or `returns`. */
struct pilot_entry {
    const char *name, *cluster_queue;
    const char *class_name, *ns, *figure; /* each may be NULL */
    int line;
    int64_t count;
    bool returns, stands_in;
    duration_ms after; /* from when the mix has settled */
    duration_ms lasts; /* from its start until the pilot deletes it, or TIME_NEVER */
    json_t *manifest;  /* a Job */

    /* Found by pilot/pool.h, and borrowed from the fleet. */
    struct {
        const char *ns, *local_queue;
        const struct policy_class *class;
        const struct fleet_flavor *flavor; /* if Kueue could pick one that the class may not use */
    } place;
};

/* It owns all that it points to. All zeroes is an empty one. */
struct pilot_scenario {
    const char *cohort;
    int64_t rounds;
    duration_ms timeout; /* for each stage of a round; 0 unless stated */
    LIST(struct pilot_entry) entries;
    struct arena arena;
};

/* Reports every problem in one pass, and returns whether there were none. A relative `file` is
 * read from `folder`. Either way, clear the scenario afterwards. */
bool pilot_scenario_parse(struct pilot_scenario *scenario, const char *text, size_t size,
                          const char *folder, struct policy_remarks *problems);

void pilot_scenario_clear(struct pilot_scenario *scenario);

int64_t pilot_jobs_a_round(const struct pilot_scenario *scenario);

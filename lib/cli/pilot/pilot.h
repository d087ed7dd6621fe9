/* Inside `pilot`: what its scenarios, drills and clean-ups share. */
#pragma once

#include "cli/session.h"
#include "pilot/flight.h"

struct cli_pilot_wishes {
    const char *path, *ns;
    duration_ms timeout; /* 0 unless it was given */
    bool drill, cleanup, check, dry_run, yes;
};

/* One run. The flight points to the other two. */
struct cli_pilot_run {
    struct cli_session *session;
    const struct cli_pilot_wishes *wishes;
    struct pilot_scenario scenario;
    struct pilot_record record;
    struct pilot_flight flight;
    bool swept; /* nothing that it created is left */
};

enum cli_status cli_pilot_play(struct cli_pilot_run *pilot);
enum cli_status cli_pilot_drill(struct cli_pilot_run *pilot);
enum cli_status cli_pilot_cleanup(struct cli_pilot_run *pilot);

/* Whether a Service would send traffic to a placed entry's pods. If one might, `why` says so. */
enum cli_pilot_traffic { CLI_NO_TRAFFIC, CLI_TRAFFIC_UNKNOWN, CLI_TRAFFIC };
enum cli_pilot_traffic cli_pilot_traffic(struct cli_session *session,
                                         const struct pilot_entry *entry, struct error *why);

/* Each of these returns false after setting the session's error. */

/* Lists the problems on standard error. */
bool cli_pilot_refuse(struct cli_pilot_run *pilot, const struct policy_remarks *problems);

/* Connects, and loads the policies and queues. */
bool cli_pilot_load(struct cli_pilot_run *pilot);

/* Makes sure that reclaimd enforces the scenario's cohort, places its entries, and fills in the
 * flight. The session's states, flavors and LocalQueues must not be loaded again. */
bool cli_pilot_prepare(struct cli_pilot_run *pilot);

/* Unless --yes was given, asks on the terminal. */
bool cli_pilot_confirm(struct cli_pilot_run *pilot, const char *question);

/* Says what the pilot will create: on standard error, or under --dry-run as its result. */
void cli_pilot_announce(struct cli_pilot_run *pilot, const char *caution);

/* Sweeps the flight, and says what is left if that fails. `why` is the reason for an early end, or
 * NULL. True if there was none and nothing is left. */
bool cli_pilot_land(struct cli_pilot_run *pilot, const char *why);

cli_text_printer cli_pilot_print_results;

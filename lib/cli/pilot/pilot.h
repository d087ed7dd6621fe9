/* Inside `pilot`: what its scenarios, drills and clean-ups share. */
#pragma once

#include "cli/session.h"
#include "pilot/run.h"

struct cli_pilot_args {
    const char *path, *ns;
    duration_ms timeout; /* 0 unless it was given */
    bool drill, cleanup, check, dry_run, yes;
};

/* One use of the command. `run` points to the scenario and the record. */
struct cli_pilot_context {
    struct cli_session *session;
    const struct cli_pilot_args *args;
    struct pilot_scenario scenario;
    struct pilot_record record;
    struct pilot_run run;
    bool swept; /* nothing that it created is left */
};

enum cli_status cli_pilot_play(struct cli_pilot_context *pilot);
enum cli_status cli_pilot_drill(struct cli_pilot_context *pilot);
enum cli_status cli_pilot_cleanup(struct cli_pilot_context *pilot);

/* Whether a Service would send traffic to a placed entry's pods. If one might, `why` says so. */
enum cli_pilot_traffic { CLI_NO_TRAFFIC, CLI_TRAFFIC_UNKNOWN, CLI_TRAFFIC };
enum cli_pilot_traffic cli_pilot_traffic(struct cli_session *session,
                                         const struct pilot_entry *entry, struct error *why);

/* Each of these returns false after setting the session's error. */

/* Lists the problems on standard error. */
bool cli_pilot_refuse(struct cli_pilot_context *pilot, const struct policy_remarks *problems);

/* Connects, and loads the policies and queues. */
bool cli_pilot_load(struct cli_pilot_context *pilot);

/* Makes sure that reclaimd enforces the scenario's cohort, places its entries, and fills in the
 * run. The session's states, flavors and LocalQueues must not be loaded again. */
bool cli_pilot_prepare(struct cli_pilot_context *pilot);

/* Unless --yes was given, asks on the terminal. */
bool cli_pilot_confirm(struct cli_pilot_context *pilot, const char *question);

/* Says what the pilot will create: on standard error, or under --dry-run as its result. */
void cli_pilot_announce(struct cli_pilot_context *pilot, const char *caution);

/* Sweeps the run, and says what is left if that fails. `why` is the reason for an early end, or
 * NULL. True if there was none and nothing is left. */
bool cli_pilot_finish(struct cli_pilot_context *pilot, const char *why);

cli_text_printer cli_pilot_print_results;

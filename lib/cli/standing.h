/* Where work stands now, from what was recorded. The Workload wins over a receipt, which is only as
 * fresh as reclaimd's last write; a tenant may be able to read the receipts alone. */
#pragma once

#include "cli/session.h"
#include "fleet/fleet.h"

enum cli_state {
    CLI_WAITING,
    CLI_HELD,
    CLI_ADMITTED, /* and not known to run */
    CLI_RUNNING,
    CLI_UNDER_NOTICE,
    CLI_FINISHED,
    CLI_DELETED,
};

struct cli_standing {
    enum cli_state state;
    const char *reason, *message, *remedy; /* each may be NULL */
    instant_ms evict_at;                   /* under notice */
};

/* `sees_workloads` says whether work that has none is deleted. New strings are in `arena`. */
struct cli_standing cli_standing_of(const struct fleet_work *work, bool sees_workloads,
                                    struct arena *arena);

const char *cli_state_name(enum cli_state state);

/* The real recall that has yet to evict the work, or NULL. */
const struct fleet_reclaim_receipt *cli_pending_recall(const struct fleet_work *work);

/* status.c: the answer of `status`, as text. */
cli_text_printer cli_status_print;

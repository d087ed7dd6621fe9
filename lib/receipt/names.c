#include "receipt/names.h"

#include "base/memory.h"
#include "base/text.h"
#include "receipt/receipt.h"

/* In the order of the enums in receipt.h. */
#define NAMES(table, ...)                                           \
    static const char *const table##_names[] = {NULL, __VA_ARGS__}; \
    const struct receipt_names table = {table##_names, COUNT_OF(table##_names)}

NAMES(receipt_modes, "observe", "enforce");
NAMES(receipt_verdicts, "Open", "Kept", "Missed", "Withdrawn", "NoPromise", "Unknown");
NAMES(receipt_stages, "Pending", "Admitted", "Placed", "Started");
NAMES(receipt_decisions, "Admitted", "Held", "WouldHold", "Preexisting", "Ungated");
NAMES(receipt_ownerships, "Owned", "Borrowed");
NAMES(receipt_owners, "Tenant", "Quota", "Reclaim", "Placement", "Node", "Controller");
NAMES(receipt_checks, "Unknown", "Passed", "Failed");
NAMES(receipt_sources, "Unknown", "ResourceClaim", "NVML", "Environment");
NAMES(receipt_ends, "Succeeded", "Failed", "Recalled", "Evicted", "Deleted", "Stopped");
NAMES(receipt_phases, "Planned", "Warned", "Checkpointed", "Evicted", "Released", "Resumed",
      "Settled", "Withdrawn");
NAMES(receipt_saveds, "Valid", "Invalid", "Missing", "NotRequired");
NAMES(receipt_accounts, "OwnAccount", "OtherAccount", "Unknown");
NAMES(receipt_extents, "Workload", "Pods");
NAMES(receipt_payers, "Borrower", "Provider");
NAMES(receipt_depths, "Structure", "Content");
NAMES(receipt_proofs, "Manifest", "Marker", "Renamed", "Shape", "Word", "Exit", "Command");
NAMES(receipt_evidences, "Word", "Read", "LaterStep", "EarlierStep", "Snapshot");
NAMES(receipt_snapshots, "NotTaken", "Taken", "Restored", "NotRestored");
NAMES(receipt_outcomes, "Resumed", "Restarted", "Unknown", "Replaced", "NotResumed");

#define CAUSE_NAME(constant, name, ...) name,
NAMES(receipt_causes, RECALL_CAUSES(CAUSE_NAME));

const char *receipt_name(const struct receipt_names *names, unsigned value)
{
    return value < names->count ? names->names[value] : NULL;
}

unsigned receipt_value(const struct receipt_names *names, const char *name)
{
    int index = text_index(name, names->names, names->count);

    return index < 0 ? 0 : (unsigned)index;
}

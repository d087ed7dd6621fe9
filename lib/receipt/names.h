/* How receipts spell their enums. */
#pragma once

#include <stddef.h>

struct receipt_names {
    const char *const *names; /* by value; the first is NULL, for "not recorded" */
    size_t count;
};

extern const struct receipt_names receipt_modes, receipt_verdicts, receipt_stages,
    receipt_decisions, receipt_ownerships, receipt_owners, receipt_checks, receipt_sources,
    receipt_ends, receipt_phases, receipt_causes, receipt_saveds, receipt_depths, receipt_accounts,
    receipt_extents, receipt_payers, receipt_proofs, receipt_evidences, receipt_snapshots,
    receipt_outcomes;

const char *receipt_name(const struct receipt_names *names, unsigned value); /* NULL for 0 */
unsigned receipt_value(const struct receipt_names *names, const char *name); /* 0 if unknown */

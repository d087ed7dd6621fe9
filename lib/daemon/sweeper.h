/* Empties a namespace of the receipts that it cannot keep, and that the fleet does not follow.
 *
 * In a namespace that is being deleted, it moves each closed receipt to reclaimd's own. Anywhere,
 * it deletes the originals of those that have moved. Nothing is deleted before its copy is stored,
 * and the chart's admission policy keeps the namespace waiting until then, so a sweep that is cut
 * short loses nothing. Open receipts are left to the control, which orders the writes to them. */
#pragma once

#include "control/control.h"

struct sweeper;

/* Uses the options' loop, client, lease and fleet. */
struct sweeper *sweeper_new(const struct control_options *options);
void sweeper_free(struct sweeper *sweeper); /* accepts NULL */

/* Takes the fleet's `unswept`, and sweeps each until nothing is left to do there. */
void sweeper_take(struct sweeper *sweeper);

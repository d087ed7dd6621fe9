/* Keeps what reclaimd publishes of its policies in step with the fleet: each cohort's quota log and
 * priced spans, for invoices, and beside each LocalQueue a ReclaimTerms, for its tenant. No plan
 * reads either, and none waits for them. */
#pragma once

#include "control/control.h"

struct publisher;

/* Uses all of the options but `counts` and `instance`. */
struct publisher *publisher_new(const struct control_options *options);
void publisher_free(struct publisher *publisher); /* accepts NULL */

/* Call it at least twice a second, while the fleet is current and divided. */
void publisher_run(struct publisher *publisher);

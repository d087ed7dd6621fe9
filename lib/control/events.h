/* Inside the control: tells of what was done, in the log, the counts and Events.
 *
 * Events come last and are not state, so one that cannot be sent is dropped. */
#pragma once

#include "control/queued_write.h"

struct events;

struct events *events_new(const struct control_options *options);
void events_free(struct events *events);

/* For a write that has taken effect. */
void events_tell(struct events *events, const struct queued_write *item);

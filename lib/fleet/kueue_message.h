/* Kueue's reason for not admitting a workload, made fit for its tenant to read.
 *
 * Kueue's own words can name another tenant: a preemptor's queue, the taints of nodes that are set
 * aside, a flavor. So nothing is copied but numbers and the names of the workload's own resources,
 * and what is not recognised is left out. */
#pragma once

#include "base/arena.h"

/* What a message speaks of. It can be several things, one for each flavor that Kueue tried. */
enum kueue_topic {
    KUEUE_INVALID_REQUESTS = 1, /* which it checks before it looks at quota */
    KUEUE_PREEMPTION = 2,
    KUEUE_QUOTA_IN_USE = 4,
    KUEUE_TOPOLOGY = 8,
    KUEUE_UNDECLARED = 16,  /* a resource that its queue does not list */
    KUEUE_CROWDED_OUT = 32, /* it fitted, until Kueue had dealt with another queue's head */
};

struct kueue_message {
    const char *text; /* NULL if it has said nothing */
    enum kueue_topic topics;
};

/* Keeps `text`, which may be NULL. */
struct kueue_message kueue_message_read(const char *text);

/* In plain words, in `arena`; or NULL if none of it can be passed on. */
const char *kueue_message_restate(struct arena *arena, struct kueue_message message);

/* The next flavor whose quota `*text` speaks of, in `arena`; or NULL. It moves `*text` past it. */
const char *kueue_message_next_flavor(struct arena *arena, const char **text);

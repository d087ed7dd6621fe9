/* The pod's ReclaimAgent: keeps it in existence, follows its spec and writes its status.
 *
 * Nothing here blocks or fails. Whatever goes wrong, a missing token included, is logged and tried
 * again. */
#pragma once

#include "agent/notice.h"

struct event_base;
struct agent_link;

/* Called from the loop at each sight of the object, with or without a notice. */
typedef void agent_link_spec(void *context, const struct agent_notice *notice, bool is_dismissed);

/* `service_account_dir` may be NULL, and must outlive the link. */
struct agent_link *agent_link_new(struct event_base *loop, const char *service_account_dir,
                                  agent_link_spec *on_spec, void *context);
void agent_link_free(struct agent_link *link);

/* NULL until a token has been read. */
const char *agent_link_pod_uid(const struct agent_link *link);

/* Takes over a merge patch for the whole status, which replaces any that is still unsent. */
void agent_link_report(struct agent_link *link, json_t *status);

/* Whether the status has yet to be written, and there is a token with which to do it. */
bool agent_link_is_behind(const struct agent_link *link);

/* Whether a write awaits its answer. */
bool agent_link_is_writing(const struct agent_link *link);

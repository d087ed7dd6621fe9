/* The pod's ReclaimAgent: keeps it in existence, follows its spec and writes its status.
 *
 * Nothing here blocks or fails. Whatever goes wrong, a missing token included, is logged and tried
 * again. */
#pragma once

#include "agent/notice.h"

struct event_base;
struct agent_api_sync;

/* Called from the loop at each sight of the object, with or without a notice. */
typedef void agent_api_sync_spec(void *context, const json_t *object);

/* `service_account_dir` may be NULL, and must outlive the result. */
struct agent_api_sync *agent_api_sync_new(struct event_base *loop, const char *service_account_dir,
                                          agent_api_sync_spec *on_spec, void *context);

/* The same under `try`, where `channel`, a socket of packets, takes the API server's place. Whole
 * objects come from it, and whole statuses go to it. */
struct agent_api_sync *agent_api_sync_new_local(struct event_base *loop, int channel,
                                                agent_api_sync_spec *on_spec, void *context);
void agent_api_sync_send(int channel, const json_t *message);
json_t *agent_api_sync_receive(int channel); /* a new reference, or NULL if nothing waits */

void agent_api_sync_free(struct agent_api_sync *api);

/* NULL until a token has been read. */
const char *agent_api_sync_pod_uid(const struct agent_api_sync *api);

/* Takes over a merge patch for the whole status, which replaces any that is still unsent. */
void agent_api_sync_report(struct agent_api_sync *api, json_t *status);

/* Whether the status has yet to be written, and there is a token with which to do it. */
bool agent_api_sync_is_behind(const struct agent_api_sync *api);

/* Whether a write awaits its answer. */
bool agent_api_sync_is_writing(const struct agent_api_sync *api);

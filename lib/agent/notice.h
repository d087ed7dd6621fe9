/* A notice of eviction, and the file that tells the job of it. */
#pragma once

#include "base/json.h"

#define AGENT_NOTICE_ID_BYTES 1024

struct agent_notice {
    char id[AGENT_NOTICE_ID_BYTES]; /* empty for no notice */
    instant_ms notice_at;
    instant_ms evict_at;
};

/* From a ReclaimAgent. */
struct agent_notice agent_notice_decode(const json_t *object);

/* How much of a notice that arrived `age` ago is left. The node's clock may be behind reclaimd's,
 * so this is never more than the notice's own length allows. */
duration_ms agent_notice_left(const struct agent_notice *notice, instant_ms now, duration_ms age);

/* Replaces the file in one step, or for no notice removes it. Blocks. */
bool agent_notice_publish(const struct agent_notice *notice, const char *path, struct error *error);

/* A path for one of the agent's files that is writable even on a read-only root filesystem, for the
 * caller to free. `pod_uid` may be NULL. */
char *agent_default_path(const char *name, const char *pod_uid, const char *suffix);

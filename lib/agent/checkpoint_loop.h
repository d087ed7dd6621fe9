/* What a worker does with the checkpoint folder, or with the verify command if there is one. Each
 * sends its first finding when the job may go ahead, and then each new checkpoint for as long as
 * the agent lives. */
#pragma once

#include "agent/read_watch.h"
#include "agent/settings.h"
#include "checkpoint/checkpoint.h"

enum agent_request_kind {
    AGENT_REQUEST_NONE,
    AGENT_REQUEST_LOOK,
    AGENT_REQUEST_TAKE_WORD, /* the job says that it has saved */
    AGENT_REQUEST_LAST_LOOK, /* the job is over, so nothing need settle */
};

/* From the agent to a checkpoint loop, which looks at once. */
struct agent_request {
    enum agent_request_kind kind;
    duration_ms deadline; /* of the notice, by time_monotonic() */
    char path[PATH_MAX];  /* that the job's word named, or empty */
};

/* From a checkpoint loop to the agent. */
struct agent_news {
    struct checkpoint found; /* Missing if there is nothing new */
    enum agent_reading reading;
    bool is_last_look;
};

/* The first finding is what to resume from, and is not sent until the volume or the command has
 * answered in full. It is not the path `failed`, which may be NULL. The rest are valid in
 * structure. */
void agent_checkpoint_loop_routine(const struct agent_settings *settings, const char *failed,
                                   int channel);

/* The first finding is Missing, and means that whatever is written from now on is newer than the
 * notice. The rest answer it, or are Missing to show that a look has ended. `deadline` is by
 * time_monotonic(). A verify command must print more than `known_step` to answer. */
void agent_checkpoint_loop_notice(const struct agent_settings *settings, duration_ms deadline,
                                  int64_t known_step, int channel);

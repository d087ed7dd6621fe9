/* What a worker does with the checkpoint folder, or with the verify command if there is one. Each
 * sends its first finding when the job may go ahead, and then each new checkpoint for as long as
 * the agent lives. */
#pragma once

#include "agent/reading.h"
#include "agent/settings.h"
#include "checkpoint/checkpoint.h"

enum agent_errand {
    AGENT_ERRAND_NONE,
    AGENT_ERRAND_LOOK,
    AGENT_ERRAND_TAKE_WORD, /* the job says that it has saved */
    AGENT_ERRAND_LAST_LOOK, /* the job is over, so nothing need settle */
};

/* From the agent to a patrol, which looks at once. */
struct agent_order {
    enum agent_errand errand;
    duration_ms deadline; /* of the notice, by time_monotonic() */
    char path[PATH_MAX];  /* that the job's word named, or empty */
};

/* From a patrol to the agent. */
struct agent_news {
    struct checkpoint found; /* Missing if there is nothing new */
    enum agent_reading reading;
    bool is_last_look;
};

/* The first finding is what to resume from, and is not sent until the volume or the command has
 * answered in full. The rest are valid in structure. */
void agent_patrol_routine(const struct agent_settings *settings, int channel);

/* The first finding is Missing, and means that whatever is written from now on is newer than the
 * notice. The rest answer it, or are Missing to show that a look has ended. `deadline` is by
 * time_monotonic(). A verify command must print more than `known_step` to answer. */
void agent_patrol_notice(const struct agent_settings *settings, duration_ms deadline,
                         int64_t known_step, int channel);

/* The agent's own end.
 *
 * A ReclaimAgent goes with its pod, so an agent whose answer may be news stays until reclaimd has
 * recorded it. A pod has not succeeded while its sidecar runs, so a sidecar whose job is unfinished
 * stays until reclaimd has had the pod deleted. The kubelet ends either stay with the grace. */
#include "agent/snapshot_flow.h"
#include "base/log.h"
#include "http/timer.h"

/* For the last status. A slow API server gets longer, unless an owner may be waiting. */
#define FLUSH_PATIENCE SECOND_MS
#define SLOW_FLUSH_PATIENCE (5 * SECOND_MS)
#define POLL_INTERVAL 10

void agent_leave_at_once(struct agent *agent)
{
    if (agent->phase != PHASE_FLUSHING)
        agent->leaving_since = time_monotonic();
    agent->phase = PHASE_FLUSHING;
    http_timer_set(agent->exit_timer, 0);
}

void agent_leave(struct agent *agent, int code, bool job_is_unfinished)
{
    bool has_news = under_notice(agent) && keeps_checkpoints(agent) && !agent->answered_in_time;

    agent->exit_code = code;
    agent->phase = PHASE_STAYING;
    if (agent->stop_signal == SIGTERM)
        agent->status.exit = job_is_unfinished ? AGENT_EXIT_UNFINISHED
                             : has_news        ? AGENT_EXIT_STOPPED
                                               : AGENT_EXIT_NONE;
    if (agent->status.exit || agent->report_is_held)
        agent_tell_api(agent);
    if (agent->status.exit && !agent->is_dismissed)
        log_info("the job is over; waiting for reclaimd to note how it ended");
    else
        agent_leave_at_once(agent);
}

void agent_on_exit_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    duration_ms patience = agent_api_sync_is_writing(agent->api) && !agent->stop_signal
                               ? SLOW_FLUSH_PATIENCE
                               : FLUSH_PATIENCE;

    if ((agent_api_sync_is_behind(agent->api) || agent_snapshots_are_tidying(agent)) &&
        time_monotonic() < agent->leaving_since + patience)
        http_timer_set(agent->exit_timer, POLL_INTERVAL);
    else
        event_base_loopbreak(agent->loop);
}

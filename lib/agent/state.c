#include "agent/state.h"

#include "base/log.h"

#include <stdio.h>

/* The first status waits for the devices, unless it is urgent, as is asking for a key. */
void agent_tell_api(struct agent *agent)
{
    agent->report_is_held = agent->device_scan && !under_notice(agent) && !agent->snapshots &&
                            agent->phase < PHASE_LAST_LOOK;
    if (!agent->report_is_held)
        agent_api_sync_report(agent->api, agent_status_patch(&agent->status, agent->notice.id));
}

void agent_excuse(struct agent *agent, const char *reason)
{
    if (reason)
        log_warn("no save is to be expected", "reason", reason);
    error_set(&agent->status.excuse, "%s", reason ?: "");
    if (under_notice(agent))
        agent_tell_api(agent);
}

void agent_miss_hook(struct agent *agent)
{
    if (agent->hook && !agent->hook_has_spoken && !agent->status.excuse.text[0])
        agent_excuse(agent,
                     "save: auto had found no Trainer of Transformers or Lightning at work. "
                     "It finds none if the job replaces PYTHONPATH rather than add to it, "
                     "or runs python with -I, -E or -S. For other jobs there is save: snapshot");
}

/* A sidecar cannot tell when the job starts again, so its file follows the newest checkpoint. */
void agent_offer(struct agent *agent, const struct checkpoint *found)
{
    if (!agent->settings->resume_file || found->verdict != CHECKPOINT_VALID)
        return;
    agent->resume_from = *found;
    agent->file_is_stale = true;
}

struct agent_worker *agent_start_worker(struct agent *agent, void (*work)(void *, int),
                                        void (*on_news)(void *, const void *), duration_ms patience)
{
    struct agent_worker_options options = {work, on_news, agent, patience,
                                           sizeof(struct agent_news)};

    return agent_worker_start(agent->loop, &options);
}

void agent_end_loop(struct agent_checkpoint_loop *loop)
{
    agent_worker_free(loop->worker);
    *loop = (struct agent_checkpoint_loop){0};
}

void agent_ask_loop(const struct agent *agent, struct agent_checkpoint_loop *loop,
                    enum agent_request_kind kind, const char *path)
{
    /* The grace may end at any moment, which leaves no time for checksums. */
    bool hurries = agent->stop_signal || !under_notice(agent);
    struct agent_request order = {kind, hurries ? time_monotonic() : agent_notice_deadline(agent),
                                  ""};

    snprintf(order.path, sizeof(order.path), "%s", path ?: "");
    if (agent_worker_order(loop->worker, &order, sizeof(order)))
        loop->owes_last_look |= kind == AGENT_REQUEST_LAST_LOOK;
}

struct agent_report agent_stuck(const struct agent *agent, duration_ms silence)
{
    const struct agent_settings *settings = agent->settings;
    struct agent_report verdict = {checkpoint_unanswered(settings->checkpoint_dir ?: "", silence),
                                   time_now()};

    if (settings->verify_command)
        error_set(&verdict.checkpoint.reason, "verify command: no answer for %s",
                  duration_format(silence).text);
    return verdict;
}

duration_ms agent_notice_deadline(const struct agent *agent)
{
    duration_ms now = time_monotonic();

    return now + agent_notice_left(&agent->notice, time_now(), now - agent->notice_arrived);
}

/* A notice, from its arrival to its answer or withdrawal.
 *
 * The agent notes which checkpoints exist, writes the notice file, sends the signal, and then looks
 * for a new checkpoint. A hung volume holds up each of the first two for VOLUME_PATIENCE at most,
 * and gives Invalid just before the eviction. */
#include "agent/snapshot_flow.h"
#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"
#include "http/timer.h"

/* A checkpoint loop that has long been silent this close to eviction is reported as stuck. */
#define STUCK_MARGIN (2 * SECOND_MS)

static void run_notice_loop(void *context, int channel)
{
    const struct agent *agent = context;
    const struct checkpoint *known = &agent->status.latest.checkpoint;

    agent_checkpoint_loop_notice(
        agent->settings, agent_notice_deadline(agent),
        known->verdict == CHECKPOINT_VALID ? known->step : CHECKPOINT_NO_STEP, channel);
}

void agent_on_watchdog(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    duration_ms now = time_monotonic(), silence = now - agent->loop_heard;
    duration_ms early =
        GREATER(agent_notice_deadline(agent) - STUCK_MARGIN - now, VOLUME_PATIENCE - silence);

    if (early > 0) {
        http_timer_set(agent->watchdog, early);
    } else if (agent->status.answer.checkpoint.verdict != CHECKPOINT_VALID) {
        agent->status.answer = agent_stuck(agent, silence);
        log_warn("cannot verify", "reason", agent->status.answer.checkpoint.reason.text);
        agent_tell_api(agent);
    }
}

static void take_answer(struct agent *agent, struct checkpoint found)
{
    struct agent_report *answer = &agent->status.answer;
    bool is_known = agent_report_is_of(answer, &found);

    if (found.verdict == CHECKPOINT_VALID && !found.proof && agent->exit_is_proof)
        found.proof = CHECKPOINT_PROOF_EXIT;
    if (is_known && (answer->checkpoint.proof || !found.proof))
        return;
    if (found.verdict == CHECKPOINT_VALID)
        log_info(found.proof ? "checkpoint verified"
                             : "checkpoint verified, but nothing proves it whole; notice runs on",
                 "path", found.path);
    else if (answer->checkpoint.verdict != CHECKPOINT_INVALID)
        log_warn("checkpoint is not valid, or not yet", "reason", found.reason.text);
    *answer = (struct agent_report){found, time_now()};
    agent->answered_in_time = found.proof && !agent->stop_signal;
    agent_exit_state_save(&agent->exit_state, time_monotonic());
    agent_offer(agent, &found);
    agent_tell_api(agent);
}

static void on_notice_news(void *context, const void *sent)
{
    const struct agent_news *news = sent;
    struct agent *agent = context;

    if (news)
        agent->loop_heard = time_monotonic();
    if (!news)
        log_warn("verification is slow to answer, or its worker has died");
    else if (news->found.verdict != CHECKPOINT_MISSING)
        take_answer(agent, news->found);
    agent->awaits_listing = false;
    agent_note_look(agent, &agent->notice_loop, news);
    agent_advance(agent);
}

static void begin_notice(struct agent *agent, const struct agent_notice *notice)
{
    log_info("notice given", "evictAt", time_format(notice->evict_at).text);
    agent->notice = *notice;
    agent->notice_arrived = time_monotonic();
    if (!keeps_checkpoints(agent))
        return;
    agent_miss_hook(agent);
    agent->reading_is_mixed = true;
    /* Lest a save from before the notice be found after it, and pass for an answer. */
    if (!agent->settings->verify_command)
        agent_ask_loop(agent, &agent->routine_loop, AGENT_REQUEST_LOOK, NULL);
    agent->loop_heard = agent->notice_arrived;
    http_timer_set(agent->watchdog, 0);
    agent->awaits_listing = true;
    agent->notice_loop.worker =
        agent_start_worker(agent, run_notice_loop, on_notice_news, VOLUME_PATIENCE);
}

static void end_notice(struct agent *agent)
{
    log_info("notice withdrawn");
    agent_snapshots_end_notice(agent);
    /* A job that has exited is judged by what it knew. */
    if (agent->phase < PHASE_LAST_LOOK)
        agent_exit_state_withdraw(&agent->exit_state, agent->notice_arrived,
                                  agent->notice.evict_at - agent->notice.notice_at);
    agent->notice = (struct agent_notice){0};
    agent->awaits_listing = agent->answered_in_time = false;
    event_del(agent->watchdog);
    agent_end_loop(&agent->notice_loop);
    agent_signaller_free(TAKE(agent->signaller));
    if (agent->status.answer.checkpoint.verdict == CHECKPOINT_VALID)
        agent->status.latest = agent->status.answer;
    agent->status.answer = (struct agent_report){0};
    agent_tell_api(agent);
    if (agent->phase == PHASE_PARKED)
        agent_prepare_start(agent);
}

static void take_notice(struct agent *agent, const struct agent_notice *notice)
{
    if (!text_equal(notice->id, agent->notice.id)) {
        if (under_notice(agent))
            end_notice(agent);
        if (notice->id[0])
            begin_notice(agent, notice);
    } else if (notice->evict_at != agent->notice.evict_at) {
        agent->notice = *notice;
        agent_ask_loop(agent, &agent->notice_loop, AGENT_REQUEST_LOOK, NULL);
        if (agent->notice_loop.worker)
            http_timer_set(agent->watchdog, 0);
    } else {
        return;
    }
    agent->file_is_stale = true;
    agent_advance(agent);
}

void agent_on_spec(void *context, const json_t *object)
{
    struct agent *agent = context;
    struct agent_notice notice = agent_notice_decode(object);

    agent->is_dismissed = json_is_true(jsonx_at(object, "spec.dismissed"));
    if (agent->is_dismissed && agent->phase == PHASE_STAYING)
        agent_leave_at_once(agent);
    if (!is_leaving(agent))
        take_notice(agent, &notice);
    if (!is_leaving(agent) && agent_snapshots_take_grant(agent, object))
        agent_advance(agent);
}

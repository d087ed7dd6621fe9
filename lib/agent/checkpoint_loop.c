#include "agent/checkpoint_loop.h"

#include "agent/checkpoint_detect.h"
#include "agent/verifier.h"
#include "agent/worker.h"
#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"

#include <unistd.h>

#define NOTICE_POLL_INTERVAL 100
#define COMMAND_NOTICE_POLL_INTERVAL 500
#define START_RETRY_INTERVAL SECOND_MS

struct checkpoint_loop {
    const struct agent_settings *settings;
    int channel;
    struct agent_request request; /* the one being carried out */
    struct agent_read_watch watch;
};

static struct checkpoint_loop loop_new(const struct agent_settings *settings, int channel)
{
    return (struct checkpoint_loop){settings, channel, .watch = agent_read_watch(NULL)};
}

static bool is_last_look(const struct checkpoint_loop *loop)
{
    return loop->request.kind == AGENT_REQUEST_LAST_LOOK;
}

/* NULL for nothing new. */
static void tell(const struct checkpoint_loop *loop, const struct checkpoint *found)
{
    struct agent_news news = {.reading = loop->watch.seen, .is_last_look = is_last_look(loop)};

    /* The hook will say what was loaded, so reading alone is not taken for a resumption. */
    if (loop->settings->save == SAVE_BY_HOOK)
        news.reading = LESSER(news.reading, (enum agent_reading)AGENT_READING_PART);
    if (found)
        news.found = *found;
    agent_worker_send(loop->channel, &news, sizeof(news));
}

/* Until the next look is due or ordered. False if the agent is gone. */
static bool rest(struct checkpoint_loop *loop, duration_ms pause)
{
    duration_ms until = time_monotonic() + pause;

    loop->request.kind = AGENT_REQUEST_NONE;
    do {
        if (!agent_worker_pause(loop->channel, until - time_monotonic(), loop->watch.fd,
                                &loop->request, sizeof(loop->request)))
            return false;
        if (agent_reading_note(&loop->watch) && !is_last_look(loop))
            tell(loop, NULL);
    } while (!loop->request.kind && time_monotonic() < until);
    return true;
}

/* With a verify command, new means a higher step. */

/* One that is merely slow must not cost the job its checkpoint, so it is given ever longer. */
static struct checkpoint ask_until_answered(const struct agent_settings *settings)
{
    for (duration_ms limit = settings->verify_timeout;; limit = LESSER(2 * limit, DURATION_MAX)) {
        duration_ms began = time_monotonic();
        struct checkpoint found = agent_verifier_run(settings, limit);

        if (found.verdict == CHECKPOINT_VALID || time_monotonic() - began < limit)
            return found;
        log_warn("cannot tell yet what to resume from", "reason", found.reason.text);
    }
}

static void ask_routinely(struct checkpoint_loop *loop)
{
    const struct agent_settings *settings = loop->settings;
    const struct checkpoint offered = ask_until_answered(settings);
    enum checkpoint_trend trend = CHECKPOINT_TREND_UNKNOWN;
    bool is_local = offered.verdict == CHECKPOINT_VALID && offered.path[0] == '/' &&
                    !text_equal(offered.path, settings->checkpoint_dir);

    /* A command shows only the latest step, so earlier ones may be written again unseen. A later
     * step therefore counts only if the job was seen to read the checkpoint. */
    loop->watch = agent_read_watch(is_local ? offered.path : NULL);
    loop->watch.seen = AGENT_READING_NONE;
    tell(loop, &offered);
    for (int64_t step = offered.step; rest(loop, settings->poll_interval);) {
        struct checkpoint found = agent_verifier_run(settings, settings->verify_timeout);
        bool is_new = found.verdict == CHECKPOINT_VALID && found.step != step;

        agent_reading_forget(&loop->watch);
        if (is_new && trend != CHECKPOINT_TREND_EARLIER)
            trend = found.step < offered.step ? CHECKPOINT_TREND_EARLIER : CHECKPOINT_TREND_LATER;
        step = is_new ? found.step : step;
        found.trend = trend;
        if (is_new || is_last_look(loop))
            tell(loop, is_new ? &found : NULL);
    }
}

/* An answer is a step above both the last one reported and what the command printed as the notice
 * began. The job may be told before a slow first run has ended. If that run prints the new step,
 * nothing answers, and the notice runs its full length. */
static void ask_under_notice(struct checkpoint_loop *loop, int64_t known_step)
{
    const struct agent_settings *settings = loop->settings;
    struct checkpoint reported = {0};
    struct checkpoint found = agent_verifier_run(settings, settings->verify_timeout);
    int64_t step = GREATER(known_step, found.step);

    tell(loop, NULL);
    while (rest(loop, COMMAND_NOTICE_POLL_INTERVAL)) {
        found = agent_verifier_run(settings, settings->verify_timeout);
        /* A valid answer stands: the command may well fail while the next is being written. */
        bool is_new = found.verdict == CHECKPOINT_VALID
                          ? found.step > step
                          : reported.verdict != CHECKPOINT_VALID &&
                                !text_equal(found.reason.text, reported.reason.text);

        if (is_new) {
            step = GREATER(step, found.step);
            reported = found;
        }
        tell(loop, is_new ? &found : NULL);
    }
}

/* With a folder, the detector says what is new. */

static void look(const struct checkpoint_loop *loop, struct agent_detector *detector,
                 duration_ms now)
{
    const struct agent_request *order = &loop->request;

    if (order->kind >= AGENT_REQUEST_TAKE_WORD &&
        agent_detector_take_word(detector, order->path[0] ? order->path : NULL, now)) {
        struct checkpoint found = detector->reported;

        if (order->kind == AGENT_REQUEST_TAKE_WORD && !found.proof)
            found.proof = CHECKPOINT_PROOF_WORD;
        tell(loop, &found);
    } else if (agent_detector_look(detector, now) || order->kind >= AGENT_REQUEST_TAKE_WORD) {
        tell(loop, &detector->reported);
    } else if (detector->under_notice) {
        tell(loop, NULL);
    }
}

static void keep_looking(struct checkpoint_loop *loop, struct agent_detector *detector,
                         duration_ms interval)
{
    for (duration_ms pause = interval; rest(loop, pause);) {
        duration_ms began = time_monotonic();

        detector->deadline = loop->request.deadline;
        look(loop, detector, began);
        agent_reading_forget(&loop->watch);
        /* A look that was slow earns the volume a longer rest. */
        pause = detector->settling ? LESSER(interval, AGENT_DETECTOR_SETTLE) : interval;
        pause += LESSER(time_monotonic() - began, SECOND_MS);
    }
}

/* Whatever a failed listing left out would be passed over at a start, and later pass for new. NULL
 * if the agent is gone. */
static struct checkpoint_listing *list_in_full(struct checkpoint_loop *loop,
                                               duration_ms retry_interval)
{
    do {
        AUTO_LISTING struct checkpoint_listing *listing =
            checkpoint_list(loop->settings->checkpoint_dir, loop->settings->checkpoint_pattern);

        if (!listing->incomplete)
            return TAKE(listing);
    } while (rest(loop, retry_interval));
    return NULL;
}

static struct agent_detector detector_new(const struct agent_settings *settings)
{
    return (struct agent_detector){.folder = settings->checkpoint_dir,
                                   .pattern = settings->checkpoint_pattern,
                                   .agent = getppid()};
}

static void look_routinely(struct checkpoint_loop *loop, const char *failed)
{
    const struct agent_settings *settings = loop->settings;
    CLEANUP(agent_detector_clear) struct agent_detector detector = detector_new(settings);
    /* The other half is kept for the structure of older ones, should this one fail. */
    duration_ms content_until = time_monotonic() + settings->resume_timeout / 2;
    AUTO_LISTING struct checkpoint_listing *listing = list_in_full(loop, START_RETRY_INTERVAL);

    if (!listing)
        return;

    struct checkpoint found = checkpoint_find(listing, content_until);
    if (text_equal(found.path, failed))
        found = checkpoint_find_fallback(listing, failed, content_until);
    detector.offered = found.verdict == CHECKPOINT_VALID ? &found : NULL;
    agent_detector_begin(&detector, listing);
    loop->watch = agent_read_watch(detector.offered ? found.path : NULL);
    tell(loop, &found);
    keep_looking(loop, &detector, settings->poll_interval);
}

static void look_under_notice(struct checkpoint_loop *loop)
{
    CLEANUP(agent_detector_clear) struct agent_detector detector = detector_new(loop->settings);
    AUTO_LISTING struct checkpoint_listing *listing = list_in_full(loop, NOTICE_POLL_INTERVAL);

    if (!listing)
        return;
    detector.under_notice = true;
    agent_detector_begin(&detector, listing);
    tell(loop, NULL);
    keep_looking(loop, &detector, NOTICE_POLL_INTERVAL);
}

void agent_checkpoint_loop_routine(const struct agent_settings *settings, const char *failed,
                                   int channel)
{
    struct checkpoint_loop loop = loop_new(settings, channel);

    if (settings->verify_command)
        ask_routinely(&loop);
    else
        look_routinely(&loop, failed);
}

void agent_checkpoint_loop_notice(const struct agent_settings *settings, duration_ms deadline,
                                  int64_t known_step, int channel)
{
    struct checkpoint_loop loop = loop_new(settings, channel);

    loop.request.deadline = deadline;
    if (settings->verify_command)
        ask_under_notice(&loop, known_step);
    else
        look_under_notice(&loop);
}

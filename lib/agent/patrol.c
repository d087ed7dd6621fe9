#include "agent/patrol.h"

#include "agent/scout.h"
#include "agent/verifier.h"
#include "agent/worker.h"
#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"

#include <unistd.h>

#define NOTICE_POLL_INTERVAL 100
#define COMMAND_NOTICE_POLL_INTERVAL 500
#define START_RETRY_INTERVAL SECOND_MS

struct patrol {
    const struct agent_settings *settings;
    int channel;
    struct agent_order order; /* the one being carried out */
    struct agent_reading_watch watch;
};

static struct patrol patrol_new(const struct agent_settings *settings, int channel)
{
    return (struct patrol){settings, channel, .watch = agent_reading_watch(NULL)};
}

static bool is_last_look(const struct patrol *patrol)
{
    return patrol->order.errand == AGENT_ERRAND_LAST_LOOK;
}

/* NULL for nothing new. */
static void tell(const struct patrol *patrol, const struct checkpoint *found)
{
    struct agent_news news = {.reading = patrol->watch.seen, .is_last_look = is_last_look(patrol)};

    if (found)
        news.found = *found;
    agent_worker_send(patrol->channel, &news, sizeof(news));
}

/* Until the next look is due or ordered. False if the agent is gone. */
static bool rest(struct patrol *patrol, duration_ms pause)
{
    duration_ms until = time_monotonic() + pause;

    patrol->order.errand = AGENT_ERRAND_NONE;
    do {
        if (!agent_worker_pause(patrol->channel, until - time_monotonic(), patrol->watch.fd,
                                &patrol->order, sizeof(patrol->order)))
            return false;
        if (agent_reading_note(&patrol->watch) && !is_last_look(patrol))
            tell(patrol, NULL);
    } while (!patrol->order.errand && time_monotonic() < until);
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

static void ask_routinely(struct patrol *patrol)
{
    const struct agent_settings *settings = patrol->settings;
    const struct checkpoint offered = ask_until_answered(settings);
    enum checkpoint_course course = CHECKPOINT_COURSE_UNKNOWN;

    tell(patrol, &offered);
    for (int64_t step = offered.step; rest(patrol, settings->poll_interval);) {
        struct checkpoint found = agent_verifier_run(settings, settings->verify_timeout);
        bool is_new = found.verdict == CHECKPOINT_VALID && found.step != step;

        if (is_new && course != CHECKPOINT_COURSE_EARLIER)
            course =
                found.step < offered.step ? CHECKPOINT_COURSE_EARLIER : CHECKPOINT_COURSE_LATER;
        step = is_new ? found.step : step;
        found.course = course;
        if (is_new || is_last_look(patrol))
            tell(patrol, is_new ? &found : NULL);
    }
}

static void ask_under_notice(struct patrol *patrol, int64_t known_step)
{
    const struct agent_settings *settings = patrol->settings;
    struct checkpoint reported = {0};
    struct checkpoint found = agent_verifier_run(settings, settings->verify_timeout);
    int64_t step = GREATER(known_step, found.step);

    tell(patrol, NULL);
    while (rest(patrol, COMMAND_NOTICE_POLL_INTERVAL)) {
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
        tell(patrol, is_new ? &found : NULL);
    }
}

/* With a folder, the scout says what is new. */

static void look(const struct patrol *patrol, struct agent_scout *scout, duration_ms now)
{
    const struct agent_order *order = &patrol->order;

    if (order->errand >= AGENT_ERRAND_TAKE_WORD &&
        agent_scout_take_word(scout, order->path[0] ? order->path : NULL, now)) {
        struct checkpoint found = scout->reported;

        if (order->errand == AGENT_ERRAND_TAKE_WORD && !found.proof)
            found.proof = CHECKPOINT_PROOF_WORD;
        tell(patrol, &found);
    } else if (agent_scout_look(scout, now) || order->errand >= AGENT_ERRAND_TAKE_WORD) {
        tell(patrol, &scout->reported);
    } else if (scout->under_notice) {
        tell(patrol, NULL);
    }
}

static void keep_looking(struct patrol *patrol, struct agent_scout *scout, duration_ms interval)
{
    for (duration_ms pause = interval; rest(patrol, pause);) {
        duration_ms began = time_monotonic();

        scout->deadline = patrol->order.deadline;
        look(patrol, scout, began);
        agent_reading_forget(&patrol->watch);
        /* A look that was slow earns the volume a longer rest. */
        pause = scout->settling ? LESSER(interval, AGENT_SCOUT_SETTLE) : interval;
        pause += LESSER(time_monotonic() - began, SECOND_MS);
    }
}

/* Whatever a failed listing left out would be passed over at a start, and later pass for new. NULL
 * if the agent is gone. */
static struct checkpoint_listing *list_in_full(struct patrol *patrol, duration_ms retry_interval)
{
    do {
        AUTO_LISTING struct checkpoint_listing *listing =
            checkpoint_list(patrol->settings->checkpoint_dir, patrol->settings->checkpoint_pattern);

        if (!listing->incomplete)
            return TAKE(listing);
    } while (rest(patrol, retry_interval));
    return NULL;
}

static struct agent_scout scout_new(const struct agent_settings *settings)
{
    return (struct agent_scout){.folder = settings->checkpoint_dir,
                                .pattern = settings->checkpoint_pattern,
                                .agent = getppid()};
}

static void look_routinely(struct patrol *patrol)
{
    const struct agent_settings *settings = patrol->settings;
    CLEANUP(agent_scout_clear) struct agent_scout scout = scout_new(settings);
    /* The other half is kept for the structure of older ones, should this one fail. */
    duration_ms content_until = time_monotonic() + settings->resume_timeout / 2;
    AUTO_LISTING struct checkpoint_listing *listing = list_in_full(patrol, START_RETRY_INTERVAL);

    if (!listing)
        return;

    struct checkpoint found = checkpoint_find(listing, content_until);
    scout.offered = found.verdict == CHECKPOINT_VALID ? &found : NULL;
    agent_scout_begin(&scout, listing);
    patrol->watch = agent_reading_watch(scout.offered ? found.path : NULL);
    tell(patrol, &found);
    keep_looking(patrol, &scout, settings->poll_interval);
}

static void look_under_notice(struct patrol *patrol)
{
    CLEANUP(agent_scout_clear) struct agent_scout scout = scout_new(patrol->settings);
    AUTO_LISTING struct checkpoint_listing *listing = list_in_full(patrol, NOTICE_POLL_INTERVAL);

    if (!listing)
        return;
    scout.under_notice = true;
    agent_scout_begin(&scout, listing);
    tell(patrol, NULL);
    keep_looking(patrol, &scout, NOTICE_POLL_INTERVAL);
}

void agent_patrol_routine(const struct agent_settings *settings, int channel)
{
    struct patrol patrol = patrol_new(settings, channel);

    (settings->verify_command ? ask_routinely : look_routinely)(&patrol);
}

void agent_patrol_notice(const struct agent_settings *settings, duration_ms deadline,
                         int64_t known_step, int channel)
{
    struct patrol patrol = patrol_new(settings, channel);

    patrol.order.deadline = deadline;
    if (settings->verify_command)
        ask_under_notice(&patrol, known_step);
    else
        look_under_notice(&patrol);
}

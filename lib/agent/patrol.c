#include "agent/patrol.h"

#include "agent/scout.h"
#include "agent/verifier.h"
#include "agent/worker.h"
#include "base/compare.h"
#include "base/text.h"

#include <unistd.h>

#define NOTICE_POLL_INTERVAL 100
#define COMMAND_NOTICE_POLL_INTERVAL 500

static void tell(int channel, const struct checkpoint *found)
{
    agent_worker_send(channel, found, sizeof(*found));
}

static void send_nothing_new(int channel)
{
    tell(channel, &(struct checkpoint){.verdict = CHECKPOINT_MISSING});
}

/* With a verify command, new means a higher step. */

static void ask_routinely(const struct agent_settings *settings, int channel)
{
    struct checkpoint found =
        agent_verifier_run(settings, LESSER(settings->verify_timeout, settings->resume_timeout));
    duration_ms deadline = 0;

    tell(channel, &found);
    for (int64_t step = found.step;
         deadline != AGENT_PATROL_LAST_LOOK &&
         agent_worker_pause(channel, settings->poll_interval, &deadline);) {
        found = agent_verifier_run(settings, settings->verify_timeout);
        if (found.verdict == CHECKPOINT_VALID && found.step != step) {
            step = found.step;
            tell(channel, &found);
        }
    }
}

static void ask_under_notice(const struct agent_settings *settings, int64_t known_step, int channel)
{
    struct checkpoint reported = {0};
    struct checkpoint found = agent_verifier_run(settings, settings->verify_timeout);
    int64_t step = GREATER(known_step, found.step);
    duration_ms deadline;

    send_nothing_new(channel);
    while (agent_worker_pause(channel, COMMAND_NOTICE_POLL_INTERVAL, &deadline)) {
        found = agent_verifier_run(settings, settings->verify_timeout);
        /* A valid answer stands: the command may well fail while the next is being written. */
        if (found.verdict == CHECKPOINT_VALID
                ? found.step > step
                : reported.verdict != CHECKPOINT_VALID &&
                      !text_equal(found.reason.text, reported.reason.text)) {
            step = GREATER(step, found.step);
            reported = found;
            tell(channel, &found);
        } else {
            send_nothing_new(channel);
        }
    }
}

/* With a folder, the scout says what is new. */

static void patrol(struct agent_scout *scout, duration_ms interval, int channel)
{
    for (duration_ms pause = interval; agent_worker_pause(channel, pause, &scout->deadline);) {
        duration_ms began = time_monotonic();

        if (agent_scout_look(scout, began))
            tell(channel, &scout->reported);
        else if (scout->under_notice)
            send_nothing_new(channel);
        if (scout->deadline == AGENT_PATROL_LAST_LOOK && !scout->settling)
            return;
        /* A look that was slow earns the volume a longer rest. */
        pause = scout->settling ? LESSER(interval, AGENT_SCOUT_SETTLE) : interval;
        pause += LESSER(time_monotonic() - began, SECOND_MS);
    }
}

static void look_routinely(const struct agent_settings *settings, int channel)
{
    CLEANUP(agent_scout_clear)
    struct agent_scout scout = {.folder = settings->checkpoint_dir, .agent = getppid()};
    /* The other half is kept for the structure of older ones, should this one fail. */
    duration_ms content_until = time_monotonic() + settings->resume_timeout / 2;
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list(scout.folder, scout.pattern);
    struct checkpoint found = checkpoint_find(listing, content_until);

    agent_scout_begin(&scout, listing);
    tell(channel, &found);
    patrol(&scout, settings->poll_interval, channel);
}

/* Whatever a failed listing left out would later pass for new. */
static bool try_to_begin(struct agent_scout *scout)
{
    AUTO_LISTING struct checkpoint_listing *listing =
        checkpoint_list(scout->folder, scout->pattern);

    agent_scout_begin(scout, listing);
    return !listing->incomplete;
}

static void look_under_notice(const struct agent_settings *settings, duration_ms deadline,
                              int channel)
{
    CLEANUP(agent_scout_clear)
    struct agent_scout scout = {
        .folder = settings->checkpoint_dir,
        .agent = getppid(),
        .under_notice = true,
        .deadline = deadline,
    };

    while (!try_to_begin(&scout))
        if (!agent_worker_pause(channel, NOTICE_POLL_INTERVAL, &scout.deadline))
            return;
    send_nothing_new(channel);
    patrol(&scout, NOTICE_POLL_INTERVAL, channel);
}

void agent_patrol_routine(const struct agent_settings *settings, int channel)
{
    (settings->verify_command ? ask_routinely : look_routinely)(settings, channel);
}

void agent_patrol_notice(const struct agent_settings *settings, duration_ms deadline,
                         int64_t known_step, int channel)
{
    if (settings->verify_command)
        ask_under_notice(settings, known_step, channel);
    else
        look_under_notice(settings, deadline, channel);
}

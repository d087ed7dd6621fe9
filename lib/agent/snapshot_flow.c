#include "agent/snapshot_flow.h"

#include "agent/relay.h"
#include "agent/snapshot/criu.h"
#include "agent/snapshot/snapshot.h"
#include "agent/snapshot/store.h"
#include "agent/snapshot/tree.h"
#include "base/compare.h"
#include "base/log.h"
#include "base/text.h"
#include "http/timer.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Kept back from a notice, for the report to reach reclaimd. */
#define REPORT_MARGIN (2 * SECOND_MS)
/* For the key, or for an earlier step to end, while the job has not been told. */
#define LONGEST_WAIT (30 * SECOND_MS)
/* A job that fails so soon after CRIU was killed may have been harmed by that. */
#define AFTERMATH MINUTE_MS

enum step {
    STEP_LOOKING, /* whether the folder has any snapshot. If not, the start waits for no key. */
    STEP_AWAITING_KEY,
    STEP_RESTORING,
    STEP_IDLE,
    STEP_DELETING,
    STEP_TAKING,
    STEP_TAKEN, /* the job is frozen */
    STEP_THAWING,
};

struct agent_snapshots {
    void (*advance)(struct agent *agent);
    struct envelope_recipient recipient;
    struct snapshot_grant grant;
    struct agent_relay relay;
    struct snapshot_task task;
    char *work_folder;

    enum step step;
    struct agent_worker *worker;
    struct event *timer; /* ends a wait, or a taking */
    bool has_litter;     /* this job may have a file that is of no more use */
    struct error missed; /* why the job started with no look at a snapshot */
    bool is_broken;      /* the job cannot go on */

    duration_ms deadline;
    struct error cut_off; /* why the taking was, or empty */
    bool gave_up;         /* on the notice in force */
};

struct snapshot_news {
    struct checkpoint found; /* Valid for success, whatever the step */
    struct snapshot_paths known_paths;
};

/* In workers. */

static struct snapshot_task task_of(const struct agent *agent)
{
    struct snapshot_task task = agent->snapshots->task;

    task.root = agent->job.pid;
    for (int i = 0; i < 2; i++)
        task.outputs[i] = agent_relay_reopen(&agent->snapshots->relay, i);
    return task;
}

static enum checkpoint_verdict verdict_if(bool is_true)
{
    return is_true ? CHECKPOINT_VALID : CHECKPOINT_INVALID;
}

/* It then stays until it is killed. So a restored job is its child, and cannot be reaped, until the
 * agent knows the job's pid. */
static void work(void *context, int channel)
{
    const struct agent *agent = context;
    const struct agent_snapshots *snapshots = agent->snapshots;
    const char *folder = agent->settings->checkpoint_dir;
    struct snapshot_news news = {0};

    /* It has no input or output, and no file of its own may take their numbers. */
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        dup2(STDERR_FILENO, fd);

    struct snapshot_task task = task_of(agent);
    if (snapshots->step == STEP_LOOKING)
        news.found.verdict = verdict_if(snapshot_store_has_any(folder));
    else if (snapshots->step == STEP_RESTORING)
        news.found = snapshot_restore(&task, &news.known_paths);
    else if (snapshots->step == STEP_TAKING)
        news.found = snapshot_take_now(&task, agent->notice.id, snapshots->deadline);
    else if (snapshots->step == STEP_THAWING)
        news.found.verdict = verdict_if(snapshot_thaw(&task, &news.found.reason));
    else
        snapshot_store_delete(folder, snapshots->grant.job);
    agent_worker_send(channel, &news, sizeof(news));
    agent_worker_pause(channel, TIME_NEVER, -1, &(char){0}, 1);
}

/* Reporting. */

static void report(struct agent *agent, enum agent_snapshot_outcome outcome, const char *notice_id,
                   const char *reason)
{
    static const char *const messages[] = {
        [AGENT_SNAPSHOT_NOT_TAKEN] = "no snapshot was taken",
        [AGENT_SNAPSHOT_TAKEN] = "snapshot taken and verified; the job is frozen",
        [AGENT_SNAPSHOT_RESTORED] = "snapshot restored",
        [AGENT_SNAPSHOT_NOT_RESTORED] = "the job does not go on from its snapshot",
    };
    struct agent_snapshot_report *told = &agent->status.snapshot;

    log_write(reason ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, messages[outcome], "reason", reason, NULL);
    told->outcome = outcome;
    snprintf(told->notice, sizeof(told->notice), "%s", notice_id);
    error_set(&told->reason, "%s", reason ?: "");
    agent_tell_api(agent);
}

static void give_up(struct agent *agent, const char *reason)
{
    agent->snapshots->gave_up = agent->file_is_stale = true;
    report(agent, AGENT_SNAPSHOT_NOT_TAKEN, agent->notice.id, reason);
}

/* The steps' ends. */

static void on_news(void *context, const void *sent);

static void begin(struct agent *agent, enum step step)
{
    struct agent_worker_options options = {work, on_news, agent, DURATION_MAX,
                                           sizeof(struct snapshot_news)};

    agent->snapshots->step = step;
    agent->snapshots->worker = agent_worker_start(agent->loop, &options);
}

static void end_looking(struct agent *agent, const struct snapshot_news *news)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (news->found.verdict == CHECKPOINT_INVALID) {
        error_set(&snapshots->missed, "it is not in the checkpoint folder");
        return;
    }
    snapshots->step = STEP_AWAITING_KEY;
    snapshots->has_litter = true;
    http_timer_set(snapshots->timer, agent->settings->resume_timeout);
}

static void end_restoring(struct agent *agent, const struct snapshot_news *news)
{
    struct agent_snapshots *snapshots = agent->snapshots;
    pid_t root = snapshots->task.traces->root;

    if (news->found.verdict != CHECKPOINT_VALID) {
        if (root && news->found.verdict == CHECKPOINT_MISSING)
            snapshot_tree_signal(root, SIGKILL);
        report(agent, AGENT_SNAPSHOT_NOT_RESTORED, snapshots->grant.restores,
               news->found.reason.text);
        return;
    }
    snapshots->task.known_paths = news->known_paths;
    agent->job.pid = root;
    agent->job.started = time_monotonic();
    if (is_leaving(agent)) {
        snapshot_tree_signal(root, SIGKILL);
        return;
    }
    agent->phase = PHASE_RUNNING;
    agent->status.started_at = time_now();
    agent->status.resumed_from = news->found;
    agent->status.latest = (struct agent_report){0}; /* it would pass for progress */
    report(agent, AGENT_SNAPSHOT_RESTORED, snapshots->grant.restores, NULL);
}

static void end_taking(struct agent *agent, const struct snapshot_news *news)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    event_del(snapshots->timer);
    if (snapshots->cut_off.text[0] || news->found.verdict != CHECKPOINT_VALID) {
        if (!snapshots->cut_off.text[0])
            give_up(agent, news->found.reason.text);
        begin(agent, STEP_THAWING);
        return;
    }
    snapshots->step = STEP_TAKEN;
    agent_end_loop(&agent->notice_loop); /* a save that it froze half-way is no news */
    agent->awaits_listing = false;
    agent->status.answer = (struct agent_report){news->found, time_now()};
    agent->answered_in_time = true;
    report(agent, AGENT_SNAPSHOT_TAKEN, agent->notice.id, NULL);
}

static void end_thawing(struct agent *agent, const struct snapshot_news *news)
{
    agent->snapshots->has_litter = true;
    if (agent->snapshots->task.traces->criu.killed_at)
        log_warn("CRIU did not let the job go, and was killed");
    if (agent->job.pid && news->found.verdict != CHECKPOINT_VALID) {
        log_error("the job cannot go on; it will start again", "reason", news->found.reason.text);
        agent->snapshots->is_broken = true;
        snapshot_tree_signal(agent->job.pid, SIGKILL);
    }
}

static void on_news(void *context, const void *sent)
{
    static void (*const ends[])(struct agent *, const struct snapshot_news *) = {
        [STEP_LOOKING] = end_looking,
        [STEP_RESTORING] = end_restoring,
        [STEP_TAKING] = end_taking,
        [STEP_THAWING] = end_thawing,
    };
    static const struct snapshot_news death = {
        .found.reason = {"the agent's worker died, perhaps for lack of memory"}};
    struct agent *agent = context;
    struct agent_snapshots *snapshots = agent->snapshots;
    enum step step = snapshots->step;

    agent_worker_free(TAKE(snapshots->worker));
    snapshots->step = STEP_IDLE;
    if (ends[step])
        ends[step](agent, sent ?: &death);
    snapshots->advance(agent);
}

static void cut_off(struct agent *agent, const char *reason)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (snapshots->cut_off.text[0])
        return;
    error_set(&snapshots->cut_off, "%s", reason);
    agent_worker_interrupt(snapshots->worker);
    give_up(agent, reason);
}

static void cut_off_late(struct agent *agent)
{
    duration_ms stalled = agent->snapshots->task.traces->criu.stalled;
    AUTO_FREE char *hang = mem_printf("CRIU made no progress for %s, and the time ran out",
                                      duration_format(stalled).text);

    cut_off(agent, stalled >= SNAPSHOT_CRIU_STALL
                       ? hang
                       : "it was not whole in the time that the notice leaves for it; use a class "
                         "with more notice, or a faster volume");
}

static bool is_wanted(const struct agent *agent)
{
    return agent->phase == PHASE_RUNNING && agent->job.pid && !agent->stop_signal &&
           agent_snapshots_hide_notice(agent) && agent->snapshots->step != STEP_TAKEN;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    static const char no_key[] = "reclaimd sent no key in time";
    struct agent *agent = context;
    struct agent_snapshots *snapshots = agent->snapshots;

    if (snapshots->step == STEP_AWAITING_KEY && !snapshots->grant.spec) {
        log_warn("starting without a look at the snapshots in the folder", "reason", no_key);
        error_set(&snapshots->missed, no_key);
        snapshots->step = STEP_IDLE;
    } else if (snapshots->step == STEP_TAKING && !snapshots->cut_off.text[0]) {
        cut_off_late(agent);
    } else if (is_wanted(agent)) {
        give_up(agent,
                snapshots->grant.spec ? "an earlier snapshot was still being undone" : no_key);
    }
    snapshots->advance(agent);
}

/* Their beginnings. */

/* A job that may be able to save by itself keeps half of its notice for that. */
static void begin_taking(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;
    duration_ms now = time_monotonic(), left = agent_notice_deadline(agent) - now;
    bool may_save = agent->settings->signal || agent->resume_from.verdict == CHECKPOINT_VALID ||
                    agent->status.latest.checkpoint.verdict == CHECKPOINT_VALID;
    duration_ms time = LESSER(left - REPORT_MARGIN, may_save ? left / 2 : left);

    if (time <= 0) {
        give_up(agent, "the notice is too short for one; use a class with more notice");
        return;
    }
    log_info("taking a snapshot", "within", duration_format(time).text);
    *snapshots->task.traces = (struct snapshot_traces){0};
    snapshots->cut_off = (struct error){0};
    snapshots->deadline = now + time;
    http_timer_set(snapshots->timer, time);
    begin(agent, STEP_TAKING);
}

static void decide_start(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    event_del(snapshots->timer);
    snapshots->step = STEP_IDLE;
    if (snapshots->grant.restores)
        begin(agent, STEP_RESTORING);
}

void agent_snapshots_advance(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;
    const struct snapshot_grant *grant = snapshots ? &snapshots->grant : NULL;

    if (!snapshots)
        return;
    if (snapshots->step == STEP_AWAITING_KEY && grant->spec && agent->phase == PHASE_READY)
        decide_start(agent);
    if (snapshots->missed.text[0] && grant->restores) {
        report(agent, AGENT_SNAPSHOT_NOT_RESTORED, grant->restores, snapshots->missed.text);
        snapshots->missed = (struct error){0};
    }
    if (is_wanted(agent) && grant->refusal)
        give_up(agent, grant->refusal);
    if (snapshots->step == STEP_IDLE && grant->job && snapshots->has_litter) {
        snapshots->has_litter = false;
        begin(agent, STEP_DELETING);
    }
    if (!is_wanted(agent))
        return;
    if (snapshots->step == STEP_IDLE && grant->job)
        begin_taking(agent);
    else if (!evtimer_pending(snapshots->timer, NULL))
        http_timer_set(snapshots->timer,
                       LESSER((agent_notice_deadline(agent) - time_monotonic()) / 4, LONGEST_WAIT));
}

/* What the rest of the agent asks and tells. */

bool agent_snapshots_take_grant(struct agent *agent, const json_t *object)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (!snapshots || snapshots->grant.spec ||
        !snapshot_grant_decode(object, &snapshots->recipient, &snapshots->grant))
        return false;
    if (snapshots->grant.refusal)
        log_warn("no snapshot can be taken", "reason", snapshots->grant.refusal);
    return true;
}

bool agent_snapshots_delay_start(const struct agent *agent)
{
    return agent->snapshots && agent->snapshots->step != STEP_IDLE &&
           agent->snapshots->step != STEP_DELETING;
}

const int *agent_snapshots_prepare_job(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (!snapshots)
        return NULL;
    snapshots->task.known_paths = snapshots->task.own_paths;
    snapshot_tree_raise_pids();
    return snapshots->relay.write_ends;
}

bool agent_snapshots_hide_notice(const struct agent *agent)
{
    return agent->snapshots && under_notice(agent) && !agent->snapshots->gave_up;
}

void agent_snapshots_end_notice(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (!snapshots)
        return;
    if (snapshots->step == STEP_TAKING)
        cut_off(agent, "the notice was withdrawn");
    if (snapshots->step == STEP_TAKEN) {
        agent->status.answer = (struct agent_report){0};
        begin(agent, STEP_THAWING);
    }
    if (snapshots->step > STEP_RESTORING)
        event_del(snapshots->timer);
    snapshots->gave_up = false;
}

/* A job that ran on after its snapshot would do that work twice. */
bool agent_snapshots_stop_job(struct agent *agent)
{
    enum step step = agent->snapshots ? agent->snapshots->step : STEP_IDLE;

    if (step == STEP_TAKEN && agent->job.pid)
        snapshot_tree_signal(agent->job.pid, SIGKILL);
    else if (step == STEP_TAKING)
        cut_off(agent, "its pod was stopped before the snapshot was whole");
    else if (agent_snapshots_hide_notice(agent))
        give_up(agent, "its pod was stopped before the snapshot could begin");
    return step == STEP_TAKEN;
}

int agent_snapshots_note_exit(struct agent *agent, int code)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (!snapshots)
        return code;
    if (snapshots->step == STEP_TAKING)
        cut_off(agent, "the job exited meanwhile");
    if (snapshots->step != STEP_TAKEN)
        return code;
    snapshots->is_broken = true;
    return agent->stop_signal ? AGENT_KILLED_BY(agent->stop_signal) : code;
}

/* An exit that may be an answer to the notice leads to a new start as it is. */
static bool may_be_harmed(const struct agent *agent)
{
    duration_ms killed_at = agent->snapshots->task.traces->criu.killed_at;

    return killed_at > agent->job.started && agent->exit_code &&
           agent->exited - killed_at < AFTERMATH &&
           !agent_exit_may_be_answer(&agent->exit_state, agent->exit_code, agent->exited);
}

/* A restored job may have missed a connection, or something else that no check knows of. Without
 * the snapshot it would have started from its own checkpoint, and so it now does. */
bool agent_snapshots_broke_job(struct agent *agent)
{
    struct agent_snapshots *snapshots = agent->snapshots;

    if (!snapshots || agent->stop_signal)
        return false;
    if (snapshots->is_broken || may_be_harmed(agent)) {
        snapshots->is_broken = false;
        return true;
    }
    if (!agent_status_is_restored(&agent->status) || !agent->exit_code || agent->has_saved ||
        agent->exit_state.told || agent->exited - agent->job.started >= LOADING_TIME)
        return false;

    AUTO_FREE char *reason =
        mem_printf("the job exited with %d soon after it was restored", agent->exit_code);
    agent->status.started_at = TIME_UNSET; /* reclaimd then waits for where it starts from */
    report(agent, AGENT_SNAPSHOT_NOT_RESTORED, snapshots->grant.restores, reason);
    return true;
}

bool agent_snapshots_are_tidying(const struct agent *agent)
{
    return agent->snapshots && agent->snapshots->step > STEP_IDLE &&
           agent->snapshots->step != STEP_TAKEN;
}

/* The clock that files get their times from. */
static instant_ms coarse_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

bool agent_snapshots_start(struct agent *agent, void (*advance)(struct agent *),
                           struct error *error)
{
    if (agent->settings->save != SAVE_BY_SNAPSHOT)
        return true;

    struct agent_snapshots *snapshots = agent->snapshots = mem_alloc(1, sizeof(*snapshots));
    struct snapshot_paths *paths = &snapshots->task.own_paths;
    struct error lack;

    snapshots->advance = advance;
    snapshots->recipient = envelope_new_recipient();
    snapshots->timer = mem_check(evtimer_new(agent->loop, on_timer, agent));
    snapshots->work_folder = agent_default_path("criu", agent_api_sync_pod_uid(agent->api), "");
    snapshots->task = (struct snapshot_task){
        agent->settings, &snapshots->grant, mem_shared(sizeof(struct snapshot_traces)),
        .work_folder = snapshots->work_folder, .since = coarse_time()};
    snprintf(paths->notice, sizeof(paths->notice), "%s", agent->notice_file);
    snprintf(paths->word, sizeof(paths->word), "%s", agent->word_file ?: "");
    if (!agent_relay_start(&snapshots->relay, agent->loop, error))
        return false;
    if (!snapshot_criu_check(&lack))
        log_warn("no snapshot can be taken", "reason", lack.text);
    agent->status.snapshot.public_key = snapshots->recipient.public_key;
    agent_tell_api(agent);
    begin(agent, STEP_LOOKING);
    return true;
}

static void drop_link(const char *known, const char *own)
{
    if (!text_equal(known, own))
        unlink(known);
}

void agent_snapshots_free(struct agent_snapshots *snapshots)
{
    if (!snapshots)
        return;
    agent_worker_free(snapshots->worker);
    agent_relay_clear(&snapshots->relay);
    drop_link(snapshots->task.known_paths.notice, snapshots->task.own_paths.notice);
    drop_link(snapshots->task.known_paths.word, snapshots->task.own_paths.word);
    event_free(snapshots->timer);
    munmap(snapshots->task.traces, sizeof(*snapshots->task.traces));
    json_decref(snapshots->grant.spec);
    free(snapshots->work_folder);
    free(snapshots);
}

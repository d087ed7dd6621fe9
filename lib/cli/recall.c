#include "cli/cohorts.h"
#include "cli/job.h"
#include "cli/leader.h"
#include "cli/request.h"

struct args {
    duration_ms notice;
    bool undo;
};

/* A workload whose recall was requested. Loading anew voids all pointers into the fleet. */
struct asked {
    const char *uid, *subject;
    int64_t attempt;
};
typedef LIST(struct asked) asked_list;

/* What reclaimd's receipt says of it, once there is anything to say. */
static const char *news_of(struct cli_session *session, const struct asked *asked)
{
    const struct fleet_work *work = fleet_work(session->fleet, asked->uid);

    if (!work)
        return NULL;
    LIST_EACH(recall, &work->recalls) {
        const struct reclaim_receipt *record = &(*recall)->record;

        if (record->attempt != asked->attempt || record->extent == EXTENT_PODS ||
            record->phase == PHASE_WITHDRAWN)
            continue;
        if (record->evicted_at)
            return "it has been evicted";
        if (record->notice_at)
            return CLI_SAY(session, "it has notice, and is evicted by %s",
                           time_format(record->evict_at).text);
        if (!record->announced_at)
            return record->message;
    }
    return NULL;
}

static void follow(struct cli_journal *journal, const char *ns, const asked_list *all)
{
    struct cli_session *session = journal->session;
    struct cli_leader leader = cli_find_leader(session);
    duration_ms deadline = time_monotonic() + CLI_REACTION_MS;

    if (leader.absent) {
        cli_note(journal, "no reclaimd leads (%s); the next one gives the notice", leader.absent);
        return;
    }
    LIST_EACH(asked, all) {
        const char *news;

        while (!(news = news_of(session, asked)) && cli_wait_until(deadline) &&
               cli_load(session, FLEET_RECLAIM_RECEIPT, ns) == KUBE_OK)
            continue;
        cli_note(journal, "%s: %s", asked->subject,
                 news ?: "reclaimd has not given the notice yet; see kubectl reclaim explain");
    }
}

/* False if the work does not run. */
static bool ask(struct cli_journal *journal, const struct plan_census *census,
                const struct fleet_work *work, asked_list *asked)
{
    struct cli_session *session = journal->session;
    const struct args *args = session->options.own;
    const struct plan_running *job = NULL;

    LIST_EACH(each, &census->jobs)
        job = each->work == work && !each->leaving ? each : job;
    if (!job)
        return false;

    const char *subject = cli_work_subject(session, work);
    const char *obstacle = cli_request_obstacle(session, census, job, args->notice);
    struct fleet_recall_request request = {work->uid, job->attempt, .notice = args->notice};
    if (obstacle) {
        cli_left(journal, subject, obstacle);
    } else if (!cli_merge_request(&session->arena, job, &request)) {
        cli_note(journal, "the recall of %s was requested already", subject);
    } else if (!cli_file_requests(session, work->scope->state, &(cli_requests){&request, 1})) {
        cli_left(journal, subject, session->error.text);
    } else {
        cli_changed(journal, subject, "recall requested");
        ARENA_ADD(&session->arena, asked,
                  {arena_strdup(&session->arena, work->uid), subject, job->attempt});
    }
    return true;
}

static void recall(struct cli_journal *journal, const struct cli_job *job, const cli_words *uids)
{
    struct cli_session *session = journal->session;
    CLEANUP(plan_census_clear) struct plan_census census = {0};
    const struct fleet_scope *counted = NULL;
    asked_list asked = {0};
    bool runs = false;

    LIST_EACH(uid, uids) {
        const struct fleet_work *work = fleet_work(session->fleet, *uid);

        if (work && work->scope != counted) {
            plan_census_clear(&census);
            census = plan_census_take(session->fleet, counted = work->scope, time_now());
        }
        runs |= work && ask(journal, &census, work, &asked);
    }
    if (!runs)
        cli_left(journal, cli_subject_named(session, job->kind, job->ns, job->name),
                 "it does not run, is leaving already, or is in no cohort that has a policy");
    if (asked.count)
        follow(journal, job->ns, &asked);
}

static void undo(struct cli_journal *journal, const struct cli_job *job, const cli_words *uids)
{
    struct cli_session *session = journal->session;
    const char *subject = cli_subject_named(session, job->kind, job->ns, job->name);
    enum cli_change outcome = CLI_UNCHANGED;

    LIST_EACH(uid, uids) {
        const struct fleet_work *work = fleet_work(session->fleet, *uid);
        enum cli_change change =
            work ? cli_withdraw_request(session, work->scope->state, *uid) : CLI_UNCHANGED;

        outcome = outcome == CLI_FAILED || change == CLI_UNCHANGED ? outcome : change;
    }
    if (outcome == CLI_CHANGED)
        cli_changed(journal, subject, "recall no longer requested");
    else
        cli_left(journal, subject,
                 outcome == CLI_FAILED ? session->error.text
                                       : "no recall of it is requested, or it is evicted already");
}

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    struct arena *arena = &session->arena;
    struct cli_job job;
    cli_words uids = {0};
    enum cli_status status = cli_find_job(session, &job);

    if (status != CLI_OK)
        return status;
    LIST_EACH(work, &job.parts)
        ARENA_ADD(arena, &uids, arena_strdup(arena, (*work)->uid));
    job = (struct cli_job){arena_strdup(arena, job.ns), arena_strdup(arena, job.kind),
                           .name = arena_strdup(arena, job.name)};
    if (!cli_load_cluster(session, "only an operator may recall work", NULL))
        return CLI_TROUBLE;
    fleet_divide(session->fleet);
    (args->undo ? undo : recall)(&journal, &job, &uids);
    return cli_journal_close(&journal);
}

static const char *find_misuse(const struct cli_options *options)
{
    const struct args *args = options->own;

    return args->undo && args->notice != FLEET_NO_NOTICE ? "--undo takes no --notice" : NULL;
}

static const struct flag flags[] = {
    {"notice", "DURATION", CLI_NOTICE_HELP, CLI_SET(cli_set_duration, args, notice)},
    {"undo", NULL, "withdraw the request, and so the notice", CLI_SET(cli_set_true, args, undo)},
    {0},
};

const struct cli_command cli_recall = {
    .name = "recall",
    .summary = "Evict one job, with notice",
    .help =
        "Usage:\n"
        "  kubectl reclaim recall JOB [-n NAMESPACE] [--notice DURATION | --undo]\n\n"
        "JOB is named as for explain. It gets notice, may save, is evicted, and is queued again.\n"
        "Its receipt has the cause Operator. The command returns once the notice is given.\n"
        "The exit status is 1 if there is no such job, or it cannot be recalled.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim recall train -n team-b\n"
                "  kubectl reclaim recall serve -n team-a --notice 30m\n",
    .act = act,
    .takes = CLI_TAKES_JOB | CLI_TAKES_WORK,
    .flags = flags,
    .own_size = sizeof(struct args),
    .own_defaults = &(const struct args){.notice = FLEET_NO_NOTICE},
    .find_misuse = find_misuse,
};

#include "cli/change.h"
#include "cli/job.h"
#include "cli/leader.h"
#include "cli/standing.h"
#include "receipt/names.h"

static void edit_spared(struct cli_edit *edit)
{
    const char *reason = edit->context;

    if (!text_equal(jsonx_annotation(edit->json, FLEET_SPARED), reason))
        cli_edit_annotations(edit, json_pack("{s:o?}", FLEET_SPARED, jsonx_text(reason)));
}

/* The eviction may have been on its way, so only the receipt can say which came first. */
static void follow_recall(struct cli_journal *journal, const char *subject,
                          const struct fleet_reclaim_receipt *recall)
{
    struct cli_session *session = journal->session;
    struct cli_leader leader = cli_find_leader(session);
    duration_ms deadline = time_monotonic() + (leader.absent ? 0 : CLI_REACTION_MS);
    enum receipt_phase phase;

    do {
        json_auto_t *receipt = cli_get_again(session, &recall->object);

        phase = receipt_value(&receipt_phases, jsonx_string(receipt, "status.phase"));
    } while (phase < PHASE_EVICTED && cli_wait_until(deadline));

    if (phase == PHASE_WITHDRAWN)
        cli_note(journal, "its recall was withdrawn; the owner gets other victims, or waits");
    else if (phase >= PHASE_EVICTED)
        cli_left(journal, subject, "it was evicted before reclaimd saw that it is spared");
    else
        cli_note(journal, "reclaimd has not withdrawn its recall yet%s",
                 leader.absent ? CLI_SAY(session, ", since none leads (%s)", leader.absent) : "");
}

static bool mark(struct cli_journal *journal, const struct fleet_workload *workload,
                 const char *reason)
{
    enum cli_change change =
        cli_change_and_tell(journal, &workload->object, edit_spared, (void *)reason,
                            reason ? "spared" : "no longer spared");

    if (change == CLI_UNCHANGED)
        cli_note(journal, "%s was %s", cli_subject(journal->session, &workload->object),
                 reason ? "spared already" : "not spared");
    return change != CLI_FAILED;
}

static void say_what_follows(struct cli_journal *journal, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work->workload;
    const char *subject = cli_subject(journal->session, &workload->object);
    const struct fleet_reclaim_receipt *recall = cli_pending_recall(work);

    if (!workload->active && workload->hold.reason)
        cli_note(journal,
                 "%s is held (%s), and sparing does not end that; it is not recalled once it runs",
                 subject, workload->hold.reason);
    else if (recall)
        follow_recall(journal, subject, recall);
}

struct args {
    const char *reason;
    bool undo;
};

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    struct cli_job job;
    const char *reason = args->undo ? NULL : args->reason ?: "spared by an operator";
    enum cli_status status = cli_find_job(session, &job);

    if (status != CLI_OK)
        return status;
    if (!job.sees_workloads)
        return CLI_FAIL(session, "you may not read Workloads in namespace %s; ask an operator",
                        job.ns);

    /* All are marked first, or the next part would be recalled in the place of one that is spared.
     */
    LIST(const struct fleet_work *) marked = {0};
    bool has_workload = false;
    LIST_EACH(work, &job.parts) {
        has_workload |= (*work)->workload != NULL;
        if ((*work)->workload && mark(&journal, (*work)->workload, reason) && reason)
            ARENA_ADD(&session->arena, &marked, *work);
        /* An elastic job stays spared by any slice that it was spared under. */
        if (!reason && (*work)->has_spared_slice)
            LIST_EACH(other, &(*work)->named->works)
                if ((*other)->slice && (*other)->slice->spared &&
                    (*other)->slice != (*work)->workload)
                    mark(&journal, (*other)->slice, NULL);
    }
    LIST_EACH(work, &marked)
        say_what_follows(&journal, *work);
    if (!has_workload)
        cli_left(&journal, CLI_SAY(session, "%s/%s/%s", job.kind, job.ns, job.name),
                 "it has no Workload");
    return cli_journal_close(&journal);
}

static const char *find_misuse(const struct cli_options *options)
{
    const struct args *args = options->own;

    if (args->undo && args->reason)
        return "--undo records no --reason";
    return NULL;
}

static const struct flag flags[] = {
    {"reason", "TEXT", "why, for explain to show", CLI_SET(cli_set_reason, args, reason)},
    {"undo", NULL, "let it be recalled again", CLI_SET(cli_set_true, args, undo)},
    {0},
};

const struct cli_command cli_spare = {
    .name = "spare",
    .summary = "Exempt one job from recalls",
    .help =
        "Usage:\n"
        "  kubectl reclaim spare JOB [-n NAMESPACE] [--reason TEXT | --undo]\n\n"
        "JOB is named as for explain. Its notice, if it has one, is withdrawn. An owner then\n"
        "gets other victims, or waits and may miss its promise. All the groups of a\n"
        "LeaderWorkerSet and all the pods of a Deployment are spared, but none that come later.\n"
        "The exit status is 1 if there is no such job, or its eviction came first.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim spare train -n team-b --reason 'ten minutes from done'\n"
                "  kubectl reclaim spare train -n team-b --undo\n",
    .act = act,
    .takes = CLI_TAKES_JOB | CLI_TAKES_WORK,
    .flags = flags,
    .own_size = sizeof(struct args),
    .find_misuse = find_misuse,
};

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

    const struct fleet_workload *workload = job.work ? job.work->workload : NULL;
    if (!workload) {
        cli_left(&journal, CLI_SAY(session, "%s/%s/%s", job.kind, job.ns, job.name),
                 "it has no Workload");
        return cli_journal_close(&journal);
    }

    const char *subject = cli_subject(session, &workload->object);
    const struct fleet_reclaim_receipt *recall = cli_pending_recall(job.work);
    enum cli_change change =
        cli_change_and_tell(&journal, &workload->object, edit_spared, (void *)reason,
                            reason ? "spared" : "no longer spared");
    if (change == CLI_UNCHANGED)
        cli_note(&journal, "%s was %s", subject, reason ? "spared already" : "not spared");
    if (change != CLI_FAILED && reason && !workload->active && workload->hold.reason)
        cli_note(&journal,
                 "it is held (%s), and sparing does not end that; it is not recalled once it runs",
                 workload->hold.reason);
    else if (change != CLI_FAILED && reason && recall)
        follow_recall(&journal, subject, recall);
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
    .help = "Usage:\n"
            "  kubectl reclaim spare JOB [-n NAMESPACE] [--reason TEXT | --undo]\n\n"
            "JOB is named as for explain. Its notice, if it has one, is withdrawn. An owner then\n"
            "gets other victims, or waits and may miss its promise.\n"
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

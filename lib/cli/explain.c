
#include "cli/bill.h"
#include "cli/job.h"
#include "cli/launch.h"
#include "cli/leader.h"
#include "cli/line.h"
#include "cli/standing.h"
#include "cli/story.h"
#include "receipt/shares.h"

#include <inttypes.h>

/* To count a longer line costs the API server more than all the rest of the answer. */
#define MOST_READ_UNASKED 500

struct args {
    bool line;
};

static void add_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, jsonx_text(text));
}

static void add_standing(json_t *answer, struct cli_standing standing)
{
    add_text(answer, "state", cli_state_name(standing.state));
    add_text(answer, "reason", standing.reason);
    add_text(answer, "message", standing.message);
    add_text(answer, "remedy", standing.remedy);
    add_text(answer, "evictAt", standing.evict_at ? time_format(standing.evict_at).text : NULL);
}

static json_t *receipt_names_of(struct cli_session *session, const struct fleet_work *work)
{
    json_t *names = json_array();

    if (work->start)
        json_array_append_new(
            names, jsonx_text(CLI_SAY(session, "startreceipt/%s", work->start->object.name)));
    LIST_EACH(recall, &work->recalls)
        json_array_append_new(
            names, jsonx_text(CLI_SAY(session, "reclaimreceipt/%s", (*recall)->object.name)));
    return names;
}

static void explain_work(struct cli_session *session, const struct cli_job *job,
                         const struct fleet_work *work, json_t *answer)
{
    struct cli_standing standing = cli_standing_of(work, job->sees_workloads, &session->arena);

    if (!job->sees_workloads && job->sees_batch_jobs && cli_is_batch_job(work))
        standing = cli_batch_correct(standing, work, job->batch_job);
    add_text(answer, "workload", cli_identify(work).workload);
    add_standing(answer, standing);
    add_text(answer, "clusterQueue", fleet_queue_name(session->fleet, work));
    if (work->start) {
        add_text(answer, "class", work->start->record.subject.class_name);
        add_text(answer, "terms", cli_story_terms(&work->start->record, &session->arena));
        add_text(answer, "promise", cli_story_promise(&work->start->record, &session->arena));
        cli_launch_describe(&work->start->record, time_now(), answer);
    }
    if (work->workload && work->workload->spared) {
        json_auto_t *workload = cli_get_again(session, &work->workload->object);

        add_text(answer, "spared", jsonx_annotation(workload, FLEET_SPARED));
    }
    json_object_update_new(answer, json_pack("{s:o*}", "bill", cli_bill(work)));
    json_object_set_new(answer, "history", cli_story(work, &session->arena));
    json_object_set_new(answer, "receipts", receipt_names_of(session, work));
}

/* `unread` is how many Workloads the job's line has, if they were left unread. */
static void explain_parts(struct cli_session *session, const struct cli_job *job, int64_t unread,
                          json_t *answer)
{
    json_t *parts = json_array();

    LIST_EACH(work, &job->parts) {
        json_t *part = json_object();

        explain_work(session, job, *work, part);
        if (*work == job->work && unread)
            add_text(part, "place",
                     CLI_SAY(session,
                             "not counted among %" PRId64
                             " workloads; give --line to read them all",
                             unread));
        else if (*work == job->work)
            cli_line_describe(session, (*work)->workload, part);
        json_array_append_new(parts, part);
    }
    json_object_update(answer, json_array_get(parts, job->parts.count - 1));
    json_object_update_new(answer,
                           json_pack("{s:O*}", "parts", job->parts.count > 1 ? parts : NULL));
    json_decref(parts);
}

static void explain_bare_job(struct cli_session *session, const struct cli_job *job, json_t *answer)
{
    struct cli_standing standing = cli_batch_standing(job->batch_job, job->sees_workloads);
    const char *complaint = standing.reason ? cli_batch_complaint(session, job->batch_job) : NULL;

    if (complaint)
        standing.message = CLI_SAY(session, "%s; %s", standing.message, complaint);
    add_standing(answer, standing);
    json_object_update_new(answer, json_pack("{s:[], s:[]}", "history", "receipts"));
}

/* Of a queue's borrowers only the first has a receipt to say so. */
static bool queue_waits_on_shares(struct cli_session *session, const struct fleet_work *work)
{
    const struct fleet_workload *workload = work ? work->workload : NULL;

    if (!workload || !workload->active || workload->reserved_in || workload->finished ||
        cli_load(session, FLEET_START_RECEIPT, workload->object.ns) != KUBE_OK)
        return false;
    MAP_EACH(other, session->fleet->works)
        if (other->start && other->workload && receipt_waits_on_shares(&other->start->record) &&
            text_equal(other->workload->object.ns, workload->object.ns) &&
            text_equal(other->workload->local_queue, workload->local_queue))
            return true;
    return false;
}

static json_t *caveats(struct cli_session *session, const struct cli_job *job, bool sees_line)
{
    struct cli_leader leader = cli_find_leader(session);
    bool has_receipt = job->work && job->work->start;
    const char *notes[] = {
        has_receipt ? NULL
                    : "work gets a receipt once it fits its queue's quota or Kueue gives it some, "
                      "and only in a cohort that has a policy",
        !has_receipt && sees_line && queue_waits_on_shares(session, job->work)
            ? "other work of its queue waits on shares, and its borrowingLimit may be lowered "
              "meanwhile"
            : NULL,
        has_receipt || job->sees_workloads
            ? NULL
            : "you may not read Workloads, where Kueue gives its own reason",
        leader.absent
            ? CLI_SAY(session, "no reclaimd leads (%s), so receipts may be behind", leader.absent)
            : NULL,
        has_receipt && job->work->start->record.open && !job->sees_workloads && !leader.known
            ? CLI_UNSEEN_LEADER
            : NULL,
        job->earlier ? CLI_SAY(session, "%s had this name before; see kubectl get startreceipts",
                               cli_counted(&session->arena, job->earlier, "other workload"))
                     : NULL,
    };
    json_t *list = json_array();

    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i])
            json_array_append_new(list, jsonx_text(notes[i]));
    return list;
}

static void print_block(const char *heading, const json_t *lines)
{
    JSON_EACH(line, lines)
        cli_print_field(line_index ? "" : heading, json_string_value(line));
}

static void print_work(struct cli_session *session, const json_t *answer)
{
    static const struct report_column fields[] = {
        {"Reason:", .path = "reason"},     {"Why:", .path = "message"},
        {"Remedy:", .path = "remedy"},     {"Spared:", .path = "spared"},
        {"In line:", .path = "place"},     {"Needs:", .path = "waitsFor"},
        {"Promise:", .path = "promise"},   {"Queue:", .path = "clusterQueue"},
        {"Class:", .path = "class"},       {"Terms:", .path = "terms"},
        {"Workload:", .path = "workload"},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        cli_print_field(fields[i].heading, jsonx_string(answer, fields[i].path));
    cli_launch_print(answer, &session->arena);

    json_auto_t *bill = cli_bill_lines(jsonx_at(answer, "bill"));
    print_block("Bill:", bill);
    print_block("Receipt:", jsonx_at(answer, "receipts"));
    JSON_EACH(event, jsonx_at(answer, "history")) {
        if (event_index == 0)
            puts("\nHistory:");
        text_line(stdout, "  %s  %s", jsonx_string(event, "time") ?: "",
                  jsonx_string(event, "event"));
    }
}

/* Such as "2 Running, 1 Held". */
static const char *count_states(struct cli_session *session, const json_t *parts)
{
    const char *text = NULL;

    for (enum cli_state state = CLI_WAITING; state <= CLI_DELETED; state++) {
        size_t count = 0;

        JSON_EACH(part, parts)
            count += text_equal(jsonx_string(part, "state"), cli_state_name(state));
        if (count)
            text = CLI_SAY(session, "%s%s%zu %s", text ?: "", text ? ", " : "", count,
                           cli_state_name(state));
    }
    return text;
}

static void print_text(struct cli_session *session, const json_t *answer)
{
    const json_t *parts = jsonx_at(answer, "parts");

    text_line(stdout, "%s %s/%s: %s", jsonx_string(answer, "job.kind"),
              jsonx_string(answer, "namespace"), jsonx_string(answer, "job.name"),
              count_states(session, parts) ?: jsonx_string(answer, "state"));
    if (!parts)
        print_work(session, answer);
    JSON_EACH(part, parts) {
        printf("\nPart %zu of %zu: %s\n", part_index + 1, json_array_size(parts),
               jsonx_string(part, "state"));
        print_work(session, part);
    }
    if (json_array_size(jsonx_at(answer, "notes")))
        putchar('\n');
    cli_print_lines("Note: ", jsonx_at(answer, "notes"));
}

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    struct cli_job job;
    enum cli_status status = cli_glance_at_job(session, &job);
    int64_t line = status == CLI_OK && job.work ? cli_line_size(session, job.work->workload) : 0;
    int64_t unread = line > MOST_READ_UNASKED && !args->line ? line : 0;

    if (line && !unread)
        status = cli_find_job(session, &job);
    if (status != CLI_OK)
        return status;

    json_auto_t *answer = json_pack("{s:o, s:{s:o, s:o}}", "namespace", jsonx_text(job.ns), "job",
                                    "kind", jsonx_text(job.kind), "name", jsonx_text(job.name));
    if (job.work)
        explain_parts(session, &job, unread, answer);
    else
        explain_bare_job(session, &job, answer);
    json_object_set_new(answer, "notes", caveats(session, &job, !unread));

    cli_print_result(session, answer, print_text);
    return CLI_OK;
}

static const struct flag flags[] = {
    {"line", NULL, "find a waiting job's place even among more than 500 workloads",
     CLI_SET(cli_set_true, args, line)},
    {0},
};

const struct cli_command cli_explain = {
    .name = "explain",
    .summary = "Say why a job waits, is held or was evicted",
    .help = "Usage:\n"
            "  kubectl reclaim explain JOB [-n NAMESPACE]\n\n"
            "JOB is NAME or KIND/NAME: a job of any kind, its Workload, or one of its pods as\n"
            "pod/NAME. It prints the reasons that were recorded, and works after the job is gone.\n"
            "A LeaderWorkerSet has a part for each group, and a Deployment for each pod.\n"
            "A tenant's rights in the namespace are enough.\n"
            "The exit status is 1 if there is no such job.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim explain train -n team-b\n",
    .act = act,
    .takes = CLI_TAKES_JOB | CLI_TAKES_WORK,
    .flags = flags,
    .own_size = sizeof(struct args),
};

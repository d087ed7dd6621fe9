#include "cli/cohorts.h"
#include "cli/job.h"
#include "cli/leader.h"
#include "cli/standing.h"
#include "fleet/bookings.h"
#include "plan/plan.h"
#include "receipt/names.h"

/* How much the user's rights let this show. */
struct view {
    struct cli_session *session;
    bool cohorts;    /* the policies and queues */
    bool everywhere; /* the work of all namespaces, which a cohort's counts need */
    bool workloads;
    bool shares;            /* all that they are worked out from */
    struct cli_batch batch; /* in their place */
    json_t *notes;
};

static void note(struct view *view, const char *text)
{
    json_array_append_new(view->notes, jsonx_text(text));
}

static enum kube_outcome load_all(struct cli_session *session, const enum fleet_kind *kinds,
                                  size_t count, const char *ns)
{
    enum kube_outcome outcome = KUBE_OK;

    for (size_t i = 0; i < count && outcome == KUBE_OK; i++)
        outcome = cli_load(session, kinds[i], ns);
    return outcome;
}

static bool load_work(struct view *view)
{
    static const enum fleet_kind receipts[] = {FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT},
                                 kueues[] = {FLEET_WORKLOAD, FLEET_LOCAL_QUEUE};
    struct cli_session *session = view->session;

    view->everywhere = view->workloads =
        view->cohorts && load_all(session, receipts, COUNT_OF(receipts), NULL) == KUBE_OK &&
        load_all(session, kueues, COUNT_OF(kueues), NULL) == KUBE_OK;
    if (view->everywhere)
        return true;

    enum kube_outcome outcome = load_all(session, receipts, COUNT_OF(receipts), session->ns);
    if (outcome == KUBE_NOT_FOUND)
        return error_wrap(&session->error, "reclaimd is not installed");
    if (outcome == KUBE_FORBIDDEN && !session->ns)
        return error_wrap(&session->error, "give a namespace of yours with -n");
    if (outcome != KUBE_OK)
        return false;

    outcome = cli_load(session, FLEET_WORKLOAD, session->ns);
    view->workloads = outcome == KUBE_OK;
    if (view->workloads)
        cli_load(session, FLEET_LOCAL_QUEUE, session->ns);
    if (outcome != KUBE_FORBIDDEN)
        return view->workloads;
    view->batch = cli_batch_load(session, session->ns);
    note(view, CLI_SAY(session,
                       "you may not read Workloads, so work that has no receipt yet is not shown%s",
                       view->batch.known ? ", unless it is a Job" : ""));
    return true;
}

static void load_for_shares(struct view *view)
{
    static const enum fleet_kind kinds[] = {FLEET_FLAVOR, FLEET_NAMESPACE};
    bool needed = false;

    FLEET_EACH(state, state, view->session->fleet, FLEET_STATE)
        needed |= state->policy && state->policy->shares_fairly;
    view->shares = needed && view->everywhere &&
                   load_all(view->session, kinds, COUNT_OF(kinds), NULL) == KUBE_OK;
    if (needed && !view->shares)
        note(
            view,
            "fair shares are not shown: they need the flavors, and all namespaces with their work");
}

static bool load(struct view *view)
{
    static const enum fleet_kind kinds[] = {FLEET_STATE, FLEET_SOURCE, FLEET_COHORT, FLEET_QUEUE};
    struct cli_session *session = view->session;
    enum kube_outcome outcome = load_all(session, kinds, COUNT_OF(kinds), NULL);

    view->cohorts = outcome == KUBE_OK;
    if (!view->cohorts && (outcome != KUBE_FORBIDDEN || session->options.cohort))
        return false;
    if (!view->cohorts)
        note(view, "you may not read policies and queues, so how the cohorts stand is not shown");
    if (!load_work(view))
        return false;
    load_for_shares(view);
    return true;
}

static struct cli_standing standing_of(const struct view *view, const struct fleet_work *work)
{
    struct cli_standing standing = cli_standing_of(work, view->workloads, &view->session->arena);
    struct cli_identity identity = cli_identify(work);

    if (!view->batch.known || !cli_is_batch_job(work))
        return standing;
    return cli_batch_correct(standing, work, cli_batch_find(&view->batch, identity.uid));
}

static json_t *count_work(const struct view *view, const struct fleet_scope *scope)
{
    json_int_t counts[CLI_DELETED + 1] = {0};

    for (const struct fleet_work *work = scope->works; work; work = work->next)
        counts[standing_of(view, work).state] += !work->follows;
    return json_pack("{s:I, s:I, s:I, s:I}", "running", counts[CLI_RUNNING] + counts[CLI_ADMITTED],
                     "underNotice", counts[CLI_UNDER_NOTICE], "held", counts[CLI_HELD], "waiting",
                     counts[CLI_WAITING]);
}

/* As reclaimd itself works them out. The plan is only looked at. */
static json_t *describe_shares(const struct view *view, const struct fleet_scope *scope)
{
    CLEANUP(plan_report_clear) struct plan_report report = {0};
    CLEANUP(plan_clear) struct plan plan = {0};

    if (!view->shares || !scope->state || !scope->state->policy ||
        !scope->state->policy->shares_fairly)
        return NULL;

    json_t *rows = json_array();
    plan_cohort(view->session->fleet, scope, time_now(), &plan, &report);
    LIST_EACH(share, &report.shares)
        json_array_append_new(rows, json_pack("{s:s, s:f, s:f, s:f}", "clusterQueue", share->queue,
                                              "weight", share->weight, "sharePercent",
                                              100 * share->share, "duePercent", 100 * share->due));
    return rows;
}

static json_t *describe_booking(const struct fleet_booking *listed, instant_ms now)
{
    const struct policy_booking *booking = listed->booking;
    json_t *resources = json_object();

    LIST_EACH(amount, &booking->resources)
        json_object_set_new(resources, amount->resource,
                            json_string(quantity_format(amount->quantity).text));
    return json_pack("{s:s, s:s, s:o*, s:o*, s:s*, s:o, s:s, s:s*}", "name", booking->name,
                     "clusterQueue", listed->tenant->cluster_queue, "at",
                     jsonx_instant(booking->at), "until",
                     jsonx_instant(booking->at + booking->wait), "flavor", booking->flavor,
                     "resources", resources, "state",
                     listed->flaw        ? "Impossible"
                     : now < booking->at ? "Upcoming"
                                         : "Due",
                     "message", listed->flaw);
}

static json_t *describe_bookings(const struct view *view, const struct fleet_scope *scope)
{
    json_t *rows = json_array();
    instant_ms now = time_now();

    if (!scope->state || !scope->state->policy)
        return rows;

    fleet_bookings bookings =
        fleet_list_bookings(scope, scope->state->policy, now, &view->session->arena);
    LIST_EACH(booking, &bookings)
        json_array_append_new(rows, describe_booking(booking, now));
    return rows;
}

static json_t *describe_cohort(const struct view *view, const struct fleet_scope *scope)
{
    const struct fleet_source *source = cli_source_of(view->session, scope);
    const struct fleet_state *state = scope->state;
    json_auto_t *in_force = cli_in_force(source ? source->status : state ? state->status : NULL);
    json_t *fenced = json_array();

    LIST_EACH(queue, &scope->queues)
        if ((*queue)->has_fence)
            json_array_append_new(fenced, json_string((*queue)->object.name));
    return json_pack("{s:s, s:s*, s:s, s:s*, s:o, s:o, s:o, s:o*, s:o*, s:o}", "name", scope->name,
                     "policy", state && state->policy ? state->source : NULL, "mode",
                     state && state->policy ? jsonx_string(in_force, "mode") ?: "Unknown" : "none",
                     "paused", state ? state->paused : NULL, "obstacles",
                     json_incref(jsonx_at(in_force, "obstacles")) ?: json_array(), "exposure",
                     json_incref(jsonx_at(in_force, "exposure")) ?: json_array(), "fenced", fenced,
                     "work", view->everywhere ? count_work(view, scope) : NULL, "shares",
                     describe_shares(view, scope), "bookings", describe_bookings(view, scope));
}

static json_t *describe_cohorts(struct view *view, const cli_scopes *scopes)
{
    struct cli_session *session = view->session;
    json_t *rows = json_array();

    LIST_EACH(scope, scopes)
        if (session->options.cohort || ((*scope)->state && (*scope)->state->policy))
            json_array_append_new(rows, describe_cohort(view, *scope));
    LIST_EACH(scope, scopes)
        if (cli_is_orphaned(session, *scope))
            note(view,
                 CLI_SAY(
                     session,
                     "the policy of cohort %s has lost its ConfigMap; see kubectl reclaim doctor",
                     (*scope)->name));
    if (!json_array_size(rows))
        note(view, CLI_SAY(session, "no policy is in force in namespace %s", session->own_ns));
    FLEET_EACH(source, source, session->fleet, FLEET_SOURCE) {
        const struct policy_verdict *verdict = &source->verdict;

        if (!policy_verdict_accepted(verdict) &&
            (!session->options.cohort || text_equal(verdict->cohort, session->options.cohort) ||
             source == cli_source_of(session, scopes->items[0])))
            note(view, CLI_SAY(session,
                               "the policy in ConfigMap %s is refused; see kubectl reclaim doctor",
                               source->object.name));
    }
    return rows;
}

static const char *admitted_as(const struct start_receipt *start)
{
    const struct receipt_run *run = LIST_LAST(&start->runs);

    return run && run->promoted_at && run->attempt == start->quota.attempt
               ? "Promoted"
               : receipt_name(&receipt_ownerships, start->quota.ownership);
}

static json_t *describe_work(const struct view *view, const struct fleet_work *work,
                             const struct cli_standing *standing)
{
    const struct start_receipt *start = work->start ? &work->start->record : NULL;
    struct cli_identity identity = cli_identify(work);
    bool has_quota = standing->state >= CLI_ADMITTED;
    bool awaited = start && !start->actual_start;

    return json_pack(
        "{s:s, s:{s:s, s:s}, s:s*, s:s*, s:s*, s:s*, s:s, s:s*, s:s*, s:o*, s:o*, s:o*}",
        "namespace", identity.ns, "job", "kind", identity.kind, "name", identity.name, "workload",
        identity.workload, "clusterQueue", fleet_queue_name(view->session->fleet, work), "class",
        start ? start->subject.class_name : NULL, "admittedAs",
        start && has_quota ? admitted_as(start) : NULL, "state", cli_state_name(standing->state),
        "reason", standing->reason, "message", standing->message, "evictAt",
        jsonx_instant(standing->evict_at), "promisedStart",
        awaited ? jsonx_instant(start->promised_start) : NULL, "spared",
        work->workload && work->workload->spared ? json_true() : NULL);
}

/* Work that reclaimd has no part in is left out, if the user can tell which that is. */
static bool is_shown(const struct view *view, const struct fleet_work *work)
{
    const struct cli_session *session = view->session;
    const struct fleet_state *state = work->scope->state;

    if ((session->ns && !text_equal(cli_identify(work).ns, session->ns)) ||
        (session->options.cohort && !text_equal(work->scope->name, session->options.cohort)))
        return false;
    return !view->everywhere || session->options.cohort || (state && state->policy) ||
           work->start || !work->workload || work->workload->hold.reason ||
           work->workload->answer == FLEET_ASKED;
}

/* A Job gets a receipt only once it fits its queue's quota, or is given some. */
static void describe_bare_jobs(const struct view *view, json_t *rows)
{
    json_auto_t *recorded = json_object();

    MAP_EACH(work, view->session->fleet->works)
        json_object_set_new(recorded, cli_identify(work).uid ?: "", json_true());
    LIST_EACH(job, &view->batch.jobs) {
        struct cli_standing standing = cli_batch_standing(job, false);

        if (job->local_queue && !job->ended && !json_object_get(recorded, job->uid))
            json_array_append_new(rows,
                                  json_pack("{s:s, s:{s:s, s:s}, s:s, s:s*, s:s}", "namespace",
                                            job->ns, "job", "kind", "Job", "name", job->name,
                                            "state", cli_state_name(standing.state), "reason",
                                            standing.reason, "message", standing.message));
    }
}

static int compare_rows(const void *first, const void *second)
{
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;

    return strcmp(jsonx_string(a, "namespace") ?: "", jsonx_string(b, "namespace") ?: "")
               ?: strcmp(jsonx_string(a, "job.name") ?: "", jsonx_string(b, "job.name") ?: "");
}

static json_t *describe_all_work(const struct view *view)
{
    json_t *rows = json_array();

    MAP_EACH(work, view->session->fleet->works) {
        struct cli_standing standing = standing_of(view, work);

        if (!work->follows && is_shown(view, work) && standing.state < CLI_FINISHED)
            json_array_append_new(rows, describe_work(view, work, &standing));
    }
    describe_bare_jobs(view, rows);
    jsonx_sort(rows, compare_rows);
    return rows;
}

static enum cli_status act(struct cli_session *session)
{
    json_auto_t *notes = json_array();
    struct view view = {.session = session, .notes = notes};
    cli_scopes scopes = {0};

    if (!load(&view) || (view.cohorts && !cli_select_cohorts(session, &scopes)))
        return CLI_TROUBLE;

    struct cli_leader leader = cli_find_leader(session);
    if (leader.absent)
        note(&view, CLI_SAY(session,
                            "no reclaimd leads (%s), so nothing is enforced and its records may be "
                            "behind",
                            leader.absent));
    else if (!leader.known && !view.workloads)
        note(&view, CLI_UNSEEN_LEADER);

    json_auto_t *answer = json_pack("{s:s*, s:o*, s:o, s:O}", "leader", leader.name, "cohorts",
                                    view.cohorts ? describe_cohorts(&view, &scopes) : NULL, "work",
                                    describe_all_work(&view), "notes", notes);
    cli_print_result(session, answer, cli_status_print);
    return CLI_OK;
}

const struct cli_command cli_status = {
    .name = "status",
    .summary = "Show how each cohort stands, and the work that runs, waits or is recalled",
    .help = "Usage:\n"
            "  kubectl reclaim status [COHORT] [-n NAMESPACE | -A]\n\n"
            "With a COHORT, it shows that cohort's work in every namespace, unless -n is given.\n"
            "With a tenant's rights, it shows the work of one namespace, and says what it cannot\n"
            "see.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim status -A\n"
                "  kubectl reclaim status -n team-b -o json\n",
    .act = act,
    .takes = CLI_TAKES_WORK,
};

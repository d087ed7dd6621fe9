/* Whether a policy is accepted, names things that exist, and has terms that go together. */
#include "base/compare.h"
#include "base/spelling.h"
#include "capacity/supply.h"
#include "cli/change.h"
#include "cli/doctor/doctor.h"
#include "fleet/bookings.h"
#include "fleet/owned.h"

static bool concerns(const struct cli_session *session, const struct fleet_source *source)
{
    const char *cohort = session->options.cohort;

    return !cohort || text_equal(source->verdict.cohort, cohort) ||
           cli_source_of(session, fleet_scope(session->fleet, cohort)) == source;
}

static void check_source(struct cli_doctor *doctor, const struct fleet_source *source)
{
    struct cli_session *session = doctor->session;
    const struct policy_verdict *verdict = &source->verdict;
    const char *subject = cli_subject(session, &source->object);
    json_auto_t *status = json_loads(source->status ?: "", 0, NULL);
    AUTO_FREE char *message = policy_verdict_message(verdict);

    if (!policy_verdict_accepted(verdict))
        CLI_FOUND(doctor, CLI_PROBLEM, "PolicyRefused", subject,
                  arena_strdup(&session->arena, message),
                  "correct it; kubectl reclaim validate lists every problem. Until then, the last "
                  "good policy, if there was one, stays in force");
    else if (text_equal(jsonx_string(status, "digest"), verdict->digest.text) &&
             text_equal(jsonx_string(status, "verdict"), "Refused"))
        CLI_FOUND(doctor, CLI_PROBLEM, "PolicyRefused", subject,
                  CLI_SAY(session, "reclaimd says: %s", jsonx_string(status, "message") ?: ""));
}

void cli_check_sources(struct cli_doctor *doctor)
{
    FLEET_EACH(source, source, doctor->session->fleet, FLEET_SOURCE)
        if (concerns(doctor->session, source))
            check_source(doctor, source);
}

static const char *cohort_subject(const struct cli_doctor *doctor)
{
    return CLI_SAY(doctor->session, "cohort/%s", doctor->scope->name);
}

static void check_tenant_names(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    LIST(const char *) names = {0};

    LIST_EACH(queue, &doctor->scope->queues)
        ARENA_ADD(&session->arena, &names, (*queue)->object.name);
    LIST_EACH(tenant, &doctor->policy->tenants) {
        const char *name = tenant->cluster_queue;

        if (text_index(name, names.items, names.count) >= 0)
            continue;
        const char *meant = spelling_nearest(name, names.items, names.count);
        CLI_FOUND(doctor, CLI_PROBLEM, "UnknownTenant", cohort_subject(doctor),
                  CLI_SAY(session, "the policy's tenant %s %s, so its terms apply to nothing", name,
                          fleet_find(session->fleet, FLEET_QUEUE, NULL, name)
                              ? "is a ClusterQueue outside this cohort"
                              : "is no ClusterQueue"),
                  meant ? CLI_SAY(session, "correct the name; did you mean %s?", meant)
                        : "correct the name, or take the tenant out");
    }
}

static bool has_resource(const struct fleet_scope *scope, const char *resource)
{
    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas)
            if (text_equal(quota->resource, resource))
                return true;
    return false;
}

static void check_resources(struct cli_doctor *doctor)
{
    LIST_EACH(resource, &doctor->policy->resources)
        if (!has_resource(doctor->scope, *resource))
            CLI_FOUND(doctor, CLI_PROBLEM, "UnknownResource", cohort_subject(doctor),
                      CLI_SAY(doctor->session,
                              "the policy decides ownership by %s, of which no queue has quota",
                              *resource),
                      "list the GPUs' resource names under the policy's resources");
    LIST_EACH(limit, &doctor->policy->max_recalled_per_hour)
        if (!has_resource(doctor->scope, limit->resource))
            CLI_FOUND(doctor, CLI_PROBLEM, "UnknownResource", cohort_subject(doctor),
                      CLI_SAY(doctor->session,
                              "maxRecalledPerHour limits %s, of which no queue has quota, so it "
                              "limits nothing",
                              limit->resource),
                      "correct the name");
}

static void check_bookings(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    fleet_bookings bookings =
        fleet_list_bookings(doctor->scope, doctor->policy, time_now(), &session->arena);

    LIST_EACH(each, &bookings)
        if (each->flaw)
            CLI_FOUND(doctor, CLI_PROBLEM, "BookingImpossible", cohort_subject(doctor),
                      CLI_SAY(session, "booking %s of %s is impossible: %s", each->booking->name,
                              each->tenant->cluster_queue, each->flaw),
                      "correct it or take it out; until then, nothing is cleared for it");
}

static duration_ms promised_horizon(const struct cli_doctor *doctor,
                                    const struct fleet_queue *queue)
{
    cli_classes classes = cli_classes_of(doctor, queue);
    duration_ms horizon = TIME_NEVER;

    LIST_EACH(class, &classes)
        if ((*class)->promises)
            horizon =
                LESSER(horizon, (*class)->promise.start_within - (*class)->promise.start_allowance);
    return horizon;
}

/* A queue that stays without the check counts as having the shortest. */
static duration_ms horizon_of(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    duration_ms horizon = promised_horizon(doctor, queue);

    if (!queue->gated && !fleet_queue_can_borrow(queue))
        LIST_EACH(other, &doctor->scope->queues)
            horizon = LESSER(horizon, promised_horizon(doctor, *other));
    return horizon;
}

/* Without its pods' grace, which is the job's to choose. */
static duration_ms return_time(const struct policy_class *class)
{
    return class->yield.min_runtime + class->yield.notice;
}

static bool could_lend(const struct cli_doctor *doctor, const struct fleet_queue *lender,
                       const struct fleet_queue *borrower)
{
    LIST_EACH(wanted, &borrower->quotas)
        if (cli_quota_decides(doctor, wanted) && cli_lends(lender, wanted))
            return true;
    return false;
}

/* That of the hastiest queue that may draw on it. */
static duration_ms cohort_horizon(const struct cli_doctor *doctor, const struct fleet_queue *cohort)
{
    const struct fleet *fleet = doctor->session->fleet;
    duration_ms horizon = TIME_NEVER;

    LIST_EACH(queue, &doctor->scope->queues) {
        const struct fleet_queue *above = *queue;

        while (above && above != cohort)
            above = fleet_find(fleet, FLEET_COHORT, NULL, above->parent);
        if (above && cohort->parent && could_lend(doctor, cohort, *queue))
            horizon = LESSER(horizon, horizon_of(doctor, *queue));
    }
    return horizon;
}

/* The longest that any quota it could borrow may stay away; negative if there is none. */
static duration_ms longest_loan(const struct cli_doctor *doctor, const struct fleet_queue *borrower)
{
    duration_ms longest = -1;

    LIST_EACH(lender, &doctor->scope->queues)
        if (could_lend(doctor, *lender, borrower))
            longest = GREATER(longest, horizon_of(doctor, *lender));
    LIST_EACH(lender, &doctor->scope->cohorts)
        if (could_lend(doctor, *lender, borrower))
            longest = GREATER(longest, cohort_horizon(doctor, *lender));
    return longest;
}

static void check_yielding_class(struct cli_doctor *doctor, const struct fleet_queue *queue,
                                 const struct policy_class *class)
{
    struct cli_session *session = doctor->session;
    const char *subject = cli_subject(session, &queue->object);
    duration_ms longest = longest_loan(doctor, queue), needed = return_time(class);

    if (longest < 0 && class->promises)
        return;
    if (longest < 0)
        CLI_FOUND(doctor, CLI_WARNING, "ClassCannotBorrow", subject,
                  CLI_SAY(session,
                          "its class %s yields, but there is no quota that it could borrow",
                          class->name),
                  "see its flavors and borrowingLimit, and the other queues' lendingLimit");
    else if (needed > longest)
        CLI_FOUND(doctor, CLI_WARNING, "ClassCannotBorrow", subject,
                  CLI_SAY(session,
                          "its class %s takes %s to return (minRuntime + notice), and all that it "
                          "could borrow must be back within %s; its loans are held as TooSlow, "
                          "unless a maximum execution time ends them sooner",
                          class->name, duration_format(needed).text, duration_format(longest).text),
                  "shorten the class's notice or minRuntime, or lengthen a lender's startWithin");
    else if (needed + SUPPLY_USUAL_GRACE_MS > longest)
        CLI_FOUND(doctor, CLI_WARNING, "ClassNeedsShortGrace", subject,
                  CLI_SAY(session,
                          "its class %s borrows only with a termination grace of at most %s, and "
                          "Kubernetes' default is %s",
                          class->name, duration_format(longest - needed).text,
                          duration_format(SUPPLY_USUAL_GRACE_MS).text),
                  "have its jobs set terminationGracePeriodSeconds, or shorten the class's notice");
}

/* Among the classes that could borrow its quota; NULL if there is none. */
static const struct policy_class *quickest_borrower(const struct cli_doctor *doctor,
                                                    const struct fleet_queue *owner)
{
    const struct policy_class *quickest = NULL;

    LIST_EACH(borrower, &doctor->scope->queues) {
        cli_classes classes = cli_classes_of(doctor, *borrower);

        if (!could_lend(doctor, owner, *borrower))
            continue;
        LIST_EACH(class, &classes)
            if ((*class)->yields && (!quickest || return_time(*class) < return_time(quickest)))
                quickest = *class;
    }
    return quickest;
}

static bool owns_any(const struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    LIST_EACH(quota, &queue->quotas)
        if (fleet_quota_owned(doctor->scope, queue, quota) && cli_quota_decides(doctor, quota))
            return true;
    return false;
}

static void check_promising_class(struct cli_doctor *doctor, const struct fleet_queue *queue,
                                  const struct policy_class *class)
{
    struct cli_session *session = doctor->session;
    const char *subject = cli_subject(session, &queue->object);
    const struct policy_class *quickest = quickest_borrower(doctor, queue);
    duration_ms horizon = class->promise.start_within - class->promise.start_allowance;

    if (!owns_any(doctor, queue))
        CLI_FOUND(
            doctor, CLI_PROBLEM, "PromiseWithoutQuota", subject,
            CLI_SAY(session,
                    "its class %s promises a start and never borrows, but the queue owns none "
                    "of the policy's resources",
                    class->name),
            "give the queue or its Cohort a nominalQuota, or a class that yields instead");
    else if (quickest && return_time(quickest) > horizon)
        CLI_FOUND(
            doctor, CLI_PROBLEM, "PromiseTooShort", subject,
            CLI_SAY(session,
                    "its class %s needs lent quota back within %s (startWithin - "
                    "startAllowance), and no class can meet that: the quickest, %s, takes %s; "
                    "so its quota is not lent",
                    class->name, duration_format(horizon).text, quickest->name,
                    duration_format(return_time(quickest)).text),
            "lengthen startWithin, offer a class with a shorter notice, or set the queue's "
            "lendingLimit to 0 if it is not to lend");
    else if (quickest && !class->promise.start_allowance)
        CLI_FOUND(
            doctor, CLI_WARNING, "NoStartAllowance", subject,
            CLI_SAY(session,
                    "its class %s keeps no time for placement, image pull and launch, so a loan "
                    "that returns just in time makes it late",
                    class->name),
            "set the promise's startAllowance");
}

static void check_classes(struct cli_doctor *doctor, const struct fleet_queue *queue)
{
    cli_classes classes = cli_classes_of(doctor, queue);

    if (!classes.count)
        CLI_FOUND(doctor, CLI_WARNING, "QueueWithoutClass",
                  cli_subject(doctor->session, &queue->object),
                  "the policy gives it no class, so its work neither borrows nor has a promise",
                  "list it under the policy's tenants, or set defaultClass");
    LIST_EACH(class, &classes) {
        if ((*class)->yields)
            check_yielding_class(doctor, queue, *class);
        if ((*class)->promises && (!(*class)->yields || owns_any(doctor, queue)))
            check_promising_class(doctor, queue, *class);
    }
}

void cli_check_terms(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const char *root = fleet_root_of(session->fleet, doctor->scope->name);

    if (!doctor->scope->queues.count) {
        CLI_FOUND(doctor, CLI_PROBLEM, "NoQueues", cohort_subject(doctor),
                  "no ClusterQueue has it as its root cohort, so the policy applies to nothing",
                  *root && !text_equal(root, doctor->scope->name)
                      ? CLI_SAY(session, "set the policy's cohort to its root, %s", root)
                      : "set the policy's cohort to the queues' spec.cohortName");
        return;
    }
    check_tenant_names(doctor);
    check_resources(doctor);
    check_bookings(doctor);
    LIST_EACH(queue, &doctor->scope->queues)
        check_classes(doctor, *queue);
}

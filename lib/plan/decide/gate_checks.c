#include "plan/decide/gate_checks.h"

#include "fleet/names.h"
#include "fleet/queue_order.h"
#include "plan/decide/turns.h"
#include "plan/nodes/pod_priority.h"
#include "plan/nodes/slow_domains.h"
#include "plan/nodes/steering.h"
#include "plan/quota/bookings.h"
#include "plan/rules/recipes.h"

#define PASS ((struct why){0})
#define BOOKED "the capacity is booked before then"

static struct why check_pods(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job_lacks_pods(job) ? why_of(REASON_NO_PODS) : PASS;
}

/* A recall for the growth itself ends if that passes. */
static struct why check_growth(const struct cohort *cohort UNUSED, const struct job *job)
{
    const struct job *grown = job->grows;

    return grown && (grown->victim ? grown->victim->cause != CAUSE_GROWTH : grown->recall != NULL)
               ? why_worded(REASON_RECALLED, "it is being recalled", NULL)
               : PASS;
}

static struct why check_class(const struct cohort *cohort, const struct job *job)
{
    const struct tenant *tenant = job->tenant;
    const char *list = NULL;

    if (job->fit->awaits_own_flavor && job->fit->is_claim)
        return why_worded(REASON_WOULD_BORROW,
                          "the flavor that its queue owns is lent, and Kueue would give it another",
                          "nothing is needed: it is queued again once its own has room");
    if (!job->bad_class)
        return job->fit->would_borrow ? why_of(REASON_WOULD_BORROW) : job->fit->misfit;
    for (size_t i = 0; i < tenant->class_count; i++)
        list =
            list ? SAY(cohort, "%s, %s", list, tenant->classes[i]->name) : tenant->classes[i]->name;
    return why_worded(
        REASON_UNKNOWN_CLASS,
        job->workload->classes_differ
            ? "its pod templates name different classes"
            : SAY(cohort, "class \"%s\" is not one that ClusterQueue %s may use",
                  job->workload->class_name, tenant->quota.name),
        list ? SAY(cohort, "submit it again with " FLEET_CLASS " set to one of: %s", list) : NULL);
}

static struct why check_may_borrow(const struct cohort *cohort, const struct job *job)
{
    const struct flavor_resource *fr = job->fit->lacks;

    if (job->class_yields)
        return PASS;
    if (!fr)
        return why_worded(job->fit->no_claim.reason, job->fit->no_claim.message,
                          "wait until that changes");
    return why_worded(
        REASON_DOES_NOT_FIT,
        SAY(cohort,
            "its %s of flavor %s does not fit what is left of the %s that ClusterQueue %s owns, "
            "and %s%s never borrows",
            fr->resource, fr->flavor,
            quantity_format(job->tenant->quota.shares[fr - cohort->flavor_resources.items].owned)
                .text,
            job->tenant->quota.name, job->class ? "class " : "work with no class",
            job->class ? job->class->name : ""),
        NULL);
}

static struct why check_checkpoint(const struct cohort *cohort, const struct job *job)
{
    const char *fleeting = job->workload->fleeting_folder;

    if (!policy_requires_checkpoint(job->class))
        return PASS;
    if (!job->workload->declares_checkpoint)
        return why_worded(
            REASON_NO_CHECKPOINT,
            SAY(cohort, "class %s lends only to work that checkpoints", job->class->name), NULL);
    return fleeting ? why_worded(REASON_FLEETING_FOLDER,
                                 SAY(cohort, "its " FLEET_CHECKPOINT_DIR " %s", fleeting), NULL)
                    : PASS;
}

static struct why check_pod_priority(const struct cohort *cohort, const struct job *job)
{
    return pod_priority_threatens(cohort, cohort->claims->pod_priorities, job)
               ? why_of(REASON_WOULD_PREEMPT)
               : PASS;
}

static struct why check_pause(const struct cohort *cohort, const struct job *job UNUSED)
{
    return cohort->paused ? why_of(REASON_PAUSED) : PASS;
}

static struct why too_slow(const struct cohort *cohort, const struct job *job, const char *needed)
{
    return why_worded(
        REASON_TOO_SLOW,
        SAY(cohort,
            "it would take %s to return (minRuntime %s + notice %s + termination grace %s), and %s",
            duration_format(job_return_time(job)).text,
            duration_format(job->terms->min_runtime).text, duration_format(job->terms->notice).text,
            duration_format(job->grace).text, needed),
        NULL);
}

static struct why check_displaced(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job->fit->displaced.count && (job->fit->owned || claim_of(job)->standing == CLAIM_SERVED)
               ? why_of(REASON_DISPLACING)
               : PASS;
}

static struct why check_bookings(const struct cohort *cohort, const struct job *job)
{
    return job->terms->yields && bookings_outlasted(cohort, job) ? too_slow(cohort, job, BOOKED)
                                                                 : PASS;
}

static struct why check_domains(const struct cohort *cohort, const struct job *job)
{
    const char *level = job->terms->yields ? domains_spoiled_by(cohort, job) : NULL;

    if (!level)
        return PASS;
    return why_worded(
        REASON_NO_DOMAIN,
        SAY(cohort, "it returns slowly, and would leave no %s that an owner could have in time",
            level),
        NULL);
}

static struct why check_earlier_claims(const struct cohort *cohort, const struct job *job)
{
    if (!claim_of(job)->nodes->overtakes || !cohort->enforcing)
        return PASS;
    return why_worded(REASON_OWNER_WAITING,
                      "nodes that it could take are needed by a claim that comes first",
                      "nothing is needed: it is queued again once that claim's pods are placed");
}

static struct why check_lending(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(amount, job_demand(job)) {
        if (cohort->claims->claimed[amount->fr].is_closed)
            return why_of(REASON_OWNER_WAITING);
        if (bound_lacks_devices(cohort->bound, *amount))
            return why_worded(REASON_EXPOSURE,
                              "the cohort has fewer usable devices than quota, and those that are "
                              "left are in use or claimed",
                              "wait for other work to end, or for the missing nodes to return");
    }
    return PASS;
}

static struct why check_bound(const struct cohort *cohort, const struct job *job)
{
    struct bound_refusal refusal;
    enum receipt_cause waiting = 0;
    bool yields = job->terms->yields;

    if (bound_allows(cohort->bound, job, claim_of(job)->row, &refusal))
        return PASS;
    if (refusal.by_exposure)
        return why_of(REASON_EXPOSURE);
    if (refusal.horizon && !yields)
        return why_of(REASON_SLOW_LOAN);
    if (refusal.horizon && job->exempt)
        return why_worded(REASON_TOO_SLOW,
                          "the operator has spared it, so it could never be recalled",
                          "have the operator undo that, or use a class that does not yield");
    if (refusal.horizon && job_return_time(job) > refusal.horizon)
        return too_slow(cohort, job,
                        SAY(cohort, "the capacity must be back within %s",
                            duration_format(refusal.horizon).text));
    LIST_EACH(amount, job_demand(job))
        waiting = cause_stronger(waiting, cohort->claims->claimed[amount->fr].cause);
    return yields && waiting == CAUSE_BOOKING ? too_slow(cohort, job, BOOKED)
                                              : why_of(REASON_OWNER_WAITING);
}

static struct why check_order(const struct cohort *cohort, const struct job *job)
{
    const struct job *first = tenant_fill(cohort, job->tenant)->first_aside;

    return first && job->state == JOB_AT_GATE && !job_decided(job) &&
                   fleet_is_queued_before(first->workload, job->workload)
               ? why_of(REASON_STANDING_ASIDE)
               : PASS;
}

static struct why check_turn(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job->borrower && job->borrower->out_of_turn ? why_of(REASON_OUT_OF_TURN) : PASS;
}

static struct why check_place(const struct cohort *cohort, const struct job *job)
{
    const struct claimant *claimant = claim_of(job)->nodes;

    return (!claimant->job || claimant->has_no_place) &&
                   steering_lacks_room(cohort->claims->steering, job)
               ? why_of(REASON_NO_PLACE)
               : PASS;
}

/* In order. The first refusal is the answer. */
static const struct {
    struct why (*run)(const struct cohort *cohort, const struct job *job);
    enum gate_checks kind;
    enum { ALL_WORK, LOANS } applies_to;
} checks[] = {
    {check_growth, GATE_TERMS, ALL_WORK},
    {check_pods, GATE_TERMS, ALL_WORK},
    {check_class, GATE_TERMS, ALL_WORK},
    {check_may_borrow, GATE_TERMS, LOANS},
    {check_checkpoint, GATE_TERMS, LOANS},
    {check_pause, GATE_TERMS, LOANS},
    {check_pod_priority, GATE_TERMS, LOANS},
    {recipes_check, GATE_RECIPE, LOANS},
    {check_order, GATE_TERMS, ALL_WORK},
    {check_displaced, GATE_QUOTA, ALL_WORK},
    {check_bookings, GATE_QUOTA, ALL_WORK},
    {check_domains, GATE_NODES, ALL_WORK},
    {check_earlier_claims, GATE_NODES, ALL_WORK},
    {check_lending, GATE_QUOTA, LOANS},
    {check_bound, GATE_QUOTA, ALL_WORK},
    {check_turn, GATE_QUOTA, LOANS},
    {check_place, GATE_PLACE, LOANS},
};

/* With nothing recalled, waiting would not help owned work. Slow work would outlast the pause. */
bool gate_waives(const struct cohort *cohort, enum reason reason)
{
    return cohort->paused && reason != REASON_TOO_SLOW && reason != REASON_NO_DOMAIN;
}

struct decision gate_check(const struct cohort *cohort, const struct job *job,
                           enum gate_checks which)
{
    struct decision decision = {0};

    /* All that could be said against it would be waived. */
    if (cohort->paused && !job->terms->yields)
        which &= ~(GATE_QUOTA | GATE_NODES);
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!(checks[i].kind & which) || (checks[i].applies_to == LOANS && job->fit->owned))
            continue;

        struct why why = checks[i].run(cohort, job);
        decision.on_trial |= why.reason == REASON_DRILL;
        if (!why.reason || why.reason == REASON_DRILL)
            continue;
        if (checks[i].kind < GATE_QUOTA || !gate_waives(cohort, why.reason))
            decision.refusal = why;
        return decision;
    }
    decision.fits_bound = which & GATE_QUOTA;
    return decision;
}

void gate_commit(const struct cohort *cohort, const struct job *job, struct decision decision)
{
    struct decision *kept = ARENA_NEW(cohort->arena, struct decision, 1);

    *kept = decision;
    JOB_ATTACH(job, decision, kept);
    if (decision.fits_bound)
        bound_admit(cohort->bound, job, claim_of(job)->row);
}

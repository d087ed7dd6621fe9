#include "plan/gate.h"

#include "fleet/names.h"
#include "plan/bookings.h"
#include "plan/bound.h"
#include "plan/domains.h"
#include "plan/jobs.h"
#include "plan/pools.h"
#include "plan/recipes.h"
#include "receipt/terms.h"

static const char *class_list(struct cohort *cohort, const struct tenant *tenant)
{
    const char *list = "";

    for (size_t i = 0; i < tenant->class_count; i++)
        list = SAY(cohort, "%s%s%s", list, i ? ", " : "", tenant->classes[i]->name);
    return list;
}

static struct why unknown_class(struct cohort *cohort, const struct job *job)
{
    const struct tenant *tenant = job->tenant;

    return (struct why){HOLD_UNKNOWN_CLASS,
                        job->workload->classes_differ
                            ? "its pod templates name different classes"
                            : SAY(cohort, "class \"%s\" is not one that ClusterQueue %s may use",
                                  job->workload->class_name, tenant->pool.name),
                        tenant->class_count
                            ? SAY(cohort, "submit it again with " FLEET_CLASS " set to one of: %s",
                                  class_list(cohort, tenant))
                            : "submit it again without " FLEET_CLASS};
}

static struct why does_not_fit(struct cohort *cohort, const struct job *job)
{
    const struct slot *slot = job->lacks;

    if (!slot)
        return (struct why){job->no_claim.reason, job->no_claim.message, "wait until that changes"};

    size_t index = (size_t)(slot - cohort->slots.items);
    return (struct why){
        HOLD_DOES_NOT_FIT,
        SAY(cohort,
            "its %s of flavor %s does not fit what is left of the %s that ClusterQueue %s owns, "
            "and %s%s never borrows",
            slot->resource, slot->flavor,
            quantity_format(job->tenant->pool.shares[index].nominal).text, job->tenant->pool.name,
            job->class ? "class " : "work with no class", job->class ? job->class->name : ""),
        "wait for the queue's other work to finish, ask for less, or use a class that yields"};
}

struct why gate_check_terms(struct cohort *cohort, const struct job *job)
{
    if (job->bad_class)
        return unknown_class(cohort, job);
    if (job->misfit.reason && !job->would_borrow)
        return job->misfit;
    if (job->would_borrow)
        return (struct why){HOLD_WOULD_BORROW,
                            "Kueue would give it a flavor, or a number of pods, beyond what its "
                            "queue owns, and its class never borrows",
                            "select the owned flavor, ask for no more pods than the queue owns, or "
                            "have the operator set the queue's borrowingLimit to 0"};
    if (job->owned)
        return (struct why){0};
    if (!job->class || !job->class->yields)
        return does_not_fit(cohort, job);
    if (job->class->yield.checkpoint == POLICY_CHECKPOINT_REQUIRED &&
        !job->workload->declares_checkpoint)
        return (struct why){
            HOLD_NO_CHECKPOINT,
            SAY(cohort, "class %s lends only to work that checkpoints", job->class->name),
            "run it under reclaim-agent, with " FLEET_CHECKPOINT_DIR " on its pod template"};
    if (job->class->yield.checkpoint == POLICY_CHECKPOINT_REQUIRED &&
        job->workload->fleeting_folder)
        return (struct why){
            HOLD_FLEETING_FOLDER,
            SAY(cohort, "its " FLEET_CHECKPOINT_DIR " %s", job->workload->fleeting_folder),
            "submit it again with that folder on a PersistentVolumeClaim that other nodes can "
            "mount"};
    if (cohort->paused)
        return (struct why){HOLD_PAUSED, "lending is paused", "wait for the operator to resume it"};
    return (struct why){0};
}

#define BOOKED "the capacity is booked before then"

static const struct why exposure = {
    HOLD_EXPOSURE, "the cohort has too little capacity to keep its start promises, and lends none",
    "wait until the exposure is gone"};

static const struct why owner_waiting = {HOLD_OWNER_WAITING,
                                         "an owner is waiting for the capacity that it would take",
                                         "wait until the owner has started"};

static struct why too_slow(struct cohort *cohort, const struct job *job, const char *needed)
{
    return (struct why){
        HOLD_TOO_SLOW,
        SAY(cohort,
            "it would take %s to return (minRuntime %s + notice %s + termination grace %s), and %s",
            duration_format(job->min_runtime + job_lead(job)).text,
            duration_format(job->min_runtime).text, duration_format(job->notice).text,
            duration_format(job->grace).text, needed),
        "use a class that returns sooner, lower terminationGracePeriodSeconds, set a maximum "
        "execution time, or wait for capacity that can be lent for longer"};
}

static struct why check_lending(struct cohort *cohort, const struct job *job)
{

    const char *level = job->yields ? domains_spoiled_by(cohort, job) : NULL;

    if (job->yields && bookings_outlasted(cohort, job))
        return too_slow(cohort, job, BOOKED);
    if (level)
        return (struct why){
            HOLD_NO_DOMAIN,
            SAY(cohort, "it returns slowly, and would leave no %s that an owner could have in time",
                level),
            "use a class that returns sooner, or wait for other slow loans to end"};
    if (job->overtakes && cohort->enforcing)
        return (struct why){
            HOLD_OWNER_WAITING, "nodes that it could take are needed by a claim that comes first",
            "nothing is needed: it is queued again once that claim's pods are placed"};
    if (job->owned)
        return (struct why){0};
    LIST_EACH(amount, &job->demand) {
        if (cohort->slots.items[amount->slot].exposure)
            return exposure;
        if (cohort->slots.items[amount->slot].closed)
            return owner_waiting;
    }
    return (struct why){0};
}

static bool only_bookings_wait(const struct cohort *cohort, const struct job *job)
{
    bool booked = false;

    LIST_EACH(amount, &job->demand) {
        if (cohort->slots.items[amount->slot].wanted_by_job)
            return false;
        booked |= cohort->slots.items[amount->slot].wanted_since != TIME_UNSET;
    }
    return booked;
}

static struct why check_bound(struct cohort *cohort, const struct job *job)
{
    struct bound_refusal refusal;

    if (bound_admit(cohort, job, &refusal))
        return (struct why){0};
    if (refusal.by_exposure)
        return exposure;
    if (refusal.horizon && job->yields && job->spared)
        return (struct why){HOLD_TOO_SLOW,
                            "the operator has spared it, so it could never be recalled",
                            "have the operator undo that, or use a class that does not yield"};
    if (refusal.horizon && job->yields && job->min_runtime + job_lead(job) > refusal.horizon)
        return too_slow(cohort, job,
                        SAY(cohort, "the capacity must be back within %s",
                            duration_format(refusal.horizon).text));
    if (job->yields && only_bookings_wait(cohort, job))
        return too_slow(cohort, job, BOOKED);
    if (refusal.horizon && !job->yields)
        return (struct why){
            HOLD_SLOW_LOAN,
            "the free capacity backs a shorter promise, so it waits for a slower loan to return",
            "nothing is needed: it starts when that loan has left"};
    return owner_waiting;
}

void gate_judge(struct cohort *cohort, struct job *job)
{
    job->refusal = gate_check_terms(cohort, job);
    if (!job->refusal.reason && !job->owned)
        job->refusal = recipes_check(cohort, job);
    if (!job->refusal.reason && (!cohort->paused || job->yields)) {
        job->refusal = check_lending(cohort, job);
        if (!job->refusal.reason)
            job->refusal = check_bound(cohort, job);
        /* With nothing recalled, waiting would not help owned work. Slow work outlasts the pause.
         */
        if (cohort->paused && !text_equal(job->refusal.reason, HOLD_TOO_SLOW) &&
            !text_equal(job->refusal.reason, HOLD_NO_DOMAIN))
            job->refusal = (struct why){0};
    }
    job->judged = true;
}

void gate_hold(struct cohort *cohort, const struct job *job, struct why why,
               enum plan_urgency urgency)
{
    const struct fleet_workload *workload = job->workload;
    struct plan_write *write = plan_write_to(cohort->plan, PLAN_HOLD, urgency, &workload->object);
    bool continues = !workload->active && workload->hold.reason;

    write->hold = (struct fleet_hold){why.reason, why.message, why.remedy,
                                      .since = continues ? workload->hold.since : cohort->now};
    if (!text_equal(why.reason, HOLD_RECALLED))
        ARENA_ADD(
            cohort->arena, &write->events,
            {"Held", SAY(cohort, "%s: %s; %s", why.reason, why.message, why.remedy), PLAN_NORMAL});
}

static bool is_recorded(const struct job *job)
{
    return job_decided(job) && job->start->quota.decision == DECISION_ADMITTED &&
           job->start->subject.mode == MODE_ENFORCE &&
           job->on_trial == (job->start->quota.reason != NULL) &&
           receipt_terms_equal(job->start->subject.terms, job->class);
}

/* The terms go on the receipt before the work may start under them. */
static void answer(struct cohort *cohort, const struct job *job)
{
    /* A Workload can be seen before its queue is, and only that says which policy applies. */
    if (job->workload->admitted || !job->tenant->queue)
        return;
    if (cohort->enforcing && job->refusal.reason)
        gate_hold(cohort, job, job->refusal, job->owned ? PLAN_FOR_GATE : PLAN_FOR_NOTICE);
    else if (job->workload->answer == FLEET_ASKED && (!cohort->enforcing || is_recorded(job)))
        plan_write_to(cohort->plan, PLAN_ANSWER, PLAN_FOR_GATE, &job->workload->object)->binding =
            cohort->enforcing;
}

static void consider(struct cohort *cohort, struct job *job)
{
    if (job->state != JOB_AT_GATE || job->judged)
        return;
    if (cohort->policy)
        gate_judge(cohort, job);
    answer(cohort, job);
}

void gate_plan(struct cohort *cohort)
{
    LIST_EACH(claim, &cohort->claims)
        consider(cohort, *claim);
    LIST_EACH(job, &cohort->notable)
        consider(cohort, *job);
}

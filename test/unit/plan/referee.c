/* The guarantees on what reclaimd does. referee_receipts.c has the one on what it writes down. */
#include "referee.h"

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "formula.h"

/* How long reclaimd waits for a job's own controller before it ends the pods itself. */
#define SLIP_MS (4 * SECOND_MS)

/* The most writes, one after another, that a step of a recall may have to wait for. */
#define SLOW_WRITES_A_STEP 4

void referee_fault(struct world *world, enum guarantee guarantee, const struct world_job *job,
                   const char *what)
{
    struct referee *referee = world->context;

    if (referee->broken)
        return;
    referee->broken = guarantee;
    error_set(&referee->how, "guarantee %d at %s: %s %s", guarantee,
              duration_format(world->now - WORLD_EPOCH).text, job ? job->name : "the cohort", what);
}

static bool is_enforced(const struct world *world)
{
    return world->policy->mode == POLICY_ENFORCE;
}

void referee_excuse(struct world *world)
{
    ((struct referee *)world->context)->upset_at = world->now;
}

void referee_crash(struct world *world, duration_ms down)
{
    struct referee *referee = world->context;

    referee->up_since = world->now + down;
    if (down)
        referee->upset_at = referee->up_since;
    world_crash(world, down);
}

static bool borrows_unasked(const struct world *world, const struct world_job *job)
{
    const struct world_queue *queue = &world->queues[job->spec.queue];

    return queue->ungated && (queue->quotas[0].borrowing || queue->quotas[1].borrowing);
}

/* Whether the operator asked for this recall. */
static bool was_requested(const struct world_job *job, const struct reclaim_receipt *recall)
{
    return job->request.made && job->request.attempt == recall->attempt &&
           (recall->cause == CAUSE_MAINTENANCE || recall->cause == CAUSE_OPERATOR);
}

static void note_upset(struct world *world, struct referee *referee)
{
    bool lasts =
        world->paused || world->slowness || world->now < referee->upset_at + REFEREE_SLACK_MS;

    LIST_EACH(node, &world->nodes)
        lasts |= node->dead || node->cordoned;
    LIST_EACH(job, &world->jobs)
        lasts |= (*job)->exists && !(*job)->finished &&
                 (borrows_unasked(world, *job) ||
                  ((*job)->ran_unasked && !(*job)->fits && formula_is_present(*job)));
    LIST_EACH(job, &world->jobs)
        lasts |= formula_is_present(*job) &&
                 ((*job)->spared ||
                  (*job)->start.quota.decided_at < referee->upset_at + REFEREE_SLACK_MS) &&
                 referee->upset_at;
    if (lasts)
        referee->shaken_until = world->now + 1;
}

static bool slow_loans_hold_cpu(const struct world *world)
{
    LIST_EACH(job, &world->jobs)
        if ((*job)->class->yields && (*job)->spec.cpus && formula_is_present(*job) &&
            (*job)->class->yield.min_runtime + (*job)->class->yield.notice + (*job)->spec.grace >
                formula_shortest_horizon(world))
            return true;
    return false;
}

static void check_promise(struct world *world, struct referee *referee, struct world_job *job)
{
    if (job->start.overtaken_at && !job->start.promised_start && !job->first_start && !job->fits)
        job->claimed_at = TIME_UNSET; /* it is promised anew when it next fits */
    if (!job->class->promises || !job->exists || job->claimed_at == TIME_NEVER)
        return;
    if (!job->claimed_at && job->fits &&
        !(job->class->yields && (job->first_start || !formula_waits(job))))
        job->claimed_at = world->now;
    /* It may be given no promise, but one that it is given must be kept. */
    if (job->pools && job->start.claimed_at && !job->start.promised_start &&
        !job->start.overtaken_at && slow_loans_hold_cpu(world)) {
        job->claimed_at = TIME_NEVER;
        return;
    }
    if (!job->claimed_at || job->claimed_at < referee->shaken_until || referee->fragments ||
        !is_enforced(world))
        return;

    instant_ms promised = job->claimed_at + job->class->promise.start_within;
    /* Its own tenant's other work has taken the quota; or firm work or slow loans, the nodes. */
    if (!job->first_start && !(job->fits && referee_could_be_placed(world, job))) {
        job->claimed_at = TIME_NEVER;
    } else if (job->first_start && job->first_start <= promised) {
        job->claimed_at = TIME_NEVER;
        referee->tally.promises++;
    } else if (world_reached(world, promised)) {
        referee_fault(world, LENDS_ONLY_WHAT_CAN_COME_BACK, job,
                      "did not start within its promise");
    }
}

static bool is_overdue(struct world *world, instant_ms deadline)
{
    return world_reached(world, GREATER(deadline, ((struct referee *)world->context)->up_since) +
                                    REFEREE_SLACK_MS + SLOW_WRITES_A_STEP * world->slowness);
}

static void check_eviction(struct world *world, const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    if (!recall || !recall->announced_at || recall->phase > PHASE_EVICTED || !world->fleet)
        return;
    if (recall->phase == PHASE_PLANNED && is_overdue(world, recall->announced_at))
        referee_fault(world, OWNER_NEVER_DEPENDS_ON_BORROWER, job, "has put off its notice");
    if (recall->notice_at && recall->phase < PHASE_EVICTED &&
        is_overdue(world, recall->notice_at + recall->notice_ms))
        referee_fault(world, OWNER_NEVER_DEPENDS_ON_BORROWER, job, "outlasted its notice");
    LIST_EACH(pod, &job->pods)
        if (recall->evicted_at && !(*pod)->gone && job->hold.reason && (*pod)->node != WORLD_NONE &&
            !world->nodes.items[(*pod)->node].dead && is_enforced(world) &&
            is_overdue(world,
                       GREATER(recall->evicted_at, ((struct referee *)world->context)->up_since) +
                           job->spec.grace + SLIP_MS))
            referee_fault(world, OWNER_NEVER_DEPENDS_ON_BORROWER, job,
                          "has a pod that outlasted its grace");
}

static bool is_victim(const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    return recall && recall->phase < PHASE_EVICTED;
}

struct sparing {
    const struct world *world;
    const struct world_job *spared;
};

instant_ms referee_victim_gone_at(const struct world *world, const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    if (!recall || recall->phase > PHASE_EVICTED ||
        (recall->cause == CAUSE_FAIR_SHARE && !recall->evicted_at))
        return TIME_UNSET;
    if (!recall->announced_at)
        return world->now + formula_return_time(world, job);
    return (recall->evicted_at ?: recall->evict_at) + job->spec.grace;
}

static instant_ms victim_but_one(const struct world_job *job, const void *context)
{
    const struct sparing *sparing = context;

    return job == sparing->spared ? TIME_UNSET : referee_victim_gone_at(sparing->world, job);
}

static void check_need(struct world *world, struct referee *referee, const struct world_job *job)
{
    if (!is_victim(job) || !job->admitted ||
        (job->request.stored && job->request.attempt == job->attempt) || referee->fragments ||
        world->now < referee->shaken_until || !world->fleet)
        return;
    referee->tally.victims++;
    if (world_recall_of(job)->cause == CAUSE_FAIR_SHARE) {
        referee_check_share(world, job);
        return;
    }

    /* An owner that has its quota may still wait for the devices. */
    LIST_EACH(other, &world->jobs)
        if ((*other)->admitted && !(*other)->run_start && !(*other)->finished)
            return;
    if (referee_is_displaced(world, job))
        return;
    if (formula_is_firm(job))
        referee_fault(world, NO_NEEDLESS_HARM, job, "is firm, and a victim");
    if (!formula_holds(world, job->spec.flavor, victim_but_one, &(struct sparing){world, job},
                       REFEREE_SLACK_MS) ||
        (job->spec.cpus && !formula_holds(world, WORLD_CPU, victim_but_one,
                                          &(struct sparing){world, job}, REFEREE_SLACK_MS)))
        return;
    if (!referee_frees_a_node(world, job))
        referee_fault(world, NO_NEEDLESS_HARM, job, "is a victim, and could be spared");
}

static void after_step(struct world *world)
{
    struct referee *referee = world->context;

    formula_fill(world);
    note_upset(world, referee);
    LIST_EACH(job, &world->jobs) {
        check_promise(world, referee, *job);
        referee_check_later_pods(world, *job);
        check_eviction(world, *job);
        if (!world->busy)
            check_need(world, referee, *job);
    }
}

static duration_ms notice_owed(const struct world *world, const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);
    duration_ms notice = job->class->yields ? job->class->yield.notice : TIME_NEVER;

    if (job->ran_unasked && job->start.quota.ownership == OWNERSHIP_BORROWED)
        notice = world->policy->recalls_preexisting ? world->policy->preexisting_notice
                 : job->class->yields               ? notice
                                                    : 0;
    if (!was_requested(job, recall) || job->request.notice == FLEET_NO_NOTICE)
        return notice;
    return notice == TIME_NEVER ? job->request.notice : GREATER(notice, job->request.notice);
}

/* Notice ran in full, or ended with the job's own proven checkpoint. */
static bool has_had_notice(const struct world *world, const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);
    duration_ms notice = notice_owed(world, job);

    if (job->saved_at && !job->spec.unproven)
        return true;
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone && (world->now < (*pod)->evict_at ||
                              (!job->told_at && !(*pod)->deleted_by &&
                               (*pod)->created_at < recall->announced_at - REFEREE_SLACK_MS)))
            return false;
    return world->now >= GREATER(job->told_at, recall->announced_at) + notice;
}

static void check_hold(struct world *world, const struct world_job *job)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    if (!job->admitted || !job->active)
        return;
    ((struct referee *)world->context)->tally.evictions++;
    ((struct referee *)world->context)->tally.requests += recall && was_requested(job, recall);
    if (!recall || !recall->cause || recall->phase > PHASE_EVICTED ||
        ((recall->cause == CAUSE_MAINTENANCE || recall->cause == CAUSE_OPERATOR) &&
         !was_requested(job, recall)))
        referee_fault(world, NO_NEEDLESS_HARM, job, "was evicted for no recorded cause");
    else if (formula_is_firm(job) && recall->cause != CAUSE_PRIORITY && !was_requested(job, recall))
        referee_fault(world, NO_NEEDLESS_HARM, job, "is firm, and was evicted for another tenant");
    else if (!has_had_notice(world, job))
        referee_fault(world, NOTICE_IS_NEVER_CUT_SHORT, job, "was evicted before its notice ended");
    else if (recall->phase == PHASE_PLANNED)
        referee_fault(world, A_CRASH_CHANGES_NOTHING, job,
                      "was evicted before its notice was stored");
    else if (recall->cause == CAUSE_FAIR_SHARE)
        referee_check_handover(world, job);
}

static void check_notice(struct world *world, const struct world_job *job,
                         const struct plan_write *write)
{
    const struct reclaim_receipt *recall = world_recall_of(job);

    if (!write->notice.id)
        return;
    /* A slow write can be overtaken by the one that puts the deadline off. */
    if (!recall || recall->evict_at < write->notice.evict_at ||
        (recall->evict_at != write->notice.evict_at && !world->slowness))
        referee_fault(world, A_CRASH_CHANGES_NOTHING, job,
                      "was told a deadline that is not stored");
    /* Until Kueue admits it, minRuntime counts from the decision, which is two writes earlier. */
    else if (job->admitted &&
             world->now + 2 * world->slowness < job->admitted_at + job->class->yield.min_runtime)
        referee_fault(world, NOTICE_IS_NEVER_CUT_SHORT, job, "was warned within its minRuntime");
}

static void check_deletion(struct world *world, const struct world_job *job,
                           const struct plan_write *write)
{
    const struct reclaim_receipt *recall = NULL;
    instant_ms up_since = ((struct referee *)world->context)->up_since;

    /* A pod that was stuck belongs to an earlier recall. */
    LIST_EACH(each, &job->recalls)
        if (((*each)->record.phase == PHASE_EVICTED ||
             (world->slowness && (*each)->record.phase == PHASE_RELEASED)) &&
            (write->action == PLAN_SUSPEND_JOB
                 ? each == LIST_LAST(&job->recalls)
                 : !recall && world_pod_named(job, write->name)->created_at <=
                                  GREATER((*each)->record.evicted_at, up_since) + SLIP_MS +
                                      SLOW_WRITES_A_STEP * world->slowness))
            recall = &(*each)->record;
    if (!recall)
        referee_fault(world, NO_NEEDLESS_HARM, job, "had a pod ended, and was not evicted");
    else if (write->action == PLAN_DELETE_POD &&
             world->now + (write->grace_seconds + 1) * SECOND_MS <
                 recall->evicted_at + job->spec.grace)
        referee_fault(world, NOTICE_IS_NEVER_CUT_SHORT, job, "had its grace cut short");
}

static void on_write(struct world *world, struct world_job *job, const struct plan_write *write)
{
    enum plan_action action = write->action;
    bool undoes = action == PLAN_RELEASE || action == PLAN_END_REQUESTS ||
                  (action == PLAN_FENCE && !write->limits.count) ||
                  ((action == PLAN_TELL_POD || action == PLAN_TELL_AGENT) && !write->notice.id);

    if (action == PLAN_START_RECEIPT || action == PLAN_RECLAIM_RECEIPT)
        referee_check_receipt(world, job, write);
    else if (action == PLAN_ANSWER && write->binding &&
             (job->start.quota.decision != DECISION_ADMITTED ||
              job->start.quota.attempt != job->attempt))
        referee_fault(world, A_CRASH_CHANGES_NOTHING, job,
                      "was admitted before its terms were stored");
    else if (action != PLAN_ANSWER && action != PLAN_HISTORY && !undoes && !is_enforced(world))
        referee_fault(world, NO_NEEDLESS_HARM, job, "was acted on in observe mode");
    else if (action == PLAN_HOLD)
        check_hold(world, job);
    else if (action == PLAN_TELL_POD || action == PLAN_TELL_AGENT)
        check_notice(world, job, write);
    else if (action == PLAN_DELETE_POD || action == PLAN_SUSPEND_JOB)
        check_deletion(world, job, write);
}

/* Of a plan's writes in any order; 0 while a StartReceipt has yet to store what the planner knows.
 */
static uint64_t fingerprint(const struct plan *plan)
{
    uint64_t sum = 1;

    LIST_EACH(write, &plan->writes) {
        uint64_t hash = hash_number(hash_text(HASH_START, write->name), write->action);

        if (write->action == PLAN_START_RECEIPT)
            return 0;
        /* These two wait on timers that a restart may begin again. */
        if (write->action != PLAN_RELEASE &&
            !(write->action == PLAN_RECLAIM_RECEIPT && write->object &&
              write->recall->phase <= PHASE_WARNED))
            sum += write->action == PLAN_TELL_POD
                       ? hash_number(hash, (uint64_t)write->notice.evict_at)
                       : hash;
    }
    return sum;
}

static void compare_with_restart(struct world *world, const struct plan *plan)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = world_publish_all(world);
    CLEANUP(plan_report_clear) struct plan_report report = {0};
    CLEANUP(plan_clear) struct plan fresh;

    fleet->outage = world->fleet->outage;
    fleet_divide(fleet);
    plan_cohort(fleet, fleet_scope(fleet, world->queues[0].name), world->now, &fresh, &report);
    ((struct referee *)world->context)->tally.restarts++;
    if (fingerprint(&fresh) && fingerprint(&fresh) != fingerprint(plan))
        referee_fault(world, A_CRASH_CHANGES_NOTHING, NULL,
                      "would be planned otherwise after a restart");
}

static void on_plan(struct world *world, struct plan *plan)
{
    struct referee *referee = world->context;

    if (referee->saboteur)
        referee->saboteur(world, plan);
    if (!world->trouble && !world->slowness && fingerprint(plan) > 1 && world_chance(world, 20))
        compare_with_restart(world, plan);
}

void referee_watch(struct referee *referee, struct world *world)
{
    world->context = referee;
    world->on_plan = on_plan;
    world->on_write = on_write;
    world->after_step = after_step;
}

static void check_nothing_is_stranded(struct world *world, const struct world_job *job)
{
    int recorded = 0;

    LIST_EACH(recall, &job->recalls)
        recorded += (*recall)->record.evicted_at != TIME_UNSET;
    if (recorded < job->evictions)
        referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                      "has an eviction that is on no receipt");
    if (job->request.stored)
        referee_fault(world, NO_NEEDLESS_HARM, job, "is left with a request for its recall");
    referee_check_external(world, job);
    if (job->start.open)
        referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                      "has a StartReceipt that never closed");
    LIST_EACH(recall, &job->recalls)
        if ((*recall)->record.open)
            referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job,
                          "has a recall that never closed");
}

/* With the cohort to itself, work that was held for the sake of other work must run. */
static void check_last_one_runs(struct world *world, const struct world_job *job)
{
    static const char *const passing[] = {"Recalled",        "OwnerWaiting", "BehindClaim",
                                          "SlowLoanLeaving", "Paused",       "OutOfTurn"};

    if (job->exists && !job->finished &&
        text_index(job->hold.reason, passing, COUNT_OF(passing)) >= 0 && !job->start.stall.since)
        referee_fault(world, NO_NEEDLESS_HARM, job, "is still held, with nothing to wait for");
}

void referee_finish(struct world *world)
{
    struct world_job *last = NULL;

    world->paused = NULL;
    world_touch(world, &world->state_stamp);
    LIST_EACH(node, &world->nodes) {
        node->dead = node->cordoned = false;
        world_touch(world, &node->stamp);
    }
    LIST_EACH(job, &world->jobs)
        if (!last && (*job)->hold.reason && (*job)->exists)
            last = *job;
        else
            world_delete(world, *job);
    world_run(world, 10 * MINUTE_MS);
    if (last) {
        check_last_one_runs(world, last);
        world_delete(world, last);
    }
    world_run(world, 25 * HOUR_MS);
    LIST_EACH(job, &world->jobs)
        check_nothing_is_stranded(world, *job);
    if (world->report.fences)
        referee_fault(world, NO_NEEDLESS_HARM, NULL, "is left with a fence");
}

#include "base/text.h"
#include "slurm/dry_run.h"
#include "slurm/reason.h"

#define OUTAGES (SLURM_NEW_OUTAGE | SLURM_OLD_OUTAGE)
#define RESERVATIONS (SLURM_NEW_RESERVATION | SLURM_OLD_RESERVATION)

static const struct {
    enum receipt_owner owner;
    const char *summary, *revise;
} wordings[SLURM_CAUSES] = {
    [SLURM_CAUSE_UNKNOWN] =
        {0, "the evidence does not decide",
         "read slurmctld's log for that time; if sampling had a gap, mend that"},
    [SLURM_CAUSE_ESTIMATE] = {OWNER_QUOTA, "Slurm's first estimate was already past the promise",
                              "promise no sooner than the time limits of running work allow: "
                              "lengthen startWithin, lower MaxTime, or reserve or preempt for it"},
    [SLURM_CAUSE_OVERRUN] = {OWNER_QUOTA, "work that was due to end still held its nodes",
                             "lower OverTimeLimit and KillWait, shorten the epilog, or allow for "
                             "them in the promise"},
    [SLURM_CAUSE_RAISED] = {OWNER_QUOTA, "the time limit of work on its nodes was raised",
                            "before raising a limit, see which promised jobs wait for those nodes"},
    [SLURM_CAUSE_NODE] = {OWNER_NODE, "a node that it needed had failed or was drained",
                          "keep spare nodes for promised work, and return drained ones sooner"},
    [SLURM_CAUSE_TOPOLOGY] = {OWNER_PLACEMENT,
                              "enough nodes were free, but not under few enough switches",
                              "keep a switch clear for such jobs, pack small ones together, or "
                              "lower max_switch_wait"},
    [SLURM_CAUSE_PRIORITY] = {OWNER_QUOTA, "work of higher priority came later and went first",
                              "rank promised work above it, through its QOS's priority or its "
                              "partition's PriorityTier"},
    [SLURM_CAUSE_RESERVATION] =
        {OWNER_QUOTA, "a reservation kept it from its nodes",
         "move or shrink the reservation, or suspend the promise around it"},
    [SLURM_CAUSE_LIMIT] = {OWNER_QUOTA, "a limit or a hold applied",
                           "make Slurm's limits agree with what was sold, or change the request"},
    [SLURM_CAUSE_BACKFILL] =
        {OWNER_QUOTA, "backfilled work held its nodes, and it would have started without it",
         "backfill protects the estimate, not the promise: get time limits "
         "closer to run times, or make backfilled work preemptible"},
    [SLURM_CAUSE_REQUEST] = {OWNER_TENANT, "its own request kept it from nodes that were free",
                             "submit it without --nodelist and --exclude"},
};

struct hypothesis {
    unsigned factors;
    enum slurm_cause cause;
};

/* What rules a job out even on an idle cluster. */
static const struct hypothesis standing[] = {
    {SLURM_NODE_LISTS, SLURM_CAUSE_REQUEST},
    {OUTAGES, SLURM_CAUSE_NODE},
    {RESERVATIONS, SLURM_CAUSE_RESERVATION},
    {SLURM_SWITCHES, SLURM_CAUSE_TOPOLOGY},
};

/* This holds of any job, so that asking for something that is not followed hides nothing. */
static const struct hypothesis own_request[] = {
    {SLURM_NODE_LISTS, SLURM_CAUSE_REQUEST},
};

/* What Slurm's first estimate could not have known. */
static const struct hypothesis surprises[] = {
    {SLURM_NEW_OUTAGE, SLURM_CAUSE_NODE},
    {SLURM_NEW_RESERVATION, SLURM_CAUSE_RESERVATION},
    {SLURM_RAISED, SLURM_CAUSE_RAISED},
    {SLURM_OVERRAN, SLURM_CAUSE_OVERRUN},
    {SLURM_RAISED | SLURM_OVERRAN, SLURM_CAUSE_OVERRUN},
    {SLURM_ARRIVED, SLURM_CAUSE_PRIORITY},
    {SLURM_BACKFILLED, SLURM_CAUSE_BACKFILL},
    {SLURM_SWITCHES, SLURM_CAUSE_TOPOLOGY},
};

/* What it knew of already. A large cluster always has some, so they come last. */
static const struct hypothesis background[] = {
    {OUTAGES, SLURM_CAUSE_NODE},
    {RESERVATIONS, SLURM_CAUSE_RESERVATION},
};

struct diagnosis {
    struct slurm_promise *promise;
    const struct slurm_job_info *lead;
    struct arena *arena;
    struct slurm_dry_run dry_run;
    const char *tenants_fault; /* why it is, if so */
};

#define NOTE(diagnosis, ...)                             \
    slurm_evidence_add(                                  \
        &(diagnosis)->promise->miss, (diagnosis)->arena, \
        (struct slurm_fact){.message = arena_printf((diagnosis)->arena, __VA_ARGS__)})

static bool decide(struct diagnosis *diagnosis, enum slurm_cause cause)
{
    diagnosis->promise->miss.cause = cause;
    return true;
}

static void cite(struct diagnosis *diagnosis, unsigned factors, bool of_last_try)
{
    slurm_evidence_of(&diagnosis->promise->miss, &diagnosis->dry_run, factors, of_last_try);
}

static bool blame_reason(struct diagnosis *diagnosis, const char *reason)
{
    enum slurm_obstacle obstacle = slurm_reason_obstacle(reason);

    if (obstacle == SLURM_COMPETING)
        return false;
    NOTE(diagnosis, "Slurm's reason was %s", reason);
    if (obstacle == SLURM_OWN_LIMIT)
        diagnosis->tenants_fault = "the limit is on its own request, user or account";
    return decide(diagnosis,
                  obstacle == SLURM_RESERVED ? SLURM_CAUSE_RESERVATION : SLURM_CAUSE_LIMIT);
}

/* By the samples on either side of the promise. */
static bool blame_limit(struct diagnosis *diagnosis)
{
    const char *before = NULL;

    LIST_EACH(reason, &diagnosis->promise->reasons)
        if (reason->time <= diagnosis->promise->receipt.promised_start)
            before = reason->text;
    if (blame_reason(diagnosis, before))
        return true;
    SLURM_EACH_PART(part, diagnosis->lead)
        if (blame_reason(diagnosis, part->reason))
            return true;
    return false;
}

static void cite_request(struct diagnosis *diagnosis, enum slurm_cause cause)
{
    const struct slurm_job *job = &diagnosis->lead->job;
    const struct policy_class *terms = diagnosis->promise->receipt.subject.terms;

    if (cause == SLURM_CAUSE_REQUEST)
        NOTE(diagnosis, "it required \"%.200s\" and excluded \"%.200s\"", job->required_nodes ?: "",
             job->excluded_nodes ?: "");
    if (cause != SLURM_CAUSE_TOPOLOGY)
        return;
    NOTE(diagnosis,
         "%s %lld leaf switch%s, and the %lld nodes that it needed were free only across more",
         job->switches ? "it asked for" : "its class keeps it to",
         (long long)diagnosis->dry_run.switches, diagnosis->dry_run.switches == 1 ? "" : "es",
         (long long)job->requests.nodes);
    if (!terms || !terms->topology)
        diagnosis->tenants_fault = "its class promises no topology";
}

/* Blames the first hypothesis without which, and without `also`, the job would have fitted. */
static bool blame_first(struct diagnosis *diagnosis, const struct hypothesis *hypotheses,
                        size_t count, unsigned also)
{
    struct slurm_dry_run *dry_run = &diagnosis->dry_run;
    unsigned present = dry_run->factors | SLURM_ARRIVED | (dry_run->switches ? SLURM_SWITCHES : 0);

    SLURM_EACH_PART(part, diagnosis->lead)
        present |= part->job.required_nodes || part->job.excluded_nodes ? SLURM_NODE_LISTS : 0;
    for (const struct hypothesis *hypothesis = hypotheses; hypothesis < hypotheses + count;
         hypothesis++) {
        if (!(hypothesis->factors & present) ||
            !slurm_dry_run_fits(dry_run, hypothesis->factors | also))
            continue;
        cite(diagnosis, hypothesis->factors, true);
        cite_request(diagnosis, hypothesis->cause);
        return decide(diagnosis, hypothesis->cause);
    }
    return false;
}

#define BLAME_FIRST(diagnosis, hypotheses, also) \
    blame_first(diagnosis, hypotheses, COUNT_OF(hypotheses), also)

/* An estimate that was first seen after the promise cannot be earlier than that. */
static bool blame_estimate(struct diagnosis *diagnosis)
{
    const struct start_receipt *receipt = &diagnosis->promise->receipt;

    LIST_EACH(estimate, &receipt->estimates) {
        if (!estimate->expected_start || estimate->time < diagnosis->promise->watched_at)
            continue;
        if (estimate->time >= receipt->promised_start ||
            estimate->expected_start <= receipt->promised_start)
            return false;
        NOTE(diagnosis, "at %s Slurm expected it to start at %s, %s after the promise",
             time_format(estimate->time).text, time_format(estimate->expected_start).text,
             duration_format(estimate->expected_start - receipt->promised_start).text);
        cite(diagnosis, ~(unsigned)SLURM_BACKFILLED, false);
        return decide(diagnosis, SLURM_CAUSE_ESTIMATE);
    }
    return false;
}

/* So that the small job which was seen running is not taken for the cause. */
static void rule_out_backfill(struct diagnosis *diagnosis, bool is_followed)
{
    struct slurm_dry_run *dry_run = &diagnosis->dry_run;

    if (!is_followed || !(dry_run->factors & SLURM_BACKFILLED) ||
        slurm_dry_run_fits(dry_run, SLURM_BACKFILLED))
        return;
    LIST_EACH(blocker, &dry_run->blockers)
        if (blocker->factor == SLURM_BACKFILLED)
            slurm_evidence_add(
                &diagnosis->promise->miss, diagnosis->arena,
                (struct slurm_fact){blocker->job->job.id,
                                    .message = arena_printf(diagnosis->arena,
                                                            "job %lld was backfilled, but without "
                                                            "it the job would still have waited",
                                                            (long long)blocker->job->job.id)});
}

/* On Kubernetes a promise covers only what fits its tenant's quota. This is the nearest to that,
 * and keeps a tenant from earning credits by flooding the queue. */
static bool crowds_itself_out(struct slurm_dry_run *dry_run)
{
    const unsigned all_but_work = OUTAGES | RESERVATIONS | SLURM_SWITCHES | SLURM_NODE_LISTS;

    return !slurm_dry_run_fits(dry_run, all_but_work | SLURM_OTHER_TENANTS) &&
           slurm_dry_run_fits(dry_run, all_but_work | SLURM_ALL_WORK);
}

static void examine(struct diagnosis *diagnosis)
{
    struct slurm_dry_run *dry_run = &diagnosis->dry_run;
    bool is_followed = true, had_room = slurm_dry_run_fits(dry_run, 0);

    SLURM_EACH_PART(part, diagnosis->lead)
        is_followed &= !part->has_untracked_needs;

    bool decided = !had_room && (slurm_dry_run_fits(dry_run, SLURM_ALL_WORK)
                                     ? BLAME_FIRST(diagnosis, own_request, 0) ||
                                           (is_followed && BLAME_FIRST(diagnosis, surprises, 0))
                                     : BLAME_FIRST(diagnosis, standing, SLURM_ALL_WORK));
    decided = decided || blame_estimate(diagnosis) ||
              (!had_room && is_followed && BLAME_FIRST(diagnosis, background, 0));
    if (!decided) {
        NOTE(diagnosis, "%s",
             !is_followed ? "it asks for licenses, devices or a layout whose use is not followed"
             : had_room   ? "there seemed to be room for it"
                          : "no one thing stood between it and enough nodes");
        cite(diagnosis, ~(unsigned)SLURM_BACKFILLED, false);
    }
    rule_out_backfill(diagnosis, is_followed);
}

/* False, with nothing found, if the sample's effort runs out. */
static bool examine_if_affordable(struct diagnosis *diagnosis, struct slurm_cluster *cluster)
{
    cluster->effort += cluster->sample->nodes.count + cluster->sample->jobs.count;
    if (slurm_cluster_is_spent(cluster))
        return false;
    diagnosis->dry_run =
        slurm_dry_run_of(cluster, diagnosis->promise, diagnosis->lead, diagnosis->arena);
    examine(diagnosis);

    bool is_crowded = crowds_itself_out(&diagnosis->dry_run);
    if (slurm_cluster_is_spent(cluster)) {
        *diagnosis =
            (struct diagnosis){diagnosis->promise, diagnosis->lead, .arena = diagnosis->arena};
        diagnosis->promise->miss = (struct slurm_miss){.cause = SLURM_CAUSE_UNKNOWN};
        return false;
    }
    cluster->crowded_tenant = is_crowded ? diagnosis->lead->job.tenant : NULL;
    return true;
}

/* A poll that took minutes would cost the evidence for all other promises. */
static void blame_cluster(struct diagnosis *diagnosis, struct slurm_cluster *cluster)
{
    if (!examine_if_affordable(diagnosis, cluster)) {
        NOTE(diagnosis, "too many promises passed at once to examine each");
        blame_estimate(diagnosis);
    }
    if (text_equal(cluster->crowded_tenant, diagnosis->lead->job.tenant))
        diagnosis->tenants_fault = "its tenant's own jobs alone would have kept it waiting";
}

/* What a user did to the job itself may be what made it late, whatever else was in the way. */
static const char *own_doing(const struct diagnosis *diagnosis)
{
    const struct slurm_promise *promise = diagnosis->promise;
    enum slurm_cause cause = promise->miss.cause;

    if (diagnosis->lead->job.nice > 0 && cause != SLURM_CAUSE_NODE &&
        cause != SLURM_CAUSE_RESERVATION)
        return "its user lowered its priority with --nice";
    return cause == SLURM_CAUSE_ESTIMATE || cause == SLURM_CAUSE_UNKNOWN ? promise->receipt.lapse
                                                                         : NULL;
}

void slurm_cause_find(struct slurm_promise *promise, const struct slurm_job_info *lead,
                      struct slurm_cluster *cluster, bool was_watched, struct arena *arena)
{
    struct diagnosis diagnosis = {promise, lead, .arena = arena};

    promise->miss = (struct slurm_miss){.cause = SLURM_CAUSE_UNKNOWN};
    if (!was_watched) {
        NOTE(&diagnosis, "no sample shows the cluster when the promise passed");
        if (!blame_limit(&diagnosis))
            blame_estimate(&diagnosis);
    } else if (!blame_limit(&diagnosis)) {
        blame_cluster(&diagnosis, cluster);
    }

    enum slurm_cause cause = promise->miss.cause;
    const char *fault = diagnosis.tenants_fault ?: own_doing(&diagnosis);
    promise->miss.revise = wordings[cause].revise;
    promise->receipt.failure = (struct receipt_failure){
        .stage = STAGE_PENDING,
        .time = promise->receipt.promised_start,
        .reason = arena_printf(arena, "%s: %s%s%s", receipt_name(&slurm_causes, cause),
                               wordings[cause].summary, fault ? "; " : "", fault ?: ""),
        .owner = fault ? OWNER_TENANT : wordings[cause].owner,
        .node = cause == SLURM_CAUSE_NODE && promise->miss.evidence.count
                    ? promise->miss.evidence.items[0].node
                    : NULL,
    };
}

#include "base/compare.h"
#include "base/text.h"
#include "slurm/promise.h"
#include "slurm/reason.h"

static bool allows(const char *wanted, const char *actual)
{
    return !wanted || (actual && strcasecmp(wanted, actual) == 0);
}

static bool lists_user(const struct policy_slurm_rule *rule, const struct slurm_job *job)
{
    LIST_EACH(user, &rule->users)
        if (text_equal(*user, job->user) || text_equal(*user, job->uid))
            return true;
    return false;
}

/* Slurm gives a job an association only if its user belongs to its account. So that also catches a
 * policy which claims accounting that the cluster does not have. */
static bool matches(const struct policy_slurm_rule *rule, const struct slurm_job_info *seen)
{
    const struct slurm_job *job = &seen->job;

    if (!allows(rule->account, job->account) || !allows(rule->qos, job->qos) ||
        (rule->reservation && !text_equal(rule->reservation, job->reservation)))
        return false;
    return rule->users.count ? lists_user(rule, job) : seen->has_association;
}

const char *slurm_terms_tenant(const struct policy *policy, const struct slurm_job_info *seen)
{
    const struct slurm_job *job = &seen->job;

    if (job->account && seen->has_association)
        return job->account;
    LIST_EACH(rule, &policy->slurm_rules)
        if (rule->account && allows(rule->account, job->account) && lists_user(rule, job))
            return job->account;
    return job->user;
}

static const struct policy_class *class_of(const struct policy *policy,
                                           const struct slurm_job_info *seen)
{
    LIST_EACH(rule, &policy->slurm_rules)
        if (matches(rule, seen))
            return rule->class;
    return NULL;
}

const struct policy_class *slurm_terms_of(const struct policy *policy,
                                          const struct slurm_job_info *lead)
{
    const struct policy_class *class = class_of(policy, lead);

    SLURM_EACH_PART(part, lead->next_part)
        if (class && class_of(policy, part) != class)
            return NULL;
    return class;
}

/* As the sample before had it. A task that has just left its array was part of that. */
static const struct slurm_job *earlier(const struct slurm_draft *draft,
                                       const struct slurm_job_info *seen)
{
    const struct slurm_state *state = draft->pass->audit->state;

    return slurm_state_get(state, SLURM_JOB, slurm_key_of(seen->job.id).text)
               ?: slurm_state_get(state, SLURM_JOB, slurm_key_of(seen->array_id).text);
}

static bool changed_standing(const struct slurm_job *was, const struct slurm_job *is)
{
    return !text_equal(was->account, is->account) || !text_equal(was->qos, is->qos) ||
           !text_equal(was->reservation, is->reservation);
}

/* Slurm itself rewrites some of these when a job starts, so only a waiting job is compared. Taking
 * back a `nice` counts too, or a user could wait out the promise at the back of the queue. */
static bool asks_for_more(const struct slurm_job *was, const struct slurm_job *is)
{
    int64_t had = slurm_job_minutes(was), has = slurm_job_minutes(is);
    /* In all and on each node, since Slurm's guess at the nodes changes one or the other. */
    bool has_more_gpus = is->requests.gpus > was->requests.gpus &&
                         is->requests.gpus / is->requests.nodes >
                             was->requests.gpus / GREATER(was->requests.nodes, 1);

    return is->phase == SLURM_PENDING &&
           (is->least_nodes > was->least_nodes || is->requests.cpus > was->requests.cpus ||
            has_more_gpus || is->requests.memory_mib > was->requests.memory_mib ||
            GREATER(is->nice, 0) != GREATER(was->nice, 0) || (had && (!has || has > had)) ||
            is->switches != was->switches || !text_equal(was->partition, is->partition) ||
            !text_equal(was->features, is->features) || !text_equal(was->gpu_type, is->gpu_type) ||
            !text_equal(was->required_nodes, is->required_nodes) ||
            !text_equal(was->excluded_nodes, is->excluded_nodes));
}

static bool any_part(const struct slurm_draft *draft,
                     bool (*changed)(const struct slurm_job *was, const struct slurm_job *is))
{
    SLURM_EACH_PART(part, draft->lead) {
        const struct slurm_job *was = earlier(draft, part);

        if (was && changed(was, &part->job))
            return true;
    }
    return false;
}

/* Work keeps its terms when the policy changes. True if it has other terms than before. */
static bool follow_class(struct slurm_draft *draft)
{
    struct receipt_subject *subject = &draft->promise.receipt.subject;
    const struct slurm_job *job = &draft->lead->job;
    const char *had = subject->class_name;

    if (subject->terms && !any_part(draft, changed_standing))
        return false;

    const struct policy_class *class = slurm_terms_of(draft->pass->audit->policy, draft->lead);
    if (!class || !text_equal(class->name, had))
        subject->terms = class;
    subject->class_name = class ? class->name : NULL;
    subject->cluster_queue = job->tenant;
    subject->account = text_equal(job->tenant, job->account) ? job->account : NULL;
    return !text_equal(had, subject->class_name);
}

/* A deadline that has passed stands, whatever becomes of the comment. */
static void follow_deadline(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    const struct slurm_note *last = LIST_LAST(&promise->deadlines);
    const char *text = draft->lead->job.deadline;
    instant_ms now = draft->pass->sample->time, deadline = TIME_UNSET;

    if (text_equal(last ? last->text : NULL, text))
        return;
    SLURM_APPEND(draft, &promise->deadlines, {now, text});
    if (promise->deadline && promise->deadline < now && promise->receipt.claimed_at)
        return;
    if (!text || time_parse(text, &deadline, NULL))
        promise->deadline = deadline;
}

const char *slurm_terms_off_clock(const struct slurm_draft *draft)
{
    SLURM_EACH_PART(part, draft->lead) {
        instant_ms now = part->job.ended_at ?: draft->pass->sample->ended_at;
        const char *why = part->job.started_at ? NULL : slurm_reason_off_clock(part, now);
        /* So is a job for a moment after any release, an administrator's too. */
        bool is_passing = text_equal(why, SLURM_NOT_ELIGIBLE) && !part->job.ended_at &&
                          draft->promise.receipt.claimed_at;

        if (why && !is_passing)
            return why;
    }
    return NULL;
}

static void stop_clock(struct slurm_draft *draft, const char *why)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    const struct slurm_note *last = LIST_LAST(&promise->clock);

    /* Every new job is so for a moment, which is not worth a line. */
    if (!receipt->claimed_at && text_equal(why, SLURM_NOT_ELIGIBLE))
        return;
    if (!last || !text_equal(last->text, why))
        SLURM_APPEND(draft, &promise->clock, {draft->pass->sample->time, why});
    receipt->no_claim_reason = why;
    receipt->claimed_at = receipt->promised_start = receipt->expected_start = TIME_UNSET;
    promise->watched_at = promise->at_risk_at = TIME_UNSET;
}

static instant_ms eligible_at(const struct slurm_job_info *lead)
{
    instant_ms latest = TIME_UNSET;

    SLURM_EACH_PART(part, lead)
        latest = GREATER(latest, GREATER(part->eligible_at, part->job.submitted_at));
    return latest;
}

/* `floor` keeps a user from being on the clock for a time in which the job could not have run. */
static void start_clock(struct slurm_draft *draft, instant_ms floor)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    const struct slurm_job *job = &draft->lead->job;
    instant_ms now = draft->pass->sample->time;

    receipt->claimed_at = LESSER(GREATER(eligible_at(draft->lead), floor / SECOND_MS * SECOND_MS),
                                 job->started_at ?: job->ended_at ?: TIME_NEVER);
    promise->watched_at = now;
    promise->priority = draft->lead->priority;
    if (promise->clock.count)
        SLURM_APPEND(draft, &promise->clock, {receipt->claimed_at, "OnTheClock"});
    if (promise->deadline && receipt->no_claim_reason)
        receipt->lapse = "its user kept it off the clock for a part of the time to its deadline";
}

/* Slurm moves a job's eligible time to the present when it is released or deferred, which shows a
 * hold that no sample did. The end of a limit, or of an administrator's hold, does not count. */
static bool was_deferred(const struct slurm_draft *draft)
{
    const struct slurm_promise *promise = &draft->promise;
    instant_ms eligible = eligible_at(draft->lead);

    LIST_EACH(reason, &promise->reasons)
        if (slurm_reason_obstacle(reason->text) != SLURM_COMPETING &&
            (reason == LIST_LAST(&promise->reasons) || reason[1].time + MINUTE_MS >= eligible))
            return false;
    return eligible > promise->receipt.claimed_at;
}

bool slurm_terms_were_left(const struct slurm_draft *draft)
{
    return slurm_terms_off_clock(draft) || was_deferred(draft) || any_part(draft, asks_for_more) ||
           any_part(draft, changed_standing);
}

static void set_promise(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    const struct policy_class *terms = receipt->subject.terms;

    if (promise->deadline >= receipt->claimed_at)
        receipt->promised_start = promise->deadline;
    else if (terms && terms->promises)
        receipt->promised_start = receipt->claimed_at + terms->promise.start_within;
    else
        receipt->promised_start = TIME_UNSET;
    promise->topology.allowed = draft->lead->job.switches ?: terms && terms->topology;
}

void slurm_terms_follow(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    const char *why_off = slurm_terms_off_clock(draft);
    bool is_first_look = !receipt->subject.cluster_queue;
    bool has_new_class = follow_class(draft);
    instant_ms now = draft->pass->sample->time;
    instant_ms floor = receipt->no_claim_reason ? draft->pass->audit->sampled_at : TIME_UNSET;

    follow_deadline(draft);
    if (why_off) {
        stop_clock(draft, why_off);
        return;
    }
    if (is_first_look) {
        const struct policy_class *terms = receipt->subject.terms;

        floor = !draft->is_new_job && terms && terms->promises ? now : TIME_UNSET;
    } else if (has_new_class || any_part(draft, asks_for_more)) {
        stop_clock(draft, has_new_class ? "ClassChanged" : "RequestChanged");
        floor = now;
    } else if (receipt->claimed_at && was_deferred(draft)) {
        stop_clock(draft, "Deferred");
    }
    if (!receipt->claimed_at)
        start_clock(draft, floor);
    set_promise(draft);
}

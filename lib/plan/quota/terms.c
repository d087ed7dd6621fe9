#include "plan/quota/terms.h"

#include "plan/quota/bookings.h"

static struct terms yield_terms(const struct cohort *cohort, const struct job *job)
{
    struct terms terms = {.gone_at = job->leaves_at, .lent_until = TIME_NEVER, .due = TIME_NEVER};

    if (!cohort->policy)
        return terms;
    if (job->ungated && !job->fit->owned && (job->presence != ABSENT || job->class_yields)) {
        bool by_class = !cohort->policy->recalls_preexisting;

        terms.yields = true;
        terms.notice = by_class ? job->class_notice : cohort->policy->preexisting_notice;
        terms.min_runtime = by_class ? job->class_min_runtime : 0;
        return terms;
    }
    if (!job->under_terms && !job->ungated && job->presence != ABSENT) {
        terms.yields = !job->fit->owned && cohort->policy->recalls_preexisting;
        terms.notice = terms.yields ? cohort->policy->preexisting_notice : 0;
        return terms;
    }

    bool has_no_quota = job->state == JOB_OUT && job->presence == STAYING;
    bool is_firm = job->class_bursts &&
                   (job_waits(job) && job->presence == ABSENT ? job->fit->owned : job->firm);
    terms.yields = (job->class_yields && !is_firm) || has_no_quota;
    /* Work that was lent to on the strength of its limit earns no notice by outliving it. */
    if (!job_outlives_limit(job)) {
        terms.notice = job->class_notice;
        terms.min_runtime = job->class_min_runtime;
    }
    return terms;
}

/* The operator can lengthen a notice that has not begun, and never shortens one. */
static void follow_request(const struct cohort *cohort, const struct job *job, struct terms *terms)
{
    terms->requested =
        !cohort->paused && (terms->yields || job->request->notice != FLEET_NO_NOTICE);
    if (terms->requested)
        terms->notice = GREATER(terms->notice, job_is_warned(job) ? job->recall->record.notice_ms
                                                                  : job->request->notice);
}

/* Work that does not yield has no notice of its own, and an owner may be waiting for the quota. */
static void end_growth(const struct cohort *cohort, struct terms *terms)
{
    terms->requested = !cohort->paused;
    terms->min_runtime = 0;
    if (!terms->yields)
        terms->notice = LESSER(cohort->shortest_horizon / 2, 5 * MINUTE_MS);
}

/* A claim with no receipt yet became one when reclaimd saw it do so. If it was one at first sight,
 * it has been since it was submitted, or since anybody last looked. */
static instant_ms find_claim_time(const struct cohort *cohort, const struct job *job)
{
    struct fleet_notes *notes = &job->work->notes;

    if (job->start && job->start->claimed_at)
        return job->start->claimed_at;
    if (job->start && job->start->actual_start)
        return job->queued_at; /* no later claim is recorded, and a restart must not reorder it */
    if (!notes->claim_since) {
        instant_ms unwatched = GREATER(cohort->fleet->outage.from, cohort->scope->state->since);

        if (job->start)
            unwatched = GREATER(unwatched, job->start->overtaken_at);
        notes->claim_since =
            notes->no_claim_reason ? cohort->now : GREATER(job->workload->submitted_at, unwatched);
    }
    return LESSER(notes->claim_since, cohort->now);
}

/* A note outlives the plan, and what was put into words for the plan does not. */
static const char *lasting_reason(const struct fit *fit)
{
    if (fit->displaces)
        return why_of(REASON_DISPLACING).message;
    if (fit->misfit.reason)
        return "its flavor or topology did not fit its class";
    if (fit->no_claim.reason == REASON_INVALID_REQUESTS || fit->no_claim.reason == REASON_NO_VOLUME)
        return why_of(fit->no_claim.reason).message;
    return fit->no_claim.message ?: "it was deactivated, or ran on borrowed quota";
}

static void start_clock(const struct cohort *cohort, const struct job *job, struct terms *terms)
{
    const struct start_receipt *start = job->start;
    struct fleet_notes *notes = &job->work->notes;

    /* A later pod of firm work has as long as the first had. */
    if (job->unplaced_since && job->fit->owned && !terms->yields) {
        terms->claimed_at = job->unplaced_since;
        terms->due = terms_due(job->class, terms->claimed_at);
        return;
    }

    notes->had_room = job->fit->is_claim || job->fit->displaces || job->fit->takes_room;

    /* The grace of displaced work has no limit, so the clock starts only once that has gone. */
    if (job->fit->is_claim && !job->fit->displaces) {
        terms->claimed_at = find_claim_time(cohort, job);
    } else if (job->state == JOB_ADMITTED && job->fit->owned) {
        terms->claimed_at = start && start->claimed_at ? start->claimed_at : notes->claim_since;
    } else {
        notes->no_claim_reason = lasting_reason(job->fit);
        notes->claim_since = TIME_UNSET;
    }

    /* Of its starts, only the first is promised. */
    if (terms->claimed_at && !job->fit->lacks_promise &&
        !(start && start->claimed_at && (start->actual_start || !start->promised_start)))
        terms->due = terms_due(job->class, terms->claimed_at);
}

void terms_assign(const struct cohort *cohort)
{
    struct terms *all = ARENA_NEW(cohort->arena, struct terms, cohort->jobs.count);

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;
        struct terms *terms = &all[job->index];

        *terms = yield_terms(cohort, job);
        if (job->request)
            follow_request(cohort, job, terms);
        if (job->outgrown)
            end_growth(cohort, terms);
        JOB_ATTACH(job, terms, terms);
        if (terms->yields)
            terms->lent_until = bookings_lend_until(cohort, job);
        if ((terms->yields || job->firm || terms->requested) && job->presence == STAYING)
            terms->gone_at = job_is_warned(job)
                                 ? LESSER(presence_gone_at(cohort, job), job->ends_at)
                                 : job_back_at(cohort, job);
    }
    if (cohort->policy)
        LIST_EACH(job, &cohort->need_attention)
            start_clock(cohort, *job, &all[(*job)->index]);
}

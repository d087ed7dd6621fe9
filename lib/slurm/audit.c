#include "slurm/audit.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "slurm/promise.h"

/* Slurm lists a job for MinJobAge after its end, so a sample can tell of a little before the last.
 */
#define HINDSIGHT_MS MINUTE_MS

static int compare_ids(const void *a, const void *b)
{
    ORDER_BY(((const struct slurm_job_info *)a)->job.id,
             ((const struct slurm_job_info *)b)->job.id);
    return 0;
}

static struct slurm_job_info *find(const struct slurm_sample *sample, int64_t id)
{
    return sample->jobs.count
               ? bsearch(&(struct slurm_job_info){.job.id = id}, sample->jobs.items,
                         sample->jobs.count, sizeof(*sample->jobs.items), compare_ids)
               : NULL;
}

static bool is_lead(const struct slurm_job_info *seen)
{
    return !seen->het_id || seen->het_id == seen->job.id;
}

static void arrange(struct slurm_sample *sample)
{
    size_t kept = 0;

    LIST_SORT(&sample->jobs, compare_ids);
    LIST_EACH(seen, &sample->jobs)
        if (!kept || sample->jobs.items[kept - 1].job.id != seen->job.id)
            sample->jobs.items[kept++] = *seen;
    sample->jobs.count = kept;
    while (kept--) {
        struct slurm_job_info *part = &sample->jobs.items[kept];
        struct slurm_job_info *lead = is_lead(part) ? NULL : find(sample, part->het_id);

        if (lead && lead->het_id == lead->job.id) {
            part->next_part = lead->next_part;
            lead->next_part = part;
        }
    }
}

/* So that the ledger has an end for every run. */
static void end_run(struct slurm_pass *pass, const char *key, instant_ms time, const char *end)
{
    struct slurm_job job =
        *(const struct slurm_job *)slurm_state_get(pass->audit->state, SLURM_JOB, key);

    if (!job.started_at || job.phase == SLURM_ENDED)
        return;
    job.phase = SLURM_ENDED;
    job.end = end;
    job.ended_at = job.ended_at ?: GREATER(time, job.started_at);
    slurm_state_put(pass->audit->state, SLURM_JOB, key, &job);
}

static void retire(struct slurm_pass *pass, const char *key)
{
    slurm_promise_abandon(pass, key);
    end_run(pass, key, pass->audit->sampled_at, NULL);
    slurm_state_remove(pass->audit->state, SLURM_JOB, key);
}

/* A requeue gives a job a new time of submission too, and not always at once. */
static bool is_another(const struct slurm_job *was, const struct slurm_job *is)
{
    return !text_equal(was->uid, is->uid) || (was->submitted_at != is->submitted_at &&
                                              (!is->restarts || is->restarts < was->restarts));
}

/* If every item that was left out is known by its ID, what is not listed is gone. */
static bool is_complete(const struct slurm_sample *sample)
{
    return sample->unreadable == sample->unreadable_jobs.count;
}

/* A job that could not be read is not gone. */
static void retire_the_gone(struct slurm_pass *pass)
{
    json_auto_t *unreadable = mem_check(json_object());

    LIST_EACH(id, &pass->sample->unreadable_jobs)
        json_object_set_new(unreadable, slurm_key_of(*id).text, json_true());
    SLURM_EACH(entry, pass->audit->state, SLURM_JOB) {
        const struct slurm_job *was = entry->record;
        const struct slurm_job_info *seen = find(pass->sample, was->id);

        if (seen ? is_another(was, &seen->job)
                 : is_complete(pass->sample) && !json_object_get(unreadable, entry->key)) {
            retire(pass, entry->key);
        } else if (seen && seen->job.restarts != was->restarts) {
            bool is_new_time = seen->job.submitted_at != was->submitted_at;

            end_run(pass, entry->key, is_new_time ? seen->job.submitted_at : pass->sample->time,
                    "REQUEUED");
        }
    }
}

static void continue_limits(const struct slurm_job *was, struct slurm_job *is, struct arena *arena)
{
    struct slurm_limit now = is->limits.items[0];

    is->limits = was->limits;
    ARENA_UNSHARE(arena, &is->limits);
    if (!was->limits.count || now.minutes != slurm_job_minutes(was))
        ARENA_ADD(arena, &is->limits, now);
}

/* Slurm forgets a job's devices when it ends. It drops its nodes one by one as it completes, and
 * lists them all again afterwards. */
static void continue_run(const struct slurm_job *was, struct slurm_job *is, struct arena *arena)
{
    is->started_at = was->started_at;
    is->priority = was->priority;
    is->passed_over = was->passed_over;
    if (is->phase == SLURM_RUNNING || (is->phase == SLURM_ENDED && is->nodes && !was->devices))
        return;
    is->requests = was->requests;
    is->gpu_type = arena_strdup(arena, was->gpu_type);
    is->nodes = arena_strdup(arena, was->nodes);
    is->devices = arena_strdup(arena, was->devices);
}

/* Old versions say only COMPLETING of a job that is being requeued. */
static void take_as_requeued(struct slurm_job *job)
{
    job->phase = SLURM_PENDING;
    job->started_at = job->ended_at = TIME_UNSET;
    job->nodes = job->devices = NULL;
}

static void check_deadline(const struct slurm_job *was, const struct slurm_job *is)
{
    struct error error;

    if (is->deadline && !(was && text_equal(was->deadline, is->deadline)) &&
        !time_parse(is->deadline, &(instant_ms){0}, &error))
        log_warn("the deadline in a job's admin_comment is no time, and is ignored", "job",
                 slurm_key_of(is->id).text, "error", error.text);
}

/* Adds what only the ledger remembers. True if the job has started since the sample before. */
static bool merge_job(const struct slurm_state *state, struct slurm_job *is, struct arena *arena)
{
    const struct slurm_job *was = slurm_state_get(state, SLURM_JOB, slurm_key_of(is->id).text);
    bool goes_on =
        was && was->started_at && was->restarts == is->restarts && is->phase != SLURM_PENDING;

    check_deadline(was, is);
    if (was)
        continue_limits(was, is, arena);
    if (goes_on)
        continue_run(was, is, arena);
    else if (is->phase == SLURM_COMPLETING && is->restarts)
        take_as_requeued(is);
    return is->started_at && !goes_on;
}

/* Slurm does not find a job eligible before its reservation begins. But it keeps an eligible time
 * that the job already had, or that its user gave with --begin. */
static void await_reservation(const struct slurm_pass *pass, struct slurm_job_info *seen)
{
    if (!seen->job.reservation || !text_equal(seen->reason, "Reservation"))
        return;

    const struct slurm_reservation *own =
        slurm_state_get(pass->audit->state, SLURM_RESERVATION, seen->job.reservation);
    if (own && own->from > pass->sample->time)
        seen->eligible_at = TIME_UNSET;
}

static void merge_jobs(struct slurm_pass *pass, struct slurm_sample *sample)
{
    AUTO_LIST LIST(struct slurm_job_info *) started = {0};

    LIST_EACH(seen, &sample->jobs) {
        seen->job.tenant = slurm_terms_tenant(pass->audit->policy, seen);
        await_reservation(pass, seen);
        if (merge_job(pass->audit->state, &seen->job, &sample->arena))
            LIST_ADD(&started, seen);
    }
    LIST_EACH(each, &started) {
        (*each)->job.priority = (*each)->priority;
        (*each)->job.passed_over = slurm_cluster_passed_over(&pass->cluster, *each);
    }
}

/* A node's reason can be older than its outage, and can be edited during one. */
static void merge_node(const struct slurm_pass *pass, struct slurm_node *is, struct arena *arena)
{
    const struct slurm_node *was = slurm_state_get(pass->audit->state, SLURM_NODE, is->name);
    instant_ms now = pass->sample->time;

    if (is->down_state && was && was->down_at && !was->up_at) {
        is->down_at = was->down_at;
    } else if (is->down_state) {
        bool is_stale = was && is->down_at < pass->audit->sampled_at - SECOND_MS;

        is->down_at = is->down_at && !is_stale ? is->down_at : now;
    } else if (was && was->down_at) {
        is->down_at = was->down_at;
        is->up_at = was->up_at ?: now;
        is->down_state = arena_strdup(arena, was->down_state);
        is->down_reason = arena_strdup(arena, was->down_reason);
    }
}

static void remove_unlisted(struct slurm_pass *pass, enum slurm_kind kind, const json_t *listed)
{
    SLURM_EACH(entry, pass->audit->state, kind)
        if (is_complete(pass->sample) && !json_object_get(listed, entry->key))
            slurm_state_remove(pass->audit->state, kind, entry->key);
}

static void store_nodes(struct slurm_pass *pass, struct slurm_sample *sample)
{
    json_auto_t *listed = mem_check(json_object());

    LIST_EACH(node, &sample->nodes) {
        merge_node(pass, node, &sample->arena);
        slurm_state_put(pass->audit->state, SLURM_NODE, node->name, node);
        json_object_set_new(listed, node->name, json_true());
    }
    remove_unlisted(pass, SLURM_NODE, listed);
}

static void store_reservations(struct slurm_pass *pass, struct slurm_sample *sample)
{
    struct slurm_state *state = pass->audit->state;
    json_auto_t *listed = mem_check(json_object());

    LIST_EACH(is, &sample->reservations) {
        const struct slurm_reservation *was = slurm_state_get(state, SLURM_RESERVATION, is->name);
        struct slurm_reservation record = *is;

        if (is->floats)
            record.from = record.to = TIME_UNSET;
        if (was && was->from == record.from && was->to == record.to &&
            text_equal(was->nodes, is->nodes))
            record.seen_at = is->seen_at = was->seen_at;
        slurm_state_put(state, SLURM_RESERVATION, is->name, &record);
        json_object_set_new(listed, is->name, json_true());
    }
    remove_unlisted(pass, SLURM_RESERVATION, listed);
}

static void note_gap(struct slurm_audit *audit, instant_ms until, const char *reason)
{
    audit->gaps++;
    log_warn("sampling had a gap", "from", time_format(audit->sampled_at).text, "to",
             time_format(until).text, "reason", reason);
    slurm_state_note(audit->state, json_pack("{s:s,s:o,s:o,s:o}", "kind", "gap", "from",
                                             jsonx_instant(audit->sampled_at), "to",
                                             jsonx_instant(until), "reason", jsonx_text(reason)));
}

void slurm_audit_take(struct slurm_audit *audit, struct slurm_sample *sample, const char *gap)
{
    struct slurm_pass pass = {
        audit,
        sample,
        {sample, audit->topology, .since = (audit->sampled_at ?: sample->time) - HINDSIGHT_MS,
         .most_effort = audit->most_effort},
        .follows_gap = gap && audit->sampled_at,
    };

    if (pass.follows_gap)
        note_gap(audit, sample->time, gap);
    arrange(sample);
    store_nodes(&pass, sample);
    store_reservations(&pass, sample);
    retire_the_gone(&pass);
    merge_jobs(&pass, sample);
    for (int arrays_turn = 0; arrays_turn < 2; arrays_turn++)
        LIST_EACH(seen, &sample->jobs)
            if (is_lead(seen) && (seen->array_id == seen->job.id) == arrays_turn)
                slurm_promise_follow(&pass, seen);
    LIST_EACH(seen, &sample->jobs)
        slurm_state_put(audit->state, SLURM_JOB, slurm_key_of(seen->job.id).text, &seen->job);
    slurm_cluster_clear(&pass.cluster);
    audit->sampled_at = sample->time;
}

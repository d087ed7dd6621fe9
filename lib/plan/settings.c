/* Which ConfigMap's policy is in force for each cohort, and what each is told. */
#include "base/text.h"
#include "fleet/names.h"
#include "plan/output.h"

/* A ConfigMap that a tool replaces by deleting and creating it must not interrupt the records. */
#define SOURCE_PATIENCE_MS (15 * SECOND_MS)

static bool offers(const struct fleet_source *source, const char *cohort)
{
    return policy_verdict_accepted(&source->verdict) && text_equal(source->verdict.cohort, cohort);
}

static bool is_older(const struct fleet_object *a, const struct fleet_object *b)
{
    return a->created_at != b->created_at ? a->created_at < b->created_at
                                          : strcmp(a->name, b->name) < 0;
}

/* The ConfigMap that has the cohort keeps it, through bad edits too, until it goes or names
 * another. Then the oldest that offers a policy gets it. */
static const struct fleet_source *holder_of(struct fleet *fleet, const char *ns, const char *cohort)
{
    const struct fleet_state *state = fleet_scope(fleet, cohort)->state;
    const struct fleet_source *holder =
        state ? fleet_find(fleet, FLEET_SOURCE, ns, state->source) : NULL;

    if (holder && (offers(holder, cohort) ||
                   (!policy_verdict_accepted(&holder->verdict) && !state->orphaned_at)))
        return holder;
    holder = NULL;
    MAP_EACH(object, fleet->objects[FLEET_SOURCE])
        if (offers((const struct fleet_source *)object, cohort) &&
            (!holder || is_older(object, &holder->object)))
            holder = (const struct fleet_source *)object;
    return holder;
}

static const char *state_name(struct arena *arena, const char *cohort)
{
    if (strlen(cohort) <= 200)
        return arena_printf(arena, "reclaimd-state-%s", cohort);
    return arena_printf(arena, "reclaimd-state-%s", digest_of(cohort, strlen(cohort)).text);
}

static void store(struct plan *plan, const char *ns, const struct fleet_state *state,
                  const char *cohort, const struct fleet_source *source, instant_ms now)
{
    struct plan_write *write =
        plan_write_named(plan, PLAN_STORE_POLICY, PLAN_FOR_GATE, state ? &state->object : NULL, ns,
                         state ? state->object.name : state_name(&plan->arena, cohort));

    write->store.cohort = cohort;
    write->store.source = source;
    write->store.since = state && state->policy && state->since ? state->since : now;
    ARENA_ADD(&plan->arena, &write->events,
              {source ? "PolicyInForce" : "PolicyRetired", cohort, PLAN_LOG_ONLY});
}

static const struct fleet_state *state_from(const struct fleet *fleet,
                                            const struct fleet_source *source)
{
    MAP_EACH(object, fleet->objects[FLEET_STATE]) {
        const struct fleet_state *state = (const struct fleet_state *)object;

        if (state->policy && !state->orphaned_at && text_equal(state->source, source->object.name))
            return state;
    }
    return NULL;
}

static bool same_digest(const struct digest_text *a, const struct digest_text *b)
{
    return text_equal(a->text, b->text);
}

/* `detach` pauses before it takes the mark away, which must not come back. True if it is missing.
 */
static bool mark_enforced(const struct fleet_state *state, const struct plan_report *report,
                          struct plan *plan)
{
    if (!report->enforcing || state->enforced_at || state->paused)
        return false;
    plan_write_to(plan, PLAN_STAY_ENFORCED, PLAN_FOR_GATE, &state->object);
    return true;
}

/* A policy is called accepted only once it is stored and has been planned with, and enforced only
 * once it will stay so. */
static void judge(struct fleet *fleet, const struct fleet_source *source,
                  plan_find_report *find_report, void *context, instant_ms now, struct plan *plan)
{
    const char *ns = source->object.ns, *cohort = source->verdict.cohort;
    bool accepted = policy_verdict_accepted(&source->verdict);
    const struct fleet_source *holder = accepted ? holder_of(fleet, ns, cohort) : source;
    const struct fleet_state *state = accepted && holder == source
                                          ? fleet_scope(fleet, cohort)->state
                                          : state_from(fleet, source);

    if (accepted && holder == source &&
        !(state && !state->orphaned_at && same_digest(&state->digest, &source->verdict.digest) &&
          text_equal(state->source, source->object.name))) {
        store(plan, ns, state, cohort, source, now);
        return;
    }

    const struct plan_report *report = state ? find_report(context, state->cohort) : NULL;
    if (state && (!report || !same_digest(&report->digest, &state->digest) ||
                  mark_enforced(state, report, plan)))
        return;
    struct plan_write *write = plan_write_to(plan, PLAN_VERDICT, PLAN_FOR_RECORD, &source->object);
    write->verdict.rival = holder == source ? NULL : holder->object.name;
    write->verdict.report = report;
}

/* Until `detach` has taken the check off its queues, or they are gone. */
static bool gates_work(struct fleet *fleet, const struct fleet_state *state)
{
    LIST_EACH(queue, &fleet_scope(fleet, state->cohort)->queues)
        if ((*queue)->gated)
            return state->policy->mode == POLICY_ENFORCE;
    return false;
}

/* A policy whose ConfigMap has gone stays in force for as long as it gates work. */
static void keep_if_orphaned(struct fleet *fleet, const struct fleet_state *state,
                             plan_find_report *find_report, void *context, instant_ms now,
                             struct plan *plan)
{
    const char *ns = state->object.ns;

    if (!state->policy || !state->cohort || holder_of(fleet, ns, state->cohort))
        return;

    bool stays = gates_work(fleet, state);
    instant_ms since = state->orphaned_at ?: now;
    if (!stays && plan_reached(plan, now, since + SOURCE_PATIENCE_MS)) {
        store(plan, ns, state, state->cohort, NULL, now);
        return;
    }

    struct plan_write *write = plan_write_to(plan, PLAN_ORPHAN, PLAN_FOR_RECORD, &state->object);
    write->orphan.since = since;
    write->orphan.report = find_report(context, state->cohort);
    if (stays && !state->orphaned_at)
        ARENA_ADD(
            &plan->arena, &write->events,
            {"PolicyOrphaned",
             arena_printf(&plan->arena,
                          "ConfigMap %s no longer has the policy of cohort %s, which stays in "
                          "force; put it back, or end it with kubectl reclaim detach %s",
                          state->source ?: "", state->cohort, state->cohort),
             PLAN_WARNING});
}

void plan_settings(struct fleet *fleet, plan_find_report *find_report, void *context,
                   instant_ms now, struct plan *plan)
{
    const struct fleet_admission_check *check =
        fleet_find(fleet, FLEET_ADMISSION_CHECK, NULL, FLEET_CHECK);

    *plan = (struct plan){.wake_at = TIME_NEVER};
    if (check && check->ours && !check->active)
        plan_write_to(plan, PLAN_ACTIVATE_CHECK, PLAN_FOR_GATE, &check->object);
    MAP_EACH(object, fleet->objects[FLEET_SOURCE])
        judge(fleet, (const struct fleet_source *)object, find_report, context, now, plan);
    MAP_EACH(object, fleet->objects[FLEET_STATE])
        keep_if_orphaned(fleet, (const struct fleet_state *)object, find_report, context, now,
                         plan);
}

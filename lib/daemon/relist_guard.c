#include "daemon/relist_guard.h"

#include "base/compare.h"
#include "base/hash.h"
#include "control/kinds.h"
#include "fleet/decode.h"

#define MOST_CLAIMS 32
#define READ_MS SECOND_MS
#define FRESH_MS (2 * SECOND_MS)
#define UNCONSULTED_MS (10 * SECOND_MS)
#define RETRY_MS SECOND_MS

struct reading {
    struct relist_guard *guard;
    struct kube_call *call;
    uint64_t expected;
    enum { UNANSWERED, AS_EXPECTED, OTHERWISE } found;
};

struct relist_guard {
    struct kube_client *client;
    void (*on_read)(void *context);
    void *context;
    struct reading readings[MOST_CLAIMS];
    size_t count, unread;
    duration_ms asked_at; /* monotonic */
    bool consulted;
};

/* Changes with whatever a workload's need for victims depends on. */
static uint64_t need_of(const struct fleet_workload *workload)
{
    uint64_t hash = hash_text(HASH_START, workload->object.uid);

    hash = hash_number(hash_number(hash, workload->active), workload->finished);
    hash = hash_number(hash_number(hash, (uint64_t)(workload->attempt - workload->attempts_before)),
                       (uint64_t)workload->object.deleted_by);
    LIST_EACH(set, &workload->pod_sets)
        hash = hash_number(hash, (uint64_t)set->count);
    return hash_text(hash_text(hash, workload->local_queue), workload->reserved_in);
}

static bool is_as_expected(const struct reading *reading, const json_t *body)
{
    CLEANUP(fleet_free_at) struct fleet *scratch = fleet_new();

    fleet_observe(scratch, FLEET_WORKLOAD, body, time_now());

    const struct fleet_workload *workload = (const void *)scratch->objects[FLEET_WORKLOAD];
    return workload && need_of(workload) == reading->expected;
}

static void on_answer(void *context, const struct kube_result *result)
{
    struct reading *reading = context;
    struct relist_guard *guard = reading->guard;

    reading->call = NULL;
    if (result->outcome == KUBE_OK)
        reading->found = is_as_expected(reading, result->body) ? AS_EXPECTED : OTHERWISE;
    else if (result->outcome == KUBE_NOT_FOUND)
        reading->found = OTHERWISE;
    if (--guard->unread == 0)
        guard->on_read(guard->context);
}

/* The claims that are due first, if there are too many. */
static void ask(struct relist_guard *guard, const struct plan *plan)
{
    guard->count = guard->unread = LESSER(plan->claims.count, MOST_CLAIMS);
    guard->asked_at = time_monotonic();
    guard->consulted = false;
    for (size_t i = 0; i < guard->count; i++) {
        const struct fleet_workload *claim = plan->claims.items[i];
        struct reading *reading = &guard->readings[i];
        struct kube_request request = {.verb = KUBE_GET,
                                       .kind = &control_kinds[FLEET_WORKLOAD].kube,
                                       .ns = claim->object.ns,
                                       .name = claim->object.name,
                                       .timeout = READ_MS};

        *reading = (struct reading){guard, NULL, need_of(claim), UNANSWERED};
        reading->call = kube_send(guard->client, &request, on_answer, reading);
    }
}

static const struct reading *reading_of(const struct relist_guard *guard,
                                        const struct fleet_workload *claim)
{
    uint64_t need = need_of(claim);

    for (size_t i = 0; i < guard->count; i++)
        if (guard->readings[i].expected == need)
            return &guard->readings[i];
    return NULL;
}

static bool stands(const struct relist_guard *guard, const struct fleet_workload *claim,
                   enum relist_guard_sight sight)
{
    const struct reading *reading = reading_of(guard, claim);

    if (sight == RELIST_GUARD_SEES_ALL)
        return !reading || reading->found != OTHERWISE;
    /* One that has its quota waits for nodes, and only its pods could say whether it still does. */
    return reading && reading->found == AS_EXPECTED &&
           !(sight == RELIST_GUARD_LACKS_PODS && claim->reserved_in);
}

static bool confirms(struct relist_guard *guard, const struct plan *plan,
                     enum relist_guard_sight sight)
{
    /* A planner that is slow to come back must not find each reading too old, and never evict. */
    duration_ms lasts =
        sight == RELIST_GUARD_SEES_ALL && !guard->consulted ? UNCONSULTED_MS : FRESH_MS;

    if (!guard->unread && (!guard->count || time_monotonic() - guard->asked_at > lasts))
        ask(guard, plan);
    if (guard->unread)
        return false;
    guard->consulted = true;
    LIST_EACH(claim, &plan->claims)
        if (!stands(guard, *claim, sight))
            return false;
    return true;
}

static bool evicts(const struct plan_write *write)
{
    return write->action == PLAN_HOLD && write->urgency == PLAN_FOR_EVICTION;
}

duration_ms relist_guard_screen(struct relist_guard *guard, struct plan *plan,
                                enum relist_guard_sight sight)
{
    bool any = false;
    size_t kept = 0;

    LIST_EACH(write, &plan->writes)
        any |= evicts(write);

    bool may_evict = !any || confirms(guard, plan, sight);
    if (may_evict && sight == RELIST_GUARD_SEES_ALL)
        return TIME_NEVER;
    LIST_EACH(write, &plan->writes)
        if (evicts(write) ? may_evict : sight == RELIST_GUARD_SEES_ALL)
            plan->writes.items[kept++] = *write;
    plan->writes.count = kept;
    return may_evict ? TIME_NEVER : RETRY_MS;
}

struct relist_guard *relist_guard_new(struct kube_client *client, void (*on_read)(void *context),
                                      void *context)
{
    struct relist_guard *guard = mem_alloc(1, sizeof(*guard));

    *guard = (struct relist_guard){.client = client, .on_read = on_read, .context = context};
    return guard;
}

void relist_guard_free(struct relist_guard *guard)
{
    for (size_t i = 0; guard && i < guard->count; i++)
        kube_cancel(guard->readings[i].call);
    free(guard);
}

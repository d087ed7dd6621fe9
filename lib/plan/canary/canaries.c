#include "plan/canary/canaries.h"

#include "base/hash.h"
#include "plan/nodes/node_map.h"
#include "plan/snapshot/topology.h"

#include <inttypes.h>

/* The canary that has been due for longest. */
struct candidate {
    instant_ms due;
    const struct fleet_host *host, *peer;
};

static bool is_free(const struct canaries *canaries, const struct fleet_host *host)
{
    return canaries_have_room(canaries, host) &&
           !canaries_find(canaries->cohort->fleet, host->name);
}

static instant_ms due_at(const struct fleet_checks *checks, const struct fleet_host *host,
                         enum fleet_test test)
{
    if (!host->node)
        return TIME_NEVER;

    const struct fleet_proof *proof = &host->node->proofs[test];
    bool doubtful = proof->trouble || proof->result != CHECK_PASSED ||
                    (test == FLEET_TEST_NODE && canaries_suspect(host));
    if (!text_equal(proof->tried_stamp, host->node->stamp))
        return proof->tried_at ? 0 : 1; /* a changed node goes before a new one */
    return proof->tried_at + (doubtful ? checks->retry_after : checks->max_age);
}

/* Its name follows from its node's, so that asking twice makes one. */
static void start(const struct canaries *canaries, struct plan_canary canary)
{
    const struct cohort *cohort = canaries->cohort;
    const char *node = canary.node->object.name;
    struct plan_write *write = plan_write_named(
        cohort->plan, PLAN_START_CANARY, PLAN_FOR_RECORD, NULL, canaries->checks->object.ns,
        SAY(cohort, "reclaimd-canary-%016" PRIx64, hash_text(HASH_START, node)));

    write->canary = canary;
    write->canary.checks = canaries->checks;
    ARENA_ADD(cohort->arena, &write->events, {"CanaryStarted", node, PLAN_LOG_ONLY});
}

static bool can_pair(const struct canaries *canaries, const struct fleet_host *host,
                     const struct fleet_flavor *flavor)
{
    return host->health.canary.result == CHECK_PASSED && !fleet_host_failure(host) &&
           fleet_labels_include(&host->node->labels, &flavor->node_labels) &&
           is_free(canaries, host);
}

/* Best is one whose own path is proven, so that a failure can only be the other's. */
static const struct fleet_host *find_peer(const struct canaries *canaries,
                                          const struct fleet_host *host,
                                          const struct fleet_flavor *flavor, const char *level)
{
    static const int ranks[] = {[CHECK_PASSED] = 3, [CHECK_UNKNOWN] = 2, [CHECK_FAILED] = 1};
    const struct cohort *cohort = canaries->cohort;
    const char *value = fleet_label_value(&host->node->labels, level);
    const char *domain = topology_domain_of(cohort, host->node, flavor, level);
    const struct fleet_host *best = NULL;

    MAP_EACH(other, cohort->fleet->hosts)
        if (domain && other != host && other->node &&
            text_equal(value, fleet_label_value(&other->node->labels, level)) &&
            (!best || ranks[other->health.network.result] > ranks[best->health.network.result]) &&
            can_pair(canaries, other, flavor) &&
            text_equal(domain, topology_domain_of(cohort, other->node, flavor, level)))
            best = other;
    return best;
}

static void consider_pairs_in(const struct canaries *canaries, const struct fleet_flavor *flavor,
                              const char *level, struct candidate *best)
{
    MAP_EACH(host, canaries->cohort->fleet->hosts) {
        instant_ms due = due_at(canaries->checks, host, FLEET_TEST_PAIR);

        if (due >= best->due || !can_pair(canaries, host, flavor) ||
            !REACHED(canaries->cohort, due))
            continue;
        const struct fleet_host *peer = find_peer(canaries, host, flavor, level);
        if (peer)
            *best = (struct candidate){due, host, peer};
    }
}

static bool has_quota(const struct fleet_scope *scope, const char *flavor)
{
    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas)
            if (text_equal(quota->flavor, flavor))
                return true;
    return false;
}

static void consider_pairs(const struct canaries *canaries, const struct fleet_scope *scope,
                           struct candidate *best)
{
    LIST_EACH(class, &scope->state->policy->classes)
        MAP_EACH(flavor, canaries->cohort->fleet->objects[FLEET_FLAVOR])
            if ((*class)->pair_canary && policy_class_lists_flavor(*class, flavor->name) &&
                has_quota(scope, flavor->name))
                consider_pairs_in(canaries, (const struct fleet_flavor *)flavor, (*class)->topology,
                                  best);
}

static instant_ms last_start(const struct fleet *fleet)
{
    instant_ms last = fleet->canary_created_at + SECOND_MS; /* it was rounded down */

    MAP_EACH(host, fleet->hosts)
        for (int test = 0; host->node && test < FLEET_TESTS; test++)
            last = GREATER(last, host->node->proofs[test].tried_at);
    return last;
}

/* A listener holds a place for its caller. One that is being deleted may be on a dead node. */
static int64_t count_running(const struct fleet *fleet)
{
    int64_t count = 0;

    LIST_EACH(pod, &fleet->canaries)
        if (!(*pod)->object.deleted_by)
            count += (*pod)->probe->test == FLEET_TEST_NODE ? 1 : 2 * (*pod)->probe->listens;
    return count;
}

static void start_next(const struct canaries *canaries)
{
    const struct cohort *cohort = canaries->cohort;
    const struct fleet_checks *checks = canaries->checks;
    int64_t running = count_running(cohort->fleet);
    struct candidate best = {.due = TIME_NEVER};

    if (running >= checks->most_at_once ||
        !REACHED(cohort, last_start(cohort->fleet) + checks->interval))
        return;
    MAP_EACH(host, cohort->fleet->hosts) {
        instant_ms due = due_at(checks, host, FLEET_TEST_NODE);

        if (due < best.due && is_free(canaries, host) && REACHED(cohort, due))
            best = (struct candidate){due, host, NULL};
    }
    MAP_EACH(scope, cohort->fleet->scopes)
        if (scope->state && scope->state->policy &&
            (!running || running + 2 <= checks->most_at_once))
            consider_pairs(canaries, scope, &best);
    if (best.host)
        start(canaries, (struct plan_canary){.node = best.host->node,
                                             .peer = best.peer ? best.peer->name : NULL});
}

static void start_callers(const struct canaries *canaries)
{
    LIST_EACH(each, &canaries->cohort->fleet->canaries) {
        const struct fleet_pod *pod = *each;
        const struct fleet_host *peer = fleet_host(canaries->cohort->fleet, pod->probe->peer);

        if (pod->probe->listens && pod->probe->address && pod->started_at && !pod->ended &&
            !pod->object.deleted_by && peer && is_free(canaries, peer))
            start(canaries, (struct plan_canary){.node = peer->node,
                                                 .peer = pod->probe->target,
                                                 .address = pod->probe->address});
    }
}

void plan_canaries(struct fleet *fleet, plan_find_report *find_report, void *context,
                   instant_ms now, struct plan *plan)
{
    static const struct fleet_checks none;
    struct cohort cohort = {.fleet = fleet, .now = now, .plan = plan, .arena = &plan->arena};
    struct canaries canaries = {.cohort = &cohort, .checks = fleet_checks(fleet) ?: &none};

    *plan = (struct plan){.wake_at = TIME_NEVER};
    if (!canaries.checks->runs_canaries && !fleet->canaries.count)
        return;
    MAP_EACH(scope, fleet->scopes) {
        const struct plan_report *report = find_report(context, scope->name);

        for (size_t i = 0; report && i < report->wanted_flavors.count; i++) {
            const struct fleet_flavor *flavor =
                fleet_find(fleet, FLEET_FLAVOR, NULL, report->wanted_flavors.items[i]);

            if (flavor)
                ARENA_ADD(cohort.arena, &canaries.wanted, flavor);
        }
    }
    proofs_plan(&canaries);
    start_callers(&canaries);
    start_next(&canaries);
}

#include "plan/nodes/slow_domains.h"

#include "plan/nodes/node_map.h"
#include "plan/quota/class_fit.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/topology.h"

struct domain {
    const char *name;
    quantity_milli capacity, slow;
};

struct tally {
    const struct cohort *cohort;
    const struct flavor_resource *fr;
    LIST(struct domain) domains;
    size_t *domain_of; /* by host index; one more than its place in `domains`, or 0 */
    /* Slow pods that may land anywhere. */
    int64_t loose_pods;
    quantity_milli loose;
};

static void add_host(struct tally *tally, const struct fleet_host *host, const char *name)
{
    size_t i = 0;

    while (i < tally->domains.count && !text_equal(tally->domains.items[i].name, name))
        i++;
    if (i == tally->domains.count)
        ARENA_ADD(tally->cohort->arena, &tally->domains, {.name = name});
    tally->domains.items[i].capacity +=
        fleet_requested(&host->node->allocatable, tally->fr->resource);
    tally->domain_of[host->index] = i + 1;
}

static void count_assigned(struct tally *tally, const struct fleet_domain *assigned,
                           quantity_milli each)
{
    MAP_EACH(host, tally->cohort->fleet->hosts)
        if (tally->domain_of[host->index] &&
            fleet_labels_include(&host->node->labels, &assigned->labels)) {
            tally->domains.items[tally->domain_of[host->index] - 1].slow += each * assigned->count;
            return;
        }
}

static void count_slow(struct tally *tally, const struct job *job)
{
    const char *resource = tally->fr->resource;

    if (!job_waits(job) && (job->placed_at || job->state != JOB_ADMITTED)) {
        LIST_EACH(pod, &job->pods)
            if ((*pod)->host && tally->domain_of[(*pod)->host->index])
                tally->domains.items[tally->domain_of[(*pod)->host->index] - 1].slow +=
                    fleet_requested(&(*pod)->requests, resource);
        return;
    }
    LIST_EACH(set, &job->workload->pod_sets) {
        quantity_milli each = fleet_requested(&set->requests, resource);

        LIST_EACH(assigned, &set->domains)
            count_assigned(tally, assigned, each);
        if (!set->domains.count && each) {
            tally->loose_pods += set->count;
            tally->loose += each * set->count;
        }
    }
}

static bool is_slow(const struct cohort *cohort, const struct job *job, duration_ms horizon)
{
    return job->terms->yields && job_back_at(cohort, job) > cohort->now + horizon;
}

static quantity_milli needed_by(const struct tally *tally, quantity_milli owned)
{
    quantity_milli needed = 0;

    LIST_EACH(domain, &tally->domains)
        needed = GREATER(needed, LESSER(domain->capacity, owned));
    return needed;
}

static bool one_remains(const struct tally *tally, quantity_milli owned)
{
    quantity_milli needed = needed_by(tally, owned);
    int64_t whole = 0;

    LIST_EACH(domain, &tally->domains) {
        if (domain->capacity - domain->slow - tally->loose >= needed)
            return true;
        whole += domain->capacity - domain->slow >= needed;
    }
    return whole > tally->loose_pods || !tally->domains.count;
}

/* It has no domains if the job is quick enough for the class. */
static struct tally tally_domains(const struct cohort *cohort, const struct job *job, size_t fr,
                                  const struct policy_class *class)
{
    struct tally tally = {.cohort = cohort, .fr = &cohort->flavor_resources.items[fr]};
    const struct fleet_flavor *flavor =
        fleet_find(cohort->fleet, FLEET_FLAVOR, NULL, tally.fr->flavor);
    duration_ms horizon = policy_horizon(class);

    if (!flavor || !is_slow(cohort, job, horizon))
        return tally;
    tally.domain_of = ARENA_NEW(cohort->arena, size_t, HASH_COUNT(cohort->fleet->hosts));
    MAP_EACH(host, cohort->fleet->hosts) {
        const char *name =
            host_is_usable(host) && fleet_labels_include(&host->node->labels, &flavor->node_labels)
                ? topology_domain_of(cohort, host->node, flavor, class->topology)
                : NULL;
        if (name)
            add_host(&tally, host, name);
    }
    LIST_EACH(each, &cohort->jobs) {
        const struct job *other = *each;
        bool present = other->presence == STAYING || job_has_passed_gate(other);

        if ((other == job || present) && amounts_of(job_amounts(other), fr) &&
            is_slow(cohort, other, horizon))
            count_slow(&tally, other);
    }
    return tally;
}

static bool leaves_a_domain(const struct cohort *cohort, const struct job *job, size_t fr,
                            const struct tenant *owner, const struct policy_class *class)
{
    struct tally tally = tally_domains(cohort, job, fr, class);

    return one_remains(&tally, owner->quota.shares[fr].owned);
}

static bool applies(const struct cohort *cohort, const struct tenant *owner,
                    const struct policy_class *class, size_t fr)
{
    const struct flavor_resource *named = &cohort->flavor_resources.items[fr];

    return named->decides_ownership && owner->quota.shares[fr].owned && class_allows(class, named);
}

const char *domains_spoiled_by(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(owner, &cohort->tenants)
        for (size_t i = 0; i < owner->class_count; i++) {
            const struct policy_class *class = owner->classes[i];

            if (!class->promises || !class->topology)
                continue;
            LIST_EACH(amount, job_demand(job))
                if (applies(cohort, owner, class, amount->fr) &&
                    !leaves_a_domain(cohort, job, amount->fr, owner, class))
                    return class->topology;
        }
    return NULL;
}

static quantity_milli most_owned(const struct cohort *cohort, const struct policy_class *class,
                                 size_t fr)
{
    quantity_milli most = 0;

    LIST_EACH(owner, &cohort->tenants)
        for (size_t i = 0; i < owner->class_count; i++)
            if (owner->classes[i] == class && applies(cohort, owner, class, fr))
                most = GREATER(most, owner->quota.shares[fr].owned);
    return most;
}

/* Keeps the domain in which that costs the least of what is free. */
static bool keep_one(const struct tally *tally, quantity_milli needed, quantity_milli *free)
{
    size_t hosts = HASH_COUNT(tally->cohort->fleet->hosts), best = 0;
    quantity_milli *cost =
        ARENA_NEW(tally->cohort->arena, quantity_milli, tally->domains.count + 1);

    for (size_t host = 0; host < hosts; host++)
        cost[tally->domain_of[host]] += GREATER(free[host], 0);
    for (size_t i = 1; i <= tally->domains.count; i++) {
        const struct domain *domain = &tally->domains.items[i - 1];
        quantity_milli spare = domain->capacity - domain->slow - needed;

        cost[i] -= spare;
        if (spare >= 0 && (!best || cost[i] < cost[best]))
            best = i;
    }
    for (size_t host = 0; best && host < hosts && cost[best] > 0; host++)
        if (tally->domain_of[host] == best && free[host] > 0) {
            quantity_milli kept = LESSER(free[host], cost[best]);

            free[host] -= kept;
            cost[best] -= kept;
        }
    return best;
}

bool domains_set_aside(const struct cohort *cohort, const struct job *job, size_t fr,
                       quantity_milli *free)
{
    LIST_EACH(each, &cohort->policy->classes) {
        const struct policy_class *class = *each;
        quantity_milli owned =
            class->promises && class->topology ? most_owned(cohort, class, fr) : 0;

        if (!owned)
            continue;
        struct tally tally = tally_domains(cohort, job, fr, class);
        if (tally.domains.count && !keep_one(&tally, needed_by(&tally, owned), free))
            return false;
    }
    return true;
}

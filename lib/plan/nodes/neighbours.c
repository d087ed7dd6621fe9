#include "plan/nodes/neighbours.h"

#include "base/hash.h"

/* Each count reads every pod once, and tenants choose how many rules there are. Claims come
 * earliest first, so it is the last that go without. */
#define MOST_TALLIES 256
#define MOST_REPELLING_TERMS 1024

#define NO_DOMAIN (-1)

/* The domains of one node label. */
struct division {
    const char *key;
    int32_t *domain_of; /* by host index */
    size_t count;
};

/* Which pods a tally counts. */
struct subject {
    enum {
        SELECTED,   /* by all of `terms` */
        SPREAD,     /* likewise, unless they are terminating or outside `included` */
        REPELLING,  /* those that have the one term as an anti-affinity */
        WITH_PORTS, /* that clash with `ports` */
    } kind;
    const char *key;
    fleet_pod_terms terms;
    const fleet_ports *ports;
    const bool *included; /* by host index */
};

struct tally {
    struct subject subject;
    uint64_t hash;
    const struct division *division;
    int32_t *at_first, *counts; /* by domain */
    int64_t total_at_first;
    unsigned epoch;
    size_t seen; /* of the moves */

    /* For a spread. */
    bool *weighed; /* by domain: it has an included node */
    int64_t domains;
    int32_t least, at_least; /* the lowest count and how many have it, unless that is 0 */
};

struct move {
    size_t host;
    struct neighbour pod;
    int32_t pods;
};

struct neighbourhood {
    const struct cohort *cohort;
    size_t hosts;
    LIST(const struct fleet_pod_term *) repelling; /* of placed pods and of the jobs, each once */
    LIST(struct division *) divisions;
    LIST(struct tally *) tallies;
    LIST(struct move) moves; /* those from `noted` on are spare */
    size_t noted, settled;
    unsigned epoch;
};

struct neighbour_rules {
    struct neighbourhood *all;
    LIST(struct tally *) shunned, sought; /* none, or some, must be in the node's domain */
    LIST(struct evenness {
        struct tally *tally;
        const struct fleet_spread *spread;
        bool counts_itself;
    })
    spreads;
    const char *huddle;
};

static bool selects(const struct neighbourhood *all, const struct fleet_pod_term *term,
                    const struct neighbour *pod)
{
    if (!fleet_selects_pod(&term->pods, pod->labels))
        return false;
    if (text_index(pod->ns, term->namespaces.items, term->namespaces.count) >= 0)
        return true;

    const struct fleet_namespace *ns =
        fleet_find(all->cohort->fleet, FLEET_NAMESPACE, NULL, pod->ns);
    return fleet_selects(&term->more_namespaces, ns ? &ns->labels : &(fleet_labels){0});
}

static bool all_select(const struct neighbourhood *all, const fleet_pod_terms *terms,
                       const struct neighbour *pod)
{
    LIST_EACH(term, terms)
        if (!selects(all, term, pod))
            return false;
    return true;
}

static bool clash(const fleet_ports *ours, const fleet_ports *theirs)
{
    LIST_EACH(a, ours)
        LIST_EACH(b, theirs)
            if (a->number == b->number && text_equal(a->protocol, b->protocol) &&
                (!a->address || !b->address || text_equal(a->address, b->address)))
                return true;
    return false;
}

static bool repels_by(const struct fleet_pod_rules *rules, const struct fleet_pod_term *term)
{
    LIST_EACH(own, &rules->anti_affinity)
        if (own->hash == term->hash)
            return true;
    return false;
}

/* The domain in which it counts, or NO_DOMAIN. */
static int32_t counted_in(const struct neighbourhood *all, const struct tally *tally, size_t host,
                          const struct neighbour *pod)
{
    const struct subject *subject = &tally->subject;
    bool counts;

    switch (subject->kind) {
    case SPREAD:
        /* The scheduler takes an empty selector here for one that selects nothing. */
        counts = !pod->terminating && subject->included[host] && subject->terms.items->pods.count &&
                 all_select(all, &subject->terms, pod);
        break;
    case REPELLING:
        counts = pod->rules && repels_by(pod->rules, subject->terms.items);
        break;
    case WITH_PORTS:
        counts = pod->rules && clash(subject->ports, &pod->rules->ports);
        break;
    default:
        counts = all_select(all, &subject->terms, pod);
    }
    return counts ? tally->division->domain_of[host] : NO_DOMAIN;
}

static struct neighbour as_neighbour(const struct fleet_pod *pod)
{
    return (struct neighbour){pod->object.ns, &pod->labels, pod->rules, pod->object.deleted_by};
}

struct member {
    const char *value;
    size_t host;
};

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->value, ((const struct member *)b)->value);
}

static const struct division *division_by(struct neighbourhood *all, const char *key)
{
    struct arena *arena = all->cohort->arena;
    LIST(struct member) members = {0};

    LIST_EACH(known, &all->divisions)
        if (text_equal((*known)->key, key))
            return *known;

    struct division *division = ARENA_NEW(arena, struct division, 1);
    *division = (struct division){key, .domain_of = ARENA_NEW(arena, int32_t, all->hosts)};
    MAP_EACH(host, all->cohort->fleet->hosts) {
        const char *value = host->node ? fleet_label_value(&host->node->labels, key) : NULL;

        division->domain_of[host->index] = NO_DOMAIN;
        if (value)
            ARENA_ADD(arena, &members, {value, host->index});
    }
    LIST_SORT(&members, compare_members);
    LIST_EACH(member, &members) {
        division->count += member == members.items || !text_equal(member->value, member[-1].value);
        division->domain_of[member->host] = (int32_t)division->count - 1;
    }
    return *ARENA_ADD(arena, &all->divisions, division);
}

static uint64_t hash_subject(const struct neighbourhood *all, const struct subject *subject)
{
    uint64_t hash = hash_text(hash_number(HASH_START, subject->kind), subject->key);

    LIST_EACH(term, &subject->terms)
        hash = hash_number(hash, term->hash);
    for (size_t i = 0; subject->ports && i < subject->ports->count; i++) {
        const struct fleet_port *port = &subject->ports->items[i];

        hash = hash_text(hash_text(hash_number(hash, (uint64_t)port->number), port->protocol),
                         port->address);
    }
    return subject->included ? hash_bytes(hash, subject->included, all->hosts) : hash;
}

static void count_placed_pods(const struct neighbourhood *all, struct tally *tally)
{
    FLEET_EACH(pod, pod, all->cohort->fleet, FLEET_POD) {
        struct neighbour each = as_neighbour(pod);
        int32_t domain = pod->host && pod_is_live(pod)
                             ? counted_in(all, tally, pod->host->index, &each)
                             : NO_DOMAIN;

        if (domain == NO_DOMAIN)
            continue;
        tally->at_first[domain]++;
        tally->total_at_first++;
    }
}

static void find_weighed_domains(const struct neighbourhood *all, struct tally *tally)
{
    tally->weighed = ARENA_NEW(all->cohort->arena, bool, tally->division->count);
    for (size_t host = 0; host < all->hosts; host++) {
        int32_t domain = tally->division->domain_of[host];

        if (!tally->subject.included[host] || domain == NO_DOMAIN || tally->weighed[domain])
            continue;
        tally->weighed[domain] = true;
        tally->domains++;
    }
}

/* NULL if there are too many. */
static struct tally *tally_of(struct neighbourhood *all, struct subject subject)
{
    struct arena *arena = all->cohort->arena;
    uint64_t hash = hash_subject(all, &subject);

    LIST_EACH(known, &all->tallies)
        if ((*known)->hash == hash)
            return *known;
    if (all->tallies.count >= MOST_TALLIES)
        return NULL;

    const struct division *division = division_by(all, subject.key);
    struct tally *tally = ARENA_NEW(arena, struct tally, 1);
    *tally = (struct tally){subject, hash, .division = division,
                            ARENA_NEW(arena, int32_t, division->count),
                            ARENA_NEW(arena, int32_t, division->count)};
    count_placed_pods(all, tally);
    if (subject.kind == SPREAD)
        find_weighed_domains(all, tally);
    return *ARENA_ADD(arena, &all->tallies, tally);
}

/* A trial that is rolled back takes with it whatever a tally caught up with meanwhile. */
static void catch_up(const struct neighbourhood *all, struct tally *tally)
{
    struct trial *trial = all->cohort->trial;

    if (tally->epoch != all->epoch) {
        for (size_t i = 0; i < tally->division->count; i++)
            tally->counts[i] = tally->at_first[i];
        tally->epoch = all->epoch;
        tally->seen = 0;
        tally->at_least = 0;
    }
    if (tally->seen == all->noted)
        return;
    TRIAL_KEEP(trial, tally->seen);
    TRIAL_KEEP(trial, tally->at_least);
    for (; tally->seen < all->noted; tally->seen++) {
        const struct move *move = &all->moves.items[tally->seen];
        int32_t domain = counted_in(all, tally, move->host, &move->pod);

        if (domain == NO_DOMAIN)
            continue;
        if (move->pods < 0)
            tally->at_least = 0;
        else if (tally->at_least && tally->counts[domain] == tally->least)
            tally->at_least--;
        TRIAL_KEEP(trial, tally->counts[domain]);
        tally->counts[domain] += move->pods;
    }
}

static int32_t least_count(const struct neighbourhood *all, struct tally *tally)
{
    if (tally->at_least)
        return tally->least;
    TRIAL_KEEP(all->cohort->trial, tally->least);
    TRIAL_KEEP(all->cohort->trial, tally->at_least);
    for (size_t i = 0; i < tally->division->count; i++) {
        if (!tally->weighed[i] || (tally->at_least && tally->counts[i] > tally->least))
            continue;
        tally->at_least = tally->counts[i] == tally->least ? tally->at_least + 1 : 1;
        tally->least = tally->counts[i];
    }
    return tally->least;
}

/* In the host's domain; or -1 if it is in none. */
static int32_t count_at(const struct neighbourhood *all, struct tally *tally, size_t host)
{
    int32_t domain = tally->division->domain_of[host];

    catch_up(all, tally);
    return domain == NO_DOMAIN ? -1 : tally->counts[domain];
}

bool neighbour_rules_allow(const struct neighbour_rules *rules, size_t host)
{
    LIST_EACH(tally, &rules->shunned)
        if (count_at(rules->all, *tally, host) > 0)
            return false;
    LIST_EACH(tally, &rules->sought)
        if (count_at(rules->all, *tally, host) <= 0)
            return false;
    LIST_EACH(each, &rules->spreads) {
        int64_t count = count_at(rules->all, each->tally, host);
        bool has_enough = each->tally->domains >= GREATER(each->spread->min_domains, 1);
        int64_t least = has_enough ? least_count(rules->all, each->tally) : 0;

        if (count < 0 || count + each->counts_itself - least > each->spread->max_skew)
            return false;
    }
    return true;
}

bool neighbour_rules_barred_by(const struct neighbour_rules *rules, const struct fleet_pod *pod,
                               size_t host)
{
    struct neighbour other = as_neighbour(pod);

    LIST_EACH(tally, &rules->shunned) {
        const int32_t *domain_of = (*tally)->division->domain_of;

        if ((host == NEIGHBOUR_ANY_HOST || domain_of[host] == domain_of[pod->host->index]) &&
            counted_in(rules->all, *tally, pod->host->index, &other) != NO_DOMAIN)
            return true;
    }
    return false;
}

const char *neighbour_rules_huddle(const struct neighbour_rules *rules)
{
    return rules ? rules->huddle : NULL;
}

/* An operator adds labels of its own, which only a pod shows. */
static const struct fleet_pod *sample_of(const struct job *job, const struct fleet_pod_set *set)
{
    LIST_EACH(pod, &job->pods)
        if (pod_awaits_node(*pod) && pod_is_of_set(job, *pod, set))
            return *pod;
    return NULL;
}

struct neighbour neighbour_of(const struct job *job, const struct fleet_pod_set *set)
{
    const struct fleet_pod *sample = sample_of(job, set);

    return (struct neighbour){job->workload->object.ns, sample ? &sample->labels : &set->labels,
                              .rules = set->rules};
}

static void shun(struct neighbour_rules *rules, struct subject subject)
{
    struct tally *tally = tally_of(rules->all, subject);

    if (tally)
        ARENA_ADD(rules->all->cohort->arena, &rules->shunned, tally);
}

static fleet_pod_terms only(const struct fleet_pod_term *term)
{
    return (fleet_pod_terms){(struct fleet_pod_term *)term, 1};
}

/* Whether the pods that it seeks may be its job's own, which have yet to come. */
static bool may_seek_its_job(const struct neighbourhood *all, const struct job *job,
                             const fleet_pod_terms *terms)
{
    LIST_EACH(set, &job->workload->pod_sets) {
        struct neighbour pod = neighbour_of(job, set);

        if (all_select(all, terms, &pod) ||
            (!sample_of(job, set) && !text_equal(job->workload->job.kind, "Job")))
            return true;
    }
    return false;
}

/* The first of some pods that seek each other may go anywhere. Nothing says where the scheduler
 * will put it, so each pod set is only taken to need some one domain. */
static void seek(struct neighbour_rules *rules, const struct job *job, const struct neighbour *pod)
{
    const fleet_pod_terms *terms = &pod->rules->affinity;
    int64_t found = 0;

    LIST_EACH(term, terms) {
        struct tally *tally =
            tally_of(rules->all, (struct subject){SELECTED, term->key, .terms = *terms});

        if (!tally)
            continue;
        found += tally->total_at_first;
        ARENA_ADD(rules->all->cohort->arena, &rules->sought, tally);
    }
    if (found || !terms->count || !may_seek_its_job(rules->all, job, terms))
        return;
    rules->sought.count = 0;
    rules->huddle = all_select(rules->all, terms, pod) ? terms->items->key : NULL;
}

static bool has_every_key(const struct fleet_pod_rules *own, const struct fleet_node *node)
{
    LIST_EACH(spread, &own->spreads)
        if (!fleet_label_value(&node->labels, spread->term.key))
            return false;
    return true;
}

static void spread_out(struct neighbour_rules *rules, const struct neighbour *pod,
                       const struct spread_scope *scope)
{
    struct neighbourhood *all = rules->all;

    LIST_EACH(spread, &pod->rules->spreads) {
        bool *included = ARENA_NEW(all->cohort->arena, bool, all->hosts);

        MAP_EACH(host, all->cohort->fleet->hosts)
            included[host->index] = host->node && has_every_key(pod->rules, host->node) &&
                                    scope->includes(scope->context, host->node, spread);

        struct tally *tally = tally_of(
            all, (struct subject){SPREAD, spread->term.key, only(&spread->term), NULL, included});
        if (tally)
            ARENA_ADD(all->cohort->arena, &rules->spreads,
                      {tally, spread, selects(all, &spread->term, pod)});
    }
}

struct neighbour_rules *neighbour_rules_of(struct neighbourhood *all, const struct job *job,
                                           const struct fleet_pod_set *set,
                                           const struct spread_scope *scope)
{
    if (!all)
        return NULL;

    struct neighbour pod = neighbour_of(job, set);
    struct neighbour_rules rules = {.all = all};
    LIST_EACH(term, &all->repelling)
        if (selects(all, *term, &pod))
            shun(&rules, (struct subject){REPELLING, (*term)->key, .terms = only(*term)});
    if (pod.rules) {
        LIST_EACH(term, &pod.rules->anti_affinity)
            shun(&rules, (struct subject){SELECTED, term->key, .terms = only(term)});
        if (pod.rules->ports.count)
            shun(&rules,
                 (struct subject){WITH_PORTS, FLEET_NODE_NAME_KEY, .ports = &pod.rules->ports});
        seek(&rules, job, &pod);
        if (scope)
            spread_out(&rules, &pod, scope);
    }
    if (!rules.shunned.count && !rules.sought.count && !rules.spreads.count && !rules.huddle)
        return NULL;
    return memcpy(ARENA_NEW(all->cohort->arena, struct neighbour_rules, 1), &rules, sizeof(rules));
}

static void add_repelling(struct neighbourhood *all, const struct fleet_pod_rules *rules)
{
    LIST_EACH(term, &rules->anti_affinity) {
        size_t known = all->repelling.count;

        while (known && all->repelling.items[known - 1]->hash != term->hash)
            known--;
        if (!known && all->repelling.count < MOST_REPELLING_TERMS)
            ARENA_ADD(all->cohort->arena, &all->repelling, term);
    }
}

struct neighbourhood *neighbourhood_new(const struct cohort *cohort, const job_list *jobs)
{
    struct neighbourhood all = {cohort, HASH_COUNT(cohort->fleet->hosts), .epoch = 1};
    bool any = cohort->fleet->repelling.count;

    LIST_EACH(pod, &cohort->fleet->repelling)
        add_repelling(&all, (*pod)->rules);
    LIST_EACH(job, jobs)
        LIST_EACH(set, &(*job)->workload->pod_sets)
            if (set->rules) {
                add_repelling(&all, set->rules);
                any = true;
            }
    return any ? memcpy(ARENA_NEW(cohort->arena, struct neighbourhood, 1), &all, sizeof(all))
               : NULL;
}

void neighbourhood_note(struct neighbourhood *all, size_t host, struct neighbour pod, int64_t pods)
{
    if (!all || !pod.labels || !pods)
        return;
    if (all->noted == all->moves.count)
        ARENA_ADD(all->cohort->arena, &all->moves, {0});
    TRIAL_KEEP(all->cohort->trial, all->noted);
    all->moves.items[all->noted++] = (struct move){host, pod, (int32_t)LESSER(pods, INT16_MAX)};
}

void neighbourhood_note_pod(struct neighbourhood *all, const struct fleet_pod *pod, int sign)
{
    if (all)
        neighbourhood_note(all, pod->host->index, as_neighbour(pod), sign);
}

void neighbourhood_reset(struct neighbourhood *all)
{
    if (!all)
        return;
    all->noted = all->settled;
    all->epoch++;
}

void neighbourhood_settle(struct neighbourhood *all)
{
    if (all)
        all->settled = all->noted;
}

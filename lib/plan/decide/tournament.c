#include "plan/decide/tournament.h"

#include "plan/decide/fair_room.h"

/* What a node puts forward to its parent. A parent's are side by side, since it reads them all each
 * time that one changes. */
struct entry {
    const struct job *job;
    double share;
    instant_ms since;
    const struct quota_node *node;
    bool pressing, stale;
};

struct tournament {
    const struct cohort *cohort;
    struct round {
        struct entry *own;
        LIST(struct entry) children;
    } * rounds; /* by quota node */
    struct entry root;
};

struct tournament *tournament_new(const struct cohort *cohort)
{
    struct tournament *tournament = ARENA_NEW(cohort->arena, struct tournament, 1);
    struct round *rounds = ARENA_NEW(cohort->arena, struct round, cohort->quota_nodes.count);

    *tournament = (struct tournament){cohort, rounds, {.node = cohort->root}};
    rounds[cohort->root->index].own = &tournament->root;
    LIST_EACH(node, &cohort->quota_nodes)
        if ((*node)->parent)
            ARENA_ADD(cohort->arena, &rounds[(*node)->parent->index].children, {.node = *node});
    LIST_EACH(node, &cohort->quota_nodes)
        LIST_EACH(child, &rounds[(*node)->index].children)
            rounds[child->node->index].own = child;
    return tournament;
}

void tournament_touch(struct tournament *tournament, const struct tenant *tenant)
{
    for (const struct quota_node *node = &tenant->quota; node; node = node->parent)
        tournament->rounds[node->index].own->stale = true;
}

void tournament_enter(struct tournament *tournament, const struct tenant *tenant,
                      const struct job *job, bool pressing)
{
    struct entry *entry = tournament->rounds[tenant->quota.index].own;

    entry->job = job;
    entry->pressing = pressing;
    /* Between equals, Kueue's own choice stands. */
    entry->since = job && job->state != JOB_AT_GATE ? job_waiting_since(job) : TIME_UNSET;
    tournament_touch(tournament, tenant);
}

static void play(struct tournament *tournament, struct entry *entry)
{
    const struct round *round = &tournament->rounds[entry->node->index];
    const struct entry *best = NULL;

    LIST_EACH(child, &round->children) {
        if (child->stale)
            play(tournament, child);
        if (child->job && (!best || child->share < best->share ||
                           (child->share == best->share && child->since < best->since)))
            best = child;
    }
    if (round->children.count)
        *entry = best ? (struct entry){best->job, .since = best->since, entry->node, best->pressing}
                      : (struct entry){.node = entry->node};
    entry->stale = false;
    if (entry->job)
        entry->share = entry->pressing ? share_of(tournament->cohort, entry->node)
                                       : share_with(tournament->cohort, entry->node,
                                                    entry->job->tenant, job_demand(entry->job));
}

const struct job *tournament_winner(struct tournament *tournament)
{
    play(tournament, &tournament->root);
    return tournament->root.job;
}

/* Finds the work that could take a node that is being cleared. A fence keeps only quota, and the
 * scheduler gives a node to whichever pod comes first. */
#include "plan/nodes/claimants.h"
#include "plan/snapshot/quota_tree.h"

bool node_contention_is_rival(const struct claimants *claimants, const struct job *loan)
{
    if (loan->placed_at || !job_has_unschedulable_pod(loan))
        return false;
    LIST_EACH(claimant, &claimants->all)
        if (claimant->short_of_nodes && !claimant->has_no_place)
            LIST_EACH(amount, job_amounts(claimant->job))
                if (decides_ownership(claimants->map->cohort, amount->fr) &&
                    amounts_of(&loan->usage, amount->fr))
                    return true;
    return false;
}

static void note_interest(const struct node_map *map, const struct claimant *claimant,
                          const bool *clearing, struct node_interest *interests)
{
    LIST_EACH(spot, &claimant->arriving) {
        struct node_interest *interest = &interests[node_index(map, spot->space)];

        interest->wanted_by = interest->wanted_by ?: claimant;
    }
    LIST_EACH(request, &claimant->requests)
        LIST_EACH(domain, &request->domains)
            LIST_EACH(space, domain) {
                size_t host = node_index(map, *space);

                if (interests[host].awaited_by ||
                    !(clearing[host] || node_holds(map, (*space)->idle, request)))
                    continue;
                interests[host].wanted_by = interests[host].wanted_by ?: claimant;
                interests[host].awaited_by = claimant->awaits_nodes ? claimant : NULL;
            }
}

const struct node_interest *node_contention_find(const struct claimants *claimants,
                                                 const departure_list *departures)
{
    const struct node_map *map = claimants->map;
    bool any_awaits = false;

    LIST_EACH(claimant, &claimants->all)
        any_awaits |= claimant->awaits_nodes;
    if (!any_awaits)
        return NULL;

    struct arena *arena = map->cohort->arena;
    struct node_interest *interests = ARENA_NEW(arena, struct node_interest, map->all.count);
    bool *clearing = ARENA_NEW(arena, bool, map->all.count);
    LIST_EACH(departure, departures)
        LIST_EACH(pod, &departure->job->pods)
            if (pod_is_live(*pod) && (*pod)->host)
                clearing[(*pod)->host->index] = true;
    LIST_EACH(claimant, &claimants->all)
        if (!claimant->has_no_place)
            note_interest(map, claimant, clearing, interests);
    return interests;
}

/* Work that has a place lands only where there is room now. Other work takes what comes free. */
static bool overtakes(const struct node_map *map, const struct claimant *claimant,
                      const struct node_interest *interests)
{
    LIST_EACH(request, &claimant->requests)
        LIST_EACH(domain, &request->domains)
            LIST_EACH(space, domain) {
                struct node_interest others = interests[node_index(map, *space)];

                if (claimant->short_of_nodes ? others.wanted_by && (others.wanted_by < claimant ||
                                                                    claimant->has_no_place)
                                             : others.awaited_by && others.awaited_by < claimant &&
                                                   node_holds(map, (*space)->idle, request))
                    return true;
            }
    return false;
}

void node_contention_weigh(struct claimants *claimants, const departure_list *departures)
{
    bool any_to_judge = false;

    LIST_EACH(claimant, &claimants->all)
        any_to_judge |= claimant_can_be_held(claimant);

    const struct node_interest *interests =
        any_to_judge ? node_contention_find(claimants, departures) : NULL;
    LIST_EACH(claimant, &claimants->all)
        claimant->overtakes = interests && claimant_can_be_held(claimant) &&
                              overtakes(claimants->map, claimant, interests);
}

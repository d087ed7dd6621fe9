#include "fleet/marks.h"

#include "base/hash.h"
#include "base/text.h"
#include "fleet/health.h"
#include "fleet/names.h"

#include <inttypes.h>

#define LONGEST_VALUE 63

const char *fleet_mark_for(struct arena *arena, const char *node_name)
{
    return strlen(node_name) <= LONGEST_VALUE ? node_name
                                              : arena_printf(arena, "%.46s_%016" PRIx64, node_name,
                                                             hash_text(HASH_START, node_name));
}

const struct fleet_host *fleet_host_marked(const struct fleet *fleet, const char *mark)
{
    if (!strchr(mark, '_')) /* which no node's name has */
        return fleet_host(fleet, mark);
    MAP_EACH(host, fleet->hosts)
        if (host->node && text_equal(host->node->mark, mark))
            return host;
    return NULL;
}

bool fleet_ignores_marks(const fleet_tolerations *tolerations)
{
    LIST_EACH(each, tolerations)
        if ((!each->key || !*each->key || text_equal(each->key, FLEET_MARK)) &&
            (!each->effect || !*each->effect || text_equal(each->effect, FLEET_MARK_EFFECT)))
            return true;
    return false;
}

const fleet_place *fleet_place_of(const struct fleet_work *work)
{
    static const fleet_place nowhere;

    if (fleet_assumed(work) == FLEET_ASSUME_READY)
        return &(work->standing ?: work)->assumed_place;
    return work->workload ? &work->workload->place : &nowhere;
}

fleet_place fleet_place_copy(struct arena *arena, fleet_place place)
{
    ARENA_UNSHARE(arena, &place);
    LIST_EACH(spot, &place)
        *spot = (struct fleet_spot){arena_strdup(arena, spot->pod_set),
                                    arena_strdup(arena, spot->mark)};
    return place;
}

bool fleet_steers(const struct fleet *fleet)
{
    const struct fleet_checks *checks = fleet_checks(fleet);

    return checks && checks->steers;
}

/* What fair sharing remembers of a cohort. */
#include "base/compare.h"
#include "fleet/decoder.h"

static int64_t read_parts(const json_t *pair, size_t index)
{
    return LESSER(GREATER(json_integer_value(json_array_get(pair, index)), 0), FLEET_WHOLE);
}

static void read_uses(struct arena *arena, struct fleet_history *history, json_t *by_name,
                      bool is_cohort)
{
    const char *name;
    json_t *pair;

    json_object_foreach(by_name, name, pair)
        ARENA_ADD(arena, &history->uses,
                  {arena_strdup(arena, name), is_cohort, read_parts(pair, 0), read_parts(pair, 1)});
}

struct fleet_history fleet_read_history(struct arena *arena, const char *text)
{
    json_auto_t *json = json_loads(text ?: "", 0, NULL);
    struct fleet_history history = {.time = jsonx_time(json, "time")};

    if (!history.time)
        return history;
    read_uses(arena, &history, jsonx_at(json, "cohorts"), true);
    read_uses(arena, &history, jsonx_at(json, "queues"), false);
    JSON_EACH(each, jsonx_at(json, "recalls")) {
        struct fleet_handover handover = {
            fleet_read_text(arena, each, "from"), fleet_read_text(arena, each, "to"),
            jsonx_time(each, "time"), fleet_read_quantity(jsonx_at(each, "keeps"), 0)};

        if (handover.from && handover.to && handover.time)
            ARENA_ADD(arena, &history.handovers, handover);
    }
    return history;
}

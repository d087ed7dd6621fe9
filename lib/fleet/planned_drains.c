#include "fleet/planned_drains.h"

#include "fleet/decoder.h"

#include <inttypes.h>

struct fleet_planned_drain fleet_read_planned_drain(const json_t *node)
{
    const char *text = fleet_annotation(node, FLEET_PLANNED_DRAIN);
    json_auto_t *json = text ? json_loads(text, 0, NULL) : NULL;
    const char *notice = jsonx_string(json, "notice");
    struct fleet_planned_drain drain = {jsonx_time(json, "at"), FLEET_NO_NOTICE,
                                        jsonx_bool(json, "begun", false)};
    struct error error;

    if (!drain.at || (notice && !duration_parse(notice, &drain.notice, &error)))
        return (struct fleet_planned_drain){0};
    return drain;
}

json_t *fleet_spell_planned_drain(const struct fleet_planned_drain *drain)
{
    json_auto_t *json = json_pack(
        "{s:o, s:o*, s:o*}", "at", jsonx_instant(drain->at), "notice",
        drain->notice == FLEET_NO_NOTICE ? NULL : json_sprintf("%" PRId64 "ms", drain->notice),
        "begun", drain->begun ? json_true() : NULL);
    AUTO_FREE char *text = mem_check(json_dumps(json, JSON_COMPACT));

    return json_string(text);
}

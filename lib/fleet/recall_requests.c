#include "fleet/recall_requests.h"

#include "base/text.h"
#include "fleet/decoder.h"

#include <inttypes.h>

static int compare_requests(const void *a, const void *b)
{
    return strcmp(((const struct fleet_recall_request *)a)->workload_uid,
                  ((const struct fleet_recall_request *)b)->workload_uid);
}

static void read_request(struct fleet_state *state, const char *uid, const json_t *json)
{
    struct arena *arena = &state->object.arena;
    const char *notice = jsonx_string(json, "notice"), *node;
    struct fleet_recall_request request = {.attempt = jsonx_integer(json, "attempt", -1),
                                           .notice = FLEET_NO_NOTICE};
    struct error error;
    json_t *version;

    if (request.attempt < 0 || (notice && !duration_parse(notice, &request.notice, &error)))
        return;
    request.workload_uid = arena_strdup(arena, uid);
    json_object_foreach(jsonx_at(json, "nodes"), node, version)
        ARENA_ADD(
            arena, &request.nodes,
            {arena_strdup(arena, node), strtoull(json_string_value(version) ?: "", NULL, 10)});
    ARENA_ADD(arena, &state->recall_requests, request);
}

void fleet_read_recall_requests(struct fleet_state *state, const json_t *config_map)
{
    const char *key;
    json_t *text;

    json_object_foreach(jsonx_at(config_map, "metadata.annotations"), key, text)
        if (text_starts_with(key, FLEET_STATE_RECALL_PREFIX)) {
            json_auto_t *json = json_loads(json_string_value(text) ?: "", 0, NULL);

            read_request(state, key + strlen(FLEET_STATE_RECALL_PREFIX), json);
        }
    LIST_SORT(&state->recall_requests, compare_requests);
}

const struct fleet_recall_request *fleet_recall_request_for(const struct fleet_state *state,
                                                            const char *workload_uid)
{
    if (!state || !state->recall_requests.count)
        return NULL;
    return bsearch(&(struct fleet_recall_request){.workload_uid = workload_uid},
                   state->recall_requests.items, state->recall_requests.count,
                   sizeof(struct fleet_recall_request), compare_requests);
}

static json_t *spell(const struct fleet_recall_request *request)
{
    json_auto_t *json = json_pack("{s:I}", "attempt", (json_int_t)request->attempt);

    if (request->notice != FLEET_NO_NOTICE)
        json_object_set_new(json, "notice", json_sprintf("%" PRId64 "ms", request->notice));
    if (request->nodes.count)
        json_object_set_new(json, "nodes", json_object());
    LIST_EACH(node, &request->nodes)
        json_object_set_new(jsonx_at(json, "nodes"), node->name,
                            json_sprintf("%" PRIu64, node->version));

    AUTO_FREE char *text = mem_check(json_dumps(json, JSON_COMPACT));
    return json_string(text);
}

void fleet_annotate_recall_request(json_t *annotations, const char *workload_uid,
                                   const struct fleet_recall_request *request)
{
    AUTO_FREE char *key = mem_printf(FLEET_STATE_RECALL_PREFIX "%s", workload_uid);

    json_object_set_new(annotations, key, request ? spell(request) : json_null());
}

#include "cli/launch.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/output.h"
#include "receipt/json.h"

#define MOST_NODES 8

void cli_launch_describe(const struct start_receipt *start, instant_ms now, json_t *answer)
{
    json_auto_t *receipt = receipt_to_json(&receipt_start_schema, start, false);
    const struct receipt_step *last = LIST_LAST(&start->stages);
    json_t *stages = jsonx_at(receipt, "status.stages");

    if (start->open && last && last->stage != STAGE_STARTED)
        json_object_set_new(json_array_get(stages, start->stages.count - 1), "millisecondsSoFar",
                            json_integer(GREATER(now - last->time, 0)));
    json_object_update_new(answer, json_pack("{s:O*, s:O*, s:O*, s:O*}", "stages", stages,
                                             "placement", jsonx_at(receipt, "status.placement"),
                                             "sharing", jsonx_at(receipt, "status.quota.sharing"),
                                             "failure", jsonx_at(receipt, "status.failure")));
}

static const char *known(const json_t *object, const char *path)
{
    return jsonx_string(object, path) ?: RECEIPT_UNKNOWN;
}

struct phrase {
    const char *name, *words;
};

static const char *in_words(const struct phrase *phrases, const char *name)
{
    while (phrases->name && !text_equal(phrases->name, name))
        phrases++;
    return phrases->words;
}

static const struct phrase doing[] = {{"Pending", "waiting for admission"},
                                      {"Admitted", "waiting for nodes"},
                                      {"Placed", "launching"},
                                      {NULL, "starting"}};

static void print_stages(const json_t *stages, struct arena *arena)
{
    const char *text = NULL;

    JSON_EACH(step, stages) {
        const json_t *so_far = jsonx_at(step, "millisecondsSoFar");
        duration_ms spent = json_integer_value(so_far ?: jsonx_at(step, "milliseconds"));

        if (so_far || step_index + 1 < json_array_size(stages))
            text = arena_printf(arena, "%s%s%s %s%s", text ?: "", text ? ", " : "",
                                duration_format(spent).text, in_words(doing, known(step, "stage")),
                                so_far ? " so far" : "");
    }
    cli_print_field("Time:", text);
}

static void print_failure(const json_t *failure, struct arena *arena)
{
    static const struct phrase owners[] = {{"Tenant", "the job, or how it was submitted"},
                                           {"Quota", "its queue's quota or set-up"},
                                           {"Reclaim", "taking lent capacity back"},
                                           {"Placement", "finding it nodes"},
                                           {"Node", "a node"},
                                           {"Controller", "reclaimd"},
                                           {NULL, "not recorded"}};

    if (!failure)
        return;
    cli_print_field("Failure:", arena_printf(arena, "at %s, while %s: %s", known(failure, "time"),
                                             in_words(doing, known(failure, "stage")),
                                             known(failure, "reason")));
    cli_print_field("Owner:", arena_printf(arena, "%s (%s)", known(failure, "owner"),
                                           jsonx_string(failure, "node")
                                               ?: in_words(owners, known(failure, "owner"))));
}

static void print_sharing(const json_t *sharing, struct arena *arena)
{
    int64_t replicas = jsonx_integer(sharing, "replicasPerGPU", 0);

    if (sharing)
        cli_print_field(
            "Sharing:",
            arena_printf(arena, "time slices%s, with no isolation of memory or faults",
                         replicas ? arena_printf(arena, ", %lld to a GPU", (long long)replicas)
                                  : ""));
}

static const char *devices_of(const json_t *node, struct arena *arena)
{
    const char *text = NULL;

    JSON_EACH(device, jsonx_at(node, "devices"))
        text = arena_printf(arena, "%s%s%s", text ?: "", text ? ", " : "",
                            json_string_value(device) ?: "");
    return text ? arena_printf(arena, "%s (from %s)", text, known(node, "deviceSource"))
                : RECEIPT_UNKNOWN;
}

static void print_node(const json_t *node, struct arena *arena)
{
    const char *network = known(node, "network"), *reason = jsonx_string(node, "reason");

    cli_print_field(
        "Node:",
        arena_printf(arena, "%s: %s, driver %s, validator %s, canary %s%s", known(node, "name"),
                     cli_counted(arena, (size_t)jsonx_integer(node, "pods", 0), "pod"),
                     known(node, "driver"), known(node, "validator"), known(node, "canary"),
                     text_equal(network, RECEIPT_UNKNOWN)
                         ? ""
                         : arena_printf(arena, ", network %s", network)));
    if (reason)
        cli_print_field("", arena_printf(arena, "it had failed: %s", reason));
    cli_print_field("", arena_printf(arena, "devices %s", devices_of(node, arena)));
}

/* Those that failed a check come first, since only a few are printed. */
static void print_nodes(const json_t *placement, struct arena *arena)
{
    const json_t *nodes = jsonx_at(placement, "nodes");
    size_t shown = 0;

    for (int failed = 1; failed >= 0; failed--)
        JSON_EACH(node, nodes)
            if (shown < MOST_NODES && (jsonx_at(node, "reason") != NULL) == failed) {
                print_node(node, arena);
                shown++;
            }

    size_t others =
        json_array_size(nodes) - shown + (size_t)jsonx_integer(placement, "omittedNodes", 0);
    if (others)
        cli_print_field("Node:", arena_printf(arena, "and %zu more; see -o yaml", others));
}

void cli_launch_print(const json_t *answer, struct arena *arena)
{
    const json_t *placement = jsonx_at(answer, "placement");
    const char *level = jsonx_string(placement, "level");

    print_failure(jsonx_at(answer, "failure"), arena);
    print_stages(jsonx_at(answer, "stages"), arena);
    print_sharing(jsonx_at(answer, "sharing"), arena);
    if (placement)
        cli_print_field("Domain:",
                        level ? arena_printf(arena, "%s %s", level, known(placement, "domain"))
                              : known(placement, "domain"));
    print_nodes(placement, arena);
}

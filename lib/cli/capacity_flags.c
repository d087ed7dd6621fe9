#include "cli/capacity.h"

#include "base/compare.h"

#include <ctype.h>

#define MOST_IN_SHAPE 1000000

typedef bool item_reader(char *item, struct flag_given given, struct error *error);

/* As with kubectl's lists, a flag may be repeated, or hold several items between commas. */
static bool read_items(struct flag_given given, item_reader *read, struct error *error)
{
    char *rest = (char *)arena_strdup(given.arena, given.value);

    while (rest)
        if (!read(strsep(&rest, ","), given, error))
            return false;
    return true;
}

static int64_t read_count(char **text)
{
    return isdigit((unsigned char)**text) ? strtoll(*text, text, 10) : -1;
}

static bool read_shape(char *item, struct flag_given given, struct error *error)
{
    supply_shapes *shapes = given.field;
    char *at = item;
    struct supply_shape shape = {read_count(&at), -1};

    if (*at == 'x' || *at == 'X') {
        at++;
        shape.units = read_count(&at);
    }
    if (*at || shape.pods < 0 || shape.units < 0)
        return error_set(error, "\"%s\" is no shape; write 4x8 for 4 pods of 8 GPUs each", item);
    if (!shape.pods || !shape.units || shape.pods > MOST_IN_SHAPE || shape.units > MOST_IN_SHAPE)
        return error_set(error, "in \"%s\", pods and GPUs must each be from 1 to %d", item,
                         MOST_IN_SHAPE);
    LIST_EACH(known, shapes)
        if (known->pods == shape.pods && known->units == shape.units)
            return true;
    ARENA_ADD(given.arena, shapes, shape);
    return true;
}

static bool read_request(char *item, struct flag_given given, struct error *error)
{
    fleet_requests *requests = given.field;
    struct fleet_request request = {strsep(&item, "="), 0};

    if (!item || !*request.resource)
        return error_set(error, "write RESOURCE=QUANTITY, such as cpu=16 or memory=64Gi");
    if (text_equal(request.resource, "pods"))
        return error_set(error, "--shape gives the number of pods");
    LIST_EACH(known, requests)
        if (text_equal(known->resource, request.resource))
            return error_set(error, "%s is given twice", request.resource);
    if (!quantity_parse(item, &request.quantity, error))
        return error_wrap(error, "%s", request.resource);
    ARENA_ADD(given.arena, requests, request);
    return true;
}

/* KEY, KEY=VALUE, KEY:EFFECT or KEY=VALUE:EFFECT, as `kubectl taint` spells them. */
static bool read_toleration(char *item, struct flag_given given, struct error *error)
{
    char *value = strsep(&item, ":");
    const char *key = strsep(&value, "="), *effect = item;

    if (!*key || (effect && !text_equal(effect, "NoSchedule") && !text_equal(effect, "NoExecute")))
        return error_set(error, "write KEY or KEY=VALUE, and perhaps :NoSchedule or :NoExecute");
    ARENA_ADD(given.arena, (fleet_tolerations *)given.field, {key, value, effect, !value});
    return true;
}

static bool add_shapes(struct flag_given given, struct error *error)
{
    return read_items(given, read_shape, error);
}

static bool add_requests(struct flag_given given, struct error *error)
{
    return read_items(given, read_request, error);
}

static bool add_tolerations(struct flag_given given, struct error *error)
{
    return read_items(given, read_toleration, error);
}

static bool set_grace(struct flag_given given, struct error *error)
{
    duration_ms *grace = given.field;

    if (!cli_set_duration(given, error))
        return false;
    *grace = GREATER(*grace, FLEET_LEAST_GRACE_MS);
    return true;
}

const struct flag cli_capacity_flags[] = {
    {"shape", "SHAPE", "4x8 is 4 pods of 8 GPUs; by default 1 GPU, 1 node and 4 nodes",
     CLI_SET(add_shapes, supply_query, shapes)},
    {"class", "NAME", "only this class", CLI_SET(cli_set_text, supply_query, class_name)},
    {"flavor", "NAME", "only this ResourceFlavor", CLI_SET(cli_set_text, supply_query, flavor)},
    {"tenant", "NAME", "only what this ClusterQueue could start, and its work",
     CLI_SET(cli_set_text, supply_query, tenant)},
    {"by-tenant", NULL, "a row for each tenant, as if it alone submitted",
     CLI_SET(cli_set_true, supply_query, by_tenant)},
    {"request", "LIST", "what else each pod needs, such as cpu=16,memory=64Gi",
     CLI_SET(add_requests, supply_query, requests)},
    {"tolerate", "TAINT", "a taint that the pods tolerate, as KEY or KEY=VALUE",
     CLI_SET(add_tolerations, supply_query, tolerations)},
    {"grace", "DURATION", "the pods' termination grace; 30s by default",
     CLI_SET(set_grace, supply_query, grace)},
    {0},
};

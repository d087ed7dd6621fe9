#include "pilot/scenario.h"

#include "base/decimal.h"
#include "base/text.h"
#include "pilot/manifest.h"
#include "policy/value.h"

#include <inttypes.h>

#define MOST_ROUNDS 1000
#define MOST_COPIES 1000
#define MOST_PODS 10000
#define MOST_JOBS 10000
#define LONGEST_MS (7 * 24 * HOUR_MS)

/* With the pilot's ID, the round and the copy, a Job's name leaves room for its pods' suffixes. */
#define NAME_BYTES 30

enum { SHAPE_ROOT, SHAPE_MIX, SHAPE_RETURN, SHAPE_STAND_IN };

#define ENTRY_KEYS \
    "name", "clusterQueue", "class", "namespace", "count", "file", "standIn", "lasts", "figure"

static const struct policy_shape shapes[] = {
    [SHAPE_ROOT] = {"at the top level",
                    {"apiVersion", "kind", "cohort", "rounds", "timeout", "mix", "returns"},
                    {POLICY_API_VERSION, PILOT_KIND, "NAME"}},
    [SHAPE_RETURN] = {"in an item of returns", {ENTRY_KEYS, "after"}, {"NAME", "NAME"}},
    [SHAPE_MIX] = {"in an item of mix or returns", {ENTRY_KEYS}, {"NAME", "NAME"}},
    [SHAPE_STAND_IN] = {"under standIn",
                        {"resources", "pods", "grace", "image"},
                        {"{" POLICY_DEFAULT_RESOURCE ": 8}"}},
};

struct reading {
    struct pilot_scenario *scenario;
    const char *folder;
    json_t *names;
};

/* 1 unless it is stated. */
static int64_t read_count(const struct policy_field *field, int64_t most)
{
    int64_t micro;

    if (!policy_field_is(field, YAMLX_SCALAR, "a whole number like 3"))
        return 1;
    if (decimal_parse(field->node->text, &micro, NULL) && !strchr(field->node->text, '.') &&
        micro > 0 && micro / DECIMAL_UNIT <= most)
        return micro / DECIMAL_UNIT;
    policy_field_refuse(field, "\"%.60s\" is not a whole number from 1 to %" PRId64,
                        field->node->text, most);
    return 1;
}

static bool read_duration(const struct policy_field *field, duration_ms *duration)
{
    return policy_value_duration(field, duration) &&
           (*duration <= LONGEST_MS || policy_field_refuse(field, "is over 7d; shorten it"));
}

static const char *read_short_name(const struct policy_field *field, size_t most)
{
    const char *name = policy_value_name(field, POLICY_NAME_OBJECT);

    if (!name || (strlen(name) <= most && !strchr(name, '.')))
        return name;
    policy_field_refuse(field, "\"%.60s\" must have at most %zu characters, and no dot", name,
                        most);
    return NULL;
}

static json_t *read_resources(const struct policy_field *field)
{
    policy_amounts amounts = {0};
    json_t *limits = json_object();

    policy_value_amounts(field, &amounts);
    LIST_EACH(amount, &amounts)
        json_object_set_new(limits, amount->resource,
                            json_string(yamlx_text(field->node, amount->resource)));
    return limits;
}

static json_t *read_stand_in(const struct policy_field *field)
{
    if (!policy_field_open(field, SHAPE_STAND_IN))
        return NULL;

    const char *image = policy_value_name(POLICY_FIELD(field, "image"), POLICY_NAME_FREE);
    json_auto_t *limits = read_resources(POLICY_FIELD(field, "resources"));
    struct pilot_stand_in stand_in = {limits, read_count(POLICY_FIELD(field, "pods"), MOST_PODS),
                                      30 * SECOND_MS, image};

    if (read_duration(POLICY_FIELD(field, "grace"), &stand_in.grace) && stand_in.grace % SECOND_MS)
        policy_field_refuse(POLICY_FIELD(field, "grace"), "must be whole seconds, like 30s");
    return pilot_manifest_stand_in(&stand_in);
}

static json_t *read_file(const struct policy_field *field, const char *folder)
{
    if (!policy_field_is(field, YAMLX_SCALAR, "the path of a Job's manifest"))
        return NULL;

    const char *given = field->node->text;
    AUTO_FREE char *path = *given == '/' ? mem_strdup(given) : mem_printf("%s/%s", folder, given);
    struct error error;
    json_t *manifest = pilot_manifest_read(path, &error);

    if (!manifest)
        policy_field_refuse(field, "%s", error.text);
    return manifest;
}

static void read_job(const struct policy_field *item, const char *folder, struct pilot_entry *entry)
{
    struct policy_field file = policy_field_get(item, "file"),
                        stand_in = policy_field_get(item, "standIn"),
                        figure = policy_field_get(item, "figure");

    if (file.node && stand_in.node)
        policy_field_refuse(&stand_in, "the job has a file too; keep one of the two");
    else if (!file.node && !stand_in.node)
        policy_field_refuse(item, "has no job; add \"file: job.yaml\", or \"standIn: {resources: "
                                  "{" POLICY_DEFAULT_RESOURCE ": 8}}\"");
    else
        entry->manifest = file.node ? read_file(&file, folder) : read_stand_in(&stand_in);

    entry->stands_in = stand_in.node;
    entry->figure = policy_value_name(&figure, POLICY_NAME_LABEL);
    if (figure.node && stand_in.node)
        policy_field_refuse(&figure, "a standIn reports no figure; give a file");
    else if (figure.node && yamlx_get(item->node, "lasts"))
        policy_field_refuse(&figure, "a job reports its figure when it ends; remove lasts");
}

static void read_entry(const struct reading *reading, const struct policy_field *item, bool returns)
{
    struct pilot_entry *entry =
        ARENA_ADD(item->reader->arena, &reading->scenario->entries,
                  {.line = item->line, .returns = returns, .lasts = TIME_NEVER});
    struct policy_field name = policy_field_get(item, "name");

    entry->name = read_short_name(&name, NAME_BYTES);
    policy_field_unique(&name, reading->names, "job", entry->name);
    entry->cluster_queue =
        policy_value_name(POLICY_FIELD(item, "clusterQueue"), POLICY_NAME_OBJECT);
    entry->class_name = policy_value_name(POLICY_FIELD(item, "class"), POLICY_NAME_LABEL);
    entry->ns = read_short_name(POLICY_FIELD(item, "namespace"), 63);
    entry->count = read_count(POLICY_FIELD(item, "count"), MOST_COPIES);
    read_duration(POLICY_FIELD(item, "lasts"), &entry->lasts);
    if (returns)
        read_duration(POLICY_FIELD(item, "after"), &entry->after);
    read_job(item, reading->folder, entry);
}

static size_t read_entries(const struct reading *reading, const struct policy_field *list,
                           bool returns)
{
    size_t count = policy_field_count(list, "{name: NAME, clusterQueue: NAME, file: job.yaml}");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(list, i);

        if (policy_field_open(&item, returns ? SHAPE_RETURN : SHAPE_MIX))
            read_entry(reading, &item, returns);
    }
    return count;
}

/* Another Kubernetes object is refused as that, and not key by key. */
static bool refuse_other_object(const struct policy_field *root)
{
    const char *kind = yamlx_text(root->node, "kind");

    if (!kind || text_equal(kind, PILOT_KIND) || yamlx_get(root->node, "mix") ||
        yamlx_get(root->node, "returns"))
        return false;
    policy_field_refuse(POLICY_FIELD(root, "kind"),
                        "this is a \"%.60s\"; give a scenario, which has \"kind: " PILOT_KIND
                        "\"%s",
                        kind, text_equal(kind, "Job") ? ", or add --drill to test its recipe" : "");
    return true;
}

static void read_scenario(const struct reading *reading, const struct policy_field *root)
{
    struct pilot_scenario *scenario = reading->scenario;
    struct policy_field timeout = policy_field_get(root, "timeout");

    policy_value_constant(POLICY_FIELD(root, "apiVersion"), POLICY_API_VERSION);
    policy_value_constant(POLICY_FIELD(root, "kind"), PILOT_KIND);
    scenario->cohort = policy_value_name(POLICY_FIELD(root, "cohort"), POLICY_NAME_OBJECT);
    scenario->rounds = read_count(POLICY_FIELD(root, "rounds"), MOST_ROUNDS);
    if (read_duration(&timeout, &scenario->timeout) && !scenario->timeout)
        policy_field_refuse(&timeout, "no job could start in no time; write one like 10m");

    size_t count = read_entries(reading, POLICY_FIELD(root, "mix"), false);
    count += read_entries(reading, POLICY_FIELD(root, "returns"), true);
    if (!count && !root->reader->problems->total)
        policy_field_refuse(root, "there is no job; list some under mix and returns");
    if (scenario->rounds * pilot_jobs_a_round(scenario) > MOST_JOBS)
        policy_field_refuse(POLICY_FIELD(root, "rounds"),
                            "that makes over %d jobs in all; lower it, or a count", MOST_JOBS);
}

bool pilot_scenario_parse(struct pilot_scenario *scenario, const char *text, size_t size,
                          const char *folder, struct policy_remarks *problems)
{
    struct yamlx_problem problem;
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_parse_one(text, size, &problem);

    if (!yaml) {
        policy_remarks_add(problems, problem.line, problem.key.text, problem.error.text);
        return false;
    }

    struct policy_reader reader = {problems, &scenario->arena, .shapes = shapes,
                                   .shape_count = COUNT_OF(shapes)};
    struct policy_field root = policy_field_root(&reader, yaml->documents.items[0]);
    json_auto_t *names = mem_check(json_object());

    if (!refuse_other_object(&root) && policy_field_open(&root, SHAPE_ROOT))
        read_scenario(&(struct reading){scenario, folder, names}, &root);
    return !problems->total;
}

void pilot_scenario_clear(struct pilot_scenario *scenario)
{
    LIST_EACH(entry, &scenario->entries)
        json_decref(entry->manifest);
    arena_clear(&scenario->arena);
    *scenario = (struct pilot_scenario){0};
}

int64_t pilot_jobs_a_round(const struct pilot_scenario *scenario)
{
    int64_t count = 0;

    LIST_EACH(entry, &scenario->entries)
        count += entry->count;
    return count;
}

/* What users write: single values, YAML, policies, scenarios and jobs. */
#include "fuzz.h"

#include "agent/devices.h"
#include "agent/identity.h"
#include "agent/peer.h"
#include "agent/settings.h"
#include "base/decimal.h"
#include "base/text.h"
#include "base/yaml_json.h"
#include "cli/capacity.h"
#include "cli/manifest.h"
#include "fleet/kueue_message.h"
#include "http/probes.h"
#include "http/url.h"
#include "pilot/manifest.h"
#include "pilot/scenario.h"
#include "policy/json.h"
#include "receipt/terms.h"
#include "report/report.h"

/* What is accepted is written so that it reads back the same. */
#define ROUND_TRIP(type, parse, format, text)                                     \
    do {                                                                          \
        type first, second;                                                       \
        struct error error;                                                       \
        if (parse(text, &first, &error))                                          \
            REQUIRE(parse(format(first).text, &second, NULL) && first == second); \
    } while (0)

/* As every object's times are read. */
static bool read_time(const char *text, instant_ms *instant, struct error *error UNUSED)
{
    json_auto_t *object = json_pack("{s:o}", "time", jsonx_text(text));

    *instant = jsonx_time(object, "time");
    return *instant != TIME_UNSET;
}

FUZZ(values)
{
    AUTO_FREE char *printable = text_printable(text, size / 2);
    json_auto_t *string = json_string(printable);
    instant_ms instant;

    REQUIRE(string && strlen(printable) <= size / 2);
    ROUND_TRIP(quantity_milli, quantity_parse, quantity_format, text);
    ROUND_TRIP(duration_ms, duration_parse, duration_format, text);
    ROUND_TRIP(int64_t, decimal_parse, decimal_format, text);
    ROUND_TRIP(instant_ms, read_time, time_format, text);
    report_parse_time(text, FUZZ_NOW, &instant, NULL);
}

/* Flags, variables, addresses, a pod's token, and Kueue's messages. */
FUZZ(words)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct supply_query query = {0};
    struct error error;

    for (const struct flag *flag = cli_capacity_flags; flag->name && *text; flag++)
        flag->set((struct flag_given){text, (char *)&query + flag->field, &arena}, &error);
    json_decref(agent_devices_own(text, NULL));
    agent_identity_parse(text, &(struct agent_identity){0}, &error);
    agent_address_parse(text, &(struct agent_address){0}, &error);
    process_parse_signal(text, &(int){0}, &error);
    free(http_split_address(text, &(unsigned short){0}));
    free(http_url_with_host(text, "host"));
    http_url_is_loopback(text);
    kueue_message_restate(&arena, kueue_message_read(text));
}

FUZZ_TREE(json)
{
    json_auto_t *ours = jsonx_load(text, size, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *theirs = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);

    REQUIRE(ours ? json_equal(ours, theirs) : !theirs);
}

FUZZ(yaml)
{
    struct error error;
    json_auto_t *json = yamlx_load(text, size, &error);

    if (!json) {
        REQUIRE(text_starts_with(error.text, "line "));
        return;
    }
    CLEANUP(yamlx_free_at) struct yamlx *tree = yamlx_from_json(json);
    json_auto_t *again = yamlx_to_json(tree->documents.items[0]);
    REQUIRE(again && json_object_size(again) == json_object_size(json));
}

/* As `validate` reads it, bare or in ConfigMaps. */
FUZZ_TREE(policy)
{
    CLEANUP(cli_manifest_clear) struct cli_manifest manifest = cli_manifest_judge(text, size);

    LIST_EACH(policy, &manifest.policies) {
        json_decref(policy_verdict_to_json(&policy->verdict));
        if (!policy_verdict_accepted(&policy->verdict))
            continue;
        LIST_EACH(class, &policy->parsed->classes) {
            json_auto_t *json = policy_class_to_json(*class);
            CLEANUP(arena_clear) struct arena arena = {0};
            struct policy_class *terms = policy_class_from_json(json, &arena, NULL);

            REQUIRE(receipt_terms_equal(terms, *class));
        }
    }
}

static void stamp(const json_t *job)
{
    static const struct pilot_stamp marks = {
        "p", "c", "ns", "name", "queue", "class", .topology = "rack"};

    if (!job)
        return;
    pilot_manifest_pods(job);
    json_decref(pilot_manifest_stamp(job, &marks));
}

/* The input is read as a pilot's scenario, and as a Job that one names. */
FUZZ_TREE(scenario)
{
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    CLEANUP(pilot_scenario_clear) struct pilot_scenario scenario = {0};
    json_auto_t *job = pilot_manifest_read(fuzz_write("job.yaml", text, size), NULL);

    stamp(job);
    if (pilot_scenario_parse(&scenario, text, size, fuzz_path(""), &verdict.problems))
        LIST_EACH(entry, &scenario.entries)
            stamp(entry->manifest);
}

/* What the command prints, for the caller to free, or NULL if it refuses. */
static char *inject(const char *text, size_t *size, bool sidecar)
{
    char *argv[] = {"inject", (char *)fuzz_write("job.yaml", text, *size), "--sidecar", NULL};
    AUTO_FREE char *output = NULL;
    FILE *real = stdout;

    stdout = mem_check(open_memstream(&output, size));
    optind = 0;
    enum cli_status status = cli_inject.run(2 + sidecar, argv);
    fclose(stdout);
    stdout = real;
    return status == CLI_OK ? TAKE(output) : NULL;
}

FUZZ_TREE(inject)
{
    bool sidecar = size % 2;
    AUTO_FREE char *once = inject(text, &size, sidecar);
    AUTO_FREE char *twice = once ? inject(once, &size, sidecar) : NULL;

    REQUIRE(text_equal(once, twice));
}

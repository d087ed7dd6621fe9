/* How a cluster is reached, and what it says. */
#include "fuzz.h"

#include "base/text.h"
#include "base/yaml_json.h"
#include "capacity/supply.h"
#include "control/encode.h"
#include "control/kinds.h"
#include "fleet/cel.h"
#include "fleet/decode.h"
#include "kube/grant.h"
#include "kube/lease.h"
#include "kube/split.h"
#include "kube/watch.h"

#include <event2/event.h>

/* The input is also read as what a credential plugin printed. No plugin is run. */
FUZZ_TREE(kubeconfig)
{
    static const char pem[] = "-----BEGIN CERTIFICATE-----";
    CLEANUP(kube_grant_clear) struct kube_grant grant = {0};
    struct error error;

    fuzz_write("ca.crt", pem, strlen(pem));
    fuzz_write("token", "secret", strlen("secret"));
    CLEANUP(kube_config_free_at)
    struct kube_config *config = kube_config_load(fuzz_write("config", text, size), NULL, &error);
    if (config && config->plugin.arguments.count)
        free(kube_grant_request(config, pem));
    kube_grant_parse(text, "client.authentication.k8s.io/v1", &grant, &error);
}

static void keep_item(void *items, struct kube_span text)
{
    json_array_append_new(items, kube_decode(text) ?: kube_decode_stub(text));
}

static json_t *split_items(const char *text, size_t size, size_t piece, bool is_list)
{
    json_t *items = json_array();
    CLEANUP(kube_split_clear) struct kube_split split = {is_list, keep_item, .context = items};

    for (size_t at = 0; at < size; at += piece)
        kube_split_feed(&split, text + at, size - at < piece ? size - at : piece);
    return items;
}

/* The input is a series of replies: the pages of a list, and then watches. */
FUZZ(watch)
{
    const struct kube_config config = {.server = "https://api.invalid", .ns = "default"};
    const struct kube_kind *pods = &control_kinds[FLEET_POD].kube;
    struct event_base *loop = mem_check(event_base_new());
    struct kube_client *client =
        kube_client_new(loop, &config, &(struct kube_client_options){.program = "fuzz"});

    fuzz_serve(text, size);
    struct kube_watch *watch = kube_watch_new(client, &(struct kube_watch_options){.kind = pods});
    event_base_loop(loop, EVLOOP_NONBLOCK);
    kube_watch_free(watch);
    kube_client_free(client);
    event_base_free(loop);

    /* How the bytes arrive changes nothing. */
    json_auto_t *whole = split_items(text, size, size, size % 2);
    json_auto_t *piecemeal = split_items(text, size, 1 + size % 7, size % 2);
    REQUIRE(json_equal(whole, piecemeal));
}

/* The input is a series of replies to one who stands for election. */
FUZZ_TREE(lease)
{
    const struct kube_config config = {.server = "https://api.invalid", .ns = "default"};
    struct kube_lease_options options = {"ns", "lock", "me", .client.program = "fuzz"};
    struct event_base *loop = mem_check(event_base_new());

    fuzz_serve(text, size);
    struct kube_lease *lease = kube_lease_new(loop, &config, &options);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    kube_lease_release(lease, HOUR_MS, NULL);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    kube_lease_free(lease);
    event_base_free(loop);
}

/* One object in YAML or JSON, decoded as each kind, and again as its own next version. */
FUZZ_TREE(object)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    json_auto_t *object =
        kube_decode((struct kube_span){text, size}) ?: yamlx_load(text, size, NULL);

    fleet->own_ns = "reclaimd-system";
    json_object_update_missing_new(object, json_pack("{s:{}}", "metadata"));
    for (int version = 1; version <= 2; version++) {
        json_object_update_new(jsonx_at(object, "metadata"),
                               json_pack("{s:s, s:s, s:o}", "name", "a", "uid", "b",
                                         "resourceVersion", json_sprintf("%d", version)));
        for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
            fleet_observe(fleet, kind, object, FUZZ_NOW);
    }
    fleet_divide(fleet);
}

FUZZ(device_selector)
{
    struct cel_fact facts[] = {{"gpu.nvidia.com", "type", CEL_FACT_TEXT, "gpu", 0},
                               {"gpu.nvidia.com", "index", CEL_FACT_NUMBER, NULL, QUANTITY_UNIT},
                               {"gpu.nvidia.com", "memory", CEL_FACT_CAPACITY, NULL, QUANTITY_MAX}};

    cel_selects(text, &(struct cel_device){"gpu.nvidia.com", {facts, COUNT_OF(facts)}});
}

static bool is_watched_as(const json_t *object, const struct control_kind *kind)
{
    const char *label = kind->label_selector;

    return text_equal(jsonx_string(object, "kind"), kind->kube.name) &&
           (!label ||
            json_object_getn(jsonx_at(object, "metadata.labels"), label, strcspn(label, "=")));
}

static void encode(struct plan *plan, instant_ms now)
{
    LIST_EACH(write, &plan->writes) {
        struct kube_request request = {0};

        control_encode(write, now, &request);
        json_decref((json_t *)request.body);
    }
    plan_clear(plan);
}

static const struct plan_report *find_no_report(void *context UNUSED, const char *cohort UNUSED)
{
    return NULL;
}

static void plan_all(struct fleet *fleet, instant_ms now)
{
    struct plan plan;

    fleet_divide(fleet);
    plan_settings(fleet, find_no_report, NULL, now, &plan);
    encode(&plan, now);
    MAP_EACH(scope, fleet->scopes) {
        CLEANUP(plan_report_clear) struct plan_report report = {0};
        CLEANUP(supply_report_clear) struct supply_report supply = {0};

        plan_cohort(fleet, scope, now, &plan, &report);
        encode(&plan, now);
        if (scope->state && scope->state->policy)
            supply_measure(fleet, scope, &(struct supply_query){0}, now, &supply);
    }
    plan_canaries(fleet, find_no_report, NULL, now, &plan);
    plan_drains(fleet, now, &plan);
    encode(&plan, now);
}

/* An object a line. What the decoders let through, the planner must bear. */
FUZZ_TREE(cluster)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    json_auto_t *objects = split_items(text, size, size, false);

    fleet->own_ns = "reclaimd-system";
    memset(fleet->listed, true, sizeof(fleet->listed));
    JSON_EACH(object, objects)
        fuzz_pass_creation(object);

    instant_ms now = time_now();
    JSON_EACH(object, objects)
        for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
            if (is_watched_as(object, &control_kinds[kind]))
                fleet_observe(fleet, kind, object, now);
    plan_all(fleet, now);
    plan_all(fleet, now + HOUR_MS);
}

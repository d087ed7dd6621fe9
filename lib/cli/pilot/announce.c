/* What a pilot says that it will create, with the risks that it can see. */
#include "cli/pilot/pilot.h"
#include "kube/list.h"
#include "pilot/manifest.h"

#include <inttypes.h>

struct service_search {
    const json_t *manifest;
    char *found;
};

static void on_service(void *context, json_t *service)
{
    struct service_search *search = context;

    if (!search->found && pilot_manifest_is_behind(search->manifest, service))
        search->found = mem_strdup(jsonx_string(service, "metadata.name"));
}

enum cli_pilot_traffic cli_pilot_traffic(struct cli_session *session,
                                         const struct pilot_entry *entry, struct error *why)
{
    static const struct kube_kind kind = {"v1", "Service", "services", true};
    struct service_search search = {entry->manifest, NULL};
    struct kube_listing listing = {&kind, entry->place.ns, NULL, on_service, &search};

    if (!json_object_size(jsonx_at(entry->manifest, "spec.template.metadata.labels")))
        return CLI_NO_TRAFFIC;

    enum kube_outcome outcome = kube_list_blocking(session->client, &listing, why);
    AUTO_FREE char *name = search.found;
    if (name) {
        error_set(why, "Service %s/%s selects its pods, and would send them real traffic",
                  entry->place.ns, name);
        return CLI_TRAFFIC;
    }
    if (outcome == KUBE_OK)
        return CLI_NO_TRAFFIC;
    error_wrap(why, "cannot tell whether a Service would send its pods traffic");
    return CLI_TRAFFIC_UNKNOWN;
}

static const char *describe_limits(struct arena *arena, const json_t *manifest)
{
    const char *all = "", *resource;
    json_t *quantity;

    JSON_EACH(container, jsonx_at(manifest, "spec.template.spec.containers"))
        json_object_foreach(jsonx_at(container, "resources.limits"), resource, quantity) {
            AUTO_FREE char *number = json_dumps(quantity, JSON_ENCODE_ANY);

            all = arena_printf(arena, "%s%s %s %s", all, *all ? "," : " with",
                               json_string_value(quantity) ?: number, resource);
        }
    return all;
}

static void print_entry(FILE *stream, struct cli_session *session, const struct pilot_entry *entry)
{
    struct arena *arena = &session->arena;
    struct error why;
    const json_t *container = jsonx_first(entry->manifest, "spec.template.spec.containers");

    text_line(stream, "  %s: %s of class %s in %s/%s, %s", entry->name,
              cli_counted(arena, (size_t)entry->count, "Job"), entry->place.class->name,
              entry->place.ns, entry->place.local_queue,
              entry->returns ? arena_printf(arena, "%s after the mix has settled",
                                            duration_format(entry->after).text)
                             : "at once");
    text_line(stream, "    %s%s of image %s%s", entry->count > 1 ? "each " : "",
              cli_counted(arena, (size_t)pilot_manifest_pods(entry->manifest), "pod"),
              jsonx_string(container, "image") ?: "-", describe_limits(arena, entry->manifest));
    if (pilot_manifest_annotation(entry->manifest, FLEET_CHECKPOINT_DIR))
        text_line(stream,
                  "    its checkpoints go under " PILOT_FOLDER "/ on their volume, and stay");
    if (pilot_manifest_annotation(entry->manifest, FLEET_VERIFY_COMMAND))
        text_line(stream,
                  "    WARNING: it has a verify command, so it may save where the real job does");
    if (cli_pilot_traffic(session, entry, &why) != CLI_NO_TRAFFIC)
        text_line(stream, "    WARNING: %s", why.text);
}

static json_t *first_round(struct cli_pilot_context *pilot)
{
    json_t *jobs = json_array();

    pilot_record_add_round(&pilot->record, &pilot->scenario, 1);
    LIST_EACH(job, &pilot->record.jobs)
        json_array_append_new(jobs, pilot_run_manifest(&pilot->run, *job));
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "v1", "kind", "List", "items", jobs);
}

void cli_pilot_announce(struct cli_pilot_context *pilot, const char *caution)
{
    struct cli_session *session = pilot->session;
    const struct pilot_scenario *scenario = &pilot->scenario;
    FILE *stream = pilot->args->dry_run ? stdout : stderr;

    if (pilot->args->dry_run && session->options.format != CLI_TEXT) {
        json_auto_t *list = first_round(pilot);

        cli_print_data(session->options.format, list);
        return;
    }
    text_line(stream, "Pilot %s will create in cohort %s, at %s%s:", pilot->record.id,
              scenario->cohort, session->config->server,
              scenario->rounds > 1
                  ? CLI_SAY(session, ", in each of %" PRId64 " rounds", scenario->rounds)
                  : "");
    LIST_EACH(entry, &scenario->entries)
        print_entry(stream, session, entry);
    text_line(stream, "%s", caution);
    text_line(stream,
              "It deletes its Jobs at the end. Their receipts stay, and are billed like any.");
}

/* What a pod template says of how its work recovers: its recipe, and where its checkpoints go. And
 * the drills that an operator has asked for. */
#include "base/digest.h"
#include "base/save_mode.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/mounts.h"

#define RECIPE_BYTES 200

static bool is_within(const char *path, const char *mount)
{
    size_t length = strlen(mount);

    while (length && mount[length - 1] == '/')
        length--;
    return strncmp(path, mount, length) == 0 && (path[length] == '/' || !path[length]);
}

json_t *fleet_mount_at(const json_t *container, const char *path)
{
    json_t *deepest = NULL;

    JSON_EACH(mount, jsonx_at(container, "volumeMounts")) {
        const char *at = jsonx_string(mount, "mountPath");

        if (at && is_within(path, at) &&
            (!deepest || strlen(at) > strlen(jsonx_string(deepest, "mountPath"))))
            deepest = mount;
    }
    return deepest;
}

/* The volume that a container can write to at `path`, or NULL. `volumes` has them by name. */
static const json_t *volume_at(const json_t *volumes, const json_t *container, const char *path)
{
    const json_t *deepest = fleet_mount_at(container, path);

    if (!deepest || jsonx_bool(deepest, "readOnly", false))
        return NULL;

    json_t *volume = json_object_get(volumes, jsonx_string(deepest, "name")), *source;
    const char *type;
    json_object_foreach(volume, type, source)
        if (jsonx_bool(source, "readOnly", false))
            return NULL;
    return volume;
}

/* A claim or a CSI driver is taken at its word. */
static struct fleet_folder_fault why_it_dies(const json_t *volume)
{
    static const char *const with_pod[] = {"emptyDir",  "ephemeral",   "configMap", "secret",
                                           "projected", "downwardAPI", "image",     "gitRepo"};

    if (!volume)
        return (struct fleet_folder_fault){"is on no writable volume, so it dies with its pod",
                                           false};
    if (jsonx_at(volume, "hostPath"))
        return (struct fleet_folder_fault){
            "is on a hostPath volume, so it stays behind on its node", true};
    for (size_t i = 0; i < COUNT_OF(with_pod); i++)
        if (jsonx_at(volume, with_pod[i]))
            return (struct fleet_folder_fault){
                "is on a volume that dies with its pod, such as an emptyDir", false};
    return (struct fleet_folder_fault){0};
}

struct fleet_folder_fault fleet_judge_folder(const json_t *spec, const char *path)
{
    struct fleet_folder_fault fault = why_it_dies(NULL);
    json_auto_t *volumes = mem_check(json_object());

    if (*path != '/' || strstr(path, "/../") || text_ends_with(path, "/.."))
        return (struct fleet_folder_fault){
            "is no plain absolute path, so its volume cannot be told", false};
    JSON_EACH(volume, jsonx_at(spec, "volumes"))
        json_object_set(volumes, jsonx_string(volume, "name"), volume);
    JSON_EACH(container, jsonx_at(spec, "containers")) {
        const json_t *volume = volume_at(volumes, container, path);

        if (volume && !(fault = why_it_dies(volume)).why)
            break;
    }
    return fault;
}

static const char *shorten(struct arena *arena, const char *name)
{
    AUTO_FREE char *printable = text_printable(name, RECIPE_BYTES);

    if (text_equal(printable, name))
        return arena_strdup(arena, name);
    return arena_printf(arena, "%s#%.16s", printable, digest_of(name, strlen(name)).text);
}

bool fleet_declares_checkpoint(const json_t *pod)
{
    return fleet_annotation(pod, FLEET_CHECKPOINT_DIR) ||
           fleet_annotation(pod, FLEET_VERIFY_COMMAND);
}

/* Jobs of one image recover in the same way only if the same thing saves them. */
static const char *default_recipe(struct arena *arena, const json_t *template)
{
    const char *image =
        jsonx_string(jsonx_first(template, "spec.containers"), "image") ?: "unnamed";
    enum save_mode mode = SAVE_BY_JOB;

    save_mode_parse(fleet_annotation(template, FLEET_SAVE) ?: "job", &mode, NULL);
    return mode == SAVE_BY_JOB ? image : arena_printf(arena, "%s+%s", image, save_mode_name(mode));
}

void fleet_read_recipe(struct arena *arena, const json_t *template, struct fleet_wishes *wishes)
{
    const json_t *spec = jsonx_at(template, "spec");
    const char *folder = fleet_annotation(template, FLEET_CHECKPOINT_DIR);

    if (!fleet_declares_checkpoint(template))
        return;
    wishes->recipe =
        shorten(arena, fleet_annotation(template, FLEET_RECIPE) ?: default_recipe(arena, template));
    if (folder)
        wishes->fleeting_folder = fleet_judge_folder(spec, folder).why;
}

void fleet_read_drills(struct fleet_state *state, const json_t *config_map)
{
    struct arena *arena = &state->object.arena;
    const char *key;
    json_t *text;

    json_object_foreach(jsonx_at(config_map, "metadata.annotations"), key, text) {
        if (!text_starts_with(key, FLEET_STATE_DRILL_PREFIX))
            continue;

        json_auto_t *request = json_loads(json_string_value(text) ?: "", 0, NULL);
        struct fleet_drill drill = {arena_strdup(arena, key + strlen(FLEET_STATE_DRILL_PREFIX)),
                                    fleet_read_text(arena, request, "namespace"),
                                    fleet_read_text(arena, request, "job"),
                                    fleet_read_text(arena, request, "uid")};
        if (drill.ns && drill.job)
            ARENA_ADD(arena, &state->drills, drill);
    }
}

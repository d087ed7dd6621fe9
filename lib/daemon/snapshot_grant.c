#include "daemon/snapshot_grant.h"

#include "base/compare.h"
#include "base/text.h"

#include <string.h>

const struct fleet_work *snapshot_grant_work(const struct fleet_pod *pod)
{
    if (pod && pod->group)
        LIST_EACH(work, &pod->group->works)
            if ((*work)->workload && (*work)->workload->admitted && !(*work)->workload->finished)
                return *work;
    return NULL;
}

static json_t *with_nulls(json_t *grant)
{
    static const char *const keys[] = {"refusal", "key", "job", "image", "restores", "folders"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!json_object_get(grant, keys[i]))
            json_object_set_new(grant, keys[i], json_null());
    return grant;
}

json_t *snapshot_grant_refusal(const char *public_key, const char *reason)
{
    return with_nulls(
        mem_check(json_pack("{s:s,s:s}", "publicKey", public_key, "refusal", reason)));
}

/* The recall whose snapshot has not been tried. So one that is copied, and put back later, is not
 * restored again. A report of it may still be on its way to the receipt. */
static const char *find_offer(const struct fleet_work *work)
{
    const struct fleet_reclaim_receipt *best = NULL;

    LIST_EACH(each, &work->recalls) {
        const struct reclaim_receipt *recall = &(*each)->record;
        enum receipt_snapshot outcome = recall->snapshot.outcome;

        if (!recall->announced_at || recall->phase >= PHASE_SETTLED ||
            recall->attempt >= work->workload->attempt || (outcome && outcome != SNAPSHOT_TAKEN))
            continue;
        if (!best || outcome > best->record.snapshot.outcome ||
            (outcome == best->record.snapshot.outcome && recall->number > best->record.number))
            best = *each;
    }
    return best ? best->object.name : NULL;
}

static const json_t *named(const json_t *list, const char *name)
{
    JSON_EACH(item, list)
        if (text_equal(jsonx_string(item, "name"), name))
            return item;
    return NULL;
}

/* An image may have the agent as its entry point, and is then taken to be the first. */
static const json_t *find_container(const json_t *pod)
{
    JSON_EACH(container, jsonx_at(pod, "spec.containers"))
        if (text_equal(basename(json_string_value(jsonx_first(container, "command")) ?: ""),
                       "reclaim-agent"))
            return container;
    return jsonx_first(pod, "spec.containers");
}

/* By its digest, since a tag moves. The repository before it differs from node to node. */
static const char *find_image(const json_t *pod, const json_t *container)
{
    const json_t *status =
        named(jsonx_at(pod, "status.containerStatuses"), jsonx_string(container, "name"));
    const char *id = jsonx_string(status, "imageID") ?: "", *at = strchr(id, '@');

    if (*id)
        return at ? at + 1 : id;
    return jsonx_at(status, "state.running") ? jsonx_string(container, "image") : NULL;
}

static json_t *list_fleeting_folders(const json_t *pod, const json_t *container)
{
    json_t *folders = mem_check(json_pack("[s]", "/"));
    bool has_runtimes_shm = !jsonx_bool(pod, "spec.hostIPC", false);

    JSON_EACH(mount, jsonx_at(container, "volumeMounts")) {
        const json_t *volume = named(jsonx_at(pod, "spec.volumes"), jsonx_string(mount, "name"));
        const char *path = jsonx_string(mount, "mountPath");

        has_runtimes_shm &= !text_equal(path, "/dev/shm") && !text_equal(path, "/dev/shm/");
        if (!jsonx_bool(mount, "readOnly", false) &&
            (jsonx_at(volume, "emptyDir") || jsonx_at(volume, "ephemeral")))
            json_array_append_new(folders, jsonx_text(path));
    }
    if (has_runtimes_shm)
        json_array_append_new(folders, json_string("/dev/shm"));
    return folders;
}

json_t *snapshot_grant_new(const struct envelope_key *master, const struct fleet_work *work,
                           const json_t *pod, const char *public_key)
{
    const json_t *container = find_container(pod);
    const char *image = find_image(pod, container);
    int64_t pods = 0;

    LIST_EACH(set, &work->workload->pod_sets)
        pods += GREATER(set->count, set->assigned);
    if (pods > 1)
        return snapshot_grant_refusal(public_key, "the job has several pods; use save: auto, or "
                                                  "have it save by itself");
    if (!image)
        return NULL;

    struct envelope_key key = envelope_derive_key(master, work->uid, strlen(work->uid));
    AUTO_FREE char *envelope = envelope_seal(public_key, &key);
    if (!envelope)
        return snapshot_grant_refusal(public_key, "the agent's public key is none");
    return with_nulls(
        mem_check(json_pack("{s:s,s:s,s:s,s:s,s:s*,s:o}", "publicKey", public_key, "key", envelope,
                            "job", work->uid, "image", image, "restores", find_offer(work),
                            "folders", list_fleeting_folders(pod, container))));
}

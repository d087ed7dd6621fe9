#include "agent/snapshot/grant.h"

#include "base/text.h"

#include <string.h>

#define MOST_JOB_BYTES 128

bool snapshot_grant_decode(const json_t *object, const struct envelope_recipient *recipient,
                           struct snapshot_grant *grant)
{
    json_t *spec = jsonx_at(object, "spec.snapshot");
    const char *refusal = jsonx_string(spec, "refusal"), *job = jsonx_string(spec, "job") ?: "";
    struct envelope_key key;

    if (!text_equal(jsonx_string(spec, "publicKey"), recipient->public_key))
        return false;
    if (!refusal && (!envelope_open(recipient, jsonx_string(spec, "key"), &key) ||
                     !text_has_only(job, "abcdefghijklmnopqrstuvwxyz0123456789-") ||
                     strlen(job) > MOST_JOB_BYTES))
        refusal = "the key that reclaimd sent is damaged";
    if (refusal)
        *grant = (struct snapshot_grant){json_incref(spec), .refusal = refusal};
    else
        *grant = (struct snapshot_grant){json_incref(spec),
                                         .key = key,
                                         .job = job,
                                         .image = jsonx_string(spec, "image") ?: "",
                                         .restores = jsonx_string(spec, "restores"),
                                         .folders = jsonx_at(spec, "folders")};
    return true;
}

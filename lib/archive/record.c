#include "archive/record.h"

#include "base/text.h"
#include "receipt/home.h"
#include "receipt/receipt.h"

#include <openssl/evp.h>

/* A seal is v1:KEY:SIGNATURE. What is signed begins with the context, so that a signature made for
 * anything else is no seal. */
#define SEAL_VERSION "v1:"
#define SEAL_CONTEXT "reclaimd.io/seal/v1\n"
#define SIGNATURE_AT (sizeof(SEAL_VERSION) + ARCHIVE_KEY_ID_LENGTH)
#define SIGNATURE_LENGTH 88 /* in base64 */

enum archive_kind archive_kind_of(const json_t *record)
{
    static const char *const names[] = {
        [ARCHIVE_START_RECEIPT] = "StartReceipt",
        [ARCHIVE_RECLAIM_RECEIPT] = "ReclaimReceipt",
        [ARCHIVE_QUOTA_RECORD] = "QuotaRecord",
        [ARCHIVE_SEGMENT_HEADER] = "ArchiveSegment",
    };
    const char *kind = jsonx_string(record, "kind"), *uid = jsonx_string(record, "metadata.uid");

    if (!kind || !uid || !*uid)
        return ARCHIVE_NO_RECORD;

    int index = text_index(kind, names, COUNT_OF(names));
    if (index >= 0)
        return (enum archive_kind)index;
    return archive_seal_of(record) ? ARCHIVE_OTHER_RECORD : ARCHIVE_NO_RECORD;
}

bool archive_is_receipt(const json_t *record)
{
    enum archive_kind kind = archive_kind_of(record);

    return kind == ARCHIVE_START_RECEIPT || kind == ARCHIVE_RECLAIM_RECEIPT;
}

bool archive_is_open(const json_t *record)
{
    return json_object_get(jsonx_at(record, "metadata.labels"), RECEIPT_OPEN_LABEL);
}

const char *archive_seal_of(const json_t *record)
{
    return jsonx_annotation(record, ARCHIVE_SEAL_ANNOTATION);
}

static json_t *covered(const json_t *record)
{
    const json_t *metadata = json_object_get(record, "metadata");

    return mem_check(
        json_pack("{s:O*, s:O*, s:{s:O*, s:O*, s:O*, s:O*}, s:O*, s:O*}", "apiVersion",
                  json_object_get(record, "apiVersion"), "kind", json_object_get(record, "kind"),
                  "metadata", "namespace", json_object_get(metadata, "namespace"), "name",
                  json_object_get(metadata, "name"), "uid", json_object_get(metadata, "uid"),
                  "creationTimestamp", json_object_get(metadata, "creationTimestamp"), "spec",
                  json_object_get(record, "spec"), "status", json_object_get(record, "status")));
}

static char *message_of(const json_t *record)
{
    json_auto_t *content = covered(record);
    AUTO_FREE char *text = mem_check(json_dumps(content, JSON_COMPACT | JSON_SORT_KEYS));
    char *message = mem_alloc(sizeof(SEAL_CONTEXT) + strlen(text), 1);

    stpcpy(stpcpy(message, SEAL_CONTEXT), text);
    return message;
}

char *archive_identity_of(const json_t *record)
{
    const char *uid = jsonx_string(record, "metadata.uid");
    const char *name = jsonx_string(record, "metadata.name");
    const char *workload = jsonx_string(record, "spec.workload.uid");

    /* A Slurm job's receipt has the job's own `uid`, and a name that its user may change. */
    if (!name || !workload || text_equal(workload, uid))
        return mem_strdup(uid);
    return mem_printf("%s/%s/%s/%s", jsonx_string(record, "kind"), receipt_namespace(record) ?: "",
                      name, workload);
}

struct digest_text archive_content_digest(const json_t *record)
{
    json_auto_t *content = covered(record);

    json_object_del(json_object_get(content, "metadata"), "uid");
    json_object_del(json_object_get(content, "metadata"), "creationTimestamp");
    if (receipt_is_moved(record)) {
        json_t *spec = mem_check(json_copy(json_object_get(content, "spec")));

        json_object_set(json_object_get(content, "metadata"), "namespace",
                        json_object_get(spec, "namespace"));
        json_object_del(spec, "namespace");
        json_object_set_new(content, "spec", spec);
    }

    AUTO_FREE char *message = message_of(content);

    return digest_of(message, strlen(message));
}

/* A guess at that message: it ends with `spec` and `status`, as does a text whose keys are in
 * order. A wrong guess only gives a digest that matches nothing. */
struct digest_text archive_spelled_digest(const json_t *record, struct json_span text)
{
    const char *heading[] = {SEAL_CONTEXT,
                             "{\"apiVersion\":\"",
                             jsonx_string(record, "apiVersion"),
                             "\",\"kind\":\"",
                             jsonx_string(record, "kind"),
                             "\",\"metadata\":{\"name\":\"",
                             jsonx_string(record, "metadata.name"),
                             "\",\"namespace\":\"",
                             jsonx_string(record, "metadata.namespace"),
                             "\"},\"spec\":"};
    struct json_span rest = json_span_from_member(json_span_trim(text), "spec");
    size_t size = rest.size + 1;

    for (size_t i = 0; i < COUNT_OF(heading); i++)
        size += strlen(heading[i] ?: "");

    AUTO_FREE char *message = mem_resize(NULL, size, 1);
    char *end = message;
    for (size_t i = 0; i < COUNT_OF(heading); i++)
        end = stpcpy(end, heading[i] ?: "");
    end = memchr(rest.data, '\n', rest.size) ? json_span_compact(end, rest)
                                             : mempcpy(end, rest.data, rest.size);
    return digest_of(message, (size_t)(end - message));
}

json_t *archive_seal(const json_t *record, const struct archive_key *key)
{
    AUTO_FREE char *message = message_of(record);
    unsigned char signature[ARCHIVE_SIGNATURE_BYTES], text[SIGNATURE_LENGTH + 1];
    json_t *sealed = covered(record);

    archive_key_sign(key, message, strlen(message), signature);
    EVP_EncodeBlock(text, signature, sizeof(signature));
    json_object_set_new(json_object_get(sealed, "metadata"), "annotations",
                        json_pack("{s:o}", ARCHIVE_SEAL_ANNOTATION,
                                  json_sprintf(SEAL_VERSION "%s:%s", archive_key_id(key), text)));
    return sealed;
}

struct seal {
    char key[ARCHIVE_KEY_ID_LENGTH + 1];
    unsigned char signature[SIGNATURE_LENGTH / 4 * 3];
};

/* Base64 has spare bits, so a signature is spelled again to see that no byte of it has changed. */
static bool parse_seal(const char *text, struct seal *seal)
{
    unsigned char again[SIGNATURE_LENGTH + 1];

    if (!text_starts_with(text, SEAL_VERSION) || strlen(text) != SIGNATURE_AT + SIGNATURE_LENGTH ||
        text[SIGNATURE_AT - 1] != ':' ||
        EVP_DecodeBlock(seal->signature, (const unsigned char *)text + SIGNATURE_AT,
                        SIGNATURE_LENGTH) < 0)
        return false;
    memcpy(seal->key, text + strlen(SEAL_VERSION), ARCHIVE_KEY_ID_LENGTH);
    EVP_EncodeBlock(again, seal->signature, ARCHIVE_SIGNATURE_BYTES);
    return text_equal((const char *)again, text + SIGNATURE_AT);
}

enum archive_verdict archive_check_seal(const json_t *record, const struct archive_keyring *ring,
                                        struct error *why)
{
    const char *text = archive_seal_of(record);
    struct seal seal = {0};

    if (!text) {
        error_set(why,
                  archive_is_open(record) ? "is still open, and so has no seal" : "has no seal");
        return ARCHIVE_SEAL_ABSENT;
    }
    if (!parse_seal(text, &seal)) {
        error_set(why, "has a seal that is malformed, or of a later version");
        return ARCHIVE_SEAL_BROKEN;
    }

    const struct archive_key *key = archive_keyring_find(ring, seal.key);
    if (!key) {
        error_set(why, "is sealed with key %s, which was not given", seal.key);
        return ARCHIVE_SEAL_UNKNOWN_KEY;
    }

    AUTO_FREE char *message = message_of(record);
    if (archive_key_signed(key, message, strlen(message), seal.signature))
        return ARCHIVE_SEAL_HOLDS;
    error_set(why, "does not match its seal: it was changed");
    return ARCHIVE_SEAL_BROKEN;
}

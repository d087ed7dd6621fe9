/* reclaim-manifest.json: written last, it gives the step and each file's size and SHA-256. */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/kind.h"

#include <inttypes.h>
#include <string.h>

#define MANIFEST_NAME "reclaim-manifest.json"
#define MAX_MANIFEST_BYTES (4 * 1024 * 1024)

DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

struct entry {
    const char *path, *sha256; /* borrowed from the document */
    int64_t size;
};

struct manifest {
    json_t *document;
    int64_t step;
    LIST(struct entry) entries;
};

static void manifest_clear(struct manifest *manifest)
{
    json_decref(manifest->document);
    free(manifest->entries.items);
}

/* A count, or -1. Some languages can only write 7 as 7.0, and shell scripts tend to quote it. */
static int64_t whole_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    int64_t number;

    if (jsonx_to_integer(value, &number) && number >= 0)
        return number;
    if (text && strlen(text) <= 18 && text_has_only(text, "0123456789"))
        return strtoll(text, NULL, 10);
    return -1;
}

static bool is_sha256(const char *text)
{
    return text && strlen(text) == 2 * DIGEST_BYTES &&
           !text[strspn(text, "0123456789abcdefABCDEF")];
}

static bool parse_entry(struct manifest *manifest, const json_t *item, struct error *error)
{
    struct entry entry = {jsonx_string(item, "path"), jsonx_string(item, "sha256"),
                          whole_number(item, "size")};

    if (!entry.path || !entry.path[0])
        return error_set(error, "\"path\" must name a file in the manifest's folder");
    if (entry.size < 0)
        return error_set(error, "\"size\" must be a whole number of bytes");
    if (!is_sha256(entry.sha256))
        return error_set(error, "\"sha256\" must be 64 hex digits");
    LIST_ADD(&manifest->entries, entry);
    return true;
}

static bool parse_fields(struct manifest *manifest, struct error *error)
{
    const json_t *files = json_object_get(manifest->document, "files");

    if (whole_number(manifest->document, "version") != 1)
        return error_set(error, "\"version\" must be 1, the only one that this agent reads");
    manifest->step = whole_number(manifest->document, "step");
    if (manifest->step < 0)
        return error_set(error, "\"step\" must be a whole number, 0 or more");
    if (json_array_size(files) == 0)
        return error_set(error, "\"files\" must list at least one file");
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!parse_entry(manifest, json_array_get(files, i), error))
            return error_wrap(error, "files[%zu]", i);
    return true;
}

static bool load(const struct checkpoint_candidate *candidate, EVP_MD_CTX *hash,
                 struct manifest *manifest, struct error *error)
{
    int64_t size;
    size_t length;
    json_error_t problem;
    AUTO_FILE FILE *file = checkpoint_open(candidate, MANIFEST_NAME, &size, error);
    AUTO_FREE char *text =
        file ? file_read_fd(fileno(file), MAX_MANIFEST_BYTES, &length, error) : NULL;

    manifest->step = CHECKPOINT_NO_STEP;
    if (!text)
        return false;
    if (memchr(text, '\0', length))
        return error_set(error, "it is not UTF-8 text; save it as UTF-8");

    if (hash)
        EVP_DigestUpdate(hash, text, length);
    manifest->document = json_loads(text + text_bom_length(text), JSON_REJECT_DUPLICATES, &problem);
    if (!manifest->document)
        return error_set(error, "it is not JSON: line %d: %s", problem.line, problem.text);
    return parse_fields(manifest, error);
}

static void add_to_hash(void *hash, const void *block, size_t size)
{
    EVP_DigestUpdate(hash, block, size);
}

static bool compare(const struct checkpoint_sum *sum, int fd UNUSED,
                    struct checkpoint_reader *reader, struct error *error)
{
    CLEANUP(EVP_MD_CTX_free_at) EVP_MD_CTX *hash = mem_check(EVP_MD_CTX_new());
    unsigned char raw[DIGEST_BYTES];

    EVP_DigestInit(hash, EVP_sha256());
    if (!checkpoint_reader_feed(reader, 0, sum->size, add_to_hash, hash, error))
        return false;
    EVP_DigestFinal(hash, raw, NULL);

    struct digest_text actual = digest_format(raw);
    return strcasecmp(actual.text, sum->sha256.text) == 0 ||
           error_set(error, "its SHA-256 is %s, and the manifest says %s", actual.text,
                     sum->sha256.text);
}

static bool check_entry(struct checkpoint_verification *verification, const struct entry *entry)
{
    struct checkpoint_sum sum = {.compare = compare};
    AUTO_FILE FILE *file = checkpoint_verification_open(verification, entry->path, &sum.size);

    if (!file)
        return false;
    if (sum.size != entry->size)
        return checkpoint_verification_fail(
            verification, entry->path, "%sit has %" PRId64 " bytes, and the manifest says %" PRId64,
            sum.size < entry->size ? "truncated: " : "", sum.size, entry->size);
    if (checkpoint_safetensors.claims(entry->path) &&
        !checkpoint_safetensors_check(file, sum.size, &verification->result->reason))
        return checkpoint_verification_blame(verification, entry->path);
    sum.name = mem_strdup(entry->path);
    memcpy(sum.sha256.text, entry->sha256, sizeof(sum.sha256.text));
    LIST_ADD(&verification->sums, sum);
    return true;
}

static bool fits(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has(folder, MANIFEST_NAME);
}

static bool claims(const char *file_name)
{
    return text_equal(file_name, MANIFEST_NAME);
}

static int64_t read_step(const struct checkpoint_candidate *candidate)
{
    CLEANUP(manifest_clear) struct manifest manifest = {0};

    load(candidate, NULL, &manifest, NULL);
    return manifest.step;
}

static bool verify(struct checkpoint_verification *verification)
{
    CLEANUP(manifest_clear) struct manifest manifest = {0};

    if (!load(verification->candidate, verification->hash, &manifest,
              &verification->result->reason))
        return checkpoint_verification_blame(verification, MANIFEST_NAME);
    verification->result->step = manifest.step;
    verification->result->proof = CHECKPOINT_PROOF_MANIFEST;
    LIST_EACH(entry, &manifest.entries)
        if (!check_entry(verification, entry))
            return false;
    return true;
}

const struct checkpoint_format checkpoint_manifest = {
    .name = "manifest",
    .marker = MANIFEST_NAME,
    .fits = fits,
    .claims = claims,
    .read_step = read_step,
    .verify = verify,
};

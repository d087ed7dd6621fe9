/* Receipts, and the archive that keeps them. */
#include "fuzz.h"

#include "archive/reader.h"
#include "archive/verify.h"
#include "archiver/archiver.h"
#include "receipt/json.h"
#include "report/invoice.h"
#include "report/page.h"
#include "report/report.h"
#include "report/tables.h"

static void require_round_trip(const struct receipt_schema *schema, const json_t *json)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    void *first = arena_alloc(&arena, 1, schema->size);
    void *second = arena_alloc(&arena, 1, schema->size);

    receipt_from_json(schema, first, json, &arena);
    json_auto_t *written = receipt_to_json(schema, first, false);
    receipt_from_json(schema, second, written, &arena);
    REQUIRE(receipt_equal(schema, first, second));
}

static void add_receipt(void *report, json_t *receipt)
{
    bool is_start = archive_kind_of(receipt) == ARCHIVE_START_RECEIPT;

    require_round_trip(is_start ? &receipt_start_schema : &receipt_reclaim_schema, receipt);
    report_add_receipt(report, receipt);
}

static void add_quota(void *report, json_t *record)
{
    report_add_quota(report, record);
}

static void add_problem(void *report, const char *problem)
{
    report_add_problem(report, problem);
}

/* A file of receipts, through to each form of the report. */
FUZZ_TREE(receipts)
{
    struct report_options options = {.now = FUZZ_NOW, .most_misses = 2, .items = fuzz_nowhere};
    CLEANUP(report_free_at) struct report *report = report_new(&options);
    struct archive_handlers handlers = {add_receipt, add_quota, add_problem, .context = report};
    CLEANUP(archive_reader_free_at) struct archive_reader *reader = archive_reader_new(&handlers);
    REQUIRE(archive_reader_read(reader, fuzz_write("receipts.jsonl", text, size), NULL));
    archive_reader_finish(reader);

    json_auto_t *summary = report_finish(report);
    report_text(fuzz_nowhere, summary, REPORT_ALL_PARTS);
    report_page(fuzz_nowhere, summary);
    report_invoice(fuzz_nowhere, summary);
}

static void ignore(void *context UNUSED, const char *text UNUSED)
{
}

static void verify(const char *location, const struct archive_keyring *ring)
{
    CLEANUP(archive_audit_clear)
    struct archive_audit audit = {ring, .on_problem = ignore, .on_note = ignore};
    struct error error;

    archive_verify(&audit, location, &error);
    archive_verify_finish(&audit);
}

/* Public keys and then segments, which get the names that their bytes call for. */
FUZZ_TREE(archive)
{
    CLEANUP(archive_keyring_clear) struct archive_keyring ring = {0};
    struct fuzz_part rest = {.data = text, .size = size}, part;

    if (fuzz_next_part(&rest, &part))
        archive_keyring_load(&ring, fuzz_write("keys.pub", part.data, part.size), NULL);
    while (fuzz_next_part(&rest, &part)) {
        int64_t sequence = strtoll(part.name, NULL, 10);

        fuzz_write(archive_name_of(sequence, part.data, part.size).text, part.data, part.size);
    }
    verify(fuzz_path(""), &ring);
}

/* A bucket's location, AWS's settings, and then the replies of S3. */
FUZZ(s3)
{
    struct fuzz_part rest = {.data = text, .size = size}, location, settings;

    if (!fuzz_next_part(&rest, &location) || !fuzz_next_part(&rest, &settings))
        return;

    AUTO_FREE char *url = mem_printf("s3://%.*s", (int)location.size, location.data);
    fuzz_write(".aws/config", settings.data, settings.size);
    fuzz_serve(rest.data, rest.size);
    verify(url, &(struct archive_keyring){0});
}

/* A token, and then the replies of STS, or with "@@ agent" of the Pod Identity agent, and of S3. */
FUZZ(aws_role)
{
    struct fuzz_part rest = {.data = text, .size = size}, token;

    if (!fuzz_next_part(&rest, &token))
        return;

    const char *path = fuzz_write("token", token.data, token.size);
    AUTO_FREE char *profile =
        mem_printf("[default]\nrole_arn=r\nweb_identity_token_file=%s\n", path);
    if (strcmp(token.name, "agent") != 0)
        fuzz_write(".aws/config", profile, strlen(profile));
    setenv("AWS_ENDPOINT_URL", "https://127.0.0.1:1", true);
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:1/v1/credentials", true);
    setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", path, true);
    fuzz_serve(rest.data, rest.size);
    verify("s3://bucket", &(struct archive_keyring){0});
}

/* The archiver's pass over a cluster, an object a line. */
FUZZ_TREE(archiver)
{
    static char *pem;

    if (!pem) {
        CLEANUP(archive_key_free_at) struct archive_key *key = archive_key_generate();

        pem = archive_key_private_pem(key);
    }

    CLEANUP(kube_config_free_at)
    struct kube_config *config = kube_config_load(fuzz_serve_objects(text, size), NULL, NULL);
    CLEANUP(archive_store_free_at)
    struct archive_store *store = archive_store_open(fuzz_path("archive"), NULL);
    archiver_run_once(&(struct archiver_options){
        config, "reclaimd-system", store, fuzz_write("key", pem, strlen(pem)), .source = "a"});
}

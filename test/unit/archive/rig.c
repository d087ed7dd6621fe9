#include "rig.h"

#include "base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

void rig_rotate(struct rig *rig)
{
    struct error error;

    archive_key_free(rig->key);
    rig->key = archive_key_generate();

    AUTO_FREE char *public = archive_key_public_pem(rig->key);
    ck_assert(archive_keyring_load(&rig->ring, rig_file(rig, "seal.pub", public), &error));
}

struct rig *rig_new(void)
{
    struct rig *rig = mem_alloc(1, sizeof(*rig));

    rig->root = mkdtemp((char *)SAY(rig, "%s/archive-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
    ck_assert(rig->root);
    rig->folder = SAY(rig, "%s/deep/store", rig->root);
    rig->store = archive_store_open(rig->folder, NULL);
    rig->now = NOW;
    rig_rotate(rig);
    return rig;
}

static int remove_entry(const char *path, const struct stat *about UNUSED, int type UNUSED,
                        struct FTW *walk UNUSED)
{
    return remove(path);
}

void rig_free(struct rig *rig)
{
    nftw(rig->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    archive_store_free(rig->store);
    archive_key_free(rig->key);
    archive_keyring_clear(&rig->ring);
    json_decref(rig->receipts);
    arena_clear(&rig->arena);
    free(rig);
}

json_t *receipt_of(const char *uid, const char *charge)
{
    return json_pack("{s:s, s:s, s:{s:s, s:s+, s:s, s:s}, s:{s:s}, s:{s:{s:s, s:i}}}", "apiVersion",
                     ARCHIVE_API_VERSION, "kind", "StartReceipt", "metadata", "namespace", "team",
                     "name", "job-", uid, "uid", uid, "creationTimestamp", "2027-01-01T00:00:00Z",
                     "spec", "clusterQueue", "tëam \"\n", "status", "billing", "charge", charge,
                     "billedSeconds", 60);
}

static struct archive_name store_all(struct rig *rig, const json_t *records)
{
    CLEANUP(archive_writer_free_at) struct archive_writer *writer = archive_writer_new(rig->store);
    struct archive_name name;
    struct error error = {0};

    JSON_EACH(record, records)
        ck_assert_msg(archive_writer_add(writer, rig->key, record, &error), "%s", error.text);
    ck_assert_msg(archive_writer_flush(writer, rig->key, rig->now, &name, &error), "%s",
                  error.text);
    return name;
}

struct archive_name rig_store(struct rig *rig, const char *uids)
{
    json_auto_t *records = json_array();

    for (; *uids; uids++)
        json_array_append_new(records, receipt_of((char[]){*uids, 0}, "1.00"));
    return store_all(rig, records);
}

struct archive_name rig_store_record(struct rig *rig, json_t *record)
{
    json_auto_t *records = json_pack("[o]", record);

    return store_all(rig, records);
}

const char *rig_path(struct rig *rig, struct archive_name name)
{
    return SAY(rig, "%s/%s", rig->folder, name.text);
}

const char *rig_content(struct rig *rig, struct archive_name name)
{
    AUTO_FREE char *text = file_read(rig_path(rig, name), ARCHIVE_SEGMENT_MAX_BYTES, NULL, NULL);

    ck_assert(text);
    return arena_strdup(&rig->arena, text);
}

const char *rig_write(const char *path, const char *data, size_t size)
{
    unlink(path);

    FILE *file = mem_check(fopen(path, "we"));
    size_t written = fwrite(data, 1, size, file);
    ck_assert(fclose(file) == 0 && written == size);
    return path;
}

const char *rig_file(struct rig *rig, const char *name, const char *text)
{
    return rig_write(SAY(rig, "%s/%s", rig->root, name), text, strlen(text));
}

static void on_receipt(void *context, json_t *receipt)
{
    struct rig *rig = context;
    const char *uid = jsonx_string(receipt, "metadata.uid");

    if (json_object_get(rig->receipts, uid))
        ck_abort_msg("%s came twice", uid);
    json_object_set(rig->receipts, uid, receipt);
}

static void on_quota(void *context, json_t *record UNUSED)
{
    ((struct rig *)context)->quota_records++;
}

static void on_problem(void *context, const char *problem)
{
    struct rig *rig = context;

    rig->problems = SAY(rig, "%s%s\n", rig->problems, problem);
}

static void on_note(void *context, const char *note)
{
    struct rig *rig = context;

    rig->notes = SAY(rig, "%s%s\n", rig->notes, note);
}

struct archive_reader *rig_reader(struct rig *rig, instant_ms since)
{
    json_decref(rig->receipts);
    rig->receipts = json_object();
    rig->quota_records = 0;
    rig->problems = "";
    return archive_reader_new(
        &(struct archive_handlers){on_receipt, on_quota, on_problem, rig, since});
}

const char *rig_read(struct rig *rig, const char *location)
{
    CLEANUP(archive_reader_free_at) struct archive_reader *reader = rig_reader(rig, TIME_UNSET);
    struct error error = {0};

    ck_assert_msg(archive_reader_read(reader, location, &error), "%s", error.text);
    archive_reader_finish(reader);
    return rig->problems;
}

const char *rig_verify(struct rig *rig, const char *location, struct archive_audit wishes)
{
    struct error error = {0};

    rig->problems = rig->notes = "";
    rig->audit = wishes;
    rig->audit.ring = wishes.ring ?: &rig->ring;
    rig->audit.on_problem = on_problem;
    rig->audit.on_note = on_note;
    rig->audit.context = rig;
    ck_assert_msg(archive_verify(&rig->audit, location, &error), "%s", error.text);
    archive_verify_finish(&rig->audit);
    archive_audit_clear(&rig->audit);
    return rig->problems;
}

const char *rig_uids(struct rig *rig)
{
    const char *uids = "";

    for (int letter = 'a'; letter <= 'z'; letter++)
        if (json_object_get(rig->receipts, (char[]){(char)letter, 0}))
            uids = SAY(rig, "%s%c", uids, letter);
    return uids;
}

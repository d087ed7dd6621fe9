#include "archive/mark.h"
#include "archive/quota.h"
#include "rig.h"

#define DAY (24 * HOUR_MS)

static const char *charge_of(struct rig *rig, const char *uid)
{
    return jsonx_string(json_object_get(rig->receipts, uid), "status.billing.charge");
}

static const char *spell(struct rig *rig, json_t *value, size_t flags)
{
    AUTO_FREE char *text = json_dumps(value, flags);

    json_decref(value);
    return arena_strdup(&rig->arena, text);
}

static json_t *open_receipt(const char *uid)
{
    json_t *receipt = receipt_of(uid, "open");

    json_object_set_new(jsonx_at(receipt, "metadata"), "labels",
                        json_pack("{s:s}", "reclaimd.io/open", "true"));
    return receipt;
}

TEST(a_uid_comes_once_and_its_later_version_wins)
{
    RIG(rig);

    rig_store(rig, "ab");
    rig_store(rig, "bc");
    rig_store_record(rig, receipt_of("a", "2.00"));
    ck_assert_str_eq(rig_read(rig, rig->folder), "");
    ck_assert_str_eq(rig_uids(rig), "abc");
    ck_assert_str_eq(charge_of(rig, "a"), "2.00");

    ck_assert_str_eq(VERIFY(rig, rig->folder), "");
    ck_assert_int_eq(rig->audit.receipts, 3);
    assert_contains(rig->notes, ":2: StartReceipt team/job-a was also sealed with other content");
    ck_assert(!strstr(rig->notes, "job-b"));
}

static json_t *receipt_for(const char *uid, const char *name, const char *workload)
{
    json_t *receipt = receipt_of(uid, "1.00");

    json_object_set_new(jsonx_at(receipt, "metadata"), "name", json_string(name));
    json_object_set_new(jsonx_at(receipt, "spec"), "workload", json_pack("{s:s}", "uid", workload));
    return receipt;
}

TEST(a_receipt_is_known_by_its_name_and_workload_unless_it_is_of_slurm)
{
    RIG(rig);

    rig_store_record(rig, receipt_for("a", "job", "workload"));
    rig_store_record(rig, receipt_for("b", "job", "workload"));
    rig_store_record(rig, receipt_for("c", "job", "another"));
    rig_store_record(rig, receipt_for("d", "job-2", "workload"));
    rig_store_record(rig, receipt_for("s", "sbatch", "s"));
    rig_store_record(rig, receipt_for("s", "renamed", "s"));
    ck_assert_str_eq(rig_read(rig, rig->folder), "");
    ck_assert_str_eq(rig_uids(rig), "bcds");
    ck_assert_str_eq(VERIFY(rig, rig->folder), "");
    ck_assert_int_eq(rig->audit.receipts, 4);
}

TEST(a_finished_version_beats_an_open_one_from_any_source)
{
    RIG(rig);
    CLEANUP(archive_reader_free_at) struct archive_reader *reader = rig_reader(rig, TIME_UNSET);
    json_auto_t *cluster = json_pack("[o, o, o, o]", open_receipt("a"), receipt_of("b", "2.00"),
                                     open_receipt("c"), open_receipt("c"));

    rig_store(rig, "ab");
    JSON_EACH(receipt, cluster)
        archive_reader_offer(reader, receipt);
    ck_assert(archive_reader_read(reader, rig->folder, NULL));
    archive_reader_finish(reader);
    ck_assert_str_eq(charge_of(rig, "a"), "1.00");
    ck_assert_str_eq(charge_of(rig, "b"), "2.00");
    ck_assert_str_eq(charge_of(rig, "c"), "open");
}

TEST(a_torn_line_in_a_file_is_placed_and_the_rest_is_read)
{
    RIG(rig);
    const char *first = spell(rig, receipt_of("a", "1"), 0);
    const char *path = rig_file(
        rig, "file",
        SAY(rig, "%s\n{\"kind\":\n\n{\n[1]\n%s", first, spell(rig, receipt_of("b", "1"), 0)));

    rig_read(rig, path);
    assert_contains(rig->problems,
                    SAY(rig, "%s:2: torn line, at byte %zu", path, strlen(first) + 10));
    assert_contains(rig->problems, "file:4: torn line");
    assert_contains(rig->problems, "file:5: this is no receipt");
    ck_assert_str_eq(rig_uids(rig), "ab");
}

TEST(what_kubectl_jq_and_windows_write_is_read)
{
    RIG(rig);
    json_t *list = json_pack("{s:s, s:[o, o]}", "kind", "List", "items", receipt_of("b", "1"),
                             receipt_of("c", "1"));
    const char *text = SAY(rig, "\xef\xbb\xbf%s\r\n\r\n%s\n%s", spell(rig, receipt_of("a", "1"), 0),
                           spell(rig, list, JSON_INDENT(4)),
                           spell(rig, json_pack("[o]", receipt_of("d", "1")), JSON_INDENT(2)));

    ck_assert_str_eq(rig_read(rig, rig_file(rig, "file", text)), "");
    ck_assert_str_eq(rig_uids(rig), "abcd");
    assert_contains(rig_read(rig, rig_file(rig, "file", "{\n  \"a\": 1,\n  \"b\" 2\n}\n")),
                    "file:3: torn");
}

TEST(a_bad_item_of_a_list_is_placed_and_the_rest_are_read)
{
    RIG(rig);
    const char *a = spell(rig, receipt_of("a", "1"), 0), *b = spell(rig, open_receipt("b"), 0);

#define READ(...) rig_read(rig, rig_file(rig, "file", SAY(rig, __VA_ARGS__)))
    READ("{\n \"items\": [\n  %s,\n  {\"kind\" 1},\n  7,\n  %s\n ],\n \"kind\": \"List\"\n}\n", a,
         b);
    assert_contains(rig->problems, "file:4: torn line");
    assert_contains(rig->problems, "file:5: this is no receipt");
    ck_assert_str_eq(rig_uids(rig), "ab");
    ck_assert_str_eq(READ("{\"kind\":\"List\",\"items\":[ ]}"), "");
    assert_contains(READ("{\"kind\":\"List\",\"items\":[%s,]}", a), "torn line");
    assert_contains(READ("{\"kind\":\"List\",\"items\":[%s %s]}", a, b), "torn line");
    assert_contains(READ("{\"kind\":\"List\",\"items\":[%s]", a), "torn line");
    assert_contains(READ("{\"kind\":\"List\",\"items\":[],\"items\":[%s]}", a), "duplicate");
    assert_contains(READ("{\"kind\":\"Pod\",\"items\":[%s]}", a), "no receipt");
    assert_contains(READ("%s\n%.*s\n", a, (int)strlen(b) - 1, b), "file:2: torn line");
#undef READ
}

TEST_EACH(an_edit_of_a_marked_receipt_shows_however_its_file_is_laid_out, 3)
{
    static const size_t layouts[] = {JSON_SORT_KEYS | JSON_COMPACT, JSON_SORT_KEYS | JSON_INDENT(4),
                                     0};
    RIG(rig);
    json_auto_t *receipt = receipt_of("a", "1 00");
    AUTO_FREE char *stored = archive_stored_as(receipt);

    json_object_update_new(jsonx_at(receipt, "metadata"),
                           json_pack("{s:{s:s}, s:{s:s}}", "labels", ARCHIVE_MARKED_LABEL, "1",
                                     "annotations", ARCHIVE_STORED_ANNOTATION, stored));

    const char *text = spell(rig, json_incref(receipt), layouts[round]);
    ck_assert_str_eq(rig_read(rig, rig_file(rig, "file", text)), "");
    if (layouts[round])
        assert_contains(
            stored, archive_spelled_digest(receipt, (struct json_span){text, strlen(text)}).text);
    jsonx_set(receipt, "status.billing.charge", json_string("100"));
    text = spell(rig, json_incref(receipt), layouts[round]);
    assert_contains(rig_read(rig, rig_file(rig, "file", text)), "was edited");
}

TEST(a_source_that_is_not_there_is_an_error_and_no_empty_month)
{
    RIG(rig);
    CLEANUP(archive_reader_free_at) struct archive_reader *reader = rig_reader(rig, TIME_UNSET);
    struct error error;

    ck_assert(!archive_reader_read(reader, rig->folder, &error));
    assert_contains(error.text, "No such file");
    ck_assert(!archive_reader_read(reader, rig->root, &error));
    assert_contains(error.text, "holds no segments");
    ck_assert(!archive_reader_read(reader, "gs://bucket", &error));
    assert_contains(error.text, "is no store");
}

TEST(old_segments_are_skipped_but_not_the_quota_that_was_in_force)
{
    RIG(rig);
    CLEANUP(archive_reader_free_at) struct archive_reader *reader = rig_reader(rig, NOW + 20 * DAY);
    json_auto_t *cohorts = json_array();

    rig_store_record(rig, archive_quota_record("x", rig->now, cohorts));
    rig_store(rig, "a");
    rig->now += 10 * DAY;
    rig_store_record(rig, archive_quota_record("x", rig->now, cohorts));
    rig->now += 11 * DAY;
    rig_store(rig, "b");
    rig_store_record(rig, archive_quota_record("x", rig->now, cohorts));

    ck_assert(archive_reader_read(reader, rig->folder, NULL));
    ck_assert_str_eq(rig_uids(rig), "b");
    ck_assert_int_eq(rig->quota_records, 2);
    ck_assert_str_eq(rig->problems, "");
}

TEST(the_set_of_uids_forgets_none_as_it_grows)
{
    CLEANUP(archive_seen_clear) struct archive_seen seen = {0};
    size_t added = 0;

    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *uid = mem_printf("%d", i % 10000);

        added += archive_seen_add(&seen, uid);
    }
    ck_assert_int_eq(added, 10000);
}

static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = mem_strdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return mem_check(json_loads(copy, 0, NULL));
}

#define OWNS(quantity)                                                                    \
    "'resourceGroups':[{'flavors':[{'name':'f','resources':[{'name':'gpu','nominalQuota'" \
    ":" quantity "}]}]}]"
#define NOMINAL(quantity) "'nominal':[{'flavor':'f','resource':'gpu','quantity':'" quantity "'}]"

TEST(quota_is_gathered_under_root_cohorts_with_the_accounts_in_force)
{
    json_auto_t *queues = parse("[{'metadata':{'name':'a'},'spec':{'cohortName':'child'," OWNS(
        "8") "}},"
             " {'metadata':{'name':'b'},'spec':{" OWNS("'1.5'") "}}]");
    json_auto_t *cohorts = parse("[{'metadata':{'name':'child'},'spec':{'parentName':'root'," OWNS(
        "'1k'") "}},"
                " {'metadata':{'name':'loop'},'spec':{'parentName':'loop'}}]");
    json_auto_t *states =
        parse("[{}, {'data':{'policy.yaml':'{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy,"
              " cohort: root, classes: [{name: c}], tenants: [{clusterQueue: a, account: acme, "
              "classes: [c]}]}'}}]");
    json_auto_t *expected = parse("[{'name':'','nominal':[],'queues':[{'name':'b'," NOMINAL(
        "1500m") "}]},"
                 " {'name':'loop','nominal':[],'queues':[]},"
                 " {'name':'root','resources':['nvidia.com/gpu']," NOMINAL(
                     "1000") ",'queues':[{'name':'a','account':'acme'," NOMINAL("8") "}]}]");
    json_auto_t *actual = archive_quota_cohorts(queues, cohorts, states);
    AUTO_FREE char *text = json_dumps(actual, 0);

    ck_assert_msg(json_equal(actual, expected), "%s", text);
}

#include "agent/snapshot/criu.h"
#include "agent/snapshot/room.h"
#include "agent/snapshot/snapshot.h"
#include "agent/snapshot/store.h"
#include "checkpoint/volume.h"

#include <sys/time.h>

static struct error error;

static const struct {
    const char *key, *now, *fault;
} changes[] = {
    {"image", "\"sha256:b\"", "with the image sha256:a, and this is sha256:b"},
    {"command", "[\"x\", \"z\"]", "with another command"},
    {"completion index", "\"4\"", "with the completion index 3, and this is 4"},
    {"checkpoint", "\"step-9\"", "a newer checkpoint"},
    {"checkpoint", "\"\"", NULL}, /* it was deleted, so the snapshot is all there is */
    {"image", "\"sha256:a\"", NULL},
};

TEST_EACH(a_snapshot_is_only_for_the_same_work_and_never_over_a_newer_checkpoint, COUNT_OF(changes))
{
    json_auto_t *before = json_pack("{s:s,s:[s,s],s:s,s:s}", "image", "sha256:a", "command", "x",
                                    "y", "completion index", "3", "checkpoint", "step-8");
    json_auto_t *now = json_copy(before);

    json_object_set_new(now, changes[round].key,
                        json_loads(changes[round].now, JSON_DECODE_ANY, NULL));
    ck_assert_int_eq(snapshot_compare_circumstances(before, now, &error), !changes[round].fault);
    if (changes[round].fault)
        assert_contains(error.text, changes[round].fault);
}

TEST(free_memory_is_the_limit_less_what_cannot_be_dropped)
{
    volume_enter();
    volume_write("v2/memory.max", "1000\n");
    volume_write("v2/memory.current", "900\n");
    volume_write("v2/memory.stat", "anon 1\ninactive_file 200\nactive_file 100\nshmem 50\n");
    volume_write("v1/memory/memory.limit_in_bytes", "1000\n");
    volume_write("v1/memory/memory.usage_in_bytes", "900\n");
    volume_write("v1/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20\n");

    ck_assert_int_eq(snapshot_room_free_memory("v2"), 400);
    ck_assert_int_eq(snapshot_room_free_memory("v1"), 120);
    volume_write("v2/memory.max", "max\n");
    ck_assert_int_gt(snapshot_room_free_memory("v2"), 1000);
}

TEST(what_cannot_leave_the_gpu_in_time_is_refused_before_it_is_tried)
{
    struct snapshot_needs needs = {.gpu_bytes = 60000000000};

    volume_enter();
    AUTO_CLOSE int fd = snapshot_store_create_draft("ckpt", "job", &error);
    ck_assert(snapshot_room_check_volume(needs, fd, time_monotonic() + HOUR_MS, &error));
    ck_assert(!snapshot_room_check_volume(needs, fd, time_monotonic() + 30 * SECOND_MS, &error));
    assert_contains(error.text, "would take at least 41 s");
}

TEST(a_snapshot_is_claimed_once_and_one_that_nobody_comes_for_is_deleted)
{
    volume_enter();
    ck_assert(!snapshot_store_has_any("ckpt/new"));
    close(snapshot_store_create_draft("ckpt/new", "job", &error));
    ck_assert(snapshot_store_advance("ckpt/new", "job", SNAPSHOT_WHOLE, &error));
    ck_assert(snapshot_store_advance("ckpt/new", "job", SNAPSHOT_CLAIMED, &error));
    ck_assert(!snapshot_store_advance("ckpt/new", "job", SNAPSHOT_CLAIMED, &error));
    ck_assert(snapshot_store_has_any("ckpt/new"));

    AUTO_FREE char *path = snapshot_store_path("ckpt/new", "job", SNAPSHOT_CLAIMED);
    utimes(path, (struct timeval[]){{1, 0}, {1, 0}});
    ck_assert(!snapshot_store_has_any("ckpt/new"));
    ck_assert_int_ne(access(path, F_OK), 0);
}

TEST(a_link_that_another_job_left_is_not_followed)
{
    volume_enter();
    volume_write("outside/old", "text");
    utimes("outside/old", (struct timeval[]){{1, 0}, {1, 0}});
    ck_assert_int_eq(symlink("../outside", "ckpt/.reclaim-snapshots"), 0);

    snapshot_store_has_any("ckpt");
    snapshot_store_delete("ckpt", "old");
    ck_assert_int_lt(snapshot_store_create_draft("ckpt", "job", &error), 0);
    ck_assert_int_eq(access("outside/old", F_OK), 0);
}

static const struct {
    const char *log, *said;
} logs[] = {
    {"Warn  (criu/kerndat.c:1): no cache\nError (criu/a.c:2): one\n(0.1) 7: Error (b.c:3): two\n",
     "CRIU: one; two"},
    {"loader: libc.so.6: cannot open\n\n", "CRIU: loader: libc.so.6: cannot open"},
    {"", "CRIU: it gave no reason"},
};

TEST_EACH(the_reason_is_what_criu_first_says_went_wrong, COUNT_OF(logs))
{
    AUTO_FREE char *log = mem_strdup(logs[round].log);

    snapshot_criu_explain(log, &error);
    ck_assert_str_eq(error.text, logs[round].said);
}

TEST(an_answer_counts_only_for_the_agent_that_asked_and_names_no_path)
{
    struct envelope_recipient own = envelope_new_recipient(), earlier = envelope_new_recipient();
    struct envelope_key key = envelope_random_key();
    AUTO_FREE char *envelope = envelope_seal(own.public_key, &key);
    json_auto_t *object = json_pack("{s:{s:{s:s,s:s,s:s}}}", "spec", "snapshot", "publicKey",
                                    own.public_key, "key", envelope, "job", "a-1");
    struct snapshot_grant grant;

    ck_assert(!snapshot_grant_decode(object, &earlier, &grant));
    ck_assert(snapshot_grant_decode(object, &own, &grant) && !grant.refusal);
    ck_assert_mem_eq(&grant.key, &key, sizeof(key));
    json_decref(grant.spec);

    jsonx_set(object, "spec.snapshot.job", json_string("../a"));
    ck_assert(snapshot_grant_decode(object, &own, &grant) && grant.refusal && !grant.job);
    json_decref(grant.spec);
}

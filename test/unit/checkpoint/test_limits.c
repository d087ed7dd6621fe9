#include "archive.h"
#include "checkpoint/kind.h"

/* A sparse file, so that only a reader that stops at its limit is quick. */
static void grow(const char *path)
{
    ck_assert(truncate(path, INT64_C(1) << 36) == 0);
}

TEST(a_manifest_stops_at_four_mebibytes)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    grow("ckpt/step-1/reclaim-manifest.json");
    volume_assert_invalid("reclaim-manifest.json: it is larger than the limit of 4194304 bytes");
}

TEST(a_pointer_stops_at_one_kibibyte)
{
    volume_enter();
    archive_write("ckpt/global_step1/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    volume_write("ckpt/latest", "global_step1");
    grow("ckpt/latest");
    volume_assert_invalid("latest: it is larger than the limit of 1024 bytes");
}

TEST(distributed_metadata_stops_at_fifty_thousand_files)
{
    volume_enter();
    FILE *file = volume_create("ckpt/.metadata");

    fputs("\x80\x04", file);
    for (int i = 0; i <= 50000; i++)
        fprintf(file, "\x8c\x0c%05d.distcp", i);
    fputs(".", file);
    fclose(file);
    volume_assert_invalid(".metadata: it names over 50000 files");
}

/* It holds itself, so that an eighth of the files will do. */
TEST(a_folder_stops_at_two_hundred_thousand_files_before_any_is_opened)
{
    volume_enter();
    volume_write("ckpt/5/commit_success.txt", "");
    ck_assert(symlink(".", "ckpt/5/0") == 0);
    for (int i = 1; i < 200000 / 8; i++) {
        AUTO_FREE char *name = mem_printf("ckpt/5/%d", i);

        if (link("ckpt/5/commit_success.txt", name) < 0)
            ck_abort_msg("cannot make %s", name);
    }
    volume_assert_invalid("ckpt/5: it has over 200000 files");
}

TEST_EACH(safetensors_metadata_stops_at_four_mebibytes, 2)
{
    int bytes = (4 << 20) - (int)strlen("{\"a\":\"\"}") + round;
    AUTO_FREE char *header = mem_printf("{\"__metadata__\":{\"a\":\"%*s\"}}", bytes, "");

    volume_enter();
    volume_write_tensors("ckpt/step-1.safetensors", header, 0);
    if (round)
        volume_assert_invalid("an entry of its header is over the limit of 4194304 bytes");
    else
        volume_assert_valid(1, "ckpt/step-1.safetensors");
}

/* Under ASan, jansson's allocations for a million tensors would take most of a minute. */
static struct {
    max_align_t blocks[1024];
    size_t used, live;
} pool;

static void *pool_take(size_t size)
{
    void *block = &pool.blocks[pool.used];

    pool.used += size / sizeof(max_align_t) + 1;
    pool.live++;
    return pool.used < COUNT_OF(pool.blocks) ? block : NULL;
}

static void pool_return(void *block UNUSED)
{
    pool.used = --pool.live ? pool.used : 0;
}

TEST(a_safetensors_file_stops_at_a_million_tensors)
{
    static const char entry[] = "{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]}";
    AUTO_FREE char *bytes = mem_alloc(1000001, sizeof(entry) + 8);
    char *header = bytes + sizeof(uint64_t), *end = stpcpy(header, "{");
    struct error error;

    for (int i = 0; i < 1000000; i++)
        end = mempcpy(mempcpy(mempcpy(end, "\"\":", 3), entry, sizeof(entry) - 1), ",", 1);
    end += sprintf(end, "\"last\":%s}", entry);
    memcpy(bytes, &(uint64_t){htole64((uint64_t)(end - header))}, sizeof(uint64_t));

    AUTO_FILE FILE *file = fmemopen(bytes, (size_t)(end - bytes), "r");
    json_set_alloc_funcs(pool_take, pool_return);
    ck_assert(!checkpoint_safetensors_check(file, end - bytes, &error));
    ck_assert_str_eq(error.text,
                     "tensor \"last\": it is past the limit of 1000000 tensors in a file");
}

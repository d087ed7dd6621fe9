#include "volume.h"

#define ONE(dtype, shape, offsets) \
    "{\"w\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}}"
#define SECOND(offsets) \
    "{\"v\":{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":" offsets "}," TENSOR "}"
#define OF_STEP(step) "{\"__metadata__\":{\"step\":\"" step "\"}," TENSOR "}"

static const struct {
    const char *header;
    int data_bytes;
    const char *reason; /* NULL if it is valid */
} files[] = {
    {"{" TENSOR "}", 8, NULL},
    {"{ " TENSOR " }   ", 8, NULL},
    {"{}", 0, NULL},
    {"{\"__metadata__\":null," TENSOR "}", 8, NULL},
    {ONE("BF16", "[]", "[0,2]"), 2, NULL},
    {ONE("F64", "[3,0]", "[0,0]"), 0, NULL},
    {ONE("F4", "[2,3]", "[0,3]"), 3, NULL},
    {SECOND("[8,12]"), 12, NULL},
    {"{" TENSOR "}", 7, "truncated: it has 7 of 8 bytes"},
    {"{" TENSOR "}", 10, "2 stray bytes"},
    {SECOND("[9,13]"), 13, "leave a gap at offset 8"},
    {SECOND("[6,10]"), 10, "overlap"},
    {ONE("F32", "[3]", "[0,8]"), 8, "tensor \"w\": its shape needs 12 bytes"},
    {ONE("F32", "[4294967296,4294967296]", "[0,0]"), 0, "overflows"},
    {ONE("F32", "[99999999999999999999]", "[0,0]"), 0, "too big integer"},
    {ONE("F32", "[-2]", "[0,8]"), 8, "not a list of sizes"},
    {ONE("F32", "2", "[0,8]"), 8, "not a list"},
    {ONE("F32", "[2]", "[-8,0]"), 8, "its offsets are -8 to 0"},
    {ONE("F32", "[2]", "[0,8,9]"), 8, "two data_offsets"},
    {ONE("F4", "[3]", "[0,1]"), 1, "whole byte"},
    {ONE("Q7", "[2]", "[0,8]"), 8, "unknown dtype \"Q7\""},
    {"{\"__metadata__\":{\"step\":1}}", 0, "__metadata__.step is not a string"},
    {"{" TENSOR ",}", 8, "not JSON"},
    {"{" TENSOR, 8, "not a JSON object"},
    {"{" TENSOR "}x", 8, "not a JSON object"},
    {"[]", 0, "not a JSON object"},
    {"", 0, "not a JSON object"},
};

TEST_EACH(a_file_is_valid_only_if_its_header_accounts_for_every_byte, COUNT_OF(files))
{
    volume_enter();
    volume_write_tensors("ckpt/step-3.safetensors", files[round].header, files[round].data_bytes);
    if (files[round].reason) {
        volume_assert_invalid("ckpt/step-3.safetensors: ");
        volume_assert_invalid(files[round].reason);
    } else {
        volume_assert_valid(3, "ckpt/step-3.safetensors");
    }
}

TEST(a_file_cut_at_any_byte_is_truncated)
{
    volume_enter();
    volume_write_tensors("ckpt/model.safetensors", "{" TENSOR "}", 8);
    for (off_t size = 8 + sizeof("{" TENSOR "}") - 1 + 7; size >= 0; size--) {
        ck_assert(truncate("ckpt/model.safetensors", size) == 0);
        volume_assert_invalid("truncated");
    }
}

TEST(a_huge_header_is_refused_unread)
{
    volume_enter();
    volume_write("ckpt/model.safetensors", "\xff\xff\xff\xff\xff\xff\xff\xff{}");
    volume_assert_invalid("a header of 18446744073709551615 bytes");
}

TEST(a_huge_entry_is_refused)
{
    AUTO_FREE char *header = mem_printf("{\"w\":{%*s}}", 100000, "");

    volume_enter();
    volume_write_tensors("ckpt/model.safetensors", header, 0);
    volume_assert_invalid("over the limit");
}

TEST(the_step_in_the_metadata_beats_the_name_and_the_depth_is_structure)
{
    volume_enter();
    volume_write_tensors("ckpt/step-1/model.safetensors", OF_STEP("70"), 8);
    volume_write_tensors("ckpt/step-2/model.safetensors", OF_STEP("soon"), 8);
    volume_assert_valid(2, "ckpt/step-2");
    volume_write_tensors("ckpt/step-2/model.safetensors", OF_STEP("60"), 8);
    volume_assert_valid(70, "ckpt/step-1");
    ck_assert_int_eq(volume_find("ckpt", TIME_NEVER).depth, CHECKPOINT_STRUCTURE);
}

TEST(files_of_different_steps_are_half_overwritten)
{
    volume_enter();
    volume_write_tensors("ckpt/model.safetensors", OF_STEP("20"), 8);
    volume_write_tensors("ckpt/optimizer.safetensors", OF_STEP("10"), 8);
    volume_assert_invalid("optimizer.safetensors: it is of step 10, and another file of step 20");
}

TEST(every_shard_must_be_there)
{
    volume_enter();
    volume_write_tensors("ckpt/5/m-01-of-03.safetensors", "{}", 0);
    volume_write_tensors("ckpt/5/m-03-of-03.safetensors", "{}", 0);
    volume_assert_invalid("m-02-of-03.safetensors: it is missing");
    volume_write_tensors("ckpt/5/m-02-of-03.safetensors", "{}", 0);
    volume_assert_valid(5, "ckpt/5");
}

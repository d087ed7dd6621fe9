#include "base/memory.h"
#include "checkpoint/name.h"
#include "unit.h"

static const struct {
    const char *name;
    int64_t step;
} steps[] = {
    {"step-100", 100},
    {"000042", 42},
    {"global_step7", 7},
    {"checkpoint-500", 500},
    {"epoch=3-step=1200-v1.safetensors", 1200},
    {"step_9_loss_0.25", 9},
    {"llama-7b-2000.safetensors", 2000},
    {"model.fp16.safetensors", -1},
    {"model-00001-of-00002.safetensors", -1},
    {"rank_3.safetensors", -1},
    {"step-99999999999999999999", -1},
    {"latest", -1},
    {"epoch_4_loss_0.17.pt", 4},
    {"epoch_4_seed_42.pt", 4},
    {"model.02-0.53.keras", 2},
    {"model_lr1e-4.pt", -1},
    {"resnet50-0676ba61.pth", -1},
    {"500steps.pt", 500},
    {"ep2-ba700-rank0.pt", 700},
};

TEST_EACH(the_step_is_told_from_other_numbers_in_a_name, COUNT_OF(steps))
{
    ck_assert_int_eq(checkpoint_name_read(steps[round].name).step, steps[round].step);
}

TEST(shards_form_a_ring)
{
    AUTO_FREE char *second = checkpoint_name_next_shard("m-001-of-002.safetensors");
    AUTO_FREE char *first = checkpoint_name_next_shard(second);

    ck_assert_str_eq(second, "m-002-of-002.safetensors");
    ck_assert_str_eq(first, "m-001-of-002.safetensors");
    ck_assert_ptr_null(checkpoint_name_next_shard("best-of-3.safetensors"));
    ck_assert_ptr_null(checkpoint_name_next_shard("m-1-of-0.safetensors"));
}

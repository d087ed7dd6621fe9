#include "volume.h"

TEST(the_highest_step_of_a_series_is_the_newest_whatever_its_name_or_time)
{
    volume_enter();
    volume_save("ckpt/slot-0", 100);
    volume_save("ckpt/slot-1", 9);
    volume_set_time("ckpt/slot-1/reclaim-manifest.json", 5000);
    volume_assert_valid(100, "ckpt/slot-0");
}

TEST(one_without_a_step_is_placed_by_its_time)
{
    volume_enter();
    volume_write_tensors("ckpt/step-10/model.safetensors", "{}", 0);
    volume_set_time("ckpt/step-10/model.safetensors", 10);
    volume_write_tensors("ckpt/final/model.safetensors", "{}", 0);
    volume_set_time("ckpt/final/model.safetensors", 11);
    volume_assert_valid(CHECKPOINT_NO_STEP, "ckpt/final");
    volume_set_time("ckpt/final/model.safetensors", 9);
    volume_assert_valid(10, "ckpt/step-10");
}

TEST(damaged_newer_ones_are_passed_over_with_the_reason)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    volume_write("ckpt/step-2/reclaim-manifest.json", "{");
    volume_save("ckpt/step-3", 3);
    volume_write("ckpt/step-3/data", "wei");
    volume_assert_valid(1, "ckpt/step-1");

    struct checkpoint found = volume_find("ckpt", TIME_NEVER);
    assert_contains(found.reason.text, "passed over 2 newer: ckpt/step-3/data: truncated");
}

TEST(loose_files_of_one_step_stand_or_fall_together)
{
    volume_enter();
    volume_write_tensors("ckpt/model-1.safetensors", "{}", 0);
    volume_write_tensors("ckpt/optimizer-1.safetensors", "{}", 0);
    volume_write_tensors("ckpt/model-2.safetensors", "{}", 0);
    volume_write_tensors("ckpt/optimizer-2.safetensors", "{" TENSOR "}", 1);
    volume_assert_valid(1, "ckpt/model-1.safetensors");
}

TEST(temporary_names_and_aliases_are_left_out)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    volume_save("ckpt/step-2.tmp", 2);
    volume_save("ckpt/tmp-checkpoint-3", 3);
    volume_save("ckpt/.step-4", 4);
    ck_assert(symlink("step-1", "ckpt/today") == 0);
    volume_assert_valid(1, "ckpt/step-1");
}

TEST(a_folder_that_lacks_the_manifest_of_its_neighbours_is_unfinished)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    volume_write_tensors("ckpt/step-2/model.safetensors", "{}", 0);
    volume_assert_valid(1, "ckpt/step-1");
}

TEST(a_manifest_lacks_nothing_that_an_unfinished_lower_step_has)
{
    volume_enter();
    volume_save("ckpt/step-2", 2);
    volume_write_tensors("ckpt/step-1/model.safetensors", "{}", 0);
    volume_write_tensors("ckpt/step-1/optimizer.safetensors", "{}", 0);
    volume_assert_valid(2, "ckpt/step-2");
}

TEST(a_manifest_speaks_for_its_subfolders)
{
    volume_enter();
    volume_save("ckpt", 1);
    volume_write_tensors("ckpt/part-2/model.safetensors", "{}", 0);
    volume_assert_valid(1, "ckpt");
}

TEST(a_file_names_its_own_checkpoint)
{
    volume_enter();
    volume_write_tensors("ckpt/step-1.safetensors", "{}", 0);
    volume_write_tensors("ckpt/step-2.safetensors", "{}", 0);
    ck_assert_int_eq(volume_find("ckpt/step-1.safetensors", TIME_NEVER).step, 1);
}

TEST(a_linked_folder_outside_is_refused)
{
    volume_enter();
    volume_save("./elsewhere", 1);
    ck_assert(symlink("../elsewhere", "ckpt/step-1") == 0);
    volume_assert_invalid("a link leaves the folder");
}

TEST(an_empty_or_absent_folder_is_missing)
{
    volume_enter();
    volume_write("ckpt/train.log", "loss");

    struct checkpoint empty = volume_find("ckpt/", TIME_NEVER);
    struct checkpoint absent = volume_find("absent", TIME_NEVER);
    ck_assert(empty.verdict == CHECKPOINT_MISSING && absent.verdict == CHECKPOINT_MISSING);
    assert_contains(empty.reason.text, "ckpt: found no");
    assert_contains(absent.reason.text, "absent: No such file");
}

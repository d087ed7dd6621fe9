/* The formats whose checkpoint is a folder, and the index of a sharded model. */
#include "archive.h"

#define TRACKER "ckpt/latest_checkpointed_iteration.txt"

static void write_trainer(const char *state)
{
    volume_write_tensors("ckpt/checkpoint-5/model.safetensors", "{}", 0);
    archive_write("ckpt/checkpoint-5/optimizer.pt", PICKLE_OF_NOTHING);
    volume_write("ckpt/checkpoint-5/trainer_state.json", state);
}

TEST(a_trainers_state_is_read_as_python_writes_it)
{
    volume_enter();
    write_trainer("{\"best\": -Infinity, \"global\\u005fstep\": 5, \"a\\\"\": [], \"log_history\": "
                  "[{\"loss\": NaN, \"lr\": 5e-05, \"global_step\": 1}], \"done\": false}\n");
    volume_assert_valid(5, "ckpt/checkpoint-5");
}

static const char *const bad_states[][2] = {
    {"", "truncated"},
    {"{\"global_step\": 5", "truncated"},
    {"{\"global_step\": 5}}", "it is not JSON at byte 18"},
    {"{\"global_step\": five}", "it is not JSON"},
    {"{\"global_step\": -5}", "it has no global_step"},
    {"{\"global_step\": 99999999999999999999}", "it has no global_step"},
    {"{\"a\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[",
     "its JSON is over 64"},
};

TEST_EACH(a_bad_state_is_named_with_its_fault, COUNT_OF(bad_states))
{
    AUTO_FREE char *reason =
        mem_printf("checkpoint-5/trainer_state.json: %s", bad_states[round][1]);

    volume_enter();
    write_trainer(bad_states[round][0]);
    volume_assert_invalid(reason);
}

TEST(a_trainers_folder_may_say_that_it_is_incomplete)
{
    volume_enter();
    write_trainer("{\"global_step\": 5}");
    volume_write("ckpt/checkpoint-5/checkpoint-is-incomplete.txt", "");
    volume_assert_invalid("checkpoint-is-incomplete.txt: unfinished");
}

TEST(weights_alone_are_unfinished_beside_a_trainers_folder)
{
    volume_enter();
    write_trainer("{\"global_step\": 5}");
    volume_write_tensors("ckpt/checkpoint-6/model.safetensors", "{}", 0);
    volume_assert_valid(5, "ckpt/checkpoint-5");

    struct checkpoint found = volume_find("ckpt", TIME_NEVER);
    assert_contains(found.reason.text, "checkpoint-6: unfinished: it has no trainer_state.json");
}

TEST(a_trainers_subfolders_are_checked_and_are_no_checkpoints)
{
    volume_enter();
    volume_write("ckpt/trainer_state.json", "{\"global_step\": 5}");
    archive_write_distributed("ckpt/pytorch_model_fsdp_0");
    archive_write_distributed("ckpt/optimizer_0");
    volume_assert_valid(5, "ckpt");
    ck_assert(unlink("ckpt/optimizer_0/.metadata") == 0);
    volume_assert_invalid("ckpt/optimizer_0/.metadata: unfinished");
}

TEST(a_link_that_loops_ends_the_walk)
{
    volume_enter();
    write_trainer("{\"global_step\": 5}");
    ck_assert(symlink(".", "ckpt/checkpoint-5/again") == 0);
    volume_assert_invalid("folders deep");
}

static const char *const indexes[][2] = {
    {"{\"weight_map\": {\"a\": \"a.safetensors\", \"b\": \"b.safetensors\"}}",
     "ckpt/b.safetensors: it is missing"},
    {"{\"weight_map\": {\"a\": \"../a.safetensors\"}}", "the path leaves the folder"},
    {"{\"metadata\": {\"total_size\": 0}}", "index.json: its weight_map names no file"},
};

TEST_EACH(an_index_needs_each_file_that_it_names, COUNT_OF(indexes))
{
    volume_enter();
    volume_write_tensors("ckpt/a.safetensors", "{}", 0);
    volume_write("ckpt/model.safetensors.index.json", indexes[round][0]);
    volume_assert_invalid(indexes[round][1]);
}

TEST(orbax_is_finished_once_it_is_committed)
{
    volume_enter();
    volume_write("ckpt/1/_CHECKPOINT_METADATA",
                 "{\"commit_timestamp_nsecs\": 1800000000000000000}");
    volume_write("ckpt/2/_CHECKPOINT_METADATA", "{\"commit_timestamp_nsecs\": null}");
    volume_write("ckpt/3.orbax-checkpoint-tmp-7/commit_success.txt", "");
    volume_assert_valid(1, "ckpt/1");
    volume_write("ckpt/2/commit_success.txt", "");
    volume_assert_valid(2, "ckpt/2");
    ck_assert(mkdir("ckpt/2/state.orbax-checkpoint-tmp-8", 0700) == 0);
    volume_assert_valid(1, "ckpt/1");
}

TEST(deepspeed_is_finished_once_latest_has_reached_it)
{
    volume_enter();
    archive_write("ckpt/global_step1/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    archive_write("ckpt/global_step2/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    volume_assert_invalid("ckpt/latest: it is missing");
    volume_write("ckpt/latest", "global_step1");
    volume_assert_valid(1, "ckpt/global_step1");
    volume_write("ckpt/latest", "global_step2\n");
    volume_assert_valid(2, "ckpt/global_step2");
    ck_assert_int_eq(volume_find("ckpt/global_step2", TIME_NEVER).verdict, CHECKPOINT_VALID);
}

TEST(deepspeeds_latest_may_be_ahead_of_a_rank)
{
    volume_enter();
    volume_write("ckpt/latest", "warm");
    archive_write("ckpt/warm/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    archive_write("ckpt/warm/zero_pp_rank_1_mp_rank_00_optim_states.pt", PICKLE_OF_NOTHING);
    volume_assert_invalid("warm/zero_pp_rank_0_mp_rank_00_optim_states.pt: it is missing");
    volume_write("ckpt/warm/zero_pp_rank_0_mp_rank_00_optim_states.pt", "PK\x03\x04");
    volume_assert_invalid("warm/zero_pp_rank_0_mp_rank_00_optim_states.pt: truncated");
}

TEST(deepspeed_is_unfinished_while_it_lacks_a_rank_of_the_save_before)
{
    volume_enter();
    archive_write("ckpt/global_step1/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    archive_write("ckpt/global_step1/zero_pp_rank_0_mp_rank_00_optim_states.pt", PICKLE_OF_NOTHING);
    archive_write("ckpt/global_step2/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    volume_write("ckpt/latest", "global_step2");
    volume_assert_valid(1, "ckpt/global_step1");
}

TEST(a_deepspeed_tag_with_no_step_goes_by_the_time_of_latest)
{
    volume_enter();
    volume_write("ckpt/latest", "gone");
    archive_write("ckpt/warm/mp_rank_00_model_states.pt", PICKLE_OF_NOTHING);
    volume_assert_invalid("ckpt/warm: unfinished: latest names \"gone\"");
    volume_set_time("ckpt/warm/mp_rank_00_model_states.pt", 1);
    volume_assert_valid(CHECKPOINT_NO_STEP, "ckpt/warm");
}

TEST(megatron_is_finished_once_its_tracker_has_reached_it)
{
    volume_enter();
    ck_assert(mkdir("ckpt/release", 0700) == 0 && mkdir("ckpt/iter_0000010", 0700) == 0);
    archive_write("ckpt/release/mp_rank_00/model_optim_rng.pt", PICKLE_OF_NOTHING);
    archive_write("ckpt/iter_0000010/mp_rank_00/model_optim_rng.pt", PICKLE_OF_NOTHING);
    volume_assert_invalid("latest_checkpointed_iteration.txt: it is missing");
    archive_write_distributed("ckpt/iter_0000020");
    volume_write(TRACKER, "release");
    volume_assert_valid(0, "ckpt/release");
    volume_write(TRACKER, "20\n");
    volume_assert_valid(20, "ckpt/iter_0000020");
    ck_assert_str_eq(volume_find("ckpt", TIME_NEVER).format, "megatron");
    volume_write(TRACKER, "10");
    volume_assert_valid(10, "ckpt/iter_0000010");
    ck_assert(mkdir("ckpt/iter_0000010/mp_rank_01", 0700) == 0);
    volume_assert_valid(0, "ckpt/release");
    volume_write(TRACKER, "soon");
    volume_assert_invalid("it holds neither a number nor \"release\"");
}

TEST(the_parts_in_a_steps_subfolders_stand_or_fall_with_it)
{
    volume_enter();
    archive_write("ckpt/step-1/extra.pt", PICKLE_OF_NOTHING);
    archive_write_distributed("ckpt/step-1/model");
    archive_write("ckpt/step-2/extra.pt", PICKLE_OF_NOTHING);
    archive_write_distributed("ckpt/step-2/model");
    volume_assert_valid(2, "ckpt/step-2");
    ck_assert_int_eq(unlink("ckpt/step-2/model/.metadata"), 0);
    volume_assert_valid(1, "ckpt/step-1");

    struct checkpoint found = volume_find("ckpt", TIME_NEVER);
    assert_contains(found.reason.text, "step-2/model/.metadata: unfinished");
}

TEST(a_step_may_have_nothing_but_parts)
{
    volume_enter();
    ck_assert_int_eq(mkdir("ckpt/checkpoint-3", 0700), 0);
    volume_write_tensors("ckpt/checkpoint-3/unet/model.safetensors", "{" TENSOR "}", 8);
    volume_assert_valid(3, "ckpt/checkpoint-3");
    volume_write_tensors("ckpt/checkpoint-3/vae/model.safetensors", "{" TENSOR "}", 7);
    volume_assert_invalid("checkpoint-3/vae/model.safetensors: truncated");
}

static const char *const runs[][2] = {
    {"ckpt/run-1/best/model.pt", "ckpt/run-1/best"},
    {"ckpt/4711/step-5/model.pt", "ckpt/4711/step-5"},
    {"ckpt/4711/saves/step-5.pt", "ckpt/4711/saves/step-5.pt"},
    {"ckpt/4711/checkpoints/last.ckpt", "ckpt/4711/checkpoints/last.ckpt"},
    {"ckpt/exp-3/model-100.pt", "ckpt/exp-3/model-100.pt"},
    {"ckpt/exp-3/last.pt", "ckpt/exp-3/last.pt"},
};

TEST_EACH(a_whole_run_is_not_taken_for_one_step, COUNT_OF(runs))
{
    volume_enter();
    archive_write(runs[round][0], PICKLE_OF_NOTHING);

    struct checkpoint found = volume_find("ckpt", TIME_NEVER);
    ck_assert_str_eq(found.path, runs[round][1]);
}

/* Which of the things in a folder is named. test_verify_frameworks.py has the real libraries. */
#include "archive.h"

#include <sys/inotify.h>

static void assert_named(const char *pattern, const char *path, enum checkpoint_proof proof)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list("ckpt", pattern);
    struct checkpoint found = checkpoint_find(listing, TIME_NEVER);

    ck_assert_msg(found.verdict == (*path ? CHECKPOINT_VALID : CHECKPOINT_MISSING), "%s: %s",
                  found.path, found.reason.text);
    ck_assert_str_eq(found.path, path);
    ck_assert_int_eq(found.proof, proof);
}

static void assert_full(const char *path)
{
    assert_named(NULL, path, CHECKPOINT_PROOF_SHAPE);
}

static const char *const lesser[][2] = {
    {"ckpt/best.pt", PICKLE_OF_WEIGHTS},
    {"ckpt/best.pt", "\x80\x04}(\x8c\x05model}\x8c\x09optimizerN\x8c\x04stepK\x09u."},
    {"ckpt/model_epoch_9.pth", PICKLE_OF_WEIGHTS},
    {"ckpt/export/pytorch_model.bin", PICKLE_OF_WEIGHTS},
    {"ckpt/val_predictions.pt", PICKLE_OF_STEP("\x09")},
    {"ckpt/eval/step-9/outputs.pt", PICKLE_OF_NOTHING},
};

TEST_EACH(a_later_file_with_less_state_than_its_sibling_is_no_checkpoint, COUNT_OF(lesser))
{
    volume_enter();
    archive_write_next("ckpt/last.pt", PICKLE_OF_ALL_AT("\x05"));
    archive_write_next(lesser[round][0], lesser[round][1]);
    assert_full("ckpt/last.pt");
    ck_assert(truncate("ckpt/last.pt", 120) == 0);
    volume_assert_invalid("ckpt/last.pt: truncated");
}

TEST(predictions_and_downloads_are_no_checkpoint_even_alone)
{
    volume_enter();
    archive_write_next("ckpt/val_predictions.pt", PICKLE_OF_NOTHING);
    archive_write_next("ckpt/samples/step-9.pt", PICKLE_OF_NOTHING);
    archive_write_next("ckpt/hub/bert/snapshots/0a1b/pytorch_model.bin", PICKLE_OF_WEIGHTS);
    assert_named(NULL, "", CHECKPOINT_PROOF_NONE);
    archive_write_next("ckpt/sample-run-epoch-3.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/a-predictions-epoch-3.pt", PICKLE_OF_NOTHING);
    assert_full("ckpt/sample-run-epoch-3.pt");
}

TEST_EACH(a_job_that_saves_only_weights_or_odd_keys_resumes_from_them_without_proof, 2)
{
    const char *pickle = round ? PICKLE_OF_WEIGHTS : "\x80\x04}\x8c\x05theta]s.";

    volume_enter();
    archive_write_next("ckpt/epoch-1.pt", pickle);
    archive_write_next("ckpt/epoch-2.pt", pickle);
    archive_write_next("ckpt/grid.pt", PICKLE_OF_NOTHING);
    assert_named(NULL, "ckpt/epoch-2.pt", CHECKPOINT_PROOF_NONE);
}

TEST(weights_that_state_their_step_outrank_the_full_save_of_an_older_run)
{
    volume_enter();
    archive_write_next("ckpt/base/last.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/tuned/last.pt", "\x80\x04}(\x8c\x05model}\x8c\x04stepK\x09u.");
    assert_named(NULL, "ckpt/tuned/last.pt", CHECKPOINT_PROOF_NONE);
    archive_write_next("ckpt/tuned/logs/last.ckpt", PICKLE_OF_ALL);
    volume_set_time("ckpt/tuned/last.pt", 5000);
    assert_full("ckpt/tuned/logs/last.ckpt");
}

static void write_part(const char *format, int step, const char *pickle)
{
    AUTO_FREE char *path = mem_printf(format, step);

    archive_write_next(path, pickle);
}

static const char *const parts[][5] = {
    {"ckpt/s_%d/model.pt", "ckpt/s_%d/optimizer.bin", "ckpt/s_%d/rng.pkl", "ckpt/s_1", "ckpt/s_4"},
    {"ckpt/G_%d.pt", "ckpt/adam_%d.pt", "ckpt/D_%d.pt", "ckpt/D_1.pt", "ckpt/D_4.pt"},
    {"ckpt/step%d/a/rank0.pt", "ckpt/step%d/b/rank0.pt", "ckpt/step%d/b/rank1.pt", "ckpt/step1",
     "ckpt/step4"},
};

TEST_EACH(half_written_steps_are_passed_over_until_they_have_the_parts_of_the_one_before,
          COUNT_OF(parts))
{
    const char *pickles[] = {PICKLE_OF_WEIGHTS, PICKLE_OF_OPTIMIZER, PICKLE_OF_WEIGHTS};

    volume_enter();
    for (int part = 0; part < 3; part++)
        write_part(parts[round][part], 1, pickles[part]);
    write_part(parts[round][0], 2, pickles[0]);
    for (int part = 0; part < 3; part++) {
        assert_named(NULL, parts[round][3], CHECKPOINT_PROOF_NONE);
        write_part(parts[round][part], 4, pickles[part]);
    }
    assert_full(parts[round][4]);
}

TEST(an_empty_part_is_lacking_unless_it_is_always_empty)
{
    volume_enter();
    for (int step = 1; step <= 2; step++)
        write_part("ckpt/step-%d/all.pt", step, PICKLE_OF_ALL);
    volume_write("ckpt/step-1/state.lock", "");
    volume_write("ckpt/step-2/state.lock", "");
    volume_write("ckpt/step-1/rng.json", "[1]");
    volume_write("ckpt/step-2/rng.json", "");
    volume_assert_valid(1, "ckpt/step-1");
    volume_write("ckpt/step-2/rng.json", "[2]");
    assert_full("ckpt/step-2");
}

TEST(an_export_beside_one_save_in_ten_is_not_expected_of_the_next)
{
    volume_enter();
    for (int step = 1; step <= 11; step++)
        write_part("ckpt/state-%d.pt", step, PICKLE_OF_ALL);
    archive_write_next("ckpt/model-10.pt", PICKLE_OF_WEIGHTS);
    assert_full("ckpt/state-11.pt");
}

TEST(a_tracker_that_names_the_step_before_means_unfinished)
{
    volume_enter();
    for (int step = 1; step <= 2; step++) {
        write_part("ckpt/global_step_%d/actor/model_world_size_1_rank_0.pt", step,
                   PICKLE_OF_WEIGHTS);
        write_part("ckpt/global_step_%d/actor/optim_world_size_1_rank_0.pt", step,
                   PICKLE_OF_OPTIMIZER);
    }
    volume_write("ckpt/latest_checkpointed_iteration.txt", "1");
    assert_named(NULL, "ckpt/global_step_1", CHECKPOINT_PROOF_MARKER);
    volume_write("ckpt/latest_checkpointed_iteration.txt", "2");
    assert_named(NULL, "ckpt/global_step_2", CHECKPOINT_PROOF_MARKER);
}

TEST(a_flag_beside_a_checkpoint_means_unfinished)
{
    volume_enter();
    archive_write_distributed("ckpt/gpt--val_loss=1.20-step=5-last/weights");
    volume_write("ckpt/gpt--val_loss=1.20-step=5-last-unfinished", "");
    volume_assert_invalid("step=5-last-unfinished says so");
    archive_write("ckpt/step=6.ckpt", PICKLE_OF_ALL);
    assert_full("ckpt/step=6.ckpt");
    volume_write("ckpt/step=6-unfinished", "");
    volume_assert_invalid("unfinished");
}

TEST(deepspeed_within_a_step_is_unfinished_until_it_writes_latest)
{
    volume_enter();
    archive_write("ckpt/last.ckpt/checkpoint/mp_rank_00_model_states.pt", PICKLE_OF_ALL);
    volume_assert_invalid("ckpt/last.ckpt: unfinished: DeepSpeed has yet to write latest");
    volume_write("ckpt/last.ckpt/latest", "checkpoint");
    assert_named(NULL, "ckpt/last.ckpt", CHECKPOINT_PROOF_MARKER);
}

TEST(a_marker_that_is_left_from_the_save_before_proves_nothing)
{
    volume_enter();
    archive_write_next("ckpt/optimizer.bin", PICKLE_OF_OPTIMIZER);
    archive_write_next("ckpt/random_states_0.pkl", PICKLE_OF_NOTHING);
    assert_named(NULL, "ckpt", CHECKPOINT_PROOF_MARKER);
    archive_write("ckpt/optimizer.bin", PICKLE_OF_OPTIMIZER);
    assert_named(NULL, "ckpt", CHECKPOINT_PROOF_NONE);
}

TEST(a_folders_times_show_a_rename_on_another_node)
{
    volume_enter();
    archive_write_next("ckpt/step-1.tmp/model.pt", PICKLE_OF_WEIGHTS);
    volume_set_time("ckpt/step-1.tmp", 2000);
    ck_assert(rename("ckpt/step-1.tmp", "ckpt/step-1") == 0);
    volume_set_time("ckpt", time(NULL) + 1);
    assert_named(NULL, "ckpt/step-1", CHECKPOINT_PROOF_RENAMED);
    archive_write_next("ckpt/step-1/ema.pt", PICKLE_OF_WEIGHTS);
    assert_named(NULL, "ckpt/step-1", CHECKPOINT_PROOF_NONE);
}

/* The latest first. */
static const char *const series[][3] = {
    {"ckpt/epoch_4_loss_0.17.pt", "ckpt/epoch_3_loss_0.5.pt", "ckpt/epoch_2_loss_0.91.pt"},
    {"ckpt/epoch_4_seed_42.pt", "ckpt/epoch_3_seed_42.pt", "ckpt/epoch_2_seed_42.pt"},
    {"ckpt/acc=71-epoch=10.pt", "ckpt/acc=93-epoch=9.pt", "ckpt/acc=80-epoch=8.pt"},
    {"ckpt/resnet50_epoch4.pth", "ckpt/resnet50_epoch3.pth", "ckpt/resnet50_epoch2.pth"},
    {"ckpt/step_5_epoch_2.pt", "ckpt/step_900_epoch_1.pt", "ckpt/step_5_epoch_1.pt"},
    {"ckpt/run/model10.pt", "ckpt/run/model9.pt", "ckpt/run/model8.pt"},
    {"ckpt/2027-01-02_0900.pt", "ckpt/2027-01-01_2300.pt", "ckpt/2026-12-31_2359.pt"},
};

TEST_EACH(counters_order_a_copied_series_and_its_oldest_may_be_cut_short, COUNT_OF(series))
{
    volume_enter();
    for (size_t i = 0; i < COUNT_OF(series[round]); i++)
        archive_write_next(series[round][i], PICKLE_OF_ALL);
    ck_assert(truncate(series[round][2], 20) == 0);
    assert_full(series[round][0]);
}

static const char *const successions[][2] = {
    {"ckpt/step_900.pt", "ckpt/epoch_1.pt"},
    {"ckpt/run-a/step_2000.pt", "ckpt/run-b/step_500.pt"},
    {"ckpt/seed_1_epoch_9.pt", "ckpt/seed_2_epoch_1.pt"},
    {"ckpt/lightning_logs/version_9/checkpoints/epoch=9-step=90.ckpt",
     "ckpt/lightning_logs/version_10/checkpoints/epoch=0-step=9.ckpt"},
    {"ckpt/last.pt", "ckpt/outputs/2027-01-02/10-00-00/logs/version_0/checkpoints/last.ckpt"},
};

TEST_EACH(between_series_time_decides, COUNT_OF(successions))
{
    volume_enter();
    archive_write_next(successions[round][0], PICKLE_OF_ALL_AT("\x70"));
    archive_write_next(successions[round][1], PICKLE_OF_ALL_AT("\x05"));
    assert_full(successions[round][1]);
}

TEST(a_pattern_says_which_names_count)
{
    volume_enter();
    archive_write_next("ckpt/data/a/b/snap/x.pt", PICKLE_OF_NOTHING);
    archive_write_next("ckpt/preds.pt", PICKLE_OF_NOTHING);
    archive_write_next("ckpt/net-1.pt", PICKLE_OF_WEIGHTS);
    archive_write_next("ckpt/adam-1.pt", PICKLE_OF_OPTIMIZER);
    archive_write_next("ckpt/teacher/last.pt", PICKLE_OF_ALL);
    assert_full("ckpt/teacher/last.pt");
    assert_named("**/snap", "ckpt/data/a/b/snap", CHECKPOINT_PROOF_NONE);
    assert_named("preds.pt", "ckpt/preds.pt", CHECKPOINT_PROOF_NONE);
    assert_named("net-*.pt", "ckpt/net-1.pt", CHECKPOINT_PROOF_NONE);
    assert_named("step-*", "", CHECKPOINT_PROOF_NONE);
}

/* How many things in the folder one look opens. */
static int count_opened(const char *folder, const char *newest)
{
    AUTO_CLOSE int fd = inotify_init1(IN_NONBLOCK);
    _Alignas(struct inotify_event) char event[sizeof(struct inotify_event) + 16];
    int count = 0;

    ck_assert_int_ge(inotify_add_watch(fd, folder, IN_OPEN), 0);
    assert_full(newest);
    while (read(fd, event, sizeof(event)) > 0)
        count++;
    return count;
}

TEST(of_a_thousand_checkpoints_few_are_opened_and_a_full_one_among_weights_is_found)
{
    volume_enter();
    for (int step = 1; step <= 1000; step++)
        write_part("ckpt/step-%d.pt", step,
                   step == 500 ? PICKLE_OF_BOTH_AND("\x8c\x14two_moments_a_weight]")
                               : PICKLE_OF_WEIGHTS);
    ck_assert_int_lt(count_opened("ckpt", "ckpt/step-500.pt"), 40);
}

TEST(a_tree_of_data_is_left_early_and_hides_no_checkpoint_beside_it)
{
    volume_enter();
    archive_write("ckpt/run/lightning_logs/version_0/checkpoints/last.ckpt", PICKLE_OF_ALL);
    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *path = mem_printf("ckpt/run/train/n%d/a.jpg", i);

        volume_write(path, "");
    }
    ck_assert_int_lt(
        count_opened("ckpt/run/train", "ckpt/run/lightning_logs/version_0/checkpoints/last.ckpt"),
        300);
}

/* What a job expects to be given, and what it writes just after that. */
static const char *const copies[][3] = {
    {"ckpt/last.pt", "ckpt/best.pt", "ckpt/last.pt"},
    {"ckpt/checkpoint.pth.tar", "ckpt/model_best.pth.tar", "ckpt"},
    {"ckpt/step=400.ckpt", "ckpt/step=400-EMA.ckpt", "ckpt/step=400.ckpt"},
    {"ckpt/model.pt", "ckpt/model_prev.pt", "ckpt"},
};

TEST_EACH(a_copy_ranks_behind_the_save_unless_it_is_further_on_or_that_is_cut, COUNT_OF(copies))
{
    volume_enter();
    archive_write_next(copies[round][0], PICKLE_OF_ALL_AT("\x05"));
    archive_write_next(copies[round][1], PICKLE_OF_ALL_AT("\x06"));
    assert_full(copies[round][1]);
    archive_write_next(copies[round][1], PICKLE_OF_ALL_AT("\x04"));
    assert_full(copies[round][2]);
    ck_assert(truncate(copies[round][0], 120) == 0);
    assert_full(copies[round][1]);
}

TEST(a_job_that_saves_only_its_best_resumes_from_that_and_not_from_its_base_model)
{
    volume_enter();
    archive_write_next("ckpt/pretrained.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/best.pt", PICKLE_OF_ALL);
    assert_full("ckpt/best.pt");
}

TEST(a_draft_that_was_never_renamed_spoils_no_save)
{
    volume_enter();
    archive_write_next("ckpt/ckpt.pt", PICKLE_OF_ALL_AT("\x05"));
    volume_write("ckpt/ckpt_tmp.pt", "PK");
    assert_full("ckpt");
}

TEST(of_the_files_of_one_step_the_model_is_named_and_not_its_average_or_optimizer)
{
    volume_enter();
    archive_write_next("ckpt/model020000.pt", PICKLE_OF_WEIGHTS);
    archive_write_next("ckpt/ema_0.9999_020000.pt", PICKLE_OF_WEIGHTS);
    archive_write_next("ckpt/adam_020000.pt", PICKLE_OF_OPTIMIZER);
    assert_named(NULL, "ckpt/model020000.pt", CHECKPOINT_PROOF_NONE);
}

TEST(a_job_that_saves_numbered_files_is_given_its_unnumbered_one_as_a_file)
{
    volume_enter();
    archive_write_next("ckpt/epoch_3.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/interrupt.pt", PICKLE_OF_ALL);
    assert_full("ckpt/interrupt.pt");
}

TEST(the_epoch_orders_saves_whose_step_starts_again_with_each)
{
    volume_enter();
    archive_write_next("ckpt/epoch_1.pt", PICKLE_OF_ALL_AT("\x70"));
    archive_write_next("ckpt/epoch_2.pt", PICKLE_OF_ALL_AT("\x05"));
    assert_full("ckpt/epoch_2.pt");
}

TEST(a_part_that_two_full_saves_in_a_row_lack_is_no_longer_saved)
{
    volume_enter();
    for (int step = 1; step <= 5; step++) {
        write_part("ckpt/step-%d/all.pt", step, PICKLE_OF_ALL);
        if (step <= 3)
            write_part("ckpt/step-%d/critic.pt", step, PICKLE_OF_WEIGHTS);
        if (step == 4)
            assert_full("ckpt/step-3");
    }
    assert_named(NULL, "ckpt/step-5", CHECKPOINT_PROOF_NONE);
}

TEST(a_series_of_weights_outranks_a_full_save_from_before_it_but_none_from_within_it)
{
    volume_enter();
    archive_write_next("ckpt/old/last.pt", PICKLE_OF_ALL);
    for (int epoch = 1; epoch <= 3; epoch++)
        write_part("ckpt/epoch_%d.pt", epoch, PICKLE_OF_WEIGHTS);
    assert_named(NULL, "ckpt/epoch_3.pt", CHECKPOINT_PROOF_NONE);
    archive_write_next("ckpt/last.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/epoch_4.pt", PICKLE_OF_WEIGHTS);
    assert_full("ckpt/last.pt");
}

TEST(a_job_that_numbers_its_saves_in_the_folder_is_not_given_anothers_from_deep_down)
{
    volume_enter();
    archive_write_next("ckpt/step-100/all.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/other/checkpoints/step-5.pt", PICKLE_OF_ALL);
    assert_full("ckpt/step-100");
}

TEST_EACH(numbered_files_in_a_folder_that_is_named_as_a_save_are_its_parts, 2)
{
    const char *folder = round ? "ckpt/200" : "ckpt/latest";

    volume_enter();
    for (int rank = 0; rank < 2; rank++) {
        AUTO_FREE char *path = mem_printf("%s/model_%d.pt", folder, rank);

        archive_write_next(path, PICKLE_OF_ALL);
    }
    assert_named(NULL, folder, CHECKPOINT_PROOF_NONE);
}

TEST(in_a_folder_that_a_sweep_shares_no_save_is_proven_to_be_the_jobs)
{
    volume_enter();
    archive_write_next("ckpt/lr-a/step-1.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/lr-b/step-1.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/lr-b/step-2.pt", PICKLE_OF_ALL);
    assert_full("ckpt/lr-b/step-2.pt");
    archive_write_next("ckpt/lr-a/step-2.pt", PICKLE_OF_ALL);
    assert_named(NULL, "ckpt/lr-a/step-2.pt", CHECKPOINT_PROOF_NONE);
    assert_named("lr-b/*", "ckpt/lr-b/step-2.pt", CHECKPOINT_PROOF_SHAPE);
}

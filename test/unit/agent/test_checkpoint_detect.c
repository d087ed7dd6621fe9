#include "../checkpoint/archive.h"
#include "agent/checkpoint_detect.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#define LATER AGENT_DETECTOR_SETTLE
#define AUTO_DETECTOR CLEANUP(agent_detector_clear)

static struct agent_detector begin(bool under_notice)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list("ckpt", NULL);
    /* Seen from the parent, this process is the job. */
    struct agent_detector detector = {
        .folder = "ckpt", .agent = getppid(), .under_notice = under_notice, .deadline = TIME_NEVER};

    agent_detector_begin(&detector, listing);
    return detector;
}

/* Missing if it has nothing to report. */
static enum checkpoint_verdict look(struct agent_detector *detector, duration_ms now)
{
    return agent_detector_look(detector, now) ? detector->reported.verdict : CHECKPOINT_MISSING;
}

static void assert_silent(struct agent_detector *detector, duration_ms from)
{
    ck_assert_int_eq(look(detector, from), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(detector, from + LATER), CHECKPOINT_MISSING);
}

/* What is reported once the folder has stayed as it is. */
static struct checkpoint settle(struct agent_detector *detector)
{
    static duration_ms now;
    bool at_once = agent_detector_look(detector, now += LATER);

    return agent_detector_look(detector, now += LATER) || at_once ? detector->reported
                                                                  : (struct checkpoint){0};
}

static void assert_answer(struct agent_detector *detector, const char *path,
                          enum checkpoint_proof proof)
{
    struct checkpoint answer = settle(detector);

    ck_assert_msg(answer.verdict == CHECKPOINT_VALID, "%s", answer.reason.text);
    ck_assert_str_eq(answer.path, path);
    ck_assert_int_eq(answer.proof, proof);
}

TEST(a_new_manifest_is_reported_at_once_and_only_once_whatever_its_time)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    volume_set_time("ckpt/step-1/reclaim-manifest.json", time(NULL) + 3600);
    AUTO_DETECTOR struct agent_detector detector = begin(true);
    assert_silent(&detector, 0);

    volume_save("ckpt/step-2", 2);
    ck_assert_int_eq(look(&detector, 2 * LATER), CHECKPOINT_VALID);
    ck_assert_int_eq(detector.reported.step, 2);
    ck_assert_int_eq(detector.reported.depth, CHECKPOINT_CONTENT);
    assert_silent(&detector, 3 * LATER);
}

TEST(an_old_checkpoint_stays_old_when_it_is_renamed_or_comes_back)
{
    volume_enter();
    volume_save("ckpt/latest", 1);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    ck_assert(rename("ckpt/latest", "away") == 0);
    assert_silent(&detector, 0);
    ck_assert(rename("away", "ckpt/previous") == 0);
    assert_silent(&detector, 2 * LATER);
}

TEST(a_lower_step_that_is_copied_in_with_its_time_is_no_answer)
{
    volume_enter();
    volume_save("ckpt/step-9", 9);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_save("ckpt/step-5", 5);
    assert_silent(&detector, 0);
}

TEST(an_old_damaged_checkpoint_hides_no_answer)
{
    volume_enter();
    volume_save("ckpt/step-9", 9);
    volume_write("ckpt/step-9/data", "weighty");
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_save("ckpt/step-5", 5);
    ck_assert_int_eq(look(&detector, 0), CHECKPOINT_VALID);
    ck_assert_int_eq(detector.reported.step, 5);
}

TEST(a_truncated_checkpoint_is_invalid_once_it_stalls_and_valid_once_it_is_whole)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 3);
    ck_assert_int_eq(look(&detector, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&detector, LATER), CHECKPOINT_INVALID);
    assert_silent(&detector, 2 * LATER);

    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 8);
    ck_assert_int_eq(look(&detector, 4 * LATER), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&detector, 5 * LATER), CHECKPOINT_VALID);
}

TEST(one_that_is_still_growing_is_invalid_before_the_notice_ends)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    detector.deadline = 10 * SECOND_MS;
    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 1);
    ck_assert_int_eq(look(&detector, 6 * SECOND_MS), CHECKPOINT_MISSING);
    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 2);
    ck_assert_int_eq(look(&detector, 8 * SECOND_MS), CHECKPOINT_INVALID);
}

TEST(one_that_the_job_still_writes_is_not_valid)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_write_tensors("ckpt/step-1/model.safetensors", "{" TENSOR "}", 8);
    AUTO_CLOSE int reader = open("ckpt/step-1/model.safetensors", O_RDONLY);
    AUTO_CLOSE int log = creat("ckpt/train.log", 0600);
    int writer = creat("ckpt/step-1/replay.dat", 0600);

    ck_assert_int_eq(look(&detector, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&detector, LATER), CHECKPOINT_INVALID);
    assert_contains(detector.reported.reason.text, "replay.dat: the job still has it open");
    close(writer);
    ck_assert_int_eq(look(&detector, 2 * LATER), CHECKPOINT_VALID);
}

TEST(one_that_is_half_overwritten_is_not_valid)
{
    volume_enter();
    volume_write_tensors("ckpt/model.safetensors", "{}", 0);
    volume_write_tensors("ckpt/optimizer.safetensors", "{}", 0);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_set_time("ckpt/model.safetensors", 1);
    ck_assert_int_eq(look(&detector, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&detector, LATER), CHECKPOINT_INVALID);
    assert_contains(detector.reported.reason.text, "optimizer.safetensors: it is older");
}

TEST(a_valid_answer_stands_until_it_is_overwritten)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_save("ckpt/step-1", 1);
    ck_assert_int_eq(look(&detector, 0), CHECKPOINT_VALID);
    volume_write("ckpt/step-2/reclaim-manifest.json", "{");
    assert_silent(&detector, LATER);

    ck_assert(rename("ckpt/step-2/reclaim-manifest.json", "ckpt/step-1/reclaim-manifest.json") ==
              0);
    ck_assert_int_eq(look(&detector, 3 * LATER), CHECKPOINT_INVALID);
}

TEST(outside_notice_only_valid_structure_is_reported)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(false);

    volume_write("ckpt/step-1/reclaim-manifest.json", "{");
    assert_silent(&detector, 0);
    volume_save("ckpt/step-2", 2);
    ck_assert_int_eq(look(&detector, 2 * LATER), CHECKPOINT_VALID);
    ck_assert_int_eq(detector.reported.depth, CHECKPOINT_STRUCTURE);
}

TEST(neither_best_weights_nor_predictions_answer_a_notice_and_the_full_save_does)
{
    volume_enter();
    archive_write_next("ckpt/last.pt", PICKLE_OF_ALL);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/best.pt", PICKLE_OF_WEIGHTS);
    archive_write_next("ckpt/val_predictions.pt", PICKLE_OF_NOTHING);
    ck_assert_int_eq(settle(&detector).verdict, CHECKPOINT_MISSING);
    archive_write_next("ckpt/last.pt", PICKLE_OF_ALL);
    assert_answer(&detector, "ckpt/last.pt", CHECKPOINT_PROOF_SHAPE);
}

TEST(a_stale_export_beside_a_checkpoint_neither_answers_nor_spoils_the_answer)
{
    volume_enter();
    archive_write_next("ckpt/checkpoint.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/grid.pt", PICKLE_OF_NOTHING);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/model.pt", PICKLE_OF_WEIGHTS);
    ck_assert_int_eq(settle(&detector).verdict, CHECKPOINT_MISSING);
    archive_write_next("ckpt/checkpoint.pt", PICKLE_OF_ALL);
    assert_answer(&detector, "ckpt", CHECKPOINT_PROOF_SHAPE);
}

TEST(a_config_that_is_written_once_spoils_no_save_in_place)
{
    volume_enter();
    volume_write("ckpt/last/extra.json", "{}");
    archive_write_next("ckpt/last/all.pt", PICKLE_OF_ALL);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/last/all.pt", PICKLE_OF_ALL);
    assert_answer(&detector, "ckpt/last", CHECKPOINT_PROOF_NONE);
}

TEST(a_first_save_of_several_files_has_no_proof_until_its_marker_comes)
{
    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    volume_write_tensors("ckpt/step_1/model.safetensors", "{}", 0);
    assert_answer(&detector, "ckpt/step_1", CHECKPOINT_PROOF_NONE);
    archive_write("ckpt/step_1/optimizer.bin", PICKLE_OF_OPTIMIZER);
    assert_answer(&detector, "ckpt/step_1", CHECKPOINT_PROOF_NONE);
    volume_write("ckpt/latest_checkpointed_iteration.txt", "1");
    assert_answer(&detector, "ckpt/step_1", CHECKPOINT_PROOF_MARKER);
}

TEST_EACH(a_folder_renamed_into_place_is_proven_and_one_made_in_its_stead_is_not, 2)
{
    const char *draft = round ? "ckpt/step-1.tmp" : "./elsewhere";
    AUTO_FREE char *weights = mem_printf("%s/model.safetensors", draft);

    volume_enter();
    AUTO_DETECTOR struct agent_detector detector = begin(true);
    volume_write_tensors(weights, "{}", 0);
    ck_assert(rename(draft, "ckpt/step-1") == 0);
    assert_answer(&detector, "ckpt/step-1", CHECKPOINT_PROOF_RENAMED);

    ck_assert(unlink("ckpt/step-1/model.safetensors") == 0 && rmdir("ckpt/step-1") == 0);
    volume_write_tensors("ckpt/step-1/model.safetensors", "{" TENSOR "}", 8);
    assert_answer(&detector, "ckpt/step-1", CHECKPOINT_PROOF_NONE);
}

static bool refuses_attributes; /* as NFS 3 does */

int setxattr(const char *path, const char *name, const void *value, size_t size, int flags)
{
    errno = ENOTSUP;
    return refuses_attributes ? -1 : (int)syscall(SYS_setxattr, path, name, value, size, flags);
}

TEST_EACH(a_lower_step_written_later_wins_for_the_next_pod_too, 2)
{
    refuses_attributes = round;
    volume_enter();
    archive_write_next("ckpt/step-100.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/step-900.pt", PICKLE_OF_ALL);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/step-150.pt", PICKLE_OF_ALL);
    volume_assert_valid(900, "ckpt/step-900.pt");
    assert_answer(&detector, "ckpt/step-150.pt", CHECKPOINT_PROOF_SHAPE);
    volume_assert_valid(150, "ckpt/step-150.pt");

    /* The job's folder gains a name only if the volume takes no attribute. */
    bool takes_attributes = setxattr(".", "user.test", "", 0, 0) == 0;
    ck_assert_int_eq(access("ckpt/.reclaim-rollbacks", F_OK) < 0, takes_attributes);

    /* No agent sees this one. */
    archive_write_next("ckpt/step-200.pt", PICKLE_OF_ALL);
    ck_assert(unlink("ckpt/step-150.pt") == 0);
    volume_assert_valid(200, "ckpt/step-200.pt");
}

TEST(a_rollback_that_cannot_be_noted_says_so)
{
    refuses_attributes = true;
    volume_enter();
    archive_write_next("ckpt/step-900.pt", PICKLE_OF_ALL);
    ck_assert(mkdir("ckpt/.reclaim-rollbacks", 0700) == 0);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/step-150.pt", PICKLE_OF_ALL);
    assert_answer(&detector, "ckpt/step-150.pt", CHECKPOINT_PROOF_SHAPE);
    assert_contains(detector.reported.reason.text, ".reclaim-rollbacks cannot be written");
}

TEST(an_old_step_that_gains_a_file_or_loses_its_optimizer_is_no_rollback)
{
    volume_enter();
    archive_write_next("ckpt/step-1/state.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/step-2/state.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/step-3/state.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/step-4/state.pt", PICKLE_OF_ALL);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    archive_write_next("ckpt/step-1/export.pt", PICKLE_OF_WEIGHTS);
    archive_write_next("ckpt/step-2/state.pt", PICKLE_OF_WEIGHTS);
    ck_assert_int_eq(settle(&detector).verdict, CHECKPOINT_MISSING);
    volume_assert_valid(4, "ckpt/step-4");
}

static const struct {
    const char *first, *second;
    enum checkpoint_trend trend;
} trends[] = {
    {"ckpt/step-300.pt", NULL, CHECKPOINT_TREND_LATER},
    {"ckpt/step-100.pt", NULL, CHECKPOINT_TREND_EARLIER},
    {"ckpt/step-100.pt", "ckpt/step-300.pt", CHECKPOINT_TREND_EARLIER},
    {"ckpt/step-200.pt", "ckpt/step-300.pt", CHECKPOINT_TREND_UNKNOWN},
    {"ckpt/run-b/step-100.pt", NULL, CHECKPOINT_TREND_EARLIER},
    {"ckpt/epoch-300.pt", NULL, CHECKPOINT_TREND_UNKNOWN},
};

TEST_EACH(what_a_job_saves_shows_whether_it_went_on_from_the_offer, COUNT_OF(trends))
{
    volume_enter();
    archive_write_next("ckpt/step-100.pt", PICKLE_OF_ALL);
    archive_write_next("ckpt/step-200.pt", PICKLE_OF_ALL);
    struct checkpoint offered = volume_find("ckpt", TIME_NEVER);
    AUTO_DETECTOR struct agent_detector detector = begin(false);

    detector.offered = &offered;
    archive_write_next(trends[round].first, PICKLE_OF_ALL);
    if (trends[round].second)
        archive_write_next(trends[round].second, PICKLE_OF_ALL);
    assert_answer(&detector, trends[round].second ?: trends[round].first, CHECKPOINT_PROOF_SHAPE);
    ck_assert_int_eq(detector.reported.trend, trends[round].trend);
}

TEST(the_jobs_word_is_taken_at_once_but_only_for_a_new_and_sound_save)
{
    volume_enter();
    archive_write_next("ckpt/step-1.pt", PICKLE_OF_WEIGHTS);
    AUTO_DETECTOR struct agent_detector detector = begin(true);

    ck_assert(!agent_detector_take_word(&detector, NULL, 0));
    archive_write_next("ckpt/step-2.pt", PICKLE_OF_WEIGHTS);
    ck_assert(agent_detector_take_word(&detector, NULL, 0));
    ck_assert(agent_detector_take_word(&detector, "./ckpt/step-2.pt", 0));
    ck_assert(!agent_detector_take_word(&detector, "ckpt/step-1.pt", 0));
    volume_write("ckpt/step-3.pt", "PK");
    ck_assert(!agent_detector_take_word(&detector, NULL, 0));
}

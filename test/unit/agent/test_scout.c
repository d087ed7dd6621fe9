#include "../checkpoint/volume.h"
#include "agent/scout.h"

#define LATER AGENT_SCOUT_SETTLE
#define AUTO_SCOUT CLEANUP(agent_scout_clear)

static struct agent_scout begin(bool under_notice)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list("ckpt", NULL);
    /* Seen from the parent, this process is the job. */
    struct agent_scout scout = {
        .folder = "ckpt", .agent = getppid(), .under_notice = under_notice, .deadline = TIME_NEVER};

    agent_scout_begin(&scout, listing);
    return scout;
}

/* Missing if it has nothing to report. */
static enum checkpoint_verdict look(struct agent_scout *scout, duration_ms now)
{
    return agent_scout_look(scout, now) ? scout->reported.verdict : CHECKPOINT_MISSING;
}

static void assert_silent(struct agent_scout *scout, duration_ms from)
{
    ck_assert_int_eq(look(scout, from), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(scout, from + LATER), CHECKPOINT_MISSING);
}

TEST(a_new_manifest_is_reported_at_once_and_only_once_whatever_its_time)
{
    volume_enter();
    volume_save("ckpt/step-1", 1);
    volume_set_time("ckpt/step-1/reclaim-manifest.json", time(NULL) + 3600);
    AUTO_SCOUT struct agent_scout scout = begin(true);
    assert_silent(&scout, 0);

    volume_save("ckpt/step-2", 2);
    ck_assert_int_eq(look(&scout, 2 * LATER), CHECKPOINT_VALID);
    ck_assert_int_eq(scout.reported.step, 2);
    ck_assert_int_eq(scout.reported.depth, CHECKPOINT_CONTENT);
    assert_silent(&scout, 3 * LATER);
}

TEST(an_old_checkpoint_stays_old_when_it_is_renamed_or_comes_back)
{
    volume_enter();
    volume_save("ckpt/latest", 1);
    AUTO_SCOUT struct agent_scout scout = begin(true);

    ck_assert(rename("ckpt/latest", "away") == 0);
    assert_silent(&scout, 0);
    ck_assert(rename("away", "ckpt/previous") == 0);
    assert_silent(&scout, 2 * LATER);
}

TEST(a_new_checkpoint_that_a_restart_would_not_use_is_no_answer)
{
    volume_enter();
    volume_save("ckpt/step-9", 9);
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_save("ckpt/step-5", 5);
    assert_silent(&scout, 0);
}

TEST(an_old_damaged_checkpoint_hides_no_answer)
{
    volume_enter();
    volume_save("ckpt/step-9", 9);
    volume_write("ckpt/step-9/data", "weighty");
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_save("ckpt/step-5", 5);
    ck_assert_int_eq(look(&scout, 0), CHECKPOINT_VALID);
    ck_assert_int_eq(scout.reported.step, 5);
}

TEST(a_truncated_checkpoint_is_invalid_once_it_stalls_and_valid_once_it_is_whole)
{
    volume_enter();
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 3);
    ck_assert_int_eq(look(&scout, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&scout, LATER), CHECKPOINT_INVALID);
    assert_silent(&scout, 2 * LATER);

    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 8);
    ck_assert_int_eq(look(&scout, 4 * LATER), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&scout, 5 * LATER), CHECKPOINT_VALID);
}

TEST(one_that_is_still_growing_is_invalid_before_the_notice_ends)
{
    volume_enter();
    AUTO_SCOUT struct agent_scout scout = begin(true);

    scout.deadline = 10 * SECOND_MS;
    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 1);
    ck_assert_int_eq(look(&scout, 6 * SECOND_MS), CHECKPOINT_MISSING);
    volume_write_tensors("ckpt/step-1.safetensors", "{" TENSOR "}", 2);
    ck_assert_int_eq(look(&scout, 8 * SECOND_MS), CHECKPOINT_INVALID);
}

TEST(one_that_the_job_still_writes_is_not_valid)
{
    volume_enter();
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_write_tensors("ckpt/step-1/model.safetensors", "{" TENSOR "}", 8);
    AUTO_CLOSE int reader = open("ckpt/step-1/model.safetensors", O_RDONLY);
    AUTO_CLOSE int log = creat("ckpt/train.log", 0600);
    int writer = creat("ckpt/step-1/optimizer.dat", 0600);

    ck_assert_int_eq(look(&scout, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&scout, LATER), CHECKPOINT_INVALID);
    assert_contains(scout.reported.reason.text, "optimizer.dat: the job still has it open");
    close(writer);
    ck_assert_int_eq(look(&scout, 2 * LATER), CHECKPOINT_VALID);
}

TEST(one_that_is_half_overwritten_is_not_valid)
{
    volume_enter();
    volume_write_tensors("ckpt/model.safetensors", "{}", 0);
    volume_write_tensors("ckpt/optimizer.safetensors", "{}", 0);
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_set_time("ckpt/model.safetensors", 1);
    ck_assert_int_eq(look(&scout, 0), CHECKPOINT_MISSING);
    ck_assert_int_eq(look(&scout, LATER), CHECKPOINT_INVALID);
    assert_contains(scout.reported.reason.text, "optimizer.safetensors: it is older");
}

TEST(a_valid_answer_stands_until_it_is_overwritten)
{
    volume_enter();
    AUTO_SCOUT struct agent_scout scout = begin(true);

    volume_save("ckpt/step-1", 1);
    ck_assert_int_eq(look(&scout, 0), CHECKPOINT_VALID);
    volume_write("ckpt/step-2/reclaim-manifest.json", "{");
    assert_silent(&scout, LATER);

    ck_assert(rename("ckpt/step-2/reclaim-manifest.json", "ckpt/step-1/reclaim-manifest.json") ==
              0);
    ck_assert_int_eq(look(&scout, 3 * LATER), CHECKPOINT_INVALID);
}

TEST(outside_notice_only_valid_structure_is_reported)
{
    volume_enter();
    AUTO_SCOUT struct agent_scout scout = begin(false);

    volume_write("ckpt/step-1/reclaim-manifest.json", "{");
    assert_silent(&scout, 0);
    volume_save("ckpt/step-2", 2);
    ck_assert_int_eq(look(&scout, 2 * LATER), CHECKPOINT_VALID);
    ck_assert_int_eq(scout.reported.depth, CHECKPOINT_STRUCTURE);
}

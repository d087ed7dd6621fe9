#include "agent/doubt.h"
#include "unit.h"

#define S SECOND_MS

/* Told at 100 s of a minute's notice. */
static struct agent_doubt told(void)
{
    struct agent_doubt doubt = {0};

    agent_doubt_tell(&doubt, 100 * S);
    return doubt;
}

static void withdraw(struct agent_doubt *doubt)
{
    agent_doubt_withdraw(doubt, 100 * S, MINUTE_MS);
}

TEST(a_job_that_was_never_told_cannot_have_answered)
{
    struct agent_doubt doubt = {0};

    agent_doubt_signal(&doubt);
    agent_doubt_save(&doubt, S);
    withdraw(&doubt);
    ck_assert(!agent_doubt_holds(&doubt, 0, 110 * S));
}

TEST(under_notice_only_the_jobs_word_lets_it_complete)
{
    struct agent_doubt doubt = told();

    ck_assert(agent_doubt_holds(&doubt, 0, 110 * S));
    doubt.last_word = AGENT_WORD_DONE;
    ck_assert(!agent_doubt_holds(&doubt, 0, 110 * S));
    ck_assert(agent_doubt_holds(&doubt, 1, 110 * S));
}

TEST(a_word_from_before_it_was_told_or_signalled_is_no_word)
{
    struct agent_doubt doubt = {.last_word = AGENT_WORD_DONE};

    agent_doubt_tell(&doubt, 100 * S);
    ck_assert(agent_doubt_holds(&doubt, 0, 110 * S));
    doubt.last_word = AGENT_WORD_DONE;
    agent_doubt_signal(&doubt);
    ck_assert(agent_doubt_holds(&doubt, 0, 110 * S));
}

TEST(a_job_that_never_read_its_notice_may_still_have_answered_a_signal)
{
    struct agent_doubt doubt = told();

    doubt.last_word = AGENT_WORD_UNTOLD;
    ck_assert(!agent_doubt_holds(&doubt, 0, 110 * S));
    agent_doubt_signal(&doubt);
    doubt.last_word = AGENT_WORD_UNTOLD;
    ck_assert(agent_doubt_holds(&doubt, 0, 110 * S));
}

TEST_EACH(after_a_withdrawal_it_takes_a_signal_or_a_save_to_raise_doubt, 3)
{
    struct agent_doubt doubt = told();

    if (round == 1)
        agent_doubt_signal(&doubt);
    if (round == 2)
        agent_doubt_save(&doubt, 105 * S);
    withdraw(&doubt);
    ck_assert_int_eq(agent_doubt_holds(&doubt, 0, 119 * S), round > 0);
    ck_assert(!agent_doubt_holds(&doubt, 0, HOUR_MS));
}

TEST(a_late_first_save_may_be_the_answer_but_not_a_second)
{
    struct agent_doubt doubt = told();

    withdraw(&doubt);
    agent_doubt_save(&doubt, HOUR_MS);
    ck_assert(agent_doubt_holds(&doubt, 0, HOUR_MS + S));
    agent_doubt_save(&doubt, 2 * HOUR_MS);
    ck_assert(!agent_doubt_holds(&doubt, 0, 2 * HOUR_MS + S));
}

#include "agent/exit_state.h"
#include "unit.h"

#define S SECOND_MS

/* Told at 100 s of a minute's notice. */
static struct agent_exit_state told(void)
{
    struct agent_exit_state exit_state = {0};

    agent_exit_state_tell(&exit_state, 100 * S);
    return exit_state;
}

static void withdraw(struct agent_exit_state *exit_state)
{
    agent_exit_state_withdraw(exit_state, 100 * S, MINUTE_MS);
}

TEST(a_job_that_was_never_told_cannot_have_answered)
{
    struct agent_exit_state exit_state = {0};

    agent_exit_state_signal(&exit_state);
    agent_exit_state_save(&exit_state, S);
    withdraw(&exit_state);
    ck_assert(!agent_exit_may_be_answer(&exit_state, 0, 110 * S));
}

TEST(under_notice_only_the_jobs_word_lets_it_complete)
{
    struct agent_exit_state exit_state = told();

    ck_assert(agent_exit_may_be_answer(&exit_state, 0, 110 * S));
    exit_state.last_word = AGENT_WORD_DONE;
    ck_assert(!agent_exit_may_be_answer(&exit_state, 0, 110 * S));
    ck_assert(agent_exit_may_be_answer(&exit_state, 1, 110 * S));
}

TEST(a_word_from_before_it_was_told_or_signalled_is_no_word)
{
    struct agent_exit_state exit_state = {.last_word = AGENT_WORD_DONE};

    agent_exit_state_tell(&exit_state, 100 * S);
    ck_assert(agent_exit_may_be_answer(&exit_state, 0, 110 * S));
    exit_state.last_word = AGENT_WORD_DONE;
    agent_exit_state_signal(&exit_state);
    ck_assert(agent_exit_may_be_answer(&exit_state, 0, 110 * S));
}

TEST(a_job_that_never_read_its_notice_may_still_have_answered_a_signal)
{
    struct agent_exit_state exit_state = told();

    exit_state.last_word = AGENT_WORD_UNTOLD;
    ck_assert(!agent_exit_may_be_answer(&exit_state, 0, 110 * S));
    agent_exit_state_signal(&exit_state);
    exit_state.last_word = AGENT_WORD_UNTOLD;
    ck_assert(agent_exit_may_be_answer(&exit_state, 0, 110 * S));
}

TEST_EACH(after_a_withdrawal_it_takes_a_signal_or_a_save_for_an_exit_to_be_an_answer, 3)
{
    struct agent_exit_state exit_state = told();

    if (round == 1)
        agent_exit_state_signal(&exit_state);
    if (round == 2)
        agent_exit_state_save(&exit_state, 105 * S);
    withdraw(&exit_state);
    ck_assert_int_eq(agent_exit_may_be_answer(&exit_state, 0, 119 * S), round > 0);
    ck_assert(!agent_exit_may_be_answer(&exit_state, 0, HOUR_MS));
}

TEST(a_late_first_save_may_be_the_answer_but_not_a_second)
{
    struct agent_exit_state exit_state = told();

    withdraw(&exit_state);
    agent_exit_state_save(&exit_state, HOUR_MS);
    ck_assert(agent_exit_may_be_answer(&exit_state, 0, HOUR_MS + S));
    agent_exit_state_save(&exit_state, 2 * HOUR_MS);
    ck_assert(!agent_exit_may_be_answer(&exit_state, 0, 2 * HOUR_MS + S));
}

/* A StrictFIFO head for which Kueue keeps idle quota from others. */
#include "stage.h"

#define CROWDED_OUT "Workload no longer fits after processing another workload"

static void complain(struct world_job *job, const char *complaint)
{
    job->complaint = complaint;
    world_touch(world, &job->stamp);
    world_run(world, 5 * S);
}

STAGE_TEST_EACH(a_blocked_queue_stands_aside_in_order_only_while_other_work_is_kept_from_room, 3)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    world->queues[team].strict_fifo = round != 1;
    enforce();
    SUBMIT(team, 4);
    struct world_job *head = SUBMIT(team, 8), *next = SUBMIT(team, 8);
    struct world_job *loan = world_submit(
        world, (struct world_spec){.queue = borrower, .gpus = 1, .pods = round == 2 ? 6 : 4});

    loan->complaint = CROWDED_OUT;
    world_run(world, 5 * S);
    assert_held(head, round ? NULL : "StandingAside");
    assert_held(next, round ? NULL : "StandingAside");

    referee_crash(world, 0);
    complain(loan, NULL);
    ck_assert(head->active && next->active);
    ck_assert_int_eq(loan->admitted, round != 2);
}

STAGE_TEST_EACH(work_that_fits_does_not_overtake_its_head_while_its_hold_is_on_its_way, 8)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    world->queues[team].strict_fifo = true;
    enforce();
    SUBMIT(team, 4);
    struct world_job *head = SUBMIT(team, 8);
    struct world_job *small = world_submit(world, (struct world_spec){.queue = team, .gpus = 1});

    small->complaint = "it is behind the head";
    world_run(world, 5 * S);
    world->slowness = (round + 2) * S / 10;
    world_submit(world, (struct world_spec){.queue = borrower, .gpus = 4})->complaint = CROWDED_OUT;
    world_run(world, 5 * S);
    assert_held(head, "StandingAside");
    assert_held(small, "StandingAside");
    ck_assert(!small->start.claimed_at);
}

STAGE_TEST(a_blocked_queue_stands_aside_for_a_claim_that_just_fits)
{
    int team = tenant(4, TEAM), owner = tenant(2, TEAM);

    world->queues[team].strict_fifo = true;
    enforce();
    SUBMIT(team, 4);
    struct world_job *head = SUBMIT(team, 3);
    struct world_job *claim = world_submit(world, (struct world_spec){.queue = owner, .gpus = 2});

    claim->complaint = CROWDED_OUT;
    world_run(world, 5 * S);
    assert_held(head, "StandingAside");
    complain(claim, NULL);
    ck_assert(head->active);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

static int count_active(struct world_job *const *line, int count)
{
    int active = 0;

    while (active < count && line[active]->active)
        active++;
    for (int i = active; i < count; i++)
        assert_held(line[i], "StandingAside");
    return active;
}

STAGE_TEST(a_long_line_stands_aside_whole_and_comes_back_as_its_head_moves_on)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);
    struct world_job *line[40];
    const int length = COUNT_OF(line);

    world->queues[team].strict_fifo = true;
    enforce();
    struct world_job *first = SUBMIT(team, 4);
    for (int i = 0; i < length; i++) {
        line[i] = SUBMIT(team, 1, .gpus = 8);
        line[i]->complaint = i ? "it is behind the head" : NULL;
    }
    struct world_job *loan = world_submit(world, (struct world_spec){.queue = borrower, .gpus = 4});

    loan->complaint = CROWDED_OUT;
    world_run(world, 5 * S);
    ck_assert_int_eq(count_active(line, length), 0);
    complain(loan, NULL);
    ck_assert(loan->admitted);
    ck_assert_int_eq(count_active(line, length), 32);

    world_finish(world, first);
    world_finish(world, loan);
    world_run(world, 10 * S);
    ck_assert(line[0]->admitted);
    ck_assert_int_eq(count_active(line, length), 33);

    world_set_policy(world, "mode: observe\n" CLASSES "\n" TEAM_CLASS);
    world_run(world, 5 * S);
    ck_assert_int_eq(count_active(line, length), length);
}

STAGE_TEST(a_head_that_only_a_claims_room_would_hold_stands_aside_too)
{
    int team = tenant(4, TEAM), owner = tenant(3, TEAM), borrower = tenant(0, BORROWER);

    world->queues[team].strict_fifo = true;
    enforce();
    SUBMIT(team, 4);
    struct world_job *loan = SUBMIT(borrower, 3), *head = SUBMIT(team, 3), *next = SUBMIT(team, 4);
    struct world_job *claim = SUBMIT(owner, 2);

    complain(claim, CROWDED_OUT);
    world_run(world, 10 * S);
    assert_held(head, "StandingAside");
    assert_held(next, "StandingAside");
    complain(claim, NULL);
    ck_assert(head->active && !head->first_start && loan->evictions == 1);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

#define ON_THE_NEXT_FLAVOR "insufficient unused quota for nvidia.com/gpu in flavor y, 1 more needed"

STAGE_TEST(a_head_stays_aside_until_kueue_is_back_at_the_flavor_that_has_room)
{
    int team = tenant(8, TEAM), borrower = tenant(0, BORROWER);

    world->queues[team].strict_fifo = true;
    world->queues[team].quotas[1].nominal = 1;
    enforce();
    SUBMIT(team, 4);
    struct world_job *head = SUBMIT(team, 8);
    struct world_job *loan =
        world_submit(world, (struct world_spec){.queue = borrower, .gpus = 4, .any_flavor = true});

    loan->complaint = CROWDED_OUT;
    world_run(world, S);
    loan->complaint = ON_THE_NEXT_FLAVOR;
    world_touch(world, &loan->stamp);
    world_run(world, S);
    assert_held(head, "StandingAside");
    world_run(world, 3 * S);
    ck_assert(head->active);
}

STAGE_TEST(other_queues_are_capped_while_kueue_passes_over_the_flavor_that_has_room_for_a_claim)
{
    int team = tenant(4, TEAM), owner = tenant(2, TEAM);
    const struct world_quota *quota = &world->queues[team].quotas[0];

    world->queues[team].quotas[1].nominal = 1;
    enforce();
    SUBMIT(team, 4);
    SUBMIT(team, 3);
    struct world_job *claim =
        world_submit(world, (struct world_spec){.queue = owner, .gpus = 2, .any_flavor = true});

    claim->complaint = "Kueue is late";
    world_run(world, 5 * S);
    ck_assert_int_eq(quota->capped, WORLD_NONE);
    complain(claim, CROWDED_OUT);
    complain(claim, ON_THE_NEXT_FLAVOR);
    ck_assert_int_eq(quota->capped, 0);
    complain(claim, NULL);
    ck_assert(claim->admitted && quota->capped == WORLD_NONE);
}

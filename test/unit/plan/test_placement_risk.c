/* Several claims wait, and the scheduler may put each pod on any node that has room. */
#include "stage.h"

static struct world_job *claim(int owner, int pods, int gpus)
{
    return stage_submit((struct world_spec){.queue = owner, .pods = pods, .gpus = gpus});
}

static int lend_all(int nodes)
{
    int owner = tenant(8 * nodes, PATIENT), borrower = tenant(0, BORROWER);

    world_add_nodes(world, nodes, 8, 0, 0);
    world->scatters = true;
    enforce();
    stage_submit((struct world_spec){.queue = borrower, .pods = nodes, .gpus = 8});
    return owner;
}

STAGE_TEST(a_whole_node_is_given_no_time_behind_small_pods_that_could_land_on_every_node)
{
    int owner = lend_all(2);
    struct world_job *small = claim(owner, 2, 1), *large = claim(owner, 1, 8);

    ck_assert(small->start.expected_start);
    ck_assert(!large->start.expected_start);
    ck_assert_int_eq(large->start.estimates.count, 1);
    assert_contains(large->start.estimates.items->reason, "where an earlier claim");
    world_delete(world, small);
    world_run(world, S);
    ck_assert(large->start.expected_start);
}

STAGE_TEST(it_is_given_one_if_they_cannot_spoil_every_node)
{
    int owner = lend_all(3);

    claim(owner, 2, 1);
    struct world_job *large = claim(owner, 1, 8);

    ck_assert(large->start.expected_start);
    world_run(world, 20 * S);
    ck_assert_int_eq(large->start.verdict, VERDICT_KEPT);
}

STAGE_TEST_EACH(small_pods_that_come_second_wait_until_the_whole_node_is_placed, 8)
{
    int owner = lend_all(2);

    world->random += (uint64_t)round;
    struct world_job *large = claim(owner, 1, 8), *small = claim(owner, 8, 1);
    world_run(world, 20 * S);

    ck_assert_int_eq(large->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(small->start.verdict, VERDICT_KEPT);
}

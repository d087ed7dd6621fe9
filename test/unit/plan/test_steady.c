/* While the claims stay the same, so do their victims. */
#include "stage.h"

/* In 355 and 363, the search for nodes does not find its own last choice again. */
#define FIRST_SEED 340
#define FLEETS 60
#define NODES 7

static void submit_unless_it_waits(int queue, const char *class_name)
{
    int gpus = 1 << world_random(world, 0, 2);
    struct world_job *job =
        SUBMIT(queue, world_random(world, 1, 2), .gpus = gpus, .class_name = class_name);

    if (!job->run_start)
        world_delete(world, job);
}

/* Returns how many jobs were warned. */
static int play_fleet(uint64_t seed)
{
    static const char *const classes[] = {"fast", "dear", "slow"};
    int warned = 0;

    stage_open(seed);
    int owner = tenant(NODES * 8, PATIENT), borrower = tenant(0, BORROWER);
    world_add_nodes(world, NODES, 8, 0, 0);
    world->scatters = referee.fragments = true;
    world->prefers = seed % 2 ? WORLD_EMPTIEST : WORLD_ANY_NODE;
    enforce();
    for (int jobs = world_random(world, 8, 14); jobs > 0; jobs--)
        if (world_chance(world, 20))
            submit_unless_it_waits(owner, NULL);
        else
            submit_unless_it_waits(borrower, classes[world_random(world, 0, 2)]);
    SUBMIT(borrower, 1, .gpus = 8);
    for (int claim = 0; claim < 3; claim++)
        SUBMIT(owner, 1, .gpus = claim == 1 ? 4 : 8);
    world_run(world, 90 * S);

    LIST_EACH(job, &world->jobs) {
        int withdrawn = 0;

        LIST_EACH(recall, &(*job)->recalls)
            withdrawn += (*recall)->record.phase == PHASE_WITHDRAWN;
        /* The second claim and the third may each change the choice. */
        ck_assert_msg(withdrawn <= 2, "seed %lu: %d recalls of %s were withdrawn", seed, withdrawn,
                      (*job)->name);
        warned += (*job)->recalls.count > 0;
    }
    stage_close();
    return warned;
}

TEST(a_choice_of_victims_stands_on_fragmented_nodes_with_an_unplaced_loan)
{
    int warned = 0;

    for (uint64_t seed = 0; seed < (getenv("NF") ? 1000 : FLEETS); seed++)
        warned += play_fleet(seed);
    ck_assert_int_gt(warned, FLEETS);
}

STAGE_TEST_EACH(the_claim_that_is_due_first_gets_the_node_that_is_cleared_first, 2)
{
    int first = tenant(8, PATIENT), second = tenant(8, PATIENT), borrower = tenant(0, BORROWER);

    world_add_nodes(world, 2, 8, 0, 0);
    world->steers = true;
    enforce();
    SUBMIT(borrower, 1, .gpus = 8, .grace = round ? 9 * S : 0);
    SUBMIT(borrower, 1, .gpus = 8, .grace = round ? 0 : 9 * S);

    struct world_job *earlier = SUBMIT(first, 1, .gpus = 8), *later = SUBMIT(second, 1, .gpus = 8);
    world_run(world, 14 * S);
    ck_assert(earlier->run_start && !later->run_start);
    world_run(world, 10 * S);
    ck_assert(later->run_start);
}

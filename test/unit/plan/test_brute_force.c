/* On small fleets, tries every set of victims and compares the planner's with them. */
#include "formula.h"
#include "stage.h"

#include <stdio.h>

#define FLEETS 1500
#define MOST_LOANS 9
#define MOST_NODES 6
#define NODE_GPUS 8

typedef unsigned job_set; /* by place in the world's jobs */

static bool has(job_set set, const struct world_job *job)
{
    return set >> strtol(job->uid, NULL, 10) & 1;
}

static instant_ms leaves(const struct world_job *job, const void *set)
{
    return has(*(const job_set *)set, job) ? world->now + formula_return_time(world, job)
                                           : TIME_UNSET;
}

static bool nodes_hold(const struct world_job *claim, job_set victims)
{
    int used[MOST_NODES] = {0}, holds[MOST_NODES] = {0};

    LIST_EACH(job, &world->jobs)
        LIST_EACH(pod, &(*job)->pods)
            if (!has(victims, *job) && *job != claim)
                used[(*pod)->node] += (*job)->spec.gpus;
    for (size_t node = 0; node < world->nodes.count; node++)
        if ((holds[claim->spec.one_rack ? world->nodes.items[node].rack : 0] +=
             (NODE_GPUS - used[node]) / claim->spec.gpus) >= claim->spec.pods)
            return true;
    return false;
}

static bool serves(const struct world_job *claim, job_set victims)
{
    return nodes_hold(claim, victims) && formula_holds(world, 0, leaves, &victims, 0);
}

static int price_of(job_set victims)
{
    int price = 0;

    LIST_EACH(job, &world->jobs)
        if (has(victims, *job))
            price +=
                world_size(*job) * (int)((*job)->class->prices.items->per_hour_micro / 1000000);
    return price;
}

/* Jobs land on random nodes. What does not start is taken away again. */
static job_set fill_fleet(int firm, int borrower)
{
    static const char *const classes[] = {"fast", "dear", "slow"};
    job_set loans = 0;

    world->scatters = true;
    for (int tries = 0; tries < 16 && __builtin_popcount(loans) < MOST_LOANS; tries++) {
        bool lent = world_chance(world, 85);
        struct world_spec spec = {.queue = lent ? borrower : firm,
                                  .class_name = lent ? classes[world_random(world, 0, 2)] : NULL};

        spec.gpus = 1 << world_random(world, 0, 3);
        spec.pods = world_random(world, 1, spec.gpus == NODE_GPUS ? 1 : 3);
        struct world_job *job = stage_submit(spec);
        if (job->run_start) {
            loans |= (job_set)lent << (world->jobs.count - 1);
        } else {
            world_delete(world, job);
            world_run(world, S);
            job->pods.count = 0;
        }
    }
    return loans;
}

/* The victims of the first plan that sees the claim. None of its writes is applied. */
static job_set ask_planner(struct world_job *claim)
{
    CLEANUP(plan_clear) struct plan plan;
    job_set victims = 0;

    claim->exists = true;
    world_touch(world, &claim->stamp);
    world_publish_changes(world, 0);
    plan_cohort(world->fleet, fleet_scope(world->fleet, world->queues[0].name), world->now, &plan,
                &world->report);
    LIST_EACH(write, &plan.writes)
        if (write->action == PLAN_RECLAIM_RECEIPT)
            victims |= 1U << strtol(write->recall->subject.workload_uid, NULL, 10);
    formula_fill(world);
    return victims;
}

struct score {
    int recalls, hopeless, best_found;
    double ratio_sum, worst_ratio;
};

static void compare(uint64_t seed, const struct world_job *claim, job_set loans, job_set chosen,
                    struct score *score)
{
    int best = serves(claim, 0) ? 0 : INT32_MAX;

    for (job_set set = loans; set && best; set = (set - 1) & loans)
        if (price_of(set) < best && serves(claim, set))
            best = price_of(set);
    if (best == INT32_MAX || best == 0) {
        ck_assert_msg(!chosen, "seed %lu: victims %x were chosen for nothing", seed, chosen);
        score->hopeless += best != 0;
        return;
    }
    ck_assert_msg(serves(claim, chosen), "seed %lu: victims %x do not serve the claim", seed,
                  chosen);
    for (job_set one = 1; one <= chosen; one <<= 1)
        ck_assert_msg(!(chosen & one) || !serves(claim, chosen & ~one),
                      "seed %lu: %x of %x could be spared", seed, one, chosen);

    double ratio = (double)price_of(chosen) / best;
    score->recalls++;
    score->best_found += price_of(chosen) == best;
    score->ratio_sum += ratio;
    score->worst_ratio = ratio > score->worst_ratio ? ratio : score->worst_ratio;
}

static void try_fleet(uint64_t seed, struct score *score)
{
    stage_open(seed);
    int nodes = world_random(world, 2, MOST_NODES),
        hasty_gpus = world_random(world, 0, nodes * NODE_GPUS / 2);
    int hasty = tenant(hasty_gpus, HASTY),
        patient = tenant(nodes * NODE_GPUS - hasty_gpus, PATIENT), borrower = tenant(0, BORROWER);

    world->racks = referee.fragments = true;
    for (int node = 0; node < nodes; node++)
        world_add_nodes(world, 1, NODE_GPUS, 0, node / 2);
    enforce();
    job_set loans = fill_fleet(hasty, borrower);

    struct world_spec spec = {.queue = patient, .gpus = 1 << world_random(world, 1, 3)};
    spec.pods = world_random(world, 1, world->queues[patient].quotas[0].nominal / spec.gpus);
    spec.one_rack = world_chance(world, spec.pods * spec.gpus > 2 * NODE_GPUS ? 10 : 50);
    struct world_job *claim = world_submit(world, spec);
    compare(seed, claim, loans, ask_planner(claim), score);
    stage_close();
}

TEST(victims_are_found_whenever_they_exist_and_none_could_be_spared)
{
    struct score score = {0};

    for (uint64_t seed = 0; seed < FLEETS; seed++)
        try_fleet(seed, &score);
    printf("brute force: %d fleets, %d needed victims, %d had none that would do; the cheapest set "
           "was chosen in %d; price against the cheapest: mean %.3f, worst %.2f\n",
           FLEETS, score.recalls, score.hopeless, score.best_found, score.ratio_sum / score.recalls,
           score.worst_ratio);
    fflush(stdout);
    ck_assert_int_gt(score.recalls, FLEETS / 3);
    ck_assert_int_gt(score.hopeless, 0);
    ck_assert_double_le(score.ratio_sum / score.recalls, 1.01);
    ck_assert_double_le(score.worst_ratio, 1.5);
}

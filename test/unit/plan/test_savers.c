#include "stage.h"

#include "receipt/meter.h"

#define DEAL "saverDiscountPercent: 25"
#define TERMS(deal)                                                                           \
    "mode: enforce\ncurrency: USD\n" CLASSES "\n"                                             \
    "- {name: deal, yield: {notice: 10s, restartPaidBy: provider, " deal "}, " PRICED(        \
        36) "}\n"                                                                             \
            "- {name: brief, yield: {notice: 2s, " deal "}, " PRICED(                         \
                36) "}\n"                                                                     \
                    "- {name: proven, yield: {notice: 10s, checkpoint: required, untested: "  \
                    "deny}}\n"                                                                \
                    "- {name: both, promise: {startWithin: 35s, startAllowance: 5s}, yield: " \
                    "{notice: 10s, " deal                                                     \
                    "}, prices: [{resource: nvidia.com/gpu, perHour: 72, borrowedPerHour: 36}]}"
#define TRAIN(count, ...) \
    SUBMIT(borrower, count, .conduct = WORLD_SAVES, .save_time = 4 * S, __VA_ARGS__)

static int owner, borrower;

static void lend(const char *terms)
{
    owner = tenant(8, PATIENT);
    borrower = tenant(0, "classes: [deal, brief, proven, fast]");
    tenant(0, "classes: [both]");
    world_set_policy(world, terms);
}

/* The owner takes this many GPUs, and gives them back. */
static void interrupt(int gpus)
{
    SUBMIT(owner, gpus, .lasts = 5 * S);
    world_run(world, MINUTE_MS);
}

/* One job of the recipe is recalled, resumes, and goes. */
static void show(struct world_spec spec)
{
    spec.queue = borrower;
    spec.pods = 1;

    struct world_job *job = stage_submit(spec);
    world_run(world, 6 * MINUTE_MS);
    interrupt(8);
    ck_assert_int_eq(job->evictions, 1);
    world_delete(world, job);
    world_run(world, S);
}
#define SHOW(...) show((struct world_spec){.conduct = WORLD_SAVES, .save_time = 4 * S, __VA_ARGS__})

static const struct receipt_run *run_of(const struct world_job *job)
{
    ck_assert(job->start.runs.count);
    return &job->start.runs.items[job->start.runs.count - 1];
}

static const char *price_of(const struct world_job *job)
{
    const struct receipt_reading *last = LIST_LAST(&run_of(job)->readings);

    ck_assert(last);
    return last->per_hour;
}

/* Without the key, the same work is spared for being the older and the larger. */
STAGE_TEST_EACH(a_known_saver_pays_less_and_is_recalled_first, 2)
{
    lend(round ? TERMS("checkpoint: optional") : TERMS(DEAL));
    SHOW(.recipe = "known");
    struct world_job *saver = TRAIN(6, .recipe = "known");
    world_run(world, 20 * MINUTE_MS);
    struct world_job *other = TRAIN(2, .recipe = "other");
    world_run(world, MINUTE_MS);

    ck_assert_str_eq(price_of(saver), round ? "216.00" : "162.00");
    ck_assert_str_eq(price_of(other), "72.00");
    ck_assert_str_eq(run_of(saver)->readings.items->per_hour, price_of(saver));
    ck_assert_int_eq(world->savers.count, !round);
    world_crash(world, 0);
    interrupt(2);
    ck_assert_int_eq(saver->evictions, !round);
    ck_assert_int_eq(other->evictions, round);
}

STAGE_TEST(a_saver_is_recalled_first_to_clear_a_node)
{
    world_add_nodes(world, 2, 4, 0, 0);
    lend(TERMS(DEAL));
    referee.fragments = true;
    SHOW(.recipe = "known");
    struct world_job *saver = TRAIN(1, .gpus = 3, .recipe = "known"), *other = TRAIN(1, .gpus = 2);

    SUBMIT(owner, 1, .gpus = 3);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(saver->evictions, 1);
    ck_assert_int_eq(other->evictions, 0);
}

STAGE_TEST(a_running_loan_gets_the_discount_from_when_its_recipe_is_known_until_it_fails)
{
    lend(TERMS(DEAL));
    struct world_job *steady = TRAIN(4, .priority = 1), *first = TRAIN(4, .priority = 0);

    world_run(world, 10 * MINUTE_MS);
    interrupt(4);
    ck_assert_int_eq(world_recall_of(first)->resume.outcome, OUTCOME_RESUMED);
    ck_assert_str_eq(price_of(first), "108.00");
    ck_assert_str_eq(price_of(steady), "108.00");

    first->spec.save_time = MINUTE_MS;
    world_run(world, 10 * MINUTE_MS);
    interrupt(4);
    ck_assert_str_eq(price_of(steady), "144.00");
    ck_assert_str_eq(price_of(first), "144.00");

    /* What was lost is credited at what it had cost. */
    const struct reclaim_receipt *failed = world_recall_of(first);
    ck_assert_int_lt(
        llabs((int64_t)money_read(failed->billing.credit) - 30000 * failed->lost_seconds), 50000);

    world_delete(world, steady);
    world_run(world, MINUTE_MS);

    const struct receipt_run *run = run_of(steady);
    const struct receipt_period *period = run->saver_periods.items;
    ck_assert_int_eq(run->saver_periods.count, 1);
    ck_assert_int_eq(run->saver_discount_percent, 25);
    ck_assert_int_le(llabs(period->from - first->recalls.items[0]->record.resume.time), S);
    ck_assert_int_le(llabs(period->to - failed->released_at), S);
    ck_assert_int_eq((int64_t)money_read(run->charge),
                     40000 * run->billed_seconds - 10000 * (period->to - period->from) / S);
}

STAGE_TEST_EACH(only_a_recall_that_ended_in_resumed_makes_a_recipe_known, 4)
{
    static const struct world_spec shown[] = {
        {.conduct = WORLD_SAVES, .comeback = WORLD_RESUMES_UNSEEN},
        {.conduct = WORLD_SAVES, .comeback = WORLD_BEGINS_AGAIN, .saves_every = 20 * S},
        {.conduct = WORLD_SAVES, .save_time = MINUTE_MS, .saves_every = 20 * S},
        {.conduct = WORLD_CORRUPTS},
    };

    lend(TERMS(DEAL));
    show(shown[round]);
    ck_assert_int_eq(run_of(TRAIN(1, .priority = 0))->saver_periods.count, 0);
}

STAGE_TEST(a_recall_in_a_class_without_the_discount_counts_too)
{
    lend(TERMS(DEAL));
    SHOW(.class_name = "fast");
    ck_assert_int_eq(run_of(TRAIN(1, .class_name = "fast"))->saver_periods.count, 0);
    ck_assert_int_eq(run_of(TRAIN(1, .class_name = "deal"))->saver_periods.count, 1);
}

STAGE_TEST(a_recipe_is_a_saver_only_under_notice_as_long_as_it_needed)
{
    lend(TERMS(DEAL));
    SHOW(.class_name = "deal");
    SHOW(.class_name = "brief");
    ck_assert_int_eq(run_of(TRAIN(1, .class_name = "brief"))->saver_periods.count, 0);
    ck_assert_int_eq(run_of(TRAIN(1, .class_name = "deal"))->saver_periods.count, 1);
}

STAGE_TEST(being_a_saver_neither_tests_a_recipe_nor_fails_it)
{
    lend(TERMS(DEAL));
    SHOW(.recipe = "good");
    show((struct world_spec){.conduct = WORLD_CORRUPTS, .recipe = "bad"});
    assert_held(TRAIN(1, .class_name = "proven", .recipe = "good"), "Untested");
    assert_held(TRAIN(1, .class_name = "proven", .recipe = "bad"), "Untested");
}

STAGE_TEST(the_discount_ends_with_a_promotion_and_firm_work_has_none)
{
    int team = tenant(4, "classes: [both]");

    lend(TERMS(DEAL));
    struct world_job *firm = SUBMIT(team, 4, .conduct = WORLD_SAVES);
    SHOW(.class_name = "deal");
    struct world_job *loan = SUBMIT(team, 4, .conduct = WORLD_SAVES);
    world_run(world, MINUTE_MS);
    ck_assert_str_eq(price_of(firm), "288.00");
    ck_assert_str_eq(price_of(loan), "108.00");

    world_delete(world, firm);
    world_run(world, MINUTE_MS);
    ck_assert_str_eq(price_of(loan), "288.00");
    ck_assert_int_eq(run_of(loan)->saver_periods.items->to, run_of(loan)->promoted_at);
}

STAGE_TEST(a_recipe_stops_being_known_after_30_days)
{
    lend(TERMS(DEAL));
    SHOW(.class_name = "deal");
    struct world_job *job = TRAIN(1, .class_name = "deal");

    world->after_step = NULL; /* the referee knows no such age */
    world->on_write = NULL;
    world_run(world, 31 * 24 * HOUR_MS);
    ck_assert_str_eq(price_of(job), "36.00");
    ck_assert_int_le(
        llabs(run_of(job)->saver_periods.items->to - world->savers.items->time - 30 * 24 * HOUR_MS),
        S);
}

STAGE_TEST(a_namespace_with_many_recipes_loses_its_own_oldest)
{
    lend(TERMS(DEAL));
    ARENA_ADD(&world->arena, &world->savers, {"elsewhere", "old", .time = world->now - HOUR_MS});
    for (int i = 0; i < 250; i++)
        ARENA_ADD(
            &world->arena, &world->savers,
            {WORLD_NAMESPACE, arena_printf(&world->arena, "r%03d", i), .time = world->now - i});
    world_touch(world, &world->state_stamp);
    SHOW(.recipe = "new");

    ck_assert_int_eq(world->savers.count, 251);
    ck_assert_str_eq(world->savers.items[0].name, "old");
    ck_assert_str_eq(world->savers.items[1].name, "new");
    ck_assert_str_eq(world->savers.items[250].name, "r248");
}

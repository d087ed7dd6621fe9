/* For tests of one behaviour: a world with the usual classes, under the referee. */
#pragma once

#include "base/text.h"
#include "referee.h"
#include "unit.h"

#define S SECOND_MS

#define PRICED(price) "prices: [{resource: nvidia.com/gpu, perHour: " #price "}]"

/* Their horizons are 10 s and 30 s, and so are the notices. */
#define TEAM_CLASS                                                                           \
    "- {name: team, promise: {startWithin: 35s, startAllowance: 5s}, yield: {notice: 10s}, " \
    "prices: [{resource: nvidia.com/gpu, perHour: 36, borrowedPerHour: 18}]}"
#define CLASSES                                                             \
    "classes:\n"                                                            \
    "- {name: hasty, promise: {startWithin: 15s, startAllowance: 5s}}\n"    \
    "- {name: patient, promise: {startWithin: 35s, startAllowance: 5s}}\n"  \
    "- {name: plain}\n"                                                     \
    "- {name: fast, yield: {notice: 10s, checkpoint: optional}, " PRICED(   \
        1) "}\n"                                                            \
           "- {name: dear, yield: {notice: 10s}, " PRICED(                  \
               3) "}\n"                                                     \
                  "- {name: fresh, yield: {notice: 5s, minRuntime: 20s}}\n" \
                  "- {name: slow, yield: {notice: 30s}, " PRICED(2) "}"

#define HASTY "classes: [hasty, fast, dear, slow]"
#define PATIENT "classes: [patient, fast, dear, slow]"
#define TEAM "classes: [team, patient, fast, slow]"
#define PLAIN "classes: [plain, fast]"
#define BORROWER "classes: [fast, dear, fresh, slow]"

/* Both are made before each test's body, by STAGE_TEST. */
extern struct world *world;
extern struct referee referee;

void stage_open(uint64_t seed);
void stage_close(void); /* fails the test if the referee found a fault */

#define STAGE_TEST_EACH(name, rounds)   \
    static void name##_body(int round); \
    TEST_EACH(name, rounds)             \
    {                                   \
        stage_open(1);                  \
        name##_body(round);             \
        stage_close();                  \
    }                                   \
    static void name##_body(int round __attribute__((unused)))
#define STAGE_TEST(name) STAGE_TEST_EACH(name, 1)

static inline int tenant(int gpus, const char *terms)
{
    return world_add_queue(world, 0, gpus, terms);
}

static inline void enforce(void)
{
    world_set_policy(world, "mode: enforce\n" CLASSES "\n" TEAM_CLASS);
}

static inline void enforce_with_priority(void)
{
    world_set_policy(world,
                     "mode: enforce\nwithinClusterQueue: LowerPriority\n" CLASSES "\n" TEAM_CLASS);
}

/* Submits a job of one-GPU pods, and lets a second pass. */
struct world_job *stage_submit(struct world_spec spec);
#define SUBMIT(tenant, count, ...) \
    stage_submit((struct world_spec){.queue = (tenant), .pods = (count), __VA_ARGS__})

static inline enum receipt_phase phase_of(const struct world_job *job)
{
    return world_recall_of(job) ? world_recall_of(job)->phase : 0;
}

#define assert_held(job, why) ck_assert_pstr_eq((job)->hold.reason, why)

/* Within a second after `expected`: the time that the writes take. */
#define assert_at(actual, expected)                                    \
    ck_assert_msg((actual) >= (expected) && (actual) < (expected) + S, \
                  #actual " is off by %ld ms", (long)((actual) - (expected)))

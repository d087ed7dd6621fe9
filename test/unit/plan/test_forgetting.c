#include "stage.h"

/* As in the outcome benchmark, where one job's end can make the planner close another's receipt. */
TEST(a_job_can_be_forgotten_before_the_planner_has_seen_its_receipt_close)
{
    CLEANUP(world_free_at) struct world *own = world_new(1);
    int queue = world_add_queue(own, 0, 8, PATIENT);

    world_set_policy(own, "mode: enforce\n" CLASSES);
    struct world_job *job = world_submit(own, (struct world_spec){.queue = queue, .gpus = 1});
    world_run(own, 5 * S);
    world_finish(own, job);
    world_step_pods(own);
    for (int plans = 0; job->start.open; plans++) {
        ck_assert_int_lt(plans, 10);
        world_replan(own);
    }
    ck_assert(job->start_stamp.unseen);

    uint64_t writes = own->writes;
    world_forget(own, job);
    world_run(own, MINUTE_MS);
    ck_assert_int_eq(own->writes, writes);
}

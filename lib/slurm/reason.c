#include "slurm/reason.h"

#include "base/text.h"

/* The first whose prefix matches decides. */
/* clang-format off */
static const struct {
    const char *prefix;
    enum slurm_obstacle obstacle;
} obstacles[] = {
    {"Reservation", SLURM_RESERVED},
    {"MaxPoweredUpNodes", SLURM_SHARED_LIMIT},
    {"Assoc", SLURM_OWN_LIMIT}, {"Account", SLURM_OWN_LIMIT}, {"Max", SLURM_OWN_LIMIT},
    {"Invalid", SLURM_OWN_LIMIT}, {"BadConstraints", SLURM_OWN_LIMIT},
    {"QOSMax", SLURM_OWN_LIMIT}, {"QOSMin", SLURM_OWN_LIMIT}, {"QOSNotAllowed", SLURM_OWN_LIMIT},
    {"QOSUsage", SLURM_OWN_LIMIT}, {"PartitionTimeLimit", SLURM_OWN_LIMIT},
    {"PartitionNodeLimit", SLURM_OWN_LIMIT}, {"PartitionConfig", SLURM_OWN_LIMIT},
    {"QOS", SLURM_SHARED_LIMIT}, {"Partition", SLURM_SHARED_LIMIT},
    {"Licenses", SLURM_SHARED_LIMIT}, {"BurstBuffer", SLURM_SHARED_LIMIT},
    {"JobHeldAdmin", SLURM_SHARED_LIMIT},
};
/* clang-format on */

enum slurm_obstacle slurm_reason_obstacle(const char *reason)
{
    for (size_t i = 0; reason && i < COUNT_OF(obstacles); i++)
        if (text_starts_with(reason, obstacles[i].prefix))
            return obstacles[i].obstacle;
    return SLURM_COMPETING;
}

/* Slurm keeps a reason until it next looks at the job, so a begin time is judged by the time. An
 * administrator's hold stops no clock, or a provider could hold its way out of a promise. */
const char *slurm_reason_off_clock(const struct slurm_job_info *seen, instant_ms now)
{
    static const char *const users_own[] = {"JobHeldUser", "Dependency", "DependencyNeverSatisfied",
                                            "JobArrayTaskLimit"};
    const char *reason = seen->reason ?: "";

    if (text_index(reason, users_own, COUNT_OF(users_own)) >= 0)
        return reason;
    if (seen->eligible_at > now)
        return "BeginTime";
    if (seen->eligible_at)
        return NULL;
    if (seen->has_dependency)
        return "Dependency";
    if (text_equal(reason, "Reservation")) /* its own, which has not begun */
        return reason;
    return slurm_reason_obstacle(reason) == SLURM_COMPETING ? SLURM_NOT_ELIGIBLE : NULL;
}

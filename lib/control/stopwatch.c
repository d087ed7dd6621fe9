#include "control/stopwatch.h"

void stopwatch_run(struct fleet_work *work)
{
    if (work && !fleet_is_at_gate(work))
        work->stopwatch = (struct fleet_stopwatch){0};
    else if (work && work->stopwatch.since == 0)
        work->stopwatch.since = time_precise_seconds();
}

void stopwatch_pause(struct fleet_work *work)
{
    if (!work || work->stopwatch.since == 0)
        return;
    work->stopwatch.spent += time_precise_seconds() - work->stopwatch.since;
    work->stopwatch.since = 0;
}

void stopwatch_stop(struct fleet_work *work, struct control_histogram *histogram)
{
    stopwatch_pause(work);
    if (!work || work->stopwatch.spent == 0)
        return;
    if (!work->notes.waited_at_gate)
        control_observe(histogram, work->stopwatch.spent);
    work->notes.waited_at_gate = false;
    work->stopwatch.spent = 0;
}

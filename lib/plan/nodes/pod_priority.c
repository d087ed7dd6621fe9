#include "plan/nodes/pod_priority.h"

/* As the API server gives it to each pod. */
static const struct fleet_priority_class *class_of(const struct fleet *fleet,
                                                   const struct fleet_pod_set *set)
{
    static const struct fleet_priority_class none = {.preempts = true};
    const struct fleet_priority_class *fallback = &none;

    if (set->priority_class)
        return fleet_find(fleet, FLEET_PRIORITY_CLASS, NULL, set->priority_class) ?: &none;
    FLEET_EACH(priority_class, class, fleet, FLEET_PRIORITY_CLASS)
        if (class->is_default && (fallback == &none || class->value < fallback->value))
            fallback = class;
    return fallback;
}

static int64_t *find_lowest_firm(const struct cohort *cohort)
{
    int64_t *lowest = NEW_BY_FR(cohort, int64_t);

    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        lowest[fr] = INT64_MAX;
    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        if (job->terms->yields || !job->workload ||
            !(job->state == JOB_ADMITTED || job->fit->owned))
            continue;
        LIST_EACH(set, &job->workload->pod_sets)
            LIST_EACH(amount, job_amounts(job))
                if (decides_ownership(cohort, amount->fr))
                    lowest[amount->fr] =
                        LESSER(lowest[amount->fr], class_of(cohort->fleet, set)->value);
    }
    return lowest;
}

bool pod_priority_threatens(const struct cohort *cohort, struct pod_priorities *priorities,
                            const struct job *job)
{
    priorities->lowest_firm = priorities->lowest_firm ?: find_lowest_firm(cohort);
    LIST_EACH(set, &job->workload->pod_sets) {
        const struct fleet_priority_class *class = class_of(cohort->fleet, set);

        LIST_EACH(amount, job_demand(job))
            if (class->preempts && class->value > priorities->lowest_firm[amount->fr])
                return true;
    }
    return false;
}

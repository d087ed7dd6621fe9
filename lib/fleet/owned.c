#include "fleet/owned.h"

#include "base/compare.h"
#include "base/text.h"

static const struct fleet_queue *department_of(const struct fleet_scope *scope,
                                               const struct fleet_queue *queue)
{
    LIST_EACH(cohort, &scope->cohorts)
        if (*scope->name && (*cohort)->parent && text_equal((*cohort)->object.name, queue->parent))
            return *cohort;
    return NULL;
}

quantity_milli fleet_quota_owned(const struct fleet_scope *scope, const struct fleet_queue *queue,
                                 const struct fleet_quota *quota)
{
    const struct fleet_queue *department = department_of(scope, queue);
    struct fleet_quota above = {quota->flavor, quota->resource, .borrowing_limit = FLEET_NO_LIMIT};

    if (!department)
        return quota->nominal;
    LIST_EACH(each, &department->quotas)
        if (text_equal(each->flavor, quota->flavor) && text_equal(each->resource, quota->resource))
            above = *each;

    quantity_milli drawn = fleet_quota_owned(scope, department, &above);
    return quota->nominal + (quota->borrowing_limit == FLEET_NO_LIMIT
                                 ? drawn
                                 : LESSER(drawn, quota->borrowing_limit));
}

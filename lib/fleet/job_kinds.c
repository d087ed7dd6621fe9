#include "fleet/job_kinds.h"

#include "base/text.h"

#include <string.h>

const struct fleet_job_kind fleet_job_kinds[] = {
#define KIND(...) {__VA_ARGS__},
#include FLEET_JOB_KINDS_FILE
#undef KIND
    {0},
};

static size_t group_length(const char *api_version)
{
    const char *slash = strchr(api_version, '/');

    return slash ? (size_t)(slash - api_version) : 0;
}

const struct fleet_job_kind *fleet_job_kind(const char *api_version, const char *name)
{
    const char *given = api_version ?: "";
    size_t length = group_length(given);

    for (const struct fleet_job_kind *kind = fleet_job_kinds; kind->name; kind++)
        if (text_equal(kind->name, name) && group_length(kind->api_version) == length &&
            strncmp(kind->api_version, given, length) == 0)
            return kind;
    return NULL;
}

bool fleet_job_kind_is(const char *api_version, const char *name, enum fleet_job_trait trait)
{
    const struct fleet_job_kind *kind = fleet_job_kind(api_version, name);

    return kind && (kind->traits & trait);
}

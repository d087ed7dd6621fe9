#include "control/rests.h"

#include "base/compare.h"
#include "base/hash.h"
#include "kube/backoff.h"

#define FORGET_MS (15 * MINUTE_MS)

/* Tries that are further apart belong to different troubles. */
#define GAP_MS MINUTE_MS

struct rest {
    uint64_t id;
    uint64_t cause;
    struct kube_backoff backoff;
    duration_ms began, since, length, retry_after; /* monotonic */
    UT_hash_handle hh;
};

static uint64_t id_of(const char *key, enum plan_action action)
{
    return hash_number(hash_text(HASH_START, key), action);
}

static struct rest *find(struct rest *rests, uint64_t id)
{
    struct rest *rest;

    HASH_FIND(hh, rests, &id, sizeof(id), rest);
    return rest;
}

bool rests_begin(struct rest **rests, const char *key, enum plan_action action, const char *cause,
                 duration_ms retry_after)
{
    struct rest *rest = find(*rests, id_of(key, action));

    if (!rest) {
        rest = mem_alloc(1, sizeof(*rest));
        rest->id = id_of(key, action);
        HASH_ADD(hh, *rests, id, sizeof(rest->id), rest);
    }

    if (!rest->since || time_monotonic() - rest->since > GAP_MS)
        rest->began = time_monotonic();

    uint64_t before = rest->cause;
    rest->cause = hash_text(HASH_START, cause);
    rest->since = time_monotonic();
    rest->length = kube_backoff_next(&rest->backoff, retry_after);
    rest->retry_after = LESSER(retry_after, rest->length);
    return rest->cause != before;
}

duration_ms rests_age(struct rest *rests, const char *key, enum plan_action action)
{
    const struct rest *rest = find(rests, id_of(key, action));

    return rest ? rest->since - rest->began : 0;
}

void rests_end(struct rest **rests, const char *key, enum plan_action action)
{
    struct rest *rest = find(*rests, id_of(key, action));

    if (rest) {
        HASH_DEL(*rests, rest);
        free(rest);
    }
}

duration_ms rests_left(struct rest *rests, const char *key, enum plan_action action,
                       enum plan_urgency urgency)
{
    static const duration_ms longest[PLAN_URGENCIES] = {
        [PLAN_FOR_EVICTION] = SECOND_MS,
        [PLAN_FOR_NOTICE] = 2 * SECOND_MS,
        [PLAN_FOR_GATE] = 5 * SECOND_MS,
        [PLAN_FOR_RECORD] = TIME_NEVER,
    };
    const struct rest *rest = rests ? find(rests, id_of(key, action)) : NULL;

    if (!rest)
        return 0;
    duration_ms length = GREATER(LESSER(rest->length, longest[urgency]), rest->retry_after);
    return GREATER(rest->since + length - time_monotonic(), 0);
}

void rests_prune(struct rest **rests, bool all)
{
    struct rest *rest, *next;

    HASH_ITER(hh, *rests, rest, next)
        if (all || time_monotonic() - rest->since > FORGET_MS) {
            HASH_DEL(*rests, rest);
            free(rest);
        }
}

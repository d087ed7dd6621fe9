#include "control/write_backoff.h"

#include "base/compare.h"
#include "base/hash.h"
#include "kube/backoff.h"

#define FORGET_MS (15 * MINUTE_MS)

/* Tries that are further apart belong to different troubles. */
#define GAP_MS MINUTE_MS

struct write_backoff {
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

static struct write_backoff *find(struct write_backoff *backoffs, uint64_t id)
{
    struct write_backoff *entry;

    HASH_FIND(hh, backoffs, &id, sizeof(id), entry);
    return entry;
}

bool write_backoff_begin(struct write_backoff **backoffs, const char *key, enum plan_action action,
                         const char *cause, duration_ms retry_after)
{
    struct write_backoff *entry = find(*backoffs, id_of(key, action));

    if (!entry) {
        entry = mem_alloc(1, sizeof(*entry));
        entry->id = id_of(key, action);
        HASH_ADD(hh, *backoffs, id, sizeof(entry->id), entry);
    }

    if (!entry->since || time_monotonic() - entry->since > GAP_MS)
        entry->began = time_monotonic();

    uint64_t before = entry->cause;
    entry->cause = hash_text(HASH_START, cause);
    entry->since = time_monotonic();
    entry->length = kube_backoff_next(&entry->backoff, retry_after);
    entry->retry_after = LESSER(retry_after, entry->length);
    return entry->cause != before;
}

duration_ms write_backoff_age(struct write_backoff *backoffs, const char *key,
                              enum plan_action action)
{
    const struct write_backoff *entry = find(backoffs, id_of(key, action));

    return entry ? entry->since - entry->began : 0;
}

void write_backoff_end(struct write_backoff **backoffs, const char *key, enum plan_action action)
{
    struct write_backoff *entry = find(*backoffs, id_of(key, action));

    if (entry) {
        HASH_DEL(*backoffs, entry);
        free(entry);
    }
}

duration_ms write_backoff_left(struct write_backoff *backoffs, const char *key,
                               enum plan_action action, enum plan_urgency urgency)
{
    static const duration_ms longest[PLAN_URGENCIES] = {
        [PLAN_FOR_EVICTION] = SECOND_MS,
        [PLAN_FOR_NOTICE] = 2 * SECOND_MS,
        [PLAN_FOR_GATE] = 5 * SECOND_MS,
        [PLAN_FOR_RECORD] = TIME_NEVER,
    };
    const struct write_backoff *entry = backoffs ? find(backoffs, id_of(key, action)) : NULL;

    if (!entry)
        return 0;
    duration_ms length = GREATER(LESSER(entry->length, longest[urgency]), entry->retry_after);
    return GREATER(entry->since + length - time_monotonic(), 0);
}

void write_backoff_prune(struct write_backoff **backoffs, bool all)
{
    struct write_backoff *entry, *next;

    HASH_ITER(hh, *backoffs, entry, next)
        if (all || time_monotonic() - entry->since > FORGET_MS) {
            HASH_DEL(*backoffs, entry);
            free(entry);
        }
}

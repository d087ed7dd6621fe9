#include "daemon/informers.h"

/* Deadlines pass while a watch waits to resume, so it must not wait long. */
#define LONGEST_BACKOFF_MS (5 * SECOND_MS)

/* A watch that has stalled looks like a quiet one until it fails to end, so none lasts long. */
#define VITAL_TIMEOUT_MS (15 * SECOND_MS)
#define OTHER_TIMEOUT_MS MINUTE_MS

static bool is_vital(enum fleet_kind kind)
{
    return kind == FLEET_WORKLOAD || kind == FLEET_POD || kind == FLEET_QUEUE ||
           kind == FLEET_STATE;
}

void informers_start(struct informers *informers, struct kube_client *client, struct informer each)
{
    for (each.kind = 0; each.kind < FLEET_KINDS; each.kind++) {
        struct kube_watch_options options = {
            .timeout = is_vital(each.kind) ? VITAL_TIMEOUT_MS : OTHER_TIMEOUT_MS,
            .must_catch_up = is_vital(each.kind),
            .backoff.limit = LONGEST_BACKOFF_MS,
        };

        informers->of[each.kind] = each;
        informer_watch(&informers->of[each.kind], client, options);
    }
}

void informers_stop(struct informers *informers)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        kube_watch_free(informers->of[kind].watch);
}

bool informers_is_healthy(const struct informers *informers, enum fleet_kind kind)
{
    return informers->of[kind].unserved || kube_watch_healthy(informers->of[kind].watch);
}

enum fleet_kind informers_missing(const struct informers *informers)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        if (!informers->of[kind].listed ||
            (is_vital(kind) && !informers_is_healthy(informers, kind)))
            return kind;
    return FLEET_KINDS;
}

duration_ms informers_silence(const struct informers *informers)
{
    enum fleet_kind kind = informers_missing(informers);

    return kind == FLEET_KINDS ? 0 : kube_watch_silence(informers->of[kind].watch);
}

bool informers_lacks_only_work(const struct informers *informers)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++) {
        bool is_work = kind == FLEET_WORKLOAD || kind == FLEET_POD;

        if (!informers->of[kind].listed ||
            (is_vital(kind) && !is_work && !informers_is_healthy(informers, kind)))
            return false;
    }
    return true;
}

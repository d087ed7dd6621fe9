#include "daemon/feed.h"

#include "control/kinds.h"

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

void feed_start(struct feed *feed, struct kube_client *client, struct informer each)
{
    for (each.kind = 0; each.kind < FLEET_KINDS; each.kind++) {
        struct kube_watch_options options = {
            .timeout = is_vital(each.kind) ? VITAL_TIMEOUT_MS : OTHER_TIMEOUT_MS,
            .must_catch_up = is_vital(each.kind),
            .backoff.limit = LONGEST_BACKOFF_MS,
        };

        feed->of[each.kind] = each;
        informer_watch(&feed->of[each.kind], client, options);
    }
}

void feed_stop(struct feed *feed)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        kube_watch_free(feed->of[kind].watch);
}

bool feed_is_healthy(const struct feed *feed, enum fleet_kind kind)
{
    return kube_watch_healthy(feed->of[kind].watch);
}

enum fleet_kind feed_missing(const struct feed *feed)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++)
        if ((!feed->of[kind].listed && !control_kinds[kind].optional) ||
            (is_vital(kind) && !feed_is_healthy(feed, kind)))
            return kind;
    return FLEET_KINDS;
}

duration_ms feed_silence(const struct feed *feed)
{
    enum fleet_kind kind = feed_missing(feed);

    return kind == FLEET_KINDS ? 0 : kube_watch_silence(feed->of[kind].watch);
}

bool feed_lacks_only_work(const struct feed *feed)
{
    for (enum fleet_kind kind = 0; kind < FLEET_KINDS; kind++) {
        bool is_work = kind == FLEET_WORKLOAD || kind == FLEET_POD;

        if ((!feed->of[kind].listed && !control_kinds[kind].optional) ||
            (is_vital(kind) && !is_work && !feed_is_healthy(feed, kind)))
            return false;
    }
    return true;
}

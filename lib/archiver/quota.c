/* Stores who owns what, whenever that changes. */
#include "archive/quota.h"

#include "archiver/pass.h"
#include "receipt/quota_log.h"

#define KUEUE "kueue.x-k8s.io/v1beta2"

static void keep(void *context, json_t *object)
{
    json_object_del(object, "status");
    json_array_append(context, object);
}

static bool gather(struct archiver *archiver, const struct kube_kind *kind, const char *selector,
                   json_t *objects)
{
    struct kube_listing listing = {kind, archiver->options->ns, selector, keep, objects};
    struct error error;

    return kube_list_blocking(archiver->client, &listing, &error) == KUBE_OK ||
           archiver_fail(archiver, STEP_QUOTA, &error);
}

bool archiver_record_quota(struct archiver *archiver)
{
    static const struct kube_kind queue_kind = {KUEUE, "ClusterQueue", "clusterqueues", false};
    static const struct kube_kind cohort_kind = {KUEUE, "Cohort", "cohorts", false};
    static const struct kube_kind state_kind = {"v1", "ConfigMap", "configmaps", true};
    json_auto_t *queues = json_array(), *cohorts = json_array(), *states = json_array();
    struct error error;

    if (!gather(archiver, &queue_kind, NULL, queues) ||
        !gather(archiver, &cohort_kind, NULL, cohorts) ||
        !gather(archiver, &state_kind, "reclaimd.io/state=true", states) ||
        !gather(archiver, &state_kind, QUOTA_LOG_LABEL, states))
        return false;

    json_auto_t *quota = archive_quota_cohorts(queues, cohorts, states);
    instant_ms now = time_now();
    if (json_equal(quota, archiver->quota) && now - archiver->quota_at < ARCHIVE_QUOTA_RESTATED_MS)
        return true;

    json_auto_t *record = archive_quota_record(archiver->options->source, now, quota);
    if (!archive_writer_add(archiver->writer, archiver->key, record, &error))
        return archiver_fail(archiver, STEP_QUOTA, &error);
    if (!archiver_flush(archiver, NULL))
        return false;
    json_decref(archiver->quota);
    archiver->quota = TAKE(quota);
    archiver->quota_at = now;
    return true;
}

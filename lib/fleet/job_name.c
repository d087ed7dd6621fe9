#include "fleet/job_name.h"

#include "base/text.h"

static void set_job(struct receipt_subject *subject, const char *api_version, const char *kind,
                    const char *name, const char *uid)
{
    subject->job_api_version = api_version;
    subject->job_kind = kind;
    subject->job_name = name;
    subject->job_uid = uid;
}

void fleet_name_job(const struct fleet *fleet, const struct fleet_workload *workload,
                    struct receipt_subject *subject)
{
    if (!subject->job_kind && workload->job.is_pod_group)
        set_job(subject, NULL, "PodGroup", workload->object.name, NULL);
    else if (!subject->job_kind)
        set_job(subject, workload->job.api_version, workload->job.kind, workload->job.name,
                workload->job.uid);
    if (!fleet || !text_equal(subject->job_kind, "Pod") || workload->job.is_pod_group)
        return;

    const struct fleet_pod *pod =
        fleet_find(fleet, FLEET_POD, workload->object.ns, subject->job_name);
    if (pod && pod->deployment && text_equal(pod->object.uid, subject->job_uid))
        set_job(subject, "apps/v1", "Deployment", pod->deployment, NULL);
}

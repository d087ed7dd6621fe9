#include "control/kinds.h"

#include "fleet/names.h"
#include "policy/parse.h"

#define KUEUE "kueue.x-k8s.io/v1beta2"
#define DRA "resource.k8s.io/v1"
#define OURS "reclaimd.io/v1alpha1"

const struct control_kind control_kinds[FLEET_KINDS] = {
    [FLEET_WORKLOAD] = {{KUEUE, "Workload", "workloads", true}, "workloads"},
    [FLEET_QUEUE] = {{KUEUE, "ClusterQueue", "clusterqueues", false}, "clusterqueues"},
    [FLEET_COHORT] = {{KUEUE, "Cohort", "cohorts", false}, "cohorts"},
    [FLEET_LOCAL_QUEUE] = {{KUEUE, "LocalQueue", "localqueues", true}, "localqueues"},
    [FLEET_FLAVOR] = {{KUEUE, "ResourceFlavor", "resourceflavors", false}, "resourceflavors"},
    [FLEET_TOPOLOGY] = {{KUEUE, "Topology", "topologies", false}, "topologies"},
    [FLEET_ADMISSION_CHECK] = {{KUEUE, "AdmissionCheck", "admissionchecks", false},
                               "admissionchecks"},
    [FLEET_NAMESPACE] = {{"v1", "Namespace", "namespaces", false}, "namespaces"},
    [FLEET_NODE] = {{"v1", "Node", "nodes", false}, "nodes"},
    [FLEET_POD] = {{"v1", "Pod", "pods", true}, "pods"},
    [FLEET_BUDGET] = {{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true},
                      "poddisruptionbudgets"},
    [FLEET_DEVICE_CLAIM] = {{DRA, "ResourceClaim", "resourceclaims", true},
                            "resourceclaims",
                            .optional = true},
    [FLEET_DEVICE_TEMPLATE] = {{DRA, "ResourceClaimTemplate", "resourceclaimtemplates", true},
                               "resourceclaimtemplates",
                               .optional = true},
    [FLEET_DEVICE_CLASS] = {{DRA, "DeviceClass", "deviceclasses", false},
                            "deviceclasses",
                            .optional = true},
    [FLEET_DEVICE_SLICE] = {{DRA, "ResourceSlice", "resourceslices", false},
                            "resourceslices",
                            .optional = true},
    [FLEET_VOLUME_CLAIM] = {{"v1", "PersistentVolumeClaim", "persistentvolumeclaims", true},
                            "persistentvolumeclaims",
                            .optional = true},
    [FLEET_VOLUME] = {{"v1", "PersistentVolume", "persistentvolumes", false},
                      "persistentvolumes",
                      .optional = true},
    [FLEET_STORAGE_CLASS] = {{"storage.k8s.io/v1", "StorageClass", "storageclasses", false},
                             "storageclasses",
                             .optional = true},
    [FLEET_PRIORITY_CLASS] = {{"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", false},
                              "priorityclasses",
                              .optional = true},
    [FLEET_KUEUE_CONFIG] = {{"v1", "ConfigMap", "configmaps", true},
                            "kueueconfig",
                            .optional = true},
    [FLEET_AGENT] = {{OURS, "ReclaimAgent", "reclaimagents", true}, "reclaimagents"},
    [FLEET_START_RECEIPT] = {{OURS, "StartReceipt", "startreceipts", true},
                             "startreceipts",
                             RECEIPT_OPEN_LABEL},
    [FLEET_RECLAIM_RECEIPT] = {{OURS, "ReclaimReceipt", "reclaimreceipts", true},
                               "reclaimreceipts",
                               RECEIPT_OPEN_LABEL},
    [FLEET_SOURCE] = {{"v1", "ConfigMap", "configmaps", true},
                      "policies",
                      POLICY_LABEL "=true",
                      true},
    [FLEET_STATE] = {{"v1", "ConfigMap", "configmaps", true},
                     "states",
                     FLEET_STATE_LABEL "=true",
                     true},
    [FLEET_CHECKS] = {{"v1", "ConfigMap", "configmaps", true},
                      "nodechecks",
                      FLEET_CHECKS_LABEL "=true",
                      true},
};

const struct kube_kind control_job_kind = {"batch/v1", "Job", "jobs", true};
const struct kube_kind control_terms_kind = {OURS, "ReclaimTerms", "reclaimterms", true};

const struct kube_kind *control_kube_kind(const struct fleet_job_kind *kind)
{
    static const struct kube_kind kinds[] = {
#define KIND(api_version, name, plural, ...) {api_version, name, plural, true},
#include FLEET_JOB_KINDS_FILE
#undef KIND
    };

    return &kinds[kind - fleet_job_kinds];
}

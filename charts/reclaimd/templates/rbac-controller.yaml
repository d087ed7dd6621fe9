apiVersion: v1
kind: ServiceAccount
metadata:
  name: reclaimd
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reclaimd-controller
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  # Holds and fences.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, clusterqueues]
    verbs: [get, list, watch, patch]
  # The gate's answers.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, cohorts, admissionchecks, resourceflavors, topologies]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks/status]
    resourceNames: [reclaimd]
    verbs: [patch]
  # Where a claim could run, which queues select a namespace, and whom to recall last.
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  {{- if or (include "reclaimd.steering" . | fromYaml).enabled .Values.canary.enabled }}
  # The marks that pods are steered by; canaries' results, and their taint.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  # Devices that come through DRA, and the names under which Kueue charges for them.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates, resourceslices, deviceclasses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "reclaimd.kueueConfig" . | quote }}]
    verbs: [list, watch]
  # Notice, and ending pods that outstay their grace.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # The condition DisruptionTarget, before an eviction.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Suspending a job that has slipped from Kueue.
  {{- range include "reclaimd.jobKinds" . | fromYamlArray }}
  {{- if .suspend }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .plural }}]
    verbs: [patch]
  {{- end }}
  {{- end }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # It deletes only the original of a receipt that it has moved to its own namespace.
  - apiGroups: [reclaimd.io]
    resources: [startreceipts, reclaimreceipts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [reclaimd.io]
    resources: [reclaimagents]
    verbs: [get, list, watch, patch]
  # Each tenant's classes and prices, where it can read them.
  - apiGroups: [reclaimd.io]
    resources: [reclaimterms]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reclaimd-controller
  # For the plugin, which finds reclaimd by this binding.
  annotations:
    reclaimd.io/kueue-namespace: {{ .Values.kueue.serviceAccount.namespace | quote }}
    reclaimd.io/kueue-config: {{ include "reclaimd.kueueConfig" . | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reclaimd-controller
subjects:
  - kind: ServiceAccount
    name: reclaimd
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reclaimd-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  # Policies, their verdicts, the last good copy of each, and the quota logs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
  {{- if .Values.canary.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reclaimd]
    verbs: [get, update]
  # The key from which those of jobs' snapshots are derived.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [reclaimd-snapshot-key]
    verbs: [get, patch]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reclaimd-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reclaimd-controller
subjects:
  - kind: ServiceAccount
    name: reclaimd
    namespace: {{ .Release.Namespace | quote }}

{{- if (.Values.archive).enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reclaimd-archive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reclaimd-archive-receipts
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  - apiGroups: [reclaimd.io]
    resources: [startreceipts, reclaimreceipts]
    verbs: [list, patch{{ if ne .Values.archive.keep "forever" }}, delete{{ end }}]
{{- $namespaces := list "" }}
{{- with .Values.archive.namespaces }}
{{- /* Receipts that these cannot keep are in reclaimd's own. */}}
{{- $namespaces = append . $.Release.Namespace | uniq }}
{{- end }}
{{- range $namespace := $namespaces }}
{{- include "reclaimd.archiveBinding" (list $ "ClusterRole" "reclaimd-archive-receipts" $namespace) }}
{{- end }}
{{- if not .Values.archive.discard }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reclaimd-archive-quota
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts]
    verbs: [list]
{{- include "reclaimd.archiveBinding" (list $ "ClusterRole" "reclaimd-archive-quota" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reclaimd-archive-policies
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  # The policies in force name each tenant's account.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
{{- include "reclaimd.archiveBinding" (list $ "Role" "reclaimd-archive-policies" .Release.Namespace) }}
{{- end }}
{{- end }}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reclaimd-agent
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
rules:
  - apiGroups: [reclaimd.io]
    resources: [reclaimagents]
    verbs: [get, list, watch, create, patch]
{{- /* Bound by namespace, since a cluster-wide binding would let tenants read each other's. */}}
{{- range .Values.tenantNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  # One that doctor or an operator made is named after the role, and helm would not take it over.
  name: reclaimd-tenant-agents
  namespace: {{ . | quote }}
  labels:
    {{- include "reclaimd.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reclaimd-agent
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:{{ . }}
{{- end }}

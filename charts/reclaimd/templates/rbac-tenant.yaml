apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reclaimd-tenant
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [reclaimd.io]
    resources: [startreceipts, reclaimreceipts, reclaimagents, reclaimterms]
    verbs: [get, list, watch]

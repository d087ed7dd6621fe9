apiVersion: v1
kind: Namespace
metadata:
  name: team-a
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
---
# Lets a team's pods report their checkpoints. The chart's value tenantNamespaces does the same.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-agents
  namespace: team-a
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reclaimd-agent
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:team-a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-agents
  namespace: team-b
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reclaimd-agent
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:team-b
---
# Checkpoints must outlive the pod and its node.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
  namespace: team-a
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
  namespace: team-b
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi

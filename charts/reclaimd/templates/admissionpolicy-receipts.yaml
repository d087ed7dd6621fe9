{{- if dig "receipts" "enabled" true .Values.admissionPolicies }}
{{- /* A finalizer would do the same, but would outlast reclaimd and keep a namespace for good. This
ends with the release, or with reclaimd's namespace. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reclaimd-receipts
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    resourceRules:
      - apiGroups: [reclaimd.io]
        apiVersions: ["*"]
        resources: [startreceipts, reclaimreceipts]
        operations: [DELETE]
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.userInfo.username in [
          'system:serviceaccount:{{ .Release.Namespace }}:reclaimd',
          'system:serviceaccount:{{ .Release.Namespace }}:reclaimd-archive'
        ] || {{ include "reclaimd.isClusterAdmin" . }})
  validations:
    - expression: >-
        !has(namespaceObject.metadata.deletionTimestamp) ||
        has(dyn(params).metadata.deletionTimestamp)
      reason: Forbidden
      message: >-
        this receipt is part of a bill, and reclaimd has yet to move it to {{ .Release.Namespace }};
        see that reclaimd runs, or as a cluster admin delete the receipts
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reclaimd-receipts
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  policyName: reclaimd-receipts
  paramRef:
    name: {{ .Release.Namespace | quote }}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
{{- end }}

{{- $canary := deepCopy .Values.canary }}
{{- $spec := $canary.template.spec }}
{{- range $spec.containers }}
{{- $_ := set . "image" (.image | default (include "reclaimd.image" $)) }}
{{- end }}
{{- if and (include "reclaimd.openShift" .) (eq (dig "securityContext" "runAsUser" 0 $spec | int) 65532) }}
{{- $_ := unset $spec.securityContext "runAsUser" }}
{{- end }}
{{- $_ := set $spec "priorityClassName" "reclaimd-canary" }}
{{- $_ := set $spec "imagePullSecrets" ($spec.imagePullSecrets | default .Values.imagePullSecrets) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: reclaimd-node-checks
  namespace: {{ .Release.Namespace | quote }}
  labels:
    reclaimd.io/node-checks: "true"
    {{- include "reclaimd.labels" . | nindent 4 }}
data:
  checks.json: {{ dict "steering" (include "reclaimd.steering" . | fromYaml) "validator" .Values.validator "canary" $canary | toJson | quote }}
{{- if .Values.canary.enabled }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: reclaimd-canary
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
description: A canary gives way to any other pod.
value: -1000000000
preemptionPolicy: Never
{{- end }}

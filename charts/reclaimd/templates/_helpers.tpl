{{/* Names are fixed, not derived from the release: a cluster has one reclaimd. */}}

{{- define "reclaimd.selectorLabels" -}}
app.kubernetes.io/name: reclaimd
app.kubernetes.io/component: controller
{{- end }}

{{- define "reclaimd.labels" -}}
app.kubernetes.io/name: reclaimd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "reclaimd.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* CEL. A cluster admin may do anything to anything, and so could delete the policy anyway. */}}
{{- define "reclaimd.isClusterAdmin" -}}
authorizer.group('*').resource('*').check('*').allowed()
{{- end }}

{{/* Not empty on OpenShift, which gives each namespace its own user IDs and refuses any other. */}}
{{- define "reclaimd.openShift" -}}
{{- $stated := toString .Values.openShift }}
{{- $found := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if or (eq $stated "true") (and (ne $stated "false") $found) }}true{{ end }}
{{- end }}

{{/* An upgrade with --reuse-values may have none of these keys. */}}
{{- define "reclaimd.steering" -}}
{{- .Values.steering | default (dict "enabled" true) | toYaml -}}
{{- end }}

{{- define "reclaimd.kueueConfig" -}}
{{- .Values.kueue.configMap | default "kueue-manager-config" -}}
{{- end }}

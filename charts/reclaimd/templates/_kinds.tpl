{{/* The rows of files/job-kinds.def that are kinds of the API, as a YAML list. */}}
{{- define "reclaimd.jobKinds" -}}
{{- range regexFindAll "(?m)^KIND\\([^)]*" (.Files.Get "files/job-kinds.def") -1 }}
{{- $row := regexFindAll "\"[^\"]*\"" . -1 | join "," | printf "[%s]" | fromJsonArray }}
{{- if first $row }}
- group: {{ regexReplaceAll "/?[^/]*$" (first $row) "" | quote }}
  plural: {{ index $row 2 | quote }}
  suspend: {{ index $row 4 | quote }}
  templates: {{ index $row 6 | splitList " " | compact | toJson }}
  barePods: {{ contains "KIND_BARE_PODS" . }}
{{- end }}
{{- end }}
{{- end }}

{{/* CEL for the list of graces in the pod templates at a path such as object.spec.roles[].template. */}}
{{- define "reclaimd.graces" -}}
{{- $parts := replace "." ".?" . | splitList "[]" }}
{{- $grace := ".?spec.?terminationGracePeriodSeconds.orValue(30)" }}
{{- if rest $parts -}}
{{ first $parts }}.orValue([]).map(each, each{{ last $parts }}{{ $grace }})
{{- else -}}
{{ first $parts }}.optMap(each, [each{{ $grace }}]).orValue([])
{{- end }}
{{- end }}

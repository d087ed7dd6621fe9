{{/* The rows of files/job-kinds.def that are kinds of the API, as a YAML list. */}}
{{- define "reclaimd.jobKinds" -}}
{{- range regexFindAll "(?m)^KIND\\(.*\"" (.Files.Get "files/job-kinds.def") -1 }}
{{- $row := printf "[%s]" (trimPrefix "KIND(" .) | fromJsonArray }}
{{- if first $row }}
- group: {{ regexReplaceAll "/?[^/]*$" (first $row) "" | quote }}
  plural: {{ index $row 2 | quote }}
  suspend: {{ index $row 4 | quote }}
{{- end }}
{{- end }}
{{- end }}

# reclaimd fills it on first use, so that rendering the chart again never changes the key.
apiVersion: v1
kind: Secret
metadata:
  name: reclaimd-snapshot-key
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
type: Opaque

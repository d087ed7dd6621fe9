apiVersion: apps/v1
kind: Deployment
metadata:
  name: reclaimd
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "reclaimd.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector := include "reclaimd.selectorLabels" . | fromYaml }}
        {{- $common := include "reclaimd.labels" . | fromYaml }}
        {{- merge $selector $common (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: reclaimd
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- if not (include "reclaimd.openShift" .) }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: reclaimd
          image: {{ include "reclaimd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [reclaimd]
          args:
            - --namespace=$(POD_NAMESPACE)
            - --kueue-namespace={{ .Values.kueue.serviceAccount.namespace }}
            - --kueue-config={{ include "reclaimd.kueueConfig" . }}
            - --listen=[$(POD_IP)]:8080
            - --log-level={{ .Values.logLevel }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "reclaimd.selectorLabels" . | nindent 20 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}

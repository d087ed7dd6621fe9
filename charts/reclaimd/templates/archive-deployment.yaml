{{- if (.Values.archive).enabled }}
{{- $archive := .Values.archive }}
{{- if ne 1 (len (compact (list $archive.claimName $archive.s3.url $archive.discard))) }}
{{- fail "archive.enabled needs exactly one of archive.claimName, archive.s3.url and archive.discard" }}
{{- end }}
{{- if and $archive.s3.url (ne 1 (len (compact (list $archive.s3.credentialsSecret $archive.s3.roleArn $archive.s3.podIdentity)))) }}
{{- fail "archive.s3.url needs exactly one of archive.s3.credentialsSecret, archive.s3.roleArn and archive.s3.podIdentity" }}
{{- end }}
{{- if and $archive.discard (eq $archive.keep "forever") }}
{{- fail "archive.discard would do nothing with archive.keep set to forever" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reclaimd-archive
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Two archivers do no harm, but most volumes attach to one node at a time. This is not Recreate,
  # since Kubernetes refuses to change a strategy's type while the old one's defaults remain.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ if $archive.claimName }}0{{ else }}1{{ end }}
      maxUnavailable: {{ if $archive.claimName }}1{{ else }}0{{ end }}
  selector:
    matchLabels:
      {{- include "reclaimd.archiveSelectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector := include "reclaimd.archiveSelectorLabels" . | fromYaml }}
        {{- $common := include "reclaimd.labels" . | fromYaml }}
        {{- merge $selector $common (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: reclaimd-archive
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- if not (include "reclaimd.openShift" .) }}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: archive
          image: {{ include "reclaimd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [reclaimd, archive]
          args:
            {{- if $archive.discard }}
            - --discard
            {{- else }}
            - {{ printf "--store=%s" (ternary "/var/lib/reclaimd/archive" (include "reclaimd.archiveBucket" $archive.s3) (empty $archive.s3.url)) | quote }}
            - --key=/etc/reclaimd/key/seal.key
            - {{ printf "--source=%s" $archive.source | quote }}
            {{- end }}
            - --keep={{ $archive.keep }}
            - --interval={{ $archive.interval }}
            {{- with $archive.namespaces }}
            - --only-namespaces={{ join "," . }}
            {{- end }}
            - --namespace=$(POD_NAMESPACE)
            - --listen=[$(POD_IP)]:8080
            - --log-level={{ .Values.logLevel }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if $archive.s3.url }}
            {{- if $archive.s3.credentialsSecret }}
            {{- range $name := list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" "AWS_SESSION_TOKEN" }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef: {name: {{ $archive.s3.credentialsSecret | quote }}, key: {{ $name }}, optional: true}
            {{- end }}
            - name: AWS_SHARED_CREDENTIALS_FILE
              value: /etc/reclaimd/aws/credentials
            {{- else if $archive.s3.roleArn }}
            - name: AWS_ROLE_ARN
              value: {{ $archive.s3.roleArn | quote }}
            - name: AWS_WEB_IDENTITY_TOKEN_FILE
              value: /etc/reclaimd/aws/token
            {{- end }}
            {{- if $archive.s3.caConfigMap }}
            - name: AWS_CA_BUNDLE
              value: /etc/reclaimd/ca/ca.crt
            {{- end }}
            {{- end }}
            {{- range $name, $value := $archive.env }}
            - name: {{ $name | quote }}
              value: {{ $value | quote }}
            {{- end }}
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
          {{- with $archive.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if not $archive.discard }}
          volumeMounts:
            - {name: key, mountPath: /etc/reclaimd/key, readOnly: true}
            {{- if $archive.claimName }}
            - {name: archive, mountPath: /var/lib/reclaimd/archive}
            {{- else }}
            {{- if not $archive.s3.podIdentity }}
            - {name: aws, mountPath: /etc/reclaimd/aws, readOnly: true}
            {{- end }}
            {{- if $archive.s3.caConfigMap }}
            - {name: ca, mountPath: /etc/reclaimd/ca, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - name: key
          secret: {secretName: {{ $archive.keySecret | quote }}, defaultMode: 288} # 0440
        {{- if $archive.claimName }}
        - name: archive
          persistentVolumeClaim: {claimName: {{ $archive.claimName | quote }}}
        {{- else }}
        {{- if $archive.s3.credentialsSecret }}
        - name: aws
          secret: {secretName: {{ $archive.s3.credentialsSecret | quote }}, defaultMode: 288}
        {{- else if $archive.s3.roleArn }}
        - name: aws
          projected:
            defaultMode: 288
            sources:
              - serviceAccountToken: {audience: sts.amazonaws.com, path: token}
        {{- end }}
        {{- with $archive.s3.caConfigMap }}
        - name: ca
          configMap: {name: {{ . | quote }}}
        {{- end }}
        {{- end }}
          {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with dig "nodeAffinity" nil (.Values.affinity | default dict) }}
      affinity:
        {{- dict "nodeAffinity" . | toYaml | nindent 8 }}
      {{- end }}
{{- end }}

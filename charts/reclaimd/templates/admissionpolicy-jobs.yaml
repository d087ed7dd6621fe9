{{- if .Values.admissionPolicies.jobs.enabled }}
{{- $account := .Values.kueue.serviceAccount }}
{{- $kueue := printf "system:serviceaccount:%s:%s" $account.namespace $account.name }}
{{- $kinds := include "reclaimd.jobKinds" . | fromYamlArray }}
{{- $groups := list }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reclaimd-jobs
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # Matches when either the old or the new job has the label.
    objectSelector:
      matchExpressions:
        - {key: kueue.x-k8s.io/queue-name, operator: Exists}
    # Kueue's own webhook suspends a job, or gates a pod, as it is created.
    resourceRules:
      {{- range $kinds }}
      {{- $groups = append $groups .group }}
      - apiGroups: [{{ .group | quote }}]
        apiVersions: ["*"]
        resources: [{{ .plural }}]
        operations: [UPDATE]
      {{- end }}
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.userInfo.username in
          {{ prepend .Values.admissionPolicies.jobs.exemptUsers $kueue | toJson }})
  variables:
    # To Kueue, an empty label is no label.
    - name: queued
      expression: object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != ''
    - name: wasQueued
      expression: oldObject.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != ''
    {{- range $name, $object := dict "suspended" "object" "wasSuspended" "oldObject" }}
    - name: {{ $name }}
      expression: >-
        {{- range $kinds }}
        {{- if .suspend }}
        request.resource.resource == '{{ .plural }}' ?
          {{ $object }}.?{{ replace "." ".?" .suspend }}.orValue(false) :
        {{- end }}
        {{- end }}
        {{ $object }}.?spec.?schedulingGates.orValue([]).exists(g, g.name == 'kueue.x-k8s.io/admission')
    {{- end }}
    # Those of the pod templates that a Workload stands for.
    {{- range $name, $object := dict "graces" "object" "oldGraces" "oldObject" }}
    - name: {{ $name }}
      expression: >-
        {{- range $kinds }}
        {{- if and .templates (not .barePods) }}
        request.resource.resource == '{{ .plural }}' ?
          {{- range $index, $path := .templates }}
          {{ if $index }}+ {{ end }}{{ include "reclaimd.graces" (printf "%s.%s" $object $path) }}
          {{- end }} :
        {{- end }}
        {{- end }}
        []
    {{- end }}
    # An operator may copy the label to what it makes, as KubeRay does. A tenant can write any owner
    # reference, so the proof is the right to write that owner's status.
    - name: mayFree
      expression: >-
        {{ include "reclaimd.isClusterAdmin" . }} ||
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.apiVersion.split('/')[0] in {{ $groups | compact | uniq | toJson }} &&
          authorizer.group(owner.apiVersion.split('/')[0]).resource(owner.kind.lowerAscii() + 's')
            .subresource('status').namespace(request.namespace).check('update').allowed())
  validations:
    - expression: variables.queued || !variables.wasQueued || variables.mayFree
      reason: Forbidden
      messageExpression: >-
        'a ' + request.kind.kind + ' keeps its kueue.x-k8s.io/queue-name label; ' +
        'to take it out of the queue, delete it'
    - expression: >-
        !variables.queued || variables.suspended || !variables.wasSuspended || variables.mayFree
      reason: Forbidden
      messageExpression: >-
        'only Kueue unsuspends a queued ' + request.kind.kind + '; wait until it is admitted, ' +
        'or add this controller to admissionPolicies.jobs.exemptUsers in the reclaimd chart'
    {{- if dig "grace" "enabled" true .Values.admissionPolicies }}
    # Kueue keeps the Workload, with the old grace, so the gate would never see the new one.
    - expression: >-
        !variables.wasQueued ||
        variables.graces.all(grace, variables.oldGraces.exists(old, grace <= old)) ||
        variables.mayFree
      reason: Forbidden
      messageExpression: >-
        'a queued ' + request.kind.kind + ' cannot raise its terminationGracePeriodSeconds; ' +
        'delete it, and create it again'
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reclaimd-jobs
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  policyName: reclaimd-jobs
  validationActions: [Deny]
{{- end }}

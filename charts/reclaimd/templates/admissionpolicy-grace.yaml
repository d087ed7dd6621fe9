{{- if dig "grace" "enabled" true .Values.admissionPolicies }}
{{- $most := dig "grace" "maxEvictionSeconds" 2 .Values.admissionPolicies | int }}
{{- /* A kubelet never shortens a grace that has begun, so an owner would wait out any that a borrower
chose. Whoever may do the same in every namespace is no tenant. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reclaimd-grace
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [DELETE]
      # An eviction deletes its pod without passing the rule above, and does not show the pod.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
  variables:
    - name: pod
      expression: dyn(oldObject)
    - name: own
      expression: variables.pod.spec.?terminationGracePeriodSeconds.orValue(30)
    # A tenant can take Kueue's marks off a pod, but not its devices.
    - name: matters
      expression: >-
        has(variables.pod.spec.resourceClaims) ||
        (variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/'))) ||
        [variables.pod.metadata.?labels.orValue({}), variables.pod.metadata.?annotations.orValue({})]
          .exists(marks, marks.exists(key, key.startsWith('kueue.x-k8s.io/')))
  validations:
    - expression: >-
        request.operation != 'DELETE' ||
        dyn(request.options).?gracePeriodSeconds.orValue(0) <= 2 ||
        dyn(request.options).gracePeriodSeconds <= variables.own ||
        !variables.matters ||
        authorizer.group('').resource('pods').check('delete').allowed()
      reason: Forbidden
      messageExpression: >-
        'this pod may be given at most its own terminationGracePeriodSeconds, which is ' +
        string(variables.own) + '; leave out the grace period, or shorten it'
    - expression: >-
        request.operation != 'CREATE' ||
        dyn(object).?deleteOptions.?gracePeriodSeconds.orValue(0) <= {{ $most }} ||
        authorizer.group('').resource('pods').subresource('eviction').check('create').allowed()
      reason: Forbidden
      message: >-
        an eviction may name a grace period of at most {{ $most }} seconds;
        leave it out, and the pod gets its own terminationGracePeriodSeconds
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reclaimd-grace
  labels:
    {{- include "reclaimd.labels" . | nindent 4 }}
spec:
  policyName: reclaimd-grace
  validationActions: [Deny]
{{- end }}

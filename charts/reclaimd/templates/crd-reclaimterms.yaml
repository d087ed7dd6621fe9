{{- /* Unlike the receipts, these hold nothing that reclaimd cannot write again, so they go with it. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reclaimterms.reclaimd.io
spec:
  group: reclaimd.io
  scope: Namespaced
  names:
    kind: ReclaimTerms
    listKind: ReclaimTermsList
    plural: reclaimterms
    singular: reclaimterm
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: ClusterQueue, type: string, jsonPath: .spec.clusterQueue}
        - {name: Default Class, type: string, jsonPath: ".spec.classes[0].name"}
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The classes and prices that the LocalQueue of the same name has now. Only reclaimd
            writes it, and kubectl reclaim terms puts it in words.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                clusterQueue: {type: string, description: The tenant.}
                cohort: {type: string, description: The root cohort whose policy applies.}
                mode: {type: string, enum: [observe, enforce], description: What reclaimd does now.}
                paused: {type: boolean, description: Whether lending and recalls are paused.}
                resources: {type: array, items: {type: string}, description: What the tenant can own.}
                currency: {type: string, description: The unit of the prices.}
                withinClusterQueue:
                  description: LowerPriority if the tenant's waiting work recalls its less urgent work.
                  type: string
                classes:
                  description: Those that its jobs may choose, as in a policy. The first is the default.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                quotaPrices:
                  description: For an hour of one unit of its nominal quota.
                  type: array
                  items:
                    type: object
                    properties:
                      resource: {type: string}
                      flavor: {type: string, description: Absent for all other flavors.}
                      perHour: {{ include "reclaimd.money" "Charged whether or not it is used." }}
                      lentCreditPerHour: {{ include "reclaimd.money" "Credited while another account uses it." }}

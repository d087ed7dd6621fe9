{{/* What the two receipts' CRDs share. The fields are those of lib/receipt/schema.c.

No field is required or limited in length, since a refused write would lose a record or stall a
recall. The chart's roles let only reclaimd write them. */}}

{{/* A time. Takes its description. */}}
{{- define "reclaimd.time" -}}
{{ dict "type" "string" "format" "date-time" "description" . | toJson }}
{{- end }}

{{- define "reclaimd.count" -}}
{{ dict "type" "integer" "format" "int64" "description" . | toJson }}
{{- end }}

{{- define "reclaimd.money" -}}
{{ dict "type" "string" "description" (printf "%s An exact decimal." .) | toJson }}
{{- end }}

{{- define "reclaimd.receipt.amounts" -}}
type: array
items:
  type: object
  properties:
    flavor: {type: string, description: The ResourceFlavor.}
    resource: {type: string, description: Such as nvidia.com/gpu.}
    quantity: {type: string, description: A Kubernetes quantity.}
    replicasPerGPU: {{ include "reclaimd.count" "Present if a unit is known to be a slice of a GPU." }}
{{- end }}

{{- define "reclaimd.receipt.subject" -}}
namespace:
  description: The job's namespace, if that could not keep this receipt and it is in reclaimd's own.
  type: string
job:
  description: >-
    What the tenant submitted. A Deployment has a receipt for each pod, and no uid here. A group of Pods has
    only the kind PodGroup and its name.
  type: object
  properties:
    apiVersion: {type: string, description: As on the job.}
    kind: {type: string, description: As on the job.}
    name: {type: string, description: As on the job.}
    uid: {type: string, description: As on the job.}
workload:
  description: Kueue's Workload for the job. The receipt outlives it.
  type: object
  properties:
    name: {type: string, description: As on the Workload.}
    uid: {type: string, description: As on the Workload.}
    firstSlice: {type: string, description: The name of an elastic job's first Workload.}
    growthOf: {type: string, description: "If this receipt is for one growth of an elastic job, the uid here on the job's own."}
clusterQueue:
  description: The tenant.
  type: string
cohort:
  description: The root cohort whose policy applied.
  type: string
account:
  description: Whom the policy bills for the tenant, if it names anyone.
  type: string
class:
  description: The name of the class that it runs in.
  type: string
mode:
  description: Under observe, the receipt says what reclaimd would have done under enforce.
  type: string
  enum: [observe, enforce]
terms:
  description: >-
    The class as it applied, with its defaults. Work takes a new policy's terms only when it is admitted
    again.
  type: object
  properties:
    name: {type: string}
    flavors: {type: array, items: {type: string}}
    topology: {type: string}
    sharing: {type: string}
    promise:
      description: How soon work that fits its tenant's quota starts.
      type: object
      properties:
        startWithin: {type: string}
        startAllowance: {type: string}
        lateCreditPercent: {type: integer, format: int64}
        lateCreditLimit: {type: string}
    yield:
      description: How the work gives its capacity back.
      type: object
      properties:
        notice: {type: string}
        minRuntime: {type: string}
        checkpoint: {type: string}
        untested: {type: string}
        restartPaidBy: {type: string}
        saverDiscountPercent: {type: integer, format: int64}
    prices:
      type: array
      items:
        type: object
        properties:
          resource: {type: string}
          flavor: {type: string}
          perHour: {type: string}
          borrowedPerHour: {type: string}
    currency: {type: string}
{{- end }}

{{- define "reclaimd.receipt.pods" -}}
type: array
items:
  type: object
  properties:
    name: {type: string, description: The pod's name.}
    uid: {type: string, description: The pod's uid.}
    node: {type: string, description: The pod's node.}
{{- end }}

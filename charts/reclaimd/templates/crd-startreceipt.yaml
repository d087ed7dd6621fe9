{{- $stage := dict "type" "string" "enum" (list "Pending" "Admitted" "Placed" "Started") | toJson -}}
{{- $check := dict "type" "string" "enum" (list "Unknown" "Passed" "Failed") | toJson -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: startreceipts.reclaimd.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: reclaimd.io
  scope: Namespaced
  names:
    kind: StartReceipt
    listKind: StartReceiptList
    plural: startreceipts
    singular: startreceipt
  versions:
    - name: v1alpha1
      served: true
      storage: true
      selectableFields:
        - jsonPath: .spec.job.name
        - jsonPath: .spec.workload.name
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: .spec.class}
        - {name: Verdict, type: string, jsonPath: .status.verdict}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Recalls, type: integer, jsonPath: .status.recalls}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Job, type: string, jsonPath: .spec.job.name, priority: 1}
        - {name: Mode, type: string, jsonPath: .spec.mode, priority: 1}
        - {name: Quota, type: string, jsonPath: .status.quota.ownership, priority: 1}
        - {name: Stage, type: string, jsonPath: .status.stage, priority: 1}
        # A column of type date prints an age, and has none for a time still to come.
        - {name: Promised, type: string, jsonPath: .status.promisedStart, priority: 1}
        - {name: Expected, type: string, jsonPath: .status.expectedStart, priority: 1}
        - {name: Started, type: string, jsonPath: .status.actualStart, priority: 1}
        - {name: Fault, type: string, jsonPath: .status.failure.owner, priority: 1}
        - {name: Charge, type: string, jsonPath: .status.billing.charge, priority: 1}
        - {name: Credit, type: string, jsonPath: .status.billing.credit, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            When a workload was promised a start, when it started, and why it waited. Only reclaimd
            writes it. A field that is absent was not observed.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Whose receipt it is, and under which terms.
              type: object
              properties:
                {{- include "reclaimd.receipt.subject" . | nindent 16 }}
            status:
              type: object
              properties:
                verdict:
                  description: What became of the promise of a start.
                  type: string
                  enum: [Open, Kept, Missed, Withdrawn, NoPromise, Unknown]
                reason:
                  description: What the work is doing now, or why it waits, in one word.
                  type: string
                message:
                  description: Why it waits, as a sentence.
                  type: string
                submittedAt: {{ include "reclaimd.time" "When it was submitted." }}
                claimedAt: {{ include "reclaimd.time" "When it first fitted what its tenant owns. The promise runs from here." }}
                overtakenAt: {{ include "reclaimd.time" "When its tenant's more urgent work last stopped its clock." }}
                noClaimReason:
                  description: Why it was no claim between submittedAt and claimedAt.
                  type: string
                lapse:
                  description: How its tenant kept it from starting for a while. A miss is then the tenant's.
                  type: string
                controllerDown:
                  description: When reclaimd was down while the claim waited.
                  type: array
                  items:
                    type: object
                    properties:
                      from: {{ include "reclaimd.time" "When the last leader was last known to run." }}
                      to: {{ include "reclaimd.time" "When the next one took over." }}
                promisedStart: {{ include "reclaimd.time" "claimedAt plus the class's startWithin." }}
                expectedStart: {{ include "reclaimd.time" "The first estimate of its start. Later ones are in estimates." }}
                actualStart: {{ include "reclaimd.time" "When every pod's containers first ran." }}
                estimates:
                  description: Each change of the estimate.
                  type: array
                  items:
                    type: object
                    properties:
                      time: {{ include "reclaimd.time" "When it was made." }}
                      expectedStart: {{ include "reclaimd.time" "Absent if no time could be given." }}
                      reason: {type: string}
                stage: {{ $stage }}
                stages:
                  description: Each stage on the way to the first start.
                  type: array
                  items:
                    type: object
                    properties:
                      stage: {{ $stage }}
                      time: {{ include "reclaimd.time" "When it was reached." }}
                      milliseconds: {{ include "reclaimd.count" "How long it stayed there, once it has left." }}
                quota:
                  description: The gate's latest decision.
                  type: object
                  properties:
                    decision:
                      type: string
                      enum: [Admitted, Held, WouldHold, Preexisting, Ungated]
                    reason: {type: string, description: "Why it was refused, in one word."}
                    message: {type: string, description: "The same, as a sentence."}
                    remedy: {type: string, description: What would end the hold.}
                    decidedAt: {{ include "reclaimd.time" "When it was decided." }}
                    attempt: {{ include "reclaimd.count" "How often the workload had been evicted by then." }}
                    refusals: {{ include "reclaimd.count" "Refusals in a row." }}
                    ownership:
                      description: Whether it wholly fitted what its tenant owns.
                      type: string
                      enum: [Owned, Borrowed]
                    usage:
                      description: The quota that it asked for.
                      {{- include "reclaimd.receipt.amounts" . | nindent 22 }}
                    graceSeconds: {{ include "reclaimd.count" "Its pods' termination grace at that time." }}
                    limitSeconds: {{ include "reclaimd.count" "What was left of its maximum execution time." }}
                    sharing:
                      description: Present if a unit is a slice of a GPU, and no whole one.
                      type: object
                      properties:
                        strategy: {type: string}
                        replicasPerGPU: {{ include "reclaimd.count" "How many slices share one GPU." }}
                        isolation: {type: string, description: "None: slices share the GPU's memory and faults. Memory: only its faults."}
                placement:
                  description: Where it first started, or last tried to.
                  type: object
                  properties:
                    attempt: {{ include "reclaimd.count" "How often the workload had been evicted before." }}
                    level: {type: string, description: The narrowest topology level that holds all its pods.}
                    domain: {type: string, description: "That level's domain, or Unknown."}
                    pods: {{ include "reclaimd.count" "Its pods that were on nodes." }}
                    identifiedPods: {{ include "reclaimd.count" "Those whose devices are known." }}
                    nodes:
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string}
                          pods: {{ include "reclaimd.count" "Its pods on this node." }}
                          driver: {type: string, description: The GPU driver's version.}
                          replicasPerGPU: {{ include "reclaimd.count" "Present if the node's GPUs are sliced." }}
                          validator: {{ $check }}
                          canary: {{ $check }}
                          canaryAt: {{ include "reclaimd.time" "When the canary gave that result." }}
                          network: {{ $check }}
                          reason: {type: string, description: Why a check failed.}
                          deviceSource:
                            description: NVML and Environment are the word of the job's agent.
                            type: string
                            enum: [Unknown, ResourceClaim, NVML, Environment]
                          devices: {type: array, items: {type: string}}
                    omittedNodes: {{ include "reclaimd.count" "Nodes left out to bound the receipt's size." }}
                    omittedDevices: {{ include "reclaimd.count" "Device IDs left out likewise." }}
                stall:
                  description: Present while it does not start although room was made for it.
                  type: object
                  properties:
                    since: {{ include "reclaimd.time" "When reclaimd stopped recalling for it." }}
                    reason: {type: string}
                    fingerprint:
                      description: Opaque. It stands for what must change for another try.
                      type: string
                failure:
                  description: Present if the promise was missed, or the launch failed.
                  type: object
                  properties:
                    stage: {{ $stage }}
                    time: {{ include "reclaimd.time" "When the promise passed, or the launch failed." }}
                    reason: {type: string}
                    owner:
                      description: Whose fault it was.
                      type: string
                      enum: [Tenant, Quota, Reclaim, Placement, Node, Controller]
                    node: {type: string, description: A node that was known to be at fault.}
                    cause: {type: string, description: "What else showed that the provider was, in one word."}
                runs:
                  description: One for each admission.
                  type: array
                  items:
                    type: object
                    properties:
                      attempt: {{ include "reclaimd.count" "How often the workload had been evicted before." }}
                      admittedAt: {{ include "reclaimd.time" "When Kueue admitted it." }}
                      startedAt: {{ include "reclaimd.time" "When every pod's containers ran." }}
                      endedAt: {{ include "reclaimd.time" "When it finished, or was evicted or deleted." }}
                      end:
                        type: string
                        enum: [Succeeded, Failed, Recalled, Evicted, Deleted, Stopped]
                      lastSavedAt: {{ include "reclaimd.time" "A recent valid checkpoint, where lost work is credited." }}
                      ownership: {type: string, enum: [Owned, Borrowed], description: When it was admitted.}
                      promotedAt: {{ include "reclaimd.time" "When it had come to fit its tenant's quota, and became firm." }}
                      usage:
                        description: Its quota of the policy's resources.
                        {{- include "reclaimd.receipt.amounts" . | nindent 24 }}
                      class: {type: string, description: The class that it ran in.}
                      currency: {type: string}
                      perHour: {{ include "reclaimd.money" "The price of all its quota for an hour." }}
                      borrowedPerHour: {{ include "reclaimd.money" "The same before it was promoted." }}
                      saverDiscountPercent: {{ include "reclaimd.count" "What is taken off its price in its saverPeriods." }}
                      saverPeriods:
                        description: When it borrowed as a known saver, which pays less and is recalled first.
                        type: array
                        items:
                          type: object
                          properties:
                            from: {{ include "reclaimd.time" "When that began." }}
                            to: {{ include "reclaimd.time" "When that ended. Absent if it lasted as long as the run." }}
                      billedFrom: {{ include "reclaimd.time" "From when its pods are charged. Absent while they are free." }}
                      freeUntil: {{ include "reclaimd.time" "What had accrued by then is not charged, since the run was a drill." }}
                      meteredAt: {{ include "reclaimd.time" "When the readings were last brought up to date." }}
                      releasedAt: {{ include "reclaimd.time" "When it had ended and its last pod had stopped." }}
                      readings:
                        description: Each change in what its pods held, with what had accrued by then.
                        type: array
                        items:
                          type: object
                          properties:
                            time: {{ include "reclaimd.time" "By its nodes' clocks." }}
                            seconds: {{ include "reclaimd.count" "For how long any pod had run." }}
                            unitSeconds: {type: string, description: "The same, for each unit of the policy's resources."}
                            charge: {{ include "reclaimd.money" "What that had cost." }}
                            quantity: {type: string, description: The units that its pods held from then on.}
                            perHour: {{ include "reclaimd.money" "The price of all that they held." }}
                      billedSeconds: {{ include "reclaimd.count" "For how long any of its pods was charged." }}
                      charge: {{ include "reclaimd.money" "What the run costs, once its pods have stopped." }}
                laterPods:
                  description: The promises for pods that its runs needed later, and that had no place.
                  type: object
                  properties:
                    kept: {{ include "reclaimd.count" "How many were kept." }}
                    missed: {{ include "reclaimd.count" "How many were missed." }}
                    promises:
                      description: Each miss, and the latest of the others.
                      type: array
                      items:
                        type: object
                        properties:
                          createdAt: {{ include "reclaimd.time" "The second in which its pods were created." }}
                          claimedAt: {{ include "reclaimd.time" "When they became a claim." }}
                          promisedStart: {{ include "reclaimd.time" "claimedAt plus startWithin." }}
                          actualStart: {{ include "reclaimd.time" "When the last of them had a container running." }}
                          verdict: {type: string, enum: [Open, Kept, Missed, Withdrawn, NoPromise, Unknown]}
                          pods: {{ include "reclaimd.count" "How many waited; for a miss, how many were late." }}
                          usage:
                            description: Their share of the job's quota.
                            {{- include "reclaimd.receipt.amounts" . | nindent 28 }}
                          failure:
                            description: Why it was missed.
                            type: object
                            properties:
                              reason: {type: string}
                              owner:
                                type: string
                                enum: [Tenant, Quota, Reclaim, Placement, Node, Controller]
                              node: {type: string}
                              cause: {type: string}
                          currency: {type: string}
                          promisedPerHour: {{ include "reclaimd.money" "The hourly price of those pods." }}
                          lateUntil: {{ include "reclaimd.time" "When a missed promise stopped earning credit." }}
                          lateSeconds: {{ include "reclaimd.count" "From promisedStart to lateUntil, rounded down." }}
                          credit: {{ include "reclaimd.money" "For the missed promise." }}
                slice:
                  description: An elastic job's latest Workload.
                  type: object
                  properties:
                    uid: {type: string}
                    attempt: {{ include "reclaimd.count" "The attempt at which the job took it up." }}
                recalls: {{ include "reclaimd.count" "How many ReclaimReceipts the workload has." }}
                billing:
                  description: The bill so far. Credits for lost work are on the ReclaimReceipts.
                  type: object
                  properties:
                    currency: {type: string}
                    billedSeconds: {{ include "reclaimd.count" "Of the runs that have ended." }}
                    charge: {{ include "reclaimd.money" "For those runs." }}
                    otherCurrencies:
                      description: The totals of runs in another currency.
                      type: array
                      items:
                        type: object
                        properties:
                          currency: {type: string}
                          billedSeconds: {{ include "reclaimd.count" "Of those runs." }}
                          charge: {{ include "reclaimd.money" "For those runs." }}
                    promisedPerHour: {{ include "reclaimd.money" "The hourly price of what was promised." }}
                    lateUntil: {{ include "reclaimd.time" "When a missed promise stopped earning credit." }}
                    lateSeconds: {{ include "reclaimd.count" "From promisedStart to lateUntil, rounded down." }}
                    credit: {{ include "reclaimd.money" "For the missed promise." }}

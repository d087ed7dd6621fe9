{{- define "reclaimd.stage" -}}
{{ dict "type" "string" "enum" (list "Pending" "Admitted" "Placed" "Started") "description" . | toJson }}
{{- end -}}
{{- define "reclaimd.check" -}}
{{ dict "type" "string" "enum" (list "Unknown" "Passed" "Failed") "description" (printf "%s: Passed, Failed or Unknown." .) | toJson }}
{{- end -}}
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
                overtakenAt: {{ include "reclaimd.time" "When its tenant's more urgent work last stopped its clock. That clears claimedAt and promisedStart until it fits again." }}
                noClaimReason:
                  description: Why it was no claim between submittedAt and claimedAt.
                  type: string
                lapse:
                  description: How its tenant kept it from starting for a while. A miss is then the tenant's.
                  type: string
                controllerDown:
                  description: >-
                    When reclaimd was down, or could not follow the cluster, while the claim waited. At most
                    20 are kept.
                  type: array
                  items:
                    type: object
                    properties:
                      from: {{ include "reclaimd.time" "When the last leader was last known to run." }}
                      to: {{ include "reclaimd.time" "When the next one took over." }}
                promisedStart: {{ include "reclaimd.time" "claimedAt plus the class's startWithin." }}
                expectedStart: {{ include "reclaimd.time" "The first estimate, if each borrower takes its whole notice and grace, with startAllowance. Later ones are in estimates." }}
                actualStart: {{ include "reclaimd.time" "When every pod's containers first ran at once. A pod that has succeeded counts, unless another could not be placed." }}
                estimates:
                  description: Each change of the estimate. Past 20, the first and the latest are kept.
                  type: array
                  items:
                    type: object
                    properties:
                      time: {{ include "reclaimd.time" "When it was made." }}
                      expectedStart: {{ include "reclaimd.time" "Absent if no time could be given." }}
                      reason: {type: string, description: Why it waited then.}
                stage: {{ include "reclaimd.stage" "How far it has got towards its first start: Pending, Admitted by Kueue, Placed on nodes, or Started." }}
                stages:
                  description: >-
                    Each stage on the way to the first start. Past 16, the first and the latest are kept.
                  type: array
                  items:
                    type: object
                    properties:
                      stage: {{ include "reclaimd.stage" "Pending, Admitted, Placed or Started." }}
                      time: {{ include "reclaimd.time" "When it was reached." }}
                      milliseconds: {{ include "reclaimd.count" "How long it stayed there, once it has left." }}
                quota:
                  description: The gate's decision, for the latest time that Kueue reserved quota.
                  type: object
                  properties:
                    decision:
                      description: >-
                        Admitted or Held; WouldHold in observe mode; Ungated for a loan that passed no gate;
                        or Preexisting, under no terms, for work that was admitted before the policy applied,
                        or that takes no quota and so passes no check.
                      type: string
                      enum: [Admitted, Held, WouldHold, Preexisting, Ungated]
                    reason:
                      description: >-
                        Why it was refused, in one word; or Drill, if it was admitted to test its recipe.
                      type: string
                    message: {type: string, description: "The same, as a sentence."}
                    remedy: {type: string, description: What would end the hold.}
                    decidedAt: {{ include "reclaimd.time" "When it was decided." }}
                    attempt: {{ include "reclaimd.count" "How often the workload had been evicted by then. Absent if 0." }}
                    refusals: {{ include "reclaimd.count" "Refusals in a row, each within 10 minutes of the last. Absent if 0." }}
                    ownership:
                      description: Owned if it wholly fitted what its tenant owns, else Borrowed.
                      type: string
                      enum: [Owned, Borrowed]
                    usage:
                      description: The quota that it asked for.
                      {{- include "reclaimd.receipt.amounts" . | nindent 22 }}
                    graceSeconds: {{ include "reclaimd.count" "Its pods' termination grace at that time. A recall allows it no more. Absent if 0." }}
                    limitSeconds: {{ include "reclaimd.count" "What was left of its maximum execution time." }}
                    sharing:
                      description: Present if a unit is a slice of a GPU, and no whole one.
                      type: object
                      properties:
                        strategy:
                          description: >-
                            It is mps if all the flavor's sliced nodes are labelled so, else time-sliced.
                          type: string
                        replicasPerGPU: {{ include "reclaimd.count" "How many slices share one GPU." }}
                        isolation: {type: string, description: "None: slices share the GPU's memory and faults. Memory: only its faults."}
                placement:
                  description: >-
                    Where it first started, or last tried to, as things stood then. Only device IDs, and the
                    result on a node that failed the launch, are added later.
                  type: object
                  properties:
                    attempt: {{ include "reclaimd.count" "How often the workload had been evicted before." }}
                    level:
                      description: >-
                        The topology level that holds all its pods: its class's, else the one that it asked
                        for, else the narrowest of its flavor's.
                      type: string
                    domain:
                      description: >-
                        That level's domain. With no level it is Several, or Unknown if there is no topology.
                      type: string
                    pods: {{ include "reclaimd.count" "Its pods that were on nodes." }}
                    identifiedPods: {{ include "reclaimd.count" "Those whose devices are known." }}
                    nodes:
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string, description: The node's name.}
                          pods: {{ include "reclaimd.count" "Its pods on this node." }}
                          driver: {type: string, description: The GPU driver's version.}
                          replicasPerGPU: {{ include "reclaimd.count" "Present if the node's GPUs are sliced." }}
                          validator: {{ include "reclaimd.check" "The GPU Operator's validation" }}
                          canary: {{ include "reclaimd.check" "The latest canary" }}
                          canaryAt: {{ include "reclaimd.time" "When the canary gave that result." }}
                          network: {{ include "reclaimd.check" "The latest test of the network between two canaries" }}
                          reason: {type: string, description: Why a check failed.}
                          deviceSource:
                            description: >-
                              Where the IDs come from, or Unknown. With ResourceClaim, each is
                              DRIVER/POOL/DEVICE. With NVML or Environment it is a UUID, on the word of the
                              job's agent, which is dropped if it names more devices than the pod asked for.
                            type: string
                            enum: [Unknown, ResourceClaim, NVML, Environment]
                          devices: {type: array, items: {type: string}, description: The IDs of its devices there.}
                    omittedNodes: {{ include "reclaimd.count" "Nodes left out to keep the placement under 640 KiB, which holds 1,000 nodes of eight GPUs." }}
                    omittedDevices: {{ include "reclaimd.count" "Device IDs left out likewise." }}
                stall:
                  description: Present while it does not start although room was made for it.
                  type: object
                  properties:
                    since: {{ include "reclaimd.time" "When reclaimd stopped recalling for it." }}
                    reason: {type: string, description: "Why, as a sentence."}
                    fingerprint:
                      description: Opaque. It stands for what must change for another try.
                      type: string
                failure:
                  description: Present if the promise was missed, or the launch failed.
                  type: object
                  properties:
                    stage: {{ include "reclaimd.stage" "Its stage at that time: Pending, Admitted, Placed or Started." }}
                    time: {{ include "reclaimd.time" "When the promise passed, or the launch failed." }}
                    reason: {type: string, description: "What went wrong, as a sentence."}
                    owner:
                      description: Whose fault it was.
                      type: string
                      enum: [Tenant, Quota, Reclaim, Placement, Node, Controller]
                    node: {type: string, description: "A node that had failed, was not ready or was cordoned."}
                    cause:
                      description: >-
                        What else showed the provider's fault: NodesInUse, NodesMissing or SchedulerSilent.
                      type: string
                runs:
                  description: One for each admission. Past 2,000, the first and the latest are kept.
                  type: array
                  items:
                    type: object
                    properties:
                      attempt: {{ include "reclaimd.count" "How often the workload had been evicted before. Absent if 0." }}
                      admittedAt: {{ include "reclaimd.time" "When Kueue admitted it." }}
                      startedAt: {{ include "reclaimd.time" "When every pod's containers ran." }}
                      endedAt: {{ include "reclaimd.time" "When its last pod finished, or it was evicted or deleted. If it was deleted while reclaimd was down, when it was last seen." }}
                      end:
                        description: >-
                          Succeeded, Failed, Recalled by reclaimd, Evicted by anything else, Deleted while it
                          had work left, or Stopped by being scaled to zero.
                        type: string
                        enum: [Succeeded, Failed, Recalled, Evicted, Deleted, Stopped]
                      lastSavedAt: {{ include "reclaimd.time" "A recent valid checkpoint, where lost work is credited." }}
                      ownership:
                        description: Owned or Borrowed, when it was admitted.
                        type: string
                        enum: [Owned, Borrowed]
                      promotedAt: {{ include "reclaimd.time" "When it had come to fit its tenant's quota, and became firm." }}
                      usage:
                        description: Its quota of the policy's resources.
                        {{- include "reclaimd.receipt.amounts" . | nindent 24 }}
                      class: {type: string, description: The class that it ran in.}
                      currency: {type: string, description: That of its prices.}
                      perHour: {{ include "reclaimd.money" "The price of all its quota for an hour." }}
                      borrowedPerHour: {{ include "reclaimd.money" "The same before it was promoted." }}
                      saverDiscountPercent: {{ include "reclaimd.count" "What is taken off its price in its saverPeriods. The readings and the charge are net of it, and perHour is not." }}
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
                      meteredAt: {{ include "reclaimd.time" "When the readings were last written, which is within 30 s of a change. A run without it is charged perHour from startedAt to endedAt." }}
                      releasedAt: {{ include "reclaimd.time" "When it had ended and its last pod had stopped, or its next run took the pods over." }}
                      readings:
                        description: >-
                          Each change in what its pods held, with what had accrued by then. All of the last
                          five minutes are kept, and up to 100 older ones, or fewer if there are over 10 runs.
                          Those in force when a UTC month, day or hour begins are dropped last, and no total
                          changes.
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
                      description: Each miss, and the latest 50 others. With 200 in all, no more are made.
                      type: array
                      items:
                        type: object
                        properties:
                          createdAt: {{ include "reclaimd.time" "The second in which its pods were created." }}
                          claimedAt: {{ include "reclaimd.time" "When they became a claim." }}
                          promisedStart: {{ include "reclaimd.time" "claimedAt plus startWithin." }}
                          actualStart: {{ include "reclaimd.time" "When the last of them had a container running." }}
                          verdict:
                            description: Open, Kept, Missed or Withdrawn.
                            type: string
                            enum: [Open, Kept, Missed, Withdrawn, NoPromise, Unknown]
                          pods: {{ include "reclaimd.count" "How many waited; for a miss, how many were late." }}
                          usage:
                            description: Their share of the job's quota.
                            {{- include "reclaimd.receipt.amounts" . | nindent 28 }}
                          failure:
                            description: Why it was missed.
                            type: object
                            properties:
                              reason: {type: string, description: "What went wrong, as a sentence."}
                              owner:
                                description: Whose fault it was.
                                type: string
                                enum: [Tenant, Quota, Reclaim, Placement, Node, Controller]
                              node: {type: string, description: As in status.failure.}
                              cause: {type: string, description: As in status.failure.}
                          currency: {type: string, description: That of the price and the credit.}
                          promisedPerHour: {{ include "reclaimd.money" "The hourly price of those pods." }}
                          lateUntil: {{ include "reclaimd.time" "When a missed promise stopped earning credit." }}
                          lateSeconds: {{ include "reclaimd.count" "From promisedStart to lateUntil, rounded down." }}
                          credit: {{ include "reclaimd.money" "For the missed promise. It is not in status.billing." }}
                slice:
                  description: An elastic job's latest Workload.
                  type: object
                  properties:
                    uid: {type: string, description: That Workload's uid.}
                    attempt: {{ include "reclaimd.count" "The attempt at which the job took it up." }}
                recalls: {{ include "reclaimd.count" "How many ReclaimReceipts the workload has, withdrawn ones included. Absent if 0." }}
                billing:
                  description: The bill so far. Credits for lost work are on the ReclaimReceipts.
                  type: object
                  properties:
                    currency: {type: string, description: That of the amounts here.}
                    billedSeconds: {{ include "reclaimd.count" "Of the runs that are released. Absent if 0." }}
                    charge: {{ include "reclaimd.money" "For those runs." }}
                    otherCurrencies:
                      description: >-
                        The totals of runs in another currency, if the policy's changed while the job lived.
                      type: array
                      items:
                        type: object
                        properties:
                          currency: {type: string, description: That of those runs.}
                          billedSeconds: {{ include "reclaimd.count" "Of those runs." }}
                          charge: {{ include "reclaimd.money" "For those runs." }}
                    promisedPerHour: {{ include "reclaimd.money" "The hourly price of what was promised." }}
                    lateUntil: {{ include "reclaimd.time" "When a missed promise stopped earning credit." }}
                    lateSeconds: {{ include "reclaimd.count" "From promisedStart to lateUntil, rounded down. Absent if 0." }}
                    credit: {{ include "reclaimd.money" "For the missed promise." }}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reclaimreceipts.reclaimd.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: reclaimd.io
  scope: Namespaced
  names:
    kind: ReclaimReceipt
    listKind: ReclaimReceiptList
    plural: reclaimreceipts
    singular: reclaimreceipt
  versions:
    - name: v1alpha1
      served: true
      storage: true
      selectableFields:
        - jsonPath: .spec.job.name
        - jsonPath: .spec.workload.name
      additionalPrinterColumns:
        - {name: Cause, type: string, jsonPath: .status.cause}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Checkpoint, type: string, jsonPath: .status.checkpoint.verdict}
        - {name: Resume, type: string, jsonPath: .status.resume.outcome}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Job, type: string, jsonPath: .spec.job.name, priority: 1}
        - {name: Mode, type: string, jsonPath: .spec.mode, priority: 1}
        - {name: Class, type: string, jsonPath: .spec.class, priority: 1}
        - {name: Saved Step, type: integer, jsonPath: .status.checkpoint.step, priority: 1}
        - {name: Resumed From, type: integer, jsonPath: .status.resume.step, priority: 1}
        # A column of type date prints an age, and has none for a time still to come.
        - {name: Notice At, type: string, jsonPath: .status.noticeAt, priority: 1}
        - {name: Evict At, type: string, jsonPath: .status.evictAt, priority: 1}
        - {name: Evicted At, type: string, jsonPath: .status.evictedAt, priority: 1}
        - {name: Lost Seconds, type: integer, jsonPath: .status.lostSeconds, priority: 1}
        - {name: Credit, type: string, jsonPath: .status.billing.credit, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            One recall of a workload, from notice to resumption. It is also the recall's only
            state, so leave it alone while it has the label reclaimd.io/open. Only reclaimd writes
            it. A field that is absent was not observed.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What is recalled, and under which terms.
              type: object
              properties:
                {{- include "reclaimd.receipt.subject" . | nindent 16 }}
                number: {{ include "reclaimd.count" "Which of the workload's recalls this is, from 1." }}
                attempt: {{ include "reclaimd.count" "The attempt, in the StartReceipt's runs, that it ends." }}
                usage:
                  description: The quota that is taken back.
                  {{- include "reclaimd.receipt.amounts" . | nindent 18 }}
                noticeMilliseconds: {{ include "reclaimd.count" "The notice that it is owed." }}
                graceSeconds: {{ include "reclaimd.count" "How long its pods may take to stop once evicted." }}
                recipe: {type: string, description: The recipe that the recall tests.}
            status:
              type: object
              properties:
                phase:
                  description: How far the recall has got. Settled and Withdrawn are final.
                  type: string
                  enum: [Planned, Warned, Checkpointed, Evicted, Released, Resumed, Settled, Withdrawn]
                cause:
                  description: Why it was recalled. External means that something else evicted it.
                  type: string
                  enum:
                    {{- range regexFindAll "(?m)^ +CAUSE\\(\\w+, \"\\w+\"" (.Files.Get "files/recall-causes.def") -1 }}
                    - {{ regexFind "\".*" . }}
                    {{- end }}
                message:
                  description: The latest step, as a sentence.
                  type: string
                recalledFor:
                  description: Whose work it made room for. A recall that is, or may be, for its own account earns no credit.
                  type: string
                  enum: [OwnAccount, OtherAccount, Unknown]
                evictedBy: {type: string, description: "If the cause is External, the reason that Kueue or Kubernetes gave."}
                extent:
                  description: If the cause is External, whether it lost its quota, or only the pods that are listed.
                  type: string
                  enum: [Workload, Pods]
                plannedAt: {{ include "reclaimd.time" "When it was chosen." }}
                announcedAt: {{ include "reclaimd.time" "When reclaimd began to tell its pods." }}
                noticeAt: {{ include "reclaimd.time" "When all had been told. Notice runs from here." }}
                evictAt: {{ include "reclaimd.time" "When notice ends. It moves only later." }}
                evictedAt: {{ include "reclaimd.time" "When it was evicted." }}
                releasedAt: {{ include "reclaimd.time" "When its pods were seen to be gone." }}
                closedAt: {{ include "reclaimd.time" "When it became Settled or Withdrawn." }}
                checkpoint:
                  description: What its agents reported in answer to the notice.
                  type: object
                  properties:
                    verdict:
                      type: string
                      enum: [Valid, Invalid, Missing, NotRequired]
                    depth:
                      description: Content only if checksums were compared.
                      type: string
                      enum: [Structure, Content]
                    proof:
                      description: What showed that it was whole. Without it, notice ran to its end.
                      type: string
                      enum: [Manifest, Marker, Renamed, Shape, Word, Exit, Command]
                    step: {{ include "reclaimd.count" "The step that was saved." }}
                    bytes: {{ include "reclaimd.count" "The checkpoint's size." }}
                    format: {type: string}
                    digest: {type: string}
                    reason: {type: string, description: Why it is not valid.}
                    reportedAt: {{ include "reclaimd.time" "When reclaimd saw the last pod's report." }}
                pods:
                  description: The pods under notice.
                  {{- include "reclaimd.receipt.pods" . | nindent 18 }}
                      checkpoint:
                        description: This pod's own answer to the notice, if it declares a checkpoint.
                        type: string
                        enum: [Valid, Invalid, Missing, NotRequired]
                      step: {{ include "reclaimd.count" "The step that it saved." }}
                stuckPods:
                  description: Pods that would not go, or whose node stopped answering.
                  {{- include "reclaimd.receipt.pods" . | nindent 18 }}
                resume:
                  description: What became of the work afterwards.
                  type: object
                  properties:
                    outcome:
                      type: string
                      enum: [Resumed, Restarted, Unknown, Replaced, NotResumed]
                    evidence:
                      type: string
                      enum: [Word, Read, LaterStep, EarlierStep, Snapshot]
                    time: {{ include "reclaimd.time" "When it ran again." }}
                    step: {{ include "reclaimd.count" "The step that it resumed from." }}
                    provenAt: {{ include "reclaimd.time" "When it saved a later step, or succeeded." }}
                snapshot:
                  description: What became of the snapshot, if its pod asked for snapshots.
                  type: object
                  properties:
                    outcome:
                      type: string
                      enum: [NotTaken, Taken, Restored, NotRestored]
                    reason: {type: string, description: Why it was not taken or not restored.}
                    fallbackSavedAt: {{ include "reclaimd.time" "When the job last saved by itself before. Its loss counts from there if the snapshot is not restored." }}
                lastSavedAt: {{ include "reclaimd.time" "When reclaimd last saw a valid checkpoint from all its pods." }}
                lostSeconds: {{ include "reclaimd.count" "From lastSavedAt, or the run's start if there is none or it restarted, to eviction." }}
                billing:
                  description: Who pays for the lost work.
                  type: object
                  properties:
                    currency: {type: string}
                    paidBy: {type: string, enum: [Borrower, Provider]}
                    cost: {{ include "reclaimd.money" "The price of the lost work." }}
                    credit: {{ include "reclaimd.money" "What comes off the run's charge." }}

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
                attempt: {{ include "reclaimd.count" "The attempt, in the StartReceipt's runs, that it ends. Absent if 0." }}
                usage:
                  description: The quota that is taken back.
                  {{- include "reclaimd.receipt.amounts" . | nindent 18 }}
                noticeMilliseconds: {{ include "reclaimd.count" "The notice that it is owed; 0 if something else evicted it with no recall under way." }}
                graceSeconds: {{ include "reclaimd.count" "How long its pods may take to stop once evicted." }}
                recipe: {type: string, description: "The recipe that the recall tests, if its pods declare a checkpoint."}
            status:
              type: object
              properties:
                phase:
                  description: >-
                    How far the recall has got. Planned: it waits for its minRuntime or is being told, which
                    in observe mode it never is. Warned: notice runs. Checkpointed: its checkpoint is proven
                    whole, so notice ends early. Evicted: its pods are stopping, and may still save. Released:
                    they are gone. Resumed: it runs again. Settled, which is final: it saved a later step,
                    showed that it had restarted, ended its next run, or will not run again. Withdrawn, which
                    is final: it was not evicted, and the message says why.
                  type: string
                  enum: [Planned, Warned, Checkpointed, Evicted, Released, Resumed, Settled, Withdrawn]
                cause:
                  description: >-
                    Why it was recalled. OwnerReturn and Booking are for an owner; Exposure is under
                    onExposure recall; Drill tests its recipe; Priority is for its own tenant's more urgent
                    work; FairShare is for a borrower with a lower share; Maintenance and Operator come from
                    the plugin's drain and recall; Growth is for an elastic job that could not be scaled back.
                    External means that something else evicted it.
                  type: string
                  enum:
                    {{- range regexFindAll "(?m)^ +CAUSE\\(\\w+, \"\\w+\"" (.Files.Get "files/recall-causes.def") -1 }}
                    - {{ regexFind "\".*" . }}
                    {{- end }}
                message:
                  description: The latest step, as a sentence.
                  type: string
                recalledFor:
                  description: >-
                    Whose work it made room for: OwnAccount or OtherAccount, and while both wait, the one that
                    began the recall. Unknown is for an External eviction that its tenant could have caused. A
                    recall that is, or may be, for its own account earns no credit.
                  type: string
                  enum: [OwnAccount, OtherAccount, Unknown]
                evictedBy: {type: string, description: "If the cause is External, the reason that Kueue or Kubernetes gave."}
                extent:
                  description: >-
                    If the cause is External, whether the Workload lost its quota, or only the listed Pods
                    went.
                  type: string
                  enum: [Workload, Pods]
                plannedAt: {{ include "reclaimd.time" "When it was chosen." }}
                announcedAt: {{ include "reclaimd.time" "When reclaimd began to tell its pods." }}
                noticeAt: {{ include "reclaimd.time" "When all had been told. Notice runs from here." }}
                evictAt: {{ include "reclaimd.time" "When notice ends: announcedAt plus the notice and half a second, or later if delivery took longer. It moves only later." }}
                evictedAt: {{ include "reclaimd.time" "When it was evicted." }}
                releasedAt: {{ include "reclaimd.time" "When its pods were seen to be gone." }}
                closedAt: {{ include "reclaimd.time" "When it became Settled or Withdrawn." }}
                checkpoint:
                  description: >-
                    What its agents reported in answer to the notice. It is final once the phase is Released,
                    as are lastSavedAt, lostSeconds and billing.
                  type: object
                  properties:
                    verdict:
                      description: >-
                        Valid if every pod that declares a checkpoint reported a valid one, of the same step.
                        Invalid if one is damaged or unfinished, or their steps differ. Missing if some pod
                        reported none before it was gone, or NotRequired if none did and its class asks for
                        none.
                      type: string
                      enum: [Valid, Invalid, Missing, NotRequired]
                    depth:
                      description: Content if every pod compared checksums, else Structure.
                      type: string
                      enum: [Structure, Content]
                    proof:
                      description: >-
                        What showed that it was whole, if every pod had a proof: Manifest, Marker, Renamed,
                        Shape, Word, Exit or Command. Without it, notice ran to its end.
                      type: string
                      enum: [Manifest, Marker, Renamed, Shape, Word, Exit, Command]
                    step: {{ include "reclaimd.count" "The step that was saved." }}
                    bytes: {{ include "reclaimd.count" "The checkpoint's size." }}
                    format: {type: string, description: As one pod's agent reported it.}
                    digest: {type: string, description: As one pod's agent reported it.}
                    reason: {type: string, description: Why it is not valid.}
                    reportedAt: {{ include "reclaimd.time" "When reclaimd saw the last pod's report." }}
                pods:
                  description: The pods under notice; at most 2,000.
                  {{- include "reclaimd.receipt.pods" . | nindent 18 }}
                      checkpoint:
                        description: >-
                          This pod's own answer to the notice, if it declares a checkpoint: Valid, Invalid, Missing
                          or NotRequired.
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
                      description: >-
                        Resumed if an agent has evidence of it, and none has evidence against. Restarted if it
                        wrote an earlier step again or said so, or an agent found no valid checkpoint: the
                        whole run is then in lostSeconds and cost, and the credit stays as it was. Unknown if
                        nothing shows from where it runs. Replaced for plain Pods, which do not survive an
                        eviction. NotResumed if it finished or was deleted without running again.
                      type: string
                      enum: [Resumed, Restarted, Unknown, Replaced, NotResumed]
                    evidence:
                      description: >-
                        What showed that: the job's Word, its Read of the checkpoint, a LaterStep or an
                        EarlierStep that it saved, or a restored Snapshot.
                      type: string
                      enum: [Word, Read, LaterStep, EarlierStep, Snapshot]
                    time: {{ include "reclaimd.time" "When it ran again." }}
                    step: {{ include "reclaimd.count" "The step that it resumed from, which is the lowest of its agents'." }}
                    provenAt: {{ include "reclaimd.time" "When it saved a later step, or succeeded." }}
                snapshot:
                  description: What became of the snapshot, if its pod asked for snapshots.
                  type: object
                  properties:
                    outcome:
                      description: NotTaken, or Taken and later Restored or NotRestored.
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
                    currency: {type: string, description: That of the run.}
                    paidBy: {type: string, enum: [Borrower, Provider], description: The Borrower or the Provider.}
                    cost: {{ include "reclaimd.money" "The price of the lost work." }}
                    credit: {{ include "reclaimd.money" "What comes off the run's charge." }}

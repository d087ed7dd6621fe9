apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reclaimagents.reclaimd.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: reclaimd.io
  scope: Namespaced
  names:
    kind: ReclaimAgent
    listKind: ReclaimAgentList
    plural: reclaimagents
    singular: reclaimagent
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Checkpoint, type: string, jsonPath: .status.checkpoint.verdict}
        - {name: Proof, type: string, jsonPath: .status.checkpoint.proof}
        - {name: Step, type: integer, jsonPath: .status.checkpoint.step}
        - {name: Verified, type: date, jsonPath: .status.checkpoint.verifiedAt}
        - {name: Resumed From, type: integer, jsonPath: .status.resumption.step}
        - {name: Evict At, type: string, jsonPath: .spec.notice.evictAt}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Depth, type: string, jsonPath: .status.checkpoint.depth, priority: 1}
        - {name: Devices From, type: string, jsonPath: .status.devices.source, priority: 1}
        - {name: Reason, type: string, jsonPath: .status.checkpoint.reason, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            The channel between reclaimd and the reclaim-agent in the pod of the same name.
            reclaimd writes the spec, and the agent the status.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                notice:
                  description: Present while the pod is under notice of eviction.
                  type: object
                  required: [id, noticeAt, evictAt]
                  properties:
                    id:
                      description: A different id is a new notice.
                      type: string
                      minLength: 1
                      maxLength: 253
                    noticeAt:
                      description: When notice was given.
                      type: string
                      format: date-time
                      maxLength: 40
                    evictAt:
                      description: When notice ends. It moves only later.
                      type: string
                      format: date-time
                      maxLength: 40
                snapshot:
                  description: The answer to status.snapshot.publicKey.
                  type: object
                  required: [publicKey]
                  properties:
                    publicKey: {type: string, maxLength: 64}
                    refusal: {type: string, description: Why the job gets no key.}
                    key: {type: string, description: "The job's key, sealed for that public key."}
                    job: {type: string, description: "The uid of its Workload, which names its file."}
                    image: {type: string, description: The digest of its container's image.}
                    restores: {type: string, description: The notice whose snapshot this run may restore.}
                    folders:
                      description: Those that die with the pod. What the job changes there is saved too.
                      type: array
                      items: {type: string}
                dismissed:
                  description: reclaimd has acted on status.exit, so the agent may leave.
                  type: boolean
            status:
              description: The borrower's own word. It can hasten its eviction, never delay it.
              type: object
              properties:
                startedAt:
                  description: The latest start of the job's command. Written with resumedFrom.
                  type: string
                  format: date-time
                  maxLength: 40
                devices:
                  description: The container's GPUs or MIG devices. Absent if they are unknown.
                  type: object
                  required: [source, ids]
                  properties:
                    source:
                      type: string
                      enum: [NVML, Environment]
                    ids:
                      type: array
                      maxItems: 128
                      items: {type: string, maxLength: 128}
                resumedFrom:
                  description: What RECLAIM_RESUME_FROM named at that start, if anything.
                  type: object
                  properties:
                    step: {type: integer, format: int64, minimum: 0}
                    path: {type: string, maxLength: 4096}
                    digest: {type: string, maxLength: 128}
                resumption:
                  description: What the job has shown since that start. Absent without evidence.
                  type: object
                  required: [outcome, evidence]
                  properties:
                    outcome:
                      type: string
                      enum: [Resumed, Restarted]
                    evidence:
                      type: string
                      enum: [Word, Read, LaterStep, EarlierStep, Snapshot]
                    step: {type: integer, format: int64, minimum: 0}
                snapshot:
                  description: Present if the pod asks for snapshots.
                  type: object
                  required: [publicKey]
                  properties:
                    publicKey:
                      description: An X25519 key, in hex. Only the running agent has its other half.
                      type: string
                      pattern: ^[0-9a-f]{64}$
                      maxLength: 64
                    outcome:
                      type: string
                      enum: [NotTaken, Taken, Restored, NotRestored]
                    notice:
                      description: The id of the notice that the snapshot was to answer.
                      type: string
                      maxLength: 253
                    reason: {type: string, maxLength: 1024}
                exit:
                  description: >-
                    The job is over, and the agent waits to be dismissed. Unfinished if, beside a
                    sidecar, it may have exited in answer to a notice, and so must run again.
                  type: string
                  enum: [Stopped, Unfinished]
                checkpoint:
                  description: The latest checkpoint.
                  type: object
                  required: [verdict]
                  properties:
                    verdict:
                      type: string
                      enum: [Valid, Invalid, Missing]
                    depth:
                      description: Content only if checksums were compared.
                      type: string
                      enum: [Structure, Content]
                    step: {type: integer, format: int64, minimum: 0}
                    proof:
                      description: What shows that it is whole. Without it, notice runs to its end.
                      type: string
                      enum: [Manifest, Marker, Renamed, Shape, Word, Exit, Command]
                    format: {type: string, maxLength: 63}
                    bytes: {type: integer, format: int64, minimum: 0}
                    digest: {type: string, maxLength: 128}
                    reason:
                      description: The file and the cause, if it is not valid or one was passed over.
                      type: string
                      maxLength: 1024
                    path: {type: string, maxLength: 4096}
                    verifiedAt: {type: string, format: date-time, maxLength: 40}
                    notice:
                      description: The id of the notice that it is newer than and answers.
                      type: string
                      maxLength: 253

image:
  repository: reclaimd
  # Empty means the chart's appVersion.
  tag: ""
  # When set (sha256:...), it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads; the others stand by.
replicas: 2
# debug, info, warn or error.
logLevel: info

# The requests cover 15,000 workloads on 1,000 nodes: see docs/reference/scale.md.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# true leaves the pods' user and group to OpenShift, as restricted-v2 demands. auto looks for its API.
openShift: auto

podDisruptionBudget:
  enabled: true

# For the Prometheus Operator, whose CRDs must be installed first.
monitoring:
  # Put on both objects, for your Prometheus to select them by.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 15s
  prometheusRule:
    enabled: false
    # Put on every alert, for Alertmanager to route them by.
    alertLabels: {}
    # Alerts to leave out, by name.
    disabled: []

# Namespaces whose pods may run reclaim-agent. Each must exist already.
tenantNamespaces: []

kueue:
  # The account that Kueue runs under. If this is wrong, Kueue cannot start Jobs.
  serviceAccount:
    namespace: kueue-system
    name: kueue-controller-manager
  # Its configuration, in that namespace. It says how Kueue charges for devices from DRA.
  configMap: kueue-manager-config

# Sends each job's pods to the nodes that were planned for it, and so keeps whole nodes free. It puts a
# taint with the effect PreferNoSchedule on the nodes of enforced cohorts.
steering:
  enabled: true

validator:
  # Where the NVIDIA GPU Operator runs. A validator pod anywhere else is not believed.
  namespaces: [gpu-operator, nvidia-gpu-operator]

# Small pods that prove that a node can run a kernel. Try the template on one node first: a node whose
# canary fails is not counted on.
canary:
  enabled: false
  # Also keep new pods off a node whose canary has failed.
  taint: false
  maxConcurrent: 2
  # The least time between two starts, in the whole cluster.
  interval: 10s
  # To start, and as long again to finish.
  timeout: 3m
  # After a failure, or a try that showed nothing.
  retryAfter: 10m
  # After a pass.
  maxAge: 24h
  # A pod template. Its selector, affinity, tolerations and requests choose the nodes.
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        # With no image, it uses reclaimd's.
        - name: canary
          command: [reclaim-agent, canary]
          env:
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          resources:
            limits: {nvidia.com/gpu: 1}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

admissionPolicies:
  # A pod may write only its own ReclaimAgent, and never the spec.
  agents:
    enabled: true
  # A tenant may not give a pod more grace than it was admitted with.
  grace:
    enabled: true
    # The most that an eviction may name. One that names none gives the pod its own.
    # A kubelet gives every pod 2 seconds, so any more could lengthen some pod's grace.
    maxEvictionSeconds: 2
  # A tenant may neither take a job out of its queue nor unsuspend it.
  jobs:
    enabled: true
    # Others who may, such as a controller of your own whose children carry the queue label:
    # system:serviceaccount:NAMESPACE:NAME
    exemptUsers: []
  # A namespace that is being deleted waits until reclaimd has moved its receipts.
  receipts:
    enabled: true

# Seals finished receipts, stores them outside the cluster, and later prunes them.
archive:
  enabled: false
  # Set one of claimName, s3.url and discard.
  # A PersistentVolumeClaim of your own, so that it outlives the release.
  claimName: ""
  s3:
    # s3://BUCKET or s3://BUCKET/PREFIX.
    url: ""
    # Empty means AWS.
    endpoint: ""
    region: ""
    # path or virtual. Empty means path with an endpoint, and virtual on AWS.
    addressing: ""
    # Set one of credentialsSecret, roleArn and podIdentity.
    # Has AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or an AWS file named credentials.
    credentialsSecret: ""
    # An IAM role that trusts the ServiceAccount reclaimd-archive, by web identity (IRSA).
    roleArn: ""
    # That ServiceAccount has an EKS Pod Identity association.
    podIdentity: false
    # Has ca.crt, if the endpoint's certificate is from an authority of your own.
    caConfigMap: ""
  # Store nothing, and delete finished receipts all the same.
  discard: false
  # Has the private key, named seal.key. `kubectl reclaim keygen` makes one.
  keySecret: reclaimd-archive-key
  # How long a receipt stays in the cluster once it is archived, or forever.
  keep: 30d
  interval: 5m
  # Tells this cluster's quota from that of others in one report.
  source: kubernetes
  # Empty means all. Each must exist already.
  namespaces: []
  # Further variables, such as https_proxy.
  env: {}
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 512Mi

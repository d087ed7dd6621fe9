# Training beside inference. Give the inference queue the quota for its peak: training borrows
# what is idle, and each new replica recalls it. Change the cohort and the ClusterQueues.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fleet
  namespace: reclaimd-system
  labels:
    reclaimd.io/policy: "true"
data:
  policy.yaml: |
    apiVersion: reclaimd.io/v1alpha1
    kind: ReclaimPolicy
    cohort: fleet
    mode: observe                      # docs/operation.md takes it from here to enforce
    preexisting: {notice: 1m}          # for loans that began before enforcement
    onExposure: recall                 # after a lost node, make room before the next peak
    classes:
      - name: serving                  # never borrows, and is never recalled
        promise: {startWithin: 3m, startAllowance: 1m}
      - name: training                 # safe within its own quota, and borrows above it
        promise: {startWithin: 15m, startAllowance: 3m}
        # The notice and the termination grace must fit in the 2 minutes that serving can wait.
        yield: {notice: 1m, checkpoint: optional}
    tenants:
      - clusterQueue: inference
        classes: [serving]
      - clusterQueue: training
        classes: [training]
        withinClusterQueue: LowerPriority

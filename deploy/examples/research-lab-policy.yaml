# A research lab. Each group is safe within its quota, and borrows above it. Nobody names a class.
# Change the cohort's name; every ClusterQueue in it is covered.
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
    preexisting: {notice: 10m}         # for loans that began before enforcement
    withinClusterQueue: LowerPriority  # an urgent job displaces its own group's work
    fairSharing: {halfLife: 24h}       # who borrowed most of late gives way first
    defaultClass: group
    classes:
      - name: group
        promise: {startWithin: 30m, startAllowance: 5m}
        # These leave a borrower almost 5 of the other 25 minutes for its termination grace.
        yield: {minRuntime: 10m, notice: 10m, checkpoint: optional}

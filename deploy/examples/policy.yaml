# The times are short, so that a recall can be watched. Real ones are minutes.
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
    mode: enforce             # on a cluster that has work, begin with observe
    currency: USD
    withinClusterQueue: LowerPriority # a team's urgent jobs displace its others
    classes:
      - name: reserved
        promise:
          startWithin: 2m
          startAllowance: 10s # the part of that kept for placement and launch
        prices: [{resource: nvidia.com/gpu, perHour: "3.20"}]
      - name: research        # promised a start too, but gives way to its team's urgent jobs
        promise:
          startWithin: 2m
          startAllowance: 10s
        yield:
          notice: 30s
        prices: [{resource: nvidia.com/gpu, perHour: "3.20", borrowedPerHour: "1.90"}]
      - name: burst
        yield:
          notice: 30s
          checkpoint: required
          untested: allow
        prices: [{resource: nvidia.com/gpu, perHour: "1.90"}]
      - name: spot
        yield:
          notice: 15s
          checkpoint: optional
        prices: [{resource: nvidia.com/gpu, perHour: "0.95"}]
    tenants:
      - clusterQueue: team-a
        classes: [reserved, research] # the first is the default
      - clusterQueue: team-b
        classes: [spot, burst]

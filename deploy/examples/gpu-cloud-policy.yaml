# A GPU cloud. Customers pay for their reservation, and are credited while it is lent to others.
# Change the cohort, the ClusterQueues, the flavor and the prices.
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
    preexisting: {notice: 5m}          # for loans that began before enforcement
    maxRecalledPerHour: {nvidia.com/gpu: 512}  # past this it pauses, and owners wait
    currency: USD
    quotaPrices:                       # for each GPU of nominalQuota, used or not
      - {resource: nvidia.com/gpu, flavor: h100, perHour: "2.10", lentCreditPerHour: "0.60"}
      - {resource: nvidia.com/gpu, perHour: "1.20", lentCreditPerHour: "0.35"}
    defaultClass: spot                 # for customers with no reservation
    classes:
      - name: reserved                 # never borrows, and is never recalled
        promise:
          startWithin: 15m
          startAllowance: 3m
          lateCreditPercent: 300       # of the price below, which is on top of the quota's
          lateCreditLimit: 24h
        prices:
          - {resource: nvidia.com/gpu, flavor: h100, perHour: "1.10"}
          - {resource: nvidia.com/gpu, perHour: "0.60"}
      - name: burst                    # for jobs that save; the provider pays for lost work
        yield:
          minRuntime: 5m
          notice: 5m
          checkpoint: required
          untested: allow
          restartPaidBy: provider
        prices:
          - {resource: nvidia.com/gpu, flavor: h100, perHour: "1.90"}
          - {resource: nvidia.com/gpu, perHour: "1.10"}
      - name: spot                     # for any job; those known to save pay less, and go first
        yield: {notice: 2m, checkpoint: optional, saverDiscountPercent: 20}
        prices:
          - {resource: nvidia.com/gpu, flavor: h100, perHour: "1.20"}
          - {resource: nvidia.com/gpu, perHour: "0.70"}
    tenants:
      - clusterQueue: customer-a
        account: acme
        classes: [reserved, burst, spot]  # the first is the default
      - clusterQueue: customer-b
        classes: [spot, burst]

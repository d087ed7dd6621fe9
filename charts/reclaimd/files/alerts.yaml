# A Prometheus rule file. The chart's PrometheusRule holds the same rules, and
# docs/reference/monitoring.md explains them. Each takes the maximum over the replicas, so a new
# leader does not start it anew.
groups:
- name: reclaimd
  rules:
  - alert: ReclaimdPromiseAtRisk
    expr: max by (cohort) (reclaimd_claims_at_risk) > 0
    for: 30s
    labels: {severity: critical}
    annotations:
      summary: '{{ $value }} promised job(s) in cohort {{ $labels.cohort }} will not have capacity in time.'
      action: 'Find the job with `kubectl reclaim status {{ $labels.cohort }}`, and ask `kubectl reclaim explain` why it waits. End a pause or a `spare` that is in its way, or add capacity.'

  # A new leader's counter can be above zero when it is first scraped, which increase() misses.
  - alert: ReclaimdPromiseMissed
    expr: |
      sum by (cohort, class) (
        (reclaimd_promises_total{verdict="Missed"}
          unless last_over_time(reclaimd_promises_total{verdict="Missed"}[1h] offset 15m))
        or increase(reclaimd_promises_total{verdict="Missed"}[15m])
      ) > 0
    labels: {severity: warning}
    annotations:
      summary: 'A start promise of class {{ $labels.class }} in cohort {{ $labels.cohort }} was missed.'
      action: 'Read its timeline and cause in `kubectl reclaim report`. The tenant is owed a credit, unless the cause was its own.'

  - alert: ReclaimdExposure
    expr: max by (cohort, flavor, resource) (reclaimd_exposure) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'If the owners of cohort {{ $labels.cohort }} returned now, their promises would lack {{ $value }} {{ $labels.resource }} of flavor {{ $labels.flavor }}. Only loans that can be back in time are admitted.'
      action: 'Run `kubectl reclaim doctor {{ $labels.cohort }}`. Bring back the lost node or quota, remove GPU pods that Kueue does not manage, or set `onExposure: recall`.'

  - alert: ReclaimdPaused
    expr: max by (cohort) (reclaimd_paused) > 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: 'Cohort {{ $labels.cohort }} is paused: nothing is recalled, so owners whose quota is lent wait.'
      action: '`kubectl reclaim status {{ $labels.cohort }}` shows why. Once that is dealt with, run `kubectl reclaim resume {{ $labels.cohort }}`.'

  - alert: ReclaimdNotEnforcing
    expr: max by (cohort) (reclaimd_obstructed) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The policy of cohort {{ $labels.cohort }} says enforce, but a queue is set up wrongly. Work may borrow unasked or be evicted with no notice, and a cohort that was never enforced is only observed.'
      action: 'Read and run the script that `kubectl reclaim doctor {{ $labels.cohort }} --patches` prints.'

  - alert: ReclaimdPolicyOrphaned
    expr: max by (cohort) (reclaimd_policy_orphaned) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The ConfigMap with the policy of cohort {{ $labels.cohort }} is gone. Its last policy stays in force.'
      action: 'Put the ConfigMap back, or run `kubectl reclaim detach {{ $labels.cohort }}` to hand the queues back to Kueue.'

  - alert: ReclaimdNoLeader
    expr: absent(reclaimd_leader == 1)
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: 'No reclaimd leads, or it is not scraped. Queues that list its check admit nothing.'
      action: 'Run `kubectl reclaim doctor`, and read the logs of its pods. If it cannot be brought back soon, `kubectl reclaim detach` hands the queues back to Kueue.'

  - alert: ReclaimdWatchBroken
    expr: max by (kind) (reclaimd_watch_healthy) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: 'reclaimd cannot follow the kind {{ $labels.kind }}, so it plans on an old view or not at all.'
      action: 'The log of the leader has the answer of the API server, and `kubectl reclaim doctor` names any right that is missing.'

  # A hold may rightly last for days, while its work is refused. It is stranded when nothing can end
  # it: Kueue has not taken its quota back, or the last leader left it behind.
  - alert: ReclaimdStrandedHold
    expr: |
      label_replace(max by (cohort) (reclaimd_oldest_eviction_seconds) > 600, "cause", "Kueue", "", "")
      or
      label_replace(
        last_over_time((max by (cohort) (reclaimd_holds + reclaimd_fences))[12h:15s]) > 0
          unless on () reclaimd_leader == 1,
        "cause", "NoLeader", "", "")
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'Work in cohort {{ $labels.cohort }} is held or fenced, and {{ if eq $labels.cause "Kueue" }}Kueue has not evicted it{{ else }}no reclaimd leads to end that{{ end }}.'
      action: '{{ if eq $labels.cause "Kueue" }}Check that Kueue runs, and that the held job can be suspended. `kubectl reclaim status {{ $labels.cohort }}` lists it.{{ else }}Bring reclaimd back, or run `kubectl reclaim release {{ $labels.cohort }}`.{{ end }}'

  # A new leader has no count at its first scrape. `kubectl reclaim doctor` has the same number.
  - alert: ReclaimdReceiptsPilingUp
    expr: sum(max by (kind) (last_over_time(reclaimd_stored_receipts[10m]))) > 50000
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: 'etcd holds {{ $value }} receipts of a few KB each, and the whole cluster stops taking writes once etcd is full.'
      action: 'Turn on the archiver with `archive.enabled` in the chart. If it is on, read its log, or shorten `archive.keep`.'

  # An archiver that restarts or is gone keeps its last values for a day.
  - alert: ReclaimdArchiveBehind
    expr: |
      time() - max(max_over_time(reclaimd_archive_last_success_timestamp_seconds[1d]))
        > 3 * max(last_over_time(reclaimd_archive_interval_seconds[1d]))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: 'Finished receipts are not being archived, read back or pruned.'
      action: 'Read the log of the archiver: it is down, or its store is full, down or refuses its credentials, or the API server refuses a write. Nothing is lost meanwhile, but receipts pile up in etcd.'

  # The archiver reads its marks back as it starts, so here too a counter can begin above zero.
  - alert: ReclaimdArchiveDisagrees
    expr: |
      label_replace(max(reclaimd_archive_edited_receipts) > 0, "cause", "Edited", "", "")
      or
      label_replace(sum(
        (reclaimd_archive_unmarked_total unless last_over_time(reclaimd_archive_unmarked_total[1d] offset 1h))
        or increase(reclaimd_archive_unmarked_total[1h])
      ) > 0, "cause", "Lost", "", "")
    labels: {severity: warning}
    annotations:
      summary: '{{ if eq $labels.cause "Edited" }}Receipts were edited after they were archived{{ else }}The store lacks receipts that were marked as archived{{ end }}.'
      action: '{{ if eq $labels.cause "Edited" }}The log of the archiver names them. Delete each to let its archived version stand, or remove its label `reclaimd.io/marked-at` to seal the edit.{{ else }}Run `kubectl reclaim verify-receipts` on the store, and restore the segments that it names. Only the receipts that the cluster still had are archived again.{{ end }}'

# Prometheus alerting rules. For the Prometheus Operator, put `groups` under a PrometheusRule's `spec`.
groups:
  - name: gangsched
    rules:
      - alert: GangschedHasNoLeader
        expr: absent(gangsched_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of gangsched leads, so none of its pods is placed.
      - alert: GangschedGangStaysPartial
        expr: gangsched_gangs_partial > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A gang holds nodes although it lacks pods. Its GangIncomplete Event says why it is not evicted.
      - alert: GangschedKeepsEvictingGangs
        expr: sum by (cause) (count_over_time((increase(gangsched_pods_evicted_total{cause!="preemption"}[5m]) > 0)[1h:5m])) > 3
        labels: {severity: warning}
        annotations:
          summary: 'Gangs have been evicted as {{ $labels.cause }} several times within an hour.'
      - alert: GangschedGangsAreHeld
        expr: gangsched_gangs_pending{cause=~"podgroup|constraint|volume|team|refused"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Gangs cannot be queued, for the cause {{ $labels.cause }}. Run gangsched kube queue.'
      - alert: GangschedConfigIsRefused
        expr: gangsched_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest edit of gangsched's ConfigMap is refused. Its Events say why.
      - alert: GangschedRequestsFail
        expr: sum(rate(gangsched_api_replies_total{code=~"none|401|403|429|5.."}[5m])) > 0.2 * sum(rate(gangsched_api_replies_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of gangsched's requests to the API server fail.
      - alert: GangschedPassesAreSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(gangsched_pass_seconds_bucket[10m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of gangsched's passes take more than a second.

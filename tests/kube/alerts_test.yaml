# For `promtool test rules`. Each alert is silent while all is well, and fires later.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: gangsched_leader, values: 1x60 0x60}
      - {series: gangsched_gangs_partial, values: 0x40 1x5 0x14 1x60}
      - {series: 'gangsched_pods_evicted_total{cause="incomplete"}', values: 0x20 2000x40 2000+8x60}
      - {series: 'gangsched_pods_evicted_total{cause="preemption"}', values: 0+8x120}
      - {series: 'gangsched_gangs_pending{cause="room"}', values: 9x120}
      - {series: 'gangsched_gangs_pending{cause="volume"}', values: 0x60 1x60}
      - {series: gangsched_config_refused, values: 0x60 1x60}
      - {series: 'gangsched_api_replies_total{code="200"}', values: 0+100x120}
      - {series: 'gangsched_api_replies_total{code="429"}', values: 0+1x60 60+50x60}
      - {series: 'gangsched_pass_seconds_bucket{le="0.4096"}', values: 0+100x60 6000x60}
      - {series: 'gangsched_pass_seconds_bucket{le="6.5536"}', values: 0+100x120}
      - {series: 'gangsched_pass_seconds_bucket{le="+Inf"}', values: 0+100x120}
    promql_expr_test:
      - {eval_time: 59m, expr: 'max_over_time(count(ALERTS{alertstate="firing"})[55m:1m])', exp_samples: []}
      - eval_time: 110m
        expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        exp_samples: [{labels: "{}", value: 7}]

# promtool test rules deploy/alerts.test.yml
rule_files: [helm/baton/files/alerts.yml]
tests:
  - name: a healthy cluster raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="baton", instance="a"}', values: 1x20}
      - {series: 'up{job="baton", instance="b"}', values: 0x20}
      - {series: 'baton_database_up{job="baton"}', values: 1x20}
      # Each replica reports the same 600 turns.
      - {series: 'baton_waiting_turns{job="baton", instance="a"}', values: 600x20}
      - {series: 'baton_waiting_turns{job="baton", instance="c"}', values: 600x20}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="ok"}', values: 0+99x20}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="failed"}', values: 0+1x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="15.0"}', values: 0+99x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="60.0"}', values: 0+100x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="+Inf"}', values: 0+100x20}
      - {series: 'baton_request_duration_seconds_count{job="baton", route="/v1/traces", status="200"}', values: 0+99x20}
      - {series: 'baton_request_duration_seconds_count{job="baton", route="/v1/traces", status="500"}', values: 0+1x20}
      - {series: 'baton_request_duration_seconds_count{job="baton", route="/readyz", status="503"}', values: 0+50x20}
      - {series: 'baton_call_duration_seconds_count{job="baton", kind="tool", outcome="ok"}', values: 0+9x20}
      - {series: 'baton_call_duration_seconds_count{job="baton", kind="tool", outcome="error"}', values: 0+1x20}
      - {series: 'baton_refusals_total{job="baton", limit="connections"}', values: 0+9x20}
      - {series: 'baton_job_failures_total{job="baton", task="sweep"}', values: 0x11 1x8}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="model_failed"}', values: 0+1x20}
      - {series: 'baton_database_changes_total{job="baton"}', values: 0 1x19}
      - {series: 'baton_pool_timeouts_total{job="baton"}', values: 0x11 9x8}
      - {series: 'baton_oldest_waiting_turn_seconds{job="baton"}', values: 90x20}
      - {series: 'baton_trace_lag_seconds{job="baton"}', values: 5x20}
      - {series: 'baton_retention_lag_seconds{job="baton"}', values: 10x20}
      - {series: 'baton_failing_webhooks{job="baton"}', values: 3x9 0x10}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: no replica
    interval: 1m
    input_series:
      - {series: 'up{job="baton"}', values: 1 0x5}
    alert_rule_test:
      - {alertname: BatonDown, eval_time: 2m, exp_alerts: []}
      - alertname: BatonDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers Prometheus.}

  - name: gateways with no router
    interval: 1m
    input_series:
      - {series: 'up{job="baton"}', values: 1x20}
      - {series: 'baton_waiting_turns{job="baton"}', values: 3x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="BatonTurnsStuck"}', value: 1}]

  - name: every other fault
    interval: 1m
    input_series:
      - {series: 'up{job="baton"}', values: 1x20}
      - {series: 'baton_database_up{job="baton"}', values: 0x20}
      - {series: 'baton_waiting_turns{job="baton"}', values: 1001x20}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="ok"}', values: 0+90x20}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="failed"}', values: 0+10x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="15.0"}', values: 0+90x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="60.0"}', values: 0+100x20}
      - {series: 'baton_turn_duration_seconds_bucket{job="baton", le="+Inf"}', values: 0+100x20}
      # Probes must not dilute the errors.
      - {series: 'baton_request_duration_seconds_count{job="baton", route="/healthz", status="200"}', values: 0+99x20}
      - {series: 'baton_request_duration_seconds_count{job="baton", route="/v1/traces", status="503"}', values: 0+1x20}
      - {series: 'baton_call_duration_seconds_count{job="baton", kind="tool", outcome="ok"}', values: 0+99x20}
      - {series: 'baton_call_duration_seconds_count{job="baton", kind="model", outcome="error"}', values: 0+1x20}
      - {series: 'baton_refusals_total{job="baton", limit="replica"}', values: 0+9x20}
      - {series: 'baton_job_failures_total{job="baton", task="sweep"}', values: 0+6x20}
    promql_expr_test:
      - expr: count by (alertname, kind, task) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="BatonDatabaseDown"}', value: 1}
          - {labels: '{alertname="BatonServerErrors"}', value: 1}
          - {labels: '{alertname="BatonBacklog"}', value: 1}
          - {labels: '{alertname="BatonOverloaded"}', value: 1}
          - {labels: '{alertname="BatonTurnsFailing"}', value: 1}
          - {labels: '{alertname="BatonTurnsSlow"}', value: 1}
          - {labels: '{alertname="BatonCallsFailing", kind="model"}', value: 1}
          - {labels: '{alertname="BatonJobFailing", task="sweep"}', value: 1}

  - name: what piles up, and models that fail
    interval: 1m
    input_series:
      - {series: 'up{job="baton"}', values: 1x70}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="ok"}', values: 0+90x70}
      - {series: 'baton_turn_duration_seconds_count{job="baton", outcome="model_failed"}', values: 0+10x70}
      - {series: 'baton_database_changes_total{job="baton"}', values: 0x60 1x9}
      - {series: 'baton_pool_timeouts_total{job="baton"}', values: 0+9x70}
      - {series: 'baton_oldest_waiting_turn_seconds{job="baton"}', values: 0+60x70}
      - {series: 'baton_trace_lag_seconds{job="baton"}', values: 0+60x70}
      - {series: 'baton_retention_lag_seconds{job="baton"}', values: 4000+60x70}
      - {series: 'baton_failing_webhooks{job="baton"}', values: 2x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="BatonModelsFailing"}', value: 1}
          - {labels: '{alertname="BatonDatabaseChanged"}', value: 1}
          - {labels: '{alertname="BatonPoolExhausted"}', value: 1}
          - {labels: '{alertname="BatonTurnWaiting"}', value: 1}
          - {labels: '{alertname="BatonTracesHeldBack"}', value: 1}
          - {labels: '{alertname="BatonRetentionBehind"}', value: 1}
          - {labels: '{alertname="BatonWebhooksOwed"}', value: 1}

# For a scrape job named `baton`. The chart puts its own job in each selector.
# docs/runbook.md says what to do about each alert.
groups:
  - name: baton
    rules:
      - alert: BatonDown
        expr: absent(up{job="baton"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica answers Prometheus.}

      - alert: BatonDatabaseDown
        expr: baton_database_up{job="baton"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot commit to Postgres."}

      - alert: BatonTurnsStuck
        expr: |
          max by (job, namespace) (baton_waiting_turns{job="baton"}) > 0
          unless sum by (job, namespace) (rate(baton_turn_duration_seconds_count{job="baton"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Turns wait and none commits. Check that a router runs.}

      - alert: BatonServerErrors
        expr: |
          sum by (job, namespace) (rate(baton_request_duration_seconds_count{job="baton", status=~"5..", route!="/readyz"}[5m]))
          / sum by (job, namespace) (rate(baton_request_duration_seconds_count{job="baton", route!~"/healthz|/readyz|/metrics"}[5m]))
          > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of requests get a 5xx.}

      - alert: BatonBacklog
        expr: max by (job, namespace) (baton_waiting_turns{job="baton"}) > 1000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} turns wait. Add replicas, or look for a slow model or tool."}

      - alert: BatonOverloaded
        expr: rate(baton_refusals_total{job="baton", limit="replica"}[5m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is full, and refuses turns."}

      - alert: BatonTurnsFailing
        expr: |
          sum by (job, namespace) (rate(baton_turn_duration_seconds_count{job="baton", outcome="failed"}[5m]))
          / sum by (job, namespace) (rate(baton_turn_duration_seconds_count{job="baton"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of turns fail.}

      - alert: BatonModelsFailing
        expr: |
          sum by (job, namespace) (rate(baton_turn_duration_seconds_count{job="baton", outcome="model_failed"}[5m]))
          / sum by (job, namespace) (rate(baton_turn_duration_seconds_count{job="baton"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "In over 5% of turns a model fails, and the customer gets no answer."}

      - alert: BatonTurnsSlow
        expr: |
          histogram_quantile(0.95, sum by (job, namespace, le) (rate(baton_turn_duration_seconds_bucket{job="baton"}[5m]))) > 15
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of turns take more than 15 seconds.}

      - alert: BatonCallsFailing
        expr: |
          sum by (job, namespace, kind) (rate(baton_call_duration_seconds_count{job="baton", outcome="error"}[5m]))
          / sum by (job, namespace, kind) (rate(baton_call_duration_seconds_count{job="baton"}[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 20% of {{ $labels.kind }} calls fail."}

      - alert: BatonJobFailing
        expr: sum by (job, namespace, task) (rate(baton_job_failures_total{job="baton"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The background job {{ $labels.task }} keeps failing. The log says why."}

      - alert: BatonDatabaseChanged
        expr: max by (job, namespace) (increase(baton_database_changes_total{job="baton"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Postgres has restarted, failed over or been restored. Check whether writes were lost."}

      - alert: BatonPoolExhausted
        expr: rate(baton_pool_timeouts_total{job="baton"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Statements on {{ $labels.instance }} get no database connection."}

      # A call may have a timeout of up to 15 minutes, but few turns take a third of that.
      - alert: BatonTurnWaiting
        expr: max by (job, namespace) (baton_oldest_waiting_turn_seconds{job="baton"}) > 300
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A message has waited {{ $value | humanizeDuration }} for its reply."}

      - alert: BatonTracesHeldBack
        expr: max by (job, namespace) (baton_trace_lag_seconds{job="baton"}) > 60
        for: 2m
        labels: {severity: warning}
        annotations: {summary: An open transaction holds new events back from trace queries.}

      - alert: BatonRetentionBehind
        expr: max by (job, namespace) (baton_retention_lag_seconds{job="baton"}) > 3600
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Conversations that are due have not been closed or erased.}

      - alert: BatonWebhooksOwed
        expr: max by (job, namespace) (baton_failing_webhooks{job="baton"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A desk has not been told of {{ $value }} escalation events."}

# Rendered from k8s/chart by `npm run render:k8s`.
# docs/operations.md says what to do about each alert.
# Without the Prometheus Operator, `yq .spec` on this file gives a plain rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rollcall
  namespace: rollcall
spec:
  groups:
    - name: rollcall
      rules:
        - alert: RollcallDown
          expr: absent(up{job="rollcall"} == 1)
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No replica of Rollcall can be scraped.

        - alert: RollcallReplicaDown
          expr: up{job="rollcall"} == 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: Replica {{ $labels.instance }} cannot be scraped.

        - alert: RollcallStale
          expr: rollcall_follower_lag_seconds > 30
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: Replica {{ $labels.instance }} cannot read the database, and its answers are stale.

        - alert: RollcallRequestErrors
          expr: |-
            sum(rate(rollcall_http_request_duration_seconds_count{status=~"5..", route!~"GET /(readyz|healthz|metrics)"}[5m]))
              / sum(rate(rollcall_http_request_duration_seconds_count{route!~"GET /(readyz|healthz|metrics)"}[5m])) > 0.01
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: More than 1% of requests fail.

        - alert: RollcallSlowDiscovery
          expr: |-
            histogram_quantile(0.99,
              sum by (le) (rate(rollcall_http_request_duration_seconds_bucket{route="GET /agents"}[5m]))
            ) > 0.1
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: More than 1% of look-ups take over 100 ms.

        - alert: RollcallDnsFailures
          expr: |-
            sum(rate(rollcall_dns_queries_total{code="SERVFAIL"}[5m]))
              / sum(rate(rollcall_dns_queries_total[5m])) > 0.01
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: More than 1% of DNS queries get SERVFAIL.

        - alert: RollcallAuthFailures
          expr: sum(increase(rollcall_auth_failures_total[5m])) > 10
          labels: { severity: warning }
          annotations:
            summary: More than 10 credentials were refused in 5 minutes.

        - alert: RollcallRateLimiting
          expr: |-
            sum(rate(rollcall_http_rate_limited_total[5m])) > 1
              or sum(rate(rollcall_dns_rate_limited_total[5m])) > 1
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Callers keep running into a rate limit.

        - alert: RollcallCapacityLow
          expr: |-
            max(rollcall_agent_memory_bytes / rollcall_agent_memory_limit_bytes) > 0.8
              or max(sum without (status, trust) (rollcall_agents) / rollcall_agents_limit) > 0.8
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Agents use over 80% of ROLLCALL_MAX_MEMORY_MB or ROLLCALL_MAX_AGENTS.

        - alert: RollcallOwnerShareLow
          expr: max by (limit) (rollcall_owner_share_usage_ratio) > 0.8
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: One owner uses over 80% of its share of the {{ $labels.limit }} limit.

        - alert: RollcallProbesLate
          expr: rollcall_probe_lag_seconds > 5
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: Replica {{ $labels.instance }} starts its probes late.

        - alert: RollcallProbesUnanswered
          expr: max_over_time(rollcall_probe_braking[5m]) == 1
          labels: { severity: warning }
          annotations:
            summary: No probe from replica {{ $labels.instance }} got an answer.

        - alert: RollcallWebhookBehind
          expr: |-
            min by (webhook) (rollcall_webhook_consecutive_failures) > 0
              or min by (webhook) (rollcall_webhook_backlog) > 1000
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: Webhook {{ $labels.webhook }} is failing or far behind.

        # A namespace that had a provider has none, or no namespace has one.
        - alert: RollcallCapabilityUnavailable
          expr: |-
            (
              max by (agent_namespace, capability) (rollcall_namespace_healthy_providers) == 0
                and max by (agent_namespace, capability) (max_over_time(rollcall_namespace_healthy_providers[7d])) > 0
            ) or on (capability) (
              max by (capability) (rollcall_capability_healthy_providers) == 0
                unless max by (capability) (rollcall_namespace_healthy_providers) > 0
            )
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: No healthy agent offers {{ $labels.capability }}{{ with $labels.agent_namespace }} in {{ . }}{{ end }}.

# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollcall
  namespace: rollcall
spec:
  # The alerts and the dashboard expect job="rollcall".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: rollcall }
  podMetricsEndpoints:
    - port: http
      interval: 15s

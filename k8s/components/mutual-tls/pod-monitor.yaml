# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollcall
spec:
  podMetricsEndpoints:
    - port: http
      interval: 15s
      scheme: https
      tlsConfig:
        serverName: rollcall.rollcall.svc
        ca:
          secret:
            name: rollcall-client-tls
            key: ca.crt
        cert:
          secret:
            name: rollcall-client-tls
            key: tls.crt
        keySecret:
          name: rollcall-client-tls
          key: tls.key

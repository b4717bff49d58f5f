{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollcall
  namespace: {{ .Release.Namespace }}
  {{- with .Values.prometheus.labels }}
  labels: {{ toJson . }}
  {{- end }}
spec:
  # The alerts and the dashboard expect job="rollcall".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{ include "rollcall.labels" . }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      {{- if .Values.mutualTls.enabled }}
      scheme: https
      tlsConfig:
        serverName: rollcall.{{ .Release.Namespace }}.svc
        ca:
          secret: { name: rollcall-client-tls, key: ca.crt }
        cert:
          secret: { name: rollcall-client-tls, key: tls.crt }
        keySecret: { name: rollcall-client-tls, key: tls.key }
      {{- end }}
{{- end }}

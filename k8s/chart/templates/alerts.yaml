{{- if .Values.prometheus.enabled }}
# docs/operations.md says what to do about each alert.
# Without the Prometheus Operator, `yq .spec` on this file gives a plain rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rollcall
  namespace: {{ .Release.Namespace }}
  {{- with .Values.prometheus.labels }}
  labels: {{ toJson . }}
  {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}

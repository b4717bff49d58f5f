{{- if .Values.prometheus.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall-dashboard
  namespace: {{ .Release.Namespace }}
  # Grafana's dashboard sidecar looks for this label.
  labels: { grafana_dashboard: '1' }
data:
  rollcall-dashboard.json: {{ .Files.Get "files/rollcall-dashboard.json" | quote }}
{{- end }}

{{- if eq .Values.database.type "embedded" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollcall-data
  {{- include "rollcall.metadata" . | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.database.embedded.storageClassName }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: { storage: {{ .Values.database.embedded.size }} }
{{- end }}

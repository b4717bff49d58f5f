{{- if eq .Values.database.type "cloudnative-pg" }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: rollcall-postgres
  namespace: {{ .Release.Namespace }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  instances: {{ .Values.database.cloudnativePg.instances }}
  bootstrap:
    initdb: { database: rollcall, owner: rollcall }
  postgresql:
    # A failover then loses no registration that was acknowledged.
    synchronous: { method: any, number: 1 }
  storage: { size: {{ .Values.database.cloudnativePg.size }} }
  resources:
    {{- toYaml .Values.database.cloudnativePg.resources | nindent 4 }}
{{- end }}
